#include "schedule/fuse_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>
#include <variant>

#include "schedule/detail/fusion/tiling.h"
#include "support/error.h"

namespace tirproof {
namespace {

using namespace detail::graph;

class Fuser {
public:
  Fuser(const Function& graph, const FuseOptions& options)
      : graph_(graph), options_(options), pipeline_(read_pipeline(graph)) {}

  // Kernels are planned from the last to the first, since each may ask for earlier ones.
  FusedGraph fuse() {
    std::vector<Stmt> kernels;
    if (const auto plan = plan_for(std::nullopt)) kernels.push_back(write_kernel(*plan));
    for (std::size_t stage = pipeline_.stages.size(); stage-- > 0;) {
      if (apart_.contains(stage)) kernels.push_back(write_kernel(*plan_for(stage)));
    }
    std::ranges::reverse(kernels);
    kernels.insert(kernels.begin(), pipeline_.assertions.begin(), pipeline_.assertions.end());

    Block root{.name = "root", .body = make_sequence(kernels)};
    for (const std::size_t stage : apart_) {
      for (const Buffer& output : pipeline_.stages[stage].outputs) {
        if (std::ranges::count(pipeline_.results, output) == 0) root.allocations.push_back(output);
      }
    }
    result_.function = graph_;
    result_.function.body = graph_.body.with(std::move(root));
    std::erase_if(result_.function.attributes, [](const auto& entry) {
      return entry.first == kGraphAttribute || entry.first == kTileSizeAttribute;
    });
    set_attribute(result_.function.attributes, std::string(kTiledAttribute), {.scalar = make_bool(true)});
    return std::move(result_);
  }

private:
  std::vector<Buffer> results_left() const {
    std::vector<Buffer> results = pipeline_.results;
    std::erase_if(results,
                  [&](const Buffer& result) { return apart_.contains(pipeline_.producer(result)->stage); });
    return results;
  }

  // The kernel that computes one stage that was set apart, or else all the other results.
  std::optional<Plan> plan_for(std::optional<std::size_t> stage) {
    for (;;) {
      const std::vector<Buffer> outputs = stage ? pipeline_.stages[*stage].outputs : results_left();
      if (outputs.empty()) return std::nullopt;
      try {
        Plan plan = propagate_layouts(pipeline_, outputs,
                                      [&](std::size_t s) { return s != stage && apart_.contains(s); });
        choose_tiling(plan, stage ? Request{.options = {.keep_order = options_.keep_order}} : request());
        for (std::size_t d = 0; !stage && d < plan.result_rank; ++d) {
          result_.tile_sizes.push_back(plan.dimensions[d].tile);
          result_.tiled_extents.push_back(plan.dimensions[d].extents[0]);
        }
        return plan;
      } catch (const Unfusable& unfusable) {
        set_apart(unfusable);
      }
    }
  }

  Request request() const {
    Request request{options_, {}, graph_.pos};
    if (const Attribute* sizes = find_attribute(graph_.attributes, kTileSizeAttribute)) {
      for (const Attribute& size : sizes->items)
        request.attribute.push_back(size.scalar.as_int().value_or(0));
    }
    return request;
  }

  void set_apart(const Unfusable& unfusable) {
    const Stage& stage = pipeline_.stages[unfusable.stage];
    const std::string why = fmt::format("%{} {}", stage.name, unfusable.reason);
    if (!options_.allow_split) {
      throw Unsupported(fmt::format("one kernel is not possible: {}; --allow-split gives it its own", why),
                        stage.pos);
    }
    if (!apart_.insert(unfusable.stage).second) throw Unsupported("no split helps: " + why, stage.pos);
    result_.splits.push_back(why);
  }

  const Function& graph_;
  const FuseOptions& options_;
  const Pipeline pipeline_;
  /// The stages that have a kernel of their own, and so are in global memory.
  std::set<std::size_t> apart_;
  FusedGraph result_;
};

}  // namespace

FusedGraph fuse_graph(const Function& graph, const FuseOptions& options) {
  return Fuser(graph, options).fuse();
}

bool is_unfused_graph(const Function& function) {
  return find_attribute(function.attributes, kGraphAttribute) != nullptr;
}

}  // namespace tirproof
