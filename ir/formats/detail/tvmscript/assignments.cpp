// A function's assignments: stores, variables, and names for other things.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/detail/tvmscript/escaped.h"
#include "ir/formats/detail/tvmscript/function_reader.h"
#include "ir/formats/detail/tvmscript/tirx.h"
#include "ir/formats/evaluator/tir_calls.h"
#include "ir/formats/evaluator/vectors.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::tvmscript {
namespace {

class MutationFinder {
public:
  void search(const Node& node) {
    if (node.is(Kind::Suite)) {
      suites_.emplace_back();
      for (const Node& statement : node) search(statement);
      suites_.pop_back();
    } else if (node.is(Kind::AnnAssign)) {
      suites_.back().insert_or_assign(node.target().text, &node.target());
    } else if (node.is(Kind::Assign) || node.is(Kind::AugAssign)) {
      for (const Node& target : node.targets()) assign(target);
    } else if (node.is_statement()) {
      for (const Node& child : node) search(child);
    }
  }

  std::set<const Node*> found;

private:
  void assign(const Node& target) {
    if (target.is(Kind::Tuple) || target.is(Kind::List)) {
      for (const Node& part : target) assign(part);
    }
    if (!target.is(Kind::Name)) return;
    for (auto suite = suites_.rbegin(); suite != suites_.rend(); ++suite) {
      const auto first = suite->find(target.text);
      if (first == suite->end()) continue;
      if (suite != suites_.rbegin()) found.insert(first->second);
      return;
    }
    suites_.back().emplace(target.text, &target);
  }

  std::vector<std::map<std::string_view, const Node*>> suites_;
};

bool allocates(std::string_view name) {
  return name == "T.alloc_buffer" || name == "T.sblock_alloc_buffer" || name == "T.decl_buffer" ||
         name == "T.alloc_local" || name == "T.alloc_shared" || name == "T.alloc_tensor";
}

/// `T.alloc_tensor(ty_args=[T.Tensor(...)])` gets the arguments that T.alloc_buffer would have.
Call allocation_call(Evaluator& evaluator, const Node& node, const std::string& name) {
  Call call = evaluator.arguments(node, name);
  if (name != "T.alloc_tensor") return call;
  const Value types = call.take("ty_args");
  if (!call.args.empty() || !call.keywords.empty() || types.items().size() != 1 ||
      !types.items()[0].is(Is::Buffer))
    throw Unsupported("T.alloc_tensor with more than `ty_args=[T.Tensor(...)]`");
  const Buffer& type = types.items()[0].buffer;
  std::vector<Value> shape;
  for (const Expr& extent : type->shape) shape.push_back(Value::of(extent));
  call.args = {Value::of(std::move(shape)), Value::of_text(to_string(type->type))};
  call.keywords = {{"scope", Value::of_text(type->scope)}, {"align", Value::of_int(type->alignment)}};
  return call;
}

/// For a call of a helper that does nothing but return a call: that call.
const Node* returned_call(Evaluator& evaluator, const Node& node) {
  const Value* helper =
      node.is(Kind::Call) && node.callee().is(Kind::Name) ? evaluator.find(node.callee().text) : nullptr;
  if (helper == nullptr || !helper->is(Is::Function) || !helper->text.empty() ||
      evaluator.declarations(*helper->node).suspends)
    return nullptr;
  const Node* result = &helper->node->body();
  if (helper->node->is(Kind::Def)) {
    const auto is_docstring = [](const Node& line) {
      return line.is(Kind::Expression) && line.value().is(Kind::String);
    };
    const Node* first = std::ranges::find_if_not(*result, is_docstring);
    if (first == result->end() || !first->is(Kind::Return)) return nullptr;
    result = &first->value();
  }
  return result->is(Kind::Call) ? result : nullptr;
}

}  // namespace

std::set<const Node*> find_mutable_names(const Node& suite) {
  MutationFinder finder;
  finder.search(suite);
  return std::move(finder.found);
}

void FunctionReader::note_aliases(const Node& node) {
  const Value* value = node.is(Kind::Name) ? evaluator_.find(node.text) : nullptr;
  if (value != nullptr && value->expr && value->node != nullptr) aliased_.insert(value->node);
  // A function may return any variable that it can see.
  if (value != nullptr && value->is(Is::Function) && aliased_.insert(value->node).second)
    note_aliases(*value->node);
  for (const Node& child : node) note_aliases(child);
}

void FunctionReader::assignment(const Node& node, Suite& out) {
  const Node& source = node.value();
  const std::string name = callee_of(source);
  if (node.targets().size() == 1 && name.starts_with("T.")) {
    if (name.starts_with("T.axis.")) return axes(node.target(), evaluator_.arguments(source, name), out);
    if (thread_statement(source, name, &node.target(), out)) return;
    if (name == "T.match_buffer") return match_buffer(node.target(), source, out);
    if (allocates(name) || (name == "T.Buffer" && keyword_argument(source, "data") != nullptr))
      return allocation(node.target(), allocation_call(evaluator_, source, name), out);
    const auto allocates_it = [&](const Node& other) {
      return other.is(Kind::Assign) && other.target().is(Kind::Name, node.target().text) &&
             other.value().is(Kind::Call) &&
             other.value().callee().is(Kind::Attribute, "sblock_alloc_buffer") &&
             other.source.data() > node.source.data();
    };
    if (name == "T.Buffer" && open_ != &root_ && python::any_node(definition_.body(), allocates_it)) {
      BufferNode escaped = describe_buffer(evaluator_, evaluator_.arguments(source, name));
      escaped.name = node.target().text;
      escaped.scope = kEscapedScope;
      return evaluator_.bind(node.target().text, Value::of(make_buffer(std::move(escaped))));
    }
    if (name == "T.Buffer") return declare_fragments(node.target(), evaluator_.arguments(source, name), out);
    if ((name == "T.local_scalar" || name == "T.alloc_scalar") && node.target().is(Kind::Name)) {
      const auto args = evaluator_.arguments(source, name).match({"dtype"}, 0);
      declare_cell(node.target(), args[0] ? to_type(args[0]) : Type::Float32, out);
      return;
    }
    if (name == "T.meta_var") {
      note_aliases(source);
      return evaluator_.bind_target(node.target(), evaluator_.evaluate(source));
    }
    if (name == "T.bind" && source.only_argument() && node.target().is(Kind::Name)) {
      return define_variable(node.target(), evaluator_.expression(source.only_argument()), true, out);
    }
  }
  if (const Node* returned = node.targets().size() == 1 ? returned_call(evaluator_, source) : nullptr) {
    const Value helper = *evaluator_.find(source.callee().text);
    const auto in_helper = [&](const auto& action) {
      const Evaluator::Frame frame(evaluator_, helper.scope, helper.node);
      return action();
    };
    if (const std::string inner = in_helper([&] { return callee_of(*returned); }); allocates(inner)) {
      require_known(helper);
      const Call given = evaluator_.arguments(source, {});
      const Call call = in_helper([&] {
        evaluator_.pass_arguments(helper, given);
        return allocation_call(evaluator_, *returned, inner);
      });
      return allocation(node.target(), call, out);
    }
  }
  if (node.targets().size() == 1 && name.empty() && view(node.target(), source)) return;
  const Value value = evaluator_.evaluate(source);
  if (!value.is_number() && !value.expr) note_aliases(source);
  if (node.targets().size() > 1 && !value.is_number()) throw Unsupported("a chain of assignments");
  const auto targets = python::items_of(node.target());
  const auto is_store = [&](const Node& target) {
    const Value* old = target.is(Kind::Name) ? evaluator_.find(target.text) : nullptr;
    return !target.is(Kind::Name) ||
           (old != nullptr && (old->buffer || (old->expr && old->expr.op() == Op::Load)));
  };
  if (targets.data() != &node.target() && std::ranges::any_of(targets, is_store))
    throw Unsupported("several stores at once");
  for (const Node& target : node.targets()) {
    evaluator_.unpack(target, value, [&](const Node& part, const Value& item) { assign(part, item, out); });
  }
}

void FunctionReader::annotated_assignment(const Node& node, Suite& out) {
  const Value annotation = evaluator_.evaluate(node.annotation());
  if (!node.target().is(Kind::Name) || annotation.is(Is::Buffer)) throw Unsupported("this annotation");
  const bool is_let = annotation.text == "T.let" || node.annotation().is(Kind::Subscript);
  if (!node.value()) {
    declare_cell(node.target(), to_type(annotation), out);
    return;
  }
  Value value = evaluator_.evaluate(node.value());
  if (is_tirx(definition_)) value = as_tirx_operand(value);
  const auto [type, lanes] = annotation.text == "T.let"
                                 ? VectorType{to_expr(value).type(), lanes_of(to_expr(value))}
                                 : to_vector_type(annotation);
  if (type < Type::Bool) throw Unsupported("a variable that holds a pointer");
  if (is_let && mutable_names_.contains(&node.target()))
    throw Unsupported("a T.let that is assigned to again");
  if (!is_let && is_tirx(definition_)) mutable_names_.insert(&node.target());
  define_variable(node.target(), with_lanes(to_literal(value, type), lanes), is_let, out);
}

Buffer FunctionReader::declare_cell(const Node& target, Type type, Suite& out) {
  const Buffer cell = make_buffer({.name = std::string(target.text),
                                   .type = type,
                                   .scope = scope_name(StorageScope::Local),
                                   .pos = tree_.pos(target)});
  cells_.insert(cell);
  out.add(Stmt(Allocate{cell}, cell->pos));
  evaluator_.bind(target.text, {.kind = Is::Cell, .buffer = cell});
  return cell;
}

void FunctionReader::define_variable(const Node& target, Expr value, bool is_let, Suite& out) {
  if (value.type() < Type::Bool) throw Unsupported("a variable that holds a pointer");
  if ((is_let || has_vector(value)) && !mutable_names_.contains(&target) &&
      define_without_let(target, value, out))
    return;
  const SourcePos pos = tree_.pos(target);
  if (mutable_names_.contains(&target))
    return out.add(Stmt(Store{declare_cell(target, value.type(), out), {}, value}, pos));
  // Current TVM keeps a variable in memory, where a literal is rounded.
  if (!is_let && assignment_mutates() && value.op() == Op::Float)
    value = make_float(value.float_value(), value.type());
  const Var var = make_var(std::string(target.text), value.type());
  defined_.insert(var.node());
  const bool may_change = !is_let && dialect_ != Dialect::Tvm020;
  out.add(Stmt(Let{.var = var, .value = value, .is_variable = may_change}, pos));
  evaluator_.bind(target.text, {.kind = Is::Expr, .expr = var, .node = may_change ? &target : nullptr});
}

// Current TVM stores to a buffer of one element that is assigned to by name, and to an element of one that a
// name stands for. Each of its variables is such an element.
bool FunctionReader::assign_again(const Node& target, const Value& old, const Value& value, Suite& out) {
  const Buffer& buffer = old.expr && old.expr.op() == Op::Load ? old.expr.buffer() : old.buffer;
  const bool is_single = buffer && !buffer->name.empty() && buffer->rank() == 1 && buffer->shape[0].is_int(1);
  if (cells_.contains(buffer) || (is_single && assignment_mutates())) {
    out.add(Stmt(Store{buffer, std::vector<Expr>(buffer->rank(), 0), to_literal(value, buffer->type)},
                 tree_.pos(target)));
    return true;
  }
  if (buffer && is_tirx(definition_))
    throw Unsupported(fmt::format("an assignment to `{}`, which is no variable,", target.text));
  if (!old.expr || dialect_ == Dialect::Tvm020) return false;
  const bool is_own = evaluator_.scope().names.contains(target.text);
  if (old.node == nullptr) {
    if (!assignment_mutates() && !is_single) return false;
    throw Unsupported(fmt::format("an assignment to `{}`, which is no variable of this suite,", target.text));
  }
  // The two versions also differ in whether a variable keeps its type.
  const bool is_retyped = !dialect_ && to_expr(value).type() != old.expr.type();
  if (!is_own || aliased_.contains(old.node) || is_retyped)
    found_cell_ |= mutable_names_.insert(old.node).second;
  return false;
}

void FunctionReader::assign(const Node& target, const Value& given, Suite& out) {
  const Value value = is_tirx(definition_) ? as_tirx_operand(given) : given;
  if (target.is(Kind::Subscript)) {
    const Expr place = evaluator_.expression(target);
    if (place.op() != Op::Load || !evaluator_.evaluate(target.value()).is(Is::Buffer)) {
      throw Unsupported("an assignment to a Python list");
    }
    return store(place, to_literal(value, place.type()), tree_.pos(target), out);
  }
  if (!target.is(Kind::Name)) throw Unsupported("an assignment to an attribute");
  const Value* found = evaluator_.find(target.text);
  const Value old = found != nullptr ? *found : Value{};
  if (!old.is(Is::Cell) && value.expr && value.expr.op() == Op::Var &&
      !defined_.contains(value.expr.node()) &&
      (value.expr.name().empty() || value.expr.name() == target.text)) {
    // `n = T.int32()` names again the size that the signature declared.
    const bool known = old.expr && old.expr.op() == Op::Var &&
                       evaluator_.scope().names.contains(target.text) && open_ == &root_ &&
                       root_.suite == &out;
    if (!known)
      evaluator_.bind(target.text, Value::of(make_var(std::string(target.text), value.expr.type())));
    return;
  }
  const bool declares_vector = value.expr && makes_vector(value.expr) && value.expr.arg(0).op() == Op::Var &&
                               !defined_.contains(value.expr.arg(0).node());
  if (declares_vector) return evaluator_.bind(target.text, value);
  if (value.is(Is::Buffer) && value.buffer->name.empty()) throw Unsupported("a T.Buffer with no storage");
  if (!value.is_number() && !value.expr && !old.is(Is::Cell)) return evaluator_.bind(target.text, value);
  // TVM declares a let early if a region outside its scope names it, and then prints it with no annotation.
  if (old.expr && old.expr.op() == Op::Var && !defined_.contains(old.expr.node()) &&
      !evaluator_.scope().names.contains(target.text))
    return define_variable(target, to_literal(value, old.expr.type()), true, out);
  if (assign_again(target, old, value, out)) return;
  // In current TVM a variable keeps the type that it was first given.
  const Expr expr = assignment_mutates() && old.expr ? to_literal(value, old.expr.type()) : to_expr(value);
  // A float would be folded where TVM loads it, and the lanes of a vector share a variable.
  const bool is_old = dialect_ == Dialect::Tvm020 && !is_tirx(definition_);
  const bool is_simple = expr.op() == Op::Int || (expr.op() == Op::Var && (is_old || !in_vector_)) ||
                         (expr.op() == Op::Float && is_old);
  if (!is_simple || mutable_names_.contains(&target)) return define_variable(target, expr, false, out);
  evaluator_.bind(target.text,
                  {.kind = Is::Expr, .expr = expr, .node = dialect_ != Dialect::Tvm020 ? &target : nullptr});
}

}  // namespace tirproof::detail::tvmscript
