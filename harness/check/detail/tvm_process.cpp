#include "harness/check/detail/tvm_process.h"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "harness/check/history.h"
#include "schedule/trace.h"
#include "support/process.h"
#include "support/text.h"

namespace tirproof::detail::check {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Kind = TvmFailure::Kind;

constexpr const char* kScript =
#include "apply_in_tvm.py.inc"
    ;

constexpr std::chrono::seconds kTimeToStart(120);
/// A short --timeout is meant for proofs.
constexpr std::chrono::milliseconds kLeastTimeToApply = std::chrono::seconds(20);

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<fs::path> matches(const fs::path& folder, std::string_view pattern) {
  std::string escaped;
  for (const char c : folder.string()) escaped += c == '/' ? "/" : std::string{'\\', c};
  glob_t found{};
  glob(fmt::format("{}/{}", escaped, pattern).c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// An editable installation leaves only a file with TVM in its name, or a .pth file that names its folder.
bool has_tvm(const fs::path& packages) {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(packages, absent)) {
    if (entry.path().filename().string().find("tvm") != std::string::npos) return true;
    if (entry.path().extension() != ".pth") continue;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      if (line.find("tvm") != std::string::npos || fs::exists(packages / line / "tvm", absent)) return true;
    }
  }
  return false;
}

// The installations that a `python` may take packages from; none if it is a wrapper that could run any.
std::vector<fs::path> prefixes_of(const fs::path& python) {
  std::error_code ignored;
  const fs::path folder = fs::absolute(python, ignored).parent_path();
  std::vector<fs::path> prefixes;
  if (folder.filename() == "shims") {
    // pyenv's, or asdf's.
    prefixes = matches(folder.parent_path(), "versions/*");
    for (const fs::path& prefix : matches(folder.parent_path(), "installs/python/*"))
      prefixes.push_back(prefix);
    if (prefixes.empty()) return {};
    prefixes.emplace_back("/usr");
  } else {
    const fs::path real = fs::canonical(python, ignored);
    prefixes = {folder.parent_path(), real.parent_path().parent_path()};
    if (std::ifstream(real).get() == '#' || !environment("PYTHONHOME").empty() ||
        (matches(prefixes[1], "lib*/python3*/os.py").empty()))
      return {};
  }
  if (std::ranges::count(prefixes, "/usr") != 0) prefixes.emplace_back("/usr/local");
  const std::string user = environment("PYTHONUSERBASE");
  prefixes.emplace_back(user.empty() ? environment("HOME") + "/.local" : user);
  return prefixes;
}

// Those that the trace names, as they were before it. Others may be text that we never modelled.
Module scheduled_functions(const Schedule& schedule) {
  Module module;
  for (const Function& function : schedule.module().functions) {
    const auto names_it = [&](const Instruction& instruction) {
      const auto* block = instruction.result.as<BlockRef>();
      return block != nullptr && block->function == function.name;
    };
    if (std::ranges::none_of(schedule.trace(), names_it)) continue;
    const auto first = std::ranges::find(schedule.steps(), function.name, &Step::function);
    module.functions.push_back(first == schedule.steps().end() ? function : first->before);
  }
  return module;
}

// An unmodelled function is printed as the user wrote it, and TVM would execute that.
std::string printed(const Module& module, Dialect dialect) {
  for (const Function& function : module.functions) function.root();
  return print_tvmscript(module, dialect);
}

std::string printed(const TensorIntrinsic& intrinsic, Dialect dialect) {
  Module forms{{intrinsic.update.description, intrinsic.update.implementation}};
  forms.functions[0].name = "description";
  forms.functions[1].name = "implementation";
  return printed(forms, dialect);
}

}  // namespace

bool may_have_tvm(const std::string& python, const std::vector<std::string>& module_path) {
  const std::optional<fs::path> program = find_program(python);
  if (!program) return false;
  std::vector<fs::path> folders(module_path.begin(), module_path.end());
  std::istringstream variable(environment("PYTHONPATH"));
  for (std::string folder; std::getline(variable, folder, ':');) folders.emplace_back(folder);
  const std::vector<fs::path> prefixes = prefixes_of(*program);
  for (const fs::path& prefix : prefixes) {
    for (const char* pattern : {"lib/python3*/*-packages", "lib64/python3*/*-packages"})
      std::ranges::copy(matches(prefix, pattern), std::back_inserter(folders));
  }
  return prefixes.empty() || std::ranges::any_of(folders, has_tvm);
}

TvmProcess::TvmProcess(std::string python, std::vector<std::string> module_path)
    : python_(std::move(python)), module_path_(std::move(module_path)) {}

void TvmProcess::start(const std::stop_token& stop) {
  std::vector<std::string> command = {python_, "-c", kScript};
  command.insert(command.end(), module_path_.begin(), module_path_.end());
  Presence found;
  try {
    child_ = std::make_unique<ChildProcess>(command, ChildProcess::Channel::Descriptor3);
    const Json greeting =
        Json::parse(child_->read_line({Clock::now() + kTimeToStart, stop}).value_or("{}"), nullptr, false);
    if (greeting.contains("version")) {
      found = {.version = greeting.at("version"),
               .dialect = greeting.at("older") == true ? Dialect::Tvm020 : Dialect::Current};
    } else if (greeting.contains("error")) {
      found = {.why_not = greeting.at("error"), .broken = greeting.at("installed")};
    } else {
      found.why_not = "it gave no answer";
    }
  } catch (const InputError& error) {
    found.why_not = error.cause();
  }
  if (found.version.empty()) child_.reset();
  if (!presence_ && !stop.stop_requested()) presence_ = std::move(found);
}

TvmProcess::Presence TvmProcess::presence(const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (!presence_) start(stop);
  return presence_.value_or(Presence{.why_not = "it was stopped"});
}

TvmAnswer TvmProcess::request(const Json& message, const std::vector<Instruction>& trace,
                              const ProofOptions& options) {
  std::optional<std::string> line;
  {
    const std::scoped_lock lock(mutex_);
    if (!child_) start(options.stop);
    const auto deadline = Clock::now() + std::max(options.timeout, kLeastTimeToApply);
    if (child_ && child_->send(json_line(message) + "\n")) line = child_->read_line({deadline, options.stop});
    if (!line) {
      child_.reset();
      return TvmFailure{.kind = Kind::Lost, .what = Clock::now() > deadline ? "hangs" : "crashes"};
    }
  }
  const Json reply = Json::parse(*line);
  if (reply.contains("states")) {
    std::vector<TvmState> states;
    try {
      for (const Json& state : reply.at("states")) {
        states.push_back({static_cast<std::size_t>(std::max(state[0].get<int>(), 0)),
                          read_tvmscript(source_from_text(state[1].get<std::string>(), "(TVM's result)"))});
      }
    } catch (const InputError& error) {
      return TvmFailure{.kind = Kind::Lost, .what = "prints what is no program: " + error.cause()};
    }
    return states;
  }
  const int call = reply.at("call");
  const Instruction* instruction = call < 0 ? nullptr : &trace.at(call);
  const std::string cause = reply.at("cause");
  if (reply.at("failure") == "refused") return TvmFailure{Kind::Refused, instruction, "refuses: " + cause};
  if (reply.at("failure") == "failed") return TvmFailure{Kind::Failed, instruction, "fails: " + cause};
  if (reply.at("failure") == "crashed") return TvmFailure{Kind::Lost, instruction, "crashes"};
  return TvmFailure{Kind::Lost, instruction, "gives other blocks or loops than tirproof's replay: " + cause};
}

TvmAnswer TvmProcess::apply(const Schedule& schedule, States states, const ProofOptions& options) {
  const Dialect dialect = presence(options.stop).dialect;
  Json message = {{"program", printed(scheduled_functions(schedule), dialect)},
                  {"intrinsics", Json::object()},
                  {"calls", Json::array()},
                  {"every_step", states == States::EveryChange}};
  const std::vector<const Step*> steps = steps_by_instruction(schedule);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Instruction& instruction = schedule.trace()[index];
    if (instruction.primitive != "tensorize" || steps[index] == nullptr) continue;
    // Our copies of TVM's own intrinsics spare it the many seconds that it takes to define them all.
    const auto& name = instruction.arguments[1].get<std::string>();
    const auto intrinsic = steps[index]->intrinsic ? steps[index]->intrinsic : builtin_intrinsic(name);
    message["intrinsics"][name] = printed(*intrinsic, dialect);
  }
  // Each instruction is one indented line of a function.
  const std::string text = print_trace(schedule, dialect);
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with("  ")) message["calls"].push_back(line.substr(2));
  }
  return request(message, schedule.trace(), options);
}

TvmAnswer TvmProcess::apply_json(const Module& module, std::string_view trace, const ProofOptions& options) {
  const Dialect dialect = presence(options.stop).dialect;
  Json message = {{"program", printed(module, dialect)},
                  {"intrinsics", Json::object()},
                  {"json", trace},
                  {"every_step", false}};
  for (const auto& intrinsic : options.intrinsics)
    message["intrinsics"][intrinsic->name] = printed(*intrinsic, dialect);
  return request(message, {}, options);
}

}  // namespace tirproof::detail::check
