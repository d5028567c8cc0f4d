#include "harness/sweep/detail/cases/action.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ir/formats/tvmscript.h"
#include "schedule/intrinsic.h"
#include "schedule/steps/json_value.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Site;

/// Null unless the object has it, with this type.
template <typename Kind>
const Kind* member(const Value::Dict& object, std::string_view key) {
  const auto found = std::ranges::find(object, key, &Value::Dict::value_type::first);
  return found == object.end() ? nullptr : found->second.as<Kind>();
}

Value each(const Value::List& items, const auto& change) {
  Value::List changed;
  for (const Value& item : items) changed.push_back(change(item));
  return changed;
}

// Primitives name what they make by adding to a name, so the longest shared start is the best match.
std::ptrdiff_t similarity(std::string_view a, std::string_view b) {
  return a == b ? PTRDIFF_MAX : std::ranges::mismatch(a, b).in1 - a.begin();
}

Stmt block_like(const Function& function, const std::string& name) {
  Stmt best;
  std::ptrdiff_t closest = -1;
  visit(function.body, [&](const Stmt& stmt) {
    const auto* block = stmt.as<Block>();
    if (block == nullptr || (stmt.same_as(function.body) && name != block->name)) return;
    if (const std::ptrdiff_t score = similarity(name, block->name); score > closest) {
      best = stmt;
      closest = score;
    }
  });
  if (!best) throw InputError("there is no block");
  return best;
}

Stmt loop_like(const Site& block, const std::string& name, std::int64_t depth) {
  const std::vector<Stmt> loops = block.is_root() ? std::vector<Stmt>{} : block.loops();
  if (loops.empty()) throw InputError("the block has no loop");
  return *std::ranges::max_element(loops, {}, [&](const Stmt& loop) {
    return std::pair(similarity(name, loop.as<For>()->var.name()), -std::abs(&loop - loops.data() - depth));
  });
}

Value resolve(const Function& function, const Value& value, const Value& previous) {
  if (const auto* items = value.as<Value::List>())
    return each(*items, [&](const Value& item) { return resolve(function, item, previous); });
  const auto* object = value.as<Value::Dict>();
  if (object == nullptr) return value;
  if (member<bool>(*object, "previous") != nullptr) return previous;
  if (const auto* map = member<std::string>(*object, "map")) return read_index_map(*map);
  const auto* block_name = member<std::string>(*object, "block");
  const auto* loop_name = member<std::string>(*object, "loop");
  const auto* depth = member<std::int64_t>(*object, "depth");
  if (block_name == nullptr || (loop_name != nullptr && depth == nullptr))
    throw InputError("an argument names no block, loop or index map");
  const Stmt block = block_like(function, *block_name);
  if (loop_name == nullptr) return BlockRef(function.name, *block.as<Block>());
  return LoopRef{function.name,
                 loop_like(sched::find_again(function, block), *loop_name, *depth).as<For>()->var};
}

}  // namespace

Value by_name(const Function& function, const Value& value) {
  if (const auto* items = value.as<Value::List>())
    return each(*items, [&](const Value& item) { return by_name(function, item); });
  if (value.as<BlockRef>() == nullptr && value.as<LoopRef>() == nullptr) return value;
  const Site site = sched::Call{.function = function}.site_of(value);
  if (value.as<BlockRef>() != nullptr) return Value::Dict{{"block", site.block().name}};
  const std::vector<Stmt> blocks = sched::outer_blocks(site.stmt());
  if (blocks.empty()) throw InputError("the loop holds no block");
  // The last block is the one that the loop was made for; the others were moved in, and may move out.
  return Value::Dict{{"block", blocks.back().as<Block>()->name},
                     {"loop", site.loop().var.name()},
                     {"depth", static_cast<std::int64_t>(site.loops().size())}};
}

Value perform(Schedule& schedule, const Action& action, const Value& previous) {
  const Value arguments = resolve(schedule.function(), action.arguments, previous);
  return schedule.apply(action.primitive, arguments.get<Value::List>(), action.keywords);
}

Json to_json(const std::vector<Action>& actions) {
  Value::List items;
  for (const Action& action : actions)
    items.emplace_back(Value::List{action.primitive, action.arguments, action.keywords});
  return Json::parse(sched::print_json(items));
}

std::vector<Action> actions_from(const Json& json) {
  std::vector<Action> actions;
  for (const Json& item : json.get_ref<const Json::array_t&>()) {
    if (!item.is_array() || item.size() != 3 || !item[1].is_array() || !item[2].is_object())
      throw InputError("each action must be [primitive, [arguments], {keywords}]");
    actions.push_back({std::string(sched::primitive_named(item[0].get<std::string>()).name),
                       sched::parse_json(item[1].dump()).get<Value::List>(),
                       sched::parse_json(item[2].dump()).get<Value::Dict>()});
  }
  return actions;
}

std::string_view intrinsics_text() {
  return
#include "sweep.py.inc"
      ;
}

Schedule start_schedule(const Function& function) {
  static const Intrinsics intrinsics = read_intrinsics(source_from_text(intrinsics_text(), "intrinsic.py"));
  Schedule schedule(function);
  for (const auto& intrinsic : intrinsics) schedule.add_intrinsic(intrinsic);
  // A shrunk `transform_layout` may come to fall on a parameter, which the reference could not follow.
  schedule.set_check([](const Step& step) {
    if (step.layout) throw InputError("a sweep keeps the layouts of the parameters");
  });
  return schedule;
}

}  // namespace tirproof::detail::sweep
