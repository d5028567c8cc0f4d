// Copies of arguments between pages that may not be touched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof::detail {

/// Where each buffer touches its guard page, so that the first access past that end crashes. At the other
/// end are bytes of 0xFF, which read as NaN and show a write.
enum class GuardPage : std::uint8_t { Before, After };

class GuardedArguments {
public:
  GuardedArguments(const Arguments& arguments, GuardPage side);
  GuardedArguments(const GuardedArguments&) = delete;
  GuardedArguments& operator=(const GuardedArguments&) = delete;
  ~GuardedArguments();

  std::span<void* const> addresses() const { return addresses_; }
  /// Gives the first argument whose surroundings were written.
  std::optional<std::size_t> copy_back(Arguments& arguments) const;

private:
  std::span<std::byte> mapping_;
  /// For each argument, the pages that it lies in.
  std::vector<std::span<std::byte>> pages_;
  std::vector<void*> addresses_;
};

}  // namespace tirproof::detail
