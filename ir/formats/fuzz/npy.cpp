// Reads .npy files. What is read must come back the same from being written.
#include "ir/formats/npy.h"

#include "ir/formats/fuzzing.h"

using namespace tirproof;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size, [](std::string_view text) {
    const Tensor tensor = decode_npy(text);
    if (decode_npy(encode_npy(tensor)) != tensor) throw InternalError("the array changed");
  });
}
