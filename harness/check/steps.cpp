#include "harness/check/steps.h"

#include <fmt/format.h>

#include <memory>
#include <set>

#include "harness/check/detail/functions.h"
#include "harness/check/detail/history.h"
#include "ir/core/same_ir.h"
#include "ir/core/search.h"
#include "ir/gpu/scope.h"

namespace tirproof {
namespace {

using namespace detail::check;

// For each buffer in a GPU scope, the kernels that use it; a null one stands for the host.
class KernelsOfBuffers {
public:
  explicit KernelsOfBuffers(const Function& function) { walk(function.body, nullptr); }

  std::vector<Buffer> unplaced() const {
    std::vector<Buffer> buffers;
    for (const auto& [buffer, kernels] : uses_) {
      if (any_kernel_ && (kernels.size() > 1 || kernels.contains(nullptr))) buffers.push_back(buffer);
    }
    return buffers;
  }

private:
  void walk(const Stmt& stmt, const StmtNode* kernel) {
    const auto* loop = stmt.as<For>();
    if (kernel == nullptr && loop != nullptr && loop->kind == LoopKind::ThreadBinding) kernel = stmt.node();
    any_kernel_ |= kernel != nullptr;
    if (const auto* block = stmt.as<Block>()) {
      for (const Buffer& buffer : block->allocations) {
        if (detail::scope_of(buffer) != detail::StorageScope::Global)
          uses_.emplace_back(buffer, std::set<const StmtNode*>{});
      }
      for (const View& view : block->views) use(view.source.buffer, kernel);
    }
    for (const detail::BufferAccess& access : detail::own_accesses(stmt)) {
      if (access.kind != detail::BufferAccess::Kind::Pointer) use(access.buffer, kernel);
    }
    for (const Stmt& child : children(stmt)) walk(child, kernel);
  }

  void use(const Buffer& buffer, const StmtNode* kernel) {
    for (auto& [known, kernels] : uses_) {
      if (known == buffer) kernels.insert(kernel);
    }
  }

  std::vector<std::pair<Buffer, std::set<const StmtNode*>>> uses_;
  bool any_kernel_ = false;
};

Function with_unplaced_caches_global(const Function& function) {
  return with_global_scope(function, KernelsOfBuffers(function).unplaced());
}

}  // namespace

RefusedStep::RefusedStep(const Step& step, Proof proof)
    : Error(fmt::format("{} is refused\n{}", step.text, to_text(proof)), step.pos),
      proof_(std::move(proof)) {}

detail::check::StepChecker::StepChecker(const Schedule& schedule, ProofOptions options)
    : options_(std::move(options)) {
  // A half-annotated pipeline is a normal state between two steps.
  options_.lowering = Lowering::Tirproof;
  for (const Step& step : schedule.steps()) {
    if (step.intrinsic) options_.intrinsics.push_back(step.intrinsic);
  }
}

void detail::check::StepChecker::check(const Step& step, std::stop_token stop) {
  const std::scoped_lock lock(mutex_);
  ProofOptions own = options_;
  own.stop = std::move(stop);
  extend_options(own, step.before, step);
  options_.intrinsics = own.intrinsics;
  Proof proof = prove_each(prover_, Subject::Replay, 1, 1, [&](Prover& prover, std::size_t) {
    return prove_pair(prover, with_unplaced_caches_global(step.before),
                      with_unplaced_caches_global(step.after), own);
  });
  if (proof.outcome() != Outcome::Proved) throw RefusedStep(step, std::move(proof));
}

Proof detail::check::prove_states(Prover& prover, const Module& start, const std::vector<Module>& states,
                                  const std::vector<std::string>& texts, const ProofOptions& options) {
  std::vector<Step> steps;
  const Module* last = &start;
  for (std::size_t i = 0; i < states.size(); last = &states[i++]) {
    for (const Function& after : states[i].functions) {
      const Function& before = last->function(last->functions.size() == 1 ? "" : after.name);
      if (!same_ir(before, after, FunctionAttributes::Ignore))
        steps.push_back({.text = texts.at(i), .function = after.name, .before = before, .after = after});
    }
  }
  return prove_steps(prover, Subject::Pair, *last, steps, options);
}

void check_every_step(Schedule& schedule, ProofOptions options) {
  const std::stop_token stop = options.stop;
  const auto checker = std::make_shared<StepChecker>(schedule, std::move(options));
  schedule.set_check([checker, stop](const Step& step) { checker->check(step, stop); });
}

}  // namespace tirproof
