// A reference's variables. A name stands for the value that it was last given, and so has that value's type.
// Only where paths meet does a number need a cell. What it may be there is learnt by reading the function
// again until nothing more is learnt.
#include <algorithm>
#include <utility>

#include "ir/formats/detail/numpy/reference_reader.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::numpy {
namespace {

bool is_scalar(const Value& value) { return value.is_number() || value.expr || value.is(Is::Cell); }

bool is_computed(const Value& value) {
  return value.array || (value.expr && has_load(value.expr)) || value.is(Is::Iterator) ||
         (value.parts && std::ranges::any_of(value.parts->values, is_computed));
}

bool is_same_object(const Value& a, const Value& b) {
  return a.kind == b.kind && a.array == b.array && a.parts == b.parts && a.node == b.node &&
         a.scope == b.scope && a.text == b.text;
}

/// What `value` adds to the cell, if that is all it does.
Expr increment(const Expr& value, const Buffer& cell) {
  const auto loads = [&](const Expr& part) {
    return (part.op() == Op::Cast ? part.arg(0) : part).buffer() == cell;
  };
  if (value.op() == Op::Add && loads(value.arg(1))) return value.arg(0);
  return (value.op() == Op::Add || value.op() == Op::Sub) && loads(value.arg(0)) ? value.arg(1) : Expr();
}

}  // namespace

ReferenceReader::Names ReferenceReader::names_of(const Node& target) {
  if (target.is(Kind::Name)) return {{target.text, &target}};
  Names names;
  if (!target.is(Kind::Tuple) && !target.is(Kind::List) && !target.is(Kind::Starred)) return names;
  for (const Node& part : target) names.merge(names_of(part));
  return names;
}

ReferenceReader::Names ReferenceReader::names_set_in(std::span<const Node> suite) {
  Names names;
  for (const Node& node : suite) {
    spend(1);
    if (node.is(Kind::Def)) names.emplace(node.text, &node);
    if (node.is(Kind::Alias)) names.emplace(python::imported_name(node), &node);
    if (!node.is_statement() || node.is(Kind::Def)) continue;
    if (!node.is(Kind::WithItem) && !node.is(Kind::OtherStatement)) {
      for (const Node& target : node.targets()) names.merge(names_of(target));
    }
    names.merge(names_set_in(node.children()));
  }
  return names;
}

void ReferenceReader::forget(const Names& names) {
  for (const auto& [name, place] : names) bind(name, {.kind = Is::Unknown, .node = place});
}

Value ReferenceReader::define(std::string_view name, const Value& value) {
  Mixture mixture = numbers_.mixture_of(value);
  const Expr expr = mixture.is_python_integer() ? ranges_.exact(value.expr) : value.expr;
  // What `float(x)` gives is kept as `x`, so that its uses see how little it holds.
  const bool widens =
      mixture.weak && expr.op() == Op::Cast && is_float(expr.type()) && is_float(expr.arg(0).type());
  const Expr kept = widens ? expr.arg(0) : expr;
  const Var var = make_var(std::string(name), kept.type());
  ranges_.bind_let(var, kept);
  emit(Stmt(Let{var, kept}, pos_));
  mixture.type = expr.type();
  return numbers_.of(cast(expr.type(), var), std::move(mixture));
}

Value ReferenceReader::settled(const Value& whole, std::string_view name) {
  std::set<const Array*> copied;
  const std::function<Value(const Value&)> settle = [&](const Value& value) {
    if (value.is(Is::Tuple) || value.is(Is::Dict)) {
      std::vector<Value> items;
      for (const Value& part : value.items()) items.push_back(settle(part));
      const auto is_kept = [](const Value& a, const Value& b) {
        return a.array == b.array && a.expr.same_as(b.expr) && a.parts == b.parts;
      };
      if (std::ranges::equal(items, value.items(), is_kept)) return value;
      return value.is_mutable() ? make_mutable(std::move(items), value.kind)
                                : Value::of(std::move(items), value.kind);
    }
    if (value.is(Is::Iterator) && value.parts->form != tvmscript::Form::Range)
      throw Unsupported("a name for an iterator");
    if (value.is(Is::Function)) {
      const bool is_made = value.scope != &scope() && is_local(value.scope);
      if (is_made || is_computed(value)) throw Unsupported("a function that keeps a value of the arguments");
    }
    if (value.expr) {
      const bool is_index = !is_float(value.expr.type()) && !has_load(value.expr);
      return is_index || value.expr.op() == Op::Var || value.expr.op() == Op::Float ? value
                                                                                    : define(name, value);
    }
    const Array* array = value.array.get();
    if (array == nullptr || (array->storage && !array->fleeting && !array->may_be_copy)) return value;
    if (!array->storage && !copied.insert(array->owner ? array->owner.get() : array).second)
      throw Unsupported("a new array that is given out twice");
    Value copy = copy_of(value, std::string(name));
    if (array->storage) copied_views_.insert({array->storage, copy.array->storage});
    return copy;
  };
  return settle(whole);
}

void ReferenceReader::assign_name(std::string_view name, const Value& value) {
  const auto home = homes_.find(name);
  if (home == homes_.end() || !value.expr) return bind(name, settled(value, name));
  const Buffer& cell = home->second;
  Mixture mixture = numbers_.mixture_of(value);
  bool fits = mixture.type == cell->type;
  if (mixture.is_python_integer()) {
    fits = is_signed(cell->type) && bits(cell->type) >= 32 && !mixture.is_mixed() && has_load(value.expr) &&
           mixture.bounds().within(cell->type);
  }
  if (!fits) return bind(name, settled(value, name));
  store_in_cell(cell, value);
  mixture.type = cell->type;
  bind_cell(name, cell, std::move(mixture));
}

void ReferenceReader::store_in_cell(const Buffer& cell, const Value& value) {
  Expr expr = Numbers::expr_of(value);
  const bool is_python_integer = numbers_.type_of(value).is_python_integer();
  const Expr step = is_python_integer ? increment(expr, cell) : Expr();
  if (is_integer(cell->type)) {
    Bounds bounds = !is_python_integer ? ranges_.wrapped(expr) : ranges_.of(step ? step : expr);
    if (step) bounds = hull({}, expr.op() == Op::Sub ? bounds * Bounds{-1, -1} : bounds);
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
      Growth& growth = loop->growth[cell];
      if (step) {
        bounds = bounds * Bounds{loop->trips, loop->trips};
        growth.added = growth.added + bounds;
      } else {
        growth.set = hull(growth.set.value_or(bounds), bounds);
      }
    }
  }
  if (step) {
    expr = make_binary(expr.op(), make_load(cell, {}), cast(cell->type, ranges_.exact(step)));
  } else if (is_python_integer) {
    expr = cast(cell->type, ranges_.exact(expr));
  }
  emit(Stmt(Store{cell, {}, expr}, pos_));
}

void ReferenceReader::bind_cell(std::string_view name, const Buffer& cell, Mixture mixture) {
  Value variable{.kind = Is::Cell, .buffer = cell};
  variable.integer = numbers_.keep(std::move(mixture));
  bind(name, std::move(variable));
}

Value ReferenceReader::loaded(const Value& variable) {
  if (!variable.is(Is::Cell)) return variable;
  Value value = Value::of(make_load(variable.buffer, {}));
  value.integer = variable.integer;
  const Mixture mixture = numbers_.mixture_of(value);
  if (is_integer(mixture.type)) {
    const bool is_known = mixture.weak && !mixture.is_mixed();
    ranges_.bind_data(value.expr, is_known ? mixture.bounds() : Bounds::of(mixture.type));
  }
  return value;
}

Buffer ReferenceReader::cell_for(std::string_view name, Type type) {
  if (const auto home = homes_.find(name); home != homes_.end() && home->second->type == type)
    return home->second;
  if (const Value* now = find(name); now->is(Is::Cell) && now->buffer->type == type) return now->buffer;
  const Buffer cell = make_buffer(
      {.name = std::string(name), .type = type, .scope = scope_name(StorageScope::Local), .pos = pos_});
  emit(Stmt(Allocate{cell}, pos_));
  return cell;
}

void ReferenceReader::learn(Join& join, std::span<const Option> options) {
  if (join.lost) return;
  Join wider = join;
  try {
    wider.lost = options.empty();
    if (!wider.lost) wider.mixture = merged(join.mixture.options, options);
  } catch (const Unsupported&) {
    // That is no fault unless the variable is used.
    wider.lost = true;
  }
  retyped_ |= wider.lost || wider.mixture != join.mixture;
  join = std::move(wider);
}

void ReferenceReader::move_to(const Buffer& cell, std::string_view name, const Join& join) {
  const Value variable = *find(name);
  if (!cell || join.lost || join.mixture.type != cell->type || variable.buffer == cell) return;
  const Value value = loaded(variable);
  const bool is_python_integer = join.mixture.is_python_integer();
  const Expr expr =
      is_python_integer ? numbers_.python_integer(value) : numbers_.held_as(value, join.mixture);
  store_in_cell(cell, Numbers::of(expr, is_python_integer));
}

Stmt ReferenceReader::carry_round(const Node& loop, const Names& names, const std::vector<For>& loops,
                                  const std::function<void()>& body) {
  struct Carried {
    std::string_view name;
    Join& join;
    Value before;
    Buffer cell = nullptr;
    Mixture entry = {};
    Mixture last = {};
  };
  const auto outer = homes_;
  std::vector<Carried> all;
  for (const auto& [name, place] : names) {
    Carried& carried = all.emplace_back(name, joins_[{&loop, name}], *find(name));
    Join& join = carried.join;
    if (is_scalar(carried.before)) {
      carried.entry = numbers_.mixture_of(loaded(carried.before));
      // Nothing has been read with the join as it was.
      const bool retyped = retyped_;
      learn(join, carried.entry.options);
      retyped_ = retyped;
    }
    if (join.lost) forget({{name, place}});
    if (join.lost || !is_scalar(carried.before)) continue;
    carried.cell = homes_[name] = cell_for(name, join.mixture.type);
    move_to(carried.cell, name, join);
    bind_cell(name, carried.cell, join.mixture);
  }
  const bool runs =
      std::ranges::all_of(loops, [&](const For& one) { return arith_.can_prove(ge(one.extent, 1)); });
  const auto round = [&] {
    loops_.push_back({enter(loops)});
    runs ? body() : perhaps(body);
    for (Carried& carried : all) {
      const Value now = *find(carried.name);
      if (!carried.cell || !is_scalar(now)) {
        if (!carried.before.is(Is::Unknown) && !is_same_object(now, carried.before)) learn(carried.join, {});
        continue;
      }
      carried.last = numbers_.mixture_of(loaded(now));
      const Mixture& join = carried.join.mixture;
      const bool counts = join.is_python_integer() && !join.is_mixed();
      const bool still_counts = counts && carried.last.is_python_integer() && !carried.last.is_mixed();
      if (!still_counts || now.buffer != carried.cell) learn(carried.join, carried.last.options);
      move_to(carried.cell, carried.name, carried.join);
      if (!still_counts) continue;
      const Growth& growth = loops_.back().growth[carried.cell];
      const Bounds start = hull(carried.entry.bounds(), growth.set.value_or(carried.entry.bounds()));
      const Bounds reached = start + growth.added;
      // The intervals inside the body add the growth once more for each loop, and must still fit the cell.
      const long double room = 2.0L + static_cast<long double>(loop.height);
      const bool is_narrow = (start + growth.added * Bounds{room, room}).within(carried.last.type);
      learn(carried.join, std::array{Option{{is_narrow ? carried.last.type : Type::Int64, true}, reached}});
      carried.last = carried.join.mixture;
    }
    loops_.pop_back();
  };
  const Stmt stmt = nested(round, static_cast<int>(loops.size()));
  homes_ = outer;
  for (const Carried& carried : all) {
    if (carried.join.lost || carried.before.is(Is::Unknown)) {
      forget({*names.find(carried.name)});
    } else if (carried.cell) {
      Mixture after = carried.join.mixture;
      if (runs) after.options = carried.last.options;
      bind_cell(carried.name,
                after.type == carried.cell->type ? carried.cell : cell_for(carried.name, after.type), after);
    }
  }
  return stmt;
}

std::array<Stmt, 2> ReferenceReader::carry_through(const Node& branch, const Names& names,
                                                   const std::function<void(bool)>& arm) {
  struct Carried {
    std::string_view name;
    Join& join;
    Value before;
    Buffer cell = nullptr;
  };
  const auto outer = homes_;
  std::vector<Carried> all;
  for (const auto& [name, place] : names) {
    Carried& carried = all.emplace_back(name, joins_[{&branch, name}], *find(name));
    if (!carried.join.lost && !carried.join.mixture.options.empty())
      carried.cell = homes_[name] = cell_for(name, carried.join.mixture.type);
  }
  std::array<Stmt, 2> arms;
  for (const bool taken : {true, false}) {
    arms[taken ? 0 : 1] = nested([&] {
      perhaps([&] { arm(taken); });
      for (Carried& carried : all) {
        const Value now = *find(carried.name);
        if (is_scalar(now)) {
          learn(carried.join, numbers_.mixture_of(loaded(now)).options);
          move_to(carried.cell, carried.name, carried.join);
        } else if (now.is(Is::Unknown) || !is_same_object(now, carried.before) || carried.cell) {
          learn(carried.join, {});
        }
        bind(carried.name, carried.before);
      }
    });
  }
  homes_ = outer;
  for (const Carried& carried : all) {
    const Mixture& after = carried.join.mixture;
    if (carried.join.lost) {
      forget({*names.find(carried.name)});
    } else if (!after.options.empty()) {
      const bool is_ready = carried.cell && carried.cell->type == after.type;
      bind_cell(carried.name, is_ready ? carried.cell : cell_for(carried.name, after.type), after);
    }
  }
  return arms;
}

}  // namespace tirproof::detail::numpy
