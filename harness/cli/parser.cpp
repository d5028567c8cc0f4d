#include "harness/cli/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <type_traits>

#include "harness/workloads/workloads.h"

namespace tirproof::detail::cli {
namespace {

/// A copy of one of our workloads may have its name, and then the copy is meant.
std::string as_own_workload(std::string word) {
  std::error_code unreadable;
  const bool is_copy = std::filesystem::exists(std::filesystem::path(word) / "workload.json", unreadable) &&
                       std::ranges::count(workload_names(), word) != 0;
  return is_copy ? "./" + word : word;
}

void add_argument(CLI::App& app, const Argument& argument) {
  const bool positional = !argument.name.starts_with('-');
  CLI::Option* option = std::visit(
      [&]<typename Target>(Target* target) {
        if constexpr (std::is_same_v<Target, bool>) {
          return app.add_flag(argument.name, *target, argument.help);
        } else {
          CLI::Option* added = app.add_option(argument.name, *target, argument.help);
          // A repeated option takes one value each time, and leaves the words after it alone.
          if (!positional) added->allow_extra_args(false);
          return added;
        }
      },
      argument.target);
  if (positional) option->transform(as_own_workload);
  option->required(argument.required);
  if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
}

}  // namespace

std::variant<Command*, Exit> parse_command_line(int argc, char** argv,
                                                const std::vector<NamedCommand>& commands,
                                                const std::string& version) {
  CLI::App app("A verifier and test harness for TensorIR.", "tirproof");
  app.set_version_flag("--version", "tirproof " + version);
  app.require_subcommand(0, 1);
  app.footer(
      "Example:\n  tirproof prove before.py after.py\n\n"
      "Exit status: 0 proved or passed, 1 refuted or failed, 2 bad input or usage, 3 unknown, 4 a bug of "
      "ours.");
  std::vector<std::string> names;
  for (const auto& [name, command] : commands) {
    const Usage usage = command->usage();
    CLI::App& subcommand = *app.add_subcommand(name, usage.summary);
    subcommand.footer("Example:\n  " + usage.example);
    for (const Argument& argument : usage.arguments) add_argument(subcommand, argument);
    names.push_back(name);
  }
  if (argc > 1 && argv[1][0] != '-' && std::ranges::find(names, argv[1]) == names.end()) {
    fmt::print(stderr, "error: there is no command `{}`; the commands are: {}\n", argv[1],
               fmt::join(names, ", "));
    return Exit::BadInput;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::Passed : Exit::BadInput;
  }
  for (const auto& [name, command] : commands) {
    if (app.got_subcommand(name)) return command.get();
  }
  fmt::print(stderr, "{}", app.help());
  return Exit::BadInput;
}

}  // namespace tirproof::detail::cli
