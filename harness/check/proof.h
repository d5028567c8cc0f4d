// Proofs of whole modules and of schedules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schedule/intrinsic.h"
#include "schedule/schedule.h"
#include "support/error.h"
#include "verify/prove.h"

namespace tirproof {

struct ProofOptions : ProveOptions {
  /// If not empty, the one function to prove.
  std::string function;
  /// An external call that one of these implements is assumed to do what its description says.
  Intrinsics intrinsics;
  /// Threads, among which a module's functions are shared.
  int jobs = 1;

  /// From "B=lambda i, j: (j, i)". Throws InputError.
  void add_layout(std::string_view text);
};

/// The step from which on a schedule is no longer proved.
struct BrokenStep {
  /// From 1, counting only the steps that change the program.
  int number = 0;
  std::string text;
  SourcePos pos;
  /// Of the printed function, in unified form.
  std::string diff;
};

/// One proof across some of TVM's passes, from one form of a function to a later one.
struct PassLink {
  /// Positions among the forms.
  std::size_t from = 0;
  std::size_t to = 0;
  /// Those that change the function in between.
  std::vector<std::string> passes;
  Verdict verdict;
};

/// How far a function is proved on its way through TVM's passes.
struct PassChain {
  /// The pass whose result the verdict is about.
  std::string form;
  /// In order. They end at a refuted one.
  std::vector<PassLink> links;
  /// The passes to blame: several if the forms between them are undecided, and none if the fault is older.
  std::vector<std::string> blamed;
  /// Of TVM's text across those passes, in unified form.
  std::string diff;
  /// The passes that follow the last form.
  std::vector<std::string> not_checked;
};

/// What TVM is to build a program for.
struct TvmTarget {
  /// "llvm", "cuda" for sm_80, or any of TVM's targets as JSON.
  std::string target;
  /// The options of its passes, each as KEY=JSON.
  std::vector<std::string> config;
};

struct FunctionProof {
  Verdict verdict;
  std::optional<BrokenStep> step;
  std::optional<PassChain> chain;
  /// As they were compared. One has no body if the function is unmatched.
  Function before;
  Function after;
  /// AFTER as TVM is to get it: with its external calls, and before any pass.
  Function given;
};

/// Whether the result was given to us, is our own replay of a schedule, or is what TVM made of it.
enum class Subject : std::uint8_t { Pair, Replay, Tvm };

struct Proof {
  Subject subject = Subject::Pair;
  std::vector<FunctionProof> functions;
  /// Those of all the functions, each once, and those of the whole.
  std::vector<std::string> assumptions;
  std::vector<std::string> warnings;
  double seconds = 0;
  /// For Subject::Tvm, and with a `build`.
  std::string tvm_version;
  std::optional<TvmTarget> build;
  /// Whether the TVM of that build reads the dialect of 0.20.
  bool tvm_is_older = false;

  /// The first function that is refuted, or else the first that is unknown; null if all are proved.
  const FunctionProof* failure() const;
  Outcome outcome() const;
  /// The weakest of the functions'.
  Equivalence equivalence() const;
};

// These throw InputError for options that fit no function.

/// Functions are matched by name; two lone functions match whatever their names.
Proof prove_modules(Prover& prover, const Module& before, const Module& after,
                    const ProofOptions& options = {});

/// The schedule's module against what it was before the first step. For a trace that TVM is to apply, see
/// trace_prover.h.
Proof prove_schedule(Prover& prover, const Schedule& schedule, const ProofOptions& options = {});

/// What a checked schedule throws for a step whose result is not proved.
class RefusedStep : public Error {
public:
  RefusedStep(const Step& step, Proof proof);

  const Proof& proof() const { return proof_; }

private:
  Proof proof_;
};

/// From now on each step gives a proved program, or throws RefusedStep and leaves the schedule as it was.
/// A GPU schedule makes a cache in one step and places it in a later one, so a `shared`, `local` or `wmma`
/// buffer that is not yet inside one kernel counts as global here. `prove_schedule` allows no such thing.
void check_every_step(Schedule& schedule, ProofOptions options = {});

/// For people: the verdict, and for a module a line or a report for each function.
std::string to_text(const Proof& proof, bool colour = false);
/// One line, without its end.
std::string to_json(const Proof& proof);

}  // namespace tirproof
