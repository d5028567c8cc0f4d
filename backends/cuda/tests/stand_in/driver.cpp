// A stand-in for the CUDA driver, NVRTC and cuBLAS, for tests. Its "cubin" is the source, which it runs in
// the simulator, and its clock is made up. It refuses what a real driver would.
//
//   STAND_IN_FAIL=NAME   each call whose name starts so fails
//   STAND_IN_DEVICES=0   there is no device
//   STAND_IN_ARCH=NN     its compute capability, 80 by default
//   STAND_IN_IDLE=1      kernels do nothing
//   STAND_IN_FAULT=TEXT  the kernels of a module whose source has this text fault
//   STAND_IN_TRACE=1     it says on standard error when it makes a context
//
// As with a real driver, once a kernel's fault has been reported every call on the context fails for the life
// of the process, and a child that was forked after cuInit can make no call at all.
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "backends/runtime/cuda_simulator.h"

struct CUfunc_st {
  /// Null if it is to fault.
  const tirproof::SimulatedModule* module;
  std::string name;
  std::ptrdiff_t parameters = 0;
  unsigned allowed_shared_bytes = 0;
};

struct CUmod_st {
  std::optional<tirproof::SimulatedModule> simulated;
  std::string source;
  std::map<std::string, CUfunc_st> functions;
};

struct CUevent_st {
  double milliseconds = 0;
};

struct CUstream_st {};

/// Its work is only counted, so that timing it takes no time.
struct CUgraph_st {
  int nodes = 0;
};

struct CUgraphExec_st : CUgraph_st {};

struct _nvrtcProgram {
  std::string source;
  std::string log;
};

namespace {

constexpr double kMillisecondsEach = 4;

struct Gpu {
  std::map<CUdeviceptr, std::size_t> allocations;
  int contexts = 0;
  int modules = 0;
  double milliseconds = 0;
  /// The stream that is being captured, and its graph.
  CUstream capturing = nullptr;
  CUgraph graph = nullptr;
  CUstream cublas_stream = nullptr;
  bool faulted = false;
  bool fault_reported = false;
  pid_t process = getpid();

  bool holds(CUdeviceptr address, std::size_t bytes) const {
    auto found = allocations.upper_bound(address);
    return found != allocations.begin() && (--found, address + bytes <= found->first + found->second);
  }

  /// Whether the work is to be done now. What goes to another stream escapes a capture, and so its timing.
  bool submit(CUstream stream) {
    const bool captured = capturing != nullptr && stream == capturing;
    if (captured) ++graph->nodes;
    return !captured;
  }
};

Gpu& gpu() {
  static Gpu one;
  return one;
}

void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

template <typename Action>
CUresult attempt(std::string_view name, Action action, bool needs_context = true) {
  const char* failing = std::getenv("STAND_IN_FAIL");
  if (failing != nullptr && name.starts_with(failing)) return CUDA_ERROR_UNKNOWN;
  if (gpu().process != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  if (needs_context && gpu().fault_reported) return CUDA_ERROR_ILLEGAL_ADDRESS;
  if (needs_context && gpu().contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if constexpr (std::is_void_v<decltype(action())>) {
    action();
    return CUDA_SUCCESS;
  } else {
    return action() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
}

int capability() {
  const char* chosen = std::getenv("STAND_IN_ARCH");
  return chosen != nullptr ? std::atoi(chosen) : 80;
}

bool has_device() { return std::getenv("STAND_IN_DEVICES") == nullptr; }

nvrtcResult give(const std::string& text, char* to) {
  std::memcpy(to, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult give_size(const std::string& text, std::size_t* size) {
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult, const char** name) { return *name = "CUDA_ERROR_STAND_IN", CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** words) {
  return *words = "the stand-in refuses", CUDA_SUCCESS;
}
CUresult cuInit(unsigned) {
  return has_device() ? attempt(__func__, [] {}, false) : CUDA_ERROR_NO_DEVICE;
}
CUresult cuDeviceGetCount(int* count) {
  return attempt(__func__, [&] { *count = 1; }, false);
}
CUresult cuDeviceGet(CUdevice* device, int number) {
  return attempt(__func__, [&] { *device = number; }, false);
}
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  return attempt(__func__, [&] { std::snprintf(name, size, "stand-in"); }, false);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability() / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability() % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 164 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024}};
  return attempt(
      __func__, [&] { return values.contains(attribute) && (*value = values.at(attribute), true); }, false);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  if (gpu().contexts == 0 && std::getenv("STAND_IN_TRACE") != nullptr) std::fputs("a new context\n", stderr);
  return attempt(__func__, [&] { *context = reinterpret_cast<CUcontext>(&++gpu().contexts); }, false);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  if (--gpu().contexts == 0 && !gpu().fault_reported && (!gpu().allocations.empty() || gpu().modules != 0))
    std::fputs("the stand-in saw a leak\n", stderr);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return attempt(__func__, [&] { return context != nullptr; });
}
CUresult cuCtxSynchronize() {
  gpu().fault_reported = gpu().faulted;
  return attempt(__func__, [] {});
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return attempt(__func__, [&] {
    *address = reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
    gpu().allocations[*address] = bytes;
    return bytes > 0;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  std::free(pointer(address));
  return attempt(__func__, [&] { return gpu().allocations.erase(address) == 1; });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return attempt(__func__, [&] { return gpu().holds(to, bytes) && std::memcpy(pointer(to), from, bytes); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return attempt(__func__, [&] { return gpu().holds(from, bytes) && std::memcpy(to, pointer(from), bytes); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return attempt(__func__, [&] {
    return gpu().holds(to, bytes) && gpu().holds(from, bytes) &&
           (!gpu().submit(stream) || std::memcpy(pointer(to), pointer(from), bytes));
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return attempt(__func__, [&] {
    *module = new CUmod_st{.source = static_cast<const char*>(image)};
    const char* fault = std::getenv("STAND_IN_FAULT");
    if (fault == nullptr || (*module)->source.find(fault) == std::string::npos)
      (*module)->simulated.emplace((*module)->source);
    ++gpu().modules;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return attempt(__func__, [] { --gpu().modules; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return attempt(__func__, [&] {
    const std::size_t start = module->source.find(std::string(name) + '(');
    if (start == std::string::npos) return false;
    // Each parameter has a line of its own.
    const std::string signature = module->source.substr(start, module->source.find(')', start) - start);
    *function = &(module->functions[name] = {module->simulated ? &*module->simulated : nullptr, name,
                                             std::ranges::count(signature, '\n')});
    return true;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  function->allowed_shared_bytes = value;
  return attempt(__func__, [&] { return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES; });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return attempt(__func__, [&] {
    if (shared_bytes > function->allowed_shared_bytes || extra != nullptr) return false;
    if (!gpu().submit(stream) || std::getenv("STAND_IN_IDLE") != nullptr) return true;
    tirproof::SimulatorOptions options{.local_bytes = 1 << 14};
    for (const auto& [address, bytes] : gpu().allocations)
      options.global_memory.push_back({"memory", pointer(address), bytes});
    const tirproof::CudaLaunch launch{function->name,
                                      {grid_x, grid_y, grid_z},
                                      {block_x, block_y, block_z},
                                      shared_bytes,
                                      std::vector<void*>(arguments, arguments + function->parameters)};
    gpu().faulted |= function->module == nullptr || function->module->launch(launch, options).has_value();
    return true;
  });
}

CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return attempt(__func__, [&] { *stream = new CUstream_st; });
}
CUresult cuStreamDestroy(CUstream stream) { return delete stream, CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return cuCtxSynchronize(); }
CUresult cuStreamQuery(CUstream) { return cuCtxSynchronize(); }

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return attempt(__func__, [&] {
    if (stream == nullptr || gpu().capturing != nullptr) return false;
    gpu().capturing = stream;
    gpu().graph = new CUgraph_st;
    return true;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = gpu().graph;
  return attempt(__func__, [&] { return std::exchange(gpu().capturing, nullptr) == stream; });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return attempt(__func__, [&] { *executable = new CUgraphExec_st{*graph}; });
}
CUresult cuGraphDestroy(CUgraph graph) { return delete graph, CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return delete executable, CUDA_SUCCESS; }
CUresult cuGraphUpload(CUgraphExec, CUstream) {
  return attempt(__func__, [] {});
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  return attempt(__func__, [&] { gpu().milliseconds += kMillisecondsEach * executable->nodes; });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return attempt(__func__, [&] { *event = new CUevent_st; });
}
CUresult cuEventDestroy(CUevent event) {
  return attempt(__func__, [&] { delete event; });
}
CUresult cuEventSynchronize(CUevent) {
  return attempt(__func__, [] {});
}

CUresult cuEventRecord(CUevent event, CUstream) {
  return attempt(__func__, [&] { event->milliseconds = gpu().milliseconds; });
}

// A driver has this under both of the names that versions of the header give it.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  return attempt(__func__,
                 [&] { *milliseconds = static_cast<float>(stop->milliseconds - start->milliseconds); });
}
CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent stop) {
  return cuEventElapsedTime(milliseconds, start, stop);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int,
                               const char* const*, const char* const*) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return *count = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* numbers) { return *numbers = capability(), NVRTC_SUCCESS; }
nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }

// As if every program were in the driver's cache, which keeps no log.
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  const std::string& text = program->source;
  const bool assembles = std::count(options, options + count, std::string_view("--no-cache")) != 0;
  for (std::size_t at = 0; assembles && (at = text.find("__launch_bounds__", at)) != std::string::npos;) {
    at = text.find(") ", at) + 2;
    program->log +=
        "Compiling entry function '" + text.substr(at, text.find('(', at) - at) + "'\nUsed 32 registers\n";
  }
  return std::string_view(options[0]).ends_with("=sm_" + std::to_string(capability()))
             ? NVRTC_SUCCESS
             : NVRTC_ERROR_INVALID_OPTION;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return give_size(program->log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* to) { return give(program->log, to); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) { return give_size(program->source, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* to) { return give(program->source, to); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t* size) { return give_size("", size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char* to) { return give("", to); }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(&gpu());
  return gpu().contexts > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasDestroy(cublasHandle_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t stream) {
  return gpu().cublas_stream = stream, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b,
                                          int m, int n, int k, const void* alpha, const void* a,
                                          cudaDataType type_a, int pitch_a, long long stride_a, const void* b,
                                          cudaDataType type_b, int pitch_b, long long stride_b,
                                          const void* beta, void* c, cudaDataType type_c, int pitch_c,
                                          long long stride_c, int batch, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  const bool integers = type_a == CUDA_R_8I;
  const auto scalar = [&](const void* value) {
    return integers ? *static_cast<const int*>(value)
                    : static_cast<double>(*static_cast<const float*>(value));
  };
  if (op_b != CUBLAS_OP_N || type_a != type_b || type_c != (integers ? CUDA_R_32I : CUDA_R_32F) ||
      compute != (integers ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F) || algorithm != CUBLAS_GEMM_DEFAULT ||
      scalar(alpha) != 1 || scalar(beta) != 0)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (!gpu().submit(gpu().cublas_stream)) return CUBLAS_STATUS_SUCCESS;
  const auto at = [&](const void* matrix, long long index) -> float {
    if (integers) return static_cast<const std::int8_t*>(matrix)[index];
    if (type_a == CUDA_R_16BF) return static_cast<const __nv_bfloat16*>(matrix)[index];
    if (type_a == CUDA_R_16F) return static_cast<const __half*>(matrix)[index];
    return static_cast<const float*>(matrix)[index];
  };
  for (long long i = 0; i < 1LL * batch * m * n; ++i) {
    const long long row = i % m, column = i / m % n, which = i / m / n;
    float sum = 0;
    for (long long p = 0; p < k; ++p) {
      sum += at(a, which * stride_a + (op_a == CUBLAS_OP_N ? p * pitch_a + row : row * pitch_a + p)) *
             at(b, which * stride_b + column * pitch_b + p);
    }
    const long long place = which * stride_c + column * pitch_c + row;
    integers ? static_cast<int*>(c)[place] = static_cast<int>(sum) : static_cast<float*>(c)[place] = sum;
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType type_a, int pitch_a,
                            const void* b, cudaDataType type_b, int pitch_b, const void* beta, void* c,
                            cudaDataType type_c, int pitch_c, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, pitch_a, 0, b, type_b,
                                    pitch_b, 0, beta, c, type_c, pitch_c, 0, 1, compute, algorithm);
}

}  // extern "C"
