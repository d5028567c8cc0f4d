#include "support/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "support/deadline.h"

namespace tirproof::detail {

Progress::Progress(std::string label, std::size_t total)
    : label_(std::move(label)), total_(total), enabled_(total > 0 && isatty(STDERR_FILENO) != 0) {}

void Progress::update(std::size_t done, std::string_view note) {
  if (!enabled_ || (shown_ && seconds_since(drawn_) < 0.1)) return;
  constexpr std::size_t kWidth = 24;
  const std::size_t filled = std::min(done, total_) * kWidth / total_;
  std::fflush(stdout);
  // Wrapping is off while the line is written, so that a narrow terminal keeps it on one row.
  fmt::print(stderr, "\r\x1b[?7l{} [{}{}] {}/{}  {:.0f} s  {}\x1b[K\x1b[?7h", label_,
             std::string(filled, '#'), std::string(kWidth - filled, '.'), done, total_, seconds_since(start_),
             note);
  shown_ = true;
  drawn_ = std::chrono::steady_clock::now();
}

void Progress::clear() {
  if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace tirproof::detail
