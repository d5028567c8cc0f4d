// A function's way through TVM's passes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// A function as a pass left it.
struct Form {
  std::string pass;
  /// Absent if it has not been printed, which takes TVM longer than most proofs take us.
  std::optional<Function> function;
  std::string text;
  /// Whether ThreadSync is done with it, so that it has only the barriers that are written.
  bool synced = false;
};

/// From TVM's text of one function. A text that we cannot read gives an unmodelled function.
Form read_form(std::string pass, std::string text, bool synced);
Form form_of(std::string pass, Function function);

/// A proof between two forms that need not be made again.
struct KnownLink {
  std::size_t from = 0;
  std::size_t to = 0;
  FunctionProof proof;
};

/// Proves the last of two or more forms against the first; both must have a function. If that fails, the
/// forms between are used to name the pass, or to chain shorter proofs. `options.lowering` is for the last
/// form, which TVM goes on to build.
FunctionProof prove_passes(Prover& prover, const std::vector<Form>& forms, const ProofOptions& options,
                           const std::optional<KnownLink>& known = {});

/// `function` alone, under the given name.
Proof as_proof(Prover& prover, FunctionProof function, const std::string& name);

/// What two proofs, of one function each, show of a function that went through both: the worse verdict, on
/// the assumptions of both.
Proof worse_of(const Proof& earlier, const Proof& later);

}  // namespace tirproof::detail::check
