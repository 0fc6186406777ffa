#include "controller/records/export_label.h"
#include "controller/records/outage_reconciler.h"
#include "controller/records/workload_metrics.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

// The only replica of StatefulSet db is deleted, and its agent has written the record.
class Outages : public ScriptedController {
 protected:
  void SetUp() override {
    reconciler.startTerm(client);
    putReplica("old");
    putReplica("old", /*deleting=*/true);
    record.status.state = State::Complete;
    record.status.harms = {{.code = HarmCode::ConnectionsRefused, .remedy = Remedy{RemedyKind::AddSleep, 5}}};
  }

  void putReplica(const std::string& uid, bool deleting = false) {
    Json pod = R"({"metadata": {"namespace": "shop", "labels": {"app": "db"},
                                "ownerReferences": [{"kind": "StatefulSet", "name": "db", "controller": true}]},
                   "status": {"conditions": [{"type": "Ready", "status": "True"}]}})"_json;
    pod["metadata"].update({{"name", uid}, {"uid", uid}});
    if (deleting) pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z";
    testing::put(cluster.pods, pod);
  }

  void replyWanted() {
    api->reply(200, {{"spec", {{"replicas", 1}}}});
    api->reply(200, objectNamed("shop", "shop"));
  }

  void confirm() {
    replyWanted();
    api->reply(
        200,
        R"({"metadata": {"resourceVersion": "7"}, "items": [{"metadata": {"namespace": "shop"}, "spec": {"selector": {"app": "db"}}}]})"_json);
    ASSERT_TRUE(settle(reconciler));
  }

  // Returns the record with the reconciler's patch.
  PodTeardown patched() {
    Json object = kube::toObject(record);
    api->reply(200, Json::object());
    testing::put(cluster.podTeardowns, object);
    EXPECT_FALSE(cluster.counts(*cluster.podTeardowns.get("old")));
    EXPECT_TRUE(settle(reconciler));
    object.merge_patch(lastBody());
    return kube::kPodTeardowns.parse(testing::parsed(object).root());
  }

  OutageReconciler reconciler{cluster};
  PodTeardown record{.spec = {.pod = {"shop", "old", "old"}}};
};

TEST_F(Outages, AreWrittenAgainAfterTheAgentAndReplaceTheAdviceToSleep) {
  confirm();
  clock.advance(7s);
  putReplica("new");
  for (int writes = 0; writes < 2; ++writes) {
    const PodTeardown written = patched();
    EXPECT_EQ(written.status.firstHarm()->durationMs, 7000);
    EXPECT_EQ(written.status.harms.at(1).remedy->kind, RemedyKind::KeepReplica);
    EXPECT_TRUE(cluster.counts(written) && needsExport(written));
  }
}

TEST_F(Outages, AreInfoIfTheOldPodServedUntilTheNewOneWasReady) {
  confirm();
  clock.advance(7s);
  putReplica("new");
  record.status.containers = {{.signalMs = 10'000, .exitMs = 10'100}};
  const PodTeardown written = patched();
  EXPECT_FALSE(written.status.outage()->warns());
  EXPECT_EQ(written.status.harms.at(0).remedy->kind, RemedyKind::AddSleep);
}

TEST_F(Outages, ThatGoOnDelayTheExportForTwoMinutes) {
  confirm();
  replyWanted();
  EXPECT_FALSE(needsExport(patched()));
  clock.advance(diagnosis::kAwaitReplicaFor);
  replyWanted();
  EXPECT_TRUE(needsExport(patched()));
}

TEST_F(Outages, AreNoneInANamespaceThatIsBeingDeleted) {
  api->reply(200, {{"spec", {{"replicas", 1}}}});
  api->reply(200, {{"metadata", {{"deletionTimestamp", "2026-01-01T00:00:00Z"}}}});
  EXPECT_TRUE(settle(reconciler));
  record.meta.name = "old";
  EXPECT_TRUE(cluster.counts(record));
}

TEST(WorkloadMetrics, CountAFindingOnceAndKeepToTheirLimit) {
  testing::FakeClock clock;
  WorkloadMetricsSink sink(clock);
  sink.maxSeries = 1;
  const auto harm = [&](const std::string& uid, const std::string& name) {
    const PodTeardown record{.spec = {.pod = {"shop", uid, uid}, .workload = Workload{"Deployment", name}}};
    sink.accept(
        {.pod = std::make_shared<const PodTeardown>(record), .newHarms = {{.code = HarmCode::RequestsCut}}});
  };
  const auto shows = [](const std::string& series) {
    return metrics::text().find(series) != std::string::npos;
  };
  harm("a", "web");
  harm("a", "web");
  harm("b", "api");
  EXPECT_TRUE(shows(R"(namespace="shop",workload="web"} 1)") && shows(R"x({workload="(other)"} 1)x"));
  clock.advance(1h);
  harm("c", "api");
  EXPECT_TRUE(shows(R"(workload="api"} 1)") && !shows(R"(workload="web")"));
}

}  // namespace
}  // namespace ebb::controller
