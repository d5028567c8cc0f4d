#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/llvm/tests/support.h"
#include "ir/core/indices.h"
#include "support/files.h"
#include "support/process.h"

namespace tirproof {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

/// A register tile that divides neither side, with a packed panel, on threads.
Function tiled_product(const std::string& m, const std::string& n, const std::string& k,
                       const std::string& type = "float32") {
  return function_of("a: T.handle, b: T.handle, c: T.handle", fmt::format(R"(
    m = {}
    n = {}
    depth = {}
    A = T.match_buffer(a, (m, depth), "{type}")
    B = T.match_buffer(b, (depth, n), "{type}")
    C = T.match_buffer(c, (m, n), "{type}")
    P = T.alloc_buffer((depth, n), "{type}")
    Y = T.alloc_buffer((m, n), "{type}")
    for j0 in T.parallel((n + 31) // 32):
        for k in range(depth):
            for j in T.vectorized(32):
                if j0 * 32 + j < n:
                    P[k, j0 * 32 + j] = B[k, j0 * 32 + j]
        for i0 in range((m + 2) // 3):
            for k in range(depth):
                for i in T.unroll(3):
                    for j in T.vectorized(32):
                        with T.block("product"):
                            vi = T.axis.spatial(m, i0 * 3 + i)
                            vj = T.axis.spatial(n, j0 * 32 + j)
                            vk = T.axis.reduce(depth, k)
                            T.where(i0 * 3 + i < m and j0 * 32 + j < n)
                            with T.init():
                                Y[vi, vj] = T.Cast("{type}", 0)
                            Y[vi, vj] = Y[vi, vj] + A[vi, vk] * P[vk, vj]
            for i in T.unroll(3):
                for j in T.vectorized(32):
                    if i0 * 3 + i < m and j0 * 32 + j < n:
                        C[i0 * 3 + i, j0 * 32 + j] = Y[i0 * 3 + i, j0 * 32 + j])",
                                                                          m, n, k, fmt::arg("type", type)));
}

Function symbolic_product() { return tiled_product("T.int32()", "T.int32()", "T.int32()"); }

TEST(Loops, TilesThatDoNotDivide) {
  for (const char* type : {"float32", "float16", "bfloat16", "int8", "float64"}) {
    SCOPED_TRACE(type);
    expect_as_interpreted(tiled_product("10", "75", "9", type));
  }
}

TEST(Loops, OneKernelServesEverySize) {
  const Function function = symbolic_product();
  const CpuKernel kernel(function, {.threads = 3, .contract = false});
  for (const std::int64_t m : {1, 3, 8}) {
    for (const std::int64_t n : {1, 16, 32, 49, 130}) {
      Arguments expected =
          noise_arguments(function, {{"m", m}, {"n", n}, {"depth", m + n % 3}}, Noise::Reals, 2);
      Arguments results = expected;
      ASSERT_FALSE(interpret(function, expected));
      kernel(results);
      EXPECT_TRUE(same_results(results, expected)) << m << "x" << n;
    }
  }
}

TEST(Loops, AccessPatternsInVectors) {
  expect_as_interpreted(function_of("X: T.Buffer((200,)), Y: T.Buffer((8, 40))", R"(
    for j in T.vectorized(20):
        Y[0, j] = X[j * 2 + 1] + X[199 - j] + X[j * 9] + X[j // 3] + X[j % 7] + X[5]
        Y[1, 2 * j] = X[j]
        Y[2, 39 - j] = T.if_then_else(j >= 3, X[j - 3], X[199])
        Y[7, j] = T.if_then_else(X[j] < T.float32(0.5), X[j // 3] + X[j // 7] + X[161 + j * 2], T.float32(0))
        Y[3, j] = X[T.Cast("int32", T.fabs(X[j]) * T.float32(150))]
        if X[j] > T.float32(0):
            Y[4, j] = X[j * 3]
        else:
            Y[5, j * 2] = X[0]
        for k in range(3):
            Y[6, j] = Y[6, j] + X[k * 50 + j])"));
}

TEST(Loops, AGuardOnTheLaneNeverBoundsAnInnerLoop) {
  expect_as_interpreted(function_of("X: T.Buffer((7,))", R"(
    for i in T.vectorized(2):
        for j, k in T.grid(2, 3):
            if i * 6 + j * 3 + k < 7:
                X[i * 6 + j * 3 + k] = X[i * 6 + j * 3 + k] + T.float32(1))"));
}

TEST(Loops, TheDigitsOfAFusedLoopRejoin) {
  const Function function = function_of("X: T.Buffer((16, 14, 14))", R"(
    for i in range(49):
        for j in T.vectorized(64):
            X[(i * 64 + j) // 196, (i * 64 + j) % 196 // 14, (i * 64 + j) % 14] = T.Cast("float32", j))");
  expect_as_interpreted(function);
  EXPECT_THAT(emit_llvm(function, {.optimization = Optimization::Quick}), Not(HasSubstr("div")));
}

TEST(Loops, LanesAreLaidAlongMemory) {
  const Function function =
      function_of("X: T.Buffer((9, 11)), Y: T.Buffer((9, 11)), Z: T.Buffer((9, 20))", R"(
    P = T.alloc_buffer((3,))
    for f in T.parallel(99):
        for k in T.vectorized(3):
            P[k] = T.if_then_else(f % 11 + k < 11, X[f // 11, f % 11 + k], T.float32(0))
        Y[f // 11, f % 11] = P[0] - P[1] * P[2]
    for f in T.vectorized(99):
        if f // 11 != 4:
            Z[f // 11, f % 11] = Y[f // 11, f % 11])");
  expect_as_interpreted(function);
  EXPECT_THAT(emit_llvm(function, {.cpu = "x86-64-v4", .triple = "x86_64-linux-gnu"}),
              AllOf(HasSubstr("fmuladd.v16f32"), Not(HasSubstr("masked.scatter"))));
}

TEST(Loops, StartsStepsAndLengthsThatVary) {
  expect_as_interpreted(function_of("X: T.Buffer((40,)), Y: T.Buffer((3, 40, 40))", R"(
    for i in T.parallel(3, 40):
        for j in T.vectorized(i - 5):
            Y[0, i, j] = X[j]
        for j in range(1, i, 3):
            Y[1, i, 0] = Y[1, i, 0] + X[j]
        for j in T.parallel(40):
            Y[2, i, j] = X[i] * X[j])"));
}

TEST(Loops, AnAccumulatorThatIsAlsoReadElsewhereStaysInMemory) {
  expect_as_interpreted(function_of("X: T.Buffer((8,))", R"(
    for k in range(8):
        X[3] = X[3] + X[k])"));
}

TEST(Loops, LargeIntermediatesGoOnTheHeap) {
  expect_as_interpreted(function_of("X: T.Buffer((2, 70000))", R"(
    B = T.alloc_buffer((2, 70000))
    for i in T.parallel(2):
        for j in range(70000):
            B[i, j] = X[i, j]
        for j in range(70000):
            X[i, j] = B[i, 69999 - j])"));
}

TEST(Loops, MaskedLanesTouchNoMemory) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* const pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  float* const last = reinterpret_cast<float*>(pages + page) - 5;
  const Function function = function_of("x: T.handle", R"(
    n = T.int64()
    X = T.match_buffer(x, (n,))
    for j in T.vectorized(n):
        X[j] = X[j] + T.float32(1))");
  void* const params[] = {last};
  const std::int64_t sizes[] = {5};
  CpuKernel{function}(params, sizes);
  EXPECT_THAT(std::vector(last - 1, last + 5), testing::ElementsAre(0, 1, 1, 1, 1, 1));
  munmap(pages, 2 * page);
}

TEST(Loops, PrefetchingIsSpreadOverTheInnerLoopAndChangesNothing) {
  const auto annotated = [](const std::string& value) {
    return function_of("X: T.Buffer((3, 2, 500)), Y: T.Buffer((3,))", R"(
    for i in T.serial(3, annotations={"prefetch": )" + value + R"(}):
        for k in range(500):
            Y[i] = Y[i] + X[i, 0, k] * X[i, 1, k])");
  };
  expect_as_interpreted(annotated("{'X': 1000}"));
  const std::string text = emit_llvm(annotated("{'X': 1}"), {.optimization = Optimization::Quick});
  EXPECT_THAT(text, ContainsRegex("%k = phi.*call void @llvm.prefetch"));
  for (const char* bad : {"{'Z': 1}", "{'X': -1}", "'X'"}) {
    EXPECT_THAT([&] { CpuKernel{annotated(bad)}; },
                ThrowsMessage<InputError>(HasSubstr("names of buffer parameters")));
  }
}

TEST(Loops, ParallelLoopsThatBecomeOneKeepTheInnerOnesAnnotations) {
  const Function function = function_of("X: T.Buffer((3, 2, 500)), Y: T.Buffer((3, 2))", R"(
    for i in T.parallel(3):
        for j in T.parallel(2, annotations={"prefetch": {"X": 1}}):
            for k in range(500):
                Y[i, j] = Y[i, j] + X[i, j, k])");
  EXPECT_THAT(emit_llvm(function, {.optimization = Optimization::Quick}),
              HasSubstr("call void @llvm.prefetch"));
}

/// The offsets that `stmt` prefetches, in order.
void trace_prefetches(const Stmt& stmt, ExprMap<std::int64_t>& values, std::vector<std::int64_t>& offsets) {
  const auto value_of = [&](const Expr& expr) {
    return detail::evaluate_integer(expr, [&](const Var& var) { return values.at(var); }).value();
  };
  if (detail::cpu::is_prefetch(stmt)) {
    const Expr& load = stmt.as<Evaluate>()->value.arg(0);
    return offsets.push_back(value_of(detail::flat_index(load.buffer(), load.args())));
  }
  const auto* loop = stmt.as<For>();
  const auto* branch = stmt.as<If>();
  const std::int64_t runs = loop != nullptr     ? value_of(loop->extent)
                            : branch != nullptr ? value_of(branch->condition)
                                                : 1;
  for (std::int64_t i = 0; i < runs; ++i) {
    if (loop != nullptr) values[loop->var] = i;
    for (const Stmt& child : children(stmt)) trace_prefetches(child, values, offsets);
  }
}

TEST(Loops, EachLineOfTheNextBlockIsPrefetchedAcrossOuterLoopsToo) {
  const Function function = function_of("X: T.Buffer((2, 8, 96)), Y: T.Buffer((3,))", R"(
    for outer in range(2):
        for block in T.serial(3, annotations={"prefetch": {"X": 1}}):
            for reuse, row, column in T.grid(3, 8, 32):
                Y[reuse] = Y[reuse] + X[outer, row, block * 32 + column])");
  ExprMap<std::int64_t> values;
  std::vector<std::int64_t> offsets;
  trace_prefetches(detail::cpu::insert_prefetches(function.root().body, function, {}), values, offsets);
  offsets.erase(std::ranges::unique(offsets).begin(), offsets.end());
  std::vector<std::int64_t> expected;
  for (int next = 1; next <= 6; ++next) {
    for (int line = 0; line < 16; ++line)
      expected.push_back((next / 3 * 8 + line / 2) * 96 + next % 3 * 32 + line % 2 * 16);
  }
  EXPECT_EQ(offsets, expected);
}

TEST(Loops, SquaresAreTransposedInRegistersWithoutReadingPastTheBuffer) {
  const auto transposing = [](int rows, int columns) {
    return function_of(fmt::format("X: T.Buffer(({0}, {1})), Y: T.Buffer(({1}, {0}))", rows, columns),
                       fmt::format(R"(
    for square in range(({1} + 15) // 16):
        for j in T.unroll(16):
            for i in T.vectorized({0}):
                if square * 16 + j < {1}:
                    Y[square * 16 + j, i] = X[i, square * 16 + j])",
                                   rows, columns));
  };
  expect_as_interpreted(transposing(16, 32));
  expect_as_interpreted(transposing(7, 37));
  const std::string text = emit_llvm(transposing(16, 32), {.cpu = "x86-64-v4", .triple = "x86_64-linux-gnu"});
  EXPECT_THAT(text, AllOf(HasSubstr("shufflevector"), Not(HasSubstr("insertelement"))));
  EXPECT_FALSE(emit_object(transposing(16, 32), {.triple = "aarch64-linux-gnu"}).object.empty());

  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* const pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  float* const end = reinterpret_cast<float*>(pages + page);
  end[-1] = 5;
  std::vector<float> result(std::size_t{16} * 19);
  void* const params[] = {end - result.size(), result.data()};
  CpuKernel{transposing(16, 19)}(params);
  EXPECT_EQ(result.back(), 5);
  munmap(pages, 2 * page);
}

/// A convolution in one dimension, whose sums start from `start`.
Function padded_convolution(const std::string& start) {
  return function_of("X: T.Buffer((9, 12)), W: T.Buffer((3, 3, 12, 8)), Y: T.Buffer((9, 20))",
                     fmt::format(R"(
    S = T.alloc_buffer((9, 20))
    for panel in T.serial(3, annotations={{"skip_padding": 1}}):
        for tile in range(2):
            for i in T.unroll(5):
                for o in T.vectorized(8):
                    if tile * 5 + i < 9 and panel * 8 + o < 20:
                        S[tile * 5 + i, panel * 8 + o] = T.float32({})
            for r, c in T.grid(3, 12):
                for i in T.unroll(5):
                    for o in T.vectorized(8):
                        x = tile * 5 + i
                        if x < 9 and panel * 8 + o < 20:
                            S[x, panel * 8 + o] += W[panel, r, c, o] * T.if_then_else(
                                1 <= x + r and x + r < 10, X[x + r - 1, c], T.float32(0))
            for i, o in T.grid(5, 8):
                if tile * 5 + i < 9 and panel * 8 + o < 20:
                    Y[tile * 5 + i, panel * 8 + o] = S[tile * 5 + i, panel * 8 + o])",
                                 start));
}

TEST(Loops, SkippingPaddingChangesNoResultWhateverTheWeights) {
  const Function function = padded_convolution("0");
  EXPECT_THAT(print_tvmscript(lower_for_cpu(function)), HasSubstr("weight_total"));
  Arguments arguments = noise_arguments(function, {}, Noise::Reals, 1);
  expect_as_interpreted(function, arguments);
  // The first weight of one panel, and the last that is used of another. Each meets the padding.
  arguments[1].set(0, INFINITY);
  arguments[1].set(arguments[1].size() - 5, NAN);
  expect_as_interpreted(function, arguments);
  EXPECT_TRUE(std::isnan(compiled_results(function, arguments)[2].get(0)));

  // -0 + 0 is 0, so here a term of the padding shows in the result.
  const Function from_negative_zero = padded_convolution("-0.0");
  for (std::int64_t i = 0; i < arguments[0].size(); ++i) arguments[0].set(i, -0.0);
  for (std::int64_t i = 0; i < arguments[1].size(); ++i) arguments[1].set(i, 1);
  expect_as_interpreted(from_negative_zero, arguments);
}

TEST(Loops, ALargeResultIsStreamedWhereAskedAtAnyAlignment) {
  const auto filling = [](const std::string& size) {
    return function_of("X: T.Buffer((" + size + ",), 'int32')", "\n    for i in T.vectorized(" + size + R"():
        with T.block("fill"):
            T.block_attr({"stream": 1})
            X[i] = i)");
  };
  EXPECT_THAT(emit_llvm(filling("4096")), Not(HasSubstr("nontemporal")));
  const Function function = filling("10000000");
  EXPECT_THAT(emit_llvm(function), HasSubstr("nontemporal"));
  Tensor room(Type::Int32, {10'000'001});
  for (const int offset : {0, 1}) {
    void* const params[] = {static_cast<std::int32_t*>(room.data()) + offset};
    CpuKernel{function}(params);
    EXPECT_EQ(room.get_int(5'000'000), 5'000'000 - offset);
  }
}

TEST(Targets, EachGetsItsOwnVectors) {
  const Function function = tiled_product("12", "64", "64");
  EXPECT_THAT(emit_llvm(function, {.cpu = "x86-64-v4", .triple = "x86_64-linux-gnu"}),
              HasSubstr("fmuladd.v16f32"));
  EXPECT_THAT(emit_llvm(function, {.cpu = "x86-64-v3", .triple = "x86_64-linux-gnu"}),
              AllOf(HasSubstr("fmuladd.v8f32"), Not(HasSubstr("fmuladd.v16f32"))));
  const CpuOptions neon{.cpu = "neoverse-n1", .triple = "aarch64-linux-gnu"};
  EXPECT_THAT(emit_llvm(function, neon), AllOf(HasSubstr("fmuladd.v4f32"), Not(HasSubstr("fmuladd.v8f32"))));

  // fmla Vd.4s, Vn.4s, Vm.4s or Vm.s[i], in a file for the machine EM_AARCH64.
  const std::string object = emit_object(function, neon).object;
  ASSERT_EQ(object[18], static_cast<char>(183));
  int multiply_adds = 0;
  for (std::size_t at = 0; at + 4 <= object.size(); at += 4) {
    std::uint32_t word = 0;
    object.copy(reinterpret_cast<char*>(&word), 4, at);
    multiply_adds += (word & 0xFFE0FC00) == 0x4E20CC00 || (word & 0xFFC0F400) == 0x4F801000 ? 1 : 0;
  }
  EXPECT_GE(multiply_adds, 24);
}

#ifdef __x86_64__
TEST(Targets, OlderInstructionSetsGiveTheSameResults) {
  for (const char* cpu : {"x86-64", "x86-64-v3"}) {
    if (cpu != std::string("x86-64") && !__builtin_cpu_supports("avx2")) continue;
    for (const Function& function : {symbolic_product(), tiled_product("4", "37", "5", "float16")}) {
      expect_as_interpreted(
          function, noise_arguments(function, {{"m", 7}, {"n", 45}, {"depth", 4}}, Noise::Reals, 3), 0, cpu);
    }
  }
}
#endif

TEST(Targets, BadOnesAreNamed) {
  const Function function = tiled_product("1", "1", "1");
  const auto compiling = [&](const CpuOptions& options) { return [=] { CpuKernel(function, options); }; };
  EXPECT_THAT(compiling({.cpu = "abacus"}), ThrowsMessage<InputError>(HasSubstr("no 64-bit CPU `abacus`")));
  EXPECT_THAT(compiling({.triple = "vax-dec-vms"}),
              ThrowsMessage<InputError>(HasSubstr("cannot generate code")));
  EXPECT_THAT(compiling({.threads = -1}), ThrowsMessage<InputError>(HasSubstr("-1 threads")));
}

TEST(Errors, AProgramForAGpuIsRefused) {
  const Function function = function_of("X: T.Buffer((8,))", R"(
    for i in T.thread_binding(8, thread="threadIdx.x"):
        X[i] = T.float32(0))");
  EXPECT_THAT([&] { CpuKernel{function}; }, ThrowsMessage<Unsupported>(HasSubstr("bound to threadIdx.x")));
}

TEST(Errors, AFailedAssertionInAParallelLoopIsReported) {
  const Function function = function_of("X: T.Buffer((64,), 'int32')", R"(
    for i in T.parallel(64):
        assert X[i] == 0, "X must be clear"
        X[i] = 0)");
  const CpuKernel kernel(function, {.threads = 2});
  Arguments arguments{Tensor(Type::Int32, {64})};
  kernel(arguments);
  arguments[0].set_int(60, 1);
  EXPECT_THAT([&] { kernel(arguments); }, ThrowsMessage<InputError>(HasSubstr("X must be clear")));
}

TEST(Errors, AnIntermediateTooLargeForMemory) {
  const Function function = function_of("X: T.Buffer((2,), 'int64')", R"(
    B = T.alloc_buffer((T.int64(1073741824), T.int64(1073741824)), "int64")
    B[X[0], X[0]] = X[1]
    X[0] = B[X[1], X[1]])");
  EXPECT_THAT([&] { compiled_results(function, {Tensor(Type::Int64, {2})}); },
              ThrowsMessage<InputError>(HasSubstr("not enough memory")));
}

TEST(Externs, AreFoundInThisProcessOrNamed) {
  const auto calling = [](const std::string& name) {
    return function_of("X: T.Buffer((1,))",
                       "\n    X[0] = T.call_pure_extern('float32', '" + name + "', T.float32(27))");
  };
  EXPECT_FLOAT_EQ(compiled_results(calling("cbrtf"), {Tensor(Type::Float32, {1})})[0].get(0), 3);
  EXPECT_THAT([&] { CpuKernel{calling("nowhere")}; },
              ThrowsMessage<InputError>(HasSubstr("defines nowhere")));
}

TEST(Loops, JumpsAndCountedWhilesAreCompiled) {
  const Function function = read_tvmscript(R"(
@T.prim_func(s_tir=True)
def kernel(X: T.Buffer((8,), "int32")):
    for i in T.parallel(8):
        k = 0
        while k < 9:
            k = k + 2
            if k == 4:
                continue
            X[i] = X[i] + k
            if X[i] > 3 * i:
                break
)")
                                .function();
  const Tensor sums = compiled_results(function, {Tensor(Type::Int32, {8})})[0];
  constexpr std::int64_t kExpected[] = {2, 8, 8, 16, 16, 16, 26, 26};
  for (int i = 0; i < 8; ++i) EXPECT_EQ(sums.get_int(i), kExpected[i]) << i;
}

TEST(Loops, AWhileThatNoCounterBoundsIsRefused) {
  const Function function = function_of("X: T.Buffer((1,), 'int32')", R"(
    while X[0] > 1:
        X[0] = X[0] // 2)");
  EXPECT_THAT([&] { CpuKernel{function}; }, ThrowsMessage<Unsupported>(HasSubstr("no counter bounds")));
}

TEST(Threads, AParallelLoopRunsOnSeveral) {
  const Function function = function_of("X: T.Buffer((64,), 'int32')", R"(
    for i in T.parallel(64):
        X[i] = T.call_extern("int32", "usleep", 2000) + T.call_extern("int32", "gettid"))");
  const Tensor ids = compiled_results(function, {Tensor(Type::Int32, {64})}, {.threads = 2})[0];
  std::set<std::int64_t> distinct;
  for (int i = 0; i < 64; ++i) distinct.insert(ids.get_int(i));
  EXPECT_EQ(distinct.size(), 2);
}

TEST(Threads, OneKernelMayBeCalledFromSeveralAtOnce) {
  const Function function = tiled_product("7", "200", "5");
  const Arguments inputs = noise_arguments(function, {}, Noise::Reals, 4);
  const Arguments expected = compiled_results(function, inputs, {.threads = 1});
  const CpuKernel kernel(function, {.threads = 3});
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int round = 0; round < 300; ++round) {
        Arguments results = inputs;
        kernel(results);
        ASSERT_TRUE(results == expected);
      }
    });
  }
}

TEST(Threads, AKernelStillRunsAndEndsInAForkedChild) {
  const Function function = tiled_product("7", "200", "5");
  auto kernel = std::make_optional<CpuKernel>(function, CpuOptions{.threads = 2});
  Arguments expected = noise_arguments(function, {}, Noise::Reals, 4);
  Arguments results = expected;
  (*kernel)(expected);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    (*kernel)(results);
    kernel.reset();
    _exit(results == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Objects, LinkIntoAPlainCProgram) {
  const CpuObject emitted = emit_object(symbolic_product());
  EXPECT_THAT(
      emitted.header,
      ContainsRegex(
          R"(int kernel\(const float\* A, const float\* B, float\* C, int32_t m, int32_t depth, int32_t n\))"));
  const detail::TemporaryFolder folder;
  const auto path = [&](const char* name) { return (folder.path() / name).string(); };
  detail::write_file(path("kernel.o"), emitted.object);
  detail::write_file(path("kernel.h"), emitted.header);
  detail::write_file(path("main.c"), R"(#include <stdio.h>
#include "kernel.h"
static int backwards(void* calls, tirproof_task task, void* closure, int64_t count) {
  for (; count > 0; --count, ++*(int*)calls) task(closure, count - 1, count);
  return 0;
}
int main(void) {
  float a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][70], c[2][70], d[2][70];
  int calls = 0, i;
  const tirproof_runner runner = {backwards, &calls};
  for (i = 0; i < 210; ++i) b[i / 70][i % 70] = (float)i;
  if (kernel(a[0], b[0], c[0], 2, 3, 70) || kernel_parallel(&runner, a[0], b[0], d[0], 2, 3, 70)) return 1;
  printf("%g %g %g %d\n", c[0][0], c[1][69], d[1][69], calls);
  return 0;
}
)");
  const auto built = detail::run_process({TIRPROOF_C_COMPILER, "-std=c99", "-Wall", "-Wextra", "-Werror",
                                          path("main.c"), path("kernel.o"), "-lm", "-o", path("main")});
  ASSERT_EQ(built.status, 0) << built.output;
  EXPECT_EQ(detail::run_process({path("main")}).output, "560 2225 2225 3\n");
}

TEST(Objects, NamesThatCCannotTakeAreChanged) {
  Function function =
      function_of("int: T.Buffer((1,)), größe: T.float16", "\n    int[0] = T.Cast('float32', größe)");
  function.name = "main";
  EXPECT_THAT(emit_object(function).header, HasSubstr("int tirproof_main(float* arg_int_, float gr____e);"));
  function =
      function_of("thread_local: T.Buffer((1,)), INT32_MAX: T.float32", "\n    thread_local[0] = INT32_MAX");
  EXPECT_THAT(emit_object(function).header, HasSubstr("(float* arg_thread_local_, float arg_INT32_MAX_);"));
}

}  // namespace
}  // namespace tirproof
