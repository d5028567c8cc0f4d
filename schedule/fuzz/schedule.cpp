// Runs a schedule file, which is all that follows the line `# schedule`, on the program before that line.
#include "ir/formats/fuzzing.h"
#include "schedule/trace.h"

using namespace tirproof;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size, [](std::string_view text) {
    const std::size_t split = text.find("\n# schedule\n");
    if (split == std::string_view::npos) return;
    Schedule schedule(read_tvmscript(text.substr(0, split)));
    apply_script(schedule, source_from_text(text.substr(split)));
    detail::fuzzing::print_all(schedule.module());
  });
}
