#include "backends/runtime/detail/cuda_instructions.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace tirproof::detail::simulator {
namespace {

/// A row of one of the 8 x 8 matrices that all of these instructions are made of.
constexpr int kRowBytes = 16;
/// The depth of a wgmma.
constexpr int kDepthBytes = 32;

int bytes_of(Element element) { return element == Element::s8 ? 1 : 2; }

double value_of(const void* elements, int index, Element element) {
  if (element == Element::s8) return static_cast<const std::int8_t*>(elements)[index];
  std::uint16_t bits = 0;
  std::memcpy(&bits, static_cast<const std::uint16_t*>(elements) + index, sizeof bits);
  if (element == Element::bf16) return std::bit_cast<float>(std::uint32_t{bits} << 16);
  const std::uint32_t size = bits & 0x7FFF;
  const float magnitude = size < 0x7C00 ? std::bit_cast<float>(size << 13) * 0x1p112F
                                        : std::bit_cast<float>(size << 13 | 0x70000000);
  return bits == size ? magnitude : -magnitude;
}

/// to[index] = from[index] + term, in float32 or, for integer elements, in int32.
void accumulate(void* to, const void* from, std::size_t index, double term, Element element) {
  if (element == Element::s8) {
    static_cast<std::uint32_t*>(to)[index] =
        static_cast<const std::uint32_t*>(from)[index] + static_cast<std::int32_t>(term);
  } else {
    static_cast<float*>(to)[index] = static_cast<float>(static_cast<const float*>(from)[index] + term);
  }
}

/// Both factors of a warp's product, each with its depth innermost.
struct Factors {
  int depth;
  std::vector<double> a, b;

  Factors(int columns, int k) : depth(k), a(16UL * k), b(static_cast<std::size_t>(columns) * k) {}

  /// Of every 8 columns, a lane holds two neighbours in the row `lane / 4`, and the two that are 8 rows
  /// below.
  double sum(int lane, int slot) const {
    const int row = lane / 4 + slot / 2 % 2 * 8, column = slot / 4 * 8 + lane % 4 * 2 + slot % 2;
    double total = 0;
    for (int k = 0; k < depth; ++k) total += a[row * depth + k] * b[column * depth + k];
    return total;
  }
};

/// mma.sync.aligned.m16n8k16.row.col
void multiply_registers(std::span<const Instruction* const> lanes) {
  const Element element = lanes[0]->element;
  const int in_register = 4 / bytes_of(element);
  Factors factors(8, 16);
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto k = [&](int i, int half) { return half * 8 + lane % 4 * in_register + i % in_register; };
    for (int i = 0; i < 8; ++i) {
      const int row = lane / 4 + i / in_register % 2 * 8;
      factors.a[row * 16 + k(i, i / in_register / 2)] = value_of(lanes[lane]->a, i, element);
    }
    for (int i = 0; i < 4; ++i)
      factors.b[lane / 4 * 16 + k(i, i / in_register)] = value_of(lanes[lane]->b, i, element);
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int slot = 0; slot < 4; ++slot)
      accumulate(lanes[lane]->d, lanes[lane]->c, slot, factors.sum(lane, slot), element);
  }
}

/// A matrix descriptor with the 128-byte swizzle.
struct Descriptor {
  std::uint64_t bits;

  std::size_t field(int first) const { return (bits >> first & 0x3FFF) << 4; }
  bool is_modelled() const { return bits >> 46 == 1 << 16; }

  /// Of byte `column` in row `row`, where rows run along the dimension that is contiguous in memory.
  std::size_t address(std::size_t row, std::size_t column) const {
    const std::size_t plain =
        field(0) + column / 128 * field(16) + row / 8 * field(32) + row % 8 * 128 + column % 128;
    return plain ^ (plain >> 7 & 7) << 4;
  }
};

}  // namespace

const char* Instructions::objection(const Instruction& instruction, ThreadId thread) const {
  if (instruction.opcode != Opcode::wgmma) return nullptr;
  if ((thread | (4 * kLanes - 1U)) >= threads_.size()) return "starts a wgmma without a whole warpgroup";
  if (!threads_[thread].registers_fenced) return "starts a wgmma with no wgmma.fence before it";
  const bool modelled = Descriptor{instruction.a_descriptor}.is_modelled() &&
                        Descriptor{instruction.b_descriptor}.is_modelled();
  return modelled ? nullptr : "gives wgmma a layout other than the 128-byte swizzle";
}

bool Instructions::run(std::span<const Instruction* const> lanes, ThreadId first) {
  const Instruction& own = *lanes[0];
  Thread& thread = threads_[first];
  switch (own.opcode) {
  case Opcode::cp_async:
    thread.copies.back().memory.emplace_back(static_cast<const std::byte*>(own.d), own.count);
    return memory_.begin_copy(own.d, own.a, own.count, first, own.line);
  case Opcode::cp_async_commit: thread.copies.emplace_back(); break;
  case Opcode::cp_async_wait: await_copies(first, own.count); break;
  case Opcode::fence_proxy_async: memory_.fence_proxy(first); break;
  case Opcode::wgmma_fence: thread.registers_fenced = true; break;
  case Opcode::wgmma_commit: thread.products.emplace_back(); break;
  case Opcode::wgmma_wait: await_products(first, own.count); break;
  case Opcode::ldmatrix: return load_matrices(lanes, first);
  case Opcode::mma: multiply_registers(lanes); break;
  case Opcode::wgmma: return multiply_shared(lanes, first);
  }
  return true;
}

bool Instructions::retire(ThreadId thread) {
  Thread& state = threads_[thread];
  state.registers_fenced = false;
  if (!state.copies.back().memory.empty()) state.copies.emplace_back();
  await_copies(thread, 0);
  return std::ranges::all_of(state.products, [](const Group& group) { return group.sums.empty(); });
}

void Instructions::await_copies(ThreadId thread, std::size_t remaining) {
  for (auto& groups = threads_[thread].copies; groups.size() > remaining + 1; groups.pop_front()) {
    for (const auto target : groups.front().memory) memory_.end_copy(target.data(), target.size(), thread);
  }
}

void Instructions::await_products(ThreadId thread, std::size_t remaining) {
  for (auto& groups = threads_[thread].products; groups.size() > remaining + 1; groups.pop_front()) {
    for (const auto row : groups.front().memory) memory_.end_async_read(row.data(), row.size(), thread);
    for (const auto& [registers, element, terms] : groups.front().sums) {
      for (std::size_t i = 0; i < terms.size(); ++i) accumulate(registers, registers, i, terms[i], element);
    }
  }
}

/// Lanes 8m to 8m + 7 name the rows of matrix m. Each lane gets two neighbours of it in its register m.
bool Instructions::load_matrices(std::span<const Instruction* const> lanes, ThreadId first) {
  const Instruction& own = *lanes[0];
  for (int lane = 0; lane < own.count * 8; ++lane) {
    if (!memory_.check(lanes[lane]->a, kRowBytes, false, first + lane, own.line)) return false;
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < own.count * 2; ++i) {
      int row = lane / 4, column = lane % 4 * 2 + i % 2;
      if (own.transposed) std::swap(row, column);
      std::memcpy(static_cast<std::uint16_t*>(lanes[lane]->d) + i,
                  static_cast<const std::uint16_t*>(lanes[i / 2 * 8 + row]->a) + column, 2);
    }
  }
  return true;
}

/// One warp's 16 rows of a wgmma. The sums reach the registers only when it is awaited.
bool Instructions::multiply_shared(std::span<const Instruction* const> lanes, ThreadId first) {
  const Instruction& own = *lanes[0];
  const int size = bytes_of(own.element), in_row = kRowBytes / size;
  Factors factors(own.count, kDepthBytes / size);
  int pieces = 0;
  const auto read = [&](std::vector<double>& to, Descriptor from, int first_row, bool transposed) {
    const int length = transposed ? own.count : factors.depth;
    for (int i = 0; std::cmp_less(i, to.size()); i += in_row) {
      const int row = i / length, column = i % length;
      const std::byte* piece = memory_.shared_base() + from.address(first_row + row, 1UL * column * size);
      const auto reader = static_cast<ThreadId>(first + pieces++ % kLanes);
      if (!memory_.begin_async_read(piece, kRowBytes, reader)) return false;
      threads_[reader].products.back().memory.emplace_back(piece, kRowBytes);
      for (int j = 0; j < in_row; ++j)
        to[transposed ? (column + j) * factors.depth + row : i + j] = value_of(piece, j, own.element);
    }
    return true;
  };
  if (!read(factors.a, {own.a_descriptor}, first / kLanes % 4 * 16, false) ||
      !read(factors.b, {own.b_descriptor}, 0, own.transposed))
    return false;
  for (int lane = 0; lane < kLanes; ++lane) {
    std::vector<double> terms(own.count / 2);
    for (int slot = 0; slot < own.count / 2; ++slot) terms[slot] = factors.sum(lane, slot);
    threads_[first + lane].products.back().sums.push_back({lanes[lane]->d, own.element, std::move(terms)});
  }
  return true;
}

}  // namespace tirproof::detail::simulator
