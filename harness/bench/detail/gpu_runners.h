// Where a group's GPU kernels and its baseline go: to the device, or with none to a bundle or the simulator.
#pragma once

#include <functional>
#include <memory>

#include "backends/cuda/cubin.h"
#include "backends/runtime/cuda_device.h"
#include "harness/bench/bundle.h"
#include "harness/bench/detail/product.h"
#include "harness/bench/group.h"

namespace tirproof::detail::bench {

/// Each member gives the entry a timer, the verdict "wrong", or a note on why it is not measured. The timers
/// last as long as the runner.
class GpuRunner {
public:
  virtual ~GpuRunner() = default;

  /// `compile` throws CudaUnavailable without the toolkit.
  virtual void add_cuda(Entry& entry, const ProvedVariant& variant, const CudaProgram& program,
                        const std::function<Cubin()>& compile) = 0;
  virtual void add_tile(Entry& entry, const ProvedVariant& variant) = 0;
  virtual void add_cublas(Entry& entry, const MatrixProduct& product) = 0;
  /// It reads and writes as many bytes in all as the program must.
  virtual void add_copy(Entry& entry) = 0;
  /// For a variant that must not run.
  virtual void add_untimed(const Entry& /*entry*/) {}
};

/// Checks each kernel's results on the first device before it gives a timer.
std::unique_ptr<GpuRunner> device_runner(const BenchGroup& group, const Options& options);
Ceiling memory_ceiling(std::string_view target, const TimingOptions& timing);

/// Adds the kernels to the bundle, to be checked and timed elsewhere.
std::unique_ptr<GpuRunner> bundle_runner(const BenchGroup& group, const Options& options, Bundle& bundle);

/// Times nothing. It gives each entry the note, and what the simulator counts of its accesses.
std::unique_ptr<GpuRunner> simulator_runner(const Options& options, std::string note);

}  // namespace tirproof::detail::bench
