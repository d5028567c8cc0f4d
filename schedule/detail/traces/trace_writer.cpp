// Traces as TVM's Python text and as its JSON.
#include <fmt/ranges.h>

#include <unordered_map>

#include "ir/formats/tvm_json.h"
#include "schedule/steps/json_value.h"
#include "schedule/steps/python_text.h"
#include "schedule/trace.h"

namespace tirproof {

using namespace detail::sched;

namespace {

// b0, l1, v2...: a reference goes by the name that it was given last.
class Names {
public:
  std::string operator()(const Value& reference) const {
    const auto found = names_.find(identity_of(reference));
    return found != names_.end() ? found->second : own_name(reference);
  }

  bool knows(const Value& reference) const { return names_.contains(identity_of(reference)); }

  std::vector<std::string> define(const Value& result) {
    std::vector<std::string> defined;
    const auto* list = result.as<Value::List>();
    for (const Value& item : list != nullptr ? *list : Value::List(result.is_none() ? 0 : 1, result)) {
      const char prefix = item.as<BlockRef>() != nullptr ? 'b' : item.as<LoopRef>() != nullptr ? 'l' : 'v';
      defined.push_back(names_[identity_of(item)] = fmt::format("{}{}", prefix, count_++));
    }
    return defined;
  }

private:
  std::unordered_map<const void*, std::string> names_;
  int count_ = 0;
};

Value constant_json(const Expr& expr) {
  if (!expr) return "None";
  if (expr.op() == Op::Int) return expr.int_value();
  if (expr.op() == Op::Float) return expr.float_value();
  refuse("`{}` is no constant, so a JSON trace cannot hold it; print the trace as Python", to_string(expr));
}

Value argument_json(const Value& value, Slot slot, const Names& names, Dialect dialect) {
  if (const auto* list = value.as<Value::List>()) {
    Value::List items;
    for (const Value& item : *list) items.push_back(argument_json(item, slot, names, dialect));
    return items;
  }
  if (const auto* dict = value.as<Value::Dict>()) {
    Value::Dict entries;
    for (const auto& [key, item] : *dict)
      entries.emplace_back(key, argument_json(item, slot, names, dialect));
    return entries;
  }
  if (const auto* map = value.as<IndexMap>()) return print_tvm_index_map(*map, dialect);
  if (const auto* expr = value.as<Expr>()) return constant_json(*expr);
  if (const auto* flag = value.as<bool>()) return *flag ? 1 : 0;
  if (const auto* sample = value.as<Sample>(); sample != nullptr && !names.knows(value))
    return constant_json(sample->value);
  if (identity_of(value) != nullptr) return names(value);
  if (slot != Slot::Input) return value;
  if (const auto* text = value.as<std::string>()) return '"' + *text + '"';
  return value.is_none() ? "None" : value;
}

}  // namespace

std::string print_trace(const Schedule& schedule, Dialect dialect) {
  const bool current = dialect == Dialect::Current;
  std::string text = fmt::format("# from tvm import {0}\ndef apply_trace(sch: {0}.Schedule) -> None:\n",
                                 current ? "s_tir" : "tir");
  Names names;
  for (const Instruction& instruction : schedule.trace()) {
    const std::string arguments = arguments_to_python(primitive_named(instruction.primitive),
                                                      instruction.arguments, std::ref(names), Defaults::Show);
    const std::vector<std::string> results = names.define(instruction.result);
    const bool unpacks_one = results.size() == 1 && instruction.result.as<Value::List>() != nullptr;
    const std::string targets =
        results.empty() ? "" : fmt::format("{}{} = ", fmt::join(results, ", "), unpacks_one ? "," : "");
    const bool renamed = !current && instruction.primitive == "get_sblock";
    text +=
        fmt::format("  {}sch.{}({})\n", targets, renamed ? "get_block" : instruction.primitive, arguments);
  }
  return schedule.trace().empty() ? text + "  pass\n" : text;
}

std::string print_trace_json(const Schedule& schedule, Dialect dialect) {
  Names names;
  Value::List instructions;
  Value::List decisions;
  for (const Instruction& instruction : schedule.trace()) {
    const Primitive& primitive = primitive_named(instruction.primitive);
    Value::List inputs;
    Value::List attributes;
    for (std::size_t i = 0; i < instruction.arguments.size(); ++i) {
      const Parameter& parameter = primitive.parameters[i];
      const Value value = argument_json(instruction.arguments[i], parameter.slot, names, dialect);
      if (parameter.slot == Slot::Decision) {
        decisions.emplace_back(Value::List{static_cast<std::int64_t>(instructions.size()), value});
      } else if (parameter.takes == Takes::Loops || parameter.takes == Takes::Factors) {
        inputs.insert(inputs.end(), value.get<Value::List>().begin(), value.get<Value::List>().end());
      } else if (parameter.takes == Takes::Side) {
        inputs.emplace_back(instruction.arguments[i].get<std::string>() == "read" ? 0 : 1);
      } else if (parameter.takes == Takes::Buffer) {
        const auto& pair = instruction.arguments[i].get<Value::List>();
        attributes.insert(attributes.end(), {pair[1], pair[0].get<std::string>() == "read" ? 0 : 1});
      } else {
        (parameter.slot == Slot::Input ? inputs : attributes).push_back(value);
      }
    }
    const bool renamed = dialect != Dialect::Current && primitive.kind == "GetSBlock";
    instructions.emplace_back(Value::List{std::string(renamed ? "GetBlock" : primitive.kind), inputs,
                                          attributes, names.define(instruction.result)});
  }
  return print_json(Value::List{instructions, decisions});
}

}  // namespace tirproof
