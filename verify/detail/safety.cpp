#include "verify/detail/safety.h"

#include <algorithm>

#include "ir/core/evaluation.h"
#include "ir/core/same_ir.h"
#include "support/error.h"
#include "verify/annotations.h"
#include "verify/detail/execution/execution.h"
#include "verify/detail/flat/interfaces.h"
#include "verify/detail/labels.h"
#include "verify/detail/loops/checks.h"
#include "verify/detail/lowering/checks.h"

namespace tirproof::detail::proof {
namespace {

using Clock = std::chrono::steady_clock;

/// The loop layer of `prove_by_equations`.
void require_safe_by_equations(Obligations& obligations, const Program& program, const Interface& interface,
                               std::vector<std::string>& assumptions) {
  check_bounds(obligations, program, Side::Before);
  Dataflow flow(obligations, program, interface, Side::Before);
  Equality equality(obligations);
  resolve_stores(flow);
  find_premises(flow, assumptions);
  check_races(flow, equality);
  for (const Storage* param : program.params) {
    if (param && !param->stores.empty()) flow.final_value(*param, flow.writers().any_index(*param));
  }
  check_flow(flow, equality);
}

/// Throws OpenObligation or Unsupported.
void require_safe(Obligations& obligations, const Program& program, const Interface& interface,
                  std::vector<std::string>& assumptions) {
  constexpr double kMaxInstances = 1'000'000;
  try {
    require_safe_by_equations(obligations, program, interface, assumptions);
  } catch (const OpenObligation& open) {
    if (count_instances(program) > kMaxInstances) throw;
    try {
      execute(obligations, program, interface);
    } catch (const Unsupported&) {
      throw open;
    }
  }
}

/// Whether `check_bounds` alone says that the program stays in bounds.
bool bounds_need_no_data(const Program& program) {
  const auto has_data = [](Term term) { return term->has(kData | kRead); };
  return std::ranges::none_of(program.accesses,
                              [&](const Access& access) {
                                return access.condition->has(kRead) ||
                                       std::ranges::any_of(access.index, has_data);
                              }) &&
         std::ranges::none_of(program.demands, [&](const Demand& demand) {
           return (demand.kind == Demand::Kind::InView || demand.kind == Demand::Kind::NoWrap) &&
                  (demand.condition->has(kRead) || has_data(demand.claim));
         });
}

bool assumes_data_fits(const Program& program) {
  return std::ranges::any_of(program.assumptions,
                             [](const std::string& line) { return line.ends_with("do not wrap"); });
}

/// A function that is safe as written is safe as TVM builds it too. Throws OpenObligation or Unsupported.
void require_safe_in_tvm(Obligations& obligations, const Function& given, const Interface& interface) {
  if (is_reference(given)) return;
  if (const auto reason = unmodelled_annotation(given, given))
    throw OpenObligation(*reason, UnknownReason::Lowering);
  const Function function = with_explicit_evaluation(given, GuardingSelects::AsInTvm);
  const Program program = flatten(obligations.terms, function, interface, Lowering::Tvm);
  std::vector<std::string> premises;
  try {
    if (!program.relocations.empty() || !same_ir(function, with_explicit_evaluation(given)))
      require_safe(obligations, program, interface, premises);
  } catch (const OpenObligation& open) {
    check_relocations(obligations, program, interface);
    throw OpenObligation(std::string("it is safe as written, but as TVM lowers it, ") + open.what(),
                         UnknownReason::Lowering);
  }
  // `check` has tested all regions already.
  check_lowering(obligations, function, program, {});
}

}  // namespace

SafetyResult examine(const Function& function, const ProveOptions& options, bool bounds_only) {
  const Clock::time_point start = Clock::now();
  SafetyResult result{.safety = {.preconditions = preconditions_of(function, options.assumptions)}};
  std::vector<Lead> leads;
  try {
    SolverContext context;
    Obligations obligations(context, {start + options.timeout / (bounds_only ? 1 : 2), options.stop});
    const Interface interface =
        open_interface(obligations, function, gather_assumptions(function, options.assumptions));
    const Program program = flatten(obligations.terms, function, interface);
    if (bounds_need_no_data(program) && !assumes_data_fits(program)) {
      try {
        check_bounds(obligations, program, Side::Before);
        result.safety.in_bounds = true;
        if (bounds_only) return result;
      } catch (const OpenObligation& open) {
        leads = open.leads;  // symbolic execution may yet show it
      }
    }
    std::vector<std::string> premises;
    require_safe(obligations, program, interface, premises);
    result.safety.in_bounds = premises.empty() && !assumes_data_fits(program);
    return result;
  } catch (const OpenObligation& open) {
    leads = open.leads;
  } catch (const Unsupported&) {
    leads.clear();
  }
  if (!bounds_only)
    result.fault = find_fault(function, leads, options, {start + options.timeout, options.stop});
  return result;
}

bool is_proved_safe(SolverContext& context, const Function& function, const ProveOptions& options,
                    Deadline deadline) {
  try {
    Obligations obligations(context, deadline);
    const Interface interface =
        open_interface(obligations, function, gather_assumptions(function, options.assumptions));
    std::vector<std::string> assumptions;
    require_safe(obligations, flatten(obligations.terms, function, interface), interface, assumptions);
    return true;
  } catch (const OpenObligation&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

CheckResult check_alone(SolverContext& context, const Function& given, const ProveOptions& options) {
  const Clock::time_point start = Clock::now();
  CheckResult result{.verdict = {.function = given.name}};
  Function function = given;
  Verdict& verdict = result.verdict;
  std::vector<Lead> leads;
  bool safe = false;
  try {
    function.root();
    function = with_explicit_evaluation(given);
    // The other half of the time is for finding a fault.
    Obligations obligations(context, {start + options.timeout / 2, options.stop},
                            smt_prefix(options, function));
    const Assumptions assumptions = gather_assumptions(function, options.assumptions);
    const Interface interface = open_interface(obligations, function, assumptions);
    const Program program = flatten(obligations.terms, function, interface);
    LabelFindings labels = check_labels(obligations, function, program, interface);
    result.untruths = std::move(labels.untruths);
    verdict.assumptions = assumptions.listed;
    verdict.assumptions.emplace_back(kNoAliasing);
    require_safe(obligations, program, interface, verdict.assumptions);
    safe = true;
    if (options.lowering == Lowering::Tvm) require_safe_in_tvm(obligations, given, interface);
    if (!function.sizes.empty()) verdict.assumptions.emplace_back(kSizesFromOne);
    if (obligations.terms.assumed_no_overflow) verdict.assumptions.emplace_back(kNoOverflow);
    for (const auto* lines : {&program.assumptions, &std::as_const(labels.assumptions)})
      verdict.assumptions.insert(verdict.assumptions.end(), lines->begin(), lines->end());
    if (labels.doubts.empty()) verdict.outcome = Outcome::Proved;
    if (!labels.doubts.empty()) verdict.reason = labels.doubts.front();
  } catch (const OpenObligation& open) {
    verdict.doubt = open.doubt;
    verdict.reason = open.what();
    leads = open.leads;
  } catch (const Unsupported& error) {
    verdict.doubt = UnknownReason::Unmodelled;
    verdict.reason = reason_of(error);
  }
  if (!safe && function.body)
    verdict.counterexample = find_fault(function, leads, options, {start + options.timeout, options.stop});
  if (verdict.counterexample || !result.untruths.empty()) verdict.outcome = Outcome::Refuted;
  verdict.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return result;
}

}  // namespace tirproof::detail::proof
