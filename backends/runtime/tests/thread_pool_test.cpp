#include "backends/runtime/thread_pool.h"

#include <gmock/gmock.h>

namespace tirproof::detail::runtime {
namespace {

TEST(ThreadPool, RunsEachIterationOnceInLoopAfterLoop) {
  const auto count_visits = [](void* visits, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) ++static_cast<int*>(visits)[i];
    return begin < end ? 0 : 1;
  };
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int count = 0; count < 200; ++count) {
      std::vector<int> visits(count);
      ASSERT_EQ(pool.parallel_for(count_visits, visits.data(), count), 0);
      ASSERT_THAT(visits, testing::Each(1)) << threads << " threads";
    }
  }
}

TEST(ThreadPool, ReportsAnErrorOnceAndTakesAnyCount) {
  ThreadPool pool(3);
  const auto fail_at_the_end = [](void*, std::int64_t, std::int64_t end) { return end == INT64_MAX ? 7 : 0; };
  EXPECT_EQ(pool.parallel_for(fail_at_the_end, nullptr, INT64_MAX), 7);
  EXPECT_EQ(pool.parallel_for(fail_at_the_end, nullptr, 100), 0);
}

}  // namespace
}  // namespace tirproof::detail::runtime
