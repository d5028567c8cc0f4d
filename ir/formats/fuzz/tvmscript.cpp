// Reads TVMScript. What is read must print as text that reads back as the same program.
#include <algorithm>

#include "ir/core/same_ir.h"
#include "ir/core/search.h"
#include "ir/formats/detail/tvmscript/fingerprint.h"
#include "ir/formats/fuzzing.h"

using namespace tirproof;

namespace {

/// Printing leaves out an attribute whose text would mean something else outside its file.
bool loses_an_attribute(const Function& function) {
  const auto loses = [](const Attributes& attributes) {
    return std::ranges::any_of(attributes, [](const auto& entry) {
      return detail::tvmscript::is_opaque(entry.second) && entry.second.items[0].scalar.name().empty();
    });
  };
  return loses(function.attributes) || detail::any_stmt(function.body, [&](const Stmt& stmt) {
           return (stmt.as<For>() && loses(stmt.as<For>()->annotations)) ||
                  (stmt.as<Block>() && loses(stmt.as<Block>()->annotations));
         });
}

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
      if (!function.unmodelled && !loses_an_attribute(function))
        check_round_trip(function, text.size() % 2 == 0 ? Dialect::Current : Dialect::Tvm020);
    }
  });
}
