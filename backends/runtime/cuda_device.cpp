#include "backends/runtime/cuda_device.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "support/shared_library.h"

namespace tirproof {
namespace {

// The driver's constants are stated here so that no toolkit is needed to build.
constexpr int kErrorStubLibrary = 34;
constexpr int kErrorNoDevice = 100;
constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kCaptureModeRelaxed = 2;

using Handle = void*;
using Missing = CudaUnavailable::Missing;

constexpr std::string_view kWithoutGpu =
    "Without a GPU, use --target cuda-sim, or take `emit --as bundle` to a machine that has one";

class Driver {
public:
  Driver() {
    const char* chosen = std::getenv("TIRPROOF_CUDA_DRIVER");
    std::string why;
    library_ = detail::open_library(chosen != nullptr ? chosen : "libcuda.so.1", why, /*pinned=*/true);
    if (!library_) {
      throw CudaUnavailable(Missing::Driver,
                            fmt::format("the CUDA driver is missing ({}). {}", why, kWithoutGpu));
    }
  }

  /// The arguments must have exactly the types that the driver declares.
  template <typename... Arguments>
  int attempt(const char* name, Arguments... arguments) {
    void*& symbol = symbols_[name];
    if (symbol == nullptr) symbol = detail::find_symbol(library_, name);
    if (symbol == nullptr) {
      throw CudaUnavailable(Missing::Driver, fmt::format("the CUDA driver lacks {}; update it", name));
    }
    return reinterpret_cast<int (*)(Arguments...)>(symbol)(arguments...);
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) {
    const int code = attempt(name, arguments...);
    if (code != 0) throw DeviceError(fmt::format("the CUDA driver's {} failed: {}", name, describe(code)));
  }

  std::string describe(int code) {
    const char* name = nullptr;
    const char* words = nullptr;
    const bool known =
        attempt("cuGetErrorName", code, &name) == 0 && attempt("cuGetErrorString", code, &words) == 0;
    return known ? fmt::format("{} ({})", words, name) : fmt::format("error {}", code);
  }

private:
  std::shared_ptr<void> library_;
  std::map<std::string_view, void*> symbols_;
};

void require_device(Driver& driver) {
  const int code = driver.attempt("cuInit", 0U);
  if (code == kErrorStubLibrary) {
    throw CudaUnavailable(
        Missing::Driver,
        fmt::format("the CUDA driver is missing (only its stub was found). {}", kWithoutGpu));
  }
  if (code != 0 && code != kErrorNoDevice) {
    throw CudaUnavailable(Missing::Driver,
                          fmt::format("the CUDA driver's cuInit failed: {}", driver.describe(code)));
  }
  int count = 0;
  if (code == 0) driver.call("cuDeviceGetCount", &count);
  if (count == 0) {
    throw CudaUnavailable(Missing::Device,
                          fmt::format("a CUDA device is missing (the driver finds none). {}", kWithoutGpu));
  }
}

}  // namespace

struct CudaDevice::State {
  Driver driver;
  int device = 0;
  Handle context = nullptr;
  Handle stream = nullptr;
  std::string name;
  std::string arch;
  std::vector<Address> allocations;
  std::vector<Handle> modules;
  std::array<Handle, 2> events{};

  struct Entry {
    Handle function = nullptr;
    std::size_t allowed_shared_bytes = 0;
  };
  std::map<std::pair<ModuleId, std::string>, Entry> entries;

  // After a fault in a kernel every call fails, and the fault has been reported already.
  ~State() {
    try {
      for (Handle event : events) {
        if (event != nullptr) driver.attempt("cuEventDestroy_v2", event);
      }
      for (const Address address : allocations) driver.attempt("cuMemFree_v2", address);
      for (Handle module : modules) driver.attempt("cuModuleUnload", module);
      if (stream != nullptr) driver.attempt("cuStreamDestroy_v2", stream);
      if (context != nullptr) driver.attempt("cuDevicePrimaryCtxRelease_v2", device);
    } catch (const CudaUnavailable&) {
      return;
    }
  }
};

CudaDevice::CudaDevice() : state_(std::make_unique<State>()) {
  Driver& driver = state_->driver;
  require_device(driver);
  driver.call("cuDeviceGet", &state_->device, 0);
  std::array<char, 256> name{};
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), state_->device);
  state_->name = name.data();
  state_->arch =
      fmt::format("sm_{}{}", attribute(kComputeCapabilityMajor), attribute(kComputeCapabilityMinor));
  driver.call("cuDevicePrimaryCtxRetain", &state_->context, state_->device);
  driver.call("cuCtxSetCurrent", state_->context);
  driver.call("cuStreamCreate", &state_->stream, 0U);
}

CudaDevice::~CudaDevice() = default;

const std::string& CudaDevice::name() const { return state_->name; }
const std::string& CudaDevice::arch() const { return state_->arch; }
void* CudaDevice::stream() const { return state_->stream; }

int CudaDevice::attribute(int which) const {
  int value = 0;
  state_->driver.call("cuDeviceGetAttribute", &value, which, state_->device);
  return value;
}

CudaDevice::Address CudaDevice::allocate(std::size_t bytes) {
  Address address = 0;
  state_->driver.call("cuMemAlloc_v2", &address, std::max<std::size_t>(bytes, 1));
  state_->allocations.push_back(address);
  return address;
}

void CudaDevice::upload(Address to, const void* from, std::size_t bytes) {
  if (bytes > 0) state_->driver.call("cuMemcpyHtoD_v2", to, from, bytes);
}

void CudaDevice::download(void* to, Address from, std::size_t bytes) {
  if (bytes > 0) state_->driver.call("cuMemcpyDtoH_v2", to, from, bytes);
}

void CudaDevice::copy(Address to, Address from, std::size_t bytes) {
  if (bytes > 0) state_->driver.call("cuMemcpyDtoDAsync_v2", to, from, bytes, state_->stream);
}

CudaDevice::ModuleId CudaDevice::load(std::string_view cubin) {
  const std::string aligned(cubin);
  Handle module = nullptr;
  state_->driver.call("cuModuleLoadData", &module, static_cast<const void*>(aligned.data()));
  state_->modules.push_back(module);
  return ModuleId{state_->modules.size() - 1};
}

void CudaDevice::launch(ModuleId module, const CudaLaunch& launch) {
  Driver& driver = state_->driver;
  State::Entry& entry = state_->entries[{module, launch.kernel}];
  if (entry.function == nullptr) {
    driver.call("cuModuleGetFunction", &entry.function, state_->modules.at(static_cast<std::size_t>(module)),
                launch.kernel.c_str());
  }
  // A kernel gets more than 48 KiB only by asking.
  if (launch.dynamic_shared_bytes > entry.allowed_shared_bytes) {
    driver.call("cuFuncSetAttribute", entry.function, kMaxDynamicSharedBytes,
                static_cast<int>(launch.dynamic_shared_bytes));
    entry.allowed_shared_bytes = launch.dynamic_shared_bytes;
  }
  driver.call("cuLaunchKernel", entry.function, launch.grid[0], launch.grid[1], launch.grid[2],
              launch.block[0], launch.block[1], launch.block[2],
              static_cast<unsigned>(launch.dynamic_shared_bytes), state_->stream,
              const_cast<void**>(launch.arguments.data()), static_cast<void**>(nullptr));
}

void CudaDevice::synchronize() { state_->driver.call("cuCtxSynchronize"); }

double CudaDevice::time(const std::function<void()>& enqueue) {
  Driver& driver = state_->driver;
  for (Handle& event : state_->events) {
    if (event == nullptr) driver.call("cuEventCreate", &event, 0U);
  }
  const auto [start, stop] = state_->events;
  Handle stream = state_->stream, graph = nullptr, executable = nullptr;
  const auto owned = [&](Handle handle, const char* destroy) {
    return std::shared_ptr<void>(handle, [&driver, destroy](Handle done) { driver.attempt(destroy, done); });
  };
  driver.call("cuStreamBeginCapture_v2", stream, kCaptureModeRelaxed);
  try {
    enqueue();
  } catch (const Error&) {
    if (driver.attempt("cuStreamEndCapture", stream, &graph) == 0) owned(graph, "cuGraphDestroy");
    throw;
  }
  driver.call("cuStreamEndCapture", stream, &graph);
  const auto graph_owner = owned(graph, "cuGraphDestroy");
  driver.call("cuGraphInstantiateWithFlags", &executable, graph, 0ULL);
  const auto executable_owner = owned(executable, "cuGraphExecDestroy");
  driver.call("cuGraphUpload", executable, stream);
  driver.call("cuEventRecord", start, stream);
  driver.call("cuGraphLaunch", executable, stream);
  driver.call("cuEventRecord", stop, stream);
  driver.call("cuEventSynchronize", stop);
  float milliseconds = 0;
  driver.call("cuEventElapsedTime", &milliseconds, start, stop);
  return milliseconds / 1e3;
}

}  // namespace tirproof
