#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "harness/check/json.h"
#include "harness/cli/arguments.h"
#include "harness/cli/flags.h"
#include "ir/core/signature.h"
#include "ir/formats/npy.h"
#include "ir/formats/npy_folder.h"
#include "support/deadline.h"

namespace tirproof::detail::cli {
namespace {

class Run : public Command {
public:
  Usage usage() override {
    return {"Run a program on .npy files or on noise",
            "tirproof run mm_relu.py --schedule schedule.py --inputs in --outputs out",
            joined({kernel_.arguments(),
                    {target_flag(target_, [](const Target& target) { return target.compile != nullptr; }),
                     {"--inputs", &inputs_,
                      "A folder with NAME.npy for each parameter; a missing one gets noise"},
                     {"-o,--out,--outputs", &outputs_, "Save each parameter that is written to this folder"},
                     size_flag(sizes_),
                     {"--seed", &seed_, "Of the noise, and of a simulator's order of threads"},
                     library_flag(options_.libraries),
                     jobs_flag(jobs_),
                     json_flag(json_)}})};
  }

  Exit run() override {
    const Target& target = target_named(target_);
    options_.threads = job_count(jobs_);
    options_.seed = static_cast<std::uint64_t>(seed_);
    Inputs read = kernel_.read(target, options_);
    const check::Kernel kernel = kernel_.load(read, target, json_);
    LoadedArguments loaded = load(kernel);
    Arguments& arguments = loaded.values;
    Outputs& outputs = read.outputs;
    for (const auto& file : loaded.inputs) outputs.add_input(file);
    for (const std::string& library : options_.libraries) outputs.add_input(library);
    for (const std::string& name : loaded.unused)
      fmt::print(stderr, "warning: {} is not used: it is named for no parameter\n",
                 (std::filesystem::path(inputs_) / name).string());
    if (!loaded.noise.empty())
      fmt::print(stderr, "note: noise stands in for {}\n", fmt::join(loaded.noise, ", "));
    const auto start = std::chrono::steady_clock::now();
    const std::optional<RunFailure> failure =
        run_kernel(target, kernel, arguments, options_, [&] { return load(kernel).values; });
    Json json = make_record({{"target", target_},
                             {"seconds", seconds_since(start)},
                             {"noise", loaded.noise},
                             {"unused", loaded.unused}});
    if (failure) {
      const std::string text = failure->summary + "\n" + failure->details;
      json["fault"] = failure->kind;
      json["summary"] = text;
      if (!json_) fmt::print("{} fault: {}", failure->kind, text);
    } else {
      json["outputs"] = save(kernel.function, arguments, outputs);
    }
    if (json_) fmt::print("{}\n", json_line(json));
    return failure ? Exit::Failed : Exit::Passed;
  }

private:
  LoadedArguments load(const check::Kernel& kernel) const {
    return load_arguments(kernel.function, inputs_, parse_sizes(sizes_), options_.seed,
                          kernel.preconditions());
  }

  std::vector<std::string> save(const Function& function, const Arguments& arguments,
                                Outputs& outputs) const {
    const std::vector<bool> written = written_params(function);
    std::vector<std::string> names;
    std::string lines;
    for (std::size_t i = 0; i < written.size(); ++i) {
      if (!written[i]) continue;
      const Param& param = function.params[i];
      names.push_back(param.name());
      if (!outputs_.empty()) outputs.add_side(npy_path(outputs_, param), encode_npy(arguments[i]));
      lines += fmt::format(
          "{}: {}[{}] {}\n", param.name(), to_string(param.type()), fmt::join(arguments[i].shape(), ", "),
          outputs_.empty() ? preview(arguments[i]) : "in " + npy_path(outputs_, param).string());
    }
    outputs.write();
    if (!json_) fmt::print("{}", lines);
    return names;
  }

  static std::string preview(const Tensor& tensor) {
    constexpr std::int64_t kShown = 8;
    std::vector<double> first;
    for (std::int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) first.push_back(tensor.get(i));
    return fmt::format("= {:g}{}", fmt::join(first, ", "), tensor.size() > kShown ? ", ..." : "");
  }

  KernelFlags kernel_;
  std::string target_ = "cpu";
  std::string inputs_;
  std::string outputs_;
  std::vector<std::string> sizes_;
  std::int64_t seed_ = 0;
  CompileOptions options_;
  std::int64_t jobs_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace tirproof::detail::cli
