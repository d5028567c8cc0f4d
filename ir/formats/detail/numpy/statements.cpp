// A reference's statements.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/detail/numpy/reference_reader.h"
#include "ir/formats/evaluator/operators.h"

namespace tirproof::detail::numpy {
namespace {

bool is_statement_of_text(const Node& node) { return node.is(Kind::String) || node.is(Kind::Ellipsis); }

/// Functions and methods that we may not be able to follow, but that change nothing.
constexpr std::string_view kObservers[] = {"all",    "allclose",   "any",        "array_equal",
                                           "format", "isinstance", "issubdtype", "repr",
                                           "str",    "tolist",     "type"};

}  // namespace

void ReferenceReader::statements(std::span<const Node> suite, bool is_loop_body) {
  for (const Node& node : suite) {
    pos_ = tree().pos(node);
    const bool skips = is_loop_body && node.is(Kind::If) && !node.otherwise() &&
                       node.body().children().back().is(Kind::Continue);
    if (!skips) {
      if (!is_loop_body || !node.is(Kind::Continue)) at(node, [&] { statement(node); });
      if (node.is(Kind::Continue)) return;
      continue;
    }
    // `if c: ...; continue` makes the rest of the body its `else`.
    return at(node, [&] { branch(node, suite.subspan(&node - suite.data() + 1), true); });
  }
}

void ReferenceReader::statement(const Node& node) {
  spend(1);
  next_name_ = "array";
  switch (node.kind) {
  case Kind::Expression: return expression_statement(node.value());
  case Kind::Assign:
  case Kind::AnnAssign: return assignment(node);
  case Kind::AugAssign: return update(node);
  case Kind::For: return loop(node);
  case Kind::If: return branch(node, node.otherwise().children(), false);
  case Kind::Assert: return assertion(node);
  case Kind::Def: return assign_name(node.text, define_function(node));
  case Kind::Import: return bind_import(node);
  case Kind::Pass: return;
  case Kind::While: throw Unsupported("while");
  case Kind::Return: throw Unsupported("a return before the end");
  case Kind::Break: throw Unsupported("break");
  case Kind::Continue: throw Unsupported("a continue in a nested branch");
  default: throw Unsupported(node.is(Kind::OtherStatement) ? std::string(node.text) : "this statement");
  }
}

void ReferenceReader::expression_statement(const Node& node) {
  if (is_statement_of_text(node)) return;
  // Only a statement may store, so that an expression can be computed as late as its statement's end.
  if (node.is(Kind::Call) && node.callee().is(Kind::Attribute, "fill")) {
    const Value base = evaluate(node.callee().value());
    if (!base.array) throw Unsupported(fmt::format("`.fill()` of {}", describe(base)));
    return store(*base.array, Numbers::scalar(arguments(node, "fill").match({"value"}, 1)[0]));
  }
  if (!node.is(Kind::Call) || try_evaluate(node.callee()).text != "print") return void(evaluate(node));
  for (const Node& argument : node.arguments()) require_no_effect(argument);
}

void ReferenceReader::require_no_effect(const Node& node) {
  if (node.is(Kind::OtherExpression)) throw Unsupported(std::string(node.text));
  const Value* own = node.is(Kind::Call) && node.callee().is(Kind::Name) ? find(node.callee().text) : nullptr;
  const bool observes = node.is(Kind::Call) && std::ranges::count(kObservers, node.callee().text) > 0 &&
                        (own == nullptr || own->is(Is::Symbol)) &&
                        python::keyword_argument(node, "out") == nullptr;
  if (!node.is(Kind::Call) || observes) {
    for (const Node& child : node) require_no_effect(child);
    return;
  }
  // What we can follow stores only to new arrays, and its statements are dropped.
  const std::string_view inexact = numbers_.inexact;
  nested([&] { evaluate(node); });
  numbers_.inexact = inexact;
}

void ReferenceReader::assertion(const Node& node) {
  require_no_effect(node.condition());
  Value holds;
  nested([&] { holds = try_evaluate(node.condition()); });
  if (holds.is_number() && !truth(holds))
    throw InputError("this does not hold for the shapes of the other program");
  if (holds.is_number()) return;
  const auto is_parameter = [&](const Var& var) { return parameters_.contains(var.node()); };
  if (holds.expr && out_ == top_ && !has_load(holds.expr) &&
      std::ranges::all_of(free_vars(holds.expr), is_parameter))
    return emit(Stmt(Assume{numbers_.condition(holds)}, pos_));
  // A proof then covers more than it must.
  numbers_.assumptions.insert(kUnreadAssert);
}

void ReferenceReader::assignment(const Node& node) {
  if (!node.value()) return;
  if (node.target().is(Kind::Name)) next_name_ = node.target().text;
  Value value = evaluate(node.value());
  const auto targets = node.targets();
  // The right side is computed before the first store changes what it loads.
  if (targets.size() > 1 || value.is(Is::Tuple)) value = settled(value, value.array ? next_name_ : "value");
  for (const Node& target : targets) {
    if (value.array && (target.is(Kind::Tuple) || target.is(Kind::List)))
      throw Unsupported("unpacking an array");
    unpack(target, value, [&](const Node& part, const Value& item) { assign(part, item); });
  }
}

void ReferenceReader::assign(const Node& target, const Value& value) {
  if (target.is(Kind::Name)) return assign_name(target.text, value);
  const Value base = target.is(Kind::Subscript) ? evaluate(target.value()) : Value{};
  if (!base.array) throw Unsupported("an assignment to anything but an array or a name");
  store(indexed(*this, *this, base, target.index(), arith_), value);
}

void ReferenceReader::update(const Node& node) {
  const Value old = evaluate(node.target());
  if (old.is_mutable()) throw Unsupported("an update of a list");
  const Value result = operation(node.text, old, evaluate(node.value()));
  if (!old.array) return assign(node.target(), result);
  // NumPy's rule `same_kind`.
  const auto kind = [](Type type) {
    return is_float(type) ? 3 : is_signed(type) ? 2 : is_unsigned(type) ? 1 : 0;
  };
  const Type type = numbers_.type_of(result).type;
  if (kind(type) > kind(old.array->type)) {
    throw Unsupported(fmt::format("`{}=`, which NumPy refuses for a result of {} in an array of {},",
                                  node.text, to_string(type), to_string(old.array->type)));
  }
  store(*old.array, converted(result, old.array->type));
}

Value ReferenceReader::iteration(const Node& iterable, const Node& target, std::vector<For>& loops) {
  // Python computes a range once, before the body can change what it loads.
  const auto bound = [&](const Value& value) {
    const Expr expr = index(value);
    return has_load(expr) ? define("bound", Numbers::of(expr, true)).expr : expr;
  };
  const auto count = [&](const Node& name, const Expr& min, const Expr& extent) {
    const Type type = (min + extent).type();
    loops.push_back({.var = make_var(name.is(Kind::Name) ? std::string(name.text) : "i", type),
                     .min = cast(type, min),
                     .extent = cast(type, extent)});
    return loops.back().var;
  };
  const auto target_of = [&](std::size_t i) -> const Node& {
    return !target.is(Kind::Name) && i < target.size() ? target.children()[i] : target;
  };
  const std::string callee = iterable.is(Kind::Call) ? try_evaluate(iterable.callee()).text : "";
  const bool reverses = callee == "reversed" && iterable.only_argument().is(Kind::Call) &&
                        try_evaluate(iterable.only_argument().callee()).text == "range";
  if (callee == "range" || callee.ends_with(".prange") || reverses) {
    const auto args = arguments(reverses ? iterable.only_argument() : iterable, "range")
                          .match({"start", "stop", "step"}, 1);
    Expr start = args[1] ? bound(args[0]) : Expr(0);
    Expr stop = bound(args[args[1] ? 1 : 0]);
    const Type type = std::max(start.type(), stop.type());
    start = widened(start, type);
    stop = widened(stop, type);
    if (args[2].expr && !args[2].expr.as_int()) throw Unsupported("a range whose step is no constant");
    const std::int64_t step = args[2] ? to_integer(args[2]) : 1;
    if (step == 0 || step == min_value(Type::Int64))
      throw InputError(fmt::format("the step of a range cannot be {}", step));
    if (step == 1 && !reverses)
      return Numbers::of(count(target, start, tvmscript::extent_between(start, stop)), true);
    const Expr trips = arith_.simplify(step > 0 ? ceildiv(stop - start, step) : ceildiv(start - stop, -step));
    const Expr trip = count(target, 0, trips);
    return Numbers::of(start + (reverses ? trips - 1 - trip : trip) * step, true);
  }
  std::vector<Value> items;
  if (callee == "np.ndindex") {
    for (const Value& argument : arguments(iterable, callee).args) {
      for (const Value& extent : argument.as_list())
        items.push_back(Numbers::of(count(target_of(items.size()), 0, bound(extent)), true));
    }
  } else if (callee == "itertools.product") {
    for (const Node& factor : iterable.arguments()) {
      // It takes all its items before the first iteration.
      if (!factor.is(Kind::Call) || try_evaluate(factor.callee()).text != "range")
        throw Unsupported("a product of anything but ranges");
      items.push_back(iteration(factor, target_of(items.size()), loops));
    }
  } else {
    const bool several = (callee == "zip" && !iterable.children().back().is(Kind::Keyword)) ||
                         (callee == "enumerate" && iterable.only_argument());
    const std::vector<Value> arrays =
        several ? arguments(iterable, callee).args : std::vector{evaluate(iterable)};
    if (arrays.empty() || std::ranges::any_of(arrays, [](const Value& array) {
          return shape_of(array).empty() || array.array->fleeting || array.array->may_be_copy;
        })) {
      throw Unsupported("a loop over anything but a range or an array");
    }
    Expr extent = arrays[0].array->shape[0];
    for (const Value& array : arrays) extent = minimum(extent, array.array->shape[0]);
    const Expr row = count(callee == "enumerate" ? target_of(0) : iterable, 0, extent);
    if (callee == "enumerate") items.push_back(Numbers::of(row, true));
    for (const Value& written : arrays) {
      const Value array = written.array->storage ? written : copy_of(written, "rows");
      const std::vector<Expr> shape(array.array->shape.begin() + 1, array.array->shape.end());
      const Array part = view(array, shape, [row](Indices at) {
        at.insert(at.begin(), row);
        return at;
      });
      items.push_back(shape.empty() ? Value::of(part.element({})) : to_value(part));
    }
    if (!several) return items[0];
  }
  return Value::of(std::move(items));
}

long double ReferenceReader::enter(const std::vector<For>& loops) {
  long double trips = 1;
  for (const For& loop : loops) {
    arith_.bind(loop.var, {loop.min, loop.extent});
    const Interval known = arith_.bounds(loop.var);
    ranges_.bind_loop(loop.var, {loop.min, loop.extent}, {1.0L * known.low, 1.0L * known.high});
    trips *= std::clamp(ranges_.of(loop.extent).high, 0.0L, 0x1p63L);
    trips = std::min(trips, 0x1p100L);
  }
  return trips;
}

void ReferenceReader::loop(const Node& node) {
  if (node.otherwise()) throw Unsupported("a loop with an `else`");
  const SourcePos pos = pos_;
  std::vector<For> loops;
  const Value item = at(node.iterable(), [&] { return iteration(node.iterable(), node.target(), loops); });
  const Names targets = names_of(node.target());
  Names carried = names_set_in(node.body().children());
  for (const auto& target : targets) carried.erase(target.first);
  Stmt body = carry_round(node, carried, loops, [&] {
    if (item.array && !node.target().is(Kind::Name)) throw Unsupported("unpacking an array");
    unpack(node.target(), item, [&](const Node& name, const Value& part) { assign(name, part); });
    statements(node.body().children(), true);
  });
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    loop->body = std::move(body);
    body = Stmt(std::move(*loop), pos);
  }
  emit(std::move(body));
  forget(targets);
}

void ReferenceReader::branch(const Node& node, std::span<const Node> otherwise, bool is_loop_body) {
  const SourcePos pos = pos_;
  const Value condition = evaluate(node.condition());
  const Expr holds =
      condition.expr || condition.array ? numbers_.condition(condition) : make_bool(truth(condition));
  const bool is_plain = !has_load(holds) && !ranges_.may_wrap(holds, Over::UsualSizes);
  if (const auto constant = (is_plain ? arith_.simplify(holds) : holds).as_int())
    return statements(*constant != 0 ? node.body().children() : otherwise, is_loop_body);
  Names names = names_set_in(node.body().children());
  names.merge(names_set_in(otherwise));
  const auto [taken, other] = carry_through(node, names, [&](bool wanted) {
    assume(holds, wanted);
    statements(wanted ? node.body().children() : otherwise, is_loop_body);
  });
  const auto is_empty = [](const Stmt& arm) { return tirproof::items_of(arm).empty(); };
  emit(Stmt(is_empty(other)   ? If{holds, taken}
            : is_empty(taken) ? If{logical_not(holds), other}
                              : If{holds, taken, other},
            pos));
}

}  // namespace tirproof::detail::numpy
