// Stepping over code that cannot be followed. The names that it binds become Unknown. Each object that it can
// reach escapes: a list may be changed at any time from then on, and a function called, so what the
// function's own text can reach escapes too, now and whenever its names are bound again.
#include <algorithm>
#include <unordered_map>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::size_t kCostOfFailure = 40;

constexpr std::string_view kLibraries[] = {"T",    "I",     "R",    "np",     "tvm",
                                           "math", "torch", "time", "typing", "itertools"};
constexpr std::string_view kShowing[] = {"print",   "len",   "str",  "repr",         "isinstance", "type",
                                         "int",     "float", "bool", "range",        "display",    "dir",
                                         "hasattr", "help",  "id",   "pprint.pprint"};
constexpr std::string_view kCopying[] = {"list",      "tuple", "dict", "set", "sorted", "reversed", "zip",
                                         "enumerate", "min",   "max",  "sum", "any",    "all"};
// The libraries' functions that change an argument.
constexpr std::string_view kChanging[] = {"shuffle", "update", "update_func", "__setitem__"};
constexpr std::string_view kReadingMethods[] = {"copy", "count", "get", "index", "items", "keys", "values"};
// The ways to reach a variable other than by its name.
constexpr std::string_view kReflective[] = {"exec", "eval", "globals", "locals", "vars"};
constexpr std::string_view kReflectiveModules[] = {"__main__", "builtins", "importlib", "sys.modules"};
constexpr std::string_view kReflectiveMembers[] = {"__globals__", "__closure__", "f_globals", "f_locals"};

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

std::string_view package_of(const Value& symbol) {
  return std::string_view(symbol.text).substr(0, symbol.text.find('.'));
}

}  // namespace

class Evaluator::Skipper {
public:
  Skipper(Evaluator& evaluator, const Node& user, const Value& why, std::size_t first_operand)
      : evaluator_(evaluator), user_(user), why_(why), scope_(evaluator.scope_) {
    for (const auto& [node, value] : std::span(evaluator.operands_).subspan(first_operand))
      operands_[node] = value;
  }

  void skip(const Node& node) {
    walk(node, Use::Whole);
    std::set<std::string_view> names;
    python::each_bound_name(node, [&](std::string_view name) { names.insert(name); });
    for (const std::string_view name : names) forget(name);
    drain();
  }

  void escape(const Value& value, Use use) {
    reach(value, use);
    drain();
  }

  /// Whether NumPy or TVM gives its value.
  bool is_from_library(const Node& node) const {
    if (const Value* value = known(node)) {
      if (value->is(Is::Symbol)) return is_among(package_of(*value), kLibraries);
      return value->note == Note::Library;
    }
    if (node.is(Kind::Call)) return is_from_library(node.callee());
    return (node.is(Kind::Attribute) || node.is(Kind::Subscript)) && is_from_library(node.value());
  }

private:
  bool is_local(const Node& node) const {
    return node.is(Kind::Name) &&
           std::ranges::any_of(
               functions_,
               [&](const Declarations* declared) { return declared->locals.contains(node.text); }) &&
           !functions_.back()->globals.contains(node.text);
  }

  /// Null unless it was evaluated, or is a name that has a value.
  const Value* known(const Node& node) const {
    if (const auto found = operands_.find(&node); found != operands_.end() && !repeats_)
      return &found->second;
    return node.is(Kind::Name) && !is_local(node) ? evaluator_.find(node.text, scope_) : nullptr;
  }

  /// What `sch.mod` stands for, since the schedule can be changed through it.
  std::optional<Value> module_at(const Node& node) const {
    const Value* owner = node.is(Kind::Attribute, "mod") ? known(node.value()) : nullptr;
    if (owner == nullptr || !owner->is(Is::Object)) return std::nullopt;
    try {
      return evaluator_.member(*owner, node.text);
    } catch (const Unsupported&) {
      return std::nullopt;
    }
  }

  /// "np.zeros" or "print"; empty for what is not a module's or Python's own.
  std::string path_of(const Node& node) const {
    if (const Value* value = known(node)) {
      const bool is_undefined = value->is(Is::Unknown) && value->node == &node && node.is(Kind::Name);
      return value->is(Is::Symbol) ? value->text : is_undefined ? std::string(node.text) : "";
    }
    if (node.is(Kind::Name)) return is_local(node) ? "" : std::string(node.text);
    const std::string base = node.is(Kind::Attribute) ? path_of(node.value()) : "";
    return base.empty() ? base : Value::symbol(base + "." + std::string(node.text)).text;
  }

  void walk(const Node& node, Use use) {
    evaluator_.spend(1);
    if (const auto found = operands_.find(&node); found != operands_.end() && !repeats_)
      return reach(found->second, use);
    const Use of_part = use <= Use::Read ? use : Use::Whole;
    switch (node.kind) {
    case Kind::Name: return walk_name(node, use);
    case Kind::Attribute:
      if (const auto module = module_at(node)) return reach(*module, use);
      return walk_attribute(node, nullptr, Use::Whole);
    case Kind::Call: return walk_call(node, use);
    case Kind::Subscript: walk(node.value(), std::min(use, Use::Items)); return walk(node.index(), Use::Read);
    case Kind::Starred:
    case Kind::DoubleStarred:
    case Kind::Binary: return walk_children(node, std::min(use, Use::Items));
    case Kind::Compare:
    case Kind::Comparison:
    case Kind::Unary:
    case Kind::FString:
    case Kind::Formatted:
    case Kind::Expression:
    case Kind::Assert: return walk_children(node, Use::Show);
    case Kind::Keyword:
    case Kind::BoolOp: return walk_children(node, use);
    case Kind::If:
    case Kind::IfExp:
      for (const Node& child : node) walk(child, &child == &node.condition() ? Use::Show : use);
      return;
    case Kind::Tuple:
    case Kind::List:
    case Kind::Dict:
    case Kind::Pair: return walk_children(node, of_part);
    case Kind::Lambda:
    case Kind::Def:
    case Kind::Class:
    case Kind::Comprehension: return walk_definition(node);
    case Kind::Import:
      has_import_ = true;
      if (node.imports_all()) evaluator_.import_all(node);
      return;
    default: return walk_statement(node);
    }
  }

  void walk_children(const Node& node, Use use) {
    for (const Node& child : node) walk(child, use);
  }

  void walk_statement(const Node& node) {
    if (node.is(Kind::OtherStatement, "global") || node.is(Kind::OtherStatement, "nonlocal")) return;
    const auto targets = node.targets();
    const bool loops = node.is(Kind::For) || node.is(Kind::While);
    for (const Node& child : node) {
      const bool is_iterable = (node.is(Kind::For) || node.is(Kind::Clause)) && &child == &node.iterable();
      const ScopedValue again(repeats_, repeats_ || (loops && !is_iterable));
      if (&child >= targets.data() && &child < targets.data() + targets.size()) {
        walk_target(child, node.is(Kind::AugAssign));
      } else {
        const bool is_test = node.is(Kind::While) || (node.is(Kind::Clause) && !is_iterable);
        walk(child, is_iterable ? Use::Items : is_test ? Use::Show : Use::Whole);
      }
    }
  }

  void walk_target(const Node& target, bool is_read) {
    if (target.is(Kind::Name)) {
      if (is_read) walk(target, Use::Whole);
    } else if (target.is(Kind::Attribute)) {
      patch(target.value(), target.text);
      walk(target.value(), Use::Whole);
    } else if (target.is(Kind::Subscript)) {
      walk_children(target, Use::Whole);
    } else {
      for (const Node& part : target) walk_target(part, false);
    }
  }

  // `math.pi = 3`, or `f.__defaults__ = ...`
  void patch(const Node& owner, std::string_view member) {
    const std::string path = path_of(owner);
    if (!path.empty()) evaluator_.patched_.insert(member.empty() ? path : path + "." + std::string(member));
    if (path == "builtins" || path == "__builtins__") evaluator_.predefine(member, why_);
    const Value* function = known(owner);
    const bool is_label = member == "__name__" || member == "__doc__";
    if (function != nullptr && function->is(Is::Function) && function->parts && !is_label)
      function->parts->lost = why_.node;
  }

  void walk_name(const Node& node, Use use) {
    if (is_local(node)) return;
    if (const Value* value = known(node)) reach(*value, use);
    if (!is_deferred_) return;
    Scope::Exposure& exposure = exposure_of(node.text);
    exposure.use = std::max(exposure.use, use);
  }

  Scope::Exposure& exposure_of(std::string_view name) {
    const bool is_global = !functions_.empty() && functions_.back()->globals.contains(name);
    Scope* owner = is_global ? nullptr : evaluator_.owner_of(name, scope_);
    Scope::Exposure& exposure = (evaluator_.is_local(owner) ? owner : evaluator_.file_)->exposed[name];
    exposure.why = why_;
    return exposure;
  }

  void walk_attribute(const Node& node, const Node* call, Use use) {
    const std::string path = path_of(node);
    if (is_among(node.text, kReflectiveMembers) || is_among(path, kReflectiveModules)) forget_all();
    if (node.text == "__dict__") patch(node.value(), {});
    if (!path.empty()) evaluator_.on_escape(Value::symbol(path), use, user_, why_);
    const std::optional<Value> module = module_at(node.value());
    const Value* owner = module && known(node.value()) == nullptr ? &*module : known(node.value());
    const bool is_seen = owner != nullptr || (node.value().is(Kind::Name) && !is_local(node.value()));
    if (!is_seen || !evaluator_.on_skipped_member(node, call, owner, why_)) walk(node.value(), use);
  }

  void walk_call(const Node& node, Use use) {
    const Node& callee = node.callee();
    const std::string path = path_of(callee);
    if (callee.is(Kind::Attribute)) {
      const Value* owner = known(callee.value());
      const bool reads = owner != nullptr && (owner->is(Is::Tuple) || owner->is(Is::Dict)) &&
                         is_among(callee.text, kReadingMethods);
      walk_attribute(callee, &node, reads ? std::min(use, Use::Items) : Use::Whole);
    } else if (path == "vars" && !node.arguments().empty()) {
      patch(node.arguments().front(), {});
    } else if ((path != "globals" && path != "locals") || use > Use::Read) {
      walk(callee, Use::Whole);
    }
    if ((path == "setattr" || path == "delattr") && !node.arguments().empty())
      patch(node.arguments().front(), {});
    const bool only_reads =
        is_from_library(callee) && !is_among(callee.text, kChanging) && !path.starts_with("itertools");
    const bool only_shows = is_among(path, kShowing) || path.starts_with("IPython.display.");
    const Use given = only_shows                                                  ? Use::Show
                      : only_reads                                                ? Use::Read
                      : is_among(path, kCopying) || path.starts_with("itertools") ? Use::Items
                                                                                  : Use::Whole;
    for (const Node& argument : node.arguments()) walk(argument, given);
  }

  // Whether or not anything keeps it, it may run at any time from now on.
  void walk_definition(const Node& node) {
    const Node* body = node.is(Kind::Comprehension) ? nullptr : &node.body();
    if (body == nullptr) walk(node.clauses().front().iterable(), Use::Items);
    for (const Node& part : node) {
      if (body != nullptr && &part != body) walk(part, Use::Whole);
    }
    if (node.is(Kind::Class)) return walk(*body, Use::Whole);
    const bool ends = node.is(Kind::Comprehension) && node.text != "generator";
    const ScopedValue later(is_deferred_, is_deferred_ || (!ends && !is_program(node)));
    walk_body(node);
  }

  void walk_body(const Node& node) {
    const ScopedValue again(repeats_, true);
    const Declarations& declared = evaluator_.declarations(node);
    functions_.push_back(&declared);
    if (node.is(Kind::Comprehension)) {
      walk(node.element(), Use::Whole);
      for (const Node& clause : node.clauses()) {
        if (&clause != &node.clauses().front()) walk(clause.iterable(), Use::Items);
        for (const Node& condition : clause.conditions()) walk(condition, Use::Show);
      }
      // A generator's `:=` binds a name of the function around it.
      if (is_deferred_) python::each_bound_name(node, [&](std::string_view name) { expose_assigned(name); });
    } else {
      walk(node.body(), Use::Whole);
      for (const std::string_view name : declared.globals) expose_assigned(name);
      for (const std::string_view name : declared.nonlocals) expose_assigned(name);
    }
    functions_.pop_back();
  }

  void expose_assigned(std::string_view name) {
    if (is_local({.kind = Kind::Name, .text = name})) return;
    exposure_of(name).assigned = true;
    Scope* owner = functions_.back()->globals.contains(name) ? nullptr : evaluator_.owner_of(name, scope_);
    forget(evaluator_.is_local(owner) ? *owner : *evaluator_.file_, name);
  }

  void forget(std::string_view name) {
    Scope* owner = scope_;
    if (!user_.is_statement()) {
      while (owner->node != nullptr && owner->node->is(Kind::Comprehension)) owner = owner->parent;
    }
    if (const Declarations* declared = owner->declared) {
      if (declared->globals.contains(name)) owner = evaluator_.file_;
      if (declared->nonlocals.contains(name)) owner = evaluator_.owner_of(name, owner->parent);
    }
    if (owner != nullptr && name != "*" && !is_imported_alike(name)) forget(*owner, name);
  }

  // The name may also keep its value, which could then be changed through it.
  void forget(Scope& scope, std::string_view name) {
    const auto old = scope.names.find(name);
    if (old != scope.names.end() && !old->second.value.is(Is::Symbol)) reach(old->second.value, Use::Whole);
    forgotten_.emplace_back(&scope, name);
  }

  // `try: import numpy as np` gives the name one value, if any.
  bool is_imported_alike(std::string_view name) {
    if (!has_import_) return false;
    std::size_t bindings = 0;
    python::each_bound_name(user_, [&](std::string_view other) { bindings += other == name ? 1 : 0; });
    evaluator_.spend(user_.source.size() / 256);
    const Value* old = evaluator_.find(name, scope_);
    std::optional<Value> value = old != nullptr ? std::optional(*old) : std::nullopt;
    python::any_node(user_, [&](const Node& node) {
      if (!node.is(Kind::Import)) return false;
      for (const Node& alias : node) {
        if (python::imported_name(alias) != name) continue;
        const Value imported = imported_value(node, alias);
        if (!value) value = imported;
        if (value->is(Is::Symbol) && value->text == imported.text && bindings > 0) --bindings;
      }
      return false;
    });
    if (bindings == 0 && value) evaluator_.assign_name(name, *value, scope_);
    return bindings == 0;
  }

  void forget_all() {
    evaluator_.unseen_names_ = why_;
    if (is_deferred_) evaluator_.unseen_writer_ = why_;
    if (std::exchange(forgets_all_, true)) return;
    for (Scope& scope : evaluator_.scopes_) {
      evaluator_.spend(1 + scope.names.size());
      for (const auto& [name, entry] : scope.names) {
        if (!entry.value.is(Is::Symbol) || entry.value.node != nullptr) forget(scope, name);
      }
    }
  }

  void reach(const Value& value, Use use) {
    const bool is_reflective = is_among(package_of(value), kReflectiveModules) ||
                               is_among(value.text, kReflectiveModules) || is_among(value.text, kReflective);
    if (value.is(Is::Symbol) && is_reflective) forget_all();
    if (value.is(Is::Object) || value.is(Is::Symbol)) evaluator_.on_escape(value, use, user_, why_);
    if (value.parts && !value.parts->escaped) pending_.emplace_back(value, use);
  }

  void drain() {
    std::set<std::pair<const Parts*, Use>> seen;
    while (!pending_.empty()) {
      const auto [value, use] = std::move(pending_.back());
      pending_.pop_back();
      Parts& parts = *value.parts;
      if (parts.escaped || !seen.emplace(&parts, use).second) continue;
      evaluator_.spend(1 + parts.values.size() / 4);
      // Even to show or to read the others may run them.
      const bool is_data = value.is(Is::Tuple) || value.is(Is::Dict);
      const bool is_view = value.is(Is::Iterator);
      parts.escaped = !is_data || use == Use::Whole;
      if (parts.escaped && (parts.form == Form::Mutable || parts.form == Form::Once)) parts.lost = &user_;
      for (const Value& part : parts.values)
        reach(part, is_view ? Use::Items : is_data && use <= Use::Read ? use : Use::Whole);
      if (value.node == nullptr || !(value.is(Is::Function) || is_view)) continue;
      const ScopedValue closure(scope_, value.scope != nullptr ? value.scope : scope_);
      const ScopedValue later(is_deferred_, true);
      walk_body(*value.node);
    }
    for (const auto& [scope, name] : std::exchange(forgotten_, {})) evaluator_.store(*scope, name, why_);
  }

  Evaluator& evaluator_;
  const Node& user_;
  const Value& why_;
  Scope* scope_;
  std::unordered_map<const Node*, Value> operands_;
  /// The functions around the node, within the code that is stepped over.
  std::vector<const Declarations*> functions_;
  /// The node may be evaluated again, with other values.
  bool repeats_ = false;
  /// The node may be evaluated at any later time.
  bool is_deferred_ = false;
  bool forgets_all_ = false;
  bool has_import_ = false;
  std::vector<std::pair<Value, Use>> pending_;
  std::vector<std::pair<Scope*, std::string_view>> forgotten_;
};

Value Evaluator::obstacle(const Node& node, std::size_t first_operand, const Error& error) const {
  for (const auto& [source, value] : std::span(operands_).subspan(first_operand)) {
    if (value.is(Is::Unknown)) {
      // An undefined function may be one of Python's that we lack.
      const bool is_callee =
          node.is(Kind::Call) && value.node == &node.callee() && node.callee().is(Kind::Name);
      return {
          .kind = Is::Unknown, .text = is_callee ? "" : value.text, .node = is_callee ? &node : value.node};
    }
    if (value.parts && value.parts->lost != nullptr) return {.kind = Is::Unknown, .node = value.parts->lost};
  }
  return {.kind = Is::Unknown, .text = error.cause(), .node = &node};
}

Value Evaluator::skip(const Node& node, std::size_t first_operand, Value why) {
  if (node.size() == 0) return why;
  spend(kCostOfFailure);
  ++failures_;
  Skipper skipper(*this, node, why, first_operand);
  const bool is_from_library = !node.is_statement() && skipper.is_from_library(node);
  skipper.skip(node);
  if (is_from_library) why.note = Note::Library;
  return why;
}

void Evaluator::pass_over(const Node& node) {
  const Value why{.kind = Is::Unknown, .node = &node};
  Skipper(*this, node, why, operands_.size()).skip(node);
}

void Evaluator::escape(const Value& value, Use use, const Node& user, const Value& why) {
  Skipper(*this, user, why, operands_.size()).escape(value, use);
}

}  // namespace tirproof::detail::tvmscript
