#include "diagnosis/pod/stop.h"

#include <gtest/gtest.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

using diagnosis::Trigger;

// The kubelet signals the container `old` 45 s before the deletion, and replaces it with `app`.
Scene restarted(const std::function<void(Scene&)>& ending) {
  Scene scene;
  std::erase_if(scene.observations,
                [](const Observation& o) { return std::get<KernelEvent>(o).container == "app"; });
  scene.event(-60'000, EventKind::Created, "old");
  scene.event(-59'999, EventKind::Populated, "old");
  ending(scene);
  scene.event(-14'000, EventKind::Created, "app");
  scene.event(-13'999, EventKind::Populated, "app");
  return scene;
}

void ignoresItsSignal(Scene& scene) {
  scene.signal(-45'000, Fate::Ignored, SIGTERM, "old");
  scene.killed(-15'000, "old");
}

TEST(Stops, ADeletionTakesNoSignalOfAnEarlierRestart) {
  Scene scene = restarted(ignoresItsSignal);
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  scene.windsDown(30);
  const diagnosis::Timeline timeline = scene.timeline();
  const diagnosis::Stop stop = diagnosis::podStopOf(timeline).value();
  ASSERT_EQ(stop.cgroups.size(), 1);
  EXPECT_EQ(stop.cgroups[0].stopSignal->at, at(25));
  EXPECT_EQ(stop.window.until, at(820));
  EXPECT_EQ(scene.causes(), "");
}

TEST(Stops, TheTriggerIsWhatTheFirstViewShows) {
  const auto triggerAfter = [](const auto& change) {
    Scene scene;
    scene.view(-1000);
    change(scene.view(0));
    const diagnosis::Timeline timeline = scene.timeline();
    return diagnosis::podStopOf(timeline).value().trigger;
  };
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.gone = true; }), Trigger::Deletion);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.nodeGone = true; }), Trigger::NodeDeletion);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.nodeShuttingDown = true; }), Trigger::NodeShutdown);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.pod.completing = true; }), Trigger::Completion);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.pod.stopReason = "Evicted"; }), Trigger::Kubelet);
}

}  // namespace
}  // namespace ebb::testing
