#include "ir/gpu/thread_axis.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"

namespace tirproof::detail {
namespace {

/// In the order of `kThreadAxes`.
constexpr std::string_view kTags[] = {"blockIdx.x",  "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y",
                                      "threadIdx.z", "vthread",    "vthread.x",  "vthread.y",   "vthread.z"};
constexpr std::string_view kVirtual = kTags[kLaunchAxes];

}  // namespace

std::string thread_tag(ThreadAxis axis) {
  return std::string(kTags[std::ranges::find(kThreadAxes, axis) - kThreadAxes]);
}

ThreadAxis parse_thread_axis(std::string_view tag) {
  const auto* found = std::ranges::find(kTags, tag);
  return found == std::end(kTags) ? ThreadAxis{} : kThreadAxes[found - kTags];
}

ThreadAxis thread_axis(const For& loop) {
  if (loop.kind != LoopKind::ThreadBinding) return {};
  if (const ThreadAxis axis = parse_thread_axis(loop.thread); axis.level != ThreadLevel::None) return axis;
  if (loop.thread.starts_with(kVirtual)) return parse_thread_axis(kVirtual);
  throw Unsupported(fmt::format("the thread axis \"{}\" is not modelled", loop.thread));
}

bool is_hardware(const For& loop) {
  const ThreadLevel level = thread_level(loop);
  return level == ThreadLevel::Block || level == ThreadLevel::Thread;
}

bool is_concurrent(const For& loop) {
  return loop.kind != LoopKind::Serial && loop.kind != LoopKind::Unrolled;
}

bool binds(std::span<const For* const> loops, ThreadAxis axis) {
  return std::ranges::any_of(loops, [&](const For* loop) { return thread_axis(*loop) == axis; });
}

bool is_same_thread(const For& a, const For& b) {
  return a.kind == LoopKind::ThreadBinding && b.kind == a.kind && a.thread == b.thread &&
         a.thread != kVirtual;
}

}  // namespace tirproof::detail
