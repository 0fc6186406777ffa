#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <numeric>
#include <random>

#include "base/encode.h"
#include "diagnosis/open_record.h"
#include "diagnosis/pod/api_only.h"
#include "diagnosis/pod/tracker.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

TEST(Diagnose, AHealthyPodHasPhasesAndNoCause) {
  const PodTeardown record = healthyScene().record();
  EXPECT_EQ(phasesOf(record.status),
            "Notice 25, Shutdown 5, Kill 1, Runtime 71, Network 88, Cleanup 630, Api 10");
  EXPECT_FALSE(record.status.notable());
  EXPECT_EQ(record.status.evidence, Evidence::Kernel);
  EXPECT_EQ(record.status.processesAlive, false);
}

TEST(Diagnose, AnIgnoredSignalExcludesTheKillThatFollows) {
  EXPECT_EQ(deafScene().causes(), "SignalIgnored 30000");
}

TEST(Diagnose, ASignalBeforeTheWatchEventStartsTheTeardown) {
  Scene scene;
  scene.deleted(46);
  scene.signal(0, Fate::Handled);
  scene.exits(2000);
  scene.windsDown(2000);
  EXPECT_EQ(scene.causes(), "SlowShutdown 2000");
  EXPECT_EQ(scene.record().status.startedAt, WallTime(24h));
  EXPECT_EQ(scene.record().status.evidence, Evidence::Kernel);
}

TEST(Diagnose, NeitherARestartNorAReloadIsPartOfIt) {
  Scene scene = healthyScene();
  scene.event(-9000, EventKind::Populated, "earlier");
  scene.signal(-4000, Fate::Ignored, SIGTERM, "earlier");
  scene.killed(-1000, "earlier");
  scene.signal(-5000, Fate::Handled, SIGHUP);
  EXPECT_EQ(scene.causes(), "");
  EXPECT_EQ(scene.record().status.durationMs, 830);
}

TEST(Diagnose, OverlappingContainersAreBilledOnce) {
  Scene scene;
  scene.pod.containers.push_back({.name = "other", .id = "other", .running = true});
  scene.event(-9000, EventKind::Populated, "other");
  scene.deleted();
  scene.signal(20, Fate::Handled, SIGTERM, "other");
  scene.exits(5000, 0, "other");
  scene.signal(25, Fate::Ignored);
  scene.killed(30'025);
  scene.windsDown(30'025);
  EXPECT_EQ(scene.causes(), "SignalIgnored 30000, SlowShutdown 5");
}

TEST(Diagnose, AProbeIsNotTheHook) {
  Scene scene;
  scene.pod.containers[0].preStop = {.kind = HookKind::Exec, .fingerprint = 42};
  scene.deleted();
  for (const auto& [millis, fingerprint] : {std::pair(10, 7U), std::pair(900, 42U)}) {
    KernelEvent& exec = scene.event(millis, EventKind::Exec, "app");
    exec.role = Role::Entry;
    exec.fingerprint = fingerprint;
  }
  scene.signal(3900, Fate::Handled);
  scene.exits(3905);
  scene.windsDown(3905);
  EXPECT_EQ(scene.causes(), "SlowHook 3000");
}

TEST(Diagnose, WhatCannotBeToldApartIsUnexplained) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Blocked);
  scene.killed(30'025);
  scene.windsDown(30'025);
  EXPECT_EQ(scene.causes(), "Unexplained 30000");
}

// Adds an inspection that shows the main process, and perhaps a child that is exiting.
void seeExits(Scene& scene, int64_t millis, bool mainExits, bool childExits = false) {
  Inspection inspection{.at = at(millis), .podUid = "uid"};
  const auto add = [&](uint32_t pid, bool exiting) {
    inspection.threads.push_back(
        {.container = "app", .process = {pid, "app"}, .tid = pid, .exiting = exiting});
  };
  add(100, mainExits);
  if (childExits) add(101, true);
  scene.observations.emplace_back(std::move(inspection));
}

TEST(Diagnose, TheExitAfterSigkillDoesNotExplainTheWaitBeforeIt) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Ignored);
  seeExits(scene, 3024, true);
  scene.killed(3025);
  scene.windsDown(3025);
  EXPECT_EQ(scene.causes(), "SignalIgnored 3000");
}

TEST(Diagnose, AShutdownIsASlowExitOnlyIfItsProcessWasExitingFromTheFirstInspection) {
  const auto causesWith = [](bool mainAtFirst, bool mainAtLast, bool child) {
    Scene scene;
    scene.deleted();
    scene.signal(25, Fate::Handled);
    seeExits(scene, 1100, mainAtFirst, child);
    seeExits(scene, 2020, mainAtLast, child);
    scene.exits(2025);
    scene.windsDown(2025);
    return scene.causes();
  };
  EXPECT_EQ(causesWith(true, true, false), "SlowExit 2000");
  EXPECT_EQ(causesWith(false, true, false), "SlowShutdown 2000");
  EXPECT_EQ(causesWith(false, false, true), "SlowShutdown 2000");
}

TEST(Diagnose, AnExitThatOneInspectionCaughtDoesNotExplainTheTimeBeforeIt) {
  Scene scene = stopping(Scene(), 25, 1110);
  seeExits(scene, 1100, true);
  EXPECT_EQ(scene.causes(), "SlowShutdown 1085");
}

TEST(Diagnose, AnotherProcessThatExitsDoesNotExplainAHook) {
  Scene scene;
  scene.pod.containers[0].preStop = {.kind = HookKind::Exec, .fingerprint = 42};
  scene.deleted();
  KernelEvent& exec = scene.event(900, EventKind::Exec, "app");
  exec.role = Role::Entry;
  exec.fingerprint = 42;
  seeExits(scene, 3000, false, true);
  scene.signal(3900, Fate::Handled);
  scene.exits(3905);
  scene.windsDown(3905);
  EXPECT_EQ(scene.causes(), "SlowHook 3000");
}

TEST(Diagnose, AProcessThatIsCaughtInItsExitDoesNotExplainTheWaitForTheKubelet) {
  const auto causesWith = [](bool atFirst, bool atLast) {
    Scene scene;
    scene.deleted();
    seeExits(scene, 6000, false, atFirst);
    seeExits(scene, 29'000, false, atLast);
    scene.signal(30'000, Fate::Handled);
    scene.exits(30'005);
    scene.windsDown(30'005);
    return scene.causes();
  };
  EXPECT_EQ(causesWith(false, true), "KubeletLate 30000");
  EXPECT_EQ(causesWith(true, false), "KubeletLate 30000");
  EXPECT_EQ(causesWith(true, true), "SlowExit 30000");
}

TEST(Diagnose, AMainThreadThatExitedBeforeTheDeadlineExplainsTheMissingKill) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  const Thread leader{.container = "app", .process = {100, "app"}, .tid = 100, .state = ThreadState::Zombie};
  scene.observations.emplace_back(Inspection{.at = at(1100), .podUid = "uid", .threads = {leader}});
  const auto causes = scene.record(60'000).status.causes;
  EXPECT_TRUE(std::ranges::any_of(causes, [](const Cause& cause) {
    return cause.code == Code::RuntimeStalled && cause.detail.starts_with("The main thread");
  }));
}

TEST(Diagnose, OneLookAtAFrozenCgroupProvesNothing) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.observations.emplace_back(Inspection{.at = at(1100), .podUid = "uid", .frozen = {"app"}});
  EXPECT_EQ(scene.record(2000).status.causes.at(0).code, Code::SlowShutdown);
  scene.observations.emplace_back(Inspection{.at = at(1400), .podUid = "uid", .frozen = {"app"}});
  EXPECT_EQ(scene.record(2000).status.causes.at(0).code, Code::Frozen);
}

TEST(Diagnose, ProcessesAreGoneOnlyByAFreshReadAndCanComeBack) {
  Scene scene;
  scene.deleted();
  scene.event(100, EventKind::Emptied);
  EXPECT_EQ(scene.record(200).status.processesAlive, true);
  scene.observations.emplace_back(Occupancy{at(101), "uid", true, false});
  EXPECT_EQ(scene.record(200).status.processesAlive, false);
  scene.event(150, EventKind::Populated);
  EXPECT_EQ(scene.record(200).status.processesAlive, true);
}

TEST(Diagnose, TimeThatTheAgentWasDownIsBilledToNobody) {
  Scene scene = deafScene();
  for (Observation& observation : scene.observations) {
    auto* view = std::get_if<PodSeen>(&observation);
    if (view != nullptr && view->at >= at(0)) std::tie(view->at, view->late) = std::pair(at(300'000), true);
  }
  scene.observations.emplace_back(Occupancy{at(300'001), "uid"});
  EXPECT_EQ(scene.causes(), "SignalIgnored 30000");
  EXPECT_EQ(scene.record().status.durationMs, 30'790);
  EXPECT_EQ(scene.record().status.evidence, Evidence::Partial);
}

TEST(Diagnose, APodUnderADeletedNodeIsGoingUntilTheNodeReturns) {
  Scene scene;
  scene.pod.containers[0].preStop = {HookKind::HttpGet};
  scene.view(0).nodeGone = true;
  EXPECT_EQ(phasesOf(scene.record().status), "Notice 600000");
  EXPECT_EQ(scene.causes(), "NodeDeletedUndrained 600000");
  scene.view(5000);
  diagnosis::Tracker tracker({});
  for (const Observation& observation : scene.observations) tracker.observe(observation);
  EXPECT_TRUE(tracker.open().empty());
}

TEST(Diagnose, AWallClockThatStepsChangesNoDuration) {
  Scene scene = deafScene();
  std::get<PodSeen>(scene.observations.back()).wall -= 10min;
  EXPECT_EQ(phasesOf(scene.record().status), phasesOf(deafScene().record().status));
}

TEST(DiagnoseProperty, OrderAndRepeatsChangeNothing) {
  EXPECT_TRUE(rc::check([](uint32_t seed, bool deaf) {
    Scene scene = deaf ? deafScene() : healthyScene();
    const std::string expected = json::encode(scene.record()).dump();
    std::mt19937 random(seed);
    const auto original = scene.observations;
    std::sample(original.begin(), original.end(), std::back_inserter(scene.observations),
                seed % original.size(), random);
    std::ranges::shuffle(scene.observations, random);
    RC_ASSERT(json::encode(scene.record()).dump() == expected);
  }));
}

TEST(DiagnoseProperty, AfterAnyLossPhasesAddUpAndTheEvidenceIsNotKernel) {
  EXPECT_TRUE(rc::check([](uint32_t seed, bool deaf) {
    Scene scene = deaf ? deafScene() : healthyScene();
    std::mt19937 random(seed);
    bool lost = false;
    for (Observation& observation : scene.observations) {
      auto* event = std::get_if<KernelEvent>(&observation);
      if (event == nullptr || event->at < at(0) || random() % 4 != 0) continue;
      *event = {event->at, event->podUid, EventKind::Lost, event->container};
      lost = true;
    }
    const PodTeardown::Status status = scene.record().status;
    const auto sum = [](const auto& items, auto member) {
      return std::accumulate(items.begin(), items.end(), int64_t{0},
                             [&](int64_t total, const auto& item) { return total + item.*member; });
    };
    RC_ASSERT(std::ranges::all_of(status.phases, [](const Phase& phase) { return phase.durationMs >= 0; }));
    RC_ASSERT(sum(status.phases, &Phase::durationMs) == status.durationMs);
    RC_ASSERT(sum(status.causes, &Cause::costMs) <= status.durationMs);
    RC_ASSERT((status.evidence == Evidence::Kernel) == !lost);
  }));
}

// Holds the times at which the agent would write the record and inspect the pod.
struct Work {
  std::vector<int64_t> writes;
  std::vector<int64_t> inspections;
};

// Feeds a scene's observations to a Tracker in time order, as the agent would.
Work workFor(Scene scene, const diagnosis::Thresholds& thresholds = {}) {
  std::ranges::stable_sort(scene.observations, {}, timeOf);
  diagnosis::Tracker tracker(thresholds);
  Work work;
  auto next = scene.observations.begin();
  for (int64_t millis = 0; next != scene.observations.end(); ++millis) {
    while (next != scene.observations.end() && timeOf(*next) <= at(millis)) tracker.observe(*next++);
    for (const std::string& uid : tracker.due(at(millis))) {
      const diagnosis::Review review = tracker.review(uid, at(millis));
      if (review.record) work.writes.push_back(millis);
      if (!review.inspect) continue;
      work.inspections.push_back(millis);
      tracker.observe(Inspection{at(millis), uid});
    }
  }
  EXPECT_EQ(tracker.timeline("uid"), nullptr);
  EXPECT_FALSE(tracker.nextDue());
  return work;
}

TEST(Tracker, AHealthyTeardownIsOneWrite) {
  EXPECT_EQ(workFor(healthyScene()).writes, std::vector<int64_t>{830});
}

TEST(Tracker, AGracefulStopIsOneWriteUnlessItLastsLong) {
  const auto writesFor = [](int64_t sleepSeconds, int64_t shutdownMs) {
    Scene scene;
    scene.pod.graceSeconds = 90;
    scene.pod.containers[0].preStop = {HookKind::Sleep, sleepSeconds};
    return workFor(stopping(scene, 1000 * sleepSeconds + 25, 1000 * sleepSeconds + shutdownMs)).writes;
  };
  // The sandbox outlives the container by 800 ms, which counts towards the three seconds.
  EXPECT_EQ(writesFor(5, 2000), std::vector<int64_t>{7800});
  EXPECT_EQ(writesFor(5, 9000).at(0), 8000);
  EXPECT_EQ(writesFor(60, 100).at(0), 13'000);
}

TEST(Diagnose, TheApiAloneDoesNotCallASleepLate) {
  Scene scene;
  scene.pod.containers[0].preStop = {HookKind::Sleep, 10};
  const auto causesAfter = [&](Duration elapsed) {
    return diagnosis::diagnoseFromApi({.first = scene.pod, .last = scene.pod, .elapsed = elapsed})
        .status.causes;
  };
  EXPECT_TRUE(causesAfter(14s).empty());
  EXPECT_EQ(causesAfter(15s).at(0).code, Code::Unexplained);
}

TEST(Tracker, AnIgnoredSignalIsWrittenWithinTwoSecondsAndThenOnlyForNews) {
  const auto writes = workFor(deafScene()).writes;
  EXPECT_LT(writes.at(0), 2000);
  EXPECT_GE(writes.at(1), 30'025);
}

TEST(Tracker, APodOfWhichOnlyTheObjectIsLeftIsWrittenOnTimeAndInspectedOnce) {
  Scene scene = healthyScene();
  std::get<PodSeen>(scene.observations.back()).at = at(60'000);
  const Work work = workFor(scene);
  // Its quota can be released 1 s after its processes exit. It is overdue 5 s after its cgroup is removed.
  EXPECT_EQ(work.writes, (std::vector<int64_t>{1250, 6001, 60'000}));
  EXPECT_EQ(work.inspections, std::vector<int64_t>{6000});
  EXPECT_EQ(workFor(scene, {.exit = 0s}).writes, (std::vector<int64_t>{6001, 60'000}));
}

TEST(Tracker, AReadThatAnEventOvertookIsAskedForAgain) {
  Scene scene;
  scene.deleted();
  diagnosis::Tracker tracker({});
  for (const Observation& observation : scene.observations) tracker.observe(observation);
  tracker.beginRead("uid");
  tracker.observe(scene.event(11, EventKind::Emptied));
  tracker.observe(Occupancy{at(10), "uid", true, true});
  EXPECT_TRUE(tracker.wantsOccupancy("uid", at(12)));
  tracker.beginRead("uid");
  tracker.observe(Occupancy{at(12), "uid", true, false});
  EXPECT_FALSE(tracker.wantsOccupancy("uid", at(13)));
}

TEST(TeardownStatus, TheTimeSinceAnOpenRecordsWriteGoesToTheCauseThatWasGoingOn) {
  Scene scene = deafScene();
  auto& last = std::get<PodSeen>(scene.observations.back());
  last.gone = false;
  last.pod.meta.finalizers = {"example.com/hold"};
  TeardownStatus status = scene.record(36'000).status;
  ASSERT_EQ(status.causes.at(0).code, Code::SignalIgnored);
  diagnosis::extendBy(status, 60'000);
  EXPECT_EQ(status.causes.at(0).code, Code::Finalizer);
  EXPECT_EQ(status.causes.at(1).costMs, 30'000);
  EXPECT_EQ(phasesOf(status), phasesOf(scene.record(96'000).status));
}

TEST(Tracker, ATeardownWhosePodWasNeverSeenIsACountedDrop) {
  diagnosis::Tracker tracker({});
  for (const Observation& observation : healthyScene().observations) {
    if (std::holds_alternative<KernelEvent>(observation)) tracker.observe(observation);
  }
  EXPECT_EQ(tracker.expire(at(1000)), 0);
  EXPECT_EQ(tracker.expire(at(3'600'000)), 1);
}

TEST(Timeline, IsBoundedAndSaysSo) {
  diagnosis::Timeline timeline;
  for (int i = 0; i < 3000; ++i)
    timeline.add(KernelEvent{.at = at(i), .kind = EventKind::Exec, .container = "app", .role = Role::Entry});
  EXPECT_EQ(timeline.events.size(), diagnosis::kMaxEvents);
  EXPECT_TRUE(timeline.has(EventKind::Lost));
}

}  // namespace
}  // namespace ebb::testing
