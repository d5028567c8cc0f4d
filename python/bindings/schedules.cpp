// Schedules: every primitive goes through `Schedule::apply`.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "harness/measure/data.h"
#include "ir/core/signature.h"
#include "python/bindings/bindings.h"
#include "python/bindings/schedules.h"
#include "schedule/trace.h"

namespace tirproof::detail::bindings {
namespace {

/// Far more than any primitive takes. A list may hold itself, and an iterator may never end.
constexpr int kMaxNesting = 32;
constexpr std::size_t kMaxItems = 1'000'000;

Value to_value(nb::handle object, int depth = 0);

Value::Dict to_dict(const nb::dict& dict, int depth = 0) {
  Value::Dict items;
  for (const auto [key, item] : dict)
    items.emplace_back(nb::cast<std::string>(nb::str(key)), to_value(item, depth + 1));
  return items;
}

template <typename... Kinds>
std::optional<Value> as_one_of(nb::handle object) {
  std::optional<Value> value;
  ((nb::isinstance<Kinds>(object) ? void(value.emplace(nb::cast<Kinds>(object))) : void()), ...);
  return value;
}

Value to_value(nb::handle object, int depth) {
  if (depth > kMaxNesting)
    throw InputError(fmt::format("an argument nests past the limit of {} levels", kMaxNesting));
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::dict>(object)) return to_dict(nb::borrow<nb::dict>(object), depth);
  if (auto value = as_one_of<Expr, BlockRef, LoopRef, Sample, IndexMap>(object)) return std::move(*value);
  if (nb::hasattr(object, "__iter__")) {
    Value::List items;
    for (const nb::handle item : object) {
      if (items.size() == kMaxItems)
        throw InputError(fmt::format("an argument is past the limit of {} items", kMaxItems));
      items.push_back(to_value(item, depth + 1));
    }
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

// Works on a copy, so that a refused or interrupted change leaves the schedule as it was. Gives the change's
// result, or the proof of a step that is refused, which Python raises.
nb::object attempt(HeldSchedule& schedule, std::function<Value(Schedule&)> change) {
  try {
    auto [changed, result] =
        interruptibly([copy = schedule, change = std::move(change)](const std::stop_token& stop) mutable {
          copy.set_check([checker = copy.checker, stop](const Step& step) {
            if (stop.stop_requested()) throw Unsupported("the call was interrupted");
            if (checker) checker->check(step, stop);
          });
          Value made = change(copy);
          return std::pair(std::move(copy), std::move(made));
        });
    schedule = std::move(changed);
    return to_python(result);
  } catch (const RefusedStep& refused) {
    return nb::cast(Proof(refused.proof()));
  }
}

nb::object apply(HeldSchedule& schedule, const std::string& primitive, nb::handle positional,
                 const nb::dict& keywords) {
  return attempt(schedule,
                 [primitive, arguments = to_value(positional), named = to_dict(keywords)](Schedule& copy) {
                   return copy.apply(primitive, arguments.get<Value::List>(), named);
                 });
}

IndexMap index_map(const std::vector<Var>& inputs, const nb::sequence& outputs) {
  IndexMap map{inputs};
  for (const nb::handle output : outputs) map.outputs.push_back(to_expr(output));
  return map;
}

// The parts of a loop and of a block, which _nodes.py names.

nb::object attribute_parts(const Attribute& attribute) {
  if (attribute.kind == Attribute::Kind::Scalar) {
    const Expr& scalar = attribute.scalar;
    if (!scalar) return nb::none();
    if (scalar.op() == Op::String) return to_str(scalar.name());
    if (scalar.op() == Op::Float) return nb::float_(scalar.float_value());
    return scalar.as_int() ? nb::cast(scalar.int_value()) : nb::cast(scalar);
  }
  nb::list items;
  for (const Attribute& item : attribute.items) items.append(attribute_parts(item));
  if (attribute.kind == Attribute::Kind::List) return items;
  nb::dict named;
  for (std::size_t i = 0; i < attribute.keys.size(); ++i) named[to_str(attribute.keys[i])] = items[i];
  return named;
}

nb::dict annotation_parts(const Attributes& annotations) {
  nb::dict named;
  for (const auto& [key, value] : annotations) named[to_str(key)] = attribute_parts(value);
  return named;
}

nb::list region_parts(const std::vector<Region>& regions) {
  nb::list parts;
  for (const auto& [buffer, ranges] : regions) {
    std::vector<std::pair<Expr, Expr>> bounds;
    for (const Range& range : ranges) bounds.emplace_back(range.min, range.extent);
    parts.append(nb::make_tuple<nb::rv_policy::copy>(to_str(buffer->name), buffer->shape,
                                                     to_string(buffer->type), buffer->scope, bounds));
  }
  return parts;
}

/// The shape and the elements of an argument, as the scheduled function takes it.
std::pair<Shape, nb::bytes> lay_out(const HeldSchedule& schedule, const std::string& name,
                                    const std::string& dtype, const Shape& shape, const nb::bytes& elements) {
  const Function& now = schedule.function();
  const auto param = std::ranges::find(now.params, name, &Param::name);
  if (param == now.params.end() || !param->buffer)
    throw InputError(fmt::format("{} has no buffer parameter called {}", now.name, name));
  const auto position = static_cast<std::size_t>(param - now.params.begin());
  std::vector<Step> steps;
  for (const Step& step : schedule.steps())
    if (step.function == now.name && step.layout && step.layout->param == position) steps.push_back(step);

  Arguments arguments(now.params.size());
  Tensor& given = arguments[position] = Tensor(to_type(dtype), shape);
  std::memcpy(given.data(), elements.data(), std::min(given.byte_size(), elements.size()));
  std::vector<std::optional<ArgumentShape>> shapes(now.params.size());
  shapes[position] = ArgumentShape::of(given);
  const Function& before = steps.empty() ? now : steps[0].before;
  const Sizes sizes = fit_sizes(before, shapes);
  const Tensor result = std::move(bench::laid_out(std::move(arguments), steps, sizes)[position]);
  return {result.shape(), nb::bytes(result.data(), result.byte_size())};
}

nb::tuple loop_parts(const HeldSchedule& schedule, const LoopRef& ref) {
  const Stmt stmt = schedule.get(ref);
  const For& loop = *stmt.as<For>();
  return nb::make_tuple<nb::rv_policy::copy>(loop.var, loop.min, loop.extent, static_cast<int>(loop.kind),
                                             loop.thread, annotation_parts(loop.annotations));
}

nb::tuple block_parts(const HeldSchedule& schedule, const BlockRef& ref) {
  const Stmt stmt = schedule.get(ref);
  const Block& block = *stmt.as<Block>();
  nb::list axes;
  for (const Axis& axis : block.axes) {
    const int iter_type = axis.kind == AxisKind::Spatial  ? 0
                          : axis.kind == AxisKind::Reduce ? 2
                          : axis.kind == AxisKind::Scan   ? 3
                                                          : 4;
    axes.append(nb::make_tuple<nb::rv_policy::copy>(axis.var, std::pair(axis.domain.min, axis.domain.extent),
                                                    iter_type));
  }
  return nb::make_tuple(to_str(block.name), axes, region_parts(block.reads), region_parts(block.writes),
                        static_cast<bool>(block.init), annotation_parts(block.annotations));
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
      .def("expr", [](const Sample& self) { return self.value; })
      .def_prop_ro("value", [](const Sample& self) { return self.value.as_int(); });
  nb::class_<IndexMap>(module, "IndexMap")
      .def(nb::new_([](const std::vector<Var>& inputs, const nb::sequence& outputs) {
        return index_map(inputs, outputs);
      }));

  nb::class_<HeldSchedule>(module, "Schedule")
      .def(nb::new_([](const Module& program, std::uint64_t seed, const ProofOptions& options, bool checked) {
        HeldSchedule schedule{Schedule(program, seed)};
        if (!options.function.empty()) schedule.work_on(options.function);
        for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
        if (checked) schedule.checker = std::make_shared<check::StepChecker>(schedule, options);
        return schedule;
      }))
      .def_static("primitives", &Schedule::primitives)
      .def("copy", [](const HeldSchedule& self) { return self; })
      .def("module", [](const HeldSchedule& self) { return self.module(); })
      .def("work_on", [](HeldSchedule& self, const std::string& name) { self.work_on(name); })
      .def("seed", [](HeldSchedule& self, std::uint64_t seed) { self.seed(seed); })
      .def("trace",
           [](const HeldSchedule& self, bool older) { return to_str(print_trace(self, to_dialect(older))); })
      .def("lay_out", lay_out)
      .def("loop_parts", loop_parts)
      .def("block_parts", block_parts)
      .def("apply", apply)
      .def("apply_script",
           [](HeldSchedule& self, const Text& text) {
             return attempt(self, [text](Schedule& copy) {
               apply_script(copy, text.source);
               return Value();
             });
           })
      .def("warnings_from",
           [](const HeldSchedule& self, std::size_t first_step) {
             std::vector<std::string> warnings;
             for (std::size_t i = first_step; i < self.steps().size(); ++i)
               warnings.insert(warnings.end(), self.steps()[i].warnings.begin(),
                               self.steps()[i].warnings.end());
             return warnings;
           })
      .def("step_count", [](const HeldSchedule& self) { return self.steps().size(); });
}

}  // namespace tirproof::detail::bindings
