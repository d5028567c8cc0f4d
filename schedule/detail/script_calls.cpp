// A script's calls, of the schedule and of its own functions, and the way from its objects to Values.
#include <algorithm>

#include "ir/core/error.h"

#include "schedule/detail/access.h"
#include "schedule/detail/arguments.h"
#include "schedule/detail/python_text.h"
#include "schedule/detail/script.h"

namespace tirproof::detail::sched {

using python::Kind;

namespace {

// The number of indices that a step's index map takes, for a `lambda *indices`; 0 if the step is at fault.
std::size_t rank_of_map(const Schedule& schedule, std::string_view name, const Value::List& positional,
                        const Value::Dict& keywords) {
  try {
    const Primitive& primitive = primitive_named(name);
    Call call{.arguments = bind_arguments(primitive, positional, keywords)};
    const auto* given = call.arguments.at(0).as<BlockRef>();
    call.function = given != nullptr ? schedule.module().function(given->function) : schedule.function();
    convert_arguments(primitive, call, [&](const std::string& block) {
      return call.ref(find_block(call.function, block)).get<BlockRef>();
    });
    const Site site = call.site(0);
    return name == "transform_layout" ? region_at(site.block(), call.buffer_index(1)).buffer->rank()
                                      : site.block().axes.size();
  } catch (const InputError&) {
    return 0;
  }
}

}  // namespace

Script::Arguments Script::evaluate_arguments(const Node& call) {
  Arguments arguments;
  for (const Node& node : call.children(1)) {
    const bool wrapped = node.is(Kind::Keyword) || node.is(Kind::Starred) || node.is(Kind::DoubleStarred);
    const Object value = evaluate(wrapped ? node[0] : node);

    if (value.items() != nullptr) spend(node, value.items()->size());
    if (node.is(Kind::Keyword)) {
      arguments.keywords.emplace_back(node.text, value);
    } else if (node.is(Kind::Starred) && value.items() != nullptr) {
      arguments.positional.insert(arguments.positional.end(), value.items()->begin(), value.items()->end());
    } else if (const auto* dict = value.as<Entries>(); node.is(Kind::DoubleStarred) && dict != nullptr) {
      spend(node, dict->keys.list->size());
      for (std::size_t i = 0; i < dict->keys.list->size(); ++i)
        arguments.keywords.emplace_back((*dict->keys.list)[i].plain_text().value_or("?"),
                                        (*dict->values.list)[i]);
    } else {
      arguments.positional.push_back(wrapped && value.as<Unknown>() == nullptr ? unsupported(node) : value);
    }
  }
  return arguments;
}

Object Script::evaluate_call(const Node& call) {
  const Node& callee = call[0];
  const bool is_method = callee.is(Kind::Attribute);
  const Object target = evaluate(is_method ? callee[0] : callee);
  if (is_method && target.as<Unknown>() != nullptr &&
      is_one_of(python::dotted_name(callee[0]), {"T", "tir", "tirx", "tvm.tir", "tvm.tirx"}) &&
      callee.text != "Schedule" && !schedules(call))
    return read_tir(call);
  const Arguments arguments = evaluate_arguments(call);
  if (is_method && target.as<TheSchedule>() != nullptr) return call_schedule(call, arguments);
  if (is_method && target.as<Items>() != nullptr)
    return call_list_method(call, *target.as<Items>(), arguments);
  if (is_method && target.as<Entries>() != nullptr) return call_dict_method(call, target, arguments);
  if (is_method && target.text() != nullptr && callee.text == "format")
    return fill_in(call, *target.text(), {"{}"}, arguments.positional);
  if (!is_method && target.as<Callable>() != nullptr)
    return call_function(call, *target.as<Callable>()->node, arguments);
  if (callee.text == "Schedule") return make_schedule(call, arguments);
  // An inverse, if it is given, is worked out anyway.
  if (callee.text == "from_func" && !arguments.positional.empty()) return arguments.positional[0];
  if (is_method ? callee[0].is(Kind::Name, "math") : callee.is(Kind::Name) && find(callee.text) == nullptr) {
    if (auto result = call_builtin(call, arguments)) return *std::move(result);
  }

  // What follows is not run, so it must not be something that schedules.
  const auto is_schedule = [](const Object& it) { return it.as<TheSchedule>() != nullptr; };
  const bool gets_schedule =
      std::ranges::any_of(arguments.positional, is_schedule) ||
      std::ranges::any_of(arguments.keywords, [&](const auto& it) { return is_schedule(it.second); });
  if (gets_schedule && !is_one_of(callee.text, {"print", "isinstance", "type", "repr", "str"}))
    tree_.fail(call, fmt::format("`{}` is given the schedule, but is not a plain function of this file",
                                 callee.source));
  const auto is_reference = [](const Object& it) {
    return it.as<Value>() != nullptr && identity_of(*it.as<Value>()) != nullptr;
  };
  const bool looks_like_step =
      is_method &&
      (callee.text.starts_with("get_") || std::ranges::any_of(arguments.positional, is_reference) ||
       (callee[0].is(Kind::Name) && (callee[0].text.starts_with("sch") || find(callee[0].text) == nullptr)));
  if (looks_like_step && is_primitive(callee.text)) fail(call, target);
  for (const Object& argument : arguments.positional) {
    if (argument.as<Unknown>() != nullptr && target.as<Unknown>() == nullptr) return argument;
  }
  return unsupported(call);
}

std::pair<Value::List, Value::Dict> Script::to_values(const Node& call, const Arguments& arguments) {
  const std::string_view name = call[0].text;
  const auto convert = [&](const std::function<Value(const Node&)>& read_function) {
    const auto value_of = [&](const Object& argument) {
      const auto* function = argument.as<Callable>();
      return function != nullptr ? read_function(*function->node) : to_value(call, argument);
    };
    std::pair<Value::List, Value::Dict> values;
    for (const Object& argument : arguments.positional) values.first.push_back(value_of(argument));
    for (const auto& [keyword, argument] : arguments.keywords)
      values.second.emplace_back(keyword, value_of(argument));
    return values;
  };
  return convert([&](const Node& function) {
    if (name == "annotate_buffer_access") return read_ranges(function);
    std::size_t rank = 0;
    if (std::ranges::count(function[function.is(Kind::Def) ? 1 : 0], 1, &Node::integer) != 0 &&
        (name.starts_with("transform_") || name.starts_with("reindex_cache_"))) {
      const auto [positional, keywords] = convert([](const Node&) { return IndexMap{}; });
      rank = rank_of_map(schedule_, name, positional, keywords);
    }
    return to_value(call, read_tir(function, rank));
  });
}

Object Script::call_schedule(const Node& call, const Arguments& arguments) {
  const std::string_view name = call[0].text;
  if (is_one_of(name, {"show", "get_sref", "remove_rv", "fork_seed"})) return unsupported(call);
  if (name == "copy") tree_.fail(call, "this starts a second schedule; keep one to a file");
  auto [positional, keywords] = to_values(call, arguments);
  if (++calls_ > kMaxInstructions)
    tree_.fail(call, fmt::format("the script calls more than {} primitives", kMaxInstructions));
  // A step takes longer as the program grows. Measuring that takes as long, so it is done now and then.
  if (constexpr std::size_t kPeriod = 64; calls_ % kPeriod == 0 && !schedule_.steps().empty())
    visit(schedule_.steps().back().after.body, [&](const Stmt&) { spend(call, kPeriod * 2); });
  if (!is_one_of(name, {"get", "seed", "work_on"}))
    return Object::of(schedule_.apply(name, std::move(positional), std::move(keywords), tree_.pos(call)));

  if (positional.size() + keywords.size() != 1) tree_.fail(call, fmt::format("{} takes one argument", name));
  const Object only = Object::of(positional.empty() ? keywords[0].second : positional[0]);
  if (name == "get") return only.integer() ? Object{Value(*only.integer())} : only;
  if (name == "seed" && only.integer()) {
    schedule_.seed(static_cast<std::uint64_t>(*only.integer()));
    return {};
  }
  if (name == "seed" || only.text() == nullptr)
    tree_.fail(call, name == "seed" ? "seed takes an integer" : "work_on takes a function's name");
  try {
    schedule_.work_on(*only.text());
  } catch (const InputError& error) {
    tree_.fail(call, error.cause());
  }
  return {};
}

// The program comes from the caller, whatever the file names.
Object Script::make_schedule(const Node& call, const Arguments& arguments) {
  const auto* program = arguments.positional.empty() ? nullptr : arguments.positional[0].as<Unknown>();
  if (calls_ > 0 && (program == nullptr || !program->from_schedule))
    tree_.fail(call, "this starts a second schedule; keep one to a file, or go on with Schedule(sch.mod)");
  for (const auto& [keyword, value] : arguments.keywords) {
    if (keyword == "seed" && value.integer()) schedule_.seed(static_cast<std::uint64_t>(*value.integer()));
  }
  made_schedule_ = true;
  return {TheSchedule{}};
}

Object Script::call_function(const Node& call, const Node& function, const Arguments& arguments) {
  constexpr std::size_t kMostFrames = 24;
  if (frames_.size() > kMostFrames)
    tree_.fail(call, fmt::format("calls nest more than {} deep", kMostFrames));
  const bool is_def = function.is(Kind::Def);
  Frame frame;
  auto next = arguments.positional.begin();
  for (const Node& parameter : function[is_def ? 1 : 0]) {
    const auto keyword =
        std::ranges::find_if(arguments.keywords, [&](const auto& it) { return it.first == parameter.text; });
    Object& slot = frame[std::string(parameter.text)];
    if (parameter.integer == 1) {
      slot = snapshot(
          call, Object::list({std::exchange(next, arguments.positional.end()), arguments.positional.end()}));
    } else if (parameter.integer == 2) {
      slot = unsupported(parameter);
    } else if (next != arguments.positional.end()) {
      slot = *next++;
    } else if (keyword != arguments.keywords.end()) {
      slot = keyword->second;
    } else {
      slot = parameter[1] ? evaluate(parameter[1])
                          : Object{Unknown{fmt::format("`{}` is given no value", parameter.text), &call}};
    }
  }
  if (next != arguments.positional.end()) tree_.fail(call, "the function is given too many arguments");
  frames_.push_back(std::move(frame));
  Object result;
  if (!is_def) {
    result = evaluate(function[1]);
  } else if (const Flow flow = execute(function[3]); flow == Flow::Return || flow == Flow::Lost) {
    result = returned_;
    if (flow == Flow::Lost && schedules(function[3])) fail(call, result);
  }
  frames_.pop_back();
  return result;
}

python::Names Script::constants_in_scope(const Node& user) {
  python::Names names;
  for (const Frame& frame : frames_) {
    spend(user, frame.size() / 16);
    for (const auto& [name, object] : frame) {
      const auto* expr = object.as<Value>() != nullptr ? object.as<Value>()->as<Expr>() : nullptr;
      if (expr != nullptr || object.integer())
        names.values[name] = expr != nullptr ? *expr : Expr(*object.integer());
    }
  }
  return names;
}

// `lambda i, j: ((i - 1, i + 2), j)` -> `lambda i, j: (i - 1, i + 2, j, j + 1)`
Value Script::read_ranges(const Node& lambda) {
  if (!lambda.is(Kind::Lambda)) tree_.fail(lambda, "the ranges must be given by a lambda");
  python::Names names = constants_in_scope(lambda);
  IndexMap map;
  for (const Node& parameter : lambda[0])
    map.inputs.push_back(names.values[std::string(parameter.text)] = make_var(std::string(parameter.text)));
  for (const Node& range : python::items_of(lambda[1])) {
    const auto ends = python::items_of(range);
    if (ends.empty() || ends.size() > 2) tree_.fail(range, "a range is an index or a pair (start, end)");
    for (const Node& end : ends) map.outputs.push_back(python::read_expression(tree_, end, names));
    if (ends.size() == 1) map.outputs.push_back(map.outputs.back() + 1);
  }
  return map;
}

// A constant such as `T.float32(0)`, or a lambda as an index map.
Object Script::read_tir(const Node& node, std::size_t rank) {
  const python::Names names = constants_in_scope(node);
  try {
    if (node.is(Kind::Call)) return {Value(python::read_expression(tree_, node, names))};
    return {Value(python::read_lambda(tree_, node, names, std::vector(rank, Type::Int32)))};
  } catch (const Error& error) {
    return {Unknown{error.cause(), &node}};
  }
}

// A list inside a list is a copy, so that none holds itself, and the cost of its size is paid.
Object Script::snapshot(const Node& user, const Object& object, int depth) {
  constexpr int kMaxDepth = 32;
  spend(user, 1 + (object.text() != nullptr ? object.text()->size() / 16 : 0));
  if (const auto* dict = object.as<Entries>()) {
    return {Entries{*snapshot(user, {dict->keys}, depth).as<Items>(),
                    *snapshot(user, {dict->values}, depth).as<Items>()}};
  }
  if (object.items() == nullptr) return object;
  if (depth > kMaxDepth) tree_.fail(user, fmt::format("lists nest more than {} deep", kMaxDepth));
  std::vector<Object> items;
  for (const Object& item : *object.items()) items.push_back(snapshot(user, item, depth + 1));
  return Object::list(std::move(items));
}

Value Script::to_value(const Node& user, const Object& object) {
  spend(user);
  if (const auto* value = object.as<Value>()) return *value;
  if (const auto* function = object.as<Callable>()) return to_value(user, read_tir(*function->node));
  if (object.as<TheSchedule>() != nullptr) tree_.fail(user, "the schedule is no argument of a primitive");
  if (const auto* dict = object.as<Entries>()) {
    Value::Dict entries;
    for (const Object& key : *dict->keys.list) {
      if (key.text() == nullptr) fail(user, key);
      entries.emplace_back(*key.text(), to_value(user, (*dict->values.list)[entries.size()]));
    }
    return entries;
  }
  if (object.items() == nullptr) fail(user, object);
  Value::List items;
  for (const Object& item : *object.items()) items.push_back(to_value(user, item));
  return items;
}

}  // namespace tirproof::detail::sched
