// A command is a file commands/NAME.cpp that defines `std::unique_ptr<Command> NAME_command()`.
// Only parser.cpp includes the argument parser, which is slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace tirproof::detail::cli {

enum class Exit : std::uint8_t { Passed = 0, Failed = 1, BadInput = 2, Unknown = 3, Bug = 4 };

struct Argument {
  /// "BEFORE" for a positional argument, "--json" or "-o,--out" for an option.
  std::string name;
  /// Where it goes. A bool is a flag, and a vector may be repeated.
  std::variant<bool*, std::int64_t*, double*, std::string*, std::vector<std::string>*,
               std::vector<std::int64_t>*>
      target;
  std::string help;
  bool required = false;
  /// If not empty, the values that it accepts.
  std::vector<std::string> choices;

  void add_choice(const std::string& choice, const std::string& meaning) {
    choices.push_back(choice);
    help += "\n  " + choice + ": " + meaning;
  }
};

struct Usage {
  std::string summary;
  /// A whole command line, shown by --help.
  std::string example;
  std::vector<Argument> arguments;
};

class Command {
public:
  virtual ~Command() = default;
  virtual Usage usage() = 0;
  /// An InputError that escapes exits with 2, Unsupported with 3, and anything else with 4.
  virtual Exit run() = 0;
};

}  // namespace tirproof::detail::cli
