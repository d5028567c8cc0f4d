// Lists, dicts, iterators and comprehensions.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/evaluator/evaluator.h"
#include "ir/formats/evaluator/operators.h"
#include "ir/formats/evaluator/strings.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::size_t kMostKeys = 2000;

Next count(const std::vector<Value>& bounds) {
  return [at = bounds[0].integer, stop = bounds[1].integer,
          step = bounds[2].integer]() mutable -> std::optional<Value> {
    if (step > 0 ? at >= stop : at <= stop) return std::nullopt;
    const std::int64_t current = at;
    if (__builtin_add_overflow(at, step, &at)) at = stop;
    return Value::of_int(current);
  };
}

Next entries(const Value& dict, Form form) {
  return [dict, form, size = dict.items().size(), at = std::size_t{0}]() mutable -> std::optional<Value> {
    const auto items = dict.items();
    if (items.size() != size) throw Unsupported("a dict that changes in a loop over it");
    if (at == size) return std::nullopt;
    at += 2;
    if (form == Form::Items) return Value::of({items[at - 2], items[at - 1]});
    return items[form == Form::Keys ? at - 2 : at - 1];
  };
}

std::size_t place_in(const Value& list, const Value& key, std::size_t length) {
  if (key.expr && !key.expr.as_int()) throw Unsupported("a Python list indexed by a variable");
  const std::int64_t place = to_integer(key);
  const auto size = static_cast<std::int64_t>(length);
  if (place < -size || place >= size)
    throw Raised(fmt::format("index {} is outside {}", place, describe(list)));
  return static_cast<std::size_t>(place < 0 ? place + size : place);
}

bool is_hashable(const Value& key) {
  require_known(key);
  return !key.is_mutable() && std::ranges::all_of(key.items(), is_hashable);
}

}  // namespace

Value Evaluator::make_mutable(std::vector<Value> items, Is kind) {
  Value value = Value::of(std::move(items), kind);
  value.parts->form = Form::Mutable;
  value.parts->epoch = epoch_;
  changeable_.push_back(value.parts);
  return value;
}

Value Evaluator::make_iterator(std::vector<Value> sources, Next next) {
  Value value = make_mutable(std::move(sources), Is::Iterator);
  value.parts->form = Form::Once;
  value.parts->next = std::move(next);
  return value;
}

// A function's text is evaluated once, whereas it may run any number of times.
void Evaluator::require_own(std::size_t epoch) const {
  if (!runs_file_ && epoch != epoch_)
    throw Unsupported("a change to a Python object from inside the function");
}

std::vector<Value>& Evaluator::change(const Value& container) {
  require_known(container);
  if (!container.is_mutable()) throw Unsupported("a change to a tuple");
  require_own(container.parts->epoch);
  container.parts->used = true;
  return container.parts->values;
}

Next Evaluator::iterate(const Value& value) {
  require_known(value);
  if (value.is(Is::String)) return iterate(Value::of(characters(value.text)));
  if (value.is(Is::Dict)) return entries(value, Form::Keys);
  if (value.is(Is::Tuple)) {
    // A list may grow meanwhile, but an iterator that has ended stays so.
    return [value, at = std::size_t{0}]() mutable -> std::optional<Value> {
      if (at < value.items().size()) return value.items()[at++];
      at = SIZE_MAX;
      return std::nullopt;
    };
  }
  if (!value.is(Is::Iterator)) throw Unsupported(fmt::format("the items of {}", describe(value)));
  const Parts& parts = *value.parts;
  if (parts.form == Form::Range) return count(parts.values);
  if (parts.form != Form::Once) return entries(parts.values[0], parts.form);
  require_own(parts.epoch);
  return [this, value] {
    require_known(value);
    spend(1);
    // It is marked while it runs, so that it cannot run again inside itself.
    if (value.parts->used) throw Unsupported("an iterator that draws on itself");
    const ScopedValue running(value.parts->used, true);
    const ScopedValue deeper(depth_, depth_ + 1);
    return value.parts->next();
  };
}

std::vector<Value> Evaluator::collect(const Value& value) {
  if (value.is(Is::Tuple)) {
    spend(weigh(value));
    return {value.items().begin(), value.items().end()};
  }
  std::vector<Value> items;
  LoopBudget loop_budget(*this, value.node);
  const Next next = iterate(value);
  while (auto item = next()) {
    spend(weigh(*item));
    loop_budget.check();
    items.push_back(*std::move(item));
  }
  return items;
}

Value Evaluator::sequence(const Node& node) {
  if (node.is(Kind::Comprehension)) return comprehension(node);
  std::vector<Value> items;
  items.reserve(node.size());
  for (const Node& item : node) {
    if (item.is(Kind::Starred)) {
      std::ranges::move(collect(evaluate(item.value())), std::back_inserter(items));
    } else {
      items.push_back(evaluate(item));
    }
  }
  return node.is(Kind::List) ? make_mutable(std::move(items)) : Value::of(std::move(items));
}

// Every comprehension is a generator first. Its first iterable is evaluated at once, outside its scope, and
// the rest as its items are asked for.
Value Evaluator::comprehension(const Node& node) {
  if (node.text == "set") throw Unsupported("a set");
  if (node.text == "generator" && !plain_ && may_be_current_) {
    for (const Node& clause : node.clauses()) {
      if (python::any_node(clause.target(),
                           [&](const Node& name) { return name.is(Kind::Name) && find(name.text); }))
        throw Unsupported("a generator whose variable hides another, which TVM would read instead,");
    }
  }
  const Value source = evaluate(node.clauses().front().iterable());
  std::vector<Next> loops{iterate(source)};
  Scope* const own = [&] {
    const Frame frame(*this, closure_scope(), &node);
    return scope_;
  }();
  const auto next = [this, &node, own, loops,
                     loop_budget = std::optional<LoopBudget>()]() mutable -> std::optional<Value> {
    const ScopedValue inside(scope_, own);
    const ScopedValue plain(plain_, true);
    const std::size_t first_operand = operands_.size();
    if (!loop_budget) loop_budget.emplace(*this, &node);
    while (!loops.empty()) {
      operands_.resize(first_operand);
      loop_budget->check();
      const Node& clause = node.clauses()[loops.size() - 1];
      const auto item = loops.back()();
      if (!item) {
        loops.pop_back();
        continue;
      }
      bind_target(clause.target(), *item);
      if (!std::ranges::all_of(clause.conditions(), [&](const Node& test) { return holds(evaluate(test)); }))
        continue;
      if (&clause != &node.clauses().back()) {
        loops.push_back(iterate(evaluate(node.clauses()[loops.size()].iterable())));
        continue;
      }
      const Node& written = node.element();
      Value element = written.is(Kind::Pair) ? Value::of({evaluate(written.key()), evaluate(written.value())})
                                             : evaluate(written);
      operands_.resize(first_operand);
      return element;
    }
    return std::nullopt;
  };
  Value generator = make_iterator({source}, next);
  generator.node = &node;
  generator.scope = own;
  if (node.text == "generator") return generator;
  std::vector<Value> items = collect(generator);
  if (node.text == "list") return make_mutable(std::move(items));
  Value dict = make_mutable({}, Is::Dict);
  update(dict, {.args = {Value::of(std::move(items))}});
  return dict;
}

Value Evaluator::dictionary(const Node& node) {
  std::vector<Value> pairs;
  for (const Node& pair : node) {
    if (pair.is(Kind::Pair)) {
      pairs.push_back(Value::of({evaluate(pair.key()), evaluate(pair.value())}));
      continue;
    }
    const Value other = evaluate(pair.value());
    if (!other.is(Is::Dict)) throw Unsupported(fmt::format("`**` on {}", describe(other)));
    std::ranges::move(collect(call_dict_method(other, {"items"})), std::back_inserter(pairs));
  }
  Value dict = make_mutable({}, Is::Dict);
  for (const Value& pair : pairs) set_item(dict, pair.items()[0], pair.items()[1]);
  dict.parts->used = false;
  return dict;
}

std::optional<std::size_t> Evaluator::find_key(const Value& dict, const Value& key) {
  const auto items = dict.items();
  spend(weigh(key) * (1 + items.size() / 32));
  if (!is_hashable(key)) throw Raised(fmt::format("{} cannot be a key", describe(key)));
  for (std::size_t i = 0; i < items.size(); i += 2) {
    if (same_value(items[i], key)) return i;
  }
  return std::nullopt;
}

void Evaluator::set_item(const Value& container, const Value& key, const Value& value) {
  if (!container.is_mutable())
    throw Unsupported(fmt::format("an assignment to an item of {}", describe(container)));
  spend(weigh(value));
  std::vector<Value>& items = change(container);
  if (container.is(Is::Tuple)) {
    items[place_in(container, key, items.size())] = value;
  } else if (const auto place = find_key(container, key)) {
    items[*place + 1] = value;
  } else {
    if (items.size() == 2 * kMostKeys) throw Unsupported("so large a dict");
    items.insert(items.end(), {key, value});
  }
}

Value Evaluator::slice(const Value& base, const Node& bounds) {
  const auto given = [&](const Node& node) {
    const Value bound = node ? evaluate(node) : Value{};
    return bound ? std::optional(to_integer(bound)) : std::nullopt;
  };
  const auto from = given(bounds.start()), to = given(bounds.stop()), by = given(bounds.step());
  if (!base.is(Is::Tuple) && !base.is(Is::String))
    throw Unsupported(fmt::format("a slice of {}", describe(base)));
  const std::vector<Value> items = collect(base);
  const std::int64_t size = std::ssize(items);
  const std::int64_t step = std::clamp(by.value_or(1), -size - 1, size + 1);
  if (step == 0) throw Raised("a slice's step cannot be 0");
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = size + lowest;
  const auto end = [&](std::optional<std::int64_t> place, std::int64_t otherwise) {
    return place ? std::clamp(*place < 0 ? *place + size : *place, lowest, highest) : otherwise;
  };
  const std::int64_t stop = end(to, step > 0 ? highest : lowest);
  Call picked{"join"};
  for (std::int64_t i = end(from, step > 0 ? lowest : highest); step > 0 ? i < stop : i > stop; i += step)
    picked.args.push_back(items[static_cast<std::size_t>(i)]);
  if (base.is(Is::String)) return call_string_method("", picked);
  return base.is_mutable() ? make_mutable(std::move(picked.args)) : Value::of(std::move(picked.args));
}

Value Evaluator::item_of(const Value& base, const Node& index) {
  if (index.is(Kind::Slice)) return slice(base, index);
  const Value key = evaluate(index);
  Value item;
  if (base.is(Is::Dict)) {
    const auto place = find_key(base, key);
    if (!place)
      throw Raised(fmt::format("the dict has no key {}", key.is(Is::String) && index.is(Kind::String)
                                                             ? std::string(index.source)
                                                             : describe(key)));
    item = base.items()[*place + 1];
  } else if (base.is(Is::Tuple)) {
    item = base.items()[place_in(base, key, base.items().size())];
  } else if (base.is(Is::String) || (base.is(Is::Iterator) && base.parts->form == Form::Range)) {
    const std::vector<Value> items = collect(base);
    item = items[place_in(base, key, items.size())];
  } else {
    require_known(base);
    throw InputError(fmt::format("{} cannot be indexed", describe(base)));
  }
  if (item.expr) spend(weigh(item));
  return item;
}

}  // namespace tirproof::detail::tvmscript
