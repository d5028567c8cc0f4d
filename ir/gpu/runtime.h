// What the runtime needs of a launch.
#pragma once

#include <optional>
#include <string>

#include "ir/core/function.h"

namespace tirproof::detail {

/// Null unless it launches a blockIdx or threadIdx axis.
const For* hardware_launch(const Stmt& stmt);

/// Whether the function's `target` is CUDA; empty if it has none.
std::optional<bool> is_for_cuda(const Attributes& attributes);
/// Whether it has a `target` of the kind `llvm` or `c`, for which TVM compiles no blockIdx or threadIdx axis.
bool is_for_cpu(const Attributes& attributes);

/// Marks the launches of a kernel that is read in the place of its call, and keeps its own target.
Stmt as_called_kernel(const Stmt& kernel);
/// The first loop that binds or launches a blockIdx or threadIdx axis, outside such kernels; or else absent.
Stmt own_gpu_loop(const Stmt& body);

/// A `T.assume` in a launch of its own, where it is proved. It is a fault if it fails, as `otherwise` says.
Stmt make_requirement(const Expr& condition, std::string otherwise, const SourcePos& pos);
/// That text, for the launch of such a statement; empty for any other loop.
std::string failure_of_requirement(const For& loop);

/// Throws Unsupported for a launch that CUDA refuses. Returns whether that may depend on the arguments.
bool check_launch_limits(const Function& function);

}  // namespace tirproof::detail
