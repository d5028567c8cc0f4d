#include "ir/formats/evaluator/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace tirproof::detail::tvmscript {
namespace {

// A character is a byte only in ASCII.
void require_ascii(std::string_view text) {
  if (std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; }))
    throw Unsupported("the characters of a string beyond ASCII");
}

void append(std::string& text, std::string_view more) {
  constexpr std::size_t kLongest = 1 << 16;
  if (text.size() + more.size() > kLongest) throw Unsupported("so long a string");
  text += more;
}

std::string brace_format(std::string_view pattern, const Call& call) {
  std::string text;
  auto next = call.args.begin();
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view pair = pattern.substr(at, 2);
    if (pair[0] != '{' && pair[0] != '}') {
      text += pair[0];
    } else if (pair == "{{" || pair == "}}") {
      text += pattern[++at];
    } else if (pair == "{}" && next != call.args.end()) {
      append(text, format_field(*next++));
      ++at;
    } else {
      throw Unsupported("this format");
    }
  }
  return text;
}

}  // namespace

std::string format_field(const Value& value, std::string_view options) {
  // An integer with parts is a schedule's sample, which prints as its name.
  const bool is_integer = value.is(Is::Int) && !value.parts;
  if (is_integer && (options.empty() || options == ":d")) return describe(value);
  if (options.empty() && value.is(Is::String)) return value.text;
  if (options.empty() && (!value || value.is(Is::Bool))) return describe(value);
  throw Unsupported(fmt::format("the text of {}", describe(value)));
}

std::string percent_format(std::string_view pattern, const Value& values) {
  const auto given = values.is_mutable() ? std::span(&values, 1) : values.as_list();
  std::string text;
  auto next = given.begin();
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      text += pattern[at];
      continue;
    }
    const std::string_view field = pattern.substr(at++, 2);
    if (field != "%%" && ((field != "%s" && field != "%d") || next == given.end()))
      throw Unsupported("this format");
    append(text, field == "%%" ? "%" : format_field(*next++, field == "%d" ? ":d" : ""));
  }
  if (next != given.end()) throw Unsupported("this format");
  return text;
}

Value call_string_method(const std::string& text, const Call& call) {
  const std::string& name = call.name;
  if (name == "format") return Value::of_text(brace_format(text, call));
  if (name == "join" && call.keywords.empty()) {
    std::string whole;
    for (const Value& item : call.args) {
      if (&item != call.args.data()) append(whole, text);
      append(whole, to_text(item));
    }
    return Value::of_text(whole);
  }
  if ((name == "startswith" || name == "endswith") && call.args.size() == 1 && call.args[0].is(Is::String)) {
    const std::string& part = call.args[0].text;
    return Value::of_bool(name == "startswith" ? text.starts_with(part) : text.ends_with(part));
  }
  throw Unsupported(fmt::format("a string's `.{}()`", name));
}

std::vector<Value> characters(const std::string& text) {
  require_ascii(text);
  if (text.size() > python::kMaxHeight) throw Unsupported("the characters of so long a string");
  std::vector<Value> items;
  for (const char c : text) items.push_back(Value::of_text({&c, 1}));
  return items;
}

}  // namespace tirproof::detail::tvmscript
