// A wmma call finds its matrices by an offset, a stride and a fragment index, whose values are known only
// after lowering has laid the buffers out. So each is compared, as a formula, with the one that addresses the
// view in any layout. If all agree, the call acts on its views; if not, it deviates.
#include "ir/gpu/detail/wmma.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/core/indices.h"
#include "ir/core/visit.h"

namespace tirproof::detail::wmma {
namespace {

using enum StorageScope;

/// The product is (m x kDepth) . (kDepth x n).
constexpr std::int64_t kDepth = 16;

bool is_multiple(const Expr& expr, std::int64_t factor) {
  switch (expr.op()) {
  case Op::Int: return expr.int_value() % factor == 0;
  case Op::Cast: return is_integer(expr.arg(0).type()) && is_multiple(expr.arg(0), factor);
  case Op::Mul: return is_multiple(expr.arg(0), factor) || is_multiple(expr.arg(1), factor);
  case Op::Add:
  case Op::Sub: return is_multiple(expr.arg(0), factor) && is_multiple(expr.arg(1), factor);
  default: return false;
  }
}

/// One matrix that a call reads or writes.
struct Matrix {
  Buffer view;
  /// Set if it deviates: element (i, j) is then at `start + i * pitch + j` in the storage.
  Buffer storage;
  Expr start;
  Expr pitch;

  std::int64_t rows() const { return view->shape[0].int_value(); }
  std::int64_t columns() const { return view->shape[1].int_value(); }

  Expr at(Expr i, Expr j, bool transposed = false) const {
    if (transposed) std::swap(i, j);
    if (!storage) return make_load(view, {i, j});
    std::vector<Expr> indices(storage->rank());
    Expr rest = start + wide(i) * pitch + wide(j);
    for (std::size_t axis = indices.size() - 1; axis > 0; --axis) {
      indices[axis] = floormod(rest, wide(storage->shape[axis]));
      rest = floordiv(rest, wide(storage->shape[axis]));
    }
    indices[0] = rest;
    return make_load(storage, std::move(indices));
  }
};

Matrix fragment_at(CallDecoder& call, std::size_t pointer, std::size_t index) {
  Matrix matrix{.view = call.view_at(call.arg(pointer), 2)};
  const auto [storage, origin] = call.window(matrix.view);
  const Expr& given = call.arg(index);
  call.require(is_integer(given.type()), "its fragment index is no integer");
  const std::int64_t rows = matrix.rows(), columns = matrix.columns();
  call.require(rows > 0 && columns > 0, "its fragment is empty");
  call.require(storage == matrix.view || storage->strides.empty(),
               fmt::format("{} has strides", storage->name));
  const std::size_t last = origin.size() - 1;
  if (!is_multiple(storage->shape[last], columns) ||
      (last >= 2 && !is_multiple(storage->shape[last - 1], rows))) {
    call.deviate(fmt::format("{} is not made of whole fragments", storage->name));
    return matrix;
  }
  const Expr offset = make_field(Op::ElemOffset, matrix.view);
  call.require(!same_formula(given, floordiv(offset, 256) + floordiv(floormod(offset, 256), 16)),
               "its fragment index presumes a compacted buffer");
  const bool whole = std::ranges::equal(storage->shape, matrix.view->shape, same_formula);
  if (!same_formula(given, fragment_index(matrix.view)) && !(whole && given.is_int(0))) {
    call.deviate(fmt::format("the fragment index `{}` is not the position of {}", to_string(given),
                             matrix.view->name));
  } else if (!is_multiple(origin[last], columns) || !is_multiple(origin[last - 1], rows)) {
    call.deviate(fmt::format("{} may start inside a fragment", matrix.view->name));
  } else {
    return matrix;
  }
  const Expr number = call.resolve_fields(given), pitch = compact_stride(storage, last - 1);
  const Expr per_row = floordiv(pitch, columns);
  return {matrix.view, storage,
          floordiv(number, per_row) * rows * pitch + floormod(number, per_row) * columns, pitch};
}

std::optional<Type> annotated_type(const Expr& annotation) {
  const bool named = annotation.args().size() == 1 && annotation.arg(0).op() == Op::String;
  if (annotation.op() == Op::String) return parse_type(annotation.name());
  return named ? parse_type(annotation.arg(0).name()) : annotation.type();
}

Matrix memory_of(CallDecoder& call, bool written) {
  const Expr& pointer = call.arg(5);
  call.require(pointer.op() == Op::Call && pointer.name() == "tvm_access_ptr" && pointer.args().size() == 5,
               "its pointer is no T.tvm_access_ptr");
  const Matrix matrix{.view = call.view_at(pointer.arg(1), 2)};
  const Buffer& view = matrix.view;
  call.require(!is_fragment(call.scope(view)) && call.scope(view) != Local && call.scope(view) != Warp,
               fmt::format("{} is in neither global nor shared memory", view->name));
  call.require(annotated_type(pointer.arg(0)) == view->type,
               fmt::format("its pointer has another type than {}", view->name));
  const Expr &offset = pointer.arg(2), &pitch = call.arg(6), stride = make_field(Op::Stride, view, 0);
  call.require(is_integer(offset.type()) && is_integer(pitch.type()), "its offset or stride is no integer");
  // Lowering sizes buffers and places barriers by the pointer's extent and mask.
  if ((pointer.arg(4).as_int().value_or(0) & (written ? 2 : 1)) == 0)
    call.deviate("the pointer's mask hides the access");
  if (!same_formula(pointer.arg(3), stride * matrix.rows())) {
    call.deviate(
        fmt::format("the pointer's extent `{}` is not that of {}", to_string(pointer.arg(3)), view->name));
  }
  if (!same_formula(offset, make_field(Op::ElemOffset, view))) {
    call.deviate(fmt::format("the offset `{}` is not that of {}", to_string(offset), view->name));
  } else if (!same_formula(pitch, stride)) {
    call.deviate(fmt::format("the stride `{}` is not that of {}", to_string(pitch), view->name));
  } else {
    return matrix;
  }
  const Buffer storage = call.window(view).storage;
  call.require(storage == view || storage->strides.empty(), fmt::format("{} has strides", storage->name));
  return {view, storage, call.resolve_fields(offset), call.resolve_fields(pitch)};
}

void require_hardware_shape(const CallDecoder& call, std::int64_t m, std::int64_t n, std::int64_t k) {
  call.require(k == kDepth && (m == 8 || m == 16 || m == 32) && n == 256 / m,
               fmt::format("{}x{}x{} is not 16x16x16, 32x8x16 or 8x32x16", m, n, k));
}

void require_shape(const CallDecoder& call, const Matrix& matrix, std::int64_t rows, std::int64_t columns,
                   bool transposed) {
  if (transposed) std::swap(rows, columns);
  call.require(matrix.rows() == rows && matrix.columns() == columns,
               fmt::format("{} should have the shape ({}, {})", matrix.view->name, rows, columns));
}

/// Checks the fragment against the arguments m, n and k, and passes on the first two.
void read_shape(CallDecoder& call, const Matrix& fragment, bool column_major) {
  call.require(call.arg(1).as_int() && call.arg(2).as_int() && call.arg(3).as_int(),
               "its shape is not constant");
  const std::int64_t m = call.arg(1).int_value(), n = call.arg(2).int_value();
  const StorageScope scope = call.scope(fragment.view);
  call.require(scope >= MatrixA && scope <= Accumulator,
               fmt::format("{} is no fragment", fragment.view->name));
  require_hardware_shape(call, m, n, call.arg(3).int_value());
  require_shape(call, fragment, scope == MatrixB ? kDepth : m, scope == MatrixA ? kDepth : n,
                scope != Accumulator && column_major);
  call.pass({m, n});
}

Stmt for_each_element(const CallDecoder& call, const Matrix& matrix, const auto& body) {
  const Var i = make_var("wmma_i"), j = make_var("wmma_j");
  return call.loop(i, matrix.rows(), call.loop(j, matrix.columns(), body(i, j)));
}

Stmt copy(CallDecoder& call, bool stores) {
  const std::string& layout = call.arg(7).name();
  call.require(call.arg(7).op() == Op::String && (layout == "row_major" || layout == "col_major"),
               "its layout is neither \"row_major\" nor \"col_major\"");
  const bool column_major = layout == "col_major";
  const Matrix fragment = fragment_at(call, 0, 4), memory = memory_of(call, stores);
  read_shape(call, fragment, column_major);
  call.pass({make_bool(column_major)});
  call.require(fragment.view->type == memory.view->type, "it would have to convert between types");
  const bool accumulator = call.scope(fragment.view) == Accumulator;
  call.require(accumulator || !stores, "only an accumulator can be stored");
  if (!accumulator) {
    const auto known = call.layouts().emplace(call.window(fragment.view).storage, column_major).first;
    call.require(known->second == column_major, "other loads of these fragments have the other layout");
  }
  const bool transposed = accumulator && column_major;
  require_shape(call, memory, fragment.rows(), fragment.columns(), transposed);
  const Matrix &to = stores ? memory : fragment, &from = stores ? fragment : memory;
  return for_each_element(call, to, [&](const Var& i, const Var& j) {
    return call.assign(to.at(i, j), from.at(i, j, transposed));
  });
}

}  // namespace

bool same_formula(const Expr& a, const Expr& b) {
  if (a.op() == Op::Cast && is_integer(a.type()) && bits(a.type()) >= 32) return same_formula(a.arg(0), b);
  if (b.op() == Op::Cast && is_integer(b.type()) && bits(b.type()) >= 32) return same_formula(a, b.arg(0));
  if (a.op() != b.op() || a.int_value() != b.int_value() || a.buffer() != b.buffer()) return false;
  if (a.args().empty()) return a.op() != Op::Var;
  return std::ranges::equal(a.args(), b.args(), same_formula);
}

Expr fragment_index(const Buffer& view) {
  const Expr offset = make_field(Op::ElemOffset, view), stride = make_field(Op::Stride, view, 0);
  const std::int64_t rows = view->shape[0].int_value(), columns = view->shape[1].int_value();
  return floordiv(floordiv(offset, stride), rows) * floordiv(stride, columns) +
         floordiv(floormod(offset, stride), columns);
}

Stmt fill(CallDecoder& call) {
  const Matrix fragment = fragment_at(call, 0, 4);
  call.require(call.arg(5).type() >= Type::Bool && !has_load(call.arg(5)), "its value is no plain number");
  const Type type = fragment.view->type;
  // TVM fills integer fragments with a float zero, which `cast` does not fold.
  const Expr value = equal(call.arg(5), make_float(0)) ? make_int(0, type) : cast(type, call.arg(5));
  call.pass({value});
  read_shape(call, fragment, false);
  return for_each_element(call, fragment,
                          [&](const Var& i, const Var& j) { return call.assign(fragment.at(i, j), value); });
}

Stmt load(CallDecoder& call) { return copy(call, /*stores=*/false); }
Stmt store(CallDecoder& call) { return copy(call, /*stores=*/true); }

Stmt multiply(CallDecoder& call) {
  const Matrix d = fragment_at(call, 0, 1), a = fragment_at(call, 2, 3), b = fragment_at(call, 4, 5),
               c = fragment_at(call, 6, 7);
  call.require(call.scope(d.view) == Accumulator && call.scope(a.view) == MatrixA &&
                   call.scope(b.view) == MatrixB && call.scope(c.view) == Accumulator,
               "its operands are not an accumulator, a matrix_a, a matrix_b and an accumulator");
  const bool a_transposed = call.layouts()[call.window(a.view).storage];
  const bool b_transposed = call.layouts()[call.window(b.view).storage];
  require_hardware_shape(call, d.rows(), d.columns(), kDepth);
  require_shape(call, a, d.rows(), kDepth, a_transposed);
  require_shape(call, b, kDepth, d.columns(), b_transposed);
  require_shape(call, c, d.rows(), d.columns(), false);
  return for_each_element(call, d, [&](const Var& i, const Var& j) {
    const Var k = make_var("wmma_k");
    const Type type = d.view->type;
    const Expr term =
        make_binary(Op::Mul, cast(type, a.at(i, k, a_transposed)), cast(type, b.at(k, j, b_transposed)));
    const Stmt sum = call.loop(k, kDepth, call.assign(d.at(i, j), make_binary(Op::Add, d.at(i, j), term)));
    return equal(c.at(i, j), d.at(i, j)) ? sum : make_sequence({call.assign(d.at(i, j), c.at(i, j)), sum});
  });
}

}  // namespace tirproof::detail::wmma
