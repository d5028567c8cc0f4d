#include "harness/check/safety.h"

#include <algorithm>

#include "harness/check/detail/functions.h"
#include "ir/core/search.h"

namespace tirproof::detail::check {

bool has_data_dependent_control(const Function& function) {
  const auto depends_on_data = [](const Expr& node) {
    return (node.op() == Op::Load && std::ranges::any_of(node.args(), has_load)) ||
           ((node.op() == Op::IfThenElse || node.op() == Op::Select) && has_load(node.arg(0))) ||
           (node.op() == Op::Let && has_load(node.arg(1)));
  };
  return any_stmt(function.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    return store != nullptr
               ? std::ranges::any_of(store->indices, has_load) || any_node(store->value, depends_on_data)
               : std::ranges::any_of(own_exprs(stmt), has_load);
  });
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
         (function.sizes.empty() && !has_data_dependent_control(function) &&
          std::ranges::all_of(function.params, [](const Param& param) { return param.buffer != nullptr; }));
}

}  // namespace tirproof::detail::check
