#include "ir/gpu/wmma.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail {
namespace {

using Views = std::vector<View>;
/// For each buffer of fragments, whether its loads are "col_major".
using Layouts = std::unordered_map<const BufferNode*, bool>;

constexpr std::string_view kMatrixA = "wmma.matrix_a";
constexpr std::string_view kMatrixB = "wmma.matrix_b";
constexpr std::string_view kAccumulator = "wmma.accumulator";

Expr wide(const Expr& expr) { return cast(Type::Int64, expr); }

/// A buffer, seen as a window on the storage behind it.
struct Window {
  Buffer storage;
  std::vector<Expr> origin;

  Window(const Buffer& buffer, const Views& views) : storage(buffer), origin(buffer->rank(), wide(0)) {
    for (auto view = views.rbegin(); view != views.rend(); ++view) {
      if (view->buffer != storage) continue;
      storage = view->source.buffer;
      origin.insert(origin.begin(), storage->rank() - origin.size(), wide(0));
      for (std::size_t i = 0; i < origin.size(); ++i)
        origin[i] = wide(view->source.ranges[i].min) + origin[i];
    }
  }

  /// Of the dimension that has `inner` others after it.
  Expr stride(std::size_t inner) const {
    Expr product = wide(1);
    for (std::size_t i = storage->rank() - inner; i < storage->rank(); ++i) {
      product = product * wide(storage->shape[i]);
    }
    return product;
  }

  Expr offset() const {
    Expr sum = wide(0);
    for (std::size_t i = 0; i < origin.size(); ++i) sum = sum + origin[i] * stride(origin.size() - 1 - i);
    return sum;
  }
};

/// Replaces `elem_offset` and `strides[i]` by their values in the declared, row-major shape of the buffer
/// behind `views`, which are those in scope.
Expr resolve_fields(const Expr& expr, const Views& views) {
  return rewrite(expr, [&](const Expr& node) {
    if (node.op() != Op::ElemOffset && node.op() != Op::Stride) return node;
    const Window window(node.buffer(), views);
    if (node.op() == Op::ElemOffset) return cast(node.type(), window.offset());
    return cast(node.type(), window.stride(node.buffer()->rank() - 1 - node.int_value()));
  });
}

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

/// The same tree, but for the widths of its integers.
bool same_formula(const Expr& a, const Expr& b) {
  if (a.op() == Op::Cast && is_integer(a.type()) && bits(a.type()) >= 32) return same_formula(a.arg(0), b);
  if (b.op() == Op::Cast && is_integer(b.type()) && bits(b.type()) >= 32) return same_formula(a, b.arg(0));
  if (a.op() != b.op() || a.int_value() != b.int_value() || a.buffer() != b.buffer()) return false;
  if (a.args().empty()) return a.op() != Op::Var;
  return std::ranges::equal(a.args(), b.args(), same_formula);
}

/// One matrix that a call reads or writes.
struct Operand {
  Buffer view;
  /// Set if it deviates: element (i, j) is then at `start + i * pitch + j` in the storage.
  Buffer storage;
  Expr start;
  Expr pitch;

  const Buffer& buffer() const { return storage ? storage : view; }
  std::int64_t rows() const { return view->shape[0].int_value(); }
  std::int64_t columns() const { return view->shape[1].int_value(); }

  std::vector<Expr> indices(Expr i, Expr j, bool transposed = false) const {
    if (transposed) std::swap(i, j);
    if (!storage) return {i, j};
    std::vector<Expr> result(storage->rank());
    Expr rest = start + wide(i) * pitch + wide(j);
    for (std::size_t axis = result.size() - 1; axis > 0; --axis) {
      result[axis] = floormod(rest, wide(storage->shape[axis]));
      rest = floordiv(rest, wide(storage->shape[axis]));
    }
    result[0] = rest;
    return result;
  }

  Expr load(const Expr& i, const Expr& j, bool transposed = false) const {
    return make_load(buffer(), indices(i, j, transposed));
  }
};

class Decoder {
public:
  Decoder(const Stmt& stmt, const Views& views, Layouts& layouts)
      : expr_(stmt.as<Evaluate>()->value), pos_(stmt.pos()), views_(views), layouts_(layouts) {}

  WmmaCall decode() {
    const std::size_t arity = expr_.name() == "tvm_fill_fragment" ? 6 : 8;
    require(expr_.args().size() == arity, fmt::format("it takes {} arguments", arity));
    if (expr_.name() == "tvm_mma_sync") {
      decode_mma();
    } else if (expr_.name() == "tvm_fill_fragment") {
      decode_fill();
    } else {
      decode_copy(expr_.name() == "tvm_load_matrix_sync" ? WmmaOp::Load : WmmaOp::Store);
    }
    return std::move(call_);
  }

private:
  void require(bool holds, std::string_view cause) const {
    if (!holds) throw Unsupported(fmt::format("this T.{} is not modelled: {}", expr_.name(), cause), pos_);
  }

  void deviate(std::string cause) {
    if (call_.deviation.empty()) call_.deviation = std::move(cause);
  }

  Buffer view_at(const Expr& pointer) const {
    require(pointer.op() == Op::Data, fmt::format("`{}` is no buffer's data", to_string(pointer)));
    const Buffer& view = pointer.buffer();
    require(view->rank() == 2 && view->shape[0].as_int() && view->shape[1].as_int(),
            fmt::format("{} is no matrix of constant shape", view->name));
    const Buffer storage = Window(view, views_).storage;
    require(storage == view || storage->strides.empty(), fmt::format("{} has strides", storage->name));
    require(storage->type == view->type, fmt::format("{} and {} differ in type", view->name, storage->name));
    return view;
  }

  std::string_view scope_of(const Buffer& view) const { return Window(view, views_).storage->scope; }

  Operand fragment_at(std::size_t pointer, std::size_t index) {
    Operand operand{.view = view_at(expr_.arg(pointer))};
    const Window window(operand.view, views_);
    const Expr& given = expr_.arg(index);
    require(is_integer(given.type()), "its fragment index is no integer");
    const Expr offset = make_field(Op::ElemOffset, operand.view);
    const Expr stride = make_field(Op::Stride, operand.view, 0);
    const std::int64_t rows = operand.rows(), columns = operand.columns();
    require(rows > 0 && columns > 0, "its fragment is empty");
    const std::size_t last = window.origin.size() - 1;
    if (!is_multiple(window.storage->shape[last], columns) ||
        (last >= 2 && !is_multiple(window.storage->shape[last - 1], rows))) {
      deviate(fmt::format("{} is not made of whole fragments", window.storage->name));
      return operand;
    }
    require(!same_formula(given, floordiv(offset, 256) + floordiv(floormod(offset, 256), 16)),
            "its fragment index presumes a compacted buffer");
    const Expr position = floordiv(floordiv(offset, stride), rows) * floordiv(stride, columns) +
                          floordiv(floormod(offset, stride), columns);
    const bool whole = std::ranges::equal(window.storage->shape, operand.view->shape, same_formula);
    if (!same_formula(given, position) && !(whole && given.is_int(0))) {
      deviate(fmt::format("the fragment index `{}` is not the position of {}", to_string(given),
                          operand.view->name));
    } else if (!is_multiple(window.origin[last], columns) || !is_multiple(window.origin[last - 1], rows)) {
      deviate(fmt::format("{} may start inside a fragment", operand.view->name));
    } else {
      return operand;
    }
    const Expr number = wide(resolve_fields(given, views_));
    operand.storage = window.storage;
    operand.pitch = window.stride(1);
    const Expr per_row = floordiv(operand.pitch, columns);
    operand.start = floordiv(number, per_row) * rows * operand.pitch + floormod(number, per_row) * columns;
    return operand;
  }

  Operand memory_operand() {
    const Expr& pointer = expr_.arg(5);
    require(pointer.op() == Op::Call && pointer.name() == "tvm_access_ptr" && pointer.args().size() == 5,
            "its pointer is no T.tvm_access_ptr");
    Operand operand{.view = view_at(pointer.arg(1))};
    const Buffer& view = operand.view;
    require(!scope_of(view).starts_with("wmma") && !scope_of(view).starts_with("local"),
            fmt::format("{} is in neither global nor shared memory", view->name));
    require(annotated_type(pointer.arg(0)) == view->type,
            fmt::format("its pointer has another type than {}", view->name));
    const Expr &offset = pointer.arg(2), &pitch = expr_.arg(6), stride = make_field(Op::Stride, view, 0);
    require(is_integer(offset.type()) && is_integer(pitch.type()), "its offset or stride is no integer");
    // Lowering sizes buffers and places barriers by the pointer's extent and mask.
    const std::int64_t mask = call_.op == WmmaOp::Load ? 1 : 2;
    if ((pointer.arg(4).as_int().value_or(0) & mask) == 0) deviate("the pointer's mask hides the access");
    if (!same_formula(pointer.arg(3), stride * operand.rows())) {
      deviate(
          fmt::format("the pointer's extent `{}` is not that of {}", to_string(pointer.arg(3)), view->name));
    }
    if (!same_formula(offset, make_field(Op::ElemOffset, view))) {
      deviate(fmt::format("the offset `{}` is not that of {}", to_string(offset), view->name));
    } else if (!same_formula(pitch, stride)) {
      deviate(fmt::format("the stride `{}` is not that of {}", to_string(pitch), view->name));
    } else {
      return operand;
    }
    operand.storage = Window(view, views_).storage;
    operand.start = wide(resolve_fields(offset, views_));
    operand.pitch = wide(resolve_fields(pitch, views_));
    return operand;
  }

  static std::optional<Type> annotated_type(const Expr& annotation) {
    const bool named = annotation.args().size() == 1 && annotation.arg(0).op() == Op::String;
    if (annotation.op() == Op::String) return parse_type(annotation.name());
    return named ? parse_type(annotation.arg(0).name()) : annotation.type();
  }

  /// Reads m, n and k, and checks the fragment's shape against them.
  void read_shape(const Operand& fragment) {
    require(expr_.arg(1).as_int() && expr_.arg(2).as_int() && expr_.arg(3).as_int(),
            "its shape is not constant");
    call_.m = expr_.arg(1).int_value();
    call_.n = expr_.arg(2).int_value();
    call_.k = expr_.arg(3).int_value();
    const std::string_view scope = scope_of(fragment.view);
    require(scope == kMatrixA || scope == kMatrixB || scope == kAccumulator,
            fmt::format("{} is no fragment", fragment.view->name));
    require_hardware_shape();
    require_shape(fragment, scope == kMatrixB ? call_.k : call_.m, scope == kMatrixA ? call_.k : call_.n,
                  scope != kAccumulator && call_.col_major);
  }

  void require_hardware_shape() const {
    require(call_.k == 16 && (call_.m == 8 || call_.m == 16 || call_.m == 32) && call_.n == 256 / call_.m,
            fmt::format("{}x{}x{} is not 16x16x16, 32x8x16 or 8x32x16", call_.m, call_.n, call_.k));
  }

  void require_shape(const Operand& operand, std::int64_t rows, std::int64_t columns, bool transposed) const {
    if (transposed) std::swap(rows, columns);
    require(operand.rows() == rows && operand.columns() == columns,
            fmt::format("{} should have the shape ({}, {})", operand.view->name, rows, columns));
  }

  Stmt loop(const Var& var, std::int64_t extent, Stmt body) const {
    return Stmt(For{.var = var, .extent = extent, .body = std::move(body)}, pos_);
  }

  Stmt over(const Operand& target, Stmt body) const {
    return loop(i_, target.rows(), loop(j_, target.columns(), std::move(body)));
  }

  Stmt assign(const Operand& target, Expr value) const {
    return Stmt(Store{target.buffer(), target.indices(i_, j_), std::move(value)}, pos_);
  }

  void decode_fill() {
    const Operand fragment = fragment_at(0, 4);
    read_shape(fragment);
    require(expr_.arg(5).type() >= Type::Bool && !has_load(expr_.arg(5)), "its value is no plain number");
    call_.fragment = fragment.view;
    call_.value = cast(fragment.view->type, expr_.arg(5));
    call_.loops = over(fragment, assign(fragment, call_.value));
  }

  void decode_copy(WmmaOp op) {
    call_.op = op;
    const std::string& layout = expr_.arg(7).name();
    require(expr_.arg(7).op() == Op::String && (layout == "row_major" || layout == "col_major"),
            "its layout is neither \"row_major\" nor \"col_major\"");
    call_.col_major = layout == "col_major";
    const Operand fragment = fragment_at(0, 4), memory = memory_operand();
    read_shape(fragment);
    call_.fragment = fragment.view;
    call_.memory = memory.view;
    require(fragment.view->type == memory.view->type, "it would have to convert between types");
    const bool accumulator = scope_of(fragment.view) == kAccumulator;
    require(accumulator || op == WmmaOp::Load, "only an accumulator can be stored");
    if (!accumulator) {
      const auto known = layouts_.emplace(Window(fragment.view, views_).storage.get(), call_.col_major).first;
      require(known->second == call_.col_major, "other loads of these fragments have the other layout");
    }
    const bool transposed = accumulator && call_.col_major;
    require_shape(memory, fragment.rows(), fragment.columns(), transposed);
    const Operand &to = op == WmmaOp::Load ? fragment : memory,
                  &from = op == WmmaOp::Load ? memory : fragment;
    call_.loops = over(to, assign(to, from.load(i_, j_, transposed)));
  }

  bool loaded_transposed(const Operand& operand) const {
    const auto layout = layouts_.find(Window(operand.view, views_).storage.get());
    return layout != layouts_.end() && layout->second;
  }

  void decode_mma() {
    const Operand d = fragment_at(0, 1), a = fragment_at(2, 3), b = fragment_at(4, 5), c = fragment_at(6, 7);
    require(scope_of(d.view) == kAccumulator && scope_of(a.view) == kMatrixA &&
                scope_of(b.view) == kMatrixB && scope_of(c.view) == kAccumulator,
            "its operands are not an accumulator, a matrix_a, a matrix_b and an accumulator");
    call_.op = WmmaOp::Mma;
    call_.fragment = d.view;
    call_.a = a.view;
    call_.b = b.view;
    call_.c = c.view;
    call_.a_transposed = loaded_transposed(a);
    call_.b_transposed = loaded_transposed(b);
    call_.m = d.rows();
    call_.n = d.columns();
    require_hardware_shape();
    require_shape(a, call_.m, call_.k, call_.a_transposed);
    require_shape(b, call_.k, call_.n, call_.b_transposed);
    require_shape(c, call_.m, call_.n, false);
    const Var k = make_var("wmma_k");
    const Type type = d.view->type;
    const Expr term = make_binary(Op::Mul, cast(type, a.load(i_, k, call_.a_transposed)),
                                  cast(type, b.load(k, j_, call_.b_transposed)));
    Stmt sum = loop(k, call_.k, assign(d, make_binary(Op::Add, d.load(i_, j_), term)));
    if (!equal(c.load(i_, j_), d.load(i_, j_))) sum = make_sequence({assign(d, c.load(i_, j_)), sum});
    call_.loops = over(d, sum);
  }

  const Expr& expr_;
  const SourcePos& pos_;
  const Views& views_;
  Layouts& layouts_;
  const Var i_ = make_var("wmma_i");
  const Var j_ = make_var("wmma_j");
  WmmaCall call_;
};

void find_calls(const Stmt& stmt, Views& views, std::vector<std::pair<Stmt, Views>>& found) {
  if (stmt.as<Evaluate>() && is_wmma_call(stmt.as<Evaluate>()->value)) found.emplace_back(stmt, views);
  const std::size_t outer = views.size();
  if (const auto* block = stmt.as<Block>())
    views.insert(views.end(), block->views.begin(), block->views.end());
  for (const Stmt& child : children(stmt)) find_calls(child, views, found);
  views.resize(outer);
}

}  // namespace

bool is_wmma_call(const Expr& expr) {
  if (expr.op() != Op::Call) return false;
  return expr.name() == "tvm_fill_fragment" || expr.name() == "tvm_load_matrix_sync" ||
         expr.name() == "tvm_mma_sync" || expr.name() == "tvm_store_matrix_sync";
}

WmmaCalls::WmmaCalls(const Function& function) {
  Views in_scope;
  std::vector<std::pair<Stmt, Views>> found;
  if (function.body) find_calls(function.body, in_scope, found);
  // A product needs the layouts of all loads, so products go last.
  Layouts layouts;
  for (const bool products : {false, true}) {
    for (const auto& [stmt, views] : found) {
      if ((stmt.as<Evaluate>()->value.name() == "tvm_mma_sync") != products) continue;
      calls_.emplace(stmt.node(), Decoder(stmt, views, layouts).decode());
    }
  }
}

const WmmaCall* WmmaCalls::find(const Stmt& stmt) const {
  const auto call = calls_.find(stmt.node());
  return call == calls_.end() ? nullptr : &call->second;
}

}  // namespace tirproof::detail
