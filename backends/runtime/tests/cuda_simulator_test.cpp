#include "backends/runtime/cuda_simulator.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>
#include <string>

#include "ir/core/tensor.h"

namespace tirproof {
namespace {

using testing::HasSubstr;
using Kind = SimulatorFault::Kind;

constexpr std::string_view kKernels = R"(#include <mma.h>
using namespace nvcuda;
struct __align__(16) Four { float lane[4]; };
#define KERNEL_BEGINS const int t = threadIdx.x;
extern "C" __global__ void reverse(float* x, int fault) { KERNEL_BEGINS
  __shared__ __align__(16) float tile[64];
  for (int round = 0; round < 2; ++round) {
    tile[t] = x[t] + 1;
    if (fault != 1) __syncthreads();
    x[t] = tile[63 - t];
    if (fault != 2) __syncthreads();
  }
}
extern "C" __global__ void overwrite(float* x, int fault) { KERNEL_BEGINS
  extern __shared__ unsigned char bytes[];
  bytes[t] = t;
  bytes[64] = fault ? t : 7;
  __syncthreads();
  x[t] = bytes[64] + bytes[63 - t];
}
extern "C" __global__ void diverge(float* x, int fault) { KERNEL_BEGINS
  if (t != 5) __syncthreads();
  else if (fault == 1) __syncthreads();
}
extern "C" __global__ void __launch_bounds__(64) sum(float* x, int fault) { KERNEL_BEGINS
  float total = x[t];
  if (fault && t == 37) return;
  for (int lanes = 16; lanes > 0; lanes /= 2) total += __shfl_xor_sync(0xffffffff, total, lanes);
  x[t] = total;
}
extern "C" __global__ void stray(float* x, int fault) { KERNEL_BEGINS
  __shared__ float tile[64];
  float mine[4] = {};
  if (fault == 1) x[t + 961] = 0;
  if (fault == 2) tile[t - 1] = 0;
  if (fault == 3) x[t] = mine[t % 5];
  if (fault == 4 && t == 0) *(Four*)&tile[2] = *(Four*)x;
}
extern "C" __global__ void order(float* x, int fault) { x[0] = threadIdx.x + 100 * blockIdx.x; }
extern "C" __global__ void square(float* x, int fault) { KERNEL_BEGINS
  __shared__ __align__(32) __half tile[256];
  for (int i = t; i < 256; i += 64) tile[i] = __float2half(x[i]);
  if (fault != 1) __syncthreads();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::fill_fragment(c, 0.5f);
  wmma::load_matrix_sync(a, tile, fault == 2 ? 12 : 16);
  wmma::load_matrix_sync(b, tile, 16);
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(x + 256 + t / 32 * 256, c, 16, wmma::mem_row_major);
}
)";

class CudaSimulator : public testing::Test {
protected:
  std::optional<SimulatorFault> run(const char* kernel, int fault, std::uint64_t seed = 0,
                                    unsigned blocks = 1) {
    for (std::int64_t i = 0; i < x.size(); ++i) x.set_int(i, i);
    void* pointer = x.data();
    return module.launch({kernel, {blocks, 1, 1}, {64, 1, 1}, 65, {&pointer, &fault}},
                         {.global_memory = {{"x", x.data(), x.byte_size()}}, .seed = seed});
  }

  std::string fault_of(const char* kernel, int fault, Kind kind, std::uint64_t seed = 0) {
    const auto found = run(kernel, fault, seed);
    if (!found) return "no fault";
    EXPECT_EQ(found->kind, kind) << found->summary;
    return found->summary;
  }

  SimulatedModule module{kKernels};
  Tensor x{Type::Float32, {1024}};
};

TEST_F(CudaSimulator, FindsAMissingBarrierInEveryOrder) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    ASSERT_FALSE(run("reverse", 0, seed));
    EXPECT_EQ(x.get(9), 11);
    for (const int missing : {1, 2}) {
      const auto fault = run("reverse", missing, seed);
      ASSERT_TRUE(fault && fault->kind == Kind::SharedRace);
      const unsigned one = fault->threads.at(0)[0], other = fault->threads.at(1)[0];
      EXPECT_EQ(one + other, 63);
      EXPECT_EQ(fault->array, "tile");
      EXPECT_THAT(fault->byte_offset, testing::AnyOf(4 * one, 4 * other));
      EXPECT_THAT(fault->summary, HasSubstr(fmt::format("thread ({}, 0, 0)", other)));
    }
  }
}

TEST_F(CudaSimulator, TwoWritesRaceOnlyIfTheyDiffer) {
  ASSERT_FALSE(run("overwrite", 0));
  EXPECT_EQ(x.get(3), 67);
  EXPECT_THAT(fault_of("overwrite", 1, Kind::SharedRace), HasSubstr("writes byte 64 of bytes"));
}

TEST_F(CudaSimulator, FindsDivergence) {
  EXPECT_THAT(fault_of("diverge", 0, Kind::Divergence),
              HasSubstr("line 22, but thread (5, 0, 0) has returned"));
  EXPECT_THAT(fault_of("diverge", 1, Kind::Divergence),
              HasSubstr("(5, 0, 0) waits at the barrier on line 23"));
  EXPECT_THAT(fault_of("sum", 1, Kind::Divergence),
              HasSubstr("for its warp on line 28, but thread (37, 0, 0)"));
}

TEST_F(CudaSimulator, ShufflesStayInTheirWarp) {
  ASSERT_FALSE(run("sum", 0));
  EXPECT_EQ(x.get(31), 496);
  EXPECT_EQ(x.get(32), 1520);
}

TEST_F(CudaSimulator, ChecksEveryAddress) {
  EXPECT_FALSE(run("stray", 0));
  EXPECT_THAT(fault_of("stray", 1, Kind::Bounds), HasSubstr("(63, 0, 0) writes byte 4096 of x"));
  EXPECT_THAT(fault_of("stray", 2, Kind::Bounds), HasSubstr("byte -4 of tile"));
  EXPECT_THAT(fault_of("stray", 3, Kind::Bounds), HasSubstr("index 4, outside a local array"));
  EXPECT_THAT(fault_of("stray", 4, Kind::Misaligned), HasSubstr("byte 8 of tile"));
}

TEST_F(CudaSimulator, TheSeedDecidesTheOrder) {
  const auto last = [&](std::uint64_t seed) { return run("order", 0, seed, 5) ? -1 : x.get_int(0); };
  std::set<std::int64_t> threads, blocks;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(last(seed), last(seed));
    threads.insert(last(seed) % 100);
    blocks.insert(last(seed) / 100);
  }
  EXPECT_GT(threads.size(), 2);
  EXPECT_GT(blocks.size(), 2);
}

TEST_F(CudaSimulator, MultipliesMatrices) {
  ASSERT_FALSE(run("square", 0));
  for (int element = 0; element < 512; ++element) {
    double sum = 0.5;
    const int row = element % 256 / 16;
    for (int k = 0; k < 16; ++k) sum += (row * 16 + k) * (element % 16 * 16 + k);
    ASSERT_EQ(x.get(256 + element), sum);
  }
  EXPECT_THAT(fault_of("square", 1, Kind::SharedRace), HasSubstr("of tile"));
  EXPECT_THAT(fault_of("square", 2, Kind::Misaligned), HasSubstr("multiple of 16 bytes"));
}

class CudaSimulatorMemory : public testing::Test {
protected:
  std::string run(const char* kernel, int choice, MemoryTraffic* traffic = nullptr) {
    for (std::int64_t i = 0; i < x.size(); ++i) x.set_int(i, i);
    void* pointer = x.data();
    const auto fault = module.launch({kernel, {1, 1, 1}, {32, 1, 1}, 0, {&pointer, &choice}},
                                     {.global_memory = {{"x", x.data(), x.byte_size()}}, .traffic = traffic});
    return fault ? fault->summary : "";
  }

  SimulatedModule module{R"(
extern "C" __global__ void copy(float* x, int fault) {
  __shared__ __align__(16) float tile[256];
  const int t = threadIdx.x;
  for (int half = 0; half < 2; ++half) {
    ptx::cp_async<16>(&tile[half * 128 + t * 4 + (fault == 4)], &x[half * 128 + t * 4]);
    ptx::cp_async_commit();
  }
  if (fault == 1) __syncthreads();
  ptx::cp_async_wait<1>();
  if (fault != 1) __syncthreads();
  if (fault == 2) tile[128 + t * 4] = 0;
  x[256 + t] = tile[(fault == 3 ? 255 : 127) - t];
}
extern "C" __global__ void strided(float* x, int stride) {
  __shared__ float tile[1024];
  for (int i = 0; i < 3; ++i) tile[threadIdx.x * stride] = x[threadIdx.x * stride];
}
extern "C" __global__ void wide(float* x, int stride) {
  __shared__ __align__(16) float tile[1024];
  *(float4*)&tile[threadIdx.x * stride] = *(float4*)&x[threadIdx.x * stride];
})"};
  Tensor x{Type::Float32, {1024}};
};

TEST_F(CudaSimulatorMemory, KeepsACopyOutOfReachUntilItIsAwaited) {
  ASSERT_EQ(run("copy", 0), "");
  EXPECT_EQ(x.get(256 + 5), 122);
  EXPECT_THAT(run("copy", 1), HasSubstr("shared-memory race"));
  EXPECT_THAT(run("copy", 2), HasSubstr("writes with no wait for its cp.async between"));
  EXPECT_THAT(run("copy", 3), HasSubstr("writes with no wait for its cp.async between"));
  EXPECT_THAT(run("copy", 4), HasSubstr("misaligned access"));
}

TEST_F(CudaSimulatorMemory, CountsBankConflictsAndSectors) {
  struct Case {
    const char* kernel;
    int stride;
    double conflicts, coalescing;
  };
  for (const Case& each : {Case{"strided", 0, 1, 1},
                           {"strided", 1, 1, 1},
                           {"strided", 2, 2, 0.5},
                           {"strided", 31, 1, 0.125},
                           {"strided", 32, 32, 0.125},
                           {"wide", 4, 1, 1},
                           {"wide", 12, 1, 0.5},
                           {"wide", 32, 8, 0.5}}) {
    MemoryTraffic traffic;
    ASSERT_EQ(run(each.kernel, each.stride, &traffic), "");
    EXPECT_EQ(traffic.bank_conflicts(), each.conflicts) << each.kernel << " by " << each.stride;
    EXPECT_EQ(traffic.coalescing(), each.coalescing) << each.kernel << " by " << each.stride;
  }
}

TEST(CudaSimulatorHalves, RoundAsTheInterpreterDoes) {
  const SimulatedModule module(R"(#include <cuda_fp16.h>
extern "C" __global__ void halves(double* x) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  x[i] = __half2float(__double2half(x[i]));
})");
  // Every half, the midpoint above it, and both neighbours of that.
  Tensor halves(Type::Float16, {1 << 16}), x(Type::Float64, {4 << 16});
  for (std::int64_t i = 0; i < halves.size(); ++i) static_cast<std::uint16_t*>(halves.data())[i] = i;
  for (std::int64_t i = 0; i < halves.size(); ++i) {
    const double next = halves.get((i + 1) % halves.size());
    const double middle = (halves.get(i) + (std::isinf(next) ? std::copysign(65536, next) : next)) / 2;
    const double values[] = {halves.get(i), middle, std::nextafter(middle, 0),
                             std::nextafter(middle, 2 * middle)};
    for (int j = 0; j < 4; ++j) x.set(4 * i + j, values[j]);
  }
  const Tensor given = x;
  void* pointer = x.data();
  ASSERT_FALSE(module.launch({"halves", {1024, 1, 1}, {256, 1, 1}, 0, {&pointer}},
                             {.global_memory = {{"x", x.data(), x.byte_size()}}}));
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const double right = round_to(Type::Float16, given.get(i));
    ASSERT_TRUE(x.get(i) == right || (std::isnan(x.get(i)) && std::isnan(right)))
        << given.get(i) << " became " << x.get(i);
  }
}

}  // namespace
}  // namespace tirproof
