// Each operation on each type, on the values where implementations differ, as a scalar and in vectors.
#include <bit>
#include <cfloat>

#include "backends/llvm/tests/support.h"
#include "ir/core/calls.h"

namespace tirproof {
namespace {

constexpr Type kNumbers[] = {Type::Int8,    Type::Int16,    Type::Int32,   Type::Int64,
                             Type::UInt8,   Type::UInt16,   Type::UInt32,  Type::UInt64,
                             Type::Float16, Type::BFloat16, Type::Float32, Type::Float64};

Tensor edge_values(Type type) {
  const std::vector<double> reals{
      0,     -0.0,   1,    -1,    0.5,     -2.5,     3.5,      7,         1.0 / 3, 1 + 0x1p-8 + 0x1p-40,
      300.7, -65520, 6e-8, 1e-40, FLT_MAX, 0x1.8p63, HUGE_VAL, -HUGE_VAL, NAN};
  const std::vector<std::int64_t> integers{1,
                                           -1,
                                           2,
                                           3,
                                           -7,
                                           8,
                                           31,
                                           33,
                                           64,
                                           100,
                                           -128,
                                           2049,
                                           0x1010001,
                                           min_value(type) | 1,
                                           is_signed(type) ? min_value(type) : -2,
                                           max_value(type),
                                           0};
  Tensor values(type, {is_float(type) ? std::ssize(reals) : std::ssize(integers)});
  for (std::int64_t i = 0; i < values.size(); ++i)
    is_float(type) ? values.set(i, reals[i]) : values.set_int(i, integers[i]);
  return values;
}

using Formulas = std::function<std::vector<Expr>(const Expr& x, const Expr& y)>;

/// Stores each formula of X[i] and X[j] to an output of its own.
Function table_of(const Tensor& values, LoopKind kind, const Formulas& formulas) {
  const Expr count = values.size();
  const Buffer input = make_buffer({.name = "X", .type = values.type(), .shape = {count}});
  const Var i = make_var("i");
  const Var j = make_var("j");
  Function function{.params = {{input}}};
  std::vector<Stmt> stores;
  for (const Expr& formula : formulas(make_load(input, {j}), make_load(input, {i}))) {
    function.params.push_back(
        {make_buffer({.name = to_string(formula), .type = formula.type(), .shape = {count, count}})});
    stores.emplace_back(Store{function.params.back().buffer, {i, j}, formula});
  }
  const Stmt row(For{.var = j, .extent = count, .kind = kind, .body = make_sequence(stores)});
  function.body = Stmt(Block{.name = "root", .body = Stmt(For{.var = i, .extent = count, .body = row})});
  return function;
}

void expect_table(Type type, const Formulas& formulas, double tolerance = 0) {
  for (const LoopKind kind : {LoopKind::Serial, LoopKind::Vectorized}) {
    const Tensor values = edge_values(type);
    const Function function = table_of(values, kind, formulas);
    Arguments expected = noise_arguments(function, {}, Noise::Reals, 1);
    expected[0] = values;
    Arguments results = expected;
    const auto fault = interpret(function, expected);
    ASSERT_FALSE(fault) << fault->summary;
    const Optimization level = kind == LoopKind::Serial ? Optimization::Quick : Optimization::Full;
    CpuKernel(function, {.contract = false, .optimization = level})(results);
    for (std::size_t k = 1; k < results.size(); ++k) {
      EXPECT_TRUE(same_results({results[k]}, {expected[k]}, tolerance))
          << to_string(type) << ": " << function.params[k].name();
    }
  }
}

TEST(Values, Operators) {
  for (const Type type : kNumbers) {
    expect_table(type, [&](const Expr& x, const Expr& y) {
      const Expr divisor = is_float(type) ? y : make_choice(Op::Select, eq(y, 0), make_int(5, type), y);
      std::vector<Expr> formulas{make_binary(Op::Add, make_binary(Op::Mul, x, y), y)};
      for (int code = static_cast<int>(Op::Add); code <= static_cast<int>(Op::Ge); ++code) {
        const auto op = static_cast<Op>(code);
        const bool divides = op >= Op::Div && op <= Op::FloorMod;
        formulas.push_back(make_binary(op, x, divides ? divisor : y));
        if (divides && is_integer(type)) formulas.push_back(make_binary(op, x, make_int(4, type)));
      }
      return formulas;
    });
  }
}

TEST(Values, Casts) {
  for (const Type type : kNumbers) {
    expect_table(type, [&](const Expr& x, const Expr&) {
      std::vector<Expr> formulas{make_cast(Type::Bool, x), make_cast(type, make_cast(Type::Bool, x))};
      for (const Type to : kNumbers) {
        formulas.push_back(make_cast(to, x));
        if (bits(to) == bits(type) && is_integer(type)) formulas.push_back(make_call("reinterpret", to, {x}));
      }
      return formulas;
    });
  }
}

TEST(Values, Calls) {
  for (const Type type : {Type::Int8, Type::Int32, Type::UInt32, Type::UInt64, Type::Float16, Type::BFloat16,
                          Type::Float32, Type::Float64}) {
    const auto formulas = [&](const Expr& x, const Expr& y) {
      std::vector<Expr> calls;
      for (const auto& [name, kind, arity, maths] : detail::pure_calls()) {
        if (kind == detail::CallKind::Reinterpret || (kind == detail::CallKind::Bits) == is_float(type))
          continue;
        std::vector<Expr> args{x, y, x};
        args.resize(arity);
        calls.push_back(detail::make_pure_call(name, args));
      }
      return calls;
    };
    expect_table(type, formulas, type == Type::Float64 ? 1e-15 : type == Type::Float32 ? 3e-7 : 0);
  }
}

struct Accuracy {
  const char* name;
  double (*exact)(double);
  double most_ulps;
};

/// Floats at even steps through all bit patterns; every 16th with TIRPROOF_LONG_TESTS.
TEST(Values, InlineMathsIsWithinItsStatedError) {
  const std::int64_t count = std::getenv("TIRPROOF_LONG_TESTS") != nullptr ? 1 << 28 : 1 << 20;
  Arguments arguments(2, Tensor(Type::Float32, {count}));
  auto* const inputs = static_cast<float*>(arguments[0].data());
  for (std::int64_t i = 0; i < count; ++i)
    inputs[i] = std::bit_cast<float>(static_cast<std::uint32_t>(i * ((1LL << 32) / count) + i % 13));
  const Accuracy functions[] = {{"exp", std::exp, 1.5},
                                {"tanh", std::tanh, 2},
                                {"erf", std::erf, 2},
                                {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 3}};
  for (const auto& [name, exact, most_ulps] : functions) {
    const std::string buffer = fmt::format("T.Buffer(({},), 'float32')", count);
    CpuKernel(function_of(
        fmt::format("X: {0}, Y: {0}", buffer),
        fmt::format("\n    for i in T.vectorized({}):\n        Y[i] = T.{}(X[i])", count, name)))(arguments);
    const auto* const outputs = static_cast<const float*>(arguments[1].data());
    double worst = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const double right = exact(inputs[i]);
      if (outputs[i] == static_cast<float>(right) || (std::isnan(right) && std::isnan(outputs[i]))) continue;
      const double error =
          std::abs(outputs[i] - right) / std::ldexp(1, std::max(std::ilogb(right), -126) - 23);
      worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
    }
    EXPECT_LE(worst, most_ulps) << name;
    RecordProperty(name, fmt::format("{:.2f} ulps", worst));
  }
}

TEST(Values, VectorizingChangesNoMathsResult) {
  const auto exponentials = [](const std::string& kind) {
    const Function function =
        function_of("X: T.Buffer((40000,))",
                    "\n    for i in T." + kind + "(40000):\n        X[i] = T.exp(X[i] * T.float32(110))");
    return compiled_results(function, noise_arguments(function, {}, Noise::Reals, 1),
                            {.optimization = Optimization::Quick});
  };
  EXPECT_TRUE(same_results(exponentials("vectorized"), exponentials("serial")));
}

TEST(Values, ContractionRoundsOnceAndOnlyWhenAllowed) {
  const Function function = function_of("X: T.Buffer((2,), 'float32')", "\n    X[0] = X[0] * X[0] - X[1]");
#ifdef __x86_64__
  if (!__builtin_cpu_supports("fma")) GTEST_SKIP() << "this CPU has no FMA extension";
#endif
  Arguments arguments{Tensor(Type::Float32, {2})};
  arguments[0].set(0, 1 + 0x1p-20);
  arguments[0].set(1, 1 + 0x1p-19);
  EXPECT_EQ(compiled_results(function, arguments, {.contract = true})[0].get(0), 0x1p-40);
  EXPECT_EQ(compiled_results(function, arguments, {.contract = false})[0].get(0), 0);
}

}  // namespace
}  // namespace tirproof
