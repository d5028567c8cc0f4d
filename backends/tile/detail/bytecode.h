// The part of CUDA Tile bytecode 13.1 that we write, as a tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof::detail::tile {

using TypeId = std::size_t;
/// Values are numbered as on a stack: a region's numbers are free again after it.
using ValueId = std::size_t;

/// An extent or a stride that an operand gives.
inline constexpr std::int64_t kDynamic = std::numeric_limits<std::int64_t>::min();

enum class TypeTag : std::uint8_t {
  I1,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64 = 9,
  Pointer = 12,
  Tile,
  TensorView,
  PartitionView,
  Function,
  Token,
};

struct TypeEntry {
  TypeTag tag = TypeTag::Token;
  /// The element or pointee; for a partition view, its tensor view.
  TypeId inner = 0;
  Shape shape;
  Shape strides;
  std::vector<TypeId> parameters;

  bool operator==(const TypeEntry&) const = default;
};

/// Tile's integers have no sign, so an unsigned type comes back signed.
TypeTag tag_of(Type type);
/// Handle for a tag that is no number's.
Type type_of(TypeTag tag);

enum class Opcode : std::uint8_t {
  AbsF = 0,
  AddF = 2,
  AddI = 3,
  AndI = 4,
  Assume = 6,
  Bitcast = 9,
  Broadcast = 11,
  Ceil = 13,
  CmpF = 14,
  CmpI = 15,
  Constant = 16,
  Continue = 17,
  Cos = 18,
  DivF = 20,
  DivI = 21,
  Exp = 23,
  ExtI = 37,
  Extract = 38,
  Floor = 39,
  For = 41,
  FToF = 42,
  FToI = 43,
  GetTileBlockId = 48,
  Iota = 58,
  IToF = 59,
  LoadPtr = 61,
  LoadView = 62,
  Log = 63,
  MakePartitionView = 66,
  MakeTensorView = 67,
  MaxF = 69,
  MaxI = 70,
  MinF = 71,
  MinI = 72,
  MmaF = 73,
  MmaI = 74,
  MulF = 76,
  MulI = 78,
  Offset = 81,
  OrI = 82,
  Permute = 83,
  Pow = 84,
  Reduce = 88,
  RemF = 89,
  RemI = 90,
  Reshape = 91,
  Return = 92,
  Rsqrt = 93,
  Select = 95,
  ShlI = 96,
  ShrI = 97,
  Sin = 98,
  Sqrt = 100,
  StorePtr = 101,
  StoreView = 102,
  SubF = 103,
  SubI = 104,
  Tan = 105,
  Tanh = 106,
  TruncI = 107,
  XorI = 108,
  Yield = 109,
};

// The values of ops' numeric fields.
inline constexpr std::int64_t kNearestEven = 0;
inline constexpr std::int64_t kTowardZero = 1;
inline constexpr std::int64_t kTowardMinusInfinity = 2;
inline constexpr std::int64_t kIntegerTowardZero = 6;
inline constexpr std::int64_t kUnsigned = 0;
inline constexpr std::int64_t kSigned = 1;
inline constexpr std::int64_t kWraps = 0;
inline constexpr std::int64_t kKeepsSubnormals = 0;
inline constexpr std::int64_t kPropagatesNan = 1;
inline constexpr std::int64_t kUnordered = 0;
inline constexpr std::int64_t kOrdered = 1;
inline constexpr std::int64_t kNoOptions = 0;
inline constexpr std::int64_t kHasMask = 4;
inline constexpr std::int64_t kWeakOrdering = 0;

/// A comparison's predicate is its distance from Op::Eq.
constexpr std::int64_t predicate_of(Op op) { return static_cast<int>(op) - static_cast<int>(Op::Eq); }
constexpr Op comparison_of(std::int64_t predicate) {
  return static_cast<Op>(static_cast<int>(Op::Eq) + predicate);
}

struct OpcodeInfo {
  Opcode code;
  std::string_view name;
  /// What follows the opcode, a letter a field. T: a result's type. S: counted result types. n: a number.
  /// v: an operand. V: counted operands. P: a permutation. D: a divisible-by attribute. I: one identity.
  /// R: one region.
  std::string_view layout;
};

/// Throws InternalError for any other number.
const OpcodeInfo& opcode_info(std::uint64_t code);
inline const OpcodeInfo& opcode_info(Opcode code) { return opcode_info(static_cast<std::uint64_t>(code)); }

struct Operation {
  Opcode code = Opcode::Return;
  std::vector<TypeId> results;
  /// Each `n` in turn, then the items of a P, the divisor of a D, or the type and the bits of an I.
  std::vector<std::int64_t> numbers;
  std::vector<ValueId> operands;
  /// One for each V.
  std::vector<std::vector<ValueId>> lists;
  // Its region:
  std::vector<TypeId> arguments;
  std::vector<Operation> body;
};

struct Entry {
  std::string name;
  TypeId signature = 0;
  std::vector<Operation> body;
};

struct Bytecode {
  std::vector<TypeEntry> types;
  /// The bytes of one element, which fills its tile.
  std::vector<std::string> constants;
  std::vector<Entry> entries;
};

inline constexpr std::string_view kFileHeader{"\x7FTileIR\0\x0D\x01\0\0", 12};
inline constexpr std::uint8_t kPadding = 0xCB;
inline constexpr std::uint8_t kKernelFlag = 2;
enum class Section : std::uint8_t { Strings = 0x81, Functions = 0x82, Constants = 0x84, Types = 0x85 };
enum class AttributeTag : std::uint8_t { Integer = 1, Float = 2, DivisibleBy = 8 };

std::string encode(const Bytecode& bytecode);
/// Throws InternalError for bytes that `encode` does not write.
Bytecode decode(std::string_view bytes);

}  // namespace tirproof::detail::tile
