// The words that generated C and C++ cannot use as names.
#pragma once

#include <string>
#include <string_view>

namespace tirproof::detail::lower {

/// `words` has a space before and after each.
inline bool is_listed(std::string_view name, std::string_view words) {
  return words.find(" " + std::string(name) + " ") != std::string_view::npos;
}

/// Of C or C++, or a macro in lower case that their compilers or libraries define.
inline bool is_keyword(std::string_view name) {
  return is_listed(
      name,
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
      " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit"
      " continue decltype default delete do double dynamic_cast else enum explicit export extern false float"
      " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or"
      " or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof"
      " static static_assert static_cast struct switch template this thread_local throw true try typedef"
      " typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"
      " assert errno i386 linux unix stdin stdout stderr math_errhandling ");
}

}  // namespace tirproof::detail::lower
