// A GPU, through the CUDA driver API. The driver is loaded at run time, and every return code is checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "backends/runtime/cuda_launch.h"
#include "support/error.h"

namespace tirproof {

/// This machine lacks something that CUDA needs.
class CudaUnavailable : public InputError {
public:
  enum class Missing : std::uint8_t { Driver, Device, Toolkit };

  CudaUnavailable(Missing missing, std::string cause) : InputError(std::move(cause)), missing_(missing) {}
  Missing missing() const { return missing_; }

private:
  Missing missing_;
};

/// A call of the driver failed. If a kernel's fault was the cause, every later call in this process fails
/// too, and a forked child is no better off, so the process must end.
class DeviceError : public InputError {
public:
  using InputError::InputError;
};

/// The first device. It owns the memory and the modules that it hands out, and frees them when it goes.
/// A call that fails throws a DeviceError with the call's name and the driver's words. Use it on one thread.
class CudaDevice {
public:
  using Address = std::uint64_t;
  enum class ModuleId : std::size_t {};

  /// Loads $TIRPROOF_CUDA_DRIVER, or else libcuda.so.1. Throws CudaUnavailable.
  CudaDevice();
  ~CudaDevice();

  const std::string& name() const;
  /// "sm_90"
  const std::string& arch() const;
  /// By the number of a `CUdevice_attribute`.
  int attribute(int which) const;
  /// The `CUstream` that all work goes to.
  void* stream() const;

  Address allocate(std::size_t bytes);
  void upload(Address to, const void* from, std::size_t bytes);
  void download(void* to, Address from, std::size_t bytes);
  void copy(Address to, Address from, std::size_t bytes);

  ModuleId load(std::string_view cubin);
  /// Returns at once. A fault in the kernel shows at the next call that waits.
  void launch(ModuleId module, const CudaLaunch& launch);
  void synchronize();
  /// Records the launches and copies of `enqueue` as a CUDA graph, and gives the seconds that it takes to
  /// run.
  double time(const std::function<void()>& enqueue);

private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tirproof
