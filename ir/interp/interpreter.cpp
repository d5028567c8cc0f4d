#include "ir/interp/interpreter.h"

#include "ir/interp/run.h"

namespace tirproof {

std::string to_string(FaultKind kind) {
  switch (kind) {
  case FaultKind::Value: return "value";
  case FaultKind::Bounds: return "bounds";
  case FaultKind::Race: return "race";
  case FaultKind::Uninitialized: return "uninitialized";
  }
  return {};
}

std::optional<Fault> interpret(const Function& function, Arguments& arguments,
                               const InterpretOptions& options) {
  detail::interp::Run run(function, {sizes_of(function, arguments), &arguments},
                          {.max_steps = options.max_steps});
  detail::interp::Outcome outcome = run.execute();
  if (!outcome.reliable) {
    throw Unsupported("an index or a guard depends on an undefined operation, such as a division by zero",
                      function.pos);
  }
  for (std::size_t param = 0; param < arguments.size(); ++param) {
    for (const std::int64_t i : run.touched(param)) set_element(arguments[param], i, run.element(param, i));
  }
  return std::move(outcome.fault);
}

}  // namespace tirproof
