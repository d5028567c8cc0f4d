#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "harness/check/json.h"
#include "harness/cli/arguments.h"
#include "harness/cli/flags.h"
#include "harness/measure/data.h"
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
    sizes_ = read.symbolic_sizes();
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
  /// Constant weights that the schedule lays out may come as the program has them, or laid out already.
  LoadedArguments load(const check::Kernel& kernel) const {
    const auto load_for = [&](const Function& function) {
      return load_arguments(function, inputs_, sizes_, options_.seed,
                            preconditions_of(function, kernel.options.proof.assumptions));
    };
    const auto is_constant = [&](const Step& step) {
      const std::size_t param = step.layout->param;
      return bench::is_layout_free(kernel.original, param) && !bench::is_written(kernel.original, param) &&
             !is_given_laid_out(kernel.function.params[param]);
    };
    if (kernel.layouts.empty() || !std::ranges::all_of(kernel.layouts, is_constant))
      return load_for(kernel.function);
    LoadedArguments loaded = load_for(kernel.original);
    const Sizes sizes = sizes_of(kernel.original, loaded.values);
    loaded.values = bench::laid_out(std::move(loaded.values), kernel.layouts, sizes);
    return loaded;
  }

  bool is_given_laid_out(const Param& param) const {
    const std::filesystem::path file = npy_path(inputs_, param);
    if (inputs_.empty() || !std::filesystem::exists(file)) return false;
    const auto fits = [](const Expr& wanted, std::int64_t given) {
      return wanted.as_int().value_or(given) == given;
    };
    return std::ranges::equal(param.buffer->shape, read_npy(file, param.type()).shape(), fits);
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
  Sizes sizes_;
  std::int64_t seed_ = 0;
  CompileOptions options_;
  std::int64_t jobs_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace tirproof::detail::cli
