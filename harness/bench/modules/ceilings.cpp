// The least that a kernel could take: arithmetic with no memory traffic, and the reverse.
#include "harness/bench/modules/module.h"

namespace tirproof::detail::bench {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

/// Enough independent chains to hide the latency of each unit, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

/// The compiler can neither foresee nor drop what passes through here.
void hide(Vector* values) {
  void (*volatile const unknown)(Vector*) = [](Vector*) {};
  unknown(values);
}

double multiply_add(std::int64_t rounds) {
  Vector state[kChains + 2] = {};
  hide(state);
  Vector sums[kChains];
#pragma GCC unroll 32
  for (int i = 0; i < kChains; ++i) sums[i] = state[i];
  const Vector factor = state[kChains] + 0.5F;
  const Vector addend = state[kChains + 1] + 1.0F;
  for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum = sum * factor + addend;
  }
#pragma GCC unroll 32
  for (int i = 0; i < kChains; ++i) state[i] = sums[i];
  hide(state);
  return 2.0 * kLanes * kChains * static_cast<double>(rounds);
}

/// Several streams keep more misses in flight than one.
constexpr int kStreams = 4;

double read_memory(const float* data, std::int64_t count) {
  const auto* vectors = reinterpret_cast<const Vector*>(data);
  const std::int64_t length = count / kLanes / kStreams;
  Vector sums[kStreams] = {};
  for (std::int64_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; ++stream) sums[stream] += vectors[stream * length + i];
  }
  hide(sums);
  return static_cast<double>(length) * kStreams * sizeof(Vector);
}

double update_memory(float* data, std::int64_t count) {
  auto* vectors = reinterpret_cast<Vector*>(data);
  const std::int64_t length = count / kLanes / kStreams;
  for (std::int64_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; ++stream) vectors[stream * length + i] += 1.0F;
  }
  return 2.0 * static_cast<double>(length) * kStreams * sizeof(Vector);
}

}  // namespace

void add_ceilings(Library& library) {
  library.multiply_add = multiply_add;
  library.read_memory = read_memory;
  library.update_memory = update_memory;
  library.lanes = kLanes;
}

}  // namespace tirproof::detail::bench
