//   for k in range(n):              fetch(0) into tile[0]
//     fetch(k) into tile     =>     for k in range(n):
//     work(k) on tile                 if k + 1 < n: fetch(k + 1) into registers
//                                     work(k) on tile[k % 2]
//                                     if k + 1 < n: registers into tile[(k + 1) % 2]
//
// The latency of global memory hides behind the work, and an iteration needs one barrier instead of two.
#include <algorithm>

#include "backends/cuda/detail/passes.h"
#include "backends/lower/accesses.h"

namespace tirproof::detail::cuda {
namespace {

/// More would crowd out the registers that the work needs.
constexpr std::int64_t kMostStagedBytes = 192;

/// Loops of constant extent and conditions round one store.
struct Fetch {
  Stmt nest;
  Store store;
  std::vector<Expr> vars;
  std::vector<Expr> extents;

  static std::optional<Fetch> of(const Stmt& nest) {
    Fetch fetch{.nest = nest};
    Stmt stmt = nest;
    for (; stmt.as<Store>() == nullptr; stmt = children(stmt)[0]) {
      if (const auto* loop = stmt.as<For>(); loop != nullptr && loop->extent.as_int()) {
        fetch.vars.push_back(loop->var);
        fetch.extents.push_back(loop->extent);
      } else if (stmt.as<If>() == nullptr || stmt.as<If>()->else_body) {
        return std::nullopt;
      }
    }
    fetch.store = *stmt.as<Store>();
    return fetch;
  }

  Stmt with(const Store& other) const {
    return rewrite(nest, [&](const Stmt& stmt) { return stmt.as<Store>() ? stmt.with(other) : stmt; });
  }
};

class Prefetcher {
public:
  Prefetcher(const KernelCode& kernel, std::int64_t shared_limit)
      : kernel_(kernel), room_(shared_limit - shared_bytes_of(kernel.body).value_or(shared_limit)) {}

  Stmt pipeline(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->extent.is_int(1) || has_load(loop->extent) ||
        find_attribute(loop->annotations, "software_pipeline_stage") == nullptr)
      return stmt;
    std::vector<Buffer> inner;
    Stmt body = loop->body;
    for (; body.as<Allocate>() != nullptr; body = body.as<Allocate>()->body)
      inner.push_back(body.as<Allocate>()->buffer);

    std::vector<Stmt> work = items_of(body);
    std::vector<Fetch> fetches;
    std::int64_t staged_bytes = 0;
    while (work.size() > 1) {
      const auto fetch = Fetch::of(work[0]);
      const std::vector<Stmt> rest(work.begin() + 1, work.end());
      if (!fetch || !may_run_early(*fetch, inner, make_sequence(rest))) break;
      const Buffer& tile = fetch->store.buffer;
      const std::int64_t tile_bytes = element_count(tile).int_value() * bytes(tile->type);
      staged_bytes += element_count(registers_for(*fetch)).int_value() * bytes(tile->type);
      if (staged_bytes > kMostStagedBytes || tile_bytes > room_) break;
      room_ -= tile_bytes;
      std::erase(inner, tile);
      fetches.push_back(*fetch);
      work = rest;
    }
    return fetches.empty() ? stmt : overlap(stmt, fetches, make_sequence(work), inner);
  }

private:
  /// It alone fills a tile that lives for one iteration, from memory that the kernel does not write.
  bool may_run_early(const Fetch& fetch, const std::vector<Buffer>& inner, const Stmt& rest) const {
    const Buffer& tile = fetch.store.buffer;
    const auto may_change = [&](const Expr& node) {
      return node.op() == Op::Load && writes(kernel_.body, node.buffer());
    };
    return owner_of(tile) == Owner::Block && std::ranges::count(inner, tile) > 0 &&
           element_count(tile).as_int() && !writes(rest, tile) && !any_expression(fetch.nest, may_change);
  }

  static Buffer registers_for(const Fetch& fetch) {
    const Buffer& tile = fetch.store.buffer;
    return make_buffer(
        {.name = tile->name + "_next", .type = tile->type, .shape = fetch.extents, .scope = "local"});
  }

  static Stmt overlap(const Stmt& stmt, const std::vector<Fetch>& fetches, Stmt work,
                      std::vector<Buffer> inner) {
    For loop = *stmt.as<For>();
    const Var k = loop.var;
    std::vector<Stmt> first, loads, stores;
    std::vector<Buffer> tiles;
    for (const Fetch& fetch : fetches) {
      const Buffer both = tiles.emplace_back(stacked(fetch.store.buffer, 2));
      const Buffer registers = inner.emplace_back(registers_for(fetch));
      const auto in_turn = [&](const Stmt& part) {
        return lower::redirect(part, fetch.store.buffer, both, [&](std::vector<Expr> indices) {
          indices.insert(indices.begin(), floormod(k, 2));
          return indices;
        });
      };
      first.push_back(in_turn(fetch.nest));
      loads.push_back(fetch.with({registers, fetch.vars, fetch.store.value}));
      stores.push_back(
          in_turn(fetch.with({fetch.store.buffer, fetch.store.indices, make_load(registers, fetch.vars)})));
      work = in_turn(work);
    }
    const auto next = [&](const std::vector<Stmt>& parts) {
      return guarded(lt(k + 1, loop.extent), substitute(make_sequence(parts), {{k, k + 1}}));
    };
    loop.body = make_sequence({next(loads), work, next(stores)});
    for (const Buffer& buffer : inner) loop.body = stmt.with(Allocate{buffer, loop.body});
    Stmt result = make_sequence(
        {guarded(lt(0, loop.extent), substitute(make_sequence(first), {{k, 0}})), stmt.with(loop)});
    for (const Buffer& tile : tiles) result = stmt.with(Allocate{tile, result});
    return result;
  }

  const KernelCode& kernel_;
  std::int64_t room_;
};

}  // namespace

Stmt prefetch_tiles(const KernelCode& kernel, std::int64_t shared_limit) {
  Prefetcher prefetcher(kernel, shared_limit);
  return rewrite(kernel.body, [&](const Stmt& stmt) { return prefetcher.pipeline(stmt); });
}

}  // namespace tirproof::detail::cuda
