// Tests which component is blamed when the platform, and not the workload, delays a stop.
#include <gmock/gmock.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

using ::testing::HasSubstr;

// Adds an inspection for each second in [fromMs, toMs]. All daemons work, unless `change` says otherwise.
void inspectEverySecond(Scene& scene, int64_t fromMs, int64_t toMs, const auto& change) {
  for (int64_t millis = fromMs; millis <= toMs; millis += 1000) {
    Inspection inspection{.at = at(millis),
                          .podUid = "uid",
                          .daemons = {{Component::Runtime, {1, "containerd"}},
                                      {Component::Shim, {2, "containerd-shim"}},
                                      {Component::Kubelet, {3, "kubelet"}}}};
    change(inspection);
    scene.observations.emplace_back(inspection);
  }
}

Daemon& daemonOf(Inspection& inspection, Component component) {
  return *std::ranges::find(inspection.daemons, component, &Daemon::component);
}

std::string blame(const PodTeardown& record) {
  std::vector<std::string> all;
  all.reserve(record.status.causes.size());
  for (const Cause& cause : record.status.causes)
    all.push_back(fmt::format("{} {}", nameOf(cause.code), cause.culprit));
  return join(all, ", ");
}

Scene pendingScene() {
  Scene scene;
  scene.observations.clear();
  scene.pod.phase = PodPhase::Pending;
  scene.pod.containers = {{.name = "app", .image = "shop/web:1"}};
  scene.event(-2000, EventKind::Created);
  return scene;
}

TEST(Components, AStoppedOrMissingDaemonIsNamedInEveryPhase) {
  for (const auto& [component, state, expected] :
       {std::tuple(Component::Shim, DaemonState::Stopped, "RuntimeStalled containerd-shim"),
        std::tuple(Component::Runtime, DaemonState::Stopped, "RuntimeStalled containerd"),
        std::tuple(Component::Kubelet, DaemonState::Missing, "KubeletLate kubelet")}) {
    for (const bool exited : {false, true}) {
      Scene scene;
      scene.deleted();
      if (exited) {
        scene.signal(25, Fate::Handled);
        scene.exits(30);
      }
      inspectEverySecond(scene, 3000, 9000, [&, which = component, to = state](Inspection& inspection) {
        daemonOf(inspection, which).state = to;
      });
      EXPECT_EQ(blame(scene.record(9500)), expected) << exited;
    }
  }
}

TEST(Components, ASlowUnmountIsTheShimsAndNotTheNetworks) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  inspectEverySecond(scene, 5100, 9000,
                     [](Inspection& inspection) { daemonOf(inspection, Component::Shim).blockedTids = {7}; });
  scene.windsDown(9500);
  EXPECT_EQ(blame(scene.record()), "RuntimeStalled containerd-shim");
}

TEST(Components, NoneIsBlamedWhileAnotherCannotBeSeen) {
  Scene scene;
  scene.deleted();
  inspectEverySecond(scene, 3000, 9000,
                     [](Inspection& inspection) { inspection.daemons = {inspection.daemons.back()}; });
  EXPECT_EQ(blame(scene.record(9500)), "Unexplained Notice");
}

TEST(Components, ASlowAddIsTheNetworksAndAContainerMayStillStart) {
  Scene scene = pendingScene();
  scene.deleted();
  scene.observations.emplace_back(Occupancy{at(2), "uid", true, false});
  inspectEverySecond(scene, 3000, 7000, [](Inspection& inspection) {
    inspection.networkSetup = {9, "bridge"};
  });
  const PodTeardown record = scene.record(7500);
  EXPECT_EQ(blame(record), "SlowNetwork bridge");
  EXPECT_EQ(record.status.processesAlive, false);
  EXPECT_EQ(record.status.mayStart, true);
  EXPECT_FALSE(record.status.safeToForce());
}

TEST(Components, ASlowPullNamesTheImage) {
  Scene scene = pendingScene();
  scene.event(-1500, EventKind::Created, "sandbox");
  scene.event(-1499, EventKind::Populated, "sandbox");
  scene.deleted();
  inspectEverySecond(scene, 3000, 7000, [](Inspection& /*healthy*/) {});
  EXPECT_EQ(blame(scene.record(7500)), "SlowStart shop/web:1");
}

TEST(Components, AnOrdinaryStartAfterASlowAddIsNoSlowPull) {
  Scene scene = pendingScene();
  scene.deleted();
  inspectEverySecond(scene, 3000, 7000, [](Inspection& inspection) {
    inspection.networkSetup = {9, "bridge"};
  });
  inspectEverySecond(scene, 7100, 9100, [](Inspection& /*healthy*/) {});
  scene.event(7100, EventKind::Created, "sandbox");
  scene.event(7101, EventKind::Populated, "sandbox");
  const PodTeardown::Status status = scene.record(9500).status;
  EXPECT_TRUE(status.hasCause(Code::SlowNetwork));
  EXPECT_FALSE(status.hasCause(Code::SlowStart));
}

TEST(Components, ARuntimeWithoutASandboxProcessIsBlamedUntilItsFirstDel) {
  Scene scene;
  std::erase_if(scene.observations,
                [](const Observation& each) { return std::get<KernelEvent>(each).container == "sandbox"; });
  scene.pod.runtime = "cri-o";
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  inspectEverySecond(scene, 5100, 9000, [](Inspection& inspection) {
    inspection.daemons.erase(inspection.daemons.begin() + 1);
  });
  EXPECT_EQ(blame(scene.record(9500)), "RuntimeStalled ");
}

// The containers and the sandbox have stopped, and the one DEL has ended with that status.
Scene sceneAfterDel(uint32_t status, bool claimsDevices) {
  Scene scene;
  scene.pod.claimsDevices = claimsDevices;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  scene.killed(100, "sandbox");
  scene.event(120, EventKind::PluginStart).process = {7, "bridge"};
  KernelEvent& exit = scene.event(160, EventKind::PluginExit);
  exit.process = {7, "bridge"};
  exit.exitStatus = status;
  scene.observations.emplace_back(Occupancy{at(170), "uid", true, false});
  return scene;
}

TEST(Components, AFailedDelThatTheRuntimeForgaveIsNotBlamedForAStuckVolume) {
  Scene scene = sceneAfterDel(256, /*claimsDevices=*/false);
  scene.pod.phase = PodPhase::Succeeded;
  scene.pod.containers[0].running = false;
  scene.view(700);
  inspectEverySecond(scene, 6000, 20'000, [](Inspection& inspection) {
    inspection.mounts = {{"data", "volumes/data"}};
  });
  EXPECT_EQ(blame(scene.record(20'500)), "VolumeStuck data");
}

TEST(Components, APodWithDevicesThatStaysRunningWaitsForItsDriver) {
  for (const bool claimsDevices : {false, true}) {
    Scene scene = sceneAfterDel(0, claimsDevices);
    inspectEverySecond(scene, 6000, 20'000, [](Inspection& inspection) {
      inspection.daemons.erase(inspection.daemons.begin() + 1);
    });
    EXPECT_EQ(blame(scene.record(20'500)), claimsDevices ? "DeviceUnprepareStuck " : "KubeletLate ");
  }
}

TEST(Components, ABusyImageVolumeIsNotTheKubelets) {
  Scene scene = sceneAfterDel(0, /*claimsDevices=*/false);
  for (Observation& each : scene.observations) {
    if (auto* view = std::get_if<PodSeen>(&each)) view->pod.imageVolume = "model";
  }
  inspectEverySecond(scene, 6000, 20'000, [](Inspection& /*healthy*/) {});
  EXPECT_EQ(blame(scene.record(20'500)), "VolumeStuck model");
}

TEST(Components, CriOsMonitorInThePodsCgroupHidesNoStuckVolume) {
  Scene scene = sceneAfterDel(0, /*claimsDevices=*/false);
  inspectEverySecond(scene, 6000, 20'000, [](Inspection& inspection) {
    inspection.strangers = {{8, "conmonrs"}};
    inspection.mounts = {{"data", "volumes/data", Process{9, "tail"}}};
  });
  EXPECT_EQ(blame(scene.record(20'500)), "VolumeStuck data");
}

TEST(Components, AnInspectionThatSkippedTheMountsMakesNoForceSafe) {
  Scene scene = sceneAfterDel(0, /*claimsDevices=*/false);
  Thread exiting{.container = "sandbox", .state = ThreadState::Sleeping, .exiting = true};
  inspectEverySecond(scene, 6000, 9000, [&](Inspection& inspection) { inspection.threads = {exiting}; });
  EXPECT_FALSE(scene.record(9500).status.safeToForce());
  inspectEverySecond(scene, 10'000, 10'000, [](Inspection& /*empty*/) {});
  EXPECT_TRUE(scene.record(10'500).status.safeToForce());
}

TEST(Components, PhasesThatAreEachUnderTheirThresholdAddUp) {
  const auto slowBy = [](int64_t millis) {
    Scene scene;
    scene.deleted();
    scene.signal(millis, Fate::Handled);
    scene.exits(millis + 5);
    scene.windsDown(2 * millis);
    return scene;
  };
  EXPECT_EQ(slowBy(3000).causes(), "");
  EXPECT_EQ(slowBy(4000).causes(), "Unexplained 4066, Unexplained 4000");

  // The agent looks when the sum is overdue, so it can name the last of them.
  Scene open;
  open.deleted();
  open.signal(4000, Fate::Handled);
  open.exits(4005);
  EXPECT_EQ(diagnosis::diagnose(open.timeline(), at(5000), {}).value().overdueAt, at(7006));
}

TEST(Components, RuncsOwnHelperIsNoHook) {
  Scene scene;
  scene.pod.containers[0].preStop = {.kind = HookKind::Exec, .fingerprint = 7};
  scene.deleted();
  KernelEvent& helper = scene.event(20, EventKind::Exec, "app");
  helper.process = {50, "runc"};
  helper.role = Role::Entry;
  scene.signal(60, Fate::Handled);
  scene.exits(65);
  scene.windsDown(65);
  EXPECT_EQ(scene.harms(), "HookFailed 1 in app");
}

// The pod was deleted 20 s before the agent started. Its main process has a handler.
Cause causeFoundLate(const std::function<void(Pod&, Inspection&)>& change) {
  Scene scene;
  scene.observations.clear();
  for (const char* cgroup : {"", "sandbox", "app"}) {
    scene.event(-10, EventKind::Found, cgroup);
    scene.event(-10, EventKind::Populated, cgroup);
  }
  scene.pod.meta.deletionAt = WallTime(24h + 10s);
  scene.pod.meta.deletionGraceSeconds = 30;
  inspectEverySecond(scene, 100, 1100, [&](Inspection& inspection) {
    inspection.threads = {{.container = "app",
                           .process = {100, "server"},
                           .tid = 100,
                           .role = Role::Init,
                           .state = ThreadState::Sleeping,
                           .caught = 1U << (SIGTERM - 1U)}};
    change(scene.pod, inspection);
  });
  scene.view(0).late = true;
  scene.observations.emplace_back(Occupancy{at(1), "uid", true, true});
  const PodTeardown::Status status = scene.record(1500).status;
  EXPECT_GE(status.durationMs, 21'500);
  EXPECT_THAT(status.causes.at(0).detail, ::testing::Not(HasSubstr("received")));
  return status.causes.at(0);
}

TEST(LateStart, TheChildrenOfAPluginThatAlreadyRanDoNotEndItsDel) {
  for (const int64_t firstChildMs : {-5, 400}) {
    Scene scene;
    scene.observations.clear();
    scene.event(-10, EventKind::Found);
    scene.pod.meta.deletionAt = WallTime(24h + 10s);
    scene.pod.meta.deletionGraceSeconds = 30;
    scene.view(0).late = true;
    scene.observations.emplace_back(Occupancy{at(1), "uid", true, false});
    for (int64_t millis = firstChildMs; millis < 6000; millis += 1000) {
      scene.event(millis, EventKind::PluginStart).process = {8, "sleep"};
      scene.event(millis + 100, EventKind::PluginExit).process = {8, "sleep"};
    }
    inspectEverySecond(scene, 2, 6002, [](Inspection& look) { look.networkTeardown = {7, "calico"}; });
    const PodTeardown record = scene.record(6500);
    EXPECT_EQ(blame(record), "SlowNetwork calico") << firstChildMs;
    EXPECT_EQ(phasesOf(record.status), "Network 26500") << firstChildMs;
  }
}

TEST(LateStart, ASignalIsInferredOnlyIfNothingSpeaksAgainstIt) {
  using Change = std::function<void(Pod&, Inspection&)>;
  for (const auto& [expected, change] : std::vector<std::pair<Code, Change>>{
           {Code::SlowShutdown, [](Pod&, Inspection&) {}},
           {Code::SignalIgnored, [](Pod&, Inspection& look) { look.threads[0].caught = 0; }},
           {Code::KubeletLate,
            [](Pod&, Inspection& look) { daemonOf(look, Component::Kubelet).state = DaemonState::Stopped; }},
           {Code::RuntimeStalled,
            [](Pod&, Inspection& look) { daemonOf(look, Component::Shim).state = DaemonState::Stopped; }},
           {Code::SlowHook, [](Pod& pod, Inspection&) { pod.containers[0].preStop = {HookKind::Sleep, 25}; }},
           {Code::Unexplained,
            [](Pod& pod, Inspection&) { pod.containers[0].preStop = {HookKind::HttpGet}; }},
           {Code::Unexplained, [](Pod&, Inspection& look) { look.daemons.pop_back(); }},
           {Code::Unexplained, [](Pod& pod, Inspection&) { pod.meta.deletionAt = WallTime(24h - 60s); }},
           {Code::Unexplained, [](Pod&, Inspection& look) {
              look.threads[0].role = Role::Entry;
              look.threads[0].caught = 0;
            }}}) {
    EXPECT_EQ(nameOf(causeFoundLate(change).code), nameOf(expected));
  }
}

TEST(Components, OnlyTheRuntimeSendsTheStopSignal) {
  for (const uint32_t number : std::to_array<uint32_t>({SIGHUP, SIGUSR1, SIGWINCH, SIGTERM})) {
    for (const int64_t millis : {-1500, 1000}) {
      Scene scene;
      scene.pod.containers[0].preStop = {.kind = HookKind::Sleep, .sleepSeconds = 4};
      scene.deleted();
      scene.signal(millis, Fate::Handled, number).sender = {50, "logrotate"};
      scene.signal(4000, Fate::Handled).sender = {51, "runc"};
      scene.exits(4005);
      scene.windsDown(4005);
      EXPECT_EQ(scene.causes(), "SlowHook 4000") << number << " at " << millis;
      EXPECT_EQ(scene.record().status.containers.at(0).signalMs, 4000);
    }
  }
}

TEST(Components, AVolumeNamesItsPresentHolderAndMakesForceUnsafe) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  scene.killed(100, "sandbox");
  scene.observations.emplace_back(Occupancy{at(110), "uid", true, false});
  inspectEverySecond(scene, 6000, 20'000, [](Inspection& inspection) {
    inspection.mounts = {
        {"data", "volumes/data", Process{9, inspection.at < at(12'000) ? "first" : "second"}}};
  });
  const PodTeardown::Status status = scene.record(20'500).status;
  EXPECT_THAT(status.causes.at(0).detail, HasSubstr("held by second"));
  EXPECT_TRUE(status.stoppedForGood());
  EXPECT_FALSE(status.safeToForce());
}

// gVisor runs everything in the pod's own cgroup or in the sandbox's, and passes signals on inside itself.
TEST(SandboxedRuntime, TheTimeUntilItsProcessesEndIsUnexplained) {
  for (const std::string holder : {"", "sandbox"}) {
    testing::Scene scene;
    scene.pod.runtimeClass = "gvisor";
    std::erase_if(scene.observations, [&](const Observation& observation) {
      const auto& event = std::get<KernelEvent>(observation);
      return event.kind == EventKind::Populated && !event.container.empty() && event.container != holder;
    });
    scene.deleted();
    scene.observations.emplace_back(Inspection{.at = testing::at(6000), .podUid = "uid"});
    scene.windsDown(7000);
    EXPECT_EQ(scene.causes(), "Unexplained 7070") << holder;
    EXPECT_EQ(scene.record().status.phases.front().name, PhaseName::Shutdown);
  }
}

}  // namespace
}  // namespace ebb::testing
