#include "verify/prove.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/detail/same_ir.h"
#include "ir/core/error.h"
#include "verify/detail/pair.h"

namespace tirproof {
namespace {

using namespace detail::proof;
using Clock = std::chrono::steady_clock;

std::string reason_of(const Error& error) {
  return error.pos() ? fmt::format("{}: {}", error.pos().file_and_line(), error.cause()) : error.cause();
}

void add_once(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  for (const std::string& line : more) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
}

/// Fills in a proved verdict, or throws.
void prove_pair(Obligations& obligations, const Function& before, const Function& after,
                const ProveOptions& options, Verdict& verdict) {
  const auto assumptions =
      before.body ? detail::gather_assumptions(before, options.assumptions) : detail::Assumptions{};
  if (options.layouts.empty() && detail::same_ir(before, after, detail::FunctionAttributes::Ignore)) {
    if (before.body) open_interface(obligations, before, assumptions);
    verdict.unchanged = true;
    verdict.outcome = Outcome::Proved;
    return;
  }
  before.root();
  after.root();
  verdict.assumptions = assumptions.listed;
  const FlatPair pair(obligations, before, after, assumptions, options.layouts);
  std::vector<std::string> assumed{"parameters do not alias"};
  verdict.equivalence = prove_by_equations(obligations, pair, assumed);
  obligations.write_rewrites();
  if (obligations.terms.assumed_no_overflow)
    assumed.emplace_back("index arithmetic on unbounded sizes and arguments does not overflow");
  add_once(verdict.assumptions, assumed);
  add_once(verdict.assumptions, pair.before.assumptions);
  add_once(verdict.assumptions, pair.after.assumptions);
  verdict.outcome = Outcome::Proved;
}

}  // namespace

struct Prover::State {
  SolverContext solver;
};

Prover::Prover() : state_(std::make_unique<State>()) {}
Prover::Prover(Prover&&) noexcept = default;
Prover& Prover::operator=(Prover&&) noexcept = default;
Prover::~Prover() = default;

Verdict Prover::prove(const Function& before, const Function& after, const ProveOptions& options) {
  const Clock::time_point start = Clock::now(), deadline = start + options.timeout;
  Verdict verdict{.function = after.name};
  std::vector<detail::Lead> leads;
  try {
    // The other half of the time is for finding a counterexample.
    Obligations obligations(state_->solver, start + options.timeout / 2, options.smt_directory);
    prove_pair(obligations, before, after, options, verdict);
  } catch (const OpenObligation& open) {
    verdict.doubt = open.doubt;
    verdict.reason = open.what();
    leads = open.leads;
  } catch (const Unsupported& error) {
    verdict.doubt = Doubt::Unmodelled;
    verdict.reason = reason_of(error);
  }
  if (verdict.outcome != Outcome::Proved && verdict.doubt != Doubt::Unmatched && before.body && after.body) {
    verdict.counterexample = detail::find_counterexample(before, after, leads, options, deadline);
    if (verdict.counterexample) verdict.outcome = Outcome::Refuted;
  }
  if (verdict.outcome == Outcome::Proved && options.exact && verdict.equivalence != Equivalence::Exact) {
    verdict.outcome = Outcome::Unknown;
    verdict.doubt = Doubt::NotExact;
    verdict.reason = "they are equal up to reassociation, but were not shown to round alike";
  }
  verdict.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return verdict;
}

}  // namespace tirproof
