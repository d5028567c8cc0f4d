#include "ir/formats/detail/numpy/narrowing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/core/calls.h"
#include "ir/core/comparison.h"
#include "ir/core/search.h"
#include "ir/formats/detail/numpy/types.h"

namespace tirproof::detail::numpy {
namespace {

bool is_choice(const Expr& expr) { return expr.op() == Op::Select || expr.op() == Op::IfThenElse; }
bool is_ring(const Expr& expr) { return expr.op() >= Op::Add && expr.op() <= Op::Mul; }
bool only_widens(const Expr& expr) { return expr.op() == Op::Cast && holds(expr.type(), expr.arg(0).type()); }

/// Whether the value is one of the operands, perhaps with another sign.
bool selects(const Expr& expr) {
  return is_choice(expr) || expr.op() == Op::Min || expr.op() == Op::Max ||
         (expr.op() == Op::Call && expr.name() == "fabs");
}

std::span<const Expr> operands(const Expr& expr) {
  return std::span(expr.args()).subspan(is_choice(expr) ? 1 : 0);
}

bool is_negation(const Expr& expr) {
  return expr.op() == Op::Mul && expr.arg(1).op() == Op::Float && expr.arg(1).float_value() == -1;
}

/// Whether an integer's low bits can be had with no wide value but that of a variable or a temporary.
bool is_made_of_narrow_parts(const Expr& expr) {
  if (is_ring(expr) || is_choice(expr)) return std::ranges::all_of(operands(expr), is_made_of_narrow_parts);
  return expr.op() == Op::Int || expr.op() == Op::Load || only_widens(expr);
}

// The low bits of a sum or a product depend on the operands' low bits alone. And one operation on float32
// values rounds to the same whether or not it goes through float64, which has over twice the digits.
Expr narrow_cast(Type type, const Expr& expr, const Ranges& ranges) {
  if (expr.type() == type) return expr;
  if (expr.op() == Op::Float && is_float(type)) return make_float(round_to(type, expr.float_value()), type);
  const auto fits = [&](const Expr& operand) { return fits_in(type, operand, ranges); };
  const auto is_unchanged = [&] { return fits_in(expr.type(), expr.arg(0), ranges); };
  if (expr.op() == Op::Cast && is_unchanged()) return narrow_cast(type, expr.arg(0), ranges);
  bool passes = false;
  if (expr.type() == Type::Float64 && is_float(type)) {
    const bool rounds_once = (expr.op() >= Op::Add && expr.op() <= Op::Div) || expr.op() == Op::Call;
    const bool is_zero = expr.op() == Op::Div && expr.arg(0).op() == Op::Float &&
                         expr.arg(0).float_value() == 0 && expr.arg(1).op() == Op::Cast &&
                         is_integer(expr.arg(1).arg(0).type());
    passes = selects(expr) || is_negation(expr) || is_zero ||
             (rounds_once && expr.name() != "nextafter" && std::ranges::all_of(expr.args(), fits));
  } else if (is_integer(expr.type()) && is_integer(type) && bits(type) < bits(expr.type())) {
    passes = (is_ring(expr) || is_choice(expr)) && is_made_of_narrow_parts(expr);
  } else {
    passes = is_choice(expr) && expr.arg(1).as_int() && expr.arg(2).as_int();
  }
  if (!passes) return cast(type, expr);
  std::vector<Expr> args = expr.args();
  for (std::size_t i = is_choice(expr) ? 1 : 0; i < args.size(); ++i)
    args[i] = narrow_cast(type, args[i], ranges);
  return expr.op() == Op::Call ? make_pure_call(expr.name(), args) : with_args(expr, args);
}

Expr computed(const Expr& expr) {
  const Op op = expr.op();
  if (is_choice(expr) && expr.arg(0).as_int()) return expr.arg(expr.arg(0).is_int(0) ? 2 : 1);
  if (is_binary(op) && !is_float(expr.arg(0).type())) return fold_binary(op, expr.arg(0), expr.arg(1));
  if (op == Op::Not) return logical_not(expr.arg(0));
  const auto is_constant = [](const Expr& arg) { return arg.op() == Op::Float; };
  if (expr.args().empty() || !std::ranges::all_of(expr.args(), is_constant)) return expr;
  const double a = expr.arg(0).float_value();
  const double b = expr.args().back().float_value();
  const Type type = expr.type();
  const auto real = [&](double value) { return make_float(round_to(type, value), type); };
  if (is_comparison(op)) return make_bool(compare(op, a, b));
  switch (op) {
  case Op::Add: return real(a + b);
  case Op::Sub: return real(a - b);
  case Op::Mul: return real(a * b);
  case Op::Div: return real(a / b);
  case Op::Min: return real(std::min(a, b));
  case Op::Max: return real(std::max(a, b));
  case Op::Call:
    return expr.name() == "fabs" ? real(std::abs(a)) : expr.name() == "sqrt" ? real(std::sqrt(a)) : expr;
  case Op::Cast:
    if (is_integer(type) && std::abs(a) < 0x1p62 && Bounds{std::trunc(a), std::trunc(a)}.within(type))
      return make_int(static_cast<std::int64_t>(a), type);
    return expr;
  default: return expr;
  }
}

bool computes_in(Type type, const Function& function) {
  return any_expr(function.body, [&](const Expr& node) {
    return node.type() == type &&
           (is_float(type) || node.op() == Op::Load || (node.op() == Op::Cast && has_load(node)));
  });
}

/// A variable or a buffer.
const void* place_of(const Expr& expr) {
  if (expr.op() == Op::Load) return expr.buffer().get();
  return expr.op() == Op::Var ? expr.node() : nullptr;
}

/// For each variable and buffer, the one type to which every use converts it, or else its own.
class Uses {
public:
  explicit Uses(const Stmt& body) {
    visit(body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store == nullptr) {
        for (const Expr& expr : own_exprs(stmt)) note(expr);
        return;
      }
      for (const Expr& index : store->indices) note(index);
      note_update(store->value, store->buffer);
    });
  }

  Type of(const void* place, Type own) const {
    const auto found = types_.find(place);
    if (found == types_.end() || is_float(found->second) != is_float(own)) return own;
    return found->second != Type::Void && found->second != Type::Bool && bits(found->second) < bits(own)
               ? found->second
               : own;
  }

private:
  void note(const Expr& expr) {
    const Expr& value = expr.op() == Op::Cast && place_of(expr.arg(0)) != nullptr ? expr.arg(0) : expr;
    if (const void* place = place_of(value)) {
      Type& known = types_.emplace(place, expr.type()).first->second;
      if (known != expr.type()) known = Type::Void;
    }
    for (const Expr& arg : value.args()) note(arg);
  }

  // An accumulator's low bits need only its own low bits.
  void note_update(const Expr& value, const Buffer& target) {
    if (!is_integer(value.type()) || (!is_ring(value) && value.buffer() != target)) return note(value);
    for (const Expr& arg : value.args()) is_ring(value) ? note_update(arg, target) : note(arg);
  }

  std::map<const void*, Type> types_;
};

Expr narrow_update(Type type, const Expr& value, const Ranges& ranges) {
  if (!is_integer(value.type()) || !is_ring(value)) return narrow_cast(type, value, ranges);
  return make_binary(value.op(), narrow_update(type, value.arg(0), ranges),
                     narrow_update(type, value.arg(1), ranges));
}

/// Gives each wide variable and temporary the type that all its uses convert it to.
Stmt with_narrow_places(const Stmt& body, const std::function<bool(Type)>& is_needless,
                        const Ranges& ranges) {
  const Uses uses(body);
  std::map<Buffer, Buffer> buffers;
  Substitution variables;
  const auto consider = [&](const Buffer& buffer) {
    BufferNode narrow = *buffer;
    narrow.type = uses.of(buffer.get(), buffer->type);
    if (is_needless(buffer->type) && narrow.type != buffer->type)
      buffers.emplace(buffer, make_buffer(narrow));
  };
  visit(body, [&](const Stmt& stmt) {
    if (const auto* root = stmt.as<Block>()) std::ranges::for_each(root->allocations, consider);
    if (const auto* allocate = stmt.as<Allocate>()) consider(allocate->buffer);
    const auto* let = stmt.as<Let>();
    if (let == nullptr || !is_needless(let->var.type())) return;
    const Type type = uses.of(let->var.node(), let->var.type());
    if (type != let->var.type()) variables.emplace(let->var, make_var(let->var.name(), type));
  });
  if (buffers.empty() && variables.empty()) return body;
  const auto renamed = [&](const Buffer& buffer) {
    return buffers.contains(buffer) ? buffers.at(buffer) : buffer;
  };
  const Stmt used = rewrite_exprs(body, [&](const Expr& expr) {
    if (buffers.contains(expr.buffer()))
      return cast(expr.type(), make_load(renamed(expr.buffer()), expr.args()));
    return expr.op() == Op::Var && variables.contains(expr) ? cast(expr.type(), variables.at(expr)) : expr;
  });
  return rewrite(used, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>(); store != nullptr && buffers.contains(store->buffer)) {
      const Buffer buffer = renamed(store->buffer);
      return stmt.with(Store{buffer, store->indices, narrow_update(buffer->type, store->value, ranges)});
    }
    if (const auto* let = stmt.as<Let>(); let != nullptr && variables.contains(let->var)) {
      const Var& var = variables.at(let->var);
      return stmt.with(Let{var, narrow_cast(var.type(), let->value, ranges), let->body});
    }
    if (const auto* allocate = stmt.as<Allocate>())
      return stmt.with(Allocate{renamed(allocate->buffer), allocate->body});
    if (stmt.as<Block>() == nullptr) return stmt;
    Block root = *stmt.as<Block>();
    std::ranges::transform(root.allocations, root.allocations.begin(), renamed);
    return stmt.with(std::move(root));
  });
}

}  // namespace

bool fits_in(Type type, const Expr& expr, const Ranges& ranges) {
  if (holds(type, expr.type())) return true;
  if (is_integer(expr.type())) return ranges.wrapped(expr).within(type);
  if (expr.op() == Op::Float) {
    const double value = expr.float_value();
    if (is_float(type)) return std::isnan(value) || round_to(type, value) == value;
    return value == std::trunc(value) && Bounds{value, value}.within(type);
  }
  const auto fits = [&](const Expr& operand) { return fits_in(type, operand, ranges); };
  if (expr.op() == Op::Cast) return fits(expr.arg(0)) && fits_in(expr.type(), expr.arg(0), ranges);
  return is_float(type) && (selects(expr) || is_negation(expr)) && std::ranges::all_of(operands(expr), fits);
}

Expr normalized(const Expr& expr, const Ranges& ranges) {
  return rewrite(expr, [&](const Expr& node) {
    if (is_comparison(node.op()) && node.arg(0).type() == Type::Float64 &&
        fits_in(Type::Float32, node.arg(0), ranges) && fits_in(Type::Float32, node.arg(1), ranges)) {
      return computed(make_binary(node.op(), narrow_cast(Type::Float32, node.arg(0), ranges),
                                  narrow_cast(Type::Float32, node.arg(1), ranges)));
    }
    return computed(node.op() == Op::Cast ? narrow_cast(node.type(), node.arg(0), ranges) : node);
  });
}

Function narrowed(Function reference, const Function& partner, const Ranges& ranges) {
  const bool keeps_floats = computes_in(Type::Float64, partner);
  const bool keeps_integers = computes_in(Type::Int64, partner);
  const auto is_needless = [&](Type type) {
    return (type == Type::Float64 && !keeps_floats) || (type == Type::Int64 && !keeps_integers);
  };
  const auto narrow = [&](const Expr& node) {
    if (node.args().empty()) return node;
    const Expr& first = node.arg(0);
    if (node.op() == Op::Cast && (first.type() == node.type() || is_needless(first.type())))
      return narrow_cast(node.type(), first, ranges);
    if (!is_comparison(node.op()) || first.type() != Type::Float64 || keeps_floats) return node;
    const auto fits = [&](const Expr& side) { return fits_in(Type::Float32, side, ranges); };
    if (!std::ranges::all_of(node.args(), fits)) return node;
    return make_binary(node.op(), narrow_cast(Type::Float32, first, ranges),
                       narrow_cast(Type::Float32, node.arg(1), ranges));
  };
  // Narrowing one place may leave another with narrow uses only.
  constexpr int kMostRounds = 8;
  for (int round = 1;; ++round) {
    reference.body = rewrite_exprs(reference.body, narrow);
    if (round == kMostRounds) return reference;
    const Stmt body = with_narrow_places(reference.body, is_needless, ranges);
    if (body.same_as(reference.body)) return reference;
    reference.body = body;
  }
}

}  // namespace tirproof::detail::numpy
