#include "harness/cli/one_program.h"

#include "harness/check/functions.h"
#include "harness/check/program.h"

namespace tirproof::detail::cli {

std::vector<Argument> OneProgramFlags::arguments() {
  return {{"PROGRAM", &file_, "TVMScript, or a graph", true},
          {"--schedule", &schedule_, "First apply this trace or script"},
          function_flag(flags_.function),
          assume_flag(flags_.assumptions),
          intrinsic_flag(flags_.intrinsics),
          timeout_flag(flags_.timeout)};
}

OneProgram OneProgramFlags::load() const {
  OneProgram program{.options = flags_.options()};
  Module module = read_program(source_from_file(file_));
  if (!schedule_.empty()) module = scheduled(std::move(module), schedule_, program.options).module();
  std::vector<const Function*> chosen;
  if (flags_.function.empty()) {
    for (const Function& function : module.functions) {
      if (!function.unmodelled || function.unmodelled->construct != "a Relax function")
        chosen.push_back(&function);
    }
  } else {
    chosen.push_back(&module.function(flags_.function));
  }
  if (chosen.empty()) throw InputError(file_ + " has no TensorIR function");
  check::require_options_apply(chosen, program.options);
  for (const Function* function : chosen) {
    DescribedFunction& each = program.functions.emplace_back();
    each.function = check::described(*function, program.options.intrinsics, each.assumed);
  }
  return program;
}

}  // namespace tirproof::detail::cli
