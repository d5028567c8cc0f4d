// Tensor expressions, against the programs that people write by hand.
#include "ir/core/te.h"

#include "ir/core/same_ir.h"
#include "ir/interp/interpreter.h"
#include "schedule/tests/support.h"

namespace tirproof::test {
namespace {

using testing::HasSubstr;

Function matmul_relu(const Expr& rows) {
  const te::Tensor a = te::placeholder({rows, 8}, Type::Float32, "A");
  const te::Tensor b = te::placeholder({8, 16}, Type::Float32, "B");
  const te::ReduceAxis k = te::reduce_axis(8, "k");
  const te::Tensor y =
      te::compute({rows, 16}, [&](Var i, Var j) { return te::sum(a(i, k) * b(k, j), {k}); }, "Y");
  const te::Tensor c = te::compute({rows, 16}, [&](Var i, Var j) { return maximum(y(i, j), 0); }, "C");
  return te::create_prim_func({a, b, c});
}

// The one result of a function of one input.
std::vector<double> result_on(const te::Tensor& input, const te::Tensor& output,
                              const std::vector<double>& values) {
  const Function function = te::create_prim_func({input, output});
  Arguments arguments = noise_arguments(function, {}, Noise::Reals, 0);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    arguments[0].set(i, values[static_cast<std::size_t>(i)]);
  EXPECT_FALSE(interpret(function, arguments).has_value());
  std::vector<double> result;
  for (std::int64_t i = 0; i < arguments[1].size(); ++i) result.push_back(arguments[1].get(i));
  return result;
}

TEST(TensorExpressions, MakeTheFunctionThatOneWouldWrite) {
  EXPECT_EQ(detail::first_difference(matmul_relu(12), read_tvmscript(kMatmulRelu).function(),
                                     detail::FunctionAttributes::Ignore),
            std::nullopt);
}

TEST(TensorExpressions, OfSymbolicSizeAreScheduledWithEveryStepChecked) {
  Schedule schedule(matmul_relu(make_var("n")));
  check_every_step(schedule);
  const std::vector<LoopRef> loops = schedule.get_loops("Y");
  const std::vector<LoopRef> rows = schedule.split(loops[0], {{}, 4});
  EXPECT_THROW(schedule.parallel(loops[2]), RefusedStep);
  schedule.reverse_compute_at("C", rows[0]);
  schedule.parallel(rows[0]);
  EXPECT_EQ(outline(schedule.function()), "parallel 1/10/33 { 4 { 16 { 8 { Y } } } 4 { 16 { C } } }");
  EXPECT_TRUE(is_proved(schedule));
}

TEST(TensorExpressions, ReduceFromTheRightStart) {
  for (const Type type : {Type::Float16, Type::Float32, Type::Int8}) {
    const te::Tensor x = te::placeholder({4}, type, "X");
    const te::ReduceAxis k = te::reduce_axis(1, 4);
    const auto reduced = [&](const te::Element& element, const std::vector<double>& values) {
      return result_on(x, te::compute({}, [&] { return element; }), values).at(0);
    };
    EXPECT_EQ(reduced(te::sum(x(k), {k}), {50, 1, 2, 3}), 6);
    EXPECT_EQ(reduced(te::sum(x(k), {k}, x(0)), {50, 1, 2, 3}), 56);
    EXPECT_EQ(reduced(te::max(x(k), {k}), {0, -9, -5, -7}), -5);
    EXPECT_EQ(reduced(te::min(x(k), {k}), {0, 9, 5, 7}), 5);
  }
}

TEST(TensorExpressions, ComputeASharedTensorOnceAndNameEachApart) {
  const te::Tensor x = te::placeholder({2});
  const te::Tensor twice = te::compute({2}, [&](Var i) { return x(i) * 2; });
  const te::Tensor flipped = te::compute({2}, [&](const std::vector<Var>& at) { return twice(1 - at[0]); });
  const te::Tensor both = te::compute({2}, [&](Var i) { return twice(i) - flipped(i); }, "both");
  EXPECT_EQ(outline(te::create_prim_func({x, both})), "2 { compute } 2 { compute_1 } 2 { both }");
  EXPECT_THAT(result_on(x, both, {1, 5}), testing::ElementsAre(-8, 8));
}

TEST(TensorExpressions, RefuseWhatMakesNoProgram) {
  const te::Tensor x = te::placeholder({4}, Type::Float32, "X");
  const te::ReduceAxis k = te::reduce_axis(4);
  const te::Tensor copy = te::compute({4}, [&](Var i) { return x(i); }, "copy");
  const te::Tensor loose = te::compute({4}, [&](Var) { return x(k); }, "loose");
  EXPECT_THAT(error_of([&] { te::create_prim_func({copy}); }), HasSubstr("the placeholder X is read"));
  EXPECT_THAT(error_of([&] { te::create_prim_func({x, x, copy}); }), HasSubstr("is given X twice"));
  EXPECT_THAT(error_of([&] { te::create_prim_func({x}); }), HasSubstr("has only placeholders"));
  EXPECT_THAT(error_of([&] { te::create_prim_func({x, loose}); }),
              HasSubstr("loose uses k, which is neither"));
  EXPECT_THAT(error_of([&] { te::compute({4, 4}, [&](Var i) { return x(i); }); }),
              HasSubstr("has 2 dimensions, but its function takes 1"));
  EXPECT_THAT(error_of([&] { te::sum(x(k), {k, k}); }), HasSubstr("names its axis k twice"));
  EXPECT_THAT(error_of([&] { te::reduce_axis(3, 3); }), HasSubstr("needs a whole number of steps"));
}

}  // namespace
}  // namespace tirproof::test
