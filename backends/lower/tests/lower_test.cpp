#include <gmock/gmock.h>

#include "backends/lower/passes.h"
#include "ir/formats/tvmscript.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::lower {
namespace {

/// Lowers a program over X and Y, checks that it still means the same, and describes its one allocation as
/// the number of loops round it and its shape.
std::string allocation_in(const std::string& body) {
  const Function function = read_tvmscript(
                                "@T.prim_func\ndef f(X: T.Buffer((34, 20)), Y: T.Buffer((32, 20))):\n    B = "
                                "T.alloc_buffer((34, 20))" +
                                body + "\n")
                                .function();
  Function lowered = function;
  lowered.body = Stmt(Block{.name = "root", .body = to_loops(function)});
  Arguments expected = noise_arguments(function, {}, Noise::Reals, 1);
  Arguments results = expected;
  for (const auto& fault : {interpret(function, expected), interpret(lowered, results)})
    EXPECT_FALSE(fault) << fault->summary;
  EXPECT_TRUE(results == expected);

  std::string found;
  const std::function<void(const Stmt&, int)> search = [&](const Stmt& stmt, int depth) {
    EXPECT_FALSE(stmt.as<Block>());
    if (const auto* allocate = stmt.as<Allocate>()) {
      found += "depth " + std::to_string(depth) + ":";
      for (const Expr& extent : allocate->buffer->shape) found += " " + to_string(extent);
    }
    for (const Stmt& child : children(stmt)) search(child, depth + (stmt.as<For>() != nullptr ? 1 : 0));
  };
  search(lowered.root().body, 0);
  return found;
}

TEST(Allocations, ATileWithAHaloIsSunkAndShrunk) {
  EXPECT_EQ(allocation_in(R"(
    for i0, j in T.grid(4, 20):
        for i in range(10):
            B[i0 * 8 + i, j] = X[i0 * 8 + i, j]
        for i in range(8):
            Y[i0 * 8 + i, j] = B[i0 * 8 + i, j] + B[i0 * 8 + i + 2, j])"),
            "depth 2: 10 1");
}

TEST(Allocations, ATileThatDoesNotDivide) {
  EXPECT_EQ(allocation_in(R"(
    for i, j0 in T.grid(32, 3):
        for j in range(8):
            if j0 * 8 + j < 20:
                B[i, j0 * 8 + j] = X[i, j0 * 8 + j]
        for j in range(8):
            if j0 * 8 + j < 20:
                Y[i, j0 * 8 + j] = B[i, j0 * 8 + j])"),
            "depth 2: 1 8");
}

TEST(Allocations, AnAccumulatorStaysOutsideItsReduction) {
  EXPECT_EQ(allocation_in(R"(
    for i, k in T.grid(32, 20):
        with T.block("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi, 0] = T.float32(0)
            B[vi, 0] = B[vi, 0] + X[vi, vk]
            Y[vi, vk] = B[vi, 0])"),
            "depth 1: 1 1");
}

TEST(Allocations, AValueIsCarriedEvenAgainstTheLabels) {
  EXPECT_EQ(allocation_in(R"(
    for i, j in T.grid(32, 20):
        with T.block("shift"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = X[vi, vj]
            Y[vi, vj] = T.if_then_else(vi > 0, B[vi - 1, vj], T.float32(0)))"),
            "depth 0: 33 20");
}

TEST(Allocations, AWriteUnderAGuardOnDataMayLeaveAnOldValue) {
  EXPECT_EQ(allocation_in(R"(
    for i in range(32):
        if i == 0 or X[i, 0] > T.float32(0):
            B[0, 0] = X[i, 1]
        Y[i, 0] = B[0, 0])"),
            "depth 0: 1 1");
}

TEST(Allocations, EachIterationOfAParallelLoopHasItsOwn) {
  EXPECT_EQ(allocation_in(R"(
    for i in T.parallel(32):
        for j in range(20):
            B[0, j] = X[i, j]
        for j in range(20):
            Y[i, j] = B[0, 19 - j])"),
            "depth 1: 1 20");
}

TEST(Blocks, ViewsStartsAndStepsBecomePlainIndices) {
  EXPECT_EQ(allocation_in(R"(
    for i in range(2, 31, 7):
        with T.block("window"):
            vi = T.axis.spatial(32, i)
            V = T.match_buffer(B[vi, 4:12], (8,))
            for j in range(8):
                V[j] = X[vi, j]
            for j in range(8):
                Y[vi, j] = B[vi, 11 - j])"),
            "depth 1: 1 8");
}

}  // namespace
}  // namespace tirproof::detail::lower
