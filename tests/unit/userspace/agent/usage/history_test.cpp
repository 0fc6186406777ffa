#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "agent/usage/other_writer.h"
#include "agent/usage/schedule.h"
#include "agent/usage/status.h"
#include "agent/usage/targets.h"
#include "unit/support/scripted_api.h"

namespace ebb::usage {
namespace {

constexpr int64_t kMi = int64_t{1} << 20U;

// A node that uses two cores and 1000 MiB, of which one pod uses half a core and `held`.
class UsageHistory : public ::testing::Test {
 public:
  void pass(int seconds) {
    for (int i = 0; i < seconds; ++i) {
      elapsed += 1s;
      pod.counters = hasCgroup ? std::optional(Counters{elapsed / 2, held, 10 * kMi}) : std::nullopt;
      history.sample(BootTime(elapsed), {elapsed * 2, 1000 * kMi, 50 * kMi}, {pod}, sampling);
    }
  }

  [[nodiscard]] Amount ofPod() const { return history.summary(sampling).pods.at(0).amount; }

  SamplingPolicy sampling = SamplingPolicy::of({});
  History history;
  Duration elapsed{};
  UsageTarget pod{{.ns = "shop", .name = "web", .uid = "u1"}};
  int64_t held = 100 * kMi;
  bool hasCgroup = true;
};

TEST_F(UsageHistory, TheSystemIsWhatPodsDoNotUse) {
  pass(1);
  EXPECT_TRUE(history.empty());
  pass(1);
  EXPECT_EQ(history.summary(sampling).node, (Amount{2000, 1000 * kMi}));
  EXPECT_EQ(ofPod(), (Amount{500, 100 * kMi}));
  EXPECT_EQ(history.summary(sampling).system, (Amount{1500, 900 * kMi}));
  sampling = SamplingPolicy::of({.memory = "usageWithPageCache"});
  EXPECT_EQ(ofPod().memory, 110 * kMi);
  EXPECT_EQ(history.summary(sampling).system.memory, 940 * kMi);
}

TEST_F(UsageHistory, AYoungPodShowsWhatItHoldsAndAnOldOneItsMean) {
  pass(2);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Arrival);
  history.noteReported(sampling);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Period);
  held = 400 * kMi;
  pass(1);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Arrival);
  EXPECT_EQ(ofPod().memory, 400 * kMi);

  pass(400);
  history.noteReported(sampling);
  held = 701 * kMi;
  pass(100);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Period);
  EXPECT_EQ(ofPod().memory, 500 * kMi);
}

TEST_F(UsageHistory, EachStartOfAContainerBeginsTheStartUpAgain) {
  held = kMi;
  for (const char* container : {"app", "restarted app"}) {
    pass(120);
    history.noteReported(sampling);
    pod.instances = {container};
    held += 400 * kMi;
    pass(1);
    EXPECT_EQ(history.trigger(sampling), ReportTrigger::Arrival);
    for (int second = 0; second < 310; ++second) {
      ASSERT_EQ(ofPod().memory, held) << second;
      pass(1);
    }
  }
}

TEST_F(UsageHistory, ARestartDoesNotHideWhatThePodUsedBeforeIt) {
  pass(300);
  pod.instances = {"restarted"};
  held = 0;
  pass(3);
  EXPECT_GT(ofPod().memory, 98 * kMi);
}

TEST_F(UsageHistory, AHostApplicationIsLeftOutWhileItHasNoCgroup) {
  pod.identity = {.name = "daemon"};
  pass(100);
  history.noteReported(sampling);
  hasCgroup = false;
  pass(1);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Exit);
  EXPECT_TRUE(history.summary(sampling).hostApplications.empty());
  history.noteReported(sampling);
  pass(1);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Period);

  hasCgroup = true;
  held = 7 * kMi;
  pass(2);
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Arrival);
  EXPECT_EQ(history.summary(sampling).hostApplications.at(0).amount, (Amount{500, held}));
}

TEST_F(UsageHistory, APodWhoseCgroupGoesFirstIsLeftOutAndThenReleased) {
  pass(5);
  hasCgroup = false;
  pass(1);
  EXPECT_TRUE(history.summary(sampling).pods.empty());
  history.noteReported(sampling);
  pod.exited = true;
  history.follow({pod});
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Exit);
}

TEST_F(UsageHistory, AnExitedPodIsAtZeroUntilItGoes) {
  pass(5);
  history.noteReported(sampling);
  pod.exited = true;
  history.follow({pod});
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Exit);
  EXPECT_EQ(ofPod(), Amount());
  history.noteReported(sampling);
  history.follow({});
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Period);
  EXPECT_TRUE(history.summary(sampling).pods.empty());
}

TEST_F(UsageHistory, ASuccessorStartsAfresh) {
  pass(5);
  history.noteReported(sampling);
  pod.identity.uid = "u2";
  history.follow({pod});
  EXPECT_EQ(history.trigger(sampling), ReportTrigger::Exit);
  EXPECT_TRUE(history.summary(sampling).pods.empty());
}

TEST(Percentiles, WaitForHalfTheWindowAndRankEachResourceAlone) {
  Series series;
  for (int64_t i = 1; i <= 100; ++i) series.add({BootTime(i * 1s), {i, 101 - i}}, 1h);
  EXPECT_TRUE(series.aggregates({200s}).empty());
  const std::map<std::string, Amount> expected{
      {"avg", {50, 50}}, {"p50", {50, 50}}, {"p90", {90, 90}}, {"p95", {95, 95}}, {"p99", {99, 99}}};
  EXPECT_EQ(series.aggregates({198s}), expected);
  EXPECT_EQ(series.aggregates({9s}).at("p50"), (Amount{95, 5}));
}

TEST(Plans, KeepToTheirBounds) {
  const SamplingPolicy sampling =
      SamplingPolicy::of({.meanSeconds = 1, .reportSeconds = -1, .windows = {{"300s", "soon", "0s", "25h"}}});
  EXPECT_EQ(sampling.period, 30s);
  EXPECT_EQ(sampling.mean.length, 60s);
  EXPECT_EQ(sampling.windows, (std::map<Duration, std::string>{{5min, "5m0s"}}));
}

TEST(Cadences, ExitsGoAtOnceThenOneWriteASecondAndNoneIsDropped) {
  EXPECT_TRUE(rc::check([](const std::vector<bool>& exitsByTenth) {
    ReportSchedule schedule;
    BootTime now(1h);
    schedule.succeeded(now, ReportTrigger::Period);
    BootTime lastWrite;
    bool waiting = false;
    for (const bool exits : exitsByTenth) {
      now += 100ms;
      waiting = waiting || exits;
      const bool writes = schedule.due(waiting ? ReportTrigger::Exit : ReportTrigger::Period, 60s) <= now;
      RC_ASSERT(writes == (waiting && now - lastWrite >= 1s));
      if (!writes) continue;
      schedule.succeeded(now, ReportTrigger::Exit);
      lastWrite = now;
      waiting = false;
    }
  }));
}

TEST(Cadences, OtherReportsWaitAndFailuresBackOff) {
  ReportSchedule schedule;
  const BootTime now(1h);
  EXPECT_LE(schedule.due(ReportTrigger::Period, 60s), now);
  schedule.succeeded(now, ReportTrigger::Period);
  EXPECT_EQ(schedule.due(ReportTrigger::Period, 60s), now + 60s);
  EXPECT_EQ(schedule.due(ReportTrigger::Arrival, 60s), now + 5s);
  schedule.failed({Fault::Unavailable, "no reply"}, now);
  EXPECT_GT(schedule.due(ReportTrigger::Exit, 60s), now);
}

TEST(Status, T3AMissingNodeMetricIsNotCreated) {
  const testing::ScriptedCluster cluster;
  cluster.api->replyNotFound();
  EXPECT_TRUE(writeStatus(cluster.client, "a", "1", {}).failedWith(Fault::NotFound));
  ASSERT_EQ(cluster.api->requests.size(), 1U);
  EXPECT_EQ(cluster.api->requests[0].method, "PATCH");
}

TEST(UsageTargets, HostApplicationsStayBelowTheirBase) {
  const auto cgroupOf = [](const Json& location, bool systemd) {
    const Json spec{{"hostApplications", Json::array({Json::object({{"cgroupPath", location}})})}};
    const auto found = hostApplicationsIn(testing::parsed(spec).root(), systemd);
    return found.empty() ? "none" : found[0].cgroup;
  };
  const Json yarn{{"base", "KubepodsBesteffort"}, {"parentDir", "/yarn/"}, {"relativePath", "nm"}};
  EXPECT_EQ(cgroupOf(yarn, false), "/kubepods/besteffort/yarn/nm");
  EXPECT_EQ(cgroupOf(yarn, true), "/kubepods.slice/kubepods-besteffort.slice/yarn/nm");
  EXPECT_EQ(cgroupOf({{"relativePath", "a/../../etc"}}, false), "none");
  EXPECT_EQ(cgroupOf({{"base", "Kubepods"}}, false), "none");
}

TEST(UsageTargets, APodOutlivesItsObjectWhileItHasProcesses) {
  const auto podOf = [](const char* uid, const char* staticUid = "") {
    return std::make_shared<const Pod>(Pod{.meta = {.uid = uid}, .staticUid = staticUid});
  };
  const colocation::Pods earlier{podOf("forced"), podOf("dead"), podOf("old mirror", "hash")};
  const auto mirror = podOf("new mirror", "hash");
  EXPECT_THAT(withLingering({mirror}, earlier, [](const Pod& pod) { return pod.meta.uid != "dead"; }),
              ::testing::ElementsAre(mirror, earlier[0]));
}

TEST(UsageTargets, APodAwaitsItsStartUntilAContainerRuns) {
  Pod pod{.containers = {{.name = "init"}}};
  EXPECT_TRUE(awaitsStart(pod));
  pod.containers[0].running = true;
  EXPECT_FALSE(awaitsStart(pod));
}

TEST(OtherWriters, CountForThreeIntervalsAfterTheirReportOrAfterAFutureOneIsSeen) {
  const WallTime seen(1'767'225'600s);
  for (const auto& [dated, left] : {std::pair(seen - 10s, 170s), {seen + 24h, 180s}}) {
    const colocation::NodeMetric metric{.report = colocation::Report{.at = dated, .otherWriter = "koordlet"}};
    OtherWriter other;
    EXPECT_EQ(other.activeIn(metric, 60s, seen), "koordlet");
    EXPECT_EQ(other.activeIn(metric, 60s, seen + left - 1s), "koordlet");
    EXPECT_EQ(other.activeIn(metric, 60s, seen + left), "");
  }
}

}  // namespace
}  // namespace ebb::usage
