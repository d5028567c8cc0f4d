// The cost of reading TVMScript, and how it grows with the text. Run it from the repository's root.
#include <benchmark/benchmark.h>

#include <filesystem>
#include <string>
#include <vector>

#include "ir/formats/numpy_reference.h"
#include "ir/formats/tvmscript.h"

namespace tirproof {
namespace {

void read_repeatedly(benchmark::State& state, const std::vector<Source>& sources) {
  std::int64_t bytes = 0;
  for ([[maybe_unused]] auto pass : state) {
    for (const Source& source : sources) {
      benchmark::DoNotOptimize(read_tvmscript(source));
      bytes += std::ssize(source->text());
    }
  }
  state.SetBytesProcessed(bytes);
  state.counters["file"] = {static_cast<double>(sources.size()),
                            benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void corpus(benchmark::State& state) {
  std::vector<Source> sources;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("corpora/cases")) {
    const std::string name = entry.path().filename();
    if (name == "before.py" || name == "after.py") sources.push_back(source_from_file(entry.path()));
  }
  std::erase_if(sources, is_numpy_reference);
  read_repeatedly(state, sources);
}

void functions(benchmark::State& state) {
  std::string text = "@I.ir_module\nclass Module:\n";
  for (int i = 0; i < state.range(0); ++i) {
    text += "    @T.prim_func\n    def f" + std::to_string(i) +
            R"((A: T.Buffer((64, 64)), B: T.Buffer((64, 64)), C: T.Buffer((64, 64))):
        for i, j, k in T.grid(64, 64, 64):
            with T.block("C"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    C[vi, vj] = T.float32(0)
                C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
)";
  }
  read_repeatedly(state, {source_from_text(text)});
}

void blocks(benchmark::State& state) {
  std::string text = "@T.prim_func\ndef main(B0: T.Buffer((64,))):\n";
  for (int i = 0; i < state.range(0); ++i) {
    const std::string next = "B" + std::to_string(i + 1);
    text += "  " + next + " = T.alloc_buffer((64,))\n  for i in range(64):\n    with T.block(\"b\"):\n";
    text += "      v = T.axis.spatial(64, i)\n      " + next + "[v] = B" + std::to_string(i) + "[v] + 1\n";
  }
  read_repeatedly(state, {source_from_text(text)});
}

BENCHMARK(corpus)->Unit(benchmark::kMillisecond);
BENCHMARK(functions)->Arg(100)->Arg(1000)->Arg(10'000)->Unit(benchmark::kMillisecond);
BENCHMARK(blocks)->Arg(100)->Arg(1000)->Arg(10'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tirproof

BENCHMARK_MAIN();
