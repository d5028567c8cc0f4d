// Reads nv_tensor_ir graphs.
#include "ir/formats/graph.h"

#include "ir/formats/fuzzing.h"

using namespace tirproof;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size,
                              [](std::string_view text) { detail::fuzzing::print_all(read_graphs(text)); });
}
