// Reads TVMScript. What is read must print as text that reads back as the same program.
#include "ir/core/same_ir.h"
#include "ir/formats/fuzzing.h"

using namespace tirproof;

namespace {

void check_round_trip(const Function& function, Dialect dialect) {
  const std::string text = print_tvmscript(function, dialect);
  try {
    const auto difference = detail::first_difference(function, read_tvmscript(text).function());
    if (difference) throw InternalError(*difference + " in\n" + text);
  } catch (const InputError& error) {
    // Printing spells out regions and casts, which may take a program past a limit.
    if (error.cause().find("limit") == std::string::npos) throw InternalError(error.what());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size, [](std::string_view text) {
    for (const Function& function : read_tvmscript(text).functions) {
      if (!function.unmodelled)
        check_round_trip(function, text.size() % 2 == 0 ? Dialect::Current : Dialect::Tvm020);
    }
  });
}
