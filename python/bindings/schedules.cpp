// Schedules: every primitive goes through `Schedule::apply`.
#include <fmt/format.h>

#include "harness/check/proof.h"
#include "python/bindings/bindings.h"
#include "schedule/trace.h"

namespace tirproof::detail::bindings {
namespace {

Value to_value(nb::handle object);

Value::Dict to_dict(const nb::dict& dict) {
  Value::Dict items;
  for (const auto [key, item] : dict) items.emplace_back(nb::str(key).c_str(), to_value(item));
  return items;
}

template <typename... Kinds>
std::optional<Value> as_one_of(nb::handle object) {
  std::optional<Value> value;
  ((nb::isinstance<Kinds>(object) ? void(value.emplace(nb::cast<Kinds>(object))) : void()), ...);
  return value;
}

Value to_value(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::dict>(object)) return to_dict(nb::borrow<nb::dict>(object));
  if (auto value = as_one_of<Expr, BlockRef, LoopRef, Sample, IndexMap>(object)) return std::move(*value);
  if (nb::hasattr(object, "__iter__")) {
    Value::List items;
    for (const nb::handle item : object) items.push_back(to_value(item));
    return items;
  }
  if (nb::hasattr(object, "__index__")) return nb::cast<std::int64_t>(nb::int_(object));
  if (nb::hasattr(object, "__float__")) return nb::cast<double>(nb::float_(object));
  throw nb::type_error(fmt::format("a primitive cannot take {}", nb::repr(object).c_str()).c_str());
}

nb::object to_python(const Value& value) {
  if (const auto* block = value.as<BlockRef>()) return nb::cast(*block);
  if (const auto* loop = value.as<LoopRef>()) return nb::cast(*loop);
  if (const auto* sample = value.as<Sample>()) return nb::cast(*sample);
  if (value.is_none()) return nb::none();
  nb::list items;
  for (const Value& item : value.get<Value::List>()) items.append(to_python(item));
  return items;
}

// Works on a copy without the GIL, since a checked step waits for its proof. It returns that proof if the
// step is refused, and Python raises it.
template <typename Change>
std::optional<Proof> attempt(Schedule& schedule, const Change& change) {
  Schedule copy = schedule;
  try {
    const nb::gil_scoped_release released;
    change(copy);
  } catch (const RefusedStep& refused) {
    return refused.proof();
  }
  schedule = std::move(copy);
  return std::nullopt;
}

nb::object apply(Schedule& schedule, const std::string& primitive, nb::handle positional,
                 const nb::dict& keywords) {
  const Value arguments = to_value(positional);
  const Value::Dict named = to_dict(keywords);
  Value result;
  const auto refusal = attempt(
      schedule, [&](Schedule& copy) { result = copy.apply(primitive, arguments.get<Value::List>(), named); });
  return refusal ? nb::cast(*refusal) : to_python(result);
}

IndexMap index_map(const std::vector<Var>& inputs, const nb::sequence& outputs) {
  IndexMap map{inputs};
  for (const nb::handle output : outputs) map.outputs.push_back(to_expr(output));
  return map;
}

}  // namespace

void bind_schedules(nb::module_& module) {
  nb::class_<BlockRef>(module, "Block").def("__repr__", [](const BlockRef& self) {
    return fmt::format("<block {}>", self.name);
  });
  nb::class_<LoopRef>(module, "Loop").def("__repr__", [](const LoopRef& self) {
    return fmt::format("<loop {}>", self.var ? self.var.name() : "none");
  });
  nb::class_<Sample>(module, "Sample")
      .def("__repr__", [](const Sample& self) { return to_string(self.value); })
      .def_prop_ro("value", [](const Sample& self) { return self.value.as_int(); });
  nb::class_<IndexMap>(module, "IndexMap")
      .def(nb::new_([](const std::vector<Var>& inputs, const nb::sequence& outputs) {
        return index_map(inputs, outputs);
      }));

  nb::class_<Schedule>(module, "Schedule")
      .def(nb::new_([](const Module& program, std::uint64_t seed, const ProofOptions& options, bool checked) {
        Schedule schedule(program, seed);
        if (!options.function.empty()) schedule.work_on(options.function);
        for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
        if (checked) check_every_step(schedule, options);
        return schedule;
      }))
      .def_static("primitives", &Schedule::primitives)
      .def("copy", [](const Schedule& self) { return self; })
      .def("module", [](const Schedule& self) { return self.module(); })
      .def("work_on", [](Schedule& self, const std::string& name) { self.work_on(name); })
      .def("seed", &Schedule::seed)
      .def("trace", [](const Schedule& self, bool older) { return print_trace(self, to_dialect(older)); })
      .def("extent",
           [](const Schedule& self, const LoopRef& loop) { return self.get(loop).as<For>()->extent; })
      .def("apply", apply)
      .def("apply_script",
           [](Schedule& self, const Text& text) {
             return attempt(self, [&](Schedule& copy) { apply_script(copy, text.source); });
           })
      .def("warnings_from",
           [](const Schedule& self, std::size_t first_step) {
             std::vector<std::string> warnings;
             for (std::size_t i = first_step; i < self.steps().size(); ++i)
               warnings.insert(warnings.end(), self.steps()[i].warnings.begin(),
                               self.steps()[i].warnings.end());
             return warnings;
           })
      .def("step_count", [](const Schedule& self) { return self.steps().size(); });
}

}  // namespace tirproof::detail::bindings
