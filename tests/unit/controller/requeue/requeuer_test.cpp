#include "controller/requeue/requeuer.h"

#include <gmock/gmock.h>

#include "unit/support/scripted_api.h"

namespace ebb::controller {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Json stuckPod(const std::string& name, const Json& more = Json::object()) {
  Json pod = Json::parse(R"({
    "spec": {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]},
    "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}})");
  pod["metadata"] = {{"namespace", "shop"}, {"name", name}, {"uid", "uid-" + name}};
  pod.merge_patch(more);
  return pod;
}

struct Requeuing : ::testing::Test, testing::ScriptedCluster {
  Requeuing() { job.startTerm(client); }

  void deleteNode() {
    cluster.nodes.deleted(testing::parsed({{"metadata", {{"name", "b"}}}}).root(), /*late=*/false);
  }

  // Handles what is due, and returns the requests made.
  std::vector<std::string> run(const char* version = nullptr, int patches = 0) {
    if (version != nullptr) api->reply(200, {{"gitVersion", version}});
    for (int i = 0; i < patches; ++i) api->reply(200, Json::object());
    api->requests.clear();
    while (const auto handled = job.queue().runOnce()) EXPECT_TRUE(*handled);
    std::vector<std::string> paths;
    for (const kube::Request& request : api->requests) paths.push_back(request.path);
    return paths;
  }

  Cluster cluster{client, "ebb-system"};
  RequeueReconciler job{cluster};
};

constexpr const char* kStuckPath = "/api/v1/namespaces/shop/pods/stuck";

TEST(Version, OnlyThoseBefore132Forget) {
  const auto forgets = [](const char* text) {
    return ignoresNodeDeletions(testing::parsed({{"gitVersion", text}}).root());
  };
  for (const char* old : {"v1.27.16", "v1.31.4", "v1.31.2-eks-7f9249a", "v1.30.5+k3s1", "v1.9.0"})
    EXPECT_TRUE(forgets(old).value()) << old;
  for (const char* fixed : {"v1.32.0", "v1.34.3-gke.100", "v1.100.0", "v2.0.0"})
    EXPECT_FALSE(forgets(fixed).value()) << fixed;
  for (const char* odd : {"", "v1", "latest.build"})
    EXPECT_TRUE(forgets(odd).failedWith(Fault::Invalid)) << odd;
}

TEST_F(Requeuing, WakesOnlyPodsThatASpreadConstraintMayHoldBack) {
  testing::put(cluster.pods, stuckPod("stuck"));
  for (const auto& [name, difference] : std::map<std::string, const char*>{
           {"bound", R"({"spec": {"nodeName": "a"}})"},
           {"plain", R"({"spec": {"topologySpreadConstraints": null}})"},
           {"soft", R"({"spec": {"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]}})"},
           {"untried", R"({"status": null})"},
           {"gated",
            R"({"status": {"conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]}})"},
           {"leaving", R"({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})"}})
    testing::put(cluster.pods, stuckPod(name, Json::parse(difference)));
  testing::put(cluster.nodes, {{"metadata", {{"name", "b"}}}});
  EXPECT_THAT(run(), IsEmpty());
  deleteNode();
  EXPECT_THAT(run("v1.31.4", 1), ElementsAre("/version", kStuckPath));
  EXPECT_EQ(Json::parse(api->requests.back().body)["metadata"]["uid"], "uid-stuck");
}

TEST_F(Requeuing, ABurstOfDeletionsCostsOneSweepAndOneRepeatWithANewValue) {
  testing::put(cluster.pods, stuckPod("stuck"));
  deleteNode();
  run("v1.31.4", 1);
  const std::string first = api->requests.back().body;
  clock.advance(1s);
  deleteNode();
  EXPECT_THAT(run(), IsEmpty());
  clock.advance(RequeueReconciler::kSweepSpacing);
  EXPECT_THAT(run("v1.31.4", 1), ElementsAre("/version", kStuckPath));
  EXPECT_NE(api->requests.back().body, first);
  EXPECT_EQ(job.queue().size(), 0);
}

TEST_F(Requeuing, TheRepeatSkipsAPodThatHasBeenBound) {
  testing::put(cluster.pods, stuckPod("stuck"));
  deleteNode();
  run("v1.31.4", 1);
  testing::put(cluster.pods, stuckPod("stuck", {{"spec", {{"nodeName", "a"}}}}));
  clock.advance(RequeueReconciler::kSweepSpacing);
  EXPECT_THAT(run("v1.31.4"), ElementsAre("/version"));
}

TEST_F(Requeuing, DoesNothingOnAFixedVersion) {
  testing::put(cluster.pods, stuckPod("stuck"));
  deleteNode();
  EXPECT_THAT(run("v1.32.0"), ElementsAre("/version"));
  EXPECT_EQ(job.queue().size(), 0);
}

TEST_F(Requeuing, APodThatHasGoneIsSuccessAndAnOutageIsNot) {
  testing::put(cluster.pods, stuckPod("stuck"));
  api->replyNotFound();
  EXPECT_TRUE(job.reconcile("shop/stuck"));
  api->disconnect();
  EXPECT_FALSE(job.reconcile("shop/stuck"));
}

}  // namespace
}  // namespace ebb::controller
