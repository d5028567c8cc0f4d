// Dot-product instructions, and the arithmetic that stands in for them on a CPU that has none.
#include <bit>
#include <random>

#include "backends/llvm/tests/support.h"

namespace tirproof {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The host, and one that lacks the instructions.
#ifdef __x86_64__
constexpr const char* kCpus[] = {"", "x86-64"};
#else
constexpr const char* kCpus[] = {"", "generic"};
#endif

struct Product {
  std::string a, b, sum = "int32";
  std::string columns = "21", depth = "70";
  bool annotated = false;

  /// Two rows of A times B, which is first packed so that each word holds neighbours along the depth.
  Function function() const {
    return function_of(
        fmt::format(
            "A: T.Buffer((2, {3}), '{0}'), B: T.Buffer(({3}, {4}), '{1}'), C: T.Buffer((2, {4}), '{2}')", a,
            b, sum, depth, columns),
        fmt::format(R"(
    P = T.alloc_buffer(((A.shape[1] + {word} - 1) // {word}, C.shape[1], {word}), '{b}')
    for k in range(P.shape[0]):
        for j in T.vectorized(C.shape[1]):
            for r in range({word}):
                if k * {word} + r < A.shape[1]:
                    P[k, j, r] = B[k * {word} + r, j]
    for k in range(P.shape[0]):
        for i in T.unroll(2):
            for j in T.vectorized(C.shape[1]):
                for r in T.serial({word}, annotations={{{mark}}}):
                    if k * {word} + r < A.shape[1]:
                        C[i, j] = C[i, j] + T.Cast('{sum}', A[i, k * {word} + r]) * T.Cast('{sum}', P[k, j, r]))",
                    fmt::arg("word", a.ends_with("8") ? 4 : 2), fmt::arg("b", b), fmt::arg("sum", sum),
                    fmt::arg("mark", annotated ? "'dot_product': 1" : "")));
  }
};

/// Any value of each type, and often the least or the greatest, so that sums wrap.
Arguments extreme_integers(const Function& function, const Sizes& sizes = {}) {
  Arguments arguments = noise_arguments(function, sizes, Noise::SmallIntegers, 1);
  std::mt19937 random(1);
  for (Tensor& tensor : arguments) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const std::int64_t values[] = {min_value(tensor.type()), max_value(tensor.type()),
                                     static_cast<std::int64_t>(random())};
      tensor.set_int(i, values[random() % 3]);
    }
  }
  return arguments;
}

TEST(DotProducts, IntegersOfEitherSignWrapAndNeverSaturate) {
  for (const Product& product : {Product{"uint8", "int8"}, Product{"int8", "uint8"}, Product{"int8", "int8"},
                                 Product{"int16", "int16"}, Product{"uint8", "uint8", "uint32"},
                                 Product{"int8", "int8", "int32", "16", "23"}}) {
    SCOPED_TRACE(product.a + " by " + product.b);
    const Function function = product.function();
    for (const char* cpu : kCpus) expect_as_interpreted(function, extreme_integers(function), 0, cpu);
  }
}

TEST(DotProducts, SymbolicSizesMaskTheLanesAndTheLastWord) {
  const Function function = Product{"int8", "int8", "int32", "'n'", "'d'"}.function();
  expect_as_interpreted(function, extreme_integers(function, {{"n", 19}, {"d", 27}}));
}

/// C[i] += A[i] . B[i], for pairs.
Function pairs(int count, const char* annotations) {
  return function_of(fmt::format("A: T.Buffer(({0}, 2), 'bfloat16'), B: T.Buffer(({0}, 2), 'bfloat16'), "
                                 "C: T.Buffer(({0},), 'float32')",
                                 count),
                     fmt::format(R"(
    for i in T.vectorized({}):
        for r in T.serial(2, annotations={{{}}}):
            C[i] = C[i] + T.Cast('float32', A[i, r]) * T.Cast('float32', B[i, r]))",
                                 count, annotations));
}

TEST(DotProducts, Bfloat16RoundsAsTheInstructionDoesOnlyWhereAnnotated) {
  struct Row {
    double a[2], b[2], start, result;
  };
  const Row rows[] = {
      {{1, 0x1p24}, {1, -1}, 0x1p24, 1},                  // The second product is added first,
      {{0x1p24, 1}, {-1, 1}, 0x1p24, 0},                  // and that sum is rounded.
      {{0x1p-127, 0}, {0x1p127, 0}, 0, 0},                // A subnormal factor,
      {{0x1p-63, 0}, {0x1p-63, 0}, 0x1p-127, 0x1p-126},   // start
      {{-0x1p-64, 0}, {0x1p-64, 0}, 0, -0.0},             // or result is zero,
      {{-0x1p-75, 0}, {0x1.8p-76, 0}, 0x1p-126, 0},       // by its first 24 bits.
      {{-0x1p-75, 0}, {0x1p-76, 0}, 0x1p-126, 0x1p-126},  //
      {{0x1p64, 0}, {0x1p64, 0}, -0x1p127, 0x1p127},      // A product is never rounded.
  };
  const Function function = pairs(std::size(rows), "'dot_product': 1");
  Arguments arguments = noise_arguments(function, {}, Noise::Reals, 1);
  Tensor expected = arguments[2];
  for (int i = 0; i < std::ssize(rows); ++i) {
    for (const int r : {0, 1}) {
      arguments[0].set(2 * i + r, rows[i].a[r]);
      arguments[1].set(2 * i + r, rows[i].b[r]);
    }
    arguments[2].set(i, rows[i].start);
    expected.set(i, rows[i].result);
  }
  for (const char* cpu : kCpus)
    EXPECT_TRUE(same_results({compiled_results(function, arguments, {.cpu = cpu})[2]}, {expected})) << cpu;
  expect_as_interpreted(pairs(std::size(rows), ""), arguments);
}

TEST(DotProducts, Bfloat16GivesTheSameBitsOnEveryCpu) {
  const Function function = pairs(1 << 16, "'dot_product': 1");
  Arguments arguments = noise_arguments(function, {}, Noise::Reals, 1);
  std::mt19937 random(1);
  for (Tensor& tensor : arguments) {
    for (std::int64_t i = 0; i < tensor.size(); ++i)
      tensor.set(i, std::bit_cast<float>(std::uint32_t(random())));
  }
  EXPECT_TRUE(same_results(compiled_results(function, arguments, {.cpu = kCpus[0]}),
                           compiled_results(function, arguments, {.cpu = kCpus[1]})));

  // Sums of small integers are exact in any order. The depth ends inside a word.
  const Function odd = Product{"bfloat16", "bfloat16", "float32", "21", "9", true}.function();
  for (const char* cpu : kCpus)
    expect_as_interpreted(odd, noise_arguments(odd, {}, Noise::SmallIntegers, 1), 0, cpu);
}

TEST(DotProducts, EachTargetGetsItsOwnInstruction) {
  const auto code = [](const Product& product, const char* cpu, const char* triple = "x86_64-linux-gnu") {
    return emit_llvm(product.function(), {.optimization = Optimization::Quick, .cpu = cpu, .triple = triple});
  };
  const Product bytes{"int8", "int8", "int32", "16", "64"};
  EXPECT_THAT(code(bytes, "cascadelake"), AllOf(HasSubstr("vpdpbusd.512"), Not(HasSubstr("vpdpwssd"))));
  EXPECT_THAT(code(bytes, "alderlake"), HasSubstr("vpdpbusd.256"));
  EXPECT_THAT(code(bytes, "x86-64-v4"), HasSubstr("pmaddw.d.512"));
  EXPECT_THAT(code(bytes, "x86-64-v3"), HasSubstr("avx2.pmadd.wd"));
  EXPECT_THAT(code(bytes, "neoverse-n1", "aarch64-linux-gnu"), HasSubstr("neon.sdot.v4i32.v16i8"));
  Product floats{"bfloat16", "bfloat16", "float32", "16", "64"};
  EXPECT_THAT(code(floats, "znver4"), Not(HasSubstr("dpbf16ps")));
  floats.annotated = true;
  EXPECT_THAT(code(floats, "znver4"), HasSubstr("dpbf16ps.512"));
  EXPECT_THAT(code(floats, "cascadelake"), Not(HasSubstr("dpbf16ps")));
}

}  // namespace
}  // namespace tirproof
