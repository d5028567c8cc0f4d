#include "harness/check/program.h"

#include "ir/formats/graph.h"
#include "ir/formats/numpy_reference.h"
#include "ir/formats/tvm_json.h"
#include "ir/formats/tvmscript.h"

namespace tirproof {

Module read_program(const Source& source) {
  if (is_tvm_json(source)) return read_tvm_module(source);
  return is_graph_source(source) ? read_graphs(source) : read_tvmscript(source);
}

Module read_before(const Source& source, const Module& after) {
  if (!is_tvm_json(source) && !is_graph_source(source) && is_numpy_reference(source))
    return read_reference(source, after);
  return read_program(source);
}

}  // namespace tirproof
