// One reading of a pair: which engines run, and in what order.
#include "verify/detail/attempt.h"

#include <algorithm>

#include "support/add_new.h"
#include "support/error.h"
#include "verify/detail/execution/execution.h"
#include "verify/detail/lowering/checks.h"
#include "verify/detail/pair.h"

namespace tirproof::detail::proof {
namespace {

// Limits on the accesses of both programs together, for going through them one by one.
/// To learn whether a reassociated proof is exact after all.
constexpr double kTiny = 10'000;
/// Rather than search for a counterexample first.
constexpr double kQuick = 40'000;
/// Rather than have the solver work hard.
constexpr double kSmall = 400'000;
/// As a last resort.
constexpr double kFeasible = 8'000'000;

/// The equations set each store against each other access to its buffer, so unrolled code costs them dear.
double count_pairs(const Program& program) {
  double pairs = 0;
  for (const Storage& storage : program.storages) {
    const auto stores = static_cast<double>(storage.stores.size());
    pairs += stores * (stores + static_cast<double>(storage.reads.size()));
  }
  return pairs;
}

class Attempt {
public:
  Attempt(SolverContext& solver, const Reading& reading, const ProveOptions& options, Engines engines,
          const Deadline& proof_end)
      : obligations_(solver, proof_end, smt_prefix(options, reading.after)),
        reading_(reading),
        options_(options),
        engines_(engines),
        verdict_{.function = reading.after.name} {}

  ReadingVerdict run(const Deadline& end) {
    note_doubt([&] { prepare(); });
    if (pair_) prove();
    // The interpreter runs the text, so it is for that reading to say what went wrong.
    if (!proved() && deviates() && !reading_.is_last_try) return {std::move(verdict_), true};
    if (!proved() && verdict_.doubt != UnknownReason::Unmatched && engines_.counterexamples) {
      verdict_.counterexample = find_counterexample(reading_.before, reading_.after, leads_, options_, end);
      if (verdict_.counterexample) verdict_.outcome = Outcome::Refuted;
    }
    if (verdict_.outcome == Outcome::Unknown && instances_ > kQuick) execute(kFeasible);
    if (!proved() && reading_.is_last_try) explain_deviation();
    const bool leaves_text_open = proved() && !implies_text();
    if (proved()) conclude();
    return {std::move(verdict_), leaves_text_open};
  }

private:
  bool proved() const { return verdict_.outcome == Outcome::Proved; }

  bool deviates() const {
    return reading_.is_rewritten ||
           (pair_ && !(pair_->before.relocations.empty() && pair_->after.relocations.empty()));
  }

  bool implies_text() const {
    return std::ranges::all_of(pair_->before.relocations, &Relocation::only_renews) &&
           std::ranges::all_of(pair_->after.relocations, &Relocation::only_renews);
  }

  template <typename Step>
  void note_doubt(Step step) {
    try {
      step();
    } catch (const OpenObligation& open) {
      verdict_.doubt = open.doubt;
      verdict_.reason = open.what();
      leads_ = open.leads;
    } catch (const Unsupported& error) {
      verdict_.doubt = UnknownReason::Unmodelled;
      verdict_.reason = reason_of(error);
    }
  }

  void prepare() {
    const Assumptions assumptions = gather_assumptions(reading_.before, options_.assumptions);
    verdict_.assumptions = assumptions.listed;
    pair_.emplace(obligations_, reading_.before, reading_.after, assumptions, options_.layouts,
                  reading_.lowering);
    instances_ = count_instances(pair_->before) + count_instances(pair_->after);
    before_labels_ =
        check_labels_briefly(obligations_, reading_.before, pair_->before_interface, &pair_->before);
    after_labels_ = check_labels_briefly(obligations_, reading_.after, pair_->after_interface, &pair_->after);
    labels_checked_ = true;
    verdict_.warnings = warnings_of(before_labels_);
    add_new(verdict_.warnings, warnings_of(after_labels_));
  }

  void prove() {
    constexpr double kManyPairs = 4000, kInstancesPerPair = 4;
    const double pairs = count_pairs(pair_->before) + count_pairs(pair_->after);
    if (engines_.equations && pairs > kManyPairs) execute(std::min(kFeasible, pairs * kInstancesPerPair));
    if (proved()) return;
    if (engines_.equations) {
      const auto needs_arguments = [](const Access& access) {
        return std::ranges::any_of(access.index,
                                   [](Term term) { return term->has(kData | kScalar | kSize); });
      };
      const bool has_fallback = engines_.execution && instances_ <= kSmall &&
                                std::ranges::none_of(pair_->before.accesses, needs_arguments);
      if (has_fallback) obligations_.be_brief();
      note_doubt([&] {
        verdict_.equivalence = prove_by_equations(obligations_, *pair_, premises_);
        verdict_.outcome = Outcome::Proved;
      });
    }
    if (!proved()) {
      execute(kQuick);
    } else if (verdict_.equivalence != Equivalence::Exact) {
      execute(options_.exact ? kFeasible : kTiny);
    }
  }

  /// If it fails, the equations' reason stands.
  void execute(double limit) {
    if (!pair_ || !engines_.execution || instances_ > limit || std::exchange(executed_, true)) return;
    // Steps on constants are no obligations to recheck.
    const auto rewrites = std::exchange(obligations_.terms.rewrites, std::nullopt);
    const auto step = [&] {
      verdict_.equivalence = prove_by_execution(obligations_, *pair_);
      verdict_.outcome = Outcome::Proved;
    };
    const auto doubt = std::tuple(verdict_.doubt, verdict_.reason, leads_);
    note_doubt(step);
    if (engines_.equations) std::tie(verdict_.doubt, verdict_.reason, leads_) = doubt;
    obligations_.terms.rewrites = rewrites;
  }

  void explain_deviation() {
    if (!pair_) return;
    note_doubt([&] {
      check_relocations(obligations_, pair_->after, pair_->after_interface);
      check_relocations(obligations_, pair_->before, pair_->before_interface);
    });
  }

  void conclude() {
    if (reading_.lowering == Lowering::Tvm) {
      verdict_.outcome = Outcome::Unknown;
      if (!labels_checked_) return;
      obligations_.be_thorough();
      note_doubt([&] {
        check_lowering(obligations_, reading_.after, pair_->after, after_labels_);
        check_lowering(obligations_, reading_.before, pair_->before, before_labels_);
        verdict_.outcome = Outcome::Proved;
      });
      if (!proved()) return;
    }
    obligations_.write_rewrites();
    verdict_.reason.clear();
    premises_.emplace_back(kNoAliasing);
    if (!reading_.before.sizes.empty()) premises_.emplace_back(kSizesFromOne);
    if (obligations_.terms.assumed_no_overflow) premises_.emplace_back(kNoOverflow);
    for (const auto* lines : {&premises_, &pair_->before.assumptions, &pair_->after.assumptions})
      add_new(verdict_.assumptions, *lines);
  }

  Obligations obligations_;
  const Reading& reading_;
  const ProveOptions& options_;
  const Engines engines_;
  Verdict verdict_;
  std::optional<FlatPair> pair_;
  LabelFindings before_labels_, after_labels_;
  bool labels_checked_ = false;
  double instances_ = 0;
  bool executed_ = false;
  std::vector<Lead> leads_;
  std::vector<std::string> premises_;
};

}  // namespace

ReadingVerdict attempt_reading(SolverContext& solver, const Reading& reading, const ProveOptions& options,
                               Engines engines, const Deadline& proof_end, const Deadline& end) {
  return Attempt(solver, reading, options, engines, proof_end).run(end);
}

}  // namespace tirproof::detail::proof
