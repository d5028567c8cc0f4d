#include "harness/sweep/detail/runner.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/deadline.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/progress.h"
#include "support/results_file.h"

namespace tirproof::detail::sweep {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// Workers are replaced after a batch, which bounds what Z3 and LLVM can hold on to.
constexpr std::size_t kBatchForEachJob = 2000;

Finding finding_of(const WorkResult& work) {
  return {work.status == WorkResult::Status::TimedOut ? kHang : kCrash, work.output};
}

class Runner {
public:
  Runner(Suite& suite, const SweepOptions& options)
      : suite_(suite),
        options_(options),
        path_(options.out / (options.shard.file_stem() + ".jsonl")),
        journal_(path_, "sweep", ResultsFile::Earlier::Continue),
        summary_({suite.settings(), options.count, options.shard, suite.primitives()}),
        progress_("sweep", static_cast<std::size_t>(options.shard.share_of(options.count))) {}

  SweepResult run() {
    const Clock::time_point start = Clock::now();
    resume();
    const std::int64_t resumed = summary_.total().cases;
    save_findings();
    for (std::vector<std::int64_t> batch; wants_more() && !(batch = next_batch()).empty();) {
      run_batch(batch);
      save_findings();
    }
    const double seconds = seconds_since(start);
    Outputs outputs(suite_.inputs());
    outputs.add_side(beside(".json"), summary_.json(seconds) + "\n");
    outputs.add_side(beside(".xml"), summary_.junit());
    outputs.write();
    return {summary_, resumed, seconds};
  }

private:
  fs::path beside(const char* extension) const { return fs::path(path_).replace_extension(extension); }

  // A summary is made anew from the results, so one that has lost its mark, as in a copy, may go too.
  void require_room_for(const fs::path& summary, bool is_ours) const {
    const Outputs outputs(suite_.inputs());
    outputs.check_named(summary);
    if (is_ours) mark_own_output(summary);
    outputs.check_side(summary);
  }

  void resume() {
    const bool resumes = fs::file_size(path_) > 0;
    if (resumes && first_record(path_).value("kind", Json()) != "sweep")
      throw InputError(fmt::format("{} is no sweep's results; give another --out", path_.string()));
    JournalReader{.on_header = [&](const Header& earlier) { require_same(earlier.settings); }}.read_file(
        path_);
    const fs::path json = beside(".json"), xml = beside(".xml");
    require_room_for(json, resumes && fs::is_regular_file(json) && first_record(json).contains("cases"));
    require_room_for(xml, resumes && fs::is_regular_file(xml) &&
                              read_file(xml).find(R"(<testsuite name="tirproof sweep)") != std::string::npos);
    fs::resize_file(path_, summary_.add_file(path_));
    journal_.append(to_line(summary_.header()));
    for (const auto& [index, found] : summary_.findings()) {
      if (found.saved) options_.on_finding(found);
    }
  }

  void require_same(Settings earlier) const {
    Settings now = summary_.header().settings;
    for (const Settings& either : {now, earlier}) {
      for (const auto& [key, value] : either) {
        if (earlier[key] == now[key]) continue;
        throw InputError(
            fmt::format("it holds a sweep with {} `{}`, and this one has `{}`; give another --out", key,
                        earlier[key], now[key]));
      }
    }
  }

  bool wants_more() const {
    return options_.max_findings == 0 || summary_.total().findings < options_.max_findings;
  }

  std::vector<std::int64_t> next_batch() {
    std::vector<std::int64_t> batch;
    const std::int64_t share = options_.shard.share_of(options_.count);
    for (; handed_out_ < share && batch.size() < kBatchForEachJob * options_.jobs; ++handed_out_) {
      const std::int64_t index = handed_out_ * options_.shard.of + options_.shard.number;
      if (!summary_.has(index)) batch.push_back(index);
    }
    return batch;
  }

  void run_batch(const std::vector<std::int64_t>& batch) {
    const auto run_case = [&](std::size_t item) {
      const Clock::time_point start = Clock::now();
      CaseResult result = suite_.run(batch[item]);
      result.index = batch[item];
      result.seconds = seconds_since(start);
      return to_line(result);
    };
    const WorkerOptions workers{options_.jobs, options_.cases.timeout};
    run_in_workers(batch.size(), workers, run_case, [&](const WorkResult& work) {
      record(work.status == WorkResult::Status::Done ? work.output
                                                     : to_line(crashed_case(batch[work.index], work)));
      const Counts& total = summary_.total();
      progress_.update(static_cast<std::size_t>(total.cases),
                       fmt::format("{} findings, {} unknown", total.findings, total.unknown));
      return wants_more();
    });
    progress_.clear();
  }

  CaseResult crashed_case(std::int64_t index, const WorkResult& work) const {
    CaseResult result = suite_.describe(index);
    result.index = index;
    result.finding = finding_of(work);
    return result;
  }

  void record(const std::string& line) {
    journal_.append(line);
    JournalReader{.on_case = [&](const CaseResult& result) { summary_.add(result, options_.out); },
                  .on_saved =
                      [&](const SavedCase& saved) {
                        summary_.add(saved);
                        options_.on_finding(summary_.findings().at(saved.index));
                      }}
        .read(Json::parse(line));
  }

  // Shrinking is much quicker without a process for each candidate, so that is tried first.
  void save_findings() {
    for (const bool isolate : {false, true}) {
      std::vector<const CaseResult*> unsaved;
      std::map<std::pair<std::string, std::string>, std::int64_t> alike;
      for (const auto& [index, found] : summary_.findings()) {
        const auto& [property, detail, signature] = *found.result.finding;
        if (++alike[{property, signature}] > options_.max_alike) continue;
        if (!found.saved && (isolate || (property != kCrash && property != kHang)))
          unsaved.push_back(&found.result);
      }
      const auto save = [&](std::size_t item) {
        const CaseResult& result = *unsaved[item];
        const std::string folder = fmt::format("findings/{}-{}", result.workload, result.index);
        SavedCase saved = suite_.save(result.index, *result.finding, options_.out / folder, isolate);
        saved.folder = folder;
        saved.index = result.index;
        return to_line(saved);
      };
      const WorkerOptions workers{options_.jobs, options_.cases.timeout * (kTimeoutsToShrink + 5)};
      run_in_workers(unsaved.size(), workers, save, [&](const WorkResult& work) {
        if (work.status == WorkResult::Status::Done) {
          record(work.output);
        } else if (isolate) {
          record(to_line(SavedCase{.detail = work.output, .index = unsaved[work.index]->index}));
        }
        return true;
      });
    }
  }

  Suite& suite_;
  const SweepOptions& options_;
  fs::path path_;
  ResultsFile journal_;
  Summary summary_;
  Progress progress_;
  std::int64_t handed_out_ = 0;
};

}  // namespace

WorkResult run_in_child(const std::function<std::string()>& work, std::chrono::milliseconds timeout) {
  WorkResult result;
  const auto only_item = [&](std::size_t) { return work(); };
  run_in_workers(1, {.timeout = timeout}, only_item, [&](const WorkResult& done) {
    result = done;
    return true;
  });
  return result;
}

CaseResult run_isolated(const std::function<CaseResult()>& run, std::chrono::milliseconds timeout) {
  const WorkResult work = run_in_child([&] { return to_line(run()); }, timeout);
  if (work.status != WorkResult::Status::Done) return {.finding = finding_of(work)};
  CaseResult result;
  JournalReader{.on_case = [&](const CaseResult& sent) { result = sent; }}.read(Json::parse(work.output));
  return result;
}

void require_device(const Target& target) {
  if (target.open_device == nullptr) return;
  const WorkResult work = run_in_child([&] { return target.open_device(), ""; }, std::chrono::minutes(2));
  if (work.status != WorkResult::Status::Done) throw InputError(work.output);
}

SweepResult run_suite(Suite& suite, const SweepOptions& options) { return Runner(suite, options).run(); }

}  // namespace tirproof::detail::sweep
