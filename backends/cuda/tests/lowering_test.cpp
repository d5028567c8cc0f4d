// Programs that no tuner would write, each against the interpreter.
#include <fmt/format.h>

#include "backends/cuda/architecture.h"
#include "backends/cuda/detail/names.h"
#include "backends/cuda/tests/support.h"
#include "ir/core/calls.h"
#include "ir/formats/tvmscript.h"

namespace tirproof::testing_cuda {
namespace {

using testing::HasSubstr;
using testing::Not;

/// `body` starts with a line end, and is indented.
Function function_of(std::string_view params, std::string_view body) {
  return read_tvmscript(fmt::format("@T.prim_func\ndef main({}):{}\n", params, body)).function();
}

constexpr std::string_view kVectors = R"(A: T.Buffer((256,), "float32"), B: T.Buffer((256,), "float32"))";

/// Checks the results, and returns the source.
std::string checked(const Function& function, std::int64_t size = 37, Noise noise = Noise::Reals) {
  const CudaProgram program = lower_to_cuda(function);
  const CudaSimulation simulation(program);
  for (const std::uint64_t seed : {0, 1}) {
    EXPECT_EQ(mismatch(simulation, function,
                       noise_arguments(function, all_sizes(function, size), noise, seed), seed),
              "")
        << program.source;
  }
  return program.source;
}

std::string refusal(const Function& function, const std::string& arch = "sm_90") {
  try {
    return "accepted: " + lower_to_cuda(function, arch).source;
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(CudaBarriers, AreLeftOutWhereEachThreadKeepsToItsOwnCells) {
  const std::string source = checked(function_of(kVectors, R"(
  S = T.alloc_buffer((256,), scope="shared")
  for b in T.thread_binding(1, thread="blockIdx.x"):
    for t in T.thread_binding(64, thread="threadIdx.x"):
      for i in range(4):
        S[i * 64 + t] = A[i * 64 + t]
    for u in T.thread_binding(64, thread="threadIdx.x"):
      for j in range(4):
        B[j * 64 + u] = S[(3 - j) * 64 + u])"));
  EXPECT_EQ(count_of(source, "__syncthreads"), 0);
}

TEST(CudaBarriers, AreLiftedOutOfConditionsThatDifferBetweenThreads) {
  checked(function_of(kVectors, R"(
  S = T.alloc_buffer((64,), scope="shared")
  for t in T.thread_binding(64, thread="threadIdx.x"):
    if t < 40:
      for k in range(3):
        x: T.float32 = A[t * 6 + k]
        S[t] = x
        B[k * 64 + t] = S[39 - t] + x
    else:
      B[t] = S[t - 40])"));
}

TEST(CudaBarriers, ServeALoopWhoseExtentDiffersBetweenThreads) {
  checked(function_of(kVectors, R"(
  S = T.alloc_buffer((8,), scope="shared")
  for t in T.thread_binding(8, thread="threadIdx.x"):
    for k in range(8 - t):
      S[t] = A[k * 8 + t]
      B[k * 8 + t] = S[0])"));
}

TEST(CudaBarriers, AreKeptWhereDataChoosesTheHalfOfABuffer) {
  checked(function_of(R"(N: T.Buffer((32,), "int32"), B: T.Buffer((32,), "int32"))", R"(
  S = T.alloc_buffer((2, 32), "int32", scope="shared")
  for t in T.thread_binding(32, thread="threadIdx.x"):
    S[0, t] = 0
    S[1, t] = 0
    T.tvm_storage_sync("shared")
    half: T.int32 = N[t]
    S[half % 2, t] = t
    B[t] = S[(half + 1) % 2, 31 - t])"));
}

TEST(CudaBarriers, ServeATreeReductionWrittenByHand) {
  checked(function_of(kVectors, R"(
  S = T.alloc_buffer((256,), scope="shared")
  for t in T.thread_binding(256, thread="threadIdx.x"):
    S[t] = A[t]
    for level in range(8):
      if t < T.shift_right(128, level):
        other: T.float32 = S[t + T.shift_right(128, level)]
        S[t] = S[t] + other
      T.tvm_storage_sync("shared")
    B[t] = S[0])"));
}

TEST(CudaReductions, WorkForAnyShapeOfBlock) {
  struct Shape {
    int rows, parts;
    const char *row_axis, *part_axis;
  };
  for (const Shape shape : {Shape{3, 32, "y", "x"},
                            {5, 12, "y", "x"},
                            {3, 7, "y", "x"},
                            {4, 24, "x", "y"},
                            {3, 10, "x", "z"},
                            {1, 100, "y", "x"}}) {
    const std::string source =
        checked(function_of(R"(A: T.Buffer((10, 150), "int32"), B: T.Buffer((10, 2), "int32"))",
                            fmt::format(R"(
  for b in T.thread_binding((9 + {0}) // {0}, thread="blockIdx.x"):
    for t in T.thread_binding({1}, thread="threadIdx.{3}"):
      for r in T.thread_binding({0}, thread="threadIdx.{2}"):
        for k, j in T.grid((149 + {1}) // {1}, 2):
          with T.block("sum"):
            vi = T.axis.spatial(10, b * {0} + r)
            vj = T.axis.spatial(2, j)
            vk = T.axis.reduce(150, k * {1} + t)
            T.where(b * {0} + r < 10 and k * {1} + t < 150)
            with T.init():
              B[vi, vj] = 7
            B[vi, vj] = B[vi, vj] - A[vi, vk] * vj + A[vi, vk] * vk)",
                                        shape.rows, shape.parts, shape.row_axis, shape.part_axis)));
    EXPECT_EQ(count_of(source, "__shared__") == 0, shape.parts == 32);
  }
}

TEST(CudaReductions, JoinAnIndexWithItsValue) {
  checked(function_of(
              R"(A: T.Buffer((200,), "float32"), I: T.Buffer((), "int32"), V: T.Buffer((), "float32"))", R"(
  for t in T.thread_binding(64, thread="threadIdx.x"):
    for k in range(4):
      with T.block("argmax"):
        vk = T.axis.reduce(200, k * 64 + t)
        T.where(k * 64 + t < 200)
        with T.init():
          I[()] = -1
          V[()] = T.float32(-1e30)
        index: T.int64 = T.Select(V[()] > A[vk] or (V[()] == A[vk] and I[()] < T.Cast("int64", vk)), I[()], T.Cast("int64", vk))
        value: T.float32 = T.Select(V[()] > A[vk], V[()], A[vk])
        I[()] = index
        V[()] = value)"),
          1, Noise::SmallIntegers);
}

TEST(CudaReductions, RefuseAnUpdateThatDependsOnTheOrder) {
  EXPECT_THAT(refusal(function_of(kVectors, R"(
  for t in T.thread_binding(64, thread="threadIdx.x"):
    with T.block("horner"):
      vk = T.axis.reduce(64, t)
      with T.init():
        B[0] = T.float32(0)
      B[0] = B[0] * T.float32(2) + A[vk])")),
              HasSubstr("threads cannot share its reduction"));
}

TEST(CudaVirtualThreads, GetCopiesOnlyOfWhatDependsOnThem) {
  const std::string source = checked(function_of(kVectors, R"(
  Common = T.alloc_buffer((64,), scope="shared")
  Own = T.alloc_buffer((256,), scope="shared")
  Sum = T.alloc_buffer((1,), scope="local")
  for v in T.thread_binding(4, thread="vthread.x"):
    for t in T.thread_binding(64, thread="threadIdx.x"):
      Common[t] = A[t]
      Own[v * 64 + t] = A[v * 64 + t]
      Sum[0] = T.float32(0)
      for k in range(v):
        Sum[0] = Sum[0] + Common[k]
      B[v * 64 + t] = Own[v * 64 + 63 - t] + Sum[0])"));
  EXPECT_THAT(source, HasSubstr("float Common[64];"));
  EXPECT_THAT(source, HasSubstr("float Own[256];"));
  EXPECT_THAT(source, HasSubstr("float Sum[4];"));
}

TEST(CudaVectors, AreUsedOnlyWhereAligned) {
  const std::string source = checked(function_of(R"(a: T.handle, b: T.handle)", R"(
  n = T.int32()
  A = T.match_buffer(a, (3, n))
  B = T.match_buffer(b, (n,))
  for b in T.thread_binding((n + 31) // 32, thread="blockIdx.x"):
    for t in T.thread_binding(8, thread="threadIdx.x"):
      for v in T.vectorized(4):
        if b * 32 + t * 4 + v < n:
          B[b * 32 + t * 4 + v] = A[0, b * 32 + t * 4 + v] + A[1, b * 32 + t * 4 + v])"));
  EXPECT_EQ(count_of(source, "*(const float4*)&A["), 1);
  EXPECT_EQ(count_of(source, "*(float4*)&B["), 1);
}

TEST(CudaVectors, KeepBarriersInTheirLoop) {
  checked(function_of(kVectors, R"(
  S = T.alloc_buffer((8,), scope="shared")
  for t in T.thread_binding(8, thread="threadIdx.x"):
    for v in T.vectorized(4):
      S[t] = A[t * 4 + v]
      B[t * 4 + v] = S[7 - t])"));
}

TEST(CudaHost, RunsLoopsConditionsAndUnboundCode) {
  const Function function = function_of(R"(a: T.handle, scale: T.float32, steps: T.int32)", R"(
  n = T.int64()
  A = T.match_buffer(a, (n,))
  assert n < 100, "too long"
  Old = T.alloc_buffer((n,))
  First = T.alloc_buffer((1,), scope="local")
  for step in range(steps + 5):
    First[0] = A[0]
    for i in T.parallel(n):
      Old[i] = A[i] + First[0]
    if step % 2 == 0:
      for b in T.thread_binding(n, thread="blockIdx.y"):
        A[b] = Old[(b - step) % n] * scale)");
  EXPECT_EQ(count_of(checked(function), "__global__"), 3);
  Arguments too_long = noise_arguments(function, {{"n", 100}}, Noise::Reals, 0);
  EXPECT_THAT([&] { CudaSimulation(lower_to_cuda(function)).run(too_long); },
              testing::ThrowsMessage<InputError>(HasSubstr("too long")));
}

TEST(CudaMemory, ATileOfSymbolicSizeIsDynamic) {
  const Function function = function_of("a: T.handle", R"(
  n = T.int32()
  A = T.match_buffer(a, (n,))
  S = T.alloc_buffer((n,), scope="shared")
  for t in T.thread_binding(32, thread="threadIdx.x"):
    for i in range((n + 31) // 32):
      if i * 32 + t < n:
        S[i * 32 + t] = A[i * 32 + t]
    for j in range((n + 31) // 32):
      if j * 32 + t < n:
        A[j * 32 + t] = S[n - 1 - j * 32 - t])");
  EXPECT_THAT(checked(function), HasSubstr("extern __shared__"));
  Arguments large = noise_arguments(function, {{"n", 60000}}, Noise::Reals, 0);
  EXPECT_THAT([&] { CudaSimulation(lower_to_cuda(function)).run(large); },
              testing::ThrowsMessage<InputError>(HasSubstr("240000 bytes of shared memory")));
}

TEST(CudaMemory, AValueCarriedOverALoopSurvives) {
  checked(function_of(kVectors, R"(
  Last = T.alloc_buffer((32,), scope="local")
  for b in T.thread_binding(1, thread="blockIdx.x"):
    for k in range(8):
      for t in T.thread_binding(32, thread="threadIdx.x"):
        if k > 0:
          B[k * 32 + t] = Last[t]
        Last[t] = A[k * 32 + t])"));
}

TEST(CudaExpressions, AgreeWithTheInterpreterInEveryType) {
  std::string params = R"(X: T.Buffer((32,), "float32"), N: T.Buffer((32,), "int32"))", body;
  const auto add = [&](const char* type, const std::vector<std::string>& values) {
    params += fmt::format(R"(, out_{0}: T.Buffer(({1}, 32), "{0}"))", type, values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      body += fmt::format("\n    out_{}[{}, t] = {}", type, i, values[i]);
  };
  for (const char* type : {"float16", "bfloat16", "float32", "float64"}) {
    const std::string x =
        fmt::format(R"(T.Cast("{}", T.abs(X[t]) * T.float32(0.5) + T.float32(0.25)))", type);
    const std::string y = fmt::format(R"(T.Cast("{}", N[t] * 2 + 1))", type);
    std::vector<std::string> values{
        fmt::format("T.max({0} - ({1} - {0}), {1} / ({0} * {1}))", x, y), y + " // " + x,
        fmt::format(R"(T.Select(T.isnan({0}) or {0} < {1}, T.{2}("-inf"), {0}))", x, y, type)};
    for (const detail::PureCall& call : detail::pure_calls()) {
      if (call.kind != detail::CallKind::Maths || call.name == "fma" || call.name == "ldexp") continue;
      values.push_back(fmt::format("T.{}({}{})", call.name, x, call.arity == 2 ? ", " + y : ""));
    }
    add(type, values);
  }
  for (const char* type : {"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"}) {
    const std::string a = fmt::format(R"(T.Cast("{}", N[t] * 29))", type),
                      b = fmt::format(R"(T.Cast("{}", N[31 - t] * 2 + 1))", type);
    std::vector<std::string> values;
    for (const char* form :
         {"{0} * {0} // {1}", "{0} % {1}", "T.truncmod({0}, {1})", "T.min({0} + {0}, {1})", "T.popcount({0})",
          "T.clz({0})", "T.bitwise_xor(T.bitwise_not({0}), T.shift_right({0}, T.bitwise_and({1}, 3)))",
          "T.Select(({0} < {1}) == ({1} < 2), {0}, {1})"})
      values.push_back(fmt::format(fmt::runtime(form), a, b));
    add(type, values);
  }
  add("bool", {"X[t] > 0", R"(T.reinterpret("int32", X[t]) < 0)", "(t - 7) // 3 % 2 == 0"});
  const Function function =
      function_of(params, "\n  for t in T.thread_binding(32, thread=\"threadIdx.x\"):" + body);
  const CudaProgram program = lower_to_cuda(function);
  Arguments results = noise_arguments(function, {}, Noise::Reals, 0);
  const Arguments expected = detail::bench::reference_results(function, results);
  ASSERT_FALSE(CudaSimulation(program).run(results));
  for (std::size_t param = 0; param < results.size(); ++param) {
    const Type type = results[param].type();
    const double tolerance = !is_float(type) ? 0 : bits(type) == 16 ? 1e-2 : bits(type) == 32 ? 1e-6 : 1e-14;
    for (std::int64_t i = 0; i < results[param].size(); ++i) {
      const double given = results[param].get(i), right = expected[param].get(i);
      if (given == right || (std::isnan(given) && std::isnan(right))) continue;
      ASSERT_NEAR(given, right, tolerance * std::abs(right)) << to_string(type) << ", row " << i / 32;
    }
  }
  if (!cubin_if_possible(program)) GTEST_SKIP() << "the CUDA Toolkit is missing";
}

TEST(CudaNames, StayText) {
  Function function = function_of(
      R"(float: T.Buffer((4,), "float32"), threadIdx: T.Buffer((4,), "float32"), NULL: T.float32, größe: T.int32)",
      R"(
  __shared__ = T.alloc_buffer((4,), scope="shared")
  for tx in T.thread_binding(4, thread="threadIdx.x"):
    for expf, linux, grße in T.grid(2, 2, 2):
      __shared__[tx] = T.exp(float[tx]) * NULL + T.Cast("float32", expf + linux + grße + größe)
      threadIdx[tx] = __shared__[3 - tx])");
  function.name = "x() {}\n#error */ \\";
  EXPECT_THAT(checked(function), Not(HasSubstr("#error")));
  EXPECT_EQ(detail::cuda::identifier_for("A_shared.dyn"), "A_shared_dyn");
  if (!cubin_if_possible(lower_to_cuda(function))) GTEST_SKIP() << "the CUDA Toolkit is missing";
}

TEST(CudaLimits, AreNamedWithTheirPlace) {
  const auto nest = [](const char* outer, int outer_extent, const char* inner, int inner_extent) {
    return function_of(kVectors, fmt::format(R"(
  for i in T.thread_binding({1}, thread="{0}"):
    for j in T.thread_binding({3}, thread="{2}"):
      B[0] = A[0])",
                                             outer, outer_extent, inner, inner_extent));
  };
  EXPECT_THAT(
      refusal(nest("threadIdx.y", 33, "threadIdx.x", 32)),
      HasSubstr(
          "<text>:3:3: a block of main_kernel has 1056 threads (32 x 33 x 1), but CUDA allows at most 1024"));
  EXPECT_THAT(refusal(nest("threadIdx.z", 65, "threadIdx.x", 1)), HasSubstr("at most 64"));
  EXPECT_THAT(refusal(nest("blockIdx.y", 65536, "threadIdx.x", 1)), HasSubstr("at most 65535"));
  EXPECT_THAT(refusal(nest("threadIdx.x", 4, "threadIdx.x", 8)),
              HasSubstr("<text>:4:5: threadIdx.x has the extent 8 here and 4"));
  EXPECT_THAT(refusal(nest("blockIdx.x", 1, "threadIdx.x", 1), "sm_42"),
              HasSubstr("choose from sm_75, sm_80"));
  EXPECT_THAT(refusal(function_of(kVectors, "\n  B[0] = A[0]")), HasSubstr("no loop of main is bound"));

  const Function large = function_of(kVectors, R"(
  S = T.alloc_buffer((200, 256), scope="shared")
  for t in T.thread_binding(256, thread="threadIdx.x"):
    for i in range(200):
      S[i, t] = A[t]
    B[t] = S[t % 200, 255 - t])");
  EXPECT_THAT(refusal(large, "sm_80"), HasSubstr("(204800 for S), but sm_80 allows at most 166912"));
  EXPECT_THAT(checked(large), HasSubstr("extern __shared__"));
}

// As cuda_occupancy.h calculates them.
TEST(CudaLimits, GiveTheOccupancy) {
  const auto& hopper = detail::cuda::Architecture::named("sm_90");
  EXPECT_EQ(hopper.occupancy(128, 32, 0), 1);
  EXPECT_EQ(hopper.occupancy(128, 128, 0), 0.25);
  EXPECT_EQ(hopper.occupancy(128, 32, 48 << 10), 0.25);
}

}  // namespace
}  // namespace tirproof::testing_cuda
