// Why an element differs, from a comparison of how each program came to it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "ir/core/operators.h"
#include "support/add_new.h"
#include "support/document.h"
#include "verify/detail/refute/explain.h"

namespace tirproof::detail::refute {
namespace {

using Write = Provenance::Write;
using Lines = std::vector<std::string>;

constexpr int kEntry = Provenance::kEntry;

/// Empty for what is no operation on data.
std::string operation_name(const Expr& node) {
  if (node.op() == Op::Call)
    return node.args().empty() || node.arg(0).op() != Op::String ? node.name() : node.arg(0).name();
  if (node.op() == Op::Min || node.op() == Op::Max) return node.op() == Op::Min ? "min" : "max";
  const std::optional<InfixOperator> infix = infix_operator(node.op());
  return infix ? fmt::format("`{}`", infix->symbol) : "";
}

/// "a", "a and b", "a, b and c", "a, b, c and 5 more"
std::string listed(Lines items, std::size_t total) {
  if (total > items.size()) items.push_back(fmt::format("{} more", total - items.size()));
  if (items.size() == 1) return items[0];
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string times(double count) {
  return count == 1 ? "once" : count == 2 ? "twice" : fmt::format("{} times", count);
}

/// The operations between a store's value and its load of its own buffer, outermost first.
void add_repeated_operations(const Expr& value, const Buffer& buffer, Lines& names) {
  if (value.op() == Op::Load || !interp::loads_from(value, buffer)) return;
  const std::string name = operation_name(value);
  if (!name.empty()) add_new(names, {name});
  for (const Expr& arg : value.args()) add_repeated_operations(arg, buffer, names);
}

/// One write for each statement that the element depends on: its last.
std::vector<int> statements_of(const Provenance& run) {
  std::set<const StmtNode*> seen;
  std::vector<int> numbers;
  for (int number = run.last(); number >= 0; --number) {
    const Write& write = run.writes()[number];
    if (write.uses > 0 && seen.insert(write.statement.node()).second) numbers.push_back(number);
  }
  return numbers;
}

/// The first of the updates by one statement that end at `last`, and their number.
std::pair<int, int> run_of_updates(const Provenance& run, int last) {
  const std::vector<Write>& writes = run.writes();
  int first = last, count = 1;
  for (int earlier = writes[last].overwrites;
       earlier != kEntry && writes[earlier].statement.same_as(writes[last].statement);
       earlier = writes[earlier].overwrites) {
    first = earlier;
    ++count;
  }
  return {first, count};
}

class Comparison {
public:
  Comparison(const Problem& problem, const Counterexample& found, const Provenance& before,
             const Provenance& after)
      : problem_(problem), found_(found), before_(before), after_(after) {}

  Lines explain() const {
    if (before_.last() == kEntry || after_.last() == kEntry) {
      return {fmt::format("{} never writes this element, which keeps the caller's value",
                          after_.last() == kEntry ? "AFTER" : "BEFORE")};
    }
    if (Lines lines = explain_reversal(before_, after_); !lines.empty()) return lines;
    for (const auto rule :
         {&Comparison::repeated_operation, &Comparison::lost_updates, &Comparison::missing_start}) {
      if (Lines lines = (this->*rule)(); !lines.empty()) return lines;
    }
    Lines lines = other_inputs();
    const bool same_inputs = lines.empty();
    for (const auto rule : {&Comparison::other_counts, &Comparison::other_operations,
                            &Comparison::other_constants, &Comparison::other_grouping}) {
      if (lines.empty()) lines = (this->*rule)();
    }
    add_first_difference(lines);
    if (same_inputs) add_input_values(lines);
    return lines;
  }

private:
  Lines repeated_operation() const {
    Lines repeated_before;
    std::set<std::string> once_before;
    for (const int number : statements_of(before_)) {
      const Write& write = before_.writes()[number];
      if (write.updates && run_of_updates(before_, number).second > 1) {
        add_repeated_operations(write.store().value, write.store().buffer, repeated_before);
      } else if (repeated_before.empty()) {
        visit_value(write.store().value, [&](const Expr& node) { once_before.insert(operation_name(node)); });
      }
    }
    if (repeated_before.empty()) return {};
    for (const int number : statements_of(after_)) {
      const Write& write = after_.writes()[number];
      const auto [first, count] = run_of_updates(after_, number);
      const auto repeats = std::ranges::count_if(after_.writes(), [&](const Write& other) {
        return other.uses > 0 && other.index == write.index && other.statement.same_as(write.statement);
      });
      Lines names;
      if (write.updates && repeats > 1)
        add_repeated_operations(write.store().value, write.store().buffer, names);
      std::erase_if(names, [&](const std::string& name) {
        return !once_before.contains(name) || std::ranges::count(repeated_before, name) > 0;
      });
      if (names.empty()) continue;
      Lines over;
      const auto start = after_.coordinates(first), end = after_.coordinates(number);
      for (std::size_t i = 0; i < end.size(); ++i) {
        if (start[i] != end[i]) over.push_back(end[i].first);
      }
      const std::string when = count < repeats
                                   ? fmt::format("{}, between the steps", times(static_cast<double>(repeats)))
                                   : fmt::format("at each of the {} steps{}{}", count,
                                                 over.empty() ? "" : " over ", fmt::join(over, ", "));
      return {fmt::format("{} now {} {}, and ran once, on the finished {}", listed(names, 0),
                          names.size() == 1 ? "runs" : "run", when,
                          repeated_before == Lines{"`+`"} ? "sum" : "reduction")};
    }
    return {};
  }

  /// A store that the element depends on, which wipes updates that nothing has read.
  static std::optional<int> first_wipe(const Provenance& run) {
    std::vector<bool> is_read(run.writes().size());
    for (const Write& write : run.writes()) {
      for (const Provenance::Read& read : write.reads) {
        if (read.writer != kEntry) is_read[read.writer] = true;
      }
    }
    for (int number = 0; number < std::ssize(run.writes()); ++number) {
      const Write& write = run.writes()[number];
      if (write.uses == 0) continue;
      for (int lost = write.overwrites; lost != kEntry && !is_read[lost];
           lost = run.writes()[lost].overwrites) {
        if (run.writes()[lost].updates && (write.reads.empty() || write.block == run.writes()[lost].block))
          return number;
      }
    }
    return std::nullopt;
  }

  Lines lost_updates() const {
    const std::optional<int> wipe = first_wipe(after_);
    if (!wipe || first_wipe(before_) || before_.inputs_not_in(after_).empty()) return {};
    const Write& write = after_.writes()[*wipe];
    Lines lines{fmt::format("{} is started afresh{}{}, which loses what was gathered in it before",
                            after_.cell_name(write.buffer, write.index),
                            coordinates_text(after_.coordinates(*wipe)), place_text(write.statement.pos()))};
    for (std::string& line : other_inputs()) lines.push_back(std::move(line));
    return lines;
  }

  Lines missing_start() const {
    const InputCell output{found_.param,
                           interp::flatten(found_.fault.element, found_.inputs[found_.param].shape)};
    if (after_.inputs_not_in(before_) != std::vector{output}) return {};
    return {"AFTER starts from the caller's value of this element, which nothing has initialised"};
  }

  std::string input_name(const InputCell& cell) const {
    return interp::cell_name(problem_.before.params[cell.first].name(),
                             interp::unflatten(cell.second, found_.inputs[cell.first].shape));
  }

  Lines other_inputs() const {
    constexpr std::size_t kShown = 3;
    Lines lines;
    for (const bool lost : {true, false}) {
      const std::vector<InputCell> only =
          lost ? before_.inputs_not_in(after_) : after_.inputs_not_in(before_);
      Lines names;
      for (std::size_t i = 0; i < std::min(only.size(), kShown); ++i) names.push_back(input_name(only[i]));
      if (!only.empty())
        lines.push_back(fmt::format("it {} {}", lost ? "no longer depends on" : "now depends on",
                                    listed(names, only.size())));
    }
    return lines;
  }

  Lines other_counts() const {
    if (!before_.knows_inputs() || !after_.knows_inputs()) return {};
    for (const auto& [cell, uses] : after_.inputs()) {
      const double old = before_.inputs().at(cell);
      if (old != uses)
        return {fmt::format("{} now counts {}, and counted {}", input_name(cell), times(uses), times(old))};
    }
    return {};
  }

  Lines other_constants() const {
    if (!before_.knows_inputs() || !after_.knows_inputs()) return {};
    const auto old = ingredients(before_), now = ingredients(after_);
    for (const auto& [name, use] : now) {
      if (name.starts_with("the constant") && name != "the constant 0" && old.contains(name) &&
          old.at(name).count != use.count) {
        return {fmt::format("{}{} now counts {}, and counted {}", name, place_text(use.pos), times(use.count),
                            times(old.at(name).count))};
      }
    }
    return {};
  }

  struct Use {
    SourcePos pos;
    double count = 0;
  };

  /// The operations, constants and narrowings that the element goes through.
  static std::map<std::string, Use> ingredients(const Provenance& run) {
    std::map<const StmtNode*, double> counts;
    for (const Write& write : run.writes()) counts[write.statement.node()] += write.uses;
    std::map<std::string, Use> found;
    for (const int number : statements_of(run)) {
      const Write& write = run.writes()[number];
      const auto add = [&](const std::string& name) {
        if (!name.empty())
          found[name] = {write.statement.pos(), found[name].count + counts[write.statement.node()]};
      };
      const auto add_conversion = [&](Type from, Type to) {
        if (from != to && (bits(to) <= bits(from) || (is_float(from) && !is_float(to))))
          add("a conversion to " + to_string(to));
      };
      add_conversion(write.store().value.type(), write.buffer->type);
      if (write.updates && is_float(write.buffer->type) && run_of_updates(run, number).second > 1)
        add("an accumulator of " + to_string(write.buffer->type));
      visit_value(write.store().value, [&](const Expr& node) {
        if (node.op() == Op::Float)
          add("the constant " + value_text(node.type(), interp::Value::of_real(node.float_value())));
        if (!has_load(node)) return;
        if (node.op() == Op::Cast) add_conversion(node.arg(0).type(), node.type());
        add(operation_name(node));
      });
    }
    return found;
  }

  Lines other_operations() const {
    if (!before_.knows_inputs() || !after_.knows_inputs()) return {};
    const auto old = ingredients(before_), now = ingredients(after_);
    Lines lines;
    for (const bool added : {true, false}) {
      Lines names;
      for (const auto& [name, use] : added ? now : old) {
        if (!(added ? old : now).contains(name)) names.push_back(name + place_text(use.pos));
      }
      const std::size_t total = names.size();
      names.resize(std::min<std::size_t>(total, 3));
      if (total > 0)
        lines.push_back(fmt::format("only {} uses {}", added ? "AFTER" : "BEFORE", listed(names, total)));
    }
    return lines;
  }

  /// The statements that gather many terms in one cell, the last of them first.
  static std::vector<const Write*> reductions_of(const Provenance& run) {
    std::vector<const Write*> found;
    for (const int number : statements_of(run)) {
      if (run.writes()[number].updates && run_of_updates(run, number).second > 1)
        found.push_back(&run.writes()[number]);
    }
    return found;
  }

  Lines other_grouping() const {
    if (!before_.knows_inputs() || !after_.knows_inputs()) return {};
    const std::vector<const Write*> old = reductions_of(before_), now = reductions_of(after_);
    if (old.size() != 1 || now.size() != 2 || now[0]->buffer == now[1]->buffer)
      return {"both use the same inputs, but combine them differently"};
    return {fmt::format(
        "AFTER gathers partial results in {}{} and then combines them{}; BEFORE takes the terms in one pass",
        now[1]->buffer->name, place_text(now[1]->statement.pos()), place_text(now[0]->statement.pos()))};
  }

  /// The writes to intermediates whose values go on to another cell, by buffer name and index.
  static std::map<std::pair<std::string, std::int64_t>, int> handed_on(const Provenance& run) {
    std::map<std::pair<std::string, std::int64_t>, int> found;
    for (const Write& write : run.writes()) {
      for (const Provenance::Read& read : write.reads) {
        if (write.uses > 0 && read.writer != kEntry && read.buffer != write.buffer)
          found[{read.buffer->name, read.index}] = read.writer;
      }
    }
    return found;
  }

  /// Where the programs part, if it is in an intermediate that both have.
  void add_first_difference(Lines& lines) const {
    const auto old = handed_on(before_);
    std::optional<std::pair<int, int>> first;
    for (const auto& [cell, number] : handed_on(after_)) {
      if (!old.contains(cell) || (first && first->second < number)) continue;
      const Write &was = before_.writes()[old.at(cell)], &is = after_.writes()[number];
      const Type type = is.buffer->type;
      const double a = interp::to_double(was.buffer->type, was.value), b = interp::to_double(type, is.value);
      const auto is_same = [](const Expr& x, const Expr& y) { return to_string(x) == to_string(y); };
      const bool comparable =
          was.buffer->type == type && std::ranges::equal(was.buffer->shape, is.buffer->shape, is_same);
      if (comparable && std::abs(a - b) > (std::abs(a) + std::abs(b)) / 100) first = {old.at(cell), number};
    }
    if (!first) return;
    const Write &was = before_.writes()[first->first], &is = after_.writes()[first->second];
    lines.push_back(fmt::format("already {} is {}{} before and {}{} after",
                                after_.cell_name(is.buffer, is.index),
                                value_text(was.buffer->type, was.value), place_text(was.statement.pos()),
                                value_text(is.buffer->type, is.value), place_text(is.statement.pos())));
  }

  /// All of the inputs if they are few, or else the first that is not finite.
  void add_input_values(Lines& lines) const {
    constexpr std::size_t kFew = 4;
    Lines values;
    for (const auto& [cell, uses] : after_.inputs()) {
      const Type type = problem_.before.params[cell.first].type();
      const interp::Value value =
          draw_element(found_.inputs[cell.first], type, found_.seed, cell.first, cell.second);
      const bool special = values.empty() && !std::isfinite(interp::to_double(type, value));
      if (after_.inputs().size() <= kFew || special)
        values.push_back(fmt::format("{} = {}", input_name(cell), value_text(type, value)));
    }
    if (!values.empty()) lines.push_back(fmt::format("given {}", fmt::join(values, ", ")));
  }

  const Problem& problem_;
  const Counterexample& found_;
  const Provenance& before_;
  const Provenance& after_;
};

}  // namespace

void explain_difference(const Problem& problem, StepBudget& budget, Counterexample& counterexample) {
  const TestInput test{counterexample.sizes, counterexample.seed, counterexample.inputs};
  const std::size_t param = counterexample.param;
  const std::int64_t index = interp::flatten(counterexample.fault.element, test.inputs[param].shape);
  const Runner old(problem, Side::Before, test, budget), now(problem, Side::After, test, budget);
  const Provenance before(old, param, index), after(now, param, index);
  for (const Provenance* run : {&after, &before}) {
    if (run->last_store()) counterexample.fault.instances.push_back(*run->last_store());
  }
  if (!before.complete() || !after.complete()) return;
  const Lines lines = Comparison(problem, counterexample, before, after).explain();
  counterexample.explanation.insert(counterexample.explanation.begin(), lines.begin(), lines.end());
}

std::string value_text(Type type, interp::Value value) {
  if (type == Type::UInt64) return std::to_string(static_cast<std::uint64_t>(value.bits));
  if (!is_float(type)) return std::to_string(value.bits);
  if (std::isnan(value.real())) return "nan";
  const double real = value.real() == 0 ? 0 : value.real();
  return type == Type::Float64 ? fmt::format("{}", real) : fmt::format("{}", static_cast<float>(real));
}

std::string place_text(const SourcePos& pos) {
  if (!pos) return {};
  return fmt::format(" ({}:{})", std::filesystem::path(pos.file->name()).filename().string(),
                     short_line(pos));
}

}  // namespace tirproof::detail::refute
