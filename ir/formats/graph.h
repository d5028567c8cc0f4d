// NVIDIA's `nv_tensor_ir.graph` text, in MLIR's custom and generic forms.
#pragma once

#include <string_view>

#include "ir/core/function.h"

namespace tirproof {

/// Each graph becomes a function with one block an op. Its parameters are the graph's arguments and then
/// result0, result1...; its sizes are n, n1, n2... Throws InputError. A graph with an op or a type that has
/// no lowering is returned as `unmodelled`.
Module read_graphs(const Source& source);
inline Module read_graphs(std::string_view text) { return read_graphs(source_from_text(text)); }

/// Whether the file is named *.mlir, or else starts as MLIR does.
bool is_graph_source(const Source& source);

}  // namespace tirproof
