// The CPU back end: machine code through LLVM, to call here or to link elsewhere. It proves nothing: a
// program that leaves its bounds or races does so for real.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof {

enum class Optimization : std::uint8_t {
  /// Compiles in a few milliseconds. Vectorized and parallel loops are still vectors and threads.
  Quick,
  Full,
};

struct CpuOptions {
  /// For parallel loops; 0 for every CPU that the process may use.
  int threads = 0;
  /// Lets a multiplication and an addition round once, as an FMA. Without it the results are the
  /// interpreter's bit for bit, but for maths calls such as exp.
  bool contract = true;
  Optimization optimization = Optimization::Full;
  /// LLVM's name of a CPU ("x86-64-v3", "znver4", "neoverse-n1"); empty for the host's.
  std::string cpu;
  /// Such as "aarch64-linux-gnu"; empty for the host's. A CpuKernel takes no other.
  std::string triple;
  /// Shared libraries, searched in order for the functions that `T.call_extern` names, before this process.
  std::vector<std::string> libraries;
};

/// A compiled function. Copies share the code, which is freed with the last; any thread may call it.
class CpuKernel {
public:
  /// Throws Unsupported for what a CPU cannot run, and InputError for a bad option or a missing function.
  explicit CpuKernel(const Function& function, const CpuOptions& options = {});

  /// Runs in place. Throws InputError if the arguments do not fit the parameters, or an `assert` fails.
  void operator()(Arguments& arguments) const;
  /// Checks no shapes. `params` has the address of each parameter, scalars too: dense, row-major, aligned to
  /// an element, and not overlapping one that is written. `sizes` follows Function::sizes.
  void operator()(std::span<void* const> params, std::span<const std::int64_t> sizes = {}) const;

private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Optimised LLVM IR, as text.
std::string emit_llvm(const Function& function, const CpuOptions& options = {});

struct CpuObject {
  /// A position-independent object file, which needs the C and maths libraries alone.
  std::string object;
  /// The C header that declares its functions.
  std::string header;
};

CpuObject emit_object(const Function& function, const CpuOptions& options = {});

}  // namespace tirproof
