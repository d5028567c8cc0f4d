#include "ir/arith/arith.h"

#include <gtest/gtest.h>

#include <random>

#include "ir/core/tensor.h"

namespace tirproof::detail {
namespace {

class ArithTest : public ::testing::Test {
protected:
  ArithTest() {
    arith.bind_size(n);
    arith.bind(i, {0, 6});
    arith.bind(j, {0, 4});
    arith.bind(k, {0, n});
  }

  std::string simple(const Expr& expr) const { return to_string(arith.simplify(expr)); }

  Expr random_expr(int depth) {
    if (depth == 0) return std::vector<Expr>{i, j, k, n, pick(9) - 2}[pick(5)];
    const Expr a = random_expr(depth - 1);
    const Expr divisor = pick(6) == 0 ? n : Expr(std::vector{2, 3, 4, 8, 12}[pick(5)]);
    switch (pick(9)) {
    case 0: return a - random_expr(pick(depth));
    case 1: return floordiv(a, divisor);
    case 2: return floormod(a, divisor);
    case 3: return floordiv(a, divisor) * divisor + floormod(a, divisor);
    case 4: return make_binary(pick(2) == 0 ? Op::Min : Op::Max, a, random_expr(pick(depth)));
    case 5: return cast(a.type() == Type::Int32 ? Type::Int64 : Type::Int32, a);
    default: return a * divisor + random_expr(pick(depth));
    }
  }

  int pick(int count) { return static_cast<int>(random() % count); }

  Sizes random_point() {
    const int size = 1 + pick(9);
    return {{"i", pick(6)}, {"j", pick(4)}, {"k", pick(size)}, {"n", size}};
  }

  Var i = make_var("i"), j = make_var("j"), k = make_var("k"), n = make_var("n");
  Arith arith;
  std::mt19937 random{1};
};

TEST_F(ArithTest, RemovesDivisionsThatRangesDecide) {
  EXPECT_EQ(simple(floordiv(i * 4 + j, 4)), "i");
  EXPECT_EQ(simple(floormod(i * 4 + j, 8)), "i % 2 * 4 + j");
  EXPECT_EQ(simple(floordiv(i * n + k, n)), "i");
  EXPECT_EQ(simple(floormod(floordiv(k, 4), 2)), "k % 8 // 4");
}

TEST_F(ArithTest, RejoinsDigits) {
  EXPECT_EQ(simple(floordiv(k, 12) * 12 + floordiv(floormod(k, 12), 3) * 3 + floormod(k, 3)), "k");
  EXPECT_EQ(simple(floordiv(i, n) * n + floormod(i, n)), "i");
}

TEST_F(ArithTest, ProvesSymbolicInequalities) {
  EXPECT_TRUE(arith.can_prove(lt(k, n)));
  EXPECT_TRUE(arith.can_prove(lt(floordiv(k, 4), ceildiv(n, 4))));
  EXPECT_TRUE(arith.can_prove(lt(i * n + k, n * 6)));
  EXPECT_FALSE(arith.can_prove(lt(k + 1, n)));
  arith.assume(lt(i * 4 + j, 21));
  EXPECT_EQ(arith.bounds(i * 8 + j * 2).high, 40);
}

TEST_F(ArithTest, RelaxesToATile) {
  const auto tile = arith.relax(i * 4 + j - 1, {{j, {0, 4}}});
  ASSERT_TRUE(tile);
  EXPECT_EQ(to_string(tile->min), "i * 4 - 1");
  EXPECT_EQ(to_string(tile->extent), "4");
}

TEST_F(ArithTest, AgreesWithEvaluationOnRandomExpressions) {
  for (int round = 0; round < 3000; ++round) {
    const Expr expr = random_expr(1 + pick(4));
    const Expr guard = le(random_expr(1), random_expr(1));
    Arith guarded = arith;
    guarded.assume(guard);
    const Expr test = le(expr, random_expr(2));
    const Expr simplified = guarded.simplify(expr);
    const Expr decided = guarded.simplify(test);
    const Interval bounds = guarded.bounds(expr);
    const auto range = arith.relax(expr, {{j, {0, 4}}, {k, {0, n}}});
    for (int sample = 0; sample < 6; ++sample) {
      Sizes at = random_point();
      if (evaluate_size(guard, at) == 0) continue;
      const std::int64_t value = evaluate_size(expr, at);
      ASSERT_EQ(evaluate_size(simplified, at), value)
          << to_string(expr) << " became " << to_string(simplified);
      ASSERT_EQ(evaluate_size(decided, at), evaluate_size(test, at)) << to_string(test);
      ASSERT_TRUE(bounds.low <= value && value <= bounds.high) << to_string(expr);
      at.erase("j");
      at.erase("k");
      if (!range) continue;
      const std::int64_t offset = value - evaluate_size(range->min, at);
      ASSERT_TRUE(offset >= 0 && offset < evaluate_size(range->extent, at)) << to_string(expr);
    }
  }
}

}  // namespace
}  // namespace tirproof::detail
