#include "harness/check/safety.h"

#include <algorithm>

#include "harness/check/functions.h"
#include "ir/core/visit.h"

namespace tirproof::detail::check {

bool is_steered_by_data(const Function& function) {
  const auto steers = [](const Expr& node) {
    return (node.op() == Op::Load && std::ranges::any_of(node.args(), has_load)) ||
           ((node.op() == Op::IfThenElse || node.op() == Op::Select) && has_load(node.arg(0))) ||
           (node.op() == Op::Let && has_load(node.arg(1)));
  };
  bool steered = false;
  visit(function.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    steered = steered || (store != nullptr ? std::ranges::any_of(store->indices, has_load) ||
                                                 any_node(store->value, steers)
                                           : std::ranges::any_of(own_exprs(stmt), has_load));
  });
  return steered;
}

SafetyResult safety_of(const Function& function, const ProofOptions& options, bool proved) {
  std::vector<std::string> assumed;
  const Function whole = described(function, options.intrinsics, assumed);
  ProveOptions own = options;
  own.lowering = Lowering::Tirproof;
  if (proved) return {.safety = prove_in_bounds(whole, own)};
  own.timeout = std::min<std::chrono::milliseconds>(options.timeout, std::chrono::seconds(4));
  return check_safety(whole, own);
}

bool forbids_compiling(const Fault& fault, const Function& function) {
  return fault.kind != FaultKind::Bounds ||
         (function.sizes.empty() && !is_steered_by_data(function) &&
          std::ranges::all_of(function.params, [](const Param& param) { return param.buffer != nullptr; }));
}

}  // namespace tirproof::detail::check
