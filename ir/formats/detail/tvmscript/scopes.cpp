// The Evaluator's names, and its limits.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "ir/formats/detail/python_lexer.h"
#include "ir/formats/detail/tvmscript/evaluator.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::size_t kSpareSteps = 500'000;
constexpr std::size_t kStepsPerByte = 4;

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
    "abs", "bool",  "divmod", "enumerate", "float", "int", "len", "list",  "max", "min",
    "pow", "print", "range",  "reversed",  "round", "str", "sum", "tuple", "zip", "metadata"};

void check_height(int height) {
  if (height <= python::kMaxHeight) return;
  throw LimitError(fmt::format("this value nests past the limit of {} levels", python::kMaxHeight));
}

std::size_t weigh(const Expr& expr, int height) {
  check_height(height);
  std::size_t weight = 1;
  for (const Expr& arg : expr.args()) weight += weigh(arg, height + 1);
  return weight;
}

// Each part was paid for when it was evaluated, which bounds this walk.
std::size_t weigh(const Value& value, int height) {
  check_height(height);
  std::size_t weight = value.expr ? weigh(value.expr, height) : 1 + value.text.size() / 16;
  for (const Value& item : value.items()) weight += weigh(item, height + 5);
  return weight;
}

// Swapping two neighbours counts as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known) {
  constexpr std::size_t kLongest = 64;
  std::string_view best;
  if (name.size() < 3 || name.size() > kLongest) return best;
  std::size_t least = name.size() < 9 ? 2 : 3;
  for (const std::string_view candidate : known) {
    if (candidate.size() + least <= name.size() || name.size() + least <= candidate.size()) continue;
    const std::size_t distance = edit_distance(name, candidate);
    if (distance >= least) continue;
    least = distance;
    best = candidate;
  }
  return best;
}

Evaluator::Evaluator(const SyntaxTree& tree)
    : tree_(tree),
      scope_(&scopes_.emplace_back()),
      budget_(kSpareSteps + kStepsPerByte * tree.source()->text().size()) {
  for (const auto& [name, path] : kUsualNames) bind(name, Value::symbol(std::string(path)));
  for (const std::string_view name : kBuiltins) bind(name, Value::symbol(std::string(name)));
  scope_ = &scopes_.emplace_back(Scope{.parent = scope_});
}

Evaluator::Frame::Frame(Evaluator& evaluator, Scope* parent)
    : evaluator_(evaluator), outer_(evaluator.scope_) {
  check_height(evaluator.depth_ / 2);
  evaluator.spend(4);
  evaluator.depth_ += 2;
  evaluator.scope_ = &evaluator.scopes_.emplace_back(Scope{.parent = parent != nullptr ? parent : outer_});
}

Evaluator::Frame::~Frame() {
  evaluator_.depth_ -= 2;
  evaluator_.scope_ = outer_;
}

void Evaluator::spend(std::size_t steps) {
  if (steps > budget_) {
    throw LimitError(
        fmt::format("this expands past the limit of {} steps, and {} more for each byte of the file",
                    kSpareSteps, kStepsPerByte));
  }
  budget_ -= steps;
}

Value Evaluator::evaluate(const Node& node) {
  const int depth = depth_++;
  try {
    check_height(depth / 2);
    spend(1);
    Value value = dispatch(node);
    depth_ = depth;
    return value;
  } catch (const Error& error) {
    depth_ = depth;
    rethrow_at(node, error);
  }
}

Value Evaluator::try_evaluate(const Node& node) {
  try {
    return node ? evaluate(node) : Value{};
  } catch (const LimitError&) {
    throw;
  } catch (const Error&) {
    return {};
  }
}

void Evaluator::rethrow_at(const Node& node, const Error& error) const {
  if (error.pos()) throw;
  if (dynamic_cast<const LimitError*>(&error)) throw LimitError(error.cause(), tree_.pos(node));
  if (dynamic_cast<const InputError*>(&error)) throw InputError(error.cause(), tree_.pos(node));
  if (dynamic_cast<const Unsupported*>(&error)) throw Unsupported(error.cause(), tree_.pos(node));
  throw;
}

void Evaluator::bind(std::string_view name, Value value) {
  const std::size_t weight = weigh(value, 0);
  scope_->names.insert_or_assign(std::string(name), Scope::Entry{std::move(value), weight});
}

const Scope::Entry* Evaluator::find_entry(std::string_view name) const {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) return &found->second;
  }
  return nullptr;
}

const Value* Evaluator::find(std::string_view name) const {
  const Scope::Entry* entry = find_entry(name);
  return entry != nullptr ? &entry->value : nullptr;
}

Value Evaluator::name(const Node& node) {
  const Scope::Entry* entry = find_entry(node.text);
  if (entry == nullptr) {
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
  spend(entry->weight);
  const Value& value = entry->value;
  if (value.is(Is::Unknown)) {
    throw Unsupported(
        fmt::format("`{}`, whose value only running line {} would give,", node.text, value.node->line));
  }
  if (value.is(Is::Cell)) return Value::of(make_load(value.buffer, {}));
  if (value.expr && !replacements_.empty()) {
    const auto found = replacements_.find(value.expr.node());
    if (found != replacements_.end()) {
      spend(weigh(found->second, 0));
      return Value::of(found->second);
    }
  }
  return value;
}

void Evaluator::unpack(const Node& target, const Value& value,
                       const std::function<void(const Node&, const Value&)>& action) {
  if (!target.is(Kind::Tuple) && !target.is(Kind::List)) return action(target, value);
  const auto items = value.items();
  const Node* star = std::ranges::find(target, Kind::Starred, &Node::kind);
  const bool fits = star == target.end() ? items.size() == target.size() : items.size() + 1 >= target.size();
  if (!value.is(Is::Tuple) || !fits) {
    tree_.fail(target, fmt::format("{} names cannot take {}", target.size(), describe(value)));
  }
  auto next = items.begin();
  for (const Node& part : target) {
    if (&part != star) {
      unpack(part, *next++, action);
      continue;
    }
    const auto first = std::exchange(next, next + std::ssize(items) + 1 - std::ssize(target));
    unpack(part[0], Value::of(std::vector(first, next)), action);
  }
}

void Evaluator::bind_target(const Node& target, const Value& value) {
  unpack(target, value, [&](const Node& name, const Value& part) {
    if (!name.is(Kind::Name)) tree_.fail(name, "expected a name");
    bind(name.text, part);
  });
}

void Evaluator::forget_list(Value list, const Node& statement) {
  const std::function<bool(const Value&, const Value&)> holds = [&](const Value& outer, const Value& inner) {
    spend(1);
    return outer.shared_items == inner.shared_items ||
           std::ranges::any_of(outer.items(), [&](const Value& item) { return holds(item, inner); });
  };
  for (Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
    for (auto& [name, entry] : scope->names) {
      const Value& value = entry.value;
      if (value.shared_items && (holds(value, list) || holds(list, value)))
        entry = {{.kind = Is::Unknown, .node = &statement}};
    }
    spend(scope->names.size() / 16);
  }
}

void Evaluator::bind_import(const Node& statement) {
  for (const Node& alias : statement) {
    if (!alias[0] && statement.text.empty()) {
      const std::string_view package = alias.text.substr(0, alias.text.find('.'));
      bind(package, Value::symbol(std::string(package)));
      continue;
    }
    const std::string module = Value::symbol(std::string(statement.text)).text;
    bind(alias[0] ? alias[0].text : alias.text,
         Value::symbol(fmt::format("{}{}{}", module, module.empty() ? "" : ".", alias.text)));
  }
}

void Evaluator::pass_arguments(const Value& function, const Call& call) {
  const Node& parameters = (*function.node)[function.node->is(Kind::Def) ? 1 : 0];
  auto next = call.args.begin();
  Call rest = call;
  std::vector<Value> values;
  for (const Node& parameter : parameters) {
    const auto named = [&](const auto& keyword) { return keyword.first == parameter.text; };
    if (parameter.integer == 2) throw Unsupported("a function with `**` in its parameters");
    if (parameter.integer == 1) {
      values.push_back(Value::of(std::vector(std::exchange(next, call.args.end()), call.args.end())));
    } else if (next != call.args.end()) {
      values.push_back(*next++);
    } else if (std::ranges::any_of(rest.keywords, named)) {
      values.push_back(rest.take(parameter.text));
    } else if (parameter[1]) {
      values.push_back(evaluate(parameter[1]));
    } else {
      throw InputError(fmt::format("the argument `{}` is missing", parameter.text));
    }
  }
  if (next != call.args.end() || !rest.keywords.empty()) {
    throw InputError(fmt::format("too many arguments for a function of {}", parameters.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) bind(parameters[i].text, std::move(values[i]));
}

Expr Evaluator::size(const Value& value, Type type_of_new) {
  if (!value.is(Is::String)) return to_expr(value);
  spend(value.text.size() + 50);
  try {
    const SyntaxTree text = SyntaxTree::of_expression(source_from_text(value.text));
    const std::function<void(const Node&)> declare = [&](const Node& node) {
      if (node.is(Kind::Lambda) || node.is(Kind::Comprehension)) throw InputError("it is not arithmetic");
      if (node.is(Kind::Name) && find(node.text) == nullptr) {
        bind(node.text, Value::of(make_var(std::string(node.text), type_of_new)));
      }
      for (const Node& child : node) declare(child);
    };
    declare(text.root());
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
