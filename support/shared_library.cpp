#include "support/shared_library.h"

#include <dlfcn.h>

namespace tirproof::detail {

std::shared_ptr<void> open_library(const std::string& name, std::string& why, bool pinned) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | (pinned ? RTLD_NODELETE : 0));
  if (handle != nullptr) return {handle, dlclose};
  why = dlerror();
  return nullptr;
}

void* find_symbol(const std::shared_ptr<void>& library, const char* name) {
  return dlsym(library.get(), name);
}

}  // namespace tirproof::detail
