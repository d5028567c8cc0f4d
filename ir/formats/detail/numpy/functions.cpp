// The functions of NumPy, of the math module and of Python itself.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/core/calls.h"
#include "ir/formats/detail/numpy/reference_reader.h"
#include "ir/formats/evaluator/tir_calls.h"

namespace tirproof::detail::numpy {
namespace {

using Synonym = std::pair<std::string_view, std::string_view>;

constexpr Synonym kOperators[] = {{"add", "+"},         {"subtract", "-"},    {"multiply", "*"},
                                  {"divide", "/"},      {"true_divide", "/"}, {"floor_divide", "//"},
                                  {"mod", "%"},         {"remainder", "%"},   {"power", "**"},
                                  {"pow", "**"},        {"bitwise_and", "&"}, {"bitwise_or", "|"},
                                  {"bitwise_xor", "^"}, {"left_shift", "<<"}, {"right_shift", ">>"}};
constexpr Synonym kPrefixes[] = {
    {"negative", "-"}, {"abs", "abs"}, {"absolute", "abs"}, {"invert", "~"}, {"bitwise_not", "~"}};
constexpr Synonym kSynonyms[] = {{"arcsin", "asin"},   {"arccos", "acos"},   {"arctan", "atan"},
                                 {"arctan2", "atan2"}, {"arcsinh", "asinh"}, {"arccosh", "acosh"},
                                 {"arctanh", "atanh"}, {"amax", "max"},      {"amin", "min"},
                                 {"matmul", "dot"}};
/// The calls of the IR that neither module has, or not with the same operands.
constexpr std::string_view kOnlyTvms[] = {"exp10", "rsqrt", "sigmoid", "nearbyint", "ldexp", "fma"};

std::string_view look_up(std::span<const Synonym> table, std::string_view name,
                         std::string_view otherwise = {}) {
  const auto found = std::ranges::find(table, name, &Synonym::first);
  return found == table.end() ? otherwise : found->second;
}

const PureCall* maths_function(std::string_view name) {
  const PureCall* pure = find_pure_call(name);
  return pure != nullptr && pure->kind <= CallKind::Test && std::ranges::count(kOnlyTvms, name) == 0
             ? pure
             : nullptr;
}

bool rounds(std::string_view name) {
  return name == "floor" || name == "ceil" || name == "trunc" || name == "round";
}

Value limits_of(Type type) {
  const auto number = [&](bool largest) {
    return Numbers::of(tvmscript::extreme_value(type, largest), !is_float(type));
  };
  if (type == Type::UInt64 || type == Type::Bool)
    throw Unsupported(fmt::format("the limits of {}", to_string(type)));
  Value limits =
      Value::of({Value::of_text("min"), number(false), Value::of_text("max"), number(true)}, Is::Dict);
  limits.text = "limits";
  return limits;
}

}  // namespace

std::optional<Value> ReferenceReader::call_python_function(const Call& call) {
  const bool of_math = call.name.starts_with("math.");
  const std::string name = call.name.substr(of_math ? 5 : 0);
  if (!call.keywords.empty() || call.args.empty()) return std::nullopt;
  const Value& first = call.args[0];
  const bool is_alone = call.args.size() == 1;
  if (call.name == "len" && is_alone && !shape_of(first).empty()) return member(first, "shape").items()[0];
  if (call.name == "pow" && call.args.size() == 2) return operation("**", first, call.args[1]);
  if (call.name == "abs" && is_alone) return prefixed("abs", first);
  const bool selects = call.name == "max" || call.name == "min";
  if ((selects || call.name == "sum") && is_alone && shape_of(first).size() == 1)
    return reduce_items(name, first, {{first.array->type}, {{{first.array->type}}}});
  if (selects && (!is_alone || !first.items().empty())) {
    const auto items = is_alone ? first.items() : std::span(call.args);
    if (items.size() > python::kMaxNesting) throw Unsupported(fmt::format("{}() of so long a list", name));
    if (std::ranges::any_of(items, [](const Value& item) { return item.array != nullptr; }))
      return std::nullopt;
    Value result = items[0];
    for (const Value& item : items.subspan(1)) {
      visit(result.expr, [&](const Expr&) { spend(1); });
      result = numbers_.python_extreme(name == "max" ? Op::Max : Op::Min, result, item);
    }
    return result;
  }
  if (is_alone && call.name == "float") return Numbers::of(numbers_.python_float(first), true);
  if (is_alone && call.name == "int") return Numbers::of(numbers_.python_integer(first), true);
  if (is_alone && call.name == "bool") return Numbers::of(numbers_.condition(first), true);
  const PureCall* pure = of_math != (name == "round") ? maths_function(name) : nullptr;
  if (pure == nullptr || std::cmp_not_equal(call.args.size(), pure->arity)) return std::nullopt;
  if (rounds(name)) {
    return numbers_.apply(call.args, [&](auto x) {
      const NumberType type = numbers_.type_of(x[0]);
      // Some of NumPy's integers get here as floats.
      if (!type.weak && (type.type == Type::Bool || !numpy::holds(Type::Float64, type.type)))
        throw Unsupported(fmt::format("{} of {}", call.name, to_string(type.type)));
      const Value whole =
          is_float(type.type) ? Value::of(make_pure_call(name, {numbers_.held_as(x[0], type)})) : x[0];
      return Numbers::of(numbers_.python_integer(whole), true);
    });
  }
  std::vector<Expr> args;
  for (const Value& arg : call.args) args.push_back(numbers_.python_float(arg));
  if (name != "fabs" && pure->kind == CallKind::Maths) numbers_.assumptions.insert(kRaisesNothing);
  return Numbers::of(make_pure_call(name, std::move(args)), true);
}

// An integer is computed with in the narrowest float that holds it.
Value ReferenceReader::maths(std::string_view name, std::span<const Value> operands) {
  const NumberType first = numbers_.type_of(operands[0]);
  const NumberType last = numbers_.type_of(operands.back());
  if (rounds(name) && !is_float(first.type)) {
    if (first.type == Type::Bool) throw Unsupported(fmt::format("np.{} of a bool", name));
    return operands[0];
  }
  const Type type = first.weak || last.weak ? float_for(result_type(first, last).type)
                                            : promoted(float_for(first.type), float_for(last.type));
  std::vector<Expr> args;
  for (const Value& operand : operands) args.push_back(numbers_.converted(operand, type));
  return Value::of(make_pure_call(name == "rint" ? "round" : name, std::move(args)));
}

Value ReferenceReader::clipped(const Call& call) {
  const auto args = call.match({"a", "a_min", "a_max"}, 1);
  std::vector<Value> operands;
  std::ranges::copy_if(args, std::back_inserter(operands), [](const Value& arg) { return bool(arg); });
  return elementwise(operands, [this, has_low = bool(args[1])](auto x) {
    const Type own = numbers_.type_of(x[0]).alone();
    std::vector<std::pair<Op, Value>> limits;
    for (std::size_t i = 1; i < x.size(); ++i) {
      const Op op = i == 1 && has_low ? Op::Max : Op::Min;
      // NumPy drops an integer of Python's that clips nothing.
      if (is_integer(own) && numbers_.type_of(x[i]).is_python_integer()) {
        const Bounds given = ranges_.of(Numbers::expr_of(x[i]));
        const Bounds all = Bounds::of(own);
        if (op == Op::Max ? given.high <= all.low : given.low >= all.high) continue;
        if (op == Op::Max ? given.low < all.low : given.high > all.high)
          throw Unsupported("a limit of np.clip that may be outside the array's type");
      }
      limits.emplace_back(op, x[i]);
    }
    NumberType type{own};
    for (const auto& limit : limits) {
      if (!numbers_.type_of(limit.second).weak) type = result_type(type, numbers_.type_of(limit.second));
    }
    if (limits.size() == 2 && is_float(type.type) && !is_float(own) && !numbers_.type_of(x[1]).weak &&
        !numbers_.type_of(x[2]).weak)
      throw Unsupported("np.clip of integers between arrays of floats");
    for (const auto& limit : limits) type = result_type(type, numbers_.type_of(limit.second));
    if (type.type == Type::Bool) throw Unsupported("np.clip of bools");
    Expr result = numbers_.converted(x[0], type.type);
    for (const auto& [op, limit] : limits)
      result = numbers_.extreme(op, result, numbers_.converted(limit, type.type));
    return Value::of(result);
  });
}

std::optional<Value> ReferenceReader::call_ufunc(std::string_view written, const Call& call) {
  const std::string name(look_up(kSynonyms, written, written));
  // Numbers of Python's that meet no other get NumPy's default types.
  const auto ufunc = [&](std::size_t count, const Combine& combine) {
    if (!call.keywords.empty() || call.args.size() != count)
      throw Unsupported(fmt::format("this form of {}", call.name));
    return elementwise(call.args, [this, combine](auto x) {
      std::vector<Value> operands(x.begin(), x.end());
      if (std::ranges::all_of(x, [&](const Value& one) { return numbers_.type_of(one).weak; })) {
        for (Value& operand : operands) operand = converted(operand, numbers_.type_of(operand).alone());
      }
      return combine(operands);
    });
  };
  if (const std::string_view symbol = look_up(kOperators, name); !symbol.empty())
    return ufunc(2, [=, this](auto x) { return numbers_.binary(symbol, x[0], x[1]); });
  if (const std::string_view symbol = look_up(kPrefixes, name); !symbol.empty())
    return ufunc(1, [=, this](auto x) { return numbers_.unary(symbol, x[0]); });
  if (name == "square") return ufunc(1, [this](auto x) { return numbers_.square(x[0]); });
  if (name == "fmod") return ufunc(2, [this](auto x) { return numbers_.remainder(x[0], x[1]); });
  if (name == "maximum" || name == "minimum")
    return ufunc(2, [=, this](auto x) {
      return numbers_.numpy_extreme(name == "maximum" ? Op::Max : Op::Min, x[0], x[1]);
    });
  if (name == "clip") return clipped(call);
  if (name == "where" && call.keywords.empty() && call.args.size() == 3) {
    return as_array(elementwise(call.args, [this](auto x) {
      // Here NumPy lets an integer of Python's wrap.
      const Type type = result_type(numbers_.type_of(x[1]), numbers_.type_of(x[2])).alone();
      for (const Value& arm : x.subspan(1)) {
        if (is_integer(type) && numbers_.type_of(arm).is_python_integer() &&
            !ranges_.of(Numbers::expr_of(arm)).within(type))
          throw Unsupported(fmt::format("an integer in np.where that may not fit {}", to_string(type)));
      }
      const auto [a, b] = numbers_.common(x[1], x[2]);
      return Value::of(make_choice(Op::Select, numbers_.condition(x[0]), a, b));
    }));
  }
  if (const auto type = dtype_called(name);
      type && name.size() > 2 && call.args.size() == 1 && call.keywords.empty()) {
    const Value& value = call.args[0];
    if (!shape_of(value).empty() && value.array->type == *type) return value;
    return converted(value.is(Is::String) ? *call_builtin({"float", {value}}) : value, *type);
  }
  const PureCall* pure = name == "erf" ? nullptr : maths_function(name == "rint" ? "round" : name);
  if (pure == nullptr) return std::nullopt;
  return ufunc(pure->arity, [=, this](auto x) { return maths(name, x); });
}

std::optional<Value> ReferenceReader::call_array_function(std::string_view written, Call& call) {
  const std::string_view name = look_up(kSynonyms, written, written);
  for (const std::string_view maker : {"empty", "zeros", "ones", "full"}) {
    if (name == maker || name == std::string(maker) + "_like") return create(maker, call);
  }
  if (name == "finfo" || name == "iinfo") return limits_of(type_named(call.match({"dtype"}, 1)[0]));
  if (name == "dtype") return Value::symbol("np.dtype." + to_string(type_named(call.match({"dtype"}, 1)[0])));
  if (call.args.empty() || !call.args[0].array) return std::nullopt;
  const Value array = call.args[0];
  if (name == "shape") return member(array, name);
  if (name == "sum" || name == "prod" || name == "max" || name == "min" || name == "mean")
    return reduce(name, call);
  if (name == "dot") {
    const Value other = call.match({"a", "b"}, 2)[1];
    if (written == "dot" && shape_of(other).size() > 2)
      throw Unsupported("np.dot of more than two dimensions");
    return product(array, other);
  }
  if (name == "transpose") {
    const Value axes = call.match({"a", "axes"}, 1)[1];
    return to_value(transposed(array, axes ? axes.as_list() : std::span<const Value>()));
  }
  if (name == "reshape" || name == "ravel") {
    const Value extents =
        name == "ravel" && call.match({"a"}, 1)[0] ? Value::of_int(-1) : call.match({"a", "shape"}, 2)[1];
    std::vector<Expr> shape;
    for (const Value& extent : extents.as_list()) shape.push_back(index(extent));
    return to_value(reshaped(array, std::move(shape), arith_));
  }
  if (name == "copy" || name == "array" || name == "asarray") {
    const Value dtype =
        name == "copy" && call.match({"a"}, 1)[0] ? Value{} : call.match({"a", "dtype"}, 1)[1];
    const Type type = dtype ? type_named(dtype) : array.array->type;
    return name == "asarray" && type == array.array->type ? array : as_array(converted(array, type));
  }
  if (name != "pad" || array.array->rank() == 0) return std::nullopt;
  const Value filler = call.take("constant_values");
  const auto args = call.match({"array", "pad_width", "mode"}, 2);
  if ((args[2] && args[2].text != "constant") || filler.is(Is::Tuple))
    throw Unsupported("np.pad with anything but one constant");
  // NumPy makes an array of it first.
  const Value given = filler ? Numbers::scalar(filler) : Value::of_int(0);
  return to_value(
      padded(array, args[1],
             numbers_.assigned(converted(given, numbers_.type_of(given).alone()), array.array->type)));
}

Value ReferenceReader::create(std::string_view name, const Call& call) {
  const auto args =
      name == "full" ? call.match({"shape", "fill_value", "dtype"}, 2) : call.match({"shape", "dtype"}, 1);
  const bool is_like = call.name.ends_with("_like");
  if (is_like && !args[0].array) throw Unsupported(fmt::format("{} of anything but an array", call.name));
  std::vector<Expr> shape = is_like ? args[0].array->shape : std::vector<Expr>();
  for (const Value& extent : is_like ? std::span<const Value>() : args[0].as_list())
    shape.push_back(index(extent));
  const Value filler = name == "full" ? args[1] : Value::of_real(name == "ones" ? 1 : 0);
  const Type type = args.back() ? type_named(args.back())
                    : is_like   ? args[0].array->type
                                : numbers_.type_of(filler).alone();
  if (!args.back() && !is_like && !filler.array && numbers_.mixture_of(filler).is_mixed())
    throw Unsupported("an array whose type depends on how the function runs");
  Array array = allocate(next_name_, shape, type);
  array.permuted = is_like && args[0].array->permuted;
  if (name == "empty") {
    empty_.insert(array.storage);
  } else {
    store(array, converted(filler, type));
  }
  return to_value(std::move(array));
}

}  // namespace tirproof::detail::numpy
