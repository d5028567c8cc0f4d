// Tensor intrinsics, on the examples that ship.
#include <Eigen/Core>
#include <cstdlib>

#include "backends/llvm/cpu.h"
#include "ir/interp/interpreter.h"
#include "schedule/tests/support.h"
#include "support/files.h"

namespace tirproof::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The three files of an example, as text to edit.
struct Example {
  explicit Example(const std::string& name)
      : program(detail::read_file("corpora/examples/" + name + "/program.py")),
        script(detail::read_file("corpora/examples/" + name + "/schedule.py")),
        intrinsic(detail::read_file("corpora/examples/" + name + "/intrinsic.py")) {}

  Intrinsics intrinsics() const { return read_intrinsics(source_from_text(intrinsic, "intrinsic.py")); }
  Schedule schedule() const { return scheduled(program, script, intrinsics()); }
  Proof proof() const {
    ProofOptions options;
    options.intrinsics = intrinsics();
    return prove_schedule(shared_prover(), schedule(), options);
  }

  std::string program;
  std::string script;
  std::string intrinsic;
};

// Edits the first `from` that comes after `anchor`.
void edit(std::string& text, std::string_view from, std::string_view to, std::string_view anchor = "") {
  text.replace(text.find(from, text.find(anchor)), from.size(), to);
}

Matrix matrix_of(const Tensor& tensor) {
  const std::int64_t columns = tensor.shape().back();
  return Eigen::Map<const Matrix>(static_cast<const float*>(tensor.data()), tensor.size() / columns, columns);
}

// Small integers, whose sums are exact in any order.
Arguments inputs_of(const Function& function) {
  return noise_arguments(function, {}, Noise::SmallIntegers, 7);
}

void expect_dense_layer_as_in_eigen(const Function& function) {
  Arguments compiled = inputs_of(function);
  Arguments interpreted = compiled;
  const Matrix sums = matrix_of(compiled[0]).lazyProduct(matrix_of(compiled[1]));
  const Matrix expected = (sums.rowwise() + matrix_of(compiled[2]).row(0)).cwiseMax(0.0F);
  CpuKernel{function}(compiled);
  EXPECT_TRUE(matrix_of(compiled[3]) == expected);
  EXPECT_FALSE(interpret(function, interpreted).has_value());
  EXPECT_TRUE(matrix_of(interpreted[3]) == expected);
}

// By the number of steps of the reduction.
class DenseLayer : public testing::TestWithParam<int> {
protected:
  DenseLayer() { edit(example_.program, "K = 64", "K = " + std::to_string(16 * GetParam())); }

  Example example_{"matmul-bias-relu"};
};

TEST_P(DenseLayer, WithTheActivationInTheLastStepIsProvedAndMatchesEigen) {
  EXPECT_TRUE(is_proved(example_.proof()));
  expect_dense_layer_as_in_eigen(example_.schedule().function());
}

TEST_P(DenseLayer, NeedsNoFormButTheLast) {
  edit(example_.intrinsic, "first=(first, first_rows),", "");
  edit(example_.intrinsic, "only=(only, only_rows),", "");
  EXPECT_TRUE(is_proved(example_.proof()));
  expect_dense_layer_as_in_eigen(example_.schedule().function());
}

TEST_P(DenseLayer, WithTheActivationInEveryUpdateIsRefuted) {
  edit(example_.intrinsic, "= C[i, j] + A[i, k] * B[k, j]",
       "= T.max(C[i, j] + A[i, k] * B[k, j], T.float32(0))", "def last_rows");
  edit(example_.intrinsic, "only=(only, only_rows),", "");
  const Proof proof = example_.proof();
  ASSERT_EQ(proof.outcome(), Outcome::Refuted) << to_text(proof);
  EXPECT_THAT(to_text(proof), HasSubstr("sch.tensorize("));
}

TEST_P(DenseLayer, WithTheLastFormAtEveryStepIsRightOnlyForOneStep) {
  example_.intrinsic.resize(example_.intrinsic.find("TensorIntrin.register"));
  example_.intrinsic += "TensorIntrin.register('dense_4x16x16', last, last_rows)";
  EXPECT_EQ(example_.proof().outcome(), GetParam() == 1 ? Outcome::Proved : Outcome::Refuted);
}

INSTANTIATE_TEST_SUITE_P(Steps, DenseLayer, testing::Values(1, 2, 4), testing::PrintToStringParamName());

TEST(DenseLayerOfAnyDepth, ChoosesItsFormsAtRunTime) {
  Example example("matmul-bias-relu");
  edit(example.program, "K = 64", "steps = TypeVar('steps')");
  edit(example.program, "bias: T", "scratch: T.Buffer((steps,), 'float32'), bias: T");
  for (const char* use : {"M, K)", "(K, N", "N, K)"}) edit(example.program, "K", "steps * 16", use);
  EXPECT_TRUE(is_proved(example.proof()));
}

TEST(Epilogue, IsAppliedOnceWithAWarningThatTvmDiffers) {
  const Schedule schedule = replayed_case("corpora/cases/reports/epilogue-relu-every-step");
  const Proof proof = prove_schedule(shared_prover(), schedule);
  EXPECT_TRUE(is_proved(proof));
  EXPECT_THAT(proof.warnings, Contains(HasSubstr("is applied once, after the last step. TVM")));
}

TEST(LibraryCall, IsProvedWithItsImplementationAsAnAssumption) {
  const Proof proof = Example("sgemm").proof();
  EXPECT_TRUE(is_proved(proof));
  EXPECT_THAT(proof.assumptions, Contains(HasSubstr("sgemm")));
}

TEST(LibraryCall, IsNotProvedOnceItsArgumentsDiffer) {
  const Example example("sgemm");
  std::string printed = print_tvmscript(example.schedule().function());
  const auto outcome = [&] {
    ProofOptions options;
    options.intrinsics = example.intrinsics();
    return prove_modules(shared_prover(), read_tvmscript(example.program), read_tvmscript(printed), options)
        .outcome();
  };
  EXPECT_EQ(outcome(), Outcome::Proved);
  edit(printed, "111", "112", "cblas_sgemm");
  EXPECT_EQ(outcome(), Outcome::Unknown);
}

TEST(LibraryCall, MatchesEigen) {
  if (!std::filesystem::exists(TIRPROOF_BLAS_LIBRARY)) GTEST_SKIP() << "OpenBLAS is not installed";
  const Function function = Example("sgemm").schedule().function();
  Arguments arguments = inputs_of(function);
  const Matrix expected = matrix_of(arguments[0]).lazyProduct(matrix_of(arguments[1]));
  CpuKernel(function, {.libraries = {TIRPROOF_BLAS_LIBRARY}})(arguments);
  EXPECT_TRUE(matrix_of(arguments[2]) == expected);
}

TEST(IntrinsicErrors, SayWhatDoesNotFit) {
  const auto error_after = [](std::string Example::* file, std::string_view from, std::string_view to) {
    Example example("matmul-bias-relu");
    edit(example.*file, from, to);
    return error_of([&] { example.schedule(); });
  };
  EXPECT_THAT(error_after(&Example::script, "[None, 4]", "[None, 8]"),
              HasSubstr("matches no store of the tile"));
  EXPECT_THAT(error_after(&Example::script, "dense_4x16x16", "dense"),
              HasSubstr("one of: dense_4x16x16, wmma_"));
  EXPECT_THAT(error_after(&Example::intrinsic, "last=(", "final=("), HasSubstr("are first, last and only"));
  EXPECT_THAT(error_after(&Example::intrinsic, "(first, first_rows)", "(first, last_rows)"),
              HasSubstr("the description takes 4 buffers, and the implementation 3"));
  EXPECT_THAT(error_after(&Example::intrinsic, "last=(last, last_rows),\n    only=(only, only_rows),", ""),
              HasSubstr("does not describe this store of the tile"));
}

}  // namespace
}  // namespace tirproof::test
