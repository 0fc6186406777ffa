#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "diagnosis/node/episode.h"
#include "kube/records.h"

namespace ebb::diagnosis {
namespace {

// Returns a cordoned node whose pods have the longest possible names and were all evicted at once.
NodeFacts crowded(int pods) {
  NodeFacts facts{.node = {"a", "node-uid"},
                  .cordon = "Cordon",
                  .recordOf = [](const std::string&) { return nullptr; },
                  .now = BootTime(1h)};
  for (int i = 0; i < pods; ++i) {
    facts.pods.push_back({{std::string(63, 'n'), fmt::format("{:0253}", i), fmt::format("{:036}", i)},
                          BootTime(0s),
                          BootTime(1s + i * 1ms)});
  }
  return facts;
}

TEST(LargeNode, IsNotEmptyUntilTheLastOfAllItsPodsHasGone) {
  NodeFacts facts = crowded(1500);
  facts.pods.back().goneAt.reset();
  const auto episode = diagnosis::advance(std::nullopt, facts);
  EXPECT_FALSE(episode.value().record.status.complete());

  facts.pods.back().goneAt = BootTime(30s);
  const NodeTeardown::Status status = diagnosis::advance(episode, facts).value().record.status;
  EXPECT_EQ(status.durationMs, 30'000);
  EXPECT_EQ(status.pods.size(), 1000);
  EXPECT_EQ(status.pods.front().pod.uid, facts.pods.back().pod.uid);
  EXPECT_TRUE(status.pods.front().critical);
}

// Returns the size of a node's record when each pod has 100 causes that all contain `text`.
size_t recordBytes(int pods, const std::string& text) {
  auto record = std::make_shared<PodTeardown>(PodTeardown{.spec = {.node = {"a"}}});
  for (int i = 0; i < 100; ++i)
    record->status.causes.push_back({.detail = text, .fix = text, .culprit = std::to_string(i) + text});
  NodeFacts facts = crowded(pods);
  facts.recordOf = [&](const std::string& /*uid*/) { return record; };
  NodeTeardown crowd = diagnosis::advance(std::nullopt, facts).value().record;
  EXPECT_FALSE(crowd.status.causes.empty());
  crowd.status.cleaned.assign(256, std::string(63 + 1 + 253, 'c'));
  return json::dump(kube::toObject(crowd)).size();
}

TEST(LargeNode, TheMostNamesAndTheLongestTextsTogetherFitInEtcd) {
  EXPECT_LT(recordBytes(1100, "") + recordBytes(1, std::string(100'000, '\x01')), 3 * kMiB / 2);
}

}  // namespace
}  // namespace ebb::diagnosis
