#include "verify/prove.h"

#include "verify/detail/driver/readings.h"

namespace tirproof {

struct Prover::State {
  detail::proof::SolverContext solver;
};

Prover::Prover() : state_(std::make_unique<State>()) {}
Prover::Prover(Prover&&) noexcept = default;
Prover& Prover::operator=(Prover&&) noexcept = default;
Prover::~Prover() = default;

Verdict Prover::prove(const Function& before, const Function& after, const ProveOptions& options) {
  return detail::proof::decide({state_->solver, options}, {before, after});
}

}  // namespace tirproof
