// An object file, linked into this process.
#pragma once

#include <llvm-c/LLJIT.h>

#include <string>
#include <vector>

#include "backends/llvm/detail/compilation.h"

namespace tirproof::detail::cpu {

/// Each has a JIT of its own, so that destroying it gives back all that it took.
class LoadedObject {
public:
  /// Throws InputError for a library that does not load, or a function in `externs` that none has.
  LoadedObject(MemoryBuffer object, const std::vector<Requirements::Extern>& externs,
               const std::vector<std::string>& libraries);

  void* find(const char* symbol) const;

private:
  static void dispose(LLVMOrcLLJITRef jit);
  void define(const std::string& name, void* address);

  Owned<LLVMOrcLLJITRef, dispose> jit_;
};

}  // namespace tirproof::detail::cpu
