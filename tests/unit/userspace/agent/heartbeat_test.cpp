#include "agent/heartbeat.h"

#include <gtest/gtest.h>

#include "unit/support/scene.h"

namespace ebb::agent {
namespace {

TEST(Heartbeat, RepeatsTheCensusOnlyForANewContainerOrOneThatMayYetInstallAHandler) {
  const Pod pod = testing::Scene().pod;
  const Thread deaf{.container = "app", .role = Role::Init, .startedAt = testing::at(0)};
  Thread handling = deaf;
  handling.caught = 1U << (SIGTERM - 1U);

  EXPECT_TRUE(needsCensus(pod, {}, testing::at(60'000)));
  EXPECT_TRUE(needsCensus(pod, {handling}, testing::at(500)));
  EXPECT_FALSE(needsCensus(pod, {handling}, testing::at(2000)));
  EXPECT_TRUE(needsCensus(pod, {deaf}, testing::at(60'000)));
  EXPECT_FALSE(needsCensus(pod, {deaf}, testing::at(600'000)));
}

}  // namespace
}  // namespace ebb::agent
