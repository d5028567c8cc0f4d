#include "harness/cli/parser.h"

namespace tirproof::detail::cli {

#define TIRPROOF_COMMAND(name) std::unique_ptr<Command> name##_command();
#include "commands.inc"
#undef TIRPROOF_COMMAND

std::vector<NamedCommand> all_commands() {
  std::vector<NamedCommand> commands;
#define TIRPROOF_COMMAND(name) commands.push_back({#name, name##_command()});
#include "commands.inc"
#undef TIRPROOF_COMMAND
  return commands;
}

}  // namespace tirproof::detail::cli
