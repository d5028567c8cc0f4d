#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/check/program.h"
#include "harness/cli/flags.h"
#include "ir/formats/tvmscript.h"
#include "support/files.h"

namespace tirproof::detail::cli {
namespace {

class Fuse : public Command {
public:
  Usage usage() override {
    return {"Print a tensor graph as one tiled kernel, once that is proved",
            "tirproof fuse softmax.mlir --tile-size 4 --reduction-tile-size 32",
            joined({{{"GRAPH", &graph_.name, "An nv_tensor_ir graph, or a workload", true},
                     shape_flag(graph_.shape)},
                    fusion_.arguments(),
                    {{"--unchecked", &unchecked_, "Print the kernel without proving it"},
                     dialect_flag(dialect_),
                     out_flag(out_, "Write the kernel to this file"),
                     jobs_flag(proof_.jobs),
                     json_flag(json_)},
                    proof_.arguments()})};
  }

  Exit run() override {
    const Inputs inputs = graph_.read(proof_);
    inputs.outputs.check_named(out_);
    ProofOptions options = proof_.options();
    options.lowering = Lowering::Tirproof;
    Module graphs = read_program(inputs.program.source);
    if (!options.function.empty() || graphs.functions.empty()) graphs = {{graphs.function(options.function)}};
    Module kernels;
    const bool is_alone = graphs.functions.size() == 1;
    const auto left_out = std::erase_if(graphs.functions, [&](const Function& graph) {
      try {
        fused_.push_back(fuse_graph(graph, fusion_.options(options.exact)));
      } catch (const Unsupported& why) {
        if (is_alone) throw;
        unfused_.emplace_back(graph.name, fmt::format("{}: {}", why.pos().file_and_line(), why.cause()));
        if (!json_) fmt::print(stderr, "{}  unknown: {}\n", graph.name, unfused_.back().second);
        return true;
      }
      kernels.functions.push_back(fused_.back().function);
      print_splits(fused_.back().splits);
      return false;
    });
    if (kernels.functions.empty()) throw Unsupported("none of the graphs can be fused");
    std::optional<Proof> proof;
    if (!unchecked_) {
      Prover prover;
      proof = prove_modules(prover, graphs, kernels, options);
      if (!json_) require_proved(*proof);
    }

    const Outcome outcome = proof ? proof->outcome() : Outcome::Proved;
    const Dialect dialect = dialect_named(dialect_);
    const std::string text = outcome == Outcome::Proved ? print_tvmscript(kernels, dialect) : "";
    if (!out_.empty() && !text.empty()) write_file(out_, text);
    if (json_) {
      fmt::print("{}\n", json_line(report(proof, text)));
    } else {
      if (out_.empty()) fmt::print("{}", text);
      if (proof) fmt::print(stderr, "{}", to_text(*proof));
    }
    return combined(exit_for(outcome), left_out > 0 ? Exit::Unknown : Exit::Passed);
  }

private:
  Json report(const std::optional<Proof>& proof, const std::string& text) const {
    Json json = proof_record(proof);
    std::size_t kernels = 0;
    for (const FusedGraph& graph : fused_) {
      kernels += graph.splits.size() + 1;
      json["graphs"].push_back(
          {{"name", graph.function.name}, {"tile_sizes", graph.tile_sizes}, {"splits", graph.splits}});
    }
    json["kernels"] = kernels;
    for (const auto& [name, reason] : unfused_)
      json["unfused"].push_back({{"name", name}, {"reason", reason}});
    if (!unfused_.empty() && json["verdict"] == "proved") json["verdict"] = "unknown";
    if (!text.empty()) json["program"] = text;
    return json;
  }

  ProgramFlags graph_;
  FuseFlags fusion_;
  bool unchecked_ = false;
  std::string dialect_ = "current";
  std::string out_;
  bool json_ = false;
  ProofFlags proof_{.jobs = 0};
  std::vector<FusedGraph> fused_;
  /// Each with the reason.
  std::vector<std::pair<std::string, std::string>> unfused_;
};

}  // namespace

std::unique_ptr<Command> fuse_command() { return std::make_unique<Fuse>(); }

}  // namespace tirproof::detail::cli
