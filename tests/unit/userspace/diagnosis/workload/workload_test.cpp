#include <gmock/gmock.h>

#include "base/encode.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/workload/applied_fixes.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/listed_stop.h"
#include "diagnosis/workload/summary.h"
#include "diagnosis/workload/totals.h"
#include "diagnosis/workload/verification.h"

namespace ebb::diagnosis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const WallTime kNoon(1000h);

std::string storedTextOf(const auto& value) { return json::dump(json::encode(value)); }

PodTeardown stoppedIn(int64_t millis, const std::string& name = "web", Duration startedAt = 0s) {
  PodTeardown record{.spec = {.pod = {"shop", name, name},
                              .node = {"node-a"},
                              .workload = Workload{"Deployment", "web"},
                              .graceSeconds = 30,
                              .revision = "old"}};
  record.status.state = State::Complete;
  record.status.evidence = Evidence::Kernel;
  record.status.startedAt = after(kNoon, startedAt);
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
  record.status.traffic = TrafficSummary{.connections = 4, .sleepSeconds = sleepSeconds, .served = true};
  const HarmCode code = sleepSeconds > 9 ? HarmCode::ConnectionsReset : HarmCode::ConnectionsRefused;
  record.status.harms = {{.code = code,
                          .container = "app",
                          .count = 4,
                          .fix = fmt::format("Sleep {}s.", sleepSeconds),
                          .remedy = Remedy{RemedyKind::AddSleep, sleepSeconds}}};
  return record;
}

StopTotals sumOf(const std::vector<PodTeardown>& records) {
  StopTotals all;
  for (const PodTeardown& record : records) addStops(all, totalsOf(record));
  return all;
}

WorkloadSummary summaryOf(const std::vector<PodTeardown>& records) { return summarize(sumOf(records)); }

TEST(WorkloadSummary, GroupsHarmsUnderTheLongestSleepThatAnyPodNeeded) {
  const WorkloadSummary summary =
      summaryOf({refusing("a", 9), refusing("b", 10), refusing("c", 3), stoppedIn(10)});
  ASSERT_EQ(summary.findings.harms.size(), 2);
  EXPECT_EQ(summary.findings.harms[0].count, 8);
  EXPECT_THAT(summary.findings.harms[0].pods, ::testing::Optional(ElementsAre("shop/a", "shop/c")));
  for (const Harm& harm : summary.findings.harms) EXPECT_EQ(harm.fix, "Sleep 10s.");
  EXPECT_EQ(summary.notable, 3);
  EXPECT_EQ(summary.preStopSleep.seconds, 10);
  // The sleep and the shutdown take 11 s together.
  EXPECT_EQ(summary.gracePeriod.seconds, 19);
}

TEST(WorkloadSummary, ACauseHasTheCostOfItsCostliestPod) {
  const WorkloadSummary summary = summaryOf({withCause(stoppedIn(2000, "a"), Code::SlowShutdown),
                                             withCause(stoppedIn(9000, "b"), Code::SlowHook, Severity::Info),
                                             withCause(stoppedIn(4000, "c"), Code::SlowShutdown)});
  ASSERT_EQ(summary.findings.causes.size(), 2);
  EXPECT_EQ(summary.findings.causes[0].costMs, 4000);
  EXPECT_THAT(summary.findings.causes[0].pods, ::testing::Optional(::testing::SizeIs(2)));
  EXPECT_EQ(std::pair(summary.p50Ms, summary.maxMs), std::pair(4000L, 9000L));
}

TEST(WorkloadSummary, RecommendsNothingThatWasNotMeasured) {
  EXPECT_FALSE(summaryOf({stoppedIn(1000)}).preStopSleep.seconds);
  EXPECT_FALSE(
      summaryOf({stoppedIn(1), withCause(stoppedIn(30'000), Code::SignalIgnored)}).gracePeriod.seconds);
  PodTeardown partial = stoppedIn(1000);
  partial.status.evidence = Evidence::Partial;
  EXPECT_FALSE(summaryOf({partial}).gracePeriod.seconds);
  const Recommendation killed = summaryOf({withCause(stoppedIn(30'000), Code::KilledAtDeadline)}).gracePeriod;
  EXPECT_TRUE(killed.atLeast && killed.seconds > 30);
}

TEST(WorkloadSummary, RecommendsNoGracePeriodFromIdleStopsOrForAWaitThatNeverEnds) {
  EXPECT_FALSE(summaryOf({stoppedIn(20), stoppedIn(30)}).gracePeriod.seconds);
  PodTeardown held = withCause(stoppedIn(30'000), Code::KilledAtDeadline);
  held.status.causes.at(0).waitingOn = WaitingOn{.kind = WaitKind::Connections};
  EXPECT_FALSE(summaryOf({held}).gracePeriod.seconds);
}

TEST(WorkloadSummary, TheRecommendedGracePeriodIsMoreThanTwiceTheShutdown) {
  EXPECT_GT(summaryOf({stoppedIn(40'000)}).gracePeriod.seconds, 80);
}

TEST(WorkloadSummary, ARolloutEndsAfterTwoQuietMinutes) {
  const std::vector records{stoppedIn(600'000), stoppedIn(1, "b", 5min), stoppedIn(1, "c", 11min),
                            stoppedIn(1, "d", 14min)};
  EXPECT_THAT(rolloutsOf(records), ElementsAre(::testing::SizeIs(3), ::testing::SizeIs(1)));
}

TEST(WorkloadSummary, AGroupNamesOnlyItsFirstPodsAndCountsAll) {
  StopTotals all;
  for (int i = 0; i < 2000; ++i) addStops(all, totalsOf(refusing(std::to_string(i), 3)));
  EXPECT_LT(all.harms.at(0).pods.value().size(), 1000);
  EXPECT_EQ(std::pair(podCountOf(all.harms.at(0)), all.harms.at(0).count), std::pair(2000L, 8000L));
}

Pod runningPod(const std::string& name, const std::string& revision = "new") {
  return {.meta = {.ns = "shop",
                   .name = name,
                   .uid = name,
                   .labels = {{"pod-template-hash", revision}},
                   .createdAt = kNoon},
          .nodeName = "node-a",
          .containers = {{.name = "app"}}};
}

TEST(AppliedFixes, AreNotRepeatedOnceEveryRunningPodHasThem) {
  const auto fixWith = [](const auto& change) {
    StopTotals stopped = sumOf({refusing("a", 5)});
    std::vector pods{runningPod("b")};
    change(pods);
    if (const Pod* successor = successorOf(stopped, pods)) dropAppliedFixes(stopped, *successor);
    return stopped.harms.at(0).remedy.value().kind;
  };
  const auto sleeps = [](int64_t seconds) {
    return [=](auto& pods) { pods[0].containers[0].preStop.sleepSeconds = seconds; };
  };
  EXPECT_EQ(fixWith(sleeps(5)), RemedyKind::NoneApplied);
  EXPECT_EQ(fixWith(sleeps(4)), RemedyKind::AddSleep);
  EXPECT_EQ(fixWith([&](auto& pods) {
              sleeps(5)(pods);
              pods.push_back(runningPod("c", "old"));
            }),
            RemedyKind::AddSleep);
  EXPECT_EQ(fixWith([](auto& pods) {
              pods[0].annotations = {{kIgnoreAnnotation, "code=ConnectionsRefused"}};
            }),
            RemedyKind::NoneApplied);
}

// A finished rollout of one replica, whose stops a controller has seen and written.
WorkloadFacts rolledOut(const std::vector<PodTeardown>& records) {
  HistoryFacts seen{.stateOf = [](const ListedStop& /*any*/) { return PodState::Terminating; },
                    .watchedSince = kNoon - 1h,
                    .now = kNoon + 1min};
  for (const PodTeardown& record : records) seen.records.push_back(&record);
  PodSetDigest running;
  running.toggle("next");
  seen.runningPods = running.text();
  const WorkloadHistory none{.meta = {.ns = "shop"}, .spec = {{"Deployment", "web"}}};
  return {Rollout{{.createdAt = kNoon - 24h}, 2, true, 1, 1, 0, 1},
          {runningPod("next")},
          advanceHistory(none, seen).value_or(none)};
}

Verification verified(const WorkloadFacts& workload, const VerificationRules& rules = {}) {
  return verify({.from = kNoon - 10min, .workloads = {workload}}, rules);
}

TEST(Verification, FailsOnAWarningAHarmOrTheLimitButNotOnInfo) {
  const auto resultOf = [](const PodTeardown& record) {
    return verified(rolledOut({stoppedIn(1, "b"), record}), {5s}).result;
  };
  EXPECT_EQ(resultOf(withCause(stoppedIn(5000), Code::SlowHook, Severity::Info)), Verdict::Passed);
  EXPECT_EQ(resultOf(stoppedIn(5001)), Verdict::Failed);
  EXPECT_EQ(resultOf(withCause(stoppedIn(1), Code::SlowHook)), Verdict::Failed);
  PodTeardown harmful = refusing("a", 1);
  EXPECT_EQ(resultOf(harmful), Verdict::Failed);
  harmful.status.harms.at(0).severity = Severity::Info;
  EXPECT_EQ(resultOf(harmful), Verdict::Passed);
}

TEST(Verification, PassesOnlyWhatItSaw) {
  using Change = std::function<void(WorkloadFacts&)>;
  const auto firstStop = [](WorkloadFacts& facts) -> ListedStop& { return facts.history.status.stops.at(0); };
  const std::map<std::string, Change> changes{
      {"No pod is known", [](auto& facts) { facts.history.status.stops.clear(); }},
      {"not fully traced", [&](auto& facts) { firstStop(facts).status.evidence = Evidence::Partial; }},
      {"No agent reported",
       [&](auto& facts) {
         firstStop(facts).status.evidence = Evidence::ApiOnly;
         firstStop(facts).status.causes = {{.code = Code::Unexplained}};
       }},
      {"still terminating", [&](auto& facts) { firstStop(facts).status.state = State::InProgress; }},
      {"without a record", [&](auto& facts) { firstStop(facts).recorded = false; }},
      {"is unfinished: 1 of 1 replica are updated, and 0", [](auto& facts) { facts.rollout->available = 0; }},
      {"is unfinished", [](auto& facts) { facts.rollout->observed = false; }},
      {"has not reported", [](auto& facts) { facts.pods = {runningPod("other")}; }},
      {"only since", [](auto& facts) { facts.history.status.watchedSince = kNoon + 5s; }},
      {"could not be watched", [&](auto& facts) { firstStop(facts).status.traffic.emplace(); }},
      {"still being called",
       [&](auto& facts) {
         firstStop(facts).status.traffic = TrafficSummary{.served = true, .awaitsClients = true};
       }},
      {"cannot tell", [&](auto& facts) { firstStop(facts).status.notWatched = {{Unwatched::Requests}}; }},
      {"Lengthen the preStop sleep",
       [&](auto& facts) { firstStop(facts).status.notWatched = {{Unwatched::LateClients}}; }},
  };
  const WorkloadFacts clean = rolledOut({stoppedIn(1, "a"), stoppedIn(1, "b")});
  ASSERT_EQ(verified(clean).result, Verdict::Passed);
  for (const auto& [words, change] : changes) {
    WorkloadFacts facts = clean;
    change(facts);
    EXPECT_EQ(verified(facts).result, Verdict::Inconclusive) << words;
    EXPECT_THAT(verified(facts).gaps, ElementsAre(HasSubstr(words)));
  }
}

TEST(Verification, ANamespaceDoesNotPassWhileANeighbourWasReplacedUnseen) {
  WorkloadFacts neighbour = rolledOut({});
  const auto result = [&] {
    return verify({.from = kNoon - 10min, .workloads = {rolledOut({stoppedIn(1)}), neighbour}}, {}).result;
  };
  EXPECT_EQ(result(), Verdict::Inconclusive);
  neighbour.pods[0].meta.createdAt = kNoon - 1h;
  EXPECT_EQ(result(), Verdict::Passed);
}

TEST(Verification, WaitsForTheFirstLateClientOfAServerThatHasJustGone) {
  const auto awaitsAt = [](Duration age, std::vector<uint32_t> ports) {
    PodTeardown record = stoppedIn(1);
    record.status.traffic = TrafficSummary{.served = true, .clientPorts = std::move(ports)};
    return verify({kNoon - 10min, after(record.status.endedAt(), age), {rolledOut({record})}}, {})
        .awaitsEvidence;
  };
  EXPECT_TRUE(awaitsAt(1s, {8080}));
  EXPECT_FALSE(awaitsAt(6s, {8080}));
  EXPECT_FALSE(awaitsAt(1s, {}));
}

TEST(Verification, FailsOnARestartOfTheNewestRevisionOnly) {
  const auto withRestartOf = [](const std::string& revision) {
    WorkloadFacts facts = rolledOut({stoppedIn(1)});
    Restart& restart = facts.history.status.restarts.emplace_back();
    restart.spec.revision = revision;
    static_cast<PodTeardown::Status&>(restart.status) = withCause(stoppedIn(1), Code::ProbeFailed).status;
    return verified(facts).result;
  };
  EXPECT_EQ(withRestartOf(runningPod("next").revision()), Verdict::Failed);
  EXPECT_EQ(withRestartOf("old"), Verdict::Passed);
}

TEST(Verification, DoesNotPassAKillWithoutARecord) {
  const auto afterExit = [](int32_t code) {
    WorkloadFacts facts = rolledOut({stoppedIn(1)});
    facts.pods[0].containers.at(0).lastRun = {{.exitCode = code, .endedAt = kNoon}};
    return verified(facts).result;
  };
  EXPECT_EQ(afterExit(137), Verdict::Inconclusive);
  EXPECT_EQ(afterExit(1), Verdict::Passed);
}

TEST(Verification, AServerNeedsAClientUnlessItMayBeIdle) {
  const auto with = [](TrafficSummary traffic, bool behindService, const VerificationRules& rules = {}) {
    PodTeardown record = stoppedIn(1);
    record.status.traffic = std::move(traffic);
    WorkloadFacts facts = rolledOut({record});
    facts.behindService = behindService;
    return verified(facts, rules);
  };
  EXPECT_EQ(with({.served = false, .clientPorts = {8080}}, false).result, Verdict::Inconclusive);
  EXPECT_EQ(with({.served = false, .clientPorts = {8080}}, false, {.allowIdle = true}).result,
            Verdict::Passed);
  EXPECT_EQ(with({.served = false, .probePorts = {8081}}, false).result, Verdict::Passed);
  EXPECT_EQ(with({.served = false, .probePorts = {8081}}, true).result, Verdict::Inconclusive);
  const Verification passed = with({.served = true, .clientPorts = {8080}}, true);
  EXPECT_EQ(passed.result, Verdict::Passed);
  EXPECT_THAT(passed.evidence, ElementsAre(HasSubstr("clients used 1 of 1 pod, on port 8080")));
}

TEST(History, HoldsNothingOfTheNodeOrOfCallers) {
  PodTeardown record = refusing("a", 1);
  const Process secret{7, "secret"};
  record.status.harms[0].callers = {{{"10.9.9.9", 4}}};
  record.status.causes = {{.code = Code::VolumeStuck,
                           .culprit = "data",
                           .stack = {{"secret"}},
                           .facts = {.process = secret, .names = {{"path", "p"}}},
                           .remedy = Remedy{RemedyKind::ReleaseMount}},
                          {.code = Code::SlowShutdown,
                           .waitingOn = WaitingOn{.kind = WaitKind::Filesystem,
                                                  .facts = {.process = Process{1, "own"}, .peer = secret}},
                           .remedy = Remedy{RemedyKind::CheckStorage}},
                          {.code = Code::CgroupHeld, .detail = "A record of 0.1.0 says secret."}};
  putIntoWords(record.status);
  ASSERT_THAT(storedTextOf(record),
              ::testing::AllOf(HasSubstr("held by secret"), HasSubstr("served by secret")));
  const WorkloadHistory history = rolledOut({record}).history;
  EXPECT_THAT(storedTextOf(history),
              ::testing::Not(::testing::AnyOf(HasSubstr("secret"), HasSubstr("10.9.9.9"))));
  const PodTeardown::Status read = recordOf(history, history.status.stops.at(0)).status;
  EXPECT_THAT(read.causes.at(0).detail, HasSubstr("only the pod's record"));
  EXPECT_THAT(read.causes.at(1).waitingOn.value().detail, HasSubstr("own (pid 1)"));
}

TEST(History, StaysSmallAndAWindowTakesItsOwnStops) {
  std::vector<PodTeardown> records;
  for (int i = 0; i < 3000; ++i) {
    PodTeardown& record = records.emplace_back(refusing(fmt::format("web-{}", i), 3));
    record.status.startedAt = kNoon - (i < 100 ? 1s * i : 10min * i);
    record.spec.revision = std::to_string(i / 100);
  }
  const WorkloadHistory history = rolledOut(records).history;
  EXPECT_LT(storedTextOf(history).size(), 40'000);
  EXPECT_EQ(totalsSince(history, WallTime::min()).harms.at(0).count, 4 * 3000);
  EXPECT_EQ(totalsSince(history, kNoon - 10min).stops, 100);
  EXPECT_EQ(std::pair(history.status.revisions.at(0).name, latestRolloutOf(history).stops),
            std::pair(std::string("0"), 100L));
}

TEST(History, AReaderOfTheRecordsCountsEachStopOnceToo) {
  std::vector<PodTeardown> records;
  records.reserve(31);
  for (int i = 0; i < 30; ++i) records.push_back(stoppedIn(1, std::to_string(i), 1s * i));
  WorkloadHistory history = rolledOut(records).history;
  records.push_back(stoppedIn(1, "newer", 40s));
  for (const ptrdiff_t expired : {5, 0}) {
    joinRecords(history, {records.begin() + expired, records.end()});
    EXPECT_EQ(totalsSince(history, WallTime::min()).stops, 31);
    EXPECT_EQ(history.status.totals.empty(), expired == 0);
  }
}

TEST(History, IsNamedAfterAnyOwnerAndTakesACronJobsRunsTogether) {
  EXPECT_EQ(historyNameOf({"Deployment", "web"}), "deployment-web");
  for (const Workload& odd :
       {Workload{"Job", "a/../b"}, {"Job", "UP"}, {"A-b", "c"}, {"Job", std::string(253, 'a')}, {"", ""}})
    EXPECT_THAT(historyNameOf(odd), ::testing::MatchesRegex("[0-9a-f]{16}"));
  const WallTime now(std::chrono::minutes(29'900'000));
  EXPECT_EQ(historyOwnerOf({"Job", "db-backup-29899999"}, now), (Workload{"CronJob", "db-backup"}));
  for (const Workload& other :
       {Workload{"Job", "migrate-20261230"}, {"Job", "migrate-2"}, {"StatefulSet", "a-29899999"}})
    EXPECT_EQ(historyOwnerOf(other, now), other);
}

}  // namespace
}  // namespace ebb::diagnosis
