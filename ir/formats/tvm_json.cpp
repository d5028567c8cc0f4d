#include "ir/formats/tvm_json.h"

#include "ir/core/error.h"

namespace tirproof {

Module read_tvm_module(std::string_view) { throw Unsupported("TVM's JSON is not read yet"); }
Module read_tvm_workload(std::string_view line) { return read_tvm_module(line); }
IndexMap read_tvm_index_map(std::string_view) { throw Unsupported("TVM's JSON is not read yet"); }
std::string print_tvm_index_map(const IndexMap&, Dialect) {
  throw Unsupported("TVM's JSON is not written yet");
}

}  // namespace tirproof
