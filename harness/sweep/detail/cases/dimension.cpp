#include "harness/sweep/detail/cases/dimension.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "support/error.h"

namespace tirproof::detail::sweep {
namespace {

/// 1, primes, and what tiles do and do not divide.
constexpr std::int64_t kSmallExtents[] = {0, 1, 1, 2, 2,  3,  3,  4,  4,  4,  5,  5,  6,  6,
                                          7, 8, 8, 9, 10, 11, 12, 13, 16, 17, 19, 24, 32, 35};
constexpr std::int64_t kWideExtents[] = {31, 33, 48, 63, 64, 65, 96, 100, 127, 128, 129, 256, 257};
/// A size that is never more, such as a stride, stays so in a wide shape.
constexpr std::int64_t kMostOfAnAttribute = 3;
constexpr std::int64_t kMostGivenValues = 1 << 16;

}  // namespace

std::vector<std::int64_t> Dimension::candidates(bool wide) const {
  std::vector<std::int64_t> extents(std::begin(kSmallExtents), std::end(kSmallExtents));
  if (given.empty()) std::erase_if(extents, [&](std::int64_t n) { return n < least || n > most; });
  if (!given.empty() || (wide && most > kMostOfAnAttribute && step == 1))
    extents.insert(extents.end(), std::begin(kWideExtents), std::end(kWideExtents));
  if (given.empty()) {
    for (std::int64_t& extent : extents) extent *= step;
    return extents;
  }
  // The ends and the telling extents together are about as likely as all the rest.
  std::erase_if(extents, [&](std::int64_t n) { return !std::ranges::binary_search(given, n); });
  extents.insert(extents.end(), {given.front(), given.back()});
  std::vector<std::int64_t> values = given;
  for (std::size_t count = extents.size(); count <= given.size(); count += extents.size())
    values.insert(values.end(), extents.begin(), extents.end());
  return values;
}

double Dimension::volume(std::int64_t value) const {
  if (!given.empty()) return 1;
  // The least value is free, since there is no other way to have the program. Each further step is dear.
  const auto steps = static_cast<double>(std::max<std::int64_t>(value / step, 1));
  return step == 1 ? steps : steps * steps;
}

std::vector<std::int64_t> parse_range(std::string_view text) {
  std::string_view rest = text;
  const auto refuse = [&](std::string_view why) {
    throw InputError(fmt::format("`{}` {}: give a size as 8, 1..64, 16..256:16 or 1,8,64", text, why));
  };
  const auto take = [&](std::string_view mark) {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ')));
    if (!rest.starts_with(mark)) return false;
    rest.remove_prefix(mark.size());
    return true;
  };
  const auto number = [&] {
    take("");
    std::int32_t value = -1;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - rest.data());
    if (value < 0) refuse("is no range");
    return std::int64_t{value};
  };
  std::set<std::int64_t> values;
  do {
    const std::int64_t first = number();
    const bool spans = take("..");
    const std::int64_t last = spans ? number() : first;
    const std::int64_t step = spans && take(":") ? number() : 1;
    if (last < first || step == 0) refuse("is empty");
    if ((last - first) / step >= kMostGivenValues) refuse("has too many values");
    for (std::int64_t value = first; value <= last; value += step) values.insert(value);
  } while (take(","));
  if (!rest.empty()) refuse("is no range");
  return {values.begin(), values.end()};
}

std::map<std::string, std::string> ranges_by_name(const std::vector<std::string>& texts) {
  std::map<std::string, std::string> ranges;
  for (const std::string& text : texts) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw InputError(
          fmt::format("the size `{}` must be a name and its values, such as n=37 or n=1..64", text));
    parse_range(text.substr(equals + 1));
    if (!ranges.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
      throw InputError(fmt::format("--size gives `{}` twice", text.substr(0, equals)));
  }
  return ranges;
}

}  // namespace tirproof::detail::sweep
