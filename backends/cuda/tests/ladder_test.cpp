// The schedules in corpora/workloads/*/cuda, and the kernels that fusion makes of corpora/graphs.
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "backends/cuda/tests/support.h"
#include "harness/check/program.h"
#include "harness/check/proof.h"
#include "harness/workloads/workloads.h"
#include "schedule/fuse_graph.h"
#include "schedule/trace.h"

namespace tirproof::testing_cuda {
namespace {

using testing::HasSubstr;

struct Rung {
  std::string name;
  Function program;
  Schedule schedule;
};

/// Each at the ladder's quick shape, or at its last one.
std::vector<Rung> rungs(bool quick) {
  std::vector<Rung> all;
  for (const std::string& name : workload_names()) {
    const Workload workload = load_workload(name);
    const std::vector<LadderRun> ladder = workload.ladder("cuda");
    if (ladder.empty()) continue;
    const LadderRun& run = quick ? *std::ranges::find_if(ladder, &LadderRun::quick) : ladder.back();
    const Module module = read_program(workload.program(run.sizes));
    for (const std::string& variant : run.variants) {
      all.push_back({name + "/" + variant, module.function(), Schedule(module)});
      apply_script(all.back().schedule, workload.schedule("cuda", variant, run.sizes));
    }
  }
  return all;
}

TEST(CudaLadders, AreProved) {
  Prover prover;
  for (const Rung& rung : rungs(/*quick=*/false)) {
    const Proof proof = prove_schedule(prover, rung.schedule);
    EXPECT_EQ(proof.outcome(), Outcome::Proved) << rung.name << ": " << to_text(proof);
  }
}

TEST(CudaLadders, GiveRightResults) {
  for (const Rung& rung : rungs(/*quick=*/true)) {
    const Arguments inputs = noise_arguments(rung.program, {}, Noise::Reals, 0);
    EXPECT_EQ(mismatch(CudaSimulation(lower_to_cuda(rung.schedule.function())), rung.program, inputs), "")
        << rung.name;
  }
}

TEST(CudaLadders, NeedEveryBarrier) {
  constexpr std::string_view kBarrier = "__syncthreads();";
  int removed = 0;
  for (const Rung& rung : rungs(/*quick=*/true)) {
    const CudaProgram program = lower_to_cuda(rung.schedule.function());
    for (std::size_t at = 0; (at = program.source.find(kBarrier, at)) != std::string::npos; ++at, ++removed) {
      CudaProgram broken = program;
      broken.source.erase(at, kBarrier.size());
      Arguments arguments = noise_arguments(rung.program, {}, Noise::Reals, 0);
      const auto fault = CudaSimulation(broken).run(arguments, removed);
      ASSERT_TRUE(fault && fault->kind == SimulatorFault::Kind::SharedRace) << rung.name << ":\n"
                                                                            << broken.source;
      ASSERT_EQ(fault->threads.size(), 2);
      EXPECT_NE(fault->threads[0], fault->threads[1]);
      EXPECT_THAT(program.source, HasSubstr(" " + fault->array + "["));
      EXPECT_THAT(fault->summary, HasSubstr(fmt::format("byte {} of {}", fault->byte_offset, fault->array)));
      if (std::getenv("TIRPROOF_LONG_TESTS") != nullptr)
        fmt::print("| {} | {} |\n", rung.name, fault->summary);
    }
  }
  EXPECT_GE(removed, 10);
}

TEST(CudaLadders, DoNotSpillAndUseTensorCores) {
  for (const Rung& rung : rungs(/*quick=*/false)) {
    for (const std::string arch : {"sm_80", "sm_90"}) {
      if (arch == "sm_80" && std::getenv("TIRPROOF_LONG_TESTS") == nullptr) continue;
      const auto cubin = cubin_if_possible(lower_to_cuda(rung.schedule.function(), arch));
      if (!cubin) GTEST_SKIP() << "the CUDA Toolkit is missing";
      for (const KernelResources& used : cubin->resources) {
        EXPECT_EQ(used.spill_bytes + used.stack_bytes, 0) << rung.name << " on " << arch;
        EXPECT_GE(used.occupancy, 0.25) << rung.name << " on " << arch;
      }
      EXPECT_EQ(count_of(cubin->ptx, "wmma.mma.sync") > 0, rung.name.ends_with("/wmma")) << rung.name;
    }
  }
}

TEST(CudaLadders, GiveRightResultsOnADevice) {
  for (const Rung& rung : rungs(/*quick=*/true)) {
    const Arguments inputs = noise_arguments(rung.program, {}, Noise::Reals, 0);
    Arguments results = inputs;
    try {
      run_on_cuda_device(rung.schedule.function(), results);
    } catch (const CudaUnavailable& error) {
      GTEST_SKIP() << error.cause();
    }
    const Arguments expected = detail::bench::reference_results(rung.program, inputs);
    EXPECT_EQ(detail::bench::first_error(rung.program, results, expected), std::nullopt) << rung.name;
  }
}

TEST(CudaReferences, AreSampledForALargeProgram) {
  const Workload workload = load_workload("mm_relu");
  const Sizes shape = workload.parse_shape("1024x512x1100");
  const Function program = read_program(workload.program(shape)).function();
  const Arguments inputs = noise_arguments(program, {}, Noise::Reals, 0);
  const auto reference = detail::bench::Reference::of(program, inputs);
  const std::vector<std::int64_t>& sample = reference.samples[2];
  ASSERT_EQ(sample.size(), 1024);
  EXPECT_EQ(sample.back(), 1024 * 512 - 1);
  Arguments results = inputs;
  for (const std::int64_t index : sample) {
    double sum = 0;
    for (int k = 0; k < 1100; ++k)
      sum += inputs[0].get(index / 512 * 1100 + k) * inputs[1].get(k * 512 + index % 512);
    results[2].set(index, std::max(sum, 0.0));
  }
  EXPECT_EQ(reference.first_error(program, results), std::nullopt);
  results[2].set(sample.back(), -1);
  EXPECT_THAT(reference.first_error(program, results).value_or(""), HasSubstr("C[1023, 511] is -1"));
}

TEST(CudaReferences, AllowForTheRoundingOfALongHalfSum) {
  const Function program = read_program(source_from_text(R"(
@T.prim_func
def main(A: T.Buffer((8, 30000), "float16"), S: T.Buffer((8,), "float16")):
  for i in range(8):
    S[i] = T.float16(0)
    for k in range(30000):
      S[i] = S[i] + A[i, k])"))
                               .function();
  const Arguments inputs = noise_arguments(program, {}, Noise::Reals, 0);
  const auto reference = detail::bench::Reference::of(program, inputs);
  double exact = 0;
  for (int k = 0; k < 30000; ++k) exact += inputs[0].get(k);
  EXPECT_NEAR(reference.values[1].get(0), exact, 1e-3 * std::abs(exact));
  Arguments in_order = detail::bench::reference_results(program, inputs);
  EXPECT_GT(reference.more_tolerance, 0);
  EXPECT_EQ(reference.first_error(program, in_order), std::nullopt);
  in_order[1].set(0, exact + 100);
  EXPECT_NE(reference.first_error(program, in_order), std::nullopt);
}

TEST(CudaGraphs, FusedKernelsGiveRightResults) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator("corpora/graphs")) {
    if (entry.path().extension() == ".mlir") files.insert(entry.path());
  }
  ASSERT_FALSE(files.empty());
  for (const std::filesystem::path& file : files) {
    const Function graph = read_program(source_from_file(file)).function();
    const CudaSimulation simulation(lower_to_cuda(fuse_graph(graph, {.allow_split = true}).function));
    EXPECT_EQ(mismatch(simulation, graph, noise_arguments(graph, all_sizes(graph, 37), Noise::Reals, 0)), "")
        << file;
  }
}

}  // namespace
}  // namespace tirproof::testing_cuda
