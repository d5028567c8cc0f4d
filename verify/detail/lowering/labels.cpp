// A block declares each axis spatial or reducing, and the regions that it reads and writes. Each access is
// set against each block round it, with the block's axes as terms over the flat loops. For each declaration
// this states the condition under which one or two instances break it. The declaration is true if that can
// never hold, untrue if the solver gives numbers at which it does, and otherwise unproved.
#include "verify/detail/lowering/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "ir/core/combiner.h"
#include "ir/interp/run.h"
#include "support/add_new.h"
#include "verify/detail/flat/translate.h"
#include "verify/detail/loops/writers.h"

namespace tirproof::detail::proof {
namespace {

bool is_reduction(const Block& block) {
  return block.init || std::ranges::count(block.axes, AxisKind::Reduce, &Axis::kind) > 0;
}

/// The OP of `cell = cell OP term`.
std::optional<graph::Combiner> combiner_of(const Store& store) {
  const auto update = graph::as_accumulation(store.value, make_load(store.buffer, store.indices));
  return update ? std::optional(update->combiner) : std::nullopt;
}

/// Whether two steps of `cell = value`, on small numbers, give another result when they are swapped.
bool order_matters(const Store& store) {
  constexpr int kTries = 16;
  const Expr cell = make_load(store.buffer, store.indices);
  ExprMap<Var> stand_ins;
  const Expr update = rewrite(store.value, [&](const Expr& node) {
    if (node.op() != Op::Load) return node;
    return stand_ins.try_emplace(node, make_var("load", node.type())).first->second;
  });
  const std::vector<Var> variables = free_vars(update);
  for (int seed = 0; seed < kTries; ++seed) {
    const auto draw = [&](Type type, std::size_t number, int step) {
      const double small = noise_at(Noise::SmallIntegers, type, seed, number, step);
      return is_float(type) ? interp::Value::of_real(small) : interp::Value{static_cast<std::int64_t>(small)};
    };
    const auto after = [&](std::initializer_list<int> steps) {
      interp::Value state = draw(cell.type(), variables.size(), 0);
      for (const int step : steps) {
        ExprMap<interp::Value> values;
        for (std::size_t i = 0; i < variables.size(); ++i) {
          if (variables[i].name() == "load") values[variables[i]] = draw(variables[i].type(), i, step);
        }
        if (stand_ins.contains(cell)) values[stand_ins.at(cell)] = state;
        state = interp::constant_value(cast(cell.type(), update), values);
      }
      return state;
    };
    const interp::Value one = after({0, 1}), other = after({1, 0});
    const double a = interp::to_double(cell.type(), one), b = interp::to_double(cell.type(), other);
    if (one.known() && other.known() && std::abs(a - b) > 0.05 * (1 + std::abs(a) + std::abs(b))) return true;
  }
  return false;
}

/// What a block's declarations stand for, at a place inside it.
struct Frame {
  const Block* block;
  TermList axes;
  /// Those of the blocks round it.
  TermList outer_axes;
  /// Null if it cannot be stated, or is not owed.
  Term in_regions = nullptr;
};

class LabelChecker {
public:
  LabelChecker(Obligations& obligations, const FlatFunction& flat)
      : obligations_(obligations),
        terms_(obligations.terms),
        program_(flat.program),
        interface_(flat.interface),
        nesting_(flat.function),
        root_(&flat.function.root()) {}

  LabelReport run() {
    for (const Access& access : program_.accesses) {
      try {
        frames_.push_back(frames_of(access));
      } catch (const Unsupported& error) {
        frames_.emplace_back();
        report_.unproved.push_back(fmt::format("{}: {}", where(*access.place), error.cause()));
        for (const Stmt& outer : nesting_.around(access.place->statement)) {
          if (outer.as<Block>()) leave_regions_unproved(*outer.as<Block>());
        }
      }
      for (const Frame& frame : frames_.back()) check_region(access, frame);
    }
    for (const Storage& storage : program_.storages) {
      std::map<const Block*, std::vector<std::pair<const Access*, const Frame*>>> by_block;
      for (const auto* numbers : {&storage.stores, &storage.reads}) {
        for (const std::size_t number : *numbers) {
          for (const Frame& frame : frames_[number])
            by_block[frame.block].emplace_back(&program_.accesses[number], &frame);
        }
      }
      for (const std::size_t number : storage.stores) {
        for (const Frame& frame : frames_[number]) {
          check_element(program_.accesses[number], frame);
          check_reduce(program_.accesses[number], frame, by_block[frame.block]);
          for (const auto& [other, its_frame] : by_block[frame.block])
            check_spatial(program_.accesses[number], frame, *other, *its_frame);
        }
      }
    }
    return std::move(report_);
  }

private:
  void leave_regions_unproved(const Block& block) {
    report_.unproved_regions.try_emplace(
        &block, fmt::format("the regions of block `{}` were not shown to be true", block.name));
  }

  /// For each block round the access, outside which its buffer was declared.
  std::vector<Frame> frames_of(const Access& access) {
    Translator* self = nullptr;
    const auto load = [&](const Expr& expr, Term path) {
      TermList index;
      for (const Expr& arg : expr.args()) index.push_back(self->index(arg, path));
      // Where the statement makes the same load, it is the same term.
      for (const Storage& storage : program_.storages) {
        if (storage.buffer != expr.buffer()) continue;
        if (storage.param && storage.stores.empty()) return interface_.entry_value(terms_, storage, index);
        for (auto read = storage.reads.rbegin(); read != storage.reads.rend(); ++read) {
          const Access& other = program_.accesses[*read];
          if (*read <= access.number && other.index == index)
            return terms_.leaf(Kind::Read, expr.type(), *read, other.place->variables);
        }
      }
      throw Unsupported(fmt::format("`{}` is not modelled in a region", to_string(expr)));
    };
    Translator exprs(terms_, interface_.integers, {.load = load, .no_wrap = [](Term, Term) {}});
    self = &exprs;
    for (const auto& [var, value] : access.place->loop_values)
      exprs.bind(var, terms_.index(var.type(), value));

    std::vector<Frame> frames;
    std::vector<const View*> views;
    TermList outer_axes;
    const std::vector<Stmt> around = nesting_.around(access.place->statement);
    const bool reduces = std::ranges::any_of(
        around, [](const Stmt& outer) { return outer.as<Block>() && is_reduction(*outer.as<Block>()); });
    for (const Stmt& outer : around) {
      if (const auto* let = outer.as<Let>()) {
        if (is_integer(let->var.type()) || let->var.type() == Type::Bool)
          exprs.bind(let->var, exprs.value(let->value, terms_.flag(true)));
      } else if (const auto* allocate = outer.as<Allocate>()) {
        if (allocate->buffer == access.storage->buffer) frames.clear();
      } else {
        const Block& block = *outer.as<Block>();
        Frame frame{&block, {}, outer_axes};
        for (const Axis& axis : block.axes) frame.axes.push_back(exprs.index(axis.binding));
        for (std::size_t i = 0; i < block.axes.size(); ++i)
          exprs.bind(block.axes[i].var, terms_.index(block.axes[i].var.type(), frame.axes[i]));
        outer_axes.insert(outer_axes.end(), frame.axes.begin(), frame.axes.end());
        for (const View& view : block.views) views.push_back(&view);
        if (std::ranges::count(block.allocations, access.storage->buffer) > 0) {
          frames.clear();
        } else if (&block != root_) {
          frame.in_regions = in_regions(exprs, block, views, access, reduces);
          frames.push_back(std::move(frame));
        }
      }
    }
    return frames;
  }

  // TVM leaves a reduction's read of its own result out of T.reads.
  Term in_regions(Translator& exprs, const Block& block, const std::vector<const View*>& views,
                  const Access& access, bool reduces) {
    TermList cases;
    for (const auto* regions : {&block.reads, &block.writes}) {
      const bool counts = access.is_store() ? regions == &block.writes : regions == &block.reads || reduces;
      for (const Region& region : counts ? std::span(*regions) : std::span<const Region>()) {
        const auto view_of = [&](const Buffer& buffer) {
          return std::ranges::find(views, buffer, &View::buffer);
        };
        Region behind = region;
        for (auto view = view_of(behind.buffer); view != views.end(); view = view_of(behind.buffer)) {
          const Region& source = (*view)->source;
          behind.ranges.insert(behind.ranges.begin(), source.ranges.size() - behind.ranges.size(),
                               Range{0, 1});
          for (std::size_t i = 0; i < source.ranges.size(); ++i)
            behind.ranges[i].min = behind.ranges[i].min + source.ranges[i].min;
          behind.buffer = source.buffer;
        }
        if (behind.buffer != access.storage->buffer) continue;
        TermList inside;
        for (std::size_t i = 0; i < behind.ranges.size(); ++i) {
          const Range& range = behind.ranges[i];
          // An access that leaves the buffer is a fault of bounds, and not of a region that spans it.
          const Term start = exprs.index(range.min), extent = exprs.index(range.extent);
          if (!start->is(0) || extent != access.storage->shape[i])
            inside.push_back(terms_.within(terms_.subtract(access.index[i], start), extent));
        }
        cases.push_back(terms_.all(inside));
      }
    }
    return terms_.any(cases);
  }

  /// Reports the untruth if `condition` can hold. `describe` gets the values of `watched`.
  void seek(const Frame& frame, Untruth::Kind kind, Term condition, const SymbolicInstances& instances,
            const TermList& watched, const std::function<std::string(const Shape&)>& describe) {
    if (reported_.contains({frame.block, kind}) ||
        obligations_.holds(kind == Untruth::Kind::Label ? "LABEL" : "REGION", terms_.negate(condition)))
      return;
    // What the program itself has stored could be anything to the solver, so an example with it shows
    // nothing.
    const auto example =
        condition->has(kRead) ? std::nullopt : obligations_.example(condition, watched, instances);
    if (!example) {
      report_.unproved.push_back(fmt::format("{}: the {}s of block `{}` were not shown to be true",
                                             where(*instances[0].first), to_string(kind), frame.block->name));
      if (kind == Untruth::Kind::Region) leave_regions_unproved(*frame.block);
      return;
    }
    Untruth& untruth = report_.untruths.emplace_back(
        Untruth{kind,
                fmt::format("block `{}` {}", frame.block->name, describe(example->values)),
                {},
                example->sizes});
    for (std::size_t i = 0; i < instances.size(); ++i) {
      Instance& instance = untruth.instances.emplace_back(Instance{instances[i].first->statement.pos()});
      for (const auto& [var, value] : example->iterations[i])
        instance.iteration.emplace_back(var.name(), value);
    }
    reported_.emplace(frame.block, kind);
    if (kind == Untruth::Kind::Region)
      report_.unproved_regions[frame.block] = untruth.summary + ", so its regions are untrue";
  }

  // REGION: D(x) => cell(x) is in one of the block's regions
  void check_region(const Access& access, const Frame& frame) {
    seek(frame, Untruth::Kind::Region, terms_.both(access.condition, terms_.negate(frame.in_regions)),
         {{access.place, access.place->variables}}, access.index, [&](const Shape& element) {
           return fmt::format("{} {}, which its T.{} leaves out", access.is_store() ? "writes" : "reads",
                              interp::cell_name(access.storage->buffer->name, element),
                              access.is_store() ? "writes" : "reads");
         });
  }

  // SPATIAL: in one run of the block's loops, D(x) and D(y) and cell(x) = cell(y) => spatial(x) = spatial(y)
  void check_spatial(const Access& store, const Frame& frame, const Access& other, const Frame& its_frame) {
    const Block& block = *frame.block;
    if (&store == &other && !store.value->has(kLoop | kRead)) return;
    for (std::size_t axis = 0; axis < block.axes.size(); ++axis) {
      const Term value = frame.axes[axis];
      if (block.axes[axis].kind != AxisKind::Spatial || value->is_constant()) continue;
      bool restated = false;
      for (std::size_t i = 0; i < store.index.size(); ++i)
        restated |= store.index[i] == value && other.index[i] == its_frame.axes[axis];
      if (restated) continue;

      // Solving for the second instance spares the solver most of these.
      const TermList primed = &store == &other ? writers_.all(store, store, 0).event.values
                                               : terms_.primed(other.place->variables);
      Replacement second(terms_, other.place->variables, primed);
      TermList meet{store.condition,
                    terms_.in_range(other.place->variables, primed),
                    second(other.condition),
                    terms_.equal(store.index, second(other.index)),
                    terms_.equal(store.owner, second(other.owner)),
                    terms_.equal(frame.outer_axes, second(its_frame.outer_axes)),
                    terms_.negate(terms_.equal(value, second(its_frame.axes[axis])))};
      for (std::size_t i = 0; i < block.axes.size(); ++i) {
        if (block.axes[i].kind == AxisKind::Opaque || block.axes[i].kind == AxisKind::Scan)
          meet.push_back(terms_.equal(frame.axes[i], second(its_frame.axes[i])));
      }
      // The outer loops that feed no axis repeat the block, and those round an allocation renew the buffer.
      bool repeats = true;
      const TermList outer_loops = loops_round(block, *store.place);
      for (std::size_t level = 0; level < common_loops(*store.place, *other.place); ++level) {
        const Term variable = store.place->variables[level];
        repeats = repeats && std::ranges::none_of(frame.axes, Mentions({variable}));
        if ((repeats && std::ranges::any_of(outer_loops, Mentions({variable}))) ||
            level < store.storage->depth)
          meet.push_back(terms_.equal(variable, primed[level]));
      }
      TermList watched = store.index;
      watched.insert(watched.end(), {value, second(its_frame.axes[axis])});
      seek(frame, Untruth::Kind::Label, terms_.all(meet),
           {{store.place, store.place->variables}, {other.place, primed}}, watched, [&](const Shape& values) {
             return fmt::format(
                 "declares {0} spatial, but {1} is written at {0} = {2} and {3} at {0} = {4}",
                 block.axes[axis].var.name(),
                 interp::cell_name(store.storage->buffer->name, {values.begin(), values.end() - 2}),
                 values.end()[-2], other.is_store() ? "written" : "read", values.back());
           });
    }
  }

  /// The values at `place` of the loops that stand outside the block.
  TermList loops_round(const Block& block, const Place& place) {
    const auto [inner, is_new] = inner_loops_.try_emplace(&block);
    for (const Stmt& part : {block.init, block.body}) {
      if (!is_new || !part) continue;
      visit(part, [&, &found = inner->second](const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>()) found.insert(loop->var.node());
      });
    }
    TermList values;
    for (const auto& [var, value] : place.loop_values) {
      if (!inner->second.contains(var.node())) values.push_back(value);
    }
    return values;
  }

  // REDUCE: D(x) and D(y), and x and y differ in a reduce axis alone => cell(x) = cell(y)
  // The axis may reach the cell through a let, a view or an inner block.
  void check_element(const Access& store, const Frame& frame) {
    const Block& block = *frame.block;
    const TermList& variables = store.place->variables;
    for (std::size_t axis = 0; axis < block.axes.size(); ++axis) {
      if (block.axes[axis].kind != AxisKind::Reduce) continue;
      TermList feeders, others = frame.axes, suspects;
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(axis));
      std::ranges::copy_if(variables, std::back_inserter(feeders),
                           [&](Term variable) { return Mentions({variable})(frame.axes[axis]); });
      Mentions varies(feeders);
      std::ranges::copy_if(store.index, std::back_inserter(suspects), [&](Term index) {
        return !index->has(kRead) && varies(index) && std::ranges::count(others, index) == 0;
      });
      if (suspects.empty()) continue;
      others.insert(others.end(), frame.outer_axes.begin(), frame.outer_axes.end());
      const TermList primed = terms_.primed(feeders);
      Replacement second(terms_, feeders, primed);
      const Term moves = terms_.all({store.condition, terms_.in_range(feeders, primed),
                                     second(store.condition), terms_.equal(others, second(others)),
                                     terms_.less(frame.axes[axis], second(frame.axes[axis])),
                                     terms_.negate(terms_.equal(suspects, second(suspects)))});
      seek(frame, Untruth::Kind::Label, moves, {{store.place, variables}}, {}, [&](const Shape&) {
        return fmt::format("declares {0} a reduce axis, but the element of {1} that it writes depends on {0}",
                           block.axes[axis].var.name(), store.storage->buffer->name);
      });
    }
  }

  /// Whether the store needs a value of another buffer that the block is still changing.
  bool reads_another_result(const Access& store, const Block& block) const {
    const auto is_changed = [&](Term read) {
      const Storage* storage = program_.accesses[read->number].storage;
      return storage != store.storage && std::ranges::any_of(storage->stores, [&](std::size_t other) {
               return std::ranges::count(frames_[other], &block, &Frame::block) > 0;
             });
    };
    return std::ranges::any_of(subterms(store.value, Kind::Read, kRead), is_changed) ||
           std::ranges::any_of(subterms(store.condition, Kind::Read, kRead), is_changed);
  }

  // REDUCE: the cell does not name a reduce axis, and two steps of the update may be swapped
  void check_reduce(const Access& access, const Frame& frame,
                    const std::vector<std::pair<const Access*, const Frame*>>& neighbours) {
    const Block& block = *frame.block;
    const Stmt& statement = access.place->statement;
    const auto* store = statement.as<Store>();
    const auto is_init = [&](const Stmt& stmt) {
      return is_in(block.init, stmt) || is_in(nesting_.innermost_block(stmt)->init, stmt);
    };
    if (!store || !is_reduction(block) || is_init(statement)) return;
    const auto is_other_update = [&](const auto& other) {
      const Stmt& its = other.first->place->statement;
      return other.first->is_store() && !its.same_as(statement) && !is_init(its);
    };
    const auto combiner = combiner_of(*store);
    const auto is_unlike = [&](const auto& other) {
      const Store* its = other.first->place->statement.template as<Store>();
      return is_other_update(other) && its && combiner_of(*its) != combiner;
    };
    for (std::size_t axis = 0; axis < block.axes.size(); ++axis) {
      const Var& var = block.axes[axis].var;
      if (block.axes[axis].kind != AxisKind::Reduce || frame.axes[axis]->is_constant()) continue;
      std::string cause;
      if (std::ranges::any_of(store->indices, [&](const Expr& index) { return uses(index, var); })) {
        cause =
            fmt::format("the element of {} that it writes depends on {}", store->buffer->name, var.name());
      } else if (combiner && std::ranges::none_of(neighbours, is_unlike) &&
                 !reads_another_result(access, block)) {
        continue;
      } else if (nesting_.innermost_block(statement) == &block &&
                 std::ranges::none_of(neighbours, is_other_update) && order_matters(*store)) {
        cause = fmt::format("what it leaves in {} depends on the order of the steps", store->buffer->name);
      } else {
        const std::string line =
            fmt::format("the update of {} at {} is a reduction", store->buffer->name, where(*access.place));
        add_new(report_.assumptions, {line});
        continue;
      }
      const TermList primed = terms_.primed(access.place->variables);
      Replacement second(terms_, access.place->variables, primed);
      const Term two_steps = terms_.all({access.condition, second(access.condition),
                                         terms_.less(frame.axes[axis], second(frame.axes[axis]))});
      seek(frame, Untruth::Kind::Label, two_steps, {{access.place, access.place->variables}}, {},
           [&](const Shape&) { return fmt::format("declares {} a reduce axis, but {}", var.name(), cause); });
    }
  }

  static bool is_in(const Stmt& body, const Stmt& statement) {
    return body && any_stmt(body, [&](const Stmt& stmt) { return stmt.same_as(statement); });
  }

  Obligations& obligations_;
  Terms& terms_;
  const Program& program_;
  const Interface& interface_;
  const Nesting nesting_;
  WriterFinder writers_{obligations_};
  const Block* root_;
  /// By access.
  std::vector<std::vector<Frame>> frames_;
  std::set<std::pair<const Block*, Untruth::Kind>> reported_;
  std::map<const Block*, std::set<const ExprNode*>> inner_loops_;
  LabelReport report_;
};

}  // namespace

Nesting::Nesting(const Function& function) { add(function.body, {}); }

void Nesting::add(const Stmt& stmt, const Stmt& parent) {
  parents_[stmt.node()] = parent;
  const bool binds = stmt.as<Block>() || stmt.as<Let>() || stmt.as<Allocate>();
  for (const Stmt& child : children(stmt)) add(child, binds ? stmt : parent);
}

std::vector<Stmt> Nesting::around(const Stmt& statement) const {
  std::vector<Stmt> outers;
  for (Stmt outer = parents_.at(statement.node()); outer; outer = parents_.at(outer.node()))
    outers.push_back(outer);
  std::ranges::reverse(outers);
  return outers;
}

const Block* Nesting::innermost_block(const Stmt& statement) const {
  for (Stmt outer = parents_.at(statement.node()); outer; outer = parents_.at(outer.node())) {
    if (outer.as<Block>()) return parents_.at(outer.node()) ? outer.as<Block>() : nullptr;
  }
  return nullptr;
}

bool Nesting::in_one_reduction(const Stmt& a, const Stmt& b, const Buffer& buffer) const {
  const auto is_update = [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    return store && store->buffer == buffer && combiner_of(*store);
  };
  const Block* block = innermost_block(a);
  const auto is_init = [&](const Stmt& stmt) { return block && block->init.same_as(stmt); };
  if (a.same_as(b)) return is_update(a);
  return block == innermost_block(b) && ((is_init(a) && is_update(b)) || (is_update(a) && is_init(b)));
}

LabelReport check_labels(Obligations& obligations, const FlatFunction& flat) {
  return LabelChecker(obligations, flat).run();
}

std::vector<std::string> LabelReport::warnings() const {
  std::vector<std::string> lines;
  for (const Untruth& untruth : untruths)
    lines.push_back(reason_at(untruth.instances.front().pos, untruth.summary));
  return lines;
}

}  // namespace tirproof::detail::proof
