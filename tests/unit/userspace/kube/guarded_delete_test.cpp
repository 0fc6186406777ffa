#include "kube/guarded_delete.h"

#include "kube/core.h"
#include "unit/controller/cleanup/fixtures.h"

namespace ebb::kube {
namespace {

struct GuardedDelete : ::testing::Test, testing::ScriptedCluster {
  Result<Removal> remove(const std::string& node = "a", const Preconditions& preconditions = {"u", "7"}) {
    return removeIfNodeGone(client, {kube::kLeases.resource, "a", "ns"}, preconditions, node);
  }
};

TEST_F(GuardedDelete, ReadsTheNodeFromStorageAndThenPinsUidAndVersion) {
  api->replyNotFound();
  api->reply(200, Json::object());
  EXPECT_EQ(remove().value(), Removal::Deleted);
  EXPECT_EQ(api->requests.at(0).path, "/api/v1/nodes/a");
  EXPECT_EQ(Json::parse(api->requests.at(1).body)["preconditions"],
            (Json{{"uid", "u"}, {"resourceVersion", "7"}}));
}

TEST_F(GuardedDelete, TellsANodeThatExistsFromAnObjectThatIsGone) {
  api->reply(200, Json::object());
  EXPECT_EQ(remove().value(), Removal::NodeExists);
  api->replyNotFound();
  api->replyNotFound();
  EXPECT_EQ(remove().value(), Removal::AlreadyGone);
}

TEST_F(GuardedDelete, AnyOtherAnswerAboutTheNodeIsAnError) {
  for (const int status : {401, 403, 404, 410, 429, 500, 503}) {
    api->reply(status, "from some proxy");
    EXPECT_FALSE(remove()) << status;
  }
  api->disconnect();
  EXPECT_FALSE(remove());
}

TEST_F(GuardedDelete, AThrottledDeleteIsNotSentAgainOnAnOldRead) {
  api->replyNotFound();
  api->reply(429, Json::object(), 60s);
  EXPECT_TRUE(remove().failedWith(Fault::Throttled));
}

TEST_F(GuardedDelete, AsksNothingWithoutANodesNameAndBothPreconditions) {
  for (const char* name : {"", "..", "Worker-1", "a/proxy", "aws:///i-0abc"})
    EXPECT_TRUE(remove(name).failedWith(Fault::Invalid)) << name;
  EXPECT_TRUE(remove("a", {"u", ""}).failedWith(Fault::Invalid));
  EXPECT_TRUE(remove("a", {"", "7"}).failedWith(Fault::Invalid));
}

}  // namespace
}  // namespace ebb::kube
