#include <fmt/format.h>

#include "backends/cuda/loaded_program.h"
#include "backends/cuda/toolkit.h"
#include "backends/tile/run.h"
#include "harness/bench/detail/gpu_runners.h"
#include "harness/bench/reference.h"
#include "harness/measure/data.h"

namespace tirproof::detail::bench {
namespace {

using bundle::kBeyondCaches;

class Cublas {
public:
  /// The device must outlive it. Throws CudaUnavailable.
  explicit Cublas(CudaDevice& device) {
    void* created = nullptr;
    (*this)("cublasCreate_v2", &created);
    handle.reset(created, [library = library_](void* done) { library.call("cublasDestroy_v2", done); });
    (*this)("cublasSetStream_v2", created, device.stream());
    (*this)("cublasSetWorkspace_v2", created, device.allocate(bundle::kCublasWorkspace),
            bundle::kCublasWorkspace);
  }

  template <typename... Values>
  void operator()(const char* name, Values... values) const {
    if (const int status = library_.call(name, values...))
      throw InputError(fmt::format("cuBLAS's {} failed with status {}", name, status));
  }

  std::shared_ptr<void> handle;

private:
  cuda::ToolkitLibrary library_{"cublas"};
};

Timer warm_timer(CudaDevice& device, std::function<void()> enqueue) {
  return [&device, enqueue = std::move(enqueue)](std::int64_t calls) {
    return device.time([&] {
      for (std::int64_t i = 0; i < calls; ++i) enqueue();
    });
  };
}

/// All CUDA variants work on the same memory.
class DeviceRunner : public GpuRunner {
public:
  DeviceRunner(const BenchGroup& group, const Options& options)
      : group_(group),
        options_(options),
        inputs_(benchmark_arguments(group.program, options.sizes)),
        expected_(Reference::of(group, inputs_)),
        shared_(device_, inputs_) {}

  void add_cuda(Entry& entry, const ProvedVariant& variant, const CudaProgram& program,
                const std::function<Cubin()>& compile) override try {
    const Cubin cubin = compile();
    Arguments results = laid_out(inputs_, variant.layouts, options_.sizes);
    const cuda::DeviceArguments memory =
        variant.layouts.empty() ? shared_ : cuda::DeviceArguments(device_, results);
    memory.upload(results);
    const auto loaded = std::make_shared<cuda::LoadedProgram>(program, cubin, results, memory);
    loaded->enqueue();
    memory.download(results);
    results = laid_back(std::move(results), variant.layouts, options_.sizes);
    admit(entry, expected_.first_error(group_.program, results),
          warm_timer(device_, [loaded] { loaded->enqueue(); }));
  } catch (const CudaUnavailable& error) {
    entry.note = "not measured: " + error.cause();
  }

  void add_tile(Entry& entry, const ProvedVariant& variant) override {
    const auto run = std::make_shared<TileDeviceRun>(lower_to_tile(*variant.function), inputs_);
    Arguments results = inputs_;
    run->run(results);
    admit(entry, expected_.first_error(group_.program, results),
          [run](std::int64_t calls) { return run->time(calls); });
  }

  void add_cublas(Entry& entry, const MatrixProduct& product) override try {
    cublas_.emplace(device_);
    Arguments results = benchmark_arguments(product.function, options_.sizes);
    const Reference expected = Reference::of(product.function, results);
    const cuda::DeviceArguments memory(device_, results);
    const auto enqueue = [this, gemm = product.gemm, matrices = memory.addresses()] {
      gemm.enqueue(*cublas_, cublas_->handle.get(), matrices[0], matrices[1], matrices[2]);
    };
    enqueue();
    memory.download(results);
    admit(entry, expected.first_error(product.function, results), warm_timer(device_, enqueue));
  } catch (const CudaUnavailable& error) {
    entry.note = "not measured: " + error.cause();
  }

  void add_copy(Entry& entry) override {
    const auto half = static_cast<std::size_t>(entry.bytes / 2);
    const CudaDevice::Address to = device_.allocate(half), from = device_.allocate(half);
    admit(entry, std::nullopt, warm_timer(device_, [=, this] { device_.copy(to, from, half); }));
  }

private:
  void admit(Entry& entry, const std::optional<std::string>& error, const Timer& warm) {
    if (error) {
      entry.verdict = "wrong";
      entry.note = *error;
      return;
    }
    entry.timer = warm;
    if (!options_.timing.cold) return;
    if (filler_ == 0) filler_ = device_.allocate(2 * kBeyondCaches);
    entry.timer = [this, warm](std::int64_t calls) {
      double seconds = 0;
      for (std::int64_t i = 0; i < calls; ++i) {
        device_.copy(filler_, filler_ + kBeyondCaches, kBeyondCaches);
        device_.synchronize();
        seconds += warm(1);
      }
      return seconds;
    };
  }

  const BenchGroup& group_;
  const Options& options_;
  CudaDevice device_;
  std::optional<Cublas> cublas_;
  Arguments inputs_;
  Reference expected_;
  cuda::DeviceArguments shared_;
  CudaDevice::Address filler_ = 0;
};

}  // namespace

std::unique_ptr<GpuRunner> device_runner(const BenchGroup& group, const Options& options) {
  return std::make_unique<DeviceRunner>(group, options);
}

Ceiling memory_ceiling(std::string_view target, const TimingOptions& timing) {
  CudaDevice device;
  const CudaDevice::Address memory = device.allocate(2 * kBeyondCaches);
  const Timer copy = warm_timer(device, [&] { device.copy(memory, memory + kBeyondCaches, kBeyondCaches); });
  const Measurement measured = measure_together({copy}, timing)[0];
  return {.name = "memory",
          .target = std::string(target),
          .per_second = 2 * kBeyondCaches / measured.median,
          .spread = measured.spread};
}

}  // namespace tirproof::detail::bench
