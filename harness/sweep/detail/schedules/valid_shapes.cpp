#include "harness/sweep/detail/schedules/valid_shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "harness/sweep/detail/schedules/generators.h"
#include "schedule/analysis/tree.h"

namespace tirproof::detail::sweep {
namespace {

constexpr int kMostAttempts = 64;

bool is_valid(const SweptProgram& program, const Sizes& sizes) { return !why_invalid(program, sizes); }

// Packed weights and fixed tiles need sizes that are multiples of something, as the written ones are. So each
// constant is cut to the least power of two in it that makes a program, and then to its least such divisor.
// That is its step, unless one more than it is valid too.
std::optional<Sizes> infer_steps(SweptProgram& program, Sizes sizes) {
  std::vector<Dimension*> free;
  for (Dimension& dimension : program.dimensions) {
    const auto written = program.constants.find(dimension.name);
    if (dimension.given.empty() && written != program.constants.end() && written->second > 0)
      free.push_back(&dimension);
  }
  constexpr std::int64_t kMostPower = 1024;
  for (std::int64_t power = 1;; power *= 2) {
    for (const Dimension* dimension : free) {
      const std::int64_t written = program.constants.at(dimension->name);
      sizes[dimension->name] = power > kMostPower ? written : std::gcd(written, power);
    }
    if (is_valid(program, sizes)) break;
    if (power > kMostPower) return std::nullopt;
  }
  for (Dimension* dimension : free) {
    const auto takes = [&](std::int64_t value) {
      Sizes changed = sizes;
      changed[dimension->name] = value;
      return is_valid(program, changed);
    };
    std::int64_t& size = sizes[dimension->name];
    std::int64_t least = 1;
    while (least < size && (size % least != 0 || !takes(least))) ++least;
    size = least;
    if (least == 1 || takes(least + 1)) continue;
    constexpr std::int64_t kMostSteps = 8;
    *dimension = {.name = dimension->name, .most = kMostSteps, .step = least};
  }
  return sizes;
}

}  // namespace

std::optional<std::string> why_invalid(const SweptProgram& program, const Sizes& sizes) {
  try {
    [[maybe_unused]] const SizedProgram sized(program, sizes, 0);
    return std::nullopt;
  } catch (const InputError& error) {
    return error.cause();
  } catch (const Unsupported& error) {
    return error.cause();
  }
}

Sizes require_sweepable(SweptProgram& program, bool wide) {
  program.open_reference();
  const auto draw = [&](int attempt) { return draw_shape(program, wide, 0, 0, attempt); };
  const int tries = program.folder.empty() || program.constants.empty() ? 1 : 12;
  std::optional<Sizes> known;
  int valid = 0;
  for (int attempt = 0; attempt < tries || (!known && attempt < kMostAttempts); ++attempt) {
    const Sizes sizes = draw(attempt);
    if (attempt > 0 && sizes == draw(attempt - 1)) continue;
    if (!is_valid(program, sizes)) continue;
    known = sizes;
    ++valid;
  }
  if (4 * valid < tries) {
    if (const std::optional<Sizes> least = infer_steps(program, draw(0))) known = least;
  }
  if (!known && !program.fits(draw(0)))
    throw InputError(fmt::format("{} has no shape with these sizes", program.name));
  // If none is valid, this throws the reason.
  const SizedProgram sized(program, known.value_or(draw(0)), 0);
  if (sched::child_blocks(sized.function().body).empty())
    throw InputError(fmt::format("{} has no block, so there is nothing to schedule", program.name));
  if (program.numpy_reference) sized.numpy_reference();
  return sized.sizes();
}

Sizes prepare_program(SweptProgram& program, const std::vector<std::string>& ranges, bool wide) {
  const std::map<std::string, std::string> by_name = ranges_by_name(ranges);
  for (const auto& [name, range] : by_name) {
    if (std::ranges::count(program.dimensions, name, &Dimension::name) == 0)
      throw InputError(fmt::format("{} has no size `{}`", program.name, name));
  }
  program.narrow(by_name);
  return require_sweepable(program, wide);
}

ValidShape draw_valid_shape(const SweptProgram& program, const ShapeDrawer& draw, const Sizes& known,
                            std::uint64_t seed) {
  std::string why;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Sizes sizes = draw(attempt);
    const auto note = [&](const Error& error) {
      if (why.empty()) why = fmt::format("at {}, {}", program.shape_text(sizes), error.cause());
    };
    try {
      return {{program, sizes, seed}, attempt, why};
    } catch (const InputError& error) {
      note(error);
    } catch (const Unsupported& error) {
      note(error);
    }
  }
  return {{program, known, seed}, kMostAttempts, why};
}

}  // namespace tirproof::detail::sweep
