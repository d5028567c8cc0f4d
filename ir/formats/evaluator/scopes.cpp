// The Evaluator's names, and its limits.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/formats/evaluator/depends_on_line.h"
#include "ir/formats/evaluator/evaluator.h"
#include "ir/formats/python/lexer.h"
#include "support/spelling.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::size_t kOperationsPerByte = 4;

// TVM prints its imports as comments, so these need none.
constexpr std::pair<std::string_view, std::string_view> kUsualNames[] = {{"T", "T"},
                                                                         {"tir", "T"},
                                                                         {"tirx", "T"},
                                                                         {"Tx", "T"},
                                                                         {"te", "T"},
                                                                         {"I", "I"},
                                                                         {"R", "R"},
                                                                         {"np", "np"},
                                                                         {"tvm", "tvm"},
                                                                         {"math", "math"},
                                                                         {"TypeVar", "typing.TypeVar"}};
constexpr std::string_view kBuiltins[] = {
    "abs",   "all",      "any",      "bool",  "dict",    "divmod",       "enumerate", "filter", "float",
    "int",   "iter",     "len",      "list",  "map",     "max",          "min",       "next",   "pow",
    "print", "range",    "reversed", "round", "sorted",  "staticmethod", "str",       "sum",    "tuple",
    "zip",   "metadata", "eval",     "exec",  "globals", "locals",       "vars"};
// Those that we lack, which are no mistake.
constexpr std::string_view kOtherBuiltins[] = {
    "ascii",   "bin",   "bytearray",  "bytes",      "callable", "chr",     "compile",  "complex",
    "delattr", "dir",   "format",     "frozenset",  "getattr",  "hasattr", "hash",     "hex",
    "id",      "input", "isinstance", "issubclass", "object",   "oct",     "open",     "ord",
    "repr",    "set",   "setattr",    "slice",      "super",    "type",    "__name__", "__file__"};
// Those that NumPy, TVM, `math` or `operator` have too.
constexpr std::string_view kCommonBuiltins[] = {"abs", "all", "any", "bool",  "divmod",
                                                "max", "min", "pow", "round", "sum"};

void check_height(int height) {
  if (height <= python::kMaxHeight) return;
  throw LimitError(fmt::format("this value nests past the limit of {} levels", python::kMaxHeight));
}

void add_weight(const Expr& expr, int height, std::size_t& weight, std::size_t most) {
  check_height(height);
  if (++weight > most) return;
  for (const Expr& arg : expr.args()) add_weight(arg, height + 1, weight, most);
}

// Lists share their parts, so the walk must stop at the budget.
void add_weight(const Value& value, int levels, std::size_t& weight, std::size_t most) {
  if (levels > python::kMaxNesting)
    throw LimitError(fmt::format("lists nest past the limit of {} levels", python::kMaxNesting));
  if (value.expr) return add_weight(value.expr, 0, weight, most);
  weight += 1 + (value.is(Is::String) ? value.text.size() / 16 : 0);
  if (!value.parts || weight > most) return;
  for (const Value& part : value.parts->values) add_weight(part, levels + 1, weight, most);
}

void declare(const Node& node, Declarations& declared) {
  if (node.is(Kind::OtherExpression, "yield") || node.is(Kind::OtherExpression, "await"))
    declared.suspends = true;
  if (node.is(Kind::OtherStatement, "global") || node.is(Kind::OtherStatement, "nonlocal")) {
    for (const Node& name : node.names()) {
      (node.text == "global" ? declared.globals : declared.nonlocals).insert(name.text);
      declared.locals.erase(name.text);
    }
  }
  if (node.is(Kind::Def) || node.is(Kind::Lambda) || node.is(Kind::Class)) return;
  for (const Node& child : node) declare(child, declared);
}

}  // namespace

Evaluator::Evaluator(const SyntaxTree& tree, std::size_t spare_operations)
    : tree_(tree),
      scope_(&scopes_.emplace_back()),
      spare_operations_(spare_operations),
      budget_(spare_operations + kOperationsPerByte * tree.source()->text().size()) {
  file_ = &scopes_.emplace_back(Scope{.parent = scope_});
  for (const auto& [name, path] : kUsualNames) predefine(name, Value::symbol(std::string(path)));
  for (const std::string_view name : kBuiltins) predefine(name, Value::symbol(std::string(name)));
  scope_ = file_;
}

Evaluator::~Evaluator() {
  for (const auto& parts : changeable_) *parts = {};
}

Evaluator::Frame::Frame(Evaluator& evaluator, Scope* parent, const Node* node)
    : evaluator_(evaluator), outer_(evaluator.scope_) {
  evaluator.spend(4);
  const Declarations* declared = node != nullptr ? &evaluator.declarations(*node) : nullptr;
  evaluator.depth_ += 2;
  evaluator.scope_ = &evaluator.scopes_.emplace_back(Scope{.parent = parent != nullptr ? parent : outer_,
                                                           .node = node,
                                                           .declared = declared,
                                                           .epoch = evaluator.epoch_});
}

Evaluator::Frame::~Frame() {
  evaluator_.depth_ -= 2;
  evaluator_.scope_ = outer_;
}

const Declarations& Evaluator::declarations(const Node& definition) {
  const auto [entry, is_new] = declarations_.try_emplace(&definition);
  Declarations& declared = entry->second;
  if (!is_new) return declared;
  const auto add = [&](std::string_view name) { declared.locals.insert(name); };
  if (definition.is(Kind::Comprehension)) {
    for (const Node& clause : definition.clauses()) python::each_target_name(clause.target(), add);
  } else if (definition.is(Kind::Class)) {
    // A class's own names fall back on the outer ones, so none counts as local.
    declare(definition.body(), declared);
    for (const Node& member : definition.body()) {
      if (!is_program(member)) declared.members.push_back(&member);
    }
  } else {
    for (const Node& parameter : definition.parameters()) add(parameter.text);
    python::each_bound_name(definition.body(), add);
    declare(definition.body(), declared);
    declared.suspends |= definition.is_async();
  }
  return declared;
}

void Evaluator::spend(std::size_t operations) {
  check_height(depth_ / 2);
  if (operations > budget_) {
    throw LimitError(
        fmt::format("this expands past the limit of {} operations, and {} more for each byte of the file",
                    spare_operations_, kOperationsPerByte));
  }
  budget_ -= operations;
}

std::size_t Evaluator::weigh(const Value& value) const {
  std::size_t weight = 0;
  add_weight(value, 0, weight, budget_);
  return weight;
}

bool Evaluator::is_patched(const std::string& module) const {
  const auto next = patched_.lower_bound(module);
  return next != patched_.end() && (*next == module || next->starts_with(module + "."));
}

void Evaluator::begin_program(bool may_be_current) {
  may_be_current_ = may_be_current;
  read_constant_variable_ = false;
  replacements_.clear();
}

void Evaluator::rethrow_at(const Node& node, const Error& error) const {
  if (error.pos()) throw;
  if (dynamic_cast<const LimitError*>(&error)) throw LimitError(error.cause(), tree_.pos(node));
  if (dynamic_cast<const Raised*>(&error)) throw Raised(error.cause(), tree_.pos(node));
  if (dynamic_cast<const InputError*>(&error)) throw InputError(error.cause(), tree_.pos(node));
  if (const auto* other = dynamic_cast<const DependsOnLine*>(&error)) throw other->at(tree_.pos(node));
  if (dynamic_cast<const Unsupported*>(&error)) throw Unsupported(error.cause(), tree_.pos(node));
  throw;
}

void Evaluator::bind(std::string_view name, Value value) { store(*scope_, name, std::move(value)); }

void Evaluator::store(Scope& scope, std::string_view name, Value value) {
  // While a function is read, a value is paid for at each use instead.
  const std::size_t weight = weigh(value);
  if (runs_file_) spend(weight);
  if (runs_file_ && !value.is(Is::Unknown)) {
    const auto found = scope.exposed.find(name);
    if (found != scope.exposed.end() || (unseen_writer_ && &scope == file_ && !value.is(Is::Symbol))) {
      const Scope::Exposure exposure =
          found != scope.exposed.end() ? found->second : Scope::Exposure{Use::Whole, true, unseen_writer_};
      escape(value, exposure.assigned ? Use::Whole : exposure.use, *exposure.why.node, exposure.why);
      if (exposure.assigned) value = exposure.why;
    }
  }
  const auto [entry, is_new] = scope.names.try_emplace(std::string(name));
  const Value& old = entry->second.value;
  const bool is_same = old.is(Is::Symbol) && value.is(Is::Symbol) && old.text == value.text;
  entry->second = {std::move(value), weight, entry->second.rebound || (!is_new && !is_same)};
}

Scope* Evaluator::owner_of(std::string_view name, Scope* from) const {
  for (Scope* scope = from; scope != nullptr; scope = scope->parent) {
    if (scope->declared != nullptr && scope->declared->globals.contains(name)) scope = file_;
    if (scope->names.contains(name) || (scope->declared != nullptr && scope->declared->locals.contains(name)))
      return scope;
  }
  return nullptr;
}

namespace {

const Scope::Entry* find_entry(std::string_view name, const Scope* from, const Scope* file) {
  for (const Scope* scope = from; scope != nullptr; scope = scope->parent) {
    if (scope->declared != nullptr && scope->declared->globals.contains(name)) scope = file;
    if (const auto found = scope->names.find(name); found != scope->names.end()) return &found->second;
    if (scope->declared != nullptr && scope->declared->locals.contains(name)) break;
  }
  return nullptr;
}

}  // namespace

const Value* Evaluator::find(std::string_view name, Scope* from) const {
  const Scope::Entry* entry = find_entry(name, from != nullptr ? from : scope_, file_);
  return entry != nullptr ? &entry->value : nullptr;
}

Value Evaluator::name(const Node& node) {
  const Scope::Entry* entry = find_entry(node.text, scope_, file_);
  if (entry == nullptr && std::ranges::count(kOtherBuiltins, node.text) > 0)
    throw Unsupported(fmt::format("Python's `{}`", node.text));
  if (entry == nullptr && (runs_file_ || !unseen_names_)) {
    constexpr std::size_t kMostCandidates = 500;
    std::vector<std::string_view> known;
    for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
      if (known.size() + scope->names.size() > kMostCandidates) break;
      for (const auto& other : scope->names) known.push_back(other.first);
    }
    const std::string_view near = nearest_name(node.text, known);
    throw InputError(fmt::format("`{}` is not defined here{}", node.text,
                                 near.empty() ? "" : fmt::format("; did you mean `{}`?", near)));
  }
  const Value& value = entry != nullptr ? entry->value : unseen_names_;
  if (value.is(Is::Unknown)) {
    if (runs_file_) return value;
    throw DependsOnLine(fmt::format("`{}`, whose value only running ", node.text), value.node->line,
                        " would give,");
  }
  spend(!value.parts ? entry->weight : runs_file_ ? 1 : weigh(value));
  if (value.is(Is::Cell)) return Value::of(make_load(value.buffer, {}));
  read_constant_variable_ |= value.node != nullptr && value.expr.as_int();
  if (value.expr && !replacements_.empty()) {
    const auto found = replacements_.find(value.expr.node());
    if (found != replacements_.end()) {
      Value replaced = Value::of(found->second);
      spend(weigh(replaced));
      return replaced;
    }
  }
  return value;
}

void Evaluator::unpack(const Node& target, const Value& value,
                       const std::function<void(const Node&, const Value&)>& action) {
  if (!target.is(Kind::Tuple) && !target.is(Kind::List)) return action(target, value);
  if (value.is(Is::Unknown) && runs_file_) {
    for (const Node& part : target) unpack(part.is(Kind::Starred) ? part.value() : part, value, action);
    return;
  }
  const bool is_single = !value || value.is_number() || value.expr || value.is(Is::Object) || value.buffer;
  const std::vector<Value> items = is_single ? std::vector<Value>() : collect(value);
  const Node* star = std::ranges::find(target, Kind::Starred, &Node::kind);
  const bool fits = star == target.end() ? items.size() == target.size() : items.size() + 1 >= target.size();
  if (is_single || !fits) {
    constexpr std::size_t kMostShown = 12;
    std::vector<std::string> shown;
    for (const Value& item : std::span(items).first(std::min(items.size(), kMostShown)))
      shown.push_back(describe(item));
    if (items.size() > kMostShown) shown.emplace_back("...");
    const std::string given =
        is_single ? fmt::format("the single value {}; drop the comma", describe(value))
                  : fmt::format("these {} values: [{}]", items.size(), fmt::join(shown, ", "));
    throw Raised(fmt::format("{} names cannot take {}", target.size(), given), tree_.pos(target));
  }
  auto next = items.begin();
  for (const Node& part : target) {
    if (&part != star) {
      unpack(part, *next++, action);
      continue;
    }
    const auto first = std::exchange(next, next + std::ssize(items) + 1 - std::ssize(target));
    unpack(part.value(), make_mutable(std::vector(first, next)), action);
  }
}

void Evaluator::bind_target(const Node& target, const Value& value) {
  unpack(target, value, [&](const Node& name, const Value& part) {
    if (!name.is(Kind::Name)) tree_.fail(name, "expected a name");
    bind(name.text, part);
  });
}

Value imported_value(const Node& statement, const Node& alias) {
  if (statement.text.empty())
    return Value::symbol(std::string(alias.new_name() ? alias.text : python::imported_name(alias)));
  return Value::symbol(fmt::format("{}.{}", Value::symbol(std::string(statement.text)).text, alias.text));
}

void Evaluator::bind_import(const Node& statement) {
  for (const Node& alias : statement) {
    if (alias.text == "*") return import_all(statement);
    const Value symbol = imported_value(statement, alias);
    const bool is_member = statement.text == "math" || statement.text == "numpy";
    assign_name(
        python::imported_name(alias),
        is_member ? Evaluator::member(Value::symbol(std::string(statement.text)), alias.text) : symbol,
        scope_);
  }
}

// It may bind any name, but is trusted to leave a module's name to that module.
void Evaluator::import_all(const Node& statement) {
  unseen_names_ = {.kind = Is::Unknown, .node = &statement};
  spend(file_->names.size());
  std::vector<Value> hidden;
  for (auto& [name, entry] : file_->names) {
    const bool is_module = entry.value.is(Is::Symbol) && (entry.value.text.find('.') == std::string::npos ||
                                                          entry.value.text.starts_with("tvm."));
    if (is_module || entry.value.is(Is::Object)) continue;
    // The name may also keep its value, which could then be changed through it.
    if (!entry.value.is(Is::Symbol)) hidden.push_back(entry.value);
    entry = {unseen_names_, 1, true};
  }
  escape(Value::of(std::move(hidden)), Use::Whole, statement, Value(unseen_names_));
  for (const std::string_view name : kCommonBuiltins) {
    if (statement.text != "math" || name == "pow") store(*file_, name, unseen_names_);
  }
}

Expr Evaluator::size(const Value& value, Type type_of_new) {
  if (!value.is(Is::String)) return to_expr(value);
  spend(value.text.size() + 50);
  try {
    const SyntaxTree text = SyntaxTree::of_expression(source_from_text(value.text));
    const std::function<void(const Node&)> declare = [&](const Node& node) {
      if (node.is(Kind::Lambda) || node.is(Kind::Comprehension)) throw InputError("it is not arithmetic");
      if (node.is(Kind::Name) &&
          (find(node.text) == nullptr || owner_of(node.text, scope_) == file_->parent)) {
        bind(node.text, Value::of(make_var(std::string(node.text), type_of_new)));
      }
      // What is called is no size.
      for (const Node& child : node.is(Kind::Call) ? node.arguments() : node.children()) declare(child);
    };
    declare(text.root());
    // Nothing may keep a node of this text.
    const ScopedValue reading(runs_file_, false);
    return expression(text.root());
  } catch (const LimitError& error) {
    throw LimitError(error.cause());
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a size: {}", describe(value), error.cause()));
  } catch (const Unsupported& error) {
    throw Unsupported(error.cause());
  }
}

}  // namespace tirproof::detail::tvmscript
