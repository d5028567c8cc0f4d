// Random tensor graphs: each is read, fused, proved and run, and judged by values worked out beside it.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "harness/sweep/campaign.h"

namespace tirproof::detail::sweep {

struct GraphSweep {
  std::uint64_t seed = 0;
  // Besides the interpreter, the CPU and the Tile simulator, which run every case:
  bool cuda_simulator = false;
  /// `tileiras` must accept the bytecode for sm_80 and sm_100, or else for the device.
  bool assemble = false;
  /// The CUDA kernel runs on the first GPU, and with `assemble` so does the Tile kernel.
  bool device = false;
};

std::unique_ptr<Campaign> graph_campaign(const GraphSweep& options);

/// `path` is a saved case's folder, or a file in it.
bool is_graph_case(const std::filesystem::path& path);
/// Judges a saved case again. Throws InputError for a damaged folder.
CaseResult replay_graph_case(const std::filesystem::path& path, std::chrono::milliseconds timeout);

}  // namespace tirproof::detail::sweep
