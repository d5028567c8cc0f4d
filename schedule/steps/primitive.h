// How a family of primitives presents itself to Schedule::apply, and so to scripts and traces.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "schedule/analysis/tree.h"
#include "schedule/schedule.h"

namespace tirproof::detail::sched {

/// What a parameter takes. `apply` checks each argument, and hands it on in the form given here. Those up to
/// Factors are usually inputs.
enum class Takes : std::uint8_t {
  Block,         // a BlockRef with an id; a name is looked up
  Loop,          // a LoopRef
  BlockOrLoop,   // either
  Blocks,        // a list of BlockRef
  Loops,         // `*loops`: a list of LoopRef
  LoopOrBlocks,  // a LoopRef or a list of BlockRef
  Factors,       // a list of None, int64, Sample or Expr
  Int,           // an int64
  Bool,          // a bool
  String,        // a string
  Ints,          // a list of int64
  Floats,        // a list of double
  ReadIndex,     // an int64 that is within the reads of the call's block; a buffer's name is looked up
  WriteIndex,    // likewise for its writes
  Buffer,        // ["read" or "write", index], checked likewise
  Side,          // "read" or "write", which JSON has as 0 or 1
  Map,           // an IndexMap
  Ranges,  // an IndexMap whose outputs are the start and the end of each range; Python has them in pairs
  Anything,
};

/// Where TVM's JSON keeps an argument. Each list is in the order of the parameters. Loops and Factors are
/// spread over the inputs, and a Buffer is two attributes.
enum class Slot : std::uint8_t { Input, Attribute, Decision };

struct Parameter {
  std::string_view keyword;
  Takes takes;
  /// The default, if it has one. With a default of None, None is handed on as it is.
  std::optional<Value> fallback;
  Slot slot = takes <= Takes::Factors ? Slot::Input : Slot::Attribute;
};

inline Parameter as_input(Parameter parameter) {
  parameter.slot = Slot::Input;
  return parameter;
}

inline const Parameter kBlock{"block", Takes::Block};
inline const Parameter kLoop{"loop", Takes::Loop};
inline const Parameter kBlockOrLoop{"block_or_loop", Takes::BlockOrLoop};
inline const Parameter kBuffer{"buffer", Takes::Buffer};
inline const Parameter kReadIndex{"read_buffer_index", Takes::ReadIndex};
inline const Parameter kWriteIndex{"write_buffer_index", Takes::WriteIndex};
inline const Parameter kScope{"storage_scope", Takes::String};
inline const Parameter kPreserveUnitIters{"preserve_unit_iters", Takes::Bool, true};

struct Primitive;

/// One use of a primitive. It works on copies, so it may throw at any point.
struct Call {
  /// The function that the arguments belong to. Change it in place.
  Function function;
  /// One for each of the primitive's parameters.
  std::vector<Value> arguments;
  const Primitive* primitive = nullptr;
  /// For warnings, assumptions, the layout and the intrinsic; `apply` fills in the rest.
  Step step;
  /// The user's intrinsics, latest last.
  std::span<const std::shared_ptr<const TensorIntrinsic>> intrinsics;
  std::uint64_t random_state = 0;

  const Value& value(std::string_view keyword) const { return arguments[position_of(keyword)]; }
  Value& value(std::string_view keyword) { return arguments[position_of(keyword)]; }
  std::int64_t integer(std::string_view keyword) const { return value(keyword).get<std::int64_t>(); }
  bool flag(std::string_view keyword) const { return value(keyword).get<bool>(); }
  const std::string& text(std::string_view keyword) const { return value(keyword).get<std::string>(); }
  /// Where a block or loop now stands in `function`. Throws if an earlier step removed it.
  Site site_of(const Value& block_or_loop) const;
  Site site(std::string_view keyword) const { return site_of(value(keyword)); }
  std::vector<Site> sites(std::string_view keyword) const;
  /// The first argument's site, whatever its keyword.
  Site subject() const { return site_of(arguments.front()); }
  /// The argument that picks one of a block's buffers, whatever its keyword.
  BufferIndex buffer() const;
  std::size_t position_of(std::string_view keyword) const;
  /// A BlockRef or a LoopRef, to return.
  Value ref(const Stmt& block_or_loop) const;
  Value refs(const std::vector<Stmt>& blocks_or_loops) const;
};

std::string camel_case(std::string_view name);

struct Primitive {
  /// In Python: "compute_at".
  std::string_view name;
  std::vector<Parameter> parameters;
  /// Returns None, a reference or a list of them.
  Value (*run)(Call& call);
  /// In JSON: "ComputeAt".
  std::string kind = camel_case(name);
};

using Family = std::vector<Primitive>;

// Each is defined in the file of its name under primitives/.
Family annotation_primitives();
Family blockize_primitives();
Family cache_primitives();
Family compute_at_primitives();
Family epilogue_primitives();
Family inline_primitives();
Family layout_primitives();
Family loop_primitives();
Family padding_primitives();
Family query_primitives();
Family reduction_primitives();
Family reindex_primitives();
Family rolling_buffer_primitives();
Family sampling_primitives();
Family tensorize_primitives();
Family tile_copy_primitives();
Family unsafe_primitives();

/// For `blockize` and `tensorize`: wraps a loop of `call.function`, and returns the new block.
Stmt blockize_loop(Call& call, const Site& loop, bool preserve_unit_iters);

/// Of a script or a trace.
constexpr std::size_t kMaxInstructions = 10'000;

/// Every family's primitives.
const std::vector<Primitive>& all_primitives();
bool is_primitive(std::string_view name);
/// Throws an InputError that lists the names.
const Primitive& primitive_named(std::string_view name);

}  // namespace tirproof::detail::sched
