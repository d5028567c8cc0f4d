#include "verify/detail/refute/provenance.h"

#include <algorithm>

namespace tirproof::detail::refute {

namespace {

constexpr std::size_t kMaxWrites = 100'000;

}  // namespace

Provenance::Provenance(const Runner& runner, std::size_t param, std::int64_t index) : runner_(runner) {
  visit(runner.function().body,
        [&](const Stmt& stmt) { loads_in_lets_ |= stmt.as<Let>() && has_load(stmt.as<Let>()->value); });
  const auto tolerate = [](const Fault&) { return true; };
  interp::Slice slice = runner.slice_of(param, {index});
  if (!runner.execute({.tolerate = tolerate}, &slice).complete) return;

  const Buffer& output = runner.function().params[param].buffer;
  const std::int64_t own_index = runner.layout(param).from_before(index);
  const auto observer = [&](const interp::Event& event) {
    if (writes_.size() < kMaxWrites) record(event);
    if (!event.writes || event.buffer != output || event.index != own_index) return;
    if (!event.publishes) last_store_ = event.instance();
    last_ = writers_[event.cell];
  };
  complete_ = runner.execute({.tolerate = tolerate, .observer = observer}, &slice).complete &&
              writes_.size() < kMaxWrites;
  writers_.clear();
  if (complete_) count_uses(param, index);
}

void Provenance::record(const interp::Event& event) {
  if (std::exchange(pending_step_, event.step) != event.step) pending_.clear();
  const auto known = writers_.find(event.cell);
  const int writer = known == writers_.end() ? kEntry : known->second;
  if (!event.writes) return pending_.push_back({event.buffer.get(), event.index, writer});
  if (event.publishes) {
    writers_[event.cell] = pending_.back().writer;
    return;
  }
  Write write{event.statement, event.block, event.buffer.get(), event.index, writer, event.value};
  write.reads = std::exchange(pending_, {});
  write.updates = std::ranges::any_of(write.reads, [&](const Read& read) {
    return read.buffer == write.buffer && read.index == write.index;
  });
  if (event.block) {
    write.axes = event.axes();
  } else {
    std::vector<std::string>& names = loop_names_[event.statement.node()];
    names.clear();
    for (const auto& [name, value] : event.instance().iteration) {
      names.push_back(name);
      write.axes.push_back(value);
    }
  }
  writers_[event.cell] = static_cast<int>(writes_.size());
  writes_.push_back(std::move(write));
}

void Provenance::count_uses(std::size_t param, std::int64_t index) {
  if (last_ == kEntry) {
    inputs_[{param, index}] = 1;
    return;
  }
  const std::vector<Param>& params = runner_.function().params;
  writes_[last_].uses = 1;
  for (int number = last_; number >= 0; --number) {
    const double uses = writes_[number].uses;
    if (uses == 0) continue;
    for (const Read& read : writes_[number].reads) {
      if (read.writer != kEntry) {
        writes_[read.writer].uses += uses;
        continue;
      }
      for (std::size_t i = 0; i < params.size(); ++i) {
        if (params[i].buffer.get() != read.buffer) continue;
        if (const auto source = runner_.layout(i).to_before(read.index)) inputs_[{i, *source}] += uses;
      }
    }
  }
}

std::vector<InputCell> Provenance::inputs_not_in(const Provenance& other) const {
  std::vector<InputCell> only;
  if (!knows_inputs() || !other.knows_inputs()) return only;
  for (const auto& [cell, uses] : inputs_) {
    if (!other.inputs_.contains(cell)) only.push_back(cell);
  }
  return only;
}

std::vector<std::pair<std::string, std::int64_t>> Provenance::coordinates(int write) const {
  const Write& at = writes_[write];
  std::vector<std::pair<std::string, std::int64_t>> result;
  for (std::size_t i = 0; i < at.axes.size(); ++i)
    result.emplace_back(at.block ? at.block->axes[i].var.name() : loop_names_.at(at.statement.node())[i],
                        at.axes[i]);
  return result;
}

std::string Provenance::cell_name(const BufferNode* buffer, std::int64_t index) const {
  Shape shape;
  for (const Expr& extent : buffer->shape) shape.push_back(evaluate_size(extent, runner_.sizes()));
  return interp::cell_name(buffer->name, interp::unflatten(index, shape));
}

}  // namespace tirproof::detail::refute
