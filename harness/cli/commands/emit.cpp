#include <fmt/format.h>

#include <filesystem>

#include "backends/llvm/cpu.h"
#include "backends/tile/cubin.h"
#include "harness/cli/cuda_outputs.h"
#include "ir/core/detail/files.h"

namespace tirproof::detail::cli {
namespace {

class Emit : public Command {
public:
  Usage usage() override {
    return {"Compile a program to a file",
            "tirproof emit mm_relu.py --schedule schedule.py --as object -o mm_relu.o",
            joined({kernel_.arguments(),
                    {{"--as",
                      &kind_,
                      "What to write; an object comes with a C header",
                      true,
                      {"llvm", "object", "cuda", "cubin", "bundle", "tile", "tile-cubin"}},
                     {"-o,--out", &out_,
                      "The file, or a bundle's folder; text goes to standard output without one"},
                     {"--arch", &arch_,
                      "A CPU as LLVM names it, such as x86-64-v3, or a GPU, such as sm_80; by default the "
                      "host's CPU, sm_90, or sm_100 for Tile"},
                     size_flag(sizes_),
                     {"--triple", &triple_, "Another platform, such as aarch64-linux-gnu"}}})};
  }

  Exit run() override {
    if (kind_.starts_with("tile")) return emit_tile();
    if (kind_.starts_with("cu") || kind_ == "bundle") return emit_cuda();
    const Kernel kernel = kernel_.load();
    const CpuOptions cpu{.cpu = arch_, .triple = triple_};
    if (kind_ == "llvm") {
      print_or_write(out_, emit_llvm(kernel.function, cpu));
    } else {
      const std::filesystem::path header = std::filesystem::path(binary_path()).replace_extension(".h");
      if (header == out_) throw InputError(fmt::format("{} is where the header goes; name the object", out_));
      const CpuObject object = emit_object(kernel.function, cpu);
      write_file(out_, object.object);
      write_file(header, object.header);
    }
    return Exit::Passed;
  }

private:
  Exit emit_cuda() const {
    const Kernel kernel = kernel_.load();
    const CudaProgram program = lower_to_cuda(kernel.function, arch_.empty() ? "sm_90" : arch_);
    if (kind_ == "cuda") {
      print_or_write(out_, program.source);
    } else if (const std::string& path = binary_path(); kind_ == "cubin") {
      const Cubin cubin = compile_cubin(program);
      write_file(path, cubin.bytes);
      fmt::print("{}", describe_kernels(program, cubin));
    } else {
      write_bundle(kernel, program, parse_sizes(sizes_), path);
    }
    return Exit::Passed;
  }

  // The bytecode is the same for every architecture, and does not say how to launch it.
  Exit emit_tile() const {
    const TileProgram program = lower_to_tile(kernel_.load(Fusing::All).function);
    const std::string& path = binary_path();
    write_file(path,
               kind_ == "tile" ? program.bytecode : assemble_tile(program, arch_.empty() ? "sm_100" : arch_));
    fmt::print("{}", describe_launches(program));
    return Exit::Passed;
  }

  const std::string& binary_path() const {
    if (out_.empty()) throw InputError(fmt::format("--as {} needs -o OUT", kind_));
    return out_;
  }

  KernelFlags kernel_;
  std::string kind_;
  std::string out_;
  std::string arch_;
  std::string triple_;
  std::vector<std::string> sizes_;
};

}  // namespace

std::unique_ptr<Command> emit_command() { return std::make_unique<Emit>(); }

}  // namespace tirproof::detail::cli
