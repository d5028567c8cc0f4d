#include "harness/tvm/process.h"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/error.h"

namespace tirproof::detail {
namespace {

namespace fs = std::filesystem;
using Clock = Deadline::Clock;

constexpr const char* kWorker =
#include "worker.py.inc"
    ;
constexpr const char* kRecorder =
#include "recorder.py.inc"
    ;

constexpr std::chrono::seconds kTimeToStart(120);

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

}  // namespace

TvmProcess::TvmProcess(std::string python, std::vector<std::string> module_path)
    : python_(python.empty() ? environment("TIRPROOF_PYTHON") : std::move(python)),
      module_path_(std::move(module_path)) {
  if (python_.empty()) python_ = "python3";
}

bool TvmProcess::may_have_tvm() const {
  const std::optional<fs::path> program = find_program(python_);
  if (!program) return false;
  std::vector<fs::path> folders(module_path_.begin(), module_path_.end());
  std::istringstream variable(environment("PYTHONPATH"));
  for (std::string folder; std::getline(variable, folder, ':');) folders.emplace_back(folder);
  const std::vector<fs::path> prefixes = prefixes_of(*program);
  for (const fs::path& prefix : prefixes) {
    for (const char* pattern : {"lib/python3*/*-packages", "lib64/python3*/*-packages"})
      std::ranges::copy(matches(prefix, pattern), std::back_inserter(folders));
  }
  return prefixes.empty() || std::ranges::any_of(folders, has_tvm);
}

void TvmProcess::start(const std::stop_token& stop) {
  // A string in JSON is one in Python too.
  const std::string script = fmt::format("RECORDER = {}\n{}", json_line(Json(kRecorder)), kWorker);
  std::vector<std::string> command = {python_, "-c", script};
  command.insert(command.end(), module_path_.begin(), module_path_.end());
  TvmInstallation found;
  try {
    child_.emplace(command, ChildProcess::Channel::Descriptor3);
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
  if (!installation_ && !stop.stop_requested()) installation_ = std::move(found);
}

TvmInstallation TvmProcess::installation(const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (!installation_) start(stop);
  return installation_.value_or(TvmInstallation{.why_not = "it was stopped"});
}

TvmInstallation TvmProcess::require(const std::stop_token& stop) {
  TvmInstallation found = installation(stop);
  if (found.version.empty()) fail(found.why_not);
  return found;
}

void TvmProcess::fail(std::string_view why) const {
  throw InputError(fmt::format(
      "cannot use TVM through {}: {}; install apache-tvm, or set TIRPROOF_PYTHON to a Python that has it",
      python_, why));
}

Json TvmProcess::request(const Json& message, std::optional<std::chrono::milliseconds> timeout,
                         const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (!child_) start(stop);
  std::optional<std::string> line;
  if (child_ && child_->send(json_line(message) + "\n"))
    line = child_->read_line({timeout ? Clock::now() + *timeout : Clock::time_point::max(), stop});
  if (!line) child_.reset();
  Json reply = Json::parse(line.value_or("null"));
  if (reply.is_string()) throw Unsupported("TVM failed: " + reply.get<std::string>());
  return reply;
}

}  // namespace tirproof::detail
