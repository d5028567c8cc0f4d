// The prover against the checked interpreter, on mutants of the small cases: no wrong one may be proved, and
// no right one refuted. TIRPROOF_MUTANTS sets their number, and TIRPROOF_SEED chooses others. Each pair on
// which the two disagree, or that stays unknown, is saved as a case folder.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "ir/formats/tvmscript.h"
#include "ir/gpu/launch.h"
#include "ir/interp/run.h"
#include "support/files.h"
#include "verify/detail/refute/refute.h"
#include "verify/tests/mutator.h"

namespace tirproof::mutation {
namespace {

namespace fs = std::filesystem;

constexpr double kMaxStepsOfCase = 700'000;
constexpr double kUsualSteps = 20'000;
constexpr InterpretOptions kLimit{.max_steps = 20'000'000};

struct Pair {
  std::string name;
  Function before;
  Function after;
  /// The chance, from 0 to 1, that it is used when drawn.
  double weight = 1;
};

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

Sizes all_sizes(const Function& function, std::int64_t value) {
  Sizes sizes;
  for (const Var& size : function.sizes) sizes[size.name()] = value;
  return sizes;
}

double steps_of(const Function& function) {
  try {
    const auto one = [](std::size_t, std::int64_t) { return detail::interp::Value{1}; };
    double elements = 0;
    for (const Param& param : function.params)
      elements +=
          param.buffer
              ? static_cast<double>(detail::interp::count_of(shape_at(param.buffer, all_sizes(function, 5))))
              : 1;
    return elements + detail::interp::Run(function, {all_sizes(function, 5), nullptr, one}, {}).cost();
  } catch (const Unsupported&) {
    return HUGE_VAL;
  }
}

/// Wrong cases too, since they have the rarer constructs; but not those that are mutants already.
std::vector<Pair> small_cases() {
  std::set<fs::path> folders;
  for (const auto& entry : fs::recursive_directory_iterator("corpora/cases")) {
    if (entry.path().filename() == "case.json") folders.insert(entry.path().parent_path());
  }
  std::vector<Pair> pairs;
  for (const fs::path& folder : folders) {
    const fs::path family = folder.parent_path().filename();
    if (family == "mutants" || family == "layouts" || family == "models" || folder.string().ends_with("v020"))
      continue;
    if (detail::read_file(folder / "before.py").find("prim_func") == std::string::npos) continue;
    const Module before = read_tvmscript(source_from_file(folder / "before.py")),
                 after = read_tvmscript(source_from_file(folder / "after.py"));
    if (before.functions.size() != 1 || after.functions.size() != 1) continue;
    const double steps = std::max(steps_of(before.functions[0]), steps_of(after.functions[0]));
    // A mutant of a wrong case is seldom right, and one of a large case takes long.
    const bool right = detail::read_file(folder / "case.json").find("\"proved\"") != std::string::npos;
    if (steps <= kMaxStepsOfCase)
      pairs.push_back({folder.string(), before.functions[0], after.functions[0],
                       std::min(1.0, kUsualSteps / steps) * (right ? 1 : 0.25)});
  }
  return pairs;
}

bool agree(double a, double b, double tolerance) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::abs(a - b) <= tolerance * (1 + std::min(std::abs(a), std::abs(b)));
}

/// What whole runs on a few random inputs show to be wrong; empty if nothing.
std::string fault_in_runs(const Pair& pair, bool bit_exact) {
  const bool half = print_tvmscript(pair.before).find("float16") != std::string::npos;
  for (const std::int64_t size : {5, 1, 2}) {
    if (size == 2 && pair.before.sizes.empty()) break;
    Arguments old = noise_arguments(pair.before, all_sizes(pair.before, size),
                                    bit_exact ? Noise::Reals : Noise::SmallIntegers, size);
    bool has_indices = false;
    for (std::size_t param = 0; param < old.size(); ++param) {
      if (!pair.before.params[param].buffer || !is_integer(old[param].type())) continue;
      has_indices = true;
      for (std::int64_t i = 0; i < old[param].size(); ++i)
        old[param].set_int(i, std::abs(old[param].get_int(i)) % size);
    }
    Arguments now = old;
    try {
      if (const std::optional<Fault> fault = interpret(pair.before, old, kLimit)) {
        if (fault->kind == FaultKind::Bounds && has_indices) continue;
        return "BEFORE: " + fault->summary;
      }
      if (const std::optional<Fault> fault = interpret(pair.after, now, kLimit)) return fault->summary;
    } catch (const Error&) {
      continue;
    }
    for (std::size_t param = 0; param < old.size(); ++param) {
      const double tolerance = bit_exact || !is_float(old[param].type()) ? 0 : half ? 3e-2 : 1e-3;
      for (std::int64_t i = 0; i < old[param].size(); ++i) {
        if (agree(old[param].get(i), now[param].get(i), tolerance)) continue;
        return fmt::format("element {} of {} is {} and {}", i, pair.before.params[param].name(),
                           old[param].get(i), now[param].get(i));
      }
    }
  }
  return {};
}

/// Why a whole run on the counterexample's inputs does not bear it out; empty if it does.
std::string doubt_in_replay(const Pair& pair, const Counterexample& found) {
  Arguments old = counterexample_arguments(found, pair.before),
            now = counterexample_arguments(found, pair.after);
  const auto faults = [](const Function& function, Arguments& arguments) {
    return interpret(function, arguments, kLimit).has_value();
  };
  if (found.fault.kind != FaultKind::Value)
    return (found.in == Side::Before ? faults(pair.before, old) : faults(pair.after, now))
               ? ""
               : "a whole run has no fault";
  if (faults(pair.before, old) || faults(pair.after, now)) return {};
  const std::int64_t index = detail::interp::flatten(found.fault.element, old[found.param].shape());
  const double a = old[found.param].get(index), b = now[found.param].get(index);
  if (!agree(a, found.before_value, 0) || !agree(b, found.after_value, 0) || agree(a, b, 0))
    return "a whole run gives other values";
  // A difference as small as rounding is a fault only where some type or constant is another.
  const auto types_of = [](const Function& function) {
    std::multiset<Type> types;
    std::set<double> constants;
    visit(function.body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store && store->buffer->type != store->value.type()) types.insert(store->buffer->type);
      for (const Expr& expr : own_exprs(stmt))
        visit(expr, [&](const Expr& node) {
          if (node.op() == Op::Cast) types.insert(node.type());
          if (node.op() == Op::Float && !std::isnan(node.float_value())) constants.insert(node.float_value());
        });
    });
    return std::pair(types, constants);
  };
  const bool tiny =
      std::isfinite(a) && std::abs(a - b) <= 1e-6 * std::abs(a) && is_float(old[found.param].type());
  return tiny && types_of(pair.before) == types_of(pair.after) ? "the values differ only as rounding might"
                                                               : "";
}

struct Counts {
  int mutants = 0;
  int proved = 0;
  int refuted = 0;
  int unknown_right = 0;
  int unknown_wrong = 0;
  int disagreements = 0;
};

class Campaign {
public:
  explicit Campaign(std::uint64_t seed)
      : random_(seed), folder_(fs::temp_directory_path() / fmt::format("tirproof-mutants-{}", seed)) {}

  /// One in five is an edit to BEFORE, and one in five has a second edit.
  void try_one() {
    Pair pair = cases_[random_() % cases_.size()];
    if (static_cast<double>(random_() % 1000) >= 1000 * pair.weight) return;
    const std::size_t edit = random_() % names_.size();
    const bool in_before = random_() % 5 == 0;
    Function& original = in_before ? pair.before : pair.after;
    std::optional<Function> mutant = mutate(original, edit, random_);
    if (mutant && random_() % 5 == 0) mutant = mutate(*mutant, random_() % names_.size(), random_);
    if (!mutant) return;
    try {
      const std::string text = print_tvmscript(*mutant);
      if (text == print_tvmscript(original) ||
          !seen_.insert(std::hash<std::string>()(pair.name + text)).second)
        return;
      original = read_tvmscript(source_from_text(text, in_before ? "before.py" : "after.py")).function();
    } catch (const Error&) {
      return;
    }
    if (!original.unmodelled) judge(pair, edit);
  }

  void print() const {
    fmt::print(
        "Mutants of {} cases.\n\n| Edit | Mutants | Proved | Refuted | Unknown, right when run | Unknown, "
        "wrong when run | Disagreements |\n|---|--:|--:|--:|--:|--:|--:|\n",
        cases_.size());
    const auto row = [](std::string_view name, const Counts& of) {
      fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", name, of.mutants, of.proved, of.refuted,
                 of.unknown_right, of.unknown_wrong, of.disagreements);
    };
    for (const auto& [edit, counts] : by_edit_) row(names_[edit], counts);
    row("**all**", total);
  }

  Counts total;

private:
  void judge(Pair pair, std::size_t edit) {
    pair.before = detail::with_assumed_barriers(pair.before);
    const auto count = [&](int Counts::* what) {
      ++(total.*what);
      ++(by_edit_[edit].*what);
    };
    count(&Counts::mutants);
    std::string disagreement;
    try {
      const Verdict verdict = prover_.prove(pair.before, pair.after);
      if (verdict.outcome == Outcome::Refuted) {
        count(&Counts::refuted);
        disagreement = doubt_in_replay(pair, *verdict.counterexample);
      } else if (verdict.outcome == Outcome::Proved) {
        count(&Counts::proved);
        if (!verdict.unchanged) disagreement = fault_in_proved(pair, verdict.equivalence);
      } else {
        const std::string fault = fault_in_runs(pair, false);
        count(fault.empty() ? &Counts::unknown_right : &Counts::unknown_wrong);
        save(pair, edit, fault.empty() ? "unknown-right" : "unknown-wrong", verdict.reason + "\n" + fault);
      }
    } catch (const InputError&) {
      // The edit made an assumption contradictory, or a program that no run can take.
      count(&Counts::unknown_right);
    } catch (const std::exception& error) {
      disagreement = error.what();
    }
    if (disagreement.empty()) return;
    count(&Counts::disagreements);
    ADD_FAILURE() << save(pair, edit, "disagreement", disagreement) << ": " << disagreement;
  }

  static std::string fault_in_proved(const Pair& pair, Equivalence equivalence) {
    const std::string fault = fault_in_runs(pair, equivalence == Equivalence::Exact);
    if (!fault.empty()) return fmt::format("proved {}, but {}", to_string(equivalence), fault);
    // The search tries special inputs too, which take too long on all but the smallest.
    const auto found = detail::refute::find_counterexample(
        pair.before, &pair.after, {}, {}, std::chrono::steady_clock::now() + std::chrono::milliseconds(20));
    return found ? "proved, but " + found->fault.summary : "";
  }

  fs::path save(const Pair& pair, std::size_t edit, const char* kind, const std::string& note) const {
    const fs::path folder = folder_ / kind / std::to_string(total.mutants);
    detail::write_file(folder / "before.py", print_tvmscript(pair.before));
    detail::write_file(folder / "after.py", print_tvmscript(pair.after));
    detail::write_file(folder / "note.txt", fmt::format("{}: {}\n{}\n", pair.name, names_[edit], note));
    return folder;
  }

  const std::vector<Pair> cases_ = small_cases();
  const std::vector<std::string_view> names_ = edit_names();
  std::mt19937_64 random_;
  fs::path folder_;
  Prover prover_;
  std::set<std::size_t> seen_;
  std::map<std::size_t, Counts> by_edit_;
};

TEST(Mutants, TheProverAndTheInterpreterAgree) {
  const auto wanted = static_cast<int>(from_environment("TIRPROOF_MUTANTS", 400));
  Campaign campaign(from_environment("TIRPROOF_SEED", 1));
  while (campaign.total.mutants < wanted) campaign.try_one();
  campaign.print();
  // A prover that only ever said `unknown` would never disagree.
  EXPECT_GT(campaign.total.proved, wanted / 20);
  EXPECT_GT(campaign.total.refuted, wanted / 2);
  EXPECT_LT(campaign.total.unknown_wrong, wanted / 50 + 1);
}

}  // namespace
}  // namespace tirproof::mutation
