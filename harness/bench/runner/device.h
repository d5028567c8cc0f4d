// The first GPU and cuBLAS, for a bundle's runner. Both are loaded at run time, so it builds without them.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "harness/bench/runner/table.h"

namespace tirproof::bundle {

class Library {
public:
  explicit Library(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }

  template <typename Function>
  Function find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Function>(symbol);
  }

private:
  void* handle_;
};

// cuda.h defines the name of a call as that of its current version, so it is expanded before it is quoted.
#define TIRPROOF_QUOTE(name) #name
#define TIRPROOF_FIND(library, name) (library).find<decltype(&(name))>(TIRPROOF_QUOTE(name))
#define TIRPROOF_CALL(device, name, ...) \
  (device).require(TIRPROOF_FIND((device).driver, name)(__VA_ARGS__), #name)

class Device {
public:
  /// Its device address is `*memory`.
  using Memory = std::shared_ptr<CUdeviceptr>;

  Device() {
    CUcontext context = nullptr;
    TIRPROOF_CALL(*this, cuInit, 0);
    TIRPROOF_CALL(*this, cuDeviceGet, &device_, 0);
    TIRPROOF_CALL(*this, cuDevicePrimaryCtxRetain, &context, device_);
    TIRPROOF_CALL(*this, cuCtxSetCurrent, context);
    TIRPROOF_CALL(*this, cuStreamCreate, &stream, CU_STREAM_DEFAULT);
    for (CUevent& event : events_) TIRPROOF_CALL(*this, cuEventCreate, &event, CU_EVENT_DEFAULT);
  }

  void require(CUresult code, const char* call) const {
    if (code == CUDA_SUCCESS) return;
    const char* words = nullptr;
    TIRPROOF_FIND(driver, cuGetErrorString)(code, &words);
    throw std::runtime_error(std::string(call) + " failed: " + (words ? words : "an unknown error"));
  }

  std::string name() const {
    std::array<char, 256> text{};
    TIRPROOF_CALL(*this, cuDeviceGetName, text.data(), text.size() - 1, device_);
    return text.data();
  }

  std::string arch() const {
    int major = 0, minor = 0;
    TIRPROOF_CALL(*this, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device_);
    TIRPROOF_CALL(*this, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device_);
    return "sm_" + std::to_string(major * 10 + minor);
  }

  /// "13.0"
  std::string cuda_version() const {
    int version = 0;
    TIRPROOF_CALL(*this, cuDriverGetVersion, &version);
    return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
  }

  Memory allocate(std::size_t bytes) const {
    CUdeviceptr address = 0;
    TIRPROOF_CALL(*this, cuMemAlloc, &address, std::max<std::size_t>(bytes, 1));
    return {new CUdeviceptr(address), [release = TIRPROOF_FIND(driver, cuMemFree)](CUdeviceptr* held) {
              release(*std::unique_ptr<CUdeviceptr>(held));
            }};
  }

  void copy(const Memory& to, const Memory& from, std::size_t bytes) const {
    if (bytes > 0) TIRPROOF_CALL(*this, cuMemcpyDtoDAsync, *to, *from, bytes, stream);
  }

  /// Records what `enqueue` submits as a CUDA graph. The result replays that, and gives the seconds that it
  /// took on the device.
  std::function<double()> record(const std::function<void()>& enqueue) const {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    TIRPROOF_CALL(*this, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    enqueue();
    TIRPROOF_CALL(*this, cuStreamEndCapture, stream, &graph);
    TIRPROOF_CALL(*this, cuGraphInstantiateWithFlags, &executable, graph, 0);
    TIRPROOF_CALL(*this, cuGraphDestroy, graph);
    TIRPROOF_CALL(*this, cuGraphUpload, executable, stream);
    return [this,
            held = std::shared_ptr<CUgraphExec_st>(executable, TIRPROOF_FIND(driver, cuGraphExecDestroy))] {
      float milliseconds = 0;
      TIRPROOF_CALL(*this, cuEventRecord, events_[0], stream);
      TIRPROOF_CALL(*this, cuGraphLaunch, held.get(), stream);
      TIRPROOF_CALL(*this, cuEventRecord, events_[1], stream);
      TIRPROOF_CALL(*this, cuEventSynchronize, events_[1]);
      TIRPROOF_CALL(*this, cuEventElapsedTime, &milliseconds, events_[0], events_[1]);
      return milliseconds / 1e3;
    };
  }

  const Library driver{"libcuda.so.1"};
  CUstream stream = nullptr;

private:
  CUdevice device_ = 0;
  std::array<CUevent, 2> events_{};
};

class Cublas {
public:
  explicit Cublas(const Device& device) : workspace_(device.allocate(kCublasWorkspace)) {
    (*this)("cublasCreate_v2", &handle);
    (*this)("cublasSetStream_v2", handle, device.stream);
    (*this)("cublasSetWorkspace_v2", handle, *workspace_, kCublasWorkspace);
  }

  template <typename... Arguments>
  void operator()(const char* name, Arguments... arguments) const {
    const int status = library_.find<int (*)(Arguments...)>(name)(arguments...);
    if (status != 0) throw std::runtime_error(name + (" failed with status " + std::to_string(status)));
  }

  void* handle = nullptr;

private:
  const Library library_{"libcublas.so." + std::to_string(CUDA_VERSION / 1000)};
  Device::Memory workspace_;
};

}  // namespace tirproof::bundle
