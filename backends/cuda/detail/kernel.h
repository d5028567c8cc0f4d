// The kernels of a function, and the calls of TVM's lowered form that stand in them for what the hardware
// does.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/arith/arith.h"
#include "ir/core/function.h"
#include "ir/core/search.h"
#include "ir/gpu/placement.h"

namespace tirproof::detail::cuda {

/// `KernelCode::axes` are in the order of `kThreadAxes`.
inline constexpr std::size_t kFirstThreadAxis = 3;

inline constexpr std::string_view kUnrollPragma = "pragma_auto_unroll_max_step";

/// A nest of launches, taken apart. `body` is what each thread runs.
struct KernelCode {
  std::array<VarRange, kLaunchAxes> axes;
  Stmt body;
  /// The ranges of the sizes, the host's loops and the axes.
  Arith known;
  /// The most statements that the schedule asks a loop to be unrolled to.
  std::int64_t unroll_steps = 0;
  /// The shared tiles whose pieces change places, as fragments.cpp says.
  std::vector<Buffer> swizzled;
  SourcePos pos;

  std::vector<VarRange> threads() const { return {axes.begin() + kFirstThreadAxis, axes.end()}; }
};

/// `root` is the outermost launch, and `known` what holds round it. An axis with no launch has the extent 1.
KernelCode open_kernel(const Stmt& root, const Arith& known);
/// The launches round the body.
Stmt close_kernel(const KernelCode& kernel);

/// Puts `change(kernel)` in the place of each kernel, in order.
Function replace_kernels(const Function& function, const std::function<Stmt(KernelCode)>& change);
/// Makes a pass over a function of one that gives a kernel's new body.
Function in_each_kernel(const Function& function, const std::function<Stmt(const KernelCode&)>& pass);

inline constexpr std::string_view kBarrier = "tvm_storage_sync";
/// ()
inline constexpr std::string_view kCommit = "ptx_commit_group";
/// (the groups that may still run)
inline constexpr std::string_view kWait = "ptx_wait_group";
/// (type, to, offset, from, offset, bytes)
inline constexpr std::string_view kCopyAsync = "s_tir.cp_async_raw";
/// (lanes that take part, value, lane mask, 32, 32), as the whole value of a store.
inline constexpr std::string_view kShuffle = "tvm_warp_shuffle_xor";
/// (first, 1, lanes), as both indices of a store that copies a vector by one aligned access each.
inline constexpr std::string_view kRamp = "Ramp";

// The calls on matrices get TVM's arguments from `take_pointers`. Until then they have these, so that the
// passes see their accesses: a Load stands for its address, and the first argument is what is written.

/// (fragment, value, m, n)
inline constexpr std::string_view kFillFragment = "tvm_fill_fragment";
/// (fragment, matrix, m, n, is column-major); flattening appends the matrix's pitch.
inline constexpr std::string_view kLoadMatrix = "tvm_load_matrix_sync";
/// (matrix, fragment, m, n, is column-major); likewise.
inline constexpr std::string_view kStoreMatrix = "store_matrix";
/// A store has TVM's name and order, (fragment, matrix, ...), while it has views, since the analysis of
/// accesses knows it by them, and again once it has pointers.
inline constexpr std::string_view kStoreFragment = "tvm_store_matrix_sync";
/// (d, a, b, c)
inline constexpr std::string_view kMultiplyMatrices = "tvm_mma_sync";
/// (registers, the row that this lane names, matrices, is transposed)
inline constexpr std::string_view kLoadRegisters = "ptx_legacy.ldmatrix";
/// (sums, a, b)
inline constexpr std::string_view kMultiplyRegisters = "ptx_legacy.mma";

/// The depth of every product of matrices.
inline constexpr std::int64_t kFragmentDepth = 16;
/// Of every shared array, as wmma needs it.
inline constexpr std::int64_t kSharedAlignment = 32;
/// wmma wants the rows of a matrix a multiple of this apart.
inline constexpr std::int64_t kPitchBytes = 16;
/// A thread has 255 registers of four bytes.
inline constexpr std::int64_t kRegisterBytes = 1020;

bool is_call(const Expr& expr, std::string_view name);
/// Whether the statement is that call and no more.
bool is_call(const Stmt& stmt, std::string_view name);
Stmt call_statement(std::string_view name, std::vector<Expr> args, const SourcePos& pos = {});
Stmt barrier(const SourcePos& pos = {});

Expr ramp(const Expr& first, std::int64_t lanes);

struct VectorCopy {
  /// The first elements, as Loads.
  Expr to, from;
  std::int64_t lanes = 0;

  static std::optional<VectorCopy> of(const Stmt& stmt);
  Stmt statement(const SourcePos& pos) const;
  std::int64_t size() const { return lanes * bytes(to.type()); }
};

/// The element that a Store or a call on matrices writes, as a Load; absent for any other statement.
Expr written_element(const Stmt& stmt);

bool writes(const Stmt& stmt, const Buffer& buffer);
bool mentions(const Stmt& stmt, const Buffer& buffer);

/// The buffers of the Allocates, outermost first.
std::vector<Buffer> allocated_in(const Stmt& stmt);
/// The elements that a buffer spans, padding included.
Expr element_count(const Buffer& buffer);
/// Of its shared buffers, each rounded up; empty if that depends on a symbolic size.
std::optional<std::int64_t> shared_bytes_of(const Stmt& body);

Expr trip_count(const For& loop);
Buffer with_scope(const Buffer& buffer, StorageScope scope);
/// That many copies of the buffer along a new first dimension, each with the same padding.
Buffer stacked(const Buffer& buffer, const Expr& copies);
Stmt bound_loop(const Var& var, const Expr& extent, ThreadAxis tag, Stmt body, const SourcePos& pos);
/// The body alone if the condition is absent or true.
Stmt guarded(const Expr& condition, Stmt body);

}  // namespace tirproof::detail::cuda
