#include "harness/sweep/detail/tvm_scheduler.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "backends/runtime/detail/process.h"
#include "ir/formats/tvmscript.h"
#include "schedule/detail/json_value.h"

namespace tirproof::detail::sweep {
namespace {

constexpr const char* kWorker =
#include "tvm_worker.py.inc"
    ;

/// Where the worker finds its end of the socket. Its standard streams are left to whatever TVM logs.
constexpr int kWorkerSocket = 3;

[[noreturn]] void fail(std::string_view why) {
  throw InputError(
      fmt::format("cannot use TVM through {}: {}; set TIRPROOF_PYTHON to a Python that has apache-tvm",
                  python_for_tvm(), why));
}

Value message_about(const char* task, const Function& function, const std::vector<Action>& actions,
                    const Arguments& inputs = {}) {
  Value::List arrays;
  for (const Tensor& tensor : inputs) {
    Value::List values;
    // JSON has no NaN: it becomes null, which NumPy reads as NaN again.
    for (std::int64_t i = 0; i < tensor.size(); ++i) values.emplace_back(tensor.get(i));
    arrays.emplace_back(Value::List{to_string(tensor.type()), tensor.shape(), values});
  }
  return Value::Dict{{"task", task},
                     {"program", print_tvmscript(function)},
                     {"intrinsics", std::string(intrinsics_text())},
                     {"actions", to_value(actions)},
                     {"inputs", arrays}};
}

}  // namespace

void TvmScheduler::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail(std::strerror(errno));
  socket_ = fdopen(ends[0], "r");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], kWorkerSocket);
  std::array<std::string, 3> words = {python_for_tvm(), "-c", kWorker};
  const std::array<char*, 4> command = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  const int error = posix_spawnp(&pid_, command[0], &files, nullptr, command.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error != 0) pid_ = 0;
  const std::optional<Value> greeting = receive();
  if (greeting) version_ = member_as<std::string>(*greeting, "version");
  if (!version_.empty() && greeting) return;
  stop();
  fail(error != 0 ? std::strerror(error)
       : greeting ? member_as<std::string>(*greeting, "error")
                  : "it ended at once");
}

void TvmScheduler::stop() {
  if (socket_ != nullptr) std::fclose(std::exchange(socket_, nullptr));
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

std::optional<Value> TvmScheduler::receive() {
  std::string line;
  for (int byte = 0; (byte = getc_unlocked(socket_)) != EOF; line += static_cast<char>(byte)) {
    if (byte == '\n') return sched::parse_json(line);
  }
  stop();
  return std::nullopt;
}

std::optional<Value> TvmScheduler::request(const Value& message) {
  if (socket_ == nullptr) start();
  const std::string line = sched::print_json(message) + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = send(fileno(socket_), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent <= 0) break;
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  std::optional<Value> reply = receive();
  if (reply && reply->as<std::string>() != nullptr)
    throw Unsupported("TVM failed: " + reply->get<std::string>());
  return reply && !reply->is_none() ? reply : std::nullopt;
}

TvmResult TvmScheduler::apply(const Function& function, const std::vector<Action>& actions, bool in_full) {
  const std::optional<Value> reply = request(message_about(in_full ? "print" : "apply", function, actions));
  if (!reply) return {.crashed = true};
  TvmResult result{.before = member_as<std::string>(*reply, "before"),
                   .after = member_as<std::string>(*reply, "after"),
                   .trace = member_as<std::string>(*reply, "trace")};
  for (const std::string& fate : member(*reply, "fates").list_of<std::string>())
    result.fates.push_back(fate == "refused"   ? Fate::Refused
                           : fate == "changed" ? Fate::Changed
                                               : Fate::Applied);
  return result;
}

TvmScheduler::Confirmation TvmScheduler::confirm(const Function& function, const std::vector<Action>& actions,
                                                 const Arguments& inputs) {
  const std::optional<Value> reply = request(message_about("confirm", function, actions, inputs));
  if (!reply) return {false, "TVM crashed while it compiled or ran them"};
  return {member_as<bool>(*reply, "differs"), member_as<std::string>(*reply, "text")};
}

bool TvmScheduler::run(const Function& function, const std::vector<Action>& actions,
                       const Arguments& inputs) {
  const std::optional<Value> reply = request(message_about("run", function, actions, inputs));
  return reply && member_as<bool>(*reply, "ran");
}

}  // namespace tirproof::detail::sweep
