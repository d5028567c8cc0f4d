// The schedules in corpora/workloads/*/cuda, and the kernels that fusion makes of corpora/graphs.
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <span>

#include "backends/cuda/tests/support.h"
#include "harness/check/program.h"
#include "harness/check/proof.h"
#include "harness/workloads/workloads.h"
#include "schedule/fuse_graph.h"
#include "schedule/trace.h"
#include "support/files.h"
#include "support/process.h"

namespace tirproof::testing_cuda {
namespace {

using testing::HasSubstr;

struct Rung {
  std::string name;
  /// Such a kernel hides latency by its pipeline, and not by many warps.
  bool has_large_tiles = false;
  Function program;
  Function function;
  Grade grade;
};

enum class Size : std::uint8_t { Quick, Largest };
/// Some schedules pick their tiles by the shape: those for the last one, or for each shape of the ladder.
enum class Tiles : std::uint8_t { Largest, All };

/// Each at the ladder's quick shape or at its last one.
std::vector<Rung> rungs(Size size, Tiles tiles = Tiles::Largest) {
  std::vector<Rung> all;
  for (const std::string& name : workload_names()) {
    const Workload workload = load_workload(name);
    const std::vector<LadderRun> ladder = workload.ladder("cuda");
    if (ladder.empty()) continue;
    const LadderRun& run =
        size == Size::Quick ? *std::ranges::find_if(ladder, &LadderRun::quick) : ladder.back();
    const Module module = read_program(workload.program(run.sizes));
    for (const std::string& variant : run.variants) {
      const std::string label = fmt::format("{}/{}", name, variant);
      const Source own = workload.schedule("cuda", variant, run.sizes);
      if (own->text().find("prim_func") != std::string::npos) {
        all.push_back({label, true, module.function(), read_program(own).function(), run.grade});
        continue;
      }
      const bool picks_tiles = own->text().find("M * N") != std::string::npos;
      for (const LadderRun& other :
           std::span(ladder).last(picks_tiles && tiles == Tiles::All ? ladder.size() : 1)) {
        Schedule schedule(module);
        apply_script(schedule, workload.schedule("cuda", variant, other.sizes));
        all.push_back({label, picks_tiles, module.function(), schedule.function()});
      }
    }
  }
  return all;
}

TEST(CudaLadders, AreProved) {
  Prover prover;
  for (const Rung& rung : rungs(Size::Largest, Tiles::All)) {
    ProofOptions options;
    options.algebraic = rung.grade.algebraic;
    options.ignore_casts = rung.grade.ignore_casts;
    const Proof proof = prove_modules(prover, {{rung.program}}, {{rung.function}}, options);
    EXPECT_EQ(proof.outcome(), Outcome::Proved) << rung.name << ": " << to_text(proof);
  }
}

TEST(CudaLadders, HaveABlockForNearlyEveryMultiprocessorAt1024) {
  for (const std::string name : {"mm_relu", "mm_relu_half", "mm_relu_bfloat16", "int8_matmul"}) {
    const Workload workload = load_workload(name);
    const Sizes shape = workload.parse_shape("1024x1024x1024");
    Schedule schedule(read_program(workload.program(shape)));
    apply_script(schedule, workload.schedule("cuda", workload.ladder("cuda").back().variants.back(), shape));
    const auto grid = lower_to_cuda(schedule.function()).kernels[0].grid;
    EXPECT_EQ(grid[0].int_value() * grid[1].int_value(), 128) << name;
  }
}

TEST(CudaLadders, FlashAttentionKeepsItsScoresInRegisters) {
  const Function flash =
      read_program(load_workload("attention_half").schedule("cuda", "flash", {})).function();
  const std::string source = lower_to_cuda(flash).source;
  for (const char* array : {"  float S_tile[", "  __half P_tile[", "  float Y_tile["})
    EXPECT_THAT(source, HasSubstr(array));
  // Lanes read each other's cells of this one.
  EXPECT_THAT(source, testing::Not(HasSubstr("  float peaks[")));
}

TEST(CudaLadders, ATileStaysSharedIfTwoLanesHaveOneCell) {
  const std::string flash = load_workload("attention_half").schedule("cuda", "flash", {})->text();
  const auto declares_array = [&](const char* cell) {
    const std::string text =
        std::regex_replace(flash, std::regex(R"(( *)inverse: T.let = T.float32\(1.0\))"),
                           fmt::format("$1one = T.alloc_buffer((WARPS, 32), 'float32', scope='shared')\n"
                                       "$1one[warp, {0}] = T.float32(1.0)\n$1inverse: T.let = one[warp, {0}]",
                                       cell));
    return count_of(lower_to_cuda(read_program(source_from_text(text)).function()).source, "  float one[") >
           0;
  };
  EXPECT_TRUE(declares_array("lane"));
  EXPECT_FALSE(declares_array("lane // 2"));
}

TEST(CudaLadders, GiveRightResultsAndTheTopOnesHaveNoBankConflicts) {
  std::map<std::string, Arguments> expected;
  for (const Rung& rung : rungs(Size::Quick, Tiles::All)) {
    const CudaSimulation simulation(lower_to_cuda(rung.function));
    Arguments results = noise_arguments(rung.program, {}, Noise::Reals, 0);
    Arguments& right = expected[rung.program.name];
    if (right.empty()) right = detail::bench::reference_results(rung.program, results);
    const auto fault = simulation.run(results);
    ASSERT_FALSE(fault) << rung.name << ": " << fault->summary;
    EXPECT_EQ(detail::bench::first_error(rung.program, results, right), std::nullopt) << rung.name;
    if (!rung.has_large_tiles) continue;
    const auto traffic = simulation.traffic(results);
    ASSERT_TRUE(traffic) << rung.name;
    EXPECT_EQ(traffic->shared_passes, traffic->least_shared_passes) << rung.name;
  }
}

/// Puts each line that orders accesses under a switch, so that one compilation serves all the weakenings: the
/// line is left out, or a wait leaves one more group. Returns their names, by the value of `chosen`.
std::vector<std::string> add_weakenings(std::string& source, const std::size_t& chosen) {
  const std::regex ordering(R"(__syncthreads\(\);|ptx::cp_async_commit\(\);|(ptx::\w+_wait)<(\d)>\(\);)");
  std::vector<std::string> names;
  std::string text = fmt::format(
      "SIM_UNCHECKED static bool is_chosen(unsigned long n) {{ return n == *(volatile unsigned long*){}; "
      "}}\n",
      fmt::ptr(&chosen));
  for (std::smatch line; std::regex_search(source, line, ordering); source = line.suffix()) {
    text += line.prefix();
    const auto add = [&](const std::string& name, const std::string& instead) {
      text += fmt::format("if (is_chosen({})) {{ {} }} else ", names.size(), instead);
      names.push_back(name + line.str());
    };
    add("without ", "");
    if (line[1].matched)
      add("with a laxer ", fmt::format("{}<{}>();", line.str(1), std::stoi(line.str(2)) + 1));
    text += line.str();
  }
  source = text + source;
  return names;
}

TEST(CudaLadders, NeedEveryBarrier) {
  const bool thorough = std::getenv("TIRPROOF_LONG_TESTS") != nullptr;
  int weakened = 0;
  for (const Rung& rung : rungs(Size::Quick)) {
    CudaProgram program = lower_to_cuda(rung.function);
    std::size_t chosen = 0;
    const std::vector<std::string> changes = add_weakenings(program.source, chosen);
    if (changes.empty()) continue;
    const CudaSimulation simulation(program);
    for (; chosen < changes.size(); ++chosen) {
      const std::string& change = changes[chosen];
      Arguments arguments = noise_arguments(rung.program, {}, Noise::Reals, 0);
      const auto fault = simulation.run(arguments, weakened++);
      ASSERT_TRUE(fault && fault->kind == SimulatorFault::Kind::SharedRace)
          << rung.name << " " << change << ":\n"
          << program.source;
      if (thorough) fmt::print("| {}, {} | {} |\n", rung.name, change, fault->summary);
      if (fault->summary.find("no barrier between") == std::string::npos) continue;
      ASSERT_EQ(fault->threads.size(), 2);
      EXPECT_NE(fault->threads[0], fault->threads[1]);
      EXPECT_THAT(fault->summary, HasSubstr(fmt::format("byte {} of {}", fault->byte_offset, fault->array)));
    }
  }
  EXPECT_GE(weakened, 50);
}

/// Empty without NVIDIA's disassembler.
std::string sass_of(const Cubin& cubin) {
  auto nvdisasm = detail::find_program("nvdisasm");
  if (!nvdisasm) nvdisasm = detail::find_program(".deps/tile/bin/nvdisasm");
  if (!nvdisasm) return "";
  const detail::TemporaryFolder folder;
  detail::write_file(folder.path() / "kernels.cubin", cubin.bytes);
  return detail::run_process({*nvdisasm, "-c", folder.path() / "kernels.cubin"}).output;
}

TEST(CudaLadders, DoNotSpillAndUseTensorCores) {
  for (const Rung& rung : rungs(Size::Largest)) {
    for (const std::string arch : {"sm_80", "sm_90"}) {
      if (arch == "sm_80" && std::getenv("TIRPROOF_LONG_TESTS") == nullptr) continue;
      SCOPED_TRACE(rung.name + " on " + arch);
      const auto cubin = cubin_if_possible(lower_to_cuda(rung.function, arch));
      if (!cubin) GTEST_SKIP() << "the CUDA Toolkit is missing";
      for (const KernelResources& used : cubin->resources) {
        EXPECT_EQ(used.spill_bytes + used.stack_bytes, 0);
        EXPECT_GE(used.occupancy, !rung.has_large_tiles ? 0.25 : arch == "sm_90" ? 0.125 : 0.0625);
      }
      const bool by_warps =
          rung.name.ends_with("/warp-tiles") || rung.name.ends_with("/wmma") || rung.name.ends_with("/flash");
      EXPECT_EQ(count_of(cubin->ptx, "mma.sync.aligned.m16n8k16") > 0, by_warps);
      const std::string sass = by_warps ? sass_of(*cubin) : "";
      if (sass.empty()) continue;
      EXPECT_GT(count_of(sass, " LDGSTS."), 0);
      EXPECT_GT(count_of(sass, " LDSM."), 0);
      EXPECT_GT(count_of(sass, rung.name.starts_with("int8") ? " IMMA." : " HMMA."), 0);
    }
  }
}

TEST(CudaLadders, GiveRightResultsOnADevice) {
  for (const Rung& rung : rungs(Size::Quick, Tiles::All)) {
    const Arguments inputs = noise_arguments(rung.program, {}, Noise::Reals, 0);
    Arguments results = inputs;
    try {
      run_on_cuda_device(rung.function, results);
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
