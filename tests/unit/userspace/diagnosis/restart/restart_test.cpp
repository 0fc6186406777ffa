#include <gmock/gmock.h>

#include "diagnosis/pod/tracker.h"
#include "diagnosis/restart/count.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

// The container `app` starts a minute before time 0, which is when the kubelet or the kernel begins to end
// it.
class Restarts : public ::testing::Test {
 protected:
  Restarts() { scene_.pod.probes = {{8080, 10, ProbeKind::Liveness, "app"}}; }

  ProbedPort& probeFails(int64_t millis, ProbeResult result, std::optional<int64_t> passedMs = -20'000) {
    const diagnosis::Moment passed = passedMs ? diagnosis::Moment(at(*passedMs)) : std::nullopt;
    return scene_.event(millis, EventKind::ProbeFailure)
        .probed.emplace(ProbedPort{8080, 3, at(-59'000), passed, passed, result});
  }

  void probeWasAnswered(int64_t millis) { read(1).probed = {{8080, 0, at(-59'000), at(millis), at(millis)}}; }

  Occupancy& read(int64_t millis) {
    return std::get<Occupancy>(scene_.observations.emplace_back(Occupancy{at(millis), "uid", true, true}));
  }

  void stops(uint32_t status = 0) {
    scene_.signal(0, Fate::Handled);
    scene_.exits(50, status);
  }

  void oomKill(OomMemory memory) {
    scene_.toMain(0, EventKind::OomKill).memory = memory;
    scene_.exits(20, SIGKILL);
  }

  // Shows the next container, and returns each version of the record that the agent would write.
  std::vector<ContainerRestart> written(int64_t replacedMs = 1000) {
    if (!shown_) scene_.view(-58'000);
    Container& container = scene_.pod.containers.front();
    container.lastRun = LastRun{std::exchange(container.id, "next")};
    scene_.view(replacedMs);
    read(replacedMs + 3000);
    std::ranges::stable_sort(scene_.observations, {}, timeOf);
    std::vector<ContainerRestart> records;
    for (const Observation& observation : scene_.observations) {
      tracker_.observe(observation);
      std::ranges::move(tracker_.review("uid", timeOf(observation)).restarts, std::back_inserter(records));
    }
    return records;
  }

  // Returns the trigger, the reason of its finding and the remedy.
  std::string outline() {
    const auto records = written();
    if (records.empty()) return "none";
    const Restart::Status& status = records.back().status;
    const auto describe = [&](const auto& finding) {
      return fmt::format("{} {} {}", status.trigger,
                         finding.facts.reason ? nameOf(*finding.facts.reason) : "-",
                         nameOf(finding.remedy->kind));
    };
    if (!status.causes.empty()) return describe(status.causes.front());
    return status.harms.empty() ? status.trigger : describe(status.harms.front());
  }

  Scene scene_;
  bool shown_ = false;
  diagnosis::Tracker tracker_{{}};
};

TEST_F(Restarts, AnExitByItselfIsNone) {
  probeFails(-500, ProbeResult::Refused);
  scene_.exits(0, 1 << 8);
  EXPECT_EQ(outline(), "none");
}

TEST_F(Restarts, AnOomKillOfAWorkerThatIsReplacedIsNone) {
  scene_.event(-30'000, EventKind::OomKill, "app").role = Role::Descendant;
  scene_.exits(0, 1 << 8);
  EXPECT_EQ(outline(), "none");
}

TEST_F(Restarts, AnEvictionIsNoneAlthoughThePodShowsItOnlyAfterwards) {
  scene_.view(-58'000);
  probeWasAnswered(-1000);
  stops();
  shown_ = true;
  scene_.pod.stopReason = "Evicted";
  EXPECT_EQ(outline(), "none");
}

TEST_F(Restarts, WithoutEvidenceOnlyTheProbeIsNamed) {
  stops();
  EXPECT_EQ(outline(), "LivenessProbe - ReadProbeEvents");
}

TEST_F(Restarts, AnAnswerJustBeforeTheSignalWasRejected) {
  probeFails(-30'000, ProbeResult::Unanswered);
  probeWasAnswered(-100);
  stops();
  EXPECT_EQ(outline(), "LivenessProbe ProbeRejected FixHealthCheck");
}

TEST_F(Restarts, ASignalBetweenTwoProbesIsNotTheirs) {
  probeWasAnswered(-7000);
  stops();
  EXPECT_EQ(outline(), "Other");
}

TEST_F(Restarts, ItBeginsWithTheSleepOfItsHook) {
  scene_.pod.containers.front().preStop = {HookKind::Sleep, 8};
  probeWasAnswered(-8100);
  stops();
  const Restart::Status status = written().back().status;
  EXPECT_EQ(status.trigger, "LivenessProbe");
  EXPECT_EQ(phasesOf(status), "Hook 8000, Shutdown 50, Kill 1");
}

TEST_F(Restarts, AProbeThatIsStillConnectingWasNotAnswered) {
  probeWasAnswered(-2000);
  std::get<Occupancy>(scene_.observations.back()).probed->front().connectingSince = at(-1000);
  stops();
  EXPECT_EQ(outline(), "LivenessProbe ProbeNotConnected ReadProbeEvents");
}

TEST_F(Restarts, ALostSandboxIsNoFailedProbe) {
  probeFails(-500, ProbeResult::NotConnected);
  scene_.exits(-800, SIGKILL, "sandbox");
  stops();
  EXPECT_EQ(outline(), "Other");
}

TEST_F(Restarts, APortThatNeverHadAListenerNeedsMoreTime) {
  probeFails(-100, ProbeResult::Refused, std::nullopt);
  stops();
  EXPECT_EQ(outline(), "LivenessProbe ProbeTooEarly AllowStartup");
}

TEST_F(Restarts, AnAgentThatCameLaterDoesNotKnowThat) {
  probeFails(-100, ProbeResult::Refused, std::nullopt).since = at(-20'000);
  stops();
  EXPECT_EQ(outline(), "LivenessProbe ProbeRefused ReadProbeEvents");
}

TEST_F(Restarts, AProbeOfAnUndeclaredPortBesideAnIdleListenerIsWrong) {
  scene_.pod.ports = {{9000}};
  probeFails(-10'000, ProbeResult::Refused, std::nullopt);
  const Thread server{.container = "app",
                      .process = {100, "server"},
                      .tid = 100,
                      .resources = ProcessResources{.sockets = {{SocketKind::Listening, 1, 9000}}}};
  scene_.observations.emplace_back(Inspection{at(-9900), "uid", {server}});
  probeFails(-100, ProbeResult::Refused, std::nullopt);
  stops();
  EXPECT_EQ(outline(), "LivenessProbe ProbeWrongPort FixProbePort");
}

TEST_F(Restarts, ALongerTimeoutIsForAProgramThatWentOn) {
  probeFails(-100, ProbeResult::Unanswered);
  stops();
  EXPECT_EQ(outline(), "LivenessProbe ProbeUnanswered RaiseProbeTimeout");
}

TEST_F(Restarts, AProgramThatHangsGetsNoLongerTimeoutAndNoLongerGracePeriod) {
  scene_.pod.probes.front().graceSeconds = 4;
  probeFails(-100, ProbeResult::Unanswered);
  scene_.signal(0, Fate::Handled);
  scene_.killed(4000);
  const ContainerRestart record = written(5000).back();
  EXPECT_EQ(record.spec.graceSeconds, 4);
  EXPECT_EQ(phasesOf(record.status), "Shutdown 4000, Kill 2");
  ASSERT_EQ(record.status.causes.size(), 2);
  EXPECT_EQ(record.status.causes[0].remedy->kind, RemedyKind::FindHang);
  EXPECT_EQ(record.status.causes[1].code, Code::KilledAtDeadline);
  EXPECT_EQ(record.status.causes[1].remedy->kind, RemedyKind::PreventRestart);
}

TEST_F(Restarts, OnlyItsOwnPortsHaveHarmsAndNoSleepIsAdvised) {
  probeWasAnswered(-100);
  stops();
  read(3500).traffic = {
      .since = at(0),
      .seesRefusals = true,
      .ports = {{.number = 8080, .closedBy = "app", .refused = 7, .activity = arrivals(7, 60, 900)},
                {.number = 9090, .closedBy = "other", .cut = 3}}};
  const std::vector<Harm> harms = written().back().status.harms;
  ASSERT_EQ(harms.size(), 1);
  EXPECT_EQ(harms[0].detail, "7 on port 8080 came while the container was down.");
  EXPECT_EQ(harms[0].remedy->kind, RemedyKind::PreventRestart);
}

TEST_F(Restarts, AHookThatEndsTheContainerBeforeItsSignalIsOne) {
  scene_.pod.containers.front().preStop = {HookKind::Exec, 0, 77};
  probeFails(-100, ProbeResult::Closed);
  KernelEvent& hook = scene_.event(0, EventKind::Exec, "app");
  std::tie(hook.process, hook.role, hook.fingerprint) = std::tuple(Process{200, "nginx"}, Role::Entry, 77);
  scene_.exits(300);
  EXPECT_EQ(outline(), "LivenessProbe ProbeClosed ReadProbeEvents");
}

TEST_F(Restarts, AnOomKillAtTheContainersLimitNamesItsVictimAndItsSize) {
  oomKill({60 << 20, {63 << 20, 64 << 20}, {64 << 20, 64 << 20}});
  EXPECT_EQ(written().back().status.causes.at(0).detail,
            "The container reached its memory limit of 64Mi, so the OOM killer killed server (pid 100), "
            "which used 60Mi.");
}

TEST_F(Restarts, AnOomKillBelowThatLimitIsOfThePod) {
  oomKill({1 << 20, {2 << 20, 64 << 20}, {64 << 20, 64 << 20}});
  EXPECT_EQ(outline(), "OomKill PodMemory RaisePodMemoryLimit");
}

TEST_F(Restarts, AnOomKillBelowBothIsOfTheNode) {
  oomKill({1 << 30, {1 << 30, 0}, {1 << 30, 0}});
  EXPECT_EQ(outline(), "OomKill NodeMemory RaiseMemoryRequest");
}

TEST_F(Restarts, AHealthyContainerIsNeitherReadNorInspected) {
  scene_.pod.probes.front().failureThreshold = 30;
  scene_.view(-58'000);
  probeFails(-100, ProbeResult::Refused, std::nullopt);
  for (const Observation& observation : scene_.observations) tracker_.observe(observation);
  EXPECT_EQ(tracker_.nextDue(), std::nullopt);
}

TEST(RestartCount, CountsEachRestartOnceAndKeepsAFinishedRecord) {
  const auto version = [](int seconds, State state, int64_t count = 1) {
    Restart::Status status;
    std::tie(status.startedAt, status.state, status.count) = std::tuple(WallTime(seconds * 1s), state, count);
    return status;
  };
  Restart::Status latest = version(300, State::Complete);
  EXPECT_TRUE(
      diagnosis::countRestarts(latest, version(100, State::InProgress, 4),
                               {WallTime(100s + 1ms), WallTime(200s), WallTime(200s), WallTime(300s)}));
  EXPECT_EQ(latest.count, 6);
  EXPECT_TRUE(diagnosis::countRestarts(latest, version(300, State::InProgress, 6), {WallTime(300s)}));
  EXPECT_EQ(latest.count, 6);
  EXPECT_FALSE(diagnosis::countRestarts(latest, version(300, State::Complete, 6), {WallTime(300s + 1ms)}));
}

}  // namespace
}  // namespace ebb::testing
