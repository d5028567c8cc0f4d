#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "backends/llvm/cpu.h"
#include "ir/formats/tvmscript.h"
#include "ir/interp/interpreter.h"
#include "support/error.h"

namespace tirproof {

/// `body` is indented by four spaces.
inline Function function_of(const std::string& params, const std::string& body) {
  return read_tvmscript("@T.prim_func\ndef kernel(" + params + "):" + body + "\n").function();
}

/// Bit for bit, but for the payloads of NaNs; or within `tolerance` of 1 plus the value.
inline testing::AssertionResult same_results(const Arguments& results, const Arguments& expected,
                                             double tolerance = 0) {
  for (std::size_t param = 0; param < expected.size(); ++param) {
    if (results[param] == expected[param]) continue;
    for (std::int64_t i = 0; i < expected[param].size(); ++i) {
      const double a = results[param].get(i);
      const double b = expected[param].get(i);
      const bool same = !is_float(expected[param].type())
                            ? results[param].get_int(i) == expected[param].get_int(i)
                        : std::isnan(b)  ? std::isnan(a)
                        : tolerance == 0 ? a == b && std::signbit(a) == std::signbit(b)
                                         : a == b || std::abs(a - b) <= tolerance * (1 + std::abs(b));
      if (same) continue;
      return testing::AssertionFailure()
             << fmt::format("element {} of parameter {} is {} and not {}", i, param, a, b);
    }
  }
  return testing::AssertionSuccess();
}

inline Arguments compiled_results(const Function& function, Arguments arguments,
                                  const CpuOptions& options = {}) {
  CpuKernel(function, options)(arguments);
  return arguments;
}

/// At both levels of optimisation.
inline void expect_as_interpreted(const Function& function, const Arguments& arguments, double tolerance = 0,
                                  const std::string& cpu = "") {
  Arguments expected = arguments;
  const auto fault = interpret(function, expected);
  ASSERT_FALSE(fault) << fault->summary;
  for (const Optimization level : {Optimization::Quick, Optimization::Full}) {
    const CpuOptions options{.threads = 2, .contract = false, .optimization = level, .cpu = cpu};
    EXPECT_TRUE(same_results(compiled_results(function, arguments, options), expected, tolerance))
        << (level == Optimization::Quick ? "quick " : "full ") << cpu;
  }
}

inline void expect_as_interpreted(const Function& function, const Sizes& sizes = {}) {
  expect_as_interpreted(function, noise_arguments(function, sizes, Noise::Reals, 1));
}

}  // namespace tirproof
