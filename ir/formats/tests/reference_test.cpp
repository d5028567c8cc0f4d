// How a NumPy reference is paired, and what it refuses. test_with_numpy.py checks what it computes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/formats/numpy_reference.h"
#include "ir/formats/tvmscript.h"
#include "support/error.h"

namespace tirproof {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kPartner = R"(@T.prim_func
def main(X: T.Buffer(("n", 4), "float16"), Y: T.Buffer(("n",), "float16")):
    pass
)";

Function read(const std::string& text) {
  return read_reference(source_from_text("import numpy as np\n" + text), read_tvmscript(kPartner)).function();
}

/// `h` is float16, `q` int8, `k` int32 and `y` float32.
std::string meaning_of(const std::string& body) {
  const Module partner = read_tvmscript(R"(@T.prim_func
def main(h: T.Buffer((4,), "float16"), q: T.Buffer((4,), "int8"), k: T.Buffer((4,), "int32"), y: T.Buffer((4,))):
    pass
)");
  Function function =
      read_reference(source_from_text("import numpy as np\ndef main(h, q, k, y):\n  " + body + "\n"), partner)
          .function();
  function.attributes.clear();
  return function.unmodelled ? "unmodelled" : print_tvmscript(function);
}

void expect_same_meaning(const std::string& written, const std::string& meant) {
  EXPECT_NE(meaning_of(written), "unmodelled") << written;
  EXPECT_EQ(meaning_of(written), meaning_of(meant));
}

TEST(Reference, IsToldFromTvmscript) {
  EXPECT_TRUE(is_numpy_reference(source_from_text("def f(a):\n    '''Like the @T.prim_func.'''\n")));
  EXPECT_FALSE(is_numpy_reference(source_from_text(kPartner)));
  EXPECT_FALSE(is_numpy_reference(source_from_text("def make():\n  @tir.prim_func\n  def f(): pass\n")));
  EXPECT_FALSE(is_numpy_reference(source_from_text("def f(A: T.Buffer((4,))): pass\n")));
  EXPECT_FALSE(is_numpy_reference(source_from_text("x = 1\n")));
}

TEST(Reference, TakesItsPartnersNameShapesAndTypes) {
  const Function function = read(R"(
def twice(x, y): return x + y
def row_sums(rows, scale=2):
    sums = np.zeros(len(rows), rows.dtype)
    for i in range(len(rows)):
        total = 0.0
        for k in range(rows.shape[1]):
            total += twice(rows[i, k], rows[i, k])
        sums[i] = total * scale
    return sums
def main():
    print(row_sums(np.ones((3, 4))))
)");
  EXPECT_EQ(function.name, "main");
  EXPECT_THAT(print_tvmscript(function),
              AllOf(HasSubstr(R"(rows = T.match_buffer(var_rows, (n, 4), "float16"))"),
                    HasSubstr(R"(total = T.alloc_buffer((), "float16", scope="local"))"),
                    HasSubstr("Y[i] = total[()] * T.float16(2.0)")));
}

TEST(Reference, AGuardedIndexIsNotWrapped) {
  const std::string loop = "def main(x, y):\n  for i in range(len(x)):\n    ";
  EXPECT_THAT(print_tvmscript(read(loop + "y[i] = x[i - 1, 0]")), HasSubstr("T.Select(i - 1 < 0"));
  for (const char* body : {"y[i] = x[i - 1, 0] if i > 0 else 0", "y[i] = 0 if i == 0 else x[i - 1, 0]",
                           "if i < 1 or x[i - 1, 1] > 0: continue\n    y[i] = x[i - 1, 0]",
                           "if i >= 1 and x[i - 1, 1] > 0: y[i] = x[i - 1, 0]"}) {
    EXPECT_THAT(print_tvmscript(read(loop + body)), testing::Not(HasSubstr("T.Select"))) << body;
  }
}

TEST(Reference, ADefaultTypeIsFloat64) {
  expect_same_meaning("y[:] = np.ones(4) / 3 + y",
                      "y[:] = np.ones(4, np.float64) / 3 + y.astype(np.float64)");
  expect_same_meaning("y[0] = k[0] * h[0]", "y[0] = np.float64(k[0]) * np.float64(h[0])");
  expect_same_meaning("y[:] = np.exp(q)", "y[:] = np.exp(q.astype(np.float16))");
}

TEST(Reference, ADecoratorIsNotIgnored) {
  for (const char* head : {"import numba\n@numba.njit\n", "from elsewhere import twice\n@twice\n",
                           "def twice(f): return lambda x, y: f(x, y) or f(x, y)\n@twice\n"}) {
    EXPECT_TRUE(read(std::string(head) + "def main(x, y): y += 1").unmodelled) << head;
  }
  EXPECT_TRUE(read("def main(x, y): y += 1\nmain = print").unmodelled);
  EXPECT_TRUE(
      read("import numba\n@numba.njit\ndef f(v): return v + v\ndef main(x, y): y[0] = f(y[0])").unmodelled);
}

TEST(Reference, WhatWouldBeMisreadIsNotModelled) {
  for (const char* body : {"while x[0, 0] > 0: pass", "for i in range(4):\n    if x[0, i] > 0: break",
                           "for i in range(4): pass\n  y[0] = i",
                           "for i in range(4):\n    if i > 0: y[0] = last\n    last = x[0, i]",
                           "p = x[0]\n  for i in range(4):\n    y[0] = p[0]\n    p = x[1]",
                           "if x[0, 0] > 0: return\n  y[0] = 1", "y[x[:, 0] > 0] = 1",
                           "y[0] = x[0].sum() if len(x) > 3 else 0", "flat = x.T.reshape(-1)\n  flat[0] = 1",
                           "y[:] = np.einsum('ij->i', x)", "np.exp(y, out=y)", "helper(y)"}) {
    EXPECT_TRUE(read("def helper(y):\n  y[0] = 1\ndef main(x, y):\n  " + std::string(body)).unmodelled)
        << body;
  }
}

TEST(Reference, AndAndOrGiveAnOperand) {
  expect_same_meaning("y[0] = y[1] or 2.5", "y[0] = y[1] if y[1] else 2.5");
  expect_same_meaning("y[0] = y[1] and y[2]", "y[0] = y[2] if y[1] else y[1]");
}

TEST(Reference, AstypeNeedNotCopy) {
  expect_same_meaning("z = y.astype(np.float32, copy=False)\n  z += 1", "y += 1");
}

TEST(Reference, AnElementMadeANumberOfPythonsIsWideAndWeak) {
  expect_same_meaning("y[0] = float(h[0]) * h[1].item()", "y[0] = np.float32(h[0]) * np.float32(h[1])");
  expect_same_meaning("y[0] = q[0].item() * q[1].item()", "y[0] = np.int32(q[0]) * np.int32(q[1])");
  expect_same_meaning("y[0] = (int(k[0]) + int(k[1])) // 2", "y[0] = (np.int64(k[0]) + np.int64(k[1])) // 2");
  expect_same_meaning("y[0] = float(y[1]) * h[0]", "y[0] = np.float16(float(y[1])) * h[0]");
  EXPECT_THAT(meaning_of("for i in range(4): y[i] = np.float32(i) * h[i]"),
              HasSubstr(R"(T.Cast("float32", h[i]))"));
}

TEST(Reference, Float16IsAddedUpInFloat32) {
  expect_same_meaning("y[0] = h @ h", "y[0] = np.float16(h.astype(np.float32) @ h.astype(np.float32))");
  expect_same_meaning("y[0] = h.mean()", "y[0] = np.float16(h.mean(dtype=np.float32))");
  EXPECT_EQ(meaning_of("y[0] = h.sum()"), "unmodelled");
}

TEST(Reference, AMismatchIsAnError) {
  const std::pair<const char*, const char*> cases[] = {
      {"def f(a, b, c): pass", "2:1: `f` does not fit `main`"},
      {"def f(a, b): pass\ndef g(a, b): pass", "name it after the other program's function: main"},
      {"def f(a): return a + 1", "has the shape (n, 4), but the other program's Y has (n)"},
      {"def f(a, b):\n  b = b + 1\n  return b", "no parameter left"},
      {"def f(a, b): b[0] = a[0, 0, 0]", "has 2 dimensions, but is indexed with 3"},
      {"def f(a, b): b[0] = (a[0] + a[0, :3]).sum()", "extents 4 and 3 do not match"},
      {"def f(a, b): assert a.shape[1] == 5", "does not hold"}};
  for (const auto& bad : cases)
    EXPECT_THAT([&] { read(bad.first); }, ThrowsMessage<InputError>(HasSubstr(bad.second)));
}

}  // namespace
}  // namespace tirproof
