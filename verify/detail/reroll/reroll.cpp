// In normal form, the copies of an unrolled statement differ only in constants. A run of statements in which
// each constant moves by a fixed step from one period to the next becomes a serial loop, and its body is
// searched again for the loops inside it. Statements beside a loop that are its next or its previous
// iteration join it.
//
// The search is only a guess. A loop is kept if unrolling it again gives the statements that it stands for.
//
// Copies that a simplifier has given different forms are no such run, and are fitted first (fitting.h).
#include "verify/detail/reroll/reroll.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include "ir/core/search.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/scope.h"
#include "support/error.h"
#include "verify/detail/reroll/fitting.h"
#include "verify/detail/reroll/normal_form.h"
#include "verify/detail/reroll/registers.h"

namespace tirproof::detail::proof {
namespace {

using Numbers = std::vector<std::int64_t>;

/// Two constants below this differ by an int32.
constexpr std::int64_t kLargestRolledConstant = std::int64_t{1} << 30;
constexpr std::size_t kLongestPeriod = 1024;
/// These mean the same in a loop.
constexpr std::string_view kOrderingCalls[] = {"tvm_storage_sync", "ptx_commit_group", "ptx_wait_group"};

/// A statement as numbers. Two are the same program if their patterns are equal.
struct Pattern {
  /// All but the constants below, with the variables and buffers that it defines numbered in order.
  Numbers shape;
  /// Those that may depend on a new loop and leave the indices affine.
  Numbers constants;
  bool can_repeat = true;
  /// Outside a launch, where it is proved, a `T.assume` counts only if it stands in no loop.
  bool assumes = false;

  bool operator==(const Pattern&) const = default;
};

/// Writes a statement's pattern down, and replaces its constants as `change` says.
class PatternWriter {
public:
  using Change = std::function<Expr(const Expr& constant, std::size_t place)>;

  explicit PatternWriter(Change change = {}) : change_(std::move(change)) {}

  Pattern pattern;

  Stmt operator()(const Stmt& stmt) {
    note(stmt.node()->kind.index(), children(stmt).size());
    std::visit([&](const auto& kind) { note_header(kind); }, stmt.node()->kind);
    const bool is_fixed = stmt.as<For>() != nullptr;
    return map_children(map_own_exprs(stmt, [&](const Expr& expr) { return write(expr, is_fixed); }),
                        std::ref(*this));
  }

private:
  template <typename... Values>
  void note(Values... values) {
    (pattern.shape.push_back(static_cast<std::int64_t>(values)), ...);
  }

  void note_text(std::string_view text) {
    note(text.size());
    for (const char letter : text) note(letter);
  }

  void note_name(const void* name) {
    const auto own = defined_.find(name);
    note(own != defined_.end(), own != defined_.end() ? own->second : std::bit_cast<std::int64_t>(name));
  }

  void define(const void* name, Type type) {
    note(type);
    defined_[name] = definitions_++;
  }

  void note_header(const Store& store) { note_name(store.buffer.get()); }
  void note_header(const Sequence& /*sequence*/) {}
  void note_header(const If& /*branch*/) {}
  void note_header(const Evaluate& /*evaluate*/) {}
  void note_header(const While& /*loop*/) { pattern.can_repeat = false; }
  void note_header(const Jump& /*jump*/) { pattern.can_repeat = false; }
  void note_header(const Block& /*block*/) { pattern.can_repeat = false; }

  void note_header(const Assume& assume) {
    pattern.can_repeat &= !assume.assert_message;
    pattern.assumes = true;
  }

  void note_header(const For& loop) {
    pattern.can_repeat &= loop.kind != LoopKind::ThreadBinding;
    note(loop.kind, loop.annotations.size());
    // Our own marks say what the loop itself is, wherever it stands.
    for (const auto& [key, mark] : loop.annotations) {
      pattern.can_repeat &= key.starts_with("tirproof.") && mark.scalar;
      note_text(key);
      if (mark.scalar) write(mark.scalar, /*is_fixed=*/true);
    }
    define(loop.var.node(), loop.var.type());
  }

  void note_header(const Let& let) {
    note(let.is_variable);
    define(let.var.node(), let.var.type());
  }

  void note_header(const Allocate& allocate) {
    const Buffer& buffer = allocate.buffer;
    pattern.can_repeat &= (buffer->scope == scope_name(StorageScope::Local) || is_shuffle_buffer(buffer)) &&
                          buffer->strides.empty();
    note_text(buffer->scope);
    note(buffer->rank(), buffer->keeps_type);
    for (const Expr& extent : buffer->shape) write(extent, /*is_fixed=*/true);
    define(buffer.get(), buffer->type);
  }

  Expr write(const Expr& expr, bool is_fixed) {
    const Op op = expr.op();
    const bool may_move = op == Op::Int && !is_fixed && expr.int_value() > -kLargestRolledConstant &&
                          expr.int_value() < kLargestRolledConstant &&
                          (expr.type() == Type::Int32 || expr.type() == Type::Int64);
    note(op, expr.type(), may_move, expr.args().size());
    if (may_move) {
      pattern.constants.push_back(expr.int_value());
      return change_ ? change_(expr, pattern.constants.size() - 1) : expr;
    }
    pattern.can_repeat &= !has_effects(expr) || std::ranges::count(kOrderingCalls, expr.name()) > 0;
    if (op == Op::Int || op == Op::Float || op == Op::Stride)
      note(expr.int_value(), std::bit_cast<std::int64_t>(expr.float_value()));
    if (op == Op::Call || op == Op::String) note_text(expr.name());
    if (op == Op::Let) define(expr.arg(0).node(), expr.arg(0).type());
    if (op == Op::Var) note_name(expr.node());
    if (expr.buffer()) note_name(expr.buffer().get());
    std::vector<Expr> args = expr.args();
    for (std::size_t i = 0; i < args.size(); ++i) {
      const bool is_factor = (op == Op::Mul || op == Op::Call) && args[i].op() == Op::Int;
      const bool is_divisor = op >= Op::Div && op <= Op::FloorMod && i == 1 && !is_float(expr.type());
      args[i] = write(args[i], is_fixed || is_factor || is_divisor);
    }
    return with_args(expr, std::move(args));
  }

  Change change_;
  std::map<const void*, std::int64_t> defined_;
  std::int64_t definitions_ = 0;
};

Pattern pattern_of(const Stmt& stmt) {
  PatternWriter writer;
  writer(stmt);
  return std::move(writer.pattern);
}

Stmt iteration(const Stmt& body, const Var& var, std::int64_t value) {
  return rewrite_exprs(substitute(body, {{var, value}}), [](const Expr& node) {
    if (node.op() == Op::Cast && node.arg(0).as_int() && is_integer(node.type()))
      return cast(node.type(), node.arg(0));
    const bool folds =
        (node.op() == Op::Add || node.op() == Op::Mul) && node.arg(0).as_int() && node.arg(1).as_int();
    return folds ? fold_binary(node.op(), node.arg(0), node.arg(1)) : node;
  });
}

class RunFinder {
public:
  RunFinder(std::vector<Stmt> items, bool in_launch) : items_(std::move(items)), in_launch_(in_launch) {
    std::map<Numbers, std::size_t> numbers;
    for (const Stmt& item : items_) {
      const Pattern& pattern = patterns_.emplace_back(pattern_of(item));
      shapes_.push_back(numbers.try_emplace(pattern.shape, numbers.size()).first->second);
    }
  }

  Stmt rolled() const {
    std::vector<Stmt> result;
    for (std::size_t i = 0; i < items_.size();) {
      const Run run = longest_at(i);
      // Any two statements of one shape are a run, which must not take the head of a longer one.
      const bool is_best = run.count > 1 && longest_at(i + 1).length() <= run.length();
      const Stmt loop = is_best ? loop_of(run) : Stmt();
      result.push_back(loop ? loop : items_[i]);
      i += loop ? run.length() : 1;
    }
    return make_sequence(result);
  }

private:
  struct Run {
    std::size_t first = 0, period = 1, count = 1;

    std::size_t length() const { return period * count; }
  };

  bool can_repeat(std::size_t item) const {
    return patterns_[item].can_repeat && (in_launch_ || !patterns_[item].assumes);
  }

  /// From the constants of one item to those of a later one of its shape.
  Numbers steps(std::size_t item, std::size_t distance) const {
    Numbers result = patterns_[item + distance].constants;
    for (std::size_t i = 0; i < result.size(); ++i) result[i] -= patterns_[item].constants[i];
    return result;
  }

  std::size_t count_periods(std::size_t first, std::size_t period) const {
    // Items of one shape must move alike, or else any even number of them would be two periods.
    std::map<std::size_t, Numbers> by_shape;
    std::size_t item = first;
    for (; item + period < items_.size(); ++item) {
      if (!can_repeat(item) || !can_repeat(item + period) || shapes_[item] != shapes_[item + period]) break;
      const Numbers own = steps(item, period);
      if (by_shape.try_emplace(shapes_[item], own).first->second != own) break;
    }
    return (item - first) / period + 1;
  }

  Run longest_at(std::size_t first) const {
    Run best{first};
    for (std::size_t period = 1; period <= kLongestPeriod && first + 2 * period <= items_.size() &&
                                 first + best.length() < items_.size();
         ++period) {
      // A multiple of the best period gets no further, unless it spans the whole run.
      if (best.count > 1 && period % best.period == 0 && period < best.length()) continue;
      const Run run{first, period, count_periods(first, period)};
      if (run.count > 1 && run.length() > best.length()) best = run;
    }
    return best;
  }

  /// Absent if it is not the run.
  Stmt loop_of(const Run& run) const {
    const Var copy = make_var("copy");
    std::vector<Stmt> body;
    for (std::size_t item = run.first; item < run.first + run.period; ++item) {
      const Numbers step = steps(item, run.period);
      body.push_back(PatternWriter([&](const Expr& start, std::size_t place) {
        if (step[place] == 0) return start;
        return make_binary(Op::Add, cast(start.type(), copy) * make_int(step[place], start.type()), start);
      })(items_[item]));
    }
    // Two levels of a tree of sums are easier as they are.
    if (run.count == 2 && std::ranges::any_of(body, carries_values)) return {};
    for (std::size_t i = 0; i < run.length(); ++i) {
      const Stmt again = iteration(body[i % run.period], copy, static_cast<std::int64_t>(i / run.period));
      if (pattern_of(again) != patterns_[run.first + i]) return {};
    }
    return items_[run.first].with(For{.var = copy,
                                      .extent = static_cast<std::int64_t>(run.count),
                                      .body = RunFinder(body, in_launch_).rolled()});
  }

  std::vector<Stmt> items_;
  bool in_launch_;
  std::vector<Pattern> patterns_;
  std::vector<std::size_t> shapes_;
};

/// The loops round a suite, on whose ranges its normal form depends.
using Context = std::vector<const For*>;

Pattern pattern_in(const Context& context, Stmt body) {
  for (auto loop = context.rbegin(); loop != context.rend(); ++loop) {
    const For& outer = **loop;
    body = Stmt(
        For{.var = outer.var, .min = outer.min, .extent = outer.extent, .step = outer.step, .body = body});
  }
  return pattern_of(in_normal_form(body));
}

/// Whether `items` are the iteration of `loop` at `value`.
bool is_iteration(const Context& context, std::span<const Stmt> items, const For& loop, std::int64_t value) {
  const Stmt peeled = make_sequence({items.begin(), items.end()});
  if (written_buffers(peeled) != written_buffers(loop.body)) return false;
  const Pattern pattern = pattern_in(context, peeled);
  return pattern.can_repeat && !pattern.assumes &&
         pattern == pattern_in(context, substitute(loop.body, {{loop.var, value}}));
}

bool can_grow(const For& loop) {
  const auto is_small = [](const Expr& bound) {
    return bound.as_int() > -kLargestRolledConstant / 2 && bound.as_int() < kLargestRolledConstant / 2;
  };
  return (loop.kind == LoopKind::Serial || loop.kind == LoopKind::Unrolled) && loop.annotations.empty() &&
         loop.step.is_int(1) && (loop.var.type() == Type::Int32 || loop.var.type() == Type::Int64) &&
         is_small(loop.min) && is_small(loop.extent) && loop.extent.as_int() > 0;
}

std::vector<Stmt> with_peeled_joined(const Context& context, const std::vector<Stmt>& items) {
  std::vector<Stmt> done;
  for (std::span rest(items); !rest.empty();) {
    const Stmt stmt = rest.front();
    rest = rest.subspan(1);
    const std::size_t size = stmt.as<For>() ? items_of(stmt.as<For>()->body).size() : 0;
    if (size == 0 || !can_grow(*stmt.as<For>())) {
      done.push_back(stmt);
      continue;
    }
    For loop = *stmt.as<For>();
    std::int64_t first = loop.min.int_value(), end = first + loop.extent.int_value();
    for (; done.size() >= size && is_iteration(context, std::span(done).last(size), loop, first - 1); --first)
      done.resize(done.size() - size);
    for (; rest.size() >= size && is_iteration(context, rest.first(size), loop, end); ++end)
      rest = rest.subspan(size);
    loop.min = first;
    loop.extent = end - first;
    done.push_back(stmt.with(std::move(loop)));
  }
  return done;
}

Stmt with_loops(const Stmt& original, Context& context) {
  if (const auto* loop = original.as<For>()) context.push_back(loop);
  const Stmt stmt = map_children(original, [&](const Stmt& child) { return with_loops(child, context); });
  if (original.as<For>()) context.pop_back();
  if (!stmt.as<Sequence>()) return stmt;
  const bool in_launch =
      std::ranges::any_of(context, [](const For* loop) { return is_launched(*loop) && is_hardware(*loop); });
  return RunFinder(with_peeled_joined(context, items_of(stmt)), in_launch).rolled();
}

std::size_t count_stores(const Stmt& body) {
  std::size_t count = 0;
  visit(body, [&](const Stmt& stmt) { count += stmt.as<Store>() != nullptr ? 1 : 0; });
  return count;
}

bool is_placed_by_tvm(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  const auto* block = stmt.as<Block>();
  return (block != nullptr && !is_all_reduce(*block)) ||
         (loop != nullptr && std::ranges::any_of(loop->annotations, [](const auto& annotation) {
            return annotation.first.find("software_pipeline") != std::string::npos;
          }));
}

}  // namespace

std::size_t count_stores(const Function& function) { return count_stores(function.body); }

Function rerolled(const Function& function) {
  Block root = function.root();
  if (!root.allocations.empty() || !root.views.empty() || any_stmt(root.body, is_placed_by_tvm))
    return function;
  Context context;
  const auto is_run = [](const Stmt& copies) {
    Context none;
    return count_stores(with_loops(copies, none)) == 1;
  };
  try {
    root.body = with_loops(with_copies_fitted(in_normal_form(without_registers(root.body)), is_run), context);
  } catch (const Unsupported&) {
    return function;  // its constants are past 64 bits
  }
  root.body = rewrite_exprs(root.body, [](const Expr& node) {
    return node.op() == Op::Add && node.arg(1).is_int(0) ? node.arg(0) : node;
  });
  Function result = function;
  result.body = function.body.with(std::move(root));
  return count_stores(result) < count_stores(function) ? result : function;
}

}  // namespace tirproof::detail::proof
