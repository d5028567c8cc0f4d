// One kernel on its way from loops to text, and the calls that stand in it for what the hardware does.
#pragma once

#include <array>
#include <cstdint>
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

/// What each thread runs. No loop in it is bound to the hardware: the axes are free variables.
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

// A Load among the arguments of these stands for its address, and the first argument is what is written.

/// ()
inline constexpr std::string_view kBarrier = "barrier";
/// (to, from, elements): one aligned access each.
inline constexpr std::string_view kCopyVector = "copy_vector";
/// (fragment, value, m, n)
inline constexpr std::string_view kFillFragment = "tvm_fill_fragment";
/// (fragment, matrix, m, n, is column-major); flattening appends the matrix's pitch.
inline constexpr std::string_view kLoadMatrix = "tvm_load_matrix_sync";
/// (matrix, fragment, m, n, is column-major); likewise.
inline constexpr std::string_view kStoreMatrix = "store_matrix";
/// A store keeps TVM's name and order, (fragment, matrix, ...), until its views go, since the analysis of
/// accesses knows it by them.
inline constexpr std::string_view kStoreMatrixToView = "tvm_store_matrix_sync";
/// (d, a, b, c)
inline constexpr std::string_view kMultiplyMatrices = "tvm_mma_sync";
/// Of every shared array, as wmma needs it.
inline constexpr std::int64_t kSharedAlignment = 32;
/// wmma wants the rows of a matrix a multiple of this apart.
inline constexpr std::int64_t kPitchBytes = 16;

/// A call whose name starts with this is one instruction, and is printed as it stands.
inline constexpr std::string_view kPtx = "ptx::";

// These calls have a value.

/// (lanes that take part, value, lane mask)
inline constexpr std::string_view kShuffle = "shuffle_xor";
/// (index, elements in 16 bytes): the index in a swizzled tile.
inline constexpr std::string_view kSwizzle = "swizzle";
/// (word, shift, mask, zero): float(word >> shift & mask) - zero.
inline constexpr std::string_view kBitField = "bit_field";

bool is_call(const Expr& expr, std::string_view name);
/// Whether the statement is that call and no more.
bool is_call(const Stmt& stmt, std::string_view name);
Stmt call_statement(std::string_view name, std::vector<Expr> args, const SourcePos& pos = {});
/// `instruction` is a function that preamble.cpp defines, with its template's arguments.
Stmt ptx(std::string_view instruction, std::vector<Expr> args = {}, const SourcePos& pos = {});

/// The element that a Store or one of the calls above writes, as a Load; absent for any other statement.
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
