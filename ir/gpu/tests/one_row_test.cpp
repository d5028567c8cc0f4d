// A new intrinsic is one row. This program links a table of its own in place of the real one, with a dot
// product that nothing else has heard of, and takes it through every layer.
#include <gmock/gmock.h>

#include "backends/cuda/program.h"
#include "backends/llvm/cpu.h"
#include "ir/formats/tvmscript.h"
#include "ir/gpu/detail/call_decoder.h"
#include "ir/interp/interpreter.h"
#include "schedule/schedule.h"
#include "verify/prove.h"

namespace tirproof::detail {
namespace {

Stmt dot4(CallDecoder& call) {
  const Expr sum = make_load(call.view_at(call.arg(0), 1), {0});
  const Buffer a = call.view_at(call.arg(1), 1), b = call.view_at(call.arg(2), 1);
  const Var k = make_var("k");
  const Expr term = cast(Type::Int32, make_load(a, {k})) * cast(Type::Int32, make_load(b, {k}));
  return call.loop(k, 4, call.assign(sum, sum + term));
}

std::optional<TileCall> dot4_tile(std::string_view /*variant*/) {
  TileCall tile{{make_buffer({.name = "C", .type = Type::Int32, .shape = {1}}),
                 make_buffer({.name = "A", .type = Type::Int8, .shape = {4}}),
                 make_buffer({.name = "B", .type = Type::Int8, .shape = {4}})}};
  for (const Buffer& buffer : tile.buffers) tile.args.push_back(make_field(Op::Data, buffer));
  return tile;
}

constexpr Intrinsic kTable[] = {
    {"dot4", "dot4", 3, Owner::Thread, Effect::Accumulates, 0, dot4, "dot4_", dot4_tile}};

}  // namespace

std::span<const Intrinsic> intrinsic_table() { return kTable; }

namespace {

using testing::HasSubstr;

class OneRow : public testing::Test {
protected:
  OneRow() {
    Schedule schedule(before);
    schedule.tensorize(schedule.split(schedule.get_loops("C")[1], {2, 4})[1], "dot4_s8");
    text = print_tvmscript(schedule.function());
    after = read_tvmscript(text).function();
  }

  const Function before = read_tvmscript(R"(
@T.prim_func
def main(A: T.Buffer((3, 8), "int8"), B: T.Buffer((8,), "int8"), C: T.Buffer((3,), "int32")):
    for i, k in T.grid(3, 8):
        with T.block("C"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                C[vi] = 0
            C[vi] = C[vi] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vk])
)")
                              .function();
  std::string text;
  Function after;
};

TEST_F(OneRow, IsTensorizedPrintedReadAndProved) {
  EXPECT_THAT(text, HasSubstr("T.dot4(C_1.data, A_1.data, B_1.data)"));
  const Verdict verdict = Prover().prove(before, after);
  EXPECT_EQ(verdict.outcome, Outcome::Proved) << verdict.reason;
  EXPECT_THAT(verdict.assumptions, testing::Contains("a dot4 call computes what its views describe"));
}

TEST_F(OneRow, IsRefutedOnAWrongOperand) {
  text.replace(text.find("B_1.data"), 1, "A");
  EXPECT_EQ(Prover().prove(before, read_tvmscript(text).function()).outcome, Outcome::Refuted);
}

TEST_F(OneRow, IsInterpretedAndCompiled) {
  Arguments expected = noise_arguments(before, {}, Noise::SmallIntegers, 1);
  Arguments interpreted = expected, compiled = expected;
  ASSERT_FALSE(interpret(before, expected));
  ASSERT_FALSE(interpret(after, interpreted));
  CpuKernel{after}(compiled);
  EXPECT_EQ(interpreted, expected);
  EXPECT_EQ(compiled, expected);
  Schedule bound(after);
  bound.bind(bound.get_loops("C_o")[0], "threadIdx.x");
  EXPECT_THAT(lower_to_cuda(bound.function()).source, HasSubstr("k < 4"));
}

}  // namespace
}  // namespace tirproof::detail
