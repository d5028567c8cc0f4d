#include "schedule/steps/primitive.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tirproof::detail::sched {

std::size_t Call::position_of(std::string_view keyword) const {
  const auto found = std::ranges::find(primitive->parameters, keyword, &Parameter::keyword);
  if (found == primitive->parameters.end())
    throw InternalError(fmt::format("{} has no `{}`", primitive->name, keyword));
  return static_cast<std::size_t>(found - primitive->parameters.begin());
}

std::vector<Site> Call::sites(std::string_view keyword) const {
  std::vector<Site> found;
  for (const Value& item : value(keyword).get<Value::List>()) found.push_back(site_of(item));
  return found;
}

Site Call::site_of(const Value& block_or_loop) const {
  const auto* block = block_or_loop.as<BlockRef>();
  const auto* loop = block_or_loop.as<LoopRef>();
  if (loop != nullptr && loop->kind != LoopRef::Kind::Loop)
    refuse("the sampled location is no loop, so only compute_at and reverse_compute_at take it");
  auto site = find_site(function, [&](const Stmt& stmt) {
    if (block != nullptr) return stmt.as<Block>() != nullptr && stmt.as<Block>()->id == block->id;
    return stmt.as<For>() != nullptr && stmt.as<For>()->var.same_as(loop->var);
  });
  if (site) return *std::move(site);
  const std::string what = block != nullptr ? fmt::format("block `{}`", block->name)
                                            : fmt::format("loop `{}`", to_string(loop->var));
  const std::string& home = block != nullptr ? block->function : loop->function;
  if (home != function.name) refuse("{} is in {}, not in {}", what, home, function.name);
  refuse(
      "{} no longer exists, since an earlier step replaced it; use what that step returned, or call {} again",
      what, block != nullptr ? "get_block" : "get_loops");
}

BufferIndex Call::buffer() const {
  for (const Parameter& parameter : primitive->parameters) {
    if (parameter.takes == Takes::ReadIndex) return {BufferIndex::Side::Read, integer(parameter.keyword)};
    if (parameter.takes == Takes::WriteIndex) return {BufferIndex::Side::Write, integer(parameter.keyword)};
  }
  const auto& pair = value("buffer").get<Value::List>();
  const bool read = pair[0].get<std::string>() == "read";
  return {read ? BufferIndex::Side::Read : BufferIndex::Side::Write, pair[1].get<std::int64_t>()};
}

Value Call::ref(const Stmt& block_or_loop) const {
  if (const auto* block = block_or_loop.as<Block>()) return BlockRef(function.name, *block);
  return LoopRef{function.name, block_or_loop.as<For>()->var};
}

Value Call::refs(const std::vector<Stmt>& blocks_or_loops) const {
  Value::List list;
  for (const Stmt& stmt : blocks_or_loops) list.push_back(ref(stmt));
  return list;
}

std::string camel_case(std::string_view name) {
  std::string text;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '_')
      text += i == 0 || name[i - 1] == '_' ? static_cast<char>(std::toupper(name[i])) : name[i];
  }
  return text;
}

const std::vector<Primitive>& all_primitives() {
  static const std::vector<Primitive> all = [] {
    std::vector<Primitive> primitives;
    for (const auto family :
         {annotation_primitives, blockize_primitives, cache_primitives, compute_at_primitives,
          epilogue_primitives, inline_primitives, layout_primitives, loop_primitives, padding_primitives,
          query_primitives, reduction_primitives, reindex_primitives, rolling_buffer_primitives,
          sampling_primitives, tensorize_primitives, tile_copy_primitives, unsafe_primitives}) {
      for (Primitive& primitive : family()) primitives.push_back(std::move(primitive));
    }
    return primitives;
  }();
  return all;
}

bool is_primitive(std::string_view name) {
  return name == "get_block" || std::ranges::count(all_primitives(), name, &Primitive::name) != 0;
}

const Primitive& primitive_named(std::string_view name) {
  const auto& all = all_primitives();
  const auto found = std::ranges::find(all, name == "get_block" ? "get_sblock" : name, &Primitive::name);
  if (found != all.end()) return *found;
  refuse("there is no primitive `{}`; the primitives are: {}", name, fmt::join(Schedule::primitives(), ", "));
}

}  // namespace tirproof::detail::sched
