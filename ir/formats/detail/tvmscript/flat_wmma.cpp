// No program can see how a fragment is laid out, so any layout will do that keeps the fragments of a buffer
// apart. A matrix of whole fragments is cut into tiles, as its blocks' regions have it, and in any other
// buffer they follow each other. Memory is addressed from the pointer's offset, in the type that the pointer
// names; its extent is never used.
#include "ir/formats/detail/tvmscript/flat_wmma.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/core/offsets.h"
#include "ir/core/search.h"
#include "ir/gpu/collectives.h"
#include "ir/gpu/intrinsics.h"
#include "support/error.h"

namespace tirproof::detail::tvmscript {
namespace {

/// The product is (m x kDepth) . (kDepth x n).
constexpr std::int64_t kDepth = 16;
constexpr std::string_view kFill = "tvm_fill_fragment", kLoad = "tvm_load_matrix_sync",
                           kStore = "tvm_store_matrix_sync", kMultiply = "tvm_mma_sync";

const Expr* wmma_call(const Stmt& stmt) {
  const auto* evaluate = stmt.as<Evaluate>();
  if (evaluate == nullptr || evaluate->value.op() != Op::Call) return nullptr;
  const std::string& name = evaluate->value.name();
  return name == kFill || name == kLoad || name == kStore || name == kMultiply ? &evaluate->value : nullptr;
}

/// Whether the function has calls, and lowering will not move what their numbers address.
bool is_flat(const Stmt& body, const Views& views) {
  std::set<Buffer> allocated, moved;
  std::vector<Expr> calls;
  visit(body, [&](const Stmt& stmt) {
    if (const Expr* call = wmma_call(stmt)) calls.push_back(*call);
    if (const auto* allocate = stmt.as<Allocate>()) allocated.insert(allocate->buffer);
    const auto* block = stmt.as<Block>();
    if (block == nullptr) return;
    allocated.insert(block->allocations.begin(), block->allocations.end());
    for (const View& view : block->views) moved.insert(view.buffer);
    for (const Region& region : block->writes) {
      if (find_attribute(block->annotations, "buffer_dim_align") && region.buffer->strides.empty())
        moved.insert(region.buffer);
    }
  });
  const auto goes_by_view = [&](const Expr& node) {
    if (node.op() != Op::Data) return node.op() == Op::ElemOffset || node.op() == Op::Stride;
    return moved.contains(node.buffer()) ||
           (is_fragment(scope_of(node.buffer())) && !allocated.contains(views.storage_of(node.buffer())));
  };
  return !calls.empty() &&
         std::ranges::none_of(calls, [&](const Expr& call) { return any_node(call, goes_by_view); });
}

/// All the fragments of a buffer have one shape and layout, which are part of their type in CUDA.
struct FragmentType {
  std::int64_t m = 0, n = 0;
  bool is_column_major = false, has_layout = false;
};

/// One fragment of a call.
struct Fragment {
  Buffer buffer;
  Expr number;
  FragmentType type;

  StorageScope scope() const { return scope_of(buffer); }
  std::int64_t rows() const { return scope() == StorageScope::MatrixB ? kDepth : type.m; }
  std::int64_t columns() const { return scope() == StorageScope::MatrixA ? kDepth : type.n; }

  Expr at(Expr i, Expr j) const {
    std::int64_t height = rows(), width = columns();
    if (type.is_column_major) {
      std::swap(i, j);
      std::swap(height, width);
    }
    const std::size_t rank = buffer->rank();
    const auto tiles = [&](std::size_t from_end, std::int64_t side) {
      const std::int64_t extent = rank < 2 ? 0 : buffer->shape[rank - from_end].as_int().value_or(0);
      return extent % side == 0 ? extent / side : 0;
    };
    const std::int64_t across = tiles(1, width);
    if (across <= 0 || tiles(2, height) <= 0)
      return element_at_offset(buffer, (number * height + i) * width + j);
    const Expr row = floordiv(number, across) * height + i;
    return element_at_offset(buffer, (row * across + floormod(number, across)) * width + j);
  }
};

class FragmentExpander {
public:
  FragmentExpander(Views& views, const std::map<Buffer, FragmentAttributes>& attributes)
      : views_(views), attributes_(attributes) {}

  /// Sees every call before any is expanded, since a product does not name its shape.
  void learn_types(const Stmt& stmt) {
    const Expr* call = enter(stmt);
    if (call == nullptr || call->name() == kMultiply) return;
    const std::int64_t m = call->arg(1).as_int().value_or(0), n = call->arg(2).as_int().value_or(0);
    require(call->arg(3).is_int(kDepth) && (m == 8 || m == 16 || m == 32) && n == 256 / m,
            "whose shape is not 16x16x16, 32x8x16 or 8x32x16");
    const Buffer buffer = fragments_at(call->arg(0));
    FragmentType& type = types_.try_emplace(buffer, FragmentType{m, n}).first->second;
    const auto declared = attributes_.find(buffer);
    const FragmentAttributes stated = declared != attributes_.end() ? declared->second : FragmentAttributes{};
    require(type.m == m && (stated.shape.empty() || stated.shape == fmt::format("{}, {}, {}", m, n, kDepth)),
            fmt::format("whose shape is not that of the other fragments of {}", buffer->name));
    if (call->name() != kLoad || scope_of(buffer) == StorageScope::Accumulator) return;
    require((!type.has_layout || type.is_column_major == is_column_major(*call)) &&
                (stated.layout.empty() || stated.layout == call->arg(7).name()),
            fmt::format("whose layout is not that of the other fragments of {}", buffer->name));
    type.is_column_major = is_column_major(*call);
    type.has_layout = true;
  }

  Stmt expand(const Stmt& stmt) {
    for (const BufferAccess& access : own_accesses(stmt)) {
      if (wmma_call(stmt) && access.kind == BufferAccess::Kind::Pointer) continue;
      if (types_.contains(views_.storage_of(access.buffer)))
        throw Unsupported(fmt::format("an element of the fragments {}", access.buffer->name), stmt.pos());
    }
    if (const auto* block = stmt.as<Block>()) {
      for (const View& view : block->views) {
        if (types_.contains(view.source.buffer))
          throw Unsupported("a view of fragments that calls reach by their numbers", stmt.pos());
      }
    }
    const Expr* call = enter(stmt);
    if (call == nullptr) return stmt;
    return call->name() == kFill ? fill(*call) : call->name() == kMultiply ? multiply(*call) : copy(*call);
  }

private:
  const Expr* enter(const Stmt& stmt) {
    stmt_ = stmt;
    return wmma_call(stmt);
  }

  void require(bool holds, std::string_view cause) const {
    if (!holds) throw Unsupported(fmt::format("a T.{} {}", wmma_call(stmt_)->name(), cause), stmt_.pos());
  }

  /// The loops evaluate it again for each element.
  const Expr& index(const Expr& expr) const {
    require(is_integer(expr.type()) && !has_load(expr), "whose fragment, offset or stride is no plain index");
    return expr;
  }

  bool is_column_major(const Expr& call) const {
    const Expr& layout = call.arg(7);
    require(layout.op() == Op::String && (layout.name() == "row_major" || layout.name() == "col_major"),
            "whose layout is neither \"row_major\" nor \"col_major\"");
    return layout.name() == "col_major";
  }

  Buffer fragments_at(const Expr& pointer) const {
    require(pointer.op() == Op::Data, "whose fragment is no buffer's data");
    const Buffer& buffer = views_.storage_of(pointer.buffer());
    const StorageScope scope = scope_of(buffer);
    require(scope >= StorageScope::MatrixA && scope <= StorageScope::Accumulator &&
                buffer->type == pointer.buffer()->type && buffer->rank() > 0 && buffer->strides.empty(),
            fmt::format("on {}, which is no plain buffer of fragments,", buffer->name));
    return buffer;
  }

  Fragment fragment(const Expr& pointer, const Expr& number) const {
    const auto type = types_.find(fragments_at(pointer));
    require(type != types_.end(), "of fragments that nothing loads, stores or fills");
    return {type->first, index(number), type->second};
  }

  Stmt assign(const Expr& element, const Expr& value) const {
    return stmt_.with(Store{element.buffer(), element.args(), value});
  }

  Stmt for_each_element(const Fragment& fragment, const auto& body) const {
    const Var i = make_var("wmma_i"), j = make_var("wmma_j");
    return stmt_.with(
        For{.var = i,
            .extent = fragment.rows(),
            .annotations = {{kWarpCall, {.scalar = 1}}},
            .body = stmt_.with(For{.var = j, .extent = fragment.columns(), .body = body(i, j)})});
  }

  Stmt fill(const Expr& call) const {
    const Fragment target = fragment(call.arg(0), call.arg(4));
    require(call.arg(5).type() >= Type::Bool && !has_load(call.arg(5)), "whose value is no plain number");
    const Type type = target.buffer->type;
    // TVM fills integer fragments with a float zero, which `cast` does not fold.
    const Expr value = equal(call.arg(5), make_float(0)) ? make_int(0, type) : cast(type, call.arg(5));
    return for_each_element(target,
                            [&](const Var& i, const Var& j) { return assign(target.at(i, j), value); });
  }

  Buffer memory_at(const Expr& pointer, Type type, bool is_written) {
    require(pointer.op() == Op::Call && pointer.name() == "tvm_access_ptr" && pointer.arg(1).op() == Op::Data,
            "whose pointer is no T.tvm_access_ptr");
    require(pointer.arg(0).type() == type, "that would have to convert between types");
    // ThreadSync goes by the mask.
    require((pointer.arg(4).as_int().value_or(0) & (is_written ? 2 : 1)) != 0,
            "whose pointer's mask hides the access");
    const Buffer& buffer = pointer.arg(1).buffer();
    require(scope_of(buffer) == StorageScope::Global || is_shared(scope_of(buffer)),
            "on memory that is neither global nor shared");
    const auto is_positive = [](const Expr& stride) { return stride.as_int() > 0; };
    require(buffer->rank() > 0 && std::ranges::all_of(buffer->strides, is_positive) &&
                (buffer->strides.empty() || buffer->strides.back().is_int(1)),
            fmt::format("on {}, whose rows are not contiguous,", buffer->name));
    return buffer->type == type ? buffer : views_.flat(buffer, type);
  }

  Stmt copy(const Expr& call) {
    const bool stores = call.name() == kStore, transposes = is_column_major(call);
    const Fragment matrix = fragment(call.arg(0), call.arg(4));
    require(!stores || matrix.scope() == StorageScope::Accumulator, "of anything but an accumulator");
    const Buffer memory = memory_at(call.arg(5), matrix.buffer->type, stores);
    const Expr &offset = index(call.arg(5).arg(2)), &stride = index(call.arg(6));
    // Rows start at multiples of 16 bytes, and the first at one of 32 unless it is shorter.
    const std::int64_t per_16_bytes = 128 / bits(memory->type);
    const Expr is_aligned = logical_and(eq(floormod(offset, std::min(2 * per_16_bytes, kDepth)), 0),
                                        eq(floormod(stride, per_16_bytes), 0));
    const Stmt loops = for_each_element(matrix, [&](const Var& i, const Var& j) {
      const Expr element = element_at_offset(memory, offset + (transposes ? j * stride + i : i * stride + j));
      return stores ? assign(element, matrix.at(i, j)) : assign(matrix.at(i, j), element);
    });
    // Rows that overlap would be stored in no known order.
    const Expr are_apart = ge(stride, !stores ? 0 : transposes ? matrix.rows() : matrix.columns());
    const Expr is_valid = logical_and(is_aligned, are_apart);
    return is_valid.is_int(1) ? loops : make_sequence({stmt_.with(Assume{is_valid}), loops});
  }

  Stmt multiply(const Expr& call) const {
    const auto operand = [&](std::size_t at, StorageScope scope) {
      Fragment found = fragment(call.arg(at), call.arg(at + 1));
      require(found.scope() == scope,
              "of other than an accumulator, a matrix_a, a matrix_b and an accumulator");
      return found;
    };
    const Fragment d = operand(0, StorageScope::Accumulator), a = operand(2, StorageScope::MatrixA),
                   b = operand(4, StorageScope::MatrixB), c = operand(6, StorageScope::Accumulator);
    const bool is_in_place = equal(call.arg(0), call.arg(6)) && equal(call.arg(1), call.arg(7));
    const Type type = d.buffer->type;
    require(a.type.m == d.type.m && b.type.m == d.type.m && c.type.m == d.type.m,
            "of fragments of different shapes");
    return for_each_element(d, [&](const Var& i, const Var& j) {
      const Var k = make_var("wmma_k");
      const Expr term = make_binary(Op::Mul, cast(type, a.at(i, k)), cast(type, b.at(k, j)));
      const Stmt sum = stmt_.with(For{
          .var = k, .extent = kDepth, .body = assign(d.at(i, j), make_binary(Op::Add, d.at(i, j), term))});
      return is_in_place ? sum : make_sequence({assign(d.at(i, j), c.at(i, j)), sum});
    });
  }

  Views& views_;
  const std::map<Buffer, FragmentAttributes>& attributes_;
  std::map<Buffer, FragmentType> types_;
  Stmt stmt_;
};

}  // namespace

Stmt with_flat_wmma_expanded(const Stmt& body, Views& views,
                             const std::map<Buffer, FragmentAttributes>& attributes) {
  if (!is_flat(body, views)) {
    if (attributes.empty()) return body;
    throw Unsupported("a fragment's T.attr, where wmma calls still go by views,",
                      attributes.begin()->first->pos);
  }
  FragmentExpander expander(views, attributes);
  visit(body, [&](const Stmt& stmt) { expander.learn_types(stmt); });
  return rewrite(body, [&](const Stmt& stmt) { return expander.expand(stmt); });
}

}  // namespace tirproof::detail::tvmscript
