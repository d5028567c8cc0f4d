#include "support/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/document.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace tirproof {
namespace {

// Takes out carriage returns and colour codes. In place, as the text may be a large part of the memory.
void clean(std::string& text) {
  const std::string_view bytes = text;
  std::size_t end = std::min({bytes.find('\r'), bytes.find('\x1B'), bytes.size()});
  for (std::size_t at = end; at < bytes.size(); ++at) {
    if (bytes[at] == '\r') {
      if (bytes.substr(at + 1, 1) != "\n") text[end++] = '\n';
      continue;
    }
    if (bytes[at] == '\x1B' && bytes.substr(at + 1, 1) == "[") {
      const std::size_t last = bytes.find_first_not_of("0123456789;", at + 2);
      if (last != std::string_view::npos && bytes[last] == 'm') {
        at = last;
        continue;
      }
    }
    text[end++] = bytes[at];
  }
  text.resize(end);
}

}  // namespace

SourceFile::SourceFile(std::string name, std::string bytes)
    : name_(std::move(name)), text_(std::move(bytes)) {
  if (text_.size() > kMaxBytes) {
    throw InputError(fmt::format("{}: larger than the limit of {} MiB a file", name_, kMaxBytes >> 20));
  }
  text_ = detail::decode_text(text_, name_);
  clean(text_);
  line_starts_.push_back(0);
  std::size_t lines = 0;
  for (std::size_t at = text_.find('\n'); at != std::string::npos; at = text_.find('\n', at + 1)) {
    if (++lines % kStride == 0) line_starts_.push_back(at + 1);
  }
}

std::string_view SourceFile::line(int number) const {
  const auto index = static_cast<std::size_t>(number) - 1;
  if (number < 1 || index / kStride >= line_starts_.size()) return {};
  std::string_view rest = std::string_view(text_).substr(line_starts_[index / kStride]);
  for (std::size_t skipped = 0; skipped < index % kStride; ++skipped) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  return rest.substr(0, rest.find('\n'));
}

Source source_from_text(std::string_view text, std::string name) {
  return std::make_shared<const SourceFile>(std::move(name), std::string(text));
}

Source source_from_file(const std::filesystem::path& path) {
  const bool is_input = path == "-";
  return std::make_shared<const SourceFile>(
      is_input ? "<stdin>" : path.string(),
      detail::read_file(is_input ? "/dev/stdin" : path, SourceFile::kMaxBytes));
}

std::string SourcePos::file_and_line() const {
  return file ? fmt::format("{}:{}", file->name(), detail::short_line(*this)) : "";
}

std::string SourcePos::text() const {
  const std::string_view whole = file ? file->line(line) : "";
  return std::string(whole.substr(std::min(whole.find_first_not_of(" \t"), whole.size())));
}

}  // namespace tirproof
