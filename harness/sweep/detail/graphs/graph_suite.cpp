#include "harness/sweep/detail/graphs/graph_suite.h"

#include <fmt/format.h>
#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "backends/tile/cubin.h"
#include "ir/formats/graph.h"
#include "ir/formats/npy.h"
#include "support/outputs.h"

namespace tirproof::detail::sweep {
namespace {

namespace fs = std::filesystem;

/// Raise it whenever a seed comes to mean other graphs.
constexpr int kGeneratorVersion = 1;
constexpr int kMostOps = 12;
constexpr int kMostShrinks = 400;

rc::Gen<GraphCase> graphs() {
  return rc::gen::exec([] {
    const Chooser choose = [](std::int64_t count) {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::int64_t>(0, count));
    };
    return draw_graph(choose, kMostOps);
  });
}

// `tirproof run` takes the graph and inputs/ as they are.
void write_case(const fs::path& folder, const GraphCase& graph, const CaseOptions& options,
                const Finding& finding) {
  Outputs outputs;
  outputs.add_side(folder / kGraphFile, graph.text);
  const Json json = make_record({{"property", finding.property},
                                 {"detail", finding.detail},
                                 {"tile_sizes", graph.options.tile_sizes},
                                 {"reduction_tile_size", graph.options.reduction_tile_size.value_or(0)},
                                 {"exact", graph.options.keep_order},
                                 {"seed", options.seed},
                                 {"target", options.target->name},
                                 {"cuda_simulator", !options.target->simulates.empty()},
                                 {"assemble", options.assemble},
                                 {"device", options.target->open_device != nullptr}});
  outputs.add_side(folder / "case.json", json.dump(2) + "\n");
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    outputs.add_side(folder / fmt::format("inputs/in{}.npy", i), encode_npy(graph.inputs[i]));
  for (std::size_t i = 0; i < graph.expected.size(); ++i) {
    outputs.add_side(folder / fmt::format("expected/result{}.npy", i), encode_npy(graph.expected[i]));
    outputs.add_side(folder / fmt::format("doubts/result{}.npy", i), encode_npy(graph.tolerances[i]));
  }
  outputs.write();
}

class GraphSuite : public Suite {
public:
  explicit GraphSuite(const CaseOptions& options) : options_(options) {}

  Settings settings() const override {
    return {{"generator", fmt::format("graphs {}", kGeneratorVersion)},
            {"seed", std::to_string(options_.seed)},
            {"target", options_.target->name},
            {"assemble", options_.assemble ? "yes" : "no"}};
  }

  std::vector<std::string> primitives() const override {
    std::vector<std::string> names{"binary_select", "broadcast", "cmp",   "concatenate", "constant",
                                   "convert",       "dim",       "iota",  "matmul",      "reduce",
                                   "reduce_ud",     "reshape",   "slice", "splat",       "transpose"};
    for (const PointwiseOp& op : pointwise_ops()) names.emplace_back(op.name);
    return names;
  }

  CaseResult describe(std::int64_t) const override { return {.workload = "graph"}; }

  CaseResult run(std::int64_t index) override { return run_graph(drawn(index).value()); }

  SavedCase save(std::int64_t index, const Finding& finding, const fs::path& folder, bool isolate) override {
    const auto deadline = std::chrono::steady_clock::now() + options_.timeout * kTimeoutsToShrink;
    rc::Shrinkable<GraphCase> smallest = drawn(index);
    Finding last = finding;
    write_case(folder, smallest.value(), options_, last);
    rc::Seq<rc::Shrinkable<GraphCase>> candidates = smallest.shrinks();
    for (int tries = 0; tries < kMostShrinks && std::chrono::steady_clock::now() < deadline; ++tries) {
      const auto candidate = candidates.next();
      if (!candidate) break;
      const auto run = [&] { return run_graph(candidate->value()); };
      const std::optional<Finding> found = (isolate ? run_isolated(run, options_.timeout) : run()).finding;
      if (!found || found->property != finding.property) continue;
      smallest = *candidate;
      last = *found;
      candidates = smallest.shrinks();
    }
    const GraphCase graph = smallest.value();
    fs::remove_all(folder);
    write_case(folder, graph, options_, last);
    return {fmt::format("{} ops", graph.ops.size()), graph.ops, last.detail};
  }

private:
  rc::Shrinkable<GraphCase> drawn(std::int64_t index) const {
    return graphs()(rc::Random({options_.seed, static_cast<std::uint64_t>(index), 0, 0}), rc::kNominalSize);
  }

  CaseResult run_graph(const GraphCase& graph) {
    if (!prover_) prover_.emplace();
    if (!device_ && options_.target->open_device != nullptr) device_ = options_.target->open_device();
    return check_graph(*prover_, graph, options_);
  }

  CaseOptions options_;
  /// Made in the worker, since it may start a thread.
  std::optional<Prover> prover_;
  std::shared_ptr<void> device_;
};

}  // namespace

std::unique_ptr<Suite> graph_suite(const CaseOptions& options) {
  if (options.assemble && !find_tile_assembler())
    throw InputError("--assemble needs tileiras; docs/tile.md says where it is looked for");
  require_device(*options.target);
  return std::make_unique<GraphSuite>(options);
}

CaseResult replay_graph(const fs::path& folder, std::chrono::milliseconds timeout) {
  const Source source = source_from_file(folder / kGraphFile);
  GraphCase graph{.text = source->text(), .options = {.allow_split = true}};
  CaseOptions options;
  read_json(folder / "case.json", [&](const Json& json) {
    require_format(json);
    json.at("tile_sizes").get_to(graph.options.tile_sizes);
    if (const std::int64_t size = json.at("reduction_tile_size")) graph.options.reduction_tile_size = size;
    graph.options.keep_order = json.at("exact");
    // The first release named no target.
    const char* implied = json.value("device", false) ? "cuda"
                          : json.at("cuda_simulator") ? "cuda-sim"
                                                      : "cpu";
    options = {.seed = json.at("seed"),
               .target = &target_named(json.value("target", implied)),
               .assemble = json.at("assemble")};
    if (options.target->fusing != check::Fusing::Graphs) throw InputError("its target runs no graphs");
  });
  const Module module = read_graphs(source);
  for (const Param& param : module.function().params) {
    const auto read = [&](const char* kind, Type type) {
      return read_npy(folder / kind / (param.name() + ".npy"), type);
    };
    if (!param.name().starts_with("result")) {
      graph.inputs.push_back(read("inputs", param.type()));
      continue;
    }
    graph.expected.push_back(read("expected", param.type()));
    graph.tolerances.push_back(read("doubts", Type::Float64));
    if (graph.tolerances.back().shape() != graph.expected.back().shape())
      throw InputError(
          fmt::format("in {}, the tolerances of {} have another shape", folder.string(), param.name()));
  }
  require_device(*options.target);
  const auto run = [&] {
    Prover prover;
    return check_graph(prover, graph, options);
  };
  CaseResult result = run_isolated(run, timeout);
  if (result.workload.empty()) result.workload = "graph";
  return result;
}

}  // namespace tirproof::detail::sweep
