#include "schedule/schedule.h"

#include <algorithm>

#include "schedule/analysis/well_formed.h"
#include "schedule/steps/arguments.h"
#include "schedule/steps/python_text.h"

namespace tirproof {

using namespace detail::sched;

namespace {

template <typename Action>
void each_reference(const Value& value, const Action& action) {
  if (const auto* list = value.as<Value::List>()) {
    for (const Value& item : *list) each_reference(item, action);
  } else if (identity_of(value) != nullptr) {
    action(value);
  }
}

}  // namespace

// One call on its way into a schedule. Nothing reaches the schedule before `commit`.
class Transaction {
public:
  Transaction(Schedule& schedule, const Primitive& primitive, SourcePos pos)
      : schedule_(schedule), primitive_(primitive), pos_(std::move(pos)) {}

  void run(Value::List positional, Value::Dict keywords) {
    call_.arguments = bind_arguments(primitive_, std::move(positional), std::move(keywords));
    call_.primitive = &primitive_;
    original_ = &target_function();
    call_.function = *original_;
    call_.intrinsics = schedule_.intrinsics_;
    call_.random_state = schedule_.random_state_;
    convert_arguments(call_, [&](const std::string& name) {
      return record_get_block(find_block(call_.function, name)).get<BlockRef>();
    });
    for (const Value& argument : call_.arguments)
      each_reference(argument, [&](const Value& reference) { give_name(reference); });
    try {
      result_ = primitive_.run(call_);
    } catch (const Unsupported& limit) {
      if (original_->unmodelled) throw;
      throw InputError(limit.cause());
    }
    if (changed()) require_well_formed(call_.function);
  }

  Value commit() {
    if (changed()) {
      Step step = finished_step();
      if (schedule_.check_) schedule_.check_(step);
      auto& functions = schedule_.module_.functions;
      functions[static_cast<std::size_t>(original_ - functions.data())] = step.after;
      schedule_.steps_.push_back(std::move(step));
    }
    recorded_.push_back({std::string(primitive_.name), std::move(call_.arguments), result_, pos_});
    for (Instruction& instruction : recorded_) {
      each_reference(instruction.result,
                     [&](const Value& made) { schedule_.named_.insert(identity_of(made)); });
      schedule_.trace_.push_back(std::move(instruction));
    }
    schedule_.random_state_ = call_.random_state;
    return std::move(result_);
  }

private:
  bool changed() const {
    return !call_.function.body.same_as(original_->body) || call_.step.layout.has_value();
  }

  const Function& target_function() const {
    std::string name;
    for (const Value& argument : call_.arguments) {
      each_reference(argument, [&](const Value& reference) {
        if (!name.empty()) return;
        if (const auto* block = reference.as<BlockRef>()) name = block->function;
        if (const auto* loop = reference.as<LoopRef>()) name = loop->function;
      });
    }
    if (primitive_.name == "get_sblock" && !call_.value("func_name").is_none())
      name = call_.value("func_name").get<std::string>();
    // TVM calls any function `main` that it schedules alone.
    if (name == "main" && schedule_.module_.find(name) == nullptr) name.clear();
    if (!name.empty()) return schedule_.module_.function(name);
    const bool any_will_do = primitive_.name == "enter_postproc" || primitive_.name == "sample_categorical";
    const auto& functions = schedule_.module_.functions;
    return any_will_do && !functions.empty() ? functions[0] : schedule_.function();
  }

  Value record_get_block(const Stmt& block) {
    Value ref = call_.ref(block);
    recorded_.push_back({"get_sblock", {block.as<Block>()->name, call_.function.name}, ref, pos_});
    return ref;
  }

  // A block whose name another has too is reached through the block round it.
  Value record_way_to(const Stmt& block) {
    const auto is_namesake = [&](const Stmt& other) {
      return other.as<Block>() != nullptr && !other.same_as(block) &&
             other.as<Block>()->name == block.as<Block>()->name;
    };
    const Site site = find_again(call_.function, block);
    if (site.is_root() || !find_site(call_.function, is_namesake)) return record_get_block(block);
    const Stmt scope = site.scope().stmt();
    const Value parent = record_way_to(scope);
    recorded_.push_back({"get_child_blocks", {parent}, call_.refs(child_blocks(scope)), pos_});
    return call_.ref(block);
  }

  // A reference that came from a copy of the schedule needs a query of its own, for the trace to replay.
  void give_name(const Value& reference) {
    const void* identity = identity_of(reference);
    bool named = schedule_.named_.contains(identity) || reference.as<Sample>() != nullptr;
    for (const Instruction& instruction : recorded_)
      each_reference(instruction.result, [&](const Value& made) { named |= identity_of(made) == identity; });
    if (named) return;
    const Site site = call_.site_of(reference);
    const std::vector<Stmt> blocks = outer_blocks(site.stmt());
    if (blocks.empty()) refuse("{} holds no block, so a trace cannot name it", describe(site.stmt()));
    const Value block = record_way_to(blocks[0]);
    if (reference.as<LoopRef>() != nullptr)
      recorded_.push_back({"get_loops", {block}, call_.refs(call_.site_of(block).loops()), pos_});
  }

  Step finished_step() {
    Step step = std::move(call_.step);
    step.text = fmt::format("sch.{}({})", primitive_.name,
                            arguments_to_python(primitive_, call_.arguments, own_name, Defaults::Omit));
    step.pos = pos_;
    step.function = original_->name;
    step.before = *original_;
    step.after = std::move(call_.function);
    return step;
  }

  Schedule& schedule_;
  const Primitive& primitive_;
  SourcePos pos_;
  const Function* original_ = nullptr;
  Call call_;
  Value result_;
  std::vector<Instruction> recorded_;
};

Schedule::Schedule(Module module, std::uint64_t seed) : module_(std::move(module)), random_state_(seed) {}

Schedule::Schedule(Function function, std::uint64_t seed) : Schedule(Module{{std::move(function)}}, seed) {}

const Function& Schedule::function() const { return module_.function(working_on_); }

Stmt Schedule::get(const BlockRef& block) const {
  if (!block.id) return find_block(function(), block.name);
  return Call{.function = module_.function(block.function)}.site_of(block).stmt();
}

Stmt Schedule::get(const LoopRef& loop) const {
  return Call{.function = module_.function(loop.function)}.site_of(loop).stmt();
}

void Schedule::work_on(std::string_view function_name) { working_on_ = module_.function(function_name).name; }

void Schedule::add_intrinsic(std::shared_ptr<const TensorIntrinsic> intrinsic) {
  intrinsics_.push_back(std::move(intrinsic));
}

Value Schedule::apply(std::string_view primitive, Value::List positional, Value::Dict keywords,
                      const SourcePos& pos) {
  std::optional<Transaction> transaction;
  try {
    transaction.emplace(*this, primitive_named(primitive), pos);
    transaction->run(std::move(positional), std::move(keywords));
  } catch (const InputError& error) {
    throw InputError(transaction ? fmt::format("{}: {}", primitive, error.cause()) : error.cause(), pos);
  }
  return transaction->commit();
}

std::vector<std::string> Schedule::primitives() {
  std::vector<std::string> names = {"get_block"};
  for (const Primitive& primitive : all_primitives()) names.emplace_back(primitive.name);
  std::ranges::sort(names);
  return names;
}

}  // namespace tirproof
