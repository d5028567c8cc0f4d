// The functions of Python itself, and of its math module.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/formats/evaluator/evaluator.h"
#include "ir/formats/evaluator/operators.h"
#include "ir/formats/evaluator/strings.h"

namespace tirproof::detail::tvmscript {
namespace {

Value whole_number(double value) {
  if (!(std::abs(value) < 0x1p63)) throw Unsupported(fmt::format("{} as an integer", value));
  return Value::of_int(static_cast<std::int64_t>(value));
}

template <typename Number>
Number parsed(const Value& text) {
  Number number = 0;
  const char* end = text.text.data() + text.text.size();
  const bool has_plus = text.text.starts_with('+') && !text.text.starts_with("+-");
  const auto result = std::from_chars(text.text.data() + (has_plus ? 1 : 0), end, number);
  if (result.ptr != end || result.ec != std::errc{})
    throw Unsupported(fmt::format("{} as a number", describe(text)));
  return number;
}

// Python raises an exception where C gives NaN or overflows.
Value real_result(std::string_view name, double argument, double result) {
  if (!std::isfinite(result) && (std::isfinite(argument) || !std::isnan(argument) == std::isnan(result)))
    throw Raised(fmt::format("{}({}) has no value", name, argument));
  return Value::of_real(result);
}

std::optional<Value> of_number(std::string_view name, const Value& value) {
  const double x = value.number();
  if (name == "float") return Value::of_real(x);
  if (name == "abs" && value.is(Is::Float)) return Value::of_real(std::abs(x));
  if (name == "abs") return python_operation(x < 0 ? "-" : "+", Value::of_int(0), value);
  if (name == "int" || name == "round" || name == "math.floor" || name == "math.ceil") {
    if (!value.is(Is::Float)) return Value::of_int(value.integer);
    return whole_number(name == "int"          ? x
                        : name == "round"      ? std::nearbyint(x)
                        : name == "math.floor" ? std::floor(x)
                                               : std::ceil(x));
  }
  if (name == "math.sqrt") return real_result(name, x, std::sqrt(x));
  if (name == "math.exp") return real_result(name, x, std::exp(x));
  if (name == "math.log") return real_result(name, x, std::log(x));
  if (name == "math.log2") return real_result(name, x, std::log2(x));
  return std::nullopt;
}

std::optional<Value> of_one(std::string_view name, const Value& value) {
  if (name == "str") return Value::of_text(format_field(value));
  if (name == "float" && value.is(Is::String)) return Value::of_real(parsed<double>(value));
  if (name == "int" && value.is(Is::String)) return Value::of_int(parsed<std::int64_t>(value));
  if (value.note == Note::Huge) return name == "int" ? std::optional(value) : std::nullopt;
  if (name == "abs" && value.expr) return Value::of(absolute(value.expr));
  if (name == "int" && value.expr.as_int()) return Value::of_int(value.expr.int_value());
  return value.is_number() ? of_number(name, value) : std::nullopt;
}

Value range_of(const Call& call) {
  if (call.args.size() > 3 || std::ranges::count(call.args, Is::None, &Value::kind) > 0)
    throw Unsupported("this range");
  const auto is_symbolic = [](const Value& bound) { return bound.expr && !bound.expr.as_int(); };
  if (std::ranges::any_of(call.args, is_symbolic)) throw Unsupported("a list as long as a variable");
  const std::size_t given = call.args.size();
  const std::int64_t start = given > 1 ? to_integer(call.args[0]) : 0;
  const std::int64_t stop = to_integer(call.args[given > 1 ? 1 : 0]);
  const std::int64_t step = given > 2 ? to_integer(call.args[2]) : 1;
  if (step == 0) throw InputError("the step of a range cannot be 0");
  if ((static_cast<double>(stop) - static_cast<double>(start)) / static_cast<double>(step) > 0x1p31)
    throw Unsupported("so long a range");
  Value range = Value::of({Value::of_int(start), Value::of_int(stop), Value::of_int(step)}, Is::Iterator);
  range.parts->form = Form::Range;
  return range;
}

// Since 3.12 Python's `sum` compensates for rounding, so it has a value only where none is lost.
bool adds_exactly(double a, double b) {
  const double sum = a + b;
  return !std::isfinite(sum) || (sum - a == b && sum - b == a);
}

}  // namespace

std::optional<Value> Evaluator::make_lazy(const Call& call) {
  const std::string& name = call.name;
  const std::vector<Value>& args = call.args;
  if (name == "enumerate") {
    const auto given = call.match({"iterable", "start"}, 1);
    Value number = Value::of_int(given[1] ? to_integer(given[1]) : 0);
    return make_iterator({given[0]}, [next = iterate(given[0]), number]() mutable -> std::optional<Value> {
      const auto item = next();
      if (!item) return std::nullopt;
      return Value::of({std::exchange(number, python_operation("+", number, Value::of_int(1))), *item});
    });
  }
  if (!call.keywords.empty()) return std::nullopt;
  if (name == "iter" && args.size() == 1) {
    return args[0].is(Is::Iterator) && args[0].parts->form == Form::Once
               ? args[0]
               : make_iterator(args, iterate(args[0]));
  }
  if (name == "reversed" && args.size() == 1) {
    const bool is_fixed =
        args[0].is(Is::String) || (args[0].is(Is::Iterator) && args[0].parts->form == Form::Range);
    if (!is_fixed && !args[0].is(Is::Tuple)) return std::nullopt;
    const Value list = is_fixed ? Value::of(collect(args[0])) : args[0];
    return make_iterator(args, [list, left = list.items().size()]() mutable -> std::optional<Value> {
      if (left > list.items().size()) left = 0;
      return left == 0 ? std::nullopt : std::optional(list.items()[--left]);
    });
  }
  if (name == "filter" && args.size() == 2) {
    return make_iterator(args, [this, test = args[0], next = iterate(args[1])] {
      const ScopedValue plain(plain_, true);
      LoopBudget loop_budget(*this, nullptr);
      auto item = next();
      for (; item && !holds(test ? call_value(test, {.args = {*item}}) : *item); item = next())
        loop_budget.check();
      return item;
    });
  }
  if (name != "zip" && (name != "map" || args.size() < 2)) return std::nullopt;
  std::vector<Next> columns;
  for (const Value& source : std::span(args).subspan(name == "map" ? 1 : 0))
    columns.push_back(iterate(source));
  return make_iterator(
      args, [this, columns, maps = name == "map", first = args[0]]() -> std::optional<Value> {
        spend(columns.size());
        std::vector<Value> row;
        for (const Next& next : columns) {
          auto item = next();
          if (!item) return std::nullopt;
          row.push_back(*std::move(item));
        }
        return maps ? call_value(first, {.args = std::move(row)}) : Value::of(std::move(row));
      });
}

Value Evaluator::extreme(Call call) {
  const Value key = call.take("key");
  if (!call.keywords.empty())
    throw Unsupported(fmt::format("{}() with `{}`", call.name, call.keywords[0].first));
  // The key may change the list.
  const Next next = iterate(call.args.size() > 1 ? Value::of(call.args) : call.args[0]);
  const auto first = next();
  if (!first) throw Raised(fmt::format("{}() of nothing", call.name));
  const auto rank_of = [&](const Value& item) { return key ? call_value(key, {.args = {item}}) : item; };
  Value best = *first;
  Value best_rank = rank_of(best);
  int symbolic = 0;
  for (LoopBudget loop_budget(*this, call.args[0].node); const auto another = next(); loop_budget.check()) {
    const Value& item = *another;
    const Value rank = rank_of(item);
    if (!key && (best.expr || item.expr || best.array || item.array)) {
      if (++symbolic == python::kMaxNesting)
        throw Unsupported(fmt::format("{}() of so long a list", call.name));
      Call pair{"T." + call.name, {best, item}};
      // Python returns one of two constants as it is, where TVM's min would convert it.
      const auto is_constant = [](const Value& x) {
        return x.is_number() || (x.expr && x.expr.op() <= Op::Float);
      };
      if (may_be_current_ && is_constant(best) && is_constant(item) &&
          is_float(call_symbol(pair).expr.type()))
        throw Unsupported(fmt::format("Python's {}() of TVM's floats", call.name));
      best = best_rank = call_symbol(pair);
    } else if (truth(operation(call.name == "min" ? "<" : ">", rank, best_rank))) {
      best = item;
      best_rank = rank;
    }
  }
  spend(weigh(best));
  return best;
}

Value Evaluator::total(const Call& call) {
  const bool adds = call.name == "sum";
  const auto given = call.match({"iterable", "start"}, 1);
  const std::vector<Value> items = collect(given[0]);
  Value result = given[1] ? given[1] : Value::of_int(adds ? 0 : 1);
  int roundings = 0;
  for (const Value& item : items) {
    if ((item.expr || item.array) && items.size() > python::kMaxNesting)
      throw Unsupported(fmt::format("{}() of so long a list", call.name));
    const Value next = operation(adds ? "+" : "*", result, item);
    if (adds && next.is(Is::Float) && (roundings > 0 || !adds_exactly(result.number(), item.number())))
      ++roundings;
    result = next;
  }
  if (roundings > 1) throw Unsupported("a sum() of floats, which depends on Python's version,");
  // Sums of sums are deeper than their text.
  spend(weigh(result));
  return result;
}

std::optional<Value> Evaluator::consume(const Call& call) {
  const std::string& name = call.name;
  if (name == "min" || name == "max") return extreme(call);
  if (name == "sum" || name == "math.prod") return total(call);
  const Value& first = call.args[0];
  const bool is_once = first.is(Is::Iterator) && first.parts->form == Form::Once;
  if (name == "sorted" && call.args.size() == 1) return make_mutable(sorted(collect(first), call));
  if (!call.keywords.empty()) return std::nullopt;
  if (name == "next" && is_once && call.args.size() <= 2) {
    if (auto item = iterate(first)()) return item;
    if (call.args.size() == 1) throw Unsupported("next() at the end of an iterator");
    return call.args[1];
  }
  if (call.args.size() != 1) return std::nullopt;
  if (name == "list") return make_mutable(collect(first));
  if (name == "tuple") return Value::of(collect(first));
  if (name == "len" && first.is(Is::Tuple)) return Value::of_int(std::ssize(first.items()));
  if (name == "len" && !is_once) return Value::of_int(std::ssize(collect(first)));
  if (name != "any" && name != "all" && name != "bool") return std::nullopt;
  const ScopedValue plain(plain_, true);
  if (name == "bool") return Value::of_bool(holds(first));
  LoopBudget loop_budget(*this, first.node);
  for (const Next next = iterate(first); const auto item = next(); loop_budget.check()) {
    if (holds(*item) == (name == "any")) return Value::of_bool(name == "any");
  }
  return Value::of_bool(name == "all");
}

std::optional<Value> Evaluator::call_builtin(const Call& call) {
  const std::string& name = call.name;
  if (name.starts_with("T.")) return std::nullopt;
  if (name == "print" && runs_file_) return Value{};
  if (name == "dict") {
    Value dict = make_mutable({}, Is::Dict);
    update(dict, call);
    return dict;
  }
  if (call.args.empty()) {
    if (!call.keywords.empty() || (name != "list" && name != "tuple")) return std::nullopt;
    return name == "list" ? make_mutable({}) : Value::of(std::vector<Value>());
  }
  if (auto value = make_lazy(call)) return value;
  if (auto value = consume(call)) return value;
  if (!call.keywords.empty()) return std::nullopt;
  const Value& first = call.args[0];
  if (name == "range") return range_of(call);
  if (call.args.size() == 1) return of_one(name, first);
  if (call.args.size() != 2) return std::nullopt;
  const Value& second = call.args[1];
  if (name == "pow") return operation("**", first, second);
  if (!first.is_number() || !second.is_number()) return std::nullopt;
  if (name == "divmod") return Value::of({operation("//", first, second), operation("%", first, second)});
  if (name == "math.pow")
    return operation("**", Value::of_real(first.number()), Value::of_real(second.number()));
  return std::nullopt;
}

}  // namespace tirproof::detail::tvmscript
