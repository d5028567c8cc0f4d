// Modules after SplitHostDevice. Each wrong one is a right one with one change.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ir/core/same_ir.h"
#include "ir/formats/tvmscript.h"
#include "verify/check.h"
#include "verify/dependences.h"
#include "verify/prove.h"

namespace tirproof {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr const char* kBefore = R"(@T.prim_func(s_tir=True)
def main(A: T.Buffer(("n", 8), "float32"), B: T.Buffer((n, 8), "float32"), gain: T.float32):
  n = T.int32()
  for i, j in T.grid(n, 8):
    B[i, j] = A[i, 7 - j] * gain
)";

constexpr const char* kModule = R"(n = T.int32()
@I.ir_module
class Module:
  @T.prim_func(s_tir=True)
  def main(A: T.Buffer((n, 8), "float32"), B: T.Buffer((n, 8), "float32"), gain: T.float32):
    T.func_attr({"target": T.target({"kind": "cuda"})})
    A_1 = A.view(n * 8)
    T.call_ffi_kernel("kernel", A_1.data, B.data, gain, n, n, 8, 32, launch_params=["blockIdx.x", "threadIdx.x", "tirx.use_dyn_shared_memory"], ret_ty="int32")

  @T.prim_func(s_tir=True)
  def kernel(a_ptr: T.handle("float32", "global"), b_ptr: T.handle("float32", "global"), g: T.float32, rows: T.int32):
    T.func_attr({"calling_conv": 2, "target": T.target({"kind": "cuda"}), "tirx.noalias": True, "tirx.kernel_launch_params": ['blockIdx.x', 'threadIdx.x', 'tirx.use_dyn_shared_memory']})
    size = T.int32()
    a = T.decl_buffer((size,), data=a_ptr)
    b = T.decl_buffer((size,), data=b_ptr)
    with T.launch_thread("blockIdx.x", rows) as bx:
      S = T.alloc_buffer((8,), scope="shared.dyn")
      tx = T.launch_thread("threadIdx.x", 8)
      S[tx] = a[bx * 8 + tx]
      T.tvm_storage_sync("shared.dyn")
      b[bx * 8 + tx] = S[7 - tx] * g
)";

std::string with(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, HasSubstr(std::string(from)));
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

class Split : public testing::Test {
protected:
  /// The equivalence; or "refuted: " or "unknown: ", and why.
  std::string judge(const std::string& module, const std::string& before = kBefore) {
    const Function after = read_tvmscript(module).function("main");
    if (after.body) {
      EXPECT_EQ(detail::first_difference(after, read_tvmscript(print_tvmscript(after)).function()),
                std::nullopt);
    }
    last = prover.prove(read_tvmscript(before).function(), after);
    if (last.outcome == Outcome::Proved) return to_string(last.equivalence);
    return last.counterexample ? "refuted: " + last.counterexample->fault.summary : "unknown: " + last.reason;
  }

  void expect(std::string_view from, std::string_view to, const std::string& pattern) {
    EXPECT_THAT(judge(with(kModule, from, to)), testing::ContainsRegex("^" + pattern)) << to;
  }

  Prover prover;
  Verdict last;
};

TEST_F(Split, AKernelIsPartOfItsHost) {
  EXPECT_EQ(judge(kModule), "exact");
  EXPECT_EQ(read_tvmscript(kModule).functions.size(), 1U);
  expect("T.tvm_storage_sync(\"shared.dyn\")", "pass", "refuted: .*no barrier");
  const Module unlaunched = read_tvmscript(with(kModule, "T.call_ffi_kernel", "# T.call_ffi_kernel"));
  EXPECT_THAT(unlaunched.function("kernel").unmodelled.value_or(Unmodelled{}).construct,
              HasSubstr("no function of its module launches"));
}

TEST_F(Split, TheHostKeepsOffTheDevicesMemory) {
  expect("T.call_ffi_kernel", "B[0, 0] = A_1[0]\n    T.call_ffi_kernel", "unknown: .*device memory");
}

TEST_F(Split, ArgumentsGoByPosition) {
  expect("A_1.data, B.data", "B.data, A_1.data", R"(refuted: [AB]\[)");
  expect("gain, n, n", "n, gain, n", "refuted: kernel is launched with n for g");
  expect("B.data, gain", "gain, B.data", "refuted: kernel is launched with gain for b_ptr");
  expect("gain, n, n", "gain, n", "refuted: kernel is launched with 6 arguments, but takes 7");
  expect("gain, n, n", "T.float32(2), n, n", R"(refuted: B\[)");
}

TEST_F(Split, TheHostChoosesTheExtents) {
  expect("n, 8, 32", "n - 1, 8, 32", R"(refuted: B\[)");
  expect("n, 8, 32", "n + 1, 8, 32",
         R"(refuted: kernel is launched with n \+ 1 along blockIdx.x, but declares n)");
  expect("n, 8, 32", "n, 4, 32", "refuted: kernel is launched with 4 along threadIdx.x, but declares 8");
  expect("n, 8, 32", "8, n, 32", "refuted: ");
  expect("gain, n, n,", "gain, n + 5, n,", "exact");
  expect(R"(["blockIdx.x", "threadIdx.x")", R"(["threadIdx.x", "blockIdx.x")", "refuted: .*in another place");
  expect("['blockIdx.x', 'threadIdx.x'", "['threadIdx.x', 'blockIdx.x'", "refuted: ");
  const std::string unlisted = with(with(kModule, "\"blockIdx.x\", \"t", "\"t"), "'blockIdx.x', ", "");
  EXPECT_THAT(judge(with(unlisted, "n, n, 8", "n, 8")), HasSubstr("refuted: B["));
}

// With n = 1 TVM's runtime launches the one block that the kernel needs.
TEST_F(Split, AnExtentOfZeroLaunchesOne) {
  EXPECT_EQ(judge(with(kModule, "n, 8, 32", "T.Select(n == 1, 0, n), 8, 32")), "exact");
  const std::string shorter =
      with(with(kModule, "n, n, 8", "n - 1, n - 1, 8"), "b[bx * 8 + tx]", "b[bx * 8 + tx + 8]");
  EXPECT_THAT(judge(shorter, with(with(kBefore, "(n, 8):", "(n - 1, 8):"), "B[i, j]", "B[i + 1, j]")),
              HasSubstr("outside its shape (1, 8)"));
}

TEST_F(Split, TheHostChoosesTheDynamicSharedBytes) {
  expect("8, 32", "8, 64", "exact");
  expect("8, 32", "8, 31", R"(refuted: S\[7\] is outside)");
  expect("(8,), scope", "(2,), scope", "exact");
  expect("8, 32", "8, 320000", "unknown: .*more shared memory than a block can have");
  const std::string unlisted =
      with(with(kModule, ", \"tirx.use_dyn_shared_memory\"", ""), ", 'tirx.use_dyn_shared_memory'", "");
  EXPECT_THAT(judge(with(unlisted, "8, 32", "8")), HasSubstr("refuted: S[0] is outside"));
}

TEST_F(Split, AnAsynchronousCopyHoldsItsBytesInEveryType) {
  const std::string copied = with(kModule, "      S[tx] = a[bx * 8 + tx]\n", R"(      H = S.view("float16")
      H[tx * 2 + 1] = T.float16(1)
      with T.attr({"async_commit_queue_scope": 0}):
        T.s_tir.cp_async_raw("float32", S.data, tx, a.data, bx * 8 + tx, 4)
      T.attr({"async_wait_queue_scope": 0, "async_wait_inflight_count": 0})
)");
  EXPECT_EQ(judge(copied), "exact");
  EXPECT_THAT(judge(with(copied, "count\": 0", "count\": 1")), HasSubstr("no wait"));
  EXPECT_THAT(judge(with(copied, "H[tx * 2 + 1]", "H[15 - tx * 2]")), HasSubstr("no barrier"));
}

TEST_F(Split, CheckFindsAWrongLaunch) {
  const Function function = read_tvmscript(with(kModule, "n, 8, 32", "n, 4, 32")).function();
  EXPECT_EQ(check_function(function).verdict.outcome, Outcome::Refuted);
  EXPECT_EQ(check_function(read_tvmscript(kModule).function()).verdict.outcome, Outcome::Proved);
}

TEST_F(Split, WhatIsNotModelledSaysWhy) {
  expect("a[bx * 8 + tx]", "a[bx % n * 8 + tx]", "unknown: .*`n`");
  expect("* g\n", "* g\n    with T.launch_thread('blockIdx.x', rows) as bx:\n      b[0] = b[0]\n",
         "unknown: .*outside its launch");
  expect("      tx =", "      U = T.alloc_buffer((8,), scope='shared.dyn')\n      tx =",
         "unknown: .*would overlap");
  expect("A_1.data, B.data", "B.data, B.data", "unknown: .*two pointers to");
  expect("\"tirx.noalias\"", "\"tirx.enable_fast_math\"", "unknown: .*enable_fast_math");
  expect("\"calling_conv\": 2", "\"calling_conv\": 0", "unknown: .*no kernel");
  expect("(\"kernel\"", "(\"other\"", "unknown: .*its module lacks");
}

TEST_F(Split, CudasMathsFunctionsAreTvms) {
  const auto compare = [&](const std::string& before, const std::string& after, const char* target = "cuda") {
    return judge(with(with(kModule, "S[7 - tx] * g", with(after, "@", "S[7 - tx]")), "cuda", target),
                 with(kBefore, "A[i, 7 - j] * gain", with(before, "@", "A[i, 7 - j]")));
  };
  EXPECT_EQ(compare("T.exp(@)", "T.call_pure_extern('float32', 'expf', @)"), "exact");
  for (const char* call :
       {"T.call_pure_extern('float32', 'expf', @)", "T.call_pure_extern('float32', '__expf', @)"})
    EXPECT_EQ(compare(call, call), "exact");
  EXPECT_EQ(compare("T.round(@)", "T.call_pure_extern('float32', 'nearbyintf', @)"), "exact");
  EXPECT_EQ(compare("T.sigmoid(@)", "1.0 / (1.0 + T.call_pure_extern('float32', 'expf', T.float32(0) - @))"),
            "exact");
  EXPECT_THAT(compare("T.sigmoid(@)", "1.0 / (1.0 + T.call_pure_extern('float32', 'expf', @))"),
              HasSubstr("refuted"));
  EXPECT_THAT(compare("T.exp(@)", "T.call_pure_extern('float32', 'exp2f', @)"), HasSubstr("refuted"));
  EXPECT_THAT(compare("T.round(@)", "T.call_pure_extern('float32', 'roundf', @)"), HasSubstr("unknown"));
  EXPECT_THAT(compare("T.exp(@)", "T.call_pure_extern('float32', '__expf', @)"), HasSubstr("unknown"));
  EXPECT_THAT(compare("T.exp(@)", "T.call_pure_extern('float32', 'expf', @)", "metal"), HasSubstr("unknown"));
}

TEST_F(Split, ALaunchMustBeWithinCudasLimits) {
  const auto launch = [&](const char* first, int rows, const char* second, int columns) {
    const std::string head =
        fmt::format("@T.prim_func(s_tir=True)\ndef main(A: T.Buffer(({}, {}))):\n", rows, columns);
    return judge(
        head +
            fmt::format("  i = T.launch_thread('{}', {})\n  j = T.launch_thread('{}', {})\n  A[i, j] = 1.0\n",
                        first, rows, second, columns),
        head + fmt::format("  for i, j in T.grid({}, {}):\n    A[i, j] = 1.0\n", rows, columns));
  };
  EXPECT_EQ(launch("blockIdx.x", 65536, "threadIdx.x", 1024), "exact");
  EXPECT_THAT(launch("blockIdx.x", 2, "threadIdx.x", 2048), HasSubstr("2048 threads along threadIdx.x"));
  EXPECT_THAT(launch("threadIdx.y", 64, "threadIdx.x", 32), HasSubstr("2048 threads in a block"));
  EXPECT_THAT(launch("threadIdx.z", 65, "threadIdx.x", 1), HasSubstr("CUDA allows 64"));
  EXPECT_THAT(launch("blockIdx.y", 65536, "threadIdx.x", 1), HasSubstr("CUDA allows 65535"));
  EXPECT_EQ(judge(with(kModule, "blockIdx.x", "blockIdx.y")), "exact");
  EXPECT_THAT(last.assumptions, Contains(HasSubstr("CUDA's limits")));
}

TEST_F(Split, AnAsynchronousCopyHasTheDependencesOfAStore) {
  const Dependences found = find_dependences(
      read_tvmscript(source_from_file("corpora/cases/lowered/async-copy/after.py")).function());
  EXPECT_TRUE(std::ranges::any_of(found.dependences, [&](const Dependence& each) {
    return each.kind == Dependence::Kind::Flow && found.accesses[each.source].buffer == "A_shared";
  }));
}

TEST_F(Split, OnlyTheHostMayHaveACpuForItsTarget) {
  expect(R"("cuda"})}))", R"("llvm"})}))", "exact");
  expect(R"("cuda"}), )", R"("llvm"}), )", "unknown: .*a kernel whose target is a CPU");
}

}  // namespace
}  // namespace tirproof
