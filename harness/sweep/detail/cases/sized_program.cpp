#include "harness/sweep/detail/cases/sized_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "harness/check/program.h"
#include "harness/workloads/workloads.h"
#include "ir/interp/run.h"
#include "schedule/analysis/access.h"

namespace tirproof::detail::sweep {
namespace {

using sched::Side;

/// Stores in one run of a user's program. Every case interprets it several times.
constexpr double kMostStores = 2e7;
/// A maximum would swallow NaN, so one of the two runs has this instead.
constexpr double kFinitePoison = 30001;

Expected unchanged(const Tensor& tensor) {
  Expected expected{{}, std::vector<double>(tensor.size())};
  for (std::int64_t i = 0; i < tensor.size(); ++i) expected.values.push_back(tensor.get(i));
  return expected;
}

bool holds_small_integers(const Tensor& tensor) {
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (std::abs(tensor.get(i)) > 16 || tensor.get(i) != std::trunc(tensor.get(i))) return false;
  }
  return true;
}

// Of the blocks that touch the buffer, the first does not read it, or else starts it with an init.
bool is_only_written(const Function& function, const Buffer& buffer) {
  for (const Stmt& stmt : sched::child_blocks(function.body)) {
    const Block& block = *stmt.as<Block>();
    if (sched::declares(block, Side::Write, buffer) &&
        (block.init || !sched::declares(block, Side::Read, buffer)))
      return true;
    if (sched::declares(block, Side::Read, buffer)) return false;
  }
  return false;
}

double stores_in(const Stmt& stmt, Arith& arith) {
  if (stmt.as<Store>() != nullptr || stmt.as<Evaluate>() != nullptr) return 1;
  double repeats = 1;
  if (const auto* loop = stmt.as<For>()) {
    const std::int64_t most = loop->extent.as_int().value_or(arith.bounds(loop->extent).high);
    // A bound that comes from data is taken to be small.
    repeats = most == Interval::kMax ? 8 : static_cast<double>(most);
  }
  sched::enter(arith, stmt);
  double stores = 0;
  for (const Stmt& child : children(stmt)) stores += stores_in(child, arith);
  return repeats * stores;
}

}  // namespace

bool SweptProgram::fits(const Sizes& sizes) const {
  const auto too_small = [&](const Dimension& dimension) {
    return !sizes.contains(dimension.name) || sizes.at(dimension.name) < dimension.least;
  };
  return std::ranges::none_of(dimensions, too_small) && (reference == nullptr || reference->fits(sizes));
}

std::string SweptProgram::shape_text(const Sizes& sizes) const {
  std::vector<std::int64_t> values;
  for (const Dimension& dimension : dimensions) values.push_back(sizes.at(dimension.name));
  return fmt::format("{}", fmt::join(values, "x"));
}

SweptProgram program_from(std::string name, const Source& source, const std::string& function) {
  SweptProgram program{std::move(name), source, function};
  const Module module = read_program(source);
  for (const Var& size : module.function(function).sizes) program.dimensions.push_back({size.name()});
  return program;
}

std::vector<SweptProgram> lowering_programs() {
  const Source source = source_from_text(
#include "lowering.py.inc"
      , "lowering.py");
  std::vector<SweptProgram> programs;
  for (const Function& function : read_program(source).functions)
    programs.push_back({function.name, source, function.name, nullptr, {{"M", 1, 9}, {"N", 1, 17}}, true});
  return programs;
}

SweptProgram load_program(const std::string& name, const std::string& function) {
  std::error_code unreadable;
  if (find_reference(name) == nullptr && std::filesystem::is_regular_file(name, unreadable))
    return program_from(std::filesystem::path(name).stem().string(), source_from_file(name), function);
  const Reference* reference = find_reference(name);
  if (reference == nullptr && !std::filesystem::exists(name, unreadable)) {
    for (SweptProgram& program : lowering_programs()) {
      if (program.name == name) return std::move(program);
    }
  }
  const Workload workload = load_workload(name);
  if (reference == nullptr) return program_from(workload.name, workload.program({}), function);
  return {name, workload.program({}), {}, reference, reference->dimensions, true};
}

std::optional<Fault> TestVector::mismatch(const Function& function, const Arguments& results) const {
  for (std::size_t p = 0; p < results.size(); ++p) {
    for (std::int64_t i = 0; i < results[p].size(); ++i) {
      const double got = results[p].get(i);
      const double wanted = expected[p].values[i];
      const double bound = expected[p].bounds[i];
      if (is_within(got, wanted, bound)) continue;
      Fault fault{.buffer = function.params[p].name(), .element = interp::unflatten(i, results[p].shape())};
      fault.summary =
          fmt::format("{}[{}] is {:.9g} and should be {:.9g}{}", fault.buffer, fmt::join(fault.element, ", "),
                      got, wanted, bound == 0 ? "" : fmt::format(" within {:.2g}", bound));
      return fault;
    }
  }
  return std::nullopt;
}

std::optional<Fault> TestVector::failure_of(const Function& function) const {
  Arguments results = inputs;
  if (std::optional<Fault> fault = interpret(function, results)) return fault;
  return mismatch(function, results);
}

SizedProgram::SizedProgram(const SweptProgram& program, Sizes sizes, std::uint64_t seed)
    : reference_(program.reference),
      sizes_(std::move(sizes)),
      function_(read_program(program.has_constants ? with_constants(program.source, sizes_) : program.source)
                    .function(program.function)) {
  if (const double stores = cost_of(function_); stores > kMostStores) {
    throw Unsupported(
        fmt::format("{} makes about {:.0f} stores, and a sweep interprets at most {:.0f}; sweep it "
                    "at a smaller shape, which has the same faults",
                    program.name, stores, kMostStores));
  }
  integers_ = test_vector(poisoned_noise(Noise::SmallIntegers, seed));
  reals_ = test_vector(poisoned_noise(Noise::Reals, seed));
}

Arguments SizedProgram::poisoned_noise(Noise noise, std::uint64_t seed) const {
  Arguments arguments = noise_arguments(function_, sizes_, noise, seed);
  for (std::size_t p = 0; p < arguments.size(); ++p) {
    Tensor& tensor = arguments[p];
    const Buffer& buffer = function_.params[p].buffer;
    // A workload's last parameter is its output, unless it works in place.
    const bool poison = reference_ != nullptr ? p > 0 && p + 1 == arguments.size()
                                              : buffer && is_only_written(function_, buffer);
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      if (poison && is_float(tensor.type())) {
        tensor.set(i, noise == Noise::Reals ? kFinitePoison : std::nan(""));
      } else if (poison) {
        tensor.set_int(i, static_cast<std::int64_t>(kFinitePoison));
      } else if (tensor.type() == Type::Int8 && noise == Noise::Reals) {
        tensor.set(i, std::floor(128 * noise_at(noise, Type::Float32, seed, p, i)));
      } else if (buffer && is_integer(tensor.type()) && bits(tensor.type()) >= 32) {
        // These are often indices, and almost any buffer has room for 0 and 1.
        tensor.set_int(i, tensor.get_int(i) & 1);
      }
    }
  }
  return arguments;
}

TestVector SizedProgram::test_vector(Arguments inputs) const {
  if (reference_ == nullptr) return {inputs, interpreted(inputs)};
  std::vector<Expected> expected;
  for (std::size_t p = 0; p + 1 < inputs.size(); ++p) expected.push_back(unchanged(inputs[p]));
  expected.push_back(reference_->compute(inputs, sizes_));
  if (reference_->exact_on_integers && std::all_of(inputs.begin(), inputs.end() - 1, holds_small_integers))
    std::ranges::fill(expected.back().bounds, 0);
  return {std::move(inputs), std::move(expected)};
}

// The terms' magnitudes are not known here, so the largest result, or 1, stands in for their mean.
std::vector<Expected> SizedProgram::interpreted(const Arguments& inputs) const {
  Arguments results = inputs;
  if (const std::optional<Fault> fault = interpret(function_, results)) {
    throw InputError(fmt::format("{} has a fault before any schedule: {}", function_.name, fault->summary),
                     fault->instances.empty() ? function_.pos : fault->instances[0].pos);
  }
  const Sizes sizes = sizes_of(function_, inputs);
  double relative = 0;
  visit(function_.body, [&](const Stmt& stmt) {
    const auto* block = stmt.as<Block>();
    if (block == nullptr) return;
    std::int64_t terms = 1;
    for (const Axis& axis : block->axes) {
      const bool known = std::ranges::all_of(free_vars(axis.domain.extent),
                                             [&](const Var& var) { return sizes.contains(var.name()); });
      if (axis.kind == AxisKind::Reduce && known && !has_load(axis.domain.extent))
        terms *= evaluate_size(axis.domain.extent, sizes);
    }
    for (const Region& region : block->writes) {
      if (is_float(region.buffer->type)) relative += 4 * rounding_bound(terms + 4, region.buffer->type);
    }
  });
  std::vector<Expected> expected;
  for (std::size_t p = 0; p < results.size(); ++p) {
    Expected& param = expected.emplace_back(unchanged(results[p]));
    if (!is_float(results[p].type()) || results[p] == inputs[p]) continue;
    double largest = 1;
    for (std::int64_t i = 0; i < results[p].size(); ++i) {
      if (std::isfinite(param.values[i]) && param.values[i] != inputs[p].get(i))
        largest = std::max(largest, std::abs(param.values[i]));
    }
    std::ranges::fill(param.bounds, relative * largest);
  }
  return expected;
}

double SizedProgram::cost_of(const Function& function) const {
  Arith arith;
  for (const Var& size : function.sizes) arith.bind(size, {sizes_.at(size.name()), 1});
  return stores_in(function.root().body, arith);
}

}  // namespace tirproof::detail::sweep
