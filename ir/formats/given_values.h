// Values for the names that only running a file would give a value, such as the arguments of a function that
// makes a kernel and that the file does not call.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

namespace tirproof {

struct GivenValues {
  /// Each is a number, `True`, `False`, or else a string such as float16.
  std::map<std::string, std::string, std::less<>> values;
  /// The names that a reader has asked for.
  std::set<std::string, std::less<>> used;
};

}  // namespace tirproof
