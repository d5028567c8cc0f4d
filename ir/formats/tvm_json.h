// The JSON node graphs of `tvm.ir.save_json`, as TVM 0.20 and later versions write them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/core/function.h"
#include "ir/formats/tvmscript.h"

namespace tirproof {

/// Whether the file starts as a node graph does.
bool is_tvm_json(const Source& source);
/// As below, but an error names the file.
Module read_tvm_module(const Source& source);

// Each of these readers throws an InputError with no position.

/// An IRModule or a PrimFunc. A function with a construct that the IR lacks is returned as `unmodelled`.
Module read_tvm_module(std::string_view json);
/// One line of a MetaSchedule database_workload.json: `["hash", "base64 of the module"]`.
Module read_tvm_workload(std::string_view line);

/// In a trace, a map may use the results of sampling steps. `value_of` gives one by its name, or no
/// expression.
IndexMap read_tvm_index_map(std::string_view json,
                            const std::function<Expr(const std::string&)>& value_of = {});
std::string print_tvm_index_map(const IndexMap& map, Dialect dialect = Dialect::Current);

}  // namespace tirproof
