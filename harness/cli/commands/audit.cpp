#include "harness/check/audit.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <optional>

#include "harness/check/text.h"
#include "harness/cli/flags.h"
#include "harness/cli/keep_proved.h"
#include "support/deadline.h"
#include "support/files.h"
#include "support/junit.h"
#include "support/outputs.h"
#include "support/progress.h"
#include "support/results_file.h"

namespace tirproof::detail::cli {
namespace {

namespace fs = std::filesystem;
using check::AuditResult;
using check::Case;
using Status = AuditResult::Status;

Exit exit_for_status(Status status) {
  switch (status) {
  case Status::Proved: return Exit::Passed;
  case Status::Refuted: return Exit::Failed;
  case Status::Unknown: return Exit::Unknown;
  case Status::BadInput: return Exit::BadInput;
  case Status::Bug: break;
  }
  return Exit::Bug;
}

void require_writable(const fs::path& file) {
  if (is_stream(file)) return;
  std::error_code shown_by_access;
  fs::path folder = fs::absolute(file).parent_path();
  while (!fs::exists(folder, shown_by_access) && !shown_by_access) folder = folder.parent_path();
  const int error = fs::is_directory(file, shown_by_access)     ? EISDIR
                    : access((folder / ".").c_str(), W_OK) != 0 ? errno
                                                                : 0;
  if (error != 0) throw InputError(fmt::format("cannot write {}: {}", file.string(), std::strerror(error)));
}

class Audit : public Command {
public:
  Usage usage() override {
    return {"Prove every case folder and MetaSchedule database under a folder, or a workload's schedules",
            "tirproof audit tuning_logs --junit audit.xml",
            joined({{{"DIR", &root_, "The folder to search, or a workload", true},
                     shape_flag(shape_),
                     {"--expect", &expect_, "Pass exactly when every verdict is as its case.json says"},
                     scheduler_flag(scheduler_),
                     lowering_flag(flags_.lowering),
                     barriers_flag(flags_.assume_barriers),
                     faults_flag(flags_.all_faults),
                     {"--keep-proved", &keep_proved_,
                      "Write a database of the records whose result in TVM is proved to this folder"},
                     out_flag(out_, "Also write audit.jsonl to this folder, for `report`"),
                     {"--junit", &junit_, "Also write JUnit XML to this file"}},
                    flags_.arguments(),
                    flags_.algebra_arguments(),
                    {json_flag(json_), jobs_flag(flags_.jobs)}})};
  }

  Exit run() override {
    const auto start = std::chrono::steady_clock::now();
    const ProofOptions options = flags_.options();
    const std::vector<Case> cases = find_cases();
    std::optional<KeepProved> kept;
    if (!keep_proved_.empty()) kept.emplace(root_, keep_proved_, cases);
    Outputs outputs = open_outputs(cases);
    const Scheduler scheduler = kept && scheduler_.empty() ? Scheduler::Tvm : scheduler_named(scheduler_);
    TraceProver().require(scheduler);

    Progress progress("audit", cases.size());
    check::audit(cases, options, scheduler, colour_output() && junit_.empty(),
                 [&](const Case& item, const AuditResult& result) {
                   progress.clear();
                   record(item, result);
                   show(item, result);
                   std::fflush(stdout);
                   if (kept && result.status == Status::Proved) kept->keep(item);
                   progress.update(tests_.size());
                 });
    progress.clear();

    if (results_) results_->finish();
    const std::size_t records_kept = kept ? kept->add_to(outputs) : 0;
    if (!junit_.empty()) outputs.add_named(junit_, junit_xml("tirproof audit", tests_));
    outputs.write();
    if (json_) return status_;
    summarise(cases, seconds_since(start));
    if (kept) fmt::print("kept {} records in {}\n", records_kept, keep_proved_);
    return status_;
  }

private:
  std::vector<Case> find_cases() const {
    const bool is_workload = fs::is_directory(root_) ? fs::exists(fs::path(root_) / "workload.json")
                                                     : std::ranges::count(workload_names(), root_) != 0;
    if (!is_workload && !shape_.empty())
      throw InputError(fmt::format("--shape is for workloads, and {} is not one", root_));
    if (!is_workload) return check::find_cases(root_);
    // A folder here wins over the corpora's workload of its name.
    const NamedProgram program =
        load_program(fs::is_directory(root_) ? fs::absolute(root_).string() : root_, shape_);
    std::vector<Case> cases;
    for (const std::string& name : schedules_of(*program.workload)) {
      Case& item = cases.emplace_back(
          Case{.name = name, .folder = program.workload->folder, .sources = {program.source}});
      const Source text = program.own_schedule(name, machine_constants());
      (is_whole_program(text) ? item.after : item.sources.schedule) = text;
    }
    return check::find_cases(program.workload->folder, std::move(cases));
  }

  // Whatever cannot be written is refused now, and not after all the proofs.
  Outputs open_outputs(const std::vector<Case>& cases) {
    Outputs outputs = flags_.outputs({});
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (i > 0 && cases[i].database && cases[i].database == cases[i - 1].database) continue;
      for (const fs::path& file : check::files_of(cases[i])) outputs.add_input(file);
    }
    if (!junit_.empty()) require_writable(junit_);
    if (!keep_proved_.empty()) require_writable(fs::path(keep_proved_) / "database_workload.json");
    if (!out_.empty()) {
      const fs::path file = fs::path(out_) / "audit.jsonl";
      outputs.check_named(file);
      results_.emplace(file, "audit", ResultsFile::Earlier::Replace);
      outputs.add_input(file);
    }
    outputs.check_named(junit_);
    return outputs;
  }

  bool passes(const AuditResult& result) const {
    return expect_ ? result.expected.empty() : result.status == Status::Proved;
  }

  void show(const Case& item, const AuditResult& result) {
    if (json_) {
      fmt::print("{}\n", result.json);
      return;
    }
    if (!result.workload.empty() && result.workload != std::exchange(workload_shown_, result.workload))
      fmt::print("{}\n", result.workload);
    const std::string name =
        expect_ && !passes(result) ? fmt::format("{} (EXPECTED {})", item.name, result.expected) : item.name;
    const std::size_t first_line = result.text.find('\n') + 1;
    // A module's report has its verdict at the end, after a blank line.
    const std::size_t blank = result.text.find("\n\n");
    if (blank == std::string::npos) {
      fmt::print("{}  {}", name, expect_ && passes(result) ? result.text.substr(0, first_line) : result.text);
    } else if (passes(result)) {
      fmt::print("{}  {}", name, result.text.substr(blank + 2));
    } else {
      fmt::print("{}\n{}", name, check::indented(result.text, 2));
    }
  }

  void record(const Case& item, const AuditResult& result) {
    using Test = JunitCase;
    const bool broken = result.status == Status::BadInput || result.status == Status::Bug;
    ++counts_[result.status];
    unexpected_ += result.expected.empty() ? 0 : 1;
    if (!passes(result)) {
      const bool wrongly_proved = result.status == Status::Proved;
      status_ = combined(status_, wrongly_proved ? Exit::Failed : exit_for_status(result.status));
    }
    ++subjects_[result.subject];
    if (results_) results_->append(result.json);
    tests_.push_back({item.name,
                      passes(result) ? Test::Status::Passed
                      : broken       ? Test::Status::Error
                                     : Test::Status::Failed,
                      passes(result) ? "" : result.text, result.seconds});
  }

  void summarise(const std::vector<Case>& cases, double seconds) {
    fmt::print("\n{} cases: {} proved, {} refuted, {} unknown, {} errors ({})\n", cases.size(),
               counts_[Status::Proved], counts_[Status::Refuted], counts_[Status::Unknown],
               counts_[Status::BadInput] + counts_[Status::Bug], check::duration_text(seconds));
    if (expect_) fmt::print("{} as expected, {} not\n", cases.size() - unexpected_, unexpected_);
    if (const std::size_t count = subjects_[Subject::Tvm])
      fmt::print("{} verdicts cover what TVM makes of a trace\n", count);
    if (const std::size_t count = subjects_[Subject::Replay])
      fmt::print("{} verdicts cover tirproof's replay of a trace; TVM's own result was not checked\n", count);
  }

  std::string root_;
  std::string shape_;
  bool expect_ = false;
  std::string scheduler_;
  std::string keep_proved_;
  std::string out_;
  std::string junit_;
  bool json_ = false;
  ProofFlags flags_{.lowering = "tvm", .jobs = 0};

  Exit status_ = Exit::Passed;
  std::map<Status, std::size_t> counts_;
  std::size_t unexpected_ = 0;
  std::string workload_shown_;
  std::map<Subject, std::size_t> subjects_;
  std::optional<ResultsFile> results_;
  std::vector<JunitCase> tests_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<Audit>(); }

}  // namespace tirproof::detail::cli
