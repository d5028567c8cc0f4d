#include "schedule/detail/fusion/pipeline.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

void require(bool holds, const Stmt& stmt, const std::string& rule) {
  if (!holds) throw Unsupported("fuse takes a graph, or a function like one: " + rule, stmt.pos());
}

std::vector<Expr> shape_of(const Block& block, AxisKind kind, std::vector<Var>& iterators) {
  std::vector<Expr> extents;
  for (const Axis& axis : block.axes) {
    if (axis.kind != kind) continue;
    iterators.push_back(axis.var);
    extents.push_back(axis.domain.extent);
  }
  return extents;
}

const Block& only_block(const Stmt& nest) {
  const LoopNest loops = loop_nest(nest);
  const Block* block = loops.body.as<Block>();
  bool plain = block && block->axes.size() == loops.loops.size() && !block->predicate &&
               block->views.empty() && block->allocations.empty();
  for (std::size_t i = 0; plain && i < loops.loops.size(); ++i) {
    const Axis& axis = block->axes[i];
    plain = axis.kind <= AxisKind::Reduce && equal(axis.binding, loops.loops[i]->var) &&
            equal(axis.domain.extent, loops.loops[i]->extent);
  }
  require(plain, nest, "each loop nest holds one block, with one loop for each of its axes");
  return *block;
}

const Expr& without_cast(const Expr& expr) { return expr.op() == Op::Cast ? expr.arg(0) : expr; }

void classify_reduction(Stage& stage) {
  if (stage.outputs.size() != 1 || !stage.code.lets.empty()) return;
  const Store& store = stage.code.stores[0];
  const auto sum = as_accumulation(store.value, make_load(store.buffer, store.indices));
  if (!sum) return;
  stage.combiner = sum->combiner;
  const Expr& term = sum->right;
  stage.contraction = sum->combiner == Combiner::Add && term.op() == Op::Mul && stage.reduce.size() == 1 &&
                      without_cast(term.arg(0)).op() == Op::Load &&
                      without_cast(term.arg(1)).op() == Op::Load &&
                      !equal(without_cast(term.arg(0)).args(), without_cast(term.arg(1)).args());
}

Stage read_stage(const Stmt& nest) {
  const Block& block = only_block(nest);
  Stage stage{.name = block.name, .pos = nest.pos()};
  const std::vector<Expr> shape = shape_of(block, AxisKind::Spatial, stage.spatial);
  stage.reduce_extents = shape_of(block, AxisKind::Reduce, stage.reduce);
  auto code = StraightCode::of(block.body);
  require(code.has_value(), nest, "a block only stores");
  stage.code = std::move(*code);
  for (const Store& store : stage.code.stores) {
    require(equal(store.indices, stage.spatial) && equal(store.buffer->shape, shape), nest,
            "a block writes all of its buffer, indexed by its spatial axes");
    stage.outputs.push_back(store.buffer);
  }
  if (stage.reduce.empty()) {
    require(stage.outputs.size() == 1 && stage.code.lets.empty() && !block.init, nest,
            "a block that does not reduce is one store");
    return stage;
  }
  const auto init = StraightCode::of(block.init);
  require(init && init->lets.empty() && init->stores.size() == stage.outputs.size(), nest,
          "a reduction has T.init");
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    const Store& store = init->stores[i];
    require(store.buffer == stage.outputs[i] && store.value.args().empty() && store.value.op() != Op::Var,
            nest, "a reduction starts from a constant");
    stage.initial_values.push_back(store.value);
  }
  classify_reduction(stage);
  return stage;
}

void add_stage(Pipeline& pipeline, Stage stage, const Stmt& nest) {
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    const bool first =
        pipeline.producers.emplace(stage.outputs[i].get(), Producer{pipeline.stages.size(), i}).second;
    require(first, nest, "only one block writes a buffer");
  }
  pipeline.stages.push_back(std::move(stage));
}

void copy_operands(Pipeline& pipeline, Stage& contraction, const Stmt& nest) {
  Store& store = contraction.code.stores[0];
  store.value = rewrite(store.value, [&](const Expr& node) {
    if (node.op() != Op::Load || node.buffer() == store.buffer) return node;
    const Buffer& source = node.buffer();
    const Buffer copy = make_buffer({.name = source->name, .type = source->type, .shape = source->shape});
    Stage stage{.name = source->name, .pos = contraction.pos, .outputs = {copy}, .operand_copy = true};
    for (const Expr& extent : source->shape) stage.spatial.push_back(make_var("v", extent.type()));
    stage.code.stores = {{copy, stage.spatial, make_load(source, stage.spatial)}};
    add_stage(pipeline, std::move(stage), nest);
    return make_load(copy, node.args());
  });
}

// Records what the stage reads, and checks that nothing has read what it writes.
void check_order(const Stage& stage, const Stmt& nest, std::unordered_set<const BufferNode*>& read) {
  for (const Buffer& output : stage.outputs)
    require(!read.contains(output.get()), nest, "inputs are not written");
  const auto note_loads = [&](const Expr& value) {
    visit(value, [&](const Expr& node) {
      if (node.op() != Op::Load) return;
      read.insert(node.buffer().get());
      require(std::ranges::none_of(node.args(), has_load), nest, "no index comes from data");
      require(std::ranges::count(stage.outputs, node.buffer()) == 0 ||
                  (!stage.reduce.empty() && equal(node.args(), stage.spatial)),
              nest, "only a reduction reads what it writes");
    });
  };
  for (const Let& let : stage.code.lets) note_loads(let.value);
  for (const Store& store : stage.code.stores) note_loads(store.value);
}

}  // namespace

std::optional<Producer> Pipeline::producer(const Buffer& buffer) const {
  const auto found = producers.find(buffer.get());
  return found == producers.end() ? std::nullopt : std::optional(found->second);
}

Pipeline read_pipeline(const Function& function) {
  Pipeline pipeline{.sizes = function.sizes};
  std::unordered_set<const BufferNode*> read;
  for (const Stmt& item : items_of(function.root().body)) {
    if (item.as<Assume>()) {
      pipeline.assertions.push_back(item);
      continue;
    }
    Stage stage = read_stage(item);
    check_order(stage, item, read);
    if (stage.contraction) copy_operands(pipeline, stage, item);
    add_stage(pipeline, std::move(stage), item);
  }
  for (const Buffer& buffer : function.root().allocations) {
    require(pipeline.producer(buffer) || !read.contains(buffer.get()), function.body,
            "what is read is written");
  }
  for (const Param& param : function.params) {
    if (param.buffer && pipeline.producer(param.buffer)) pipeline.results.push_back(param.buffer);
  }
  require(!pipeline.results.empty(), function.body, "it writes a parameter");
  return pipeline;
}

}  // namespace tirproof::detail::graph
