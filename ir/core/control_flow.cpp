#include "ir/core/control_flow.h"

#include <algorithm>
#include <span>

#include "ir/core/search.h"
#include "support/error.h"

namespace tirproof::detail {
namespace {

bool is_loop(const Stmt& stmt) { return stmt.as<For>() || stmt.as<While>(); }

bool breaks_out(const Stmt& stmt) {
  if (const auto* jump = stmt.as<Jump>()) return jump->kind == JumpKind::Break;
  return !is_loop(stmt) && std::ranges::any_of(children(stmt), breaks_out);
}

bool always_jumps(const Stmt& stmt) {
  if (const auto* branch = stmt.as<If>())
    return always_jumps(branch->then_body) && always_jumps(branch->else_body);
  if (!stmt || is_loop(stmt) || stmt.as<Block>()) return false;
  return stmt.as<Jump>() || std::ranges::any_of(children(stmt), always_jumps);
}

void check_jumps(const Stmt& stmt, const Stmt& loop, bool in_vector) {
  if (const auto* jump = stmt.as<Jump>()) {
    const std::string word = jump->kind == JumpKind::Break ? "`break`" : "`continue`";
    if (!loop) throw InputError(word + " is outside all loops", stmt.pos());
    if (loop.as<For>() && loop.as<For>()->kind != LoopKind::Serial)
      throw Unsupported(word + " in a loop that is not serial", stmt.pos());
  }
  if (stmt.as<While>() && in_vector) throw Unsupported("a `while` in a vectorized loop", stmt.pos());
  in_vector |= stmt.as<For>() && stmt.as<For>()->kind == LoopKind::Vectorized;
  for (const Stmt& child : children(stmt)) check_jumps(child, is_loop(stmt) ? stmt : loop, in_vector);
}

Expr value_in(const Buffer& cell) { return make_load(cell, {}); }

/// `cell = value`, and then `body`.
Stmt with_cell(const Buffer& cell, const Expr& value, const Stmt& body) {
  return body.with(Allocate{cell, make_sequence({body.with(Store{cell, {}, value}), body})});
}

/// Takes the jumps out of the body of one loop.
class JumpRemover {
public:
  explicit JumpRemover(const SourcePos& pos) : pos_(pos) {}

  /// Set by each `break`; null if there is none.
  Buffer stopped;

  Stmt run(const Stmt& body) {
    const Stmt result = remove(items_of(body), /*more_follows=*/false);
    return skipping_ ? with_cell(skipping_, make_bool(false), result) : result;
  }

private:
  Stmt raise(Buffer& flag, const char* name, const Stmt& jump) {
    if (!flag) flag = make_cell(name, Type::Bool, pos_);
    return jump.with(Store{flag, {}, make_bool(true)});
  }

  /// If more follows in the iteration, a jump raises the flag that this is guarded by.
  Stmt remove(std::span<const Stmt> items, bool more_follows) {
    const auto first = std::ranges::find_if(items, jumps_out);
    std::vector<Stmt> result(items.begin(), first);
    if (first != items.end()) result.push_back(remove(*first, {first + 1, items.end()}, more_follows));
    return make_sequence(result);
  }

  Stmt remove(const Stmt& stmt, std::span<const Stmt> rest, bool more_follows) {
    if (const auto* jump = stmt.as<Jump>()) {
      return make_sequence({jump->kind == JumpKind::Break ? raise(stopped, "stopped", stmt) : Stmt(),
                            more_follows ? raise(skipping_, "skipping", stmt) : Stmt()});
    }
    // Where one arm always jumps, the rest belongs in the other, and needs no flag.
    if (const auto* branch = stmt.as<If>();
        branch && (always_jumps(branch->then_body) || always_jumps(branch->else_body))) {
      const auto arm = [&](const Stmt& body) {
        std::vector<Stmt> items = items_of(body);
        if (!always_jumps(body)) items.insert(items.end(), rest.begin(), rest.end());
        return remove(items, more_follows);
      };
      return stmt.with(If{branch->condition, arm(branch->then_body), arm(branch->else_body)});
    }
    if (stmt.as<Block>() && jumps_out(stmt.as<Block>()->init))
      throw Unsupported("a `break` or a `continue` in a T.init is not modelled", stmt.pos());
    const Stmt own = map_children(
        stmt, [&](const Stmt& child) { return remove(items_of(child), more_follows || !rest.empty()); });
    if (rest.empty()) return own;
    return make_sequence(
        {own, stmt.with(If{logical_not(value_in(skipping_)), remove(rest, more_follows), {}})});
  }

  SourcePos pos_;
  Buffer skipping_;
};

/// Takes `if c: break` off the start of `body`, if `c` is one that the loop's own test may hold.
Expr take_leading_break(Stmt& body, bool may_load) {
  std::vector<Stmt> items = items_of(body);
  const If* branch = items.empty() ? nullptr : items[0].as<If>();
  if (!branch || branch->else_body || !branch->then_body.as<Jump>() || !breaks_out(branch->then_body))
    return {};
  const auto may_fault = [](const Expr& node) {
    const bool divides = node.op() >= Op::Div && node.op() <= Op::FloorMod;
    return node.op() == Op::Load || node.op() == Op::Call || (divides && !node.arg(1).as_int());
  };
  if (!may_load && any_node(branch->condition, may_fault)) return {};
  const Expr goes_on = logical_not(branch->condition);
  items.erase(items.begin());
  body = make_sequence(items);
  return goes_on;
}

Stmt without_own_jumps(While loop, const Stmt& stmt, const Stmt& step = {}) {
  JumpRemover remover(stmt.pos());
  loop.body = make_sequence({remover.run(loop.body), step});
  if (!remover.stopped) return stmt.with(std::move(loop));
  // After a `break` the condition is not evaluated again, and it may load what is then out of bounds.
  const Expr goes_on = logical_not(value_in(remover.stopped));
  std::vector<Expr> safe{goes_on}, guarded;
  for (const Expr& part : conjuncts(loop.condition)) {
    const bool may_fault = any_node(part, [](const Expr& node) {
      const bool is_fixed =
          std::ranges::all_of(node.args(), [](const Expr& index) { return index.is_int(0); });
      return (node.op() == Op::Load && !is_fixed) || (node.op() >= Op::Div && node.op() <= Op::FloorMod) ||
             node.op() == Op::Call;
    });
    (may_fault ? guarded : safe).push_back(part);
  }
  if (!guarded.empty())
    safe[0] = make_choice(Op::IfThenElse, goes_on, conjunction(guarded), make_bool(false));
  loop.condition = conjunction(safe);
  return with_cell(remover.stopped, make_bool(false), stmt.with(std::move(loop)));
}

Stmt without_own_jumps(For loop, const Stmt& stmt) {
  if (!breaks_out(loop.body)) {
    loop.body = JumpRemover(stmt.pos()).run(loop.body);
    return stmt.with(std::move(loop));
  }
  if (!loop.step.as_int())
    throw Unsupported("a `break` in a loop whose step is no constant is not modelled", stmt.pos());
  const Type type = loop.var.type();
  const Buffer counter = make_cell(loop.var.name(), type, stmt.pos());
  const Var trips = make_var("trips", type), done = make_var(loop.var.name(), type);
  const auto value_at = [&](const Expr& number) { return loop.min + number * loop.step; };
  Expr condition = lt(value_in(counter), trips);
  // The loop's test sees the variable one step past its last value, so no more than a comparison goes there.
  if (const Expr goes_on = has_load(loop.min) ? Expr() : take_leading_break(loop.body, /*may_load=*/false))
    condition = logical_and(condition, substitute(goes_on, {{loop.var, value_at(value_in(counter))}}));
  const Stmt body =
      stmt.with(Let{done, value_in(counter), substitute(loop.body, {{loop.var, value_at(done)}})});
  const Stmt step = stmt.with(Store{counter, {}, value_in(counter) + 1});
  const Stmt walk = with_cell(counter, make_int(0, type), without_own_jumps({condition, body}, stmt, step));
  return stmt.with(Let{trips, ceildiv(loop.extent, loop.step), walk});
}

}  // namespace

bool jumps_out(const Stmt& stmt) {
  return stmt.as<Jump>() || (!is_loop(stmt) && std::ranges::any_of(children(stmt), jumps_out));
}

Stmt first_irregular_statement(const Stmt& stmt) {
  Stmt first;
  visit(stmt, [&](const Stmt& node) {
    if (!first && (node.as<While>() || node.as<Jump>())) first = node;
  });
  return first;
}

void check_control_flow(const Stmt& body) {
  if (first_irregular_statement(body)) check_jumps(body, {}, /*in_vector=*/false);
}

Function without_jumps(Function function) {
  const auto is_hint = [](const Expr& node) {
    return node.op() == Op::Call && node.name() == kThreadInvariant;
  };
  if (any_expr(function.body, is_hint)) {
    function.body =
        rewrite_exprs(function.body, [&](const Expr& node) { return is_hint(node) ? node.arg(0) : node; });
  }
  if (!first_irregular_statement(function.body)) return function;
  check_control_flow(function.body);
  function.body = rewrite(function.body, [](const Stmt& stmt) {
    if (!is_loop(stmt) || !jumps_out(children(stmt)[0])) return stmt;
    if (stmt.as<For>()) return without_own_jumps(*stmt.as<For>(), stmt);
    While loop = *stmt.as<While>();
    if (const Expr goes_on = take_leading_break(loop.body, /*may_load=*/loop.condition.is_int(1)))
      loop.condition = logical_and(loop.condition, goes_on);
    return without_own_jumps(std::move(loop), stmt);
  });
  return function;
}

Buffer make_cell(std::string name, Type type, const SourcePos& pos) {
  return make_buffer({.name = std::move(name), .type = type, .scope = "local", .pos = pos});
}

bool is_runtime_call(const Expr& expr) {
  return expr.op() == Op::Call &&
         (expr.name() == "call_packed" || expr.name() == "call_cpacked" || expr.name() == "call_extern");
}

}  // namespace tirproof::detail
