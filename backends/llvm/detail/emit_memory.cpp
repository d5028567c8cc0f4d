#include <algorithm>
#include <bit>
#include <numeric>

#include "backends/llvm/detail/arithmetic.h"
#include "backends/llvm/detail/emitter.h"
#include "backends/llvm/detail/loop_passes.h"
#include "ir/core/indices.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::cpu {
namespace {

/// Lanes this close together are loaded with what lies between them, and then picked out.
constexpr std::int64_t kMostLoadedPerLane = 4;
constexpr std::size_t kMostLanesPerElement = 4;

std::vector<std::int64_t> counting(std::size_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// The value of `atom` in each lane, if it depends on the lane alone.
std::vector<std::int64_t> lane_values(const Expr& atom, const Var& var, unsigned count) {
  std::vector<std::int64_t> values;
  for (std::int64_t lane = 0; lane < count; ++lane) {
    const auto value = evaluate_integer(
        atom, [&](const Var& other) { return other.same_as(var) ? std::optional(lane) : std::nullopt; });
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

/// For each of `span` adjacent elements, whether a lane that runs wants it. Null if too many lanes share one.
Value span_mask(Builder& b, Value mask, const std::vector<std::int64_t>& steps, std::int64_t span) {
  // A pick past the last lane is false.
  std::vector<std::vector<std::int64_t>> picks;
  std::vector<std::size_t> users(span);
  for (std::int64_t lane = 0; lane < std::ssize(steps); ++lane) {
    const std::size_t round = users[steps[lane]]++;
    if (round == kMostLanesPerElement) return nullptr;
    if (round == picks.size()) picks.emplace_back(span, std::ssize(steps));
    picks[round][steps[lane]] = lane;
  }
  Value wanted = nullptr;
  for (const std::vector<std::int64_t>& round : picks) {
    wanted = wanted == nullptr ? b.shuffle(mask, round) : b.op(LLVMOr, wanted, b.shuffle(mask, round));
  }
  return wanted;
}

}  // namespace

Expr Emitter::element_offset(const Buffer& buffer, const std::vector<Expr>& indices) const {
  const bool is_param = std::ranges::count(function_.params, buffer, &Param::buffer) != 0;
  if (!settings_.declared_strides || !is_param || !has_constant_strides(buffer))
    return flat_index(buffer, indices);
  Expr offset = make_int(0, Type::Int64);
  for (std::size_t d = 0; d < indices.size(); ++d)
    offset = offset + cast(Type::Int64, indices[d]) * buffer->strides[d];
  return offset;
}

// The constant comes last, so that the copies of an unrolled statement share all the rest.
Emitter::Address Emitter::address_of(const Buffer& buffer, const std::vector<Expr>& indices, int unit) {
  const LinearForm form = LinearForm::of(element_offset(buffer, indices));
  Address address;
  Value shared = nullptr;
  for (const auto& [atom, coefficient] : form.terms) {
    if (const std::vector<std::int64_t> values = lane_values(atom, lanes_.var, lanes_.count);
        !values.empty()) {
      address.steps.resize(lanes_.count);
      for (unsigned lane = 0; lane < lanes_.count; ++lane) address.steps[lane] += coefficient * values[lane];
      continue;
    }
    const Value term =
        coefficient == 1 ? emit_index(atom) : b_.op(LLVMMul, emit_index(atom), b_.i64(coefficient));
    Value& sum = lanes_of(term) == 0 ? shared : address.computed;
    sum = sum == nullptr ? term : b_.op(LLVMAdd, sum, term);
  }

  const std::int64_t lowest = address.steps.empty() ? 0 : std::ranges::min(address.steps);
  for (std::int64_t& step : address.steps) step -= lowest;
  const LlvmType element = b_.in_memory(buffer->type);
  const Value start = frame_.addresses.at(buffer.get());
  address.base = b_.offset(element, shared == nullptr ? start : b_.offset(element, start, shared),
                           b_.i64(form.constant + lowest));
  if (address.computed == nullptr && !address.steps.empty())
    address.column = column_in_square(buffer, form, unit);
  return address;
}

std::optional<std::int64_t> Emitter::column_in_square(const Buffer& buffer, const LinearForm& offset,
                                                      int unit) const {
  const std::int64_t side = std::int64_t{std::bit_ceil(lanes_.count)} * unit;
  const auto is_near = [&](const LinearForm::Term& term) { return std::abs(term.coefficient) < side; };
  if (side < 4 * unit || offset.constant % unit != 0 || buffer->rank() != 1 || !buffer->strides.empty() ||
      std::ranges::any_of(offset.terms, is_near))
    return {};
  const std::int64_t column = floor_mod(offset.constant, side);
  const Interval range = known_.bounds(offset);
  const std::int64_t size = known_.simplify(buffer->shape[0]).as_int().value_or(0);
  return range.low >= column && range.high <= size - side + column ? std::optional(column) : std::nullopt;
}

Value Emitter::lane_addresses(LlvmType element, const Address& address) {
  std::vector<std::int64_t> steps = address.steps;
  steps.resize(lanes_.count);
  const Value constant = Builder::int_vector(b_.integer(64), steps);
  return b_.offset(element, address.base,
                   address.computed ? b_.op(LLVMAdd, address.computed, constant) : constant);
}

Value Emitter::lane_address(LlvmType element, const Address& address, unsigned lane) {
  const Value start =
      address.computed ? b_.offset(element, address.base, b_.lane(address.computed, lane)) : address.base;
  return address.steps.empty() ? start : b_.offset(element, start, b_.i64(address.steps[lane]));
}

Value Emitter::emit_load(const Expr& load) {
  const Buffer& buffer = load.buffer();
  const LlvmType element = b_.in_memory(buffer->type);
  const Address address = address_of(buffer, load.args());
  if (!address.uniform()) return from_memory(b_, buffer->type, load_lanes(buffer, address));
  const auto plain = [&] { return b_.load(element, address.base, bytes(buffer->type)); };
  const Value stored =
      lanes_.some_run ? plain()
                      : b_.choose(b_.any_lane(lanes_.mask), plain, [&] { return LLVMConstNull(element); });
  return from_memory(b_, buffer->type, stored);
}

Value Emitter::load_lanes(const Buffer& buffer, const Address& address) {
  const LlvmType element = b_.in_memory(buffer->type);
  const int alignment = bytes(buffer->type);
  const unsigned count = lanes_.count;
  const auto masked_load = [&](const char* name, Value pointer, Value mask) {
    const LlvmType type = LLVMVectorType(element, lanes_of(mask));
    return b_.intrinsic(name, {type, LLVMTypeOf(pointer)},
                        {pointer, b_.i32(alignment), mask, LLVMConstNull(type)});
  };
  const std::int64_t span = address.computed != nullptr ? INT64_MAX : std::ranges::max(address.steps) + 1;
  if (lanes_.mask != nullptr && scope_of(buffer) != StorageScope::Register) {
    if (address.computed == nullptr && address.steps == counting(count))
      return masked_load("llvm.masked.load", address.base, lanes_.mask);
    const bool near = target_.cheap_masks && span <= kMostLoadedPerLane * count;
    const Value wanted = near ? span_mask(b_, lanes_.mask, address.steps, span) : nullptr;
    return wanted != nullptr
               ? b_.shuffle(masked_load("llvm.masked.load", address.base, wanted), address.steps)
               : masked_load("llvm.masked.gather", lane_addresses(element, address), lanes_.mask);
  }
  if (span > kMostLoadedPerLane * count) {
    if (address.column) return load_column(buffer, address);
    return b_.from_lanes(count, [&](unsigned lane) {
      return b_.load(element, lane_address(element, address, lane), alignment);
    });
  }
  // LLVM loads an odd width in pieces. One masked load is quicker, unless it must wait for a store.
  const std::size_t padded = std::bit_ceil(static_cast<std::size_t>(span));
  const bool pads = std::cmp_not_equal(padded, span) && target_.cheap_masks &&
                    std::ranges::count(written_, storage_of(buffer)) == 0;
  std::vector<std::int64_t> wanted(span, 1);
  wanted.resize(padded);
  const Value loaded =
      pads ? masked_load("llvm.masked.load", address.base, Builder::int_vector(b_.integer(1), wanted))
           : b_.load(LLVMVectorType(element, span), address.base, alignment);
  return address.steps == counting(lanes_of(loaded)) ? loaded : b_.shuffle(loaded, address.steps);
}

// Each lane's whole run is loaded, and rounds of shuffles keep the even or the odd elements of two vectors
// until one column is left. That costs about what the scalar loads would. But LLVM shares the loads and the
// early rounds among the columns of a square, so that n of them take n log n shuffles: a transposition.
Value Emitter::load_column(const Buffer& buffer, const Address& address, int unit) {
  const LlvmType element = b_.in_memory(buffer->type);
  const LlvmType item = unit == 1 ? element : b_.integer(unit * bits(buffer->type));
  const unsigned side = std::bit_ceil(lanes_.count);
  std::vector<Value> rows;
  for (unsigned lane = 0; lane < side; ++lane) {
    const std::int64_t step = address.steps[std::min(lane, lanes_.count - 1)];
    rows.push_back(b_.load(LLVMVectorType(item, side),
                           b_.offset(element, address.base, b_.i64(step - *address.column)),
                           bytes(buffer->type)));
  }
  for (std::int64_t column = *address.column / unit; rows.size() > 1; column /= 2) {
    std::vector<std::int64_t> picks = counting(side);
    for (std::int64_t& pick : picks) pick = 2 * pick + column % 2;
    const Value mask = Builder::int_vector(b_.integer(32), picks);
    for (std::size_t i = 0; i < rows.size() / 2; ++i) {
      rows[i] = LLVMBuildShuffleVector(b_.raw(), rows[2 * i], rows[2 * i + 1], mask, "");
      // Otherwise LLVM merges the rounds of each column, and shares nothing.
      if (buffer->type == Type::Float32 || buffer->type == Type::Float64)
        rows[i] = b_.elementwise("llvm.arithmetic.fence", {rows[i]});
    }
    rows.resize(rows.size() / 2);
  }
  return side == lanes_.count ? rows[0] : b_.shuffle(rows[0], counting(lanes_.count));
}

Value Emitter::emit_prefetch(const Expr& call) {
  const Expr& load = call.arg(0);
  // For reading, as data. LLVM's locality 3 is the first cache, and 2 the second.
  const int locality = call.arg(1).is_int(1) ? 3 : 2;
  return b_.intrinsic("llvm.prefetch", {b_.pointer()},
                      {address_of(load.buffer(), load.args()).base, b_.i32(0), b_.i32(locality), b_.i32(1)});
}

void Emitter::emit_store(const Store& store) {
  const Buffer& buffer = store.buffer;
  const LlvmType element = b_.in_memory(buffer->type);
  const int alignment = bytes(buffer->type);
  Value value = to_memory(b_, buffer->type, emit(cast(buffer->type, store.value)));
  const Address address = address_of(buffer, store.indices);
  if (address.uniform() && lanes_of(value) == 0) return b_.store(value, address.base, alignment);

  value = b_.broadcast(value, lanes_.count);
  const bool adjacent = address.computed == nullptr && address.steps == counting(lanes_.count);
  const Value mask = lanes_.mask;
  if (mask != nullptr && scope_of(buffer) == StorageScope::Register) {
    b_.store(b_.select(mask, value, b_.load(LLVMTypeOf(value), address.base, alignment)), address.base,
             alignment);
  } else if (mask != nullptr) {
    const Value pointer = adjacent ? address.base : lane_addresses(element, address);
    b_.intrinsic(adjacent ? "llvm.masked.store" : "llvm.masked.scatter",
                 {LLVMTypeOf(value), LLVMTypeOf(pointer)}, {value, pointer, b_.i32(alignment), mask});
  } else if (adjacent) {
    store_vector(buffer, value, address.base);
  } else {
    for (unsigned lane = 0; lane < lanes_.count; ++lane)
      b_.store(b_.lane(value, lane), lane_address(element, address, lane), alignment);
  }
}

}  // namespace tirproof::detail::cpu
