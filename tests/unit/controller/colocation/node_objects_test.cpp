#include "unit/controller/colocation/fixture.h"

namespace ebb::controller {
namespace {

class Companion : public Colocated {
 public:
  Companion() {
    cluster.noteCleaned = [this](const std::string& node, const std::string& object) {
      cleaned += node + ":" + object;
    };
    slos.endList();
    metrics.endList();
  }

  kube::Store<colocation::NodeSlo> slos{colocation::parseNodeSlo};
  NodeObjectReconciler<colocation::NodeSlo> sloJob{cluster, slos, source};
  NodeObjectReconciler<colocation::NodeMetric> metricJob{cluster, metrics, source};
  std::string cleaned;
};

TEST_F(Companion, T4AnObjectWithoutItsNodeIsDeleted) {
  testing::put(slos, objectNamed("a", "slo-uid"));
  testing::put(metrics, objectNamed("a", "metric-uid"));
  for (Reconciler* job : std::vector<Reconciler*>{&sloJob, &metricJob}) {
    api->replyNotFound();
    api->reply(200, Json::object());
    EXPECT_TRUE(settle(*job));
  }
  EXPECT_EQ(methods(), "GET DELETE GET DELETE");
  EXPECT_EQ(lastBody()["preconditions"], (Json{{"uid", "metric-uid"}, {"resourceVersion", "7"}}));
  EXPECT_EQ(cleaned, "a:NodeSLO/aa:NodeMetric/a");
}

TEST_F(Companion, T5NotFoundIsSuccessAndAnyOtherErrorIsRetried) {
  testing::put(slos, objectNamed("a", "slo-uid"));
  api->replyNotFound();
  api->reply(500, Json::object());
  EXPECT_FALSE(settle(sloJob));
  clock.advance(1s);
  api->replyNotFound();
  api->replyNotFound();
  EXPECT_TRUE(settle(sloJob));
  EXPECT_EQ(methods(), "GET DELETE GET DELETE");
  EXPECT_EQ(sloJob.queue().size(), 0U);
  EXPECT_EQ(cleaned, "");
}

TEST_F(Companion, T6BothAbsentIsNoWrite) {
  EXPECT_TRUE(sloJob.reconcile("a"));
  EXPECT_TRUE(metricJob.reconcile("a"));
  EXPECT_EQ(methods(), "");
}

TEST_F(Companion, OnlyNotFoundOfTheNodeLetsADeleteThrough) {
  testing::put(slos, objectNamed("a", "slo-uid"));
  for (const int status : {200, 403, 404, 429, 500}) {
    api->reply(status, Json::object());
    EXPECT_EQ(sloJob.reconcile("a").has_value(), status == 200);
  }
  EXPECT_EQ(methods(), "GET GET GET GET GET");
}

TEST_F(Companion, ATerminatingNodeCountsAsPresent) {
  Json node = objectNamed("a", "node-uid");
  node["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z";
  testing::put(cluster.nodes, node);
  api->reply(201, Json::object());
  EXPECT_TRUE(settle(metricJob));
  EXPECT_EQ(methods(), "POST");
}

}  // namespace
}  // namespace ebb::controller
