// A description says only where `tensorize` may put the implementation. Proofs rest on the instructions: the
// loads and the products of mma.sync describe B in a layout that neither has, and are right only together.
#include "schedule/detail/intrinsics/standard.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "ir/formats/evaluator/evaluator.h"
#include "ir/formats/evaluator/operators.h"
#include "ir/formats/tvmscript.h"

namespace tirproof::detail::sched {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;

constexpr Spelling kF16{"f16", "float16"}, kF32{"f32", "float32"}, kI8{"i8", "int8"}, kI32{"i32", "int32"},
    kE4M3{"e4m3", "float8_e4m3fn"}, kE5M2{"e5m2", "float8_e5m2"}, kBF16{"bf16", "bfloat16"};
constexpr Spelling kMemories[] = {{"global", "global"}, {"shared", "shared"}, {"shared_dyn", "shared.dyn"}};
constexpr std::string_view kEachLane = "for lane in T.thread_binding(32, thread='threadIdx.x'):\n        ";

/// In TVMScript. The description's loops are `i`, `j` and `k`.
struct Definition {
  std::string name;
  std::vector<std::string> params;
  std::vector<int> extents;
  std::string store, implementation;
};
using Definitions = std::vector<Definition>;

std::string dense(char name, std::string_view shape, std::string_view type,
                  std::string_view scope = "global") {
  return fmt::format("{}: T.Buffer(({}), '{}', scope='{}', offset_factor=1)", name, shape, type, scope);
}

std::string strided(char name, int rows, int columns, std::string_view type, std::string_view scope) {
  return fmt::format(
      "{0}: T.Buffer(({1}, {2}), '{3}', scope='{4}', strides=('{0}1', '{0}0'), offset_factor=1)", name, rows,
      columns, type, scope);
}

std::string product(std::string_view sum, std::string_view type, std::string_view a, std::string_view b) {
  return fmt::format("C[{0}] = C[{0}] + T.cast(A[{2}], '{1}') * T.cast(B[{3}], '{1}')", sum, type, a, b);
}

/// The lane and the slot of an element, where a register holds `packed` neighbours of a row.
std::vector<Expr> by_rows(const Expr& row, const Expr& column, int packed) {
  return {floormod(row, 8) * 4 + floordiv(floormod(column, packed * 4), packed),
          floordiv(column, packed * 4) * (packed * 2) + floordiv(row, 8) * packed + floormod(column, packed)};
}

/// The same, where it holds four neighbours of a column.
std::vector<Expr> by_columns(const Expr& row, const Expr& column) {
  return {floormod(column, 8) * 4 + floordiv(floormod(row, 16), 4),
          floordiv(column, 8) * 8 + floordiv(row, 16) * 4 + floormod(row, 4)};
}

/// `packed` is 0 for `by_columns`.
std::string in_warp(const char* row, const char* column, int packed) {
  const Var i = make_var(row), j = make_var(column);
  const std::vector<Expr> place = packed == 0 ? by_columns(i, j) : by_rows(i, j, packed);
  return fmt::format("{}, {}", to_string(place[0]), to_string(place[1]));
}

void add_ldmatrix(Definitions& all, Spelling type, bool is_b, bool is_transposed) {
  const int packed = type == kF16 ? 2 : 4, depth = packed * 8;
  const bool is_tall = is_b != is_transposed, gathers = is_tall && packed == 4;
  if (gathers && !is_b) return;
  const int rows = is_tall ? depth : 16, columns = is_tall ? 16 : depth;
  const std::string row =
      gathers ? "A.strides[0]"
      : is_transposed
          ? fmt::format("A.strides[0] * (lane // 16 * 8 + lane % 8) + lane % 16 // 8 * {}", depth / 2)
          : fmt::format("A.strides[0] * (lane % 16) + lane // 16 * {}", depth / 2);
  for (const auto& [suffix, scope] : {Spelling{"", "shared"}, Spelling{"_dyn", "shared.dyn"}}) {
    all.push_back(
        {fmt::format("mma_ldmatrix_{}_{}{}{}", type.first, is_b ? 'b' : 'a', is_transposed ? "_trans" : "",
                     suffix),
         {dense('C', fmt::format("32, {}", depth / 2), type.second, "warp"),
          strided('A', rows, columns, type.second, scope)},
         {rows, columns},
         fmt::format("C[{}] = A[i, j]", in_warp("i", "j", gathers ? 0 : packed)),
         fmt::format(
             "{}T.ptx_legacy.ldmatrix('{}', T.bool({}), 4, '.b16', C.data, C.elem_offset + lane * {}, "
             "A.access_ptr('r'), {})",
             kEachLane, type.second, is_tall ? "True" : "False", depth / 2, row)});
  }
}

// One instruction makes 8 columns.
void add_mma(Definitions& all, Spelling in, Spelling out, bool a_transposed, bool b_transposed) {
  const int packed = in == kF16 ? 2 : 4, slots = packed * 4;
  if (a_transposed && packed == 4) return;
  const auto half = [&](int number) {
    const std::string_view type = in == kE4M3 || in == kE5M2 ? in.first : in.second;
    return fmt::format(
        "T.ptx_legacy.mma('{2}', 'm16n8k{0}', 'row', 'col', '{1}', '{1}', '{2}', A.data, A.elem_offset + "
        "lane * {3}, "
        "B.data, B.elem_offset + lane * {3} + {4}, C.data, C.elem_offset + lane * 8 + {5}, T.bool(False))",
        slots * 2, type, out.second, slots, number * slots / 2, number * 4);
  };
  const std::string shape = fmt::format("32, {}", slots);
  all.push_back(
      {fmt::format("mma_{0}{0}{1}{2}{3}", in.first, out.first, a_transposed ? "_trans_a" : "",
                   b_transposed ? "_trans_b" : ""),
       {dense('A', shape, in.second, "warp"), dense('B', shape, in.second, "warp"),
        dense('C', "32, 8", out.second, "warp")},
       {16, 16, slots * 2},
       product(in_warp("i", "j", 2), out.second,
               a_transposed ? in_warp("k", "i", packed) : in_warp("i", "k", packed),
               b_transposed ? in_warp("j", "k", packed) : in_warp("k", "j", packed == 4 ? 0 : packed)),
       fmt::format("{}{}\n        {}", kEachLane, half(0), half(1))});
}

void add_accumulator(Definitions& all, Spelling type) {
  const std::string registers = dense('A', "32, 8", type.second, "warp"), element = in_warp("i", "j", 2);
  all.push_back(
      {fmt::format("mma_fill_16x16_{}", type.first),
       {registers},
       {16, 16},
       fmt::format("A[{}] = T.{}(0)", element, type.second),
       fmt::format("{}T.cuda.mma_fill_legacy('{}', 8, A.data, A.elem_offset)", kEachLane, type.second)});
  for (const auto& [memory, scope] : kMemories) {
    Definition store{
        fmt::format("mma_store_16x16_{}_{}_", type.first, memory),
        {registers, strided('C', 16, 16, type.second, scope)},
        {16, 16},
        fmt::format("C[i, j] = A[{}]", element),
        fmt::format(
            "{}T.cuda.mma_store_legacy('{}', 16, 16, C.access_ptr('w'), A.data, A.elem_offset, C.strides[0])",
            kEachLane, type.second)};
    all.push_back(store);
    store.name += "simple_";
    store.implementation = fmt::format(
        "{}for slot in range(8):\n            C[slot % 4 // 2 * 8 + lane // 4, "
        "slot // 4 * 8 + lane % 4 * 2 + slot % 2] = A[lane, slot]",
        kEachLane);
    all.push_back(std::move(store));
  }
}

void add_m16n8k8(Definitions& all) {
  const auto offset = [](char name, char matrix) {
    const std::string i = fmt::format("{0}.elem_offset // {0}.strides[0]", name),
                      j = fmt::format("{0}.elem_offset % {0}.strides[0]", name);
    if (matrix == 'A')
      return fmt::format("({0} // 32 * ({2}.strides[0] // 8) + {1} // 8) * 8 + {0} % 32 // 16 * 4", i, j,
                         name);
    if (matrix == 'B')
      return fmt::format("({0} // 8 * ({2}.strides[0] // 32) + {1} // 32) * 8 + {1} % 32 // 8 * 2", i, j,
                         name);
    return fmt::format("({0} // 8 // 2 * 2 * ({2}.strides[0] // 8) + {0} // 8 % 2 + {1} // 8 * 2) * 2", i, j,
                       name);
  };
  for (const char matrix : {'A', 'B'}) {
    const int rows = matrix == 'A' ? 32 : 8, columns = 256 / rows;
    all.push_back(
        {fmt::format("mma_load_m16n8k8_f16_{}_shared_dyn", matrix),
         {strided('A', rows, columns, "float16", "shared.dyn"),
          strided('C', rows, columns, "float16", fmt::format("m16n8k8.matrix{}", matrix))},
         {rows, columns},
         "C[i, j] = A[i, j]",
         fmt::format(
             "{}T.ptx_legacy.ldmatrix('float16', T.bool({}), 4, '.b16', C.data, {}, A.access_ptr('r'), {})",
             kEachLane, matrix == 'A' ? "False" : "True", offset('C', matrix),
             matrix == 'A' ? "lane * A.strides[0]" : "lane % 8 * A.strides[0] + lane // 8 * 8")});
  }
  for (const auto& [name, type] : {kF16, kF32}) {
    const std::string sum = strided('C', 16, 8, type, "m16n8k8.matrixC");
    all.push_back(
        {fmt::format("mma_init_m16n8k8_{}", name),
         {sum},
         {16, 8},
         fmt::format("C[i, j] = T.{}(0)", type),
         fmt::format("{}for half, e in T.grid(2, 2):\n            C[half * 8 + lane // 4, lane % 4 * 2 "
                     "+ e] = T.{}(0)",
                     kEachLane, type)});
    all.push_back(
        {fmt::format("mma_sync_m16n8k8_f16f16{}", name),
         {strided('A', 16, 8, "float16", "m16n8k8.matrixA"), strided('B', 8, 8, "float16", "m16n8k8.matrixB"),
          sum},
         {16, 8, 8},
         product("i, j", type, "i, k", "k, j"),
         fmt::format("T.ptx_legacy.mma('{0}', 'm16n8k8', 'row', 'col', 'float16', 'float16', '{0}', "
                     "A.data, {1}, B.data, {2}, C.data, {3}, T.bool(False))",
                     type, offset('A', 'A'), offset('B', 'B'), offset('C', 'C'))});
  }
}

void add_simdgroup(Definitions& all, Spelling type) {
  const auto matrix = [&](char name, std::string_view scope = "metal.simdgroup") {
    return strided(name, 8, 8, type.second, scope);
  };
  const auto operand = [](char name) {
    return fmt::format(
        "{0}.data, {0}.elem_offset // {0}.strides[0] // 8 * ({0}.strides[0] // 8) + {0}.elem_offset % "
        "{0}.strides[0] // 8",
        name);
  };
  for (const char* verb : {"make_filled", "fill"}) {
    all.push_back(
        {fmt::format("simdgroup_{}_8x8x8_{}", verb, type.first),
         {matrix('C')},
         {8, 8},
         fmt::format("C[i, j] = T.{}(0)", type.second),
         fmt::format("T.metal.make_filled_simdgroup_matrix({}, T.float32(0), 8, 8)", operand('C'))});
  }
  for (const char* scope : {"global", "shared"}) {
    for (const bool is_transposed : {false, true}) {
      all.push_back(
          {fmt::format("simdgroup_load_8x8x8_{}_{}{}", type.first, scope, is_transposed ? "_trans" : ""),
           {matrix('A', scope), matrix('C')},
           {8, 8},
           is_transposed ? "C[j, i] = A[i, j]" : "C[i, j] = A[i, j]",
           fmt::format("T.metal.simdgroup_load({}, A.access_ptr('r'), A.strides[0], 8, 8, T.bool({}))",
                       operand('C'), is_transposed ? "True" : "False")});
    }
    all.push_back(
        {fmt::format("simdgroup_store_8x8x8_{}_{}", type.first, scope),
         {matrix('A'), matrix('C', scope)},
         {8, 8},
         "C[i, j] = A[i, j]",
         fmt::format("T.metal.simdgroup_store({}, C.access_ptr('w'), C.strides[0], 8, 8, T.bool(False))",
                     operand('A'))});
  }
  all.push_back({fmt::format("simdgroup_multiply_accumulate_8x8x8_{}", type.first),
                 {matrix('A'), matrix('B'), matrix('C')},
                 {8, 8, 8},
                 product("i, j", type.second, "i, k", "k, j"),
                 fmt::format("T.metal.simdgroup_multiply_accumulate({0}, {1}, {2}, {0})", operand('C'),
                             operand('A'), operand('B'))});
}

void add_dot_products(Definitions& all) {
  const auto add = [&](const char* name, int lanes, std::array<const char*, 3> types,
                       std::string_view formula) {
    const std::string call =
        fmt::format(fmt::runtime(formula), fmt::arg("c", fmt::format("C[0:{}]", lanes)),
                    fmt::arg("b", fmt::format("B[0, 0:{}]", lanes * 4)),
                    fmt::arg("a", fmt::format("T.Broadcast(T.reinterpret('int32', A[0:4]), {})", lanes)),
                    fmt::arg("call", fmt::format("T.call_llvm_pure_intrin('{}x{}'", types[2], lanes)));
    all.push_back(
        {name,
         {dense('A', "4,", types[0]),
          fmt::format("B: T.Buffer(({}, 4), '{}', strides=(4, 1), offset_factor=1)", lanes, types[1]),
          dense('C', fmt::format("{},", lanes), types[2])},
         {lanes, 4},
         product("i", types[2], "j", "i, j"),
         fmt::format("C[0:{}] = {}", lanes, call)});
  };
  add("dot_16x4_vnni", 16, {"uint8", "int8", "int32"},
      "{call}, 'llvm.x86.avx512.vpdpbusd.512', {c}, {a}, {b})");
  add("dot_16x4_avx512", 16, {"uint8", "int8", "int32"},
      "{c} + {call}, 'llvm.x86.avx512.pmaddw.d.512', T.call_llvm_pure_intrin('int16x32', "
      "'llvm.x86.avx512.pmaddubs.w.512', {a}, {b}), T.int16x32(1))");
  constexpr std::string_view kUdot = "{call}, 'llvm.aarch64.neon.udot.v4i32.v16i8', {c}, {a}, {b})";
  add("dot_4x4_i8i8s32_sdot", 4, {"int8", "int8", "int32"},
      "{call}, 'llvm.aarch64.neon.sdot.v4i32.v16i8', {c}, {a}, {b})");
  add("dot_4x4_u8u8u32_udot", 4, {"uint8", "uint8", "uint32"}, kUdot);
  add("dot_4x4_u8u8i32_hdot", 4, {"uint8", "uint8", "int32"}, kUdot);
  for (const std::string_view signs : {"sss", "uss", "sus", "uuu"}) {
    const auto type = [&](std::size_t i) {
      return fmt::format("{}int{}", signs[i] == 'u' ? "u" : "", i < 2 ? 8 : 32);
    };
    all.push_back({fmt::format("dp4a_{}8{}8{}32", signs[0], signs[1], signs[2]),
                   {dense('A', "4,", type(0), "shared"), dense('B', "4,", type(1), "shared"),
                    dense('C', "1,", type(2), "local")},
                   {4},
                   product("0", type(2), "i", "i"),
                   fmt::format("C[0] = T.call_pure_extern('{}', '__dp4a', A[0:4], B[0:4], C[0])", type(2))});
  }
}

Definitions definitions() {
  Definitions all;
  for (const bool first : {false, true}) {
    for (const bool second : {false, true}) {
      for (const Spelling type : {kF16, kI8, kE4M3, kE5M2}) {
        add_ldmatrix(all, type, first, second);
        add_mma(all, type, type == kI8 ? kI32 : kF32, first, second);
      }
      add_mma(all, kF16, kF16, first, second);
    }
  }
  for (const Spelling type : {kF16, kF32, kI32}) add_accumulator(all, type);
  for (const Spelling type : {kF16, kF32, kBF16}) add_simdgroup(all, type);
  add_m16n8k8(all);
  add_dot_products(all);
  return all;
}

}  // namespace

std::optional<StandardIntrinsic> standard_intrinsic(std::string_view name) {
  const Definitions all = definitions();
  const auto found = std::ranges::find(all, name, &Definition::name);
  if (found == all.end()) return std::nullopt;
  const std::string text = fmt::format(
      "from tvm.script import tirx as T\n@T.prim_func(s_tir=True)\ndef main({}):\n"
      "    for {} in T.grid({}):\n        {}\n    {}\n",
      fmt::join(found->params, ", "),
      fmt::join(std::string_view("ijk").substr(0, found->extents.size()), ", "),
      fmt::join(found->extents, ", "), found->store, found->implementation);
  const Function function = read_tvmscript(source_from_text(text, fmt::format("<{}>", name))).function();
  const std::vector<Stmt> items = items_of(function.root().body);
  StandardIntrinsic intrinsic{.description = items[0],
                              .implementation = make_sequence({items.begin() + 1, items.end()})};
  for (const Param& param : function.params) intrinsic.buffers.push_back(param.buffer);
  return intrinsic;
}

std::optional<std::string> intrinsic_constant(std::string_view constant) {
  constexpr std::string_view kMark = "_INTRIN";
  constexpr Spelling kIrregular[] = {
      {"vnni_dot_16x4", "dot_16x4_vnni"},
      {"avx512_dot_16x4", "dot_16x4_avx512"},
      {"arm_dot_4x4_i8_sdot", "dot_4x4_i8i8s32_sdot"},
      {"arm_dot_4x4_u8_udot", "dot_4x4_u8u8u32_udot"},
      {"arm_dot_4x4_u8_hdot", "dot_4x4_u8u8i32_hdot"},
      {"arm_dot_4x4_i8_neon", "dot_4x4_i8i8s32_neon"},
      {"simdgroup_filled_8x8x8_f32", "simdgroup_fill_8x8x8_f32"},
      {"simdgroup_filled_8x8x8_bf16", "simdgroup_fill_8x8x8_bf16"},
      {"simdgroup_multi_acc_8x8x8_f16", "simdgroup_multiply_accumulate_8x8x8_f16"}};
  if (constant.find(kMark) == std::string_view::npos) return std::nullopt;
  std::string name(constant);
  name.erase(name.find(kMark), kMark.size());
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (const auto* found = std::ranges::find(kIrregular, name, &Spelling::first);
      found != std::end(kIrregular))
    return std::string(found->second);
  if (name.starts_with("ldmatrix_")) return "mma_" + name;
  if (name.starts_with("mma_store_")) return name + "_";
  if (name.starts_with("wmma_load_")) name.insert(name.size() - (name.ends_with("_dyn") ? 4 : 0), "_shared");
  return name;
}

std::optional<IndexMap> warp_layout(std::string_view function) {
  const Var i = make_var("i"), j = make_var("j");
  if (function == "shared_16x16_to_ldmatrix_32x8_layout") return IndexMap{{i, j}, by_rows(i, j, 2)};
  if (function == "shared_16x32_to_ldmatrix_32x16_layout") return IndexMap{{i, j}, by_rows(i, j, 4)};
  if (function == "shared_32x16_to_ldmatrix_32x16_layout") return IndexMap{{i, j}, by_columns(i, j)};
  return std::nullopt;
}

tvmscript::Value intrinsic_group(std::string_view function, const tvmscript::Call& call) {
  using tvmscript::Value;
  const auto plain = [](const Value& scope) {
    std::string text = to_text(scope);
    std::ranges::replace(text, '.', '_');
    return text;
  };
  const auto brief = [](const Value& type, char integer = 'i') {
    for (const auto& [name, full] : {kF16, kF32, kBF16, kI8, kI32, kE4M3, kE5M2}) {
      if (full == to_text(type))
        return name[0] == 'i' ? fmt::format("{}{}", integer, name.substr(1)) : std::string(name);
    }
    throw InputError(fmt::format("no group of intrinsics has the type {}", type.text));
  };
  const auto flag = [](const Value& value, const char* text) { return truth(value) ? text : ""; };
  std::vector<std::string> names;
  if (function == "get_wmma_intrin_group") {
    const auto args = call.match({"load_scope", "store_scope", "in_dtype", "out_dtype", "trans_b"}, 5);
    const std::string in = brief(args[2], 's'), out = brief(args[3], 's');
    names = {"wmma_fill_16x16x16_" + out, fmt::format("wmma_load_16x16x16_{}_a_{}", in, plain(args[0])),
             fmt::format("wmma_load_16x16x16_{}_b{}_{}", in, flag(args[4], "_trans"), plain(args[0])),
             fmt::format("wmma_sync_16x16x16_{0}{0}{1}{2}", in, out, flag(args[4], "_trans")),
             fmt::format("wmma_store_16x16x16_{}_{}", out, plain(args[1]))};
  } else if (function == "get_mma_intrin_group") {
    const auto args = call.match({"load_scope", "store_scope", "in_dtype", "out_dtype", "trans_a", "trans_b",
                                  "not_use_mma_store_intrinic", "store_to_smem_dtype"},
                                 6);
    const std::string in = brief(args[2]), out = brief(args[3]);
    const char* dynamic = to_text(args[0]) == "shared.dyn" ? "_dyn" : "";
    names = {
        "mma_fill_16x16_" + out, fmt::format("mma_ldmatrix_{}_a{}{}", in, flag(args[4], "_trans"), dynamic),
        fmt::format("mma_ldmatrix_{}_b{}{}", in, flag(args[5], "_trans"), dynamic),
        fmt::format("mma_{0}{0}{1}{2}{3}", in, out, flag(args[4], "_trans_a"), flag(args[5], "_trans_b")),
        fmt::format("mma_store_16x16_{}_{}_{}", args[7] ? brief(args[7]) : out, plain(args[1]),
                    args[6] ? flag(args[6], "simple_") : "simple_")};
  } else if (function == "get_simdgroup_intrin_group") {
    const auto args = call.match({"load_scope", "store_scope", "dtype", "trans_a", "trans_b"}, 3);
    const std::string shape = "8x8x8_" + brief(args[2]),
                      load = fmt::format("simdgroup_load_{}_{}", shape, plain(args[0]));
    names = {"simdgroup_make_filled_" + shape, load + flag(args[3], "_trans"), load + flag(args[4], "_trans"),
             "simdgroup_multiply_accumulate_" + shape,
             fmt::format("simdgroup_store_{}_{}", shape, plain(args[1]))};
  } else {
    return {};
  }
  std::vector<Value> items;
  for (const char* key : {"init", "load_a", "load_b", "compute", "store"})
    items.insert(items.end(), {Value::of_text(key), Value::of_text(names[items.size() / 2])});
  return Value::of(std::move(items), tvmscript::Is::Dict);
}

}  // namespace tirproof::detail::sched
