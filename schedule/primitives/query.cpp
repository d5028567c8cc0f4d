// The queries, which change nothing.
#include <algorithm>

#include "schedule/analysis/access.h"
#include "schedule/steps/arguments.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

Value get_sblock(Call& call) {
  call.value("func_name") = call.function.name;
  return call.ref(find_block(call.function, call.text("name")));
}

Value get_loops(Call& call) { return call.refs(call.subject().loops()); }
Value get_child_blocks(Call& call) { return call.refs(child_blocks(call.subject().stmt())); }
Value get_producers(Call& call) { return call.refs(producers_of(call.subject())); }
Value get_consumers(Call& call) { return call.refs(consumers_of(call.subject())); }

Value get_output_blocks(Call& call) {
  const Site scope = call.subject();
  const auto is_local = [&](const Region& region) {
    return std::ranges::count(scope.block().allocations, region.buffer) != 0;
  };
  std::vector<Stmt> blocks = child_blocks(scope.stmt());
  std::erase_if(blocks,
                [&](const Stmt& block) { return std::ranges::all_of(block.as<Block>()->writes, is_local); });
  return call.refs(blocks);
}

}  // namespace

Family query_primitives() {
  return {
      {"get_sblock",
       {{"name", Takes::String}, {"func_name", Takes::String, Value()}},
       get_sblock,
       "GetSBlock"},
      {"get_loops", {kBlock}, get_loops},
      {"get_child_blocks", {kBlockOrLoop}, get_child_blocks},
      {"get_producers", {kBlock}, get_producers},
      {"get_consumers", {kBlock}, get_consumers},
      {"get_output_blocks", {{"scope_block", Takes::Block}}, get_output_blocks},
      {"enter_postproc", {}, [](Call&) { return Value(); }},
  };
}

}  // namespace tirproof::detail::sched
