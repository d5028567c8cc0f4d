// A request and its answer are each one line of JSON.
#include "harness/tune/detail/search/worker.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "harness/tune/detail/search/kernels.h"

namespace tirproof::detail::tune {
namespace {

Json candidate_json(const Candidate& candidate) {
  Json decisions = Json::array();
  for (const Decision& each : candidate.decisions)
    decisions.push_back(Json::array({each.name, each.candidates, each.value}));
  return {{"overrides", candidate.overrides},
          {"decisions", decisions},
          {"script", candidate.script},
          {"warnings", candidate.warnings}};
}

Candidate candidate_from(const Json& json) {
  Candidate candidate{.overrides = json["overrides"], .script = json["script"], .warnings = json["warnings"]};
  for (const Json& each : json["decisions"]) candidate.decisions.push_back({each[0], each[1], each[2]});
  return candidate;
}

class Server {
public:
  Server(const Module& program, const TuneOptions& options)
      : options_(options), candidates_(program, options) {}

  Json respond(const Json& request) {
    const double proving = candidates_.proving_seconds();
    Json reply;
    try {
      reply["answer"] = answer(request);
    } catch (const WrongResult& wrong) {
      reply = {{"error", wrong.difference}, {"wrong", true}};
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}, {"bad_input", dynamic_cast<const InputError*>(&error) != nullptr}};
    }
    reply["proving"] = candidates_.proving_seconds() - proving;
    return reply;
  }

private:
  Json answer(const Json& request) {
    if (request.contains("guess")) return candidate_json(candidates_.guess());
    if (request.contains("build")) return candidate_json(candidates_.build(request["build"]));
    if (request.contains("prove")) {
      const CheckedScript& checked =
          candidates_.prove(request["prove"], std::chrono::milliseconds(request["timeout"]));
      return Json::array(
          {checked.proved, checked.reason, checked.equivalence, checked.assumptions, checked.new_layouts});
    }
    if (!kernels_) kernels_.emplace(candidates_, options_);
    if (!request.contains("time")) return {};
    const Json& timing = request["timing"];
    Json times = Json::array();
    for (const auto& each :
         kernels_->time(request["time"], {timing[0], timing[1], timing[2]}, request["hopeless"]))
      times.push_back({each.median, each.fastest});
    return times;
  }

  const TuneOptions& options_;
  Candidates candidates_;
  std::optional<Kernels> kernels_;
};

}  // namespace

Json Worker::call(const Json& request, Time end) {
  if (!process_) {
    process_ = std::make_unique<ChildProcess>([&](Connection& parent) {
      Server server(program_, options_);
      while (const std::optional<std::string> line = parent.read_line())
        parent.send(json_line(server.respond(Json::parse(*line))) + '\n');
    });
  }
  process_->send(json_line(request) + '\n');
  const Time began = Deadline::Clock::now();
  std::optional<std::string> line;
  while (!line) {
    const Deadline slice(std::min(end, Deadline::Clock::now() + std::chrono::milliseconds(100)));
    if ((line = process_->read_line(slice))) break;
    const bool died = !slice.passed();
    if (!died && Deadline::Clock::now() < end && !(options_.interrupted && options_.interrupted())) continue;
    const int status = std::exchange(process_, nullptr)->kill();
    if (request.contains("prove")) proving_seconds_ += seconds_since(began);
    if (!died)
      throw NoAnswer{Trial::Outcome::TimedOut,
                     fmt::format("still running after {:.1f} s", seconds_since(began))};
    throw NoAnswer{.note = WIFSIGNALED(status) ? fmt::format("killed by signal {} ({})", WTERMSIG(status),
                                                             strsignal(WTERMSIG(status)))
                                               : fmt::format("exited with status {}", WEXITSTATUS(status))};
  }
  const Json reply = Json::parse(*line);
  proving_seconds_ += reply["proving"].get<double>();
  if (!reply.contains("error")) return reply["answer"];
  throw NoAnswer{reply.contains("wrong") ? Trial::Outcome::Wrong : Trial::Outcome::Failed, reply["error"],
                 reply.value("bad_input", false)};
}

Candidate Worker::guess() { return candidate_from(call({{"guess", true}}, Time::max())); }

Candidate Worker::build(const Overrides& overrides, Time end) {
  return candidate_from(call({{"build", overrides}}, end));
}

CheckedScript Worker::prove(const std::string& script, std::chrono::milliseconds timeout, Time end) {
  const Json answer = call({{"prove", script}, {"timeout", timeout.count()}}, end);
  return {answer[0], answer[1], answer[2], answer[3], answer[4]};
}

void Worker::prepare(Time end) { call({{"prepare", true}}, end); }

std::vector<bench::Measurement> Worker::time(const std::vector<std::string>& scripts,
                                             const bench::TimingOptions& timing, double hopeless, Time end) {
  const Json request{{"time", scripts},
                     {"timing", {timing.repetitions, timing.repetition_seconds, timing.most_seconds}},
                     {"hopeless", hopeless}};
  std::vector<bench::Measurement> times;
  for (const Json& each : call(request, end)) times.push_back({.median = each[0], .fastest = each[1]});
  return times;
}

}  // namespace tirproof::detail::tune
