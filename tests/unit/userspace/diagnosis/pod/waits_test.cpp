// Tests each detector of a wait, and the evidence that looks like a wait and is none, or that fits two.
// tests/cluster/test_waits.py has the same on real programs.
#include "diagnosis/pod/waits.h"

#include <gtest/gtest.h>

#include "diagnosis/findings/findings.h"
#include "diagnosis/open_record.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

Thread loopWith(std::vector<Sockets> sockets, bool timed = false) {
  return {.process = {100, "node"},
          .tid = 100,
          .state = ThreadState::Sleeping,
          .call = {CallKind::Poll, timed},
          .resources = ProcessResources{.sockets = std::move(sockets)}};
}

Thread helperChild(int64_t createdMs) {
  return {.process = {101, "helper"}, .parent = {100, "node"}, .tid = 101, .createdAt = at(createdMs)};
}

diagnosis::WaitQuery liveQuery() {
  return {.pid = 100, .since = at(0), .signalled = std::set<uint32_t>(), .open = true};
}

std::string waitIn(const std::vector<Thread>& threads, const diagnosis::WaitQuery& query = liveQuery()) {
  const std::vector<Inspection> two{{.at = at(1000), .threads = threads},
                                    {.at = at(2000), .threads = threads}};
  const auto wait = diagnosis::mainWait(two, query);
  return wait ? nameOf(wait->kind) : "none";
}

const Sockets kListener{SocketKind::Listening, 1, 8080};
const Sockets kClients{SocketKind::Inbound, 3, 8080};
const Sockets kQuery{SocketKind::Unanswered, 1, 5432, "10.0.0.9"};

// The main process handles SIGTERM and goes on running. `change` sets its state at each second.
Scene slowScene(const Thread& main, const std::function<void(Inspection&, int64_t second)>& change = {}) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  for (int64_t second = 1; second <= 3; ++second) {
    Inspection inspection{.at = at(second * 1000), .podUid = "uid", .threads = {main}};
    inspection.threads[0].container = "app";
    if (change) change(inspection, second);
    scene.observations.emplace_back(std::move(inspection));
  }
  return scene;
}

// By then, the shutdown has used over half of its grace period, and so needs a remedy.
void expectWait(const Scene& scene, WaitKind kind, RemedyKind remedy, const std::string& detail) {
  const Cause cause = scene.record(16'000).status.causes.at(0);
  ASSERT_TRUE(cause.waitingOn) << detail;
  EXPECT_EQ(cause.waitingOn->kind, kind) << detail;
  EXPECT_EQ(cause.remedy.value().kind, remedy) << detail;
  EXPECT_EQ(cause.waitingOn->detail, detail);
}

Thread calling(Call call) {
  Thread thread = loopWith({});
  thread.call = std::move(call);
  return thread;
}

TEST(Waits, Connections) {
  Scene idle = slowScene(loopWith({{SocketKind::Inbound, 3, 8080, "", at(-4000)}}));
  idle.counted(500).ports = {{.number = 8080, .closedAt = at(40)}};
  expectWait(
      idle, WaitKind::Connections, RemedyKind::CloseConnections,
      "node (pid 100) closed its listener at 40ms and waits for 3 connections on port 8080, idle for 7.0s.");
}

TEST(Waits, RequestsAreNoIdleConnections) {
  Sockets busy{SocketKind::Inbound, 3, 8080, "", at(-900)};
  busy.unanswered = 2;
  expectWait(slowScene(loopWith({busy})), WaitKind::Requests, RemedyKind::ShortenShutdown,
             "node (pid 100) is answering 2 requests on port 8080.");
  EXPECT_EQ(waitIn({loopWith({kListener, busy})}), "Requests");
}

TEST(Waits, TheConnectionsOfChildrenAndUnixSocketsCount) {
  Thread session = helperChild(-9000);
  session.process.comm = "node";
  session.resources = ProcessResources{.sockets = {kClients}};
  EXPECT_EQ(waitIn({loopWith({kListener}, /*timed=*/true), session}), "Connections");
  EXPECT_EQ(waitIn({loopWith({{SocketKind::Inbound, 2}}, /*timed=*/true)}), "Connections");
}

TEST(Waits, IdleNamesWhatKeepsTheProcess) {
  Thread finished = loopWith({});
  finished.resources->idleOutbound = Sockets{SocketKind::Outbound, 2, 6379, "10.0.0.9"};
  const Cause cause = slowScene(finished).record(16'000).status.causes.at(0);
  EXPECT_EQ(cause.waitingOn.value().detail,
            "node (pid 100) has nothing in progress. It keeps 2 idle connections open, the first to "
            "10.0.0.9:6379.");
}

TEST(Waits, LockIsNotSaidOfGosParkedThreads) {
  Thread joiner = calling({.kind = CallKind::Event, .lock = true});
  EXPECT_EQ(waitIn({joiner}), "Lock");
  joiner.caught = ~uint64_t{0};
  EXPECT_NE(waitIn({joiner}), "Lock");
}

TEST(Waits, NodeCpuIsAProcessThatIsReadyAndDoesNotRun) {
  const Scene starved = slowScene(loopWith({}), [](Inspection& now, int64_t second) {
    now.threads[0].state = ThreadState::Running;
    now.threads[0].resources->cpuNs = second * 50'000'000;
  });
  expectWait(starved, WaitKind::NodeCpu, RemedyKind::RaiseCpuRequest,
             "node (pid 100) is ready to run, but gets only 5% of a core because the node is busy.");
}

TEST(Waits, TheIdleTimeOfAnOpenRecordGrowsWithoutNews) {
  const Scene scene = slowScene(loopWith({{SocketKind::Inbound, 3, 8080, "", at(-4000)}}));
  TeardownStatus status = scene.record(3000).status;
  const std::string key = diagnosis::changeKey(status.causes.at(0));
  diagnosis::extendBy(status, 20'000);
  EXPECT_EQ(status.causes.at(0).waitingOn.value().detail,
            "node (pid 100) closed its listener and waits for 3 connections on port 8080, idle for 27.0s.");
  EXPECT_EQ(diagnosis::changeKey(status.causes.at(0)), key);
  EXPECT_NE(diagnosis::changeKey(slowScene(loopWith({kQuery})).record(3000).status.causes.at(0)), key);
}

TEST(Waits, Peer) {
  expectWait(slowScene(loopWith({kQuery})), WaitKind::Peer, RemedyKind::LimitCalls,
             "node (pid 100) waits for an answer from 10.0.0.9:5432.");
  expectWait(slowScene(loopWith({{SocketKind::Connecting, 1, 443, "10.0.0.7"}})), WaitKind::Peer,
             RemedyKind::LimitCalls, "node (pid 100) waits to connect to 10.0.0.7:443.");
  const Scene answered = slowScene(loopWith({kQuery}), [](Inspection& now, int64_t second) {
    now.threads[0].resources->sockets[0].activeAt = now.at - 100ms;
    now.threads[0].switches = static_cast<uint64_t>(second);
  });
  EXPECT_FALSE(answered.record(3000).status.causes.at(0).waitingOn);
}

TEST(Waits, Child) {
  const auto withChild = [](int64_t createdMs) {
    return slowScene(calling({CallKind::Child}), [=](Inspection& now, int64_t /*second*/) {
      now.threads.push_back(helperChild(createdMs));
    });
  };
  expectWait(withChild(-9000), WaitKind::Child, RemedyKind::SignalChild,
             "node (pid 100) waits for its child helper (pid 101), which never got the signal.");
  expectWait(
      withChild(30), WaitKind::Child, RemedyKind::SignalChild,
      "node (pid 100) waits for its child helper (pid 101), which it started after the signal, and which "
      "never got it.");
}

TEST(Waits, TheWaitOfAChildThatGotTheSignalIsItsParents) {
  Scene scene = slowScene(calling({CallKind::Child}), [](Inspection& now, int64_t /*second*/) {
    Thread& child = now.threads.emplace_back(helperChild(-9000));
    child.state = ThreadState::Sleeping;
    child.call = {CallKind::Poll};
    child.resources = ProcessResources{.sockets = {kQuery}};
  });
  KernelEvent& forward = scene.event(30, EventKind::Forward, "app");
  forward.process = {101, "helper"};
  forward.signal = Signal{SIGTERM, Fate::Handled, Disposition::Handler, Process{100, "node"}};
  expectWait(scene, WaitKind::Peer, RemedyKind::LimitCalls,
             "helper (pid 101) waits for an answer from 10.0.0.9:5432.");
}

TEST(Waits, CpuAndItsLimitOutrankWhatIsOpen) {
  const auto computing = [](int64_t throttledPeriods) {
    return slowScene(loopWith({kClients}), [=](Inspection& now, int64_t second) {
      now.threads[0].state = ThreadState::Running;
      now.threads[0].resources->cpuNs = second * 800'000'000;
      now.cpuLimits = {{"app", 900, second * 10, second * throttledPeriods, second * 200'000'000}};
    });
  };
  expectWait(computing(1), WaitKind::Cpu, RemedyKind::ShortenShutdown,
             "node (pid 100) is computing on 0.8 cores.");
  expectWait(computing(9), WaitKind::CpuLimit, RemedyKind::RaiseCpuLimit,
             "node (pid 100) is throttled by the CPU limit of 900m for 20% of the time.");
}

TEST(Waits, Filesystem) {
  const FileInUse file{"/data/[log]{s}", "/data", "fuse", Process{7, "s3fs"}};
  expectWait(
      slowScene(calling({.kind = CallKind::File, .file = file})), WaitKind::Filesystem,
      RemedyKind::CheckStorage,
      "node (pid 100) waits for /data/[log]{s} on the fuse mount /data, which is served by s3fs (pid 7).");
  expectWait(slowScene(calling({CallKind::Sync})), WaitKind::Filesystem, RemedyKind::CheckStorage,
             "node (pid 100) waits for a sync of a file system.");
}

TEST(Waits, TimerNeedsASleepOrATimeOut) {
  expectWait(slowScene(calling({CallKind::Sleep})), WaitKind::Timer, RemedyKind::ShortenShutdown,
             "node (pid 100) sleeps.");
  expectWait(slowScene(loopWith({}, /*timed=*/true)), WaitKind::Timer, RemedyKind::ShortenShutdown,
             "node (pid 100) waits for a timer.");
  EXPECT_EQ(waitIn({loopWith({})}), "Idle");
  Thread housekeeping = loopWith({}, /*timed=*/true);
  housekeeping.call.timeoutMs = 8123;
  EXPECT_EQ(waitIn({housekeeping}), "none");
  Thread crowded = loopWith({}, /*timed=*/true);
  crowded.resources->truncated = true;
  EXPECT_EQ(waitIn({crowded}), "none");
}

// Node.js 18 collects its garbage eight seconds after it starts, whatever it waits for.
TEST(Waits, HousekeepingDoesNotHideATimer) {
  const auto waitAfterWaking = [](Thread asleep, int64_t cpuMs, bool ended, int64_t nextTimeoutMs = 600) {
    asleep.call.timeoutMs = 3000;
    Thread woken = asleep;
    woken.call.timeoutMs = nextTimeoutMs;
    woken.switches += 40;
    woken.resources.value().cpuNs += cpuMs * 1'000'000;
    diagnosis::WaitQuery query = liveQuery();
    query.endedByItself = ended;
    const std::vector<Inspection> two{{.at = at(1000), .threads = {asleep}},
                                      {.at = at(2000), .threads = {woken}}};
    const auto wait = diagnosis::mainWait(two, query);
    return wait ? nameOf(wait->kind) : std::string("none");
  };
  EXPECT_EQ(waitAfterWaking(loopWith({}, /*timed=*/true), 20, true), "Timer");
  EXPECT_EQ(waitAfterWaking(loopWith({}, /*timed=*/true), 20, false), "none");
  EXPECT_EQ(waitAfterWaking(loopWith({}, /*timed=*/true), 150, true), "none");
  EXPECT_EQ(waitAfterWaking(loopWith({kListener}, /*timed=*/true), 20, true), "none");
  EXPECT_EQ(waitAfterWaking(loopWith({}, /*timed=*/true), 20, true, 2997), "none");
}

TEST(Waits, EvidenceOfTwoKindsNamesNeither) {
  EXPECT_EQ(waitIn({loopWith({kClients})}), "Connections");
  EXPECT_EQ(waitIn({loopWith({kQuery})}), "Peer");
  EXPECT_EQ(waitIn({loopWith({}), helperChild(-9000)}), "Child");
  EXPECT_EQ(waitIn({loopWith({kClients, kQuery})}), "none");
  EXPECT_EQ(waitIn({loopWith({kClients}), helperChild(-9000)}), "none");
  EXPECT_EQ(waitIn({loopWith({}, /*timed=*/true), helperChild(-9000)}), "none");
}

TEST(Waits, AServerThatStillListensIsNotJudgedByItsClientsOrTimers) {
  EXPECT_EQ(waitIn({loopWith({kListener, kClients}, /*timed=*/true)}), "Idle");
  EXPECT_EQ(waitIn({loopWith({kListener}, /*timed=*/true)}), "Idle");
  diagnosis::WaitQuery ended = liveQuery();
  ended.endedByItself = true;
  EXPECT_EQ(waitIn({loopWith({kListener}, /*timed=*/true)}, ended), "Timer");
  const Sockets metrics{SocketKind::Listening, 1, 9090};
  EXPECT_EQ(waitIn({loopWith({metrics, {SocketKind::Inbound, 1, 9090}, kClients})}), "Connections");
}

TEST(Waits, AChildIsNotSaidToHaveMissedASignalIfEventsWereLost) {
  diagnosis::WaitQuery unsure = liveQuery();
  unsure.signalled.reset();
  EXPECT_EQ(waitIn({loopWith({}), helperChild(10)}, unsure), "none");
}

TEST(Waits, TheLongestWaitIsKeptHoweverManyInspectionsFollow) {
  Scene scene;
  scene.pod.graceSeconds = 600;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  for (int64_t millis = 1000; millis < 100'000; millis += 1000) {
    const Thread thread = loopWith({millis < 60'000 ? kQuery : kClients});
    scene.observations.emplace_back(Inspection{.at = at(millis), .podUid = "uid", .threads = {thread}});
  }
  scene.exits(100'000);
  scene.windsDown(100'000);
  EXPECT_EQ(scene.record().status.causes.at(0).waitingOn.value().detail,
            "node (pid 100) waited for an answer from 10.0.0.9:5432.");
}

}  // namespace
}  // namespace ebb::testing
