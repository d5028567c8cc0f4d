#include "ir/formats/graph.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "ir/core/same_ir.h"
#include "ir/interp/interpreter.h"
#include "support/error.h"

namespace tirproof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

/// The body starts on line 2, and gives %y.
std::string graph_text(std::string_view arguments, std::string_view result, std::string_view body) {
  return fmt::format("nv_tensor_ir.graph @g({0}) -> {1} {{\n{2}\nresults %y : {1}\n}}", arguments, result,
                     body);
}

std::vector<double> result_of(const std::string& text, const std::vector<std::vector<double>>& inputs) {
  const Function function = read_graphs(text).function();
  Arguments arguments = noise_arguments(function, {}, Noise::Reals, 0);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    for (std::size_t i = 0; i < inputs[k].size(); ++i)
      arguments[k].set(static_cast<std::int64_t>(i), inputs[k][i]);
  }
  EXPECT_FALSE(interpret(function, arguments));
  std::vector<double> values;
  for (std::int64_t i = 0; i < arguments.back().size(); ++i) values.push_back(arguments.back().get(i));
  return values;
}

std::vector<double> binary(std::string_view op, std::string_view element, const std::vector<double>& a,
                           const std::vector<double>& b) {
  const std::string type = fmt::format("tensor<{}x{}>", a.size(), element);
  return result_of(
      graph_text(fmt::format("%a: {0}, %b: {0}", type), type, fmt::format("%y = {} %a, %b : {}", op, type)),
      {a, b});
}

TEST(GraphReader, DivisionTruncatesAndModFloors) {
  const std::vector<double> a{7, -7, 7, -128, 5};
  const std::vector<double> b{2, 2, -2, -1, 0};
  EXPECT_THAT(binary("div", "si8", a, b), ElementsAre(3, -3, -3, -128, 0));
  EXPECT_THAT(binary("rem", "si8", a, b), ElementsAre(1, -1, 1, 0, 0));
  EXPECT_THAT(binary("mod", "si8", a, b), ElementsAre(1, 1, -1, 0, 0));
  EXPECT_THAT(binary("mod", "f32", a, b), ElementsAre(1, 1, -1, 0, IsNan()));
}

TEST(GraphReader, MinAndMaxPropagateNan) {
  EXPECT_THAT(binary("max", "f32", {NAN, 1, 1}, {1, NAN, 2}), ElementsAre(IsNan(), IsNan(), 2));
  EXPECT_THAT(binary("min", "f16", {NAN, 1, 1}, {1, NAN, 2}), ElementsAre(IsNan(), IsNan(), 1));
}

TEST(GraphReader, NanConvertsToFalse) {
  const std::string text =
      graph_text("%a: tensor<3xf32>", "tensor<3xi1>", "%y = convert %a : tensor<3xf32> -> tensor<3xi1>");
  EXPECT_THAT(result_of(text, {{NAN, 0, -0.5}}), ElementsAre(0, 0, 1));
}

TEST(GraphReader, PowTakesAnIntegerExponent) {
  const std::string text = graph_text("%a: tensor<2xf32>, %b: tensor<2xsi32>", "tensor<2xf32>",
                                      "%y = pow %a, %b : (tensor<2xf32>, tensor<2xsi32>) -> tensor<2xf32>");
  EXPECT_THAT(result_of(text, {{-2, 4}, {3, -1}}), ElementsAre(-8, 0.25));
}

TEST(GraphReader, FloatsMayBeWrittenAsBits) {
  EXPECT_THAT(
      result_of(graph_text("", "tensor<1xf16>", "%s = constant 0xFC00 : f16\n%y = splat %s : tensor<1xf16>"),
                {}),
      ElementsAre(-HUGE_VAL));
}

TEST(GraphReader, AWhollyGenericModuleIsTheSameFunction) {
  const Module custom = read_graphs(R"mlir(
    nv_tensor_ir.graph @g(%a: tensor<2x3xf32> {nv_tensor_ir.stride = "(4,1)"}) -> tensor<2x1xi1> {
      %r = reduce(%a) <dimensions = [1], reduction_mode = <amax>> : tensor<2x3xf32> -> tensor<2x1xf32>
      %y = cmp %r olt %r : tensor<2x1xf32>
      results %y : tensor<2x1xi1>
    })mlir");
  const Module generic = read_graphs(R"mlir("builtin.module"() ({
    "nv_tensor_ir.graph"() <{arg_attrs = [{nv_tensor_ir.stride = "(4,1)"}], sym_name = "g",
                             function_type = (tensor<2x3xf32>) -> tensor<2x1xi1>}> ({
    ^bb0(%a: tensor<2x3xf32>):
      %r = "nv_tensor_ir.reduce"(%a) <{dimensions = array<i32: 1>, reduction_mode = #nv_tensor_ir.reduction_mode<amax>}>
          : (tensor<2x3xf32>) -> tensor<2x1xf32> loc("a.py":3:4)
      %y = "nv_tensor_ir.cmp"(%r, %r) <{comparator = #nv_tensor_ir<comparator olt>}>
          : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x1xi1>
      "nv_tensor_ir.results"(%y) : (tensor<2x1xi1>) -> ()
    }) : () -> ()
    }) : () -> ())mlir");
  EXPECT_TRUE(detail::same_ir(custom.function(), generic.function()));
}

TEST(GraphReader, OpsDecideWhichRunTimeExtentsAreOne) {
  const Function function =
      read_graphs(graph_text("%a: tensor<?x?xf32>, %b: tensor<?x?xf32>", "tensor<?x?xf32>",
                             "%y = matmul(%a, %b) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>"))
          .function();
  std::vector<std::string> extents;
  for (const Param& param : function.params) {
    for (const Expr& extent : param.buffer->shape) extents.push_back(to_string(extent));
  }
  EXPECT_THAT(extents, ElementsAre("n", "n1", "n1", "n2", "n", "n2"));
}

TEST(GraphReader, AnOpWithoutALoweringLeavesItsGraphUnmodelled) {
  const Module module =
      read_graphs(graph_text("%a: tensor<4xf32>", "tensor<4xf32>", "%y = relu_bwd %a, %a : tensor<4xf32>"));
  ASSERT_TRUE(module.functions[0].unmodelled);
  EXPECT_EQ(module.functions[0].unmodelled->pos.line, 2);
}

TEST(GraphReader, ALatin1FileReadsAsItsUtf8Copy) {
  const auto text = [](std::string_view acute, std::string_view grave) {
    return fmt::format(
        "// caf{0}\nnv_tensor_ir.graph @caf{0}(%{0}: tensor<4xf32>, %{1}: tensor<4xf32>) -> tensor<4xf32> "
        "{{\n"
        "%y = sub %{0}, %{1} : tensor<4xf32>\nresults %y : tensor<4xf32>\n}}",
        acute, grave);
  };
  for (const std::string& file : {text("\xE9", "\xE8"), text("é", "è")}) {
    const Function function = read_graphs(file).function();
    EXPECT_EQ(function.name, "café");
    EXPECT_EQ(function.params[1].name(), "è");
    EXPECT_THAT(result_of(file, {{5, 6, 7, 8}, {1, 1, 2, 2}}), ElementsAre(4, 5, 5, 6));
  }
  EXPECT_THROW(read_graphs(text("\\q", "b")), InputError);
}

TEST(GraphReader, ErrorsNameTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"%y = add %a, %b : tensor<4x8xf32>", "%b is tensor<4x8xsi32>, but is used as tensor<4x8xf32>"},
      {"%y = add %a, %c : tensor<4x8xf32>", "%c is not defined"},
      {"%y = add %a : tensor<4x8xf32>", "it takes 2 operands, but has 1"},
      {"%y = exp %b : tensor<4x8xsi32>", "it takes floats"},
      {"%a = exp %a : tensor<4x8xf32>", "%a is already defined"},
      {"%y = frobnicate %a : tensor<4x8xf32>", "`frobnicate` is no op"},
      {"%y = cmp %a lt %a : tensor<4x8xf32>", "floats take oeq"},
      {"%y = binary_select %a, %a, %a : tensor<4x8xf32>", "must hold i1"},
      {"%y = convert %a : tensor<4x8xf32> -> tensor<4x8xi32>", "i32 has no sign"},
      {"%y = constant dense<300> : tensor<4x8xui8>", "300 is not a value of uint8"},
      {"%y = reshape %a : tensor<4x8xf32> -> tensor<5x6xf32>", "differ in size"},
      {"%y = broadcast %a : tensor<4x8xf32> -> tensor<8x8xf32>", "only an extent of 1 can grow"},
      {"%y = transpose %a permutation = [1, 0] : tensor<4x8xf32> -> tensor<4x8xf32>",
       "the result is float32 8x4"},
      {"%y = transpose %a permutation = [1, 1] : tensor<4x8xf32> -> tensor<8x8xf32>", "repeats dimension 1"},
      {"%y = slice %a starts = [0, 0] limits = [4, 9] strides = [1, 1] : tensor<4x8xf32> -> tensor<4x9xf32>",
       "outside dimension 1"},
      {"%y = matmul(%a, %a) : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>",
       "dimension 1 of tensor<4x8xf32> is not dimension 0"},
      {"%y = reduce(%a) <dimensions = [2], reduction_mode = <add>> : tensor<4x8xf32> -> tensor<4x1xf32>",
       "has no dimension 2"},
      {"%y = reduce(%a) <dimensions = [1], reduction_mode = <customize>> : tensor<4x8xf32> -> "
       "tensor<4x1xf32>",
       "`customize` is none of"},
  };
  for (const auto& [op, cause] : cases) {
    try {
      read_graphs(graph_text("%a: tensor<4x8xf32>, %b: tensor<4x8xsi32>", "tensor<4x8xf32>", op));
      ADD_FAILURE() << op;
    } catch (const InputError& error) {
      EXPECT_THAT(error.cause(), HasSubstr(cause));
      EXPECT_EQ(error.pos().line, 2) << op;
    }
  }
}

TEST(GraphReader, EveryCutOfAGraphIsAnErrorWithAPlace) {
  const std::string text = source_from_file("corpora/graphs/18_masked_custom_reduce.mlir")->text();
  for (std::size_t length = 0; length < text.rfind('}'); ++length) {
    try {
      read_graphs(text.substr(0, length));
      ADD_FAILURE() << length;
    } catch (const InputError& error) {
      EXPECT_TRUE(error.pos()) << error.what();
    }
  }
}

}  // namespace
}  // namespace tirproof
