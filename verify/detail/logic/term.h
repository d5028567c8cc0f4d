// The terms that proofs are made of: unbounded integers, conditions on them, and the values that programs
// compute. Each is built once, so that equal terms are equal pointers.
//
// The factories simplify, using the range that each variable is made with. So whoever puts a term in a
// variable's place must show that it lies in that range (`Terms::in_range`).
#pragma once

#include <cstdint>
#include <functional>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/core/integers.h"
#include "ir/core/visit.h"
#include "verify/detail/logic/size_limits.h"

namespace tirproof::detail::proof {

enum class Kind : std::uint8_t {
  // Integers.
  Constant,   // number
  Variable,   // text, range, and maybe extent
  Sum,        // number + the sum of scales[i] * args[i]
  Product,    // of two or more atoms
  Quotient,   // rounds down; the divisor is positive
  Remainder,  // of Quotient
  Minimum,
  Xor,     // of operands from 0, one of them below 2^number
  Choice,  // (condition, a, b)
  Number,  // the integer that a value stands for
  // Conditions.
  Flag,  // number
  NonNegative,
  Zero,
  NonZero,
  All,
  Any,
  // Values, which have a type.
  Literal,     // number: a double's bits, or an integer's
  Index,       // an integer that fits the type
  Input,       // parameter `number` on entry, at an index
  Read,        // what access `number` returns in an instance
  Unwritten,   // whatever a fresh buffer holds
  TaggedRead,  // args[0] as read `number` saw it, while that may be unwritten
  State,       // accumulator `number` of the fold round it
  Operation,   // op, and a call's text
  Case,        // (condition, a, b)
  Reference,   // definition `number`, applied
  Fold,        // see FoldParts
};

/// What a term has anywhere inside it.
enum Trait : std::uint8_t {
  kLoop = 1,       // a variable that is no size or scalar parameter
  kSize = 2,       // a size, or a variable that one bounds
  kScalar = 4,     // a scalar parameter, or a variable that one or an element bounds
  kData = 8,       // an element of a buffer
  kRead = 16,      // Kind::Read
  kState = 32,     // Kind::State, outside any fold
  kUnwritten = 64  // Kind::Unwritten, also through references
};

struct Node;
using Term = const Node*;
using TermList = std::vector<Term>;

struct Node {
  Kind kind = Kind::Constant;
  Type type = Type::Void;
  Op op = Op::Int;
  std::uint8_t traits = 0;
  std::int64_t number = 0;
  std::span<const Term> args;
  std::span<const std::int64_t> scales;
  std::string_view text;

  /// In order of creation.
  std::uint32_t id = 0;
  /// Its size as a tree.
  std::uint32_t weight = 1;
  /// Bit `id % 64` of each variable inside.
  std::uint64_t variables = 0;
  std::size_t hash = 0;
  Interval range;
  /// A variable may also be below this, which is at least 1 and has sizes alone.
  Term extent = nullptr;

  bool has(unsigned some) const { return (traits & some) != 0; }
  bool is_constant() const { return kind == Kind::Constant; }
  bool is(std::int64_t value) const { return kind == Kind::Constant && number == value; }
  bool is_true() const { return kind == Kind::Flag && number != 0; }
  bool is_false() const { return kind == Kind::Flag && number == 0; }
  bool is_condition() const { return kind >= Kind::Flag && kind <= Kind::Any; }
  bool is_value() const { return kind >= Kind::Literal; }
};

/// A sum being put together. Throws Unsupported past 64 bits.
struct Linear {
  struct Part {
    Term atom;
    std::int64_t scale;
  };

  /// In order of id, with no zero scale.
  std::vector<Part> parts;
  std::int64_t constant = 0;

  Linear() = default;
  explicit Linear(Term term, std::int64_t scale = 1) { add(term, scale); }
  Linear& add(Term term, std::int64_t scale = 1);
  std::int64_t scale_of(Term atom) const;
  Interval range() const;
  std::uint64_t weight() const;
  /// The greatest common divisor of the scales.
  std::int64_t content() const;
};

/// For each `variables` in their ranges that satisfy `domain`, in the lexicographic order of `time`, the
/// state becomes `steps`. The result is one component of the last state.
struct FoldParts {
  TermList variables;
  Term domain = nullptr;
  TermList time;
  TermList starts;
  TermList steps;
  std::size_t component = 0;
  /// The hardware picks the order.
  bool any_order = false;

  static FoldParts of(Term fold);
};

class Terms {
public:
  Terms();
  Terms(const Terms&) = delete;
  Terms& operator=(const Terms&) = delete;

  // Integers.
  Term constant(std::int64_t value);
  /// A new variable, or a constant if the range has one value. The range is not empty.
  Term variable(std::string_view name, Interval range, Trait trait = kLoop);
  /// A new variable from 0, below `extent` if that is known to be positive and has sizes alone, and otherwise
  /// below whatever constant bounds it.
  Term counter(std::string_view name, Term extent);
  /// A new variable with the same range.
  Term primed(Term variable);
  TermList primed(const TermList& variables);
  Term sum(Linear linear);
  Term add(Term a, Term b) { return sum(Linear(a).add(b)); }
  Term add(Term a, std::int64_t b) { return add(a, constant(b)); }
  Term subtract(Term a, Term b) { return sum(Linear(a).add(b, -1)); }
  Term scale(Term a, std::int64_t factor) { return sum(Linear(a, factor)); }
  Term multiply(Term a, Term b);
  /// A divisor below 1 counts as 1.
  Term quotient(Term a, Term divisor);
  Term remainder(Term a, Term divisor);
  Term minimum(Term a, Term b);
  Term maximum(Term a, Term b) { return scale(minimum(scale(a, -1), scale(b, -1)), -1); }
  /// Null unless both are known to be at least 0, and one to be small.
  Term exclusive_or(Term a, Term b);
  Term choice(Term condition, Term a, Term b);
  Term number(Term value);
  /// A term over sizes alone that is at least (or at most) `term`; null if there is none.
  Term bound(Term term, bool upper);
  /// False means only that it was not shown.
  bool surely_non_negative(Term term);

  // Conditions.
  Term flag(bool value) const { return value ? true_ : false_; }
  Term non_negative(Term a);
  Term zero(Term a);
  Term less(Term a, Term b) { return non_negative(sum(Linear(b).add(a, -1).add(constant(-1)))); }
  Term at_most(Term a, Term b) { return non_negative(subtract(b, a)); }
  Term equal(Term a, Term b) { return a == b ? true_ : zero(subtract(a, b)); }
  Term equal(std::span<const Term> a, std::span<const Term> b);
  /// 0 <= a < extent
  Term within(Term a, Term extent) { return both(non_negative(a), less(a, extent)); }
  Term within(const TermList& index, const TermList& shape);
  Term in_range(const TermList& variables, std::span<const Term> values);
  Term lexically_less(std::span<const Term> a, std::span<const Term> b);
  Term negate(Term condition);
  Term all(const TermList& conditions) { return junction(Kind::All, conditions); }
  Term any(const TermList& conditions) { return junction(Kind::Any, conditions); }
  Term both(Term a, Term b) { return all({a, b}); }
  Term either(Term a, Term b) { return any({a, b}); }
  Term implies(Term a, Term b);
  /// `condition` without the conjuncts that plainly follow from `known`.
  Term given(Term known, Term condition);

  // Values.
  Term literal(Type type, double value);
  Term integer(Type type, std::int64_t bits);
  Term index(Type type, Term integer);
  Term boolean(Term condition) { return index(Type::Bool, choice(condition, constant(1), constant(0))); }
  /// The condition that an integer or Bool value is not 0.
  Term truth(Term value);
  /// Input, Read, Unwritten, State or Reference.
  Term leaf(Kind kind, Type type, std::size_t number, std::span<const Term> args = {}, unsigned traits = 0);
  /// `value` itself wherever it is written. Where it is not, it differs from what any other read sees.
  Term tagged_read(std::size_t read, Term value);
  Term operation(Op op, Type type, const TermList& args, std::string_view name = {});
  Term cast(Type type, Term value) { return operation(Op::Cast, type, {value}); }
  Term cases(Term condition, Term a, Term b);
  Term fold(const FoldParts& parts);
  /// An integer operation without wrapping, or null if it has no such meaning.
  Term unbounded(Op op, std::string_view name, Type type, const TermList& args);

  /// The same kind of term on other arguments.
  Term rebuild(Term term, const TermList& args);
  std::size_t size() const { return nodes_.size(); }

  /// Whether arithmetic on unbounded sizes fits its type within `limits`. If so, it is taken not to wrap.
  bool fits_within_limits(Term integer, Type type);

  SizeLimits limits{*this};
  /// Whether integer arithmetic on unbounded sizes was taken not to wrap.
  bool assumed_no_overflow = false;
  /// If present, it collects the validities that the factories relied on, for a solver to recheck.
  std::optional<TermList> rewrites;

private:
  struct Hash {
    std::size_t operator()(Term term) const { return term->hash; }
  };
  struct Same {
    bool operator()(Term a, Term b) const;
  };
  struct Division {
    Term quotient;
    Term remainder;
  };

  Term intern(Node node);
  Term make(Kind kind, std::initializer_list<Term> args, Interval range = {}, std::int64_t number = 0);
  Term plain_sum(const Linear& linear);
  Term monomial(TermList factors);
  Term junction(Kind kind, const TermList& conditions);
  Term simplify_non_negative(Term a);
  Term by_choice(Term a, bool (*test)(std::int64_t));
  Term atom_bound(Term atom, bool upper);
  Interval relaxed_range(Term term);
  Term fold_cast(Type type, Term value);
  Term fold_integers(Op op, std::string_view name, Type type, const TermList& args);
  Term unbounded_bits(std::string_view name, Type type, const TermList& args);
  /// Notes that the term of `kind` on `args` was rewritten to `result`, which it returns.
  Term rewritten(Kind kind, std::initializer_list<Term> args, Term result);
  void note_rewrite(Term from, Term to);

  // division.cpp
  Division take_multiples(Term a, Term divisor);
  Term exact_quotient(Term a, Term divisor);
  Term period_of(Term a, Term divisor);
  Term divide(Term a, Term divisor);
  Term divide_in_two_steps(Term a, Term divisor);
  Term reduce(Term a, Term divisor);
  Term positive(Term divisor);
  bool rejoin(Linear& linear);
  bool rejoin_digits(Linear& linear, Linear::Part low);

  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_set<Term, Hash, Same> nodes_{&arena_};
  /// Keyed by the ids of the operands.
  std::pmr::unordered_map<std::uint64_t, Term> quotients_{&arena_}, remainders_{&arena_}, signs_{&arena_},
      negations_{&arena_}, bounds_{&arena_};
  int rejoin_depth_ = 0;
  Term true_;
  Term false_;
};

/// The operands of an All; none for true.
TermList conjuncts_of(Term condition);
/// The operands of a Product, or the atom alone.
TermList factors_of(Term atom);
double real_of(Term literal);
bool fits(Interval range, Type type);
/// Whether a cast from `narrow` to `wide` keeps every value.
bool holds_all(Type wide, Type narrow);
Interval range_of(Type type);

/// Puts terms in the place of variables, all at once.
class Replacement {
public:
  explicit Replacement(Terms& terms) : terms_(terms) {}
  Replacement(Terms& terms, const TermList& variables, std::span<const Term> values);

  /// Only before the first use. A `variable` that is a constant is passed over.
  void set(Term variable, Term value);
  Term operator()(Term term);
  TermList operator()(std::span<const Term> terms);

private:
  Terms& terms_;
  std::uint64_t mask_ = 0;
  std::unordered_map<Term, Term> done_;
};

/// Tells which terms mention any of some variables.
class Mentions {
public:
  explicit Mentions(const TermList& variables);
  bool operator()(Term term);

private:
  std::uint64_t mask_ = 0;
  std::unordered_map<Term, bool> known_;
};

/// Each distinct subterm of `kind`, inner ones first. It looks only inside terms with one of `traits`.
TermList subterms(Term term, Kind kind, unsigned traits);
/// Rebuilds the subterms that have one of `traits`, children first, and hands each to `change`.
Term transform(Terms& terms, Term term, unsigned traits, const std::function<Term(Term)>& change);
/// Puts `state[i]` in the place of each accumulator `i`.
Term with_state(Terms& terms, Term step, const TermList& state);

}  // namespace tirproof::detail::proof
