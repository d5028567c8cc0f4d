#include "harness/bench/detail/gpu_runners.h"

namespace tirproof::detail::bench {
namespace {

constexpr const char* kInTheBundle = "not measured: it is in the bundle";

class BundleRunner : public GpuRunner {
public:
  BundleRunner(const BenchGroup& group, const Options& options, Bundle& bundle)
      : group_(group), sizes_(options.sizes), bundle_(bundle) {}

  void add_cuda(Entry& entry, const ProvedVariant& variant, const CudaProgram& program,
                const std::function<Cubin()>& compile) override {
    try {
      compile();
    } catch (const CudaUnavailable&) {  // NOLINT(bugprone-empty-catch): the row only lacks its registers.
    }
    // Data from a seed cannot be laid out anew, so such a kernel is its own reference, by the interpreter.
    variant.layouts.empty()
        ? bundle_.add_kernels(entry, problem(), program)
        : bundle_.add_kernels(entry, bundle_.add_problem(*variant.function, sizes_), program);
    if (entry.note.empty()) entry.note = kInTheBundle;
  }

  void add_tile(Entry& entry, const ProvedVariant& variant) override {
    const Bundle::Problem& arguments = problem();
    const auto leave_out = [&](const Error& error) {
      entry.note = "not measured: " + error.cause();
      add_untimed(entry);
    };
    try {
      bundle_.add_kernels(entry, arguments, lower_to_tile(*variant.function));
    } catch (const InputError& error) {
      leave_out(error);
    } catch (const Unsupported& error) {
      leave_out(error);
    }
    if (entry.note.empty()) entry.note = kInTheBundle;
  }

  void add_cublas(Entry& entry, const MatrixProduct& product) override {
    bundle_.add_cublas(entry, bundle_.add_problem(product.function, sizes_), product.gemm);
    entry.note = kInTheBundle;
  }

  void add_copy(Entry& entry) override {
    bundle_.add_copy(entry);
    entry.note = kInTheBundle;
  }

  void add_untimed(const Entry& entry) override { bundle_.add_untimed(entry); }

private:
  const Bundle::Problem& problem() {
    if (!problem_) problem_ = bundle_.add_problem(group_.program, sizes_);
    return *problem_;
  }

  const BenchGroup& group_;
  const Sizes& sizes_;
  Bundle& bundle_;
  std::optional<Bundle::Problem> problem_;
};

}  // namespace

std::unique_ptr<GpuRunner> bundle_runner(const BenchGroup& group, const Options& options, Bundle& bundle) {
  return std::make_unique<BundleRunner>(group, options, bundle);
}

}  // namespace tirproof::detail::bench
