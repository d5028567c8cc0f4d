#include "harness/sweep/detail/tvm/tvm_tasks.h"

#include <fmt/ranges.h>

#include <charconv>
#include <regex>
#include <span>
#include <sstream>

#include <nlohmann/json.hpp>
#include "ir/formats/tvmscript.h"

namespace tirproof::detail::sweep {
namespace {

Json message_about(const char* task, const TvmProgram& program, Json more = Json::object()) {
  more.update(Json{{"task", task},
                   {"program", print_tvmscript(program.function)},
                   {"intrinsics", intrinsics_text()},
                   {"actions", to_json(program.actions)}});
  return more;
}

double seconds_in(std::chrono::milliseconds time) { return std::chrono::duration<double>(time).count(); }

// [type, shape, bytes in hexadecimal] for each. A scalar has no shape.
Json encoded(const Function& function, const Arguments& arguments) {
  Json arrays = Json::array();
  for (std::size_t p = 0; p < arguments.size(); ++p) {
    const Tensor& tensor = arguments[p];
    const std::span bytes(static_cast<const unsigned char*>(tensor.data()), tensor.byte_size());
    arrays.push_back(Json{to_string(tensor.type()), function.params[p].buffer ? Json(tensor.shape()) : Json(),
                          fmt::format("{:02x}", fmt::join(bytes, ""))});
  }
  return arrays;
}

Arguments decoded(const std::vector<std::string>& digits, Arguments like) {
  for (std::size_t p = 0; p < like.size(); ++p) {
    auto* const bytes = static_cast<unsigned char*>(like[p].data());
    for (std::size_t i = 0; i < like[p].byte_size(); ++i)
      std::from_chars(&digits.at(p).at(2 * i), &digits[p][2 * i] + 2, bytes[i], 16);
  }
  return like;
}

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

TvmTasks::TvmTasks() {
  if (tvm_.require().dialect != Dialect::Current) tvm_.fail("its TVM is too old to be swept");
}

TvmResult TvmTasks::apply(const Function& function, const std::vector<Action>& actions, bool in_full) {
  const Json reply = tvm_.request(message_about(in_full ? "print" : "apply", {function, actions}));
  if (reply.is_null()) return {.crashed = true};
  TvmResult result{.before = reply.at("before"), .after = reply.at("after"), .trace = reply.at("trace")};
  for (const Json& status : reply.at("statuses"))
    result.statuses.push_back(status == "refused"   ? StepStatus::Refused
                              : status == "changed" ? StepStatus::Changed
                                                    : StepStatus::Applied);
  return result;
}

TvmBuild TvmTasks::build(const TvmProgram& program, const std::vector<Arguments>& inputs,
                         std::chrono::milliseconds timeout, std::optional<std::int64_t> steps) {
  Json sets = Json::array();
  for (const Arguments& set : inputs) sets.push_back(encoded(program.function, set));
  const Json reply = tvm_.request(message_about(
      "build", program,
      {{"inputs", sets}, {"steps", steps ? Json(*steps) : Json()}, {"seconds", seconds_in(timeout)}}));
  if (reply.is_null()) return {.unbuilt = "TVM crashed"};
  TvmBuild build;
  std::string reached;
  for (const Json& event : reply.at("events")) {
    if (event.contains("reached")) {
      reached = event.at("reached");
    } else if (event.contains("run")) {
      const Json& run = event.at("run");
      if (const Json& overrun = run.at("overrun"); !overrun.empty()) {
        build.failure = "wrote outside " + program.function.params.at(overrun.front()).name();
        return build;
      }
      build.results.push_back(decoded(run.at("arguments"), inputs.at(build.results.size())));
    } else {
      const std::string end = event.at("end"), why = event.at("why");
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

std::vector<TvmStage> TvmTasks::lower(const TvmProgram& program, std::chrono::milliseconds timeout) {
  std::vector<TvmStage> stages;
  const Json reply = tvm_.request(message_about("lower", program, {{"seconds", seconds_in(timeout)}}));
  if (reply.is_null()) return stages;
  for (const Json& event : reply.at("events")) {
    if (event.contains("pass")) stages.push_back({event.at("pass"), event.at("program")});
  }
  return stages;
}

std::vector<std::string> TvmTasks::optional_steps() {
  try {
    const Json reply = tvm_.request({{"task", "steps"}, {"actions", Json::array()}});
    if (reply.is_null()) tvm_.fail("it crashes when it compiles for LLVM");
    return reply.at("steps");
  } catch (const Unsupported& error) {
    tvm_.fail(error.what());
  }
}

bool TvmTasks::run(const TvmProgram& program, const Arguments& inputs) {
  const Json reply = tvm_.request(
      message_about("run", program, {{"inputs", Json::array({encoded(program.function, inputs)})}}));
  return !reply.is_null() && reply.at("ran") == true;
}

}  // namespace tirproof::detail::sweep
