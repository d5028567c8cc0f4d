// Which schedules a script has, and the program of each.
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "ir/formats/document.h"
#include "schedule/detail/traces/script_reader.h"
#include "schedule/steps/arguments.h"
#include "schedule/steps/json_value.h"
#include "schedule/trace.h"
#include "support/document.h"

namespace tirproof {
namespace detail::sched {
namespace {

using python::Kind;
using python::Node;
using tvmscript::Is;

bool makes_schedule(const Node& call) { return call.is(Kind::Call) && call.callee().text == "Schedule"; }

bool is_plain_step(const Node& call) {
  if (!call.is(Kind::Call) || !call.callee().is(Kind::Attribute) || !is_primitive(call.callee().text))
    return false;
  return call.callee().text.starts_with("get_") || call.callee().value().text.starts_with("sch");
}

/// The first such call of a function, outside the functions that it defines.
const Node* own_scheduling_call(const Node& node) {
  for (const Node& child : node) {
    if (makes_schedule(child) || is_plain_step(child)) return &child;
    if (const Node* call = child.is(Kind::Def) ? nullptr : own_scheduling_call(child)) return call;
  }
  return nullptr;
}

/// The argument of `Schedule(...)`, or Absent.
const Node& program_argument(const Node& call) {
  const Node* named = python::keyword_argument(call, "mod");
  return named != nullptr ? *named : call.arguments().empty() ? call.only_argument() : call.arguments()[0];
}

/// In the order of the text, among the statements of one scope.
const Node* first_class_named(const Node& statement, std::string_view name) {
  if (statement.is(Kind::Class, name)) return &statement;
  if (statement.is(Kind::Class) || statement.is(Kind::Def)) return nullptr;
  for (const Node& child : statement) {
    if (const Node* found = child.is_statement() ? first_class_named(child, name) : nullptr) return found;
  }
  return nullptr;
}

Object program_object(ProgramHandle program) { return object_of("a program", std::move(program)); }

ScriptProgram renamed(ScriptProgram program, const std::string& name) {
  if (program.obstacle) return program;
  if (program.draft || program.module.functions.size() != 1) throw Unsupported("renaming this function");
  program.module.functions[0].name = name;
  return program;
}

bool is_json_trace(const Source& source) {
  const std::string& text = source->text();
  const std::size_t start = text.find_first_not_of(" \t\n");
  return start != std::string::npos && text[start] == '[' &&
         (source->name().ends_with(".json") || is_json(text));
}

void apply_file(Schedule& schedule, const Source& source, const ScriptOptions& options) {
  if (is_json_trace(source)) return apply_json(schedule, source->text(), {source, 1, 1});
  const auto tree = python::SyntaxTree::of_file(code_of(source));
  Script(tree, options).apply_to(schedule);
}

Schedule schedule_for(Module module, const ScriptOptions& options) {
  Schedule schedule(std::move(module));
  // TVM starts at a PrimFunc called main, even where another is the only one that we model.
  if (const Function* main = schedule.module().find("main");
      main != nullptr && main->unmodelled && main->unmodelled->construct != "a Relax function")
    schedule.work_on("main");
  if (!options.function.empty() && (options.program || schedule.module().find(options.function) != nullptr))
    schedule.work_on(options.function);
  for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
  return schedule;
}

}  // namespace

void Script::run_script() {
  try {
    options_.program ? run_file() : run_file(listener_);
  } catch (const ScriptExit&) {
  }
}

const Node& Script::class_to_run(const Node& statement) {
  const Node& suite = scope().node != nullptr ? scope().node->body() : tree().root();
  spend(suite.size() / 16);
  const Node* first = first_class_named(suite, statement.text);
  const bool differs = first != nullptr && first->source != statement.source &&
                       std::ranges::any_of(statement.body(), tvmscript::is_program);
  redefinition_ = differs && tree().source()->name().ends_with(".py") ? &statement : nullptr;
  return redefinition_ != nullptr && runs_first_namesakes_ ? *first : statement;
}

bool Script::on_definition(const Node& definition) {
  std::optional<Function> function;
  std::optional<InputError> mistake;
  try {
    function = read_definition(definition);
    if (!function) return true;
  } catch (const tvmscript::LimitError&) {
    throw;
  } catch (const InputError& error) {
    mistake = error;
  }
  const Node* owner = scope().node;
  const bool in_class = owner != nullptr && owner->is(Kind::Class);
  // Inside a module its own name stands for it, and shares its parts with the value that the class gets.
  const auto own_name = in_class ? scope().names.find(owner->text) : scope().names.end();
  const Object* module =
      own_name != scope().names.end() && own_name->second.value.is(Is::Symbol) && own_name->second.value.parts
          ? &own_name->second.value
          : nullptr;
  ProgramHandle program =
      module != nullptr && held<ProgramHandle>(*module) ? *held<ProgramHandle>(*module) : nullptr;
  if (!program) {
    program =
        std::make_shared<ScriptProgram>(ScriptProgram{std::string(in_class ? owner->text : definition.text)});
    program->is_module = in_class;
    if (module != nullptr) module->parts->object = program;
    if (in_class) program->redefinition = redefinition_;
    if (!in_class) functions_[{&scope(), &definition}] = program;
    if (!is_local(in_class ? scope().parent : &scope())) programs_.emplace_back(&definition, program);
  }
  if (!program->obstacle) program->obstacle = mistake;
  if (!function) return true;
  spend(program->module.functions.size() / 16);
  std::erase_if(program->module.functions,
                [&](const Function& other) { return other.name == function->name; });
  program->module.functions.push_back(std::move(*function));
  return true;
}

Object Script::as_program(const Node& name, Object value) {
  if (!value.is(Is::Symbol) || reads_definition()) return value;
  if (held<ProgramHandle>(value) != nullptr)
    return {.kind = Is::Object, .text = "a program", .parts = value.parts};
  const auto found = functions_.find({owner_of(name.text, &scope()), value.node});
  return found != functions_.end() ? program_object(found->second) : value;
}

ProgramHandle Script::function_of(const ScriptProgram& program, std::string_view name) const {
  auto part = std::make_shared<ScriptProgram>(program);
  part->is_module = false;
  if (program.obstacle || (program.draft && !program.draft->schedule)) return part;
  if (program.draft) {
    if (program.draft->schedule->module().find(name) != nullptr) part->draft->schedule->work_on(name);
    return part;
  }
  if (program.module.find(name) == nullptr) throw Unsupported(fmt::format("`{}` of {}", name, program.name));
  part->module = {{*program.module.find(name)}};
  return part;
}

std::optional<Object> Script::call_on_programs(const Invocation& call, const Object* owner) {
  const auto program_in = [](const Object& value) -> const ScriptProgram& {
    if (held<ProgramHandle>(value) == nullptr) throw Unsupported("a function that this file does not define");
    return **held<ProgramHandle>(value);
  };
  const auto result = [&](ScriptProgram program) {
    program.is_module |= call.name.find("IRModule") != std::string::npos;
    program.owner = nullptr;
    return program_object(std::make_shared<ScriptProgram>(std::move(program)));
  };
  if (owner != nullptr) {
    if (call.name != "with_attr" && call.name != "with_attrs") return std::nullopt;
    const auto entries = call.args.size() == 1 ? call.args[0].items() : std::span(call.args);
    if (entries.empty() || entries.size() % 2 != 0 || !call.keywords.empty()) return std::nullopt;
    ScriptProgram program = program_in(*owner);
    for (std::size_t i = 0; i < entries.size(); i += 2) {
      const std::string& key = tvmscript::to_text(entries[i]);
      if (key == "global_symbol") {
        program = renamed(std::move(program), tvmscript::to_text(entries[i + 1]));
      } else if (!key.ends_with(".noalias") && !key.ends_with(".is_scheduled")) {
        throw Unsupported(fmt::format("the attribute `{}`", key));
      }
    }
    return result(std::move(program));
  }
  if (auto value = tensors_.call(call)) return value;
  if (call.name == "T.create_prim_func")
    return result({.module = {{TensorExpressions::create_prim_func(call)}}});
  if (call.name.ends_with("IRModule.from_expr")) return result(program_in(call.match({"expr"}, 1)[0]));
  if (call.name.ends_with(".IRModule")) {
    const Object dict = call.match({"functions"}, 1)[0];
    if (!dict.is(Is::Dict) || dict.items().empty()) return std::nullopt;
    if (dict.items().size() == 2 && program_in(dict.items()[1]).draft)
      return result(program_in(dict.items()[1]));
    ScriptProgram module{program_in(dict.items()[1]).name};
    for (std::size_t i = 0; i < dict.items().size(); i += 2) {
      const ScriptProgram part =
          renamed(program_in(dict.items()[i + 1]), tvmscript::to_text(dict.items()[i]));
      if (part.obstacle) return result(part);
      module.module.functions.push_back(part.module.functions[0]);
      if (part.redefinition != nullptr) module.redefinition = part.redefinition;
    }
    return result(std::move(module));
  }
  if (!call.name.ends_with("TensorIntrin.register")) return std::nullopt;
  const auto args = call.match({"name", "desc", "impl", "override"}, 3);
  const auto function = [&](const Object& value) { return program_in(value).module.function(); };
  const auto intrinsic = std::make_shared<const TensorIntrinsic>(
      TensorIntrinsic{tvmscript::to_text(args[0]), {function(args[1]), function(args[2])}});
  intrinsic->validate();
  registered_.push_back(intrinsic);
  spend(drafts_.size());
  for (Draft& draft : drafts_) {
    if (draft.schedule) draft.schedule->add_intrinsic(intrinsic);
  }
  return Object{};
}

ProgramHandle Script::program_for(const Node& node) const {
  ProgramHandle program = programs_.empty() ? nullptr : programs_.front().second;
  for (const auto& [definition, other] : programs_) {
    if (definition->line < node.line) program = other;
  }
  return program;
}

Schedule Script::prepared(Module module) const {
  Schedule schedule = schedule_for(std::move(module), options_);
  for (const auto& intrinsic : registered_) schedule.add_intrinsic(intrinsic);
  return schedule;
}

Object Script::add(Draft draft) {
  spend(draft.schedule ? draft.schedule->trace().size() + draft.schedule->module().functions.size() : 0);
  draft.is_used = false;
  return object_of("the schedule", &drafts_.emplace_back(std::move(draft)));
}

Object Script::start(const ProgramHandle& program, const Node& node) {
  Draft draft;
  if (program && program->draft) {
    draft = *program->draft;
    for (const auto& intrinsic : draft.schedule ? registered_ : Intrinsics())
      draft.schedule->add_intrinsic(intrinsic);
  } else if (options_.program) {
    const Node& name = makes_schedule(node) ? program_argument(node) : node;
    if (name.is(Kind::Name) && makes_schedule(node)) draft.program = name.text;
    draft.schedule = only_ != nullptr ? *only_ : prepared(options_.program(draft.program));
  } else if (program) {
    draft.program = program->name.empty() && makes_schedule(node)
                        ? python::dotted_name(program_argument(node))
                        : program->name;
    if (!program->obstacle) draft.schedule = prepared(program->module);
    if (const Node* again = program->redefinition) {
      draft.has_namesake = true;
      draft.warnings.push_back(fmt::format(
          "{} is defined again on line {}, but in a .py file TVM reads the first class of that name",
          again->text, again->line));
    }
  } else {
    draft.obstacle = InputError("the file defines no program for these steps", tree().pos(node));
  }
  if (program && program->obstacle) draft.obstacle = program->obstacle;
  draft.pos = tree().pos(node);
  return add(std::move(draft));
}

Object Script::make_schedule(Invocation& call) {
  const Object argument = call.args.empty() ? call.take("mod") : call.args[0];
  const auto* program = held<ProgramHandle>(argument);
  const Object schedule = start(program != nullptr ? *program : nullptr, *call.node);
  Draft& draft = *draft_of(schedule);
  if (program == nullptr && !options_.program) {
    draft.program = python::dotted_name(program_argument(*call.node));
    draft.obstacle =
        argument.is(Is::Unknown)
            ? because(*call.node, argument)
            : InputError(fmt::format("its program is {}, which this file does not define in TVMScript",
                                     describe(argument)),
                         draft.pos);
  }
  if (only_ != nullptr && draft.calls != calls_) refuse_second(*call.node);
  if (const Object seed = call.take("seed"); seed.is(Is::Int) && draft.schedule)
    draft.schedule->seed(static_cast<std::uint64_t>(seed.integer));
  made_schedule_ = true;
  return schedule;
}

void Script::refuse_second(const Node& node) {
  stop();
  throw SeveralSchedules("this starts a second schedule; keep one to a file, or go on with Schedule(sch.mod)",
                         tree().pos(node));
}

void Script::give_sch() { predefine("sch", start(nullptr, tree().root())); }

bool Script::schedules(const Node& node, bool is_sure, int calls_to_follow) {
  return python::any_node(node, [&](const Node& call) {
    spend(1);
    if (!call.is(Kind::Call)) return false;
    if (is_sure && (makes_schedule(call) || is_plain_step(call))) return true;
    const Node& callee = call.callee();
    const auto named = [&](const Node& name) { return name.is(Kind::Name) ? find(name.text) : nullptr; };
    const auto names_schedule = [&](const Node& name) { return draft_named(name) != nullptr; };
    // `np.split` is no step; a name that is not yet bound may be a schedule.
    if (!is_sure && callee.is(Kind::Attribute) && callee.value().is(Kind::Name) && is_primitive(callee.text))
      return named(callee.value()) == nullptr || names_schedule(callee.value());
    const Object* function = named(callee);
    if (function != nullptr && function->is(Is::Function) && calls_to_follow > 0 &&
        schedules(*function->node, is_sure, calls_to_follow - 1)) {
      return true;
    }
    return !is_sure && !callee.is(Kind::Name, "print") &&
           std::ranges::any_of(call.arguments(), names_schedule);
  });
}

// In the order of the text, without the helpers of the others.
std::vector<Object> Script::uncalled_schedules() {
  std::vector<Object> functions;
  for (const auto& [name, entry] : scope().names) {
    const Object& function = entry.value;
    if (!function.is(Is::Function) || !function.node->is(Kind::Def) || !function.text.empty()) continue;
    const bool is_only_candidate =
        only_ != nullptr && std::ranges::count_if(function.node->parameters(), &Node::is_required) <= 1;
    if (only_ != nullptr ? function.parts->escaped : function.parts->used) continue;
    if (name == "apply_trace" || schedules(function.node->body(), !is_only_candidate))
      functions.push_back(function);
  }
  std::set<std::string_view> called;
  for (const Object& function : functions) {
    python::any_node(function.node->body(), [&](const Node& call) {
      if (call.is(Kind::Call) && call.callee().is(Kind::Name) && call.callee().text != function.node->text)
        called.insert(call.callee().text);
      return false;
    });
  }
  std::erase_if(functions, [&](const Object& function) {
    return function.node->text != "apply_trace" && called.contains(function.node->text);
  });
  std::ranges::stable_sort(functions, {}, [](const Object& function) { return function.node->line; });
  return functions;
}

// It gets a schedule or a program where it takes one. Its other arguments are known only if they are given.
Object Script::call_uncalled(const Object& function) {
  const Node& definition = *function.node;
  const bool makes_its_own = python::any_node(definition.body(), makes_schedule);
  const std::size_t first_draft = drafts_.size();
  bool is_guessed = false;
  Invocation call;
  for (const Node& parameter : definition.parameters()) {
    const auto is_scheduled = [&](const Node& node) {
      return makes_schedule(node) && program_argument(node).is(Kind::Name, parameter.text);
    };
    const auto takes_step = [&](const Node& node) {
      return is_plain_step(node) && node.callee().value().is(Kind::Name, parameter.text);
    };
    const bool is_first = &parameter == definition.parameters().begin();
    const bool is_open = parameter.is_required() || (is_first && parameter.gathers_positional());
    const bool is_given = options_.given != nullptr && options_.given->values.contains(parameter.text);
    if (!is_open && !is_given) continue;
    Object value{.kind = Is::Unknown, .node = &definition};
    const ProgramHandle program = program_for(definition);
    if (program && python::any_node(definition.body(), is_scheduled)) {
      value = program_object(program);
    } else if (python::any_node(definition.body(), takes_step) ||
               (is_first && !is_given && !makes_its_own && schedules(definition.body(), only_ == nullptr))) {
      value = start(program, definition);
    }
    is_guessed |= value.is(Is::Object) && programs_.size() > 1;
    if (is_first) {
      call.args.push_back(std::move(value));
    } else {
      call.keywords.emplace_back(parameter.text, std::move(value));
    }
  }
  const Object result = at(definition, [&] { return call_function(function, call); });
  for (std::size_t i = first_draft; i < drafts_.size() && is_guessed; ++i) {
    drafts_[i].warnings.push_back(
        fmt::format("nothing calls `{}`, so it is applied to {}, the program above it", definition.text,
                    program_for(definition)->name));
  }
  return result;
}

// A printed trace defines a function, and leaves the call to its reader.
void Script::call_entry_point() {
  std::vector<Object> functions = uncalled_schedules();
  const auto keep_if_any = [&](const auto& is_wanted) {
    if (std::ranges::any_of(functions, is_wanted)) std::erase_if(functions, std::not_fn(is_wanted));
  };
  keep_if_any([&](const Object& function) {
    return find("apply_trace") && find("apply_trace")->node == function.node;
  });
  keep_if_any([](const Object& function) {
    return std::ranges::count_if(function.node->parameters(), &Node::is_required) <= 1;
  });
  if (functions.size() > 1) {
    std::vector<std::string_view> names;
    for (const Object& function : functions) names.push_back(function.node->text);
    throw SeveralSchedules(
        fmt::format("the file calls none of its schedules ({}); call one, or name it apply_trace",
                    fmt::join(names, ", ")),
        {tree().source(), 1, 1});
  }
  if (!functions.empty()) call_uncalled(functions[0]);
  made_schedule_ |= !functions.empty();
}

void Script::apply_to(Schedule& schedule) {
  only_ = &schedule;
  give_sch();
  const auto keep_steps = [&] {
    if (last_called_ != nullptr) schedule = std::move(*last_called_->schedule);
  };
  try {
    run_file();
    if (calls_ == 0) run([&] { call_entry_point(); });
  } catch (const ScriptExit&) {
  } catch (...) {
    keep_steps();
    throw;
  }
  keep_steps();
  if (calls_ > 0 || made_schedule_) return;
  throw InputError(
      "there is no schedule here: expected calls such as `sch.split(...)`, or `def apply_trace(sch)`",
      {tree().source(), 1, 1});
}

// A function that another of its name has replaced, or that pytest has marked, is called all the same.
void Script::report_unreached(const Node& node, bool is_outermost) {
  const Node* call = node.is(Kind::Def) ? own_scheduling_call(node.body()) : nullptr;
  const auto is_reached = [&] {
    return python::any_node(node.body(), [&](const Node& other) { return reached_.contains(&other); });
  };
  const auto is_mark = [](const Node& decorator) {
    return python::dotted_name(without_call(decorator)).starts_with("pytest.mark.");
  };
  if (call != nullptr && is_outermost && !is_reached() && std::ranges::all_of(node.decorators(), is_mark)) {
    try_to([&] {
      std::vector<Object> defaults;
      for (const Node& parameter : node.parameters())
        defaults.push_back(parameter.default_value() ? evaluate(parameter.default_value()) : Object{});
      Object function = Object::of(std::move(defaults), Is::Function);
      function.node = &node;
      function.scope = &scope();
      call_uncalled(function);
    });
  }
  if (call != nullptr && !is_reached())
    give_up(nullptr,
            InputError(fmt::format("no code that can be followed calls `{}`", node.text), tree().pos(*call)));
  for (const Node& child : node) {
    if (child.is_statement()) report_unreached(child, &node == &tree().root());
  }
}

void Script::try_to(const std::function<void()>& action) {
  try {
    run(action);
  } catch (const ScriptExit&) {
  } catch (const Error& error) {
    if (!tolerates(error)) throw;
  }
}

void Script::run_everything() {
  if (options_.program) give_sch();
  run_script();
  const bool calls_the_rest = !options_.program || calls_ == 0;
  for (const Object& function : calls_the_rest ? uncalled_schedules() : std::vector<Object>())
    try_to([&] { call_uncalled(function); });
  if (!options_.program) report_unreached(tree().root(), false);
}

std::vector<FileSchedule> Script::all_schedules() {
  run_everything();
  const bool has_namesakes = std::ranges::any_of(drafts_, &Draft::has_namesake);
  std::vector<FileSchedule> found;
  for (Draft& draft : drafts_) {
    if (draft.is_used) found.push_back(std::move(draft));
  }
  if (!has_namesakes) return found;
  Script as_tvm(tree(), options_);
  as_tvm.runs_first_namesakes_ = true;
  as_tvm.run_everything();
  for (Draft& draft : as_tvm.drafts_) {
    // Where the steps do not fit the first class, TVM raises and builds nothing.
    if (!draft.is_used || !draft.has_namesake || draft.obstacle) continue;
    draft.program = "the first " + draft.program;
    found.push_back(std::move(draft));
  }
  return found;
}

FileSchedule Script::part(std::string_view expression) {
  const auto refused = [&](std::string_view why) {
    return InputError(fmt::format("{}: `{}` {}", tree().source()->name(), expression, why));
  };
  if (std::size_t number = 0;
      std::from_chars(expression.begin(), expression.end(), number).ptr == expression.end()) {
    std::vector<FileSchedule> all = all_schedules();
    if (number < 1 || number > all.size())
      throw refused(fmt::format("is none of its {} schedules", all.size()));
    return std::move(all[number - 1]);
  }
  const auto text = python::SyntaxTree::of_expression(source_from_text(expression, "<part>"));
  if (options_.program) give_sch();
  run_script();
  Object value;
  try_to([&] {
    value = evaluate(text.root());
    if (!value.is(Is::Function) || !value.node->is(Kind::Def)) return;
    last_called_ = nullptr;
    value = call_uncalled(Object(value));
    if (!value && last_called_ != nullptr) value = object_of("the schedule", last_called_);
  });
  if (const auto* program = held<ProgramHandle>(value)) value = start(*program, tree().root());
  if (draft_of(value) != nullptr) return *draft_of(value);
  if (!value.is(Is::Unknown))
    throw refused(fmt::format("gives {}, which is no program and no schedule", describe(value)));
  throw refused(fmt::format("cannot be worked out without running Python{}{}", value.text.empty() ? "" : ": ",
                            value.text));
}

}  // namespace detail::sched

void apply_script(Schedule& schedule, const Source& source) {
  if (const std::string_view part = detail::part_of(source); !part.empty())
    throw InputError(
        fmt::format("{}: a whole file is applied here, so `{}` cannot be picked", source->name(), part));
  detail::sched::apply_file(schedule, source,
                            {.program = [&](std::string_view) { return schedule.module(); }});
}

std::vector<detail::FileSchedule> detail::read_schedules(const Source& source, const ScriptOptions& options) {
  const std::string_view part = part_of(source);
  const auto read_all = [&] {
    const auto tree = python::SyntaxTree::of_file(code_of(source));
    sched::Script script(tree, options);
    return part.empty() ? script.all_schedules() : std::vector{script.part(part)};
  };
  if (!options.program || !part.empty()) return read_all();
  Schedule schedule = sched::schedule_for(options.program({}), options);
  // Among several functions, the name in `Schedule(name)` may pick.
  const bool may_pick =
      schedule.module().functions.size() > 1 && source->text().find("Schedule(") != std::string::npos;
  try {
    if (!may_pick) sched::apply_file(schedule, source, options);
  } catch (const sched::SeveralSchedules&) {
    return read_all();
  }
  if (!may_pick) return {{.schedule = std::move(schedule)}};
  std::vector<FileSchedule> all = read_all();
  if (all.size() == 1 && all[0].obstacle) {
    // Applied alone, it tells what is not modelled from what is a mistake.
    try {
      schedule = sched::schedule_for(options.program(all[0].program), options);
      sched::apply_file(schedule, source, options);
    } catch (const InputError&) {
    }
    throw InputError(*all[0].obstacle);
  }
  if (!all.empty()) return all;
  sched::apply_file(schedule, source, options);
  return {{.schedule = std::move(schedule)}};
}

}  // namespace tirproof
