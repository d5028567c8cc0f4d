#include "support/text.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/diff.h"
#include "support/error.h"
#include "support/files.h"
#include "support/json.h"
#include "support/junit.h"

namespace tirproof::detail {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Text, IsTheSameInEachEncoding) {
  for (const std::string& bytes :
       {"é中😀\n"s, "\xEF\xBB\xBFé中😀\n"s, "\xFF\xFE\xE9\0\x2D\x4E\x3D\xD8\0\xDE\n\0"s,
        "\xFE\xFF\0\xE9\x4E\x2D\xD8\x3D\xDE\0\0\n"s})
    EXPECT_EQ(decode_text(bytes), "é中😀\n");
  EXPECT_EQ(decode_text(""), "");
}

TEST(Text, KeepsStrayBytesApartAndLosesNoLineEnd) {
  EXPECT_EQ(decode_text("# caf\xE9\n'\xE8' é"), "# caf\\xE9\n'\\xE8' é");
}

TEST(Diff, IgnoresIndentationAndElidesTheRest) {
  EXPECT_EQ(unified_diff("a\nb\nc\nd\ne\nf\ng\nh\n", "x\n a\n b\n c\n d\n e\n f\n g\n"),
            "+ x\n   a\n   b\n  ...\n   f\n   g\n- h\n");
}

TEST(Diff, IsShortestAndRemovesBeforeItAdds) {
  EXPECT_EQ(unified_diff("a\nb\nc\na\nb\nb\na\n", "c\nb\na\nb\na\nc\n"),
            "- a\n- b\n  c\n+ b\n  a\n  b\n- b\n  a\n+ c\n");
  EXPECT_EQ(unified_diff("a\nb\n", "c\nd\n"), "- a\n- b\n+ c\n+ d\n");
  EXPECT_EQ(unified_diff("", "a\n"), "+ a\n");
  EXPECT_EQ(unified_diff("a\n", ""), "- a\n");
  EXPECT_EQ(unified_diff("a\n", "a\n"), "");
}

TEST(Markup, IsWellFormedForAnyBytes) {
  EXPECT_EQ(escape_markup("<a>&caf\xE9\x01"), "&lt;a&gt;&amp;caf\uFFFD\uFFFD");
  EXPECT_THAT(junit_xml("s", {{.name = "\"caf\xE9"}}), HasSubstr("name=\"&quot;caf\uFFFD\""));
}

TEST(Records, AreReadAsTheyAreLaidOut) {
  const std::string line = json_line(make_record({{"n", 1}}));
  EXPECT_EQ(line, R"({"format":1,"n":1})");
  std::vector<std::string> places;
  const auto note = [&](Json&, const std::string& place) { places.push_back(place); };
  EXPECT_EQ(each_record("f", line + "\r\n\n{\n \"format\": 1\n}\n{\"form", note), "f:6");
  EXPECT_THAT(places, testing::ElementsAre("f:1", "f:3"));
  EXPECT_THAT([&] { each_record("f", line + "\n{\"format\": 2}\n", note); },
              ThrowsMessage<InputError>(HasSubstr("f:2: format 2 is not known")));
}

TEST(Records, TheFirstIsKnownThoughItIsCutShort) {
  const TemporaryFolder folder;
  const auto first_of = [&](std::string_view text) {
    write_file(folder.path() / "f", text);
    return json_line(first_record(folder.path() / "f"));
  };
  EXPECT_EQ(first_of(R"({"format":1,"kind":"sweep","settings":{"kind":"x","se)"),
            R"({"format":1,"kind":"sweep"})");
  EXPECT_EQ(first_of(R"({"kind":"sweep"})"), "{}");
}

}  // namespace
}  // namespace tirproof::detail
