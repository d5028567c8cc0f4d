// From texts to the function that is to be analysed or compiled: read, scheduled or fused, and proved.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/check/proof.h"
#include "ir/core/tensor.h"
#include "ir/formats/given_values.h"
#include "schedule/fuse_graph.h"
#include "verify/check.h"

namespace tirproof::detail::check {

struct ProgramSources {
  /// TVMScript, or a graph.
  Source program;
  /// A trace or a script; it may be null.
  Source schedule;
  /// For names whose values the two leave open; it may be null.
  std::shared_ptr<GivenValues> given;
};

// These prove nothing.
Schedule load_schedule(const ProgramSources& sources, const ProofOptions& options);
Module load_module(const ProgramSources& sources, const ProofOptions& options);

/// Thrown rather than go on with a program that is refuted or unknown.
struct Unproved {
  Proof proof;
};

/// Which functions are fused though no option of fusion is given.
enum class Fusing : std::uint8_t { None, Graphs, All };

struct KernelOptions {
  ProofOptions proof;
  FuseOptions fusion;
  Fusing fusing = Fusing::Graphs;
  /// Nothing is proved, and no fault is sought.
  bool unchecked = false;
};

struct Kernel {
  /// As the file has it, and as it is to be compiled.
  Function original;
  Function function;
  KernelOptions options;
  /// Absent if nothing was done to the function, or if it is unchecked.
  std::optional<Proof> proof;
  /// As in FusedGraph.
  std::vector<std::string> splits;
  /// The schedule's steps that lay a parameter out anew.
  std::vector<Step> layouts;

  std::vector<Precondition> preconditions() const;
  /// What is proved of the function where its sizes and scalars have the `known` values, and a fault there if
  /// a short search finds one.
  SafetyResult safety(const Sizes& known) const;
  /// The text of what a back end made of the function at the `known` sizes, against the original.
  Proof prove_lowered(const Source& text, const Sizes& known) const;
};

/// Reads one function, schedules or fuses it, and proves the result for our own back ends. Throws Unproved.
Kernel load_kernel(const ProgramSources& sources, KernelOptions options);

}  // namespace tirproof::detail::check
