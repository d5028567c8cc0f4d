#include "ir/gpu/runtime.h"

#include <fmt/format.h>

#include <map>

#include "ir/core/search.h"
#include "ir/gpu/launch.h"
#include "support/error.h"

namespace tirproof::detail {
namespace {

constexpr const char* kRequirement = "tirproof.requirement";
constexpr const char* kCalledKernel = "tirproof.called_kernel";
// On every architecture.
constexpr std::int64_t kMostBlocks[] = {(std::int64_t{1} << 31) - 1, 65535, 65535};
constexpr std::int64_t kMostThreads[] = {1024, 1024, 64};

std::string kind_of_target(const Attribute& target) {
  if (target.scalar) return target.scalar.name().substr(0, target.scalar.name().find(' '));
  for (std::size_t i = 0; i < target.keys.size(); ++i) {
    if (target.keys[i] == "T.target" || target.keys[i] == "kind") return kind_of_target(target.items[i]);
  }
  return "";
}

bool check_limits(const Stmt& stmt) {
  bool may_depend = false;
  if (hardware_launch(stmt) == nullptr) {
    for (const Stmt& child : children(stmt)) may_depend |= check_limits(child);
    return may_depend;
  }
  std::map<ThreadAxis, Expr> extents;
  visit(stmt, [&](const Stmt& inner) {
    if (const For* loop = hardware_launch(inner)) extents.emplace(thread_axis(*loop), loop->extent);
  });
  const auto require = [&](std::int64_t count, std::int64_t most, std::string_view what) {
    if (count > most)
      throw Unsupported(fmt::format("this launch has {} {}, and CUDA allows {}", count, what, most),
                        stmt.pos());
  };
  std::int64_t threads = 1;
  for (const auto& [axis, extent] : extents) {
    const bool is_block = axis.level == ThreadLevel::Block;
    const std::int64_t count = std::max<std::int64_t>(extent.as_int().value_or(1), 1);
    require(count, (is_block ? kMostBlocks : kMostThreads)[axis.dimension],
            fmt::format("{} along {}", is_block ? "blocks" : "threads", thread_tag(axis)));
    if (!is_block) threads *= count;
    may_depend |= !extent.as_int() && axis != kBlockX;
  }
  require(threads, kMostThreads[0], "threads in a block");
  return may_depend;
}

}  // namespace

const For* hardware_launch(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  return loop != nullptr && is_launched(*loop) && is_hardware(*loop) ? loop : nullptr;
}

std::optional<bool> is_for_cuda(const Attributes& attributes) {
  const Attribute* target = find_attribute(attributes, "target");
  return target != nullptr ? std::optional(kind_of_target(*target) == "cuda") : std::nullopt;
}

bool is_for_cpu(const Attributes& attributes) {
  const Attribute* target = find_attribute(attributes, "target");
  const std::string kind = target != nullptr ? kind_of_target(*target) : "";
  return kind == "llvm" || kind == "c";
}

Stmt as_called_kernel(const Stmt& kernel) {
  if (hardware_launch(kernel) == nullptr) return map_children(kernel, as_called_kernel);
  For launch = *kernel.as<For>();
  set_attribute(launch.annotations, kCalledKernel, {.scalar = 1});
  return kernel.with(std::move(launch));
}

Stmt own_gpu_loop(const Stmt& body) {
  if (const auto* loop = body.as<For>(); loop != nullptr && is_hardware(*loop)) {
    const Attributes& marks = loop->annotations;
    return find_attribute(marks, kCalledKernel) || find_attribute(marks, kRequirement) ? Stmt() : body;
  }
  for (const Stmt& child : children(body)) {
    if (Stmt loop = own_gpu_loop(child)) return loop;
  }
  return {};
}

Stmt make_requirement(const Expr& condition, std::string otherwise, const SourcePos& pos) {
  For launch{.var = make_var("once"),
             .extent = 1,
             .kind = LoopKind::ThreadBinding,
             .thread = thread_tag(kBlockX),
             .body = Stmt(Assume{condition}, pos)};
  set_attribute(launch.annotations, kLaunched, {.scalar = 1});
  set_attribute(launch.annotations, kRequirement, {.scalar = make_string(std::move(otherwise))});
  return Stmt(std::move(launch), pos);
}

std::string failure_of_requirement(const For& loop) {
  const Attribute* text = find_attribute(loop.annotations, kRequirement);
  return text != nullptr && text->scalar && is_launched(loop) ? text->scalar.name() : "";
}

bool check_launch_limits(const Function& function) {
  return is_for_cuda(function.attributes).value_or(true) && check_limits(function.body);
}

}  // namespace tirproof::detail
