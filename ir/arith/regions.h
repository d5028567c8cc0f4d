// What a block reads and writes, worked out from its body.
#pragma once

#include <vector>

#include "ir/core/stmt.h"

namespace tirproof::detail {

struct AccessRegions {
  std::vector<Region> reads;
  std::vector<Region> writes;
};

/// As TVM infers them: one region a buffer, in order of first access, over the block's axes and the variables
/// outside it. An inner block counts with its declared regions, and a view as its source. The block's own
/// allocations are left out, and so is a reduction's read of what it writes. A buffer that is reached through
/// `.data` is both read and written, whole.
AccessRegions infer_regions(const Block& block);
Block with_inferred_regions(Block block);

Region whole_region(const Buffer& buffer);

}  // namespace tirproof::detail
