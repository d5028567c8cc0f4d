// Reads a database of two lines, a record and its workload, and replays the record. A lone line is read as a
// node graph, since few changes to base64 leave JSON.
#include "schedule/database.h"
#include "ir/formats/fuzzing.h"
#include "ir/formats/tvm_json.h"

using namespace tirproof;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size, [](std::string_view text) {
    const std::size_t split = text.find('\n');
    if (split == std::string_view::npos) return detail::fuzzing::print_all(read_tvm_module(text));
    const Database database(source_from_text(text.substr(split + 1)),
                            source_from_text(text.substr(0, split)));
    for (const int line : database.lines()) database.record(line).replay();
  });
}
