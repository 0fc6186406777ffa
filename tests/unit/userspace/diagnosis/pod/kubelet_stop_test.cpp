// Tests the diagnosis of pods that the kubelet stops although nobody has deleted them.
#include <gtest/gtest.h>

#include "diagnosis/pod/tracker.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

// Adds the observations from the main process's exit at `millis` until the Pod shows why it was stopped.
void staysBehind(Scene& scene, int64_t millis, const std::string& reason) {
  scene.windsDown(millis);
  scene.observations.pop_back();
  scene.pod.meta.deletionGraceSeconds.reset();
  scene.pod.phase = PodPhase::Failed;
  scene.pod.stopReason = reason;
  scene.pod.stopMessage = "Volume cache exceeds the limit.";
  scene.view(millis + 700);
}

Scene evictedScene() {
  Scene scene;
  scene.view(-50'000);
  scene.signal(0, Fate::Ignored);
  scene.killed(5000);
  staysBehind(scene, 5000, "Evicted");
  return scene;
}

std::optional<PodTeardown> reviewOf(diagnosis::Tracker& tracker, Scene& scene, int64_t nowMs) {
  std::ranges::stable_sort(scene.observations, {}, timeOf);
  for (Observation& observation : std::exchange(scene.observations, {}))
    tracker.observe(std::move(observation));
  return tracker.review("uid", at(nowMs)).record;
}

TEST(KubeletStop, AnEvictionIsToldFromItsFirstSignalThoughTheApiShowsItLast) {
  const Scene scene = evictedScene();
  const PodTeardown::Status status = scene.record().status;
  EXPECT_EQ(scene.causes(), "SignalIgnored 5000");
  EXPECT_EQ(phasesOf(status), "Shutdown 5000, Kill 2, Runtime 70, Network 88, Cleanup 630");
  EXPECT_EQ(std::tuple(status.state, status.evidence, status.trigger, status.forced),
            std::tuple(State::Complete, Evidence::Kernel, "Evicted", false));
  EXPECT_EQ(status.reason, "Volume cache exceeds the limit.");
}

TEST(KubeletStop, WaitingForItsTurnInAShutdownIsNoTeardown) {
  diagnosis::Tracker tracker({});
  Scene scene;
  scene.view(-50'000);
  scene.view(0).nodeShuttingDown = true;
  scene.observations.emplace_back(Occupancy{at(1), "uid", true, true});
  EXPECT_FALSE(reviewOf(tracker, scene, 19'000));

  scene.signal(20'000, Fate::Ignored);
  const PodTeardown::Status status = reviewOf(tracker, scene, 23'000).value().status;
  EXPECT_EQ(phasesOf(status), "Shutdown 3000");
  EXPECT_EQ(std::tuple(status.state, status.trigger, status.processesAlive),
            std::tuple(State::InProgress, "NodeShutdown", true));
}

TEST(KubeletStop, TheDeletionThatFollowsSaysNothingUnlessSomethingHoldsIt) {
  for (const bool held : {false, true}) {
    diagnosis::Tracker tracker({});
    Scene scene = evictedScene();
    ASSERT_TRUE(reviewOf(tracker, scene, 6000).value().status.complete());

    scene.pod.meta.deletionAt = WallTime(24h);
    scene.pod.meta.deletionGraceSeconds = 0;
    if (held) scene.pod.meta.finalizers = {"example.com/hold"};
    scene.view(60'000).gone = !held;
    scene.observations.emplace_back(Occupancy{at(60'001), "uid"});
    const PodTeardown::Status status = reviewOf(tracker, scene, 70'000).value().status;
    EXPECT_TRUE(status.containers.empty());
    EXPECT_EQ(std::ranges::count(status.causes, Code::Finalizer, &Cause::code), held ? 1 : 0);
  }
}

TEST(KubeletStop, APodThatThisKernelNeverRanOpensNothing) {
  diagnosis::Tracker tracker({});
  Scene scene;
  scene.observations.clear();
  scene.view(0).nodeShuttingDown = true;
  EXPECT_FALSE(reviewOf(tracker, scene, 1000));
  EXPECT_TRUE(tracker.open().empty());
}

}  // namespace
}  // namespace ebb::testing
