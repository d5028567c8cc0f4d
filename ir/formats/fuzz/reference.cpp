// Reads NumPy references, for a partner with a symbolic size.
#include "ir/formats/fuzzing.h"
#include "ir/formats/numpy_reference.h"

using namespace tirproof;

constexpr std::string_view kPartner = R"(
@T.prim_func
def main(a: T.Buffer(("n", 4), "float32"), b: T.Buffer((4, 4), "float32"), ids: T.Buffer((4,), "int32"),
         out: T.Buffer(("n", 4), "float32")):
    pass
)";

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size, [](std::string_view text) {
    static const Module partner = read_tvmscript(kPartner);
    const Source source = source_from_text(text);
    if (is_numpy_reference(source)) detail::fuzzing::print_all(read_reference(source, partner));
  });
}
