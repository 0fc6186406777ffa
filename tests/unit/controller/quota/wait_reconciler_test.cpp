#include "controller/quota/wait_reconciler.h"

#include "unit/controller/quota/fixtures.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

// Quotas a and b have a max of 1, and every pod asks for 2. The server refuses the first Event.
class GatedPods : public ScriptedController {
 public:
  GatedPods() {
    cache->quotas.endList();
    for (const char* name : {"a", "b"}) testing::put(cache->quotas, quota::quotaObject(name, 0, 1));
    for (int i = 0; i < 100; ++i) api->reply(i == 0 ? 403 : 201, Json::object());
  }

  void addGated(const std::string& ns, const std::string& name, const StringMap& labels = {}) {
    Json pod = objectNamed(name, ns + name);
    pod["metadata"]["namespace"] = ns;
    pod["metadata"]["labels"] = labels;
    pod["metadata"]["creationTimestamp"] = formatSeconds(clock.wall());
    pod["spec"] = R"({"schedulingGates": [{"name": "ebbtrace.io/quota"}],
                      "containers": [{"resources": {"requests": {"cpu": 2}}}]})"_json;
    testing::put(cluster.pods, pod);
  }

  // Returns the Events that were sent meanwhile.
  std::vector<Json> eventsAfter(Duration wait) {
    clock.advance(wait);
    EXPECT_TRUE(settle(job));
    std::vector<Json> events;
    for (const kube::Request& request : std::exchange(api->requests, {}))
      events.push_back(Json::parse(request.body));
    return events;
  }

  std::shared_ptr<QuotaCache> cache = std::make_shared<QuotaCache>(cluster, quota::Release::Exited);
  QuotaWaitReconciler job{cluster, cache};
};

TEST_F(GatedPods, ALongQueueIsPacedAndNeitherItNorARefusalDelaysAnotherQuota) {
  for (int i = 0; i < 24; ++i) addGated("a", std::to_string(i));
  addGated("b", "last");
  const auto first = eventsAfter(0s);
  ASSERT_EQ(first.size(), QuotaWaitReconciler::kBatch);
  EXPECT_EQ(first[1]["regarding"]["name"], "last");
  for (const size_t count : {10U, 5U, 0U}) EXPECT_EQ(eventsAfter(QuotaWaitReconciler::kPeriod).size(), count);
}

TEST_F(GatedPods, AnEventIsRepeatedOnlyBeforeItExpiresOrForANewReason) {
  addGated("a", "p");
  const auto first = eventsAfter(0s);
  ASSERT_EQ(first.size(), 1U);
  EXPECT_TRUE(eventsAfter(49min).empty());
  const auto second = eventsAfter(2min);
  ASSERT_EQ(second.size(), 1U);
  EXPECT_NE(second[0]["metadata"]["name"], first[0]["metadata"]["name"]);

  for (const auto& [max, count] : {std::pair(2, 1U), {1, 0U}, {2, 0U}}) {
    testing::put(cache->quotas, quota::quotaObject("a", 0, max));
    EXPECT_EQ(eventsAfter(1s).size(), count);
  }
}

TEST_F(GatedPods, AnEventNamesNoPodOfAnotherNamespace) {
  const auto addToA = [&](const std::string& ns, const std::string& name) {
    addGated(ns, name, {{"quota.scheduling.koordinator.sh/name", "a"}});
    clock.advance(1s);
  };
  testing::put(cache->quotas, quota::quotaObject("a", 0, 3, quota::annotated("namespaces", R"(["c"])")));
  cache->with([](quota::QuotaState& state) { state.changeAllocatable({}, {{"cpu", 8000}}); });
  for (const char* name : {"fits", "secret", "neighbour"}) addToA("a", name);
  addToA("c", "outsider");
  StringMap notes;
  for (const Json& event : eventsAfter(1s)) notes[event["regarding"]["name"]] = event["note"];
  EXPECT_THAT(notes["neighbour"], ::testing::HasSubstr("behind a/secret"));
  EXPECT_THAT(notes["outsider"], ::testing::HasSubstr("behind a pod of another namespace"));
}

TEST_F(GatedPods, ALongExplanationDoesNotCutOffTheCommand) {
  const Pod pod = quota::gatedPod(std::string(63, 'n'), std::string(253, 'p'), 1);
  EXPECT_FALSE(publishWait(client, pod, "a", {"Closed", std::string(2000, 'x')}));
  EXPECT_THAT(lastBody()["note"].get<std::string>(),
              ::testing::EndsWith(fmt::format("`ebb explain pod/{} -n {}`.", pod.meta.name, pod.meta.ns)));
}

}  // namespace
}  // namespace ebb::controller
