#include "backends/cuda/cubin.h"

#include <fmt/format.h>

#include <charconv>
#include <memory>
#include <utility>

#include "backends/cuda/architecture.h"
#include "backends/cuda/toolkit.h"
#include "backends/runtime/cuda_device.h"

namespace tirproof {
namespace {

class Nvrtc {
public:
  explicit Nvrtc(const std::string& source) {
    void* program = nullptr;
    call("nvrtcCreateProgram", &program, source.c_str(), "kernels.cu", 0, Strings{}, Strings{});
    program_.reset(program, [this](void* done) { library_.call("nvrtcDestroyProgram", &done); });
  }

  /// Returns the log.
  std::string compile(const std::string& arch) const {
    constexpr int kInvalidOption = 5;
    const std::string target = "--gpu-architecture=" + arch,
                      include = "-I" + library_.include_folder().string();
    std::vector<const char*> options = {target.c_str(), include.c_str(), "--std=c++17", "--ptxas-options=-v"};
    // From 12.9 on, a compilation that the driver has cached comes without the assembler's report.
    if (version() >= std::pair(12, 9)) options.push_back("--no-cache");
    const int code = library_.call("nvrtcCompileProgram", program_.get(), static_cast<int>(options.size()),
                                   options.data());
    const std::string log = fetch("ProgramLog").c_str();
    if (code == 0) return log;
    if (code == kInvalidOption || log.find("open source file") != std::string::npos) {
      throw CudaUnavailable(CudaUnavailable::Missing::Toolkit,
                            fmt::format("this CUDA Toolkit cannot compile for {}: {}", arch, log));
    }
    throw InternalError("NVRTC rejects the kernels:\n" + log.substr(0, 4000));
  }

  /// `what` is "ProgramLog", "CUBIN" or "PTX".
  std::string fetch(std::string_view what) const {
    std::size_t size = 0;
    call(fmt::format("nvrtcGet{}Size", what).c_str(), program_.get(), &size);
    std::string text(size, '\0');
    call(fmt::format("nvrtcGet{}", what).c_str(), program_.get(), text.data());
    return text;
  }

private:
  using Strings = const char* const*;

  std::pair<int, int> version() const {
    std::pair<int, int> numbers;
    call("nvrtcVersion", &numbers.first, &numbers.second);
    return numbers;
  }

  template <typename... Arguments>
  void call(const char* function, Arguments... arguments) const {
    const int code = library_.call(function, arguments...);
    if (code != 0)
      throw InputError(
          fmt::format("{} failed: {}", function, library_.call<const char*>("nvrtcGetErrorString", code)));
  }

  detail::cuda::ToolkitLibrary library_{"nvrtc"};
  std::shared_ptr<void> program_;
};

/// The number that stands before `words`; 0 if they are not there.
std::int64_t number_before(std::string_view text, std::string_view words) {
  const std::size_t end = text.find(words);
  if (end == std::string_view::npos) return 0;
  std::int64_t number = 0;
  std::from_chars(text.data() + text.find_last_not_of("0123456789", end - 1) + 1, text.data() + end, number);
  return number;
}

KernelResources resources_of(const CudaKernel& kernel, std::string_view log, const std::string& arch) {
  constexpr std::string_view kHeading = "Compiling entry function '";
  const std::size_t start = log.find(fmt::format("{}{}'", kHeading, kernel.name));
  if (start == std::string_view::npos)
    throw InternalError(fmt::format("the assembler reports nothing of {}:\n{}", kernel.name, log));
  log = log.substr(start, log.find(kHeading, start + 1) - start);
  KernelResources resources{
      .kernel = kernel.name,
      .registers = static_cast<int>(number_before(log, " registers")),
      .shared_bytes = number_before(log, " bytes smem") + kernel.dynamic_shared_bytes.as_int().value_or(0),
      .stack_bytes = number_before(log, " bytes stack frame"),
      .spill_bytes = number_before(log, " bytes spill stores") + number_before(log, " bytes spill loads")};
  resources.occupancy = detail::cuda::Architecture::named(arch).occupancy(
      kernel.block[0] * kernel.block[1] * kernel.block[2], resources.registers, resources.shared_bytes);
  return resources;
}

}  // namespace

Cubin compile_cubin(const CudaProgram& program) {
  const Nvrtc nvrtc(program.source);
  const std::string log = nvrtc.compile(program.arch);
  Cubin cubin{.bytes = nvrtc.fetch("CUBIN"), .ptx = nvrtc.fetch("PTX").c_str()};
  for (const CudaKernel& kernel : program.kernels)
    cubin.resources.push_back(resources_of(kernel, log, program.arch));
  return cubin;
}

}  // namespace tirproof
