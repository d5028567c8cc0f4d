// Thread axes. A loop keeps its thread tag as text; only thread_axis.cpp reads that text.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ir/core/stmt.h"

namespace tirproof::detail {

enum class ThreadLevel : std::uint8_t { None, Block, Thread, Virtual };

struct ThreadAxis {
  ThreadLevel level = ThreadLevel::None;
  /// 0, 1 or 2 for x, y or z; -1 for a virtual thread that names none.
  int dimension = 0;

  auto operator<=>(const ThreadAxis&) const = default;
};

inline constexpr ThreadAxis kBlockX{ThreadLevel::Block, 0};
inline constexpr ThreadAxis kThreadX{ThreadLevel::Thread, 0};
/// All that a schedule may bind. The first `kLaunchAxes` are the hardware's.
inline constexpr ThreadAxis kThreadAxes[] = {kBlockX,
                                             {ThreadLevel::Block, 1},
                                             {ThreadLevel::Block, 2},
                                             kThreadX,
                                             {ThreadLevel::Thread, 1},
                                             {ThreadLevel::Thread, 2},
                                             {ThreadLevel::Virtual, -1},
                                             {ThreadLevel::Virtual, 0},
                                             {ThreadLevel::Virtual, 1},
                                             {ThreadLevel::Virtual, 2}};
inline constexpr std::size_t kLaunchAxes = 6;
inline constexpr std::int64_t kWarpSize = 32;

/// "threadIdx.x"
std::string thread_tag(ThreadAxis axis);
/// Its level is None unless `tag` is that of one of `kThreadAxes`.
ThreadAxis parse_thread_axis(std::string_view tag);
/// Its level is None if the loop is not bound. Throws Unsupported for a tag other than blockIdx.*,
/// threadIdx.* and vthread*.
ThreadAxis thread_axis(const For& loop);
inline ThreadLevel thread_level(const For& loop) { return thread_axis(loop).level; }

/// Bound to blockIdx or threadIdx.
bool is_hardware(const For& loop);
/// Parallel, vectorized or bound to any thread: its iterations have no order.
bool is_concurrent(const For& loop);
bool binds(std::span<const For* const> loops, ThreadAxis axis);
/// Whether two loops of one kernel are one variable. Those that are bound to a bare `vthread` never are.
bool is_same_thread(const For& a, const For& b);

}  // namespace tirproof::detail
