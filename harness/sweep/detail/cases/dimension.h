// The sizes of a program, and the values that a sweep gives them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail::sweep {

struct Dimension {
  std::string name;
  /// It is `step` times a number from `least` to `most`.
  std::int64_t least = 1;
  std::int64_t most = 36;
  std::int64_t step = 1;
  /// Unless empty, it is instead one of these, which the user gave. They ascend.
  std::vector<std::int64_t> given;

  /// Each number is as likely as the times that it is here. With `wide` some are past `most`, and past the
  /// tiles that real schedulers use.
  std::vector<std::int64_t> candidates(bool wide) const;
  /// What a value multiplies a shape's volume by. One that the user gave is never too large.
  double volume(std::int64_t value) const;
};

/// From "8", "1..64", "16..256:16", or several of these with commas between. Throws InputError.
std::vector<std::int64_t> parse_range(std::string_view text);

/// By name, from texts such as "K=1..64". Throws InputError.
std::map<std::string, std::string> ranges_by_name(const std::vector<std::string>& texts);

}  // namespace tirproof::detail::sweep
