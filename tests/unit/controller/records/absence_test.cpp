// When an agent counts as absent, and what the controller does then.
#include "controller/records/api_only_reconciler.h"
#include "controller/records/node_reconciler.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

class Absence : public ScriptedController {
 public:
  Absence() {
    cluster.connectivity.note();
    beat();
  }

  void beat() {
    Json tracer = objectNamed("a", "tracer-uid");
    tracer["status"]["heartbeatAt"] = formatMicros(clock.wall());
    testing::put(cluster.tracers, tracer);
  }

  void stayInContactFor(Duration duration) {
    for (const BootTime end = clock.now() + duration; clock.now() < end; cluster.connectivity.note())
      clock.advance(1s);
  }

  void putOpenRecord(const char* code, const char* evidence = "Kernel") {
    Json record = objectNamed("pod-uid", "record-uid");
    record["spec"] = {{"pod", {{"namespace", "shop"}, {"name", "web"}, {"uid", "pod-uid"}}},
                      {"node", {{"name", "a"}, {"uid", "former-uid"}}}};
    record["status"] = {{"state", "InProgress"}, {"evidence", evidence}, {"causes", {{{"code", code}}}}};
    testing::put(cluster.podTeardowns, record);
  }

  std::shared_ptr<DeletionTracker> tracker = std::make_shared<DeletionTracker>(cluster);
  ApiOnlyReconciler apiOnly{cluster, tracker};
  NodeTeardownReconciler nodeReconciler{cluster, tracker};
};

TEST_F(Absence, AnOutageDoesNotCloseALiveAgentsRecord) {
  putOpenRecord("ForceDeletedAlive");
  clock.advance(5min);
  EXPECT_TRUE(settle(apiOnly));
  cluster.connectivity.note();
  stayInContactFor(kAgentAbsentAfter - 1s);
  EXPECT_TRUE(settle(apiOnly));
  EXPECT_EQ(methods(), "");

  stayInContactFor(1s);
  api->reply(200, Json::object());
  EXPECT_TRUE(settle(apiOnly));
  EXPECT_EQ(lastBody()["status"]["state"], "Complete");
}

TEST_F(Absence, AnOutageRevivesNoAgentThatWasAbsentBeforeIt) {
  stayInContactFor(kAgentAbsentAfter);
  clock.advance(5min);
  EXPECT_TRUE(cluster.agents.absent("a"));
  cluster.connectivity.note();
  EXPECT_TRUE(cluster.agents.absent("a"));
}

TEST_F(Absence, ContactThatComesAndGoesIsOneOutage) {
  for (int i = 0; i < 3; ++i) {
    clock.advance(5min);
    stayInContactFor(5s);
    EXPECT_FALSE(cluster.agents.absent("a"));
  }
}

TEST_F(Absence, ARecordThatComesAfterItsNodeHasReturnedIsWithdrawnAtOnce) {
  testing::put(cluster.pods, {{"metadata", {{"namespace", "shop"}, {"name", "web"}, {"uid", "pod-uid"}}},
                              {"spec", {{"nodeName", "a"}}}});
  testing::put(cluster.nodes, objectNamed("a", "new-uid"));
  EXPECT_TRUE(settle(apiOnly));
  putOpenRecord("NodeDeletedUndrained");
  api->reply(200, Json::object());
  EXPECT_TRUE(settle(apiOnly));
  EXPECT_EQ(methods(), "DELETE");
}

TEST_F(Absence, ItsOwnRecordIsFinishedIfAnAgentThatHasReturnedWritesNone) {
  const Json pod{{"metadata",
                  {{"namespace", "shop"},
                   {"name", "web"},
                   {"uid", "pod-uid"},
                   {"deletionTimestamp", formatSeconds(clock.wall())}}},
                 {"spec", {{"nodeName", "a"}}}};
  testing::put(cluster.nodes, objectNamed("a", "former-uid"));
  testing::put(cluster.pods, pod);
  putOpenRecord("NodeUnreachable", "ApiOnly");
  EXPECT_TRUE(settle(apiOnly));
  stayInContactFor(20s);
  cluster.pods.deleted(testing::parsed(pod).root(), /*late=*/false);
  stayInContactFor(9s);
  EXPECT_TRUE(settle(apiOnly));
  EXPECT_EQ(methods(), "");

  stayInContactFor(1s);
  api->reply(200, Json::object());
  EXPECT_TRUE(settle(apiOnly));
  ASSERT_EQ(methods(), "PUT");
  const Json status = lastBody()["status"];
  EXPECT_EQ(status["state"], "Complete");
  EXPECT_EQ(status["durationMs"], 20'000);
  EXPECT_EQ(status["causes"][0]["code"], "NodeUnreachable");
}

TEST_F(Absence, AnEarlierLeadersRecordOfAPodThatIsGoneIsClosedBesideALiveAgent) {
  putOpenRecord("NodeUnreachable", "ApiOnly");
  api->reply(200, Json::object());
  EXPECT_TRUE(settle(apiOnly));
  ASSERT_EQ(methods(), "PATCH");
  EXPECT_EQ(lastBody()["status"]["state"], "Complete");
}

TEST_F(Absence, ATracerGoesOnceItsAgentIsSilentAndALiveReadFindsNoNode) {
  stayInContactFor(60s);
  beat();
  stayInContactFor(kAgentAbsentAfter - 1s);
  EXPECT_TRUE(settle(nodeReconciler));
  EXPECT_EQ(methods(), "");

  stayInContactFor(1s);
  api->replyNotFound();
  api->reply(200, Json::object());
  EXPECT_TRUE(settle(nodeReconciler));
  EXPECT_EQ(methods(), "GET DELETE");
  EXPECT_EQ(lastBody()["preconditions"], Json({{"uid", "tracer-uid"}, {"resourceVersion", "7"}}));
}

TEST_F(Absence, ATracerStaysIfOnlyTheStoreLacksItsNode) {
  stayInContactFor(kAgentAbsentAfter);
  api->reply(200, objectNamed("a", "node-uid"));
  EXPECT_TRUE(settle(nodeReconciler));
  EXPECT_EQ(methods(), "GET");
}

}  // namespace
}  // namespace ebb::controller
