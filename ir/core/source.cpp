#include "ir/core/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/detail/files.h"
#include "ir/core/error.h"

namespace tirproof {
namespace {

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80U >> tail) | (code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

// PowerShell's redirection writes UTF-16.
std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? first | second << 8 : first << 8 | second;
  };
  std::string text;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >= 0xD800 && code < 0xDC00 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10) + (unit(at) & 0x3FFU);
    }
    append_utf8(text, code);
  }
  return text;
}

std::string cleaned(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] == '\r') {
      if (bytes.substr(at + 1, 1) != "\n") text += '\n';
      continue;
    }
    if (bytes[at] == '\x1B' && bytes.substr(at + 1, 1) == "[") {
      const std::size_t end = bytes.find_first_not_of("0123456789;", at + 2);
      if (end != std::string_view::npos && bytes[end] == 'm') {
        at = end;
        continue;
      }
    }
    text += bytes[at];
  }
  return text;
}

}  // namespace

SourceFile::SourceFile(std::string name, std::string_view bytes) : name_(std::move(name)) {
  if (bytes.size() > kMaxBytes) {
    throw InputError(fmt::format("{}: larger than the limit of {} MiB a file", name_, kMaxBytes >> 20));
  }
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  const bool utf16 = little_endian || bytes.starts_with("\xFE\xFF");
  text_ = utf16 ? cleaned(from_utf16(bytes, little_endian)) : cleaned(bytes);
  line_starts_.push_back(0);
  for (std::size_t at = text_.find('\n'); at != std::string::npos; at = text_.find('\n', at + 1)) {
    line_starts_.push_back(at + 1);
  }
}

std::string_view SourceFile::line(int number) const {
  if (number < 1 || static_cast<std::size_t>(number) > line_starts_.size()) return {};
  const std::string_view rest = std::string_view(text_).substr(line_starts_[number - 1]);
  return rest.substr(0, rest.find('\n'));
}

Source source_from_text(std::string_view text, std::string name) {
  return std::make_shared<const SourceFile>(std::move(name), text);
}

Source source_from_file(const std::filesystem::path& path) {
  return source_from_text(detail::read_file(path, SourceFile::kMaxBytes), path.string());
}

std::string SourcePos::file_and_line() const { return file ? fmt::format("{}:{}", file->name(), line) : ""; }

std::string SourcePos::text() const {
  const std::string_view whole = file ? file->line(line) : "";
  return std::string(whole.substr(std::min(whole.find_first_not_of(" \t"), whole.size())));
}

}  // namespace tirproof
