// The shape of fused kernels, and what is refused. The sweep of random graphs proves and runs them.
#include "schedule/fuse_graph.h"

#include <gmock/gmock.h>

#include "ir/formats/graph.h"
#include "ir/gpu/tile_kernel.h"
#include "support/error.h"

namespace tirproof {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Function graph_in(const std::string& path) {
  return read_graphs(source_from_file("corpora/" + path + ".mlir")).function();
}

std::vector<std::int64_t> grid_of(const FusedGraph& fused) {
  std::vector<std::int64_t> extents;
  for (const For* loop : detail::graph::loop_nest(fused.function.root().body).loops)
    extents.push_back(loop->extent.int_value());
  return extents;
}

TEST(Fusion, OptionsOverrideTheAttribute) {
  const Function graph = graph_in("graphs/09_matmul_bias_relu");
  EXPECT_THAT(fuse_graph(graph).tile_sizes, ElementsAre(16, 16));
  EXPECT_THAT(grid_of(fuse_graph(graph, {{8, 32}})), ElementsAre(4, 2));
}

TEST(Fusion, TileSizesMayLeaveOutWhatIsReduced) {
  EXPECT_THAT(fuse_graph(graph_in("graphs/05_row_reduce"), {{4}}).tile_sizes, ElementsAre(4));
  EXPECT_THAT(fuse_graph(graph_in("graphs/05_row_reduce"), {{4, 1}}).tile_sizes, ElementsAre(4));
  EXPECT_EQ(fuse_graph(graph_in("graphs/06_softmax"), {{2}}).tile_sizes[0], 2);
}

TEST(Fusion, ARowIsReducedByOneTileBlockAlone) {
  EXPECT_THAT(grid_of(fuse_graph(graph_in("graphs/06_softmax"), {{2, 8}})), ElementsAre(5));
}

TEST(Fusion, RefusesBadTileSizes) {
  const Function graph = graph_in("graphs/03_transpose_add");
  EXPECT_THAT([&] { fuse_graph(graph, {{4, 3, 4}}); }, ThrowsMessage<InputError>(HasSubstr("power of two")));
  EXPECT_THAT([&] { fuse_graph(graph, {{4, 4}}); },
              ThrowsMessage<InputError>(HasSubstr("has 3 non-reduction dimensions")));
  EXPECT_THAT([&] { fuse_graph(graph, {{256, 256, 256}}); },
              ThrowsMessage<InputError>(HasSubstr("past the limit")));
}

TEST(Fusion, NamesTheOpThatPreventsOneKernelOrSplitsThere) {
  const Function graph = graph_in("examples/graphs/three_products");
  EXPECT_THAT([&] { fuse_graph(graph); },
              ThrowsMessage<Unsupported>(AllOf(HasSubstr("three_products.mlir:6"),
                                               HasSubstr("%ab is a reduction"), HasSubstr("--allow-split"))));
  const FusedGraph fused = fuse_graph(graph, {.allow_split = true});
  EXPECT_FALSE(fused.splits.empty());
  EXPECT_EQ(items_of(fused.function.root().body).size(), fused.splits.size() + 1);
  EXPECT_EQ(fused.function.root().allocations.size(), fused.splits.size());
}

}  // namespace
}  // namespace tirproof
