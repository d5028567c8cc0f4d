#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "backends/tile/detail/bytecode.h"
#include "backends/tile/run.h"
#include "ir/formats/graph.h"
#include "schedule/fuse_graph.h"
#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;

TileProgram lowered(const Source& source, const FuseOptions& options = {}) {
  return lower_to_tile(fuse_graph(read_graphs(source).function(), options).function);
}

TileProgram from_corpus(const std::string& name, const FuseOptions& options = {}) {
  return lowered(source_from_file("corpora/graphs/" + name + ".mlir"), options);
}

std::optional<std::string> fault_of(const TileProgram& program, const Sizes& sizes = {}) {
  Arguments arguments = noise_arguments(program.function, sizes, Noise::Reals, 1);
  return simulate_tile(program, arguments);
}

std::vector<Shape> view_shapes(const TileProgram& program) {
  std::vector<Shape> shapes;
  for (const TypeEntry& type : decode(program.bytecode).types) {
    if (type.tag == TypeTag::PartitionView) shapes.push_back(type.shape);
  }
  return shapes;
}

void for_each_op(std::vector<Operation>& body, const std::function<void(Operation&)>& visit) {
  for (Operation& op : body) {
    visit(op);
    for_each_op(op.body, visit);
  }
}

TileProgram with_ops(TileProgram program, Opcode code, const std::function<void(Operation&)>& change) {
  Bytecode bytecode = decode(program.bytecode);
  for_each_op(bytecode.entries[0].body, [&](Operation& op) {
    if (op.code == code) change(op);
  });
  program.bytecode = encode(bytecode);
  return program;
}

TEST(Bytecode, AnEmptyKernelIsTheFileThatTheAssemblerAccepts) {
  const Bytecode empty{.types = {{.tag = TypeTag::Function}}, .entries = {{"k", 0, {{.lists = {{}}}}}}};
  std::string hex;
  for (const unsigned char byte : encode(empty)) hex += fmt::format("{:02x}", byte);
  EXPECT_EQ(hex,
            "7f54696c654952000d010000820908cb0100000200035c0000850b0401cbcbcb00000000100000"
            "810904cbcb01cbcbcb000000006b00");
}

TEST(Bytecode, DecodesToWhatWasEncodedAndRefusesEveryPrefix) {
  const std::string bytes = from_corpus("06_softmax", {{4}, 32}).bytecode;
  EXPECT_EQ(encode(decode(bytes)), bytes);
  for (std::size_t length = 0; length < bytes.size(); length += 7)
    EXPECT_THROW(decode(bytes.substr(0, length)), InternalError) << length;
}

TEST(Lowering, GridAndTilesFollowTheOptions) {
  const TileProgram program = from_corpus("08_matmul", {{8, 4}, 16});
  EXPECT_THAT(view_shapes(program), ElementsAre(Shape{8, 16}, Shape{16, 4}, Shape{8, 4}));
  EXPECT_THAT(describe_launches(program), HasSubstr("grid (3, 5), launched as 15 tile blocks"));
}

TEST(Lowering, GridAndTilesFollowTheAttribute) {
  const TileProgram program = from_corpus("09_matmul_bias_relu");
  EXPECT_EQ(view_shapes(program).back(), (Shape{16, 16}));
  EXPECT_THAT(describe_launches(program), HasSubstr("grid (2, 3)"));
}

TEST(Lowering, ViewsHaveTheDeclaredStrides) {
  std::vector<Shape> strides;
  for (const TypeEntry& type : decode(from_corpus("11_noncontiguous_strides", {{4, 8}}).bytecode).types) {
    if (type.tag == TypeTag::TensorView) strides.push_back(type.strides);
  }
  EXPECT_THAT(strides, ElementsAre(Shape{32, 1}, Shape{1, 12}, Shape{40, 2}, Shape{24, 1}));
}

TEST(Lowering, ATensorIsItsPointerThenItsRunTimeExtentsAndStrides) {
  const TileProgram program = from_corpus("16_dynamic_dim", {{8, 8}});
  EXPECT_THAT(describe_launches(program), HasSubstr("(float32 alpha, float32* x, int32 n, int32 x_stride0, "
                                                    "float32* y, int32 n, float32* result0, int32 n)"));
  EXPECT_THAT(view_shapes(program), testing::Each(Shape{8, 8}));
  EXPECT_EQ(view_shapes(program).size(), 2);
  for (const std::int64_t n : {1, 8, 9}) EXPECT_EQ(fault_of(program, {{"n", n}}), std::nullopt);
}

TEST(Lowering, RefusesAFunctionThatIsNotFused) {
  const Function graph = read_graphs(source_from_file("corpora/graphs/08_matmul.mlir")).function();
  EXPECT_THAT([&] { lower_to_tile(graph); },
              ThrowsMessage<Unsupported>(HasSubstr("a kernel that `fuse` wrote")));
}

TEST(Simulator, PaddingThatReachesAResultIsAFault) {
  const TileProgram program = from_corpus("05_row_reduce", {{4}, 64});
  ASSERT_EQ(fault_of(program), std::nullopt);
  const auto unmasked = [](Operation& select) { select.operands[2] = select.operands[1]; };
  EXPECT_THAT(fault_of(with_ops(program, Opcode::Select, unmasked)),
              Optional(HasSubstr("gets an undefined value")));
}

TEST(Simulator, ATileOutsideItsViewIsAFault) {
  TileProgram program = from_corpus("01_pointwise_chain", {{8, 8}});
  program.kernels[0].grid[0] = 4;
  EXPECT_THAT(fault_of(program), Optional(HasSubstr("tile 3 of 8 elements is outside an extent of 24")));
}

TEST(Simulator, APointerOutsideItsArrayIsAFault) {
  const auto unbounded = [](Operation& remainder) { remainder.code = Opcode::MaxI; };
  EXPECT_THAT(fault_of(with_ops(from_corpus("14_interior_reshape", {{4, 4}}), Opcode::RemI, unbounded)),
              Optional(HasSubstr("is no element of")));
}

TEST(Simulator, OverlappingStoresAreAFault) {
  const auto diagonal = [](Operation& store) { store.lists[0][1] = store.lists[0][0]; };
  EXPECT_THAT(fault_of(with_ops(from_corpus("01_pointwise_chain", {{8, 8}}), Opcode::StoreView, diagonal)),
              Optional(HasSubstr("was already stored by tile block")));
}

TEST(Simulator, AnElementThatIsLeftOutIsAFault) {
  TileProgram program = from_corpus("01_pointwise_chain", {{8, 8}});
  program.kernels[0].grid[0] = 2;
  EXPECT_EQ(fault_of(program), "result0[16, 0] is never stored");
}

TEST(Simulator, AnAlignmentThatWasNotPromisedIsAFault) {
  const auto greedy = [](Operation& assume) { assume.numbers[0] *= 2; };
  EXPECT_THAT(fault_of(with_ops(from_corpus("09_matmul_bias_relu"), Opcode::Assume, greedy)),
              Optional(HasSubstr("no multiple of 32")));
}

TEST(Simulator, RefusesValuesThatOverlappingStridesCannotHold) {
  const TileProgram program = lowered(source_from_text(R"mlir(nv_tensor_ir.graph @g(
      %a: tensor<4x4xf32> {nv_tensor_ir.stride = "(1,1)"}) -> tensor<4x4xf32> { results %a : tensor<4x4xf32> })mlir"));
  EXPECT_THAT([&] { fault_of(program); }, ThrowsMessage<InputError>(HasSubstr("share an address")));
}

// The greatest error over all pairs of the points, in units of the type's epsilon.
double worst_error(Type type, const std::string& op, const std::vector<double>& points,
                   long double (*exact)(long double, long double)) {
  const std::int64_t count = std::ssize(points) * (op == "erf %a" ? 1 : std::ssize(points));
  const std::string tensor = fmt::format("tensor<{}xf{}>", count, bits(type));
  const TileProgram program = lowered(source_from_text(fmt::format(
      "nv_tensor_ir.graph @g(%a: {0}, %b: {0}) -> {0} {{ %y = {1} : {0} results %y : {0} }}", tensor, op)));
  Arguments arguments(3, Tensor(type, {count}));
  for (std::int64_t i = 0; i < count; ++i) {
    arguments[0].set(i, points[i % points.size()]);
    arguments[1].set(i, points[i / points.size()]);
  }
  EXPECT_EQ(simulate_tile(program, arguments), std::nullopt);
  long double worst = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const long double wanted = exact(arguments[0].get(i), arguments[1].get(i));
    const double got = arguments[2].get(i);
    EXPECT_EQ(std::isnan(got), std::isnan(wanted)) << i;
    if (std::isnan(wanted)) continue;
    EXPECT_EQ(std::signbit(got), std::signbit(wanted)) << i;
    if (got != wanted) worst = std::max(worst, std::abs((got - wanted) / wanted));
  }
  return static_cast<double>(worst) / (type == Type::Float32 ? 0x1p-23 : 0x1p-52);
}

std::vector<double> points_up_to(double limit, int count) {
  std::vector<double> points{0.0, -0.0, 1e-15, 1, -1, 1e15, HUGE_VAL, -HUGE_VAL, std::nan("")};
  for (int i = 1; i <= count; ++i) points.push_back(limit * std::sin(i * std::numbers::e));
  return points;
}

TEST(Expansions, ErfAndAtan2AreWithinTwoEpsilons) {
  for (const Type type : {Type::Float32, Type::Float64}) {
    EXPECT_LT(worst_error(type, "erf %a", points_up_to(7, 3000),
                          [](long double x, long double) { return std::erf(x); }),
              2);
    EXPECT_LT(worst_error(type, "atan2 %a, %b", points_up_to(3, 50),
                          [](long double y, long double x) { return std::atan2(y, x); }),
              2);
  }
}

}  // namespace
}  // namespace tirproof::detail::tile
