#include "kube/work_queue.h"

#include <gtest/gtest.h>

#include "unit/support/fake_clock.h"

namespace ebb::kube {
namespace {

class Queueing : public ::testing::Test {
 protected:
  void expectNextRunAfter(Duration wait) {
    clock.advance(wait - 1ms);
    EXPECT_EQ(queue.runOnce(), std::nullopt);
    clock.advance(1ms);
    EXPECT_NE(queue.runOnce(), std::nullopt);
  }

  void runAllThatAreDue() {
    while (queue.runOnce().has_value()) {
    }
  }

  const Error outage{Fault::Unavailable, "no reply"};
  testing::FakeClock clock;
  std::map<std::string, int> runs;
  WorkQueue::Handler handle = [this](const std::string& /*key*/) { return outage; };
  WorkQueue queue{"test", clock, [this](const std::string& key) {
                    ++runs[key];
                    return handle(key);
                  }};
};

TEST_F(Queueing, HoldsAKeyOnceAndRunsItAgainIfAddedMeanwhile) {
  handle = [this](const std::string& key) {
    if (runs[key] == 1) queue.add(key);
    EXPECT_EQ(queue.runOnce(), std::nullopt);
    return Requeue();
  };
  queue.add("a");
  queue.add("a");
  runAllThatAreDue();
  EXPECT_EQ(runs["a"], 2);
  EXPECT_EQ(queue.size(), 0);
}

TEST_F(Queueing, TheEarlierOfTwoTimesHoldsAndFailuresBackOff) {
  queue.add("a", 1s);
  queue.add("a", 1h);
  for (const Duration wait : {1000ms, 5ms, 10ms, 20ms}) expectNextRunAfter(wait);
}

TEST_F(Queueing, AResultSetsTheNextRunAndEndsTheBackoff) {
  queue.add("a", 1s);
  for (const Duration wait : {1000ms, 5ms}) expectNextRunAfter(wait);
  handle = [this](const std::string& key) {
    return runs[key] == 3 ? Result<Requeue>(Requeue{1min}) : outage;
  };
  for (const Duration wait : {10ms, 60'000ms, 5ms}) expectNextRunAfter(wait);
}

TEST_F(Queueing, ACancelledKeyReturnsWithoutBackoff) {
  handle = [](const std::string& /*key*/) { return fail(Fault::Cancelled, "stopped"); };
  queue.add("a", 1s);
  for (int i = 0; i < 20; ++i) expectNextRunAfter(1s);
}

TEST_F(Queueing, KeysThatFailOftenDoNotDelayAnotherKeysRetry) {
  handle = [this](const std::string& key) {
    if (key != "last write") queue.add(key, 1s);
    return outage;
  };
  for (int i = 0; i < 50; ++i) queue.add(std::to_string(i));
  for (int second = 0; second < 600; ++second, clock.advance(1s)) runAllThatAreDue();
  queue.add("last write");
  runAllThatAreDue();
  clock.advance(5ms);
  runAllThatAreDue();
  EXPECT_EQ(runs["last write"], 2);
}

TEST_F(Queueing, NoRetryWaitsLongerThanTheLimit) {
  ::testing::internal::CaptureStderr();
  for (int i = 0; i < 11'000; ++i) queue.add(std::to_string(i));
  runAllThatAreDue();
  clock.advance(1000s);
  runAllThatAreDue();
  ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(std::ranges::all_of(runs, [](const auto& entry) { return entry.second == 2; }));
}

TEST_F(Queueing, AnErrorIsLoggedOnceUntilItChanges) {
  handle = [this](const std::string& key) {
    return runs[key] < 5 ? outage : fail(Fault::Forbidden, "denied");
  };
  ::testing::internal::CaptureStderr();
  queue.add("a");
  for (int i = 0; i < 10; ++i, clock.advance(30s)) runAllThatAreDue();
  EXPECT_EQ(std::ranges::count(::testing::internal::GetCapturedStderr(), '\n'), 2);
}

TEST_F(Queueing, ADisabledQueueHoldsNothing) {
  queue.add("a");
  queue.setEnabled(false);
  queue.add("b");
  EXPECT_EQ(queue.size(), 0);
  EXPECT_EQ(queue.runOnce(), std::nullopt);
}

}  // namespace
}  // namespace ebb::kube
