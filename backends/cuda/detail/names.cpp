#include "backends/cuda/detail/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/lower/keywords.h"
#include "ir/core/calls.h"

namespace tirproof::detail::cuda {
namespace {

/// What kernels refer to, and the macros that the rules below miss.
constexpr std::string_view kReserved =
    " threadIdx blockIdx blockDim gridDim warpSize float2 float4 uint2 uint4 min max fmin fminf fmax fmaxf"
    " checked_index floor_div floor_mod wmma nvcuda sim ptx bit_field swizzle"
    " dynamic_shared L_ctermid L_cuserid L_tmpnam P_tmpdir ";

constexpr std::size_t kLongest = 100;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

bool is_reserved(std::string_view name) {
  if (lower::is_keyword(name) || lower::is_listed(name, kReserved)) return true;
  if (find_pure_call(name) != nullptr ||
      (name.ends_with('f') && find_pure_call(name.substr(0, name.size() - 1))))
    return true;
  // The toolkit's and the C library's macros are too many to list, but they look alike.
  const bool like_constant = name.size() > 2 && std::ranges::none_of(name, is_lower);
  return like_constant || name.starts_with("cuda") || name.starts_with("NV_") ||
         (name.starts_with("M_") && name.size() > 2 && !is_lower(name[2]));
}

}  // namespace

std::string identifier_for(std::string_view name) {
  std::string result;
  for (const char c : name.substr(0, kLongest)) {
    if (is_digit(c) || is_lower(c) || is_upper(c)) {
      result += c;
    } else if (!result.empty() && result.back() != '_') {
      result += '_';
    }
  }
  if (result.ends_with('_')) result.pop_back();
  if (result.empty() || is_digit(result[0])) result.insert(0, "v");
  return is_reserved(result) ? result + '_' : result;
}

std::string Names::take(std::string_view name) {
  const std::string wanted = identifier_for(name);
  std::string identifier = wanted;
  for (int number = 1; !taken_.insert(identifier).second; ++number)
    identifier =
        identifier_for(fmt::format("{}_{}", std::string_view(wanted).substr(0, kLongest - 10), number));
  return identifier;
}

}  // namespace tirproof::detail::cuda
