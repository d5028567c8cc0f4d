#include "backends/llvm/detail/jit.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

// A library is never closed: many leave threads running in their own code.
std::vector<void*> open_libraries(const std::vector<std::string>& paths) {
  std::vector<void*> handles;
  for (const std::string& path : paths) {
    if (handles.emplace_back(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) == nullptr) {
      throw InputError(fmt::format("cannot load the library {}", dlerror()));
    }
  }
  handles.push_back(RTLD_DEFAULT);
  return handles;
}

void* find_function(const std::vector<void*>& libraries, const Requirements::Extern& callee) {
  for (void* library : libraries) {
    if (void* address = dlsym(library, callee.text.c_str())) return address;
  }
  throw InputError(
      fmt::format("no loaded library defines {}: name the one that does with --library", callee.text),
      callee.pos);
}

}  // namespace

LoadedObject::LoadedObject(MemoryBuffer object, const std::vector<Requirements::Extern>& externs,
                           const std::vector<std::string>& libraries) {
  const std::vector<void*> handles = open_libraries(libraries);
  LLVMOrcLLJITRef jit = nullptr;
  check(LLVMOrcCreateLLJIT(&jit, nullptr));
  jit_.reset(jit);
  for (const Requirements::Extern& callee : externs) define(callee.text, find_function(handles, callee));
  check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object.release()));
}

void LoadedObject::define(const std::string& name, void* address) {
  LLVMOrcCSymbolMapPair symbol{
      LLVMOrcLLJITMangleAndIntern(jit_.get(), name.c_str()),
      {reinterpret_cast<LLVMOrcExecutorAddress>(address), {LLVMJITSymbolGenericFlagsCallable, 0}}};
  check(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit_.get()), LLVMOrcAbsoluteSymbols(&symbol, 1)));
}

void* LoadedObject::find(const char* symbol) const {
  LLVMOrcExecutorAddress address = 0;
  check(LLVMOrcLLJITLookup(jit_.get(), &address, symbol));
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void LoadedObject::dispose(LLVMOrcLLJITRef jit) {
  if (const LLVMErrorRef error = LLVMOrcDisposeLLJIT(jit)) LLVMConsumeError(error);
}

}  // namespace tirproof::detail::cpu
