#include "backends/runtime/detail/cuda_prelude.h"

#include <fmt/format.h>

#include "backends/runtime/detail/cuda_machine.h"

namespace tirproof::detail::simulator {
namespace {

// With -fsanitize=thread the compiler calls a hook before each access, and with -fsanitize=bounds one for an
// index past a local array. Neither sanitizer's own runtime is linked: these stand in for them.
constexpr std::string_view kHooks = R"cuda(
#define SIM_UNCHECKED __attribute__((no_sanitize("thread")))
#define SIM_EXPORT extern "C" __attribute__((visibility("default"))) SIM_UNCHECKED
namespace sim {
static Machine* attached;
SIM_UNCHECKED __attribute__((const, noinline)) static Index index(int which) {
  return which == 0 ? attached->thread : which == 1 ? attached->block
       : which == 2 ? attached->block_shape : attached->grid_shape;
}
// Inlined, so that the return address is in the kernel.
SIM_UNCHECKED __attribute__((always_inline)) static inline void check(const void* address, unsigned long bytes, bool write) {
  Machine* m = attached;
  if ((unsigned long)address - m->stacks >= m->stack_bytes)
    m->access(m, address, bytes, write, (unsigned long)__builtin_return_address(0));
}
SIM_UNCHECKED static inline void* shared_array(const char* name, unsigned long bytes) {
  return attached->shared_array(attached, name, bytes);
}
SIM_UNCHECKED static inline void trap(int line) { attached->trap(attached, line); }
SIM_UNCHECKED static inline void barrier(int line) { attached->barrier(attached, line); }
SIM_UNCHECKED static inline unsigned long shuffle(int line, unsigned mask, unsigned long value, int lanes) {
  return attached->shuffle(attached, line, mask, value, lanes);
}
template <class To, class From> inline To bits(From from) { return __builtin_bit_cast(To, from); }

template <int...> struct Positions {};
template <int N, int... I> struct Count : Count<N - 1, N - 1, I...> {};
template <int... I> struct Count<0, I...> { using type = Positions<I...>; };
template <class... A, int... I>
SIM_UNCHECKED inline void call(void (*kernel)(A...), void* const* arguments, Positions<I...>) {
  kernel(*static_cast<A*>(arguments[I])...);
}
template <class... A> SIM_UNCHECKED inline void call(void (*kernel)(A...), void* const* arguments) {
  call(kernel, arguments, typename Count<sizeof...(A)>::type{});
}
}  // namespace sim

SIM_EXPORT void sim_attach(sim::Machine* machine) { sim::attached = machine; }
#define SIM_HOOKS(bytes) \
  SIM_UNCHECKED void __tsan_read##bytes(void* p) { sim::check(p, bytes, false); } \
  SIM_UNCHECKED void __tsan_write##bytes(void* p) { sim::check(p, bytes, true); }
extern "C" {
SIM_HOOKS(1) SIM_HOOKS(2) SIM_HOOKS(4) SIM_HOOKS(8) SIM_HOOKS(16)
SIM_UNCHECKED void __tsan_read_range(void* p, long bytes) { sim::check(p, bytes, false); }
SIM_UNCHECKED void __tsan_write_range(void* p, long bytes) { sim::check(p, bytes, true); }
#ifdef __clang__
#define SIM_UNALIGNED_HOOKS(bytes) \
  SIM_UNCHECKED void __tsan_unaligned_read##bytes(void* p) { sim::check(p, bytes, false); } \
  SIM_UNCHECKED void __tsan_unaligned_write##bytes(void* p) { sim::check(p, bytes, true); }
SIM_UNALIGNED_HOOKS(2) SIM_UNALIGNED_HOOKS(4) SIM_UNALIGNED_HOOKS(8) SIM_UNALIGNED_HOOKS(16)
void* memmove(void*, const void*, unsigned long);
void* memset(void*, int, unsigned long);
SIM_UNCHECKED void* __tsan_memcpy(void* to, const void* from, unsigned long bytes) {
  sim::check(from, bytes, false);
  sim::check(to, bytes, true);
  return memmove(to, from, bytes);
}
SIM_UNCHECKED void* __tsan_memset(void* to, int value, unsigned long bytes) {
  sim::check(to, bytes, true);
  return memset(to, value, bytes);
}
#endif
SIM_UNCHECKED void __tsan_init() {}
SIM_UNCHECKED void __tsan_func_entry(void*) {}
SIM_UNCHECKED void __tsan_func_exit(void*) {}
SIM_UNCHECKED void __ubsan_handle_out_of_bounds_abort(void* place, void* index) {
  struct Place { const char* file; int line; };
  sim::attached->local_overflow(sim::attached, static_cast<Place*>(place)->line, (int)(long)index);
  __builtin_unreachable();
}
}
)cuda";

constexpr std::string_view kBuiltins = R"cuda(
#define __global__
#define __device__
#define __restrict__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define threadIdx (sim::index(0))
#define blockIdx (sim::index(1))
#define blockDim (sim::index(2))
#define gridDim (sim::index(3))
#define __trap() sim::trap(__LINE__)
#define __syncthreads() sim::barrier(__LINE__)

// Not structs, whose copies some compilers leave uninstrumented.
typedef float float2 __attribute__((vector_size(8)));
typedef float float4 __attribute__((vector_size(16)));
typedef unsigned uint2 __attribute__((vector_size(8)));
typedef unsigned uint4 __attribute__((vector_size(16)));
template <class T> inline T min(T a, T b) { return a < b ? a : b; }
template <class T> inline T max(T a, T b) { return a > b ? a : b; }

template <class T> inline T __shfl_xor_sync(unsigned mask, T value, int lanes, int line = __builtin_LINE()) {
  unsigned long word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = sim::shuffle(line, mask, word, lanes);
  __builtin_memcpy((void*)&value, &word, sizeof value);
  return value;
}

#define SIM_ONE(name) double name(double) noexcept; float name##f(float) noexcept;
#define SIM_TWO(name) double name(double, double) noexcept; float name##f(float, float) noexcept;
extern "C" {
SIM_ONE(exp) SIM_ONE(exp2) SIM_ONE(exp10) SIM_ONE(log) SIM_ONE(log2) SIM_ONE(log10) SIM_ONE(log1p)
SIM_ONE(sqrt) SIM_ONE(erf) SIM_ONE(sin) SIM_ONE(cos) SIM_ONE(tan) SIM_ONE(asin) SIM_ONE(acos) SIM_ONE(atan)
SIM_ONE(sinh) SIM_ONE(cosh) SIM_ONE(tanh) SIM_ONE(asinh) SIM_ONE(acosh) SIM_ONE(atanh) SIM_ONE(fabs)
SIM_ONE(floor) SIM_ONE(ceil) SIM_ONE(trunc) SIM_ONE(nearbyint)
SIM_TWO(pow) SIM_TWO(fmod) SIM_TWO(atan2) SIM_TWO(hypot) SIM_TWO(copysign) SIM_TWO(nextafter)
SIM_TWO(fmin) SIM_TWO(fmax)
double fma(double, double, double) noexcept;
float fmaf(float, float, float) noexcept;
}
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
template <class T> inline bool isnan(T x) { return __builtin_isnan(x); }
template <class T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <class T> inline bool isfinite(T x) { return __builtin_isfinite(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline float __uint_as_float(unsigned x) { return sim::bits<float>(x); }
inline unsigned __float_as_uint(float x) { return sim::bits<unsigned>(x); }
inline double __longlong_as_double(long long x) { return sim::bits<double>(x); }
inline long long __double_as_longlong(double x) { return sim::bits<long long>(x); }

namespace sim {
// After this, a rounding to fewer digits is the only one that counts.
inline float rounded_to_odd(double x) {
  const float near = x;
  return near == x || x != x ? near : bits<float>((bits<unsigned>(near) - (fabs(near) > fabs(x))) | 1);
}
}  // namespace sim

// One operation in float and one rounding give the correctly rounded result in either half type.
#define SIM_ARITHMETIC(T, op) inline T operator op(T a, T b) { return T(float(a) op float(b)); }
#define SIM_COMPARISON(T, op) inline bool operator op(T a, T b) { return float(a) op float(b); }
#define SIM_OPERATORS(T) \
  SIM_ARITHMETIC(T, +) SIM_ARITHMETIC(T, -) SIM_ARITHMETIC(T, *) SIM_ARITHMETIC(T, /) \
  SIM_COMPARISON(T, <) SIM_COMPARISON(T, <=) SIM_COMPARISON(T, >) SIM_COMPARISON(T, >=) \
  SIM_COMPARISON(T, ==) SIM_COMPARISON(T, !=)
)cuda";

// A kernel defines these for NVIDIA's compiler alone, each as the one instruction that it is named after.
constexpr std::string_view kPtx = R"cuda(
struct __half;
struct __nv_bfloat16;
namespace ptx {
using sim::Opcode;
constexpr sim::Element element(__half*) { return sim::Element::f16; }
constexpr sim::Element element(__nv_bfloat16*) { return sim::Element::bf16; }
constexpr sim::Element element(signed char*) { return sim::Element::s8; }
SIM_UNCHECKED static inline void run(const sim::Instruction& all) { sim::attached->execute(sim::attached, &all); }
#define SIM_PTX SIM_UNCHECKED __attribute__((noinline)) static void
#define SIM_LINE int line = __builtin_LINE()
template <int N> SIM_PTX cp_async(void* to, const void* from, SIM_LINE) { run({Opcode::cp_async, line, N, to, from}); }
SIM_PTX cp_async_commit() { run({Opcode::cp_async_commit}); }
template <int N> SIM_PTX cp_async_wait() { run({Opcode::cp_async_wait, 0, N}); }
inline void and_or(unsigned& d, unsigned a, unsigned b, unsigned c) { d = (a & b) | c; }
template <int N, bool Transposed> SIM_PTX ldmatrix(unsigned* to, const void* row, SIM_LINE) {
  run({Opcode::ldmatrix, line, N, to, row, nullptr, nullptr, {}, Transposed});
}
template <class T> SIM_PTX mma(void* d, const unsigned* a, const unsigned* b, const void* c, SIM_LINE) {
  run({Opcode::mma, line, 0, d, a, b, c, element((T*)nullptr)});
}
}  // namespace ptx
)cuda";

constexpr std::string_view kHalf = R"cuda(
#pragma once
struct __half {
  unsigned short bits;
  __half() = default;
  explicit __half(double x) : __half(sim::rounded_to_odd(x)) {}
#if defined(__F16C__) && defined(__FLT16_MAX__)
  __forceinline__ explicit __half(float x) : bits(__builtin_bit_cast(unsigned short, (_Float16)x)) {}
  __forceinline__ explicit operator float() const { return __builtin_bit_cast(_Float16, bits); }
#else
  explicit __half(float x) {
    const unsigned wide = sim::bits<unsigned>(x), size = wide & 0x7FFFFFFF;
    // Adding a half leaves a subnormal's digits, rounded, at the end of the float.
    const unsigned magnitude = size > 0x7F800000 ? 0x7FFF : size >= 0x477FF000 ? 0x7C00
                             : size < 0x38800000 ? sim::bits<unsigned>(sim::bits<float>(size) + 0.5f) - 0x3F000000
                                                 : (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
    bits = (wide >> 16 & 0x8000) | magnitude;
  }
  explicit operator float() const {
    const unsigned size = bits & 0x7FFF;
    const unsigned magnitude = size < 0x400 ? sim::bits<unsigned>(size * 0x1p-24f)
                                            : (size << 13) + (size < 0x7C00 ? 0x38000000 : 0x70000000);
    return sim::bits<float>(magnitude | (bits & 0x8000u) << 16);
  }
#endif
};
SIM_OPERATORS(__half)
inline __half __float2half(float x) { return __half(x); }
inline __half __double2half(double x) { return __half(x); }
inline float __half2float(__half x) { return float(x); }
inline __half __ushort_as_half(unsigned short x) { return sim::bits<__half>(x); }
inline unsigned short __half_as_ushort(__half x) { return sim::bits<unsigned short>(x); }
)cuda";

constexpr std::string_view kBFloat = R"cuda(
#pragma once
struct __nv_bfloat16 {
  unsigned short bits;
  __nv_bfloat16() = default;
  explicit __nv_bfloat16(float x) {
    const unsigned wide = sim::bits<unsigned>(x);
    bits = x != x ? 0x7FFF : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  explicit __nv_bfloat16(double x) : __nv_bfloat16(sim::rounded_to_odd(x)) {}
  explicit operator float() const { return sim::bits<float>(unsigned(bits) << 16); }
};
SIM_OPERATORS(__nv_bfloat16)
inline __nv_bfloat16 __float2bfloat16(float x) { return __nv_bfloat16(x); }
inline __nv_bfloat16 __double2bfloat16(double x) { return __nv_bfloat16(x); }
inline float __bfloat162float(__nv_bfloat16 x) { return float(x); }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short x) { return sim::bits<__nv_bfloat16>(x); }
inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 x) { return x.bits; }
)cuda";

// Each lane moves its own elements, so a matrix access is checked as any other is. A real device does not
// say which lane has which element, and no kernel may rely on it.
constexpr std::string_view kMma = R"cuda(
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
namespace sim {
SIM_UNCHECKED static inline void meet(int line, const void* address, unsigned long pitch, unsigned alignment) {
  attached->meet_at_matrix(attached, line, address, pitch, alignment);
}
SIM_UNCHECKED static inline void multiply(int line, const Product* product) {
  attached->multiply(attached, line, product);
}
static inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }
template <class T> inline double widen(T x) { return x; }
inline double widen(__half x) { return float(x); }
inline double widen(__nv_bfloat16 x) { return float(x); }
template <class T> inline T narrow(double x) { return T(x); }
template <> inline int narrow<int>(double x) { return (long long)x; }
}  // namespace sim

namespace nvcuda::wmma {
struct matrix_a { static constexpr int role = 0; };
struct matrix_b { static constexpr int role = 1; };
struct accumulator { static constexpr int role = 2; };
struct row_major { static constexpr bool by_columns = false; };
struct col_major { static constexpr bool by_columns = true; };
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int M, int N, int K, class T, class Layout = row_major>
struct fragment {
  using element = T;
  static constexpr int columns = Use::role == 0 ? K : N;
  static constexpr int count = (Use::role == 1 ? K : M) * columns / 32;
  double x[count];

  static unsigned long place(int element, unsigned long pitch, bool by_columns) {
    const unsigned long row = element / columns, column = element % columns;
    return by_columns ? column * pitch + row : row * pitch + column;
  }
  __attribute__((noinline)) void load(const T* matrix, unsigned pitch, bool by_columns, int line) {
    sim::meet(line, matrix, pitch * sizeof(T), sizeof(T) == 1 ? 16 : 32);
    const int first = sim::lane() * count;
    for (int i = 0; i < count; ++i) x[i] = sim::widen(matrix[place(first + i, pitch, by_columns)]);
  }
  __attribute__((noinline)) void store(T* matrix, unsigned pitch, bool by_columns, int line) const {
    sim::meet(line, matrix, pitch * sizeof(T), 32);
    const int first = sim::lane() * count;
    for (int i = 0; i < count; ++i) matrix[place(first + i, pitch, by_columns)] = sim::narrow<T>(x[i]);
  }
};

template <class F> __attribute__((noinline)) void fill_fragment(F& f, typename F::element value) {
  for (double& x : f.x) x = sim::widen(value);
}
template <class Use, int M, int N, int K, class T, class Layout>
void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& f, const T* matrix, unsigned pitch,
                      int line = __builtin_LINE()) {
  f.load(matrix, pitch, Layout::by_columns, line);
}
template <int M, int N, int K, class T>
void load_matrix_sync(fragment<accumulator, M, N, K, T>& f, const T* matrix, unsigned pitch, layout_t layout,
                      int line = __builtin_LINE()) {
  f.load(matrix, pitch, layout == mem_col_major, line);
}
template <int M, int N, int K, class T>
void store_matrix_sync(T* matrix, const fragment<accumulator, M, N, K, T>& f, unsigned pitch, layout_t layout,
                       int line = __builtin_LINE()) {
  f.store(matrix, pitch, layout == mem_col_major, line);
}
template <int M, int N, int K, class T, class U, class A, class B>
__attribute__((noinline)) void mma_sync(
    fragment<accumulator, M, N, K, T>& d, const fragment<matrix_a, M, N, K, U, A>& a,
    const fragment<matrix_b, M, N, K, U, B>& b, const fragment<accumulator, M, N, K, T>& c,
    int line = __builtin_LINE()) {
  const sim::Product product{d.x, a.x, b.x, c.x, M, N};
  sim::multiply(line, &product);
  for (double& x : d.x) x = sim::widen(sim::narrow<T>(x));
}
}  // namespace nvcuda::wmma
)cuda";

constexpr Header kHeaders[] = {{"cuda_fp16.h", kHalf}, {"cuda_bf16.h", kBFloat}, {"mma.h", kMma}};

}  // namespace

std::string prelude() {
  return fmt::format("namespace sim {{ {} }}\n{}{}{}", kMachineDeclaration, kHooks, kBuiltins, kPtx);
}

std::span<const Header> headers() { return kHeaders; }

}  // namespace tirproof::detail::simulator
