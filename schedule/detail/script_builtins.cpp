// The functions that Python has built in, and the methods of its lists, dicts and strings.
#include <algorithm>
#include <cmath>

#include "schedule/detail/script.h"

namespace tirproof::detail::sched {
namespace {

using Objects = std::vector<Object>;
using Integers = std::vector<std::int64_t>;

std::optional<Integers> integers_in(const Objects& objects) {
  Integers integers;
  for (const Object& object : objects) {
    if (!object.integer()) return std::nullopt;
    integers.push_back(*object.integer());
  }
  return integers;
}

std::optional<Object> make_range(const Integers& given) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 60;
  if (given.empty() || given.size() > 3 ||
      std::ranges::any_of(given, [](auto it) { return it < -kLargest || it > kLargest; }))
    return std::nullopt;
  const std::int64_t stop = given[given.size() == 1 ? 0 : 1];
  const std::int64_t step = given.size() == 3 ? given[2] : 1;
  if (step == 0) return std::nullopt;
  Objects items;
  for (std::int64_t i = given.size() == 1 ? 0 : given[0]; step > 0 ? i < stop : i > stop; i += step) {
    if (items.size() == kMaxInstructions) return std::nullopt;
    items.push_back({Value(i)});
  }
  return Object::list(std::move(items));
}

std::optional<Object> zipped(const Objects& lists) {
  if (lists.empty() || std::ranges::count(lists, nullptr, &Object::items) != 0) return std::nullopt;
  Objects rows;
  for (std::size_t i = 0;
       std::ranges::all_of(lists, [&](const Object& it) { return i < it.items()->size(); }); ++i) {
    Objects row;
    for (const Object& list : lists) row.push_back((*list.items())[i]);
    rows.push_back(Object::list(std::move(row)));
  }
  return Object::list(std::move(rows));
}

std::optional<Object> enumerated(const Object& list, std::optional<std::int64_t> start) {
  if (list.items() == nullptr || !start || *start > INT32_MAX) return std::nullopt;
  const auto counts = make_range({*start, *start + std::ssize(*list.items())});
  return counts ? zipped({*counts, list}) : std::nullopt;
}

std::optional<Object> call_on_list(std::string_view name, const Objects& items) {
  if (name == "len") return Object{Value(static_cast<std::int64_t>(items.size()))};
  if (name == "list" || name == "tuple") return Object::list(items);
  if (name == "reversed") return Object::list({items.rbegin(), items.rend()});
  return std::nullopt;
}

std::optional<Object> call_on_number(std::string_view name, const Object& object) {
  if (name == "float" && object.text() != nullptr && is_one_of(*object.text(), {"inf", "-inf", "nan"}))
    return Object{Value(std::stod(*object.text()))};
  const std::optional<double> real = object.real();
  if (!real) return std::nullopt;
  if (name == "float") return Object{Value(*real)};
  if (name == "str" && object.plain_text()) return Object{Value(*object.plain_text())};
  if (std::abs(*real) > 0x1p53 || std::isnan(*real)) return std::nullopt;
  if (name == "abs" && object.integer()) return Object{Value(std::abs(*object.integer()))};
  if (!is_one_of(name, {"int", "math.ceil", "math.floor"})) return std::nullopt;
  const double whole = name == "int" ? *real : name == "math.ceil" ? std::ceil(*real) : std::floor(*real);
  return Object{Value(static_cast<std::int64_t>(whole))};
}

}  // namespace

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

std::optional<Object> Script::call_builtin(const Node& call, const Arguments& arguments) {
  const std::string name = python::dotted_name(call[0]);
  Objects given = arguments.positional;
  std::ranges::transform(given, given.begin(), &Object::iterated);
  if (name == "dict" && given.empty()) {
    const Object dict = Object::dict();
    for (const auto& [key, item] : arguments.keywords) set_entry(call, dict, {Value(key)}, item);
    return dict;
  }
  for (const auto& [keyword, item] : arguments.keywords) {
    if (name != "enumerate" || keyword != "start") return std::nullopt;
    given.push_back(item);
  }
  if (given.empty()) return std::nullopt;
  const Objects* only_list = given.size() == 1 ? given[0].items() : nullptr;
  std::optional<Object> result;
  if (name == "zip") {
    result = zipped(given);
  } else if (name == "enumerate") {
    result = enumerated(given[0], given.size() == 1 ? 0 : given[1].integer());
  } else if (name == "divmod" && given.size() == 2) {
    result = Object::list({binary(call, "//", given[0], given[1]), binary(call, "%", given[0], given[1])});
  } else if (is_one_of(name, {"sum", "math.prod"}) && only_list != nullptr) {
    result = Object{Value(name == "sum" ? 0 : 1)};
    for (const Object& item : *only_list) result = binary(call, name == "sum" ? "+" : "*", *result, item);
  } else if (is_one_of(name, {"range", "min", "max"})) {
    const auto integers = integers_in(only_list != nullptr && name != "range" ? *only_list : given);
    if (!integers || integers->empty()) return std::nullopt;
    result = name == "range"
                 ? make_range(*integers)
                 : Object{Value(name == "min" ? std::ranges::min(*integers) : std::ranges::max(*integers))};
  } else if (given.size() == 1) {
    result = only_list != nullptr ? call_on_list(name, *only_list) : call_on_number(name, given[0]);
  }
  if (!result) return std::nullopt;
  return name == "tuple" ? snapshot(call, *result).as_tuple() : snapshot(call, *result);
}

Object Script::call_list_method(const Node& call, const Items& list, const Arguments& arguments) {
  const std::string_view name = call[0].text;
  Objects& items = *list.list;
  const Objects given = *snapshot(call, Object::list(arguments.positional)).items();
  const std::int64_t size = std::ssize(items);
  const std::int64_t index = given.empty() ? -1 : given[0].integer().value_or(size);
  const std::int64_t at = index < 0 ? index + size : index;
  spend(call, name == "append" ? 1 : items.size());
  if (name == "append" && given.size() == 1) {
    items.push_back(given[0]);
  } else if (name == "extend" && given.size() == 1 && given[0].items() != nullptr) {
    items.insert(items.end(), given[0].items()->begin(), given[0].items()->end());
  } else if (name == "insert" && given.size() == 2 && given[0].integer()) {
    items.insert(items.begin() + std::clamp<std::int64_t>(at, 0, size), given[1]);
  } else if (name == "reverse") {
    std::ranges::reverse(items);
  } else if (name == "pop" && at >= 0 && at < size) {
    Object popped = items[static_cast<std::size_t>(at)];
    items.erase(items.begin() + at);
    return popped;
  } else if (name == "copy") {
    return Object::list(items);
  } else {
    if (!is_one_of(name, {"index", "count"})) std::ranges::fill(items, unsupported(call));
    return unsupported(call);
  }
  return {};
}

Object Script::call_dict_method(const Node& call, const Object& dict, const Arguments& arguments) {
  const std::string_view name = call[0].text;
  const Objects& given = arguments.positional;
  if (name == "get" && !given.empty() && given[0].plain_text()) {
    const Object* found = find_entry(call, dict, given[0]);
    return found != nullptr ? *found : given.size() > 1 ? given[1] : Object{};
  }
  const Entries& entries = *dict.as<Entries>();
  if (is_one_of(name, {"keys", "values"}))
    return snapshot(call, {name == "keys" ? entries.keys : entries.values});
  if (name == "items") return snapshot(call, *zipped({{entries.keys}, {entries.values}}));
  // Any other method may change it.
  set_entry(call, dict, unsupported(call), {});
  return unsupported(call);
}

// `"a{}".format(1)` and `"a%d" % 1`, where the `holes` are "{}", or "%d" and "%s".
Object Script::fill_in(const Node& node, std::string_view pattern,
                       std::initializer_list<std::string_view> holes, const Objects& values) {
  std::string text;
  auto next = values.begin();
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != holes.begin()->front()) {
      text += pattern[at];
      continue;
    }
    if (!is_one_of(pattern.substr(at++, 2), holes) || next == values.end() || !next->plain_text())
      return unsupported(node);
    spend(node, next->plain_text()->size());
    text += *next++->plain_text();
  }
  return {Value(std::move(text))};
}

Object* Script::find_entry(const Node& user, const Object& dict, const Object& key) {
  const Entries& entries = *dict.as<Entries>();
  const Objects& keys = *entries.keys.list;
  spend(user, keys.size());
  // The latest first, and an unknown key may be any.
  for (std::size_t i = keys.size(); i-- > 0;) {
    if (keys[i].as<Unknown>() != nullptr) return &(*entries.keys.list)[i];
    if (keys[i].plain_text() == key.plain_text() && keys[i].integer() == key.integer())
      return &(*entries.values.list)[i];
  }
  return nullptr;
}

void Script::set_entry(const Node& user, const Object& dict, const Object& key, const Object& value) {
  const Entries& entries = *dict.as<Entries>();
  const Object copy = snapshot(user, value);
  Object* found = key.plain_text() ? find_entry(user, dict, key) : nullptr;
  if (found != nullptr && found->as<Unknown>() == nullptr) {
    *found = copy;
    return;
  }
  entries.keys.list->push_back(key.plain_text() ? key : unsupported(user));
  entries.values.list->push_back(copy);
}

}  // namespace tirproof::detail::sched
