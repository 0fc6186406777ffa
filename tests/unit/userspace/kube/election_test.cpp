#include <gtest/gtest.h>

#include "kube/election.h"
#include "unit/support/scripted_api.h"

namespace ebb::kube {
namespace {

class Electing : public ::testing::Test, public testing::ScriptedCluster {
 protected:
  void lease(const std::string& holder, const std::string& version) {
    api->reply(200, {{"metadata", {{"resourceVersion", version}}},
                     {"spec",
                      {{"holderIdentity", holder},
                       {"leaseDurationSeconds", 15},
                       {"renewTime", "2001-01-01T00:00:00.000000Z"}}}});
  }

  bool campaignAfter(Duration wait) {
    clock.advance(wait);
    return election.campaign() && election.leading();
  }

  Election election{client, {kLeases.resource, "lease", "ns"}, "me", [](std::string_view holder) {
                      return holder == "dead";
                    }};
};

TEST_F(Electing, ATermRunsFromTheLastChangeSeenAndNotFromItsTimestamp) {
  lease("other", "1");
  EXPECT_FALSE(campaignAfter(0s));
  lease("other", "2");
  EXPECT_FALSE(campaignAfter(14s));
  lease("other", "2");
  EXPECT_FALSE(campaignAfter(14s));
  lease("other", "2");
  lease("me", "3");
  EXPECT_TRUE(campaignAfter(1s));
  EXPECT_EQ(Json::parse(api->requests.back().body)["metadata"]["resourceVersion"], "2");
}

TEST_F(Electing, ALeaderThatCannotRenewStopsBeforeItsTermEnds) {
  lease("dead", "1");
  lease("me", "2");
  EXPECT_TRUE(campaignAfter(0s));
  clock.advance(Election::kRenewDeadline);
  EXPECT_FALSE(election.leading());
}

TEST_F(Electing, LosingTheRaceForAFreeLeaseIsNoError) {
  lease("", "1");
  api->reply(409, Json::object());
  EXPECT_TRUE(election.campaign());
  EXPECT_FALSE(election.leading());
}

}  // namespace
}  // namespace ebb::kube
