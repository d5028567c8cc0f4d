#include "harness/check/program.h"

#include <fmt/format.h>

#include "ir/formats/document.h"
#include "ir/formats/graph.h"
#include "ir/formats/numpy_reference.h"
#include "ir/formats/program_evaluator.h"
#include "ir/formats/tvm_json.h"
#include "schedule/file_schedules.h"
#include "support/document.h"

namespace tirproof {
namespace {

bool is_python(const Source& code) { return !is_tvm_json(code) && !is_graph_source(code); }

Module read_whole(const Source& code, GivenValues* given) {
  if (is_tvm_json(code)) return read_tvm_module(code);
  return is_graph_source(code) ? read_graphs(code) : detail::tvmscript::read_programs(code, given);
}

// A function that no name of the file stands for, such as a graph, goes by the name that it is listed under.
Module read_part(const Source& code, GivenValues* given) {
  const std::string_view part = detail::part_of(code);
  const Source whole = detail::with_part(code, {});
  if (!is_python(whole)) return {{read_whole(whole, given).function(part)}};
  std::vector<detail::FileSchedule> found;
  try {
    found = detail::read_schedules(code, {.given = given});
  } catch (const InputError&) {
    const Module module = is_numpy_reference(whole) ? Module() : read_whole(whole, given);
    if (module.find(part) == nullptr) throw;
    return {{*module.find(part)}};
  }
  if (found[0].obstacle) throw InputError(*found[0].obstacle);
  return found[0].schedule->module();
}

}  // namespace

Module read_program(const Source& source, GivenValues* given) {
  const Source code = detail::code_of(source);
  return detail::part_of(code).empty() ? read_whole(code, given) : read_part(code, given);
}

Module read_before(const Source& source, const Module& after, GivenValues* given) {
  const Source code = detail::code_of(source);
  const std::string_view part = detail::part_of(code);
  if (part.empty())
    return is_python(code) && is_numpy_reference(code) ? read_reference(code, after)
                                                       : read_whole(code, given);
  try {
    return read_part(code, given);
  } catch (const InputError&) {
    const bool is_plain_function = code->text().find(fmt::format("\ndef {}(", part)) != std::string::npos ||
                                   code->text().starts_with(fmt::format("def {}(", part));
    if (!is_plain_function) throw;
    return {{read_reference(code, part, after.function())}};
  }
}

}  // namespace tirproof
