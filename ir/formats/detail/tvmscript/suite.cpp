#include "ir/formats/detail/tvmscript/suite.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {
namespace {

template <typename Declaration>
bool is_open(const Stmt& stmt) {
  return stmt.as<Declaration>() != nullptr && !stmt.as<Declaration>()->body;
}

template <typename Declaration>
void close(const Stmt& stmt, std::vector<Stmt>& reversed_rest) {
  Declaration copy = *stmt.as<Declaration>();
  std::ranges::reverse(reversed_rest);
  copy.body = make_sequence(reversed_rest);
  reversed_rest = {stmt.with(std::move(copy))};
}

}  // namespace

void Suite::deepen() {
  if (++depth_ <= python::kMaxHeight) return;
  throw LimitError(fmt::format(
      "this is inside more than the limit of {} loops, branches, blocks and variables", python::kMaxHeight));
}

void Suite::add(Stmt stmt) {
  if (is_open<Let>(stmt) || is_open<Allocate>(stmt) || is_open<For>(stmt)) deepen();
  items_.push_back(std::move(stmt));
}

Stmt Suite::finish() const {
  std::vector<Stmt> rest = reversed_end_;
  for (auto item = items_.rbegin(); item != items_.rend(); ++item) {
    if (is_open<Let>(*item)) {
      close<Let>(*item, rest);
    } else if (is_open<Allocate>(*item)) {
      close<Allocate>(*item, rest);
    } else if (is_open<For>(*item)) {
      close<For>(*item, rest);
    } else {
      rest.push_back(*item);
    }
  }
  std::ranges::reverse(rest);
  return make_sequence(rest);
}

}  // namespace tirproof::detail::tvmscript
