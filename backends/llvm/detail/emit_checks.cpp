// What keeps a kernel inside its buffers: the tests on entry, and those of indices.
#include <fmt/format.h>

#include "backends/llvm/detail/arithmetic.h"
#include "backends/llvm/detail/dot_products.h"
#include "backends/llvm/detail/emitter.h"
#include "backends/llvm/detail/loop_passes.h"
#include "backends/llvm/detail/overflow.h"
#include "backends/lower/checks.h"
#include "ir/core/search.h"
#include "ir/core/signature.h"

namespace tirproof::detail::cpu {

namespace {

using Kind = Requirements::Failure::Kind;

bool has_gaps(const Buffer& buffer) {
  Expr dense = 1;
  for (std::size_t d = buffer->rank(); d-- > 0;) {
    if (buffer->strides[d].as_int() != dense.as_int()) return true;
    dense = dense * cast(Type::Int64, buffer->shape[d]);
  }
  return false;
}

}  // namespace

Value Emitter::status_of(Kind kind, const std::string& text, const SourcePos& pos) {
  const auto [known, added] = statuses_.emplace(std::tuple(kind, text, pos.line, pos.column),
                                                kFirstFailure + requirements_.failures.size());
  if (added) requirements_.failures.push_back({kind, text, pos});
  return b_.i32(known->second);
}

Value Emitter::status_of(const Assume& assume, const SourcePos& pos) {
  // Its condition has another form in each copy.
  return status_of(Kind::Assertion, assume.assert_message.value_or(pos ? pos.text() : "T.assume"), pos);
}

Value Emitter::emit_function(const Safety& safety, const Lowering& lower) {
  // The statuses of the program's own asserts come first, whatever else is checked.
  visit(function_.body, [&](const Stmt& stmt) {
    if (is_assert(stmt)) status_of(*stmt.as<Assume>(), stmt.pos());
  });
  const Function loops =
      lower(safety.in_bounds ? lower::IndexChecks::None : lower::IndexChecks::Unproved, false);
  const Stmt& body = loops.root().body;
  written_ = written_buffers(body);
  streamed_ = streamed_results(function_);

  std::vector<Stmt> checks;
  for (const Var& size : function_.sizes)
    checks.push_back(lower::entry_check({.text = size.name() + " >= 1", .condition = ge(size, 1)}));
  for (const Precondition& precondition : safety.preconditions)
    checks.push_back(lower::entry_check(precondition));

  return define_kernel("tirproof.checked", /*noalias=*/false, [&](const std::vector<Value>& args) {
    for (const Stmt& check : checks) emit(check);
    require_no_overlap();
    std::vector<Var> arguments;
    for (const Param& param : params_and_sizes(function_)) {
      if (param.scalar) arguments.push_back(param.scalar);
    }
    checks.push_back(body);
    const Value fits = emit_arithmetic_fits(
        b_, make_sequence(checks), arguments,
        [&](const Expr& expr) { return emit_cast(b_, expr.type(), Type::Float64, emit(expr)); },
        safety.in_bounds);

    const auto call = [&](const char* name, const Function& code, bool rare) {
      const Value kernel = define_kernel(name, /*noalias=*/true, [&](const std::vector<Value>&) {
        emit_with_views(select_dot_products(flatten_buffers(code), target_));
        finish_streams();
        b_.return_value(b_.i32(kSuccess));
      });
      if (rare) b_.add_attribute(kernel, LLVMAttributeFunctionIndex, "optsize");
      return b_.call(kernel, b_.integer(32), args);
    };
    const auto usual = [&] { return call("tirproof.kernel", loops, false); };
    const auto careful = [&](bool rare) {
      return call("tirproof.careful", lower(lower::IndexChecks::All, rare), rare);
    };
    if (LLVMIsAConstantInt(fits) != nullptr)
      return b_.return_value(LLVMIsNull(fits) != 0 ? careful(false) : usual());
    b_.return_value(b_.choose(fits, usual, [&] { return careful(true); }));
  });
}

void Emitter::require_no_overlap() {
  struct Span {
    Value begin;
    Value end;
    bool written;
  };
  const std::vector<bool> written = written_params(function_);
  std::vector<Span> spans;
  for (std::size_t i = 0; i < written.size(); ++i) {
    const Buffer& buffer = function_.params[i].buffer;
    if (!buffer) continue;
    Value size = b_.i64(bytes(buffer->type));
    // Strided buffers may interleave without sharing an element, so only their first is compared.
    for (std::size_t d = 0; d < buffer->rank(); ++d) {
      const Expr extent = maximum(buffer->shape[d], 0);
      const bool strided = settings_.declared_strides && has_constant_strides(buffer) && has_gaps(buffer);
      size = b_.op(LLVMMul, size, emit_index(strided ? minimum(extent, 1) : extent));
    }
    const Value begin = b_.convert(LLVMPtrToInt, frame_.addresses.at(buffer.get()), b_.integer(64));
    spans.push_back({begin, b_.op(LLVMAdd, begin, size), written[i]});
  }
  Value apart = nullptr;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (!spans[i].written && !spans[j].written) continue;
      const Value pair = b_.op(LLVMOr, b_.compare(LLVMIntULE, spans[i].end, spans[j].begin),
                               b_.compare(LLVMIntULE, spans[j].end, spans[i].begin));
      apart = apart == nullptr ? pair : b_.op(LLVMAnd, apart, pair);
    }
  }
  if (apart != nullptr)
    return_unless(apart, status_of(Kind::Assumption, "a buffer that is written overlaps no other", {}));
}

Value Emitter::emit_checked_index(const Expr& call) {
  // Frozen, since an index from unwritten memory could otherwise pass the test with one value and be used
  // with another.
  const Value index = LLVMBuildFreeze(b_.raw(), emit_index(call.arg(0)), "");
  Value outside = b_.compare(LLVMIntUGE, index, emit_index(maximum(call.arg(1), 0)));
  outside = masked_by(outside);
  const std::string& place = call.arg(3).name();
  return_unless(b_.negate(lanes_of(outside) == 0 ? outside : b_.any_lane(outside)),
                status_of(Kind::Bounds,
                          fmt::format("an index of {} is out of bounds{}{}", call.arg(2).name(),
                                      place.empty() ? "" : " at ", place),
                          {}));
  return index;
}

Value Emitter::emit_sort(const Expr& call) {
  const Value compare =
      b_.define("tirproof.compare", {b_.pointer(), b_.pointer()}, [&](Value function, const auto& items) {
        LLVMSetLinkage(function, LLVMInternalLinkage);
        const Value x = b_.load(b_.integer(64), items[0]), y = b_.load(b_.integer(64), items[1]);
        b_.return_value(b_.select(b_.compare(LLVMIntSLT, x, y), b_.i32(-1),
                                  b_.resize(b_.compare(LLVMIntSGT, x, y), b_.integer(32), false)));
      });
  return b_.call("qsort", b_.in_register(Type::Void),
                 {emit(call.arg(0)), emit_index(call.arg(1)), b_.i64(sizeof(std::int64_t)), compare});
}

}  // namespace tirproof::detail::cpu
