// Each test looks at the program before a step, and at what our replay made of it. They describe causes that
// were found by sweeping TVM and in its users' reports, and they err towards doubt: a miss is a wrong kernel,
// while a needless doubt goes away where a TVM is installed. Most causes are of three kinds. TVM drops or
// ignores a block's guard; it takes a block to be alone in its loops; or it trusts regions that one of its
// own earlier steps left untrue.
#include "harness/tvm/schedule_faults.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "harness/tvm/detail/block_facts.h"
#include "schedule/analysis/instances.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail {
namespace {

using namespace block_facts;
using namespace sched;
using Situation = std::optional<std::string>;

// TVM then takes unit loops out of bindings, and leaves them in guards.
bool drops_unit_loops(const AppliedStep& applied) {
  const std::vector<Parameter>& parameters = primitive_named(applied.instruction->primitive).parameters;
  const auto flag = std::ranges::find(parameters, "preserve_unit_iters", &Parameter::keyword);
  return flag != parameters.end() && !applied.instruction->arguments[flag - parameters.begin()].get<bool>();
}

Situation first_of(std::initializer_list<Situation> situations) {
  const auto found = std::ranges::find_if(situations, [](const Situation& it) { return it.has_value(); });
  return found == situations.end() ? std::nullopt : *found;
}

class Tests {
public:
  Tests(std::span<const AppliedStep> trace, std::size_t index)
      : earlier_(trace.first(index)),
        later_(trace.subspan(index + 1)),
        step_(*trace[index].step),
        before_(step_.before),
        call_{.function = before_,
              .arguments = trace[index].instruction->arguments,
              .primitive = &primitive_named(trace[index].instruction->primitive)} {}

  Situation replay_warning() const { return step_.warnings.empty() ? Situation() : step_.warnings[0]; }

  Situation compute_at() const {
    const Site block = call_.subject();
    for (const Region& region : block.block().writes) {
      for (const Expr& index : partial_indices(region, Side::Read)) {
        if (axes_in(index, block.block()) > 1) return indexes(block, region, index);
      }
    }
    return runs_in_part(block);
  }

  // TVM finds a consumer's instances from each index alone, and takes no account of a remainder.
  Situation reverse_compute_at() const {
    const Site block = call_.subject();
    Arith arith = arith_inside(before_, block);
    for (const Region& region : block.block().reads) {
      if (!accesses(call_.site("loop").stmt(), Side::Write, region.buffer)) continue;
      for (std::size_t d = 0; d < region.ranges.size(); ++d) {
        const Expr& index = region.ranges[d].min;
        const std::optional<std::int64_t> size = region.buffer->shape[d].as_int();
        const Interval taken = arith.bounds(index);
        const bool outside = taken.bounded() && (taken.low < 0 || (size && taken.high >= *size));
        const bool onto = !overlaps(index, arith) && taken.low == 0 && size && taken.high == *size - 1;
        if (outside || (axes_in(index, block.block()) > 1 && !onto)) return indexes(block, region, index);
      }
      for (const Expr& index : partial_indices(region, Side::Write)) {
        if (has(index, Op::FloorMod) || axes_in(index, block.block()) > 1)
          return indexes(block, region, index);
      }
    }
    return replay_warning();
  }

  // Within another block, TVM puts the consumer's bounds in place of the producer's guard.
  Situation reverse_compute_inline() const {
    const Site block = call_.subject();
    for (const Stmt& producer : producers_of(block)) {
      for (const Stmt& inner : blocks_in(producer)) {
        const Site site = find_again(before_, inner);
        if (!site.scope().is_root() && guarded(site)) return guarded(site);
      }
    }
    return replay_warning();
  }

  Situation cache_read() const {
    const Site scope = call_.subject().scope();
    return first_of({replay_warning(), copy_needs_guard(),
                     scope.is_root() ? Situation() : exceeds_buffer(scope, Side::Read, buffer())});
  }

  Situation cache_write() const {
    const Site block = call_.subject();
    return first_of(
        {replay_warning(), updates_in_place(block, buffer()), copy_needs_guard(), hides_its_bounds(block)});
  }

  Situation cache_inplace() const {
    const Site block = call_.subject();
    // TVM gives the copies the block's own region, whose axes mean nothing outside it.
    for (const Range& range : region_at(block.block(), call_.buffer()).ranges) {
      if (axes_in(range.min, block.block()) > 0 && !block.loops().empty())
        return fmt::format("what {} reads depends on its axes", describe(block.stmt()));
    }
    return exceeds_buffer(outermost_loop_of(block), Side::Read, buffer());
  }

  Situation reindex() const {
    const Site block = call_.subject();
    const BufferIndex index = call_.buffer();
    const Buffer cached = region_at(block.block(), index).buffer;
    return first_of({replay_warning(), runs_in_part(block), shares_loops(block, index.side, cached)});
  }

  Situation reindex_cache_read() const {
    const Site block = call_.subject();
    for (const Stmt& producer : producers_of(block)) {
      if (!producer.as<Block>()->views.empty() && accesses(producer, Side::Write, buffer()))
        return fmt::format("its producer, {}, is tensorized", describe(producer));
    }
    return first_of({replay_warning(), guarded(block)});
  }

  Situation reindex_cache_write() const {
    const Site block = call_.subject();
    const Buffer cached = buffer();
    return first_of({guarded(block), updates_in_place(block, cached)});
  }

  Situation read_at() const {
    return exceeds_buffer(call_.subject(), Side::Read,
                          region_at(call_.site("block").block(), call_.buffer()).buffer);
  }

  Situation write_at() const {
    const Site block = call_.site("block");
    const Buffer cached = region_at(block.block(), call_.buffer()).buffer;
    return first_of({exceeds_buffer(call_.subject(), Side::Write, cached), guarded(block),
                     updates_in_place(block, cached)});
  }

  // The block that sums the partial results gets no guard. That of a tile comes back if the block is moved.
  Situation rfactor() const {
    const Stmt block = outer_blocks(call_.subject().stmt())[0];
    const Site total = find_again(step_.after, block);
    const bool mended = instance_conditions(step_.after, total).empty() && is_moved_later(block);
    if (!mended && !open_guards(step_.after, total).empty()) return guarded(find_again(before_, block));
    return replay_warning();
  }

  // The init keeps only the loops of the spatial axes, and only the guards that use no other.
  Situation decompose_reduction() const {
    const Site block = call_.subject();
    std::vector<Var> spatial;
    std::vector<Var> dropped;
    bool has_unit_loop = false;
    for (const Stmt& stmt : block.loops()) {
      const For& loop = *stmt.as<For>();
      const auto feeds = [&](AxisKind kind) {
        return std::ranges::any_of(block.block().axes, [&](const Axis& axis) {
          return axis.kind == kind && uses(axis.binding, loop.var);
        });
      };
      has_unit_loop |= loop.extent.is_int(1) && contains(call_.site("loop").stmt(), stmt);
      // TVM's bindings of a fused loop are less simple than ours, so any guard may be that of a spatial axis.
      if (feeds(AxisKind::Spatial) && feeds(AxisKind::Reduce) && guarded(block)) return guarded(block);
      if (feeds(AxisKind::Spatial)) {
        spatial.push_back(loop.var);
      } else if (contains(call_.site("loop").stmt(), stmt)) {
        dropped.push_back(loop.var);
        if (!feeds(AxisKind::Reduce) && !loop.extent.is_int(1))
          return fmt::format("each iteration of {} computes {} anew", describe(stmt), describe(block.stmt()));
      }
    }
    const Arith arith = arith_at(before_, block);
    const bool overruns = std::ranges::any_of(block.block().axes, [&](const Axis& axis) {
      return axis.kind == AxisKind::Spatial &&
             (overlaps(axis.binding, arith) ||
              !arith.can_prove(lt(axis.binding, axis.domain.min + axis.domain.extent)));
    });
    for (const Expr& guard : open_guards(before_, block)) {
      const bool lost =
          uses_any(guard, dropped) || (has_unit_loop && std::ranges::any_of(earlier_, drops_unit_loops));
      if (overruns && lost && uses_any(guard, spatial)) return guarded(block);
    }
    return {};
  }

  Situation fuse_reduction_epilogue() const {
    const Site reduction = call_.subject();
    const Site epilogue = call_.site("epilogue_block");
    const std::vector<Store> start = plain_stores(reduction.block().init);
    const std::vector<Store> update = plain_stores(reduction.block().body);
    const std::vector<Store> last = plain_stores(epilogue.block().body);
    if (start.size() != 1 || update.size() != 1 || last.size() != 1 || update[0].value.op() != Op::Add ||
        !(start[0].value.is_int(0) ||
          (start[0].value.op() == Op::Float && start[0].value.float_value() == 0)))
      return fmt::format("{} is no sum from zero", describe(reduction.stmt()));
    const auto spatial_axes = [](const Block& block) {
      std::vector<Expr> axes;
      for (const Axis& axis : block.axes) {
        if (axis.kind == AxisKind::Spatial) axes.push_back(axis.var);
      }
      return axes;
    };
    if (!equal(update[0].indices, spatial_axes(reduction.block())) ||
        !equal(last[0].indices, spatial_axes(epilogue.block())) ||
        std::ranges::any_of(accesses_in(epilogue.stmt()), [&](const BufferAccess& access) {
          return access.buffer == update[0].buffer && !equal(access.indices, last[0].indices);
        }))
      return fmt::format("{} and {} do not index their results by their axes in order",
                         describe(reduction.stmt()), describe(epilogue.stmt()));
    return replay_warning();
  }

  // A guard survives only as a limit on an axis's binding, in the very form of that binding. An axis with one
  // value loses its binding.
  Situation blockize() const {
    if (call_.arguments.front().as<Value::List>() != nullptr) return blockize_several();
    if (call_.arguments.front().as<LoopRef>() == nullptr) return {};
    for (const Stmt& stmt : outer_blocks(call_.subject().stmt())) {
      const Site block = find_again(before_, stmt);
      for (const Expr& guard : open_guards(before_, block)) {
        if (guard.op() != Op::Lt || rewrote_bindings() ||
            std::ranges::none_of(block.block().axes, [&](const Axis& axis) {
              return equal(axis.binding, guard.arg(0)) && !axis.domain.extent.is_int(1);
            }))
          return guarded(block);
      }
      for (const Axis& axis : block.block().axes) {
        if (has(axis.binding, Op::FloorDiv) && overlaps(axis.binding, arith_at(before_, block)))
          return fmt::format("{} binds {} to `{}`, whose terms overlap", describe(stmt), axis.var.name(),
                             to_string(axis.binding));
      }
    }
    return {};
  }

  Situation loop_partition() const {
    const Site loop = call_.subject();
    if (!loop.loop().min.is_int(0)) return fmt::format("{} does not start at 0", describe(loop.stmt()));
    return replay_warning();
  }

  Situation pad_einsum() const {
    const Site block = call_.subject();
    const Arith arith = arith_at(before_, block);
    const Site padded = find_again(step_.after, block.stmt());
    for (std::size_t a = 0; a < block.block().axes.size(); ++a) {
      const Axis& axis = block.block().axes[a];
      if (equal(axis.domain.extent, padded.block().axes[a].domain.extent) || axis.binding.op() != Op::Var ||
          sole_loop_of(block, axis, arith))
        continue;
      return fmt::format("the axis {} of {} has no loop of its own", axis.var.name(), describe(block.stmt()));
    }
    return replay_warning();
  }

  Situation decompose_padding() const {
    const Site loop = call_.site("loop");
    if (outer_blocks(loop.stmt()).size() > 1)
      return fmt::format("{} holds other blocks too", describe(loop.stmt()));
    return guarded(call_.subject());
  }

  // To write the padding, TVM replaces the writer's whole loop nest.
  Situation transform_layout() const {
    if (call_.value("pad_value").is_none()) return {};
    const Buffer relaid = region_at(call_.subject().block(), call_.buffer()).buffer;
    const Buffer padded =
        region_at(find_again(step_.after, call_.subject().stmt()).block(), call_.buffer()).buffer;
    const auto size = [](const Buffer& it) {
      return std::accumulate(it->shape.begin(), it->shape.end(), make_int(1, Type::Int64), std::multiplies());
    };
    if (Arith().can_prove_equal(size(relaid), size(padded))) return {};
    std::vector<Stmt> writers = blocks_in(before_.root().body);
    std::erase_if(writers,
                  [&](const Stmt& block) { return !declares(*block.as<Block>(), Side::Write, relaid); });
    if (writers.size() > 1) return fmt::format("{} gets padding, and several blocks write it", relaid->name);
    for (const Stmt& writer : writers) {
      if (outer_blocks(outermost_loop_of(find_again(before_, writer)).stmt()).size() > 1)
        return fmt::format("{} gets padding, and {} shares its loops", relaid->name, describe(writer));
    }
    return {};
  }

  Situation rolling_buffer() const {
    const Site block = call_.subject();
    const Region& region = region_at(block.block(), call_.buffer());
    for (const Stmt& consumer : consumers_of(block)) {
      Block spatial = *consumer.as<Block>();
      std::erase_if(spatial.axes, [](const Axis& axis) { return axis.kind != AxisKind::Spatial; });
      for (const BufferAccess& access : accesses_in(consumer)) {
        const auto mixed = [&](const Expr& index) { return axes_in(index, spatial) > 1; };
        if (access.buffer == region.buffer && std::ranges::any_of(access.indices, mixed))
          return fmt::format("{} reads a window of {} by spatial axes", describe(consumer),
                             region.buffer->name);
      }
    }
    std::vector<Expr> indices;
    for (const Range& range : region.ranges) indices.push_back(range.min);
    if (equal(indices, axis_vars(block.block()))) return {};
    return fmt::format("{} does not index {} by its axes in order", describe(block.stmt()),
                       region.buffer->name);
  }

  /// Whether the step works on a buffer that `stmt` uses.
  bool concerns(const Stmt& stmt) const {
    const auto shares_a_buffer = [&](const Stmt& block) {
      return std::ranges::any_of(accesses_in(block),
                                 [&](const BufferAccess& access) { return touches(stmt, access.buffer); });
    };
    for (const Value& argument : call_.arguments) {
      const auto* list = argument.as<Value::List>();
      for (const Value& item : list != nullptr ? *list : Value::List(1, argument)) {
        const auto* loop = item.as<LoopRef>();
        const bool is_site =
            item.as<BlockRef>() != nullptr || (loop != nullptr && loop->kind == LoopRef::Kind::Loop);
        if (is_site && shares_a_buffer(call_.site_of(item).stmt())) return true;
      }
    }
    return false;
  }

private:
  Buffer buffer() const { return region_at(call_.subject().block(), call_.buffer()).buffer; }

  bool is_moved_later(const Stmt& block) const {
    return std::ranges::any_of(later_, [&](const AppliedStep& it) {
      return it.instruction->primitive == "reverse_compute_at" &&
             it.instruction->arguments[0].get<BlockRef>().id == block.as<Block>()->id;
    });
  }

  Situation guarded(const Site& block) const { return runs_only(block, open_guards(before_, block)); }

  // Unlike the guard of a tile, which follows again from the axes' domains.
  Situation runs_in_part(const Site& block) const {
    return runs_only(block, instance_conditions(before_, block));
  }

  // The region's indices in the dimensions of which one iteration of the step's loop touches only a part.
  std::vector<Expr> partial_indices(const Region& region, Side side) const {
    std::vector<Expr> indices;
    if (call_.value("loop").get<LoopRef>().kind != LoopRef::Kind::Loop) return indices;
    const Site loop = call_.site("loop");
    Arith arith = arith_inside(before_, loop);
    const std::optional<Box> box = footprint(loop.loop().body, side, region.buffer, arith);
    for (std::size_t d = 0; box && d < box->size(); ++d) {
      if (!arith.can_prove(le(region.buffer->shape[d], (*box)[d].extent)))
        indices.push_back(region.ranges[d].min);
    }
    return indices;
  }

  // TVM's guards then have other forms than its bindings, even where ours agree.
  bool rewrote_bindings() const {
    return std::ranges::any_of(earlier_, [](const AppliedStep& it) {
      return drops_unit_loops(it) || it.instruction->primitive == "fuse" ||
             it.instruction->primitive.ends_with("compute_at");
    });
  }

  // TVM narrows a region by a guard only if that is a sum of loop variables.
  Situation hides_its_bounds(const Site& block) const {
    const auto is_no_sum = [](const Expr& guard) {
      return has(guard, Op::FloorDiv) || has(guard, Op::FloorMod) || has(guard, Op::Min) ||
             has(guard, Op::Max);
    };
    const auto is = [](const char* primitive) {
      return [=](const AppliedStep& it) { return it.instruction->primitive == primitive; };
    };
    // We simplify the guard of a split loop that is fused, and TVM does not.
    const bool fused_a_split =
        std::any_of(std::ranges::find_if(earlier_, is("split")), earlier_.end(), is("fuse"));
    return fused_a_split || std::ranges::any_of(open_guards(before_, block), is_no_sum) ? guarded(block)
                                                                                        : Situation();
  }

  Situation copy_needs_guard() const {
    for (const Stmt& copy : added_blocks(step_)) {
      const std::vector<Expr> guards = open_guards(step_.after, find_again(step_.after, copy));
      if (!guards.empty())
        return fmt::format("the copy may run only where `{}`", to_string(conjunction(guards)));
    }
    return {};
  }

  // Going by the declared regions, and by no guard.
  Situation exceeds_buffer(const Site& site, Side side, const Buffer& buffer) const {
    Arith arith = arith_at(before_, site);
    const std::optional<Box> box = footprint(site.stmt(), side, buffer, arith);
    for (std::size_t d = 0; box && d < box->size(); ++d) {
      const Range& range = (*box)[d];
      if (!arith.can_prove(le(0, range.min)) ||
          !arith.can_prove(le(range.min + range.extent, buffer->shape[d])))
        return fmt::format("but for guards, {} would reach outside {}", describe(site.stmt()), buffer->name);
    }
    return {};
  }

  Situation blockize_several() const {
    for (const Site& block : call_.sites("target")) {
      if (block.block().init)
        return fmt::format("{} is a reduction, and one of a list", describe(block.stmt()));
      const Site first = call_.sites("target")[0];
      if (!equal(axis_extents(block.block()), axis_extents(first.block())))
        return fmt::format("{} and {} have different axes", describe(first.stmt()), describe(block.stmt()));
    }
    return {};
  }

  std::span<const AppliedStep> earlier_;
  std::span<const AppliedStep> later_;
  const Step& step_;
  const Function& before_;
  const Call call_;
};

// TVM's blocks from loop_partition declare no regions, and its cache_index leaves regions and domains untrue.
Situation follows_untrue_regions(std::span<const AppliedStep> history, const Tests& tests) {
  const AppliedStep& last = history.back();
  for (const AppliedStep& earlier : history.first(history.size() - 1)) {
    const std::string& primitive = earlier.instruction->primitive;
    if (earlier.step->function != last.step->function ||
        (primitive != "loop_partition" && primitive != "cache_index"))
      continue;
    std::set<const void*> made;
    for (const Stmt& block : added_blocks(*earlier.step)) made.insert(block.as<Block>()->id.key());
    for (const Stmt& block : blocks_in(last.step->before.body)) {
      if (made.contains(block.as<Block>()->id.key()) && tests.concerns(block))
        return fmt::format("it goes by regions that {} leaves untrue, around {}", primitive, describe(block));
    }
  }
  return {};
}

// These change loops and annotations as they are told, whatever the blocks declare.
bool ignores_regions(std::string_view primitive) {
  constexpr std::string_view kNames[] = {"split",
                                         "fuse",
                                         "reorder",
                                         "merge",
                                         "loop_partition",
                                         "add_unit_loop",
                                         "reorder_block_iter_var",
                                         "parallel",
                                         "vectorize",
                                         "unroll",
                                         "bind",
                                         "annotate",
                                         "unannotate",
                                         "storage_align",
                                         "set_scope"};
  return std::ranges::count(kNames, primitive) != 0;
}

}  // namespace

std::optional<std::string> known_schedule_fault(std::span<const AppliedStep> trace, std::size_t index) {
  static const std::map<std::string_view, Situation (Tests::*)() const> kTests = {
      {"blockize", &Tests::blockize},
      {"cache_inplace", &Tests::cache_inplace},
      {"cache_read", &Tests::cache_read},
      {"cache_write", &Tests::cache_write},
      {"compute_at", &Tests::compute_at},
      {"decompose_padding", &Tests::decompose_padding},
      {"decompose_reduction", &Tests::decompose_reduction},
      {"fuse_reduction_epilogue", &Tests::fuse_reduction_epilogue},
      {"loop_partition", &Tests::loop_partition},
      {"pad_einsum", &Tests::pad_einsum},
      {"read_at", &Tests::read_at},
      {"reindex", &Tests::reindex},
      {"reindex_cache_read", &Tests::reindex_cache_read},
      {"reindex_cache_write", &Tests::reindex_cache_write},
      {"reverse_compute_at", &Tests::reverse_compute_at},
      {"reverse_compute_inline", &Tests::reverse_compute_inline},
      {"rfactor", &Tests::rfactor},
      {"rolling_buffer", &Tests::rolling_buffer},
      {"split", &Tests::replay_warning},
      {"tensorize", &Tests::blockize},
      {"transform_layout", &Tests::transform_layout},
      {"write_at", &Tests::write_at},
  };
  const std::string& primitive = trace[index].instruction->primitive;
  const Tests tests(trace, index);
  if (const auto test = kTests.find(primitive); test != kTests.end()) {
    if (Situation situation = (tests.*test->second)()) return situation;
  }
  return ignores_regions(primitive) ? std::nullopt : follows_untrue_regions(trace.first(index + 1), tests);
}

}  // namespace tirproof::detail
