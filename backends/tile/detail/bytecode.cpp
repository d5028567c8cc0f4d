#include "backends/tile/detail/bytecode.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

using enum Opcode;
constexpr OpcodeInfo kOpcodes[] = {
    {AbsF, "absf", "Tv"},
    {AddF, "addf", "Tnnvv"},
    {AddI, "addi", "Tnvv"},
    {AndI, "andi", "Tvv"},
    {Assume, "assume", "TDv"},
    {Bitcast, "bitcast", "Tv"},
    {Broadcast, "broadcast", "Tv"},
    {Ceil, "ceil", "Tv"},
    {CmpF, "cmpf", "Tnnvv"},
    {CmpI, "cmpi", "Tnnvv"},
    {Constant, "constant", "Tn"},
    {Continue, "continue", "SV"},
    {Cos, "cos", "Tv"},
    {DivF, "divf", "Tnnvv"},
    {DivI, "divi", "Tnnvv"},
    {Exp, "exp", "Tv"},
    {ExtI, "exti", "Tnv"},
    {Extract, "extract", "SV"},
    {Floor, "floor", "Tv"},
    {For, "for", "SVR"},
    {FToF, "ftof", "Tnv"},
    {FToI, "ftoi", "Tnnv"},
    {GetTileBlockId, "get_tile_block_id", "TTT"},
    {Iota, "iota", "T"},
    {IToF, "itof", "Tnnv"},
    {LoadPtr, "load_ptr_tko", "TTnnvv"},
    {LoadView, "load_view_tko", "SnnvV"},
    {Log, "log", "Tv"},
    {MakePartitionView, "make_partition_view", "Tv"},
    {MakeTensorView, "make_tensor_view", "SvVV"},
    {MaxF, "maxf", "Tnvv"},
    {MaxI, "maxi", "Tnvv"},
    {MinF, "minf", "Tnvv"},
    {MinI, "mini", "Tnvv"},
    {MmaF, "mmaf", "Tvvv"},
    {MmaI, "mmai", "Tnnvvv"},
    {MulF, "mulf", "Tnnvv"},
    {MulI, "muli", "Tnvv"},
    {Offset, "offset", "Tvv"},
    {OrI, "ori", "Tvv"},
    {Permute, "permute", "TPv"},
    {Pow, "pow", "Tvv"},
    {Reduce, "reduce", "SnIVR"},
    {RemF, "remf", "Tvv"},
    {RemI, "remi", "Tnvv"},
    {Reshape, "reshape", "Tv"},
    {Return, "return", "SV"},
    {Rsqrt, "rsqrt", "Tnv"},
    {Select, "select", "Tvvv"},
    {ShlI, "shli", "Tnvv"},
    {ShrI, "shri", "Tnvv"},
    {Sin, "sin", "Tv"},
    {Sqrt, "sqrt", "Tnnv"},
    {StorePtr, "store_ptr_tko", "Tnnvvv"},
    {StoreView, "store_view_tko", "SnnvvV"},
    {SubF, "subf", "Tnnvv"},
    {SubI, "subi", "Tnvv"},
    {Tan, "tan", "Tv"},
    {Tanh, "tanh", "Tv"},
    {TruncI, "trunci", "Tnv"},
    {XorI, "xori", "Tvv"},
    {Yield, "yield", "SV"},
};

constexpr std::pair<TypeTag, Type> kNumbers[] = {
    {TypeTag::I1, Type::Bool},       {TypeTag::I8, Type::Int8},     {TypeTag::I16, Type::Int16},
    {TypeTag::I32, Type::Int32},     {TypeTag::I64, Type::Int64},   {TypeTag::F16, Type::Float16},
    {TypeTag::BF16, Type::BFloat16}, {TypeTag::F32, Type::Float32}, {TypeTag::F64, Type::Float64},
};

}  // namespace

TypeTag tag_of(Type type) {
  for (const auto& [tag, number] : kNumbers) {
    if (number == type || (is_unsigned(type) && bits(number) == bits(type))) return tag;
  }
  throw Unsupported(fmt::format("CUDA Tile has no type for {}", to_string(type)));
}

Type type_of(TypeTag tag) {
  const auto* found = std::ranges::find(kNumbers, tag, &std::pair<TypeTag, Type>::first);
  return found == std::end(kNumbers) ? Type::Handle : found->second;
}

const OpcodeInfo& opcode_info(std::uint64_t code) {
  for (const OpcodeInfo& info : kOpcodes) {
    if (static_cast<std::uint64_t>(info.code) == code) return info;
  }
  throw InternalError(fmt::format("Tile bytecode has the unknown opcode {}", code));
}

}  // namespace tirproof::detail::tile
