#include "support/child_process.h"

#include <gtest/gtest.h>

#include <memory>
#include <thread>

#include "support/error.h"
#include "support/process.h"

namespace tirproof::detail {
namespace {

constexpr auto kOutput = ChildProcess::Channel::OutputAndErrors;

TEST(ChildProcess, GivesAProgramsOutputAndStatus) {
  const ProcessResult result = run_process({"/bin/sh", "-c", "echo a; echo b >&2; exit 7"});
  EXPECT_EQ(result.output, "a\nb\n");
  EXPECT_EQ(result.status, 7);
  EXPECT_THROW(run_process({"/no/such/program"}), InputError);
}

// Every descendant inherits the socket, so its end is read only when all of them are gone.
TEST(ChildProcess, AProgramAndItsChildrenEndWithAKilledParent) {
  ChildProcess parent([](int socket) {
    const int inherited = dup2(socket, 9);
    ChildProcess program({"/bin/sh", "-c", "sleep 1000 & echo started >&9; wait"}, kOutput);
    if (inherited == 9) program.wait();
  });
  ASSERT_EQ(parent.read_line(), "started");
  parent.kill();
  EXPECT_EQ(parent.read_to_end(), "");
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
  EXPECT_EQ(child->read_line(std::chrono::steady_clock::time_point::max(), source.get_token()), std::nullopt);
}

}  // namespace
}  // namespace tirproof::detail
