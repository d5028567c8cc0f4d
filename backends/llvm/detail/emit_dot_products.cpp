// The calls of dot_products.h. A target that lacks an instruction gets plain arithmetic with the same result.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "backends/llvm/detail/dot_products.h"
#include "backends/llvm/detail/emitter.h"

namespace tirproof::detail::cpu {
namespace {

/// The lanes of the narrowest vector that the instructions take.
constexpr unsigned kFewestWords = 4;

/// A vector of words, and the type of the elements in them.
struct Words {
  Value value;
  Type element;
};

/// 0, `step`, 2 * `step`... from `first` on, but none past `most`.
std::vector<std::int64_t> every(std::int64_t step, unsigned count, std::int64_t first = 0,
                                std::int64_t most = INT64_MAX) {
  std::vector<std::int64_t> picks;
  for (unsigned i = 0; i < count; ++i) picks.push_back(std::min(first + i * step, most));
  return picks;
}

class DotProducts {
public:
  DotProducts(Builder& b, const Target& target) : b_(b), target_(target) {}

  /// All three have one number of lanes, which is that of a machine vector.
  Value add(Value sum, Words x, Words y) {
    const unsigned width = lanes_of(sum) * 32;
    if (x.element == Type::BFloat16) {
      return target_.bfloat16_dot
                 ? call(fmt::format("llvm.x86.avx512bf16.dpbf16ps.{}", width), {sum, x.value, y.value})
                 : add_flushing(sum, x.value, y.value);
    }
    if (x.element == Type::Int16) {
      return target_.vnni ? call(fmt::format("llvm.x86.avx512.vpdpwssd.{}", width), {sum, x.value, y.value})
                          : add_pairs(sum, x.value, y.value);
    }
    if (x.element != y.element && target_.vnni) {
      if (is_signed(x.element)) std::swap(x, y);
      return call(fmt::format("llvm.x86.avx512.vpdpbusd.{}", width), {sum, x.value, y.value});
    }
    if (x.element == y.element && target_.arm_dot) {
      return call(is_signed(x.element) ? "llvm.aarch64.neon.sdot" : "llvm.aarch64.neon.udot",
                  {sum, x.value, y.value}, {LLVMTypeOf(sum), LLVMVectorType(b_.integer(8), width / 8)});
    }
    // As int16 no product is lost, as one would be where `pmaddubsw` saturates.
    for (const bool odd : {false, true}) sum = add(sum, widened(x, odd), widened(y, odd));
    return sum;
  }

private:
  /// The types of its operands differ between versions of LLVM.
  Value call(const std::string& name, std::vector<Value> args, std::vector<LlvmType> overloads = {}) {
    const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
    std::vector<LlvmType> params(args.size());
    LLVMGetParamTypes(
        LLVMIntrinsicGetType(LLVMGetModuleContext(b_.module()), id, overloads.data(), overloads.size()),
        params.data());
    for (std::size_t i = 0; i < args.size(); ++i)
      args[i] = LLVMBuildBitCast(b_.raw(), args[i], params[i], "");
    return b_.intrinsic(name, overloads, args);
  }

  Value halves(Value words) {
    return LLVMBuildBitCast(b_.raw(), words, LLVMVectorType(b_.integer(16), 2 * lanes_of(words)), "");
  }

  /// The even or the odd bytes.
  Words widened(Words bytes, bool odd) {
    Value pairs = halves(bytes.value);
    const Value eight = Builder::int_like(pairs, 8);
    if (!odd) pairs = b_.op(LLVMShl, pairs, eight);
    pairs = b_.op(is_signed(bytes.element) ? LLVMAShr : LLVMLShr, pairs, eight);
    return {LLVMBuildBitCast(b_.raw(), pairs, LLVMTypeOf(bytes.value), ""), Type::Int16};
  }

  Value add_pairs(Value sum, Value x, Value y) {
    if (const int width = static_cast<int>(lanes_of(sum)) * 32; width <= target_.pmaddwd_bits) {
      const char* name = width == 512   ? "llvm.x86.avx512.pmaddw.d.512"
                         : width == 256 ? "llvm.x86.avx2.pmadd.wd"
                                        : "llvm.x86.sse2.pmadd.wd";
      return b_.op(LLVMAdd, sum, call(name, {x, y}));
    }
    const Value products = b_.op(LLVMMul, b_.resize(halves(x), b_.integer(32), true),
                                 b_.resize(halves(y), b_.integer(32), true));
    const auto part = [&](int first) { return b_.shuffle(products, every(2, lanes_of(sum), first)); };
    return b_.op(LLVMAdd, sum, b_.op(LLVMAdd, part(0), part(1)));
  }

  Value zero_below(double least, Value x) {
    const Value tiny =
        b_.compare(LLVMRealOLT, b_.elementwise("llvm.fabs", {x}), Builder::float_like(x, least));
    return b_.select(tiny, b_.elementwise("llvm.copysign", {Builder::float_like(x, 0), x}), x);
  }

  // `vdpbf16ps` is two fused multiply-adds, the upper halves first. In float64 the product is exact, and
  // rounding the sum twice gives what rounding it once would.
  Value add_flushing(Value sum, Value x, Value y) {
    constexpr double kLeastNormal = 0x1p-126;
    // x86 rounds to 24 bits, and only then asks whether the result is subnormal.
    constexpr double kRoundsToLeastNormal = kLeastNormal - 0x1p-151;
    const auto wide = [&](Value single) {
      return b_.convert(LLVMFPExt, zero_below(kLeastNormal, single), b_.f64());
    };
    for (const bool upper : {true, false}) {
      const auto factor = [&](Value words) {
        const Value half =
            upper ? b_.op(LLVMAnd, words, b_.i32(-0x10000)) : b_.op(LLVMShl, words, b_.i32(16));
        return wide(b_.convert(LLVMBitCast, half, b_.f32()));
      };
      const Value left = factor(x);
      const Value product = b_.op(LLVMFMul, left, factor(y));
      sum = b_.convert(LLVMFPTrunc, zero_below(kRoundsToLeastNormal, b_.op(LLVMFAdd, wide(sum), product)),
                       b_.f32());
    }
    return sum;
  }

  Builder& b_;
  const Target& target_;
};

Value emit_dot_words(Builder& b, const Target& target, const Expr& call, std::vector<Value> args) {
  const unsigned lanes = std::max({lanes_of(args[0]), lanes_of(args[1]), lanes_of(args[2])});
  const unsigned padded = std::bit_ceil(std::max(lanes, kFewestWords));
  for (Value& arg : args) {
    arg = lanes_of(arg) == 0 || lanes == padded ? b.broadcast(arg, padded)
                                                : b.shuffle(arg, every(1, padded, 0, lanes));
  }
  const Value sum =
      DotProducts(b, target).add(args[0], {args[1], call.arg(3).type()}, {args[2], call.arg(4).type()});
  return lanes == 0 ? b.lane(sum, 0) : lanes == padded ? sum : b.shuffle(sum, every(1, lanes));
}

}  // namespace

Value Emitter::emit_word_call(const Expr& call) {
  if (call.name() == kLoadWord) return load_words(call.arg(0));
  if (call.name() == kStoreWord) return store_words(call.arg(0), emit(call.arg(1)));
  if (call.name() == kDotWords)
    return emit_dot_words(b_, target_, call, {emit(call.arg(0)), emit(call.arg(1)), emit(call.arg(2))});
  if (call.name() != kSumLanes) return nullptr;
  const Value terms = emit(call.arg(0));
  return b_.intrinsic("llvm.vector.reduce.add", {LLVMTypeOf(terms)}, {terms});
}

Value Emitter::load_words(const Expr& first) {
  const int unit = 32 / bits(first.type());
  const Address address = address_of(first.buffer(), first.args(), unit);
  const LlvmType element = b_.in_memory(first.type()), word = b_.integer(32);
  const int alignment = bytes(first.type());
  if (address.uniform()) return b_.load(word, address.base, alignment);
  const LlvmType vector = LLVMVectorType(word, lanes_.count);
  const bool adjacent = address.computed == nullptr && address.steps == every(unit, lanes_.count);
  if (lanes_.mask != nullptr) {
    const Value pointer = adjacent ? address.base : lane_addresses(element, address);
    return b_.intrinsic(adjacent ? "llvm.masked.load" : "llvm.masked.gather", {vector, LLVMTypeOf(pointer)},
                        {pointer, b_.i32(alignment), lanes_.mask, LLVMConstNull(vector)});
  }
  if (adjacent) return b_.load(vector, address.base, alignment);
  if (address.column) return load_column(first.buffer(), address, unit);
  return b_.from_lanes(lanes_.count, [&](unsigned lane) {
    return b_.load(word, lane_address(element, address, lane), alignment);
  });
}

Value Emitter::store_words(const Expr& first, Value words) {
  const Address address = address_of(first.buffer(), first.args());
  const LlvmType element = b_.in_memory(first.type());
  const int alignment = bytes(first.type());
  words = b_.broadcast(words, lanes_.count);
  const bool adjacent = address.computed == nullptr && address.steps == every(4 / alignment, lanes_.count);
  if (lanes_.mask != nullptr) {
    const Value pointer = adjacent ? address.base : lane_addresses(element, address);
    b_.intrinsic(adjacent ? "llvm.masked.store" : "llvm.masked.scatter",
                 {LLVMTypeOf(words), LLVMTypeOf(pointer)}, {words, pointer, b_.i32(alignment), lanes_.mask});
  } else if (adjacent) {
    b_.store(words, address.base, alignment);
  } else {
    for (unsigned lane = 0; lane < lanes_.count; ++lane)
      b_.store(b_.lane(words, lane), lane_address(element, address, lane), alignment);
  }
  return words;
}

}  // namespace tirproof::detail::cpu
