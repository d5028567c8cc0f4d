#include "verify/detail/strides.h"

#include <algorithm>

namespace tirproof::detail::proof {
namespace {

std::vector<Expr> strides_of(const Buffer& buffer) {
  if (!buffer->strides.empty()) return buffer->strides;
  std::vector<Expr> strides(buffer->rank(), make_int(1, Type::Int64));
  for (std::size_t axis = strides.size(); axis-- > 1;) {
    const Expr& extent = buffer->shape[axis];
    strides[axis - 1] = extent.as_int()           ? strides[axis] * *extent.as_int()
                        : strides[axis].is_int(1) ? extent
                                                  : extent * strides[axis];
  }
  return strides;
}

}  // namespace

Stride innermost_stride(Obligations& obligations, const Access& access) {
  Terms& terms = obligations.terms;
  const Place& place = *access.place;
  for (auto loop = place.loops.rbegin(); loop != place.loops.rend(); ++loop) {
    const Term counter = (*loop)->variable;
    Mentions mentions({counter});
    const auto origin =
        std::ranges::find_if(place.origins, [&](const auto& each) { return mentions(each.second); });
    if (origin == place.origins.end()) continue;

    const Term next = terms.twin(counter);
    Replacement stepped(terms, {counter}, {&next, 1});
    const Term both_run =
        terms.all({access.condition, stepped(access.condition), terms.equal(next, terms.add(counter, 1))});
    const auto constant_move = [&](Term position) -> std::optional<std::int64_t> {
      const Term move = terms.subtract(stepped(position), position);
      if (move->is_constant()) return move->number;
      const Answer example = obligations.example(both_run, {move});
      if (example.validity != Validity::Invalid ||
          !obligations.holds("STRIDE", both_run, terms.equal(move, terms.constant(example.values[0]))))
        return std::nullopt;
      return example.values[0];
    };

    // Axes with constant strides count as one, since a fused loop moves evenly through them together.
    Linear flat;
    std::vector<std::pair<Term, Expr>> parts;
    const std::vector<Expr> strides = strides_of(access.storage->buffer);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis].as_int()) {
        flat.add(access.index[axis], *strides[axis].as_int());
      } else {
        parts.emplace_back(access.index[axis], strides[axis]);
      }
    }
    parts.emplace_back(terms.sum(flat), make_int(1, Type::Int64));
    Expr total;
    for (const auto& [position, stride] : parts) {
      const std::optional<std::int64_t> move = constant_move(position);
      if (!move) return {origin->first.name(), ""};
      if (*move != 0) total = total ? total + stride * *move : stride * *move;
    }
    return {origin->first.name(), total ? to_string(total) : "0"};
  }
  return {};
}

}  // namespace tirproof::detail::proof
