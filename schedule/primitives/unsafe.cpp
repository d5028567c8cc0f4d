// Steps that TVM takes on trust: another type for a buffer, and other regions for a block.
#include <algorithm>

#include "schedule/analysis/index_maps.h"
#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

Value unsafe_set_dtype(Call& call) {
  const Buffer from =
      written_intermediate(call.function, call.site("block").block(), call.integer("buffer_index"));
  const std::optional<Type> type = parse_type(call.text("dtype"));
  if (!type || *type < Type::Bool) refuse("there is no element type `{}`", call.text("dtype"));
  if (*type == from->type) return {};
  require_only_indexed(call.function.body, from);
  BufferNode description = *from;
  description.type = *type;
  const Buffer to = make_buffer(std::move(description));

  const Stmt loading = rewrite_exprs(call.function.body, [&](const Expr& node) {
    return node.buffer() == from ? make_cast(from->type, make_load(to, node.args())) : node;
  });
  const Stmt storing = rewrite(loading, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || store->buffer != from) return stmt;
    return stmt.with(Store{to, store->indices, make_cast(*type, store->value)});
  });
  call.function.body = replace_buffer(storing, from, to);
  return {};
}

std::vector<Region>& regions_named(Block& block, const std::string& side) {
  if (side != "read" && side != "write") refuse(R"(`buf_type` must be "read" or "write", and is "{}")", side);
  return side == "read" ? block.reads : block.writes;
}

Region& numbered(std::vector<Region>& regions, std::int64_t index) {
  if (index < 0 || index >= std::ssize(regions))
    refuse("the block declares {} such regions, so there is no number {}", regions.size(), index);
  return regions[static_cast<std::size_t>(index)];
}

Value unsafe_hide_buffer_access(Call& call) {
  const Site site = call.site("block");
  Block block = site.block();
  std::vector<Region>& regions = regions_named(block, call.text("buf_type"));
  for (const std::int64_t index : call.value("buf_index_array").list_of<std::int64_t>())
    numbered(regions, index).buffer = nullptr;
  std::erase_if(regions, [](const Region& region) { return !region.buffer; });
  replace(call.function, site, site.stmt().with(std::move(block)));
  return {};
}

Value annotate_buffer_access(Call& call) {
  const Site site = call.site("block");
  Block block = site.block();
  Region& region = numbered(regions_named(block, call.text("buf_type")), call.integer("buffer_index"));
  const Indices ends = fit_to(call.value("gen_new_ranges").get<IndexMap>(), axis_extents(block),
                              describe(site.stmt()))(axis_vars(block));
  if (ends.size() != 2 * region.ranges.size())
    refuse("{} needs {} ranges, and gets {}", region.buffer->name, region.ranges.size(), ends.size() / 2);
  const Arith arith;
  for (std::size_t d = 0; d < region.ranges.size(); ++d)
    region.ranges[d] = {arith.simplify(ends[2 * d]), arith.simplify(ends[2 * d + 1] - ends[2 * d])};

  const std::string key = fmt::format("explicit_{}_region", call.text("buf_type"));
  const Attribute* earlier = find_attribute(block.annotations, key);
  std::vector<Attribute> indices = earlier != nullptr ? earlier->items : std::vector<Attribute>{};
  if (std::ranges::none_of(
          indices, [&](const Attribute& it) { return it.scalar.is_int(call.integer("buffer_index")); }))
    indices.push_back({.scalar = call.integer("buffer_index")});
  set_attribute(block.annotations, key, {.kind = Attribute::Kind::List, .items = std::move(indices)});
  replace(call.function, site, site.stmt().with(std::move(block)));
  return {};
}

}  // namespace

Family unsafe_primitives() {
  return {
      {"unsafe_set_dtype",
       {kBlock, {"buffer_index", Takes::WriteIndex}, {"dtype", Takes::String}},
       unsafe_set_dtype,
       "UnsafeSetDType"},
      {"unsafe_hide_buffer_access",
       {kBlock, as_input({"buf_type", Takes::String}), as_input({"buf_index_array", Takes::Ints})},
       unsafe_hide_buffer_access},
      {"annotate_buffer_access",
       {kBlock, as_input({"buffer_index", Takes::Int}), as_input({"buf_type", Takes::Side}),
        as_input({"gen_new_ranges", Takes::Ranges})},
       annotate_buffer_access},
  };
}

}  // namespace tirproof::detail::sched
