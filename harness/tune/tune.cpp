// A local search from the first guess. The machine's speed drifts, so each candidate is timed in turns with
// the best so far, and its time is that ratio of the best's. The fastest of many noisy times flatters its
// candidate, so a gain must show twice, and in the fastest repetition too, and the leaders are timed again at
// the end.
#include "harness/tune/tune.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/tune/detail/search/log.h"
#include "harness/tune/detail/search/mutator.h"
#include "harness/tune/detail/search/worker.h"
#include "support/add_new.h"

namespace tirproof {

using namespace detail;
using namespace detail::tune;

namespace {

using Clock = Deadline::Clock;
using Seconds = std::chrono::duration<double>;

constexpr bench::TimingOptions kFirstLook{
    .repetitions = 5, .repetition_seconds = 0.002, .most_seconds = 0.05};
constexpr bench::TimingOptions kSecondLook{
    .repetitions = 15, .repetition_seconds = 0.002, .most_seconds = 0.15};
/// How many leaders are taken from a log, and are timed again at the end.
constexpr std::size_t kLeaders = 3;
/// A candidate that is this much slower than the best is not worth timing well.
constexpr double kHopeless = 2;
/// Calls of so many seconds are too costly to time in turns with another's.
constexpr double kLongCall = 0.1;
/// After so many proposals in a row that are nothing new, the space counts as exhausted.
constexpr int kMostRepeats = 100;

Clock::time_point after(Clock::time_point start, double seconds) {
  return start + std::chrono::duration_cast<Clock::duration>(Seconds(std::min(seconds, 1e8)));
}

void require_valid(const Function& function, const TuneOptions& options) {
  function.root();
  if (!(options.seconds >= 0)) throw InputError("the seconds of a search must be 0 or more");
  if (options.trials < 0) throw InputError("the number of trials must be 0 or more");
  for (const Var& size : function.sizes) {
    if (!options.sizes.contains(size.name()) || options.sizes.at(size.name()) < 1)
      throw InputError(
          fmt::format("the size `{0}` needs a value to tune for, such as --size {0}=128", size.name()));
  }
  describe_machine(options.cpu);
}

void set_winner(TuneResult& result, const Candidate& candidate, const CheckedScript& checked) {
  result.script = candidate.script;
  result.equivalence = checked.equivalence;
  result.assumptions = checked.assumptions;
  result.new_layouts = checked.new_layouts;
}

class Search {
public:
  Search(const Module& program, const TuneOptions& options)
      : options_(options),
        log_(program.function(options.proof.function), options),
        worker_(program, options) {}

  TuneResult run() {
    begin();
    Mutator mutator(options_.seed + log_.earlier().size(), options_.space.has_value(), guess_.overrides);
    mutator.mark_tried(guess_.overrides);
    for (const Log::Entry& entry : log_.earlier()) {
      mutator.mark_tried(entry.overrides);
      scripts_.insert(entry.script_digest);
    }
    for (int repeats = 0; repeats < kMostRepeats && has_time();) {
      const Timed parent = ranked_.empty() ? Timed{guess_} : ranked_[mutator.pick_parent(ranked_.size())];
      const std::optional<Mutation> mutation = mutator.mutate(parent.candidate);
      const std::optional<Trial> trial = mutation ? try_candidate(mutation->overrides) : std::nullopt;
      repeats = trial ? 0 : repeats + 1;
      if (trial)
        mutator.learn(*mutation,
                      trial->seconds ? std::optional(*trial->seconds / parent.seconds) : std::nullopt);
    }
    finish();
    result_.elapsed = seconds_since(start_);
    result_.proving = worker_.proving_seconds();
    return std::move(result_);
  }

private:
  struct Timed {
    Candidate candidate;
    CheckedScript checked;
    double seconds = INFINITY;
  };

  bool interrupted() const { return options_.interrupted && options_.interrupted(); }

  /// What is kept for timing the leaders again.
  double reserve() const {
    return std::min(0.15 * options_.seconds, 0.5 + (ranked_.empty() ? 0 : 60 * ranked_[0].seconds));
  }

  bool has_time() const {
    const auto count = std::ssize(result_.trials);
    const double usual = count == 0 ? 0 : trial_seconds_ / static_cast<double>(count);
    return !interrupted() && (options_.trials == 0 || count < options_.trials) &&
           seconds_since(start_) + usual + reserve() < options_.seconds;
  }

  // An earlier search's best comes first, so that it is the result if there is time for nothing else.
  void begin() {
    try {
      guess_ = worker_.guess();
      guess_proof_ = worker_.proving_seconds();
    } catch (const NoAnswer& failure) {
      fail(failure);
    }
    result_.warnings = guess_.warnings;
    result_.resumed = std::ssize(log_.earlier());
    std::map<Overrides, double> latest;
    for (const Log::Entry& entry : log_.earlier()) latest[entry.overrides] = entry.seconds.value_or(INFINITY);
    std::vector<std::pair<Overrides, double>> leaders(latest.begin(), latest.end());
    std::ranges::stable_sort(leaders, {}, [](const auto& leader) { return leader.second; });
    for (std::size_t i = 0; i < std::min(kLeaders, leaders.size()) && std::isfinite(leaders[i].second); ++i)
      if (!untimed_ || has_time()) try_candidate(leaders[i].first);
    if (!untimed_ || has_time()) try_candidate(guess_.overrides);
  }

  [[noreturn]] void fail(const NoAnswer& failure) const {
    if (interrupted()) throw InputError("the search was interrupted before any schedule was proved");
    if (failure.bad_input) throw InputError(failure.note);
    throw Unsupported(failure.note);
  }

  /// Nothing if it gives no schedule, or one that was tried.
  std::optional<Trial> try_candidate(const Overrides& overrides) {
    const Clock::time_point began = Clock::now();
    // The search must end with something proved.
    const Clock::time_point end =
        untimed_ ? std::min(end_, after(began, patience_)) : Clock::time_point::max();
    Timed timed;
    Trial trial{.number = result_.resumed + std::ssize(result_.trials) + 1};
    try {
      timed.candidate = worker_.build(overrides, end);
      if (!scripts_.insert(digest(timed.candidate.script)).second) return {};
      const auto timeout =
          std::chrono::duration_cast<std::chrono::milliseconds>(Seconds(0.5 + 5 * guess_proof_));
      timed.checked =
          worker_.prove(timed.candidate.script, untimed_ ? timeout : Candidates::kLongestProof, end);
      if (!timed.checked.proved) throw NoAnswer{Trial::Outcome::Unproved, timed.checked.reason};
      if (!untimed_) untimed_ = timed;
      prepare();
      trial.seconds = timed.seconds = time_against_best(timed.candidate.script);
      const auto place = std::ranges::upper_bound(ranked_, timed.seconds, {}, &Timed::seconds);
      trial.best = place == ranked_.begin();
      ranked_.insert(place, timed);
    } catch (const NoAnswer& failure) {
      const bool cut_short =
          interrupted() || (failure.outcome == Trial::Outcome::TimedOut && Clock::now() >= end_);
      if (cut_short || (failure.bad_input && timed.candidate.script.empty())) return {};
      trial.outcome = failure.outcome;
      trial.note = failure.note;
      if (untimed_ && untimed_->candidate.script == timed.candidate.script &&
          failure.outcome != Trial::Outcome::TimedOut)
        untimed_failure_ = failure.note;
    }
    if (trial.outcome == Trial::Outcome::Wrong)
      add_new(result_.warnings,
              {fmt::format("trial {} is proved, but gives wrong results: {}", trial.number, trial.note)});
    trial_seconds_ += seconds_since(began);
    trial.elapsed = seconds_since(start_);
    log_.add(trial, overrides, timed.candidate.script);
    result_.trials.push_back(trial);
    if (options_.on_trial) options_.on_trial(trial);
    return trial;
  }

  void prepare() {
    const Clock::time_point began = Clock::now();
    try {
      worker_.prepare(std::min(end_, after(began, patience_)));
    } catch (const NoAnswer& failure) {
      if (failure.outcome == Trial::Outcome::TimedOut || !ranked_.empty()) throw;
      fail({failure.outcome, "the program cannot be timed on noise: " + failure.note, failure.bad_input});
    }
    trial_seconds_ -= seconds_since(began);
  }

  double time_against_best(const std::string& script) {
    const Clock::time_point began = Clock::now();
    if (ranked_.empty()) {
      // A user's first sample is no better than the rest, and must leave time for them.
      const Clock::time_point end =
          options_.space ? std::min(end_, after(began, 2 + options_.seconds / 4)) : end_;
      best_lately_ = worker_.time({script}, kSecondLook, 0, end)[0].median;
      patience_ = 3 + 5 * seconds_since(start_);
      return best_lately_;
    }
    const Timed& best = ranked_[0];
    std::vector<std::string> pair{script, best.candidate.script};
    if (best.seconds > kLongCall) pair.pop_back();
    const Clock::time_point end = std::min(end_, after(began, patience_));
    auto times = worker_.time(pair, kFirstLook, kHopeless * best_lately_, end);
    if (times.size() == 2 && times[0].median < times[1].median)
      times = worker_.time(pair, kSecondLook, 0, end);
    if (times.size() == 2) best_lately_ = times[1].median;
    double ratio = times[0].median / best_lately_;
    if (times.size() == 2) ratio = std::max(ratio, times[0].fastest / times[1].fastest);
    if (ratio < 1) best_lately_ = times[0].median;
    return best.seconds * ratio;
  }

  void finish() {
    if (ranked_.empty()) {
      if (!untimed_ || !untimed_failure_.empty())
        fail({.note = "no candidate could be run: " + untimed_failure_});
      if (!interrupted()) result_.warnings.emplace_back("the time ran out before any candidate was timed");
      return set_winner(result_, untimed_->candidate, untimed_->checked);
    }
    std::vector<Timed> leaders;
    for (std::size_t i = 0; i < ranked_.size(); ++i) {
      const bool close = i < kLeaders && ranked_[i].seconds < 1.05 * ranked_[0].seconds;
      if (close || ranked_[i].candidate.script == guess_.script) leaders.push_back(ranked_[i]);
    }
    const std::size_t winner = interrupted() ? 0 : time_afresh(leaders);
    set_winner(result_, leaders[winner].candidate, leaders[winner].checked);
  }

  /// Returns the place of the fastest.
  std::size_t time_afresh(const std::vector<Timed>& leaders) {
    std::vector<std::string> scripts;
    for (const Timed& leader : leaders) scripts.push_back(leader.candidate.script);
    const double each = reserve() / 2 / static_cast<double>(scripts.size());
    const bench::TimingOptions timing{
        .repetitions = 21, .repetition_seconds = std::min(0.004, each / 21), .most_seconds = each};
    try {
      std::vector<double> seconds;
      for (const auto& time : worker_.time(scripts, timing, 0, after(end_, 1 + 0.05 * options_.seconds)))
        seconds.push_back(time.median);
      const auto winner = std::ranges::min_element(seconds);
      result_.seconds = *winner;
      if (const auto guess = std::ranges::find(scripts, guess_.script); guess != scripts.end())
        result_.guess_seconds = seconds[guess - scripts.begin()];
      return winner - seconds.begin();
    } catch (const NoAnswer& failure) {
      if (!interrupted()) result_.warnings.push_back("the winner was not timed afresh: " + failure.note);
      return 0;
    }
  }

  const TuneOptions& options_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_ = after(start_, options_.seconds);
  Log log_;
  Worker worker_;
  Candidate guess_;
  /// The first that was proved, and why it did not run, if it was tried in vain.
  std::optional<Timed> untimed_;
  std::string untimed_failure_;
  /// The fastest first.
  std::vector<Timed> ranked_;
  std::set<std::string> scripts_;
  /// In seconds: the guess's proofs, all the trials, and what one request may take.
  double guess_proof_ = 0, trial_seconds_ = 0, patience_ = INFINITY;
  /// One call of the best, when it was last timed.
  double best_lately_ = 0;
  TuneResult result_;
};

TuneResult first_guess(const Module& program, const TuneOptions& options) {
  const Clock::time_point start = Clock::now();
  Candidates candidates(program, options);
  const Candidate guess = candidates.guess();
  TuneResult result{.warnings = guess.warnings};
  set_winner(result, guess, candidates.prove(guess.script));
  result.elapsed = seconds_since(start);
  result.proving = candidates.proving_seconds();
  return result;
}

}  // namespace

std::string to_string(Trial::Outcome outcome) {
  constexpr const char* kNames[] = {"timed", "unproved", "wrong", "failed", "timed out"};
  return kNames[static_cast<std::size_t>(outcome)];
}

TuneResult tune(const Module& program, const TuneOptions& options) {
  require_valid(program.function(options.proof.function), options);
  return options.seconds == 0 ? first_guess(program, options) : Search(program, options).run();
}

std::string guess_schedule(const Module& program, const TuneOptions& options) {
  require_valid(program.function(options.proof.function), options);
  return first_guess(program, options).script;
}

}  // namespace tirproof
