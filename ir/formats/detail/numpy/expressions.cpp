// A reference's expressions.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/comparison.h"
#include "ir/formats/detail/numpy/reference_reader.h"

namespace tirproof::detail::numpy {
namespace {

constexpr std::string_view kDtype = "np.dtype.";
constexpr std::string_view kMethods[] = {"clip", "copy",  "dot",     "flatten", "max", "mean",     "min",
                                         "prod", "ravel", "reshape", "round",   "sum", "transpose"};

bool is_symbolic(const Value& value) { return value.expr || value.array; }
bool holds_array(const Value& value) {
  return value.array || std::ranges::any_of(value.items(), holds_array);
}

// Python's `and` and `or` guard their right side, and the IR's do not.
Expr short_circuit(Op op, const Expr& a, const Expr& b) {
  const auto may_fault = [](const Expr& node) {
    return node.op() == Op::Load ||
           (node.op() >= Op::Div && node.op() <= Op::FloorMod && !node.arg(1).as_int());
  };
  if (!any_node(b, may_fault)) return fold_binary(op, a, b);
  const Expr decided = make_bool(op == Op::Or);
  return make_choice(Op::IfThenElse, a, op == Op::And ? b : decided, op == Op::And ? decided : b);
}

}  // namespace

Value ReferenceReader::dispatch(const Node& node) {
  switch (node.kind) {
  case Kind::Name:
    if (const Value* value = find(node.text)) {
      if (value->is(Is::Cell)) return loaded(*value);
      if (value->is(Is::Function) && out_ != nullptr) require_uncompiled(*value->node);
    }
    break;
  case Kind::Unary:
    if (node.value().is(Kind::Int)) break;
    return prefixed(node.text, evaluate(node.value()));
  case Kind::BoolOp: return connected(node);
  case Kind::Compare: return compared(node);
  case Kind::IfExp: {
    const Value condition = evaluate(node.condition());
    const Expr holds = is_symbolic(condition) ? numbers_.condition(condition) : make_bool(truth(condition));
    if (holds.as_int()) return evaluate(holds.is_int(0) ? node.otherwise() : node.body());
    const Value if_true = only_if(holds, node.body());
    return chosen(holds, if_true, only_if(logical_not(holds), node.otherwise()));
  }
  case Kind::Call:
    if (out_ != nullptr && node.only_argument().is(Kind::Comprehension, "generator") &&
        node.callee().is(Kind::Name)) {
      const std::string name = evaluate(node.callee()).text;
      const auto is_loop = [&](const Node& clause) {
        return clause.conditions().empty() &&
               (clause.iterable().is(Kind::Call) || !try_evaluate(clause.iterable()).is(Is::Tuple));
      };
      if ((name == "sum" || name == "max" || name == "min") &&
          std::ranges::all_of(node.only_argument().clauses(), is_loop))
        return reduce_generator(name, node.only_argument());
    }
    break;
  default: break;
  }
  return Evaluator::dispatch(node);
}

void ReferenceReader::require_uncompiled(const Node& function) {
  for (const Node& decorator : function.decorators()) {
    if (decorator_name(decorator).starts_with("numba."))
      throw Unsupported("a function under Numba, whose types are not NumPy's,");
  }
}

Value ReferenceReader::prefixed(std::string_view symbol, const Value& value) {
  if (symbol != "not")
    return elementwise({value}, [this, symbol](auto x) { return numbers_.unary(symbol, x[0]); });
  return is_symbolic(value) ? Numbers::of(logical_not(numbers_.condition(value)), true)
                            : Value::of_bool(!truth(value));
}

Value ReferenceReader::connected(const Node& node) {
  const Op op = node.text == "and" ? Op::And : Op::Or;
  Value result = evaluate(node.left());
  for (const Node& operand : node.rest()) {
    const Expr holds = is_symbolic(result) ? numbers_.condition(result) : make_bool(truth(result));
    if (holds.is_int(op == Op::Or ? 1 : 0)) break;
    if (holds.as_int()) {
      result = evaluate(operand);
      continue;
    }
    const Value next = only_if(op == Op::And ? holds : logical_not(holds), operand);
    if (numbers_.type_of(result).type == Type::Bool && numbers_.type_of(next).type == Type::Bool) {
      result = numbers_.either(result, next,
                               [&](const Expr& a, const Expr& b) { return short_circuit(op, a, b); });
      continue;
    }
    // `x or 1` is one of its operands, not a truth value. It holds `x` twice.
    visit(holds, [&](const Expr&) { spend(1); });
    result = op == Op::And ? chosen(holds, next, result) : chosen(holds, result, next);
  }
  return result;
}

Value ReferenceReader::compared(const Node& node) {
  Value left = evaluate(node.left());
  Value result = Value::of_bool(true);
  for (const Node& link : node.rest()) {
    const Expr holds = numbers_.condition(result);
    if (holds.is_int(0)) break;
    const Value right = holds.as_int() ? evaluate(link.value()) : only_if(holds, link.value());
    // An operand in the middle is used twice.
    if (&link != &node.rest().back()) visit(right.expr, [&](const Expr&) { spend(1); });
    const Value next = operation(link.text, std::exchange(left, right), right);
    result = holds.as_int() ? next : numbers_.either(result, next, [](const Expr& a, const Expr& b) {
      return short_circuit(Op::And, a, b);
    });
  }
  return result;
}

Value ReferenceReader::only_if(const Expr& condition, const Node& node) {
  const ScopedValue known(arith_, arith_);
  const ScopedValue guarded(guards_, guards_ + 1);
  assume(condition, true);
  const auto operand = [&] { return evaluate_conditionally(node); };
  return condition.is_int(1) ? operand() : perhaps(operand);
}

Value ReferenceReader::chosen(const Expr& condition, const Value& a, const Value& b) {
  if (a.array || b.array) throw Unsupported("a choice between arrays");
  return numbers_.either(
      a, b, [&](const Expr& x, const Expr& y) { return make_choice(Op::IfThenElse, condition, x, y); });
}

void ReferenceReader::assume(const Expr& condition, bool holds) {
  if (condition.op() == Op::Not) return assume(condition.arg(0), !holds);
  if (condition.op() == (holds ? Op::And : Op::Or)) {
    for (const Expr& part : condition.args()) assume(part, holds);
  } else if (condition.op() == Op::IfThenElse && condition.arg(holds ? 2 : 1).is_int(holds ? 0 : 1)) {
    assume(condition.arg(0), holds);
    assume(condition.arg(holds ? 1 : 2), holds);
  } else if (is_comparison(condition.op()) && is_signed(condition.arg(0).type()) && !has_load(condition) &&
             !ranges_.may_wrap(condition, Over::UsualSizes)) {
    const Expr& a = condition.arg(0);
    const Expr& b = condition.arg(1);
    const Op op = holds ? condition.op() : opposite_comparison(condition.op());
    arith_.assume(make_binary(op == Op::Ne && arith_.can_prove(ge(a, b)) ? Op::Gt : op, a, b));
  }
}

Value ReferenceReader::operation(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "@") return product(a, b);
  if (symbol == "**" && !shape_of(a).empty() && b.is(Is::Int) && b.integer == 2)
    return elementwise({a}, [this](auto x) { return numbers_.square(x[0]); });
  const bool of_identity = symbol.starts_with("is");
  if (a.text.starts_with(kDtype) || b.text.starts_with(kDtype)) {
    if (symbol != "==" && symbol != "!=") throw Unsupported(fmt::format("`{}` on a dtype", symbol));
    return Value::of_bool((type_named(a) == type_named(b)) == (symbol == "=="));
  }
  if (of_identity && (!a || !b)) return Value::of_bool((a.kind == b.kind) == (symbol == "is"));
  const bool compares = of_identity || symbol.ends_with("in") || symbol == "==" || symbol == "!=";
  if (!is_symbolic(a) && !is_symbolic(b) && !(compares && (holds_array(a) || holds_array(b))))
    return Evaluator::operation(symbol, a, b);
  if (of_identity || symbol.ends_with("in"))
    throw Unsupported(fmt::format("`{}` on what depends on the arguments", symbol));
  return elementwise(
      {a, b}, [this, symbol = std::string(symbol)](auto x) { return numbers_.binary(symbol, x[0], x[1]); });
}

Value ReferenceReader::elementwise(std::vector<Value> operands, const Combine& combine) {
  Array result;
  std::size_t weight = 1;
  for (const Value& operand : operands) {
    result.shape = broadcast(result.shape, shape_of(operand), arith_);
    if (!operand.array) continue;
    result.depth = std::max(result.depth, operand.array->depth + 1);
    result.permuted |= operand.array->permuted;
  }
  for (const Value& operand : operands) {
    if (result.rank() > 0) visit(operand.expr, [&](const Expr&) { ++weight; });
  }
  const auto element = [this, weight, operands = std::move(operands), combine](const Indices& at) {
    spend(weight + at.size());
    std::vector<Value> items;
    for (const Value& operand : operands) items.push_back(element_at(operand, at));
    return numbers_.apply(items, combine);
  };
  if (result.rank() == 0) return element({});
  result.element = [element](const Indices& at) { return element(at).expr; };
  const Mixture sample = numbers_.mixture_of(element(Indices(result.rank(), 0)));
  if (sample.is_mixed()) throw Unsupported("an array whose type depends on how the function runs");
  result.type = sample.type;
  return to_value(std::move(result));
}

Type ReferenceReader::type_named(const Value& value) const {
  std::string_view name = value.text;
  if (value.is(Is::Symbol) && (name.starts_with("np.") || name.starts_with("ml_dtypes.")))
    name.remove_prefix(name.rfind('.') + 1);
  if (const auto type = dtype_called(name)) return *type;
  throw Unsupported(fmt::format("the type {}", describe(value)));
}

Value ReferenceReader::converted(const Value& value, Type type) {
  return elementwise({value}, [this, type](auto x) { return Value::of(numbers_.converted(x[0], type)); });
}

Expr ReferenceReader::index(const Value& value) {
  if (value.array || value.is(Is::Tuple)) throw Unsupported("indexing by an array");
  const Mixture mixture = numbers_.mixture_of(Numbers::scalar(value));
  for (const Option& option : mixture.options) {
    if (option.type == Type::Bool) throw Unsupported("a bool in the place of an integer");
    if (!is_integer(option.type))
      throw InputError(fmt::format("expected an integer, but found {}", describe(value)));
  }
  const Expr expr = ranges_.exact(numbers_.python_integer(value), Over::SmallestSizes);
  if (!has_load(expr) && ranges_.may_wrap(expr, Over::SmallestSizes))
    throw Unsupported("an index that may wrap");
  numbers_.require_no_overflow(expr);
  return expr;
}

Expr ReferenceReader::place(const Value& value, const Array& array, std::size_t axis) {
  const Expr& extent = array.shape[axis];
  Expr at = index(value);
  if (!ranges_.depends_on_data(at)) {
    at = from_front(at, extent, arith_);
  } else if (ranges_.of(at).low < 0) {
    if (ranges_.of(at, Over::NaturalElements).low >= 0) {
      numbers_.assumptions.insert(kNoNegativeIndex);
    } else {
      at =
          has_load(at) ? make_choice(Op::Select, lt(at, 0), extent + at, at) : from_front(at, extent, arith_);
    }
  }
  if (array.depth == 0 && equal(extent, array.storage ? array.storage->shape[axis] : Expr())) return at;
  // An index past the end of a view may still be inside its storage, where no bounds are broken.
  Indices probe;
  for (const Expr& other : array.shape) probe.push_back(make_var("i", other.type()));
  const auto checks_it = [&](const Expr& node) {
    for (std::size_t d = 0; node.op() == Op::Load && d < node.args().size(); ++d) {
      if (node.arg(d).same_as(probe[axis]) && equal(node.buffer()->shape[d], extent)) return true;
    }
    return false;
  };
  const bool is_inside = !has_load(at) && arith_.can_prove(ge(at, 0)) && arith_.can_prove(lt(at, extent));
  if (!is_inside && !any_node(array.element(probe), checks_it)) {
    const Bounds extents = ranges_.of(extent);
    numbers_.require_within(at, {0, extents.high - 1});
    if (extents.low != extents.high) numbers_.assumptions.insert(kRaisesNothing);
  }
  return at;
}

Value ReferenceReader::subscript(const Value& base, const Node& index) {
  if (base.expr) throw Unsupported("an index on a number");
  if (!base.array) return Evaluator::subscript(base, index);
  Array part = indexed(*this, *this, base, index, arith_);
  const auto items = python::items_of(index);
  if (part.rank() > 0 || std::ranges::count(items, Kind::Ellipsis, &Node::kind) > 0)
    return to_value(std::move(part));
  const Expr element = part.element({});
  visit(element, [&](const Expr&) { spend(1); });
  return Value::of(element);
}

Value ReferenceReader::member(const Value& base, std::string_view name) {
  if (base.is(Is::Dict) && base.text == "limits") {
    if (name != "min" && name != "max") throw Unsupported(fmt::format("a type's `.{}`", name));
    return base.items()[name == "min" ? 1 : 3];
  }
  if (base.text.starts_with(kDtype) && name == "type")
    return Value::symbol("np." + to_string(type_named(base)));
  if (!is_symbolic(base)) return Evaluator::member(base, name);
  if (name == "dtype" &&
      (base.array || (!numbers_.type_of(base).weak && !numbers_.mixture_of(base).is_mixed())))
    return Value::symbol(std::string(kDtype) + to_string(numbers_.type_of(base).type));
  if (!base.array) throw Unsupported(fmt::format("a number's `.{}`", name));
  const std::vector<Expr>& shape = base.array->shape;
  if (name == "ndim") return Value::of_int(std::ssize(shape));
  if (name == "T") return to_value(transposed(base, {}));
  if (name != "shape" && name != "size") throw Unsupported(fmt::format("an array's `.{}`", name));
  std::vector<Value> extents;
  Value size = Value::of_int(1);
  for (const Expr& extent : shape) {
    visit(extent, [&](const Expr&) { spend(1); });
    extents.push_back(Numbers::of(extent, true));
    if (name == "size") size = operation("*", size, extents.back());
  }
  return name == "size" ? size : Value::of(std::move(extents));
}

Value ReferenceReader::call_method(const Value& base, Call& call) {
  const bool is_known =
      call.name == "astype" || call.name == "item" || std::ranges::count(kMethods, call.name) > 0;
  if (!is_known || !is_symbolic(base) || numbers_.type_of(base).weak)
    throw Unsupported(fmt::format("`.{}()` of {}", call.name, describe(base)));
  if (!base.array && numbers_.mixture_of(base).is_mixed()) numbers_.assumptions.insert(kRaisesNothing);
  if (call.name == "astype") {
    const Value copy = call.take("copy");
    const Type type = type_named(call.match({"dtype"}, 1)[0]);
    if (copy && !truth(copy) && base.array && base.array->type == type) return base;
    return base.array ? as_array(converted(base, type)) : converted(base, type);
  }
  if (call.name == "item") {
    call.match({}, 0);
    return numbers_.apply(std::span(&base, 1), [this](auto x) {
      const Type type = numbers_.type_of(x[0]).type;
      if (type == Type::Bool) return Numbers::of(Numbers::expr_of(x[0]), true);
      return Numbers::of(is_float(type) ? numbers_.python_float(x[0]) : numbers_.python_integer(x[0]), true);
    });
  }
  if (call.name == "flatten") call.match({}, 0);
  if (call.name == "copy" && !base.array && call.args.empty()) return base;
  if ((call.name == "reshape" || call.name == "transpose") && call.args.size() > 1)
    call.args = {Value::of(call.args)};
  call.args.insert(call.args.begin(), base);
  const bool flattens = call.name == "flatten";
  call.name = flattens ? "np.ravel" : "np." + call.name;
  const Value result = call_symbol(call);
  return flattens ? converted(result, result.array->type) : result;
}

Value ReferenceReader::as_array(const Value& value) const {
  if (value.array) return value;
  if (numbers_.mixture_of(value).is_mixed())
    throw Unsupported("an array whose type depends on how the function runs");
  return to_value({.shape = {}, .type = value.expr.type(), .element = [expr = value.expr](const Indices&) {
                     return expr;
                   }});
}

Value ReferenceReader::call_symbol(Call& call) {
  std::optional<Value> value;
  if (call.name.starts_with("np.")) {
    const std::string name = call.name.substr(3);
    value = call_ufunc(name, call);
    if (!value) value = call_array_function(name, call);
  } else {
    const bool selects = call.name == "min" || call.name == "max";
    if (selects && call.args.size() == 1 && call.keywords.empty() && call.args[0].is(Is::Iterator))
      call.args[0] = Value::of(collect(call.args[0]));
    const auto is_data = [&](const Value& arg) {
      return is_symbolic(arg) || (selects && std::ranges::any_of(arg.items(), is_symbolic));
    };
    if (std::ranges::none_of(call.args, is_data)) value = call_builtin(call);
    if (!value) value = call_python_function(call);
  }
  if (!value) throw Unsupported(fmt::format("this call of {}", call.name));
  return *value;
}

}  // namespace tirproof::detail::numpy
