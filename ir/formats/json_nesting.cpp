#include "ir/formats/json_nesting.h"

#include <fmt/format.h>

#include "ir/formats/python/syntax.h"
#include "support/error.h"

namespace tirproof::detail {

void require_shallow_json(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) {
        if (text[at] == '\\') ++at;
      }
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > python::kMaxNesting) {
      throw InputError(
          fmt::format("this JSON nests past the limit of {} levels at byte {}", python::kMaxNesting, at + 1));
    }
  }
}

}  // namespace tirproof::detail
