#include "harness/cli/safety.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <string_view>

#include "backends/llvm/cpu.h"
#include "harness/check/safety.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::cli {
namespace {

void explain_crash(int /*signal*/) {
  constexpr std::string_view kText =
      "bounds fault: the compiled program touched memory that is not its own, as an external function can\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kText.data(), kText.size());
  _exit(static_cast<int>(Exit::Failed));
}

/// A name from TVM's JSON may be any text, which an assumption could not spell.
bool is_identifier(const std::string& name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

}  // namespace

SafetyResult examine(const Kernel& kernel, const Sizes& known) {
  SafetyResult result;
  if (!kernel.unchecked) {
    ProofOptions options = kernel.options;
    for (const auto& [name, value] : known) {
      if (is_identifier(name)) options.assumptions.push_back(fmt::format("{} == {}", name, value));
    }
    // "Unchanged" is said without looking at the function.
    const bool proved = kernel.proof && std::ranges::none_of(
                                            kernel.proof->functions,
                                            [](const FunctionProof& each) { return each.verdict.unchanged; });
    result = check::safety_of(kernel.function, options, proved);
  }
  result.safety.preconditions = preconditions_of(kernel.function, kernel.options.assumptions);
  return result;
}

Sizes integers_of(const Function& function, const Arguments& arguments) {
  Sizes known = sizes_of(function, arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = function.params[i];
    if (param.scalar && is_integer(param.type()) && (is_signed(param.type()) || arguments[i].get_int(0) >= 0))
      known[param.name()] = arguments[i].get_int(0);
  }
  return known;
}

void require_preconditions(const Kernel& kernel, Arguments& arguments) {
  const Safety safety{.preconditions = preconditions_of(kernel.function, kernel.options.assumptions)};
  if (safety.preconditions.empty()) return;
  Function entry = kernel.function;
  entry.body = Stmt(Block{.name = "root", .body = make_sequence({})});
  CpuKernel(entry, {.threads = 1, .optimization = Optimization::Quick, .safety = safety})(arguments);
}

std::optional<Fault> interpreted_fault(const Kernel& kernel, Arguments arguments,
                                       std::optional<Fault> otherwise) {
  constexpr std::int64_t kMostSteps = 20'000'000;
  try {
    return interpret(describe_external_calls(kernel.function, kernel.options.intrinsics).function, arguments,
                     {kMostSteps});
  } catch (const Unsupported&) {
    return otherwise;
  }
}

CrashGuard::CrashGuard() {
  struct sigaction action = {};
  action.sa_handler = explain_crash;
  sigaction(SIGSEGV, &action, &previous_);
}

CrashGuard::~CrashGuard() { sigaction(SIGSEGV, &previous_, nullptr); }

}  // namespace tirproof::detail::cli
