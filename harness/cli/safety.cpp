#include "harness/cli/safety.h"

#include <fmt/format.h>
#include <unistd.h>

#include <string_view>

#include "harness/cli/command.h"
#include "verify/check.h"

namespace tirproof::detail::cli {
namespace {

void explain_crash(int /*signal*/) {
  constexpr std::string_view kText =
      "bounds fault: the compiled program touched memory that is not its own, as an index that comes from "
      "data "
      "can; --target interp finds the access\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kText.data(), kText.size());
  _exit(static_cast<int>(Exit::Failed));
}

}  // namespace

std::optional<Counterexample> find_bounds_fault(const Function& function, const Arguments& arguments) {
  Sizes known = sizes_of(function, arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = function.params[i];
    if (param.scalar && is_integer(param.type())) known[param.name()] = arguments[i].get_int(0);
  }
  ProveOptions options{.timeout = std::chrono::seconds(2)};
  for (const auto& [name, value] : known) options.assumptions.push_back(fmt::format("{} == {}", name, value));
  std::optional<Counterexample> found = check_function(function, options).verdict.counterexample;
  return found && found->fault.kind == FaultKind::Bounds ? found : std::nullopt;
}

CrashGuard::CrashGuard() {
  struct sigaction action = {};
  action.sa_handler = explain_crash;
  sigaction(SIGSEGV, &action, &previous_);
}

CrashGuard::~CrashGuard() { sigaction(SIGSEGV, &previous_, nullptr); }

}  // namespace tirproof::detail::cli
