#include "verify/tests/mutator.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::mutation {
namespace {

/// Each edit gets one statement, and returns its replacement or nothing.
class Editor {
public:
  Editor(const Function& function, std::mt19937_64& random) : body_(function.body), random_(random) {
    for (const Param& param : function.params) {
      if (param.buffer) buffers_.push_back(param.buffer);
    }
    visit(body_, [&](const Stmt& stmt) {
      statements.push_back(stmt);
      if (const auto* loop = stmt.as<For>()) variables_.push_back(loop->var);
      if (const auto* block = stmt.as<Block>()) {
        for (const Axis& axis : block->axes) variables_.push_back(axis.var);
        buffers_.insert(buffers_.end(), block->allocations.begin(), block->allocations.end());
      }
    });
  }

  std::size_t below(std::size_t count) { return random_() % count; }

  Stmt index_constant(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      if (node.op() != Op::Int || !is_integer(node.type())) return Expr();
      const std::int64_t value = node.int_value();
      return make_int(any<std::int64_t>({value + 1, value - 1, value * 2, value / 2}), node.type());
    });
  }

  Stmt index_offset(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      if (node.op() != Op::Var || !is_signed(node.type())) return Expr();
      return any<Expr>({node + 1, node - 1, minimum(node, 3), maximum(node - 1, 0), floordiv(node, 2) * 2});
    });
  }

  Stmt other_variable(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      const auto at = std::ranges::find_if(variables_, [&](const Var& var) { return var.same_as(node); });
      if (at == variables_.end()) return Expr();
      // Neighbours in the text are the likeliest to be in scope.
      const auto near = at - variables_.begin() + any<std::ptrdiff_t>({-2, -1, 1, 2});
      return cast(node.type(), variables_[std::clamp<std::ptrdiff_t>(near, 0, std::ssize(variables_) - 1)]);
    });
  }

  Stmt other_operator(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      if (node.op() == Op::Select || node.op() == Op::IfThenElse)
        return make_choice(node.op() == Op::Select ? Op::IfThenElse : Op::Select, node.arg(0), node.arg(1),
                           node.arg(2));
      if (!is_binary(node.op())) return Expr();
      const Op op = is_comparison(node.op())    ? any({Op::Lt, Op::Le, Op::Ge, Op::Eq, Op::Ne})
                    : !is_arithmetic(node.op()) ? any({Op::And, Op::Or})
                    : is_float(node.type())
                        ? any({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max})
                        : any({Op::Add, Op::Sub, Op::Mul, Op::FloorDiv, Op::FloorMod, Op::Mod, Op::Min});
      return make_binary(op, node.arg(0), node.arg(1));
    });
  }

  Stmt swap_operands(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      std::vector<Expr> args = node.args();
      if (args.size() < 2 || node.op() == Op::Let) return Expr();
      const std::size_t first = below(args.size() - 1);
      std::swap(args[first], args[first + 1]);
      return with_args(node, std::move(args));
    });
  }

  Stmt drop_operation(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      if (node.args().empty() || node.op() == Op::Load) return Expr();
      const Expr& kept = node.arg(below(node.args().size()));
      return kept.type() == node.type() ? kept : Expr();
    });
  }

  Stmt float_constant(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      return node.op() == Op::Float ? make_float(any({0.0, 1.0, -node.float_value(), -1e4}), node.type())
                                    : Expr();
    });
  }

  Stmt round_trip_cast(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      if (!is_float(node.type()) && !is_integer(node.type())) return Expr();
      const Type type = is_float(node.type()) ? any({Type::Float16, Type::BFloat16, Type::Float64})
                                              : any({Type::Int8, Type::UInt8, Type::Int64});
      return cast(node.type(), cast(type, node));
    });
  }

  Stmt other_buffer(const Stmt& stmt) {
    return in_expression(stmt, [&](const Expr& node) {
      const Buffer& other = buffers_[below(buffers_.size())];
      return node.op() == Op::Load && other->rank() == node.args().size() ? make_load(other, node.args())
                                                                          : Expr();
    });
  }

  Stmt loop_range(const Stmt& stmt) {
    return in<For>(stmt, [&](For& loop) {
      const std::size_t which = below(5);
      if (which < 3) loop.extent = any<Expr>({loop.extent + 1, loop.extent - 1, floordiv(loop.extent, 2)});
      if (which == 3) std::tie(loop.min, loop.extent) = std::pair(loop.min + 1, loop.extent - 1);
      if (which == 4) loop.step = make_int(2, loop.var.type());
    });
  }

  Stmt loop_reversed(const Stmt& stmt) {
    return in<For>(stmt, [&](For& loop) {
      loop.body = substitute(loop.body, {{loop.var, loop.min * 2 + loop.extent - 1 - loop.var}});
    });
  }

  Stmt loop_kind(const Stmt& stmt) {
    return in<For>(stmt, [&](For& loop) {
      loop.kind = any({LoopKind::Serial, LoopKind::Parallel, LoopKind::Parallel, LoopKind::Vectorized});
      loop.thread.clear();
    });
  }

  Stmt thread_axis(const Stmt& stmt) {
    return in<For>(stmt, [&](For& loop) {
      loop.kind = LoopKind::ThreadBinding;
      loop.thread =
          any({"blockIdx.x", "blockIdx.y", "threadIdx.x", "threadIdx.x", "threadIdx.y", "vthread.x"});
    });
  }

  Stmt loops_swapped(const Stmt& stmt) {
    if (!stmt.as<For>() || !stmt.as<For>()->body.as<For>()) return {};
    For outer = *stmt.as<For>(), inner = *outer.body.as<For>();
    outer.body = inner.body;
    inner.body = stmt.with(outer);
    return stmt.with(inner);
  }

  Stmt loop_fission(const Stmt& stmt) {
    if (!stmt.as<For>() || items_of(stmt.as<For>()->body).size() < 2) return {};
    const std::vector<Stmt> items = items_of(stmt.as<For>()->body);
    const auto cut = items.begin() + 1 + static_cast<std::ptrdiff_t>(below(items.size() - 1));
    For first = *stmt.as<For>(), second = first;
    first.body = make_sequence({items.begin(), cut});
    second.body = make_sequence({cut, items.end()});
    return make_sequence({stmt.with(first), stmt.with(second)});
  }

  /// The next statement goes into a loop; if it is a loop too, they become one.
  Stmt loop_fusion(const Stmt& stmt) {
    return in_neighbours(stmt, [&](Stmt& first, Stmt& second) {
      if (!first.as<For>()) return;
      For loop = *first.as<For>();
      const For* next = below(3) > 0 ? second.as<For>() : nullptr;
      loop.body = make_sequence({loop.body, next ? substitute(next->body, {{next->var, loop.var}}) : second});
      std::tie(first, second) = std::pair(first.with(loop), Stmt());
    });
  }

  Stmt statement_order(const Stmt& stmt) {
    return in_neighbours(stmt, [](Stmt& first, Stmt& second) { std::swap(first, second); });
  }

  Stmt statement_dropped(const Stmt& stmt) {
    return in_neighbours(stmt, [&](Stmt& first, Stmt& second) { (below(2) == 0 ? first : second) = {}; });
  }

  Stmt statement_repeated(const Stmt& stmt) {
    return stmt.same_as(body_) ? Stmt() : make_sequence({stmt, stmt});
  }

  Stmt guard(const Stmt& stmt) {
    if (const auto* branch = stmt.as<If>()) return branch->then_body;
    if (const auto* loop = stmt.as<For>(); loop && below(4) == 0) {
      const Expr condition = any<Expr>({gt(loop->var, 0), lt(loop->var + 1, loop->extent), eq(loop->var, 0),
                                        eq(loop->var + 1, loop->extent)});
      return in<For>(stmt, [&](For& copy) { copy.body = stmt.with(If{condition, copy.body}); });
    }
    return stmt.as<Block>() && stmt.as<Block>()->predicate
               ? in<Block>(stmt, [](Block& block) { block.predicate = {}; })
               : Stmt();
  }

  Stmt init(const Stmt& stmt) {
    if (!stmt.as<Block>() || !stmt.as<Block>()->init) return {};
    return in<Block>(stmt, [&](Block& block) {
      if (below(2) == 0) block.body = make_sequence({block.init, block.body});
      block.init = {};
    });
  }

  Stmt axis_label(const Stmt& stmt) {
    if (!stmt.as<Block>() || stmt.as<Block>()->axes.empty()) return {};
    return in<Block>(stmt, [&](Block& block) {
      Axis& axis = block.axes[below(block.axes.size())];
      axis.kind =
          axis.kind == AxisKind::Spatial ? any({AxisKind::Reduce, AxisKind::Opaque}) : AxisKind::Spatial;
    });
  }

  Stmt scope(const Stmt& stmt) {
    return in_allocation(stmt,
                         [&](BufferNode& buffer) { buffer.scope = any({"global", "shared", "local"}); });
  }

  Stmt buffer_type(const Stmt& stmt) {
    return in_allocation(stmt, [&](BufferNode& buffer) {
      buffer.type = any({Type::Float16, Type::Float32, Type::Float64, Type::Int32});
    });
  }

  Stmt buffer_shape(const Stmt& stmt) {
    return in_allocation(stmt, [&](BufferNode& buffer) {
      if (buffer.shape.empty()) return;
      Expr& extent = buffer.shape[below(buffer.rank())];
      extent = extent + any({-1, 1});
    });
  }

  Stmt allocation_place(const Stmt& stmt) {
    if (!stmt.as<Block>() || stmt.as<Block>()->allocations.empty()) return {};
    Block block = *stmt.as<Block>();
    const Buffer buffer = block.allocations[below(block.allocations.size())];
    std::erase(block.allocations, buffer);
    const auto accesses_in = [&](const Stmt& within) {
      int count = 0;
      visit(within, [&](const Stmt& inner) {
        const auto* store = inner.as<Store>();
        count += store && (store->buffer == buffer ||
                           any_node(store->value, [&](const Expr& node) { return node.buffer() == buffer; }));
      });
      return count;
    };
    std::vector<Stmt> homes;
    visit(block.body, [&](const Stmt& inner) {
      if (inner.as<For>() && accesses_in(inner) == accesses_in(stmt)) homes.push_back(inner);
    });
    if (homes.empty()) return {};
    const Stmt home = homes[below(homes.size())];
    const Stmt changed = in<For>(home, [&](For& loop) {
      loop.body = home.with(Block{.name = "home", .allocations = {buffer}, .body = loop.body});
    });
    block.body =
        rewrite(block.body, [&](const Stmt& inner) { return inner.same_as(home) ? changed : inner; });
    return stmt.with(block);
  }

  std::vector<Stmt> statements;

private:
  template <typename Item>
  Item any(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }

  template <typename Kind>
  Stmt in(const Stmt& stmt, const std::function<void(Kind&)>& change) {
    if (!stmt.as<Kind>()) return {};
    Kind copy = *stmt.as<Kind>();
    change(copy);
    return stmt.with(std::move(copy));
  }

  Stmt in_neighbours(const Stmt& stmt, const std::function<void(Stmt&, Stmt&)>& change) {
    std::vector<Stmt> items = items_of(stmt);
    if (items.size() < 2) return {};
    const std::size_t first = below(items.size() - 1);
    change(items[first], items[first + 1]);
    return make_sequence(items);
  }

  Stmt in_allocation(const Stmt& stmt, const std::function<void(BufferNode&)>& change) {
    const auto* block = stmt.as<Block>();
    if (!block || block->allocations.empty()) return {};
    const Buffer& buffer = block->allocations[below(block->allocations.size())];
    BufferNode changed = *buffer;
    change(changed);
    return replace_buffer(stmt, buffer, make_buffer(std::move(changed)));
  }

  /// Changes one node of the expressions that are executed.
  Stmt in_expression(const Stmt& stmt, const std::function<Expr(const Expr&)>& change) {
    const auto change_one_of = [&](const std::vector<Expr*>& exprs) {
      std::size_t nodes = 0;
      for (const Expr* expr : exprs) visit(*expr, [&](const Expr&) { ++nodes; });
      std::size_t skipped = nodes == 0 ? 0 : below(nodes);
      bool done = false;
      for (Expr* expr : exprs) {
        *expr = rewrite(*expr, [&](const Expr& node) {
          const Expr changed = done || std::exchange(skipped, std::max<std::size_t>(skipped, 1) - 1) > 0
                                   ? Expr()
                                   : change(node);
          done = done || changed;
          return changed ? changed : node;
        });
      }
      return done;
    };
    bool done = false;
    Stmt result;
    if (stmt.as<Store>()) {
      result = in<Store>(stmt, [&](Store& store) {
        std::vector<Expr*> exprs{&store.value};
        for (Expr& index : store.indices) exprs.push_back(&index);
        done = change_one_of(exprs);
      });
    } else if (stmt.as<Block>()) {
      result = in<Block>(stmt, [&](Block& block) {
        std::vector<Expr*> exprs;
        if (block.predicate) exprs.push_back(&block.predicate);
        for (Axis& axis : block.axes) exprs.push_back(&axis.binding);
        for (View& view : block.views) {
          for (Range& range : view.source.ranges) exprs.push_back(&range.min);
        }
        done = change_one_of(exprs);
      });
    } else if (!stmt.as<For>()) {
      result = map_own_exprs(stmt, [&](Expr expr) {
        done = done || change_one_of({&expr});
        return expr;
      });
    }
    return done ? result : Stmt();
  }

  Stmt body_;
  std::mt19937_64& random_;
  std::vector<Var> variables_;
  std::vector<Buffer> buffers_;
};

constexpr std::pair<std::string_view, Stmt (Editor::*)(const Stmt&)> kEdits[] = {
    {"integer constant", &Editor::index_constant},
    {"index offset", &Editor::index_offset},
    {"other variable", &Editor::other_variable},
    {"other operator", &Editor::other_operator},
    {"operands swapped", &Editor::swap_operands},
    {"operation dropped", &Editor::drop_operation},
    {"float constant", &Editor::float_constant},
    {"cast there and back", &Editor::round_trip_cast},
    {"other buffer", &Editor::other_buffer},
    {"loop range", &Editor::loop_range},
    {"loop reversed", &Editor::loop_reversed},
    {"loop kind", &Editor::loop_kind},
    {"thread axis", &Editor::thread_axis},
    {"loops swapped", &Editor::loops_swapped},
    {"loop fission", &Editor::loop_fission},
    {"loop fusion", &Editor::loop_fusion},
    {"statement order", &Editor::statement_order},
    {"statement dropped", &Editor::statement_dropped},
    {"statement repeated", &Editor::statement_repeated},
    {"guard", &Editor::guard},
    {"init", &Editor::init},
    {"axis label", &Editor::axis_label},
    {"scope", &Editor::scope},
    {"buffer type", &Editor::buffer_type},
    {"buffer shape", &Editor::buffer_shape},
    {"allocation place", &Editor::allocation_place},
};

}  // namespace

std::vector<std::string_view> edit_names() {
  std::vector<std::string_view> names;
  for (const auto& edit : kEdits) names.push_back(edit.first);
  return names;
}

std::optional<Function> mutate(const Function& function, std::size_t edit, std::mt19937_64& random) {
  Editor editor(function, random);
  for (std::vector<Stmt>& left = editor.statements; !left.empty(); left.pop_back()) {
    std::swap(left[editor.below(left.size())], left.back());
    try {
      const Stmt changed = (editor.*kEdits[edit].second)(left.back());
      if (!changed) continue;
      Function mutant = function;
      mutant.body = rewrite(function.body,
                            [&](const Stmt& stmt) { return stmt.same_as(left.back()) ? changed : stmt; });
      return mutant;
    } catch (const InputError&) {
      // The edit broke a rule of types.
    }
  }
  return std::nullopt;
}

}  // namespace tirproof::mutation
