#include "backends/llvm/detail/arithmetic.h"

namespace tirproof::detail::cpu {
namespace {

Value compare(Builder& b, Op op, Type type, Value x, Value y) {
  constexpr LLVMRealPredicate kReal[] = {LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT,
                                         LLVMRealOLE, LLVMRealOGT, LLVMRealOGE};
  constexpr LLVMIntPredicate kSigned[] = {LLVMIntEQ,  LLVMIntNE,  LLVMIntSLT,
                                          LLVMIntSLE, LLVMIntSGT, LLVMIntSGE};
  constexpr LLVMIntPredicate kUnsigned[] = {LLVMIntEQ,  LLVMIntNE,  LLVMIntULT,
                                            LLVMIntULE, LLVMIntUGT, LLVMIntUGE};
  const int which = static_cast<int>(op) - static_cast<int>(Op::Eq);
  if (is_float(type)) return b.compare(kReal[which], x, y);
  return b.compare(is_signed(type) ? kSigned[which] : kUnsigned[which], x, y);
}

Value float_arithmetic(Builder& b, Op op, Type type, Value x, Value y) {
  switch (op) {
  case Op::Add: return round_float(b, type, b.op(LLVMFAdd, x, y));
  case Op::Sub: return round_float(b, type, b.op(LLVMFSub, x, y));
  case Op::Mul: return round_float(b, type, b.op(LLVMFMul, x, y));
  case Op::Div: return round_float(b, type, b.op(LLVMFDiv, x, y));
  case Op::Mod: return b.op(LLVMFRem, x, y);
  default: break;
  }
  x = round_float(b, Type::Float64, x);
  y = round_float(b, Type::Float64, y);
  const Value quotient = b.elementwise("llvm.floor", {b.op(LLVMFDiv, x, y)});
  return round_float(b, type, op == Op::FloorDiv ? quotient : b.op(LLVMFSub, x, b.op(LLVMFMul, quotient, y)));
}

// Lanes that are masked off divide too, so the two divisors that can trap are kept from the instruction.
Value integer_division(Builder& b, Op op, Type type, Value x, Value y) {
  const bool wants_quotient = op == Op::Div || op == Op::FloorDiv;
  const Value zero = Builder::int_like(x, 0);
  const Value one = Builder::int_like(x, 1);
  y = b.select(b.compare(LLVMIntEQ, y, zero), one, y);
  if (!is_signed(type)) return b.op(wants_quotient ? LLVMUDiv : LLVMURem, x, y);

  const Value negates = b.compare(LLVMIntEQ, y, Builder::int_like(x, -1));
  x = b.select(negates, b.op(LLVMSub, zero, x), x);
  y = b.select(negates, one, y);
  const Value remainder = b.op(LLVMSRem, x, y);
  const Value truncated = wants_quotient ? b.op(LLVMSDiv, x, y) : remainder;
  if (op == Op::Div || op == Op::Mod) return truncated;
  const Value rounded_up = b.op(LLVMAnd, b.compare(LLVMIntNE, remainder, zero),
                                b.compare(LLVMIntSLT, b.op(LLVMXor, remainder, y), zero));
  return b.select(rounded_up, wants_quotient ? b.op(LLVMSub, truncated, one) : b.op(LLVMAdd, remainder, y),
                  truncated);
}

/// Truncates, and sets the last bit if that lost anything, so that a second rounding gives what one would.
Value narrow_to_odd(Builder& b, Value wide) {
  const Value near = b.convert(LLVMFPTrunc, wide, b.f32());
  const Value back = b.convert(LLVMFPExt, near, b.f64());
  const auto flag = [&](Value condition) { return b.convert(LLVMZExt, condition, b.integer(32)); };
  const Value grew =
      b.compare(LLVMRealOGT, b.elementwise("llvm.fabs", {back}), b.elementwise("llvm.fabs", {wide}));
  const Value truncated = b.op(LLVMSub, b.convert(LLVMBitCast, near, b.integer(32)), flag(grew));
  return b.convert(LLVMBitCast, b.op(LLVMOr, truncated, flag(b.compare(LLVMRealONE, back, wide))), b.f32());
}

Value round_to_bfloat16(Builder& b, Value value) {
  const Value word = b.convert(LLVMBitCast, value, b.integer(32));
  const Value odd = b.op(LLVMAnd, b.op(LLVMLShr, word, b.i32(16)), b.i32(1));
  const Value nearest = b.op(LLVMAdd, word, b.op(LLVMAdd, odd, b.i32(0x7FFF)));
  const Value quiet_nan = b.op(LLVMOr, word, b.i32(0x400000));
  const Value chosen = b.select(b.compare(LLVMRealUNO, value, value), quiet_nan, nearest);
  return b.convert(LLVMBitCast, b.op(LLVMAnd, chosen, b.i32(-0x10000)), b.f32());
}

/// To 64 bits. LLVM leaves a value out of range undefined; here it gives 0.
Value truncate(Builder& b, Value value, bool is_unsigned) {
  const Value size = b.elementwise("llvm.fabs", {value});
  const Value result = b.select(b.compare(LLVMRealOLT, size, Builder::float_like(value, 0x1p63)),
                                b.convert(LLVMFPToSI, value, b.integer(64)), b.i64(0));
  if (!is_unsigned) return result;
  const Value high = b.op(LLVMAnd, b.compare(LLVMRealOGE, value, Builder::float_like(value, 0x1p63)),
                          b.compare(LLVMRealOLT, value, Builder::float_like(value, 0x1p64)));
  return b.select(high, b.convert(LLVMFPToUI, value, b.integer(64)), result);
}

}  // namespace

Value emit_binary(Builder& b, Op op, Type type, Value x, Value y) {
  if (is_comparison(op)) return compare(b, op, type, x, y);
  if (op == Op::Min || op == Op::Max)
    return b.select(compare(b, op == Op::Min ? Op::Lt : Op::Gt, type, x, y), x, y);
  if (is_float(type)) return float_arithmetic(b, op, type, x, y);
  switch (op) {
  case Op::Add: return b.op(type == Type::Bool ? LLVMOr : LLVMAdd, x, y);
  case Op::Sub: return b.op(LLVMSub, x, y);
  case Op::Mul: return b.op(LLVMMul, x, y);
  case Op::And: return b.op(LLVMAnd, x, y);
  case Op::Or: return b.op(LLVMOr, x, y);
  default: return integer_division(b, op, type, x, y);
  }
}

Value round_float(Builder& b, Type type, Value value) {
  if (element_type(value) == b.f64()) {
    if (type == Type::Float64) return value;
    value = type == Type::Float32 ? b.convert(LLVMFPTrunc, value, b.f32()) : narrow_to_odd(b, value);
  }
  switch (type) {
  case Type::Float16: return b.convert(LLVMFPExt, b.convert(LLVMFPTrunc, value, b.f16()), b.f32());
  case Type::BFloat16: return round_to_bfloat16(b, value);
  case Type::Float64: return b.convert(LLVMFPExt, value, b.f64());
  default: return value;
  }
}

Value emit_cast(Builder& b, Type from, Type to, Value value) {
  if (from == to) return value;
  if (to == Type::Bool) return compare(b, Op::Ne, from, value, LLVMConstNull(element_type(value)));
  if (is_float(to)) {
    if (is_float(from)) return round_float(b, to, value);
    const bool in_float32 = to == Type::Float32 || (to != Type::Float64 && bits(from) <= 16);
    return round_float(
        b, to, b.convert(is_signed(from) ? LLVMSIToFP : LLVMUIToFP, value, in_float32 ? b.f32() : b.f64()));
  }
  if (!is_float(from)) return b.resize(value, b.in_register(to), is_signed(from));
  return b.resize(truncate(b, value, to == Type::UInt64), b.in_register(to), /*is_signed=*/true);
}

Value to_memory(Builder& b, Type type, Value value) {
  switch (type) {
  case Type::Bool: return b.convert(LLVMZExt, value, b.integer(8));
  case Type::Float16: return b.convert(LLVMBitCast, b.convert(LLVMFPTrunc, value, b.f16()), b.integer(16));
  case Type::BFloat16:
    return b.convert(LLVMTrunc, b.op(LLVMLShr, b.convert(LLVMBitCast, value, b.integer(32)), b.i32(16)),
                     b.integer(16));
  default: return value;
  }
}

Value from_memory(Builder& b, Type type, Value stored) {
  switch (type) {
  case Type::Bool: return b.compare(LLVMIntNE, stored, Builder::int_like(stored, 0));
  case Type::Float16: return b.convert(LLVMFPExt, b.convert(LLVMBitCast, stored, b.f16()), b.f32());
  case Type::BFloat16:
    return b.convert(LLVMBitCast, b.op(LLVMShl, b.convert(LLVMZExt, stored, b.integer(32)), b.i32(16)),
                     b.f32());
  default: return stored;
  }
}

}  // namespace tirproof::detail::cpu
