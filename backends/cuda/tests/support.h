// What the tests of the CUDA back end share.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "backends/cuda/cubin.h"
#include "backends/cuda/run.h"
#include "backends/runtime/cuda_device.h"
#include "harness/bench/reference.h"
#include "harness/measure/data.h"

namespace tirproof::testing_cuda {

inline Sizes all_sizes(const Function& function, std::int64_t value) {
  Sizes sizes;
  for (const Var& size : function.sizes) sizes[size.name()] = value;
  return sizes;
}

/// Empty if the results are those of `reference` on the CPU, or in the interpreter if it binds threads.
inline std::string mismatch(const Arguments& results, const Function& reference, const Arguments& inputs) {
  using namespace detail::bench;
  const auto error = first_error(reference, results, reference_results(reference, inputs));
  // A kernel that reorders a long 16-bit sum comes closer to the exact one than the program does.
  return error && first_error(reference, results, Reference::of(reference, inputs).values) ? *error : "";
}

inline std::string mismatch(const CudaSimulation& simulation, const Function& reference,
                            const Arguments& inputs, std::uint64_t seed = 0) {
  Arguments results = inputs;
  const auto fault = simulation.run(results, seed);
  return fault ? fault->summary : mismatch(results, reference, inputs);
}

/// Empty without the toolkit, except in CI, which installs it so that no test is skipped for want of it.
inline std::optional<Cubin> cubin_if_possible(const CudaProgram& program) {
  try {
    return compile_cubin(program);
  } catch (const CudaUnavailable&) {
    if (std::getenv("CI") != nullptr) throw;
    return std::nullopt;
  }
}

inline std::size_t count_of(std::string_view text, std::string_view word) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; at += word.size()) ++count;
  return count;
}

}  // namespace tirproof::testing_cuda
