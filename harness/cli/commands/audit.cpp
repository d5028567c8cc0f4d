#include "harness/check/detail/audit.h"

#include <fmt/format.h>

#include <map>
#include <optional>

#include "harness/check/detail/functions.h"
#include "harness/check/detail/junit.h"
#include "harness/check/detail/progress.h"
#include "harness/check/detail/text.h"
#include "harness/cli/flags.h"
#include "harness/cli/keep_proved.h"
#include "ir/core/detail/files.h"

namespace tirproof::detail::cli {
namespace {

using check::AuditResult;
using check::Case;
using Status = AuditResult::Status;

Exit exit_for(Status status) {
  switch (status) {
  case Status::Proved: return Exit::Passed;
  case Status::Refuted: return Exit::Failed;
  case Status::Unknown: return Exit::Unknown;
  case Status::BadInput: return Exit::BadInput;
  case Status::Bug: break;
  }
  return Exit::Bug;
}

class Audit : public Command {
public:
  Usage usage() override {
    return {"Prove every case folder and MetaSchedule database under a folder",
            "tirproof audit tuning_logs --junit audit.xml",
            joined({{{"DIR", &root_, "The folder to search", true},
                     {"--expect", &expect_, "Pass exactly when every verdict is as its case.json says"},
                     {"--keep-proved", &keep_proved_,
                      "Replay each record in TVM, and write a database of those proved to this folder"},
                     {"-o,--out", &out_, "Also write audit.jsonl to this folder, for `report`"},
                     {"--junit", &junit_, "Also write JUnit XML to this file"}},
                    flags_.arguments(),
                    {json_flag(json_), jobs_flag(jobs_)}})};
  }

  Exit run() override {
    const auto start = std::chrono::steady_clock::now();
    ProofOptions options = flags_.options();
    options.jobs = job_count(jobs_);
    std::vector<Case> cases = check::find_cases(root_);
    std::optional<KeepProved> kept;
    if (!keep_proved_.empty()) kept.emplace(root_, keep_proved_, cases);

    check::Progress progress("audit", cases.size());
    check::audit(cases, options, colour_output() && junit_.empty(),
                 [&](const Case& item, const AuditResult& result) {
                   progress.clear();
                   show(item, result);
                   record(item, result);
                   if (kept && result.status == Status::Proved) kept->keep(item);
                   progress.update(tests_.size());
                 });
    progress.clear();

    if (!out_.empty()) write_file(std::filesystem::path(out_) / "audit.jsonl", lines_);
    if (!junit_.empty()) write_file(junit_, check::junit_xml("tirproof audit", tests_));
    const std::size_t records_kept = kept ? kept->write() : 0;
    if (json_) return status_;
    summarise(cases, check::seconds_since(start));
    if (kept) fmt::print("kept {} records in {}\n", records_kept, keep_proved_);
    return status_;
  }

private:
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
    using Test = check::JunitCase;
    const bool broken = result.status == Status::BadInput || result.status == Status::Bug;
    ++counts_[result.status];
    unexpected_ += result.expected.empty() ? 0 : 1;
    if (!passes(result)) {
      const bool wrongly_proved = result.status == Status::Proved;
      status_ = combined(status_, wrongly_proved ? Exit::Failed : exit_for(result.status));
    }
    if (!out_.empty()) lines_ += result.json + "\n";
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
    if (keep_proved_.empty() && std::ranges::any_of(cases, [](const Case& item) { return item.line != 0; }))
      fmt::print(
          "a record's verdict covers tirproof's replay of its trace; TVM's own result was not checked\n");
  }

  std::string root_;
  bool expect_ = false;
  std::string keep_proved_;
  std::string out_;
  std::string junit_;
  bool json_ = false;
  std::int64_t jobs_ = 0;
  ProofFlags flags_;

  Exit status_ = Exit::Passed;
  std::map<Status, std::size_t> counts_;
  std::size_t unexpected_ = 0;
  std::string workload_shown_;
  std::string lines_;
  std::vector<check::JunitCase> tests_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<Audit>(); }

}  // namespace tirproof::detail::cli
