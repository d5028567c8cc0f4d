// Maths and bit functions. Those that neural networks use are computed in line, the same way for a scalar as
// for a lane, so that vectorizing a loop changes no result. Those with no instruction of their own call the C
// library in double precision.
#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numbers>

#include "backends/llvm/detail/arithmetic.h"
#include "ir/core/calls.h"

namespace tirproof::detail::cpu {
namespace {

/// The polynomials are Chebyshev interpolants of the functions named beside them.
class Float32Maths {
public:
  Float32Maths(Builder& b, const Target& target) : b_(b), target_(target) {}

  Value exp(Value x) {
    // Outside this range the result is 0 or infinite. A NaN fails both tests and passes through.
    x = b_.select(b_.compare(LLVMRealOGT, number(-104), x), number(-104), x);
    x = b_.select(b_.compare(LLVMRealOLT, number(89), x), number(89), x);
    // x = n ln 2 + r. Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
    constexpr double kRounder = 0x1.8p23;
    constexpr double kLn2High = 0x1.62e4p-1;
    const Value shifted = fma(x, number(std::numbers::log2e), number(kRounder));
    const Value n = b_.op(LLVMFSub, shifted, number(kRounder));
    const Value r = fma(n, number(kLn2High - std::numbers::ln2), fma(n, number(-kLn2High), x));
    // e^r on [-ln 2 / 2, ln 2 / 2], from (e^r - 1 - r) / r^2.
    const Value e = polynomial(r, {0.00139261818, 0.00836317763, 0.0416665546, 0.16666577, 0.5, 1, 1});
    if (target_.vector_bits == 512 && lanes_of(e) == 16) {
      // AVX-512 has an instruction for what follows, which rounds alike. The 4 asks for the usual rounding.
      return b_.intrinsic("llvm.x86.avx512.mask.scalef.ps.512", {},
                          {e, n, e, LLVMConstAllOnes(b_.integer(16)), b_.i32(4)});
    }
    // 2^n in two factors, since one can neither be subnormal nor reach 2^128.
    const Value power = b_.convert(LLVMBitCast, shifted, b_.integer(32));
    const Value half = b_.op(LLVMLShr, power, b_.i32(1));
    const Value rest = b_.op(LLVMSub, power, half);
    const auto two_to = [&](Value k) {
      return b_.convert(LLVMBitCast, b_.op(LLVMShl, b_.op(LLVMAdd, k, b_.i32(127)), b_.i32(23)), b_.f32());
    };
    return b_.op(LLVMFMul, b_.op(LLVMFMul, e, two_to(half)), two_to(rest));
  }

  Value sigmoid(Value x) {
    // By e^-|x|, which cannot overflow.
    const Value e = exp(b_.op(LLVMFSub, number(0), b_.elementwise("llvm.fabs", {x})));
    const Value top = b_.select(b_.compare(LLVMRealOLT, x, number(0)), e, number(1));
    return b_.op(LLVMFDiv, top, b_.op(LLVMFAdd, number(1), e));
  }

  Value tanh(Value x) {
    const Value size = b_.elementwise("llvm.fabs", {x});
    const Value square = b_.op(LLVMFMul, x, x);
    // (tanh(x) / x - 1) / x^2 in x^2, on [0, 0.625].
    const Value series =
        polynomial(square, {-0.00609671416, 0.020997179, -0.0538509096, 0.133327697, -0.333333289});
    const Value small = fma(b_.op(LLVMFMul, series, square), size, size);
    const Value denominator = b_.op(LLVMFAdd, exp(b_.op(LLVMFAdd, size, size)), number(1));
    const Value large = b_.op(LLVMFSub, number(1), b_.op(LLVMFDiv, number(2), denominator));
    return b_.elementwise("llvm.copysign",
                          {b_.select(b_.compare(LLVMRealOLT, size, number(0.625)), small, large), x});
  }

  Value erf(Value x) {
    const Value size = b_.elementwise("llvm.fabs", {x});
    // erf(x) / x - 1 in x^2, on [0, 1].
    const Value series =
        polynomial(b_.op(LLVMFMul, x, x), {7.87587508e-05, -0.000801686429, 0.00518908742, -0.026854212,
                                           0.112835947, -0.376126267, 0.128379167});
    // ln erfc(1 + t) on [0, 3]; from there on erf rounds to 1.
    const Value t =
        b_.op(LLVMFSub, b_.select(b_.compare(LLVMRealOLT, number(4), size), number(4), size), number(1));
    const Value log_tail =
        polynomial(t, {-7.58268783e-08, 2.63924396e-06, -3.8454646e-05, 0.000336385937, -0.0020817321,
                       0.0101048603, -0.0415904572, -0.843100849, -2.63896807, -1.8496055});
    const Value large = b_.op(LLVMFSub, number(1), exp(log_tail));
    return b_.elementwise(
        "llvm.copysign",
        {b_.select(b_.compare(LLVMRealOLT, size, number(1)), fma(series, size, size), large), x});
  }

private:
  Value number(double value) const { return LLVMConstReal(b_.f32(), value); }
  Value fma(Value x, Value y, Value z) { return b_.elementwise("llvm.fmuladd", {x, y, z}); }

  /// The highest power first.
  Value polynomial(Value x, std::initializer_list<double> coefficients) {
    Value sum = nullptr;
    for (const double c : coefficients) sum = sum == nullptr ? number(c) : fma(sum, x, number(c));
    return sum;
  }

  Builder& b_;
  const Target& target_;
};

Value call_library(Builder& b, const std::string& name, std::vector<Value> args) {
  unsigned lanes = 0;
  for (const Value arg : args) lanes = std::max(lanes, lanes_of(arg));
  const auto one_lane = [&](unsigned lane) {
    std::vector<Value> scalars;
    scalars.reserve(args.size());
    for (const Value arg : args) scalars.push_back(b.lane(arg, lane));
    return b.call(name, element_type(args[0]), scalars);
  };
  return lanes == 0 ? one_lane(0) : b.from_lanes(lanes, one_lane);
}

Value in_double(Builder& b, const std::string& name, std::vector<Value> args) {
  for (Value& arg : args) arg = round_float(b, Type::Float64, arg);
  const Value x = args[0];
  const Value one = Builder::float_like(x, 1);
  if (name == "exp10") return call_library(b, "pow", {Builder::float_like(x, 10), x});
  if (name == "ldexp") return b.op(LLVMFMul, x, call_library(b, "exp2", {args[1]}));
  if (name == "fma") return b.elementwise("llvm.fma", args);
  if (name != "sigmoid") return call_library(b, name, args);
  return b.op(LLVMFDiv, one, b.op(LLVMFAdd, one, call_library(b, "exp", {LLVMBuildFNeg(b.raw(), x, "")})));
}

/// Steps the bits, since the C library has no function for 16-bit floats.
Value next_after(Builder& b, Type type, Value x, Value y) {
  const LlvmType word = b.integer(bits(type));
  const auto bits_of = [&](Value value) { return b.convert(LLVMBitCast, to_memory(b, type, value), word); };
  const Value zero = Builder::float_like(x, 0);
  const Value one = LLVMConstInt(word, 1, 0);
  const Value outwards = b.compare(LLVMIntEQ, b.compare(LLVMRealOLT, x, y), b.compare(LLVMRealOGT, x, zero));
  const Value stepped = b.select(outwards, b.op(LLVMAdd, bits_of(x), one), b.op(LLVMSub, bits_of(x), one));
  const Value smallest = b.op(LLVMOr, bits_of(b.elementwise("llvm.copysign", {zero, y})), one);
  const Value next = b.select(b.compare(LLVMRealOEQ, x, zero), smallest, stepped);
  const Value moved = b.select(b.compare(LLVMRealOEQ, x, y), y,
                               from_memory(b, type, b.convert(LLVMBitCast, next, b.in_memory(type))));
  return b.select(b.compare(LLVMRealUNO, x, y), b.op(LLVMFAdd, x, y), moved);
}

Value maths(Builder& b, const Target& target, const std::string& name, Type type,
            const std::vector<Value>& args) {
  const Value x = args[0];
  if (name == "round" || name == "nearbyint") return b.elementwise("llvm.rint", args);
  for (const char* exact : {"sqrt", "fabs", "floor", "ceil", "trunc", "copysign"}) {
    if (name == exact) return b.elementwise("llvm." + name, args);
  }
  if (name == "rsqrt") return b.op(LLVMFDiv, Builder::float_like(x, 1), b.elementwise("llvm.sqrt", args));
  if (name == "fma" && bits(type) >= 32) return b.elementwise("llvm.fma", args);
  if (name == "nextafter") return next_after(b, type, x, args[1]);
  if (type != Type::Float64) {
    if (name == "exp") return Float32Maths(b, target).exp(x);
    if (name == "sigmoid") return Float32Maths(b, target).sigmoid(x);
    if (name == "tanh") return Float32Maths(b, target).tanh(x);
    if (name == "erf") return Float32Maths(b, target).erf(x);
  }
  return in_double(b, name, args);
}

Value test(Builder& b, const std::string& name, Value x) {
  if (name == "isnan") return b.compare(LLVMRealUNO, x, x);
  return b.compare(name == "isinf" ? LLVMRealOEQ : LLVMRealONE, b.elementwise("llvm.fabs", {x}),
                   Builder::float_like(x, HUGE_VAL));
}

/// LLVM leaves a shift by the width or more undefined; here it gives 0.
Value shift(Builder& b, bool left, Type type, Value x, Value count) {
  const Value shifted = b.op(left ? LLVMShl : is_signed(type) ? LLVMAShr : LLVMLShr, x, count);
  return b.select(b.compare(LLVMIntUGT, count, Builder::int_like(x, bits(type) - 1)), Builder::int_like(x, 0),
                  shifted);
}

Value bit_function(Builder& b, const std::string& name, Type type, const std::vector<Value>& args) {
  const Value x = args[0];
  if (name == "bitwise_not") return b.negate(x);
  if (name == "popcount") return b.elementwise("llvm.ctpop", args);
  if (name == "clz") {
    return b.resize(b.intrinsic("llvm.ctlz", {LLVMTypeOf(x)}, {x, LLVMConstNull(b.integer(1))}),
                    b.integer(32), false);
  }
  if (name.starts_with("shift")) return shift(b, name == "shift_left", type, x, args[1]);
  return b.op(name == "bitwise_and" ? LLVMAnd : name == "bitwise_or" ? LLVMOr : LLVMXor, x, args[1]);
}

}  // namespace

Value emit_pure_call(Builder& b, const Target& target, const Expr& call, const std::vector<Value>& args) {
  const Type operand = call.arg(0).type();
  switch (find_pure_call(call.name())->kind) {
  case CallKind::Maths: return round_float(b, call.type(), maths(b, target, call.name(), operand, args));
  case CallKind::Test: return test(b, call.name(), args[0]);
  case CallKind::Bits: return bit_function(b, call.name(), operand, args);
  default:
    return from_memory(b, call.type(),
                       b.convert(LLVMBitCast, to_memory(b, operand, args[0]), b.in_memory(call.type())));
  }
}

}  // namespace tirproof::detail::cpu
