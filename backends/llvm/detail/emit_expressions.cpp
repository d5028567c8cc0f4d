#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "backends/llvm/detail/arithmetic.h"
#include "backends/llvm/detail/emitter.h"
#include "backends/llvm/detail/loop_passes.h"
#include "ir/core/calls.h"
#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

bool is_division(Op op) { return op >= Op::Div && op <= Op::FloorMod; }

/// For a positive constant divisor, where floor and truncation agree or a shift will do. Null otherwise.
Value cheap_division(Builder& b, const Expr& division, Value x, bool nonnegative) {
  const std::int64_t divisor = division.arg(1).as_int().value_or(0);
  if (divisor < 1 || !is_signed(division.type())) return nullptr;
  const Op op = division.op();
  const bool wants_quotient = op == Op::Div || op == Op::FloorDiv;
  if (nonnegative) return b.op(wants_quotient ? LLVMUDiv : LLVMURem, x, Builder::int_like(x, divisor));
  const auto magnitude = static_cast<std::uint64_t>(divisor);
  if (op == Op::Div || op == Op::Mod || !std::has_single_bit(magnitude)) return nullptr;
  return wants_quotient ? b.op(LLVMAShr, x, Builder::int_like(x, std::countr_zero(magnitude)))
                        : b.op(LLVMAnd, x, Builder::int_like(x, divisor - 1));
}

}  // namespace

Value Emitter::emit(const Expr& expr) {
  switch (expr.op()) {
  case Op::Int:
    return LLVMConstInt(b_.in_register(expr.type()), expr.int_value(), is_signed(expr.type()) ? 1 : 0);
  case Op::Float: return LLVMConstReal(b_.in_register(expr.type()), expr.float_value());
  case Op::String: return LLVMBuildGlobalString(b_.raw(), expr.name().c_str(), "");
  case Op::Var: {
    const auto value = frame_.values.find(expr);
    if (value == frame_.values.end())
      throw Unsupported(fmt::format("{} has no value at run time", expr.name()), pos_);
    return value->second;
  }
  case Op::Load: return emit_load(expr);
  case Op::Not: return b_.negate(emit(expr.arg(0)));
  case Op::Cast: return emit_cast(b_, expr.arg(0).type(), expr.type(), emit(expr.arg(0)));
  case Op::Select: {
    const Value condition = emit(expr.arg(0));
    const Value chosen = emit(expr.arg(1));
    return b_.select(condition, chosen, emit(expr.arg(2)));
  }
  case Op::IfThenElse: return emit_if_then_else(expr);
  case Op::Let: {
    frame_.values[expr.arg(0)] = emit(expr.arg(1));
    const Value result = emit(expr.arg(2));
    frame_.values.erase(expr.arg(0));
    return result;
  }
  case Op::Call: return emit_call(expr);
  case Op::Data:
    if (settings_.declared_strides && has_constant_strides(expr.buffer())) {
      throw Unsupported(
          fmt::format("{} declares strides, so it cannot be passed by pointer", expr.buffer()->name), pos_);
    }
    return frame_.addresses.at(expr.buffer().get());
  default: return emit_operation(expr);
  }
}

Value Emitter::emit_operation(const Expr& expr) {
  if (const Value contracted = emit_contracted(expr)) return contracted;
  const Value x = emit(expr.arg(0));
  if (is_division(expr.op()) && is_signed(expr.type())) {
    const Interval range = known_.bounds(expr.arg(0));
    const bool nonnegative = range.low >= 0 && range.high < max_value(expr.type());
    if (const Value result = cheap_division(b_, expr, x, nonnegative)) return result;
  }
  return emit_binary(b_, expr.op(), expr.arg(0).type(), x, emit(expr.arg(1)));
}

/// Null unless this is a sum or difference with a product that may be fused.
Value Emitter::emit_contracted(const Expr& sum) {
  if (!settings_.contract || (sum.op() != Op::Add && sum.op() != Op::Sub) || !is_float(sum.type()) ||
      bits(sum.type()) < 32) {
    return nullptr;
  }
  const std::size_t side = sum.arg(1).op() == Op::Mul ? 1 : 0;
  if (sum.arg(side).op() != Op::Mul) return nullptr;
  Value addend = emit(sum.arg(1 - side));
  Value factor = emit(sum.arg(side).arg(0));
  if (sum.op() == Op::Sub) {
    Value& subtracted = side == 1 ? factor : addend;
    subtracted = LLVMBuildFNeg(b_.raw(), subtracted, "");
  }
  return b_.elementwise("llvm.fmuladd", {factor, emit(sum.arg(side).arg(1)), addend});
}

Value Emitter::masked_by(Value condition) {
  return lanes_.mask == nullptr ? condition : b_.op(LLVMAnd, lanes_.mask, condition);
}

Value Emitter::emit_if_then_else(const Expr& choice) {
  const Value condition = emit(choice.arg(0));
  if (lanes_of(condition) == 0) {
    return b_.choose(condition, [&] { return emit(choice.arg(1)); }, [&] { return emit(choice.arg(2)); });
  }
  const auto emit_masked = [&](Value lanes, const Expr& arm) {
    const Lanes outer =
        std::exchange(lanes_, {lanes_.var, lanes_.count, masked_by(lanes), /*some_run=*/false});
    const Value value = emit(arm);
    lanes_ = outer;
    return value;
  };
  const Value chosen = emit_masked(condition, choice.arg(1));
  return b_.select(condition, chosen, emit_masked(b_.negate(condition), choice.arg(2)));
}

Value Emitter::emit_call(const Expr& call) {
  if (find_pure_call(call.name()) != nullptr) {
    std::vector<Value> args;
    for (const Expr& arg : call.args()) args.push_back(emit(arg));
    return emit_pure_call(b_, target_, call, args);
  }
  if (const Value result = emit_word_call(call)) return result;
  if (lower::is_checked_index(call)) return emit_checked_index(call);
  if (call.name() == lower::kSort) return emit_sort(call);
  if (call.name() == lower::kRequire) {
    return_unless(emit(call.arg(0)),
                  status_of(Requirements::Failure::Kind::Assumption, call.arg(1).name(), {}));
    return nullptr;
  }
  if (call.name() == kPrefetch) return emit_prefetch(call);
  if (call.name() == "tvm_access_ptr" && call.args().size() >= 3 && call.arg(0).type() >= Type::Bool &&
      call.arg(1).type() == Type::Handle && is_integer(call.arg(2).type())) {
    const Value data = emit(call.arg(1));
    return b_.offset(b_.in_memory(call.arg(0).type()), data, emit_index(call.arg(2)));
  }
  const bool is_extern = call.name() == "call_extern" || call.name() == "call_pure_extern";
  if (is_extern && !call.args().empty() && call.arg(0).op() == Op::String) return emit_extern_call(call);
  throw Unsupported(fmt::format("this call of T.{} cannot be compiled for a CPU", call.name()), pos_);
}

Value Emitter::emit_extern_call(const Expr& call) {
  const std::string& name = call.arg(0).name();
  const auto refuse_narrow_float = [&](Type type) {
    if (!is_float(type) || bits(type) >= 32) return;
    throw Unsupported(
        fmt::format("{} cannot be passed to or from {}: cast it to float32", to_string(type), name), pos_);
  };
  if (name.empty() || name.find_first_of(std::string_view(".\0", 2)) != std::string::npos) {
    throw InputError(fmt::format("\"{}\" is not the name of a C function", name), pos_);
  }
  refuse_narrow_float(call.type());
  std::vector<Value> args;
  for (std::size_t i = 1; i < call.args().size(); ++i) {
    const Expr& arg = call.arg(i);
    refuse_narrow_float(arg.type());
    args.push_back(emit(bits(arg.type()) < 32 ? cast(Type::Int32, arg) : arg));
  }
  if (std::ranges::count(requirements_.externs, name, &Requirements::Extern::text) == 0)
    requirements_.externs.push_back({name, pos_});
  return b_.call(name, b_.in_register(call.type()), args);
}

Value Emitter::emit_index(const Expr& index) {
  const Op op = index.op();
  const bool unwrapped = (index.type() == Type::Int32 || index.type() == Type::Int64) && !has_load(index);
  if (unwrapped && op == Op::Cast && index.type() == Type::Int64) return emit_index(index.arg(0));
  if (!unwrapped || !is_arithmetic(op)) return emit_cast(b_, index.type(), Type::Int64, emit(index));
  const Value x = emit_index(index.arg(0));
  if (is_division(op)) {
    const Interval range = known_.bounds(index.arg(0));
    // No vector unit divides 64-bit numbers, even by a constant.
    const bool narrows = range.low >= 0 && range.high <= INT32_MAX &&
                         known_.bounds(index.arg(1)).high <= INT32_MAX && lanes_of(x) != 0;
    if (const Value result =
            cheap_division(b_, index, narrows ? b_.resize(x, b_.integer(32), false) : x, range.low >= 0)) {
      return b_.resize(result, b_.integer(64), false);
    }
  }
  return emit_binary(b_, op, Type::Int64, x, emit_index(index.arg(1)));
}

}  // namespace tirproof::detail::cpu
