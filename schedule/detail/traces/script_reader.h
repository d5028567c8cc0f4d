// Schedule files in Python: the shared evaluator, with schedules, programs and what they return as its
// Objects. What cannot be followed is stepped over, and is an obstacle only if a step could depend on it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "ir/formats/program_evaluator.h"
#include "schedule/detail/traces/script_te.h"
#include "schedule/file_schedules.h"

namespace tirproof::detail::sched {

using Object = tvmscript::Value;
using Invocation = tvmscript::Call;

/// One `Schedule(...)` of the script.
struct Draft : FileSchedule {
  /// On it, and on the schedules that it goes on from.
  std::size_t calls = 0;
  bool is_used = false;
  bool has_namesake = false;
};

/// A function or a module of the script, or the `mod` of a schedule at some point.
struct ScriptProgram {
  std::string name;
  Module module;
  /// For a `mod`, which has no `module` of its own.
  std::optional<Draft> draft;
  std::optional<InputError> obstacle;
  /// The statement that defined its class, if an earlier class has that name.
  const python::Node* redefinition = nullptr;
  /// An IRModule can be changed in place, and a function cannot.
  bool is_module = false;
  /// The schedule whose `mod` it is.
  Draft* owner = nullptr;
};
using ProgramHandle = std::shared_ptr<ScriptProgram>;

/// The script has more schedules than the one that was asked for.
class SeveralSchedules : public InputError {
public:
  using InputError::InputError;
};

/// The script ends with `sys.exit`.
struct ScriptExit {};

Object object_of(std::string description, std::any held);

/// Null unless it holds a `Held`. A sample is an integer that holds its Value.
template <typename Held>
const Held* held(const Object& object) {
  return object.parts ? std::any_cast<Held>(&object.parts->object) : nullptr;
}
/// Null unless it is a schedule.
inline Draft* draft_of(const Object& object) {
  return held<Draft*>(object) ? *held<Draft*>(object) : nullptr;
}

class Script final : public tvmscript::ProgramEvaluator {
public:
  Script(const python::SyntaxTree& tree, const ScriptOptions& options);

  // script_schedules.cpp

  /// Takes the script's steps on `schedule`. An obstacle is an error, and so is a second schedule.
  void apply_to(Schedule& schedule);
  /// TVM finds a class's text by its name, so in a .py file it reads the first class of that name. The
  /// schedules that then differ come last, a second time.
  std::vector<FileSchedule> all_schedules();
  /// The schedule or the program that an expression gives once the file has run.
  FileSchedule part(std::string_view expression);

  // script.cpp

  Object operation(std::string_view symbol, const Object& a, const Object& b) override;

private:
  using Node = python::Node;

  // script_schedules.cpp
  void run_script();
  void run_everything();
  const Node& class_to_run(const Node& statement) override;
  bool on_definition(const Node& definition);
  /// The program that a name stands for, or else its `value`.
  Object as_program(const Node& name, Object value);
  ProgramHandle function_of(const ScriptProgram& program, std::string_view name) const;
  /// `IRModule(...)`, `with_attr`, `TensorIntrin.register`, and tensor expressions.
  std::optional<Object> call_on_programs(const Invocation& call, const Object* owner);
  /// The one defined last before `node`, for steps that name no program.
  ProgramHandle program_for(const Node& node) const;
  Object make_schedule(Invocation& call);
  Object start(const ProgramHandle& program, const Node& node);
  Object add(Draft draft);
  Schedule prepared(Module module) const;
  void give_sch();
  std::vector<Object> uncalled_schedules();
  Object call_uncalled(const Object& function);
  void call_entry_point();
  void report_unreached(const Node& node, bool is_outermost);
  /// Runs `action` as a part of the file that may fail.
  void try_to(const std::function<void()>& action);
  /// Whether it looks as if running it takes a step. Unless `is_sure`, `x.split()` of any unknown `x` counts.
  bool schedules(const Node& node, bool is_sure, int calls_to_follow = 4);
  [[noreturn]] void refuse_second(const Node& node);

  // script.cpp
  bool tolerates(const Error& error) const override;
  bool must_run(const Node& loop) override;
  void on_escape(const Object& value, tvmscript::Use use, const Node& user, const Object& why) override;
  bool on_skipped_member(const Node& attribute, const Node* call, const Object* owner,
                         const Object& why) override;
  Object dispatch(const Node& node) override;
  Object member(const Object& base, std::string_view name) override;
  Object subscript(const Object& base, const Node& index) override;
  Object call_symbol(Invocation& call) override;
  Object call_method(const Object& base, Invocation& call) override;

  /// A step at `user` needs what `why` stands for.
  InputError because(const Node& user, const Object& why) const;
  /// A null `draft` is a schedule that we never saw made.
  void give_up(Draft* draft, const InputError& obstacle);
  /// `user` may change it in place.
  void give_up_module(ScriptProgram& program, const Node& user);
  /// Whether `user` calls something that TVM made, such as a pass, on the module.
  bool applies_pass(const Node& user, const Object& module) const;
  [[noreturn]] void refuse(const InputError& error);
  [[noreturn]] void refuse(const Node& node, std::string cause);
  /// For the calls that change a schedule in ways that the evaluator cannot see.
  void note_hidden_steps(const Node& call);
  /// Null unless the node is a name for a schedule.
  Draft* draft_named(const Node& name) const;
  bool stars_intrinsics() const;
  Object take_step(Draft& draft, const Invocation& call);
  Object call_accessor(Schedule& schedule, std::string_view name, const Value& argument);
  Object of(const Value& value);
  std::pair<Value::List, Value::Dict> to_values(const Schedule& schedule, const Invocation& call);
  IndexMap to_map(const Node& user, const Object& function, std::size_t rank, bool gives_ranges);
  void require_known(const Node& user, const Object& object);
  Value to_value(const Node& user, const Object& object);

  const ScriptOptions& options_;
  const OnDefinition listener_ = [this](const Node& definition, std::string_view) {
    return on_definition(definition);
  };
  /// Set by `apply_to`.
  const Schedule* only_ = nullptr;
  std::deque<Draft> drafts_;
  Draft* last_called_ = nullptr;
  std::size_t calls_ = 0;
  bool made_schedule_ = false;
  bool runs_first_namesakes_ = false;
  /// The latest class statement, if an earlier class has its name and another text.
  const Node* redefinition_ = nullptr;
  /// By where they were defined, since each call of a function around one defines it anew.
  std::map<std::pair<const tvmscript::Scope*, const Node*>, ProgramHandle> functions_;
  /// Those of the file's own scope, each with its definition.
  std::vector<std::pair<const Node*, ProgramHandle>> programs_;
  Intrinsics registered_;
  TensorExpressions tensors_{*this};
  /// The calls that have been evaluated.
  std::set<const Node*> reached_;
  /// The unknown schedules that have been reported: by name, and by the code that made them.
  std::set<std::pair<std::string_view, const Node*>> reported_;
};

}  // namespace tirproof::detail::sched
