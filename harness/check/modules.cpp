// Two modules, matched function by function.
#include <fmt/format.h>

#include <unordered_map>

#include "harness/check/detail/callees.h"
#include "harness/check/detail/functions.h"
#include "verify/annotations.h"

namespace tirproof {
namespace {

using namespace detail::check;

/// One side is null if the function is unmatched.
struct Match {
  const Function* before = nullptr;
  const Function* after = nullptr;
};

// A function that was scheduled alone is printed under the name `main`.
const Function& partner_of(const std::string& name, const Module& module) {
  const bool alone = module.functions.size() == 1 && module.functions[0].name == "main";
  return alone ? module.functions[0] : module.function(name);
}

std::vector<Match> match(const Module& before, const Module& after, const std::string& name) {
  if (!name.empty()) {
    if (before.find(name) == nullptr && after.find(name) == nullptr) before.function(name);
    std::vector<Match> matches{{&partner_of(name, before), &partner_of(name, after)}};
    // A function that was printed alone leaves its callees where they were.
    if (after.functions.size() == 1) return matches;
    for (const Function* callee : with_callees(before, *matches[0].before)) {
      if (callee != matches[0].before) matches.push_back({callee, after.find(callee->name)});
    }
    return matches;
  }
  if (before.functions.size() == 1 && after.functions.size() == 1)
    return {{before.functions.data(), after.functions.data()}};

  std::vector<Match> matches;
  std::unordered_map<std::string_view, std::size_t> position;
  for (const Function& function : before.functions) {
    position.emplace(function.name, matches.size());
    matches.push_back({.before = &function});
  }
  for (const Function& function : after.functions) {
    const auto found = position.find(function.name);
    if (found != position.end() && matches[found->second].after == nullptr) {
      matches[found->second].after = &function;
    } else {
      matches.push_back({.after = &function});
    }
  }
  return matches;
}

FunctionProof unmatched(const Match& match) {
  const Function& present = match.before != nullptr ? *match.before : *match.after;
  FunctionProof proof{.verdict = {.function = present.name, .doubt = UnknownReason::Unmatched}};
  proof.verdict.reason =
      fmt::format("{} has no function `{}`, which is at {}", match.before != nullptr ? "AFTER" : "BEFORE",
                  present.name, present.pos ? present.pos.file_and_line() : "no line");
  (match.before != nullptr ? proof.before : proof.after) = present;
  return proof;
}

/// Callers ask a built module for a function by its symbol, and one that has moved gives them another
/// function.
void require_same_symbol(FunctionProof& proof) {
  const std::optional<std::string> was = detail::proof::symbol_of(proof.before),
                                   now = detail::proof::symbol_of(proof.after);
  if (proof.verdict.outcome != Outcome::Proved || !was || was == now) return;
  proof.verdict.outcome = Outcome::Unknown;
  proof.verdict.doubt = UnknownReason::Unmatched;
  proof.verdict.reason = fmt::format("it is exported as `{}` before, and {} after", *was,
                                     now ? fmt::format("as `{}`", *now) : "is private");
}

}  // namespace

Proof prove_modules(Prover& prover, const Module& before, const Module& after, const ProofOptions& options) {
  const std::vector<Match> matches = match(before, after, options.function);
  if (matches.empty()) throw InputError("there is no function to prove");
  std::vector<const Function*> originals;
  for (const Match& pair : matches) {
    if (pair.before != nullptr) originals.push_back(pair.before);
  }
  require_options_apply(originals, options);
  return prove_each(prover, Subject::Pair, matches.size(), options.jobs, [&](Prover& own, std::size_t index) {
    const Match& pair = matches[index];
    if (pair.before == nullptr || pair.after == nullptr) return unmatched(pair);
    FunctionProof proof = prove_pair(own, *pair.before, *pair.after, options);
    if (before.functions.size() > 1 && after.functions.size() > 1) require_same_symbol(proof);
    return proof;
  });
}

}  // namespace tirproof
