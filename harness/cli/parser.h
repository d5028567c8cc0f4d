#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "harness/cli/command.h"

namespace tirproof::detail::cli {

struct NamedCommand {
  std::string name;
  std::unique_ptr<Command> command;
};

std::vector<NamedCommand> all_commands();
/// "0.1.0 (639dbe6a01c2)", which cmake/Version.cmake defines.
const char* version();

/// The command that is asked for, with its arguments filled in; or the status, once help or an error is
/// printed.
std::variant<Command*, Exit> parse_command_line(int argc, char** argv,
                                                const std::vector<NamedCommand>& commands,
                                                const std::string& version);

}  // namespace tirproof::detail::cli
