#include "verify/annotations.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "ir/core/same_ir.h"
#include "ir/core/search.h"
#include "ir/core/visit.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/runtime.h"
#include "verify/verdict.h"

namespace tirproof::detail::proof {
namespace {

/// They choose among ways to run the same operations.
constexpr std::string_view kHarmless[] = {
    "pragma_auto_unroll_max_step",  "pragma_unroll_explicit", "pragma_unroll", "pragma_vectorize",
    "script_parsing_detect_access",
};
/// `check_lowering` says when these keep the meaning.
constexpr std::string_view kChecked[] = {"manifest_shared_memory_local_stage", "permuted_layout"};
/// Besides these, TVM acts on keys that start with `pragma_` or with the name of a dialect.
constexpr std::string_view kActedOn[] = {"buffer_allocated_addr"};
/// They add source code to the module, wherever they stand.
constexpr std::string_view kImports[] = {"pragma_import_c", "pragma_import_llvm"};

/// These decide how a function is compiled, called or launched.
constexpr std::string_view kCallingAttributes[] = {
    "Codegen",
    "Compiler",
    "calling_conv",
    "device_entry",
    "dyn_smem_bytes",
    "enable_fast_math",
    "is_entry_func",
    "is_global_func",
    "is_host_func",
    "kernel_launch_params",
    "launch_bounds_max_blocks_per_cluster",
    "launch_bounds_min_blocks_per_sm",
    "max_registers",
    "persistent_kernel",
    "required_block_size",
    "use_cooperative_launch",
    "use_dyn_shared_memory",
    "use_programtic_dependent_launch",
    "use_required_block_dimension",
};

bool is_among(std::span<const std::string_view> keys, std::string_view key) {
  return std::ranges::count(keys, key) > 0;
}

bool is_unmodelled(std::string_view key) {
  const std::string_view bare = split_key(key).name;
  if (is_among(kHarmless, bare) || is_among(kChecked, bare) || bare.starts_with("meta_schedule."))
    return false;
  return bare != key || bare.starts_with("pragma_") || is_among(kActedOn, bare);
}

bool same(Attributes a, Attributes b) {
  return same_ir({.attributes = std::move(a)}, {.attributes = std::move(b)});
}

bool mentions_fast_math(const Attribute& target) {
  const auto names_it = [](const std::string& text) {
    return text.find("fast-math") != std::string::npos || text.find("fast_math") != std::string::npos;
  };
  return (target.scalar && names_it(target.scalar.name())) || std::ranges::any_of(target.keys, names_it) ||
         std::ranges::any_of(target.items, mentions_fast_math);
}

Attributes only(const Function& function, const std::string& key) {
  const Attribute* value = find_attribute(function.attributes, key);
  return value ? Attributes{{key, *value}} : Attributes{};
}

/// The key of an attribute that TVM acts on, and that the two do not share.
std::optional<std::string> changed_attribute(const Function& before, const Function& after) {
  for (const Function* function : {&before, &after}) {
    for (const auto& [key, value] : function->attributes) {
      const bool acts =
          is_among(kCallingAttributes, split_key(key).name) || (key == "target" && mentions_fast_math(value));
      // Making a function the module's entry takes nothing from its callers.
      if (key == "is_entry_func" && only(before, key).empty()) continue;
      // BindTarget puts such a target in its place.
      if (split_key(key).name == "is_host_func" && only(after, key).empty() && is_for_cpu(after.attributes))
        continue;
      if (acts && !same(only(before, key), only(after, key))) return key;
    }
  }
  return std::nullopt;
}

/// `same_ir` passes over this, since TVM 0.20's text cannot say it.
std::vector<bool> variables_among_lets(const Function& function) {
  std::vector<bool> found;
  visit(function.body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) found.push_back(let->is_variable);
  });
  return found;
}

bool names_other_warp_size(const Attribute& target) {
  for (std::size_t i = 0; i < target.keys.size(); ++i) {
    const Attribute& item = target.items[i];
    if (target.keys[i] == "thread_warp_size" ? !item.scalar.is_int(kWarpSize) : names_other_warp_size(item))
      return true;
  }
  return false;
}

bool counts_on_other_warps(const Function& function) {
  const Attribute* target = find_attribute(function.attributes, "target");
  return target != nullptr && names_other_warp_size(*target) && any_expr(function.body, [](const Expr& node) {
           return is_warp_barrier(node) || (node.op() == Op::Load && is_shuffle_buffer(node.buffer()));
         });
}

}  // namespace

const Attribute* find_annotation(const Attributes& annotations, std::string_view key) {
  for (const auto& [own, value] : annotations) {
    if (split_key(own).name == key) return &value;
  }
  return nullptr;
}

std::string short_name(const Function& function) {
  return function.name.substr(function.name.rfind('.') + 1);
}

std::optional<std::string> symbol_of(const Function& function) {
  const Attribute* symbol = find_attribute(function.attributes, "global_symbol");
  if (symbol && symbol->scalar) return symbol->scalar.name();
  if (find_attribute(function.attributes, "private")) return std::nullopt;
  return short_name(function);
}

bool is_reference(const Function& function) {
  return find_attribute(function.attributes, "tirproof.reference") != nullptr;
}

bool is_unchanged(const Function& before, const Function& after) {
  // Functions of different names were paired on purpose.
  const bool keeps_symbol = short_name(before) != short_name(after) || symbol_of(before) == symbol_of(after);
  // A new target compiles the same text anew, so that is proved if it can be.
  const bool keeps_target = before.unmodelled || same(only(before, "target"), only(after, "target"));
  const bool keeps_barriers = !has_assumed_barriers(before) || has_assumed_barriers(after);
  return keeps_symbol && keeps_target && keeps_barriers && !is_reference(before) &&
         !changed_attribute(before, after) && same_ir(before, after, FunctionAttributes::Ignore) &&
         variables_among_lets(before) == variables_among_lets(after);
}

std::optional<std::string> unmodelled_annotation(const Function& before, const Function& after) {
  if (counts_on_other_warps(before) || counts_on_other_warps(after))
    return "it shuffles or has a warp barrier, and its target's `thread_warp_size` is not 32";
  if (const Stmt loop = after.body && is_for_cpu(after.attributes) ? own_gpu_loop(after.body) : Stmt()) {
    return reason_at(loop.pos(),
                     fmt::format("the function's `target` is a CPU, for which TVM cannot compile {}",
                                 loop.as<For>()->thread));
  }
  if (const auto key = changed_attribute(before, after); key && !is_reference(before))
    return fmt::format("the attribute `{}` changes, and TVM acts on it", *key);
  std::optional<std::string> found;
  const auto imports_of = [&](const Function& function) {
    Attributes imports;
    visit(function.body, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      const auto* block = stmt.as<Block>();
      if (!loop && !block) return;
      for (const auto& [key, value] : loop ? loop->annotations : block->annotations) {
        if (is_among(kImports, key)) {
          imports.emplace_back(key, value);
        } else if (is_unmodelled(key)) {
          found = reason_at(
              stmt.pos(), fmt::format("TVM acts on the annotation `{}`, whose effect is not modelled", key));
        }
      }
    });
    return imports;
  };
  Attributes old_imports = imports_of(before), new_imports = imports_of(after);
  if (!found && !same(std::move(old_imports), std::move(new_imports)))
    return "the source code that `pragma_import_c` or `pragma_import_llvm` adds to the module changes";
  return found;
}

}  // namespace tirproof::detail::proof
