#include "harness/scheduler/python_scheduler.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "harness/check/options.h"
#include "harness/tvm/process.h"
#include "schedule/trace.h"
#include "support/process.h"

namespace tirproof::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSchedulerWorker =
#include "scheduler_worker.py.inc"
    ;

constexpr std::chrono::minutes kTimeToImport(5);
/// The worker ends a call that takes too long, and then needs this much to say where it was.
constexpr std::chrono::seconds kTimeToExplain(5);

ScheduledProgram scheduled_from(const Json& json, const Function& before) {
  ScheduledProgram result{.text = source_from_text(json.at("program").get<std::string>(), "after.py"),
                          .by_tvm = json.at("by_tvm")};
  if (const std::string trace = json.at("trace"); !trace.empty())
    result.trace = source_from_text(trace, "schedule.py");
  for (const Json& call : json.at("calls")) result.calls.push_back({call.at(0), call.at(1), call.at(2)});
  try {
    const Module module = read_tvmscript(result.text);
    result.function = module.function(module.find(before.name) != nullptr ? before.name : "");
    result.function.name = before.name;
    Intrinsics intrinsics;
    for (const std::string text : json.at("intrinsics"))
      std::ranges::copy(read_intrinsics(source_from_text(text)), std::back_inserter(intrinsics));
    if (json.at("moves_parameters") == true && result.trace)
      result.layout_steps = layout_steps_of(before, result.trace, intrinsics);
  } catch (const InputError& error) {
    throw Unsupported("the scheduler's result cannot be read: " + error.cause(), error.pos());
  }
  return result;
}

}  // namespace

std::map<std::string, IndexMap> ScheduledProgram::layouts() const {
  ProofOptions options;
  for (const Step& step : layout_steps) check::extend_options(options, step.before, step);
  return options.layouts;
}

std::vector<Step> layout_steps_of(const Function& before, const Source& trace, const Intrinsics& intrinsics) {
  Schedule replay(before);
  for (const auto& intrinsic : intrinsics) replay.add_intrinsic(intrinsic);
  apply_script(replay, trace);
  std::vector<Step> steps = replay.steps();
  std::erase_if(steps, [](const Step& step) { return !step.layout; });
  return steps;
}

/// This process's own socket to Python, whose other end goes over the socket that all processes share.
class PythonScheduler::Client : public Connection {
public:
  explicit Client(const Connection& shared) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw Unsupported(fmt::format("cannot reach the scheduler: {}", std::strerror(errno)));
    socket_ = ends[0];
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    cmsghdr* const header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &ends[1], sizeof(int));
    // If this fails, so does the first request.
    sendmsg(shared.socket(), &message, MSG_NOSIGNAL);
    close(ends[1]);
  }

  const pid_t owner = getpid();
};

PythonScheduler::PythonScheduler(const std::string& name) : name_(name), file_(name) {
  std::error_code absent;
  std::string function = "schedule";
  if (const std::size_t colon = name.rfind(':'); colon != std::string::npos && !fs::exists(name, absent)) {
    file_ = name.substr(0, colon);
    function = name.substr(colon + 1);
  }
  if (!fs::is_regular_file(file_, absent))
    throw InputError(fmt::format("the scheduler `{}` is no file", file_.string()));
  // A build tree has the Python package beside the program's folder.
  const fs::path package = fs::read_symlink("/proc/self/exe", absent).parent_path().parent_path() / "python";
  const std::string python = TvmProcess().python();
  python_ = std::make_unique<ChildProcess>(
      std::vector<std::string>{python, "-c", kSchedulerWorker, file_, function, package},
      ChildProcess::Channel::Descriptor3);
  const Json greeting =
      Json::parse(python_->read_line(Deadline::Clock::now() + kTimeToImport).value_or("{}"));
  if (!greeting.contains("fingerprint")) {
    throw InputError(fmt::format("cannot load the scheduler {} with {}: {}", file_.string(), python,
                                 greeting.value("detail", "it ended, or gave no answer")));
  }
  fingerprint_ = greeting.at("fingerprint");
}

PythonScheduler::~PythonScheduler() = default;

Json PythonScheduler::request(Json message) {
  if (!client_ || client_->owner != getpid()) client_ = std::make_unique<Client>(*python_);
  message["seconds"] = std::chrono::duration<double>(timeout_).count();
  const Deadline deadline(Deadline::Clock::now() + timeout_ + kTimeToExplain);
  if (client_->send(json_line(message) + "\n")) {
    if (const std::optional<std::string> line = client_->read_line(deadline)) return Json::parse(*line);
  }
  client_.reset();
  return {{"kind", deadline.passed() ? "hang" : "crash"},
          {"signature", "no answer"},
          {"detail", "the scheduler's Python gave no answer"}};
}

SchedulerAnswer PythonScheduler::schedule(const Function& program, std::uint64_t seed,
                                          std::chrono::milliseconds timeout) {
  // It throws for an unmodelled function, which is printed as it was written: TVM would execute that.
  program.root();
  program_ = program;
  timeout_ = timeout;
  const Json reply = request({{"program", print_tvmscript(program)},
                              {"older", print_tvmscript(program, Dialect::Tvm020)},
                              {"seed", seed}});
  if (reply.contains("unread")) throw Unsupported(reply.at("unread"));
  SchedulerAnswer answer;
  if (reply.contains("kind")) answer.failure = {reply.at("kind"), reply.at("signature"), reply.at("detail")};
  for (const Json& schedule : reply.value("schedules", Json::array()))
    answer.schedules.push_back(scheduled_from(schedule, program));
  return answer;
}

std::optional<ScheduledProgram> PythonScheduler::replay(std::size_t schedule,
                                                        const std::vector<std::size_t>& calls) {
  const Json reply = request({{"schedule", schedule}, {"calls", calls}});
  if (!reply.contains("schedules")) return std::nullopt;
  try {
    return scheduled_from(reply.at("schedules").at(0), program_);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace tirproof::detail
