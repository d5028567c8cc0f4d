// Schedule files as people type them, and what they are told when one is wrong.
#include <fmt/format.h>

#include "ir/core/same_ir.h"
#include "schedule/tests/support.h"

namespace tirproof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kSplitByFour = "12 { 4 { 4 { 8 { Y } } } } 12 { 16 { C } }";

std::string outline_after(std::string_view script) {
  return outline(scheduled(kMatmulRelu, script).function());
}
std::string refused(std::string_view script) { return refusal(kMatmulRelu, script); }

TEST(Script, ReadsEachWayToSayOneStep) {
  for (const char* script : {
           "i, j, k = sch.get_loops(sch.get_block('Y'))\nsch.split(j, factors=[None, 4])",
           "sch.split(sch.get_loops('Y')[-2], [4, None])",
           "TILE = 2 ** 3 // 2\n_, *rest = sch.get_loops(block='Y')\nsch.split(loop=rest[0], factors=(None, "
           "TILE))",
           "s = tvm.tir.Schedule(MyModule, debug_mask='all')\ns.split(s.get_loops('Y')[1:][0], [None, 4])",
           "def apply_trace(s):\n  s.split(s.get_loops('Y')[1], [None, 4])",
           "def tile(sch, size=4):\n  sch.split(sch.get_loops('Y')[1], [None, size])\n  return sch",
           "def main():\n  s = Schedule(M)\n  s.split(s.get_loops('Y')[1], [None, 4])\n"
           "if __name__ == '__main__':\n  main()",
           "for n, l in enumerate(sch.get_loops('Y')):\n  if n == 1:\n    sch.split(l, [None, 4])",
           "for l, f in zip(sch.get_loops('Y'), [0, 4]):\n  if not f: continue\n  sch.split(l, [None, f])",
           "l, = [l for l in sch.get_loops('Y') if sch.get(l).extent == 16]\nsch.split(l, [None] + [4] * 1)",
           "config = {'block': 'Y', 'tile': [None, 4]}\nsch.split(sch.get_loops(config['block'])[1], "
           "config['tile'])",
           "c = dict(block='Y')\ndef fill(): c['factors'] = [None, 4]\nfill()\n"
           "sch.split(sch.get_loops(c.get('block'))[1], **{'factors': c['factors']})",
           "for name, size in {'Y': sum([1, 3])}.items(): sch.split(sch.get_loops('%s' % name)[1], [None, "
           "size])",
           "import math\nfor name in {'{}'.format('Y'): 0}:\n  sch.split(sch.get_loops(name)[1], "
           "[math.ceil(7 / 2), math.prod(divmod(8, 3))])",
           "for n, l in enumerate(sch.get_loops('Y'), start=3):\n  if n in {4: 0}: sch.split(l, [None, "
           "abs(-n)])",
           "f = (None, 4); g = f; g += (2,)\nsch.split(sch.get_loops('Y')[1], f)",
           "f = [None]; g = f; g += (4,)\nsch.split(sch.get_loops('Y')[1], f)",
           "factors = []\nfor _ in range(2): factors.append(4)\nsch.split(sch.get_loops('Y')[1], factors)",
           "F = 4\ndef tile(l): sch.split(l, [None, F])\ndef run():\n  F = 2\n  "
           "tile(sch.get_loops('Y')[1])\nrun()",
           "def by(f): return lambda l, f=f: sch.split(l, [None, f])\nby(4)(sch.get_loops('Y')[1])",
           "l = sch.get_loops('Y')[1]\nold = sch.get(l)\nsch = Schedule(sch.mod)\n"
           "sch.split(sch.get_loops('Y')[1], [None, old.extent // 4])",
           "import sys\nsch.split(sch.get_loops('Y')[1], [None, 4])\nsys.exit()\nsch.compute_inline('Y')",
           "j = sch.get_loops('Y')[1]\nsch.split(j, sch.sample_perfect_tile(j, n=2, decision=[4, 4]))",
           "sch.work_on('main')\nname = 'Y'\nsch.split(*[sch.get_loops(f'{name}')[1], [None, T.int64(4)]])",
           "\xEF\xBB\xBF    # größe\r\n    sch.split(sch.get_loops('Y')[1], [None, 4])\r\n",
           R"([[["GetBlock", [], ["Y", "main"], ["b0"]], ["GetLoops", ["b0"], [], ["l1", "l2", "l3"]],
                ["Split", ["l2", "None", 4], [1], ["l4", "l5"]]], []])",
       }) {
    EXPECT_EQ(outline_after(script), kSplitByFour) << script;
  }
}

TEST(Script, StepsOverWhatIsNoPartOfTheSchedule) {
  EXPECT_EQ(outline_after(R"(
"""A notebook's cells."""
import numpy as np
import tvm
from tvm.script import tir as T
try:
    import IPython
except ImportError:
    IPython = None

@tvm.script.ir_module
class MyModule:
    @T.prim_func
    def main(A: T.Buffer((4,))):
        A[0] = 1

a = np.random.rand(12, 8).astype("float32")
halves = np.split(a, 2)
sch = tvm.tir.Schedule(MyModule)
i, j, k = sch.get_loops(sch.get_block("Y", func_name="main"))
print(f"{i} {j!r}", sch.mod.script(), sch.trace)
j0, j1 = sch.split(j, factors=[None, 4])
sch.mod.show()
IPython.display.Code(sch.mod.script(), language="python")
with tvm.transform.PassContext(opt_level=3):
    lib = tvm.build(sch.mod, target="llvm")
for trial in range(100000):
    np.testing.assert_allclose(a, a)
assert lib is not None
)"),
            kSplitByFour);
}

TEST(Script, ALambdaSeesConstants) {
  const Schedule schedule = scheduled(
      kMatmulRelu, "W = 4\npack = lambda i, j: (j // W, i, j % W)\nsch.transform_layout('Y', 'Y', pack)");
  EXPECT_THAT(print_tvmscript(schedule.function()), HasSubstr("alloc_buffer((4, 12, 4)"));
}

TEST(Script, AStarredLambdaTakesAsManyIndicesAsThereAre) {
  const Schedule schedule = scheduled(kMatmulRelu, R"(
sch.transform_block_layout('Y', lambda *axes: (axes[-1], *axes[:-1]))
sch.transform_layout('C', 'C', lambda *i: [*i[:-1], i[-1] // 5, i[-1] % 5], pad_value=lambda *i: 0.0))");
  EXPECT_EQ(outline(schedule.function()), "8 { 12 { 16 { Y } } } 12 { 4 { 5 { C } } }");
  const Proof proof = prove_schedule(shared_prover(), schedule);
  EXPECT_TRUE(is_proved(proof));
  EXPECT_THAT(proof.assumptions, testing::Contains(StartsWith("callers lay C out anew")));
}

TEST(Script, ZeroKeepsItsSign) {
  const Schedule schedule = scheduled(
      kMatmulRelu, "sch.transform_layout('C', 'C', lambda i, j: (i, j // 5, j % 5), pad_value=-0.0)");
  EXPECT_THAT(print_tvmscript(schedule.function()), HasSubstr("T.float32(-0.0)"));
}

TEST(ScriptErrors, NameThePlaceAndTheWayOut) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"sch.get_block('Z')", "there is no block `Z` in main; the blocks are: root, Y, C"},
      {"sch.get_block('Y', 'mm')", "main"},
      {"sch.tile(j)", "there is no primitive `tile`; the primitives are: add_unit_loop, annotate,"},
      {"sch.compute_at('C', j)", "block `C` is a consumer of what is under loop `j`; use reverse_compute_at"},
      {"sch.reverse_compute_at('Y', sch.get_loops('C')[0])",
       "is a producer of what is under loop `i`; use compute_at"},
      {"sch.split(j, factor=[4, 4])", "there is no parameter `factor` in split(loop, factors,"},
      {"sch.split(j)", "`factors` is missing"},
      {"sch.split('Y', [4, 4])", "`loop` needs a loop, but got \"Y\""},
      {"sch.split(j, 4)", "`factors` needs a list, but got 4"},
      {"sch.split(j, [3, 4])", "does not cover the 16 iterations of loop `j`; make one of them None"},
      {"sch.split(j, [None, 0])", "factors must be positive"},
      {"sch.split(j, [None, TILE])", "`TILE` is not defined"},
      {"sch.split(j, [None, np.prod([2, 2])])", "cannot be worked out without running Python"},
      {"for _ in range(0, 4, 0): sch.vectorize(j)", "cannot be worked out"},
      {"a, b = sch.get_loops('Y')", "2 names cannot take these 3 values: [i, j, k]"},
      {"sch.get_loops('Y')[3]", "index 3 is outside a list of 3"},
      {"sch.split(j, [4, 4]); sch.vectorize(j)",
       "loop `j` no longer exists, since an earlier step replaced it"},
      {"sch.cache_read('Y', 2, 'local')", "block `Y` has no read buffer 2; it reads 0 (A), 1 (B)"},
      {"sch.cache_read('Y', 0, 'fast')", "there is no storage scope `fast`; use global, shared"},
      {"sch.bind(j, 'thread.x')", "there is no thread axis `thread.x`; the axes are: blockIdx.x"},
      {"sch.tensorize(j, 'dot4')", "there is no tensor intrinsic `dot4`"},
      {"c = {'f': 4}; c.update(other); sch.split(j, [None, c['f']])",
       "`c.update(other)` cannot be worked out"},
      {"sch.split(j, {'f': 4}['g'])", "the dict has no key 'g'"},
      {"trial = sch.copy()", "this starts a second schedule"},
      {"shc.vectorize(j)", "`shc` is not defined"},
      {"helpers.tile(sch)", "is given the schedule, but is not a plain function of this file"},
      {"if input(): sch.vectorize(j)", "cannot be worked out"},
      {"f = [None, 4]; shuffle(f); sch.split(j, f)", "`shuffle(f)` cannot be worked out"},
      {"run_later(lambda: sch.vectorize(j))", "cannot be worked out"},
      {"helpers.tile([sch])", "is given the schedule"},
      {"exec('sch.vectorize(j)')", "is given the schedule"},
      {"v, w = sch.sample_perfect_tile(j, 2); sch.split(j, [None, 4 if v == 4 else 2])",
       "comparing a sample"},
      {"m = sch.mod; sch.vectorize(j); sch = Schedule(m)", "this starts a second schedule"},
      {"s = Schedule(sch.mod); s.get_block('Y'); sch.vectorize(j)", "this starts a second schedule"},
      {"assert len(sch.get_loops('Y')) == 2", "this does not hold"},
      {"sch.split(j, [None, 4]", "never closed"},
  };
  for (const auto& [line, cause] : mistakes) {
    EXPECT_THAT(refused("i, j, k = sch.get_loops('Y')\n" + line),
                AllOf(StartsWith("schedule.py:2:"), HasSubstr(cause), HasSubstr(line), HasSubstr("^")));
  }
}

TEST(ScriptErrors, AFileWithoutOneScheduleIsRefused) {
  EXPECT_THAT(refused("import tvm\nprint(1)"), HasSubstr("there is no schedule here"));
  EXPECT_THAT(refused("def a(sch): sch.get_block('Y')\ndef b(sch): sch.get_block('C')"),
              HasSubstr("calls none of its schedules (a, b)"));
  EXPECT_THAT(refused("sch.get_block('Y')\nsch = tvm.tir.Schedule(Other)"), HasSubstr("a second schedule"));
}

TEST(ScriptErrors, RunawayScriptsEndAtALimit) {
  const std::vector<std::pair<std::string, std::string>> runaways = {
      {"while True: pass", "operations"},
      {"while True: sch.get_block('Y')", "more than 10000 primitives"},
      {"def f(): return f()\nf()", "calls nest"},
      {"x = [1]\nwhile True: x = x + x", "operations"},
      {"x = [1]\nwhile True: x = [x]", "lists nest"},
      {"x = {}\nwhile True: x['x'] = x", "lists nest"},
      {"x = 'ab'\nwhile True: x = x + x", "operations"},
      {"x = [[1] * 9999] * 9999", "operations"},
      {"for _ in range(10 ** 12): sch.get_block('Y')", "cannot be worked out"},
      {"sch.split(sch.get_loops('Y')[0], [None, 2 ** 999])", "no 64-bit integer result"},
      {"sch.split(sch.get_loops('Y')[0], [2 ** 40, 2 ** 40])", "does not fit in int32"},
      {"sch.split(sch.get_loops('Y')[0], [None] + [1] * 9999)", "at most 64 items"},
      {"while True: sch.cache_write('C', 0, 'global')", "operations"},
      {"sch.transform_layout('Y', 'Y', lambda i, j: (i * 2 ** 62 * 4, j))", "transform_layout: "},
      {"while True: sch.split(sch.fuse(*sch.get_loops('C')), [None, 4])", "more than 10000 primitives"},
      {"while True: sch.add_unit_loop('C')", "levels deep"},

  };
  for (const auto& [script, limit] : runaways) EXPECT_THAT(refused(script), HasSubstr(limit)) << script;
}

TEST(Schedule, AStepThatFailsLeavesItAsItWas) {
  Schedule schedule(read_tvmscript(kMatmulRelu));
  const std::vector<LoopRef> loops = schedule.get_loops("Y");
  const std::string trace = print_trace(schedule);
  const Stmt body = schedule.function().body;
  EXPECT_THROW(schedule.compute_at("C", loops[1]), InputError);
  EXPECT_EQ(print_trace(schedule), trace);
  EXPECT_TRUE(schedule.function().body.same_as(body));
  EXPECT_TRUE(schedule.steps().empty());
}

TEST(Schedule, MethodsRecordTheTraceThatTvmPrints) {
  Schedule schedule(read_tvmscript(kMatmulRelu));
  const BlockRef product = schedule.get_block("Y");
  const std::vector<LoopRef> loops = schedule.get_loops(product);
  const std::vector<LoopRef> parts = schedule.split(loops[1], {{}, 4});
  schedule.reorder({loops[2], parts[1]});
  schedule.reverse_compute_at("C", parts[0]);
  EXPECT_EQ(print_trace(schedule, Dialect::Tvm020), R"(# from tvm import tir
def apply_trace(sch: tir.Schedule) -> None:
  b0 = sch.get_block(name="Y", func_name="main")
  l1, l2, l3 = sch.get_loops(block=b0)
  l4, l5 = sch.split(loop=l2, factors=[None, 4], preserve_unit_iters=True, disable_predication=False)
  sch.reorder(l3, l5)
  b6 = sch.get_block(name="C", func_name="main")
  sch.reverse_compute_at(block=b6, loop=l4, preserve_unit_loops=False, index=-1)
)");
  ASSERT_EQ(schedule.steps().size(), 3U);
  EXPECT_EQ(schedule.steps()[0].text, "sch.split(loop=j, factors=[None, 4])");
}

TEST(Sampling, ASeedFixesTheDecisionsAndATraceKeepsThem) {
  std::set<std::string> outlines;
  for (int seed = 0; seed < 20; ++seed) {
    const std::string script = fmt::format(
        "sch.seed({})\nj = sch.get_loops('Y')[1]\ntiles = sch.sample_perfect_tile(j, 3, "
        "max_innermost_factor=2)\n"
        "sch.split(j, tiles)",
        seed);
    const Schedule schedule = scheduled(kMatmulRelu, script);
    const auto tiles = schedule.trace()[2].arguments.back().list_of<std::int64_t>();
    EXPECT_EQ(tiles[0] * tiles[1] * tiles[2], 16);
    EXPECT_LE(tiles[2], 2);
    for (const std::string& again : {script, print_trace(schedule), print_trace_json(schedule)})
      EXPECT_TRUE(detail::same_ir(scheduled(kMatmulRelu, again).function(), schedule.function())) << again;
    outlines.insert(outline(schedule.function()));
  }
  EXPECT_GT(outlines.size(), 3U);
}

}  // namespace
}  // namespace tirproof::test
