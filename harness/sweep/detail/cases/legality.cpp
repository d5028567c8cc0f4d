#include "harness/sweep/detail/cases/legality.h"

#include <algorithm>

#include "ir/core/search.h"
#include "ir/gpu/placement.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Side;
using sched::Site;

bool is_serial(const Function& function) {
  return !any_stmt(function.body, [](const Stmt& stmt) {
    return stmt.as<For>() != nullptr && is_concurrent(*stmt.as<For>());
  });
}

// The program is a list of equations: each buffer has one writer, which comes before its readers, and reads
// it only to accumulate.
bool is_dataflow(const Function& function) {
  const auto is_unusual = [](const Stmt& stmt) {
    return stmt.as<Block>() == nullptr && stmt.as<For>() == nullptr && stmt.as<Sequence>() == nullptr &&
           stmt.as<Store>() == nullptr;
  };
  if (any_stmt(function.body, is_unusual)) return false;
  std::vector<Buffer> touched;
  std::size_t stores = 0;
  for (const Stmt& stmt : sched::child_blocks(function.body)) {
    const Block& block = *stmt.as<Block>();
    const auto* store = block.body.as<Store>();
    if (store == nullptr || !block.views.empty() || sched::has_axis(block, AxisKind::Opaque) ||
        sched::has_axis(block, AxisKind::Scan) ||
        sched::has_axis(block, AxisKind::Reduce) != bool(block.init))
      return false;
    for (const BufferAccess& access : sched::accesses_in(stmt)) {
      stores += access.kind == BufferAccess::Kind::Write ? 1 : 0;
      if (access.kind == BufferAccess::Kind::Read && (access.buffer != store->buffer || !block.init))
        touched.push_back(access.buffer);
      if (std::ranges::any_of(access.indices, has_load)) return false;
    }
    if (std::ranges::count(touched, store->buffer) != 0) return false;
    touched.push_back(store->buffer);
  }
  return stores == static_cast<std::size_t>(std::ranges::count(
                       sched::accesses_in(function.body), BufferAccess::Kind::Write, &BufferAccess::kind));
}

// Each loop is one digit of one axis, so no instance of the block runs twice.
bool is_plainly_tiled(const Site& site) {
  ExprMap<std::int64_t> unused;
  for (const Stmt& stmt : site.loops()) {
    const For& loop = *stmt.as<For>();
    if (!loop.extent.as_int() || !loop.min.is_int(0) || !loop.step.is_int(1)) return false;
    unused[loop.var] = loop.extent.int_value();
  }
  for (const Axis& axis : site.block().axes) {
    LinearForm form = LinearForm::of(axis.binding);
    std::ranges::sort(form.terms, {}, &LinearForm::Term::coefficient);
    std::int64_t span = 1;
    for (const auto& [atom, coefficient] : form.terms) {
      const auto loop = unused.find(atom);
      if (loop == unused.end() || (loop->second > 1 && coefficient < span)) return false;
      span += coefficient * (loop->second - 1);
      unused.erase(loop);
    }
  }
  return std::ranges::all_of(unused, [](const auto& loop) { return loop.second == 1; });
}

// A sum of products of elements, to which zeros add nothing.
bool is_einsum(const Block& block) {
  const Expr& value = block.body.as<Store>()->value;
  const auto is_other = [](const Expr& node) {
    return is_float(node.type()) && node.op() != Op::Mul && node.op() != Op::Load;
  };
  return value.op() == Op::Add && !any_node(value.arg(1), is_other) &&
         !any_node(value.arg(1),
                   [](const Expr& node) { return node.op() == Op::IfThenElse || node.op() == Op::Add; });
}

class StepRules {
public:
  StepRules(const Instruction& instruction, const Function& before)
      : name_(instruction.primitive),
        call_{.function = before,
              .arguments = instruction.arguments,
              .primitive = &sched::primitive_named(instruction.primitive)} {}

  bool hold() const {
    const Function& function = call_.function;
    if (is_one_of({"annotate", "unannotate", "storage_align", "reorder_block_iter_var", "add_unit_loop"}))
      return true;
    if (has_thread_bindings(function.body)) return false;
    if (is_one_of({"split"})) return !call_.flag("disable_predication");
    if (is_one_of({"unroll", "fuse"})) return true;
    if (is_one_of({"parallel", "vectorize"}))
      return is_dataflow(function) && holds_one_tiled_block(call_.subject()) &&
             is_spatial(call_.subject().stmt());
    if (!is_serial(function)) return false;
    if (is_one_of({"loop_partition", "blockize", "tensorize", "set_scope"})) return true;
    if (is_one_of({"cache_inplace"})) return sched::child_blocks(function.body).size() == 1;
    return is_dataflow(function) && hold_for_equations();
  }

private:
  bool is_one_of(std::initializer_list<std::string_view> names) const {
    return std::ranges::find(names, name_) != names.end();
  }

  bool hold_for_equations() const {
    if (is_one_of({"cache_read", "cache_write", "cache_index", "reindex", "reindex_cache_read",
                   "reindex_cache_write", "read_at", "compute_inline", "transform_layout",
                   "transform_block_layout", "decompose_padding", "fuse_reduction_epilogue"}))
      return true;
    if (name_ == "write_at")
      return is_plainly_tiled(call_.site("block")) &&
             fills_whole_tiles(call_.site("block"), call_.site("loop"));
    // A producer that runs on past its tile may make values, so far unused, from unwritten ones.
    if (name_ == "reverse_compute_inline") {
      const auto runs_once = [&](const Stmt& producer) { return is_plainly_tiled(site_of(producer)); };
      return std::ranges::all_of(sched::producers_of(call_.subject()), runs_once) &&
             always_reads(call_.subject());
    }
    if (name_ == "pad_einsum") {
      const Site block = call_.subject();
      const bool alone = block.loops().empty() || sched::outer_blocks(block.loops()[0]).size() == 1;
      return alone && (!block.block().init || is_einsum(block.block()));
    }
    if (name_ == "reorder")
      return std::ranges::all_of(call_.sites("loops"),
                                 [&](const Site& loop) { return holds_one_tiled_block(loop); });
    if (name_ == "rfactor") return holds_one_tiled_block(call_.subject());
    if (name_ == "decompose_reduction")
      return is_plainly_tiled(call_.subject()) && !reduces_in(call_.site("loop").loops());
    if (name_ == "rolling_buffer") return readers_are_tiled(call_.subject());
    if (!is_one_of({"compute_at", "reverse_compute_at"})) return false;
    if (call_.value("loop").get<LoopRef>().kind != LoopRef::Kind::Loop) return true;
    return name_ == "compute_at" ? may_sink(call_.subject(), call_.site("loop"))
                                 : may_rise(call_.subject(), call_.site("loop"));
  }

  Site site_of(const Stmt& block) const { return sched::find_again(call_.function, block); }

  bool holds_one_tiled_block(const Site& loop) const {
    const std::vector<Stmt> blocks = sched::outer_blocks(loop.stmt());
    return blocks.size() == 1 && is_plainly_tiled(site_of(blocks[0]));
  }

  // An instance of a consumer that reads nothing has no instance of the producer to follow.
  static bool always_reads(const Site& consumer) {
    return !any_node(consumer.block().body.as<Store>()->value,
                     [](const Expr& node) { return node.op() == Op::IfThenElse; });
  }

  static bool reduces_in(const std::vector<Stmt>& loops) { return !std::ranges::all_of(loops, is_spatial); }

  // The position of the outermost loop round it among the function's statements.
  std::ptrdiff_t nest_of(const Stmt& stmt) const {
    const std::vector<Stmt> nests = items_of(call_.function.root().body);
    return std::ranges::find_if(nests, [&](const Stmt& nest) { return sched::contains(nest, stmt); }) -
           nests.begin();
  }

  bool readers_are_tiled(const Site& producer) const {
    const std::vector<Stmt> readers = sched::consumers_of(producer);
    return readers.size() == 1 && is_plainly_tiled(site_of(readers[0]));
  }

  // All who need the producer are under the loop, and all that it needs is finished before.
  bool may_sink(const Site& block, const Site& loop) const {
    const auto is_under = [&](const Stmt& other) { return sched::contains(loop.stmt(), other); };
    const auto is_earlier = [&](const Stmt& other) { return nest_of(other) < nest_of(loop.stmt()); };
    return !sched::is_parameter(call_.function, block.block().body.as<Store>()->buffer) &&
           std::ranges::all_of(sched::consumers_of(block), is_under) &&
           std::ranges::all_of(sched::producers_of(block), is_earlier);
  }

  // The loop makes one finished tile for the consumer, which reads it element by element, and nobody needs
  // the consumer sooner.
  bool may_rise(const Site& block, const Site& loop) const {
    if (block.block().init || !always_reads(block) || !holds_one_tiled_block(loop)) return false;
    const Stmt producer = sched::outer_blocks(loop.stmt())[0];
    const auto is_finished = [&](const Stmt& other) {
      return other.same_as(producer) || nest_of(other) < nest_of(loop.stmt());
    };
    return is_spatial(loop.stmt()) && !reduces_in(loop.loops()) &&
           nest_of(block.stmt()) > nest_of(loop.stmt()) &&
           std::ranges::all_of(sched::producers_of(block), is_finished) &&
           fills_whole_tiles(site_of(producer), loop) && reads_pointwise(block.stmt(), producer);
  }

  // Along each axis the loops inside are the lower digits, so what they write has no holes.
  static bool fills_whole_tiles(const Site& producer, const Site& loop) {
    const std::vector<Stmt> loops = producer.loops();
    const auto is_variable = [](const Expr& index) { return index.op() == Op::Var; };
    for (const Axis& axis : producer.block().axes) {
      const LinearForm form = LinearForm::of(axis.binding);
      std::int64_t points = 1;
      std::int64_t span = 1;
      for (std::size_t i = loop.loops().size() + 1; i < loops.size(); ++i) {
        const For& inner = *loops[i].as<For>();
        const std::int64_t coefficient = form.coefficient_of(inner.var);
        if (coefficient != 0) points *= inner.extent.int_value();
        span += coefficient * (inner.extent.int_value() - 1);
      }
      if (axis.kind == AxisKind::Spatial && points != span) return false;
    }
    return std::ranges::all_of(producer.block().body.as<Store>()->indices, is_variable);
  }

  static bool reads_pointwise(const Stmt& consumer, const Stmt& producer) {
    const Buffer& buffer = producer.as<Block>()->body.as<Store>()->buffer;
    return std::ranges::all_of(sched::accesses_in(consumer), [&](const BufferAccess& access) {
      return access.buffer != buffer ||
             std::ranges::all_of(access.indices, [](const Expr& index) { return index.op() == Op::Var; });
    });
  }

  std::string_view name_;
  sched::Call call_;
};

}  // namespace

bool is_surely_legal(std::span<const Instruction> history, const Function& before) {
  // Primitives trust what these make a block declare, and that each element has a place of its own.
  const auto is_unsafe = [](const Instruction& instruction) {
    const bool may_overlap =
        instruction.primitive == "transform_layout" && instruction.arguments.back().get<bool>();
    return may_overlap || instruction.primitive.starts_with("unsafe_") ||
           instruction.primitive == "annotate_buffer_access";
  };
  return std::ranges::none_of(history, is_unsafe) && StepRules(history.back(), before).hold();
}

bool feeds(const Stmt& loop, AxisKind kind) {
  return std::ranges::any_of(sched::outer_blocks(loop), [&](const Stmt& block) {
    return std::ranges::any_of(block.as<Block>()->axes, [&](const Axis& axis) {
      return axis.kind == kind && uses(axis.binding, loop.as<For>()->var);
    });
  });
}

bool is_spatial(const Stmt& loop) {
  return !feeds(loop, AxisKind::Reduce) && !feeds(loop, AxisKind::Opaque) && !feeds(loop, AxisKind::Scan);
}

bool has_thread_bindings(const Stmt& stmt) {
  return any_stmt(stmt, [](const Stmt& inner) {
    return inner.as<For>() != nullptr && inner.as<For>()->kind == LoopKind::ThreadBinding;
  });
}

}  // namespace tirproof::detail::sweep
