#include "backends/llvm/cpu.h"

#include <fmt/format.h>

#include "backends/llvm/detail/c_header.h"
#include "backends/llvm/detail/compilation.h"
#include "backends/llvm/detail/jit.h"
#include "support/error.h"

namespace tirproof {

using detail::cpu::Compilation;
using detail::cpu::Runner;
using detail::runtime::ThreadPool;

namespace {

constexpr int kMostThreads = 4096;

int run_on_pool(void* pool, ThreadPool::Task task, void* closure, std::int64_t count) {
  return static_cast<ThreadPool*>(pool)->parallel_for(task, closure, count);
}

}  // namespace

struct CpuKernel::State {
  State(Function source, Compilation& compilation, const CpuOptions& options)
      : function(std::move(source)),
        requirements(compilation.requirements()),
        code(compilation.object(), requirements.externs, options.libraries),
        entry(reinterpret_cast<Entry>(code.find(detail::cpu::kJitEntry))),
        pool(requirements.threads ? options.threads : 1) {}

  using Entry = int (*)(const Runner*, void* const*, const std::int64_t*);

  Function function;
  detail::cpu::Requirements requirements;
  detail::cpu::LoadedObject code;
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
  using Kind = detail::cpu::Requirements::Failure::Kind;
  const auto& [kind, message, pos] = state_->requirements.failures[failure];
  if (kind == Kind::Bounds) throw KernelFault(KernelFault::Kind::Bounds, message);
  if (kind == Kind::Assumption)
    throw KernelFault(KernelFault::Kind::Assumption, "the arguments break the assumption that " + message);
  throw InputError(message.empty() ? "an assertion failed" : "an assertion failed: " + message, pos);
}

std::string emit_llvm(const Function& function, const CpuOptions& options) {
  return Compilation(function, detail::cpu::find_target(options), options, Compilation::Entry::C).text();
}

CpuObject emit_object(const Function& function, const CpuOptions& options) {
  const detail::cpu::Target target = detail::cpu::find_target(options);
  Compilation compilation(function, target, options, Compilation::Entry::C);
  const detail::cpu::MemoryBuffer object = compilation.object();
  return {{LLVMGetBufferStart(object.get()), LLVMGetBufferSize(object.get())},
          detail::cpu::c_header(function, target, compilation.requirements(), compilation.written())};
}

}  // namespace tirproof
