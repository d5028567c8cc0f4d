#include "backends/cuda/detail/bundle_main.h"

namespace tirproof::detail::cuda {

std::string_view bundle_main() {
  return R"cuda(// Checks and times the kernels of kernels.cu on the first GPU, and prints lines of JSON for `tirproof report`.
// Exit status: 0 if the results are right, 1 if they are wrong, 2 if nothing could be run.
#include <cuda.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>
#include <vector>

enum Kind { Exact, Float16, BFloat16, Float32, Float64 };

struct Array {
  const char* name;
  Kind kind;
  size_t element_bytes, bytes;
  const char* input;     // null for a temporary
  const char* expected;  // null if the kernels do not write it
  std::vector<size_t> sample;  // the elements that `expected` holds; empty if it holds all
};

struct Argument {
  int array;  // -1 for a scalar
  uint64_t bits;
};

struct Launch {
  const char* kernel;
  unsigned grid[3], block[3], shared_bytes;
  std::vector<Argument> arguments;
};

#include "case.h"

static void require(CUresult code, const char* call) {
  if (code == CUDA_SUCCESS) return;
  const char* words = "an unknown error";
  cuGetErrorString(code, &words);
  fprintf(stderr, "%s failed: %s\n", call, words ? words : "an unknown error");
  exit(2);
}
#define REQUIRE(call) require(call, #call)

static std::string contents(const char* path, size_t bytes = 0) {
  std::ifstream file(path, std::ios::binary);
  std::string text((std::istreambuf_iterator<char>(file)), std::istreambuf_iterator<char>());
  if (file && (bytes == 0 || text.size() == bytes)) return text;
  fprintf(stderr, "%s is missing or damaged\n", path);
  exit(2);
}

template <class T>
static T load(const std::string& data, size_t index) {
  T value;
  memcpy(&value, data.data() + index * sizeof value, sizeof value);
  return value;
}

static double element(Kind kind, const std::string& data, size_t index) {
  if (kind == Float64) return load<double>(data, index);
  if (kind == Float32) return load<float>(data, index);
  const int bits = load<uint16_t>(data, index), digits = kind == Float16 ? 10 : 7, top = 0x7FFF >> digits;
  const int exponent = (bits >> digits) & top, fraction = bits & ((1 << digits) - 1);
  const double size = exponent == top ? (fraction ? NAN : INFINITY)
                                      : ldexp(fraction + (exponent ? 1 << digits : 0), std::max(exponent, 1) - top / 2 - digits);
  return bits >> 15 ? -size : size;
}

// Empty if every element is within the tolerance, as a share of its own size and the typical one.
static std::string first_error(const Array& array, const std::string& given, const std::string& right) {
  if (given == right) return "";
  if (array.kind == Exact) return std::string(array.name) + " differs";
  const size_t count = right.size() / array.element_bytes;
  double squares = 0;
  for (size_t i = 0; i < count; ++i) {
    const double b = element(array.kind, right, i);
    if (std::isfinite(b)) squares += b * b;
  }
  const double typical = sqrt(squares / count);
  for (size_t i = 0; i < count; ++i) {
    const double a = element(array.kind, given, i), b = element(array.kind, right, i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && fabs(a - b) <= kTolerance * (fabs(b) + typical)) continue;
    char words[256];
    snprintf(words, sizeof words, "element %zu of %s is %g and should be %g",
             array.sample.empty() ? i : array.sample[i], array.name, a, b);
    return words;
  }
  return "";
}

struct Timing {
  double median, spread;
};

static Timing measure(const std::function<void()>& enqueue) {
  CUevent start, stop;
  REQUIRE(cuEventCreate(&start, CU_EVENT_DEFAULT));
  REQUIRE(cuEventCreate(&stop, CU_EVENT_DEFAULT));
  const auto seconds_each = [&](int calls) {
    float milliseconds = 0;
    REQUIRE(cuEventRecord(start, nullptr));
    for (int i = 0; i < calls; ++i) enqueue();
    REQUIRE(cuEventRecord(stop, nullptr));
    REQUIRE(cuEventSynchronize(stop));
    REQUIRE(cuEventElapsedTime(&milliseconds, start, stop));
    return milliseconds / 1e3 / calls;
  };
  const int calls = (int)std::clamp(0.02 / std::max(seconds_each(2), 1e-6), 1.0, 2000.0);
  std::vector<double> samples;
  for (int i = 0; i < 15; ++i) samples.push_back(seconds_each(calls));
  std::sort(samples.begin(), samples.end());
  return {samples[7], (samples[11] - samples[3]) / std::max(samples[7], 1e-12)};
}

static void open_device() {
  CUdevice device;
  CUcontext context;
  char name[256] = "";
  REQUIRE(cuInit(0));
  REQUIRE(cuDeviceGet(&device, 0));
  REQUIRE(cuDeviceGetName(name, sizeof name - 1, device));
  REQUIRE(cuDevicePrimaryCtxRetain(&context, device));
  REQUIRE(cuCtxSetCurrent(context));
  std::replace_if(name, name + strlen(name), [](char c) { return c == '"' || c == '\\' || c < ' '; }, ' ');
  printf("{\"format\": 1, \"kind\": \"machine\", \"gpu\": \"%s\", \"clock\": \"CUDA events\", "
         "\"statistic\": \"median of 15 repetitions\"}\n", name);
}

static void measure_copy() {
  const size_t bytes = size_t(128) << 20;
  CUdeviceptr memory;
  REQUIRE(cuMemAlloc(&memory, 2 * bytes));
  const Timing copy = measure([&] { REQUIRE(cuMemcpyDtoD(memory + bytes, memory, bytes)); });
  REQUIRE(cuMemFree(memory));
  printf("{\"format\": 1, \"kind\": \"ceiling\", \"name\": \"memory\", \"target\": \"cuda\", \"threads\": 1, "
         "\"per_second\": %.6g}\n", 2 * bytes / std::max(copy.median, 1e-12));
}

int main() {
  open_device();
  measure_copy();
  CUmodule module;
  REQUIRE(cuModuleLoadData(&module, contents("kernels.fatbin").c_str()));

  std::vector<CUdeviceptr> addresses(kArrays.size());
  for (size_t i = 0; i < kArrays.size(); ++i) {
    const Array& array = kArrays[i];
    REQUIRE(cuMemAlloc(&addresses[i], std::max<size_t>(array.bytes, 1)));
    if (array.input) REQUIRE(cuMemcpyHtoD(addresses[i], contents(array.input, array.bytes).data(), array.bytes));
  }
  std::vector<CUfunction> functions(kLaunches.size());
  std::vector<std::vector<void*>> arguments(kLaunches.size());
  for (size_t i = 0; i < kLaunches.size(); ++i) {
    unsigned most_shared_bytes = 0;
    for (const Launch& launch : kLaunches) {
      if (strcmp(launch.kernel, kLaunches[i].kernel) == 0) most_shared_bytes = std::max(most_shared_bytes, launch.shared_bytes);
    }
    REQUIRE(cuModuleGetFunction(&functions[i], module, kLaunches[i].kernel));
    REQUIRE(cuFuncSetAttribute(functions[i], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared_bytes));
    for (const Argument& argument : kLaunches[i].arguments)
      arguments[i].push_back(argument.array < 0 ? (void*)&argument.bits : (void*)&addresses[argument.array]);
  }
  const auto enqueue = [&] {
    for (size_t i = 0; i < kLaunches.size(); ++i) {
      const Launch& l = kLaunches[i];
      REQUIRE(cuLaunchKernel(functions[i], l.grid[0], l.grid[1], l.grid[2], l.block[0], l.block[1], l.block[2],
                             l.shared_bytes, nullptr, arguments[i].data(), nullptr));
    }
  };

  enqueue();
  REQUIRE(cuCtxSynchronize());
  for (size_t i = 0; i < kArrays.size(); ++i) {
    const Array& array = kArrays[i];
    if (!array.expected) continue;
    std::string given(array.bytes, '\0');
    REQUIRE(cuMemcpyDtoH(&given[0], addresses[i], array.bytes));
    std::string sampled;
    for (size_t index : array.sample) sampled.append(given, index * array.element_bytes, array.element_bytes);
    if (!array.sample.empty()) given = sampled;
    const std::string error = first_error(array, given, contents(array.expected, given.size()));
    if (error.empty()) continue;
    printf("{%s, \"verdict\": \"wrong\", \"seconds\": null, \"note\": \"%s\"}\n", kKeys, error.c_str());
    return 1;
  }
  const Timing timing = measure(enqueue);
  printf("{%s, \"verdict\": %s, \"seconds\": %.6g, \"spread\": %.3g}\n", kKeys, kVerdict, timing.median, timing.spread);
  return 0;
}
)cuda";
}

}  // namespace tirproof::detail::cuda
