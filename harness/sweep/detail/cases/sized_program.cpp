#include "harness/sweep/detail/cases/sized_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/check/program.h"
#include "harness/workloads/workloads.h"
#include "ir/formats/numpy_reference.h"
#include "ir/interp/run.h"
#include "schedule/analysis/access.h"
#include "support/word_call.h"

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

Source at_sizes(const Source& source, const SweptProgram& program, Sizes sizes) {
  std::erase_if(sizes, [&](const auto& size) { return !program.constants.contains(size.first); });
  return sizes.empty() ? source : with_constants(source, sizes);
}

Function function_at(const SweptProgram& program, const Sizes& sizes) {
  if (!program.fits(sizes)) throw InputError(fmt::format("the sizes make no program of {}", program.name));
  Function function = read_program(at_sizes(program.source, program, sizes)).function(program.function);
  const auto require_elements = [&](const Buffer& buffer) {
    if (buffer &&
        std::ranges::any_of(buffer->shape, [](const Expr& e) { return e.as_int().value_or(1) < 1; }))
      throw InputError(fmt::format("`{}` has no element", buffer->name), function.pos);
  };
  for (const Param& param : function.params) require_elements(param.buffer);
  std::ranges::for_each(function.root().allocations, require_elements);
  return function;
}

// Neither side's order of operations is known, so they must agree to half the digits of the narrowest float.
std::optional<Fault> unlike_reference(const Function& function, const TestVector& test,
                                      const Arguments& reference) {
  double relative = 0;
  for (const Tensor& tensor : reference) {
    if (is_float(tensor.type())) relative = std::max(relative, std::sqrt(rounding_bound(1, tensor.type())));
  }
  TestVector wanted;
  Arguments results = test.inputs;
  for (std::size_t p = 0; p < reference.size(); ++p) {
    Expected& expected = wanted.expected.emplace_back(unchanged(reference[p]));
    if (!is_float(reference[p].type())) continue;
    for (std::size_t i = 0; i < expected.bounds.size(); ++i) {
      const double scale = std::isfinite(expected.values[i]) ? 1 + std::abs(expected.values[i]) : 0;
      expected.bounds[i] = 2 * test.expected[p].bounds[i] + relative * scale;
    }
  }
  interpret(function, results);
  return wanted.mismatch(function, results);
}

}  // namespace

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
    : program_(std::make_shared<SweptProgram>(program)),
      reference_(program.reference),
      sizes_(std::move(sizes)),
      function_(function_at(program, sizes_)) {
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

Function SizedProgram::numpy_reference() const {
  const Source source = at_sizes(program_->numpy_reference, *program_, sizes_);
  Function reference = read_reference(source, Module{{function_}}).function();
  if (const std::optional<Unmodelled>& limit = reference.unmodelled)
    throw InputError("the reference cannot be read: " + limit->construct, limit->pos);
  return reference;
}

const std::optional<std::string>& SizedProgram::difference_from_reference() const {
  return difference_ ? *difference_ : difference_.emplace(run_reference());
}

std::optional<std::string> SizedProgram::run_reference() const {
  if (!program_->numpy_reference && program_->native_reference == nullptr) return std::nullopt;
  const std::optional<Function> numpy =
      program_->numpy_reference ? std::optional(numpy_reference()) : std::nullopt;
  const std::string name = numpy ? program_->numpy_reference->name() : program_->symbol;
  for (const TestVector* test : {&integers_, &reals_}) {
    Arguments results = test->inputs;
    if (numpy) {
      if (const std::optional<Fault> fault = interpret(*numpy, results))
        return fmt::format("in {}, {}", name, fault->summary);
    } else {
      // As a baseline is called: the arrays, the sizes, and one thread.
      CallWords words{};
      std::size_t next = 0;
      for (Tensor& tensor : results) words.at(next++) = reinterpret_cast<std::intptr_t>(tensor.data());
      for (const Dimension& dimension : program_->dimensions) words.at(next++) = sizes_.at(dimension.name);
      words.at(next) = 1;
      call_with_words(program_->native_reference, words);
    }
    if (const std::optional<Fault> fault = unlike_reference(function_, *test, results))
      return fmt::format("before any schedule, {}, by {}", fault->summary, name);
  }
  return std::nullopt;
}

double SizedProgram::cost_of(const Function& function) const {
  Arith arith;
  for (const Var& size : function.sizes) arith.bind(size, {sizes_.at(size.name()), 1});
  return stores_in(function.root().body, arith);
}

}  // namespace tirproof::detail::sweep
