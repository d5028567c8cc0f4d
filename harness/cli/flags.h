// Arguments and conventions that several commands share.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "harness/check/analyses.h"
#include "harness/cli/command.h"
#include "harness/targets/targets.h"
#include "harness/workloads/named_program.h"
#include "ir/formats/tvmscript.h"
#include "support/json.h"

namespace tirproof::detail::cli {

Argument json_flag(bool& json);
Argument out_flag(std::string& path, std::string help);
Argument shape_flag(std::string& shape);
Argument jobs_flag(std::int64_t& jobs);
Argument timeout_flag(double& seconds);
Argument function_flag(std::string& name);
Argument assume_flag(std::vector<std::string>& assumptions);
Argument intrinsic_flag(std::vector<std::string>& files);
Argument size_flag(std::vector<std::string>& sizes);
Argument library_flag(std::vector<std::string>& libraries);
Argument dialect_flag(std::string& dialect);
Argument lowering_flag(std::string& lowering);
Argument barriers_flag(bool& assume_barriers);
Argument faults_flag(bool& all_faults);
Argument scheduler_flag(std::string& scheduler);
/// Its choices are the targets that the command `can_use`.
Argument target_flag(std::string& name, bool (*can_use)(const Target& target));

/// From the value of --dialect.
Dialect dialect_named(const std::string& name);

// Each of these throws InputError for a value that its flag cannot take.

/// Every CPU for 0.
int job_count(std::int64_t jobs);
std::chrono::milliseconds timeout_of(double seconds);
/// From "n=37".
Sizes parse_sizes(const std::vector<std::string>& texts);

/// --timeout, --function, --intrinsic, --assume and --exact.
struct ProofFlags {
  double timeout = 60;
  std::string function;
  std::vector<std::string> intrinsics;
  std::vector<std::string> assumptions;
  bool exact = false;
  /// A command whose result TVM may build starts from "tvm", and offers `lowering_flag`.
  std::string lowering = "tirproof";
  /// For a command that offers `barriers_flag`.
  bool assume_barriers = false;
  /// For one that offers `faults_flag`.
  bool all_faults = false;
  /// For a command that offers `algebra_arguments`.
  bool algebraic = false;
  bool ignore_casts = false;
  /// For one that offers `jobs_flag`, and starts from 0.
  std::int64_t jobs = 1;

  std::vector<Argument> arguments();
  std::vector<Argument> algebra_arguments();
  ProofOptions options() const;
  /// With `inputs` and the files of intrinsics as what it must spare.
  Outputs outputs(std::vector<std::filesystem::path> inputs) const;
};

/// --tile-size, --reduction-tile-size and --allow-split.
class FuseFlags {
public:
  std::vector<Argument> arguments();
  /// An exact proof needs each reduction's terms kept in order.
  FuseOptions options(bool exact) const;

private:
  std::vector<std::int64_t> tile_sizes_;
  std::vector<std::int64_t> reduction_tile_sizes_;
  bool allow_split_ = false;
};

/// LANES and REGISTERS, which a workload's CPU schedules are written in. `arch` and `triple` are as in
/// `emit`.
Sizes machine_constants(const std::string& arch = {}, const std::string& triple = {});

/// What a command has read, and so may not overwrite.
struct Inputs {
  NamedProgram program;
  Source schedule;
  Outputs outputs;
  /// From --size.
  std::shared_ptr<GivenValues> given = std::make_shared<GivenValues>();

  check::ProgramSources sources() const { return {program.source, schedule, given}; }
  /// Once the sources are read: those that no Python name took, and that are therefore symbolic sizes.
  Sizes symbolic_sizes() const;
  /// `options`, assuming those sizes. Throws InputError for one that no function of `module` has.
  ProofOptions at_sizes(ProofOptions options, const Module& module) const;
};

/// A file, or a workload at --shape, and perhaps a schedule for it.
struct ProgramFlags {
  std::string name;
  std::string shape;
  std::string schedule;
  std::vector<std::string> sizes;

  /// PROGRAM, --shape, --size, and --schedule with the `purpose` as its help.
  std::vector<Argument> arguments(const std::string& purpose);
  /// A workload's own schedule is sought and sized for the `target` and the CPU of `options`.
  Inputs read(const ProofFlags& proof, const Target& target = target_named("cpu"),
              const CompileOptions& options = {}) const;
};

/// -o and --json, of the commands whose result is a report.
struct ReportFlags {
  std::string out;
  bool json = false;

  std::vector<Argument> arguments();
  bool colour() const;
};

/// Of the commands that analyse one program without comparing it to another.
struct AnalysisFlags {
  ProgramFlags program;
  ProofFlags proof{.lowering = "tvm", .jobs = 0};
  ReportFlags report;

  std::vector<Argument> arguments();
  /// Reads and schedules the program, and reports what `analyse` says of it.
  Exit run(const std::function<check::Analysis(const Module&, const ProofOptions&)>& analyse) const;
};

/// Of the commands that compile one function.
class KernelFlags {
public:
  std::vector<Argument> arguments();
  Inputs read(const Target& target, const CompileOptions& options) const {
    return program_.read(proof_, target, options);
  }
  /// `load_kernel`, whose notes and warnings it prints. With `json` it also prints a verdict that stops it.
  check::Kernel load(const Inputs& inputs, const Target& target, bool json) const;

private:
  ProgramFlags program_;
  bool unchecked_ = false;
  FuseFlags fusion_;
  ProofFlags proof_;
};

std::vector<Argument> joined(std::initializer_list<std::vector<Argument>> lists);

/// Says on standard error why a fused graph is several kernels, if it is.
void print_splits(const std::vector<std::string>& splits);
/// Throws Unproved, or else prints the proof's warnings.
void require_proved(const Proof& proof);

/// The keys of the proof, or else the verdict `unchecked`.
Json proof_record(const std::optional<Proof>& proof);

/// To standard output if `file` is empty.
void print_or_write(const std::string& file, const std::string& text);
/// Whether standard output is a terminal, and NO_COLOR is not set.
bool colour_output();

Exit exit_for(Outcome outcome);
/// Of two results, the status of both: the first of 4, 1, 2, 3 that either has.
Exit combined(Exit a, Exit b);

}  // namespace tirproof::detail::cli
