// One function on its way through LLVM.
#pragma once

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include <cstdint>
#include <string>

#include "backends/llvm/detail/emitter.h"

namespace tirproof::detail::cpu {

/// `int (const Runner*, void* const* params, const int64_t* sizes)`
constexpr const char* kJitEntry = "tirproof.entry";

using MemoryBuffer = Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer>;

class Compilation {
public:
  enum class Entry : std::uint8_t { Jit, C };

  /// Lowers, emits and optimises.
  Compilation(const Function& function, const Target& target, const CpuOptions& options, Entry entry);

  const Requirements& requirements() const { return requirements_; }
  const std::vector<Buffer>& written() const { return written_; }
  std::string text() const;
  MemoryBuffer object(LLVMCodeGenFileType type = LLVMObjectFile);

private:
  void optimize(const Target& target, Optimization optimization);

  Owned<LLVMContextRef, LLVMContextDispose> context_;
  Owned<LLVMModuleRef, LLVMDisposeModule> module_;
  Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine> machine_;
  Requirements requirements_;
  std::vector<Buffer> written_;
};

/// Throws InternalError unless `error` is null.
void check(LLVMErrorRef error);

}  // namespace tirproof::detail::cpu
