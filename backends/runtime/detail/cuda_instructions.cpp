#include "backends/runtime/detail/cuda_instructions.h"

#include <bit>
#include <cstring>
#include <utility>

namespace tirproof::detail::simulator {
namespace {

/// A row of one of the 8 x 8 matrices that all of these instructions are made of.
constexpr int kRowBytes = 16;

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

}  // namespace

bool Instructions::run(std::span<const Instruction* const> lanes, ThreadId first) {
  const Instruction& own = *lanes[0];
  switch (own.opcode) {
  case Opcode::cp_async:
    copies_[first].back().emplace_back(static_cast<const std::byte*>(own.d), own.count);
    return memory_.begin_copy(own.d, own.a, own.count, first, own.line);
  case Opcode::cp_async_commit: copies_[first].emplace_back(); break;
  case Opcode::cp_async_wait: await_copies(first, own.count); break;
  case Opcode::ldmatrix: return load_matrices(lanes, first);
  case Opcode::mma: multiply_registers(lanes); break;
  }
  return true;
}

void Instructions::retire(ThreadId thread) {
  if (!copies_[thread].back().empty()) copies_[thread].emplace_back();
  await_copies(thread, 0);
}

void Instructions::await_copies(ThreadId thread, std::size_t remaining) {
  for (auto& groups = copies_[thread]; groups.size() > remaining + 1; groups.pop_front()) {
    for (const auto target : groups.front()) memory_.end_copy(target.data(), target.size(), thread);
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

}  // namespace tirproof::detail::simulator
