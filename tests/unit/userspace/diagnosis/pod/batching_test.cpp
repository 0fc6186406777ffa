// The tracker in a drain of many pods.
#include <gtest/gtest.h>

#include "base/encode.h"
#include "diagnosis/pod/tracker.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

constexpr int kDrained = 16;

// The pod ignores SIGTERM and is killed after 6 s. It is empty at 7097 ms, and gone at `goneMs`.
Scene killedAndGoneAt(const std::string& uid, int64_t goneMs) {
  Scene scene(uid);
  scene.deleted();
  scene.signal(25, Fate::Ignored);
  scene.killed(6025);
  scene.observations.emplace_back(Occupancy{at(7097), uid, true, false});
  scene.windsDown(7025);
  std::get<PodSeen>(scene.observations.back()).at = at(goneMs);
  return scene;
}

// Holds what the agent does for the pod "0".
struct DrainWork {
  std::vector<int64_t> reviews;
  std::vector<std::pair<int64_t, PodTeardown::Status>> writes;

  [[nodiscard]] int64_t wroteExitAt() const {
    return std::ranges::find_if(writes,
                                [](const auto& write) { return write.second.processesAlive == false; })
        ->first;
  }
};

DrainWork drainOf(int pods, int64_t goneMs, const diagnosis::Thresholds& thresholds) {
  std::multimap<BootTime, Observation> pending;
  for (int i = 0; i < pods; ++i) {
    for (const Observation& each : killedAndGoneAt(std::to_string(i), goneMs).observations)
      pending.emplace(timeOf(each), each);
  }
  diagnosis::Tracker tracker(thresholds);
  DrainWork work;
  for (int64_t millis = 0; !pending.empty() || tracker.nextDue(); ++millis) {
    while (!pending.empty() && pending.begin()->first <= at(millis))
      tracker.observe(std::move(pending.extract(pending.begin()).mapped()));
    // The other pods are reviewed only at the end, because only their number matters.
    for (const std::string& uid : tracker.due(at(millis))) {
      if (uid != "0" && tracker.open().contains("0")) continue;
      const diagnosis::Review review = tracker.review(uid, at(millis));
      if (uid != "0") continue;
      work.reviews.push_back(millis);
      if (review.record) work.writes.emplace_back(millis, review.record->status);
    }
  }
  return work;
}

TEST(Batching, ChangesWaitForATickExceptForThePodsLastExit) {
  const DrainWork alone = drainOf(1, 9010, {});
  DrainWork drain = drainOf(kDrained, 9010, {});
  EXPECT_EQ(json::encode(drain.writes.back().second), json::encode(alone.writes.back().second));
  EXPECT_EQ(std::pair(alone.writes.back().first, drain.writes.back().first), std::pair(9010L, 9250L));
  EXPECT_LT(2 * drain.reviews.size(), alone.reviews.size());
  std::erase_if(drain.reviews, [](int64_t millis) { return millis % 250 == 0; });
  EXPECT_EQ(drain.reviews, std::vector<int64_t>{7097});
}

TEST(Batching, AnExitGetsAWriteOfItsOwnOnlyForAQuotaOrAPodThatStays) {
  EXPECT_EQ(drainOf(1, 9010, {.exit = 0s}).wroteExitAt(), 7097);
  EXPECT_EQ(drainOf(kDrained, 9010, {.exit = 1s}).wroteExitAt(), 7097);
  EXPECT_EQ(drainOf(kDrained, 9010, {.exit = 0s}).wroteExitAt(), 9250);
  EXPECT_EQ(drainOf(kDrained, 60'000, {.platform = 1min, .exit = 0s}).wroteExitAt(), 16'000);
}

TEST(Batching, ALongGracefulStopIsWrittenAtTheTickAfterItsPatience) {
  diagnosis::Tracker tracker({});
  for (int i = 0; i < kDrained; ++i) {
    Scene scene(std::to_string(i));
    scene.deleted(100);
    scene.signal(125, Fate::Handled);
    for (const Observation& each : scene.observations) tracker.observe(each);
  }
  const auto writesAt = [&](BootTime now) {
    return std::ranges::count(tracker.due(now), "0") > 0 && tracker.review("0", now).record;
  };
  int64_t millis = 250;
  while (millis < 5000 && !writesAt(at(millis))) ++millis;
  EXPECT_EQ(millis, 3250);
}

TEST(Batching, EndsBeforeTheAgentStops) {
  diagnosis::Tracker tracker({});
  for (int i = 0; i < kDrained; ++i) {
    for (const Observation& each : killedAndGoneAt(std::to_string(i), 9010).observations) {
      if (timeOf(each) < at(100)) tracker.observe(each);
    }
    tracker.review(std::to_string(i), at(100));
  }
  ASSERT_TRUE(tracker.due(at(101)).empty());
  tracker.endBatching();
  EXPECT_EQ(tracker.due(at(101)).size(), kDrained);
  EXPECT_FALSE(tracker.batches());
}

}  // namespace
}  // namespace ebb::testing
