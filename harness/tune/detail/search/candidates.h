// From decisions to a script, and from a script to a proved function.
#pragma once

#include "harness/tune/detail/rules/rules.h"
#include "harness/tune/tune.h"

namespace tirproof::detail::tune {

struct Candidate {
  Overrides overrides;
  std::vector<Decision> decisions;
  std::string script;
  /// Of a first guess: why it does without a rule.
  std::vector<std::string> warnings;
};

/// A script as it is read back.
struct CheckedScript {
  bool proved = false;
  /// If not.
  std::string reason;
  Equivalence equivalence = Equivalence::Exact;
  std::vector<std::string> assumptions;
  std::vector<std::string> new_layouts;
};

class Candidates {
public:
  /// Both must outlive it.
  Candidates(const Module& program, const TuneOptions& options);

  /// Throws InputError if a user's script cannot be applied with these decisions.
  Candidate build(const Overrides& overrides) const;
  /// The first candidate that is proved. Where the built-in guess is not, it does without the rules to blame.
  Candidate guess(Rules rules = Rules::All);

  Schedule replay(const std::string& script) const;
  /// It remembers its answers.
  const CheckedScript& prove(const std::string& script, std::chrono::milliseconds timeout = kLongestProof);
  /// Of the program itself, and so of whatever is proved against it.
  Safety safety();
  double proving_seconds() const { return proving_seconds_; }

  static constexpr std::chrono::milliseconds kLongestProof = std::chrono::seconds(10);

private:
  Space start(const Overrides& overrides) const;
  Candidate first_proved_sample();

  const TuneOptions& options_;
  ProofOptions proof_;
  Schedule unscheduled_;
  Machine machine_;
  Prover prover_;
  std::map<std::string, CheckedScript> checked_;
  double proving_seconds_ = 0;
};

}  // namespace tirproof::detail::tune
