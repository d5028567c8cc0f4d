#include "harness/check/proof.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/tvmscript.h"

namespace tirproof {

void ProofOptions::add_layout(std::string_view text) {
  const auto trimmed = [](std::string_view part) {
    const std::size_t first = part.find_first_not_of(' ');
    return first == std::string_view::npos ? "" : part.substr(first, part.find_last_not_of(' ') + 1 - first);
  };
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || trimmed(text.substr(0, equals)).empty()) {
    throw InputError(fmt::format("the layout `{}` must be NAME=MAP, such as `B=lambda i, j: (j, i)`", text));
  }
  layouts[std::string(trimmed(text.substr(0, equals)))] = read_index_map(trimmed(text.substr(equals + 1)));
}

const FunctionProof* Proof::failure() const {
  for (const Outcome wanted : {Outcome::Refuted, Outcome::Unknown}) {
    const auto found =
        std::ranges::find(functions, wanted, [](const FunctionProof& f) { return f.verdict.outcome; });
    if (found != functions.end()) return &*found;
  }
  return nullptr;
}

Outcome Proof::outcome() const {
  if (functions.empty()) return Outcome::Unknown;
  const FunctionProof* failed = failure();
  return failed == nullptr ? Outcome::Proved : failed->verdict.outcome;
}

Equivalence Proof::equivalence() const {
  Equivalence all = Equivalence::Exact;
  for (const FunctionProof& function : functions) all = weakest(all, function.verdict.equivalence);
  return all;
}

}  // namespace tirproof
