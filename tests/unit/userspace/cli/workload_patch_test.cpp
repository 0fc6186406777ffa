#include "cli/workload_patch.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace ebb::cli {
namespace {

constexpr std::string_view kDeployment = R"({
  "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
  "spec": {"template": {"spec": {"containers": [
    {"name": "app", "image": "example.com/nginx/shop:1", "lifecycle": {"preStop": {"exec": {"command": ["sleep", "1"]}}},
     "resources": {"limits": {"cpu": "100m"}}},
    {"name": "proxy", "image": "envoy", "args": ["-c", "a.yaml"]}]}}}})";

// Returns the patch's part for the pod's spec.
Json patchAfter(const std::function<void(diagnosis::PodTemplate&)>& change) {
  const json::Document workload = json::Document::of(kDeployment).value();
  diagnosis::PodTemplate fixed = templateOf(workload.root());
  change(fixed);
  return patchFor(workload.root(), fixed)["spec"]["template"]["spec"];
}

TEST(WorkloadPatch, AFolderOfTheRegistryNamesNoProgram) {
  const json::Document workload = json::Document::of(kDeployment).value();
  EXPECT_EQ(templateOf(workload.root()).containers.at(0).program, "shop:1");
}

TEST(WorkloadPatch, KnowsWhichRolloutsLeaveNoReadyPod) {
  for (
      const auto& [text, expected] : std::to_array<std::pair<std::string_view, bool>>({
          {R"({"kind": "Deployment", "spec": {"replicas": 1}})", false},
          {R"({"kind": "Deployment", "spec": {"replicas": 3, "strategy": {"type": "Recreate"}}})", true},
          {R"({"kind": "Deployment", "spec": {"replicas": 1, "strategy": {"rollingUpdate": {"maxSurge": 0}}}})",
           true},
          {R"({"kind": "StatefulSet", "spec": {"replicas": 1}})", true},
          {R"({"kind": "StatefulSet", "spec": {"replicas": 2}})", false},
          {R"({"kind": "DaemonSet"})", false},
      })) {
    const json::Document workload = json::Document::of(text).value();
    EXPECT_EQ(templateOf(workload.root()).stopsWithoutSuccessor, expected) << text;
  }
}

TEST(WorkloadPatch, ANewHookRemovesTheEarlierAction) {
  const Json spec = patchAfter([](auto& fixed) { fixed.containers[0].preStop = {HookKind::Sleep, 4}; });
  EXPECT_EQ(spec, Json::parse(R"({"containers": [
    {"name": "app", "lifecycle": {"preStop": {"sleep": {"seconds": 4}, "exec": null}}}]})"));
}

TEST(WorkloadPatch, ARequestThatWasLeftOutDoesNotRiseWithTheLimit) {
  const Json spec = patchAfter([](auto& fixed) { fixed.containers[0].cpuLimitMillis = 400; });
  EXPECT_EQ(spec["containers"][0]["resources"],
            Json::parse(R"({"limits": {"cpu": "400m"}, "requests": {"cpu": "100m"}})"));
}

TEST(WorkloadPatch, ASidecarMovesWithAllItsFields) {
  const Json spec = patchAfter([](auto& fixed) { fixed.containers[1].sidecar = true; });
  EXPECT_EQ(spec["containers"], Json::parse(R"([{"name": "proxy", "$patch": "delete"}])"));
  EXPECT_EQ(
      spec["initContainers"],
      Json::parse(
          R"([{"name": "proxy", "image": "envoy", "args": ["-c", "a.yaml"], "restartPolicy": "Always"}])"));
}

}  // namespace
}  // namespace ebb::cli
