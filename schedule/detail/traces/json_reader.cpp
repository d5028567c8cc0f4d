// Traces from TVM's JSON, in which an instruction is [kind, inputs, attributes, outputs].
#include <algorithm>
#include <map>
#include <typeinfo>
#include <utility>

#include "ir/formats/tvm_json.h"
#include "schedule/steps/json_value.h"
#include "schedule/steps/primitive.h"
#include "schedule/trace.h"

namespace tirproof {

using namespace detail::sched;

namespace {

using Variables = std::map<std::string, Value>;

const Value::List& list_in(const Value& value, std::string_view what, std::optional<std::size_t> size = {}) {
  const auto* list = value.as<Value::List>();
  if (list == nullptr || list->size() != size.value_or(list->size())) refuse("expected {}", what);
  return *list;
}

const Primitive& primitive_of_kind(const Value& kind) {
  const auto* name = kind.as<std::string>();
  if (name == nullptr) refuse("its kind must be a string");
  const auto& all = all_primitives();
  const auto found =
      std::ranges::find(all, *name == "GetBlock" ? "GetSBlock" : std::string_view(*name), &Primitive::kind);
  if (found == all.end()) refuse("there is no instruction of kind `{}`", *name);
  return *found;
}

IndexMap read_map(const std::string& json, const Variables& variables) {
  return read_tvm_index_map(json, [&](const std::string& name) {
    const auto found = variables.find(name);
    const auto* sample = found != variables.end() ? found->second.as<Sample>() : nullptr;
    return sample != nullptr ? sample->value : Expr();
  });
}

// A plain string names a variable, a literal has inner quotes, and an index map is JSON in a string.
Value read_input(const Value& input, const Variables& variables) {
  if (const auto* items = input.as<Value::List>()) {
    Value::List values;
    for (const Value& item : *items) values.push_back(read_input(item, variables));
    return values;
  }
  if (const auto* entries = input.as<Value::Dict>()) {
    Value::Dict values;
    for (const auto& [key, item] : *entries) values.emplace_back(key, read_input(item, variables));
    return values;
  }
  const auto* text = input.as<std::string>();
  if (text == nullptr) return input;
  if (text->size() >= 2 && text->front() == '"' && text->back() == '"')
    return text->substr(1, text->size() - 2);
  if (text->starts_with('{')) return read_map(*text, variables);
  const auto found = variables.find(*text);
  if (found == variables.end()) refuse("`{}` is not the output of an earlier instruction", *text);
  return found->second;
}

class InstructionReader {
public:
  InstructionReader(const Value::List& instruction, const Variables& variables)
      : variables_(variables),
        inputs_(read_input(list_in(instruction[1], "a list of inputs"), variables).get<Value::List>()),
        attributes_(list_in(instruction[2], "a list of attributes")) {}

  Value::List arguments(const Primitive& primitive, const Value& decision) {
    Value::List values;
    for (const Parameter& parameter : primitive.parameters) {
      if (parameter.takes == Takes::Loops) {
        values = std::exchange(inputs_, {});
      } else if (parameter.takes == Takes::Factors) {
        values.emplace_back(std::exchange(inputs_, {}));
      } else if (parameter.slot == Slot::Decision) {
        values.push_back(decision);
      } else {
        values.push_back(parameter.slot == Slot::Input ? take(inputs_, parameter) : attribute(parameter));
      }
    }
    if (!inputs_.empty() || !attributes_.empty()) refuse("it has too many inputs or attributes");
    return values;
  }

private:
  // Older versions lack the newer parameters.
  static Value take(Value::List& from, const Parameter& parameter) {
    if (from.empty() && !parameter.fallback) refuse("`{}` is missing", parameter.keyword);
    if (from.empty()) return *parameter.fallback;
    Value first = std::move(from.front());
    from.erase(from.begin());
    return first;
  }

  Value attribute(const Parameter& parameter) {
    Value value = take(attributes_, parameter);
    if (parameter.takes == Takes::Buffer) {
      const Value side = take(attributes_, parameter);
      const std::int64_t number = side.as<std::int64_t>() != nullptr ? side.get<std::int64_t>() : -1;
      if (number != 0 && number != 1) refuse("a buffer's side must be 0 for read or 1 for write");
      return Value::List{number == 0 ? "read" : "write", value};
    }
    const bool holds_map = parameter.takes == Takes::Map || parameter.takes == Takes::Anything;
    if (holds_map && value.as<std::string>() != nullptr)
      return read_map(value.get<std::string>(), variables_);
    return value;
  }

  const Variables& variables_;
  Value::List inputs_;
  Value::List attributes_;
};

void run_instruction(Schedule& schedule, const Value& json, const Value& decision, Variables& variables,
                     const SourcePos& pos) {
  const Value::List& instruction = list_in(json, "[kind, inputs, attributes, outputs]", 4);
  const Primitive& primitive = primitive_of_kind(instruction[0]);
  const Value::List& outputs = list_in(instruction[3], "a list of outputs");
  Value::List positional = InstructionReader(instruction, variables).arguments(primitive, decision);
  Value::Dict keywords;
  if (primitive.parameters.size() == 2 && primitive.parameters[0].takes == Takes::Loops) {
    keywords.emplace_back(primitive.parameters[1].keyword, positional.back());
    positional.pop_back();
  }
  const Value result = schedule.apply(primitive.name, std::move(positional), std::move(keywords), pos);
  const auto* list = result.as<Value::List>();
  const Value::List results = list != nullptr    ? *list
                              : result.is_none() ? Value::List()
                                                 : Value::List(1, result);
  // TVM lets a trace name fewer children than there are.
  if (outputs.size() > results.size() ||
      (outputs.size() < results.size() && primitive.name != "get_child_blocks"))
    refuse("{} gives {} results here, but the trace names {}", primitive.name, results.size(),
           outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].as<std::string>() == nullptr) refuse("an output must be a name");
    variables[outputs[i].get<std::string>()] = results[i];
  }
}

}  // namespace

void apply_json(Schedule& schedule, std::string_view json, const SourcePos& pos) {
  std::string place;
  try {
    const Value trace = parse_json(json);
    const Value::List& parts = list_in(trace, "a trace: [instructions, decisions]", 2);
    const Value::List& instructions = list_in(parts[0], "a list of instructions");
    if (instructions.size() > kMaxInstructions)
      refuse("the trace has more than {} instructions", kMaxInstructions);
    Value::List decisions(instructions.size());
    for (const Value& entry : list_in(parts[1], "a list of decisions")) {
      const Value::List& pair = list_in(entry, "a decision: [instruction, value]", 2);
      const auto* index = pair[0].as<std::int64_t>();
      if (index == nullptr || *index < 0 || *index >= std::ssize(decisions))
        refuse("a decision is for no instruction");
      decisions[static_cast<std::size_t>(*index)] = pair[1];
    }
    Variables variables = {{"None", Value()}};
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      place = fmt::format("instruction {}: ", i);
      run_instruction(schedule, instructions[i], decisions[i], variables, pos);
    }
  } catch (const InputError& error) {
    // Anything derived from it came from the schedule's check, and is not ours to reword.
    if (typeid(error) != typeid(InputError)) throw;
    throw InputError(place + error.cause(), pos);
  }
}

}  // namespace tirproof
