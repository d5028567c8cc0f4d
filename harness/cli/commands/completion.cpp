#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "harness/cli/flags.h"
#include "harness/cli/parser.h"
#include "harness/workloads/suites.h"

namespace tirproof::detail::cli {
namespace {

using Words = std::vector<std::string>;

/// What may be typed for an option's value, or for a command's positional arguments.
struct Values {
  Words words;
  bool files = false;
};

struct Option {
  /// "-o", "--out"
  Words spellings;
  std::string help;
  /// Absent for a flag that takes none.
  std::optional<Values> value;
};

struct Completable {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  Values positional;
};

Values values_of(const Argument& argument) {
  if (!argument.choices.empty()) return {argument.choices};
  const std::string& name = argument.name;
  if (name == "--suite") return {suite_names(), true};
  if (name == "PROGRAM" || name == "BEFORE" || name == "WORKLOAD") return {workload_names(), true};
  if (name == "NAME") {
    Words names = workload_names();
    for (const std::string& suite : suite_names()) names.push_back(suite);
    return {names, true};
  }
  return {.files = std::holds_alternative<std::string*>(argument.target) ||
                   std::holds_alternative<Words*>(argument.target)};
}

Completable completable(const NamedCommand& named) {
  const Usage usage = named.command->usage();
  Completable command{named.name, usage.summary, {{{"-h", "--help"}, "List the flags"}}};
  for (const Argument& argument : usage.arguments) {
    const Values values = values_of(argument);
    Option option{.help = argument.help.substr(0, argument.help.find('\n'))};
    for (const auto spelling : std::views::split(argument.name, ',')) {
      if (spelling.front() == '-') option.spellings.emplace_back(spelling.begin(), spelling.end());
    }
    if (!std::holds_alternative<bool*>(argument.target)) option.value = values;
    if (!option.spellings.empty()) command.options.push_back(option);
    if (argument.name.starts_with('-')) continue;
    command.positional.words.insert(command.positional.words.end(), values.words.begin(), values.words.end());
    command.positional.files |= values.files;
  }
  return command;
}

std::string backslashed(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) result += special.find(c) == special.npos ? std::string{c} : std::string{'\\', c};
  return result;
}

std::string double_quoted(std::string_view text, std::string_view special = "\"\\$`") {
  return '"' + backslashed(text, special) + '"';
}

/// Each shell expands a list of words once more, so they are escaped for that too.
std::string word_list(const Words& words) {
  Words escaped;
  for (const std::string& word : words) escaped.push_back(backslashed(word, " \t\"'\\$`()[]{}<>|&;*?~#:"));
  return fmt::format("{}", fmt::join(escaped, " "));
}

std::string bash_script(const std::vector<Completable>& commands) {
  const auto offer = [](const Values& values) {
    return fmt::format("words={} files={}", double_quoted(word_list(values.words)), values.files);
  };
  Words names = {"--help", "--version"};
  std::string cases;
  for (const Completable& command : commands) {
    names.push_back(command.name);
    Words flags;
    cases += fmt::format("    {})\n      case $previous in\n", command.name);
    for (const Option& option : command.options) {
      flags.insert(flags.end(), option.spellings.begin(), option.spellings.end());
      if (option.value)
        cases += fmt::format("      {}) {} ;;\n", fmt::join(option.spellings, " | "), offer(*option.value));
    }
    cases += fmt::format("      *) if [[ $current == -* ]]; then {}; else {}; fi ;;\n      esac ;;\n",
                         offer({flags}), offer(command.positional));
  }
  return fmt::format(R"(_tirproof() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words='' files=false
  # Bash splits --flag=value into three words.
  [[ $current == = ]] && current=''
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  if ((COMP_CWORD == 1)); then
    {}
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current"; if $files; then compgen -f -- "$current"; fi)
}}
complete -o filenames -F _tirproof tirproof
)",
                     offer({names}), cases);
}

std::string zsh_script(const std::vector<Completable>& commands) {
  const auto action = [](const Values& values) {
    if (values.words.empty()) return std::string(values.files ? "_files" : " ");
    return fmt::format("{{compadd -- {}{}}}", word_list(values.words), values.files ? "; _files" : "");
  };
  std::string names, cases;
  for (const Completable& command : commands) {
    names += fmt::format("    {}\n", double_quoted(command.name + ":" + command.summary));
    cases += fmt::format("  {}) _arguments -S", command.name);
    for (const Option& option : command.options) {
      for (const std::string& spelling : option.spellings) {
        const bool takes_equals = option.value && spelling.starts_with("--");
        cases +=
            " \\\n    " + double_quoted(fmt::format("*{}{}[{}]{}", spelling, takes_equals ? "=" : "",
                                                    backslashed(option.help, "[]:\\"),
                                                    option.value ? ":value:" + action(*option.value) : ""));
      }
    }
    cases += fmt::format(" \\\n    {} ;;\n", double_quoted("*:argument:" + action(command.positional)));
  }
  return fmt::format(R"(#compdef tirproof
_tirproof() {{
  local -a subcommands=(
{}  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# It is either loaded from $fpath for a first completion, or sourced.
if [[ $funcstack[1] == _tirproof ]]; then _tirproof "$@"; else compdef _tirproof tirproof; fi
)",
                     names, cases);
}

std::string fish_script(const std::vector<Completable>& commands) {
  const auto quoted = [](std::string_view text) { return double_quoted(text, "\"\\$"); };
  const auto offer = [&](const Values& values) {
    return (values.files ? " -F" : " -f") +
           (values.words.empty() ? "" : " -a " + quoted(word_list(values.words)));
  };
  std::string script = "complete -c tirproof -n __fish_use_subcommand -f -l help -l version\n";
  for (const Completable& command : commands) {
    script += fmt::format("complete -c tirproof -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          quoted(command.summary));
    const std::string start =
        fmt::format("complete -c tirproof -n '__fish_seen_subcommand_from {}'", command.name);
    script += start + offer(command.positional) + "\n";
    for (const Option& option : command.options) {
      script += start;
      for (const std::string& spelling : option.spellings)
        script += spelling.starts_with("--") ? " -l " + spelling.substr(2) : " -s " + spelling.substr(1);
      script +=
          fmt::format("{} -d {}\n", option.value ? " -r" + offer(*option.value) : "", quoted(option.help));
    }
  }
  return script;
}

class Completion : public Command {
public:
  Usage usage() override {
    return {"Print a script with which a shell completes commands, flags and workloads",
            "tirproof completion bash -o ~/.local/share/bash-completion/completions/tirproof",
            {{"SHELL", &shell_, "The shell that is to read it", true, {"bash", "zsh", "fish"}},
             out_flag(out_, "Write to this file")}};
  }

  Exit run() override {
    std::vector<Completable> commands;
    for (const NamedCommand& named : all_commands()) commands.push_back(completable(named));
    const auto script = shell_ == "bash" ? bash_script : shell_ == "zsh" ? zsh_script : fish_script;
    print_or_write(out_, script(commands));
    return Exit::Passed;
  }

private:
  std::string shell_;
  std::string out_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<Completion>(); }

}  // namespace tirproof::detail::cli
