#include "harness/tune/tune.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "harness/check/program.h"
#include "harness/check/trace_prover.h"
#include "harness/cli/arguments.h"
#include "harness/cli/flags.h"
#include "harness/workloads/named_program.h"
#include "schedule/trace.h"
#include "support/files.h"
#include "support/json.h"
#include "support/progress.h"

namespace tirproof::detail::cli {
namespace {

constexpr std::string_view kNotForTvm =
    "TVM may build this schedule wrongly, so `prove` needs --scheduler tirproof --lowering tirproof";

/// Holds back the signals that ask a program to end, in the workers too, until the best so far is written.
class HeldSignals {
public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : kSignals) {
      // One that is ignored, as under nohup, would be pending once it is held.
      struct sigaction action{};
      if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&held, signal);
    }
    sigprocmask(SIG_BLOCK, &held, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    std::fflush(stdout);
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  static bool any_pending() {
    sigset_t pending;
    sigpending(&pending);
    return std::ranges::any_of(kSignals, [&](int signal) { return sigismember(&pending, signal) == 1; });
  }

private:
  static constexpr int kSignals[] = {SIGINT, SIGTERM, SIGHUP};
  sigset_t before_;
};

std::string call_time(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.4g} us", seconds * 1e6) : fmt::format("{:.4g} ms", seconds * 1e3);
}

std::string grade_of(const TuneResult& result) {
  return result.equivalence == Equivalence::Exact ? "exact" : "up to reassociation";
}

/// Whether `prove` accepts the script by default, when it asks about TVM's scheduler and lowering too.
bool suits_tvm(const Module& program, const std::string& script, ProofOptions options) {
  Schedule schedule(program);
  for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
  apply_script(schedule, source_from_text(script));
  options.function = program.function(options.function).name;
  options.lowering = Lowering::Tvm;
  Prover prover;
  // With no Python to find TVM in, it goes by the faults that TVM is known to have.
  return TraceProver("/dev/null").prove(prover, schedule, options).outcome() == Outcome::Proved;
}

class Tune : public Command {
public:
  Usage usage() override {
    return {"Search for a fast CPU schedule, proving each candidate before it is timed",
            "tirproof tune matmul --shape 256x256x256 --seconds 30 -o schedule.py",
            joined({{{"PROGRAM", &program_, "TVMScript, or a workload's name or folder", true},
                     shape_flag(shape_),
                     size_flag(sizes_),
                     out_flag(out_, "The schedule; it goes to standard output without one"),
                     {"--seconds", &options_.seconds,
                      "For the search; 30 by default, and 0 gives the first guess"},
                     {"--trials", &options_.trials, "Also stop after so many candidates"},
                     {"--space", &space_, "A script with sampling steps, in place of the built-in space"},
                     {"--threads", &threads_, "That the schedule is for; 1 by default, and 0 for every CPU"},
                     {"--arch", &options_.cpu.cpu,
                      "A CPU as LLVM names it, such as x86-64-v3; by default the host's"},
                     {"--log", &log_,
                      "The trials, from which a search resumes; by default OUT's stem and .tune.jsonl"},
                     {"--seed", &seed_, "Of the search's random choices"},
                     library_flag(options_.cpu.libraries),
                     json_flag(json_)},
                    proof_.arguments()})};
  }

  Exit run() override {
    const NamedProgram program = load_program(program_, shape_);
    const Module module = read_program(program.source);
    options_.proof = proof_.options();
    options_.sizes = parse_sizes(sizes_);
    require_sizes_exist(module.function(options_.proof.function), options_.sizes);
    if (threads_ < 0 || threads_ > kMostThreads)
      throw InputError(fmt::format("--threads must be from 0 to {}", kMostThreads));
    options_.cpu.threads = job_count(threads_);
    options_.seed = static_cast<std::uint64_t>(seed_);
    Outputs outputs = proof_.outputs(program.files);
    for (const std::string& library : options_.cpu.libraries) outputs.add_input(library);
    if (!space_.empty()) outputs.add_input((*(options_.space = program.companion(space_)))->name());
    outputs.check_named(out_);
    choose_log(outputs);

    Progress progress("tuning", options_.seconds > 0
                                    ? static_cast<std::size_t>(std::ceil(std::min(options_.seconds, 1e8)))
                                    : 0);
    options_.on_trial = [&](const Trial& trial) { show(trial, progress); };
    options_.interrupted = HeldSignals::any_pending;
    std::optional<HeldSignals> held;
    if (options_.seconds > 0) held.emplace();
    TuneResult result = tirproof::tune(module, options_);
    progress.clear();
    if (!suits_tvm(module, result.script, options_.proof)) result.warnings.emplace_back(kNotForTvm);
    result.script = heading(program, result) + result.script;
    for (const std::string& warning : result.warnings) fmt::print(stderr, "warning: {}\n", warning);
    if (!json_ || !out_.empty()) print_or_write(out_, result.script);
    if (json_) {
      fmt::print("{}\n", json_line(json_of(result)));
    } else {
      fmt::print(out_.empty() || is_stream(out_) ? stderr : stdout, "{}", summary(result));
    }
    return Exit::Passed;
  }

private:
  static constexpr int kMostThreads = 1024;

  void choose_log(const Outputs& outputs) {
    options_.log = log_;
    if (log_.empty() && !out_.empty() && !is_stream(out_))
      options_.log = std::filesystem::path(out_).replace_extension(".tune.jsonl");
    if (options_.seconds == 0 || options_.log.empty()) return;
    outputs.check_named(options_.log);
    if (!out_.empty() && resolve_links(options_.log) == resolve_links(out_))
      throw InputError(fmt::format("{} cannot be both the schedule and the log", out_));
  }

  void show(const Trial& trial, Progress& progress) {
    if (trial.best) best_ = call_time(*trial.seconds);
    if (trial.best || json_) progress.clear();
    if (json_) {
      Json line = make_record({{"trial", trial.number},
                               {"outcome", to_string(trial.outcome)},
                               {"best", trial.best},
                               {"elapsed", trial.elapsed}});
      if (trial.seconds) line["seconds"] = *trial.seconds;
      if (!trial.note.empty()) line["note"] = trial.note;
      fmt::print("{}\n", json_line(line));
      std::fflush(stdout);
    } else if (trial.best) {
      fmt::print(stderr, "trial {}, after {:.1f} s: {}\n", trial.number, trial.elapsed, best_);
    }
    progress.update(static_cast<std::size_t>(trial.elapsed),
                    fmt::format("trial {}, best {}", trial.number, best_));
  }

  std::string heading(const NamedProgram& program, const TuneResult& result) const {
    std::vector<std::string> sizes;
    for (const Sizes* each : {&program.sizes, &options_.sizes})
      for (const auto& [name, value] : *each) sizes.push_back(fmt::format("{} = {}, ", name, value));
    const int threads = options_.cpu.threads;
    std::vector<std::string> lines{fmt::format(
        "{} by tirproof for {}{} thread{}. Proved: {}.", options_.seconds == 0 ? "Guessed" : "Tuned",
        fmt::join(sizes, ""), threads, threads == 1 ? "" : "s", grade_of(result))};
    for (const std::string& each : result.assumptions) lines.push_back("Assuming: " + each);
    if (!result.new_layouts.empty())
      lines.push_back(
          fmt::format("Callers must pass {} in the new layout.", fmt::join(result.new_layouts, ", ")));
    if (std::ranges::count(result.warnings, kNotForTvm) != 0)
      lines.push_back(fmt::format("Note: {}.", kNotForTvm));
    std::string text;
    for (std::string& line : lines) {
      // A name from TVM's JSON may be any text.
      std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
      text += "# " + line + "\n";
    }
    return text;
  }

  static Json json_of(const TuneResult& result) {
    Json json = make_record({{"schedule", result.script},
                             {"equivalence", to_string(result.equivalence)},
                             {"assumptions", result.assumptions},
                             {"new_layouts", result.new_layouts},
                             {"trials", result.trials.size()},
                             {"resumed", result.resumed},
                             {"elapsed", result.elapsed},
                             {"proving", result.proving},
                             {"warnings", result.warnings}});
    if (result.seconds) json["seconds"] = *result.seconds;
    if (result.guess_seconds) json["guess_seconds"] = *result.guess_seconds;
    return json;
  }

  std::string summary(const TuneResult& result) const {
    std::string text = fmt::format("proved: {}\n", grade_of(result));
    for (const std::string& each : result.assumptions) text += fmt::format("  assuming: {}\n", each);
    if (!result.new_layouts.empty())
      text += fmt::format("callers must pass {} in a new layout\n", fmt::join(result.new_layouts, ", "));
    if (options_.seconds == 0) return text;
    std::map<Trial::Outcome, int> counts{{Trial::Outcome::Timed, 0}};
    for (const Trial& trial : result.trials) ++counts[trial.outcome];
    std::vector<std::string> parts;
    for (const auto& [outcome, count] : counts)
      parts.push_back(fmt::format("{} {}", count, to_string(outcome)));
    text += fmt::format("trials: {}{}\n{:.1f} s, of which proofs took {:.1f}%\n", fmt::join(parts, ", "),
                        result.resumed > 0 ? fmt::format(", after {} in the log", result.resumed) : "",
                        result.elapsed, 100 * result.proving / result.elapsed);
    if (!result.seconds)
      return text + (HeldSignals::any_pending() ? "interrupted; this is the best so far\n" : "");
    text += "timed afresh: " + call_time(*result.seconds) + " a call";
    if (result.guess_seconds)
      text += fmt::format(", {:.2f}x the first guess's speed", *result.guess_seconds / *result.seconds);
    return text + "\n";
  }

  std::string program_, shape_, out_, space_, log_;
  std::vector<std::string> sizes_;
  std::int64_t threads_ = 1;
  std::int64_t seed_ = 0;
  bool json_ = false;
  ProofFlags proof_;
  TuneOptions options_{.seconds = 30};
  std::string best_ = "none";
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<Tune>(); }

}  // namespace tirproof::detail::cli
