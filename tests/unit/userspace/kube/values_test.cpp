#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "kube/core.h"
#include "kube/eviction.h"
#include "kube/quantity.h"
#include "unit/support/scripted_api.h"

namespace ebb::kube {
namespace {

using testing::parsed;

TEST(Labels, ReadAsTheMapThatTheyPack) {
  const StringMap map{{"a", "b"}, {"b", "c"}, {"empty", ""}};
  const Labels labels(map);
  EXPECT_EQ(labels.unpacked(), map);
  EXPECT_EQ(labels["b"], "c");
  EXPECT_EQ(labels.find("empty"), "");
  EXPECT_FALSE(labels.find("c") || labels.find("") || Labels().find("a"));
}

TEST(Labels, APoolSharesEqualOnesWhileTheyAreInUse) {
  LabelsPool pool;
  const auto memoryOf = [](const Labels& labels) -> const void* { return labels["app"].data(); };
  const Labels kept = pool.intern({{"app", "web"}});
  for (int i = 0; i < 100; ++i)
    EXPECT_EQ(pool.intern({{"app", std::to_string(i)}})["app"], std::to_string(i));
  EXPECT_EQ(memoryOf(pool.intern({{"app", "web"}})), memoryOf(kept));
  EXPECT_EQ(pool.intern({}), Labels());
}

TEST(Quantity, ReadsEverySuffix) {
  const std::map<std::string, int64_t> units{{"1.5Gi", 1'610'612'736},
                                             {"1536Mi", 1'610'612'736},
                                             {"25k", 25'000},
                                             {"1E3", 1000},
                                             {"1E", 1'000'000'000'000'000'000},
                                             {"1e+2", 100},
                                             {"1.", 1},
                                             {".5", 1},
                                             {"1n", 1},
                                             {"-1500m", -2},
                                             {"+0", 0},
                                             {"16Ei", INT64_MAX},
                                             {"1e999999", INT64_MAX}};
  for (const auto& [text, value] : units) EXPECT_EQ(parseUnits(text), value) << text;
  EXPECT_EQ(parseMillis("0.1"), 100);
  EXPECT_EQ(parseMillis("1001u"), 2);
}

TEST(Quantity, RefusesWhatKubernetesDoes) {
  for (const char* bad : {"", "1K", "1ki", "Mi", "1.2.3", "1 ", " 1", "1e", "1e+-2", "--1", "."})
    EXPECT_FALSE(parseUnits(bad)) << bad;
}

TEST(Quantity, IsExactForAnyValue) {
  EXPECT_TRUE(rc::check([](uint32_t value) {
    RC_ASSERT(parseUnits(fmt::format("{}Mi", value)).value() == int64_t{value} << 20);
    RC_ASSERT(parseMillis(fmt::format("{}.{:03}", value / 1000, value % 1000)).value() == value);
    const Resources list{{"cpu", value}, {"memory", value}};
    RC_ASSERT(parseResources(parsed(encodeResources(list)).root()) == list);
  }));
}

Json asks(const char* cpu, const char* policy = "") {
  return {{"name", cpu}, {"restartPolicy", policy}, {"resources", {{"requests", {{"cpu", cpu}}}}}};
}

TEST(PodRequests, AreTheMostAskedForAtOneTimePlusOverhead) {
  Json pod{{"spec",
            {{"initContainers", {asks("1", "Always"), asks("4")}},
             {"containers", {asks("2"), asks("500m")}},
             {"overhead", {{"cpu", "10m"}}}}}};
  EXPECT_EQ(parsePod(parsed(pod).root()).requests.at("cpu"), 5010);
  pod["spec"]["initContainers"][1] = asks("100m");
  EXPECT_EQ(parsePod(parsed(pod).root()).requests.at("cpu"), 3510);
  pod["spec"]["resources"]["requests"]["cpu"] = "8";
  EXPECT_EQ(parsePod(parsed(pod).root()).requests.at("cpu"), 8010);
}

TEST(PodRequests, AreTheLargestDuringAResizeUnlessItIsInfeasible) {
  const auto cpuOf = [](const char* asked, const char* allocated, const char* applied, const char* pending) {
    Json status = asks(applied);
    status.update({{"name", asked}, {"allocatedResources", {{"cpu", allocated}}}});
    const Json condition{{"type", "PodResizePending"}, {"status", "True"}, {"reason", pending}};
    const Json pod{{"spec", {{"containers", {asks(asked)}}}},
                   {"status", {{"containerStatuses", {status}}, {"conditions", {condition}}}}};
    return parsePod(parsed(pod).root()).requests.at("cpu");
  };
  EXPECT_EQ(cpuOf("1", "2", "3", ""), 3000);
  EXPECT_EQ(cpuOf("1", "3", "2", ""), 3000);
  EXPECT_EQ(cpuOf("9", "2", "2", "Deferred"), 9000);
  EXPECT_EQ(cpuOf("9", "2", "2", "Infeasible"), 2000);
}

TEST(PodCompletion, FollowsAContainersOwnPolicyAndRules) {
  const auto completes = [](const char* podPolicy, const char* own, const char* condition = "") {
    Json pod = R"({"spec": {"initContainers": [{"restartPolicy": "Always"}]},
        "status": {"containerStatuses": [{"name": "", "state": {"terminated": {"exitCode": 42}}}]}})"_json;
    pod["spec"].update({{"restartPolicy", podPolicy}, {"containers", {Json::parse(own)}}});
    pod["status"]["conditions"] = {{{"type", condition}, {"status", "True"}}};
    return parsePod(parsed(pod).root()).completing;
  };
  EXPECT_TRUE(completes("Never", "{}"));
  EXPECT_FALSE(completes("Never", "{}", "AllContainersRestarting"));
  EXPECT_FALSE(completes("Never", R"({"restartPolicy": "OnFailure"})"));
  EXPECT_TRUE(completes("Always", R"({"restartPolicy": "Never"})"));
  EXPECT_FALSE(
      completes("Never", R"({"restartPolicyRules": [{"exitCodes": {"operator": "In", "values": [42]}}]})"));
  EXPECT_TRUE(completes("Never",
                        R"({"restartPolicyRules": [{"exitCodes": {"operator": "NotIn", "values": [42]}}]})"));
}

TEST(PodDevices, IncludeAnExtendedResourceThatDraServes) {
  EXPECT_TRUE(
      parsePod(parsed(R"({"status": {"extendedResourceClaimStatus": {}}})"_json).root()).claimsDevices);
}

TEST(PodGrace, FitsADurationHoweverLongItIs) {
  const Pod pod = parsePod(
      parsed({{"metadata",
               {{"deletionTimestamp", "1734-01-01T00:00:00Z"}, {"deletionGracePeriodSeconds", INT64_MAX}}},
              {"spec", {{"terminationGracePeriodSeconds", INT64_MAX}}}})
          .root());
  EXPECT_EQ(formatDuration(std::chrono::seconds(pod.graceSeconds)), "49710d");
  EXPECT_EQ(formatSeconds(pod.meta.deletionRequestedAt().value()), "2106-02-07T06:28:16Z");
}

TEST(PodWorkload, IsTheDeploymentBehindAReplicaSet) {
  const auto pod = json::Document::of(R"({"metadata": {"labels": {"pod-template-hash": "5d4"},
      "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d4", "controller": true}]}})");
  EXPECT_EQ(parsePod(pod->root()).workload, (Workload{"Deployment", "web"}));
}

TEST(Selector, AbsentMatchesNothingAndEmptyEverything) {
  EXPECT_FALSE(Selector::parse({})->matches({}));
  EXPECT_TRUE(Selector::parse(parsed(Json::object()).root())->matches({}));
  const auto notIn = Selector::parse(
      json::Document::of(R"({"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["1"]}]})")
          ->root());
  EXPECT_TRUE(notIn->matches({}));
  EXPECT_FALSE(notIn->matches({{"a", "1"}}));
}

TEST(Budget, IsNotSpentByAnUnreadyPodWhileItIsMet) {
  DisruptionBudget budget{
      {.healthy = 1, .desired = 1}, {}, Selector::parse(parsed(Json::object()).root()).value()};
  EXPECT_TRUE(checkBudgets({.phase = PodPhase::Running, .ready = true}, shared(std::vector{budget})).spent);
  EXPECT_FALSE(checkBudgets({.phase = PodPhase::Running}, shared(std::vector{budget})).spent);
  budget.healthy = 0;
  EXPECT_TRUE(checkBudgets({.phase = PodPhase::Running}, shared(std::vector{budget})).spent);
}

TEST(Paths, KeepANameFromBecomingAnotherPathOrTerm) {
  EXPECT_EQ((Ref{kPods.resource, "a/../b?c", "n"}.path()), "/api/v1/namespaces/n/pods/a%2F..%2Fb%3Fc");
  EXPECT_EQ(fieldIs("spec.nodeName", "a,b=c"), R"(spec.nodeName=a\,b\=c)");
}

}  // namespace
}  // namespace ebb::kube
