#include "harness/workloads/keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/spelling.h"

namespace tirproof::detail {

void refuse_misspelt_keys(const Json& object, std::initializer_list<std::string_view> known) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    std::string word = key;
    std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
    const std::string near(nearest_name(word, known));
    // One that starts otherwise is another word, as "inference" is beside "reference".
    if (near.empty() || near.find(word[0]) > 1 || object.contains(near)) continue;
    throw InputError(
        fmt::format("the key `{}` is not known; did you mean `{}`? If it is your own, rename it", key, near));
  }
}

}  // namespace tirproof::detail
