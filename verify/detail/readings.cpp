// A pair can be read as written, as TVM's lowering places and evaluates it, and with bfloat16 as TVM computes
// it. A verdict must hold under each reading that differs. Most often a proof under TVM's is one of the text
// too.
#include <fmt/format.h>

#include "ir/core/evaluation.h"
#include "ir/core/same_ir.h"
#include "support/error.h"
#include "verify/annotations.h"
#include "verify/detail/attempt.h"
#include "verify/detail/flat/interfaces.h"
#include "verify/detail/labels.h"
#include "verify/detail/lowering/bfloat16.h"
#include "verify/detail/preconditions.h"

namespace tirproof::detail::proof {
namespace {

Verdict unknown(Verdict verdict, UnknownReason doubt, std::string reason) {
  verdict.outcome = Outcome::Unknown;
  verdict.counterexample.reset();
  verdict.doubt = doubt;
  verdict.reason = std::move(reason);
  return verdict;
}

class Readings {
public:
  Readings(SolverContext& solver, const ProveOptions& options, Engines engines)
      : solver_(solver), options_(options), engines_(engines) {}

  Verdict judge(const Function& before, const Function& after) {
    Verdict verdict{.function = after.name};
    try {
      verdict = options_.layouts.empty() && is_unchanged(before, after) ? unchanged(before, verdict)
                                                                        : compare(before, after);
    } catch (const OpenObligation& open) {
      verdict = unknown(verdict, open.doubt, open.what());
    } catch (const Unsupported& error) {
      verdict = unknown(verdict, UnknownReason::Unmodelled, reason_of(error));
    }
    if (options_.exact && verdict.outcome == Outcome::Proved && verdict.equivalence != Equivalence::Exact) {
      verdict = unknown(verdict, UnknownReason::NotExact,
                        "they are equal up to reassociation, but were not shown to round alike");
    }
    verdict.new_layout = !options_.layouts.empty();
    verdict.seconds = std::chrono::duration<double>(Deadline::Clock::now() - start_).count();
    return verdict;
  }

private:
  /// So many quarters of the time. The second half is for finding a counterexample.
  Deadline after_quarters(int quarters) const {
    return {start_ + options_.timeout / 4 * quarters, options_.stop};
  }

  Verdict unchanged(const Function& function, Verdict verdict) {
    verdict.unchanged = true;
    verdict.outcome = Outcome::Proved;
    if (!function.body) return verdict;
    // Assumptions that contradict each other are an error all the same.
    Obligations obligations(solver_, after_quarters(2));
    const Interface interface =
        open_interface(obligations, function, gather_assumptions(function, options_.assumptions));
    try {
      verdict.warnings = warnings_of(check_labels_briefly(obligations, function, interface));
    } catch (const OpenObligation&) {
      // They are warnings, and the verdict does not rest on them.
    }
    return verdict;
  }

  Verdict compare(const Function& given, const Function& after) {
    if (given.unmodelled && same_ir(given, after, FunctionAttributes::Ignore)) {
      throw OpenObligation(unmodelled_annotation(given, after).value_or("its symbol or its layout changes") +
                               ", and it is not modelled",
                           UnknownReason::Unmodelled);
    }
    given.root();
    after.root();
    Function before = without_hints(given);
    const bool has_hints = before.attributes.size() != given.attributes.size();
    Engines first_try = engines_;
    first_try.counterexamples &= !has_hints;
    Verdict verdict = prove(before, after, first_try);
    if (has_hints && verdict.outcome != Outcome::Proved) {
      before = with_needed_hints(solver_, given, options_, after_quarters(3));
      verdict = prove(before, after, engines_);
    }
    if (verdict.outcome == Outcome::Proved) {
      if (!is_reference(before)) require_shapes_checked(solver_, before, after, options_, after_quarters(4));
      require_asserts_kept(solver_, before, after, options_, after_quarters(4));
      if (const Attribute* why = find_attribute(before.attributes, "inexact"); why && why->scalar)
        weaken(verdict, why->scalar.name());
    }
    if (options_.lowering != Lowering::Tvm) return verdict;
    const bool differs = verdict.counterexample && verdict.counterexample->fault.kind == FaultKind::Value;
    if (verdict.outcome != Outcome::Proved && !differs) return verdict;
    if (const auto reason = unmodelled_annotation(before, after))
      return unknown(verdict, UnknownReason::Lowering, *reason);
    return with_wide_bfloat16(before, after, std::move(verdict));
  }

  static void weaken(Verdict& verdict, const std::string& why) {
    if (std::exchange(verdict.equivalence, Equivalence::Reassociated) == Equivalence::Exact)
      verdict.warnings.push_back("the proof is not exact: " + why);
  }

  /// The two readings of bfloat16 differ only in where they round, so a proof of one is a proof of the other
  /// over the reals.
  Verdict with_wide_bfloat16(const Function& before, const Function& after, Verdict verdict) {
    const bool proved = verdict.outcome == Outcome::Proved;
    if (proved && verdict.equivalence != Equivalence::Exact) return verdict;
    const std::optional<Function> first = is_reference(before) ? std::nullopt : with_bfloat16_widened(before),
                                  second = with_bfloat16_widened(after);
    if (!first && !second) return verdict;
    Engines engines = engines_;
    engines.counterexamples &= !proved;
    const Verdict wide = prove(first.value_or(before), second.value_or(after), engines);
    constexpr std::string_view kHow =
        "TVM computes bfloat16 in float32 and rounds only at a store to a parameter";
    if (proved && (wide.outcome != Outcome::Proved || wide.equivalence != Equivalence::Exact))
      weaken(verdict, std::string(kHow));
    if (proved || wide.outcome == Outcome::Refuted) return verdict;
    return unknown(
        verdict, UnknownReason::Lowering,
        fmt::format("if each operation rounds, {}; but {}, and then {}",
                    verdict.counterexample->fault.summary, kHow,
                    wide.outcome == Outcome::Proved ? "they are equal" : "no difference was found"));
  }

  Verdict prove(const Function& first, const Function& second, Engines engines) {
    const Function before = with_explicit_evaluation(first), after = with_explicit_evaluation(second);
    const auto as_written = [&](int quarters) {
      return attempt_reading(solver_, {before, after}, options_, engines, after_quarters(quarters),
                             after_quarters(4))
          .verdict;
    };
    if (options_.lowering != Lowering::Tvm) return as_written(2);

    // Where nothing was rewritten, both lowerings read the same.
    const auto as_in_tvm = [](const Function& function, const Function& written) {
      return written.body.same_as(function.body) || is_reference(function)
                 ? written
                 : with_explicit_evaluation(function, GuardingSelects::AsInTvm);
    };
    const Function tvm_before = as_in_tvm(first, before), tvm_after = as_in_tvm(second, after);
    const auto is_same = [](const Function& a, const Function& b) {
      return a.body.same_as(b.body) || same_ir(a, b);
    };
    Reading reading{tvm_before, tvm_after, Lowering::Tvm,
                    !is_same(tvm_before, before) || !is_same(tvm_after, after)};
    ReadingVerdict tvm =
        attempt_reading(solver_, reading, options_, engines, after_quarters(2), after_quarters(4));
    if (!tvm.leaves_text_open) return std::move(tvm.verdict);

    if (Verdict written = as_written(3); written.outcome != Outcome::Proved) return written;
    if (tvm.verdict.outcome == Outcome::Proved || tvm.verdict.doubt == UnknownReason::Lowering)
      return std::move(tvm.verdict);
    reading.is_last_try = true;
    const Engines execution{.equations = false, .execution = engines.execution, .counterexamples = false};
    Verdict last =
        attempt_reading(solver_, reading, options_, execution, after_quarters(4), after_quarters(4)).verdict;
    if (last.outcome == Outcome::Proved || last.doubt == UnknownReason::Lowering) return last;
    return unknown(
        tvm.verdict, UnknownReason::Lowering,
        fmt::format("they are equal as written, but TVM {}, and then {}",
                    reading.is_rewritten ? "loads both arms of a T.Select that differs between vector lanes, "
                                           "or whose loads all stand in an inner choice"
                                         : "moves buffers into the loops that hold their accesses",
                    tvm.verdict.reason));
  }

  const Deadline::Clock::time_point start_ = Deadline::Clock::now();
  SolverContext& solver_;
  const ProveOptions& options_;
  const Engines engines_;
};

}  // namespace

Verdict attempt(SolverContext& solver, const Function& before, const Function& after,
                const ProveOptions& options, Engines engines) {
  return Readings(solver, options, engines).judge(before, after);
}

}  // namespace tirproof::detail::proof
