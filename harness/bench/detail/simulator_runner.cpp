#include "backends/cuda/run.h"
#include "harness/bench/detail/gpu_runners.h"
#include "harness/measure/data.h"

namespace tirproof::detail::bench {
namespace {

class SimulatorRunner : public GpuRunner {
public:
  SimulatorRunner(const Options& options, std::string note) : sizes_(options.sizes), note_(std::move(note)) {}

  void add_cuda(Entry& entry, const ProvedVariant& /*variant*/, const CudaProgram& program,
                const std::function<Cubin()>& compile) override {
    try {
      compile();
    } catch (const CudaUnavailable& error) {
      entry.note = "not measured: " + error.cause();
    }
    add_traffic(entry, program);
    if (entry.note.empty()) entry.note = note_;
  }

  void add_tile(Entry& entry, const ProvedVariant& /*variant*/) override { entry.note = note_; }
  void add_cublas(Entry& entry, const MatrixProduct& /*product*/) override { entry.note = note_; }
  void add_copy(Entry& entry) override { entry.note = note_; }

private:
  /// It needs a C++ compiler, and without one says nothing.
  void add_traffic(Entry& entry, const CudaProgram& program) const try {
    Arguments arguments = benchmark_arguments(program.function, sizes_);
    const std::optional<MemoryTraffic> traffic = CudaSimulation(program).traffic(arguments);
    if (!traffic) return;
    if (traffic->shared_passes > 0) entry.details["bank_conflicts"] = traffic->bank_conflicts();
    entry.details["coalescing"] = traffic->coalescing();
  } catch (const InputError&) {
    return;
  }

  const Sizes& sizes_;
  std::string note_;
};

}  // namespace

std::unique_ptr<GpuRunner> simulator_runner(const Options& options, std::string note) {
  return std::make_unique<SimulatorRunner>(options, std::move(note));
}

}  // namespace tirproof::detail::bench
