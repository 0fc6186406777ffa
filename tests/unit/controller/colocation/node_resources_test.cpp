#include "unit/controller/colocation/fixture.h"

namespace ebb::controller {
namespace {

using colocation::kBatchMemory;

class Lender : public Colocated {
 public:
  Lender() { metrics.endList(); }

  // The defaults lend 650 of its 1000 bytes, less what is in use.
  static Json nodeLending(std::optional<int> memory, const std::string& uid = "node-uid") {
    Json resources{{"memory", "1000"}};
    if (memory) {
      for (const char* name : colocation::kExtendedResources) resources[name] = "0";
      resources[kBatchMemory] = std::to_string(*memory);
    }
    Json node = objectNamed("a", uid);
    node["status"] = {{"capacity", resources}, {"allocatable", resources}};
    return node;
  }

  void report(int inUse) {
    Json metric = objectNamed("a", "metric-uid");
    metric["status"]["updateTime"] = formatSeconds(clock.wall());
    metric["status"]["nodeMetric"]["systemUsage"]["resources"]["memory"] = inUse;
    testing::put(metrics, metric);
  }

  void expectWrite(const Json& live, int status = 200) {
    api->reply(200, live);
    api->reply(status, Json::object());
  }

  void start(std::optional<int> extended, int inUse) {
    testing::put(cluster.nodes, nodeLending(extended));
    report(inUse);
  }

  [[nodiscard]] Json writtenMemory() const { return lastBody()["status"]["allocatable"].at(kBatchMemory); }

  NodeResourceReconciler job{cluster, metrics, source};
};

TEST_F(Lender, T1NoNodeIsNoWriteAndNoRetry) {
  report(0);
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(methods(), "");
  EXPECT_EQ(job.queue().size(), 0U);
}

TEST_F(Lender, AReportDatedCenturiesAheadIsNoBusyLoop) {
  job.startTerm(client);
  testing::put(cluster.nodes, nodeLending(650));
  for (int year = 2400; year < 3000; year += 100) {
    Json metric = objectNamed("a", "metric-uid");
    metric["status"] = {{"updateTime", fmt::format("{}-01-01T00:00:00Z", year)}};
    metric["status"]["nodeMetric"]["systemUsage"]["resources"]["memory"] = 0;
    testing::put(metrics, metric);
    ASSERT_EQ(job.queue().runOnce(), true);
    ASSERT_EQ(job.queue().runOnce(), std::nullopt);
  }
}

TEST_F(Lender, T2NoNodeMetricRemovesTheKeysWithNoRetry) {
  testing::put(cluster.nodes, nodeLending(650));
  expectWrite(nodeLending(650));
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(writtenMemory(), nullptr);
  EXPECT_EQ(job.queue().size(), 0U);
}

TEST_F(Lender, T7TheCachedNodeIsNeverChanged) {
  start({}, 50);
  for (const int status : {500, 200}) {
    expectWrite(nodeLending({}), status);
    EXPECT_EQ(job.reconcile("a").has_value(), status == 200);
    EXPECT_EQ(cluster.nodes.get("a")->allocatable, (Resources{{"memory", 1000}}));
  }
  EXPECT_EQ(writtenMemory(), "600");
  EXPECT_EQ(lastBody()["metadata"]["uid"], "node-uid");
  EXPECT_EQ(lastBody()["status"]["capacity"].size(), colocation::kExtendedResources.size());
}

TEST_F(Lender, T8ANodeGoneOrReplacedAtTheReReadEndsTheWrite) {
  start({}, 50);
  api->replyNotFound();
  EXPECT_TRUE(job.reconcile("a"));
  api->reply(200, nodeLending({}, "its successor"));
  EXPECT_TRUE(job.reconcile("a"));
  EXPECT_EQ(methods(), "GET GET");
}

TEST_F(Lender, T9ConflictsAndThrottlingGetFourAttempts) {
  start({}, 50);
  for (const int status : {409, 429, 409, 429}) expectWrite(nodeLending({}), status);
  EXPECT_FALSE(job.reconcile("a"));
  EXPECT_EQ(methods(), "GET PATCH GET PATCH GET PATCH GET PATCH");
  const std::vector<Duration> waits{10ms, 50ms, 250ms};
  EXPECT_TRUE(std::ranges::equal(clock.slept(), waits, [](Duration slept, Duration wait) {
    return slept >= wait && slept <= wait + wait / 10;
  }));
}

TEST_F(Lender, ASmallChangeWaitsForItsTimerAndALargeOneDoesNot) {
  start(600, 50);
  EXPECT_TRUE(settle(job));
  report(110);
  clock.advance(299s);
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(methods(), "");
  clock.advance(1s);
  expectWrite(nodeLending(600));
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(writtenMemory(), "540");

  start(540, 55);
  expectWrite(nodeLending(540));
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(writtenMemory(), "595");
}

TEST_F(Lender, ANewLeaderWritesEvenASmallChange) {
  start(600, 50);
  settle(job);
  report(51);
  job.startTerm(client);
  expectWrite(nodeLending(600));
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(writtenMemory(), "599");
}

TEST_F(Lender, WithoutAGoodConfigurationValuesStayUntilTheyAreStale) {
  config = std::make_shared<colocation::Config>(true);
  config->load({{"colocation-config", "{"}});
  start(100, 50);
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(methods(), "");
  clock.advance(15min + 1s);
  expectWrite(nodeLending(100));
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(writtenMemory(), nullptr);
}

TEST_F(Lender, AReportOfAKindThatIsNoLongerServedIsMissing) {
  start(600, 50);
  EXPECT_TRUE(settle(job));
  metrics.vanished();
  expectWrite(nodeLending(600));
  EXPECT_TRUE(settle(job));
  ASSERT_EQ(methods(), "GET PATCH");
  EXPECT_EQ(writtenMemory(), nullptr);
}

TEST_F(Colocated, ReportsThatHaveNotBeenListedYetAreNotMissing) {
  NodeResourceReconciler job{cluster, metrics, source};
  testing::put(cluster.nodes, Lender::nodeLending(600));
  EXPECT_TRUE(settle(job));
  EXPECT_EQ(methods(), "");
}

}  // namespace
}  // namespace ebb::controller
