// How C sees an object file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/llvm/detail/emitter.h"
#include "backends/runtime/thread_pool.h"

namespace tirproof::detail::cpu {

/// Whom emitted code asks to run its parallel loops; null for the calling thread. The header declares the
/// same.
struct Runner {
  int (*parallel_for)(void* context, runtime::ThreadPool::Task task, void* closure, std::int64_t count);
  void* context;
};

/// The function's name, with a prefix if C or its library has a use for it.
std::string c_name(const Function& function);

std::string c_header(const Function& function, const Target& target, const Requirements& requirements,
                     const std::vector<Buffer>& written);

}  // namespace tirproof::detail::cpu
