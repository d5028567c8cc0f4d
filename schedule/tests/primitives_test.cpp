// The examples of docs/primitives.md, and what each primitive refuses.
#include <sstream>

#include "ir/core/detail/files.h"
#include "schedule/tests/support.h"

namespace tirproof::test {
namespace {

using testing::HasSubstr;

// The module first, and then the scripts.
std::vector<std::string> documented_code() {
  constexpr std::string_view kOpening = "```python\n";
  const std::string page = detail::read_file("docs/primitives.md");
  std::vector<std::string> blocks;
  for (std::size_t start = 0; (start = page.find(kOpening, start)) != std::string::npos;) {
    start += kOpening.size();
    blocks.push_back(page.substr(start, page.find("```", start) - start));
  }
  return blocks;
}

TEST(Documentation, EachExampleGivesTheLinesItShowsAndIsProved) {
  const std::vector<std::string> code = documented_code();
  for (const std::string& script : std::span(code).subspan(1)) {
    SCOPED_TRACE(script);
    const Schedule schedule = scheduled(code[0], script);
    const std::string printed = print_tvmscript(schedule.function());
    std::istringstream lines(script);
    std::size_t position = 0;
    for (std::string line; std::getline(lines, line) && position != std::string::npos;) {
      if (line.starts_with("#>")) position = printed.find(line.substr(2) + "\n", position + 1);
      EXPECT_NE(position, std::string::npos) << line << "\nis not next in\n" << printed;
    }
    EXPECT_NE(position, 0U);
    EXPECT_TRUE(is_proved(schedule));
    for (const std::string& trace : {print_trace(schedule), print_trace_json(schedule)})
      EXPECT_EQ(print_tvmscript(scheduled(code[0], trace).module()), print_tvmscript(schedule.module()))
          << trace;
  }
}

TEST(Documentation, ShowsEveryPrimitive) {
  const std::string pages = detail::read_file("docs/primitives.md") + detail::read_file("docs/intrinsics.md");
  for (const std::string& name : Schedule::primitives()) EXPECT_THAT(pages, HasSubstr("sch." + name + "("));
}

}  // namespace
}  // namespace tirproof::test
