// Looks for a fault in one setting.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "verify/detail/refute/probes.h"

namespace tirproof::detail::refute {

struct Finding {
  /// From the least telling to the most.
  enum class Blame : std::uint8_t { Before, Both, AfterAlone };

  Blame blame = Blame::AfterAlone;
  Counterexample counterexample;
};

/// The setting breaks an assumption, or takes an index that comes from data out of BEFORE's bounds.
struct InvalidSetting {};

/// Each of its searches may throw InvalidSetting, BrokenAssumption and Unsupported.
class Trial {
public:
  Trial(const Problem& problem, const Setting& setting, Budget& budget);

  /// The steps of running both programs whole.
  double cost() const;

  std::optional<Finding> run_whole();
  /// Runs the instances that may leave their bounds, those of the leads, and some elements of each output.
  /// Unless `thorough`, it leaves out what other inputs of the same sizes would show as well.
  std::optional<Finding> run_parts(const std::vector<Lead>& leads, bool thorough);
  /// The elements that the leads bear on, and the first and the last of each output.
  std::vector<Probe> likely_probes(const std::vector<Lead>& leads) const;

  const Runner& runner(Side side) const { return side == Side::Before ? before_ : *after_; }

private:
  /// The kind, the buffer (a parameter by its position) and the element.
  using FaultKey = std::tuple<FaultKind, std::string, Shape>;

  std::vector<std::size_t> outputs() const;
  FaultKey key_of(Side side, const Fault& fault) const;
  Execution run_before(std::int64_t max_steps, interp::Slice* slice);
  Execution run_after(std::int64_t max_steps, interp::Slice* slice);
  void run_suspects(Side side, bool thorough);
  void run_probe(const Probe& probe);
  void compare(const Execution& before, const Execution& after, const std::vector<Probe>& probes,
               interp::Slice* before_slice, interp::Slice* after_slice);
  Counterexample counterexample_of(Side side, Fault fault) const;
  Counterexample counterexample_of(Side side, const interp::Outcome& outcome) const;
  std::optional<Finding> finding();

  const Problem& problem_;
  const Setting& setting_;
  Budget& budget_;
  Runner before_;
  std::optional<Runner> after_;

  std::set<FaultKey> before_faults_;
  bool before_overflows_ = false;
  bool after_shares_fault_ = false;
  std::optional<Counterexample> in_before_;
  std::optional<Counterexample> in_after_;
  std::optional<Counterexample> difference_;
};

}  // namespace tirproof::detail::refute
