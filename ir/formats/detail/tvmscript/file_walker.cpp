#include "ir/formats/detail/tvmscript/file_walker.h"

#include <fmt/format.h>

#include <iterator>
#include <set>

#include "ir/core/visit.h"

namespace tirproof::detail::tvmscript {
namespace {

class FileWalker {
public:
  using Action = std::function<bool(const Node&, std::string_view)>;

  FileWalker(Evaluator& evaluator, const Action& on_definition)
      : evaluator_(evaluator), on_definition_(on_definition) {}

  /// `certain` is false where the statements may run any number of times.
  void walk(const Node& suite, std::string_view owner, bool certain) {
    for (const Node& node : suite) evaluator_.at(node, [&] { statement(node, owner, certain); });
  }

private:
  void statement(const Node& node, std::string_view owner, bool certain) {
    switch (node.kind) {
    case Kind::Import: return evaluator_.bind_import(node);
    case Kind::Def: return definition(node, owner, certain);
    case Kind::Class: {
      evaluator_.bind(node.text, Value::symbol("module." + std::string(node.text)));
      const Evaluator::Frame frame(evaluator_);
      return walk(node[2], node.text, certain);
    }
    case Kind::Assign:
    case Kind::AnnAssign:
    case Kind::AugAssign: return assignment(node, certain);
    case Kind::Expression:
      // `shape.append(4)` changes a list.
      if (node[0].is(Kind::Call) && node[0][0].is(Kind::Attribute)) forget(node[0][0], node);
      return;
    case Kind::If:
      if (const Value condition = evaluator_.try_evaluate(node[0]); condition.is_number()) {
        return walk(node[truth(condition) ? 1 : 2], owner, certain);
      }
      if (node[0].source.starts_with("__name__")) return walk(node[1], owner, certain);
      break;
    case Kind::For: forget(node[0], node); break;
    default: break;
    }
    for (const Node& child : node) {
      if (child.is(Kind::WithItem)) forget(child[1], node);
      if (child.is(Kind::Suite)) walk(child, owner, certain && node.is(Kind::With));
    }
  }

  void definition(const Node& node, std::string_view owner, bool certain) {
    evaluator_.bind(
        node.text,
        {.kind = certain ? Is::Function : Is::Unknown, .node = &node, .scope = &evaluator_.scope()});
    if (on_definition_(node, owner) || !holds_definition(node[3])) return;
    const Evaluator::Frame frame(evaluator_);
    for (const Node& parameter : node[1])
      evaluator_.bind(parameter.text, {.kind = Is::Unknown, .node = &node});
    walk(node[3], node.text, true);
  }

  static bool holds_definition(const Node& node) {
    if (node.kind < Kind::Suite) return false;
    return node.is(Kind::Def) || std::any_of(node.begin(), node.end(), holds_definition);
  }

  void assignment(const Node& node, bool certain) {
    const auto targets = node.children().first(node.is(Kind::Assign) ? node.size() - 1 : 1);
    try {
      if (certain && node.back()) {
        Value value = evaluator_.evaluate(node.back());
        if (node.is(Kind::AugAssign))
          value = evaluator_.operation(node.text, evaluator_.evaluate(node[0]), value);
        for (const Node& target : targets)
          evaluator_.unpack(target, value, [&](auto& part, auto& item) { assign(part, item, node); });
        return;
      }
    } catch (const LimitError&) {
      throw;
    } catch (const Error&) {
      // It is no part of a program unless one uses it, which is reported there.
      evaluator_.spend(kCostOfFailure);
    }
    for (const Node& target : targets) forget(target, node);
  }

  void assign(const Node& target, const Value& value, const Node& statement) {
    if (!target.is(Kind::Name)) return forget(target, statement);
    const bool unnamed = value.expr && value.expr.op() == Op::Var && value.expr.name().empty();
    evaluator_.bind(target.text,
                    unnamed ? Value::of(make_var(std::string(target.text), value.expr.type())) : value);
  }

  void forget(const Node& target, const Node& statement) {
    if (target.is(Kind::Name)) return evaluator_.bind(target.text, {.kind = Is::Unknown, .node = &statement});
    if (target.is(Kind::Attribute) || target.is(Kind::Subscript)) {
      const Value* old = target[0].is(Kind::Name) ? evaluator_.find(target[0].text) : nullptr;
      if (old == nullptr || old->is(Is::Tuple) || old->is(Is::Dict)) forget(target[0], statement);
    } else if (target.is(Kind::Tuple) || target.is(Kind::List) || target.is(Kind::Starred)) {
      for (const Node& part : target) forget(part, statement);
    }
  }

  static constexpr std::size_t kCostOfFailure = 20;

  Evaluator& evaluator_;
  const Action& on_definition_;
};

class Fingerprinter {
public:
  explicit Fingerprinter(Evaluator& evaluator) : evaluator_(evaluator) {}

  std::string of(const Node& definition) {
    seen_.insert(definition.text);
    for (const Node& part : definition.children(1)) add(part);
    // Each of these may bring more.
    for (std::size_t i = 0; i < outer_.size(); ++i) add(*outer_[i]);
    evaluator_.spend(text_.size() / 64);
    return std::move(text_);
  }

private:
  static bool is_ignored(const Node& statement) {
    if (!statement.is(Kind::Expression)) return false;
    const Node& value = statement[0];
    return value.is(Kind::String) || (value.is(Kind::Call) && value[0].is(Kind::Attribute, "func_attr"));
  }

  void add(const Node& node) {
    if (is_ignored(node)) return;
    const bool is_number = node.is(Kind::Int) || node.is(Kind::Float);
    const std::string_view text = is_number ? ""
                                  : node.is(Kind::OtherExpression) || node.is(Kind::OtherStatement)
                                      ? node.source
                                      : node.text;
    const Kind kind = node.is(Kind::List) ? Kind::Tuple : node.kind;
    fmt::format_to(std::back_inserter(text_), "({} {}:{}", static_cast<int>(kind), text.size(), text);
    if (node.integer != 0 || node.real != 0)
      fmt::format_to(std::back_inserter(text_), " {} {}", node.integer, node.real);
    for (const Node& child : node) add(child);
    text_ += ')';
    if (!node.is(Kind::Name) || !seen_.insert(node.text).second) return;
    const Value* value = evaluator_.find(node.text);
    if (value != nullptr && !value->is(Is::Symbol)) outer_.push_back(value);
  }

  void add(const Value& value) {
    fmt::format_to(std::back_inserter(text_), "[{} {} {} {}:{}", static_cast<int>(value.kind), value.integer,
                   value.real, value.text.size(), value.text);
    const auto add_expr = [&](const Expr& expr) {
      fmt::format_to(std::back_inserter(text_), " {} {}", to_string(expr), expr.hash());
    };
    if (value.expr) add_expr(value.expr);
    if (value.buffer) {
      text_ += to_string(value.buffer->type) + value.buffer->scope;
      std::ranges::for_each(value.buffer->shape, add_expr);
      std::ranges::for_each(value.buffer->strides, add_expr);
    }
    for (const Value& item : value.items()) add(item);
    // Another program of the file has a verdict of its own.
    const bool is_program =
        value.node != nullptr && value.node->is(Kind::Def) &&
        std::any_of((*value.node)[0].begin(), (*value.node)[0].end(), [](const Node& decorator) {
          const Node& name = decorator.is(Kind::Call) ? decorator[0] : decorator;
          return name.text == "prim_func" || name.text == "function";
        });
    if (value.node != nullptr && !is_program) add(*value.node);
    text_ += ']';
  }

  Evaluator& evaluator_;
  std::string text_;
  std::set<std::string_view> seen_;
  std::vector<const Value*> outer_;
};

}  // namespace

void walk_file(Evaluator& evaluator,
               const std::function<bool(const Node&, std::string_view)>& on_definition) {
  FileWalker(evaluator, on_definition).walk(evaluator.tree().root(), "", true);
}

std::string fingerprint(Evaluator& evaluator, const Node& definition) {
  return Fingerprinter(evaluator).of(definition);
}

}  // namespace tirproof::detail::tvmscript
