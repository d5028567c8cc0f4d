#include "harness/check/detail/callees.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "ir/core/search.h"
#include "support/add_new.h"
#include "verify/annotations.h"

namespace tirproof::detail::check {
namespace {

/// The names by which the function may call another. Of one that is not modelled, these are all its words.
std::set<std::string> names_used(const Function& function) {
  std::set<std::string> names;
  std::string word;
  for (const char c : function.unmodelled ? function.unmodelled->fingerprint + ' ' : std::string()) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || c == '_' || byte >= 0x80) {
      word += c;
    } else {
      names.insert(std::exchange(word, {}));
    }
  }
  visit_exprs(function.body, [&](const Expr& node) {
    if (node.op() == Op::String) names.insert(node.name());
  });
  return names;
}

/// For each function, the positions of the others that it may call.
std::vector<std::vector<std::size_t>> call_graph(const std::vector<const Function*>& functions) {
  std::multimap<std::string, std::size_t> named;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    if (functions[i]->name.empty()) continue;
    named.emplace(proof::short_name(*functions[i]), i);
    if (const auto symbol = proof::symbol_of(*functions[i])) named.emplace(*symbol, i);
  }
  std::vector<std::vector<std::size_t>> callees(functions.size());
  for (std::size_t i = 0; i < functions.size() && functions.size() > 1; ++i) {
    for (const std::string& name : names_used(*functions[i])) {
      for (auto [callee, end] = named.equal_range(name); callee != end; ++callee) {
        if (callee->second != i) callees[i].push_back(callee->second);
      }
    }
  }
  return callees;
}

/// Whether the caller's verdict changed.
bool inherit(Verdict& caller, const Verdict& callee) {
  if (caller.outcome != Outcome::Proved || callee.unchanged) return false;
  const auto old = std::tuple(caller.unchanged, caller.equivalence, caller.assumptions.size());
  caller.unchanged = false;
  if (callee.outcome != Outcome::Proved || callee.new_layout) {
    caller.outcome = Outcome::Unknown;
    caller.doubt = callee.outcome == Outcome::Unknown ? callee.doubt : UnknownReason::Unmodelled;
    caller.reason = fmt::format("it calls {}, which {}", callee.function,
                                callee.outcome == Outcome::Proved ? "now takes a parameter in another layout"
                                : callee.outcome == Outcome::Refuted ? "is refuted"
                                                                     : "is not proved");
    return true;
  }
  caller.equivalence = weakest(caller.equivalence, callee.equivalence);
  add_new(caller.assumptions, callee.assumptions);
  return old != std::tuple(caller.unchanged, caller.equivalence, caller.assumptions.size());
}

}  // namespace

std::vector<const Function*> with_callees(const Module& module, const Function& function) {
  std::vector<const Function*> all;
  for (const Function& other : module.functions) all.push_back(&other);
  const std::vector<std::vector<std::size_t>> callees = call_graph(all);
  std::vector<const Function*> found{&function};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const std::size_t callee : callees[found[next] - module.functions.data()]) {
      if (std::ranges::count(found, all[callee]) == 0) found.push_back(all[callee]);
    }
  }
  return found;
}

void account_for_calls(std::vector<FunctionProof>& proofs) {
  std::vector<const Function*> functions;
  for (const FunctionProof& proof : proofs)
    functions.push_back(proof.after.body || proof.after.unmodelled ? &proof.after : &proof.before);
  const std::vector<std::vector<std::size_t>> callees = call_graph(functions);
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = 0; i < proofs.size(); ++i) {
      for (const std::size_t callee : callees[i])
        changed |= inherit(proofs[i].verdict, proofs[callee].verdict);
    }
  }
}

}  // namespace tirproof::detail::check
