#include "backends/tile/run.h"

#include "backends/runtime/cuda_device.h"
#include "backends/tile/cubin.h"
#include "backends/tile/detail/host.h"

namespace tirproof {

using namespace detail::tile;

struct TileDeviceRun::State {
  State(const TileProgram& program, const Arguments& arguments) : host(program, arguments) {}

  void launch() {
    for (const CudaLaunch& kernel : launches) device.launch(module, kernel);
  }

  CudaDevice device;
  HostLaunch host;
  CudaDevice::ModuleId module{};
  /// By argument.
  std::vector<CudaDevice::Address> addresses;
  std::vector<CudaLaunch> launches;
};

TileDeviceRun::TileDeviceRun(const TileProgram& program, const Arguments& arguments)
    : state_(std::make_unique<State>(program, arguments)) {
  auto& [device, host, module, addresses, launches] = *state_;
  module = device.load(assemble_tile(program, device.arch()));
  addresses.resize(host.arguments.size());
  std::vector<void*> values;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    Tensor& memory = host.arguments[i].memory;
    values.push_back(host.arguments[i].buffer ? &addresses[i] : memory.data());
    if (!host.arguments[i].buffer) continue;
    addresses[i] = device.allocate(memory.byte_size());
    if (!host.arguments[i].written) device.upload(addresses[i], memory.data(), memory.byte_size());
  }
  for (std::size_t k = 0; k < program.kernels.size(); ++k) {
    launches.push_back({.kernel = program.kernels[k].name,
                        .grid = {static_cast<unsigned>(host.blocks[k]), 1, 1},
                        .arguments = values});
  }
}

TileDeviceRun::~TileDeviceRun() = default;

double TileDeviceRun::time(std::int64_t repeats) {
  return state_->device.time([&] {
    for (std::int64_t i = 0; i < repeats; ++i) state_->launch();
  });
}

void TileDeviceRun::run(Arguments& results) {
  state_->launch();
  state_->device.synchronize();
  for (std::size_t i = 0; i < state_->addresses.size(); ++i) {
    HostArgument& argument = state_->host.arguments[i];
    if (argument.written)
      state_->device.download(argument.memory.data(), state_->addresses[i], argument.memory.byte_size());
  }
  state_->host.copy_results(results);
}

}  // namespace tirproof
