// A script's steps, and what stands in their way.
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/formats/document.h"
#include "ir/formats/evaluator/expression.h"
#include "ir/formats/evaluator/operators.h"
#include "schedule/analysis/access.h"
#include "schedule/detail/intrinsics/standard.h"
#include "schedule/detail/traces/script_reader.h"
#include "schedule/steps/arguments.h"
#include "schedule/steps/json_value.h"
#include "schedule/steps/python_text.h"
#include "support/document.h"

namespace tirproof::detail::sched {
namespace {

using python::Kind;
using python::Node;
using tvmscript::Is;
using tvmscript::Use;

constexpr std::size_t kMostOperations = 2'000'000;

std::string_view opening_of(const Node& node) {
  constexpr std::size_t kMostShown = 60;
  return node.source.substr(0, std::min(node.source.find('\n'), kMostShown));
}

bool is_query(std::string_view member) {
  constexpr std::string_view kQueries[] = {"mod",  "trace",    "state",    "func_working_on",
                                           "show", "get_sref", "fork_seed"};
  return std::ranges::count(kQueries, member) > 0;
}

// The number of indices that a step's index map takes, for a `lambda *indices`; 0 if the step is at fault.
std::size_t rank_of_map(const Schedule& schedule, std::string_view name, const Value::List& positional,
                        const Value::Dict& keywords) {
  try {
    const Primitive& primitive = primitive_named(name);
    Call call{.arguments = bind_arguments(primitive, positional, keywords), .primitive = &primitive};
    const auto* given = call.arguments.front().as<BlockRef>();
    call.function = given != nullptr ? schedule.module().function(given->function) : schedule.function();
    convert_arguments(call, [&](const std::string& block) {
      return call.ref(find_block(call.function, block)).get<BlockRef>();
    });
    const Site site = call.subject();
    return name == "transform_layout" ? region_at(site.block(), call.buffer()).buffer->rank()
                                      : site.block().axes.size();
  } catch (const InputError&) {
    return 0;
  }
}

constexpr std::string_view kIntrinsicModules = ".tensor_intrin";

/// The last part of a symbol's path, if one of TVM's modules of intrinsics has it.
std::string_view exported_name(std::string_view path) {
  const bool is_exported = path.starts_with("T.") || path.starts_with("tvm.");
  return is_exported && path.find(kIntrinsicModules) != std::string_view::npos
             ? path.substr(path.rfind('.') + 1)
             : "";
}

}  // namespace

Object object_of(std::string description, std::any held) {
  Object object = Object::of({}, Is::Object);
  object.text = std::move(description);
  object.parts->object = std::move(held);
  return object;
}

Script::Script(const python::SyntaxTree& tree, const ScriptOptions& options)
    : ProgramEvaluator(tree, options.given, kMostOperations), options_(options) {
  predefine("__name__", Object::of_text("__main__"));
  for (const char* name : {"Schedule", "IndexMap", "s_tir", "exit", "quit"})
    predefine(name, Object::symbol(name));
}

Object Script::operation(std::string_view symbol, const Object& a, const Object& b) {
  if (held<Value>(a) == nullptr && held<Value>(b) == nullptr)
    return ProgramEvaluator::operation(symbol, a, b);
  // To TVM a sample is a variable, whose comparisons do not ask its value.
  const auto op = tvmscript::operation_of(symbol);
  const bool has_sample = (a.is(Is::Int) && a.parts) || (b.is(Is::Int) && b.parts);
  if (has_sample && a && b && (symbol.ends_with("in") || (op && is_comparison(*op))))
    throw Unsupported("comparing a sample; compare `sch.get(sample)`");
  Object result = ProgramEvaluator::operation(symbol, a, b);
  if (has_sample && result.is(Is::Int)) result.parts = object_of({}, Value(result.integer)).parts;
  return result;
}

// A notebook goes on after a cell that raises an exception, and so do the other schedules of any file.
bool Script::tolerates(const Error& error) const {
  return Evaluator::tolerates(error) &&
         (only_ == nullptr || dynamic_cast<const tvmscript::Raised*>(&error) == nullptr);
}

bool Script::must_run(const Node& loop) { return loop.is(Kind::While) || schedules(loop, false); }

void Script::refuse(const InputError& error) {
  if (only_ != nullptr) stop();
  throw InputError(error);
}

void Script::refuse(const Node& node, std::string cause) {
  refuse(InputError(std::move(cause), tree().pos(node)));
}

void Script::give_up(Draft* draft, const InputError& obstacle) {
  if (only_ != nullptr) refuse(obstacle);
  if (draft == nullptr) draft = &drafts_.emplace_back(Draft{{.pos = obstacle.pos()}});
  if (!draft->obstacle) draft->obstacle = obstacle;
  draft->is_used = true;
}

void Script::give_up_module(ScriptProgram& program, const Node& user) {
  // A Relax function names its own module, as in `cls = Module`.
  if (!program.is_module || program.obstacle || options_.program || reads_definition()) return;
  program.obstacle =
      InputError(fmt::format("`{}` may change the module in place, and cannot be followed", opening_of(user)),
                 tree().pos(user));
  if (program.owner != nullptr) give_up(program.owner, *program.obstacle);
}

// The passes that are written in Python, such as DLight's, assign to the module that they are given.
bool Script::applies_pass(const Node& user, const Object& module) const {
  const auto named = [&](const Node& name) { return name.is(Kind::Name) ? find(name.text) : nullptr; };
  return python::any_node(user, [&](const Node& call) {
    if (!call.is(Kind::Call)) return false;
    const Object* callee = named(call.callee());
    const bool is_made = call.callee().is(Kind::Call) || (callee != nullptr && callee->is(Is::Unknown));
    const Object* argument = named(call.only_argument());
    return is_made && (argument == nullptr ? &call == &user : argument->parts == module.parts);
  });
}

InputError Script::because(const Node& user, const Object& why) const {
  const Node& source = *why.node;
  if (const auto mistake = mistake_in_cell(tree(), source))
    return InputError("the schedule may depend on this code, which is not Python: " + mistake->cause(),
                      mistake->pos());
  if (source.is(Kind::Def) && !tvmscript::is_program(source)) {
    return InputError(
        fmt::format("this depends on an argument of `{}`; call it, or give the value with --size NAME=VALUE",
                    source.text),
        tree().pos(user));
  }
  const std::string_view text = opening_of(source);
  std::string_view cause = why.text;
  if (cause.ends_with(',')) cause.remove_suffix(1);
  const std::string reason = source.is(Kind::Name) && cause.starts_with('`')
                                 ? std::string(cause)
                                 : fmt::format("`{}` cannot be worked out without running Python{}{}", text,
                                               cause.empty() ? "" : ": ", cause);
  if (source.line == user.line) return InputError(reason, tree().pos(source));
  return InputError(fmt::format("this depends on {}, where {}", line_name(tree().pos(source)), reason),
                    tree().pos(user));
}

void Script::on_escape(const Object& value, Use use, const Node& user, const Object& why) {
  if (Draft* draft = use != Use::Show ? draft_of(value) : nullptr) {
    const bool is_argument = user.is(Kind::Call) && why.node->source.data() == user.source.data();
    give_up(
        draft,
        !is_argument
            ? because(user, why)
            : InputError(fmt::format("`{}` is given the schedule, but is not a plain function of this file",
                                     user.callee().source),
                         tree().pos(user)));
  }
  if (const auto* program = held<ProgramHandle>(value);
      program != nullptr && (use == Use::Whole || (use == Use::Read && applies_pass(user, value))))
    give_up_module(**program, user);
  if (use == Use::Whole && held<ProgramHandle>(value) != nullptr && user.is(Kind::Assign)) {
    // `sch.mod["main"] = other`
    const Node& target = user.target();
    const bool is_of_mod = target.is(Kind::Subscript) && target.value().is(Kind::Attribute, "mod");
    if (Draft* draft = is_of_mod ? draft_named(target.value().value()) : nullptr)
      give_up(draft, because(user, why));
  }
  // A class or a decorated function may make a schedule of its own, as a test does.
  const bool makes_one = value.is(Is::Symbol) && value.text.ends_with("Schedule") && use == Use::Whole;
  if (!makes_one || user.is(Kind::Def) || user.is(Kind::Class) || (only_ != nullptr && !user.is_statement()))
    return;
  if (reported_.emplace("", &user).second) give_up(nullptr, because(user, why));
}

bool Script::on_skipped_member(const Node& attribute, const Node* call, const Object* owner,
                               const Object& why) {
  const std::string_view name = attribute.text;
  if (Draft* draft = owner != nullptr ? draft_of(*owner) : nullptr) {
    if (name != "get" && !is_query(name)) give_up(draft, because(attribute, why));
    return true;
  }
  if (const auto* program = owner != nullptr ? held<ProgramHandle>(*owner) : nullptr) {
    // An IRModule's other members only read it.
    if (name.starts_with("update") || name.starts_with('_')) give_up_module(**program, attribute);
    return true;
  }
  const bool is_undefined =
      owner == nullptr ||
      (owner->is(Is::Unknown) && owner->node == &attribute.value() && attribute.value().is(Kind::Name));
  if (call == nullptr || !is_primitive(name) ||
      !(is_undefined || owner->is(Is::Unknown) || owner->is(Is::Symbol)))
    return false;
  // It may be a schedule that we never saw made.
  const auto is_reference = [&](const Node& argument) {
    const Object* value = argument.is(Kind::Name) ? find(argument.text) : nullptr;
    return value != nullptr && held<Value>(*value) != nullptr;
  };
  const bool may_be_step = (is_undefined && only_ != nullptr) || name.starts_with("get_") ||
                           attribute.value().text.starts_with("sch") ||
                           std::ranges::any_of(call->arguments(), is_reference);
  if (may_be_step && reported_.emplace(attribute.value().text, is_undefined ? nullptr : owner->node).second)
    give_up(nullptr, because(attribute, why));
  return false;
}

void Script::note_hidden_steps(const Node& call) {
  const Node& callee = call.callee();
  if (!callee.is(Kind::Attribute)) return;
  // nbconvert exports `%time step` as a call with the step in a string.
  const auto has_step = [&](const Node& code) {
    if (!code.is(Kind::String)) return false;
    try {
      const auto text = python::SyntaxTree::of_file(source_from_text(code.text));
      return schedules(text.root(), true) || schedules(text.root(), false);
    } catch (const tvmscript::LimitError&) {
      throw;
    } catch (const InputError&) {
      return code.text.find("sch.") != std::string_view::npos;
    }
  };
  const bool is_magic = callee.text.ends_with("magic") || callee.text == "run_cell";
  const bool replaces = callee.text == "replace" && callee.value().is(Kind::Attribute, "state");
  if (!replaces && !(is_magic && std::ranges::any_of(call.arguments(), has_step))) return;
  Draft* draft = replaces ? draft_named(callee.value().value()) : last_called_;
  if (draft != nullptr || !replaces) give_up(draft, because(call, {.node = &call}));
}

Draft* Script::draft_named(const Node& name) const {
  const Object* value = name.is(Kind::Name) ? find(name.text) : nullptr;
  return value != nullptr ? draft_of(*value) : nullptr;
}

Object Script::dispatch(const Node& node) {
  if (reads_definition()) return ProgramEvaluator::dispatch(node);
  if (node.is(Kind::Call)) {
    reached_.insert(&node);
    note_hidden_steps(node);
  }
  if (node.is(Kind::Name, "sch") && owner_of(node.text, &scope()) == nullptr && !programs_.empty())
    predefine(node.text, start(program_for(node), node));
  // What TVM's modules of intrinsics export is known without running them.
  if (node.is(Kind::Name) && has_unseen_names() && find(node.text) == nullptr && stars_intrinsics()) {
    if (const auto intrinsic = intrinsic_constant(node.text)) return Object::of_text(*intrinsic);
    if (warp_layout(node.text) || node.text.ends_with("_intrin_group"))
      return Object::symbol(fmt::format("T{}.{}", kIntrinsicModules, node.text));
  }
  Object value = ProgramEvaluator::dispatch(node);
  const auto intrinsic = value.is(Is::Symbol) ? intrinsic_constant(exported_name(value.text)) : std::nullopt;
  if (intrinsic) return Object::of_text(*intrinsic);
  return node.is(Kind::Name) ? as_program(node, std::move(value)) : value;
}

bool Script::stars_intrinsics() const {
  return std::ranges::any_of(tree().root(), [](const Node& statement) {
    return statement.is(Kind::Import) && !exported_name(statement.text).empty() &&
           std::ranges::count(statement, "*", &Node::text) > 0;
  });
}

Object Script::member(const Object& base, std::string_view name) {
  if (Draft* draft = name == "mod" ? draft_of(base) : nullptr) {
    spend(draft->schedule ? draft->schedule->trace().size() / 8 : 0);
    auto module = std::make_shared<ScriptProgram>(
        ScriptProgram{.name = draft->program, .draft = *draft, .is_module = true, .owner = draft});
    // A module does not remember `work_on`, so a schedule of it starts at `main` again.
    if (auto& schedule = module->draft->schedule;
        schedule && options_.function.empty() && schedule->module().find("main") != nullptr)
      schedule->work_on("main");
    return object_of("a module", std::move(module));
  }
  if (const auto* program = base.is(Is::Object) ? held<ProgramHandle>(base) : nullptr;
      program && !(*program)->draft)
    return object_of("a program", function_of(**program, name));
  if (const auto* stmt = held<Stmt>(base)) {
    if (const auto* loop = stmt->as<For>(); loop != nullptr && name == "extent") return of(loop->extent);
    if (const auto* block = stmt->as<Block>(); block != nullptr && name == "name_hint")
      return Object::of_text(block->name);
  }
  if (name == "value" && base.is(Is::Int) && !base.parts) return base;
  return Evaluator::member(base, name);
}

Object Script::subscript(const Object& base, const Node& index) {
  const auto* program = base.is(Is::Object) ? held<ProgramHandle>(base) : nullptr;
  if (program == nullptr) return Evaluator::subscript(base, index);
  const Object name = evaluate(index);
  return object_of("a program", function_of(**program, name.is(Is::String) ? name.text : ""));
}

Object Script::call_symbol(Invocation& call) {
  const std::string_view name = std::string_view(call.name).substr(call.name.rfind('.') + 1);
  if (name == "Schedule") return make_schedule(call);
  if (auto value = options_.program || reads_definition() ? std::nullopt : call_on_programs(call, nullptr))
    return *value;
  // TVM's own tests end with this, which only reads the schedule.
  if (name == "verify_trace_roundtrip") return {};
  // An inverse, if it is given, is worked out anyway.
  if (call.name.ends_with("IndexMap.from_func") && !call.args.empty()) return call.args[0];
  if (name == "exit" || name == "_exit" || name == "quit") throw ScriptExit();
  if (const Object group = intrinsic_group(exported_name(call.name), call))
    return make_mutable({group.items().begin(), group.items().end()}, Is::Dict);
  if (const auto layout = warp_layout(exported_name(call.name))) {
    const auto args = call.match({"i", "j"}, 2);
    std::vector<Object> place;
    for (const Expr& index : (*layout)({to_expr(args[0]), to_expr(args[1])}))
      place.push_back(Object::of(index));
    return Object::of(std::move(place));
  }
  return Evaluator::call_symbol(call);
}

Object Script::call_method(const Object& base, Invocation& call) {
  if (held<ProgramHandle>(base) != nullptr) {
    if (auto value = call_on_programs(call, &base)) return *value;
  }
  Draft* draft = draft_of(base);
  if (draft == nullptr || is_query(call.name)) return Evaluator::call_method(base, call);
  if (call.name == "remove_rv") return {};
  if (only_ != nullptr && (call.name == "copy" || draft->calls != calls_)) refuse_second(*call.node);
  if (call.name == "copy")
    return start(std::make_shared<ScriptProgram>(ScriptProgram{.name = draft->program, .draft = *draft}),
                 *call.node);
  if (++calls_ > kMaxInstructions) {
    stop();
    refuse(*call.node, fmt::format("the script calls more than {} primitives", kMaxInstructions));
  }
  ++draft->calls;
  draft->is_used = true;
  last_called_ = draft;
  try {
    if (!draft->obstacle) return take_step(*draft, call);
  } catch (const Error& error) {
    if (only_ != nullptr || !tolerates(error)) throw;
    give_up(draft, InputError(error.cause(), error.pos() ? error.pos() : tree().pos(*call.node)));
  }
  throw Unsupported("a step of a schedule that is not followed");
}

Object Script::take_step(Draft& draft, const Invocation& call) {
  Schedule& schedule = *draft.schedule;
  // A step takes longer as the program grows. Measuring that takes as long, so it is done now and then.
  if (constexpr std::size_t kPeriod = 64; calls_ % kPeriod == 0 && !schedule.steps().empty())
    visit(schedule.steps().back().after.body, [&](const Stmt&) { spend(kPeriod * 2); });
  std::pair<Value::List, Value::Dict> values = to_values(schedule, call);
  const SourcePos pos = tree().pos(*call.node);
  if (call.name.starts_with("sample_") && python::keyword_argument(*call.node, "decision") == nullptr &&
      draft.warnings.empty())
    draft.warnings.push_back(
        fmt::format("{} draws at random, and this is about one draw", pos.file_and_line()));
  const auto step = [&] {
    auto& [positional, keywords] = values;
    if (call.name != "get" && call.name != "seed" && call.name != "work_on")
      return of(schedule.apply(call.name, std::move(positional), std::move(keywords), pos));
    if (positional.size() + keywords.size() != 1)
      throw InputError(fmt::format("{} takes one argument", call.name));
    return call_accessor(schedule, call.name, positional.empty() ? keywords[0].second : positional[0]);
  };
  return only_ != nullptr ? with_fatal_errors(step) : step();
}

Object Script::call_accessor(Schedule& schedule, std::string_view name, const Value& argument) {
  if (name == "get") {
    if (const auto* loop = argument.as<LoopRef>()) return object_of("a loop", schedule.get(*loop));
    if (const auto* block = argument.as<BlockRef>()) return object_of("a block", schedule.get(*block));
    return of(argument.as<Sample>() != nullptr ? Value(argument.get<Sample>().value) : argument);
  }
  if (name == "seed" && argument.as<std::int64_t>() != nullptr) {
    schedule.seed(static_cast<std::uint64_t>(argument.get<std::int64_t>()));
  } else if (name == "work_on" && argument.as<std::string>() != nullptr) {
    schedule.work_on(argument.get<std::string>());
  } else {
    throw InputError(name == "seed" ? "seed takes an integer" : "work_on takes a function's name");
  }
  return {};
}

Object Script::of(const Value& value) {
  if (const auto* list = value.as<Value::List>()) {
    std::vector<Object> items;
    for (const Value& item : *list) items.push_back(of(item));
    return make_mutable(std::move(items));
  }
  if (value.is_none()) return {};
  if (const auto* number = value.as<std::int64_t>()) return Object::of_int(*number);
  if (const auto* expr = value.as<Expr>())
    return expr->as_int() ? Object::of_int(expr->int_value()) : Object::of(*expr);
  const auto* sample = value.as<Sample>();
  Object object = object_of(own_name(value), value);
  if (sample == nullptr || !sample->value.as_int()) return object;
  return {.kind = Is::Int, .integer = sample->value.int_value(), .parts = std::move(object.parts)};
}

std::pair<Value::List, Value::Dict> Script::to_values(const Schedule& schedule, const Invocation& call) {
  const auto convert = [&](const std::function<Value(const Object&)>& read_function) {
    const auto value_of = [&](const Object& argument) {
      spend(weigh(argument));
      return argument.is(Is::Function) ? read_function(argument) : to_value(*call.node, argument);
    };
    std::pair<Value::List, Value::Dict> values;
    for (const Object& argument : call.args) values.first.push_back(value_of(argument));
    for (const auto& [keyword, argument] : call.keywords)
      values.second.emplace_back(keyword, value_of(argument));
    return values;
  };
  return convert([&](const Object& function) {
    std::size_t rank = 0;
    if (std::ranges::any_of(function.node->parameters(), &Node::gathers_positional) &&
        (call.name.starts_with("transform_") || call.name.starts_with("reindex_cache_"))) {
      const auto [positional, keywords] = convert([](const Object&) { return IndexMap{}; });
      rank = rank_of_map(schedule, call.name, positional, keywords);
    }
    return to_map(*call.node, function, rank, call.name == "annotate_buffer_access");
  });
}

// With `gives_ranges`, `lambda i, j: ((i - 1, i + 2), j)` -> `lambda i, j: (i - 1, i + 2, j, j + 1)`
IndexMap Script::to_map(const Node& user, const Object& function, std::size_t rank, bool gives_ranges) {
  IndexMap map{python::inputs_of(*function.node, std::vector(rank, Type::Int32))};
  Invocation call;
  for (const Var& input : map.inputs) call.args.push_back(Object::of(input));
  const Object result = call_function(function, call);
  require_known(user, result);
  for (const Object& output : result.as_list()) {
    if (output.is(Is::Symbol) && output.text.ends_with("AXIS_SEPARATOR")) continue;
    require_known(user, output);
    const auto ends = gives_ranges ? output.as_list() : std::span(&output, 1);
    if (ends.empty() || ends.size() > 2) refuse(*function.node, "a range is an index or a pair (start, end)");
    for (const Object& end : ends) map.outputs.push_back(tvmscript::to_expr(end));
    if (gives_ranges && ends.size() == 1) map.outputs.push_back(map.outputs.back() + 1);
  }
  return map;
}

void Script::require_known(const Node& user, const Object& object) {
  if (object.is(Is::Unknown)) refuse(because(user, object));
  if (object.parts && object.parts->lost != nullptr) refuse(because(user, {.node = object.parts->lost}));
}

Value Script::to_value(const Node& user, const Object& object) {
  require_known(user, object);
  if (const auto* value = held<Value>(object)) return *value;
  switch (object.kind) {
  case Is::None: return {};
  case Is::Bool: return object.integer != 0;
  case Is::Int: return object.integer;
  case Is::Float: return object.real;
  case Is::String: return object.text;
  case Is::Expr: return object.expr;
  case Is::Function: return to_map(user, object, 0, false);
  case Is::Symbol:
    if (const auto layout = warp_layout(exported_name(object.text))) return *layout;
    refuse(user, fmt::format("`{}` is imported, and only this file's plain code is run", object.text));
  case Is::Dict: {
    Value::Dict entries;
    const std::vector<Object> items(object.items().begin(), object.items().end());
    for (std::size_t i = 0; i < items.size(); i += 2)
      entries.emplace_back(tvmscript::to_text(items[i]), to_value(user, items[i + 1]));
    return entries;
  }
  default: break;
  }
  if (!object.is(Is::Tuple) && !(object.is(Is::Iterator) && object.parts->form == tvmscript::Form::Range))
    refuse(user, fmt::format("{} is no argument of a primitive", describe(object)));
  Value::List items;
  for (const Object& item : collect(object)) items.push_back(to_value(user, item));
  return items;
}

}  // namespace tirproof::detail::sched
