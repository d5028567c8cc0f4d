// The methods of lists and dicts.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/formats/evaluator/evaluator.h"
#include "ir/formats/evaluator/operators.h"

namespace tirproof::detail::tvmscript {
namespace {

bool is_ordered(const Value& key) {
  return key.is(Is::Tuple) ? std::ranges::all_of(key.items(), is_ordered)
                           : !key.expr && !std::isnan(key.real);
}

}  // namespace

std::vector<Value> Evaluator::sorted(std::vector<Value> items, Call options) {
  const Value key = options.take("key");
  const bool reverse = truth(options.take("reverse"));
  if (!options.keywords.empty())
    throw Unsupported(fmt::format("sorting with `{}`", options.keywords[0].first));
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value& item : items) {
    keyed.emplace_back(key ? call_value(key, {.args = {item}}) : item, item);
    spend(weigh(keyed.back().first));
    if (!is_ordered(keyed.back().first)) throw Unsupported("sorting what has no order");
  }
  std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
    return truth(operation(reverse ? ">" : "<", a.first, b.first));
  });
  std::ranges::transform(keyed, items.begin(), [](auto& entry) { return std::move(entry.second); });
  return items;
}

Value Evaluator::call_list_method(const Value& list, const Call& call) {
  const std::string& name = call.name;
  const std::vector<Value>& args = call.args;
  const auto is = [&](std::string_view method, std::size_t count) {
    return name == method && args.size() == count && call.keywords.empty();
  };
  for (const Value& argument : args) spend(weigh(argument));
  if (is("append", 1)) {
    change(list).push_back(args[0]);
    return {};
  }
  const std::int64_t size = std::ssize(list.items());
  const auto place = [&](const Value& index) {
    return to_integer(index) + (to_integer(index) < 0 ? size : 0);
  };
  if (!is("pop", 0)) spend(weigh(list));
  if (is("index", 1) || is("count", 1) || is("remove", 1)) {
    const auto matches = [&](const Value& item) { return truth(operation("in", item, Value::of(args))); };
    if (name == "count") return Value::of_int(std::ranges::count_if(list.items(), matches));
    const std::int64_t at = std::ranges::find_if(list.items(), matches) - list.items().begin();
    if (at == size) throw Raised(fmt::format("{} is not in the list", describe(args[0])));
    if (name == "index") return Value::of_int(at);
    change(list).erase(change(list).begin() + at);
  } else if (is("pop", 0) || is("pop", 1)) {
    const std::int64_t at = args.empty() ? size - 1 : place(args[0]);
    if (at < 0 || at >= size) throw Raised(fmt::format("{} has no such item", describe(list)));
    std::vector<Value>& items = change(list);
    Value item = items[static_cast<std::size_t>(at)];
    items.erase(items.begin() + at);
    return item;
  } else if (is("copy", 0) && list.is_mutable()) {
    return make_mutable(collect(list));
  } else if (is("extend", 1) && args[0].is(Is::Iterator)) {
    LoopBudget loop_budget(*this, args[0].node);
    for (const Next next = iterate(args[0]); const auto item = next(); loop_budget.check())
      call_list_method(list, {"append", {*item}});
  } else if (is("extend", 1)) {
    std::vector<Value> more = collect(args[0]);
    std::ranges::move(more, std::back_inserter(change(list)));
  } else if (is("insert", 2)) {
    change(list).insert(change(list).begin() + std::clamp<std::int64_t>(place(args[0]), 0, size), args[1]);
  } else if (is("reverse", 0)) {
    std::ranges::reverse(change(list));
  } else if (is("clear", 0)) {
    change(list).clear();
  } else if (name == "sort" && args.empty()) {
    // As in CPython, the list is empty while it is sorted.
    std::vector<Value> items = collect(list);
    change(list).clear();
    try {
      items = sorted(items, call);
    } catch (const Error&) {
      list.parts->values = std::move(items);
      throw;
    }
    change(list) = std::move(items);
  } else {
    throw Unsupported(fmt::format("a list's `.{}()`", name));
  }
  return {};
}

void Evaluator::update(const Value& dict, const Call& call) {
  if (call.args.size() > 1) throw Raised("a dict is filled from one argument");
  for (const Value& source : call.args) {
    const Next next = iterate(source.is(Is::Dict) ? call_dict_method(source, {"items"}) : source);
    for (LoopBudget loop_budget(*this, source.node); const auto item = next(); loop_budget.check()) {
      const std::vector<Value> pair = collect(*item);
      if (pair.size() != 2) throw Raised("a dict is filled from pairs");
      set_item(dict, pair[0], pair[1]);
    }
  }
  for (const auto& [keyword, value] : call.keywords) set_item(dict, Value::of_text(keyword), value);
}

Value Evaluator::call_dict_method(const Value& dict, const Call& call) {
  const std::string& name = call.name;
  const std::vector<Value>& args = call.args;
  if (name == "update") {
    update(dict, call);
    return {};
  }
  if (args.empty() && call.keywords.empty()) {
    if (name == "keys" || name == "values" || name == "items") {
      Value view = Value::of({dict}, Is::Iterator);
      view.parts->form = name == "keys" ? Form::Keys : name == "values" ? Form::Values : Form::Items;
      return view;
    }
    spend(weigh(dict));
    if (name == "copy") return make_mutable({dict.items().begin(), dict.items().end()}, Is::Dict);
  }
  if ((name != "get" && name != "setdefault" && name != "pop") || args.empty() || args.size() > 2 ||
      !call.keywords.empty()) {
    throw Unsupported(fmt::format("a dict's `.{}()`", name));
  }
  const auto place = find_key(dict, args[0]);
  Value item = place ? dict.items()[*place + 1] : args.size() == 2 ? args[1] : Value{};
  spend(weigh(item));
  if (name == "setdefault" && !place) set_item(dict, args[0], item);
  if (name == "pop" && !place && args.size() == 1)
    throw Raised(fmt::format("the dict has no key {}", describe(args[0])));
  if (name == "pop" && place) {
    const auto first = change(dict).begin() + static_cast<std::ptrdiff_t>(*place);
    change(dict).erase(first, first + 2);
  }
  return item;
}

}  // namespace tirproof::detail::tvmscript
