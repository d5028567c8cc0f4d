#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail {

/// As text between the tags of XML or HTML. Bytes that are no UTF-8, and characters that XML
/// forbids, become U+FFFD.
std::string escape_markup(std::string_view text);

struct JunitCase {
  enum class Status : std::uint8_t { Passed, Failed, Error };

  std::string name;
  Status status = Status::Passed;
  /// Unless it passed; the first line is the message.
  std::string details;
  double seconds = 0;
};

std::string junit_xml(std::string_view suite, const std::vector<JunitCase>& cases);

}  // namespace tirproof::detail
