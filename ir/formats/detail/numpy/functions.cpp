// The functions of NumPy and of the math module.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/core/detail/calls.h"
#include "ir/core/detail/combiner.h"
#include "ir/formats/detail/numpy/reference_reader.h"
#include "ir/formats/detail/tvmscript/operators.h"
#include "ir/formats/detail/tvmscript/tir_calls.h"

namespace tirproof::detail::numpy {
namespace {

using tvmscript::extreme_value;

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"add", "+"},         {"subtract", "-"},      {"multiply", "*"},    {"divide", "/"},
    {"true_divide", "/"}, {"floor_divide", "//"}, {"mod", "%"},         {"power", "**"},
    {"pow", "**"},        {"arcsin", "asin"},     {"arccos", "acos"},   {"arctan", "atan"},
    {"arctan2", "atan2"}, {"rint", "round"},      {"absolute", "abs"},  {"fabs", "abs"},
    {"amax", "max"},      {"amin", "min"},        {"matmul", "dot"},    {"flatten", "ravel"},
    {"bitwise_and", "&"}, {"bitwise_or", "|"},    {"bitwise_xor", "^"}, {"left_shift", "<<"},
    {"right_shift", ">>"}};

std::string_view usual_name(std::string_view name) {
  const auto* found = std::ranges::find(kSynonyms, name, [](const auto& entry) { return entry.first; });
  return found == std::end(kSynonyms) ? name : found->second;
}

Expr identity(Op op, Type type) {
  using enum graph::Combiner;
  return graph::identity_of(op == Op::Add ? Add : op == Op::Mul ? Mul : op == Op::Min ? Min : Max, type);
}

Value limits_of(Type type) {
  const auto number = [](const Expr& constant) {
    return is_float(constant.type()) ? Value::of(constant) : Value::of_int(constant.int_value());
  };
  if (type == Type::UInt64) throw Unsupported("the limits of uint64");
  return Value::of({Value::of_text("min"), number(extreme_value(type, false)), Value::of_text("max"),
                    number(extreme_value(type, true))},
                   Is::Dict);
}

}  // namespace

std::optional<Value> ReferenceReader::call_scalar_function(std::string_view written, const Call& call) {
  const std::string name(usual_name(written));
  const bool of_numpy = call.name.starts_with("np.");
  // These give one of their operands. Python's other functions give a number of its own.
  const bool selects = !call.name.starts_with("math.") && (name == "abs" || name.ends_with("imum"));
  const auto apply = [&](std::size_t count, const std::function<Expr(std::span<const Value>)>& function) {
    if (!call.keywords.empty() || call.args.size() > count)
      throw Unsupported(fmt::format("this form of {}", call.name));
    if (call.args.size() < count) throw InputError(fmt::format("{} takes {} arguments", call.name, count));
    return elementwise(call.args, [=, this](auto operands) {
      const bool all_weak = std::ranges::all_of(operands, [&](const Value& x) { return is_weak(x); });
      return with_weakness(function(operands), !of_numpy && (!selects || all_weak));
    });
  };
  const auto extreme = [this](Op op, const Value& a, const Value& b) {
    const auto [x, y] = common(a, b);
    return fold_binary(op, x, y);
  };
  if (name.size() <= 2 && call.args.size() == 2 && call.keywords.empty() && name != written)
    return operation(name, call.args[0], call.args[1]);
  if (name == "square" && call.args.size() == 1) return operation("**", call.args[0], Value::of_int(2));
  if (name == "negative" && call.args.size() == 1) return operation("*", call.args[0], Value::of_int(-1));
  if (name == "maximum" || name == "minimum") {
    return apply(2, [=](auto x) { return extreme(name == "maximum" ? Op::Max : Op::Min, x[0], x[1]); });
  }
  if (name == "clip")
    return apply(3, [=](auto x) { return extreme(Op::Min, Value::of(extreme(Op::Max, x[0], x[1])), x[2]); });
  if (name == "where") {
    return apply(3, [this](auto x) {
      const auto [a, b] = common(x[1], x[2]);
      return make_choice(Op::Select, to_condition(x[0]), a, b);
    });
  }
  if (call.name == "math.fabs")
    return apply(1, [this](auto x) { return tvmscript::absolute(python_float(x[0])); });
  if (name == "abs") return apply(1, [this](auto x) { return tvmscript::absolute(scalar(x[0])); });
  if (name == "float") return apply(1, [this](auto x) { return python_float(x[0]); });
  if (name == "bool") return apply(1, [](auto x) { return to_condition(x[0]); });
  if (name == "int") return apply(1, [this](auto x) { return python_integer(x[0]); });
  if (const auto type = parse_type(name); type >= Type::Bool && call.args.size() == 1) {
    const Value& value = call.args[0];
    return converted(value.is(Is::String) ? *call_builtin({"float", {value}}) : value, *type);
  }
  const PureCall* pure = find_pure_call(name);
  if (pure == nullptr || pure->kind > CallKind::Test) return std::nullopt;
  if (!of_numpy) working_type();
  const bool rounds = name == "floor" || name == "ceil" || name == "trunc" || name == "round";
  return apply(pure->arity, [=, this](auto x) {
    if (rounds && !is_float(scalar(x[0]).type())) return scalar(x[0]);
    std::vector<Expr> args;
    for (const Value& operand : x) args.push_back(of_numpy ? real(operand) : python_float(operand));
    const Expr result = make_pure_call(name, std::move(args));
    return rounds && !of_numpy ? cast(Type::Int64, result) : result;
  });
}

std::optional<Value> ReferenceReader::call_array_function(std::string_view written, Call& call) {
  const std::string_view name = usual_name(written);
  for (const std::string_view maker : {"empty", "zeros", "ones", "full"}) {
    if (name == maker || name == std::string(maker) + "_like") return create(maker, call);
  }
  if (name == "finfo" || name == "iinfo") return limits_of(type_named(call.match({"dtype"}, 1)[0]));
  if (name == "dtype") return Value::of_text(to_string(type_named(call.match({"dtype"}, 1)[0])));
  if (call.args.empty() || !call.args[0].array) return std::nullopt;
  const Value array = call.args[0];
  if (name == "len" && array.array->rank() > 0) return member(array, "shape").items()[0];
  if (name == "shape") return member(array, name);
  if (name == "sum" || name == "prod" || name == "max" || name == "min" || name == "mean")
    return reduce(name, call);
  if (name == "dot") {
    const Value other = call.match({"a", "b"}, 2)[1];
    if (written == "dot" && shape_of(other).size() > 2)
      throw Unsupported("np.dot of more than two dimensions");
    return product(array, other);
  }
  if (name == "transpose") return to_value(transposed(array, call.match({"a", "axes"}, 1)[1].items()));
  if (name == "reshape") return to_value(reshaped(array, call.match({"a", "shape"}, 2)[1].as_list(), arith_));
  if (name == "ravel" && call.match({"a"}, 1)[0]) {
    const Value flat = to_value(reshaped(array, std::vector{Value::of_int(-1)}, arith_));
    return written == "flatten" ? converted(flat, flat.array->type) : flat;
  }
  if (name == "copy" || name == "array" || name == "asarray") {
    const Value dtype = call.match({"a", "dtype"}, 1)[1];
    const Type type = dtype ? type_named(dtype) : array.array->type;
    return name == "asarray" && type == array.array->type ? array : converted(array, type);
  }
  if (name != "pad") return std::nullopt;
  const Value filler = call.take("constant_values");
  const auto args = call.match({"array", "pad_width", "mode"}, 2);
  if ((args[2] && args[2].text != "constant") || filler.is(Is::Tuple))
    throw Unsupported("np.pad with anything but one constant");
  return to_value(padded(array, args[1], to_expr(filler ? filler : Value::of_int(0), array.array->type)));
}

Value ReferenceReader::create(std::string_view name, const Call& call) {
  const auto args =
      name == "full" ? call.match({"shape", "fill_value", "dtype"}, 2) : call.match({"shape", "dtype"}, 1);
  std::vector<Expr> shape;
  Type type = args.back() || call.name.ends_with("_like") ? working_type_ : working_type();
  if (call.name.ends_with("_like")) {
    if (!args[0].array) throw InputError(fmt::format("{} takes an array", call.name));
    shape = args[0].array->shape;
    type = args[0].array->type;
  } else {
    for (const Value& extent : args[0].as_list()) shape.push_back(to_expr(extent));
    if (name == "full") type = args[1].is(Is::Int) ? Type::Int64 : scalar(args[1]).type();
  }
  const Value array = to_value(allocate(next_name_, shape, args.back() ? type_named(args.back()) : type));
  if (name == "empty") {
    empty_.insert(array.array->storage);
  } else {
    store(*array.array, name == "full" ? args[1] : Value::of_int(name == "ones" ? 1 : 0));
  }
  return array;
}

Value ReferenceReader::reduce(std::string_view name, const Call& call) {
  if (!call.name.starts_with("np.") && call.args.size() > 1)
    throw Unsupported(fmt::format("this form of {}", call.name));
  Call rest = call;
  const bool keeps = truth(rest.take("keepdims"));
  const Value dtype = rest.take("dtype");
  const Value initial = name == "mean" ? Value{} : rest.take("initial");
  const auto args = rest.match({"a", "axis"}, 1);
  const Array& array = *args[0].array;
  std::vector<bool> reduced(array.rank(), !args[1]);
  for (const Value& axis : args[1] ? args[1].as_list() : args[1].items())
    reduced[axis_of(axis, array.rank())] = true;
  const Op op = name == "max" ? Op::Max : name == "min" ? Op::Min : name == "prod" ? Op::Mul : Op::Add;
  Type type = dtype ? type_named(dtype) : array.type;
  // NumPy adds up narrow integers in 64 bits. Python's own sum keeps their type.
  if (!dtype && !is_float(type) && op <= Op::Mul && (call.name.starts_with("np.") || type == Type::Bool)) {
    type = name == "mean" ? working_type() : is_unsigned(type) ? Type::UInt64 : Type::Int64;
  }
  const bool of_halves = type == Type::Float16 && op <= Op::Mul && call.name.starts_with("np.");
  if (of_halves && (name != "mean" || dtype))
    throw Unsupported(fmt::format("{} in float16, whose precision depends on strides,", call.name));
  if (of_halves) type = Type::Float32;
  Value result = fold(op, args[0], reduced, initial ? to_expr(initial, type) : identity(op, type));
  Expr count = 1;
  std::vector<Expr> kept = array.shape;
  for (std::size_t d = 0; d < array.rank(); ++d) {
    if (reduced[d]) count = count * std::exchange(kept[d], 1);
  }
  if (keeps) {
    result = to_value(view(result, kept, [reduced](const Indices& at) {
      Indices inside;
      for (std::size_t d = 0; d < at.size(); ++d) {
        if (!reduced[d]) inside.push_back(at[d]);
      }
      return inside;
    }));
  }
  if (result.array->rank() == 0)
    result = with_weakness(scalar(result), args[0].integer > 0 && !call.name.starts_with("np."));
  if (name == "mean") result = operation("/", result, Value::of(cast(type, count)));
  return of_halves ? converted(result, Type::Float16) : result;
}

Value ReferenceReader::fold(Op op, const Value& terms, const std::vector<bool>& reduced, const Expr& start) {
  const Type type = start.type();
  std::vector<Expr> outer;
  std::vector<Expr> inner;
  for (std::size_t d = 0; d < reduced.size(); ++d)
    (reduced[d] ? inner : outer).push_back(terms.array->shape[d]);
  const Array result = allocate(next_name_, outer, type);
  const Buffer& total = result.storage;
  for_each_index(outer, [&](const Indices& place) {
    emit(Stmt(Store{total, place, start}, pos_));
    for_each_index(inner, [&](const Indices& step) {
      Indices at;
      auto next_place = place.begin();
      auto next_step = step.begin();
      for (const bool is_reduced : reduced) at.push_back(*(is_reduced ? next_step : next_place)++);
      emit(Stmt(
          Store{total, place, make_binary(op, make_load(total, place), cast(type, terms.array->element(at)))},
          pos_));
    });
  });
  return to_value(result);
}

Value ReferenceReader::product(const Value& a, const Value& b) {
  const std::size_t left = shape_of(a).size();
  const std::size_t right = shape_of(b).size();
  if (left == 0 || right == 0) throw Unsupported("a matrix product with a scalar");
  const Expr& depth = b.array->shape[right == 1 ? 0 : right - 2];
  if (depth.is_int(1) != a.array->shape.back().is_int(1))
    throw InputError("the inner extents of this product differ");
  // Both become [..., row, column, k], and the product is summed over k.
  const auto spread = [&](const Value& matrix, std::size_t from_back, bool swaps) {
    std::vector<Expr> shape = matrix.array->shape;
    if (swaps) std::swap(shape.back(), shape[shape.size() - 2]);
    if (from_back > 0) shape.insert(shape.end() - static_cast<std::ptrdiff_t>(from_back), 1);
    return to_value(view(matrix, shape, [from_back, swaps](Indices at) {
      if (from_back > 0) at.erase(at.end() - static_cast<std::ptrdiff_t>(from_back) - 1);
      if (swaps) std::swap(at.back(), at[at.size() - 2]);
      return at;
    }));
  };
  const bool matrices = left > 1 && right > 1;
  const Value columns = spread(b, matrices ? 2 : 0, right > 1);
  const Value rows = spread(a, matrices ? 1 : 0, false);
  Value terms = operation("*", rows, columns);
  // NumPy multiplies and adds float16 in float32, and rounds only the total.
  const bool of_halves = terms.array->type == Type::Float16;
  if (of_halves) terms = operation("*", converted(rows, Type::Float32), converted(columns, Type::Float32));
  std::vector<bool> reduced(terms.array->rank());
  reduced.back() = true;
  const Value result = fold(Op::Add, terms, reduced, identity(Op::Add, terms.array->type));
  if (of_halves) return converted(result, Type::Float16);
  return result.array->rank() == 0 ? Value::of(scalar(result)) : result;
}

}  // namespace tirproof::detail::numpy
