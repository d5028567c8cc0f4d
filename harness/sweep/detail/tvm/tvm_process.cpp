#include "harness/sweep/detail/tvm/tvm_process.h"

#include <fmt/ranges.h>

#include <charconv>
#include <regex>
#include <span>
#include <sstream>

#include "ir/formats/tvmscript.h"
#include "schedule/steps/json_value.h"
#include "support/process.h"

namespace tirproof::detail::sweep {
namespace {

constexpr const char* kWorker =
#include "tvm_worker.py.inc"
    ;

[[noreturn]] void fail(std::string_view why) {
  throw InputError(
      fmt::format("cannot use TVM through {}: {}; set TIRPROOF_PYTHON to a Python that has apache-tvm",
                  python_for_tvm(), why));
}

Value message_about(const char* task, const TvmProgram& program, Value::Dict more = {}) {
  more.insert(more.end(), {{"task", task},
                           {"program", print_tvmscript(program.function)},
                           {"intrinsics", std::string(intrinsics_text())},
                           {"actions", to_value(program.actions)}});
  return more;
}

double seconds_in(std::chrono::milliseconds time) { return std::chrono::duration<double>(time).count(); }

// [type, shape, bytes in hexadecimal] for each. A scalar has no shape.
Value encoded(const Function& function, const Arguments& arguments) {
  Value::List arrays;
  for (std::size_t p = 0; p < arguments.size(); ++p) {
    const Tensor& tensor = arguments[p];
    const std::span bytes(static_cast<const unsigned char*>(tensor.data()), tensor.byte_size());
    arrays.emplace_back(Value::List{to_string(tensor.type()),
                                    function.params[p].buffer ? Value(tensor.shape()) : Value(),
                                    fmt::format("{:02x}", fmt::join(bytes, ""))});
  }
  return arrays;
}

Arguments decoded(const Value& arrays, Arguments like) {
  const std::vector<std::string> digits = arrays.list_of<std::string>();
  for (std::size_t p = 0; p < like.size(); ++p) {
    auto* const bytes = static_cast<unsigned char*>(like[p].data());
    for (std::size_t i = 0; i < like[p].byte_size(); ++i)
      std::from_chars(&digits.at(p).at(2 * i), &digits[p][2 * i] + 2, bytes[i], 16);
  }
  return like;
}

const std::string& kind_of(const Value& event) { return event.get<Value::Dict>().front().first; }

// The start of TVM's first sentence, without the names and numbers of this case.
std::string gist_of(const std::string& error) {
  constexpr std::size_t kMostWords = 12;
  static const std::regex preamble(R"(^(error: |Check failed: .*?(is false|\)) ?: *(?=\S))?(\w+Error: )?)");
  static const std::regex plain_word("[A-Za-z][A-Za-z-]+[,.:]?|a");
  std::istringstream words(std::regex_replace(error.substr(0, error.find('\n')), preamble, ""));
  std::vector<std::string> kept;
  for (std::string word; kept.size() < kMostWords && words >> word;) {
    if (!std::regex_match(word, plain_word)) word = "...";
    if (kept.empty() || word != kept.back()) kept.push_back(word);
  }
  return fmt::format("{}", fmt::join(kept, " "));
}

}  // namespace

void TvmProcess::start() {
  try {
    child_.emplace(std::vector<std::string>{python_for_tvm(), "-c", kWorker},
                   ChildProcess::Channel::Descriptor3);
  } catch (const InputError& error) {
    fail(error.cause());
  }
  const std::optional<Value> greeting = receive();
  if (!greeting) fail("it ended at once");
  version_ = member_as<std::string>(*greeting, "version");
  if (version_.empty()) fail(member_as<std::string>(*greeting, "error"));
}

std::optional<Value> TvmProcess::receive() {
  if (const std::optional<std::string> line = child_->read_line()) return sched::parse_json(*line);
  child_.reset();
  return std::nullopt;
}

std::optional<Value> TvmProcess::request(const Value& message) {
  if (!child_) start();
  child_->send(sched::print_json(message) + "\n");
  std::optional<Value> reply = receive();
  if (reply && reply->as<std::string>() != nullptr)
    throw Unsupported("TVM failed: " + reply->get<std::string>());
  return reply && !reply->is_none() ? reply : std::nullopt;
}

TvmResult TvmProcess::apply(const Function& function, const std::vector<Action>& actions, bool in_full) {
  const std::optional<Value> reply = request(message_about(in_full ? "print" : "apply", {function, actions}));
  if (!reply) return {.crashed = true};
  TvmResult result{.before = member_as<std::string>(*reply, "before"),
                   .after = member_as<std::string>(*reply, "after"),
                   .trace = member_as<std::string>(*reply, "trace")};
  for (const std::string& status : member(*reply, "fates").list_of<std::string>())
    result.statuses.push_back(status == "refused"   ? StepStatus::Refused
                              : status == "changed" ? StepStatus::Changed
                                                    : StepStatus::Applied);
  return result;
}

TvmBuild TvmProcess::build(const TvmProgram& program, const std::vector<Arguments>& inputs,
                           std::chrono::milliseconds timeout, std::optional<std::int64_t> steps) {
  Value::List sets;
  for (const Arguments& set : inputs) sets.push_back(encoded(program.function, set));
  const std::optional<Value> reply = request(message_about(
      "build", program, {{"inputs", sets}, {"steps", steps}, {"seconds", seconds_in(timeout)}}));
  if (!reply) return {.unbuilt = "TVM crashed"};
  TvmBuild build;
  std::string reached;
  for (const Value& event : member_as<Value::List>(*reply, "events")) {
    if (kind_of(event) == "reached") {
      reached = member_as<std::string>(event, "reached");
    } else if (kind_of(event) == "run") {
      const Value& run = member(event, "run");
      if (const auto overrun = member(run, "overrun").list_of<std::int64_t>(); !overrun.empty()) {
        build.failure = "wrote outside " + program.function.params.at(overrun[0]).name();
        return build;
      }
      build.results.push_back(decoded(member(run, "arguments"), inputs.at(build.results.size())));
    } else {
      const std::string& end = member_as<std::string>(event, "end");
      const std::string& why = member_as<std::string>(event, "why");
      const std::string ending =
          end == "hang"    ? "ran out of time"
          : end == "crash" ? fmt::format("crashed ({})", why)
          : reached == "built"
              ? "failed: " + why.substr(0, why.find('\n'))
              : fmt::format("cannot {} it: {}", reached.empty() ? "read" : "build", gist_of(why));
      reached == "built" ? build.failure = ending : build.unbuilt = "TVM " + ending;
    }
  }
  return build;
}

std::vector<TvmStage> TvmProcess::lower(const TvmProgram& program, std::chrono::milliseconds timeout) {
  std::vector<TvmStage> stages;
  const std::optional<Value> reply =
      request(message_about("lower", program, {{"seconds", seconds_in(timeout)}}));
  if (!reply) return stages;
  for (const Value& event : member_as<Value::List>(*reply, "events")) {
    if (kind_of(event) == "pass")
      stages.push_back({member_as<std::string>(event, "pass"), member_as<std::string>(event, "program")});
  }
  return stages;
}

std::vector<std::string> TvmProcess::optional_steps() {
  try {
    const std::optional<Value> reply = request(Value::Dict{{"task", "steps"}, {"actions", Value::List{}}});
    if (!reply) fail("it crashes when it compiles for LLVM");
    return member(*reply, "steps").list_of<std::string>();
  } catch (const Unsupported& error) {
    fail(error.what());
  }
}

bool TvmProcess::run(const TvmProgram& program, const Arguments& inputs) {
  const std::optional<Value> reply =
      request(message_about("run", program, {{"inputs", Value::List{encoded(program.function, inputs)}}}));
  return reply && member_as<bool>(*reply, "ran");
}

}  // namespace tirproof::detail::sweep
