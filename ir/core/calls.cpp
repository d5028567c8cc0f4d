#include "ir/core/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "support/error.h"

namespace tirproof::detail {

const PureCall* find_pure_call(std::string_view name) {
  const auto* found = std::ranges::find(kPureCalls, name, &PureCall::name);
  return found == std::end(kPureCalls) ? nullptr : found;
}

Expr make_pure_call(std::string_view name, std::vector<Expr> args) {
  const PureCall* call = find_pure_call(name);
  if (call == nullptr || call->kind == CallKind::Reinterpret) {
    throw InputError(fmt::format("{} is not a maths or bit function", name));
  }
  if (std::cmp_not_equal(args.size(), call->arity)) {
    throw InputError(fmt::format("{} takes {} argument{}, not {}", name, call->arity,
                                 call->arity == 1 ? "" : "s", args.size()));
  }
  Expr widest = args[0];
  for (const Expr& arg : args) {
    if (arg.type() != widest.type()) widest = make_binary(Op::Max, widest, arg).arg(0);
  }
  const Type type = widest.type();
  const bool wants_integers = call->kind == CallKind::Bits;
  if (wants_integers ? !is_integer(type) && type != Type::Bool : !is_float(type)) {
    throw InputError(
        fmt::format("{} takes {}, not {}", name, wants_integers ? "integers" : "floats", to_string(type)));
  }
  for (Expr& arg : args) arg = cast(type, arg);
  const Type result = call->kind == CallKind::Test ? Type::Bool : name == "clz" ? Type::Int32 : type;
  return make_call(std::string(name), result, std::move(args));
}

}  // namespace tirproof::detail
