#include "backends/llvm/cpu.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm-c/LLJIT.h>

#include "backends/llvm/assembly.h"
#include "backends/llvm/detail/c_header.h"
#include "backends/llvm/detail/compilation.h"
#include "backends/llvm/detail/loop_passes.h"
#include "support/error.h"

namespace tirproof {

using detail::cpu::check;
using detail::cpu::Compilation;
using detail::cpu::Requirements;
using detail::cpu::Runner;
using detail::runtime::ThreadPool;

namespace {

constexpr int kMostThreads = 4096;

int run_on_pool(void* pool, ThreadPool::Task task, void* closure, std::int64_t count) {
  return static_cast<ThreadPool*>(pool)->parallel_for(task, closure, count);
}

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

void dispose(LLVMOrcLLJITRef jit) {
  if (const LLVMErrorRef error = LLVMOrcDisposeLLJIT(jit)) LLVMConsumeError(error);
}

}  // namespace

struct CpuKernel::State {
  State(Function source, Compilation& compilation, const CpuOptions& options)
      : function(std::move(source)),
        requirements(compilation.requirements()),
        entry(link(compilation.object(), open_libraries(options.libraries))),
        pool(requirements.threads ? options.threads : 1) {}

  using Entry = int (*)(const Runner*, void* const*, const std::int64_t*);

  Entry link(detail::cpu::MemoryBuffer object, const std::vector<void*>& libraries) {
    LLVMOrcLLJITRef made = nullptr;
    check(LLVMOrcCreateLLJIT(&made, nullptr));
    jit.reset(made);
    const LLVMOrcJITDylibRef code = LLVMOrcLLJITGetMainJITDylib(made);
    for (const Requirements::Extern& callee : requirements.externs) {
      const auto address = reinterpret_cast<LLVMOrcExecutorAddress>(find_function(libraries, callee));
      LLVMOrcCSymbolMapPair symbol{LLVMOrcLLJITMangleAndIntern(made, callee.text.c_str()),
                                   {address, {LLVMJITSymbolGenericFlagsCallable, 0}}};
      check(LLVMOrcJITDylibDefine(code, LLVMOrcAbsoluteSymbols(&symbol, 1)));
    }
    check(LLVMOrcLLJITAddObjectFile(made, code, object.release()));
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(made, &address, detail::cpu::kJitEntry));
    return reinterpret_cast<Entry>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  Function function;
  Requirements requirements;
  /// Each kernel has its own, so that destroying it gives back all that it took.
  detail::cpu::Owned<LLVMOrcLLJITRef, dispose> jit;
  Entry entry;
  ThreadPool pool;
};

CpuKernel::CpuKernel(const Function& function, const CpuOptions& options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw InputError(fmt::format("cannot run on {} threads: give 1 to {}, or 0 for every CPU",
                                 options.threads, kMostThreads));
  }
  const detail::cpu::Target target = detail::cpu::find_target(options);
  if (!target.foreign.empty()) {
    throw InputError(
        fmt::format("this machine cannot run the code, since {}; emit an object instead", target.foreign));
  }
  Compilation compilation(function, target, options, Compilation::Entry::Jit);
  state_ = std::make_shared<State>(function, compilation, options);
}

void CpuKernel::operator()(Arguments& arguments) const {
  const Sizes by_name = sizes_of(state_->function, arguments);
  std::vector<std::int64_t> sizes;
  for (const Var& size : state_->function.sizes) sizes.push_back(evaluate_size(size, by_name));
  std::vector<void*> params;
  for (Tensor& argument : arguments) params.push_back(argument.data());
  (*this)(params, sizes);
}

void CpuKernel::operator()(std::span<void* const> params, std::span<const std::int64_t> sizes) const {
  const Function& function = state_->function;
  if (params.size() != function.params.size() || sizes.size() != function.sizes.size()) {
    throw InputError(fmt::format("{} takes {} parameters and {} sizes, not {} and {}", function.name,
                                 function.params.size(), function.sizes.size(), params.size(), sizes.size()));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Var& size = function.sizes[i];
    if (wrap(size.type(), sizes[i]) == sizes[i]) continue;
    throw InputError(fmt::format("the size `{}` is {}, which does not fit its type, {}", size.name(),
                                 sizes[i], to_string(size.type())));
  }
  const Runner runner{run_on_pool, &state_->pool};
  const int status = state_->entry(&runner, params.data(), sizes.data());
  if (status == detail::cpu::kSuccess) return;
  if (status == detail::cpu::kOutOfMemory) {
    throw InputError(fmt::format("there is not enough memory for the intermediates of {}", function.name),
                     function.pos);
  }
  const auto failure = static_cast<std::size_t>(status) - detail::cpu::kFirstFailure;
  if (failure >= state_->requirements.failures.size()) {
    throw InputError(
        fmt::format("the code of {} went astray, as it may after a fault; `tirproof check` finds those",
                    function.name),
        function.pos);
  }
  using Kind = Requirements::Failure::Kind;
  const auto& [kind, message, pos] = state_->requirements.failures[failure];
  if (kind == Kind::Bounds) throw KernelFault(KernelFault::Kind::Bounds, message);
  if (kind == Kind::Assumption)
    throw KernelFault(KernelFault::Kind::Assumption, "the arguments break the assumption that " + message);
  throw InputError(message.empty() ? "an assertion failed" : "an assertion failed: " + message, pos);
}

Function lower_for_cpu(const Function& function, const CpuOptions& options) {
  using namespace detail::cpu;
  using detail::lower::IndexChecks;
  const IndexChecks checks = options.safety.in_bounds ? IndexChecks::None : IndexChecks::Unproved;
  return without_hints(
      flatten_buffers(loops_for_cpu(function, find_target(options), options.optimization, checks)));
}

std::string emit_llvm(const Function& function, const CpuOptions& options) {
  return Compilation(function, detail::cpu::find_target(options), options, Compilation::Entry::C).text();
}

std::string emit_assembly(const Function& function, const CpuOptions& options) {
  Compilation compilation(function, detail::cpu::find_target(options), options, Compilation::Entry::C);
  const detail::cpu::MemoryBuffer text = compilation.object(LLVMAssemblyFile);
  return {LLVMGetBufferStart(text.get()), LLVMGetBufferSize(text.get())};
}

CpuObject emit_object(const Function& function, const CpuOptions& options) {
  const detail::cpu::Target target = detail::cpu::find_target(options);
  Compilation compilation(function, target, options, Compilation::Entry::C);
  const detail::cpu::MemoryBuffer object = compilation.object();
  return {{LLVMGetBufferStart(object.get()), LLVMGetBufferSize(object.get())},
          detail::cpu::c_header(function, target, compilation.requirements(), compilation.written())};
}

}  // namespace tirproof
