// Steps that relabel a loop, a block or a buffer, and move nothing.
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/gpu/thread_axis.h"
#include "schedule/analysis/access.h"
#include "schedule/steps/primitive.h"
#include "schedule/steps/python_text.h"

namespace tirproof::detail::sched {
namespace {

Value set_kind(Call& call, LoopKind kind, const std::string& thread = {}) {
  const Site site = call.subject();
  For loop = site.loop();
  if (loop.kind == kind && loop.thread == thread) return {};
  loop.kind = kind;
  loop.thread = thread;
  replace(call.function, site, site.stmt().with(std::move(loop)));
  return {};
}

Value bind(Call& call) {
  const std::string& tag = call.text("thread_axis");
  if (parse_thread_axis(tag).level != ThreadLevel::None) return set_kind(call, LoopKind::ThreadBinding, tag);
  std::vector<std::string> known;
  std::ranges::transform(kThreadAxes, std::back_inserter(known), thread_tag);
  refuse("there is no thread axis `{}`; the axes are: {}", tag, fmt::join(known, ", "));
}

const Attributes& annotations_at(const Site& site) {
  return site.stmt().as<Block>() != nullptr ? site.block().annotations : site.loop().annotations;
}

void set_annotations(Function& function, const Site& site, Attributes annotations) {
  const auto annotated = [&](auto copy) {
    copy.annotations = std::move(annotations);
    return site.stmt().with(std::move(copy));
  };
  replace(function, site,
          site.stmt().as<Block>() != nullptr ? annotated(site.block()) : annotated(site.loop()));
}

Attribute to_attribute(const Value& value) {
  if (const auto* flag = value.as<bool>()) return {.scalar = make_bool(*flag)};
  if (const auto* integer = value.as<std::int64_t>()) return {.scalar = *integer};
  if (const auto* real = value.as<double>()) return {.scalar = make_float(*real)};
  if (const auto* text = value.as<std::string>()) return {.scalar = make_string(*text)};
  if (const auto* expr = value.as<Expr>(); expr != nullptr && *expr) return {.scalar = *expr};
  if (const auto* sample = value.as<Sample>(); sample != nullptr && sample->value)
    return {.scalar = sample->value};
  if (const auto* list = value.as<Value::List>()) {
    Attribute attribute{.kind = Attribute::Kind::List};
    for (const Value& item : *list) attribute.items.push_back(to_attribute(item));
    return attribute;
  }
  const auto* dict = value.as<Value::Dict>();
  if (dict == nullptr)
    refuse("an annotation is a number, a string, a list or a dict, and {} is none", to_python(value));
  Attribute attribute{.kind = Attribute::Kind::Dict};
  for (const auto& [key, item] : *dict) {
    attribute.keys.push_back(key);
    attribute.items.push_back(to_attribute(item));
  }
  return attribute;
}

Value annotate(Call& call) {
  const Site site = call.subject();
  Attribute value = to_attribute(call.value("ann_val"));
  Attributes annotations = annotations_at(site);
  // As in TVM, the first value stays.
  if (find_attribute(annotations, call.text("ann_key")) != nullptr) return {};
  set_attribute(annotations, call.text("ann_key"), std::move(value));
  set_annotations(call.function, site, std::move(annotations));
  return {};
}

Value unannotate(Call& call) {
  const Site site = call.subject();
  Attributes annotations = annotations_at(site);
  if (std::erase_if(annotations, [&](const auto& entry) { return entry.first == call.text("ann_key"); }) ==
      0) {
    std::string keys;
    for (const auto& entry : annotations) keys += (keys.empty() ? "" : ", ") + entry.first;
    refuse("{} has no annotation `{}`; it has {}", describe(site.stmt()), call.text("ann_key"),
           keys.empty() ? "none" : keys);
  }
  set_annotations(call.function, site, std::move(annotations));
  return {};
}

Value storage_align(Call& call) {
  const Site site = call.subject();
  const Buffer buffer = written_intermediate(call.function, site.block(), call.integer("buffer_index"));
  const std::int64_t rank = std::ssize(buffer->shape);
  if (call.integer("axis") < -rank || call.integer("axis") >= rank)
    refuse("{} has {} dimensions, so it has no axis {}", buffer->name, rank, call.integer("axis"));
  if (call.integer("factor") <= 0) refuse("`factor` must be positive, and is {}", call.integer("factor"));
  const std::int64_t axis = floor_mod(call.integer("axis"), rank);
  const Attribute entry = to_attribute(
      Value::List{call.integer("buffer_index"), axis, call.integer("factor"), call.integer("offset")});

  Attributes annotations = site.block().annotations;
  const Attribute* earlier = find_attribute(annotations, "buffer_dim_align");
  std::vector<Attribute> entries = earlier != nullptr ? earlier->items : std::vector<Attribute>{};
  const auto same_axis = std::ranges::find_if(entries, [&](const Attribute& other) {
    return other.items.size() == 4 && other.items[0].scalar.is_int(call.integer("buffer_index")) &&
           other.items[1].scalar.is_int(axis);
  });
  (same_axis != entries.end() ? *same_axis : entries.emplace_back()) = entry;
  set_attribute(annotations, "buffer_dim_align",
                {.kind = Attribute::Kind::List, .items = std::move(entries)});
  set_annotations(call.function, site, std::move(annotations));
  return {};
}

Value set_scope(Call& call) {
  const Site site = call.subject();
  require_known_scope(call.text("storage_scope"));
  if (region_at(site.block(), call.buffer()).buffer->scope == call.text("storage_scope")) return {};
  const Buffer buffer = written_intermediate(call.function, site.block(), call.integer("buffer_index"));
  BufferNode moved = *buffer;
  moved.name = buffer_in_scope(buffer, call.text("storage_scope"))->name;
  moved.scope = call.text("storage_scope");
  call.function.body = redirect(call.function.body, buffer, make_buffer(std::move(moved)));
  return {};
}

Value reorder_block_iter_var(Call& call) {
  const Site site = call.subject();
  const auto order = call.value("new_order").list_of<std::int64_t>();
  Block block = site.block();
  const auto in_range = [&](std::int64_t axis) {
    return axis >= 0 && axis < std::ssize(order) && std::ranges::count(order, axis) == 1;
  };
  if (order.size() != block.axes.size() || !std::ranges::all_of(order, in_range))
    refuse("[{}] is no order of the {} axes of {}", fmt::join(order, ", "), block.axes.size(),
           describe(site.stmt()));
  for (std::size_t i = 0; i < order.size(); ++i)
    block.axes[i] = site.block().axes[static_cast<std::size_t>(order[i])];
  replace(call.function, site, site.stmt().with(std::move(block)));
  return {};
}

}  // namespace

Family annotation_primitives() {
  const Parameter key{"ann_key", Takes::String};
  const Parameter buffer{"buffer_index", Takes::WriteIndex};
  return {
      {"parallel", {kLoop}, [](Call& call) { return set_kind(call, LoopKind::Parallel); }},
      {"vectorize", {kLoop}, [](Call& call) { return set_kind(call, LoopKind::Vectorized); }},
      {"unroll", {kLoop}, [](Call& call) { return set_kind(call, LoopKind::Unrolled); }},
      {"bind", {kLoop, {"thread_axis", Takes::String}}, bind},
      {"annotate", {kBlockOrLoop, key, as_input({"ann_val", Takes::Anything})}, annotate},
      {"unannotate", {kBlockOrLoop, key}, unannotate},
      {"storage_align",
       {kBlock, buffer, {"axis", Takes::Int}, {"factor", Takes::Int}, {"offset", Takes::Int}},
       storage_align},
      {"set_scope", {kBlock, buffer, kScope}, set_scope},
      {"reorder_block_iter_var", {kBlock, as_input({"new_order", Takes::Ints})}, reorder_block_iter_var},
  };
}

}  // namespace tirproof::detail::sched
