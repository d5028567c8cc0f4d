#include "ir/interp/interpreter.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "ir/formats/tvmscript.h"
#include "ir/interp/compiled_map.h"
#include "ir/interp/run.h"

namespace tirproof {
namespace {

using namespace detail::interp;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

constexpr const char* kVectors = R"(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32"))";

/// The body starts on line 3, and is indented by two spaces.
Function function_of(const std::string& body, const std::string& params = kVectors) {
  return read_tvmscript(fmt::format("@T.prim_func\ndef main({}):{}\n", params, body)).function();
}

/// Each parameter counts up from 1.
struct Ran {
  explicit Ran(const Function& function, const Sizes& sizes = {})
      : arguments(noise_arguments(function, sizes, Noise::SmallIntegers, 0)) {
    for (Tensor& tensor : arguments) {
      for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set_int(i, i + 1);
    }
    fault = interpret(function, arguments);
  }
  explicit Ran(const std::string& body, const std::string& params = kVectors)
      : Ran(function_of(body, params)) {}

  std::vector<double> result() const {
    EXPECT_EQ(verdict(), "clean");
    std::vector<double> values;
    for (std::int64_t i = 0; i < arguments.back().size(); ++i) values.push_back(arguments.back().get(i));
    return values;
  }
  std::string verdict() const { return fault ? to_string(fault->kind) + ": " + fault->summary : "clean"; }

  Arguments arguments;
  std::optional<Fault> fault;
};

TEST(Values, IntegerDivisionFloorsOrTruncates) {
  EXPECT_THAT(Ran(R"(
  B[0] = -7 // A[1]
  B[1] = -7 % A[1]
  B[2] = T.Div(-7, A[1])
  B[3] = T.Mod(-7, A[1]))",
                  R"(A: T.Buffer((2,), "int32"), B: T.Buffer((4,), "int32"))")
                  .result(),
              ElementsAre(-4, 1, -3, -1));
}

TEST(Values, IntegerDataWraps) {
  EXPECT_THAT(Ran("\n  B[0] = A[1] * T.int8(100)", R"(A: T.Buffer((2,), "int8"), B: T.Buffer((1,), "int8"))")
                  .result(),
              ElementsAre(-56));
}

TEST(Values, HalfTypesRoundAtEveryOperationAndStore) {
  const auto sum_in = [](const char* type) {
    return Ran(fmt::format(R"(
  S = T.alloc_buffer((1,), "{0}")
  S[0] = T.{0}(0)
  for i in range(5000):
    S[0] = S[0] + T.{0}(1)
  B[0] = S[0])",
                           type))
        .result()[0];
  };
  EXPECT_EQ(sum_in("float16"), 2048);
  EXPECT_EQ(sum_in("bfloat16"), 256);
  EXPECT_EQ(sum_in("float32"), 5000);
}

TEST(Values, InitRunsWhereTheReduceAxisStartsAndNotAtTheFirstVisit) {
  EXPECT_EQ(Ran(R"(
  for k in range(8):
    with T.block("sum"):
      vk = T.axis.reduce(8, 7 - k)
      with T.init():
        B[0] = T.float32(0)
      B[0] = B[0] + A[vk])")
                .result()[0],
            1);
}

TEST(Values, WhereGuardsTheInitToo) {
  EXPECT_THAT(Ran(R"(
  for i, k in T.grid(10, 2):
    with T.block("sum"):
      vi, vk = T.axis.remap("SR", [i, k])
      T.where(i < 2)
      with T.init():
        B[vi] = T.float32(0)
      B[vi] = B[vi] + A[vk])")
                  .result(),
              ElementsAre(3, 3, 3, 4, 5, 6, 7, 8));
}

TEST(Values, LoopsHaveStartsAndSteps) {
  EXPECT_THAT(Ran("\n  for i in range(1, 8, 3):\n    B[i] = T.float32(0)").result(),
              ElementsAre(1, 0, 3, 4, 0, 6, 7, 0));
}

TEST(Values, ALetIsEvaluatedWhereItStands) {
  EXPECT_EQ(Ran(R"(
  x: T.let[T.float32] = B[0]
  B[0] = T.float32(9)
  B[1] = x)")
                .result()[1],
            1);
}

TEST(Values, AViewAddsItsOrigin) {
  EXPECT_THAT(Ran(R"(
  with T.block("view"):
    V = T.match_buffer(A[1, 2:4], (2,))
    for i in range(2):
      B[i] = V[i])",
                  R"(A: T.Buffer((2, 4), "float32"), B: T.Buffer((2,), "float32"))")
                  .result(),
              ElementsAre(7, 8));
}

TEST(Values, SymbolicSizesComeFromTheArguments) {
  const Function function = function_of(R"(
  n = T.int64()
  A = T.match_buffer(a, (n,))
  B = T.match_buffer(b, (n,))
  for i in range(n):
    B[i] = A[n - 1 - i])",
                                        "a: T.handle, b: T.handle");
  EXPECT_THAT(Ran(function, {{"n", 3}}).result(), ElementsAre(3, 2, 1));
}

TEST(Bounds, EachDimensionCountsAndNotTheFlatOffset) {
  const Ran ran("\n  for j in range(5):\n    A[0, j] = T.float32(0)", R"(A: T.Buffer((2, 4), "float32"))");
  ASSERT_EQ(ran.verdict(), "bounds: A[0, 4] is outside its shape (2, 4)");
  EXPECT_EQ(ran.fault->instances[0].pos.line, 4);
  EXPECT_THAT(ran.fault->instances[0].iteration, ElementsAre(Pair("j", 4)));
}

TEST(Bounds, AChoiceGuardsTheLoadsInItsArms) {
  const auto with = [](const char* choice) {
    return Ran(fmt::format("\n  for i in range(8):\n    B[i] = T.{}(i > 0, A[i - 1], T.float32(0))", choice))
        .verdict();
  };
  EXPECT_EQ(with("if_then_else"), "clean");
  EXPECT_EQ(with("Select"), "clean");
  EXPECT_EQ(Ran("\n  for i in range(8):\n    B[i] = T.Select(i > 0 and A[i - 1] > 0, A[i], A[0])").verdict(),
            "bounds: A[-1] is outside its shape (8,)");
}

// Guards let accesses go unchecked, so each must teach no more than it says.
TEST(Bounds, AGuardThatIsOneTooLooseIsCaught) {
  for (const char* guard : {"i <= 8", "9 > i", "8 >= i", "not (i > 8)", "i < 8 or i == 8", "i != 9"}) {
    EXPECT_THAT(Ran(fmt::format("\n  for i in range(10):\n    if {}:\n      B[i] = A[0]", guard)).verdict(),
                HasSubstr("B[8] is outside"))
        << guard;
  }
  for (const char* guard : {"i > 8", "i >= 9", "8 < i", "i == 9", "i > 7 and i != 8"}) {
    EXPECT_THAT(
        Ran(fmt::format(
                "\n  for i in range(10):\n    if {}:\n      B[0] = A[0]\n    else:\n      B[i] = A[0]",
                guard))
            .verdict(),
        HasSubstr("B[8] is outside"))
        << guard;
  }
}

TEST(Bounds, AnIndexFromDataIsChecked) {
  EXPECT_EQ(Ran("\n  for i in range(4):\n    B[I[i]] = T.float32(0)",
                R"(I: T.Buffer((4,), "int32"), B: T.Buffer((4,), "float32"))")
                .verdict(),
            "bounds: B[4] is outside its shape (4,)");
}

TEST(Bounds, IndexArithmeticMayNotOverflowOrDivideByZero) {
  EXPECT_EQ(Ran("\n  for i in range(3):\n    B[i * 1073741824 % 8] = A[0]").verdict(),
            "bounds: `i * 1073741824` overflows int32");
  EXPECT_EQ(Ran("\n  for i in range(3):\n    B[4 // i] = A[0]").verdict(),
            "bounds: `4 // i` divides by zero");
}

TEST(Unwritten, IsHarmlessUntilItReachesAParameter) {
  const std::string start = "\n  S = T.alloc_buffer((8,))\n  U = T.alloc_buffer((8,))\n  U[0] = S[3] + A[0]";
  EXPECT_EQ(Ran(start + "\n  B[0] = T.Select(A[0] > 0, A[0], U[0])").verdict(), "clean");
  const Ran ran(start + "\n  B[0] = U[0] * A[0]\n  B[0] = A[0]");
  ASSERT_EQ(ran.verdict(), "uninitialized: S[3] is read before it is written, and reaches B[0]");
  EXPECT_EQ(ran.fault->instances[0].pos.line, 5);
  EXPECT_EQ(ran.fault->instances[1].pos.line, 6);
}

TEST(Unwritten, MayNotDecideAnIndexOrAGuard) {
  for (const char* use :
       {"B[S[0]] = A[0]", "if S[0] > 0:\n    B[0] = A[0]", "for i in range(S[0]):\n    B[0] = A[0]"}) {
    EXPECT_THAT(Ran(fmt::format("\n  S = T.alloc_buffer((1,), \"int32\")\n  {}", use)).verdict(),
                HasSubstr("decides an index or a guard"))
        << use;
  }
}

TEST(Unwritten, EachIterationRoundAnAllocationHasAFreshCopy) {
  EXPECT_THAT(Ran(R"(
  for i in range(2):
    with T.block("step"):
      S = T.alloc_buffer((1,))
      if i == 0:
        S[0] = A[0]
      B[i] = S[0])")
                  .verdict(),
              HasSubstr("reaches B[1]"));
}

TEST(Races, NeedAnUnorderedLoop) {
  const auto under = [](const char* loop) {
    return Ran(fmt::format("\n  for i in {}(7):\n    B[i] = B[i + 1]", loop));
  };
  EXPECT_EQ(under("T.unroll").verdict(), "clean");
  EXPECT_THAT(under("T.vectorized").verdict(), HasSubstr("the vectorized loop i"));
  EXPECT_EQ(under("T.parallel").verdict(),
            "race: B[1] is read at i = 0 and written at i = 1, in two iterations of the parallel loop i");
}

TEST(Races, StoresOfOneValueDoNotRace) {
  EXPECT_EQ(Ran("\n  for i in T.parallel(8):\n    B[0] = A[3]").verdict(), "clean");
  EXPECT_THAT(Ran("\n  for i in T.parallel(8):\n    B[0] = A[i]").verdict(),
              HasSubstr("race: B[0] is written"));
}

TEST(Races, AReadIsSafeAfterAnOrderedStoreOfTheSameValue) {
  for (const char* loop : {"T.parallel(4)", "T.thread_binding(4, thread=\"threadIdx.x\")"}) {
    const auto with = [&](const char* guard) {
      return Ran(fmt::format(
                     "\n  for i in {}:\n    if {}:\n      B[7] = A[0]\n    for j in T.vectorized(2):\n      "
                     "if j == 0 and {}:\n        B[7] = A[0]\n      B[i] = B[7]",
                     loop, guard, guard))
          .verdict();
    };
    EXPECT_EQ(with("i >= 0"), "clean");
    EXPECT_THAT(with("i != 2"), HasSubstr("race: B[7]"));
  }
}

TEST(Races, AnOuterSerialLoopOrdersItsIterations) {
  EXPECT_EQ(Ran("\n  for t in range(2):\n    for i in T.parallel(4):\n      B[i + 4 * t] = B[7 - 4 * t - i]")
                .verdict(),
            "clean");
  EXPECT_THAT(
      Ran("\n  for t in T.parallel(2):\n    for i in T.parallel(4):\n      B[i + 4 * t] = B[7 - 4 * t - i]")
          .verdict(),
      HasSubstr("the parallel loop t"));
}

TEST(Races, ABufferUsedOnlyInsideTheLoopIsPrivate) {
  const std::string loop =
      "\n  S = T.alloc_buffer((1,))\n  for i in T.parallel(8):\n    S[0] = A[i]\n    B[i] = S[0]";
  EXPECT_EQ(Ran(loop).verdict(), "clean");
  EXPECT_THAT(Ran(loop + "\n  B[0] = S[0]").verdict(), HasSubstr("race: S[0]"));
}

std::string exchange_through(const char* scope,
                             const char* second_loop = "u in T.thread_binding(8, thread=\"threadIdx.x\")") {
  return fmt::format(R"(
  S = T.alloc_buffer((8,), scope="{}")
  for b in T.thread_binding(1, thread="blockIdx.x"):
    for t in T.thread_binding(8, thread="threadIdx.x"):
      S[t] = A[t]
    for {}:
      B[u] = S[7 - u])",
                     scope, second_loop);
}

TEST(Threads, OnlySharedMemoryPassesValuesBetweenThem) {
  EXPECT_THAT(Ran(exchange_through("shared")).result(), ElementsAre(8, 7, 6, 5, 4, 3, 2, 1));
  EXPECT_THAT(Ran(exchange_through("local")).verdict(),
              HasSubstr("this thread's S[7] is read before it is written"));
  EXPECT_THAT(Ran(exchange_through("global")).verdict(), HasSubstr("by two threads with no barrier between"));
}

TEST(Threads, AStatementOutsideTheThreadLoopRunsOnEveryThread) {
  EXPECT_EQ(Ran(exchange_through("shared", "u in range(8)")).verdict(), "clean");
  EXPECT_THAT(Ran(exchange_through("shared", "u in range(8)") + " + B[u]").verdict(),
              HasSubstr("race: B[0]"));
}

TEST(Threads, SharedMemoryEndsWithItsBlock) {
  EXPECT_THAT(Ran(R"(
  S = T.alloc_buffer((8,), scope="shared")
  for b in T.thread_binding(8, thread="blockIdx.x"):
    S[b] = A[b]
    B[b] = S[0])")
                  .verdict(),
              HasSubstr("this thread block's S[0] is read before it is written, and reaches B[1]"));
}

TEST(Threads, TwoWritesNeedAnExplicitBarrier) {
  const auto with = [](const char* between) {
    return Ran(fmt::format(R"(
  S = T.alloc_buffer((8,), scope="shared")
  for t in T.thread_binding(8, thread="threadIdx.x"):
    S[7 - t] = T.float32(0)
    {}
    S[t] = A[t]
    B[t] = S[t])",
                           between))
        .verdict();
  };
  EXPECT_THAT(with(""), HasSubstr("race: S["));
  EXPECT_EQ(with("T.tvm_storage_sync(\"shared\")"), "clean");
}

TEST(Threads, ACooperativeFetchRunsOnlyItsDiagonal) {
  const auto into = [](const char* scope) {
    return Ran(fmt::format(R"(
  S = T.alloc_buffer((8,), scope="{}")
  for t in T.thread_binding(8, thread="threadIdx.x"):
    for u in T.thread_binding(8, thread="threadIdx.x"):
      S[u] = A[u]
    B[t] = S[0])",
                           scope));
  };
  EXPECT_THAT(into("shared").result(), Each(1));
  EXPECT_THAT(into("local").verdict(), HasSubstr("reaches B[1]"));
}

TEST(Threads, AReductionAcrossThemNeedsItsInit) {
  const auto sum = [](const char* axis, const char* init, const char* steps = "range") {
    return Ran(fmt::format(R"(
  for t in T.thread_binding(4, thread="{}"):
    for k in {}(2):
      with T.block("sum"):
        vk = T.axis.reduce(8, k * 4 + t)
        {}
        B[0] = B[0] + A[vk])",
                           axis, steps, init));
  };
  const char* init = "with T.init():\n          B[0] = T.float32(0)";
  EXPECT_EQ(sum("threadIdx.x", init).result()[0], 36);
  EXPECT_THAT(sum("threadIdx.x", "").verdict(), HasSubstr("race"));
  EXPECT_THAT(sum("threadIdx.x", init, "T.parallel").verdict(),
              HasSubstr("in two iterations of the parallel loop k"));
  EXPECT_THAT(sum("blockIdx.x", init).verdict(), HasSubstr("race"));
}

TEST(Threads, TensorCoresMultiplyAsTheLoopsDo) {
  const auto result_of = [](const char* file) {
    const Function function = read_tvmscript(source_from_file(fmt::format(
                                                 "corpora/cases/tuned-gpu/wmma_matmul-64x64x32-00/{}", file)))
                                  .function();
    Arguments arguments = noise_arguments(function, {}, Noise::SmallIntegers, 1);
    const Tensor untouched = arguments.back();
    EXPECT_FALSE(interpret(function, arguments));
    EXPECT_NE(arguments.back(), untouched);
    return arguments.back();
  };
  EXPECT_EQ(result_of("before.py"), result_of("after.py"));
}

TEST(Limits, AreErrorsAndNotFaults) {
  EXPECT_THAT([] { Ran("\n  assert A[0] > 5, \"too small\"\n  B[0] = A[0]"); },
              ThrowsMessage<InputError>(HasSubstr("does not hold for these arguments: too small")));
  EXPECT_THAT([] { Ran("\n  B[0] = T.call_extern(\"float32\", \"mystery\", A[0])"); },
              ThrowsMessage<Unsupported>(HasSubstr("cannot call")));
  const Function endless = function_of("\n  for i, j in T.grid(1000000, 1000000):\n    B[0] = A[0]");
  Arguments arguments = noise_arguments(endless, {}, Noise::Reals, 0);
  EXPECT_THAT([&] { interpret(endless, arguments, {.max_steps = 1000}); },
              ThrowsMessage<Unsupported>(HasSubstr("stopped after 1000 steps")));
}

TEST(Slices, RunOnlyWhatOneCellNeeds) {
  const Function product =
      function_of(R"(
  for io, jo, k, ii, ji in T.grid(64, 64, 4096, 64, 64):
    with T.block("C"):
      i = T.axis.spatial(4096, io * 64 + ii)
      j = T.axis.spatial(4096, jo * 64 + ji)
      vk = T.axis.reduce(4096, k)
      with T.init():
        C[i, j] = T.float32(0)
      C[i, j] = C[i, j] + A[i, vk] * A[vk, j])",
                  R"(A: T.Buffer((4096, 4096), "float32"), C: T.Buffer((4096, 4096), "float32"))");
  const auto element = [](std::size_t, std::int64_t index) {
    return Value::of_real(static_cast<double>(index % 3));
  };
  Slice slice;
  slice.cells[product.params[1].buffer.get()].add({1234, 4000});
  detail::interp::Run run(product, {.element = element}, {.max_steps = 1'000'000, .slice = &slice});
  EXPECT_TRUE(run.execute().wanted.empty());
  double expected = 0;
  for (std::int64_t k = 0; k < 4096; ++k)
    expected += element(0, 1234 * 4096 + k).real() * element(0, k * 4096 + 4000).real();
  EXPECT_EQ(run.element(1, 1234 * 4096 + 4000).real(), expected);
}

TEST(RealArithmetic, TwoOrdersOfASumNeverSurelyDiffer) {
  const auto sum = [](bool backwards, int terms) {
    Value total = Value::of_real(0);
    for (int i = 0; i < terms; ++i) {
      const int at = backwards ? terms - 1 - i : i;
      const Value term = Value::of_real(std::ldexp(noise_at(Noise::Reals, Type::Float32, 7, 0, at), at % 40));
      total = binary(Op::Add, Type::Float32, Rounding::Real, total, term);
    }
    return total;
  };
  EXPECT_NE(sum(false, 1000).bits, sum(true, 1000).bits);
  EXPECT_FALSE(surely_differ(Type::Float32, sum(false, 1000), sum(true, 1000)));
  EXPECT_TRUE(surely_differ(Type::Float32, sum(false, 1000), sum(true, 999)));
}

TEST(CompiledMaps, InvertALayoutAndKnowItsPadding) {
  CompiledMap map(read_index_map("lambda i, j: (j // 4, i, j % 4)"), {3000, 4095}, {});
  EXPECT_THAT(map.image({2999, 4094}), ElementsAre(1023, 2999, 2));
  EXPECT_THAT(map.preimage({1023, 2999, 2}), testing::Optional(ElementsAre(2999, 4094)));
  EXPECT_FALSE(map.preimage({1023, 2999, 3}));
}

}  // namespace
}  // namespace tirproof
