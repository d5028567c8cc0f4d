#include "verify/detail/lowering/checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/gpu/launch.h"
#include "ir/gpu/scope.h"
#include "verify/annotations.h"
#include "verify/detail/loops/dataflow.h"
#include "verify/detail/lowering/all_reduces.h"

namespace tirproof::detail::proof {
namespace {

/// Whether a term may differ between the lanes of a loop. A load does if its index does.
bool differs_by_lane(Terms& terms, const Program& program, Term term, Term lane) {
  bool loads_by_lane = false;
  const Term rest = transform(terms, term, kRead, [&](Term node) {
    if (node->kind != Kind::Read) return node;
    loads_by_lane =
        loads_by_lane || std::ranges::any_of(program.accesses[node->number].index, [&](Term index) {
          return differs_by_lane(terms, program, index, lane);
        });
    return terms.leaf(Kind::Read, node->type, node->number);
  });
  return loads_by_lane || Mentions({lane})(rest);
}

// LANES: no store to a buffer or a variable that is allocated inside a vectorized loop depends on the lane
// TVM gives the lanes one copy between them.
void check_lanes(Terms& terms, const Program& program) {
  const auto check = [&](const Place& place, std::size_t depth, const std::string& name,
                         const TermList& parts) {
    for (const Loop* loop : std::span(place.loops).first(depth)) {
      const auto differs = [&](Term part) { return differs_by_lane(terms, program, part, loop->variable); };
      if (!loop->is_vectorized() || std::ranges::none_of(parts, differs)) continue;
      fail_in_lowering(place.statement.pos(),
                       fmt::format("TVM allocates {} inside the vectorized loop {}, and gives its lanes one "
                                   "copy between them, so each gets the last lane's value",
                                   name, loop->source->var.name()));
    }
  };
  for (const Access& access : program.accesses) {
    if (!access.is_store()) continue;
    TermList parts = access.index;
    parts.insert(parts.end(), {access.condition, access.value});
    check(*access.place, access.storage->depth, access.storage->buffer->name, parts);
  }
  for (const auto& [place, value] : program.vector_variables)
    check(*place, place->loops.size(), place->statement.as<Let>()->var.name(), {value});
}

/// Whether `other` may be stored to between two accesses to one copy of `storage`.
bool changes_during(const Program& program, const Storage& other, const Storage& storage) {
  std::vector<std::size_t> accesses = storage.stores;
  accesses.insert(accesses.end(), storage.reads.begin(), storage.reads.end());
  const auto [first, last] = std::ranges::minmax(accesses);
  return std::ranges::any_of(other.stores, [&, first = first, last = last](std::size_t store) {
    return (first < store && store < last) || std::ranges::any_of(accesses, [&](std::size_t access) {
             return common_loops(*program.accesses[store].place, *program.accesses[access].place) >
                    storage.depth;
           });
  });
}

// WINDOW: along no dimension of an intermediate do all its indices load one cell that changes meanwhile
// TVM takes such a load for a constant, and cuts the buffer down to the elements round it.
void check_window(const Program& program, const Storage& storage) {
  if (storage.param || storage.stores.empty()) return;
  const Access& first = program.accesses[storage.stores.front()];
  Mentions is_relaxed(TermList(first.place->variables.begin() + static_cast<std::ptrdiff_t>(storage.depth),
                               first.place->variables.end()));
  for (std::size_t axis = 0; axis < first.index.size(); ++axis) {
    for (const Term load : subterms(first.index[axis], Kind::Read, kRead)) {
      const Access& cell = program.accesses[load->number];
      const auto loads_it = [&](std::size_t access) {
        return std::ranges::any_of(
            subterms(program.accesses[access].index[axis], Kind::Read, kRead),
            [&](Term other) { return program.accesses[other->number].storage == cell.storage; });
      };
      if (std::ranges::any_of(cell.index, std::ref(is_relaxed)) ||
          !std::ranges::all_of(storage.stores, loads_it) || !std::ranges::all_of(storage.reads, loads_it) ||
          !changes_during(program, *cell.storage, storage))
        continue;
      fail_in_lowering(
          first.place->statement.pos(),
          fmt::format("every index of {} loads {}, which TVM takes for a constant when it compacts {}",
                      storage.buffer->name, cell.storage->buffer->name, storage.buffer->name));
    }
  }
}

bool is_virtual_thread(const Loop* loop) {
  const For* source = loop->source;
  return source && source->kind == LoopKind::ThreadBinding && !is_hardware(*source) && !is_launched(*source);
}

// VIRTUAL: a buffer that a vthread loop stores to has no access outside that loop in the same kernel, and is
// allocated inside the loop or outside the kernel; and the loop holds no reduction across threads
// TVM lifts the loop to the top of its kernel. It then copies such a buffer for each virtual thread if the
// kernel allocates it, and repeats each statement that uses it.
void check_virtual_threads(const Program& program, const Access& store) {
  const Storage& storage = *store.storage;
  const std::vector<const Loop*>& loops = store.place->loops;
  const auto outermost =
      static_cast<std::size_t>(std::ranges::find_if(loops, is_virtual_thread) - loops.begin());
  const Launch* launch = store.place->launch;
  const std::size_t kernel_depth = launch ? std::min(launch->depth, outermost) : outermost;
  for (std::size_t depth = outermost; depth < loops.size(); ++depth) {
    if (!is_virtual_thread(loops[depth]) || loops[depth]->source->extent.is_int(1)) continue;
    if (store.place->reduction_depth) {
      fail_in_lowering(
          store.place->statement.pos(),
          fmt::format("TVM gives the virtual threads {} one result of an all-reduce between them",
                      loops[depth]->source->var.name()));
    }
    const auto is_outside = [&](std::size_t access) {
      const Place& place = *program.accesses[access].place;
      const std::size_t common = common_loops(place, *store.place);
      return common <= depth && (common > kernel_depth || (launch && place.launch == launch));
    };
    if (std::ranges::any_of(storage.reads, is_outside) || std::ranges::any_of(storage.stores, is_outside) ||
        (storage.depth > kernel_depth && storage.depth <= depth)) {
      fail_in_lowering(
          store.place->statement.pos(),
          fmt::format("TVM lifts the virtual thread {} to the top of its kernel, which changes what "
                      "the rest of the kernel sees of {}",
                      loops[depth]->source->var.name(), storage.buffer->name));
    }
  }
}

void check_asserts(const Program& program) {
  for (const Demand& demand : program.demands) {
    if (demand.is_assert() &&
        (demand.place->launch || std::ranges::any_of(demand.place->loops, &Loop::unordered)))
      fail_in_lowering(demand.place->statement.pos(),
                       "TVM does not report an `assert` that fails in a concurrent loop");
  }
}

/// The one store of a perfect nest of loops, or null.
const Store* lone_store(const Block& block) {
  Stmt body = block.body;
  while (const auto* loop = body.as<For>()) body = loop->body;
  return block.init ? nullptr : body.as<Store>();
}

/// The annotation by which TVM rewrites the block from its regions, or an empty one.
std::string_view rewriting_annotation(const Block& block) {
  for (const std::string_view key :
       {"auto_copy", "manifest_shared_memory_local_stage", "explicit_read_region", "explicit_write_region"}) {
    if (key == "auto_copy" ? is_set(block, key) : find_annotation(block.annotations, key) != nullptr)
      return key;
  }
  return {};
}

/// Whether the block has the form that the rewrite is right for.
bool suits(const Block& block, std::string_view key) {
  if (key.starts_with("explicit")) {
    // One region then stands for all of the block's loads from that buffer.
    std::vector<const BufferNode*> buffers;
    for (const auto* regions : {&block.reads, &block.writes}) {
      for (const Region& region : *regions) buffers.push_back(region.buffer.get());
    }
    std::ranges::sort(buffers);
    return std::ranges::adjacent_find(buffers) == buffers.end();
  }
  const Store* store = lone_store(block);
  if (!store || any_node(store->value, [&](const Expr& node) { return node.buffer() == store->buffer; }))
    return false;
  if (key != "auto_copy") return true;
  const Expr& source = store->value.op() == Op::Cast ? store->value.arg(0) : store->value;
  return source.op() == Op::Load && block.reads.size() == 1 && block.writes.size() == 1;
}

class Checker {
public:
  Checker(Obligations& obligations, const Program& program, const LabelReport& labels)
      : obligations_(obligations), program_(program), labels_(labels) {
    for (const Place& place : program.places) reduces_across_threads_ |= place.reduction_depth.has_value();
  }

  /// `pass` is the part of TVM that takes the regions of the blocks in `stmt` on trust, if any does.
  void walk(const Stmt& stmt, std::string pass) {
    const auto* loop = stmt.as<For>();
    if (loop && (has_load(loop->extent) || has_load(loop->step))) check_extent(stmt);
    if (loop && is_pipelined(*loop)) pass = "TVM's software pipeline";
    const auto has_init = [](const Stmt& inner) {
      return inner.as<Block>() && inner.as<Block>()->init && !is_all_reduce(*inner.as<Block>());
    };
    if (loop && loop->kind == LoopKind::ThreadBinding && reduces_across_threads_ && pass.empty() &&
        any_stmt(stmt, has_init))
      pass = "TVM's reduction across threads";
    if (const auto* block = stmt.as<Block>()) {
      if (const std::string_view key = rewriting_annotation(*block); !key.empty()) {
        pass = fmt::format("TVM's lowering of `{}`", key);
        if (!suits(*block, key)) {
          fail_in_lowering(stmt.pos(), fmt::format("what `{}` makes of a block like `{}` is not modelled",
                                                   key, block->name));
        }
        if (key == "auto_copy") check_cooperative(*block);
      }
      if (const auto unproved = labels_.unproved_regions.find(block);
          !pass.empty() && unproved != labels_.unproved_regions.end())
        fail_in_lowering(stmt.pos(), fmt::format("{}, and {} trusts them", unproved->second, pass));
    }
    for (const Stmt& child : children(stmt)) walk(child, pass);
    if (loop && is_pipelined(*loop)) check_pipeline(obligations_, program_, stmt);
  }

private:
  // COOPERATIVE: no index of an `auto_copy` between global and shared memory depends on the thread
  // TVM shares the copy out among the threads, so each would make only a part of its own.
  void check_cooperative(const Block& block) const {
    const StorageScope from = scope_of(block.reads[0].buffer), to = scope_of(block.writes[0].buffer);
    if (!(from == StorageScope::Global && is_shared(to)) && !(is_shared(from) && to == StorageScope::Global))
      return;
    const Store* copy = lone_store(block);
    for (const Access& access : program_.accesses) {
      const Place& place = *access.place;
      if (place.statement.as<Store>() != copy || !place.launch) continue;
      Mentions has_thread(place.launch->threads);
      if (std::ranges::none_of(access.index, std::ref(has_thread)) && !has_thread(access.condition)) continue;
      fail_in_lowering(
          place.statement.pos(),
          fmt::format("TVM shares the `auto_copy` of block `{}` out among the threads, but what it copies "
                      "depends on the thread",
                      block.name));
    }
  }

  /// Pipelines, partitioning and generated C all evaluate it more than once.
  void check_extent(const Stmt& stmt) const {
    const For& loop = *stmt.as<For>();
    for (const Access& load : program_.accesses) {
      if (!load.place->statement.same_as(stmt)) continue;
      visit(loop.body, [&](const Stmt& inner) {
        const auto is_here = [&](std::size_t store) {
          return program_.accesses[store].place->statement.same_as(inner);
        };
        if (std::ranges::none_of(load.storage->stores, is_here)) return;
        fail_in_lowering(
            stmt.pos(),
            fmt::format("the extent of loop {} loads {}, which its body changes, and TVM may load it again",
                        loop.var.name(), load.storage->buffer->name));
      });
    }
  }

  Obligations& obligations_;
  const Program& program_;
  const LabelReport& labels_;
  bool reduces_across_threads_ = false;
};

}  // namespace

void check_lowering(Obligations& obligations, const FlatFunction& flat, const LabelReport& labels) {
  if (is_reference(flat.function)) return;
  const Program& program = flat.program;
  check_lanes(obligations.terms, program);
  for (const Storage& storage : program.storages) check_window(program, storage);
  for (const Access& access : program.accesses) {
    if (access.is_store()) check_virtual_threads(program, access);
  }
  check_asserts(program);
  check_all_reduces_are_made(obligations.terms, flat);
  check_warp_memory(obligations, flat);
  check_permuted_layouts(flat);
  Checker(obligations, program, labels).walk(flat.function.body, {});
}

void check_relocations(Obligations& obligations, const FlatFunction& flat) {
  const Program& program = flat.program;
  Dataflow flow(obligations, flat);
  for (const auto& [buffer, loop, only_renews] : program.relocations) {
    const auto storage = std::ranges::find(program.storages, buffer, &Storage::buffer);
    if (storage == program.storages.end()) continue;
    if (std::ranges::count(storage->loops, loop) == 0) {
      fail_in_lowering(buffer->pos,
                       fmt::format("TVM allocates {} outside the loop {}, whose iterations then share it",
                                   buffer->name, loop->var.name()));
    }
    for (const std::size_t number : storage->reads) {
      const Access& read = flow.access(number);
      if (obligations.holds("DEFINED", flow.settle(read.condition),
                            obligations.definitions.defined(flow.value(read))))
        continue;
      fail_in_lowering(
          read.place->statement.pos(),
          fmt::format("TVM allocates {} inside the loop {}, which holds all its accesses, so a value "
                      "that an earlier iteration stored may be lost before this load",
                      buffer->name, loop->var.name()));
    }
  }
}

bool is_set(const Block& block, std::string_view key) {
  const Attribute* value = find_annotation(block.annotations, key);
  return value && !(value->scalar && value->scalar.is_int(0));
}

bool is_pipelined(const For& loop) {
  return find_annotation(loop.annotations, "software_pipeline_stage") &&
         find_annotation(loop.annotations, "software_pipeline_order");
}

void fail_in_lowering(const SourcePos& pos, const std::string& reason) {
  throw OpenObligation(reason_at(pos, reason), UnknownReason::Lowering);
}

}  // namespace tirproof::detail::proof
