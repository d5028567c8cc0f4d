#include "backends/cuda/run.h"
#include "harness/bench/detail/gpu_runners.h"
#include "harness/measure/data.h"

namespace tirproof::detail::bench {
namespace {

class AbsentRunner : public GpuRunner {
public:
  AbsentRunner(const BenchGroup& group, const Options& options, std::string note, Bundle* bundle)
      : group_(group), sizes_(options.sizes), note_(std::move(note)), bundle_(bundle) {}

  void add_cuda(Entry& entry, const ProvedVariant& variant, const CudaProgram& program,
                const std::function<Cubin()>& compile) override {
    try {
      compile();
    } catch (const CudaUnavailable& error) {
      if (bundle_ == nullptr) entry.note = "not measured: " + error.cause();
    }
    // Data from a seed cannot be laid out anew, so such a kernel is its own reference, by the interpreter.
    if (bundle_ != nullptr) {
      variant.layouts.empty()
          ? bundle_->add_kernels(entry, problem(), program)
          : bundle_->add_kernels(entry, bundle_->add_problem(*variant.function, sizes_), program);
    } else {
      add_traffic(entry, program);
    }
    if (entry.note.empty()) entry.note = note_;
  }

  void add_tile(Entry& entry, const ProvedVariant& variant) override {
    if (bundle_ != nullptr) {
      const Bundle::Problem& arguments = problem();
      const auto leave_out = [&](const Error& error) {
        entry.note = "not measured: " + error.cause();
        add_untimed(entry);
      };
      try {
        bundle_->add_kernels(entry, arguments, lower_to_tile(*variant.function));
      } catch (const InputError& error) {
        leave_out(error);
      } catch (const Unsupported& error) {
        leave_out(error);
      }
    }
    if (entry.note.empty()) entry.note = note_;
  }

  void add_cublas(Entry& entry, const MatrixProduct& product) override {
    if (bundle_ != nullptr)
      bundle_->add_cublas(entry, bundle_->add_problem(product.function, sizes_), product.gemm);
    entry.note = note_;
  }

  void add_copy(Entry& entry) override {
    if (bundle_ != nullptr) bundle_->add_copy(entry);
    entry.note = note_;
  }

  void add_untimed(const Entry& entry) override {
    if (bundle_ != nullptr) bundle_->add_untimed(entry);
  }

private:
  /// What the simulator can say of speed. It needs a C++ compiler, and without one says nothing.
  void add_traffic(Entry& entry, const CudaProgram& program) const try {
    Arguments arguments = benchmark_arguments(program.function, sizes_);
    const std::optional<MemoryTraffic> traffic = CudaSimulation(program).traffic(arguments);
    if (!traffic) return;
    if (traffic->shared_passes > 0) entry.details["bank_conflicts"] = traffic->bank_conflicts();
    entry.details["coalescing"] = traffic->coalescing();
  } catch (const InputError&) {
    return;
  }

  const Bundle::Problem& problem() {
    if (!problem_) problem_ = bundle_->add_problem(group_.program, sizes_);
    return *problem_;
  }

  const BenchGroup& group_;
  const Sizes& sizes_;
  std::string note_;
  Bundle* bundle_;
  std::optional<Bundle::Problem> problem_;
};

}  // namespace

std::unique_ptr<GpuRunner> absent_runner(const BenchGroup& group, const Options& options, std::string note,
                                         Bundle* bundle) {
  return std::make_unique<AbsentRunner>(group, options, std::move(note), bundle);
}

}  // namespace tirproof::detail::bench
