#include "backends/cuda/loaded_program.h"

namespace tirproof::detail::cuda {

DeviceArguments::DeviceArguments(CudaDevice& device, const Arguments& arguments) : device_(&device) {
  for (const Tensor& argument : arguments) addresses_.push_back(device.allocate(argument.byte_size()));
  upload(arguments);
}

void DeviceArguments::upload(const Arguments& arguments) const {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    device_->upload(addresses_[i], arguments[i].data(), arguments[i].byte_size());
}

void DeviceArguments::download(Arguments& arguments) const {
  device_->synchronize();
  for (std::size_t i = 0; i < arguments.size(); ++i)
    device_->download(arguments[i].data(), addresses_[i], arguments[i].byte_size());
}

LoadedProgram::LoadedProgram(CudaProgram program, const Cubin& cubin, const Arguments& arguments,
                             const DeviceArguments& on_device)
    : program_(std::move(program)),
      plan_(plan_launches(program_, arguments)),
      device_(on_device.device()),
      module_(device_.load(cubin.bytes)),
      addresses_(on_device.addresses()) {
  for (const std::size_t size : plan_.temporary_bytes) addresses_.push_back(device_.allocate(size));
  for (const PlannedLaunch& launch : plan_.launches) launches_.push_back(launch.at(addresses_));
}

void LoadedProgram::enqueue() const {
  for (const CudaLaunch& launch : launches_) device_.launch(module_, launch);
}

}  // namespace tirproof::detail::cuda
