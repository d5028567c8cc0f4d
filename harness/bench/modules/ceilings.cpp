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

using Integers = std::uint32_t __attribute__((vector_size(sizeof(Vector))));

/// The compiler can neither foresee nor drop what passes through here.
void hide(void* values) {
  void (*volatile const unknown)(void*) = [](void*) {};
  unknown(values);
}

/// `Step` multiplies and adds `kProducts` times in each lane.
template <typename Lanes, int kProducts, void (*Step)(Lanes& sum, Lanes a, Lanes b)>
double arithmetic_loop(std::int64_t rounds) {
  Lanes state[kChains + 2] = {};
  hide(state);
  Lanes sums[kChains];
#pragma GCC unroll 32
  for (int i = 0; i < kChains; ++i) sums[i] = state[i];
  const Lanes a = state[kChains];
  const Lanes b = state[kChains + 1] + 1;
  for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 32
    for (Lanes& sum : sums) Step(sum, a, b);
  }
#pragma GCC unroll 32
  for (int i = 0; i < kChains; ++i) state[i] = sums[i];
  hide(state);
  return 2.0 * kProducts * kLanes * kChains * static_cast<double>(rounds);
}

void float_step(Vector& sum, Vector a, Vector b) { sum = sum * a + b; }
void integer_step(Integers& sum, Integers, Integers b) { sum = sum * sum + b; }

// In assembly, since the module is built for processors without these instructions too.
#ifdef __AVX2__
void vnni_step(Integers& sum, Integers a, Integers b) {
#ifdef __AVX512F__
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
}

void widening_step(Integers& sum, Integers a, Integers b) {
  Integers pairs;
  asm("vpmaddubsw %3, %2, %1; vpmaddwd %3, %1, %1; vpaddd %1, %0, %0"
      : "+v"(sum), "=&v"(pairs)
      : "v"(a), "v"(b));
}
#endif

#ifdef __AVX512F__
void bfloat16_step(Vector& sum, Vector a, Vector b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
}
#endif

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
  library.float_loop = arithmetic_loop<Vector, 1, float_step>;
  library.bfloat16_loop = library.float_loop;
  library.integer_loop = arithmetic_loop<Integers, 1, integer_step>;
#ifdef __AVX512F__
  if (__builtin_cpu_supports("avx512bf16")) library.bfloat16_loop = arithmetic_loop<Vector, 2, bfloat16_step>;
#endif
#ifdef __AVX2__
  const bool has_vnni =
      kLanes == 16 ? __builtin_cpu_supports("avx512vnni") : __builtin_cpu_supports("avxvnni");
  library.int8_loop =
      has_vnni ? arithmetic_loop<Integers, 4, vnni_step> : arithmetic_loop<Integers, 4, widening_step>;
#endif
  library.read_memory = read_memory;
  library.update_memory = update_memory;
  library.lanes = kLanes;
}

}  // namespace tirproof::detail::bench
