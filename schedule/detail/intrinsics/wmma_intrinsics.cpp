// TVM's tensor-core intrinsics for 16x16x16 tiles, made on request.
#include <fmt/format.h>

#include <functional>

#include "ir/arith/regions.h"
#include "schedule/intrinsic.h"

namespace tirproof {
namespace {

constexpr int kSide = 16;

struct Spelled {
  std::string_view spelling;
  Type type;
};
constexpr Spelled kHalf{"f16", Type::Float16};
constexpr Spelled kByte{"s8", Type::Int8};
constexpr Spelled kSingle{"f32", Type::Float32};
constexpr Spelled kInt{"s32", Type::Int32};
constexpr std::pair<Spelled, Spelled> kProducts[] = {{kHalf, kSingle}, {kHalf, kHalf}, {kByte, kInt}};
constexpr std::pair<std::string_view, std::string_view> kMemories[] = {
    {"shared", "shared"}, {"shared_dyn", "shared.dyn"}, {"global", "global"}};

Buffer tile(std::string name, Type type, std::string_view scope, std::string_view stride) {
  return make_buffer({.name = std::move(name),
                      .type = type,
                      .shape = {kSide, kSide},
                      .scope = std::string(scope),
                      .strides = {make_var(fmt::format("{}1", stride)), make_var(fmt::format("{}0", stride))},
                      .offset_factor = kSide});
}

Expr data(const Buffer& buffer) { return make_field(Op::Data, buffer); }
Expr row_stride(const Buffer& buffer) { return make_field(Op::Stride, buffer, 0); }

// Which 16x16 fragment of its buffer a view is, counting along rows.
Expr fragment_index(const Buffer& view) {
  const Expr offset = make_field(Op::ElemOffset, view);
  const Expr row = row_stride(view);
  return floordiv(floordiv(offset, row), kSide) * floordiv(row, kSide) +
         floordiv(floormod(offset, row), kSide);
}

Expr pointer(const Buffer& view, bool written) {
  return make_call("tvm_access_ptr", Type::Handle,
                   {make_call("type_annotation", view->type, {}), data(view),
                    make_field(Op::ElemOffset, view), row_stride(view) * kSide, written ? 2 : 1});
}

// `element` gives the value stored at (i, j) of the last buffer, from the axes of `kinds`.
TensorIntrinsic make_intrinsic(std::string_view name, const std::vector<Buffer>& buffers,
                               std::string_view kinds,
                               const std::function<Expr(const std::vector<Expr>&)>& element, Expr call) {
  Block block{.name = "element"};
  std::vector<Expr> axes;
  for (std::size_t d = 0; d < kinds.size(); ++d) {
    const std::string loop(1, "ijk"[d]);
    block.axes.push_back({axes.emplace_back(make_var("v" + loop)),
                          kinds[d] == 'R' ? AxisKind::Reduce : AxisKind::Spatial,
                          {0, kSide},
                          make_var(loop)});
  }
  block.body = Stmt(Store{buffers.back(), {axes[0], axes[1]}, element(axes)});
  block = detail::with_inferred_regions(std::move(block));
  Stmt nest(block);
  for (auto axis = block.axes.rbegin(); axis != block.axes.rend(); ++axis) {
    nest = Stmt(For{.var = axis->binding, .extent = kSide, .body = nest});
  }

  Block root{.name = "root", .writes = {detail::whole_region(buffers.back())}};
  for (const Region& read : block.reads) root.reads.push_back(detail::whole_region(read.buffer));
  const auto with_body = [&](Stmt body) {
    Function function{.name = std::string(name)};
    for (const Buffer& buffer : buffers) function.params.push_back({.buffer = buffer});
    root.body = std::move(body);
    function.body = Stmt(root);
    return function;
  };
  return {std::string(name), {with_body(nest), with_body(Stmt(Evaluate{std::move(call)}))}};
}

TensorIntrinsic copy(std::string_view name, const Buffer& from, const Buffer& to, bool loads,
                     bool transposed) {
  const Buffer& fragment = loads ? to : from;
  const Buffer& memory = loads ? from : to;
  return make_intrinsic(
      name, {from, to}, "SS", [&](const std::vector<Expr>& at) { return make_load(from, at); },
      make_call(loads ? "tvm_load_matrix_sync" : "tvm_store_matrix_sync", Type::Void,
                {data(fragment), kSide, kSide, kSide, fragment_index(fragment), pointer(memory, !loads),
                 row_stride(memory), make_string(transposed ? "col_major" : "row_major")}));
}

TensorIntrinsic fill(std::string_view name, Type type) {
  const Buffer c = tile("C", type, "wmma.accumulator", "d");
  return make_intrinsic(
      name, {c}, "SS", [&](const std::vector<Expr>&) { return make_int(0, type); },
      make_call("tvm_fill_fragment", Type::Void,
                {data(c), kSide, kSide, kSide, fragment_index(c), make_float(0)}));
}

TensorIntrinsic product(std::string_view name, Type in, Type out, bool transposed) {
  const Buffer a = tile("A", in, "wmma.matrix_a", "a");
  const Buffer b = tile("B", in, "wmma.matrix_b", "b");
  const Buffer c = tile("C", out, "wmma.accumulator", "c");
  const auto element = [&](const std::vector<Expr>& at) {
    const Expr right = transposed ? make_load(b, {at[1], at[2]}) : make_load(b, {at[2], at[1]});
    return make_load(c, {at[0], at[1]}) + cast(out, make_load(a, {at[0], at[2]})) * cast(out, right);
  };
  std::vector<Expr> args;
  for (const Buffer& operand : {c, a, b, c})
    args.insert(args.end(), {data(operand), fragment_index(operand)});
  return make_intrinsic(name, {a, b, c}, "SSR", element,
                        make_call("tvm_mma_sync", Type::Void, std::move(args)));
}

std::optional<TensorIntrinsic> find_copy(std::string_view name, Spelled in, Spelled out) {
  for (const auto& [spelling, scope] : kMemories) {
    if (name == fmt::format("wmma_store_16x16x16_{}_{}", out.spelling, spelling)) {
      return copy(name, tile("A", out.type, "wmma.accumulator", "d"), tile("C", out.type, scope, "s"), false,
                  false);
    }
    for (const std::string_view operand : {"a", "b", "a_trans", "b_trans"}) {
      if (name != fmt::format("wmma_load_16x16x16_{}_{}_{}", in.spelling, operand, spelling)) continue;
      const Buffer fragment = tile("C", in.type, fmt::format("wmma.matrix_{}", operand[0]), "d");
      return copy(name, tile("A", in.type, scope, "s"), fragment, true, operand.ends_with("_trans"));
    }
  }
  return std::nullopt;
}

std::optional<TensorIntrinsic> find_wmma(std::string_view name) {
  for (const auto& [in, out] : kProducts) {
    if (name == fmt::format("wmma_fill_16x16x16_{}", out.spelling)) return fill(name, out.type);
    const std::string sync = fmt::format("wmma_sync_16x16x16_{0}{0}{1}", in.spelling, out.spelling);
    if (name == sync || name == sync + "_trans") return product(name, in.type, out.type, name != sync);
    if (auto found = find_copy(name, in, out)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const TensorIntrinsic> builtin_intrinsic(std::string_view name) {
  std::optional<TensorIntrinsic> found = find_wmma(name);
  return found ? std::make_shared<const TensorIntrinsic>(std::move(*found)) : nullptr;
}

}  // namespace tirproof
