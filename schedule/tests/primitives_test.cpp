// The examples of docs/primitives.md, and what each primitive refuses.
#include <regex>
#include <sstream>

#include "schedule/tests/support.h"
#include "support/files.h"

namespace tirproof::test {
namespace {

using testing::HasSubstr;

// The module first, and then the scripts.
std::vector<std::string> documented_code() {
  constexpr std::string_view kOpening = "```python\n";
  const std::string page = detail::read_file("docs/primitives.md");
  std::vector<std::string> blocks;
  for (std::size_t start = 0; (start = page.find(kOpening, start)) != std::string::npos;) {
    start += kOpening.size();
    blocks.push_back(page.substr(start, page.find("```", start) - start));
  }
  return blocks;
}

TEST(Documentation, EachExampleGivesTheLinesItShowsAndIsProved) {
  const std::vector<std::string> code = documented_code();
  for (const std::string& script : std::span(code).subspan(1)) {
    SCOPED_TRACE(script);
    const Schedule schedule = scheduled(code[0], script);
    const std::string printed = print_tvmscript(schedule.function());
    std::istringstream lines(script);
    std::size_t position = 0;
    for (std::string line; std::getline(lines, line) && position != std::string::npos;) {
      if (line.starts_with("#>")) position = printed.find(line.substr(2) + "\n", position + 1);
      EXPECT_NE(position, std::string::npos) << line << "\nis not next in\n" << printed;
    }
    EXPECT_NE(position, 0U);
    EXPECT_TRUE(is_proved(schedule));
    for (const std::string& trace : {print_trace(schedule), print_trace_json(schedule)})
      EXPECT_EQ(print_tvmscript(scheduled(code[0], trace).module()), print_tvmscript(schedule.module()))
          << trace;
  }
}

TEST(Documentation, ShowsEveryPrimitive) {
  const std::string pages = detail::read_file("docs/primitives.md") + detail::read_file("docs/intrinsics.md");
  for (const std::string& name : Schedule::primitives()) EXPECT_THAT(pages, HasSubstr("sch." + name + "("));
}

// With `i, j, k` as the loops of `mm_relu`'s block Y, or `i` as that of `blur`'s block `sum`.
Schedule on_examples(const std::string& script) {
  const bool is_matmul = std::regex_search(script, std::regex(R"('[YC]'|\b[jk]\b[,)])"));
  return scheduled(documented_code()[0], (is_matmul ? "sch.work_on('mm_relu')\ni, j, k = sch.get_loops('Y')\n"
                                                    : "sch.work_on('blur')\ni, = sch.get_loops('sum')\n") +
                                             script);
}

TEST(Primitives, ABlockizedTileThatStartsBeforeZeroKeepsItsGuard) {
  constexpr const char* kShifted = R"(
@T.prim_func(s_tir=True)
def main(A: T.Buffer((8, 2), "float32"), B: T.Buffer((8, 2), "float32")):
  for i0, i1, j in T.grid(3, 4, 2):
    with T.sblock("copy"):
      vi = T.axis.spatial(8, i0 * 4 + i1 - 1)
      vj = T.axis.spatial(2, j)
      T.where(1 <= i0 * 4 + i1 and i0 * 4 + i1 < 9)
      B[vi, vj] = A[vi, vj])";
  for (const std::string step : {"sch.fuse(i1, j)", "sch.split(i1, [2, 2])"})
    EXPECT_TRUE(
        is_proved(scheduled(kShifted, "i0, i1, j = sch.get_loops('copy')\nsch.blockize(i1)\n" + step)));
}

// The outlines are those that TVM 0.27 gives.
TEST(Primitives, FollowTvmInTheCorners) {
  const std::vector<std::pair<std::string, std::string>> corners = {
      // Partial results of one term each are no reduction, and so can be inlined.
      {"sch.compute_inline(sch.rfactor(k, 0))", "12 { 16 { 8 { Y } } } 12 { 16 { C } }"},
      // The total keeps a loop that no axis uses.
      {"sch.add_unit_loop(i); sch.rfactor(sch.split(k, [2, 4])[0], 0)",
       "1 { 12 { 16 { 2 { 4 { Y_rf } } } } } 1 { 12 { 16 { 2 { Y } } } } 12 { 16 { C } }"},
      // A reduction writes its own padding.
      {"sch.transform_layout('Y', ('write', 0), lambda i, j: (i, j // 5, j % 5), pad_value=0.0)",
       "12 { 4 { 5 { 8 { Y } } } } 12 { 16 { C } }"},
      // An axis without a loop of its own is padded in name alone.
      {"sch.split(i, [3, 4]); sch.pad_einsum('Y', [8, 1, 1])",
       "16 { 8 { A_pad } } 3 { 4 { 16 { 8 { Y } } } } 12 { 16 { Y_pad } } 12 { 16 { C } }"},
      // One cache serves the init and the update.
      {"sch.write_at(i, sch.decompose_reduction('Y', j), 0, 'local')",
       "12 { 16 { Y_init } 16 { 8 { Y_update } } Y_local { 1 { 16 {  } } } } 12 { 16 { C } }"},
      // A buffer's one writer does not read the copy.
      {"sch.cache_read('add', 0, 'local')", "18 { pad } 16 { sum } 16 { add } 16 { Z_local }"},
      {"sch.set_scope('add', 0, 'global'); sch.cache_read('pad', 0, 'shared.dyn')",
       "16 { X_shared.dyn } 18 { pad } 16 { sum } 16 { add }"},
  };
  for (const auto& [script, expected] : corners) {
    const Schedule schedule = on_examples(script);
    EXPECT_EQ(outline(schedule.function()), expected) << script;
    EXPECT_TRUE(is_proved(schedule)) << script;
  }
}

TEST(Primitives, ReindexLeavesOutAnAxisThatMakesNoDifference) {
  const Schedule schedule = scheduled(R"(
@T.prim_func
def main(X: T.Buffer((8,)), Z: T.Buffer((8, 4))):
    for i, j, r in T.grid(8, 4, 1):
        with T.block("Z"):
            vi, vj, vr = T.axis.remap("SSS", [i, j, r])
            Z[vi, vj] = X[vi + vr + vj // 4]
)",
                                      "sch.reindex('Z', 'X')");
  EXPECT_EQ(outline(schedule.function()), "8 { X_reindex_reindex } 8 { 4 { 1 { Z } } }");
  EXPECT_TRUE(is_proved(schedule));
}

TEST(Primitives, ApplyAWrongStepAndLeaveItToTheVerifier) {
  for (const char* script :
       {"sch.parallel(k)", "sch.unsafe_set_dtype('sum', 0, 'float16')",
        "sch.split(i, [None, 5], disable_predication=True)",
        "sch.transform_layout('sum', 'S', lambda i: (i % 4,), assume_injective_transform=True)"}) {
    const Proof proof = prove_schedule(shared_prover(), on_examples(script));
    ASSERT_EQ(proof.outcome(), Outcome::Refuted) << script;
    EXPECT_EQ(proof.failure()->step->number, 1);
  }
}

TEST(Primitives, RefuseWhatTheyCannotExpressAndSayWhy) {
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"sch.fuse(i, k)", "loop `k` is not directly inside loop `i`; reorder them first"},
      {"sch.reorder(i, i)", "loop `i` is given twice"},
      {"sch.reorder(i, sch.get_loops('add')[0])", "are not in one nest"},
      {"sch.merge(i, sch.get_loops('pad')[0])", "runs 18 times, and its counterpart 16"},
      {"sch.loop_partition(i, [16])", "must add up to less than the 16 iterations"},
      {"sch.bind(i, 'blockIdx.x'); sch.split(i, [4, 4])", "is bound to blockIdx.x; bind it afterwards"},
      {"sch.add_unit_loop('root')", "the root block cannot be put in a loop"},
      {"sch.compute_at('sum', i)", "block `sum` is already under loop `i`"},
      {"sch.compute_at('pad', i, index=5)", "`index` must be -1, -2 or from 0 to 0"},
      {"sch.compute_inline('Y')", "block `Y` is a reduction"},
      {"sch.compute_inline('C')", "C is no intermediate buffer"},
      {"sch.reverse_compute_inline('sum')", "reads both P[v] and P[v + 1]; use reverse_compute_at"},
      {"sch.reverse_compute_inline('C')", "use reverse_compute_at or fuse_reduction_epilogue"},
      {"sch.decompose_reduction('Y', j); sch.cache_write('Y_update', 0, 'local')",
       "call cache_write before decompose_reduction"},
      {"sch.decompose_reduction('sum', i)", "has no T.init"},
      {"sch.rfactor(j, 0)", "runs over a spatial axis"},
      {"sch.rfactor(k, 3)", "`factor_axis` must be from -3 to 2"},
      {"sch.fuse_reduction_epilogue('sum', 'add')", "must be a reduction"},
      {"sch.reindex('sum', 'P')", "accesses both P[v] and P[v + 1]"},
      {"sch.reindex_cache_read('Y', 'A', 'local', lambda i, j, k: (i,))",
       "must use exactly the axes that A[vi, vk] does"},
      {"sch.cache_inplace('sum', 0, 'local')", "does not write P; use cache_read"},
      {"sch.read_at(sch.get_loops('add')[0], 'add', 'Z', 'local')", "Z is both read and written"},
      {"sch.blockize(['pad', 'add'])", "block `sum` stands among the blocks"},
      {"sch.transform_layout('sum', 'S', lambda a, b: (b, a))", "S has 1 indices"},
      {"sch.transform_layout('sum', 'S', lambda i: (i % 4,))", "has no inverse that can be found"},
      {"sch.transform_layout('sum', 'S', lambda i: (i - 1,))", "may be negative"},
      {"sch.transform_block_layout('Y', lambda i, j, k: (i, j * 8 + k))", "mixes axes of two kinds"},
      {"sch.pad_einsum('sum', [5])", "is no operand of an einsum"},
      {"sch.decompose_padding('sum', i)", "must be one store of T.if_then_else"},
      {"sch.rolling_buffer('pad', 0)", "use compute_at first"},
      {"sch.set_scope('add', 0, 'local')", "no block allocates Z; use cache_write"},
      {"sch.unannotate(i, 'note')", "has no annotation `note`; it has none"},
      {"sch.unsafe_set_dtype('sum', 0, 'real')", "there is no element type `real`"},
      {"sch.unsafe_hide_buffer_access('sum', 'read', [1])", "there is no number 1"},
      {"sch.annotate_buffer_access('sum', 0, 'read', lambda v: (v, v))", "P needs 1 ranges, and gets 2"},
      {"sch.sample_categorical([1, 2], [0.5, 0.5], decision=2)", "decision 2 is no index into 2 candidates"},
  };
  for (const auto& [script, cause] : refusals)
    EXPECT_THAT(error_of([&text = script] { on_examples(text); }), HasSubstr(cause)) << script;
}

}  // namespace
}  // namespace tirproof::test
