#include "ir/formats/evaluator/tir_calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/core/calls.h"
#include "ir/core/control_flow.h"
#include "ir/core/float_format.h"
#include "ir/core/literals.h"
#include "ir/formats/evaluator/cuda_calls.h"
#include "ir/formats/evaluator/instructions.h"
#include "ir/formats/evaluator/operators.h"
#include "ir/formats/evaluator/shuffle_calls.h"
#include "ir/formats/evaluator/vectors.h"
#include "ir/gpu/intrinsics.h"
#include "support/spelling.h"

namespace tirproof::detail::tvmscript {
namespace {

// In the order of Op, from Add.
constexpr std::string_view kNodeNames[] = {"Add",      "Sub", "Mul", "Div", "Mod", "FloorDiv",
                                           "FloorMod", "Min", "Max", "EQ",  "NE",  "LT",
                                           "LE",       "GT",  "GE",  "And", "Or"};

constexpr std::pair<std::string_view, Op> kFoldingFunctions[] = {
    {"max", Op::Max},           {"min", Op::Min},
    {"floordiv", Op::FloorDiv}, {"floormod", Op::FloorMod},
    {"indexdiv", Op::FloorDiv}, {"indexmod", Op::FloorMod},
    {"truncdiv", Op::Div},      {"truncmod", Op::Mod},
    {"div", Op::Div},           {"add", Op::Add},
    {"subtract", Op::Sub},      {"multiply", Op::Mul},
    {"all", Op::And},           {"any", Op::Or}};

// What people type. Nothing else in TVM is within a slip of any of these.
constexpr std::string_view kCommonNames[] = {
    "T.Buffer",       "T.alloc_buffer", "T.axis.opaque", "T.axis.reduce",  "T.axis.remap",
    "T.axis.spatial", "T.block",        "T.block_attr",  "T.float32",      "T.func_attr",
    "T.grid",         "T.if_then_else", "T.init",        "T.match_buffer", "T.parallel",
    "T.prim_func",    "T.reads",        "T.sblock",      "T.sblock_attr",  "T.sblock_alloc_buffer",
    "T.serial",       "T.sigmoid",      "T.sqrt",        "T.unroll",       "T.thread_binding",
    "T.vectorized",   "T.where",        "T.writes"};

constexpr std::string_view kLoopFunctions[] = {"T.grid",   "T.serial",     "T.parallel",
                                               "T.unroll", "T.vectorized", "T.thread_binding"};

Value variable(const Value& name, Type type) { return Value::of(make_var(name ? to_text(name) : "", type)); }

Expr constant(const Value& value, Type type) {
  if (value.is(Is::String) && is_float(type)) {
    if (value.text == "nan") return make_float(std::nan(""), type);
    if (value.text == "inf" || value.text == "-inf")
      return make_float(value.text == "inf" ? HUGE_VAL : -HUGE_VAL, type);
  }
  if (!value.is(Is::Int) || !is_integer(type)) return to_literal(value, type);
  if (value.integer < min_value(type)) {
    throw InputError(fmt::format("{} does not fit in {}", value.integer, to_string(type)));
  }
  return make_int(value.integer, type);
}

std::optional<Value> declaration(std::string_view name, Call& call) {
  if (const auto type = type_called(name)) {
    call.take("is_size_var");
    if (*type < Type::Bool) throw Unsupported(fmt::format("a variable of type {}", name));
    const Value value = call.match({"value"}, 0)[0];
    return value ? Value::of(constant(value, *type)) : variable({}, *type);
  }
  if (name == "var" || name == "size_var" || name == "Var" || name == "SizeVar" || name == "dynamic") {
    const auto args = call.match({"name", "dtype"}, 1);
    // TVMScript's `T.var` takes the type first, and `te.var` the name.
    if (parse_type(to_text(args[0]))) return variable(args[1], to_type(args[0]));
    return variable(args[0], args[1] ? to_type(args[1]) : name == "dynamic" ? Type::Int64 : Type::Int32);
  }
  if (name == "IntImm" || name == "FloatImm") {
    const auto args = call.match({"dtype", "value"}, 2);
    return Value::of(constant(args[1], to_type(args[0])));
  }
  if (name == "const") {
    const auto args = call.match({"value", "dtype"}, 1);
    return Value::of(args[1] ? constant(args[0], to_type(args[1])) : to_expr(args[0]));
  }
  if (name == "min_value" || name == "max_value" || name == "infinity") {
    const Value named = call.take("ty");
    const Type type = to_type(named ? named : call.match({"dtype"}, 1)[0]);
    const bool has_right_ends =
        type == Type::Float8E4M3FN || type == Type::Float8E5M2 || type == Type::Float4E2M1FN;
    if (is_small_float(type) && (!has_right_ends || name == "infinity"))
      throw Unsupported(fmt::format("T.{} of {}, which TVM lacks or gets wrong,", name, to_string(type)));
    // TVM gives bfloat16 the ends of float32, which it cannot hold.
    if (type == Type::BFloat16 && name != "infinity")
      return Value::of(cast_literal(type, extreme_value(Type::Float32, name == "max_value")));
    return Value::of(name == "infinity" ? make_float(HUGE_VAL, type)
                                        : extreme_value(type, name == "max_value"));
  }
  if (name == "meta_var" || name == "StringImm" || name == "llvm_lookup_intrinsic_id")
    return call.match({"value"}, 1)[0];
  if (name == "target") {
    return Value::of({Value::of_text("T.target"), call.match({"target"}, 1)[0]}, Is::Dict);
  }
  return std::nullopt;
}

Expr let_expression(const Call& call) {
  const auto args = call.match({"expr", "where"}, 2);
  const auto pair = args[1].items();
  if (!args[1].is(Is::Dict) || pair.size() != 2) throw InputError("T.Let takes where={variable: value}");
  const Expr declared = to_expr(pair[0]), var = makes_vector(declared) ? declared.arg(0) : declared;
  return make_let(var, to_literal(pair[1], var.type()), to_expr(args[0]));
}

Expr operation(std::string_view name, Call& call) {
  if (name == "Cast") {
    const auto args = call.match({"dtype", "value"}, 2);
    const VectorType type = to_vector_type(args[0]);
    return make_cast(type.element,
                     type.lanes > 1 ? with_lanes(to_expr(args[1]), type.lanes) : to_expr(args[1]));
  }
  if (name == "cast") {
    const auto args = call.match({"value", "dtype"}, 2);
    return to_literal(args[0], to_type(args[1]));
  }
  if (name == "Let") return let_expression(call);
  if (name == "if_then_else" || name == "Select") {
    call.take("dtype");
    const auto args = call.match({"condition", "true_value", "false_value"}, 3);
    const auto [a, b] = match_types(to_expr(args[1]), to_expr(args[2]));
    return make_choice(name == "Select" ? Op::Select : Op::IfThenElse, to_condition(args[0]), a, b);
  }
  if (name == "Not") return make_not(to_condition(call.match({"a"}, 1)[0]));
  if (name == "ceildiv") {
    const auto args = call.match({"a", "b"}, 2);
    if (args[1].expr && !args[1].expr.args().empty()) throw Unsupported("T.ceildiv by a computed divisor");
    const Expr sum = to_expr(args[0]) + to_expr(args[1]);
    return floordiv(sum - make_int(1, sum.type()), to_expr(args[1]));
  }
  if (const auto op = operation_of_node(name)) {
    const auto args = call.match({"a", "b"}, 2);
    return make_binary(*op, to_expr(args[0]), to_expr(args[1]));
  }
  const auto* folding = std::ranges::find(kFoldingFunctions, name, &std::pair<std::string_view, Op>::first);
  if (folding == std::end(kFoldingFunctions)) return {};
  call.take("dtype");
  const bool any_number = folding->second >= Op::And && call.args.size() > 2;
  if (call.args.size() > python::kMaxNesting) throw Unsupported(fmt::format("so long a {}", call.name));
  const auto args = any_number ? call.args : call.match({"a", "b"}, folding->second >= Op::And ? 1 : 2);
  Expr result = to_expr(args[0]);
  for (std::size_t i = 1; i < args.size() && args[i]; ++i) {
    result = tvm_operator(folding->second, result, to_expr(args[i]));
  }
  return result;
}

// What TVM's parser folds.
std::optional<double> of_literal(std::string_view name, double value) {
  if (name == "abs" || name == "fabs") return std::abs(value);
  if (name == "floor") return std::floor(value);
  if (name == "ceil") return std::ceil(value);
  if (name == "trunc") return std::trunc(value);
  return name == "round" || name == "nearbyint" ? std::optional(std::nearbyint(value)) : std::nullopt;
}

/// As a packed call takes a buffer.
Expr as_tensor(const Buffer& buffer) {
  return make_call(
      "tvm_stack_make_array", Type::Handle,
      {make_field(Op::Data, buffer), make_call("tvm_stack_make_shape", Type::Handle, buffer->shape), 0,
       static_cast<int>(buffer->rank()), cast(buffer->type, 0), make_field(Op::ElemOffset, buffer)});
}

bool is_packed_call(std::string_view name) {
  if (name.starts_with("tvm_")) name.remove_prefix(4);
  return name == "call_packed" || name == "call_cpacked";
}

Expr operator_call(std::string_view name, Call& call) {
  std::optional<Type> type;
  std::span<const Value> values = call.args;
  const bool typed = name == "call_extern" || name == "call_pure_extern" || name == "call_intrin" ||
                     name == "reinterpret" || name == "type_annotation";
  if (const Value dtype = call.take("dtype")) {
    type = to_type(dtype);
  } else if (typed && !values.empty()) {
    type = to_type(values[0]);
    values = values.subspan(1);
  }
  if (name == "call_intrin" && !values.empty()) {
    name = to_text(values[0]);
    name.remove_prefix(name.find('.') + 1);
    values = values.subspan(1);
  }
  if (!call.keywords.empty())
    throw Unsupported(fmt::format("`{}=` in {}", call.keywords[0].first, call.name));
  std::vector<Expr> args;
  for (const Value& value : values) {
    if (value.is(Is::Buffer) && is_packed_call(name) && value.buffer->strides.empty()) {
      args.push_back(as_tensor(value.buffer));
      continue;
    }
    // TVM prints a pointer to a shared allocation without its `.data`.
    if (value.is(Is::Buffer) && name == "tvm_access_ptr" && args.size() == 1 && !value.buffer->name.empty()) {
      args.push_back(make_field(Op::Data, value.buffer));
      continue;
    }
    if (value.is(Is::Buffer) || value.is(Is::Tuple)) throw Unsupported(call.name);
    args.push_back(value.is(Is::String) ? make_string(value.text) : to_expr(value));
  }
  if (args.size() == 1 && args[0].op() == Op::Float) {
    if (const auto result = of_literal(name, written_value(args[0])))
      return make_literal(*result, args[0].type());
  }
  if (values.size() == 2 && (name.starts_with("shift_") || name.starts_with("bitwise_")))
    args = {bit_operand(values[0], values[1]), bit_operand(values[1], values[0])};
  return make_operator_call(name, type, std::move(args));
}

bool is_operator(std::string_view name) {
  for (const std::string_view other :
       {"abs", "power", "likely", "call_extern", "call_pure_extern", "call_intrin", "tvm_access_ptr",
        "type_annotation", "tvm_stack_make_array", "tvm_stack_make_shape", kThreadInvariant}) {
    if (name == other) return true;
  }
  return is_packed_call(name) || find_pure_call(name) != nullptr || find_intrinsic(name) != nullptr ||
         is_fixed_point_multiply(name);
}

Expr pure_call(const PureCall& call, std::vector<Expr> args) {
  const auto is_real = [](const Expr& arg) { return is_float(arg.type()); };
  if (call.kind != CallKind::Bits && !args.empty() && std::ranges::none_of(args, is_real)) {
    for (const std::string_view rounding : {"floor", "ceil", "round", "trunc", "nearbyint"}) {
      if (call.name == rounding) return args[0];
    }
    args[0] = cast(Type::Float32, args[0]);
  }
  // TVM brings only the operands of pow to one type, and calls the others' C functions with them as they are.
  if (call.kind != CallKind::Bits && call.name != "pow" && call.name != "ldexp" && args.size() == 2 &&
      args[0].type() != args[1].type()) {
    throw Unsupported(fmt::format("T.{} of a {} and a {}", call.name, to_string(args[0].type()),
                                  to_string(args[1].type())));
  }
  return make_pure_call(call.name, std::move(args));
}

}  // namespace

Expr extreme_value(Type type, bool largest) {
  if (type == Type::UInt64 && largest) return make_int(-1, type);
  if (!is_float(type)) return make_int(largest ? max_value(type) : min_value(type), type);
  return make_float(largest ? largest_finite(type) : -largest_finite(type), type);
}

std::optional<Op> operation_of_node(std::string_view name) {
  const auto* found = std::ranges::find(kNodeNames, name);
  if (found == std::end(kNodeNames)) return std::nullopt;
  return static_cast<Op>(static_cast<int>(Op::Add) + (found - kNodeNames));
}

std::string_view node_name(Op op) { return kNodeNames[static_cast<int>(op) - static_cast<int>(Op::Add)]; }

Expr make_operator_call(std::string_view name, std::optional<Type> type, std::vector<Expr> args) {
  const auto takes = [&](std::size_t count) {
    if (args.size() == count) return;
    throw InputError(
        fmt::format("T.{} takes {} argument{}, not {}", name, count, count == 1 ? "" : "s", args.size()));
  };
  if (name == "if_then_else") {
    takes(3);
    return make_choice(Op::IfThenElse, args[0], args[1], args[2]);
  }
  if (name == "likely" || name == "abs" || name == "fabs") {
    takes(1);
    return name == "likely" ? args[0] : absolute(args[0]);
  }
  if (is_fixed_point_multiply(name)) return fixed_point_multiply(name, args);
  if (const Intrinsic* row = find_intrinsic(name)) {
    if (row->may_be_typed && type >= Type::Bool) args.insert(args.begin(), make_string(to_string(*type)));
    if (row->effect == Effect::Barrier && args.size() > row->arity) args.resize(row->arity);
    takes(row->arity + (row->may_be_typed && args.size() > row->arity ? 1 : 0));
    return make_call(std::string(name), Type::Void, std::move(args));
  }
  if (name == kThreadInvariant) {
    takes(1);
    const Type own = args[0].type();
    return make_call(std::string(name), own, std::move(args));
  }
  if (name.starts_with("tvm_stack_make_") && is_operator(name)) {
    if (name.ends_with("array")) takes(6);
    return make_call(std::string(name), Type::Handle, std::move(args));
  }
  if (is_packed_call(name)) {
    if (args.empty() || args[0].op() != Op::String)
      throw InputError(fmt::format("T.{} needs the name of a function first", name));
    return make_call(std::string(name.substr(name.find("call"))), type.value_or(Type::Int32),
                     std::move(args));
  }
  if (name == "tvm_access_ptr") {
    takes(5);
    if (args[0].op() == Op::String) {
      args[0] = make_call("type_annotation", to_type(Value::of_text(args[0].name())), {});
    }
    return make_call(std::string(name), Type::Handle, std::move(args));
  }
  const PureCall* pure = find_pure_call(name == "power" ? "pow" : name);
  if (pure != nullptr && pure->kind != CallKind::Reinterpret) return pure_call(*pure, std::move(args));
  if (!is_operator(name) || name == "call_intrin") throw Unsupported(fmt::format("T.{}", name));
  if (!type) throw InputError(fmt::format("T.{} needs a type as its first argument", name));
  if (name == "type_annotation") {
    takes(0);
  } else if (name == "reinterpret") {
    takes(1);
    if (*type < Type::Int8 || args[0].type() < Type::Int8) throw Unsupported("T.reinterpret of a pointer");
    if (bytes(*type) != bytes(args[0].type())) {
      throw InputError(fmt::format("{} and {} differ in width", to_string(*type), to_string(args[0].type())));
    }
  } else if (args.empty() || args[0].op() != Op::String) {
    throw InputError(fmt::format("T.{} needs the name of a function after the type", name));
  }
  return make_call(std::string(name), *type, std::move(args));
}

void fail_on_unknown_function(const std::string& name) {
  if (std::ranges::count(kLoopFunctions, name) > 0) {
    throw InputError(fmt::format("{} belongs in a loop: `for i in {}(...):`", name, name));
  }
  const std::string_view near = nearest_name(name, kCommonNames);
  if (near == name) throw InputError(fmt::format("{} cannot be used here", name));
  if (near.empty() || !name.starts_with("T.") || is_other_type(name.substr(2))) throw Unsupported(name);
  throw InputError(fmt::format("TVMScript has no {}; did you mean {}?", name, near));
}

BufferNode describe_buffer(Evaluator& evaluator, Call call) {
  for (const std::string_view keyword : {"layout", "buffer_type"}) {
    const Value value = call.take(keyword);
    if (value && value.text != "default") throw Unsupported(fmt::format("a buffer with a `{}`", keyword));
  }
  call.take("axis_separators");
  const auto args =
      call.match({"shape", "dtype", "data", "strides", "elem_offset", "scope", "align", "offset_factor"}, 1);
  if (args[2]) throw Unsupported("this use of another buffer's `data`");
  // A variable there says only that the caller may pass any offset.
  const bool any_offset = args[4].is(Is::String) || (args[4].expr && args[4].expr.op() == Op::Var);
  if (args[4] && !any_offset && !to_expr(args[4]).is_int(0))
    throw Unsupported("a buffer with an `elem_offset`");
  BufferNode buffer{.type = args[1] ? to_type(args[1]) : Type::Float32};
  if (buffer.type < Type::Bool) throw Unsupported("a buffer of pointers");
  if (args[0].items().size() > python::kMaxNesting) {
    throw LimitError(fmt::format("a buffer is past the limit of {} dimensions", python::kMaxNesting));
  }
  for (const Value& extent : args[0].as_list()) buffer.shape.push_back(evaluator.size(extent, Type::Int32));
  if (args[3]) {
    const Type type = buffer.shape.empty() ? Type::Int32 : buffer.shape[0].type();
    for (const Value& stride : args[3].as_list()) buffer.strides.push_back(evaluator.size(stride, type));
    const auto is_index = [](const Expr& stride) { return is_integer(stride.type()); };
    if (!buffer.strides.empty() &&
        (buffer.strides.size() != buffer.rank() || !std::ranges::all_of(buffer.strides, is_index))) {
      throw InputError(fmt::format("a buffer of {} dimensions needs as many integer strides", buffer.rank()));
    }
  }
  if (args[5] && !to_text(args[5]).empty()) buffer.scope = to_text(args[5]);
  const auto small = [](const Value& value) {
    return value ? static_cast<int>(std::clamp<std::int64_t>(to_integer(value), 0, max_value(Type::Int32)))
                 : 0;
  };
  buffer.alignment = small(args[6]);
  buffer.offset_factor = std::max(small(args[7]), any_offset ? 1 : 0);
  return buffer;
}

namespace {

BufferNode describe_tensor(Evaluator& evaluator, const Call& call) {
  const auto args = call.match({"shape", "dtype", "scope", "align", "layout"}, 2);
  if (args[4]) throw Unsupported("a tensor with a `layout`");
  return describe_buffer(evaluator,
                         {call.name, {args[0], args[1]}, {{"scope", args[2]}, {"align", args[3]}}});
}

}  // namespace

Value call_tir(Evaluator& evaluator, Call& call) {
  if (call.name == "typing.TypeVar" && !call.args.empty()) return variable(call.args[0], Type::Int64);
  if (!call.name.starts_with("T.")) throw Unsupported(fmt::format("a call of {}", call.name));
  if (call.name == "T.gpu_storage_sync") call.name = "T.tvm_storage_sync";
  normalize_intrinsic_call(call);
  const std::string_view name = std::string_view(call.name).substr(2);
  if (const Expr lowered = call_cuda(evaluator, call)) return Value::of(lowered);
  if (auto value = declaration(name, call)) return *value;
  if (name == "Buffer") return Value::of(make_buffer(describe_buffer(evaluator, call)));
  if (name == "Tensor") return Value::of(make_buffer(describe_tensor(evaluator, call)));
  if (const Expr result = operation(name, call)) return Value::of(result);
  if (const Expr vector = call_vector_function(evaluator, name, call)) return Value::of(vector);
  if (const Expr shuffle = call_shuffle(name, call)) return Value::of(shuffle);
  if (!is_operator(name)) fail_on_unknown_function(call.name);
  return Value::of(operator_call(name, call));
}

Value call_tir_method(const Value& base, Call& call) {
  if (base.expr && call.name == "astype")
    return Value::of(cast_literal(to_type(call.match({"dtype"}, 1)[0]), base.expr));
  if (base.is(Is::Buffer) && call.name == "vload") return Value::of(load_vector(base, call));
  if (base.is(Is::Buffer) && call.name == "scope") return Value::of_text(base.buffer->scope);
  if (!base.is(Is::Buffer) || call.name != "access_ptr") throw Unsupported(fmt::format("`.{}()`", call.name));
  const Buffer& buffer = base.buffer;
  const auto args = call.match({"access_mask", "ptr_type", "content_lanes", "offset", "extent"}, 1);
  if (args[2] || base.integer > 1) throw Unsupported("a pointer to vectors");
  const auto allows = [&](char letter) { return args[0].text.find(letter) != std::string::npos ? 1 : 0; };
  const Expr mask = args[0].is(Is::String) ? Expr(allows('r') + 2 * allows('w')) : to_expr(args[0]);
  const Expr offset = args[3] ? to_expr(args[3]) : Expr(0);
  Expr extent = 1;
  for (const Expr& size : buffer->shape) extent = extent * size;
  if (!buffer->strides.empty()) extent = make_field(Op::Stride, buffer, 0) * buffer->shape[0];
  if (!offset.args().empty() && !args[4]) throw Unsupported("a pointer with a computed offset");
  return Value::of(make_call(
      "tvm_access_ptr", Type::Handle,
      {make_call("type_annotation", buffer->type, {}), make_field(Op::Data, buffer),
       make_field(Op::ElemOffset, buffer) + offset, args[4] ? to_expr(args[4]) : extent - offset, mask}));
}

}  // namespace tirproof::detail::tvmscript
