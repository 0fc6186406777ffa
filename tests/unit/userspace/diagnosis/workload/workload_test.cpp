#include <gmock/gmock.h>

#include "diagnosis/workload/summary.h"
#include "diagnosis/workload/verification.h"

namespace ebb::diagnosis {
namespace {

PodTeardown stoppedIn(int64_t millis, const std::string& name = "web", Duration startedAt = 0s) {
  PodTeardown record{.spec = {.pod = {"shop", name}, .node = {"node-a"}, .graceSeconds = 30}};
  record.status.state = State::Complete;
  record.status.evidence = Evidence::Kernel;
  record.status.startedAt = after(WallTime(1000h), startedAt);
  record.status.durationMs = millis;
  record.status.containers = {{.name = "app", .signalMs = 0, .exitMs = millis}};
  return record;
}

PodTeardown withCause(PodTeardown record, Code code, Severity severity = Severity::Warning) {
  record.status.causes.push_back({.code = code, .costMs = record.status.durationMs, .severity = severity});
  return record;
}

PodTeardown refusing(const std::string& name, int64_t sleepSeconds) {
  PodTeardown record = stoppedIn(1000, name);
  record.status.traffic = TrafficSummary{.connections = 4, .sleepSeconds = sleepSeconds};
  const HarmCode code = sleepSeconds > 9 ? HarmCode::ConnectionsReset : HarmCode::ConnectionsRefused;
  record.status.harms = {{.code = code,
                          .count = 4,
                          .fix = fmt::format("Sleep {}s.", sleepSeconds),
                          .remedy = Remedy{RemedyKind::AddSleep, sleepSeconds}}};
  return record;
}

TEST(WorkloadSummary, GroupsHarmsUnderTheLongestSleepThatAnyPodNeeded) {
  const WorkloadSummary summary =
      summarize({refusing("a", 9), refusing("b", 10), refusing("c", 3), stoppedIn(10)});
  ASSERT_EQ(summary.findings.harms.size(), 2);
  EXPECT_EQ(summary.findings.harms[0].count, 8);
  EXPECT_THAT(summary.findings.harms[0].pods,
              ::testing::Optional(::testing::ElementsAre("shop/a", "shop/c")));
  for (const Harm& harm : summary.findings.harms) EXPECT_EQ(harm.fix, "Sleep 10s.");
  EXPECT_EQ(summary.notable, 3);
  EXPECT_EQ(summary.preStopSleep.seconds, 10);
  // The sleep and the shutdown take 11 s together.
  EXPECT_EQ(summary.gracePeriod.seconds, 19);
}

TEST(WorkloadSummary, ACauseHasTheCostOfItsCostliestPod) {
  const WorkloadSummary summary = summarize({withCause(stoppedIn(2000, "a"), Code::SlowShutdown),
                                             withCause(stoppedIn(9000, "b"), Code::SlowHook, Severity::Info),
                                             withCause(stoppedIn(4000, "c"), Code::SlowShutdown)});
  ASSERT_EQ(summary.findings.causes.size(), 2);
  EXPECT_EQ(summary.findings.causes[0].costMs, 4000);
  EXPECT_THAT(summary.findings.causes[0].pods, ::testing::Optional(::testing::SizeIs(2)));
  EXPECT_EQ(std::pair(summary.p50Ms, summary.maxMs), std::pair(4000L, 9000L));
}

TEST(WorkloadSummary, RecommendsNothingThatWasNotMeasured) {
  EXPECT_FALSE(summarize({stoppedIn(1000)}).preStopSleep.seconds);
  EXPECT_FALSE(
      summarize({stoppedIn(1), withCause(stoppedIn(30'000), Code::SignalIgnored)}).gracePeriod.seconds);
  PodTeardown partial = stoppedIn(1000);
  partial.status.evidence = Evidence::Partial;
  EXPECT_FALSE(summarize({partial}).gracePeriod.seconds);
  const Recommendation killed = summarize({withCause(stoppedIn(30'000), Code::KilledAtDeadline)}).gracePeriod;
  EXPECT_TRUE(killed.atLeast && killed.seconds > 30);
}

TEST(WorkloadSummary, ARolloutEndsAfterTwoQuietMinutes) {
  const std::vector records{stoppedIn(600'000), stoppedIn(1, "b", 5min), stoppedIn(1, "c", 11min),
                            stoppedIn(1, "d", 14min)};
  EXPECT_THAT(rolloutsOf(records), ::testing::ElementsAre(::testing::SizeIs(3), ::testing::SizeIs(1)));
}

TEST(Verification, FailsOnAWarningAHarmOrTheLimitButNotOnInfo) {
  const auto resultOf = [](const PodTeardown& record) { return verify({{stoppedIn(1), record}}, 5s).result; };
  EXPECT_EQ(resultOf(withCause(stoppedIn(5000), Code::SlowHook, Severity::Info)), Verdict::Passed);
  EXPECT_EQ(resultOf(stoppedIn(5001)), Verdict::Failed);
  EXPECT_EQ(resultOf(withCause(stoppedIn(1), Code::SlowHook)), Verdict::Failed);
  PodTeardown harmful = refusing("a", 1);
  EXPECT_EQ(resultOf(harmful), Verdict::Failed);
  harmful.status.harms.at(0).severity = Severity::Info;
  EXPECT_EQ(resultOf(harmful), Verdict::Passed);
}

TEST(Verification, NeverPassesOnSilence) {
  PodTeardown partial = stoppedIn(1);
  partial.status.evidence = Evidence::Partial;
  PodTeardown apiOnly = withCause(stoppedIn(1), Code::Unexplained);
  apiOnly.status.evidence = Evidence::ApiOnly;
  PodTeardown open = stoppedIn(1);
  open.status.state = State::InProgress;
  for (const VerificationFacts& facts :
       std::vector<VerificationFacts>{{},
                                      {{apiOnly}},
                                      {{stoppedIn(1), partial}},
                                      {{stoppedIn(1), open}},
                                      {.pods = {stoppedIn(1)}, .unrecorded = {"shop/b"}},
                                      {.pods = {stoppedIn(1)}, .untracedNodes = {"node-b"}}}) {
    const Verification verification = verify(facts, 0s);
    EXPECT_EQ(verification.result, Verdict::Inconclusive);
    EXPECT_FALSE(verification.gaps.empty());
  }
}

}  // namespace
}  // namespace ebb::diagnosis
