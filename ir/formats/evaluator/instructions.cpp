#include "ir/formats/evaluator/instructions.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/calls.h"
#include "ir/core/dot_product.h"
#include "ir/core/visit.h"
#include "ir/formats/evaluator/vectors.h"
#include "ir/gpu/intrinsics.h"

namespace tirproof::detail::tvmscript {
namespace {

using enum Type;

/// Each lane of the result is the sum of the products of the factors that lie in its bits.
struct DotProduct {
  /// LLVM's, where `{}` is the width of the vectors.
  std::string_view name;
  /// 0 for any of 128, 256 and 512.
  int width;
  Type left, right, sum;
  /// Its first operand is added too.
  bool accumulates;
  /// The whole sum is clamped to its type; otherwise it wraps.
  bool saturates;
};

// As Intel's and Arm's manuals define them. The float one flushes denormals, and so is never exact.
constexpr DotProduct kDotProducts[] = {
    {"llvm.x86.avx512.vpdpbusd.{}", 0, UInt8, Int8, Int32, true, false},
    {"llvm.x86.avx512.vpdpbusds.{}", 0, UInt8, Int8, Int32, true, true},
    {"llvm.x86.avx512.vpdpwssd.{}", 0, Int16, Int16, Int32, true, false},
    {"llvm.x86.avx512.vpdpwssds.{}", 0, Int16, Int16, Int32, true, true},
    {"llvm.x86.avx512bf16.dpbf16ps.{}", 0, BFloat16, BFloat16, Float32, true, false},
    {"llvm.x86.ssse3.pmadd.ub.sw.128", 128, UInt8, Int8, Int16, false, true},
    {"llvm.x86.avx2.pmadd.ub.sw", 256, UInt8, Int8, Int16, false, true},
    {"llvm.x86.avx512.pmaddubs.w.512", 512, UInt8, Int8, Int16, false, true},
    {"llvm.x86.sse2.pmadd.wd", 128, Int16, Int16, Int32, false, false},
    {"llvm.x86.avx2.pmadd.wd", 256, Int16, Int16, Int32, false, false},
    {"llvm.x86.avx512.pmaddw.d.512", 512, Int16, Int16, Int32, false, false},
    {"llvm.aarch64.neon.sdot.v2i32.v8i8", 64, Int8, Int8, Int32, true, false},
    {"llvm.aarch64.neon.sdot.v4i32.v16i8", 128, Int8, Int8, Int32, true, false},
    {"llvm.aarch64.neon.udot.v2i32.v8i8", 64, UInt8, UInt8, UInt32, true, false},
    {"llvm.aarch64.neon.udot.v4i32.v16i8", 128, UInt8, UInt8, UInt32, true, false},
};

/// `operands` are the accumulator, if there is one, and the two factors.
Expr dot_product(const DotProduct& row, VectorType result, std::span<const Value> operands) {
  const int width = bits(result.element) * result.lanes;
  // A sum that wraps has the same bits with either sign.
  const bool has_type =
      result.element == row.sum || (!row.saturates && is_integer(row.sum) && is_integer(result.element) &&
                                    bits(result.element) == bits(row.sum));
  const auto is_as_wide = [&](const Value& operand) {
    return to_expr(operand).type() > Bool &&
           bits(to_expr(operand).type()) * lanes_of(to_expr(operand)) == width;
  };
  if (!has_type || operands.size() != (row.accumulates ? 3 : 2) || !std::ranges::all_of(operands, is_as_wide))
    throw Unsupported(fmt::format("{} with these operands", fmt::format(fmt::runtime(row.name), width)));
  const auto factor = [&](const Value& operand, Type type) {
    return reinterpreted(to_expr(operand), {type, width / bits(type)});
  };
  const Type type = !row.saturates ? result.element : row.sum == Int16 ? Int32 : Int64;
  const Expr start =
      row.accumulates ? cast(type, reinterpreted(to_expr(operands[0]), result)) : make_int(0, type);
  const Expr sum = make_dot(start, factor(operands.last(2)[0], row.left), factor(operands.back(), row.right),
                            result.lanes);
  return row.saturates ? cast(row.sum, maximum(minimum(sum, max_value(row.sum)), min_value(row.sum))) : sum;
}

Expr llvm_instruction(VectorType result, std::span<const Value> args) {
  if (args.empty() || !args[0].is(Is::String))
    throw Unsupported("an LLVM intrinsic that is given by its number");
  const int width = bits(result.element) * result.lanes;
  for (const DotProduct& row : kDotProducts) {
    const bool has_width = row.width == 0 ? width == 128 || width == 256 || width == 512 : width == row.width;
    // LLVM finds an overloaded one with or without its types.
    const std::string name = fmt::format(fmt::runtime(row.name), width);
    if (!has_width ||
        (args[0].text != name && !name.starts_with(fmt::format("{}.v{}i32", args[0].text, result.lanes))))
      continue;
    // Older versions of TVM put a count before the operands.
    const std::size_t count = row.accumulates ? 3 : 2;
    return dot_product(row, result,
                       args.subspan(args.size() == count + 2 && to_expr(args[1]).as_int() ? 2 : 1));
  }
  throw Unsupported(fmt::format("the intrinsic {}", args[0].text));
}

/// CUDA picks `__dp4a` by the signs of its operands, which are four bytes or the word that holds them.
Expr dp4a(Type sum, const std::vector<Value>& args, bool only_signed) {
  const auto byte_of = [&](const Value& operand) {
    return is_signed(to_expr(operand).type()) ? Int8 : UInt8;
  };
  const DotProduct row{"dp4a", 32, byte_of(args[0]), byte_of(args[1]), Int32, true, false};
  const Value start = args[2] ? args[2] : Value::of_int(0);
  if (!is_integer(to_expr(args[0]).type()) || !is_integer(to_expr(args[1]).type()) ||
      !is_integer(to_expr(start).type()) || (only_signed && (row.left != Int8 || row.right != Int8)))
    throw Unsupported("dp4a with these operands");
  return dot_product(row, {sum}, std::vector{start, args[0], args[1]});
}

Stmt with_value(const Stmt& stmt, const Expr& cell, const Expr& value) {
  return with_dot_products(stmt.with(Store{cell.buffer(), cell.args(), value}));
}

Stmt added_to(const Stmt& stmt, const Expr& cell, const DotLane& dot) {
  For loop{.var = dot.step, .extent = dot.steps, .body = with_value(stmt, cell, cell + dot.term)};
  if (is_float(cell.type())) set_attribute(loop.annotations, kDotProduct, {.scalar = 1});
  return stmt.with(std::move(loop));
}

/// Whether `cell = value` may add each product straight to the cell, as the loop that it replaced did.
bool accumulates_in_place(const Expr& cell, const Expr& value, const Expr& lane, const DotLane& dot) {
  const auto may_be_cell = [&](const Expr& node) {
    return node.op() == Op::Load && bits(node.type()) == bits(cell.type());
  };
  if (value.type() != cell.type() || any_node(dot.term, may_be_cell) ||
      std::ranges::any_of(cell.args(), has_load))
    return false;
  if (value.same_as(lane)) return equal(dot.start, cell);
  return dot.start.is_int(0) && (equal(value, cell + lane) || equal(value, lane + cell));
}

Expr shifted(const char* name, const Expr& value, const Expr& distance) {
  const bool is_left = name == std::string_view("shift_left");
  if (is_left && value.is_int(1) && distance.as_int() >= 0 && distance.int_value() < bits(value.type()) - 1)
    return make_int(std::int64_t{1} << distance.int_value(), value.type());
  return distance.is_int(0) ? value : make_pure_call(name, {value, distance});
}

Expr chosen(const Expr& condition, const Expr& a, const Expr& b) {
  return condition.as_int() ? (condition.is_int(0) ? b : a) : make_choice(Op::Select, condition, a, b);
}

/// (x << left) * y / 2^right in 64 bits, with ties rounded up.
Expr scaled(const Expr& x, const Expr& y, const Expr& shifts_left, const Expr& left, const Expr& right) {
  const Expr wide = cast(Int64, x);
  const Expr product = chosen(shifts_left, shifted("shift_left", wide, left), wide) * cast(Int64, y);
  return cast(Int32,
              shifted("shift_right", product + shifted("shift_left", make_int(1, Int64), right - 1), right));
}

}  // namespace

Expr call_dot_product(std::string_view name, Call call) {
  const bool is_llvm = name == "call_llvm_pure_intrin" || name == "call_llvm_intrin";
  if (!is_llvm && name != "dp4a" && name != "call_pure_extern") return {};
  Value type = call.take("dtype");
  if (!type && !call.args.empty() && (name != "dp4a" || call.args[0].is(Is::String))) {
    type = call.args[0];
    call.args.erase(call.args.begin());
  }
  if (name == "dp4a") return dp4a(type ? to_type(type) : Int32, call.match({"vec1", "vec2", "acc"}, 2), true);
  if (!type || !call.keywords.empty()) return {};
  if (is_llvm) return llvm_instruction(to_vector_type(type), call.args);
  if (call.args.size() != 4 || call.args[0].text != "__dp4a") return {};
  return dp4a(to_type(type), {call.args.begin() + 1, call.args.end()}, false);
}

Stmt with_dot_products(const Stmt& stmt) {
  const Store& store = *stmt.as<Store>();
  const auto is_lane = [](const Expr& node) { return as_dot_lane(node).has_value(); };
  Expr lane;
  const std::function<void(const Expr&)> search = [&](const Expr& node) {
    if (lane) return;
    if (is_lane(node)) {
      lane = node;
    } else if (node.op() != Op::IfThenElse && node.op() != Op::Let && node.op() != Op::Select) {
      std::ranges::for_each(node.args(), search);
    } else if (any_node(node, is_lane)) {
      throw Unsupported("a dot product inside a choice or a T.Let");
    }
  };
  search(store.value);
  if (!lane) return stmt;
  const DotLane dot = *as_dot_lane(lane);
  const Expr cell = make_load(store.buffer, store.indices);
  if (accumulates_in_place(cell, store.value, lane, dot)) return added_to(stmt, cell, dot);
  const Expr sum = make_load(
      make_buffer(
          {.name = "dot", .type = lane.type(), .scope = scope_name(StorageScope::Local), .pos = stmt.pos()}),
      {});
  const Expr rest = rewrite(store.value, [&](const Expr& node) { return node.same_as(lane) ? sum : node; });
  return stmt.with(
      Allocate{sum.buffer(), make_sequence({with_value(stmt, sum, dot.start), added_to(stmt, sum, dot),
                                            with_value(stmt, cell, rest)})});
}

std::string_view old_intrinsic_name(std::string_view name) {
  if (name.starts_with("ptx_legacy.")) return name.ends_with(".mma") ? "ptx_mma" : "ptx_ldmatrix";
  if (name.ends_with("_legacy")) name.remove_suffix(std::string_view("_legacy").size());
  return name.substr(name.find('.') + 1);
}

void normalize_intrinsic_call(Call& call) {
  for (const Intrinsic& row : intrinsic_table()) {
    if (std::string_view(call.name).substr(2) == old_intrinsic_name(row.name))
      call.name = fmt::format("T.{}", row.name);
  }
  const bool fills = call.name == "T.metal.make_filled_simdgroup_matrix";
  if (!fills && call.name != "T.metal.simdgroup_load" && call.name != "T.metal.simdgroup_store") return;
  call.args = fills ? call.match({"d", "index", "value", "col", "row"}, 3)
                    : call.match({"d", "index", "ptr", "stride", "col", "row", "transpose_matrix"}, 4);
  call.keywords.clear();
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    if (!call.args[i]) call.args[i] = i == 6 ? Value::of_bool(false) : Value::of_int(8);
  }
}

bool is_fixed_point_multiply(std::string_view name) {
  return name == "q_multiply_shift" || name == "q_multiply_shift_per_axis";
}

Expr fixed_point_multiply(std::string_view name, const std::vector<Expr>& args) {
  const bool is_per_axis = name != "q_multiply_shift";
  if (args.size() != (is_per_axis ? 7 : 4))
    throw InputError(fmt::format("T.{} takes {} arguments, not {}", name, is_per_axis ? 7 : 4, args.size()));
  if (std::ranges::count(args.begin(), args.begin() + 4, Int32, &Expr::type) < 4 ||
      (is_per_axis && (!is_integer(args[4].type()) || !args[5].as_int())))
    throw Unsupported(fmt::format("T.{} of other types than int32", name));
  const Expr &x = args[0], &y = args[1];
  if (is_per_axis) return scaled(x, y, make_bool(!args[5].is_int(0)), args[2], args[3] + args[4]);
  const Expr& shift = args[3];
  // TVM takes 2^30 for a half, whatever the format, and then stays in 32 bits.
  if (y.is_int(std::int64_t{1} << 30) && shift.as_int() && !shift.is_int(1)) {
    if (shift.int_value() > 1) return shifted("shift_left", x, shift - 1);
    return shifted("shift_right", x + shifted("shift_left", 1, 0 - shift), 1 - shift);
  }
  const Expr left = chosen(gt(shift, 0), shift, 0), right = chosen(gt(shift, 0), 0, 0 - shift);
  return scaled(x, y, ne(left, 0), left, right + args[2]);
}

}  // namespace tirproof::detail::tvmscript
