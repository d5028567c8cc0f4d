#include "verify/assumptions.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "ir/core/search.h"
#include "ir/core/visit.h"
#include "ir/formats/evaluator/expression.h"
#include "ir/gpu/launch.h"

namespace tirproof::detail {
namespace {

using python::Kind;
using python::Node;
using python::SyntaxTree;

SyntaxTree parse(const std::string& text) {
  return SyntaxTree::of_expression(source_from_text(text, "--assume"));
}

void add_names(const SyntaxTree& tree, const Node& node, std::set<std::string>& names) {
  if (node.is(Kind::Subscript)) {
    tree.fail(node, "an assumption speaks of all of a buffer's elements at once, as in `0 <= ids < 100`");
  }
  if (node.is(Kind::Name)) names.emplace(node.text);
  for (const Node& child : node.is(Kind::Call) ? node.arguments() : node.children())
    add_names(tree, child, names);
}

std::set<std::string> names_in(const SyntaxTree& tree, const Node& node) {
  std::set<std::string> names;
  add_names(tree, node, names);
  return names;
}

/// The sizes and the scalar parameters.
std::vector<Var> scalars_of(const Function& function) {
  std::vector<Var> scalars = function.sizes;
  for (const Param& param : function.params) {
    if (param.scalar) scalars.push_back(param.scalar);
  }
  return scalars;
}

Var find_scalar(const Function& function, const std::string& name) {
  for (const Var& scalar : scalars_of(function)) {
    if (scalar.name() == name) return scalar;
  }
  return {};
}

std::optional<std::size_t> find_buffer(const Function& function, std::string_view name) {
  for (std::size_t i = 0; i < function.params.size(); ++i) {
    if (function.params[i].buffer && function.params[i].name() == name) return i;
  }
  return std::nullopt;
}

bool applies(const Function& function, const SyntaxTree& tree) {
  return std::ranges::all_of(names_in(tree, tree.root()), [&](const std::string& name) {
    return find_scalar(function, name) || find_buffer(function, name);
  });
}

class Gatherer {
public:
  explicit Gatherer(const Function& function) : function_(function) {}

  Assumptions take() { return std::move(result_); }

  void add_text(const std::string& text) {
    const SyntaxTree tree = parse(text);
    if (!applies(function_, tree)) return;
    add_clause(tree, tree.root());
    result_.listed.push_back(text);
  }

  void add_bounds(std::string_view key, Op op) {
    const Attribute* bounds = find_attribute(function_.attributes, key);
    for (std::size_t i = 0; bounds != nullptr && i < bounds->keys.size(); ++i) {
      const Var var = find_scalar(function_, bounds->keys[i]);
      const std::optional<std::int64_t> bound = bounds->items[i].scalar.as_int();
      if (!var || !is_integer(var.type()) || !bound) continue;
      result_.conditions.push_back(make_binary(op, cast(Type::Int64, var), make_int(*bound, Type::Int64)));
      result_.listed.push_back(
          fmt::format("{} {} {} ({})", var.name(), op == Op::Le ? "<=" : ">=", *bound, key));
    }
  }

  /// A `T.assume` in a launch is proved.
  void add_statements(const Stmt& stmt, bool always, bool in_launch = false) {
    if (const auto* loop = stmt.as<For>()) in_launch |= is_launched(*loop) && is_hardware(*loop);
    if (const auto* assume = stmt.as<Assume>(); assume && (!in_launch || is_assert(stmt))) {
      for (const Expr& condition : conjuncts(assume->condition)) {
        if (always && speaks_of_scalars(condition)) result_.conditions.push_back(condition);
      }
      const std::string place = stmt.pos() ? " at " + stmt.pos().file_and_line() : "";
      result_.listed.push_back(fmt::format("{} ({}{})", to_string(assume->condition),
                                           is_assert(stmt) ? "assert" : "T.assume", place));
    }
    const auto* block = stmt.as<Block>();
    const bool branches = stmt.as<For>() || stmt.as<If>() || (block && (block->predicate || block->init));
    for (const Stmt& child : children(stmt)) add_statements(child, always && !branches, in_launch);
  }

private:
  bool speaks_of_scalars(const Expr& condition) const {
    return !has_load(condition) && std::ranges::all_of(free_vars(condition), [&](const Var& var) {
      return var.same_as(find_scalar(function_, var.name()));
    });
  }

  ElementFacts& facts_of(const SyntaxTree& tree, const Node& clause, std::size_t param) {
    const Param& buffer = function_.params[param];
    if (!is_integer(buffer.type())) {
      tree.fail(clause, fmt::format("{} is {}, and only an integer buffer's elements can be assumed about",
                                    buffer.name(), to_string(buffer.type())));
    }
    const auto known = std::ranges::find(result_.elements, param, &ElementFacts::param);
    if (known != result_.elements.end()) return *known;
    return result_.elements.emplace_back(ElementFacts{param, make_var(buffer.name(), Type::Int64)});
  }

  void add_clause(const SyntaxTree& tree, const Node& clause) {
    if (clause.is(Kind::BoolOp, "and")) {
      for (const Node& operand : clause) add_clause(tree, operand);
    } else if (clause.is(Kind::Call) && clause.callee().is(Kind::Name, "distinct")) {
      const Node& buffer = clause.only_argument();
      const std::optional<std::size_t> param =
          buffer.is(Kind::Name) ? find_buffer(function_, buffer.text) : std::nullopt;
      if (!param) tree.fail(clause, "`distinct` takes the name of one integer buffer");
      facts_of(tree, clause, *param).distinct = true;
    } else {
      add_condition(tree, clause);
    }
  }

  void add_condition(const SyntaxTree& tree, const Node& clause) {
    python::Names names;
    ElementFacts* facts = nullptr;
    for (const std::string& name : names_in(tree, clause)) {
      if (const Var scalar = find_scalar(function_, name)) {
        names.values[name] = is_integer(scalar.type()) ? cast(Type::Int64, scalar) : scalar;
        continue;
      }
      if (facts) tree.fail(clause, "an assumption may speak of the elements of one buffer only");
      facts = &facts_of(tree, clause, *find_buffer(function_, name));
      names.values[name] = facts->element;
    }
    const Expr condition = python::read_expression(tree, clause, names);
    if (condition.type() != Type::Bool) {
      tree.fail(clause, "an assumption is a condition, such as `1 <= n <= 4096`, or `distinct(NAME)`");
    }
    for (const Expr& part : conjuncts(condition))
      (facts && uses(part, facts->element) ? facts->conditions : result_.conditions).push_back(part);
  }

  const Function& function_;
  Assumptions result_;
};

}  // namespace

const ElementFacts* Assumptions::facts_of(std::size_t param) const {
  const auto facts = std::ranges::find(elements, param, &ElementFacts::param);
  return facts == elements.end() ? nullptr : &*facts;
}

Assumptions gather_assumptions(const Function& function, const std::vector<std::string>& texts) {
  Gatherer gatherer(function);
  for (const std::string& text : texts) gatherer.add_text(text);
  gatherer.add_bounds("tir_var_lower_bound", Op::Ge);
  gatherer.add_bounds("tir_var_upper_bound", Op::Le);
  if (function.body) gatherer.add_statements(function.body, /*always=*/true);
  Assumptions found = gatherer.take();
  // A reader says here what it took for granted.
  const Attribute* of_reader = find_attribute(function.attributes, "assumption");
  if (of_reader != nullptr && of_reader->scalar && of_reader->scalar.op() == Op::String)
    found.listed.push_back(of_reader->scalar.name());
  return found;
}

bool assumption_applies(const Function& function, const std::string& text) {
  return applies(function, parse(text));
}

}  // namespace tirproof::detail
