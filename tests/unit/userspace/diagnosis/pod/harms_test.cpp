// Tests the harms to processes, on the stop that has each and on clean ones that look like it.
#include <gtest/gtest.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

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
  EXPECT_EQ(onlyHarmOf(crashed).detail, "server (pid 100) died of SIGSEGV during the stop.");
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
  EXPECT_EQ(after([](Traffic& traffic) { traffic.lostPorts = true; }), "Connections");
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
