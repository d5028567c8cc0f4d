// What must be settled before machine code runs.
#include <unistd.h>

#include <csignal>
#include <string_view>

#include "backends/llvm/cpu.h"
#include "harness/check/safety.h"
#include "harness/targets/targets.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail {
namespace {

using check::Kernel;

/// While it lives, a bad address ends the process with an explanation.
class CrashGuard {
public:
  CrashGuard() {
    struct sigaction action = {};
    action.sa_handler = explain;
    sigaction(SIGSEGV, &action, &previous_);
  }
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard() { sigaction(SIGSEGV, &previous_, nullptr); }

private:
  static void explain(int /*signal*/) {
    constexpr std::string_view kText =
        "bounds fault: the compiled program touched memory that is not its own, as an external function "
        "can\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kText.data(), kText.size());
    _exit(1);
  }

  struct sigaction previous_ = {};
};

/// The sizes and the integer scalars.
Sizes integers_of(const Function& function, const Arguments& arguments) {
  Sizes known = sizes_of(function, arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = function.params[i];
    if (param.scalar && is_integer(param.type()) && (is_signed(param.type()) || arguments[i].get_int(0) >= 0))
      known[param.name()] = arguments[i].get_int(0);
  }
  return known;
}

/// Throws what a compiled kernel does on entry, whatever the target. Changes no argument.
void require_preconditions(const Kernel& kernel, Arguments& arguments) {
  const Safety safety{.preconditions = kernel.preconditions()};
  if (safety.preconditions.empty()) return;
  Function entry = kernel.function;
  entry.body = Stmt(Block{.name = "root", .body = make_sequence({})});
  CpuKernel(entry, {.threads = 1, .optimization = Optimization::Quick, .safety = safety})(arguments);
}

Function described(const Kernel& kernel) {
  return describe_external_calls(kernel.function, kernel.options.proof.intrinsics).function;
}

/// The interpreter's first fault on these arguments, or none; `otherwise` if it would take more than seconds.
std::optional<Fault> interpreted_fault(const Kernel& kernel, Arguments arguments,
                                       std::optional<Fault> otherwise) {
  constexpr std::int64_t kMostSteps = 20'000'000;
  try {
    return interpret(described(kernel), arguments, {kMostSteps});
  } catch (const Unsupported&) {
    return otherwise;
  }
}

}  // namespace

std::optional<RunFailure> run_kernel(const Target& target, const Kernel& kernel, Arguments& arguments,
                                     CompileOptions options, const std::function<Arguments()>& reload) try {
  require_preconditions(kernel, arguments);
  if (target.checks == Target::Checks::Everything)
    return target.compile(described(kernel), options)(arguments);
  const SafetyResult found = kernel.safety(integers_of(kernel.function, arguments));
  std::optional<Fault> fault = found.fault ? std::optional(found.fault->fault) : std::nullopt;
  // The search chose its own data, and these may be harmless.
  if (fault && check::has_data_dependent_control(kernel.function))
    fault = interpreted_fault(kernel, arguments, fault);
  if (fault) return RunFailure::of(*fault);

  options.safety = {.in_bounds = found.safety.in_bounds};
  const Executable executable = target.compile(kernel.function, options);
  // Where the code cannot stop at an index, the CPU goes first.
  if (target.checks == Target::Checks::Nothing && !options.safety.in_bounds && !kernel.options.unchecked) {
    Arguments copy = arguments;
    target_named("cpu").compile(kernel.function, options)(copy);
  }
  std::optional<CrashGuard> guard;
  if (target.is_native) guard.emplace();
  return executable(arguments);
} catch (const KernelFault& stop) {
  if (stop.kind() == KernelFault::Kind::Assumption) return RunFailure{"assumption", stop.cause()};
  // The interpreter can name the element.
  const std::optional<Fault> fault = interpreted_fault(kernel, reload(), std::nullopt);
  return fault && fault->kind == FaultKind::Bounds ? RunFailure::of(*fault)
                                                   : RunFailure{"bounds", stop.cause()};
}

}  // namespace tirproof::detail
