// A program and its data on a device.
#pragma once

#include <vector>

#include "backends/cuda/cubin.h"
#include "backends/cuda/launches.h"
#include "backends/runtime/cuda_device.h"

namespace tirproof::detail::cuda {

/// The device owns the memory, so it must outlive these.
class DeviceArguments {
public:
  /// Allocates, and uploads.
  DeviceArguments(CudaDevice& device, const Arguments& arguments);

  void upload(const Arguments& arguments) const;
  /// Waits for the device.
  void download(Arguments& arguments) const;

  CudaDevice& device() const { return *device_; }
  const std::vector<CudaDevice::Address>& addresses() const { return addresses_; }

private:
  CudaDevice* device_;
  std::vector<CudaDevice::Address> addresses_;
};

class LoadedProgram {
public:
  /// `on_device` holds `arguments`.
  LoadedProgram(CudaProgram program, const Cubin& cubin, const Arguments& arguments,
                const DeviceArguments& on_device);
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;

  /// Submits every launch, and returns at once.
  void enqueue() const;

private:
  CudaProgram program_;
  LaunchPlan plan_;
  CudaDevice& device_;
  CudaDevice::ModuleId module_;
  std::vector<CudaDevice::Address> addresses_;
  std::vector<CudaLaunch> launches_;
};

}  // namespace tirproof::detail::cuda
