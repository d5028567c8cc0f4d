// nvcuda::wmma hides which lane holds which element of a fragment, and so can read only plain rows. PTX says
// it for mma.sync: a 16 x 16 fragment is four 8 x 8 matrices, and lane l holds the elements 2 * (l % 4) and
// the next in row l / 4 of each. Here each lane gets its share as an array of its own. It names one row for
// ldmatrix, in whatever layout the tile has, and stores its sums as any other values. A left factor of 16
// bits has the layout of the sums. So a tile that only passes values between such fragments and the lanes
// that hold them needs no shared memory.
#include <algorithm>
#include <unordered_map>

#include "backends/cuda/detail/passes.h"
#include "backends/cuda/detail/private_tiles.h"
#include "backends/lower/accesses.h"
#include "backends/lower/passes.h"
#include "ir/core/calls.h"

namespace tirproof::detail::cuda {
namespace {

constexpr std::int64_t kFragmentSide = 16;
constexpr std::int64_t kElementsInLane = 8;

// The swizzle. A tile is stored as panels whose rows have 128 bytes, and the 16-byte pieces of row r change
// places by `piece ^ r % 8`, so that those of one column lie in different banks.
constexpr std::int64_t kPieceBytes = 16;
constexpr std::int64_t kPanelBytes = 128;
constexpr std::int64_t kSwizzlePeriod = 8 * kPanelBytes;

/// The element that many rows and columns further on.
Expr shifted(const Expr& element, const Expr& rows, const Expr& columns) {
  std::vector<Expr> indices = element.args();
  indices.end()[-2] = indices.end()[-2] + rows;
  indices.end()[-1] = indices.end()[-1] + columns;
  return with_args(element, std::move(indices));
}

bool is_accumulator(const Buffer& buffer) { return scope_of(buffer) == StorageScope::Accumulator; }

bool call_suits_mma(const Expr& call) {
  if (is_call(call, kMultiplyMatrices)) {
    const Type factor = call.arg(1).type(), sum = factor == Type::Int8 ? Type::Int32 : Type::Float32;
    return (factor == Type::Int8 || factor == Type::Float16 || factor == Type::BFloat16) &&
           call.arg(2).type() == factor && call.arg(0).type() == sum && call.arg(3).type() == sum;
  }
  if (!call.arg(2).is_int(kFragmentSide)) return false;
  if (is_call(call, kFillFragment)) return is_accumulator(call.arg(0).buffer());
  const bool by_columns = call.arg(4).is_int(1);
  if (is_call(call, kStoreMatrix)) return !by_columns;
  const Buffer& tile = call.arg(1).buffer();
  if (owner_of(tile) != Owner::Block || !element_count(tile).as_int()) return false;
  // ldmatrix transposes only 16-bit elements.
  if (scope_of(call.arg(0).buffer()) == StorageScope::MatrixB) return by_columns || bytes(tile->type) == 2;
  return !is_accumulator(call.arg(0).buffer()) && !by_columns;
}

class Distributor {
public:
  /// From the tiles in `by_element`, each lane loads its own share of a left factor.
  Distributor(const KernelCode& kernel, std::vector<Buffer> by_element)
      : lane_(floormod(kernel.threads()[0].var, kWarpSize)), by_element_(std::move(by_element)) {}

  Stmt distribute_all(const Stmt& body) {
    return rewrite(body, [&](const Stmt& stmt) { return distribute(stmt); });
  }

  /// Those that ldmatrix reads, in order of first use.
  std::vector<Buffer> tiles;

private:
  Stmt distribute(const Stmt& stmt) {
    if (const auto* allocate = stmt.as<Allocate>();
        allocate != nullptr && owner_of(allocate->buffer) == Owner::Warp)
      return stmt.with(Allocate{share_of(allocate->buffer), allocate->body});
    if (stmt.as<Evaluate>() == nullptr) return stmt;
    const Expr& call = stmt.as<Evaluate>()->value;
    pos_ = stmt.pos();
    if (is_call(call, kMultiplyMatrices)) return multiply(call);
    if (is_call(call, kFillFragment)) {
      const Var slot = make_var("slot");
      return loop(slot, kElementsInLane, LoopKind::Unrolled,
                  assign(registers(call.arg(0), slot), call.arg(1)));
    }
    if (is_call(call, kStoreMatrix)) return copy_share(call.arg(1), call.arg(0), /*stores=*/true);
    if (!is_call(call, kLoadMatrix)) return stmt;
    return load_factor(call.arg(0), call.arg(1), call.arg(4).is_int(1));
  }

  static std::vector<Expr> in_fragments(std::vector<Expr> numbers, Expr (*divide)(const Expr&, const Expr&),
                                        const Expr& last) {
    for (auto number = numbers.end() - 2; number != numbers.end(); ++number)
      *number = divide(*number, kFragmentSide);
    numbers.push_back(last);
    return numbers;
  }

  const Buffer& share_of(const Buffer& fragments) {
    Buffer& share = shares_[fragments];
    if (share) return share;
    return share = make_buffer({.name = fragments->name,
                                .type = fragments->type,
                                .shape = in_fragments(fragments->shape, ceildiv, kElementsInLane),
                                .scope = scope_name(StorageScope::Local),
                                .pos = fragments->pos});
  }

  Expr registers(const Expr& fragment, const Expr& slot) {
    return make_load(share_of(fragment.buffer()), in_fragments(fragment.args(), floordiv, slot));
  }

  Stmt assign(const Expr& to, const Expr& value) const {
    return Stmt(Store{to.buffer(), to.args(), value}, pos_);
  }

  Stmt loop(const Var& var, std::int64_t extent, LoopKind kind, Stmt body) const {
    return Stmt(For{.var = var, .extent = extent, .kind = kind, .body = std::move(body)}, pos_);
  }

  Stmt copy_share(const Expr& fragment, const Expr& matrix, bool stores) {
    const Var right = make_var("right"), lower = make_var("lower"), second = make_var("second");
    const Expr row = lower * 8 + floordiv(lane_, 4), column = right * 8 + floormod(lane_, 4) * 2 + second;
    const Expr own = registers(fragment, right * 4 + lower * 2 + second), cell = shifted(matrix, row, column);
    const Stmt pair = loop(second, 2, LoopKind::Vectorized, stores ? assign(cell, own) : assign(own, cell));
    return loop(right, 2, LoopKind::Unrolled, loop(lower, 2, LoopKind::Unrolled, pair));
  }

  /// Each 8 lanes name the rows of one matrix. mma.sync takes A's column by column, and B's with the depth
  /// first.
  Stmt load_factor(const Expr& fragment, const Expr& matrix, bool by_columns) {
    if (scope_of(fragment.buffer()) == StorageScope::MatrixA && bytes(fragment.type()) == 2 &&
        std::ranges::count(by_element_, matrix.buffer()) > 0)
      return copy_share(fragment, matrix, /*stores=*/false);
    note_tile(matrix.buffer());
    const std::int64_t count = 2 * bytes(fragment.type());
    const Expr row = count == 2   ? shifted(matrix, floormod(lane_, 16), 0)
                     : by_columns ? shifted(matrix, floordiv(lane_, 16) * 8 + floormod(lane_, 8),
                                            floormod(floordiv(lane_, 8), 2) * 8)
                                  : shifted(matrix, floormod(lane_, 16), floordiv(lane_, 16) * 8);
    const bool transposes = !by_columns && scope_of(fragment.buffer()) == StorageScope::MatrixB;
    return call_statement(kLoadRegisters, {registers(fragment, 0), row, count, make_bool(transposes)}, pos_);
  }

  /// Each mma.sync gives 8 of the 16 columns.
  Stmt multiply(const Expr& call) {
    const Var right = make_var("right"), slot = make_var("slot");
    const Expr &sums = call.arg(0), &start = call.arg(3);
    const Stmt copy = assign(registers(sums, slot), registers(start, slot));
    const std::vector operands{registers(sums, right * 4), registers(call.arg(1), 0),
                               registers(call.arg(2), right * 4)};
    return make_sequence(
        {equal(sums, start) ? Stmt() : loop(slot, kElementsInLane, LoopKind::Unrolled, copy),
         loop(right, 2, LoopKind::Unrolled, call_statement(kMultiplyRegisters, operands, pos_))});
  }

  void note_tile(const Buffer& tile) {
    if (std::ranges::count(tiles, tile) == 0) tiles.push_back(tile);
  }

  Expr lane_;
  std::vector<Buffer> by_element_;
  SourcePos pos_;
  std::unordered_map<Buffer, Buffer> shares_;
};

/// [..., row, column] becomes [..., panel, row, column in the panel].
std::pair<Buffer, Stmt> in_panels(const Buffer& tile, const Stmt& body) {
  const std::int64_t width = kPanelBytes / bytes(tile->type);
  const auto split = [&](std::vector<Expr> numbers, const Expr& last) {
    numbers.insert(numbers.end() - 2, floordiv(numbers.back(), width));
    numbers.back() = last;
    return numbers;
  };
  BufferNode node = *tile;
  node.shape = split(node.shape, width);
  node.strides.clear();
  const Buffer panels = make_buffer(std::move(node));
  return {panels, rewrite(body, [&](const Stmt& stmt) {
            const auto* allocate = stmt.as<Allocate>();
            if (allocate == nullptr || allocate->buffer != tile) return stmt;
            return stmt.with(Allocate{
                panels, lower::redirect(allocate->body, tile, panels, [&](const std::vector<Expr>& at) {
                  return split(at, floormod(at.back(), width));
                })});
          })};
}

/// Whole periods stay outside the exclusive or, where the assembler can make them the offset of an
/// instruction.
Expr swizzled(const Expr& element, const Arith& known) {
  const std::int64_t size = bytes(element.type()), period = kSwizzlePeriod / size;
  const LinearForm form = LinearForm::of(element.arg(0));
  LinearForm outer{.constant = floor_div(form.constant, period) * period},
      inner{.constant = floor_mod(form.constant, period)};
  for (const auto& term : form.terms) (term.coefficient % period == 0 ? outer : inner).terms.push_back(term);
  if (const Interval range = known.bounds(inner); range.low >= 0 && range.high < kPanelBytes / size)
    return element;
  const Type type = element.arg(0).type();
  const Expr index = cast(Type::Int32, inner.to_expr(type)), piece = kPieceBytes / size;
  const Expr row = make_pure_call("bitwise_and", {make_pure_call("shift_right", {index, 3}), piece * 7});
  return with_args(element,
                   {cast(Type::Int32, outer.to_expr(type)) + make_pure_call("bitwise_xor", {index, row})});
}

bool suits_mma(const KernelCode& kernel, const Architecture& arch) {
  bool multiplies = false, suits = arch.capability() >= 80;
  visit(kernel.body, [&](const Stmt& stmt) {
    multiplies = multiplies || is_call(stmt, kMultiplyMatrices);
    for (const std::string_view name : {kFillFragment, kLoadMatrix, kStoreMatrix, kMultiplyMatrices})
      suits = suits && (!is_call(stmt, name) || call_suits_mma(stmt.as<Evaluate>()->value));
  });
  return multiplies && suits;
}

/// Whether the tile has no padding, and rows that are a multiple of `row_bytes`.
bool has_dense_rows(const Buffer& tile, std::int64_t row_bytes) {
  const auto count = element_count(tile).as_int();
  return count && count == element_count(with_scope(tile, scope_of(tile))).as_int() &&
         tile->shape.back().int_value() * bytes(tile->type) % row_bytes == 0;
}

std::vector<Buffer> private_tiles(KernelCode kernel) {
  std::vector<Buffer> tiles = allocated_in(kernel.body);
  kernel.body = Distributor(kernel, tiles).distribute_all(kernel.body);
  std::erase_if(tiles, [&](const Buffer& tile) {
    return owner_of(tile) != Owner::Block || !with_tile_in_registers(kernel, tile);
  });
  return tiles;
}

KernelCode distribute(KernelCode kernel, const Architecture& arch) {
  if (!suits_mma(kernel, arch)) return kernel;
  const std::vector<Buffer> own = private_tiles(kernel);
  Distributor distributor(kernel, own);
  kernel.body = distributor.distribute_all(kernel.body);
  for (const Buffer& tile : own) kernel.body = with_tile_in_registers(kernel, tile).value();
  for (Buffer tile : distributor.tiles) {
    if (has_dense_rows(tile, kPanelBytes)) {
      std::tie(tile, kernel.body) = in_panels(tile, kernel.body);
    } else if (!has_dense_rows(tile, 2 * kPieceBytes) ||
               element_count(tile).int_value() * bytes(tile->type) % kPanelBytes != 0) {
      continue;
    }
    kernel.swizzled.push_back(tile);
  }
  return kernel;
}

Stmt swizzle(const Stmt& stmt, const KernelCode& kernel) {
  const auto move = [&](const Expr& node) {
    const bool applies = node.op() == Op::Load && std::ranges::count(kernel.swizzled, node.buffer()) > 0;
    return applies ? swizzled(node, kernel.known) : node;
  };
  if (const auto copy = VectorCopy::of(stmt))
    return VectorCopy{rewrite(copy->to, move), rewrite(copy->from, move), copy->lanes}.statement(stmt.pos());
  const Stmt reading = map_own_exprs(stmt, [&](const Expr& expr) { return rewrite(expr, move); });
  const auto* store = reading.as<Store>();
  if (store == nullptr) return reading;
  return stmt.with(Store{store->buffer, move(written_element(reading)).args(), store->value});
}

}  // namespace

Function distribute_fragments(const Function& function, const Architecture& arch) {
  return replace_kernels(
      function, [&](KernelCode kernel) { return close_kernel(distribute(std::move(kernel), arch)); });
}

Function swizzle_tiles(const Function& function) {
  return replace_kernels(function, [](KernelCode kernel) {
    kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) { return swizzle(stmt, kernel); });
    kernel.swizzled.clear();
    return close_kernel(kernel);
  });
}

}  // namespace tirproof::detail::cuda
