#include "harness/bench/detail/own_baselines.h"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>

#include "harness/measure/data.h"
#include "ir/formats/tvmscript.h"
#include "support/process.h"
#include "support/shared_library.h"
#include "support/word_call.h"

namespace tirproof::detail::bench {
namespace {

constexpr const char* kTimerScript =
#include "timer.py.inc"
    ;

void* address_of(const BaselineFunction& function) {
  std::string why;
  const std::shared_ptr<void> library = open_library(function.file, why, /*pinned=*/true);
  if (!library) throw InputError(fmt::format("cannot load the baseline {}: {}", function.name, why));
  if (void* const address = find_symbol(library, function.function.c_str())) return address;
  throw InputError(fmt::format("{} has no function `{}`; in C++ it must be extern \"C\"",
                               function.file.string(), function.function));
}

Json load_request(const BaselineFunction& function, const char* task) {
  return {{"task", task}, {"file", function.file.string()}, {"function", function.function}};
}

std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
}

}  // namespace

/// A process that runs timer.py.
class OwnBaselines::Python {
public:
  explicit Python(int threads)
      : child_({interpreter(), "-c", kTimerScript, std::to_string(threads)},
               ChildProcess::Channel::Descriptor3) {}

  /// `name` is the baseline's. The arrays follow the request, or the answer.
  Json ask(const std::string& name, const Json& request, const Arguments* sent = nullptr,
           Arguments* received = nullptr) {
    const auto ended = [&] {
      return InputError(fmt::format("the baseline {} ended its Python, {}", name, interpreter()));
    };
    child_.send(json_line(request) + "\n");
    for (std::size_t i = 0; sent != nullptr && i < sent->size(); ++i) child_.send(bytes_of((*sent)[i]));
    const std::optional<std::string> line = child_.read_line();
    if (!line) throw ended();
    Json answer = Json::parse(*line);
    if (answer.contains("absent")) throw Unsupported(answer["absent"]);
    if (answer.contains("error"))
      throw InputError(fmt::format("the baseline {} failed: {}", name, answer["error"].get<std::string>()));
    for (std::size_t i = 0; received != nullptr && i < received->size(); ++i) {
      Tensor& array = (*received)[i];
      const std::string bytes = child_.read(array.byte_size());
      if (bytes.size() != array.byte_size()) throw ended();
      std::memcpy(array.data(), bytes.data(), bytes.size());
    }
    return answer;
  }

  /// Frees the routine's arrays. It has no answer, and so cannot fail.
  void forget(int routine) const {
    child_.send(json_line({{"task", "forget"}, {"routine", routine}}) + "\n");
  }

private:
  static std::string interpreter() {
    const char* given = std::getenv("TIRPROOF_PYTHON");
    return given != nullptr && *given != '\0' ? given : "python3";
  }

  ChildProcess child_;
};

OwnBaselines::OwnBaselines(const std::vector<BenchGroup>& groups, const Options& options)
    : timing_(options.timing) {
  const int threads = options.threads[0];
  for (const BenchGroup& group : groups) {
    for (const BaselineFunction& function : group.functions) {
      if (function.is_python()) {
        python_for(threads)->ask(function.name, load_request(function, "load"));
      } else {
        address_of(function);
      }
    }
  }
  if (std::ranges::count(options.baselines, kTvm) == 0) return;
  const Json found = python_for(threads)->ask(std::string(kTvm), {{"task", "find_tvm"}});
  tvm_version_ = found["version"];
  tvm_is_older_ = found["older"];
}

std::shared_ptr<OwnBaselines::Python> OwnBaselines::python_for(int threads) {
  std::shared_ptr<Python>& python = pythons_[threads];
  if (!python) python = std::make_shared<Python>(threads);
  return python;
}

Routine OwnBaselines::routine_of(const BaselineFunction& function, const BenchGroup& group,
                                 Arguments& arguments, int threads) {
  if (function.is_python())
    return python_routine(load_request(function, "prepare"), function.name, group.program, arguments,
                          threads);
  CallWords words{};
  if (arguments.size() + group.sizes.size() >= words.size())
    throw Unsupported(fmt::format("a function in a shared library takes at most {} arguments", words.size()));
  auto* next = words.begin();
  for (Tensor& argument : arguments) *next++ = reinterpret_cast<std::intptr_t>(argument.data());
  *std::ranges::copy(group.sizes, next).out = threads;
  return {.call = [address = address_of(function), words] { call_with_words(address, words); }};
}

Routine OwnBaselines::tvm_routine(const Function& function, Arguments& arguments, int threads) {
  const std::string text = print_tvmscript(function, tvm_is_older_ ? Dialect::Tvm020 : Dialect::Current);
  return python_routine({{"task", "prepare"}, {"program", text}}, std::string(kTvm), function, arguments,
                        threads);
}

Routine OwnBaselines::python_routine(Json request, const std::string& name, const Function& function,
                                     Arguments& arguments, int threads) {
  request["params"] = Json::array();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = function.params[i];
    request["params"].push_back({{"name", param.name()},
                                 {"type", to_string(param.type())},
                                 {"shape", arguments[i].shape()},
                                 {"bytes", arguments[i].byte_size()},
                                 {"scalar", !param.buffer},
                                 {"written", is_written(function, i)}});
  }
  const std::shared_ptr<Python> python = python_for(threads);
  const std::shared_ptr<const int> routine(new int(python->ask(name, request, &arguments)["routine"]),
                                           [python](const int* number) {
                                             python->forget(*number);
                                             delete number;
                                           });
  return {.call =
              [=, &arguments] {
                python->ask(name, {{"task", "results"}, {"routine", *routine}}, nullptr, &arguments);
              },
          .timer = [=, timing = timing_](std::int64_t calls) -> double {
            return python->ask(name, {{"task", "time"},
                                      {"routine", *routine},
                                      {"calls", calls},
                                      {"evict", timing.cold ? bytes_beyond_caches() : 0},
                                      {"cpu_time", timing.cpu_time}})["seconds"];
          }};
}

}  // namespace tirproof::detail::bench
