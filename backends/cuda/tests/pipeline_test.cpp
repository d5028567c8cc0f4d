// Software pipelines and tensor cores, in the forms that no ladder has.
#include <fmt/format.h>

#include "backends/cuda/tests/support.h"
#include "ir/formats/tvmscript.h"
#include "schedule/trace.h"

namespace tirproof::testing_cuda {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Checks the results at each size, and returns the source.
std::string checked(const Function& function, const Function& reference, const std::string& arch,
                    const std::vector<std::int64_t>& sizes = {1}) {
  const CudaProgram program = lower_to_cuda(function, arch);
  const CudaSimulation simulation(program);
  for (const std::int64_t size : sizes) {
    EXPECT_EQ(mismatch(simulation, reference,
                       noise_arguments(reference, all_sizes(reference, size), Noise::Reals, 0), size),
              "")
        << "at size " << size << ":\n"
        << program.source;
  }
  return program.source;
}

/// Twice over a loop that may be shorter than its pipeline.
std::string pipelined(std::string_view fetched, int stage, std::string_view order = "0, 1",
                      const std::string& arch = "sm_90") {
  const Function function = read_tvmscript(fmt::format(R"(
@T.prim_func
def main(a: T.handle, b: T.handle):
  n = T.int32()
  A = T.match_buffer(a, (n, 256))
  B = T.match_buffer(b, (n, 64))
  for t in T.thread_binding(32, thread="threadIdx.x"):
    for half in range(2):
      for k in T.serial(n, annotations={{"software_pipeline_stage": [0, {}], "software_pipeline_order": [{}]}}):
        S = T.alloc_buffer((128,), scope="shared")
        for v in T.vectorized(4):
          S[t * 4 + v] = {}
        B[k, half * 32 + t] = S[127 - t] + S[t]
)",
                                                       stage, order, fetched))
                                .function();
  return checked(function, function, arch, {1, 2, 9});
}

constexpr std::string_view kPlain = "A[k, half * 128 + t * 4 + v]";

TEST(CudaPipelines, HaveTheStagesThatAreAskedFor) {
  EXPECT_THAT(pipelined(kPlain, 0), HasSubstr("float S[128];"));
  for (const int stage : {1, 3}) {
    const std::string source = pipelined(kPlain, stage);
    EXPECT_THAT(source, HasSubstr(fmt::format("float S[{}];", 128 * (stage + 1))));
    EXPECT_THAT(source, HasSubstr(fmt::format("ptx::cp_async_wait<{}>();", stage - 1)));
    EXPECT_LT(source.rfind("ptx::cp_async<16>("), source.rfind(" B["));
  }
}

TEST(CudaPipelines, CopyAfterTheWorkIfTheOrderSaysSo) {
  const std::string source = pipelined(kPlain, 2, "1, 0");
  EXPECT_THAT(source.substr(source.rfind(" B[")), HasSubstr("ptx::cp_async<16>("));
}

TEST(CudaPipelines, MixCopiesWithPadding) {
  EXPECT_THAT(pipelined(fmt::format("T.if_then_else(t * 4 + v < 102, {}, T.float32(0))", kPlain), 2),
              HasSubstr("ptx::cp_async<16>("));
}

TEST(CudaPipelines, GoThroughRegistersWhereCpAsyncCannot) {
  for (const std::string& source :
       {pipelined(fmt::format("{} * T.float32(2)", kPlain), 3), pipelined(kPlain, 3, "0, 1", "sm_75")}) {
    EXPECT_THAT(source, HasSubstr("float S[256];"));
    EXPECT_THAT(source, HasSubstr("float S_next[4];"));
    EXPECT_THAT(source, Not(HasSubstr("cp_async")));
  }
}

struct Product {
  bool transposes_b = false;
  int warps = 4, fragment_rows = 1, depth = 64, stage = 2;
  std::string arch = "sm_90";
};

std::string multiplied(const Product& form) {
  const Module module = read_tvmscript(fmt::format(R"(
@T.prim_func
def main(A: T.Buffer((128, 256), "float16"), B: T.Buffer(({}), "float16"), C: T.Buffer((128, 64), "float32")):
  for i, j, k in T.grid(128, 64, 256):
    with T.block("product"):
      vi, vj, vk = T.axis.remap("SSR", [i, j, k])
      with T.init():
        C[vi, vj] = T.float32(0)
      C[vi, vj] = C[vi, vj] + T.Cast("float32", A[vi, vk]) * T.Cast("float32", B[{}])
)",
                                                   form.transposes_b ? "64, 256" : "256, 64",
                                                   form.transposes_b ? "vj, vk" : "vk, vj"));
  Schedule schedule(module);
  apply_script(schedule, source_from_text(fmt::format(R"(
product = sch.get_sblock("product")
i, j, k = sch.get_loops(product)
block, warp, i, row = sch.split(i, factors=[None, {0}, {1}, 16])
j, column = sch.split(j, factors=[None, 16])
step, k, depth = sch.split(k, factors=[None, {2} // 16, 16])
sch.reorder(block, warp, step, k, i, j, row, column)
sch.bind(block, "blockIdx.x")
sch.bind(warp, "threadIdx.y")
store = sch.cache_write(product, 0, "wmma.accumulator")
sch.reverse_compute_at(store, warp)
y, x = sch.get_loops(store)[-2:]
y = sch.split(y, factors=[None, 16])[1]
sch.reorder(sch.split(x, factors=[None, 16])[0], y)
for operand, name, place in [(0, "a", i), (1, "b{4}", j)]:
    fetch = sch.cache_read(product, operand, "shared")
    load = sch.cache_read(product, operand, "wmma.matrix_" + name[0])
    sch.compute_at(load, place)
    sch.compute_at(fetch, step)
    parts = sch.split(sch.fuse(*sch.get_loops(fetch)[-2:]), factors=[None, {0}, 32, 8])
    sch.bind(parts[1], "threadIdx.y")
    sch.bind(parts[2], "threadIdx.x")
    sch.vectorize(parts[3])
    sch.tensorize(sch.get_loops(load)[-2], "wmma_load_16x16x16_f16_" + name + "_shared")
sch.tensorize(sch.get_loops(sch.decompose_reduction(product, step))[-2], "wmma_fill_16x16x16_f32")
sch.tensorize(row, "wmma_sync_16x16x16_f16f16f32{4}")
sch.tensorize(y, "wmma_store_16x16x16_f32_global")
sch.annotate(step, "software_pipeline_stage", [0, 0, {3}])
sch.annotate(step, "software_pipeline_order", [0, 1, 2])
)",
                                                      form.warps, form.fragment_rows, form.depth, form.stage,
                                                      form.transposes_b ? "_trans" : "")));
  return checked(schedule.function(), module.function(), form.arch);
}

TEST(CudaTensorCores, UseMmaForAnyLayoutOfTheTiles) {
  for (const Product& form : {Product{.warps = 2},
                              {.fragment_rows = 2},
                              {.depth = 32},
                              {.stage = 0},
                              {.transposes_b = true, .arch = "sm_80"}}) {
    EXPECT_THAT(multiplied(form), HasSubstr("ptx::mma<__half>("));
  }
}

TEST(CudaTensorCores, UseWmmaBeforeSm80) {
  EXPECT_THAT(multiplied({.arch = "sm_75"}), HasSubstr("wmma::mma_sync("));
}

TEST(CudaBitFields, BecomeTheSameFloats) {
  const Function function = read_tvmscript(R"(
@T.prim_func
def main(W: T.Buffer((32,), "uint32"), B: T.Buffer((4, 32, 32), "float32")):
  for t in T.thread_binding(32, thread="threadIdx.x"):
    for s in T.unroll(32):
      B[0, s, t] = T.Cast("float32", (W[t] >> T.Cast("uint32", s)) & T.uint32(255)) - T.float32(128)
      B[1, s, t] = T.Cast("float32", (W[t] >> T.Cast("uint32", s)) & T.uint32(5)) - T.float32(0.3)
      B[2, s, t] = T.Cast("float32", (W[t] >> T.Cast("uint32", s)) & T.uint32(511))
      B[3, s, t] = T.Cast("float32", (W[s] >> T.Cast("uint32", t)) & T.uint32(15))
)")
                                .function();
  const CudaProgram program = lower_to_cuda(function);
  EXPECT_EQ(count_of(program.source, "= bit_field("), 2);
  Arguments results = noise_arguments(function, {}, Noise::Reals, 0);
  for (std::int64_t i = 0; i < 32; ++i) results[0].set_int(i, (i * 0x9E3779B9 - 1) & 0xFFFFFFFF);
  const Arguments expected = detail::bench::reference_results(function, results);
  ASSERT_FALSE(CudaSimulation(program).run(results));
  for (std::int64_t i = 0; i < results[1].size(); ++i) ASSERT_EQ(results[1].get(i), expected[1].get(i)) << i;
}

}  // namespace
}  // namespace tirproof::testing_cuda
