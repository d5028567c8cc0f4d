#include "harness/sweep/detail/cases/action.h"

#include <algorithm>

#include "ir/formats/tvmscript.h"
#include "schedule/intrinsic.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Site;

const Value* find_member(const Value& object, std::string_view key) {
  const auto* entries = object.as<Value::Dict>();
  if (entries == nullptr) return nullptr;
  const auto found = std::ranges::find(*entries, key, &Value::Dict::value_type::first);
  return found == entries->end() ? nullptr : &found->second;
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
  if (value.as<Value::Dict>() == nullptr) return value;
  if (find_member(value, "previous") != nullptr) return previous;
  if (find_member(value, "map") != nullptr) return read_index_map(member_as<std::string>(value, "map"));
  const Stmt block = block_like(function, member_as<std::string>(value, "block"));
  if (find_member(value, "loop") == nullptr) return BlockRef(function.name, *block.as<Block>());
  const Stmt loop = loop_like(sched::find_again(function, block), member_as<std::string>(value, "loop"),
                              member_as<std::int64_t>(value, "depth"));
  return LoopRef{function.name, loop.as<For>()->var};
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

Value to_value(const std::vector<Action>& actions) {
  Value::List items;
  for (const Action& action : actions)
    items.emplace_back(Value::List{action.primitive, action.arguments, action.keywords});
  return items;
}

std::vector<Action> actions_from(const Value& value) {
  const InputError malformed("each action must be [primitive, [arguments], {keywords}]");
  if (value.as<Value::List>() == nullptr) throw InputError(malformed);
  std::vector<Action> actions;
  for (const Value& item : value.get<Value::List>()) {
    const auto* parts = item.as<Value::List>();
    if (parts == nullptr || parts->size() != 3 || (*parts)[0].as<std::string>() == nullptr ||
        (*parts)[1].as<Value::List>() == nullptr || (*parts)[2].as<Value::Dict>() == nullptr)
      throw InputError(malformed);
    actions.push_back({std::string(sched::primitive_named((*parts)[0].get<std::string>()).name),
                       (*parts)[1].get<Value::List>(), (*parts)[2].get<Value::Dict>()});
  }
  return actions;
}

const Value& member(const Value& object, std::string_view key) {
  if (const Value* found = find_member(object, key)) return *found;
  throw InputError(fmt::format("\"{}\" is missing", key));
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
