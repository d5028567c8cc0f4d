#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace tirproof::detail {

/// A bar on standard error, if that is a terminal.
class Progress {
public:
  Progress(std::string label, std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void update(std::size_t done, std::string_view note = {});
  /// Call it before printing; the next update draws the bar again.
  void clear();

private:
  std::string label_;
  std::size_t total_;
  bool enabled_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace tirproof::detail
