#include "support/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/json.h"

namespace tirproof::detail {

std::string escape_markup(std::string_view text) {
  std::string valid = Json::parse(json_line(text));
  for (const std::string_view forbidden : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = valid.find(forbidden, at)) != std::string::npos;)
      valid.replace(at, forbidden.size(), "\uFFFD");
  }
  std::string escaped;
  for (const char c : valid) {
    switch (c) {
    case '&': escaped += "&amp;"; break;
    case '<': escaped += "&lt;"; break;
    case '>': escaped += "&gt;"; break;
    case '"': escaped += "&quot;"; break;
    case '\'': escaped += "&#39;"; break;
    default:
      if (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t') {
        escaped += "\uFFFD";
      } else {
        escaped += c;
      }
    }
  }
  return escaped;
}

std::string junit_xml(std::string_view suite, const std::vector<JunitCase>& cases) {
  using Status = JunitCase::Status;
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" "
      "errors=\"{}\">\n",
      escape_markup(suite), cases.size(), std::ranges::count(cases, Status::Failed, &JunitCase::status),
      std::ranges::count(cases, Status::Error, &JunitCase::status));
  for (const JunitCase& test : cases) {
    xml += fmt::format(R"(  <testcase classname="{}" name="{}" time="{:.4f}")", escape_markup(suite),
                       escape_markup(test.name), test.seconds);
    if (test.status == Status::Passed) {
      xml += "/>\n";
      continue;
    }
    xml += fmt::format(
        "><{0} message=\"{1}\">{2}</{0}></testcase>\n", test.status == Status::Failed ? "failure" : "error",
        escape_markup(test.details.substr(0, test.details.find('\n'))), escape_markup(test.details));
  }
  return xml + "</testsuite>\n";
}

}  // namespace tirproof::detail
