#include "harness/targets/targets.h"

#include <gmock/gmock.h>

#include "harness/targets/detail/guard_pages.h"

namespace tirproof::detail {
namespace {

TEST(GuardPages, ShowAWriteAtTheOpenEndAndCrashAtTheOther) {
  Arguments arguments = {Tensor(Type::Float32, {3}), Tensor(Type::Float32, {5})};
  const GuardedArguments guarded(arguments, GuardPage::After);
  volatile float* const second = static_cast<float*>(guarded.addresses()[1]);
  second[4] = 2;
  EXPECT_EQ(guarded.copy_back(arguments), std::nullopt);
  EXPECT_EQ(arguments[1].get(4), 2);
  second[-1] = 0;
  EXPECT_EQ(guarded.copy_back(arguments), 1U);
  EXPECT_DEATH(second[5] = 0, "");
}

TEST(Targets, EachThatNeedsNoDeviceGivesTheInterpretersResultOnAGraph) {
  const auto results_on = [](const Target& target) {
    const check::Kernel kernel = check::load_kernel({source_from_file("corpora/graphs/16_dynamic_dim.mlir")},
                                                    {.fusing = target.fusing});
    const auto noise = [&] { return noise_arguments(kernel.function, {{"n", 5}}, Noise::SmallIntegers, 0); };
    Arguments arguments = noise();
    EXPECT_FALSE(run_kernel(target, kernel, arguments, {.optimize = false}, noise)) << target.name;
    EXPECT_TRUE(arguments != noise()) << target.name;
    return arguments;
  };
  const Arguments expected = results_on(target_named("interp"));
  for (const Target& target : targets()) {
    if (target.is_native || !target.simulates.empty()) {
      EXPECT_TRUE(results_on(target) == expected) << target.name;
    }
  }
}

}  // namespace
}  // namespace tirproof::detail
