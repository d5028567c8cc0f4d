// A function's statements, other than those that describe a block.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/detail/tvmscript/function_reader.h"
#include "ir/formats/detail/tvmscript/operators.h"
#include "ir/formats/detail/tvmscript/tir_calls.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::pair<std::string_view, LoopKind> kLoopKinds[] = {
    {"range", LoopKind::Serial},        {"T.serial", LoopKind::Serial},
    {"T.parallel", LoopKind::Parallel}, {"T.vectorized", LoopKind::Vectorized},
    {"T.unroll", LoopKind::Unrolled},   {"T.thread_binding", LoopKind::ThreadBinding}};

class MutationFinder {
public:
  void search(const Node& node) {
    if (node.is(Kind::Suite)) {
      suites_.emplace_back();
      for (const Node& statement : node) search(statement);
      suites_.pop_back();
    } else if (node.is(Kind::AnnAssign)) {
      suites_.back().insert_or_assign(node[0].text, &node[0]);
    } else if (node.is(Kind::Assign) || node.is(Kind::AugAssign)) {
      for (const Node& target : node.children().first(node.size() - 1)) assign(target);
      if (node.back().is(Kind::Call) && node.back()[0].text == "meta_var") note_aliased(node.back());
    } else if (node.kind > Kind::Suite) {
      for (const Node& child : node) search(child);
    }
  }

  std::set<const Node*> found;

private:
  void note_aliased(const Node& node) {
    if (node.is(Kind::Name)) aliased_.insert(node.text);
    for (const Node& child : node) note_aliased(child);
  }

  void assign(const Node& target) {
    if (target.is(Kind::Tuple) || target.is(Kind::List)) {
      for (const Node& part : target) assign(part);
    }
    if (!target.is(Kind::Name)) return;
    for (auto suite = suites_.rbegin(); suite != suites_.rend(); ++suite) {
      const auto first = suite->find(target.text);
      if (first == suite->end()) continue;
      if (suite != suites_.rbegin() || aliased_.contains(target.text)) found.insert(first->second);
      return;
    }
    suites_.back().emplace(target.text, &target);
  }

  std::vector<std::map<std::string_view, const Node*>> suites_;
  /// A T.meta_var reads these afresh at each use.
  std::set<std::string_view> aliased_;
};

For header(const Value& start, const Value& stop, const Value& step) {
  const Expr end = to_expr(stop ? stop : start);
  const Expr min = stop && start ? to_expr(start) : Expr(0);
  for (const Expr& bound : {min, end}) {
    if (is_integer(bound.type())) continue;
    throw InputError(fmt::format("a loop's bound must be an integer, but `{}` is {}", to_string(bound),
                                 to_string(bound.type())));
  }
  const Type type = min.is_int(0) && min.type() == Type::Int32 ? end.type() : (min + end).type();
  For loop{.min = cast(type, min), .extent = extent_between(cast(type, min), cast(type, end))};
  if (step) loop.step = to_expr(step);
  if (loop.step.as_int().value_or(1) < 0) throw Unsupported("a loop that counts down");
  return loop;
}

std::string message_of(const Node& node) {
  if (node.is(Kind::String) || node.size() == 0) return std::string(node.text);
  return message_of(node.back());
}

}  // namespace

std::set<const Node*> find_mutable_names(const Node& suite) {
  MutationFinder finder;
  finder.search(suite);
  return std::move(finder.found);
}

std::string FunctionReader::callee_of(const Node& node) {
  if (!node.is(Kind::Call)) return {};
  const Node* base = &node[0];
  while (base->is(Kind::Attribute)) base = &(*base)[0];
  const Value* root = base->is(Kind::Name) ? evaluator_.find(base->text) : nullptr;
  return root != nullptr && root->is(Is::Symbol) ? evaluator_.evaluate(node[0]).text : "";
}

Stmt FunctionReader::nested_suite(const Node& suite, const Suite& outer, int levels) {
  const Evaluator::Frame frame(evaluator_);
  Suite inner(&outer);
  for (int level = 0; level < levels; ++level) inner.deepen();
  statements(suite, inner);
  return inner.finish();
}

void FunctionReader::statements(const Node& suite, Suite& out) {
  for (const Node& node : suite) {
    const bool ends_function = &node == &definition_[3].back() && node.is(Kind::Return) && !node[0];
    if (!ends_function) evaluator_.at(node, [&] { statement(node, out); });
  }
}

void FunctionReader::statement(const Node& node, Suite& out) {
  evaluator_.spend(1);
  switch (node.kind) {
  case Kind::Expression: return expression_statement(node[0], out);
  case Kind::Assign: return assignment(node, out);
  case Kind::AnnAssign: return annotated_assignment(node, out);
  case Kind::AugAssign: {
    const Value old = evaluator_.evaluate(node[0]);
    return assign(node[0], evaluator_.operation(node.text, old, evaluator_.evaluate(node[1])), {}, out);
  }
  case Kind::For: return loop(node, out);
  case Kind::If: return branch(node, out);
  case Kind::With: return with(node, out);
  case Kind::Assert: return assertion(node, out);
  case Kind::Def:
    return evaluator_.bind(node.text, {.kind = Is::Function, .node = &node, .scope = &evaluator_.scope()});
  case Kind::Import: return evaluator_.bind_import(node);
  case Kind::Pass: return;
  case Kind::While: throw Unsupported("while");
  case Kind::Return: throw Unsupported("return");
  case Kind::Break: throw Unsupported("break");
  case Kind::Continue: throw Unsupported("continue");
  default: throw Unsupported(node.is(Kind::Class) ? "class" : std::string(node.text));
  }
}

void FunctionReader::expression_statement(const Node& node, Suite& out) {
  if (node.is(Kind::String) || node.is(Kind::Ellipsis)) return;
  const std::string name = callee_of(node);
  if (name == "print" || block_declaration(node, name, out)) return;
  const SourcePos pos = tree_.pos(node);
  if (name == "T.assume") {
    return out.add(Stmt(Assume{to_condition(evaluator_.arguments(node, name).match({"cond"}, 1)[0])}, pos));
  }
  if (name == "T.evaluate" && node.size() == 2) return expression_statement(node[1], out);
  const Value* callee =
      node.is(Kind::Call) && node[0].is(Kind::Name) ? evaluator_.find(node[0].text) : nullptr;
  if (callee != nullptr && callee->is(Is::Function) && callee->node->is(Kind::Def)) {
    // A @T.macro, or @T.inline, stands for its statements.
    const Value macro = *callee;
    const Call call = evaluator_.arguments(node, std::string(node[0].text));
    const Node& decorators = (*macro.node)[0];
    if (decorators.size() != 1) throw Unsupported(fmt::format("a call of `{}`", call.name));
    const Value kind = evaluator_.evaluate(decorators[0].is(Kind::Call) ? decorators[0][0] : decorators[0]);
    if (kind.text != "T.macro" && kind.text != "T.inline")
      throw Unsupported(fmt::format("a call of `{}`", call.name));
    const Node* hygienic =
        decorators[0].is(Kind::Call) ? keyword_argument(decorators[0], "hygienic") : nullptr;
    const Evaluator::Frame frame(evaluator_,
                                 hygienic == nullptr || hygienic->integer != 0 ? macro.scope : nullptr);
    evaluator_.pass_arguments(macro, call);
    evaluator_.spend(macro.node->source.size() / 8);
    if (assignment_mutates()) mutable_names_.merge(find_mutable_names((*macro.node)[3]));
    return statements((*macro.node)[3], out);
  }
  const Value value = evaluator_.evaluate(node);
  if (!value || value.is_number() || value.expr.as_int()) return;
  if (!value.expr || (value.expr.op() != Op::Call && node.is(Kind::Compare))) {
    throw InputError(node.is(Kind::Compare) ? "this comparison does nothing; a store is written with one `=`"
                                            : fmt::format("{} is not a statement", describe(value)));
  }
  if (value.expr.op() != Op::Call) throw Unsupported("an expression whose value is not used");
  out.add(Stmt(Evaluate{value.expr}, pos));
}

void FunctionReader::assignment(const Node& node, Suite& out) {
  const Node& source = node.back();
  const std::string name = callee_of(source);
  if (node.size() == 2 && name.starts_with("T.")) {
    if (name.starts_with("T.axis.")) return axes(node[0], evaluator_.arguments(source, name), out);
    if (name == "T.match_buffer") return match_buffer(node[0], source, out);
    if (name == "T.alloc_buffer" || name == "T.sblock_alloc_buffer" || name == "T.decl_buffer" ||
        name == "T.alloc_local" || name == "T.alloc_shared") {
      return allocation(node[0], evaluator_.arguments(source, name), out);
    }
    if (name == "T.Buffer") throw Unsupported("a T.Buffer that nothing allocates");
    if ((name == "T.local_scalar" || name == "T.alloc_scalar") && node[0].is(Kind::Name)) {
      const auto args = evaluator_.arguments(source, name).match({"dtype"}, 0);
      declare_cell(node[0], args[0] ? to_type(args[0]) : Type::Float32, out);
      return;
    }
    if (name == "T.meta_var") return evaluator_.bind_target(node[0], evaluator_.evaluate(source));
    if (name == "T.bind" && source.size() == 2 && node[0].is(Kind::Name)) {
      return define_variable(node[0], evaluator_.expression(source[1]), out);
    }
  }
  const Value value = evaluator_.evaluate(source);
  if (node.size() > 2 && !value.is_number()) throw Unsupported("a chain of assignments");
  const auto targets = python::items_of(node[0]);
  const auto is_store = [&](const Node& target) {
    const Value* old = target.is(Kind::Name) ? evaluator_.find(target.text) : nullptr;
    return !target.is(Kind::Name) || (old != nullptr && old->is(Is::Cell));
  };
  if (targets.size() > 1 && std::ranges::any_of(targets, is_store))
    throw Unsupported("several stores at once");
  for (const Node& target : node.children().first(node.size() - 1)) {
    evaluator_.unpack(target, value,
                      [&](const Node& part, const Value& item) { assign(part, item, {}, out); });
  }
}

void FunctionReader::annotated_assignment(const Node& node, Suite& out) {
  const Value annotation = evaluator_.evaluate(node[1]);
  if (!node[0].is(Kind::Name) || annotation.is(Is::Buffer)) throw Unsupported("this annotation");
  const bool is_let = annotation.text == "T.let" || node[1].is(Kind::Subscript);
  if (!node[2]) {
    declare_cell(node[0], to_type(annotation), out);
    return;
  }
  const Value value = evaluator_.evaluate(node[2]);
  const Type type = annotation.text == "T.let" ? to_expr(value).type() : to_type(annotation);
  if (type < Type::Bool) throw Unsupported("a variable that holds a pointer");
  if (is_let && mutable_names_.contains(&node[0])) throw Unsupported("a T.let that is assigned to again");
  assign(node[0], value, type, out);
}

Buffer FunctionReader::declare_cell(const Node& target, Type type, Suite& out) {
  const Buffer cell = make_buffer(
      {.name = std::string(target.text), .type = type, .scope = "local", .pos = tree_.pos(target)});
  out.add(Stmt(Allocate{cell}, cell->pos));
  evaluator_.bind(target.text, {.kind = Is::Cell, .buffer = cell});
  return cell;
}

void FunctionReader::define_variable(const Node& target, const Expr& value, Suite& out) {
  if (value.type() < Type::Bool) throw Unsupported("a variable that holds a pointer");
  const SourcePos pos = tree_.pos(target);
  if (mutable_names_.contains(&target))
    return out.add(Stmt(Store{declare_cell(target, value.type(), out), {}, value}, pos));
  const Var var = make_var(std::string(target.text), value.type());
  defined_.insert(var.node());
  out.add(Stmt(Let{var, value}, pos));
  evaluator_.bind(target.text, Value::of(var));
}

void FunctionReader::assign(const Node& target, const Value& value, std::optional<Type> type, Suite& out) {
  if (target.is(Kind::Subscript)) {
    const Expr place = evaluator_.expression(target);
    if (place.op() != Op::Load || !evaluator_.evaluate(target[0]).is(Is::Buffer)) {
      throw Unsupported("an assignment to a Python list");
    }
    return out.add(
        Stmt(Store{place.buffer(), place.args(), to_expr(value, place.type())}, tree_.pos(target)));
  }
  if (!target.is(Kind::Name)) throw Unsupported("an assignment to an attribute");
  if (type) return define_variable(target, to_expr(value, *type), out);
  const Value* old = evaluator_.find(target.text);
  if (old != nullptr && old->is(Is::Cell)) {
    return out.add(Stmt(Store{old->buffer, {}, to_expr(value, old->buffer->type)}, tree_.pos(target)));
  }
  if (value.expr && value.expr.op() == Op::Var && !defined_.contains(value.expr.node()) &&
      (value.expr.name().empty() || value.expr.name() == target.text)) {
    // `n = T.int32()` names again the size that the signature declared.
    const bool known = old != nullptr && old->expr && old->expr.op() == Op::Var &&
                       evaluator_.scope().names.contains(target.text) && open_ == &root_ &&
                       root_.suite == &out;
    if (!known)
      evaluator_.bind(target.text, Value::of(make_var(std::string(target.text), value.expr.type())));
    return;
  }
  if (value.is(Is::Buffer) && value.buffer->name.empty()) throw Unsupported("a T.Buffer with no storage");
  const bool is_scalar = value.is_number() || value.expr;
  if (!is_scalar) return evaluator_.bind(target.text, value);
  if (assignment_mutates() && old != nullptr) {
    // Current TVM stores to a buffer of one element that is assigned to by name, and to an element that a
    // name stands for.
    const Buffer& buffer = old->buffer;
    if (buffer && !buffer->name.empty() && buffer->rank() == 1 && buffer->shape[0].is_int(1)) {
      return out.add(Stmt(Store{buffer, {0}, to_expr(value, buffer->type)}, tree_.pos(target)));
    }
    const bool is_own = evaluator_.scope().names.contains(target.text);
    if (old->expr && (!is_own || old->expr.op() == Op::Load)) {
      throw Unsupported(
          fmt::format("an assignment to `{}`, which is no variable of this suite,", target.text));
    }
  }
  // In current TVM a variable keeps the type that it was first given.
  const bool keeps_type =
      assignment_mutates() && old != nullptr && old->expr && evaluator_.scope().names.contains(target.text);
  const Expr expr = keeps_type ? to_expr(value, old->expr.type()) : to_expr(value);
  if (expr.args().empty() && expr.op() <= Op::Var && !mutable_names_.contains(&target)) {
    return evaluator_.bind(target.text, Value::of(expr));
  }
  define_variable(target, expr, out);
}

std::vector<For> FunctionReader::loop_headers(const Node& iterable) {
  const std::string name = callee_of(iterable);
  const auto* kind = std::ranges::find(kLoopKinds, name, [](const auto& entry) { return entry.first; });
  if (name != "T.grid" && kind == std::end(kLoopKinds)) {
    if (name.starts_with("T.")) fail_on_unknown_function(name);
    evaluator_.evaluate(iterable);
    throw Unsupported("a loop over anything but a range");
  }
  // Annotations that cannot be evaluated must not fail the call.
  Call call{name};
  const Node* annotations = nullptr;
  for (const Node& argument : iterable.children(1)) {
    if (argument.is(Kind::Keyword, "annotations")) {
      annotations = &argument[0];
    } else if (argument.is(Kind::Keyword)) {
      call.keywords.emplace_back(argument.text, evaluator_.evaluate(argument[0]));
    } else if (argument.is(Kind::Starred)) {
      const Value list = evaluator_.evaluate(argument[0]);
      std::ranges::copy(list.as_list(), std::back_inserter(call.args));
    } else {
      call.args.push_back(evaluator_.evaluate(argument));
    }
  }
  std::vector<For> loops;
  if (name == "T.grid") {
    if (!call.keywords.empty()) throw Unsupported(fmt::format("`{}=` in T.grid", call.keywords[0].first));
    for (const Value& extent : call.args) {
      const auto ends = extent.items();
      loops.push_back(ends.size() == 2 ? header(ends[0], ends[1], {}) : header(extent, {}, {}));
    }
    return loops;
  }
  Value thread = call.take("thread");
  if (!thread && call.args.size() > 1 && call.args.back().is(Is::String)) {
    thread = call.args.back();
    call.args.pop_back();
  }
  call.take("unroll");
  const auto args = call.match({"start", "stop", "step"}, 0);
  if (!args[0] && !args[1]) throw InputError(fmt::format("{} needs the number of iterations", name));
  For& loop = loops.emplace_back(header(args[0], args[1], args[2]));
  loop.kind = kind->second;
  if ((loop.kind == LoopKind::ThreadBinding) != static_cast<bool>(thread)) {
    throw InputError("T.thread_binding, and no other loop, takes a thread such as thread=\"threadIdx.x\"");
  }
  if (thread) loop.thread = to_text(thread);
  if (annotations != nullptr) read_attributes(*annotations, loop.annotations, false);
  return loops;
}

void FunctionReader::loop(const Node& node, Suite& out) {
  if (node[3]) throw Unsupported("a loop with an `else`");
  std::vector<For> loops = evaluator_.at(node[1], [&] { return loop_headers(node[1]); });
  const auto targets = python::items_of(node[0]);
  const bool gathers = targets.size() == 1 && loops.size() > 1;
  if (targets.size() != loops.size() && !gathers) {
    tree_.fail(node[0], fmt::format("{} loop variables do not match the {} extent{} on the right",
                                    targets.size(), loops.size(), loops.size() == 1 ? "" : "s"));
  }
  const Evaluator::Frame frame(evaluator_);
  std::vector<Value> vars;
  for (For& loop : loops) {
    const Node& target = targets[gathers ? 0 : vars.size()];
    const std::string name(target.is(Kind::Starred) ? target[0].text : target.text);
    loop.var = make_var(gathers ? fmt::format("{}_{}", name, vars.size()) : name, loop.min.type());
    defined_.insert(loop.var.node());
    loop_ranges_.emplace(loop.var, Range{loop.min, loop.extent});
    vars.push_back(Value::of(loop.var));
  }
  evaluator_.bind_target(node[0], node[0].is(Kind::Name) && !gathers ? vars[0] : Value::of(vars));
  Stmt body = nested_suite(node[2], out, static_cast<int>(loops.size()));
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    loop_ranges_.erase(loop->var);
    loop->body = std::move(body);
    body = Stmt(std::move(*loop), tree_.pos(node));
  }
  out.add(std::move(body));
}

void FunctionReader::branch(const Node& node, Suite& out) {
  const Value condition = evaluator_.evaluate(node[0]);
  if (!condition.expr) {
    const Evaluator::Frame frame(evaluator_);
    return statements(node[truth(condition) ? 1 : 2], out);
  }
  If branch{to_condition(condition), nested_suite(node[1], out)};
  if (node[2]) branch.else_body = nested_suite(node[2], out);
  out.add(Stmt(std::move(branch), tree_.pos(node)));
}

void FunctionReader::with(const Node& node, Suite& out) {
  const Node& call = node[0][0];
  const Node& target = node[0][1];
  const std::string name = callee_of(call);
  if (node.size() != 2) throw Unsupported("a `with` of several items");
  if (name == "T.block" || name == "T.sblock")
    return out.add(block(node, evaluator_.arguments(call, name), out));
  if (name == "T.init") return init(node.back(), out);
  const bool is_let = name == "T.LetStmt" && call.size() == 2;
  if ((!is_let && name != "T.decl_buffer") || !target.is(Kind::Name)) {
    if (name.empty()) evaluator_.evaluate(call);
    if (call.is(Kind::Attribute))
      throw InputError(fmt::format("this needs parentheses: `{}()`", dotted_name(call)));
    fail_on_unknown_function(name.empty() ? "this `with`" : name);
  }
  const Evaluator::Frame frame(evaluator_);
  Suite inner(&out);
  if (is_let) {
    define_variable(target, evaluator_.expression(call[1]), inner);
  } else {
    allocation(target, evaluator_.arguments(call, name), inner);
  }
  statements(node.back(), inner);
  out.add(inner.finish());
}

void FunctionReader::assertion(const Node& node, Suite& out) {
  const Expr condition = to_condition(evaluator_.evaluate(node[0]));
  out.add(Stmt(Assume{condition, message_of(node[1])}, tree_.pos(node)));
}

}  // namespace tirproof::detail::tvmscript
