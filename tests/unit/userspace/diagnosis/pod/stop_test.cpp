#include "diagnosis/pod/stop.h"

#include <gtest/gtest.h>

#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/harms.h"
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

TEST(Stops, ARestartAndTheDeletionAfterItHaveTheirOwnWindowsAndSignals) {
  Scene scene = restarted(ignoresItsSignal);
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  scene.windsDown(30);
  const diagnosis::Timeline timeline = scene.timeline();
  const auto stops = diagnosis::stopsOf(timeline);
  ASSERT_EQ(stops.size(), 2);
  const auto outline = [](const diagnosis::Stop& stop) {
    EXPECT_EQ(stop.cgroups.size(), 1);
    return std::tuple(stop.name, stop.trigger, stop.cgroups.at(0).stopSignal->at, stop.window.until.value());
  };
  EXPECT_EQ(outline(stops[0]), std::tuple("uid-old", Trigger::Restart, at(-45'000), at(-14'998)));
  EXPECT_EQ(outline(stops[1]), std::tuple("uid", Trigger::Deletion, at(25), at(820)));
  EXPECT_EQ(scene.causes(), "");
}

TEST(Stops, TheDetectorsOfAContainerNeedNoDeletion) {
  const auto withRestart = [](const auto& ending, const auto& check) {
    Scene scene = restarted(ending);
    scene.view(-10'000);
    const diagnosis::Timeline timeline = scene.timeline();
    EXPECT_FALSE(diagnosis::diagnose(timeline, at(0), {}));
    check(diagnosis::readContainers(diagnosis::stopsOf(timeline).at(0), timeline, at(0)));
  };
  withRestart(ignoresItsSignal, [](const diagnosis::StopMilestones& stop) {
    const diagnosis::Attribution shutdown = diagnosis::containerCauses(stop, {}).at(0);
    EXPECT_EQ(shutdown.cause.value().code, Code::SignalIgnored);
    EXPECT_EQ(shutdown.to - shutdown.from, 30s);
  });
  withRestart(
      [](Scene& scene) {
        scene.signal(-15'100, Fate::Handled, SIGTERM, "old");
        scene.exits(-15'000, SIGSEGV, "old");
      },
      [](const diagnosis::StopMilestones& stop) {
        EXPECT_EQ(diagnosis::processHarms(stop).at(0).code, HarmCode::CrashedOnShutdown);
      });
}

TEST(Stops, AnExitWithoutASignalAndASignalWithoutAnExitAreNone) {
  Scene scene = restarted([](Scene& each) { each.exits(-15'000, 1 << 8, "old"); });
  scene.signal(-5000, Fate::Handled, SIGHUP);
  scene.view(-1000);
  const diagnosis::Timeline timeline = scene.timeline();
  EXPECT_TRUE(diagnosis::stopsOf(timeline).empty());
}

TEST(Stops, TheTriggerIsWhatTheFirstViewShows) {
  const auto triggerAfter = [](const auto& change) {
    Scene scene;
    scene.view(-1000);
    change(scene.view(0));
    const diagnosis::Timeline timeline = scene.timeline();
    return diagnosis::stopsOf(timeline).at(0).trigger;
  };
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.gone = true; }), Trigger::Deletion);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.nodeGone = true; }), Trigger::NodeDeletion);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.nodeShuttingDown = true; }), Trigger::NodeShutdown);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.pod.completing = true; }), Trigger::Completion);
  EXPECT_EQ(triggerAfter([](PodSeen& view) { view.pod.stopReason = "Evicted"; }), Trigger::Kubelet);
}

}  // namespace
}  // namespace ebb::testing
