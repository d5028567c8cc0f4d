#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <new>

#include "harness/cli/flags.h"
#include "harness/cli/parser.h"
#include "support/error.h"

namespace tirproof::detail::cli {
namespace {

Exit report(std::string_view kind, std::string_view message, Exit status) {
  std::fflush(stdout);
  fmt::print(stderr, "{}: {}\n", kind, message);
  return status;
}

Exit run(int argc, char** argv) {
  const std::vector<NamedCommand> commands = all_commands();
  try {
    const auto parsed = parse_command_line(argc, argv, commands, version());
    if (const auto* status = std::get_if<Exit>(&parsed)) return *status;
    const Exit status = std::get<Command*>(parsed)->run();
    if (std::fflush(stdout) == 0) return status;
    return report("error", fmt::format("cannot write the output: {}", std::strerror(errno)), Exit::BadInput);
  } catch (const check::Unproved& stop) {
    fmt::print(stderr, "{}stopped, since the result is not proved; --unchecked goes on anyway\n",
               to_text(stop.proof));
    return exit_for(stop.proof.outcome());
  } catch (const InputError& error) {
    return report("error", error.what(), Exit::BadInput);
  } catch (const std::system_error& error) {
    return report("error", error.what(), Exit::BadInput);
  } catch (const std::bad_alloc&) {
    return report("error", "the input needs more memory than this process may take", Exit::BadInput);
  } catch (const Unsupported& error) {
    return report("unknown", error.what(), Exit::Unknown);
  } catch (const std::exception& error) {
    return report("a bug in tirproof", error.what(), Exit::Bug);
  }
}

}  // namespace
}  // namespace tirproof::detail::cli

int main(int argc, char** argv) { return static_cast<int>(tirproof::detail::cli::run(argc, argv)); }
