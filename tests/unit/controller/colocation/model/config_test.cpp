#include "controller/colocation/model/config.h"

#include <gmock/gmock.h>

#include "controller/colocation/model/kinds.h"
#include "controller/colocation/model/schema.h"
#include "unit/support/labelling.h"
#include "unit/support/scripted_api.h"

namespace ebb::colocation {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Configuration : public ::testing::Test {
 public:
  // What was wrong with it.
  std::string load(const std::string& key, const std::string& text) {
    std::string messages;
    for (const Problem& problem : config.load({{key, text}})) messages += problem.message + "\n";
    return messages;
  }
  std::string colocate(const std::string& text) { return load("colocation-config", text); }

  [[nodiscard]] Strategy strategy() const { return config.colocation().strategyFor(node); }
  [[nodiscard]] Json slo(const Json& current = {}) const { return config.sloSpec(node, current); }

  Config config{false};
  kube::Node node{.meta = {.labels = {{"pool", "hot"}}}};
};

TEST_F(Configuration, DefaultsAreKoordinators) {
  EXPECT_TRUE(config.load({}).empty());
  EXPECT_FALSE(strategy().enable);
  EXPECT_TRUE(Config(true).colocation().strategyFor(node).enable);
  EXPECT_EQ(slo(), R"({
      "resourceUsedThresholdWithBE": {"enable": false, "cpuSuppressThresholdPercent": 65, "cpuSuppressPolicy": "cpuset",
                                      "memoryEvictThresholdPercent": 70, "cpuEvictPolicy": "evictByRealLimit"},
      "cpuBurstStrategy": {"policy": "none", "cpuBurstPercent": 1000, "cfsQuotaBurstPercent": 300,
                           "cfsQuotaBurstPeriodSeconds": -1, "sharePoolThresholdPercent": 50},
      "resourceQOSStrategy": {}, "systemStrategy": {"totalNetworkBandwidth": "0"}})"_json);
}

TEST_F(Configuration, ClusterThenFirstEntryThenAnnotationThenLabel) {
  EXPECT_EQ(colocate(R"({"cpuReclaimThresholdPercent": 1, "degradeTimeMinutes": 7, "nodeConfigs": [
      {"cpuReclaimThresholdPercent": 2},
      {"nodeSelector": {"matchLabels": {"pool": "hot"}}, "cpuReclaimThresholdPercent": 0, "degradeTimeMinutes": null},
      {"nodeSelector": {}, "cpuReclaimThresholdPercent": 4}]})"),
            "");
  EXPECT_EQ(strategy().cpuReclaimPercent, 0);
  EXPECT_EQ(strategy().degradeMinutes, 7);
  node.meta.labels = {};
  EXPECT_EQ(strategy().cpuReclaimPercent, 4);
  node.annotations["node.koordinator.sh/colocation-strategy"] = R"({"cpuReclaimThresholdPercent": 5})";
  EXPECT_EQ(strategy().cpuReclaimPercent, 5);
  testing::label(node.meta, "node.koordinator.sh/cpu-reclaim-ratio", "0.29");
  EXPECT_EQ(strategy().cpuReclaimPercent, 28);
}

TEST_F(Configuration, ANodeCanOptOutOfLendingButNotIn) {
  colocate(R"({"metricReportIntervalSeconds": 31, "nodeConfigs": [{"nodeSelector": {}, "enable": true}]})");
  EXPECT_FALSE(strategy().enable);
  EXPECT_EQ(config.colocation().collectPolicyFor(node).reportSeconds, 31);
  colocate(
      R"({"enable": true, "metricReportIntervalSeconds": 31, "nodeConfigs": [{"nodeSelector": {}, "enable": false}]})");
  EXPECT_FALSE(strategy().enable);
  EXPECT_EQ(config.colocation().collectPolicyFor(node).reportSeconds, 60);
}

TEST_F(Configuration, ReadsTextAsPeopleSaveIt) {
  for (const char* text : {"\xef\xbb\xbf{\"enable\": true}", "\r\n\r\n{\r\n\t\"enable\" : true\r\n}\r\n",
                           R"({"ENABLE": true, "nodeConfigs": [], "extensions": {"a": [[{}]]}})"}) {
    EXPECT_EQ(colocate(" \n"), "");
    EXPECT_FALSE(strategy().enable);
    EXPECT_EQ(colocate(text), "");
    EXPECT_TRUE(strategy().enable) << text;
  }
}

TEST_F(Configuration, AMistakeIsLocatedAndChangesNothing) {
  colocate(R"({"degradeTimeMinutes": 7})");
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"{\n  \"enable\": true,\n}", "colocation-config: parse error at line 3, column 1"},
      {"enable: true", "line 1, column 1"},
      {"{} // on", "line 1, column 4"},
      {"[]", "must be an object, not an array"},
      {R"({"degradeTimeMinutes": 1e999})", "1e999"},
      {R"({"enable": "true"})", R"(enable must be true or false, not "true")"},
      {R"({"degradeTimeMinutes": 1.5})", "degradeTimeMinutes must be a whole number"},
      {R"({"degradeTimeMinutes": 18446744073709551615})", "degradeTimeMinutes must be a whole number"},
      {R"({"degradeTimeMinutes": 0})", "degradeTimeMinutes must be at least 1, not 0"},
      {R"({"resourceDiffThreshold": 0})", "resourceDiffThreshold must be above 0"},
      {R"({"metricMemoryCollectPolicy": ""})", "must be one of usageWithoutPageCache"},
      {R"({"metricAggregatePolicy": {"durations": ["5m", "5"]}})",
       "metricAggregatePolicy.durations[1] must be a duration"},
      {R"({"nodeConfigs": [{}, {"enable": 1}]})", "nodeConfigs[1].enable must be"},
      {R"({"enable": )" + std::string(200'000, '[') + std::string(200'000, ']') + "}", "not an array"}};
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT(colocate(text), HasSubstr(message));
    EXPECT_EQ(strategy().degradeMinutes, 7);
  }
}

TEST_F(Configuration, AFileThatKubectlStoredElsewhereIsNotPassedOver) {
  EXPECT_THAT(load("colocation-config.json", "{}"), HasSubstr("rename the key to colocation-config"));
  const Json utf16{{"binaryData", {{"colocation-config", "//57AH0A"}}}};
  const auto problems = config.load(parseConfigMap(testing::parsed(utf16).root()).data);
  ASSERT_EQ(problems.size(), 1U);
  EXPECT_THAT(problems[0].message, HasSubstr("save the file as UTF-8"));
}

TEST_F(Configuration, ABadEntrySpoilsOnlyItself) {
  const std::string problems = colocate(R"({"degradeTimeMinutes": 7, "nodeConfigs": [
      {"nodeSelector": {"matchExpressions": [{"key": "pool", "operator": "Near"}]}, "degradeTimeMinutes": 8},
      {"nodeSelector": {}, "degradeTimeMinutes": 9, "midUnallocatedPercent": 101},
      {"nodeSelector": {}, "degradeTimeMinutes": 10}]})");
  EXPECT_THAT(problems, HasSubstr("nodeConfigs[0].nodeSelector"));
  EXPECT_THAT(problems, HasSubstr("nodeConfigs[1].midUnallocatedPercent must be from 0 to 100"));
  EXPECT_EQ(strategy().degradeMinutes, 7);
}

TEST_F(Configuration, BadOverridesAreIgnoredAndNamed) {
  node.annotations["node.koordinator.sh/colocation-strategy"] = R"({"cpuReclaimThresholdPercent": -5})";
  for (const char* ratio : {"-1", "NaN", "inf", "60%", "0,6", ""}) {
    testing::label(node.meta, "node.koordinator.sh/cpu-reclaim-ratio", ratio);
    EXPECT_EQ(strategy().cpuReclaimPercent, 60) << ratio;
    EXPECT_THAT(ignoredOverrides(node),
                ElementsAre(HasSubstr("must be at least 0"), HasSubstr("is not a ratio")));
  }
}

TEST_F(Configuration, StrategiesMergeAtEveryDepth) {
  EXPECT_EQ(load("resource-qos-config", R"({
      "clusterStrategy": {"policies": {"cpuPolicy": "coreSched"}, "beClass": {
          "cpuQOS": {"enable": true, "groupIdentity": -1}, "blkioQOS": {"blocks": [{"name": "a"}, {"name": "b"}]}},
          "lsClass": {"blkioQOS": {"blocks": [{"name": "c"}]}}},
      "nodeStrategies": [{"name": "all", "nodeSelector": {}, "policies": {"cpuPolicy": ""}, "beClass": {
          "cpuQOS": {"enable": false}, "blkioQOS": {"blocks": [{"name": "d"}]}, "networkQOS": {"egressLimit": "1M"}},
          "lsClass": {"blkioQOS": {"blocks": []}}}]})"),
            "");
  EXPECT_EQ(slo()["resourceQOSStrategy"], R"({"policies": {"cpuPolicy": "coreSched"},
      "beClass": {"cpuQOS": {"enable": false, "groupIdentity": -1}, "blkioQOS": {"blocks": [{"name": "d"}]},
                  "networkQOS": {"egressLimit": "1M", "egressRequest": 0, "ingressLimit": 100, "ingressRequest": 0}},
      "lsClass": {"blkioQOS": {"blocks": [{"name": "c"}]}}})"_json);
}

TEST_F(Configuration, AnEntryReplacesTheHostApplications) {
  load("host-application-config", R"({"applications": [{"name": "a"}],
      "nodeConfigs": [{"nodeSelector": {"matchLabels": {"pool": "hot"}}, "applications": []}]})");
  EXPECT_FALSE(slo().contains("hostApplications"));
  node.meta.labels = {};
  EXPECT_EQ(slo()["hostApplications"], R"([{"name": "a"}])"_json);
}

TEST_F(Configuration, BandwidthIsResetByAnEntryAndSetByAnAnnotation) {
  load("system-config", R"({"clusterStrategy": {"totalNetworkBandwidth": "10G"},
      "nodeStrategies": [{"nodeSelector": {"matchLabels": {"pool": "hot"}}, "watermarkScaleFactor": 5},
                         {"nodeSelector": {}}]})");
  EXPECT_EQ(slo()["systemStrategy"], R"({"totalNetworkBandwidth": "0", "watermarkScaleFactor": 5})"_json);
  node.meta.labels = {};
  EXPECT_EQ(slo()["systemStrategy"]["totalNetworkBandwidth"], "10G");
  node.annotations["node.koordinator.sh/network-bandwidth"] = "1G";
  EXPECT_EQ(slo()["systemStrategy"]["totalNetworkBandwidth"], "1G");
  node.annotations["node.koordinator.sh/network-bandwidth"] = "fast";
  EXPECT_FALSE(slo().contains("systemStrategy"));
}

TEST_F(Configuration, AKeyThatWasNeverGoodLeavesWhatIsThere) {
  EXPECT_EQ(config.load({{"cpu-burst-config", ""}, {"colocation-config", "{"}}).size(), 2U);
  const Json current =
      R"({"cpuBurstStrategy": {"policy": "auto"}, "systemStrategy": {"memcgReapBackGround": 1}})"_json;
  EXPECT_EQ(slo(current)["cpuBurstStrategy"]["policy"], "auto");
  EXPECT_FALSE(slo(current)["systemStrategy"].contains("memcgReapBackGround"));
  EXPECT_EQ(slo()["cpuBurstStrategy"]["policy"], "none");
  EXPECT_EQ(config.metricSpec(node, current), current);
  EXPECT_EQ(config.metricSpec(node, {})["metricCollectPolicy"]["reportIntervalSeconds"], 60);
}

TEST_F(Configuration, AWordThatKoordinatorWouldPassOverIsNamed) {
  EXPECT_THAT(colocate(R"({"degradeTimeMinutes": 7, "memoryCalculatePolicy": "Request"})"),
              HasSubstr("memoryCalculatePolicy is \"Request\", not one of usage, request, maxUsageRequest; "
                        "it acts as usage"));
  EXPECT_EQ(strategy().degradeMinutes, 7);
  EXPECT_THAT(colocate(R"({"nodeConfigs": [{"midReclaimMode": "static "}]})"),
              HasSubstr("nodeConfigs[0].midReclaimMode"));
  EXPECT_THAT(colocate("enable: true"), HasSubstr("it must be JSON"));
}

TEST_F(Configuration, ASmallValueCannotStandForAHugeOne) {
  const auto strategies = [&](size_t nameSize, size_t entries) {
    return load(
        "resource-qos-config",
        fmt::format(R"({{"clusterStrategy": {{"policies": {{"cpuPolicy": "{}"}}}}, "nodeStrategies": [{}]}})",
                    std::string(nameSize, 'x'), join(std::vector<std::string>(entries, "{}"), ",")));
  };
  EXPECT_EQ(strategies(2000, 100), "");
  EXPECT_THAT(strategies(100'000, 100), HasSubstr("would inherit over 8 MiB"));
  EXPECT_THAT(strategies(1, 10'001), HasSubstr("nodeStrategies is over the limit of 10000 entries"));
  EXPECT_THAT(strategies(kMiB, 0), HasSubstr("over the limit of 1 MiB"));
}

TEST_F(Configuration, AnUnknownFieldIsNamedWithTheNearestKnownOne) {
  const std::vector<std::array<std::string, 4>> typos{
      {"colocation-config", R"({"enabled": null})", "enabled", "enable"},
      {"colocation-config", R"({"enable ": true})", R"("enable ")", "enable"},
      {"colocation-config", R"({"nodeStrategies": []})", "nodeStrategies", "nodeConfigs"},
      {"colocation-config", R"({"memoryReclaimPercent": 1})", "memoryReclaimPercent",
       "memoryReclaimThresholdPercent"},
      {"colocation-config", R"({"metricAggregatePolicy": {"duration": []}})",
       "metricAggregatePolicy.duration", "durations"},
      {"colocation-config", R"({"nodeConfigs": [{}, {"nodeSelector": {"matchLabel": {}}}]})",
       "nodeConfigs[1].nodeSelector.matchLabel", "matchLabels"},
      {"cpu-burst-config", R"({"cpuBurstPercent": 1})", "cpuBurstPercent", "clusterStrategy.cpuBurstPercent"},
      {"resource-qos-config",
       R"({"clusterStrategy": {"lsClass": {"blkioQOS": {"blocks": [{"ioCfg": {"readIPOS": 1}}]}}}})",
       "clusterStrategy.lsClass.blkioQOS.blocks[0].ioCfg.readIPOS", "readIOPS"},
      {"host-application-config", R"({"applications": [{"cgroup\u001bPath": {}}]})",
       R"(applications[0].cgroup\x1bPath)", "cgroupPath"}};
  for (const auto& [key, text, path, nearest] : typos) {
    EXPECT_EQ(
        load(key, text),
        fmt::format("{}: {} is unknown and is ignored; the nearest known field is {}\n", key, path, nearest));
  }
}

TEST_F(Configuration, TheFieldsBesideAnUnknownOneApply) {
  EXPECT_NE(colocate(R"({"enabel": true, "degradeTimeMinutes": 7})"), "");
  node.annotations["node.koordinator.sh/colocation-strategy"] =
      R"({"enabel": true, "midUnallocatedPercent": 8})";
  EXPECT_THAT(ignoredOverrides(node), ElementsAre(HasSubstr("enabel is unknown")));
  EXPECT_FALSE(strategy().enable);
  EXPECT_EQ(strategy().degradeMinutes, 7);
  EXPECT_EQ(strategy().midUnallocatedPercent, 8);
}

TEST_F(Configuration, WhatOnlyKoordinatorUsesIsNoMistakeAndIsNotCopied) {
  const Json defaults = slo();
  EXPECT_TRUE(config
                  .load({{"colocation-config", R"({"nodeConfigs": [{"name": "a", "extensions": {"b": 1}}]})"},
                         {"system-config", R"({"clusterStrategy": {"pageCacheLimitEnabled": 1}})"},
                         {"cpu-normalization-config", "{}"},
                         {"resource-amplification-config", "{}"}})
                  .empty());
  EXPECT_EQ(slo(), defaults);
  EXPECT_EQ(load("resource-qos-config",
                 R"({"clusterStrategy": {"beClass": {"memoryQOS": {"pageCacheEnable": true}}}})"),
            "");
}

TEST_F(Configuration, AnUnknownKeyIsNamedEvenBesideTheRightOne) {
  const auto problems = config.load({{"system-config", "{}"}, {"sytem_config", "{}"}});
  ASSERT_EQ(problems.size(), 1U);
  EXPECT_EQ(problems[0].message,
            "sytem_config is unknown and is ignored; the nearest known key is system-config");
}

TEST_F(Configuration, ManyUnknownFieldsDoNotHideAnInvalidKey) {
  Json many;
  for (int i = 0; i < 1000; ++i) many[std::to_string(i)] = 0;
  const auto problems = config.load({{"colocation-config", many.dump()}, {"system-config", "{"}});
  ASSERT_EQ(problems.size(), schema::kMaxUnknownNames + 1);
  EXPECT_EQ(problems[0].key, "system-config");
}

}  // namespace
}  // namespace ebb::colocation
