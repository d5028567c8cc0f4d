// How long it takes to compile and load a small tuned program, at each level of optimisation.
#include <benchmark/benchmark.h>

#include "backends/llvm/cpu.h"
#include "ir/formats/tvmscript.h"

int main(int argc, char** argv) {
  using namespace tirproof;
  for (const std::string name : {"mm_relu-16x24x40-03", "mm_relu-64x48x32-35", "conv2d_nhwc-12x4x8x3x1-07",
                                 "softmax-8x128-18", "transpose_add-24x64-28"}) {
    const Function function =
        read_tvmscript(source_from_file("corpora/cases/tuned-cpu/" + name + "/after.py")).function();
    for (const Optimization level : {Optimization::Quick, Optimization::Full}) {
      benchmark::RegisterBenchmark((name + (level == Optimization::Quick ? "/quick" : "/full")).c_str(),
                                   [=](benchmark::State& state) {
                                     while (state.KeepRunning())
                                       CpuKernel(function, {.threads = 2, .optimization = level});
                                   })
          ->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
