// What our own back ends make of the ladders in corpora/workloads, proved against the programs.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <regex>
#include <set>

#include "backends/llvm/cpu.h"
#include "harness/check/program.h"
#include "harness/targets/targets.h"
#include "harness/workloads/workloads.h"
#include "ir/formats/tvmscript.h"
#include "schedule/trace.h"

namespace tirproof::detail {
namespace {

struct Rung {
  std::string name;
  check::Kernel kernel;

  std::string text(const std::string& target, const std::string& arch) const {
    return print_tvmscript(
        target_named(target).lower(kernel.function, {.safety = {.in_bounds = true}, .arch = arch}));
  }
  Proof prove(const std::string& text) const { return kernel.prove_lowered(source_from_text(text), {}); }
};

bool is_thorough() { return std::getenv("TIRPROOF_LONG_TESTS") != nullptr; }

enum class Shapes : std::uint8_t { Quick, Largest, All };

/// Each schedule of each ladder, at the quick shape, at the last shape that has it, or at all.
std::vector<Rung> rungs(const std::string& target, Shapes shapes) {
  std::vector<Rung> all;
  for (const std::string& name : workload_names()) {
    const Workload workload = load_workload(name);
    const std::vector<LadderRun> ladder = workload.ladder(target);
    std::set<std::string> seen;
    for (auto run = ladder.rbegin(); run != ladder.rend(); ++run) {
      if (shapes == Shapes::Quick && !run->quick) continue;
      const Module module = read_program(workload.program(run->sizes));
      for (const std::string& variant : run->variants) {
        if (!seen.insert(variant).second && shapes != Shapes::All) continue;
        Schedule schedule(module);
        if (target == "cuda" || variant != "naive") {
          const Source file = workload.schedule(target, variant, run->sizes);
          if (file->text().find("prim_func") != std::string::npos) {
            schedule = Schedule(read_program(file));
          } else {
            apply_script(schedule, file);
          }
        }
        Rung& rung =
            all.emplace_back(Rung{fmt::format("{}/{} at {}", name, variant, workload.shape_text(run->sizes)),
                                  {module.function(), schedule.function()}});
        rung.kernel.options.proof.lowering = Lowering::Tirproof;
        rung.kernel.options.proof.algebraic = run->grade.algebraic;
        rung.kernel.options.proof.ignore_casts = run->grade.ignore_casts;
      }
    }
  }
  return all;
}

void expect_proved(const Rung& rung, const std::string& text) {
  const Proof proof = rung.prove(text);
  EXPECT_EQ(proof.outcome(), Outcome::Proved) << rung.name << ": " << to_text(proof) << text;
  EXPECT_THAT(proof.assumptions, testing::Each(testing::Not(testing::HasSubstr("barrier")))) << rung.name;
  if (is_thorough())
    fmt::print("| {} | {} | {:.2f} |\n", rung.name, to_string(proof.equivalence()), proof.seconds);
}

TEST(LoweredLadders, AreProvedForTheCpu) {
  for (const Rung& rung : rungs("cpu", is_thorough() ? Shapes::All : Shapes::Largest))
    expect_proved(rung, rung.text("cpu", "x86-64-v4"));
}

TEST(LoweredLadders, AreProvedForCuda) {
  for (const Rung& rung : rungs("cuda", is_thorough() ? Shapes::All : Shapes::Largest))
    expect_proved(rung, rung.text("cuda", "sm_90"));
}

// There the tiles go through registers, and the products through nvcuda::wmma.
TEST(LoweredLadders, AreProvedForCudaWithoutAsynchronousCopies) {
  int with_wmma = 0;
  for (const Rung& rung : rungs("cuda", Shapes::Quick)) {
    if (rung.name.starts_with("mm_relu_bfloat16/")) continue;
    const std::string text = rung.text("cuda", "sm_75");
    if (text == rung.text("cuda", "sm_90")) continue;
    with_wmma += text.find("T.tvm_mma_sync") != std::string::npos ? 1 : 0;
    expect_proved(rung, text);
  }
  EXPECT_EQ(with_wmma, 4);
}

/// The text once without each line that orders accesses, and once with each wait leaving one more group.
std::vector<std::pair<std::string, std::string>> weakenings(const std::string& text) {
  const std::regex ordering(
      R"(T\.tvm_storage_sync\("shared"\)|T\.ptx_commit_group\(\)|T\.ptx_wait_group\((\d)\))");
  std::vector<std::pair<std::string, std::string>> all;
  for (std::sregex_iterator at(text.begin(), text.end(), ordering), end; at != end; ++at) {
    const auto with = [&](const std::string& other) {
      return std::string(text).replace(at->position(), at->length(), other);
    };
    all.emplace_back("without " + at->str(), with("T.evaluate(0)"));
    if ((*at)[1].matched)
      all.emplace_back("with a laxer " + at->str(),
                       with(fmt::format("T.ptx_wait_group({})", std::stoi(at->str(1)) + 1)));
  }
  return all;
}

TEST(LoweredLadders, AreRefutedWithoutAnyBarrierCommitOrWait) {
  int weakened = 0;
  for (const Rung& rung : rungs("cuda", Shapes::Quick)) {
    // These have the pipelines of mm_relu_half.
    if (!is_thorough() &&
        (rung.name.starts_with("mm_relu_bfloat16/") || rung.name.starts_with("int8_matmul/")))
      continue;
    for (const auto& [change, text] : weakenings(rung.text("cuda", "sm_90"))) {
      ++weakened;
      const Proof proof = rung.prove(text);
      ASSERT_EQ(proof.outcome(), Outcome::Refuted)
          << rung.name << " " << change << ": " << to_text(proof) << text;
      const Fault& fault = proof.functions[0].verdict.counterexample->fault;
      EXPECT_EQ(fault.kind, FaultKind::Race) << rung.name << " " << change << ": " << fault.summary;
      if (is_thorough())
        fmt::print("| {}, {} | {} | {:.2f} |\n", rung.name, change, fault.summary, proof.seconds);
    }
  }
  EXPECT_GE(weakened, 30);
}

TEST(LoweredForms, KeepRegistersOffTheHeapWhenTheStackIsFull) {
  const Function sums = read_tvmscript(R"(
@T.prim_func(s_tir=True)
def main(X: T.Buffer((65536,), "float32"), Y: T.Buffer((64,), "float32")):
  S = T.alloc_buffer((65536,))
  for i in range(65536):
    S[i] = X[65535 - i]
  for k in range(1024):
    for j in T.vectorized(64):
      Y[j] = Y[j] + S[k * 64 + j])")
                            .function();
  EXPECT_THAT(print_tvmscript(lower_for_cpu(sums)), testing::HasSubstr("Y_registers = T.alloc_buffer((64,)"));
  EXPECT_THAT(emit_llvm(sums, {.optimization = Optimization::Quick}),
              testing::Not(testing::HasSubstr("malloc")));
}

TEST(LoweredForms, KeepAProductWithPadding) {
  const Function padded = read_tvmscript(R"(
@T.prim_func
def main(X: T.Buffer((8,), "float32"), W: T.Buffer((9,), "float32"), Y: T.Buffer((9,), "float32")):
  for i in T.unroll(9):
    Y[i] = T.if_then_else(i < 8, X[i], T.float32(0)) * W[i])")
                              .function();
  const Rung rung{"padded", {padded, padded}};
  const std::string text = rung.text("cpu", "x86-64-v3");
  EXPECT_THAT(text, testing::HasSubstr("zero * W["));
  expect_proved(rung, text);
}

TEST(LoweredForms, StateTheAlignmentsOfVectors) {
  const Function copy = read_tvmscript(R"(
@T.prim_func
def main(X: T.Buffer((128,), "float32"), Y: T.Buffer((128,), "float32")):
  for t in T.thread_binding(32, thread="threadIdx.x"):
    for i in T.vectorized(4):
      Y[t * 4 + i] = X[t * 4 + i])")
                            .function();
  const Rung rung{"copy", {copy, copy}};
  const std::string text = rung.text("cuda", "sm_90");
  expect_proved(rung, text);
  const Proof stricter = rung.prove(std::regex_replace(text, std::regex("% 4 == 0"), "% 8 == 0"));
  EXPECT_THAT(to_text(stricter), testing::StartsWith("unknown: ASSERT is open")) << text;
}

}  // namespace
}  // namespace tirproof::detail
