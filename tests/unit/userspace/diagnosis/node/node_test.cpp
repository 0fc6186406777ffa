#include <gtest/gtest.h>

#include "diagnosis/findings/findings.h"
#include "diagnosis/forecast/forecast.h"
#include "diagnosis/forecast/ranking.h"
#include "diagnosis/node/episode.h"
#include "diagnosis/workload/totals.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

class Episodes : public ::testing::Test {
 protected:
  const NodeTeardown::Status& advanceTo(int64_t millis) {
    facts.now = at(millis);
    episode = diagnosis::advance(episode, facts);
    static const NodeTeardown::Status kNone;
    return episode ? episode->record.status : kNone;
  }

  diagnosis::NodePod& nodePod(const std::string& name) {
    return facts.pods.emplace_back(diagnosis::NodePod{{"shop", name, name}});
  }

  void leaves(const std::string& name, int64_t from, int64_t to) {
    facts.pods.push_back({{"shop", name, name}, at(from), at(to)});
  }

  diagnosis::NodeFacts facts{.node = {"node-a", "node-uid"},
                             .cordon = "Cordon",
                             .cordonedAt = at(0),
                             .recordOf = [](const std::string& uid) {
                               return std::make_shared<const PodTeardown>(uid.starts_with("deaf")
                                                                              ? deafScene(uid).record()
                                                                              : healthyScene(uid).record());
                             }};
  std::optional<diagnosis::Episode> episode;
};

TEST_F(Episodes, ACordonAloneOpensNoneEvenBesideABudget) {
  nodePod("stays");
  nodePod("guarded").blocked = diagnosis::evictionBlocked("shop/web", 1, 1, {});
  advanceTo(60'000);
  EXPECT_FALSE(episode);
}

TEST_F(Episodes, TheCriticalPathRunsThroughPodsThatWaitedOnEachOther) {
  leaves("deaf-1", 0, 31'000);
  leaves("quick", 0, 900);
  leaves("deaf-2", 31'100, 62'000);
  leaves("deaf-beside", 100, 30'900);
  const auto& status = advanceTo(62'001);
  EXPECT_EQ(status.outcome, Outcome::Emptied);
  ASSERT_EQ(status.causes.size(), 1);
  EXPECT_EQ(status.causes[0].costMs, 60'000);
  EXPECT_EQ(status.causes[0].pods,
            (std::vector<std::string>{"shop/deaf-2", "shop/deaf-1", "shop/deaf-beside"}));
  EXPECT_EQ(std::ranges::count(status.pods, true, &DrainedPod::critical), 2);
}

TEST_F(Episodes, APodThatMerelyEndedBeforeALaterEvictionIsNotCritical) {
  leaves("deaf-early", 0, 9900);
  leaves("beside", 9000, 12'000);
  leaves("deaf-last", 10'000, 41'000);
  EXPECT_EQ(std::ranges::count(advanceTo(41'001).pods, true, &DrainedPod::critical), 1);
}

TEST_F(Episodes, DeletingAnEmptiedNodeReopensItsEpisode) {
  leaves("quick", 0, 900);
  advanceTo(1000);
  facts.goneAt = at(5000);
  EXPECT_EQ(phasesOf(advanceTo(5001)), "Drain 900, Removal 4100");
  EXPECT_EQ(episode->record.status.outcome, Outcome::Deleted);
  EXPECT_EQ(episode->record.spec.episode, 1);
}

TEST_F(Episodes, UncordoningEndsOneAndTheNextDrainIsAnother) {
  leaves("quick", 0, 900);
  nodePod("stays");
  EXPECT_FALSE(advanceTo(1000).complete());
  facts.cordon = "";
  EXPECT_EQ(advanceTo(2000).outcome, Outcome::Returned);
  facts.cordon = "Cordon";
  facts.cordonedAt = at(9000);
  facts.pods.back().deletedAt = at(9100);
  EXPECT_EQ(advanceTo(9200).pods.size(), 1);
  EXPECT_EQ(episode->record.spec.episode, 2);
}

TEST_F(Episodes, NeitherACordonNorAnEarlyTaintIsADrainThoughBudgetsBlockEveryPod) {
  nodePod("guarded").blocked = diagnosis::evictionBlocked("shop/web", 1, 1, {});
  for (const char* cordon : {"Cordon", "karpenter.sh/disrupted"}) {
    facts.cordon = cordon;
    advanceTo(60'000);
    EXPECT_FALSE(episode) << cordon;
  }
  facts.deletedAt = at(60'000);
  EXPECT_EQ(advanceTo(66'000).causes.at(0).code, Code::EvictionBlocked);
}

TEST_F(Episodes, ABudgetBlocksACordonedNodeOnlyFromItsFirstEviction) {
  nodePod("guarded").blocked = diagnosis::evictionBlocked("shop/web", 1, 1, {});
  nodePod("deaf-by-hand").deletedAt = at(0);
  EXPECT_TRUE(diagnosis::isOverdue(advanceTo(20'000)));
  facts.pods.back().goneAt = at(31'000);
  EXPECT_FALSE(advanceTo(100'000).hasCause(Code::EvictionBlocked));
  EXPECT_FALSE(diagnosis::isOverdue(episode->record.status));

  leaves("evicted", 200'000, 200'900);
  facts.pods.back().evicted = true;
  EXPECT_FALSE(advanceTo(201'000).hasCause(Code::EvictionBlocked));
  // The record keeps the evidence after the controller has forgotten the pod.
  facts.pods.pop_back();
  const auto& status = advanceTo(500'000);
  EXPECT_EQ(status.causes.at(0).code, Code::EvictionBlocked);
  EXPECT_EQ(status.causes.at(0).costMs, 300'000);
  EXPECT_TRUE(diagnosis::isOverdue(status));
}

TEST_F(Episodes, ABudgetIsBilledUntilItsPodIsEvicted) {
  facts.setNode({.taints = {"ToBeDeletedByClusterAutoscaler"}});
  nodePod("guarded").blocked = diagnosis::evictionBlocked("shop/web", 1, 1, {"web-1"});
  EXPECT_EQ(advanceTo(6000).causes.at(0).code, Code::EvictionBlocked);
  facts.pods.clear();
  leaves("guarded", 20'000, 20'900);
  EXPECT_EQ(advanceTo(21'000).causes.at(0).costMs, 20'000);
}

TEST_F(Episodes, PodsUnderADeletedNodeAreOrphans) {
  facts.cordon = "";
  facts.goneAt = at(0);
  nodePod("left");
  EXPECT_EQ(advanceTo(10).causes.at(0).code, Code::NodeDeletedUndrained);
  facts.pods.clear();
  leaves("left", 51'000, 51'020);
  EXPECT_EQ(phasesOf(advanceTo(51'100)), "Orphans 51020");
}

TEST_F(Episodes, AStepAfterTheDrainIsAWarningOnlyAfterItsUsualTime) {
  facts.setNode({.meta = {.finalizers = {"karpenter.sh/termination"}, .deletionAt = WallTime()}});
  facts.deletedAt = at(0);
  facts.volumes = {{{.volume = "pv-1"}}};
  const auto delayAt = [&](Duration time) {
    const auto& causes = advanceTo(toMillis(time)).causes;
    const Cause& cause = *std::ranges::find_if(causes, &Cause::ongoing);
    return fmt::format("{} {}", nameOf(cause.code), nameOf(cause.severity));
  };
  EXPECT_EQ(delayAt(1min), "VolumeDetachPending Info");
  EXPECT_EQ(delayAt(3min), "VolumeDetachPending Warning");
  facts.volumes.clear();
  EXPECT_EQ(delayAt(12min), "MachineTerminating Info");
  EXPECT_EQ(delayAt(30min), "MachineTerminating Warning");
  EXPECT_EQ(delayAt(2h), "Finalizer Warning");
  EXPECT_EQ(episode->record.status.steps.front().endMs, toMillis(3min));
}

TEST_F(Episodes, AnUnknownFinalizerIsNamedOnceTheDrainersOwnHasGone) {
  facts.setNode(
      {.meta = {.finalizers = {"karpenter.sh/termination", "example.com/hold"}, .deletionAt = WallTime()}});
  facts.deletedAt = at(0);
  EXPECT_FALSE(advanceTo(20'000).hasCause(Code::Finalizer));
  facts.finalizers = {"example.com/hold"};
  EXPECT_EQ(advanceTo(50'000).causes.at(0).culprit, "example.com/hold");
  facts.goneAt = at(60'000);
  EXPECT_EQ(advanceTo(60'000).causes.at(0).costMs, 40'000);
}

TEST(OptOut, WithADurationEndsThatLongAfterThePodsStart) {
  const auto blocks = [](const char* value, std::optional<WallTime> started) {
    const Pod pod{.annotations = {{"karpenter.sh/do-not-disrupt", value}}, .startedAt = started};
    return diagnosis::optOutOf(pod, drainerNamed("Karpenter"), nullptr, WallTime(1h)).has_value();
  };
  EXPECT_TRUE(blocks("90m", WallTime()));
  EXPECT_TRUE(blocks("30m", std::nullopt));
  for (const char* value : {"30m", "false", "True", "0", "2d", ""})
    EXPECT_FALSE(blocks(value, WallTime())) << value;
}

TEST(ApiOnly, DoesNotGuessWhyAContainerWasKilled) {
  Scene scene;
  const Pod first = scene.deleted().pod;
  scene.pod.containers[0] = {.name = "app", .exitCode = 137};
  const PodTeardown record = diagnosis::diagnoseFromApi(
      {.first = first, .last = scene.pod, .gone = true, .elapsed = 31s, .finishedAfter = 30s});
  EXPECT_EQ(phasesOf(record.status), "Shutdown 30000, Api 1000");
  EXPECT_EQ(record.status.causes.at(0).code, Code::Unexplained);
  EXPECT_FALSE(record.status.processesAlive.has_value());
}

TEST(ApiOnly, AnOutageStaysTheCauseOnceTheNodeIsBack) {
  Scene scene;
  const Pod first = scene.deleted().pod;
  scene.pod.containers[0] = {.name = "app", .exitCode = 137};
  const PodTeardown record = diagnosis::diagnoseFromApi({.first = first,
                                                         .last = scene.pod,
                                                         .gone = true,
                                                         .elapsed = 201s,
                                                         .finishedAfter = 200s,
                                                         .wasUnreachable = true});
  ASSERT_EQ(record.status.causes.size(), 1);
  EXPECT_EQ(record.status.causes[0].code, Code::NodeUnreachable);
  EXPECT_EQ(record.status.causes[0].costMs, 200'000);
}

TEST(ApiOnly, AnOutageAndAFinalizerThatHoldsThePodAfterItAreBothNamed) {
  Scene scene;
  const Pod first = scene.deleted().pod;
  scene.pod.containers[0] = {.name = "app", .exitCode = 0};
  scene.pod.meta.finalizers = {"example.com/hold"};
  scene.pod.meta.deletionGraceSeconds = 0;
  for (const auto health : {diagnosis::NodeHealth::Silent, diagnosis::NodeHealth::Heard}) {
    const PodTeardown record = diagnosis::diagnoseFromApi({.first = first,
                                                           .last = scene.pod,
                                                           .elapsed = 60s,
                                                           .finishedAfter = 2s,
                                                           .node = health,
                                                           .wasUnreachable = true});
    EXPECT_TRUE(record.status.hasCause(Code::NodeUnreachable));
    EXPECT_TRUE(record.status.hasCause(Code::Finalizer));
  }
}

TEST(ApiOnly, AServerWhoseClockIsAheadGivesNoNegativeTime) {
  Scene scene;
  EXPECT_EQ(diagnosis::diagnoseFromApi(scene.deleted().pod, diagnosis::NodeHealth::Heard, "", WallTime(23h))
                .status.durationMs,
            0);
}

TEST(Forecast, HistoryTightensTheBoundAndClearsAnotherStopSignal) {
  diagnosis::Candidate candidate{Scene().pod};
  const NodeTracer tracer{
      .status = {.sampledPods = {"uid"}, .deaf = {{.pod = {.uid = "uid"}, .container = "app"}}}};
  Node node;
  const diagnosis::Drain drain{node, kKubectl, nullptr, &tracer};
  EXPECT_EQ(diagnosis::forecastDrain(drain, {candidate}).lowerMs, 30'000);

  PodTeardown past = healthyScene("earlier").record();
  past.status.containers[0].signal = "SIGQUIT";
  const std::vector history(3, past);
  candidate.history = history;
  const auto forecast = diagnosis::forecastDrain(drain, {candidate});
  EXPECT_EQ(forecast.pods.at(0).prospect, diagnosis::ForecastResult::Stops);
  EXPECT_EQ(forecast.upperMs, 2 * 830 + 5500);
  node.silent = true;
  EXPECT_FALSE(diagnosis::forecastDrain(drain, {candidate}).upperMs);
}

TEST(Forecast, AnotherRevisionOrADeclaredShutdownKeepsTheBoundWide) {
  diagnosis::Candidate candidate{Scene().pod};
  const std::vector history(3, healthyScene("earlier").record());
  candidate.history = history;
  const Node node;
  const auto upperMs = [&] {
    return diagnosis::forecastDrain({node, kKubectl}, {candidate}).upperMs.value();
  };
  EXPECT_LT(upperMs(), 15'000);
  candidate.pod.annotations = {{kExpectedShutdownAnnotation, "26s"}};
  EXPECT_GT(upperMs(), 26'000);
  candidate.pod.annotations = {};
  candidate.pod.meta.labels = {{"pod-template-hash", "new"}};
  EXPECT_GT(upperMs(), 30'000);
}

TEST(Forecast, NamesTheDeclaredStopSignal) {
  diagnosis::Candidate candidate{Scene().pod};
  const NodeTracer tracer{
      .status = {.deaf = {{.pod = {.uid = "uid"}, .container = "app", .handles = {"SIGQUIT"}}}}};
  const Node node;
  const auto forecastWith = [&](const char* signal) {
    candidate.pod.containers[0].stopSignal = signal;
    return diagnosis::forecastDrain({node, kKubectl, nullptr, &tracer}, {candidate}).pods.at(0);
  };
  EXPECT_EQ(forecastWith("SIGQUIT").prospect, diagnosis::ForecastResult::Stops);
  EXPECT_EQ(forecastWith("SIGUSR1").prospect, diagnosis::ForecastResult::Killed);
  EXPECT_TRUE(forecastWith("SIGUSR1").reason.ends_with("does not handle SIGUSR1"));
}

TEST(OptOut, EachDrainerAcceptsItsOwnSpellings) {
  for (const char* value : {"wait-completed", "WaitCompleted", "Wait-Completed"}) {
    const Pod pod{.meta = {.labels = {{"cluster.x-k8s.io/drain", value}}}};
    EXPECT_TRUE(diagnosis::optOutOf(pod, drainerNamed("ClusterAPI"), nullptr, {})) << value;
  }
  EXPECT_FALSE(
      drainerNamed("ClusterAPI").waitsFor({.meta = {.labels = {{"cluster.x-k8s.io/drain", "Skip"}}}}));

  Pod pod{.meta = {.ns = "kube-system", .createdAt = WallTime()}, .workload = Workload{"Job", "a"}};
  const auto keepsNode = [&](bool hasBudget, Duration age) {
    return diagnosis::choicePreventedBy(pod, drainerNamed("ClusterAutoscaler"), hasBudget, after({}, age))
        .has_value();
  };
  EXPECT_EQ(std::tuple(keepsNode(false, 59min), keepsNode(true, 59min), keepsNode(false, 61min)),
            std::tuple(true, false, false));
  pod.annotations = {{"cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion"}};
  EXPECT_TRUE(keepsNode(true, 2h));
  pod = {.workload = Workload{"Cluster", "postgres"}};
  EXPECT_TRUE(keepsNode(true, 2h));
}

TEST(Ranking, AddsUpWasteByWorkload) {
  const StopTotals healthy = diagnosis::totalsOf(healthyScene().record());
  StopTotals mixed = diagnosis::totalsOf(deafScene().record());
  for (int i = 0; i < 2; ++i) diagnosis::addStops(mixed, healthy);
  std::vector ranks{diagnosis::rankOf("shop", {"Deployment", "fine"}, healthy),
                    diagnosis::rankOf("shop", {"Deployment", "deaf"}, mixed)};
  diagnosis::sortWorstFirst(ranks);
  EXPECT_EQ(std::tuple(ranks[0].teardowns, ranks[0].wastedMs, ranks[0].p50Ms, ranks[0].p99Ms),
            std::tuple(3, 30'000, 830, 30'825));
  EXPECT_EQ(ranks[0].usualCause, Code::SignalIgnored);
}

}  // namespace
}  // namespace ebb::testing
