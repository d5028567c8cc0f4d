// Schedules as text: TVM's Python traces, typed scripts, and TVM's JSON.
#pragma once

#include <string>
#include <string_view>

#include "ir/formats/tvmscript.h"
#include "schedule/schedule.h"

namespace tirproof {

/// Runs a schedule file: a printed trace of any dialect, a typed script, or a JSON trace. It is parsed, never
/// executed as Python. Throws InputError at the line; the steps before it stay applied.
void apply_script(Schedule& schedule, const Source& source);

/// Runs `[instructions, decisions]`, as `Trace.as_json` gives it. Steps and errors are placed at `pos`.
void apply_json(Schedule& schedule, std::string_view json, const SourcePos& pos = {});

/// `def apply_trace(sch): ...`
std::string print_trace(const Schedule& schedule, Dialect dialect = Dialect::Current);
/// One line without its end, for `Trace.apply_json_to_schedule`.
std::string print_trace_json(const Schedule& schedule, Dialect dialect = Dialect::Current);

}  // namespace tirproof
