#include "verify/prove.h"

namespace tirproof {

struct Prover::State {};

Prover::Prover() : state_(std::make_unique<State>()) {}
Prover::Prover(Prover&&) noexcept = default;
Prover& Prover::operator=(Prover&&) noexcept = default;
Prover::~Prover() = default;

Verdict Prover::prove(const Function&, const Function& after, const ProveOptions&) {
  return {.function = after.name, .reason = "no obligation was attempted"};
}

}  // namespace tirproof
