// The forecast before each real drain, and the record after it, must agree with what the drainer did.
#include <gmock/gmock.h>

#include "unit/controller/records/recorded_cluster.h"

namespace ebb::controller {
namespace {

using diagnosis::ForecastResult;
using ::testing::ElementsAre;

Json withGrace(int seconds) { return {{"spec", {{"terminationGracePeriodSeconds", seconds}}}}; }
Json toleratingAll() { return R"({"spec": {"tolerations": [{"operator": "Exists"}]}})"_json; }

struct Trial {
  diagnosis::Forecast before;
  NodeTeardown::Status after;

  [[nodiscard]] std::string warnings() const {
    TeardownStatus status = after;
    std::erase_if(status.causes, std::not_fn(&Cause::warns));
    return testing::codesIn(status);
  }
  // Returns the names without their random ends, in the order of eviction.
  [[nodiscard]] std::vector<std::string> criticalPath() const {
    std::vector<DrainedPod> pods = after.pods;
    std::ranges::sort(pods, {}, &DrainedPod::startMs);
    std::vector<std::string> names;
    for (const DrainedPod& pod : pods) {
      if (pod.critical) names.push_back(pod.pod.name.substr(0, pod.pod.name.rfind('-')));
    }
    return names;
  }
};

// Also checks that the drain ended within the forecast's bounds.
Trial drainedByKarpenter(const std::string& name, const std::string& claim, TrialSetup setup = {}) {
  RecordedCluster cluster("karpenter", "kwok-" + name + "-" + claim, std::move(setup));
  if (name.starts_with("r-")) cluster.addRecordsOf("karpenter/" + name + ".jsonl.gz");
  cluster.playUntil("Node", "deletionTimestamp");
  Trial trial{cluster.forecast(drainerNamed("Karpenter"))};
  cluster.playUntil();
  trial.after = cluster.status().value();
  EXPECT_EQ(trial.after.outcome, Outcome::Deleted) << name;
  EXPECT_EQ(trial.after.durationMs, trial.after.nodeGoneMs) << name;
  EXPECT_LE(trial.before.lowerMs, trial.after.durationMs) << name;
  // No forecast knows of a fault that has yet to begin.
  if (name != "r-hung-cni") {
    EXPECT_LE(trial.after.phases.at(0).durationMs, trial.before.upperMs.value_or(INT64_MAX)) << name;
  }
  return trial;
}

TEST(Karpenter, EachGroupWaitsForTheLastPodOfTheOneBefore) {
  const Trial trial = drainedByKarpenter(
      "r-routine", "npxpl",
      {{{"r-routine-everywhere", toleratingAll()},
        {"r-routine-dns", {{"spec", {{"priorityClassName", "system-cluster-critical"}}}}}}});
  EXPECT_EQ(std::tuple(trial.before.pods.size(), trial.before.blocked(), trial.warnings()),
            std::tuple(size_t{4}, false, ""));
  EXPECT_THAT(trial.criticalPath(),
              ElementsAre("r-routine-slow-6f6955cd4f", "r-routine-logs", "r-routine-dns-85b74dcf49"));
}

TEST(Karpenter, AnEmptyNodeTakesFiveSecondsThatAreNotTheClouds) {
  for (const Trial& trial :
       {drainedByKarpenter("f-empty", "85cbg", {{{"f-empty-everywhere", toleratingAll()}}}),
        drainedByKarpenter("f-drift", "gdwfj")}) {
    EXPECT_GE(trial.before.lowerMs, 4000);
    EXPECT_EQ(trial.warnings(), "");
    EXPECT_LT(trial.after.costOf(Severity::Info), 1000);
  }
}

TEST(Karpenter, AnOptOutOrABudgetHoldsItUntilItEnds) {
  const Trial forever = drainedByKarpenter("f-dnd", "n8ss7");
  EXPECT_FALSE(forever.before.upperMs);
  EXPECT_EQ(forever.warnings(), "DisruptionOptOut");

  const Trial timed = drainedByKarpenter("f-dnd-duration", "5rw6p");
  EXPECT_TRUE(timed.before.upperMs && timed.before.lowerMs > 20'000 && !timed.before.blocked());
  EXPECT_EQ(timed.warnings(), "DisruptionOptOut");

  const Trial guarded = drainedByKarpenter("f-budget", "7vlzf", {.guarded = "f-budget-db"});
  EXPECT_TRUE(guarded.before.blocked());
  EXPECT_EQ(guarded.warnings(), "EvictionBlocked");
  EXPECT_FALSE(guarded.after.causes.at(0).facts.reason);
}

TEST(Karpenter, TheNodesDeadlineOverridesOptOutsAndBudgets) {
  const Trial budget =
      drainedByKarpenter("f-budget-tgp", "qptf9", {{{"f-budget-tgp-db", withGrace(10)}}, "f-budget-tgp-db"});
  EXPECT_EQ(std::pair(budget.before.blocked(), budget.before.upperMs),
            std::pair(true, std::optional<int64_t>(40'000)));
  EXPECT_THAT(budget.after.causes.at(0).detail,
              ::testing::HasSubstr("overrode disruption budget default/guard"));

  const Trial optOut = drainedByKarpenter(
      "r-dnd-tgp", "6d2zk", {{{"r-dnd-tgp-job", withGrace(10)}, {"r-dnd-tgp-logs", withGrace(5)}}});
  EXPECT_EQ(optOut.after.causes.at(0).facts.reason, Reason::OptOutOverridden);
  EXPECT_THAT(optOut.criticalPath(), ElementsAre("r-dnd-tgp-job-7c579c86d8", "r-dnd-tgp-logs"));

  const Trial atOnce = drainedByKarpenter("r-long-grace", "5r2gx", {{{"r-long-grace", withGrace(120)}}});
  for (const auto& pod : atOnce.before.pods)
    EXPECT_EQ(pod.prospect, ForecastResult::MayBeKilled) << pod.reason;
  EXPECT_EQ(atOnce.warnings(), "KilledAtDeadline DisruptionOptOut");
}

TEST(Karpenter, AnOptOutKeepsTheNodeFromBeingChosenEvenIfItsPodWouldStay) {
  for (const std::string name : {"f-dnd-unchosen", "f-dnd-tolerant"}) {
    RecordedCluster cluster("karpenter", "kwok-" + name, {{{"f-dnd-tolerant", toleratingAll()}}});
    cluster.playUntil();
    EXPECT_TRUE(cluster.forecast(drainerNamed("Karpenter")).blocked()) << name;
    EXPECT_FALSE(cluster.status()) << name;
  }
}

TEST(Karpenter, AVolumeIsAWarningOnlyIfTheMachineEndsWithIt) {
  EXPECT_EQ(drainedByKarpenter("f-volume", "5b4tt").warnings(), "");
  const Trial trial = drainedByKarpenter("f-volume-tgp", "v4rx7", {{{"f-volume-tgp-db", withGrace(5)}}});
  EXPECT_EQ(trial.warnings(), "VolumeDetachPending");
  EXPECT_EQ(trial.after.causes.at(0).facts.reason, Reason::StillAttached);
}

TEST(Karpenter, ItDoesNotWaitForAFinishedPodsFinalizer) {
  for (const Trial& trial :
       {drainedByKarpenter("r-finalizer", "rhn8m"), drainedByKarpenter("f-stuck-pod", "549dq")}) {
    EXPECT_EQ(trial.warnings(), "");
    EXPECT_EQ(std::ranges::count(trial.after.pods, true, &DrainedPod::leftBehind), 1);
  }
}

TEST(Karpenter, ItGivesUpOnAPodAMinuteAfterItsGracePeriod) {
  const TrialSetup setup{{{"r-hung-cni", withGrace(5)}}};
  const Trial trial = drainedByKarpenter("r-hung-cni", "74vz4", setup);
  EXPECT_EQ(trial.warnings(), "SlowNetwork");
  EXPECT_EQ(trial.after.pods.at(0).leftBehind, true);

  RecordedCluster during("karpenter", "kwok-r-hung-cni", setup);
  during.addRecordsOf("karpenter/r-hung-cni.jsonl.gz");
  during.playUntil("NodeClaim", "True:Drained");
  EXPECT_NEAR(static_cast<double>(during.forecast(drainerNamed("Karpenter")).upperMs.value()), 70'000, 5000);
}

Trial offeredToAutoscaler(const std::string& name, const Json& patch = Json::object()) {
  RecordedCluster cluster("autoscaler", name, {{{name, patch}}});
  cluster.playUntil("Node", "ToBeDeletedByClusterAutoscaler");
  Trial trial{cluster.forecast(drainerNamed("ClusterAutoscaler"))};
  cluster.playUntil();
  trial.after = cluster.status().value_or(NodeTeardown::Status());
  return trial;
}

TEST(Autoscaler, ItRemovesExactlyTheNodesThatTheForecastLetsGo) {
  const auto withVolume = [](const char* medium) {
    return Json{{"spec", {{"volumes", {{{"name", "v"}, {"emptyDir", {{"medium", medium}}}}}}}}};
  };
  for (const auto& [name, patch] :
       std::map<std::string, Json>{{"r-routine", Json::object()},
                                   {"f-empty", Json::object()},
                                   {"f-memory-dir", withVolume("Memory")},
                                   {"f-safe-volumes", withVolume("")},
                                   {"f-not-safe", Json::object()},
                                   {"f-system-pod", {{"metadata", {{"namespace", "kube-system"}}}}}}) {
    const Trial trial = offeredToAutoscaler(name, patch);
    const bool stayed = name == "f-not-safe" || name == "f-system-pod";
    EXPECT_EQ(trial.before.blocked(), stayed) << name;
    EXPECT_EQ(trial.after.outcome == Outcome::Deleted, !stayed) << name;
    EXPECT_EQ(trial.warnings(), "") << name;
  }
  EXPECT_TRUE(offeredToAutoscaler("f-memory-dir", withVolume("")).before.blocked());
  EXPECT_NE(offeredToAutoscaler("f-late-budget").after.outcome, Outcome::Deleted);
}

TEST(Autoscaler, ItEvictsADaemonSetsPodAndDoesNotWaitForIt) {
  const Trial trial = offeredToAutoscaler("r-routine");
  ASSERT_EQ(trial.after.pods.size(), 3);
  EXPECT_EQ(std::ranges::count(trial.after.pods, true, &DrainedPod::leftBehind), 1);
  EXPECT_THAT(trial.criticalPath(), ElementsAre("r-routine-slow-6f6955cd4f"));
  EXPECT_EQ(trial.after.durationMs, trial.after.nodeGoneMs);
}

}  // namespace
}  // namespace ebb::controller
