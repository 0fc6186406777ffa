// Tests each detector of a harm, on the stop that has it and on clean ones that look like it.
#include <gtest/gtest.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

// The server gets SIGTERM at `signalMs` and exits at `exitMs`. Its network is gone 160 ms later.
Scene stopping(Scene scene = Scene(), int64_t signalMs = 25, int64_t exitMs = 900, uint32_t status = 0) {
  scene.deleted();
  scene.signal(signalMs, Fate::Handled);
  scene.exits(exitMs, status);
  scene.windsDown(exitMs);
  return scene;
}

Harm onlyHarmOf(const Scene& scene) {
  const auto harms = scene.record().status.harms;
  EXPECT_EQ(harms.size(), 1);
  return harms.at(0);
}

TEST(ConnectionHarms, AListenerThatClosedWithoutClientsIsNone) {
  Scene scene = stopping();
  scene.counted(800).ports = {{.number = 8080, .closedAt = at(30), .closedBy = "app"}};
  EXPECT_EQ(scene.harms(), "");
  EXPECT_TRUE(scene.record().status.notWatched.empty());
}

TEST(ConnectionHarms, RefusalsAreCountedForEachPortAndSetTheSleep) {
  Scene scene = stopping(Scene(), 25, 4000);
  Traffic& traffic = scene.counted(3900);
  traffic.arrivals = 12;
  traffic.lastArrivalAt = at(2400);
  traffic.ports = {{.number = 80, .refused = 5}, {.number = 9090}, {.number = 443, .refused = 7}};
  traffic.callers = {{"10.0.0.1", 80, 1}, {"10.0.0.2", 443, 7}, {"10.0.0.3", 80, 4}};
  const Harm harm = scene.record().status.harms.at(0);
  EXPECT_EQ(scene.harms(), "ConnectionsRefused 5 in app, ConnectionsRefused 7 in app");
  EXPECT_EQ(harm.basis, Basis::Observed);
  EXPECT_EQ(harm.port, 80);
  EXPECT_EQ(harm.callers, (std::vector<Caller>{{"10.0.0.3", 4}, {"10.0.0.1", 1}}));
  EXPECT_EQ(harm.remedy.value().seconds, 4);
  EXPECT_EQ(harm.detail, "5 on port 80; the last came 2.4s after the deletion.");
  EXPECT_EQ(
      harm.fix,
      "Keep serving until traffic stops: add a preStop sleep of at least 4s, then finish open requests.");
}

TEST(ConnectionHarms, ClientsThatCameUntilTheNetworkWentGiveOnlyALowerBound) {
  Scene scene = stopping();
  Traffic& traffic = scene.counted(890);
  traffic.lastArrivalAt = at(880);
  traffic.ports = {{.number = 80, .refused = 2}};
  const PodTeardown::Status status = scene.record().status;
  EXPECT_EQ(status.harms.at(0).facts.reason, Reason::StillArriving);
  EXPECT_EQ(status.harms.at(0).remedy.value().seconds, 5);
  EXPECT_TRUE(status.traffic.value().atLeast);
  EXPECT_EQ(status.notWatched.at(0).what, Unwatched::LateClients);
}

TEST(ConnectionHarms, TheSleepToAddIsLongerThanTheOneThatDidNotHelp) {
  Scene sleepy;
  sleepy.pod.containers[0].preStop = {HookKind::Sleep, 8};
  Scene scene = stopping(sleepy, 8025, 8100);
  scene.counted(8090).ports = {{.number = 80, .reset = 1}};
  EXPECT_EQ(scene.harms(), "ConnectionsReset 1 in app");
  EXPECT_EQ(onlyHarmOf(scene).detail, "1 connection on port 80 had not been accepted or had unread data.");
  EXPECT_EQ(onlyHarmOf(scene).remedy.value().seconds, 9);
}

TEST(ConnectionHarms, RefusalsAreEstimatedOnlyForABusyListenerThatClosedAtOnce) {
  const auto harmsWith = [](int64_t perMinute, int64_t closedMs) {
    Scene scene = stopping(Scene(), 25, 2000);
    Traffic& traffic = scene.counted(1900);
    traffic.acceptedPerMinute = perMinute;
    traffic.ports = {{.number = 80, .closedAt = at(closedMs)}};
    return scene.harms();
  };
  EXPECT_EQ(harmsWith(1200, 100), "ConnectionsRefused 18 in app");
  EXPECT_EQ(harmsWith(180, 100), "");
  EXPECT_EQ(harmsWith(1200, 1500), "");
}

// The proxy closes port 15001 at once, and `app` goes on until 900 ms.
Scene withProxy(const PortTraffic& port, bool appIsSidecar = false) {
  Scene scene;
  scene.addContainer("proxy");
  scene.pod.containers[0].sidecar = appIsSidecar;
  scene.signal(26, Fate::Handled, SIGTERM, "proxy");
  scene.exits(40, 0, "proxy");
  scene.counted(800).ports = {port};
  return stopping(scene);
}

TEST(ConnectionHarms, ACutRequestBelongsToTheContainerThatListened) {
  const Scene scene = withProxy({.number = 15001, .closedAt = at(30), .closedBy = "proxy", .cut = 3});
  EXPECT_EQ(scene.harms(), "RequestsCut 3 in proxy");
  EXPECT_EQ(onlyHarmOf(scene).basis, Basis::Inferred);
  EXPECT_EQ(onlyHarmOf(scene).detail, "3 connections on port 15001 were closed with a request unanswered.");
}

TEST(ConnectionHarms, ASidecarThatStoppedFirst) {
  PortTraffic port{
      .number = 15001, .closedAt = at(30), .closedBy = "proxy", .caller = "app", .refusedWithin = 4};
  EXPECT_EQ(withProxy(port).harms(), "SidecarStoppedFirst 4 in proxy");
  EXPECT_EQ(onlyHarmOf(withProxy(port)).basis, Basis::Observed);
  EXPECT_EQ(onlyHarmOf(withProxy(port)).detail,
            "Container proxy had closed port 15001, so 4 calls of container app failed.");
  EXPECT_EQ(withProxy(port, /*appIsSidecar=*/true).harms(), "");
  port.caller = "proxy";
  EXPECT_EQ(withProxy(port).harms(), "");
  port.caller = "";
  EXPECT_EQ(onlyHarmOf(withProxy(port)).basis, Basis::Inferred);
}

// The preStop command runs from 10 ms, and ends with that status of wait(2).
Scene withHook(std::optional<uint32_t> status, int64_t endMs = 20) {
  Scene scene;
  scene.pod.containers[0].preStop = {.kind = HookKind::Exec, .fingerprint = 77};
  if (!status) return stopping(scene);
  for (const auto& [millis, kind] : {std::pair(10L, EventKind::Exec), std::pair(endMs, EventKind::Exit)}) {
    KernelEvent& event = scene.event(millis, kind, "app");
    event.process = {200, "sh"};
    event.role = Role::Entry;
    event.fingerprint = 77;
    event.exitStatus = status;
  }
  return stopping(scene);
}

TEST(ProcessHarms, AHookThatFailedOrNeverStarted) {
  EXPECT_EQ(withHook(0).harms(), "");
  EXPECT_EQ(withHook(3 << 8).harms(), "HookFailed 1 in app");
  EXPECT_EQ(onlyHarmOf(withHook(3 << 8)).detail, "The preStop command exited with status 3.");
  EXPECT_EQ(withHook(SIGKILL, /*endMs=*/890).harms(), "");

  Scene missing = withHook(std::nullopt);
  EXPECT_EQ(onlyHarmOf(missing).facts.reason, Reason::HookNotStarted);
  missing.event(5, EventKind::Lost);
  EXPECT_EQ(missing.harms(), "");
}

TEST(ProcessHarms, AHookThatAStarvedRuntimeDidNotStartInTimeIsSlowAndNotMissing) {
  Scene scene;
  scene.pod.graceSeconds = 8;
  scene.pod.containers[0].preStop = {.kind = HookKind::Exec, .fingerprint = 77};
  scene.deleted();
  scene.signal(8100, Fate::Handled);
  scene.killed(10'100);
  scene.windsDown(10'100);
  EXPECT_EQ(scene.harms(), "");
  EXPECT_EQ(scene.causes(), "SlowHook 8000, KilledAtDeadline 2000");
  EXPECT_EQ(scene.record().status.causes.at(0).facts.reason, Reason::HookStartedLate);
}

TEST(ProcessHarms, AnHttpHookThatWasRefused) {
  const auto refusedAt = [](uint32_t port, int64_t millis) {
    Scene scene;
    scene.pod.containers[0].preStop = {.kind = HookKind::HttpGet, .port = 8081};
    Traffic& traffic = scene.counted(800);
    traffic.kubeletRefusedPort = port;
    traffic.kubeletRefusedAt = at(millis);
    return stopping(scene);
  };
  EXPECT_EQ(onlyHarmOf(refusedAt(8081, 10)).detail,
            "The preStop request was refused, because nothing listens on port 8081.");
  // These two are probes.
  EXPECT_EQ(refusedAt(8080, 10).harms(), "");
  EXPECT_EQ(refusedAt(8081, 500).harms(), "");
}

void childDies(Scene& scene, int64_t millis, uint32_t pid, uint32_t status) {
  KernelEvent& exit = scene.event(millis, EventKind::Exit, "app");
  exit.process = {pid, "worker"};
  exit.role = Role::Descendant;
  exit.exitStatus = status;
}

TEST(ProcessHarms, ACrashIsAFaultAndNotAnExitCodeOrTheStopSignal) {
  const Scene crashed = stopping(Scene(), 25, 900, SIGSEGV);
  EXPECT_EQ(crashed.harms(), "CrashedOnShutdown 1 in app");
  EXPECT_EQ(onlyHarmOf(crashed).detail, "server (pid 100) died of SIGSEGV after the stop signal.");
  EXPECT_EQ(stopping(Scene(), 25, 900, 1 << 8).harms(), "");
  EXPECT_EQ(stopping(Scene(), 25, 900, SIGTERM).harms(), "");

  Scene ofChild = stopping();
  childDies(ofChild, 300, 101, SIGABRT);
  EXPECT_EQ(onlyHarmOf(ofChild).facts.process.value().comm, "worker");
}

TEST(ProcessHarms, ChildrenThatDiedWithTheirParentOrByItsTimeOut) {
  Scene orphaned = stopping();
  childDies(orphaned, 901, 101, SIGKILL);
  childDies(orphaned, 902, 102, SIGKILL);
  EXPECT_EQ(orphaned.harms(), "ChildrenKilled 2 in app");
  EXPECT_EQ(onlyHarmOf(orphaned).remedy.value().kind, RemedyKind::ExecServer);
  EXPECT_EQ(
      onlyHarmOf(orphaned).detail,
      "SIGKILL ended worker (pid 101) and 1 more before it got the stop signal, because server (pid 100) "
      "exited first.");

  Scene supervised = stopping();
  childDies(supervised, 525, 101, SIGKILL);
  EXPECT_EQ(onlyHarmOf(supervised).remedy.value().kind, RemedyKind::RaiseWorkerTimeout);
  EXPECT_EQ(onlyHarmOf(supervised).facts.durationMs, 500);

  Scene atDeadline = deafScene();
  childDies(atDeadline, 30'030, 101, SIGKILL);
  EXPECT_EQ(atDeadline.harms(), "");
}

std::string notWatchedIn(const Scene& scene) {
  std::vector<std::string> kinds;
  for (const NotWatched& entry : scene.record().status.notWatched) kinds.push_back(nameOf(entry.what));
  return join(kinds, " ");
}

TEST(NotWatched, ConnectionsThatWereNotAllCountedAreNotNone) {
  EXPECT_EQ(notWatchedIn(stopping()), "Connections");
  const auto after = [](const auto& change) {
    Scene scene = stopping(Scene(), 15'000, 15'100);
    change(scene.counted(15'050));
    return notWatchedIn(scene);
  };
  EXPECT_EQ(after([](Traffic& /*unchanged*/) {}), "");
  EXPECT_EQ(after([](Traffic& traffic) { traffic.seesRefusals = false; }), "Connections");
  EXPECT_EQ(after([](Traffic& traffic) { traffic.since = at(15'000); }), "Connections");
  EXPECT_EQ(after([](Traffic& traffic) { traffic.ports.resize(8); }), "Connections");

  Scene onNode;
  onNode.pod.hostNetwork = true;
  onNode.counted(800).ports = {{.number = 22, .refused = 9}};
  EXPECT_EQ(notWatchedIn(stopping(onNode)), "Connections");
  EXPECT_EQ(stopping(onNode).harms(), "");
}

TEST(NotWatched, ProcessesMountsAndTheStart) {
  Scene watched;
  watched.counted(800);
  Scene lossy = stopping(watched);
  lossy.event(100, EventKind::Lost);
  EXPECT_EQ(notWatchedIn(lossy), "Processes");

  Scene noMounts = stopping(watched);
  noMounts.observations.emplace_back(Inspection{.at = at(500), .podUid = "uid", .mountsUnknown = true});
  EXPECT_EQ(notWatchedIn(noMounts), "Mounts");

  // The signal came ten seconds before the agent heard of the deletion.
  EXPECT_EQ(notWatchedIn(stopping(watched, -10'000)), "Start Connections");
}

}  // namespace
}  // namespace ebb::testing
