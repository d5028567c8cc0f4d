#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/check/safety.h"
#include "harness/cli/arguments.h"
#include "harness/cli/flags.h"
#include "ir/core/search.h"
#include "ir/core/specialize.h"

namespace tirproof::detail::cli {
namespace {

constexpr const char* kLoweredForm = "tir";

bool binds_threads(const Function& function) {
  return any_stmt(function.body, [](const Stmt& stmt) {
    return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::ThreadBinding;
  });
}

class Emit : public Command {
public:
  Usage usage() override {
    Argument as{"--as", &format_, "What to write", true};
    Argument arch{
        "--arch", &options_.arch,
        "A CPU as LLVM names it, such as x86-64-v3, or a GPU, such as sm_80; by default the host's CPU"};
    for (const Target& target : targets()) {
      for (const EmitFormat& format : target.formats) as.add_choice(format.name, format.help);
      if (!target.default_arch.empty())
        arch.help += fmt::format(", {} for {}", target.default_arch, target.name);
    }
    as.add_choice(kLoweredForm, "the lowered TVMScript that a target's code spells, which is then proved");
    Argument target =
        target_flag(target_, [](const Target& each) { return each.lower && !each.formats.empty(); });
    target.help =
        "Whose lowered form --as tir gives; by default cuda if a loop is bound to threads, or else cpu";
    return {
        "Compile a program to a file",
        "tirproof emit mm_relu.py --schedule schedule.py --as object -o mm_relu.o",
        joined({kernel_.arguments(),
                {as,
                 out_flag(out_, "The file, or a bundle's folder; text goes to standard output without one"),
                 json_flag(json_),
                 {"--prove", &prove_, "First prove the back end's lowered form against PROGRAM"},
                 target,
                 arch,
                 {"--triple", &options_.triple, "Another platform, such as aarch64-linux-gnu"}}})};
  }

  Exit run() override {
    if (!target_.empty() && format_ != kLoweredForm)
      throw InputError(fmt::format("--target goes with --as {}; --as {} has its own", kLoweredForm, format_));
    const Target* target = &target_named(target_.empty() ? "cpu" : target_);
    EmitFormat format{.name = kLoweredForm, .is_text = true};
    for (const Target& each : targets()) {
      const auto found = std::ranges::find(each.formats, format_, &EmitFormat::name);
      if (found == each.formats.end()) continue;
      target = &each;
      format = *found;
    }
    if (prove_ && target->lower == nullptr)
      throw InputError(fmt::format("--prove needs a lowered form, and the target {} has none", target->name));
    // Until the program is read, --arch may be a GPU's or a CPU's.
    const bool is_open = format_ == kLoweredForm && target_.empty();
    Inputs inputs =
        kernel_.read(*target, is_open && options_.arch.starts_with("sm_") ? CompileOptions() : options_);
    inputs.outputs.check_named(out_);
    const check::Kernel kernel = kernel_.load(inputs, *target, json_);
    sizes_ = inputs.symbolic_sizes();
    if (is_open && binds_threads(kernel.function)) target = &target_named("cuda");
    Json json = proof_record(kernel.proof);
    json.update({{"function", kernel.function.name}, {"target", target->name}, {"as", format_}});
    const Exit status = emit(*target, format, kernel, inputs.outputs, json);
    if (json_) fmt::print("{}\n", json_line(json));
    return status;
  }

private:
  /// To `file`, or else to standard output, there within the record if JSON is asked for.
  void deliver(const std::string& file, const std::string& text, Json& json) const {
    if (json_ && file.empty()) {
      json["text"] = text;
    } else {
      print_or_write(file, text);
    }
  }

  Exit emit(const Target& target, const EmitFormat& format, const check::Kernel& kernel, Outputs& outputs,
            Json& json) {
    const Sizes& sizes = sizes_;
    require_sizes_exist(kernel.function, sizes);
    const Sizes constants = format.keeps_sizes_symbolic ? Sizes() : sizes;
    const auto [function, preconditions] = specialized(kernel.function, kernel.preconditions(), constants);
    const SafetyResult found = kernel.safety(constants);
    if (found.fault && check::forbids_compiling(found.fault->fault, function)) {
      const auto [kind, summary, details] = RunFailure::of(found.fault->fault);
      fmt::print(stderr,
                 "{} fault: {}\n{}stopped; --assume may rule it out, and --unchecked goes on anyway\n", kind,
                 summary, details);
      json.update({{"verdict", "refuted"}, {"fault", kind}, {"summary", summary + "\n" + details}});
      json.erase("equivalence");
      return Exit::Failed;
    }
    if (!format.is_text && out_.empty()) throw InputError(fmt::format("--as {} needs -o OUT", format_));
    options_.safety = {preconditions, found.safety.in_bounds};
    if (options_.arch.empty()) options_.arch = target.default_arch;
    const bool shows_form = format.name == kLoweredForm;
    if (shows_form || prove_) {
      const std::string text = print_tvmscript(target.lower(function, options_));
      // A form that is not proved is still written, so that the verdict's lines can be looked up.
      if (shows_form) deliver(out_, text, json);
      if (!prove_ && kernel.options.unchecked) return Exit::Passed;
      const Proof proof = kernel.prove_lowered(
          source_from_text(text, shows_form && !out_.empty() ? out_ : "<tir>"), constants);
      fmt::print(stderr, "the lowered form is {}", to_text(proof));
      json["lowered"] = proof_record(proof);
      if (shows_form || proof.outcome() != Outcome::Proved) return exit_for(proof.outcome());
    }
    deliver(format.is_text ? out_ : "", format.emit({kernel, function, sizes, options_, out_, outputs}),
            json);
    return Exit::Passed;
  }

  KernelFlags kernel_;
  std::string format_;
  std::string target_;
  bool prove_ = false;
  std::string out_;
  bool json_ = false;
  CompileOptions options_;
  Sizes sizes_;
};

}  // namespace

std::unique_ptr<Command> emit_command() { return std::make_unique<Emit>(); }

}  // namespace tirproof::detail::cli
