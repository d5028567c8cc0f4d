// A script's entry point, its objects and its statements.
#include <fmt/ranges.h>

#include <algorithm>

#include "schedule/detail/json_value.h"
#include "schedule/detail/python_text.h"
#include "schedule/detail/script.h"
#include "schedule/trace.h"

namespace tirproof {

void apply_script(Schedule& schedule, const Source& source) {
  const std::string& text = source->text();
  const std::size_t start = text.find_first_not_of(" \t\n");
  const bool bracketed = start != std::string::npos && text[start] == '[';
  if (bracketed && (source->name().ends_with(".json") || detail::sched::is_json(text)))
    return apply_json(schedule, text, {source, 1, 1});
  detail::sched::Script(schedule, source).run();
}

namespace detail::sched {

using python::Kind;

namespace {

void collect_assigned(const python::Node& node, bool is_target, std::vector<std::string_view>& names) {
  if (node.is(Kind::Def) || node.is(Kind::Class) || (is_target && node.is(Kind::Name)))
    return names.push_back(node.text);
  const bool changes_object =
      node.is(Kind::Expression) && node[0].is(Kind::Call) && node[0][0].is(Kind::Attribute);
  if (changes_object && node[0][0][0].is(Kind::Name)) names.push_back(node[0][0][0].text);
  for (std::size_t i = 0; i < node.size(); ++i) {
    const bool first_is_target = node.is(Kind::For) || node.is(Kind::AugAssign) || node.is(Kind::AnnAssign);
    const bool target = node.is(Kind::Assign) ? i + 1 < node.size() : first_is_target && i == 0;
    collect_assigned(node[i], target || (is_target && (i == 0 || !node.is(Kind::Subscript))), names);
  }
}

// Whether control may leave the statement by another way than its end.
bool holds_jump(const python::Node& node, bool in_loop = false) {
  if (node.is(Kind::Return) || (!in_loop && (node.is(Kind::Break) || node.is(Kind::Continue)))) return true;
  in_loop = in_loop || node.is(Kind::For) || node.is(Kind::While);
  return !node.is(Kind::Def) &&
         std::ranges::any_of(node, [&](const python::Node& child) { return holds_jump(child, in_loop); });
}

}  // namespace

Object Object::of(const Value& value) {
  const auto* values = value.as<Value::List>();
  if (values == nullptr) return {value};
  std::vector<Object> items;
  for (const Value& item : *values) items.push_back(of(item));
  return list(std::move(items));
}

Object Object::list(std::vector<Object> items) {
  return {Items{std::make_shared<std::vector<Object>>(std::move(items))}};
}

Object Object::dict() { return {Entries{*list({}).as<Items>(), *list({}).as<Items>()}}; }

std::optional<std::int64_t> Object::integer() const {
  const auto* value = as<Value>();
  if (value == nullptr) return std::nullopt;
  if (const auto* number = value->as<std::int64_t>()) return *number;
  if (const auto* flag = value->as<bool>()) return *flag ? 1 : 0;
  if (const auto* sample = value->as<Sample>()) return sample->value.as_int();
  return value->as<Expr>() != nullptr ? value->get<Expr>().as_int() : std::nullopt;
}

std::optional<double> Object::real() const {
  if (const auto number = integer()) return static_cast<double>(*number);
  const auto* number = as<Value>() != nullptr ? as<Value>()->as<double>() : nullptr;
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<std::string> Object::plain_text() const {
  if (text() != nullptr) return *text();
  const auto* number = as<Value>() != nullptr ? as<Value>()->as<std::int64_t>() : nullptr;
  return number != nullptr ? std::optional(std::to_string(*number)) : std::nullopt;
}

std::optional<bool> Object::truth() const {
  if (as<Entries>() != nullptr) return iterated().truth();
  if (as<Unknown>() != nullptr) return std::nullopt;
  if (const auto number = integer()) return *number != 0;
  if (items() != nullptr) return !items()->empty();
  if (text() != nullptr) return !text()->empty();
  const auto* value = as<Value>();
  if (value == nullptr) return true;
  if (value->as<Expr>() != nullptr) return std::nullopt;
  if (const auto* real = value->as<double>()) return *real != 0;

  return !value->is_none();
}

Script::Script(Schedule& schedule, const Source& source)
    : schedule_(schedule), tree_(python::SyntaxTree::of_file(source)), frames_(1) {
  frames_[0]["sch"] = {TheSchedule{}};
  frames_[0]["__name__"] = {Value("__main__")};
}

void Script::run() {
  execute(tree_.root());
  if (calls_ == 0) call_entry_point();
}

// A printed trace defines a function, and leaves the call to its reader.
void Script::call_entry_point() {
  std::vector<std::string_view> names;
  for (const auto& [name, object] : frames_[0]) {
    if (object.as<Callable>() == nullptr || !object.as<Callable>()->node->is(Kind::Def)) continue;
    const Node& def = *object.as<Callable>()->node;
    const auto required =
        std::ranges::count_if(def[1], [](const Node& it) { return !it[1] && it.integer == 0; });
    if (name == "apply_trace" || (required <= 1 && schedules(def[3]))) names.push_back(name);
  }
  if (std::ranges::count(names, "apply_trace") != 0) names = {"apply_trace"};
  const SourcePos start{tree_.source(), 1, 1};
  if (names.size() > 1)
    throw InputError(
        fmt::format("the file calls none of its schedules ({}); call one, or name it apply_trace",
                    fmt::join(names, ", ")),
        start);
  if (names.empty()) {
    if (made_schedule_) return;
    throw InputError(
        "there is no schedule here: expected calls such as `sch.split(...)`, or `def apply_trace(sch)`",
        start);
  }
  const Node& def = *find(names[0])->as<Callable>()->node;
  Arguments arguments;
  if (def[1].size() > 0 && !def[1][0][1]) arguments.positional.push_back({TheSchedule{}});
  call_function(def, def, arguments);
}

// Whether running it could take a step.
bool Script::schedules(const Node& node, int calls_to_follow) {
  spend(node);
  if (node.is(Kind::Call)) {
    const Node& callee = node[0];
    if (callee.is(Kind::Attribute) && callee[0].is(Kind::Name) && is_primitive(callee.text)) {
      // `np.split` is no step; a name that is not yet bound may be a schedule.
      const Object* owner = find(callee[0].text);
      if (owner == nullptr || owner->as<TheSchedule>() != nullptr) return true;
    }
    const Object* function = callee.is(Kind::Name) ? find(callee.text) : nullptr;
    if (function != nullptr && function->as<Callable>() != nullptr && calls_to_follow > 0 &&
        schedules(*function->as<Callable>()->node, calls_to_follow - 1))
      return true;
    const auto is_schedule = [&](const Node& argument) {
      const Object* object = argument.is(Kind::Name) ? find(argument.text) : nullptr;
      return object != nullptr && object->as<TheSchedule>() != nullptr;
    };
    if (!callee.is(Kind::Name, "print") && std::ranges::any_of(node.children(1), is_schedule)) return true;
  }
  return std::ranges::any_of(node, [&](const Node& child) { return schedules(child, calls_to_follow); });
}

const Object* Script::find(std::string_view name) const {
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    if (const auto found = frame->find(name); found != frame->end()) return &found->second;
  }
  return nullptr;
}

void Script::spend(const Node& node, std::size_t work) {
  constexpr std::size_t kMostWork = 2'000'000;
  // A long file may take longer, but only in step with its length.
  if (work > kMostWork || (work_ += work) > kMostWork + tree_.source()->text().size())
    tree_.fail(node, fmt::format("the script takes more than {} operations", kMostWork));
}

void Script::fail(const Node& user, const Object& unknown) const {
  const auto* why = unknown.as<Unknown>();
  if (why == nullptr) tree_.fail(user, "a step depends on this, and it cannot be worked out");
  if (why->node->line == user.line) tree_.fail(*why->node, why->reason);
  tree_.fail(user, fmt::format("this depends on line {}, where {}", why->node->line, why->reason));
}

Script::Flow Script::execute(const Node& statement) {
  spend(statement);
  switch (statement.kind) {
  case Kind::Suite:
    for (const Node& item : statement) {
      if (const Flow flow = execute(item); flow != Flow::Next) return flow;
    }
    break;
  case Kind::Expression: evaluate(statement[0]); break;
  case Kind::Assign: {
    const Object value = evaluate(statement.back());
    for (std::size_t i = 0; i + 1 < statement.size(); ++i) assign(statement[i], value);
    break;
  }
  case Kind::AugAssign: {
    const Object left = evaluate(statement[0]);
    const Object value = binary(statement, statement.text, left, evaluate(statement[1]));
    if (left.is_tuple()) {
      assign(statement[0], value.as_tuple());
    } else if (left.items() != nullptr && value.items() != nullptr) {
      *left.as<Items>()->list = *snapshot(statement, value).items();
    } else {
      assign(statement[0], value);
    }
    break;
  }
  case Kind::AnnAssign:
    if (statement[2]) assign(statement[0], evaluate(statement[2]));
    break;
  case Kind::If: {
    const Object condition = evaluate(statement[0]);
    if (!condition.truth()) return step_over(statement, condition);
    return execute(statement[*condition.truth() ? 1 : 2]);
  }
  case Kind::For: return execute_for(statement);
  case Kind::While: return execute_while(statement);
  case Kind::Return: returned_ = statement[0] ? evaluate(statement[0]) : Object{}; return Flow::Return;
  case Kind::Break: return Flow::Break;
  case Kind::Continue: return Flow::Continue;
  default: return execute_other(statement);
  }
  return Flow::Next;
}

Script::Flow Script::execute_other(const Node& statement) {
  const auto define_unknown = [&](std::string_view name, std::string_view how) {
    frames_.back()[std::string(name)] = {
        Unknown{fmt::format("`{}` is {}, and only this file's plain code is run", name, how), &statement}};
  };
  if (statement.is(Kind::Def) && statement[0].size() == 0) {
    frames_.back()[std::string(statement.text)] = {Callable{&statement}};
  } else if (statement.is(Kind::Def) || statement.is(Kind::Class)) {
    define_unknown(statement.text, statement.is(Kind::Def) ? "a decorated function" : "a class");
  } else if (statement.is(Kind::Import)) {
    for (const Node& alias : statement)
      define_unknown(alias[0] ? alias[0].text : alias.text.substr(0, alias.text.find('.')), "imported");
  } else if (statement.is(Kind::With)) {
    for (const Node& item : statement) {
      if (item.is(Kind::WithItem) && item[1]) assign(item[1], unsupported(item[0]));
    }
    return execute(statement.back());
  } else if (statement.is(Kind::OtherStatement)) {
    return step_over(
        statement, {Unknown{fmt::format("`{}` is not supported around a step", statement.text), &statement}});
  }
  return Flow::Next;
}

// Skips what cannot be run, unless the schedule may depend on it.
Script::Flow Script::step_over(const Node& statement, const Object& obstacle) {
  if (schedules(statement)) fail(statement, obstacle);
  const Object unknown = obstacle.as<Unknown>() != nullptr ? obstacle : unsupported(statement);
  std::vector<std::string_view> names;
  collect_assigned(statement, false, names);
  for (const std::string_view name : names) {
    const Object* old = find(name);
    if (old == nullptr || old->as<TheSchedule>() == nullptr) frames_.back()[std::string(name)] = unknown;
  }
  if (!holds_jump(statement)) return Flow::Next;
  // What would have run next is not known either.
  returned_ = unknown;
  return Flow::Lost;
}

Script::Flow Script::execute_for(const Node& loop) {
  // A long loop of checks is not worth running.
  constexpr std::size_t kMostIdleIterations = 64;
  const Object iterable = evaluate(loop[1]).iterated();
  if (iterable.items() == nullptr) return step_over(loop, iterable);
  if (iterable.items()->size() > kMostIdleIterations && !schedules(loop))
    return step_over(loop, unsupported(loop));
  for (std::size_t i = 0; i < iterable.items()->size(); ++i) {
    assign(loop[0], Object((*iterable.items())[i]));
    const Flow flow = execute(loop[2]);
    if (flow == Flow::Lost) return step_over(loop, Object(returned_));
    if (flow == Flow::Break || flow == Flow::Return) return flow == Flow::Break ? Flow::Next : flow;
  }
  return execute(loop[3]);
}

Script::Flow Script::execute_while(const Node& loop) {
  for (Object condition = evaluate(loop[0]); condition.truth() != false; condition = evaluate(loop[0])) {
    if (!condition.truth()) return step_over(loop, condition);
    const Flow flow = execute(loop[1]);
    if (flow == Flow::Lost) return step_over(loop, Object(returned_));
    if (flow == Flow::Break || flow == Flow::Return) return flow == Flow::Break ? Flow::Next : flow;
  }
  return execute(loop[2]);
}

void Script::assign(const Node& target, const Object& value) {
  if (target.is(Kind::Name)) {
    frames_.back().insert_or_assign(std::string(target.text), value);
  } else if (target.is(Kind::Tuple) || target.is(Kind::List)) {
    unpack(target, value);
  } else if (target.is(Kind::Starred)) {
    assign(target[0], value);
  } else if (target.is(Kind::Subscript)) {
    const Object owner = evaluate(target[0]);
    const Object key = evaluate(target[1]);
    if (owner.as<Entries>() != nullptr) return set_entry(target, owner, key, value);
    const auto index = key.integer();
    const std::int64_t size = owner.items() != nullptr ? std::ssize(*owner.items()) : 0;
    if (index && *index >= -size && *index < size) {
      (*owner.as<Items>()->list)[static_cast<std::size_t>(*index < 0 ? *index + size : *index)] =
          snapshot(target, value);
    } else {
      // Its other names must not keep the old items.
      if (owner.items() != nullptr) std::ranges::fill(*owner.as<Items>()->list, unsupported(target));
      assign(target[0], unsupported(target));
    }
  }
}

void Script::unpack(const Node& targets, const Object& value) {
  if (value.as<Unknown>() != nullptr) {
    for (const Node& target : targets) assign(target, value);
    return;
  }
  if (value.items() == nullptr) tree_.fail(targets, "this unpacks a single value; drop the comma");
  const std::vector<Object> items = *value.items();
  spend(targets, items.size());
  const bool starred = std::ranges::count(targets, Kind::Starred, &Node::kind) == 1;
  if (starred ? items.size() + 1 < targets.size() : items.size() != targets.size()) {
    tree_.fail(targets, fmt::format("{} names cannot take these {} values: {}", targets.size(), items.size(),
                                    to_python(to_value(targets, value))));
  }
  auto next = items.begin();
  for (const Node& target : targets) {
    const auto count = starred && target.is(Kind::Starred)
                           ? static_cast<std::ptrdiff_t>(items.size() + 1 - targets.size())
                           : -1;
    assign(target, count < 0 ? *next : Object::list({next, next + count}));
    next += count < 0 ? 1 : count;
  }
}

}  // namespace detail::sched
}  // namespace tirproof
