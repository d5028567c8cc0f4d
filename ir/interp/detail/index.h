// Integer expressions at known sizes, over numbered slots.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "ir/core/integers.h"
#include "ir/core/visit.h"

namespace tirproof::detail::interp {

struct Term;
using Slot = std::uint32_t;

struct Index {
  enum class Kind : std::uint8_t {
    Sum,     // constant + slots + parts; it cannot overflow
    Shift,   // a >> constant
    Mask,    // a & constant
    Binary,  // a op b
    BitAnd,
    BitOr,
    BitXor,
    Choice,    // a ? b : c
    Narrow,    // a, as `type`
    Computed,  // term: anything else, such as a load
  };
  struct ScaledSlot {
    Slot slot;
    std::int64_t scale;
  };
  struct ScaledPart {
    const Index* part;
    std::int64_t scale;
  };

  Kind kind = Kind::Sum;
  Op op = Op::Add;
  Type type = Type::Int64;
  /// An overflow or a division by zero here is a fault; otherwise it wraps.
  bool checked = false;
  /// It, or a part, may fault or load.
  bool has_effects = false;
  bool from_data = false;
  std::int64_t constant = 0;
  std::vector<ScaledSlot> slots;
  std::vector<ScaledPart> parts;
  const Index* a = nullptr;
  const Index* b = nullptr;
  const Index* c = nullptr;
  const Term* term = nullptr;
  /// Over the whole run.
  Interval range;
  Expr source;

  bool is_constant() const { return kind == Kind::Sum && slots.empty() && parts.empty(); }
};

/// Makes and owns indices, folding what ranges decide.
class IndexPool {
public:
  const Index* constant(std::int64_t value);
  const Index* slot(Slot slot, Interval range, bool from_data = false);
  /// `type` is that of the operands.
  const Index* binary(Op op, const Index* a, const Index* b, Type type = Type::Int64, bool checked = false,
                      const Expr& source = {});
  /// a + scale * b
  const Index* add_scaled(const Index* a, const Index* b, std::int64_t scale);
  const Index* bitwise(Index::Kind kind, const Index* a, const Index* b);
  const Index* choice(const Index* condition, const Index* a, const Index* b);
  const Index* narrow(const Index* a, Type type, bool checked, const Expr& source);
  /// `range` is cut to the type's.
  const Index* computed(const Term* term, Type type, bool from_data, Interval range = {});
  /// `a`, where a guard keeps it in `range`.
  const Index* restricted(const Index* a, Interval range);

private:
  const Index* keep(Index index);
  const Index* sum(const Index* a, std::int64_t a_scale, const Index* b, std::int64_t b_scale,
                   Interval range);

  std::deque<Index> indices_;
};

/// The values of an index when the slots below `frontier` are known, and the others lie in `ranges`.
struct RangeFinder {
  const std::int64_t* values = nullptr;
  Slot frontier = 0;
  std::vector<Interval> ranges;
  /// Set when some checked operation may fault.
  bool may_fault = false;

  Interval range_of(const Index& index);
};

}  // namespace tirproof::detail::interp
