#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "ir/core/tensor.h"
#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Source, ReadsAsACleanFileHoweverItWasSaved) {
  EXPECT_EQ(source_from_text("\xEF\xBB\xBF\x1B[38;5;28ma\x1B[0m\r\nb\rc")->text(), "a\nb\nc");
  EXPECT_EQ(source_from_text(std::string_view("\xFF\xFE\xE9\0\r\0\n\0", 8))->text(), "\u00E9\n");
}

TEST(Error, PointsAtTheCharacter) {
  const SourcePos pos{source_from_text("x\n\u00E9 = y\n", "a.py"), 2, 6};
  EXPECT_STREQ(InputError("no y", pos).what(), "a.py:2:5: no y\n  \u00E9 = y\n      ^");
}

TEST(Type, RoundsHalvesOnceAndToEven) {
  EXPECT_EQ(round_to(Type::Float16, 2049), 2048);
  EXPECT_EQ(round_to(Type::Float16, 2049 + 0x1p-30), 2050);
  EXPECT_EQ(round_to(Type::Float16, 65520), HUGE_VAL);
  EXPECT_EQ(round_to(Type::Float16, 0x1p-25), 0);
  EXPECT_EQ(round_to(Type::BFloat16, 259), 260);
}

TEST(Expr, FoldingKeepsOverflowsLoadsAndFloats) {
  const Buffer a = make_buffer({.name = "A", .type = Type::Int32, .shape = {4}});
  EXPECT_EQ(to_string(Expr(1 << 30) * 4), "1073741824 * 4");
  EXPECT_EQ(to_string(make_load(a, {9}) * 0), "A[9] * 0");
  EXPECT_EQ(to_string(make_var("x", Type::Float32) + 0), "x + 0");
  EXPECT_EQ(to_string(floormod(Expr(-7), 3)), "2");
  EXPECT_THAT([&] { make_load(a, {1, 2}); }, ThrowsMessage<InputError>(HasSubstr("A has 1 dimensions")));
}

TEST(Visit, SubstitutesByIdentityAndSharesTheRest) {
  const Var i = make_var("i");
  const Var twin = make_var("i");
  const Stmt store(Store{make_buffer({.name = "A", .shape = {4}}), {i}, 1});
  EXPECT_TRUE(substitute(store, {{twin, 2}}).same_as(store));
  EXPECT_TRUE(substitute(store, {{i, 2}}).as<Store>()->indices[0].is_int(2));
}

TEST(Tensor, ReadsSizesOffShapes) {
  const Var n = make_var("n");
  const Function function{
      .params = {{make_buffer({.name = "A", .type = Type::BFloat16, .shape = {n * 2 + 1}})}}, .sizes = {n}};
  const Arguments arguments = noise_arguments(function, {{"n", 5}}, Noise::Reals, 7);
  EXPECT_EQ(sizes_of(function, arguments), (Sizes{{"n", 5}}));
  EXPECT_EQ(arguments[0].get(10), noise_at(Noise::Reals, Type::BFloat16, 7, 0, 10));
  EXPECT_THAT([&] { sizes_of(function, Arguments{Tensor(Type::BFloat16, {4})}); },
              ThrowsMessage<InputError>(HasSubstr("but is bfloat16 of shape (4)")));
  EXPECT_THAT([] { Tensor(Type::Float32, {1 << 30, 1 << 30}); },
              ThrowsMessage<InputError>(HasSubstr("the limit is")));
}

}  // namespace
}  // namespace tirproof
