#include "support/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "support/text.h"

namespace tirproof::detail {
namespace {

// pugixml writes whatever it is given, also what XML forbids.
std::string allowed_in_xml(std::string_view text) {
  std::string allowed;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = next_character(text, at);
    const bool forbidden = (code < ' ' && code != '\n' && code != '\t') || code == 0xFFFE || code == 0xFFFF;
    append_character(allowed, forbidden ? U'\uFFFD' : code);
  }
  return allowed;
}

}  // namespace

std::string escape_markup(std::string_view text) {
  pugi::xml_document document;
  document.append_child(pugi::node_pcdata).set_value(allowed_in_xml(text).c_str());
  std::ostringstream escaped;
  document.print(escaped, "", pugi::format_raw);
  return escaped.str();
}

std::string junit_xml(std::string_view suite, const std::vector<JunitCase>& cases) {
  using Status = JunitCase::Status;
  const auto set = [](pugi::xml_node node, const char* key, const auto& value) {
    node.append_attribute(key) = allowed_in_xml(fmt::to_string(value)).c_str();
  };
  pugi::xml_document document;
  const pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set(declaration, "version", "1.0");
  set(declaration, "encoding", "UTF-8");
  pugi::xml_node root = document.append_child("testsuite");
  set(root, "name", suite);
  set(root, "tests", cases.size());
  set(root, "failures", std::ranges::count(cases, Status::Failed, &JunitCase::status));
  set(root, "errors", std::ranges::count(cases, Status::Error, &JunitCase::status));
  for (const JunitCase& test : cases) {
    pugi::xml_node node = root.append_child("testcase");
    set(node, "classname", suite);
    set(node, "name", test.name);
    set(node, "time", fmt::format("{:.4f}", test.seconds));
    if (test.status == Status::Passed) continue;
    const pugi::xml_node problem = node.append_child(test.status == Status::Failed ? "failure" : "error");
    set(problem, "message", test.details.substr(0, test.details.find('\n')));
    problem.text() = allowed_in_xml(test.details).c_str();
  }
  std::ostringstream xml;
  document.save(xml, "  ");
  return xml.str();
}

}  // namespace tirproof::detail
