// The machine's expressions.
#include <algorithm>
#include <array>
#include <bit>

#include "ir/interp/detail/machine.h"

namespace tirproof::detail::interp {

std::int64_t Machine::evaluate_parts(const Index& index) {
  std::int64_t sum = 0;
  for (const auto& [part, scale] : index.parts) sum += evaluate_operation(*part) * scale;
  return sum;
}

std::int64_t Machine::evaluate_operation(const Index& index) {
  if (index.kind == Index::Kind::Computed) return decide(index);
  if (index.checked) return evaluate_checked(index);
  const std::int64_t a = evaluate(*index.a);
  switch (index.kind) {
  case Index::Kind::Shift: return a >> index.constant;
  case Index::Kind::Mask: return a & index.constant;
  case Index::Kind::BitAnd: return a & evaluate(*index.b);
  case Index::Kind::BitOr: return a | evaluate(*index.b);
  case Index::Kind::BitXor: return a ^ evaluate(*index.b);
  case Index::Kind::Choice: return evaluate(a != 0 ? *index.b : *index.c);
  case Index::Kind::Narrow: return wrap(index.type, a);
  default: return integer_binary(index.op, index.type, a, evaluate(*index.b));
  }
}

std::int64_t Machine::evaluate_checked(const Index& index) {
  const std::int64_t a = evaluate(*index.a);
  std::int64_t exact = a;
  bool overflows = false;
  if (index.kind == Index::Kind::Binary) {
    const std::int64_t b = evaluate(*index.b);
    if (index.op == Op::Add) {
      overflows = __builtin_add_overflow(a, b, &exact);
    } else if (index.op == Op::Sub) {
      overflows = __builtin_sub_overflow(a, b, &exact);
    } else if (index.op == Op::Mul) {
      overflows = __builtin_mul_overflow(a, b, &exact);
    } else if (b == 0) {
      report_arithmetic(index, /*overflow=*/false);
      return 0;
    } else {
      exact = integer_binary(index.op, Type::Int64, a, b);
    }
  }
  if (overflows || wrap(index.type, exact) != exact) report_arithmetic(index, /*overflow=*/true);
  return wrap(index.type, exact);
}

std::int64_t Machine::decide(const Index& index) {
  const Value value = evaluate(*index.term);
  if (value.unwritten != 0) report_unwritten(value, {}, {});
  if (value.unwritten != 0 || !value.known()) outcome_.reliable = false;
  // Unchecked accesses count on the range, even when the value is unknown.
  return std::clamp(value.bits, index.range.low, index.range.high);
}

void Machine::set_value(Slot slot, Value value) {
  const auto halves = std::bit_cast<std::array<std::int64_t, 2>>(value);
  std::ranges::copy(halves, slots_ + slot);
}

Value Machine::compute(const Term& term) {
  switch (term.kind) {
  case Term::Kind::Constant: return term.constant;
  case Term::Kind::Integer: return {evaluate(*term.index)};
  case Term::Kind::Variable:
    return std::bit_cast<Value>(std::array{slots_[term.slot], slots_[term.slot + 1]});
  case Term::Kind::Load: return load(*term.access);
  case Term::Kind::Float32: {
    const Value a = evaluate(*term.args[0]), b = evaluate(*term.args[1]);
    const double result = static_cast<float>(term.op == Op::Add ? a.real() + b.real() : a.real() * b.real());
    return {std::bit_cast<std::int64_t>(result), a.error + b.error, std::max(a.unwritten, b.unwritten)};
  }
  case Term::Kind::Binary: {
    const Value a = evaluate(*term.args[0]);
    return binary(term.op, term.operand, term.rounding, a, evaluate(*term.args[1]));
  }
  case Term::Kind::Convert: return convert(term.operand, term.type, term.rounding, evaluate(*term.args[0]));
  case Term::Kind::Select:
  case Term::Kind::IfThenElse: return evaluate_choice(term);
  case Term::Kind::Let: set_value(term.slot, evaluate(*term.args[0])); return evaluate(*term.args[1]);
  case Term::Kind::Call: return evaluate_call(term);
  }
  return {};
}

Value Machine::evaluate_choice(const Term& term) {
  const Value condition = evaluate(*term.args[0]);
  Value chosen;
  if (term.kind == Term::Kind::Select) {
    const Value a = evaluate(*term.args[1]), b = evaluate(*term.args[2]);
    chosen = condition.bits != 0 ? a : b;
  } else if (condition.known() && condition.unwritten == 0) {
    chosen = evaluate(*term.args[condition.bits != 0 ? 1 : 2]);
  }
  return {chosen.bits, chosen.error + condition.error, std::max(chosen.unwritten, condition.unwritten)};
}

Value Machine::evaluate_call(const Term& term) {
  if (!term.builtin) {
    std::vector<Value> args;
    for (const Term* arg : term.args) args.push_back(evaluate(*arg));
    return call_arbitrary(term.name, term.type, args);
  }
  std::array<Value, 3> args;
  for (std::size_t i = 0; i < term.args.size(); ++i) args.at(i) = evaluate(*term.args[i]);
  return call(term.builtin, term.type, term.operand, term.rounding, {args.data(), term.args.size()});
}

}  // namespace tirproof::detail::interp
