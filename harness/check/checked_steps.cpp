// Schedules that refuse a step unless its result is proved.
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>

#include "harness/check/detail/functions.h"
#include "harness/check/detail/history.h"
#include "ir/core/visit.h"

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
        if (buffer->scope != "global") uses_.emplace_back(buffer, std::set<const StmtNode*>{});
      }
      for (const View& view : block->views) use(view.source.buffer, kernel);
    }
    if (const auto* store = stmt.as<Store>()) use(store->buffer, kernel);
    for (const Expr& expr : own_exprs(stmt)) {
      visit(expr, [&](const Expr& node) {
        if (node.op() == Op::Load) use(node.buffer(), kernel);
      });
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

// Copies of a schedule share their check, and may be on different threads.
struct SharedProver {
  std::mutex mutex;
  Prover prover;
  /// Those of earlier steps, whose calls later steps meet too.
  Intrinsics intrinsics;
};

}  // namespace

RefusedStep::RefusedStep(const Step& step, Proof proof)
    : Error(fmt::format("{} is refused\n{}", step.text, to_text(proof)), step.pos),
      proof_(std::move(proof)) {}

void check_every_step(Schedule& schedule, ProofOptions options) {
  auto shared = std::make_shared<SharedProver>();
  shared->intrinsics = options.intrinsics;
  for (const Step& step : schedule.steps()) {
    if (step.intrinsic) shared->intrinsics.push_back(step.intrinsic);
  }
  schedule.set_check([shared, options = std::move(options)](const Step& step) {
    const std::scoped_lock lock(shared->mutex);
    ProofOptions own = options;
    own.intrinsics = shared->intrinsics;
    extend_options(own, step.before, step);
    shared->intrinsics = own.intrinsics;
    Proof proof = prove_each(shared->prover, Subject::Replay, 1, 1, [&](Prover& prover, std::size_t) {
      return prove_pair(prover, with_unplaced_caches_global(step.before),
                        with_unplaced_caches_global(step.after), own);
    });
    if (proof.outcome() != Outcome::Proved) throw RefusedStep(step, std::move(proof));
  });
}

}  // namespace tirproof
