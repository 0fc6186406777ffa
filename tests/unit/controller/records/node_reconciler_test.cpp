#include "controller/records/node_reconciler.h"

#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

// Starts with the finished record of a Node that has just been deleted.
class NodeRecords : public ScriptedController {
 public:
  NodeRecords() {
    reconciler.startTerm(client);
    cluster.nodes.deleted(testing::parsed(objectNamed("a", "node-uid")).root(), /*late=*/false);
    api->reply(500, Json::object());
    EXPECT_FALSE(settle(reconciler));
    stored = lastBody();
    stored["metadata"]["resourceVersion"] = "1";
    api->reply(201, stored);
    clock.advance(1s);
    EXPECT_TRUE(settle(reconciler));
    testing::put(tracker->nodeTeardowns, stored);
    api->requests.clear();
    cluster.noteCleaned("a", "CSINode/a");
  }

  std::shared_ptr<DeletionTracker> tracker = std::make_shared<DeletionTracker>(cluster);
  NodeTeardownReconciler reconciler{cluster, tracker};
  Json stored;
};

TEST_F(NodeRecords, AWriteKeepsTheExportersLabel) {
  stored["metadata"]["resourceVersion"] = "2";
  stored["metadata"]["labels"][kExportedLabel] = "printed";
  api->reply(409, Json::object());
  api->reply(200, stored);
  api->reply(200, stored);
  EXPECT_TRUE(settle(reconciler));
  stored["status"]["cleaned"] = {"CSINode/a"};
  EXPECT_EQ(lastBody(), stored);
}

TEST_F(NodeRecords, AConflictWithAnotherLeaderKeepsWhatBothCleaned) {
  stored["metadata"]["resourceVersion"] = "2";
  stored["status"]["cleaned"] = {"Lease/a"};
  api->reply(409, Json::object());
  api->reply(200, stored);
  EXPECT_FALSE(settle(reconciler));
  testing::put(tracker->nodeTeardowns, stored);
  api->reply(200, stored);
  EXPECT_TRUE(settle(reconciler));
  EXPECT_EQ(lastBody()["status"]["cleaned"], Json({"Lease/a", "CSINode/a"}));
}

TEST_F(NodeRecords, AnExpiredRecordIsNotCreatedAgain) {
  api->replyNotFound();
  EXPECT_TRUE(settle(reconciler));
  EXPECT_EQ(methods(), "PUT");
}

using Budgets = ScriptedController;

TEST_F(Budgets, TheIndexFollowsLabelsSelectorsAndStatus) {
  DeletionTracker tracker(cluster);
  Json pod{{"metadata", {{"namespace", "shop"}, {"name", "web"}, {"labels", {{"app", "web"}}}}}};
  Json budget{{"metadata", {{"namespace", "shop"}, {"name", "guard"}}},
              {"spec", {{"selector", {{"matchLabels", {{"app", "web"}}}}}}}};
  const auto selecting = [&] { return tracker.budgetIndex.selecting(*cluster.pods.get("shop/web")); };
  testing::put(cluster.pods, pod);
  EXPECT_TRUE(selecting().empty());
  testing::put(tracker.budgets, budget);
  EXPECT_EQ(selecting().size(), 1);

  budget["status"]["disruptionsAllowed"] = 3;
  testing::put(tracker.budgets, budget);
  EXPECT_EQ(selecting().at(0)->allowed, 3);

  pod["metadata"]["labels"]["app"] = "other";
  testing::put(cluster.pods, pod);
  EXPECT_TRUE(selecting().empty());
  budget["spec"]["selector"] = Json::object();
  testing::put(tracker.budgets, budget);
  EXPECT_EQ(selecting().size(), 1);
  tracker.budgets.deleted(testing::parsed(budget).root(), /*late=*/false);
  EXPECT_TRUE(selecting().empty());
}

}  // namespace
}  // namespace ebb::controller
