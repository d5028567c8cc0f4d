#include "support/process.h"

#include <gmock/gmock.h>

#include <memory>
#include <thread>

#include <csignal>
#include "support/error.h"
#include "support/workers.h"

namespace tirproof::detail {
namespace {

using testing::HasSubstr;
using Status = WorkResult::Status;

constexpr auto kOutput = ChildProcess::Channel::OutputAndErrors;

TEST(ChildProcess, GivesAProgramsOutputAndStatus) {
  const ProcessResult result = run_process({"/bin/sh", "-c", "echo a; echo b >&2; exit 7"});
  EXPECT_EQ(result.output, "a\nb\n");
  EXPECT_EQ(result.status, 7);
  EXPECT_THROW(run_process({"/no/such/program"}), InputError);
}

// Every descendant inherits the socket, so its end is read only when all of them are gone.
TEST(ChildProcess, AProgramAndItsChildrenEndWithAKilledParent) {
  ChildProcess parent([](Connection& test) {
    const int inherited = dup2(test.socket(), 9);
    ChildProcess program({"/bin/sh", "-c", "sleep 1000 & echo started >&9; wait"}, kOutput);
    if (inherited == 9) program.wait();
  });
  ASSERT_EQ(parent.read_line(), "started");
  parent.kill();
  EXPECT_EQ(parent.read(), "");
}

TEST(ChildProcess, OutlivesTheThreadThatStartedIt) {
  std::unique_ptr<ChildProcess> child;
  std::thread([&] {
    child = std::make_unique<ChildProcess>(std::vector<std::string>{"sh", "-c", "cat <&3 >&3"},
                                           ChildProcess::Channel::Descriptor3);
  }).join();
  ASSERT_TRUE(child->send("one\ntwo\n"));
  EXPECT_EQ(child->read_line(), "one");
  EXPECT_EQ(child->read_line(), "two");
  std::stop_source source;
  source.request_stop();
  EXPECT_EQ(child->read_line({Deadline::Clock::time_point::max(), source.get_token()}), std::nullopt);
}

TEST(Workers, ACrashOrAHangCostsOneItem) {
  const auto work = [](std::size_t index) {
    if (index == 1) std::raise(SIGKILL);
    if (index == 2) throw InternalError("oops");
    if (index == 3) pause();
    return std::string(index * 100000, 'x');
  };
  std::vector<WorkResult> results;
  run_in_workers(6, {.jobs = 2, .timeout = std::chrono::seconds(3)}, work, [&](const WorkResult& result) {
    results.push_back(result);
    return true;
  });
  std::vector<Status> statuses;
  for (const WorkResult& result : results) statuses.push_back(result.status);
  ASSERT_THAT(statuses, testing::ElementsAre(Status::Done, Status::Crashed, Status::Crashed, Status::TimedOut,
                                             Status::Done, Status::Done));
  EXPECT_THAT(results[1].output, HasSubstr("signal 9"));
  EXPECT_EQ(results[2].output, "oops");
  EXPECT_EQ(results[5].output.size(), 500000U);
}

TEST(Workers, StopWhenAsked) {
  std::size_t seen = 0;
  run_in_workers(
      1000, {.jobs = 2}, [](std::size_t) { return ""; }, [&](const WorkResult&) { return ++seen < 3; });
  EXPECT_EQ(seen, 3U);
}

TEST(Workers, OneThatThrewIsReplaced) {
  std::vector<std::string> pids;
  const auto work = [](std::size_t index) {
    return index == 1 ? throw InternalError(std::to_string(getpid())) : std::to_string(getpid());
  };
  run_in_workers(3, {}, work,
                 [&](const WorkResult& result) { return !pids.emplace_back(result.output).empty(); });
  ASSERT_EQ(pids.size(), 3U);
  EXPECT_EQ(pids[0], pids[1]);
  EXPECT_NE(pids[1], pids[2]);
}

}  // namespace
}  // namespace tirproof::detail
