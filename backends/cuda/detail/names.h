// Identifiers in CUDA source.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace tirproof::detail::cuda {

/// Close to `name`, but no keyword, built-in or macro, and nothing but ASCII letters, digits and underscores.
std::string identifier_for(std::string_view name);

/// The identifiers in scope.
class Names {
public:
  /// `identifier_for(name)`, with a number if that is taken.
  std::string take(std::string_view name);
  void release(const std::string& identifier) { taken_.erase(identifier); }

private:
  std::set<std::string> taken_;
};

}  // namespace tirproof::detail::cuda
