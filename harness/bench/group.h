// What is timed together, on any target: one program at one shape, and its variants.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/bench/session.h"
#include "harness/workloads/baselines.h"
#include "ir/core/safety.h"
#include "ir/core/tensor.h"
#include "schedule/fuse_graph.h"

namespace tirproof::detail::bench {

constexpr std::string_view kNaive = "naive";
/// The schedule that is stored with a suite, or else the tuner's guess.
constexpr std::string_view kTuned = "tuned";
/// TVM's build of a variant is the baseline "tvm-VARIANT".
constexpr std::string_view kTvm = "tvm";

std::string built_by_tvm(std::string_view variant);

struct NamedFile {
  /// May be empty.
  std::string name;
  std::string file;
};

/// From "[NAME=]FILE", where FILE may end in ":FUNCTION".
NamedFile named_file(const std::string& text);

struct Variant {
  std::string name;
  /// A schedule, or with `is_scheduled` a program. The naive variant has neither.
  Source source;
  bool is_scheduled = false;
  /// For a graph, in place of a source.
  std::optional<FuseOptions> fusion;
  /// The steps that laid out the parameters of a scheduled program.
  std::vector<Step> layouts;
  /// Why a scheduler or the tuner gave no source. It `failed`, or else it declined.
  std::string why_absent;
  bool failed = false;
};

struct BenchGroup {
  std::string workload;
  std::string shape;
  /// Of `program` and its sizes.
  std::string digest;
  /// Both are empty outside a suite.
  std::string suite;
  std::string layer;
  /// The values in a workload's shape, or those of a program's symbolic sizes.
  Shape sizes;
  /// The tests have examined such a program.
  bool in_corpora = false;
  Grade grade;
  /// For the libraries.
  std::optional<Operator> op;
  Module module;
  /// In `module`.
  Function program;
  /// The filter has been applied to both.
  std::vector<Variant> variants;
  std::vector<BaselineFunction> functions;
};

/// What the options ask for on `target`, without those where the filter wants no variant and none of
/// `libraries`. A schedule's top-level constants get the values in `machine`, as they do those of its shape.
/// A bundle of all the corpora also takes the graph workloads. Reads every file, and throws InputError if one
/// is bad, if nothing is left, or if the arguments that a program would be timed on break an assumption of
/// its proofs.
std::vector<BenchGroup> plan_groups(const Session& session, std::string_view target,
                                    const std::vector<std::string>& libraries, const Sizes& machine = {});

/// With the group's function and grade.
ProofOptions proof_options(const BenchGroup& group, ProofOptions options);

struct ProvedVariant {
  /// All but the target, the threads and the timer.
  Entry entry;
  /// Empty if it must not run.
  std::optional<Function> function;
  /// The steps that laid a parameter out anew.
  std::vector<Step> layouts;
  /// What its kernel need not check.
  Safety safety;
};

/// Applies and proves. Throws InputError for a schedule that cannot be applied.
ProvedVariant prove_variant(Prover& prover, const BenchGroup& group, const Variant& variant,
                            const Options& options);

/// With the workload, the shape, and the operations and bytes that the program needs.
Entry entry_for(const BenchGroup& group, std::string variant, const Options& options);

}  // namespace tirproof::detail::bench
