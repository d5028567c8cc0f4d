// The machine that code is generated for.
#pragma once

#include <string>

#include "backends/llvm/cpu.h"

namespace tirproof::detail::cpu {

constexpr int kCacheLine = 64;

struct Target {
  std::string triple;
  std::string cpu;
  std::string features;
  int vector_bits = 128;
  int vector_registers = 32;
  /// Whether a masked load costs no more than a plain one.
  bool cheap_masks = false;
  /// The dot products that it has: x86's of integers, x86's of bfloat16, and Arm's of bytes.
  bool vnni = false;
  bool bfloat16_dot = false;
  bool arm_dot = false;
  /// The widest vectors for which it has x86's `pmaddwd`.
  int pmaddwd_bits = 0;
  /// Why this machine cannot run the code; empty if it can.
  std::string foreign;
};

/// Throws InputError for a triple or a CPU that LLVM does not know.
Target find_target(const CpuOptions& options);

std::string llvm_version();

}  // namespace tirproof::detail::cpu
