#include "ir/formats/detail/tvmscript/file_walker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "ir/core/visit.h"

namespace tirproof::detail::tvmscript {
namespace {

bool is_program(const Node& node) {
  return node.is(Kind::Def) && std::ranges::any_of(node[0], [](const Node& decorator) {
           const std::string_view name = (decorator.is(Kind::Call) ? decorator[0] : decorator).text;
           return name == "prim_func" || name == "function";
         });
}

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
      Value name = Value::symbol("module." + std::string(node.text));
      if (std::ranges::none_of(node[2], is_program)) name.node = &node;
      evaluator_.bind(node.text, std::move(name));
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
    case Kind::OtherStatement:
      if (node.text == "del") forget(node[0], node);
      break;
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
    const bool is_taken = on_definition_(node, owner);
    if (!is_program(node)) note_effects(node[3]);
    if (is_taken || !holds_definition(node[3])) return;
    const Evaluator::Frame frame(evaluator_);
    for (const Node& parameter : node[1])
      evaluator_.bind(parameter.text, {.kind = Is::Unknown, .node = &node});
    walk(node[3], node.text, true);
  }

  // A function may be called at any time, so what it can change is never known again.
  void note_effects(const Node& node) {
    if (node.is(Kind::Def)) return;
    if (node.is(Kind::OtherStatement, "global") || node.is(Kind::OtherStatement, "nonlocal")) {
      for (const Node& name : python::items_of(node[0])) unstable_.insert(name.text);
      for (const Node& names : node) forget(names, node);
    } else if (node.is(Kind::Expression) && node[0].is(Kind::Call) && node[0][0].is(Kind::Attribute)) {
      forget(node[0][0], node);
    } else if ((node.is(Kind::Assign) || node.is(Kind::AugAssign)) && node[0].is(Kind::Subscript)) {
      forget(node[0], node);
    }
    for (const Node& child : node) {
      if (child.kind >= Kind::Suite) note_effects(child);
    }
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
    if (!target.is(Kind::Name) || unstable_.contains(target.text)) return forget(target, statement);
    const bool unnamed = value.expr && value.expr.op() == Op::Var && value.expr.name().empty();
    evaluator_.bind(target.text,
                    unnamed ? Value::of(make_var(std::string(target.text), value.expr.type())) : value);
  }

  void forget(const Node& target, const Node& statement) {
    if (target.is(Kind::Name)) return evaluator_.bind(target.text, {.kind = Is::Unknown, .node = &statement});
    if (target.is(Kind::Attribute) || target.is(Kind::Subscript)) {
      const Value* old = target[0].is(Kind::Name) ? evaluator_.find(target[0].text) : nullptr;
      if (!target[0].is(Kind::Name)) forget(target[0], statement);
      if (old != nullptr && old->shared_items) evaluator_.forget_list(*old, statement);
    } else if (target.is(Kind::Tuple) || target.is(Kind::List) || target.is(Kind::Starred)) {
      for (const Node& part : target) forget(part, statement);
    }
  }

  static constexpr std::size_t kCostOfFailure = 20;

  Evaluator& evaluator_;
  const Action& on_definition_;
  std::set<std::string_view> unstable_;
};

class Fingerprinter {
public:
  explicit Fingerprinter(Evaluator& evaluator) : evaluator_(evaluator) {}

  std::string of(const Node& definition) {
    seen_.insert(definition.text);
    for (const Node& part : definition.children(1)) add(part);
    // Each of these may bring more.
    std::size_t done = 0;
    while (done < outer_.size()) add(*outer_[done++]);
    if (depends_on_running_) add_all_but_programs(evaluator_.tree().root());
    while (done < outer_.size()) add(*outer_[done++]);
    evaluator_.spend(text_.size() / 64);
    return std::move(text_);
  }

private:
  static bool is_ignored(const Node& statement) {
    if (!statement.is(Kind::Expression)) return false;
    const Node& value = statement[0];
    return value.is(Kind::String) || (value.is(Kind::Call) && value[0].is(Kind::Attribute, "func_attr"));
  }

  void add_all_but_programs(const Node& node) {
    // Printing adds imports and a module's class, and drops those that no name uses.
    if (is_program(node) || (node.is(Kind::Import) && node.column == 1)) return;
    if (node.is(Kind::Class) && std::ranges::any_of(node[2], is_program)) {
      for (const Node& member : node[2]) add_all_but_programs(member);
      return;
    }
    if (node.kind < Kind::Suite || node.is(Kind::Expression)) return add(node);
    fmt::format_to(std::back_inserter(text_), "({} {}", static_cast<int>(node.kind), node.text);
    for (const Node& child : node) add_all_but_programs(child);
    text_ += ')';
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
    if (value != nullptr) outer_.push_back(value);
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
    if (value.node != nullptr && !is_program(*value.node)) {
      add(*value.node);
      depends_on_running_ |= !value.is(Is::Function);
    }
    text_ += ']';
  }

  Evaluator& evaluator_;
  std::string text_;
  std::set<std::string_view> seen_;
  std::vector<const Value*> outer_;
  /// Any statement may have a say in an unknown value, or in the attributes of a class.
  bool depends_on_running_ = false;
};

}  // namespace

void walk_file(Evaluator& evaluator,
               const std::function<bool(const Node&, std::string_view)>& on_definition) {
  FileWalker(evaluator, on_definition).walk(evaluator.tree().root(), "", true);
}

// The first line comes without its indentation, which the others still have.
std::string text_of(const Node& definition) {
  const std::size_t indentation = definition.column - 1;
  std::string text;
  for (std::string_view rest = definition.source; !rest.empty();) {
    if (!text.empty())
      rest.remove_prefix(std::min({indentation, rest.find_first_not_of(" \t"), rest.size()}));
    const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    text += rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return text;
}

Surroundings surroundings_of(const Source& source, const std::string& text) {
  std::set<std::string_view> used;
  const std::function<void(const Node&)> note_names = [&](const Node& node) {
    if (node.is(Kind::Name)) used.insert(node.text);
    for (const Node& child : node) note_names(child);
  };
  const std::function<bool(const Node&)> is_used = [&](const Node& target) {
    return target.is(Kind::Name) ? used.contains(target.text) : std::ranges::any_of(target, is_used);
  };
  const SyntaxTree users = SyntaxTree::of_file(source_from_text(text));
  note_names(users.root());
  const SyntaxTree file = SyntaxTree::of_file(source);
  const auto is_needed = [&](const Node& node) {
    if (node.is(Kind::Def)) return used.contains(node.text) && !is_program(node);
    // TVM supplies its own names, whose imports differ between its versions.
    if (node.is(Kind::Import)) {
      return !node.text.starts_with("tvm") && std::ranges::any_of(node, [&](const Node& alias) {
        return !alias.text.starts_with("tvm") && used.contains(alias[0] ? alias[0].text : alias.text);
      });
    }
    return (node.is(Kind::Assign) || node.is(Kind::AnnAssign) || node.is(Kind::AugAssign)) &&
           is_used(node[0]);
  };
  Surroundings surroundings;
  std::vector<std::string> found;
  for (std::size_t i = file.root().size(); i > 0; --i) {
    const Node& node = file.root()[i - 1];
    if (node.is(Kind::Class) && used.contains(node.text)) surroundings.class_name = node.text;
    if (!is_needed(node)) continue;
    note_names(node);
    found.push_back(text_of(node) + "\n");
  }
  if (!found.empty())
    surroundings.statements = fmt::format("\n{}", fmt::join(found.rbegin(), found.rend(), ""));
  return surroundings;
}

std::string fingerprint(Evaluator& evaluator, const Node& definition) {
  return Fingerprinter(evaluator).of(definition);
}

}  // namespace tirproof::detail::tvmscript
