#include "schedule/steps/json_value.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "ir/formats/json_nesting.h"
#include "schedule/analysis/tree.h"

namespace tirproof::detail::sched {
namespace {

using SortedJson = nlohmann::json;  // TVM's traces, unlike our records, have their keys sorted

Value from_json(const SortedJson& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  const bool too_large =
      json.is_number_unsigned() && json.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max();
  if (json.is_number_float() || too_large) return json.get<double>();
  if (json.is_number()) return json.get<std::int64_t>();
  if (json.is_array()) {
    Value::List items;
    for (const SortedJson& item : json) items.push_back(from_json(item));
    return items;
  }
  if (!json.is_object()) return {};
  Value::Dict entries;
  for (const auto& [key, item] : json.get_ref<const SortedJson::object_t&>())
    entries.emplace_back(key, from_json(item));
  return entries;
}

SortedJson to_json(const Value& value) {
  if (const auto* flag = value.as<bool>()) return *flag;
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* text = value.as<std::string>()) return *text;
  SortedJson json;
  if (const auto* list = value.as<Value::List>()) {
    json = SortedJson::array();
    for (const Value& item : *list) json.push_back(to_json(item));
  } else if (const auto* dict = value.as<Value::Dict>()) {
    json = SortedJson::object();
    for (const auto& [key, item] : *dict) json[key] = to_json(item);
  }
  return json;
}

}  // namespace

Value parse_json(std::string_view text) {
  require_shallow_json(text);
  try {
    return from_json(SortedJson::parse(text));
  } catch (const SortedJson::parse_error& error) {
    refuse("this is not valid JSON: it {} at byte {}",
           error.byte > text.size() ? "is cut short" : "goes wrong", error.byte);
  } catch (const SortedJson::exception&) {
    refuse("this is not valid JSON: a number is out of range");
  }
}

bool is_json(std::string_view text) { return SortedJson::accept(text); }

std::string print_json(const Value& value) {
  return to_json(value).dump(-1, ' ', false, SortedJson::error_handler_t::replace);
}

}  // namespace tirproof::detail::sched
