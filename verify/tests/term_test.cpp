// The term factories are trusted, so they are checked here against plain arithmetic, Z3 and cvc5.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <random>
#include <set>

#include "ir/formats/tvmscript.h"
#include "support/files.h"
#include "verify/detail/logic/watchdog.h"
#include "verify/detail/loops/checks.h"
#include "verify/prove.h"

namespace tirproof::detail::proof {
namespace {

namespace fs = std::filesystem;

Deadline in_a_minute() { return std::chrono::steady_clock::now() + std::chrono::minutes(1); }

/// Builds random terms, and beside each its values at some points, by arithmetic of its own.
class Sampler {
public:
  struct Sample {
    Term term;
    std::vector<std::int64_t> values;
  };

  explicit Sampler(unsigned seed) : random_(seed) {
    pool_.push_back(
        variable(terms.variable("n", {1, Interval::kMax}, kSize), [&](std::size_t) { return 1 + pick(9); }));
    const Sample size = pool_[0];
    pool_.push_back(
        variable(terms.counter("s", size.term), [&](std::size_t i) { return pick(size.values[i]); }));
    for (const std::int64_t extent : {2, 4, 6, 48}) {
      pool_.push_back(variable(terms.counter("i", terms.constant(extent)), [&](std::size_t) {
        return pick(3) == 0 ? (extent - 1) * pick(2) : pick(extent);
      }));
    }
    pool_.push_back(variable(terms.variable("x", {-9, 9}), [&](std::size_t) { return pick(19) - 9; }));
    variables = pool_;
  }

  Sample next() {
    Sample made = make();
    if (made.term->weight < 60 &&
        std::ranges::all_of(made.values, [](std::int64_t x) { return std::abs(x) < 100'000; }))
      pool_.push_back(made);
    return made;
  }

  static constexpr std::size_t kPoints = 12;
  Terms terms;
  std::vector<Sample> variables;

private:
  std::int64_t pick(std::int64_t count) { return static_cast<std::int64_t>(random_() % count); }
  Sample any() { return pool_[pick(2) == 0 ? pick(std::ssize(pool_)) : std::ssize(pool_) - 1 - pick(3)]; }

  template <typename Value>
  Sample variable(Term term, Value value) {
    Sample sample{term};
    for (std::size_t i = 0; i < kPoints; ++i) sample.values.push_back(value(i));
    return sample;
  }

  Sample constant(std::int64_t value) { return {terms.constant(value), std::vector(kPoints, value)}; }
  Sample radix() {
    return pick(6) == 0 ? pool_[0] : constant(std::array{2, 3, 4, 6, 8, 12, 16, 24}[pick(8)]);
  }

  template <typename Operation>
  Sample apply(Term term, const Sample& a, const Sample& b, Operation operation) {
    return variable(term, [&](std::size_t i) -> std::int64_t { return operation(a.values[i], b.values[i]); });
  }
  Sample add(const Sample& a, const Sample& b) { return apply(terms.add(a.term, b.term), a, b, std::plus()); }
  Sample times(const Sample& a, const Sample& b) {
    return apply(terms.multiply(a.term, b.term), a, b, std::multiplies());
  }
  Sample over(const Sample& a, const Sample& b) {
    return apply(terms.quotient(a.term, b.term), a, b, floor_div);
  }
  Sample modulo(const Sample& a, const Sample& b) {
    return apply(terms.remainder(a.term, b.term), a, b, floor_mod);
  }
  Term as_number(Term condition) { return terms.number(terms.boolean(condition)); }

  Sample make() {
    const Sample a = any(), b = any(), c = radix(), d = radix();
    const Term differing = terms.exclusive_or(a.term, b.term);
    switch (pick(12)) {
    case 0: return add(a, constant(pick(21) - 10));
    case 1: return add(a, times(b, constant(-1 - pick(4))));
    case 2:
    case 3: return add(times(a, c), b);
    case 4: return over(a, c);
    case 5: return modulo(a, c);
    case 6: return add(times(over(a, c), pick(3) == 0 ? d : c), modulo(a, c));
    case 7: return add(times(modulo(over(a, c), d), c), modulo(pick(3) == 0 ? b : a, c));
    case 8: return apply(terms.minimum(a.term, b.term), a, b, [](auto x, auto y) { return std::min(x, y); });
    case 9: return apply(as_number(terms.less(a.term, b.term)), a, b, std::less());
    case 10: return apply(as_number(terms.negate(terms.equal(a.term, b.term))), a, b, std::not_equal_to());
    default: return differing ? apply(differing, a, b, std::bit_xor()) : a;
    }
  }

  std::mt19937_64 random_;
  std::vector<Sample> pool_;
};

TEST(Terms, KeepTheirValuesAndStayInTheirRanges) {
  for (unsigned seed = 0; seed < 600; ++seed) {
    Sampler sampler(seed);
    std::vector<Replacement> points(Sampler::kPoints, Replacement(sampler.terms));
    for (const auto& [variable, values] : sampler.variables) {
      for (std::size_t i = 0; i < points.size(); ++i)
        points[i].set(variable, sampler.terms.constant(values[i]));
    }
    for (int step = 0; step < 50; ++step) {
      const auto [term, values] = sampler.next();
      for (std::size_t i = 0; i < points.size(); ++i) {
        ASSERT_TRUE(points[i](term)->is(values[i])) << "seed " << seed << ", step " << step;
        ASSERT_TRUE(term->range.low <= values[i] && values[i] <= term->range.high)
            << "seed " << seed << ", step " << step;
      }
    }
  }
}

TEST(Terms, PutDigitsTogetherAgain) {
  Terms terms;
  const Term t = terms.add(terms.scale(terms.counter("row", terms.constant(50)), 24),
                           terms.counter("column", terms.constant(24)));
  const Term low = terms.remainder(t, terms.constant(128)), four = terms.constant(4);
  EXPECT_EQ(terms.sum(Linear(terms.quotient(t, terms.constant(128)), 128)
                          .add(terms.quotient(low, four), 4)
                          .add(terms.remainder(low, four))),
            t);
}

Function case_program(const fs::path& folder, const char* name) {
  return read_tvmscript(source_from_file(folder / name)).function();
}

TEST(Terms, Z3ConfirmsTheRewritesOfRealProofs) {
  std::set<fs::path> folders;
  for (const char* family : {"primitives", "tuned-cpu", "tuned-gpu", "dlight"}) {
    for (const auto& entry : fs::directory_iterator(fs::path("corpora/cases") / family))
      folders.insert(entry.path());
  }
  SolverContext context;
  std::size_t confirmed = 0, undecided = 0, turn = 0;
  for (const fs::path& folder : folders) {
    if (turn++ % 3 != 0 || read_file(folder / "case.json").find(R"("expect": "proved")") == std::string::npos)
      continue;
    Obligations obligations(context, in_a_minute());
    obligations.terms.rewrites.emplace();
    const Function before = case_program(folder, "before.py"), after = case_program(folder, "after.py");
    prove_by_equations(obligations, Goal(obligations, before, &after, {}));
    const TermList& all = *obligations.terms.rewrites;
    const std::set<Term> seen(all.begin(), all.end());
    Solver solver(context, obligations.terms, in_a_minute());
    for (const Term rewrite : seen) {
      const Validity validity = solver.check(rewrite, 50'000).validity;
      ASSERT_NE(validity, Validity::Invalid) << folder << "\n" << solver.to_smtlib(rewrite);
      ++(validity == Validity::Valid ? confirmed : undecided);
    }
  }
  fmt::print("{} rewrites confirmed, {} undecided\n", confirmed, undecided);
  EXPECT_GT(confirmed, 3000);
  EXPECT_LT(undecided, confirmed / 20);
}

std::string output_of(const std::string& command) {
  std::string text;
  FILE* pipe = popen(command.c_str(), "r");
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
  pclose(pipe);
  return text;
}

TEST(Solver, Cvc5ConfirmsASampleOfTheWrittenObligations) {
  if (output_of("command -v cvc5").empty()) GTEST_SKIP() << "cvc5 is not installed";
  const fs::path directory = fs::temp_directory_path() / fmt::format("tirproof-smt-{}", getpid());
  std::set<std::string> kinds;
  for (const char* name : {"primitives/rolling_buffer", "primitives/cache_inplace",
                           "primitives/split_symbolic", "tuned-gpu/mm_relu-16x48x48-19"}) {
    const fs::path folder = fs::path("corpora/cases") / name;
    ASSERT_EQ(Prover()
                  .prove(case_program(folder, "before.py"), case_program(folder, "after.py"),
                         {.smt_directory = directory})
                  .outcome,
              Outcome::Proved);
    std::size_t turn = 0;
    for (const fs::path& file : std::set<fs::path>(fs::recursive_directory_iterator(directory), {})) {
      const std::string stem = file.stem().string(), kind = stem.substr(stem.rfind('-') + 1);
      if (file.extension() != ".smt2" || (!kinds.insert(kind).second && turn++ % 10 != 0)) continue;
      EXPECT_EQ(output_of(fmt::format("cvc5 --tlimit=60000 '{}' 2>&1", file.string())), "unsat\n")
          << read_file(file);
    }
    fs::remove_all(directory);
  }
  EXPECT_THAT(kinds, testing::IsSupersetOf({"SOURCE", "CLOBBER", "REWRITE"}));
}

TEST(Solver, IsTheVersionThatItWasBuiltFor) { EXPECT_EQ(loaded_solver_version(), built_solver_version()); }

TEST(Solver, WorksInAProcessForkedAfterAProof) {
  SolverContext context;
  const auto refutes = [&] {
    Terms terms;
    const Term i = terms.counter("i", terms.constant(10));
    return Solver(context, terms, in_a_minute()).check(terms.less(i, terms.constant(9)), 1000, {i}).values ==
           std::vector<std::int64_t>{9};
  };
  ASSERT_TRUE(refutes());
  const pid_t child = fork();
  if (child == 0) _exit(refutes() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Watchdog, InterruptsOnlyPastItsLimit) {
  std::atomic<bool> interrupted = false;
  Watchdog watchdog([&] {
    interrupted = true;
    interrupted.notify_one();
  });
  watchdog.arm(in_a_minute());
  EXPECT_FALSE(watchdog.disarm());
  watchdog.arm(Deadline::Clock::now());
  interrupted.wait(false);
  EXPECT_TRUE(watchdog.disarm());
}

}  // namespace
}  // namespace tirproof::detail::proof
