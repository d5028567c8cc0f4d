// Reads a notebook, a page or a script: its own programs, and each of its schedules.
#include "ir/formats/fuzzing.h"
#include "schedule/file_schedules.h"

using namespace tirproof;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return detail::fuzzing::run(data, size, [](std::string_view text) {
    GivenValues given{{{"rows", "64"}, {"lanes", "16"}}};
    for (const detail::FileSchedule& each :
         detail::read_schedules(source_from_text(text), {.given = &given})) {
      if (!each.obstacle) detail::fuzzing::print_all(each.schedule.value().module());
    }
  });
}
