#include <fmt/format.h>

#include <algorithm>

#include "harness/check/safety.h"
#include "harness/cli/arguments.h"
#include "harness/cli/flags.h"
#include "ir/core/specialize.h"

namespace tirproof::detail::cli {
namespace {

class Emit : public Command {
public:
  Usage usage() override {
    Argument as{"--as", &format_, "What to write", true};
    Argument arch{
        "--arch", &options_.arch,
        "A CPU as LLVM names it, such as x86-64-v3, or a GPU, such as sm_80; by default the host's CPU"};
    for (const Target& target : targets()) {
      for (const EmitFormat& format : target.formats) as.add_choice(format.name, format.help);
      if (!target.default_arch.empty())
        arch.help += fmt::format(", {} for {}", target.default_arch, target.name);
    }
    return {"Compile a program to a file",
            "tirproof emit mm_relu.py --schedule schedule.py --as object -o mm_relu.o",
            joined({kernel_.arguments(),
                    {as,
                     {"-o,--out", &out_,
                      "The file, or a bundle's folder; text goes to standard output without one"},
                     arch,
                     size_flag(sizes_),
                     {"--triple", &options_.triple, "Another platform, such as aarch64-linux-gnu"}}})};
  }

  Exit run() override {
    for (const Target& target : targets()) {
      const auto format = std::ranges::find(target.formats, format_, &EmitFormat::name);
      if (format != target.formats.end()) return emit(target, *format);
    }
    throw InternalError("no target has the format " + format_);
  }

private:
  Exit emit(const Target& target, const EmitFormat& format) {
    Outputs outputs = kernel_.outputs();
    outputs.check_named(out_);
    const check::Kernel kernel = kernel_.load(target);
    const Sizes sizes = parse_sizes(sizes_);
    require_sizes_exist(kernel.function, sizes);
    const Sizes constants = format.keeps_sizes_symbolic ? Sizes() : sizes;
    const auto [function, preconditions] = specialized(kernel.function, kernel.preconditions(), constants);
    const SafetyResult found = kernel.safety(constants);
    if (found.fault && check::forbids_compiling(found.fault->fault, function)) {
      const auto [kind, summary, details] = RunFailure::of(found.fault->fault);
      fmt::print(stderr,
                 "{} fault: {}\n{}stopped; --assume may rule it out, and --unchecked goes on anyway\n", kind,
                 summary, details);
      return Exit::Failed;
    }
    if (!format.is_text && out_.empty()) throw InputError(fmt::format("--as {} needs -o OUT", format_));
    options_.safety = {preconditions, found.safety.in_bounds};
    if (options_.arch.empty()) options_.arch = target.default_arch;
    print_or_write(format.is_text ? out_ : "",
                   format.emit({kernel, function, sizes, options_, out_, outputs}));
    return Exit::Passed;
  }

  KernelFlags kernel_;
  std::string format_;
  std::string out_;
  CompileOptions options_;
  std::vector<std::string> sizes_;
};

}  // namespace

std::unique_ptr<Command> emit_command() { return std::make_unique<Emit>(); }

}  // namespace tirproof::detail::cli
