// A function's decorator, parameters, sizes and attributes.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/control_flow.h"
#include "ir/core/literals.h"
#include "ir/core/specialize.h"
#include "ir/formats/detail/tvmscript/fingerprint.h"
#include "ir/formats/detail/tvmscript/function_reader.h"
#include "ir/formats/detail/tvmscript/shuffles.h"
#include "ir/formats/detail/tvmscript/tirx.h"
#include "ir/formats/evaluator/tir_calls.h"
#include "ir/formats/evaluator/vectors.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::string_view kPrefixedAttributes[] = {"noalias",       "is_scheduled", "is_global_func",
                                                    "is_entry_func", "is_host_func", "kernel_launch_params"};

Attribute to_attribute(const Value& value) {
  require_known(value);
  if (value.is(Is::String)) return {.scalar = make_string(value.text)};
  if (value.is(Is::Float)) return {.scalar = make_float(value.real, Type::Float64)};
  if (value.expr && value.expr.op() > Op::String) throw Unsupported("an attribute that is no constant");
  if (!value.is(Is::Tuple) && !value.is(Is::Dict)) return {.scalar = to_expr(value)};
  Attribute attribute{.kind = value.is(Is::Dict) ? Attribute::Kind::Dict : Attribute::Kind::List};
  for (const Value& item : value.items()) {
    if (value.is(Is::Dict) && attribute.keys.size() == attribute.items.size()) {
      attribute.keys.push_back(to_text(item));
    } else {
      attribute.items.push_back(to_attribute(item));
    }
  }
  return attribute;
}

bool mentions_member(const Node& node, std::string_view member) {
  return any_node(node, [&](const Node& part) { return part.is(Kind::Attribute, member); });
}

}  // namespace

std::string attribute_key(std::string_view written) {
  const std::string_view bare = written.substr(written.find('.') + 1);
  const bool prefixed = written.starts_with("tir.") || written.starts_with("tirx.");
  return std::string(prefixed && std::ranges::count(kPrefixedAttributes, bare) > 0 ? bare : written);
}

std::string written_attribute_key(std::string_view key, std::string_view prefix) {
  const bool prefixed = key.starts_with("tir.") || key.starts_with("tirx.");
  if (!prefixed && std::ranges::count(kPrefixedAttributes, key) == 0) return std::string(key);
  return fmt::format("{}.{}", prefix, key.substr(key.find('.') + 1));
}

std::vector<Var> sizes_in(const std::vector<Param>& params) {
  std::vector<Var> sizes;
  std::set<const ExprNode*> seen;
  for (const Param& param : params) {
    if (!param.buffer) continue;
    for (const Expr& extent : param.buffer->shape) {
      if (has_load(extent)) throw Unsupported("a shape that depends on data", param.buffer->pos);
      for (const Var& var : free_vars(extent)) {
        if (seen.insert(var.node()).second) sizes.push_back(var);
      }
    }
  }
  return sizes;
}

FunctionReader::FunctionReader(Evaluator& evaluator, const Node& definition, std::optional<Dialect> dialect)
    : evaluator_(evaluator), tree_(evaluator.tree()), definition_(definition), dialect_(dialect) {}

Function FunctionReader::read() {
  read_decorator();
  check_decorators();
  if (dialect_ != Dialect::Tvm020) mutable_names_ = find_mutable_names(definition_.body());
  while (true) {
    FunctionReader attempt = *this;
    attempt.open_ = &attempt.root_;
    try {
      Function function = call_ != nullptr ? attempt.read_kernel() : attempt.read_once();
      kernels_ = std::move(attempt.kernels_);
      if (!attempt.found_cell_) return function;
    } catch (const Error&) {
      if (!attempt.found_cell_) throw;
    }
    mutable_names_ = std::move(attempt.mutable_names_);
  }
}

Function FunctionReader::read_once() {
  const Evaluator::Frame frame(evaluator_);
  evaluator_.begin_program(dialect_ != Dialect::Tvm020);
  function_.name = definition_.text;
  function_.pos = tree_.pos(definition_);
  settle_outer_names();
  if (!dialect_ && !mutable_names_.empty()) {
    const Node* first =
        std::ranges::min(mutable_names_, {}, [](const Node* name) { return name->source.data(); });
    throw Unsupported(
        fmt::format("assigning again to `{}`, with no import to tell which TVM's meaning it has,",
                    first->text),
        tree_.pos(*first));
  }
  declare_sizes();
  read_parameters();

  Suite body;
  root_.block.name = "root";
  root_.suite = &body;
  statements(definition_.body(), body);
  for (std::size_t i = 0; i < function_.params.size(); ++i) {
    if (function_.params[i].type() != Type::Handle) continue;
    throw Unsupported("a handle that no T.match_buffer gives a shape",
                      tree_.pos(definition_.parameters().children()[i]));
  }
  function_.sizes = sizes_in(function_.params);
  function_.body = evaluator_.at(definition_, [&] { return finish_block(root_, body, definition_, true); });
  function_.body = with_collectives_expanded(function_.body);
  function_.body = views_.resolve(function_);
  if (!kernels_.empty()) require_separate_memories(function_.body);
  check_variables(function_.body);
  check_control_flow(function_.body);
  function_.body = fold_literals(function_.body);
  return with_distinct_names(std::move(function_));
}

Stmt FunctionReader::with_collectives_expanded(const Stmt& body) {
  if (!declared_fragments_.empty())
    throw Unsupported("a T.Buffer that nothing allocates", declared_fragments_.begin()->first->pos);
  return with_flat_wmma_expanded(with_shuffles_expanded(body), views_, fragment_attributes_);
}

void FunctionReader::read_decorator() {
  for (const Node& decorator : definition_.decorators()) {
    if (!decorator.is(Kind::Call)) continue;
    const auto is_set = [&](std::string_view keyword) {
      const Node* value = keyword_argument(decorator, keyword);
      return value != nullptr && evaluator_.at(*value, [&] { return truth(evaluator_.evaluate(*value)); });
    };
    if (is_set("private")) set_attribute(function_.attributes, "private", {.scalar = make_bool(true)});
    if (is_set("persistent"))
      set_attribute(function_.attributes, "tirx.persistent_kernel", {.scalar = make_bool(true)});
    allocation_is_statement_ |= is_set("s_tir");
  }
  if (is_tirx(definition_)) {
    dialect_ = Dialect::Tvm020;
    return;
  }
  if (!allocation_is_statement_)
    allocation_is_statement_ = mentions_member(definition_.body(), "sblock_alloc_buffer");
  if (allocation_is_statement_) dialect_ = Dialect::Current;
  if (!dialect_ && mentions_member(definition_.body(), "block")) dialect_ = Dialect::Tvm020;
}

void FunctionReader::check_decorators() {
  const auto check = [&](const Node& decorators, std::string_view own) {
    for (const Node& decorator : decorators) {
      const std::string name = evaluator_.decorator_name(decorator);
      // A pasted module may lack its import.
      const bool is_bare =
          decorator.is(Kind::Name, "ir_module") && evaluator_.find(decorator.text) == nullptr;
      if (name == own || name == "staticmethod" || name == "T.ir_module" || is_bare ||
          (name.starts_with("tvm.") && name.ends_with(".ir_module")))
        continue;
      throw Unsupported(fmt::format("the decorator `{}`", dotted_name(without_call(decorator))),
                        tree_.pos(decorator));
    }
  };
  check(definition_.decorators(), is_tirx(definition_) ? "T.function" : "T.prim_func");
  if (const Node* module = evaluator_.scope().node; module != nullptr && module->is(Kind::Class))
    check(module->decorators(), "I.ir_module");
}

// TVM gives a function the file's names, and over them those that Python captured for its body. So it sees no
// name of its class, and of a function around it only those that the body reads and never binds.
void FunctionReader::settle_outer_names() {
  Scope* const around = evaluator_.scope().parent;
  if (!evaluator_.is_local(around)) return;
  const bool in_class = around->node != nullptr && around->node->is(Kind::Class);
  Scope* file = around;
  while (evaluator_.is_local(file)) file = file->parent;
  if (in_class) {
    for (const auto& [name, entry] : around->names) {
      const Value* outer = name != around->node->text ? evaluator_.find(name, around->parent) : nullptr;
      if (outer != nullptr) evaluator_.bind(name, *outer);
    }
    evaluator_.spend(around->names.size() / 16);
  }
  for (Scope* scope = in_class ? around->parent : around; scope != file; scope = scope->parent) {
    for (const auto& [name, entry] : scope->names) {
      const auto is_it = [&, &name = name](const Node& node) { return node.is(Kind::Name, name); };
      if (evaluator_.find(name, file) == nullptr || entry.value.is(Is::Symbol)) continue;
      evaluator_.spend(definition_.source.size() / 64);
      if (!python::any_node(definition_.body(), is_it) ||
          evaluator_.declarations(definition_).locals.contains(name))
        evaluator_.bind(name, {.kind = Is::Unknown, .node = &definition_});
    }
  }
}

std::string_view FunctionReader::meaning_of_assignment() const {
  if (find_mutable_names(definition_.body()).empty() || !dialect_) return "";
  return assignment_mutates() ? "changes" : "declares";
}

Attributes FunctionReader::read_attributes_alone() {
  Attributes attributes;
  for (const Node& decorator : definition_.decorators()) {
    const Node* flag = decorator.is(Kind::Call) ? keyword_argument(decorator, "private") : nullptr;
    if (flag != nullptr && !(flag->is(Kind::Bool) && flag->integer == 0))
      set_attribute(
          attributes, "private",
          flag->is(Kind::Bool) ? Attribute{.scalar = make_bool(true)} : opaque_attribute(evaluator_, *flag));
  }
  for (const Node& statement : definition_.body()) {
    if (const Node* dict = attributes_in(statement)) read_attributes(*dict, attributes, true);
  }
  return attributes;
}

// The signature may use a size that only the body declares, as `n = T.int64()`.
void FunctionReader::declare_sizes() {
  for (const Node& parameter : definition_.type_parameters()) {
    const Type type = parameter.annotation() && dotted_name(parameter.annotation()).ends_with("int32")
                          ? Type::Int32
                          : Type::Int64;
    evaluator_.bind(parameter.text, Value::of(make_var(std::string(parameter.text), type)));
  }
  for (const Node& statement : definition_.body()) {
    if (!statement.is(Kind::Assign) || statement.targets().size() > 1) continue;
    const auto targets = python::items_of(statement.target());
    const auto values = python::items_of(statement.value());
    for (std::size_t i = 0; i < targets.size() && targets.size() == values.size(); ++i) {
      const std::string callee = callee_of(values[i]);
      const bool declares = callee == "T.int32" || callee == "T.int64" || callee == "T.var";
      if (!declares || !targets[i].is(Kind::Name)) continue;
      const auto is_label = [](const Node& arg) { return arg.is(Kind::Keyword) || arg.is(Kind::String); };
      if (!std::ranges::all_of(values[i].arguments(), is_label)) continue;
      const Expr var = evaluator_.expression(values[i]);
      if (var.op() != Op::Var) continue;
      evaluator_.bind(targets[i].text, Value::of(make_var(std::string(targets[i].text), var.type())));
    }
  }
}

void FunctionReader::read_parameters() {
  const python::Nodes parameters = definition_.parameters().children();
  std::vector<Param>& params = function_.params;
  params.resize(parameters.size());
  std::set<std::string_view> names;
  // Scalars come first, since the shape of an earlier buffer may use one.
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Node& parameter = parameters[i];
    if (!names.insert(parameter.text).second) {
      tree_.fail(parameter, fmt::format("two parameters are named `{}`", parameter.text));
    }
    if (!parameter.annotation() || parameter.gathers()) {
      tree_.fail(parameter, fmt::format("`{}` needs a type, such as `{}: T.Buffer((128,), \"float32\")`",
                                        parameter.text, parameter.text));
    }
    const std::string callee = callee_of(parameter.annotation());
    if (callee == "T.Buffer" || callee == "T.Tensor" || parameter.annotation().is(Kind::Subscript)) continue;
    const Value type =
        callee == "T.handle" ? Value::symbol(callee) : evaluator_.evaluate(parameter.annotation());
    if (type.is(Is::Buffer)) continue;
    const Type scalar =
        type.expr ? type.expr.type() : evaluator_.at(parameter.annotation(), [&] { return to_type(type); });
    if (scalar == Type::Void) tree_.fail(parameter.annotation(), "a parameter cannot be void");
    params[i].scalar = make_var(std::string(parameter.text), scalar);
    if (scalar == Type::Handle) handles_.emplace(params[i].scalar.node(), i);
    defined_.insert(params[i].scalar.node());
    evaluator_.bind(parameter.text, Value::of(params[i].scalar));
  }
  // A buffer may be named like the module or the constant that a later annotation uses.
  std::vector<Value> types(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!params[i].scalar) types[i] = evaluator_.evaluate(parameters[i].annotation());
    if (!params[i].scalar && !types[i].is(Is::Buffer))
      tree_.fail(parameters[i].annotation(), "expected T.Buffer(...)");
    if (types[i].buffer) {
      for (const Var& size : sizes_in({{types[i].buffer}})) defined_.insert(size.node());
    }
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!types[i]) continue;
    const Node& type = parameters[i].annotation();
    const Node* offset = type.is(Kind::Call) ? keyword_argument(type, "elem_offset") : nullptr;
    params[i].buffer =
        define_buffer(parameters[i].text, *types[i].buffer, parameters[i],
                      offset && offset->is(Kind::Name) ? evaluator_.evaluate(*offset) : Value());
  }
}

Buffer FunctionReader::define_buffer(std::string_view name, BufferNode description, const Node& node,
                                     const Value& offset) {
  description.name = name;
  description.pos = tree_.pos(node);
  const Buffer buffer = make_buffer(std::move(description));
  const auto is_open = [&](const Expr& expr) {
    return expr.op() == Op::Var && !defined_.contains(expr.node());
  };
  for (std::size_t d = 0; d < buffer->strides.size(); ++d) {
    const Expr& stride = buffer->strides[d];
    if (is_open(stride)) {
      evaluator_.replace(stride, cast(stride.type(), make_field(Op::Stride, buffer, static_cast<int>(d))));
    }
  }
  if (offset) {
    const Expr value = evaluator_.size(offset, Type::Int32);
    if (is_open(value)) {
      evaluator_.replace(value, cast(value.type(), make_field(Op::ElemOffset, buffer)));
    } else if (!value.is_int(0)) {
      throw Unsupported("a buffer with an `elem_offset`");
    }
  }
  evaluator_.bind(name, Value::of(buffer));
  return buffer;
}

void FunctionReader::match_handle(const Node& target, const Value& handle, BufferNode description,
                                  const Value& offset) {
  Param& param = function_.params[handles_.at(handle.expr.node())];
  if (param.buffer) throw InputError(fmt::format("{} already has a buffer", describe(handle)));
  for (const Expr& extent : description.shape) {
    for (const Var& size : free_vars(extent)) {
      const bool is_local =
          defined_.contains(size.node()) && std::ranges::any_of(root_.suite->items(), [&](const Stmt& item) {
            return item.as<Let>() != nullptr && item.as<Let>()->var.same_as(size);
          });
      if (is_local) throw Unsupported("a parameter whose shape uses a local variable");
      defined_.insert(size.node());
    }
  }
  param = {define_buffer(target.text, std::move(description), target, offset)};
}

// A variable that was only declared may be used where nothing gives it a value.
void FunctionReader::check_variables(const Stmt& body) const {
  std::set<const ExprNode*> defined = defined_;
  std::vector<const ExprNode*> lets;
  const SourcePos* pos = nullptr;
  bool in_external = false;
  const std::function<void(const Expr&)> check = [&](const Expr& expr) {
    if (expr.op() == Op::Let) {
      if (defined_.contains(expr.arg(0).node()))
        throw Unsupported("a T.Let of a variable that has a value", *pos);
      check(expr.arg(1));
      lets.push_back(expr.arg(0).node());
      check(expr.arg(2));
      return lets.pop_back();
    }
    // An external call takes a load of a vector whole.
    const bool is_operand = in_external && expr.name() == "Ramp";
    const ScopedValue external(in_external,
                               in_external || (expr.op() == Op::Call && expr.name().starts_with("call_")));
    if (makes_vector(expr) && !is_operand)
      throw Unsupported("a vector that is neither stored nor held by a T.let", *pos);
    for (const Expr& arg : expr.args()) check(arg);
    if (expr.op() != Op::Var) return;
    if (expr.type() == Type::Handle)
      throw Unsupported(fmt::format("a use of the handle `{}`", expr.name()), *pos);
    if (defined.contains(expr.node()) || std::ranges::count(lets, expr.node()) > 0) return;
    throw Unsupported(fmt::format("`{}`, a variable that no parameter's shape gives a value,", expr.name()),
                      *pos);
  };
  visit(body, [&](const Stmt& stmt) {
    pos = &stmt.pos();
    // The text has no names for those of a vector's store.
    if (const auto* loop = stmt.as<For>()) defined.insert(loop->var.node());
    if (const auto* let = stmt.as<Let>()) defined.insert(let->var.node());
    for (const Expr& expr : own_exprs(stmt)) check(expr);
    if (const auto* allocate = stmt.as<Allocate>()) std::ranges::for_each(allocate->buffer->shape, check);
    if (const auto* inner = stmt.as<Block>()) {
      for (const Buffer& buffer : inner->allocations) std::ranges::for_each(buffer->shape, check);
      for (const View& view : inner->views) std::ranges::for_each(view.buffer->shape, check);
    }
  });
}

void FunctionReader::read_attributes(const Node& dict, Attributes& attributes, bool of_function) {
  // Printing changes a key's prefix, which must change neither the order nor the number of keys.
  const auto in_one_dialect = [](const std::string& key) {
    return key.starts_with("tirx.") ? written_attribute_key(key, "tir") : key;
  };
  std::map<std::string, Attributes::value_type> sorted;
  for (const auto& entry : attributes) sorted.emplace(in_one_dialect(entry.first), entry);
  evaluator_.spend(sorted.size());
  const auto add = [&](const Value& key, const std::function<Value()>& value, const Node& text) {
    const std::string name = of_function ? attribute_key(to_text(key)) : to_text(key);
    Attribute attribute;
    try {
      attribute = to_attribute(value());
    } catch (const LimitError&) {
      throw;
    } catch (const Error&) {
      attribute = opaque_attribute(evaluator_, text);
      evaluator_.pass_over(text);
    }
    sorted.insert_or_assign(in_one_dialect(name), std::pair(name, std::move(attribute)));
  };
  if (dict.is(Kind::Dict) && std::ranges::count(dict, Kind::DoubleStarred, &Node::kind) == 0) {
    for (const Node& pair : dict)
      add(evaluator_.evaluate(pair.key()), [&] { return evaluator_.evaluate(pair.value()); }, pair.value());
  } else if (const Value value = evaluator_.evaluate(dict)) {
    if (!value.is(Is::Dict)) tree_.fail(dict, "expected a dict, such as {\"key\": 1}");
    const std::vector<Value> items(value.items().begin(), value.items().end());
    for (std::size_t i = 0; i < items.size(); i += 2) add(items[i], [&] { return items[i + 1]; }, dict);
  }
  attributes.clear();
  for (auto& [key, entry] : sorted) attributes.push_back(std::move(entry));
}

}  // namespace tirproof::detail::tvmscript
