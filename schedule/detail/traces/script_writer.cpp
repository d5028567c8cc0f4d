#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/formats/python/lexer.h"
#include "schedule/script.h"
#include "schedule/steps/python_text.h"

namespace tirproof {
namespace {

using detail::sched::identity_of;

void append_references(const Value& value, Value::List& found) {
  if (const auto* list = value.as<Value::List>()) {
    for (const Value& item : *list) append_references(item, found);
  } else if (identity_of(value) != nullptr) {
    found.push_back(value);
  }
}

Value::List references_in(const Value& value) {
  Value::List found;
  append_references(value, found);
  return found;
}

class ScriptWriter {
public:
  explicit ScriptWriter(const Schedule& schedule) : schedule_(schedule), trace_(schedule.trace()) {}

  std::string write() {
    const std::map<std::size_t, Identities> lines = needed_lines();
    // A file that names no schedule at all is taken for a mistake.
    if (lines.empty()) return "def apply_trace(sch):\n    pass\n";
    std::string text;
    if (schedule_.module().functions.size() > 1)
      text = fmt::format("sch.work_on({})\n", detail::sched::to_python(schedule_.function().name));
    bool after_step = false;
    for (const auto& [at, defined] : lines) {
      if (std::exchange(after_step, !is_query(at)) && is_query(at)) text += '\n';
      const std::string made = call(trace_[at]);
      text += targets(at, defined) + made + '\n';
    }
    return text;
  }

private:
  using Identities = std::unordered_set<const void*>;

  bool is_query(std::size_t at) const { return trace_[at].primitive.starts_with("get_"); }

  // With the results that each must name. A reference is given by the last query before its first use.
  std::map<std::size_t, Identities> needed_lines() {
    std::unordered_map<const void*, std::size_t> first_step;
    for (std::size_t at = 0; at < trace_.size(); ++at) {
      if (is_query(at)) continue;
      for (const Value& reference : references_in(Value::List{trace_[at].arguments, trace_[at].result}))
        first_step.emplace(identity_of(reference), at);
    }
    std::map<std::size_t, Identities> lines;
    Identities needed;
    for (std::size_t at = trace_.size(); at-- > 0;) {
      Identities defined;
      for (const Value& reference : references_in(trace_[at].result)) {
        const void* identity = identity_of(reference);
        const bool known = is_query(at) && first_step.contains(identity) && first_step[identity] < at;
        if (!known && needed.erase(identity) != 0) defined.insert(identity);
      }
      if (is_query(at) && defined.empty()) continue;
      lines[at] = std::move(defined);
      for (const Value& reference : references_in(trace_[at].arguments)) {
        needed.insert(identity_of(reference));
        last_use_.emplace(identity_of(reference), at);
      }
    }
    return lines;
  }

  std::string call(const Instruction& instruction) const {
    const auto& primitive = detail::sched::primitive_named(instruction.primitive);
    std::vector<Value> arguments = instruction.arguments;
    if (instruction.primitive == "get_sblock" && schedule_.module().functions.size() == 1)
      arguments[1] = Value();
    const auto name_of = [&](const Value& reference) {
      const auto found = names_.find(identity_of(reference));
      return found != names_.end() ? found->second : detail::sched::own_name(reference);
    };
    std::string text = arguments_to_python(primitive, arguments, name_of, detail::sched::Defaults::Omit);
    if (!primitive.parameters.empty() &&
        text.starts_with(fmt::format("{}=", primitive.parameters[0].keyword)))
      text.erase(0, primitive.parameters[0].keyword.size() + 1);
    return fmt::format("sch.{}({})", instruction.primitive, text);
  }

  std::string targets(std::size_t at, const Identities& defined) {
    if (defined.empty()) return "";
    std::vector<std::string> names;
    for (const Value& reference : references_in(trace_[at].result))
      names.push_back(defined.contains(identity_of(reference)) ? name(reference, at) : "_");
    const bool unpacks_one = names.size() == 1 && trace_[at].result.as<Value::List>() != nullptr;
    return fmt::format(fmt::runtime(unpacks_one ? "({},) = " : "{} = "), fmt::join(names, ", "));
  }

  // A name is taken again once its holder has had its last use.
  std::string name(const Value& reference, std::size_t at) {
    const void* identity = identity_of(reference);
    std::string wanted = reference.as<BlockRef>() != nullptr  ? reference.get<BlockRef>().name
                         : reference.as<LoopRef>() != nullptr ? reference.get<LoopRef>().var.name()
                                                              : "v";
    wanted = detail::python::to_identifier(wanted);
    const auto is_taken = [&](const std::string& name) {
      const auto holder = holders_.find(name);
      return name == "sch" || name == "T" || name == "_" || name == "float" ||
             (holder != holders_.end() && holder->second != identity && last_use_.at(holder->second) > at);
    };
    std::string name = wanted;
    for (int copy = 2; is_taken(name); ++copy) name = fmt::format("{}_{}", wanted, copy);
    holders_[name] = identity;
    return names_[identity] = name;
  }

  const Schedule& schedule_;
  const std::vector<Instruction>& trace_;
  std::unordered_map<const void*, std::size_t> last_use_;
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<std::string, const void*> holders_;
};

}  // namespace

std::string print_script(const Schedule& schedule) { return ScriptWriter(schedule).write(); }

}  // namespace tirproof
