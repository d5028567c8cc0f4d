// The buffers and arguments of TVM's tensor intrinsics for 16x16x16 tiles.
#include <fmt/format.h>

#include "ir/gpu/detail/wmma.h"

namespace tirproof::detail::wmma {
namespace {

using enum StorageScope;

constexpr int kSide = 16;

struct TileProduct {
  std::string_view in_name, out_name;
  Type in, out;
};
constexpr TileProduct kProducts[] = {{"f16", "f32", Type::Float16, Type::Float32},
                                     {"f16", "f16", Type::Float16, Type::Float16},
                                     {"bf16", "f32", Type::BFloat16, Type::Float32},
                                     {"s8", "s32", Type::Int8, Type::Int32}};
constexpr std::pair<std::string_view, StorageScope> kMemories[] = {
    {"shared", Shared}, {"shared_dyn", SharedDynamic}, {"global", Global}};

Buffer tile(std::string name, Type type, StorageScope scope, std::string_view stride) {
  return make_buffer({.name = std::move(name),
                      .type = type,
                      .shape = {kSide, kSide},
                      .scope = scope_name(scope),
                      .strides = {make_var(fmt::format("{}1", stride)), make_var(fmt::format("{}0", stride))},
                      .offset_factor = kSide});
}

Expr data(const Buffer& buffer) { return make_field(Op::Data, buffer); }

TileCall copy_tile(const Buffer& from, const Buffer& to, bool column_major) {
  const bool stores = is_fragment(scope_of(from));
  const Buffer &fragment = stores ? from : to, &memory = stores ? to : from;
  const Expr stride = make_field(Op::Stride, memory, 0);
  const Expr pointer = make_call("tvm_access_ptr", Type::Handle,
                                 {make_call("type_annotation", memory->type, {}), data(memory),
                                  make_field(Op::ElemOffset, memory), stride * kSide, stores ? 2 : 1});
  return {{from, to},
          {data(fragment), kSide, kSide, kSide, fragment_index(fragment), pointer, stride,
           make_string(column_major ? "col_major" : "row_major")}};
}

}  // namespace

std::optional<TileCall> fill_tile(std::string_view variant) {
  for (const TileProduct& types : kProducts) {
    if (variant != types.out_name) continue;
    const Buffer c = tile("C", types.out, Accumulator, "d");
    return TileCall{{c}, {data(c), kSide, kSide, kSide, fragment_index(c), make_float(0)}};
  }
  return std::nullopt;
}

std::optional<TileCall> load_tile(std::string_view variant) {
  for (const TileProduct& types : kProducts) {
    for (const auto& [memory, scope] : kMemories) {
      for (const std::string_view operand : {"a", "b", "a_trans", "b_trans"}) {
        if (variant != fmt::format("{}_{}_{}", types.in_name, operand, memory)) continue;
        return copy_tile(tile("A", types.in, scope, "s"),
                         tile("C", types.in, operand[0] == 'a' ? MatrixA : MatrixB, "d"),
                         operand.ends_with("_trans"));
      }
    }
  }
  return std::nullopt;
}

std::optional<TileCall> store_tile(std::string_view variant) {
  for (const TileProduct& types : kProducts) {
    for (const auto& [memory, scope] : kMemories) {
      if (variant == fmt::format("{}_{}", types.out_name, memory))
        return copy_tile(tile("A", types.out, Accumulator, "d"), tile("C", types.out, scope, "s"), false);
    }
  }
  return std::nullopt;
}

std::optional<TileCall> multiply_tile(std::string_view variant) {
  for (const TileProduct& types : kProducts) {
    const std::string plain = fmt::format("{0}{0}{1}", types.in_name, types.out_name);
    if (variant != plain && variant != plain + "_trans") continue;
    const Buffer a = tile("A", types.in, MatrixA, "a"), b = tile("B", types.in, MatrixB, "b");
    const Buffer c = tile("C", types.out, Accumulator, "c");
    TileCall call{{a, b, c}};
    for (const Buffer& operand : {c, a, b, c})
      call.args.insert(call.args.end(), {data(operand), fragment_index(operand)});
    if (variant != plain) call.column_major = {b};
    return call;
  }
  return std::nullopt;
}

}  // namespace tirproof::detail::wmma
