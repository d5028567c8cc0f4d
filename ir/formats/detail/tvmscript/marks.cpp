#include "ir/formats/detail/tvmscript/marks.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/search.h"
#include "ir/gpu/collectives.h"
#include "ir/gpu/intrinsics.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/volatile_scope.h"
#include "support/error.h"

namespace tirproof::detail::tvmscript {
namespace {

/// The prover's own marks never reach a text.
constexpr std::string_view kPrinted[] = {kLaunched,
                                         kAllReduce,
                                         kAsyncCopy,
                                         kWarpCall,
                                         kAnyOrder,
                                         "tirproof.requirement",
                                         "tirproof.called_kernel",
                                         "tirproof.assumed_barriers"};

bool is_printed(const Attributes::value_type& entry) { return std::ranges::count(kPrinted, entry.first) > 0; }

bool is_mark(std::string_view name) {
  return name.starts_with("tirproof.") || name == kShuffleScope || name.ends_with(kVolatileTag);
}

bool is_marked(const BufferNode& buffer) { return is_mark(buffer.scope); }

void require_statement(bool is_known, std::string_view mark, const python::Node& definition) {
  const auto is_statement = [](const python::Node& node) {
    return node.is(python::Kind::Expression) && node.value().is(python::Kind::Call) &&
           dotted_name(node.value().callee()) == kMarksStatement;
  };
  if (!is_known || std::ranges::none_of(definition.body().children(), is_statement)) refuse_mark(mark);
}

}  // namespace

void refuse_mark(std::string_view name) {
  if (is_mark(name)) throw Unsupported(fmt::format("`{}`, which means nothing to TVM,", name));
}

bool has_marks(const Function& function) {
  return std::ranges::any_of(function.attributes, is_printed) ||
         any_stmt(function.body, [](const Stmt& stmt) {
           if (const auto* allocate = stmt.as<Allocate>()) return is_marked(*allocate->buffer);
           if (const auto* block = stmt.as<Block>()) {
             return std::ranges::any_of(block->annotations, is_printed) ||
                    std::ranges::any_of(block->allocations,
                                        [](const Buffer& own) { return is_marked(*own); });
           }
           const auto* loop = stmt.as<For>();
           if (loop == nullptr) return false;
           // A plain launch is printed as TVM's.
           const bool is_plain = is_launched(*loop) && loop->annotations.size() == 1 && loop->min.is_int(0) &&
                                 loop->step.is_int(1);
           return !is_plain && std::ranges::any_of(loop->annotations, is_printed);
         });
}

void check_marks(const Attributes& attributes, const python::Node& definition) {
  for (const auto& entry : attributes) {
    if (is_mark(entry.first)) require_statement(is_printed(entry), entry.first, definition);
  }
}

void check_marks(const BufferNode& buffer, const python::Node& definition) {
  if (is_marked(buffer)) require_statement(true, buffer.scope, definition);
}

}  // namespace tirproof::detail::tvmscript
