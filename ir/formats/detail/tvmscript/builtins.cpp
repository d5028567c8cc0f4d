// The pure functions of Python itself.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/formats/detail/tvmscript/evaluator.h"
#include "ir/formats/detail/tvmscript/operators.h"

namespace tirproof::detail::tvmscript {
namespace {

Value whole_number(double value) {
  if (!(std::abs(value) < 0x1p63)) throw InputError(fmt::format("{} is not an integer of 64 bits", value));
  return Value::of_int(static_cast<std::int64_t>(value));
}

std::optional<Value> of_constant(std::string_view name, const Value& value) {
  if (name == "float" && value.is(Is::String)) {
    double real = 0;
    const char* end = value.text.data() + value.text.size();
    if (std::from_chars(value.text.data() + value.text.starts_with('+'), end, real).ptr != end) {
      throw InputError(fmt::format("{} is not a number", describe(value)));
    }
    return Value::of_real(real);
  }
  if (name == "str" && (value.is(Is::Int) || value.is(Is::String))) {
    return value.is(Is::Int) ? Value::of_text(describe(value)) : value;
  }
  if (name == "int" && value.expr.as_int()) return Value::of_int(value.expr.int_value());
  if (!value.is_number()) return std::nullopt;
  const double x = value.number();
  if (name == "float") return Value::of_real(x);
  if (name == "bool") return Value::of_bool(x != 0);
  if (name == "abs") return x < 0 ? python_operation("-", Value::of_int(0), value) : value;
  if (name == "int") return value.is(Is::Float) ? whole_number(x) : Value::of_int(value.integer);
  if (name == "round") return whole_number(std::nearbyint(x));
  if (name == "math.floor") return whole_number(std::floor(x));
  if (name == "math.ceil") return whole_number(std::ceil(x));
  if (name == "math.sqrt") return Value::of_real(std::sqrt(x));
  if (name == "math.exp") return Value::of_real(std::exp(x));
  if (name == "math.log") return Value::of_real(std::log(x));
  if (name == "math.log2") return Value::of_real(std::log2(x));
  return std::nullopt;
}

std::span<const Value> list_of(const Value& value, std::string_view function) {
  if (!value.is(Is::Tuple)) throw Unsupported(fmt::format("{}() of {}", function, describe(value)));
  return value.items();
}

std::optional<Value> of_list(std::string_view name, const Value& list) {
  if (name == "len" && list.is(Is::String)) return Value::of_int(std::ssize(list.text));
  if (name == "len") return Value::of_int(std::ssize(list_of(list, name)));
  if (name != "list" && name != "tuple" && name != "reversed" && name != "enumerate") return std::nullopt;
  std::vector<Value> items;
  for (const Value& item : list_of(list, name)) {
    items.push_back(name == "enumerate" ? Value::of({Value::of_int(std::ssize(items)), item}) : item);
  }
  if (name == "reversed") std::ranges::reverse(items);
  return Value::of(std::move(items));
}

Value zipped(const Call& call) {
  std::vector<Value> rows;
  const auto has_next = [&](const Value& list) { return rows.size() < list_of(list, "zip").size(); };
  while (std::ranges::all_of(call.args, has_next)) {
    std::vector<Value> row;
    for (const Value& list : call.args) row.push_back(list.items()[rows.size()]);
    rows.push_back(Value::of(std::move(row)));
  }
  return Value::of(std::move(rows));
}

Value range_of(Evaluator& evaluator, const Call& call) {
  const auto bounds = call.match({"start", "stop", "step"}, 1);
  const auto is_symbolic = [](const Value& bound) { return bound.expr && !bound.expr.as_int(); };
  if (std::ranges::any_of(bounds, is_symbolic)) throw Unsupported("a list as long as a variable");
  const std::int64_t stop = to_integer(bounds[bounds[1] ? 1 : 0]);
  const std::int64_t step = bounds[2] ? to_integer(bounds[2]) : 1;
  if (step == 0) throw InputError("the step of a range cannot be 0");
  std::vector<Value> items;
  for (std::int64_t at = bounds[1] ? to_integer(bounds[0]) : 0; step > 0 ? at < stop : at > stop;) {
    if (items.size() >= python::kMaxHeight) throw Unsupported("so long a list");
    evaluator.spend(1);
    items.push_back(Value::of_int(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return Value::of(std::move(items));
}

}  // namespace

std::optional<Value> Evaluator::call_builtin(const Call& call) {
  const std::string& name = call.name;
  if (name.starts_with("T.") || !call.keywords.empty() || call.args.empty()) return std::nullopt;
  const Value& first = call.args[0];
  if (name == "range") return range_of(*this, call);
  if (name == "zip") return zipped(call);
  if (name == "min" || name == "max" || name == "sum" || name == "math.prod") {
    const bool extreme = name == "min" || name == "max";
    const auto items = extreme && call.args.size() > 1 ? std::span(call.args) : list_of(first, name);
    if (items.size() > python::kMaxNesting) throw Unsupported(fmt::format("{}() of so long a list", name));
    if (extreme && items.empty()) throw InputError(fmt::format("{}() of nothing", name));
    Value result = extreme ? items[0] : call.args.size() > 1 ? call.args[1] : Value::of_int(name != "sum");
    for (const Value& item : items.subspan(extreme ? 1 : 0)) {
      if (!extreme) {
        result = operation(name == "sum" ? "+" : "*", result, item);
      } else if (result.is_number() && item.is_number()) {
        if (truth(python_operation(name == "min" ? "<" : ">", item, result))) result = item;
      } else {
        Call pair{"T." + name, {result, item}};
        result = call_symbol(pair);
      }
    }
    // Sums of sums are deeper than their text.
    const Frame frame(*this);
    bind(name, result);
    return result;
  }
  if (call.args.size() == 2 && (name == "pow" || name == "math.pow"))
    return operation("**", first, call.args[1]);
  if (call.args.size() != 1) return std::nullopt;
  if (name == "abs" && first.expr) return Value::of(absolute(first.expr));
  if (auto value = of_constant(name, first)) return value;
  return of_list(name, first);
}

}  // namespace tirproof::detail::tvmscript
