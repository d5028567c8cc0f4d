#include "schedule/detail/traces/script_te.h"

#include <algorithm>

#include "ir/core/literals.h"
#include "schedule/detail/traces/script_reader.h"

namespace tirproof::detail::sched {
namespace {

using tvmscript::Is;

std::vector<Expr> extents_in(const Object& shape) {
  if (shape.as_list().size() > python::kMaxNesting) throw Unsupported("a tensor of so many dimensions");
  std::vector<Expr> extents;
  for (const Object& extent : shape.as_list()) {
    const Expr& expr = extents.emplace_back(to_expr(extent));
    if (!is_integer(expr.type()) || expr.as_int().value_or(1) < 1) throw Unsupported("such an extent");
  }
  return extents;
}

std::string name_or(const Object& name, const std::string& fallback) {
  return name ? to_text(name) : fallback;
}

}  // namespace

const te::ReduceAxis* TensorExpressions::axis_of(const Object& value) const {
  evaluator_.spend(axes_.size() / 16);
  const auto found =
      std::ranges::find_if(axes_, [&](const Var& axis) { return value.expr && axis.same_as(value.expr); });
  return found != axes_.end() ? &*found : nullptr;
}

std::optional<Object> TensorExpressions::reduction(const Invocation& call) const {
  // `te.max(a, b)` is a reduction only if `b` is an axis.
  const bool has_axis =
      call.args.size() == 2 && (call.args[1].is(Is::Tuple) || axis_of(call.args[1]) != nullptr);
  if (!has_axis &&
      std::ranges::count(call.keywords, "axis", [](const auto& entry) { return entry.first; }) == 0)
    return std::nullopt;
  const auto args = call.match({"expr", "axis"}, 2);
  std::vector<te::ReduceAxis> axes;
  for (const Object& axis : args[1].as_list()) {
    if (axis_of(axis) == nullptr) throw Unsupported("a reduction over what is no te.reduce_axis");
    axes.push_back(*axis_of(axis));
  }
  const auto reduce = call.name == "T.sum" ? te::sum : call.name == "T.max" ? te::max : te::min;
  return object_of("a reduction", reduce(to_expr(args[0]), std::move(axes), {}));
}

Object TensorExpressions::compute(const Invocation& call) {
  const auto args = call.match({"shape", "fcompute", "name", "tag"}, 2);
  if (!args[1].is(Is::Function)) throw Unsupported("a tensor whose function is not of this file");
  const std::vector<Expr> shape = extents_in(args[0]);
  const python::Node& parameters = args[1].node->parameters();
  std::vector<std::string> names;
  if (parameters.size() == shape.size() && std::ranges::none_of(parameters, &python::Node::gathers)) {
    for (const python::Node& parameter : parameters) names.emplace_back(parameter.text);
  }
  const auto element = [&](const std::vector<Var>& indices) -> te::Element {
    Invocation at;
    for (const Var& index : indices) at.args.push_back(Object::of(index));
    const Object value = evaluator_.call_function(args[1], at);
    if (value.is(Is::Unknown) && !value.text.empty()) throw Unsupported(value.text);
    return held<te::Element>(value) != nullptr ? *held<te::Element>(value) : te::Element(to_expr(value));
  };
  return Object::of(te::compute(shape, element, name_or(args[2], "compute"), names).buffer());
}

std::optional<Object> TensorExpressions::call(const Invocation& call) {
  if (call.name == "T.sum" || call.name == "T.max" || call.name == "T.min") return reduction(call);
  if (call.name == "T.compute") return compute(call);
  if (call.name == "T.placeholder") {
    const auto args = call.match({"shape", "dtype", "name"}, 1);
    const Type type = args[1] ? to_type(args[1]) : Type::Float32;
    if (type < Type::Bool) throw Unsupported("a tensor of pointers");
    return Object::of(te::placeholder(extents_in(args[0]), type, name_or(args[2], "placeholder")).buffer());
  }
  if (call.name != "T.reduce_axis") return std::nullopt;
  const auto args = call.match({"dom", "name"}, 1);
  const auto ends = args[0].items();
  if (ends.size() != 2) throw Unsupported("an axis that is not given as (begin, end)");
  return Object::of(
      axes_.emplace_back(te::reduce_axis(to_expr(ends[0]), to_expr(ends[1]), name_or(args[1], "rv"))));
}

Function TensorExpressions::create_prim_func(const Invocation& call) {
  const auto args = call.match({"ops"}, 1);
  std::vector<te::Tensor> tensors;
  for (const Object& tensor : args[0].as_list()) {
    if (tensor.is(Is::Unknown) && !tensor.text.empty()) throw Unsupported(tensor.text);
    if (!tensor.is(Is::Buffer) || tensor.buffer->name.empty())
      throw Unsupported("a parameter that is no tensor of this file");
    tensors.emplace_back(tensor.buffer);
  }
  Function function = te::create_prim_func(tensors);
  function.body = fold_literals(function.body);
  return function;
}

}  // namespace tirproof::detail::sched
