// As the Metal Shading Language defines them. A SIMD-group is 32 threads, and so is a warp here.
#include "ir/gpu/detail/simdgroup.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/core/offsets.h"
#include "ir/core/search.h"
#include "ir/gpu/detail/lanes.h"
#include "ir/gpu/detail/wmma.h"

namespace tirproof::detail::simdgroup {
namespace {

constexpr int kSimdgroupSide = 8;

/// One of a buffer's matrices. They are its tiles if it is made of whole ones, and otherwise follow each
/// other.
class SimdgroupMatrix {
public:
  SimdgroupMatrix(CallDecoder& call, std::size_t pointer) : number_(call.arg(pointer + 1)) {
    const Expr& data = call.arg(pointer);
    call.require(data.op() == Op::Data && call.scope(data.buffer()) == StorageScope::Simdgroup &&
                     is_float(data.buffer()->type) && is_integer(number_.type()) && !has_load(number_),
                 fmt::format("`{}` is no matrix of floats in metal.simdgroup", to_string(data)));
    buffer_ = data.buffer();
    const Window window = call.window(buffer_);
    storage_ = window.storage;
    call.require(storage_->rank() > 0 && storage_->strides.empty() && storage_->type == buffer_->type,
                 fmt::format("{} is no plain buffer of matrices", storage_->name));
    if (storage_ == buffer_) return;
    call.require(buffer_->rank() == 2 && buffer_->shape[0].is_int(kSimdgroupSide) &&
                     buffer_->shape[1].is_int(kSimdgroupSide) &&
                     wmma::same_formula(number_, wmma::fragment_index(buffer_)),
                 fmt::format("`{}` is not the position of a view of 8 by 8", to_string(number_)));
    for (const auto* list : {&window.origin, &storage_->shape}) {
      for (const Expr& place : std::span(*list).last(2))
        is_whole_ = logical_and(is_whole_, eq(floormod(place, kSimdgroupSide), 0));
    }
  }

  const Buffer& storage() const { return storage_; }
  Type type() const { return buffer_->type; }
  /// What the call needs of its position.
  const Expr& is_whole() const { return is_whole_; }

  Expr at(const Expr& i, const Expr& j) const {
    if (storage_ != buffer_) return make_load(buffer_, {i, j});
    const auto is_tiled = [](const Expr& extent) {
      return extent.as_int() > 0 && extent.int_value() % kSimdgroupSide == 0;
    };
    const bool has_tiles =
        buffer_->rank() > 1 && std::ranges::all_of(std::span(buffer_->shape).last(2), is_tiled);
    const std::int64_t across = has_tiles ? buffer_->shape.back().int_value() / kSimdgroupSide : 1;
    const Expr row = floordiv(number_, across) * kSimdgroupSide + i;
    return element_at_offset(buffer_, (row * across + floormod(number_, across)) * kSimdgroupSide + j);
  }

private:
  Buffer buffer_, storage_;
  Expr number_;
  Expr is_whole_ = make_bool(true);
};

Stmt for_each_simdgroup_element(const CallDecoder& call, const Expr& needs, const auto& body) {
  const auto binds_lanes = [](const Stmt& stmt) {
    return stmt.as<For>() && thread_axis(*stmt.as<For>()) == kThreadX;
  };
  const auto is_bound = [](const Stmt& stmt) { return stmt.as<For>() && is_hardware(*stmt.as<For>()); };
  const auto kernel = std::ranges::find_if(call.enclosing(), is_bound);
  call.require(kernel != call.enclosing().end() && any_stmt(*kernel, binds_lanes),
               "it stands in no kernel that has a threadIdx.x");
  const Var i = make_var("simdgroup_i"), j = make_var("simdgroup_j");
  return requiring(call, needs, call.loop(i, kSimdgroupSide, call.loop(j, kSimdgroupSide, body(i, j))));
}

void require_square(const CallDecoder& call, std::size_t first) {
  call.require(call.arg(first).is_int(kSimdgroupSide) && call.arg(first + 1).is_int(kSimdgroupSide),
               "its matrix is not 8 by 8");
}

Stmt copy_matrix(CallDecoder& call, bool stores) {
  require_square(call, 4);
  const SimdgroupMatrix matrix(call, 0);
  const Expr& stride = call.arg(3);
  call.require(
      is_integer(stride.type()) && !has_load(stride) && !has_load(call.arg(2)) && call.arg(6).as_int(),
      "its address or its layout is no plain index");
  // Rows that overlap would be stored in no known order.
  const Expr are_apart = stores && stride.op() != Op::Stride ? ge(stride, kSimdgroupSide) : make_bool(true);
  return for_each_simdgroup_element(
      call, logical_and(matrix.is_whole(), are_apart), [&](const Var& i, const Var& j) {
        const Address memory =
            memory_at(call, 2, call.arg(6).is_int(0) ? i * stride + j : j * stride + i, stores);
        call.require(memory.buffer()->type == matrix.type(), "it would have to convert between types");
        return stores ? call.assign(memory.element(0), matrix.at(i, j))
                      : call.assign(matrix.at(i, j), memory.element(0));
      });
}

}  // namespace

Stmt fill(CallDecoder& call) {
  require_square(call, 3);
  const SimdgroupMatrix matrix(call, 0);
  call.require(call.arg(2).type() >= Type::Bool && !has_load(call.arg(2)), "its value is no plain number");
  return for_each_simdgroup_element(call, matrix.is_whole(), [&](const Var& i, const Var& j) {
    return call.assign(matrix.at(i, j), cast(matrix.type(), call.arg(2)));
  });
}

Stmt load(CallDecoder& call) { return copy_matrix(call, /*stores=*/false); }
Stmt store(CallDecoder& call) { return copy_matrix(call, /*stores=*/true); }

Stmt multiply(CallDecoder& call) {
  const SimdgroupMatrix d(call, 0), a(call, 2), b(call, 4), c(call, 6);
  call.require(d.storage() != a.storage() && d.storage() != b.storage(), "it stores to a factor's buffer");
  const Expr are_whole = conjunction({d.is_whole(), a.is_whole(), b.is_whole(), c.is_whole()});
  return for_each_simdgroup_element(call, are_whole, [&](const Var& i, const Var& j) {
    const Var k = make_var("simdgroup_k");
    const Expr total = d.at(i, j), term = cast(d.type(), a.at(i, k)) * cast(d.type(), b.at(k, j));
    const Stmt sum = call.loop(k, kSimdgroupSide, call.assign(total, total + term));
    return equal(c.at(i, j), total) ? sum : make_sequence({call.assign(total, c.at(i, j)), sum});
  });
}

}  // namespace tirproof::detail::simdgroup
