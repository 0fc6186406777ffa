#include "controller/cleanup/quarantine.h"

#include <rapidcheck.h>

#include "unit/controller/cleanup/fixtures.h"

namespace ebb::controller {
namespace {

// A tracker with a minute's quarantine, in a cluster of one Node and some CSINodes.
struct World {
  World() { join("bystander"); }

  static std::shared_ptr<const kube::Node> nodeNamed(const std::string& name) {
    return std::make_shared<const kube::Node>(kube::Node{{.name = name}});
  }
  void join(const std::string& name) { quarantine.noteNode({nullptr, nodeNamed(name)}, clock.now()); }
  void leave(const std::string& name, bool late = false) {
    quarantine.noteNode({nodeNamed(name), nullptr, late}, clock.now());
  }

  void litter(const std::string& node) {
    cleanup::Reference object = cleanup::named(node);
    object.meta.uid = std::to_string(++made);
    objects.push_back({&rule, &resource, std::make_shared<const cleanup::Reference>(object)});
  }
  void litterFleet(int size) {
    for (int i = 0; i < size; ++i) litter(fmt::format("n{}", i));
  }

  Scan scan() { return quarantine.scan(objects, clock.now()); }
  QuarantineReview review(const std::string& node, const cleanup::NodeLiveness& liveness = {}) {
    std::vector<Candidate> own = objects;
    std::erase_if(own, [&](const Candidate& each) { return each.object->node != node; });
    return quarantine.review(node, quarantine.eligible(node, own), liveness, clock.now(), clock.wall());
  }
  size_t dueAfterQuarantine(const std::string& node) {
    review(node);
    clock.advance(60s);
    return review(node).due.size();
  }

  testing::FakeClock clock;
  cleanup::Rule rule{.kind = "CSINode", .action = cleanup::Action::Delete};
  kube::Resource resource{.kind = "CSINode"};
  QuarantineTracker quarantine{60s};
  std::vector<Candidate> objects;
  int made = 0;
};

struct Quarantine : ::testing::Test, World {};

TEST_F(Quarantine, TimeSpentWithoutTheLeaseDoesNotCountAsQuarantine) {
  litter("a");
  leave("a");
  review("a");
  clock.advance(5min);
  quarantine.restartQuarantines();
  EXPECT_EQ(review("a").again, 60s);
}

TEST_F(Quarantine, EachObjectSitsOutAQuarantineOfItsOwn) {
  litter("a");
  leave("a");
  EXPECT_EQ(review("a").again, 60s);
  clock.advance(45s);
  litter("a");
  EXPECT_EQ(review("a").again, 15s);
  clock.advance(15s);
  const QuarantineReview verdict = review("a");
  EXPECT_EQ(verdict.due.size(), 1);
  EXPECT_EQ(verdict.again, 45s);
}

TEST_F(Quarantine, ANodeThatCameBackStartsTheQuarantineAgain) {
  litter("a");
  leave("a");
  review("a");
  clock.advance(59s);
  join("a");
  leave("a");
  EXPECT_EQ(review("a").again, 60s);
}

TEST_F(Quarantine, AHeartbeatThatMovesHoldsThoughEveryClockSaysItIsOld) {
  litter("a");
  leave("a");
  review("a", {.lease = {"first"}});
  clock.advance(60s);
  EXPECT_EQ(review("a", {.lease = {"second"}}).again, 60s);
  clock.advance(60s);
  EXPECT_EQ(review("a", {.lease = {"second"}}).due.size(), 1);
}

TEST_F(Quarantine, AFreshHeartbeatOutlastsTheQuarantineAndIsNewsOnce) {
  litter("a");
  leave("a");
  const cleanup::NodeLiveness liveness{.tracer = {"stamp", clock.wall() + 90s}};
  EXPECT_TRUE(review("a", liveness).foundAlive);
  clock.advance(60s);
  const QuarantineReview verdict = review("a", liveness);
  EXPECT_EQ(verdict.again, 30s);
  EXPECT_FALSE(verdict.foundAlive);
}

TEST_F(Quarantine, ADeletionLearntFromARelistWaitsForAScan) {
  litter("a");
  leave("a", /*late=*/true);
  EXPECT_EQ(dueAfterQuarantine("a"), 0);
  EXPECT_EQ(scan().nodes, std::set<std::string>{"a"});
  EXPECT_TRUE(scan().nodes.empty());
  EXPECT_EQ(dueAfterQuarantine("a"), 1);
}

TEST_F(Quarantine, TheBrakeTakesBackWhatAnEarlierScanFound) {
  litter("early");
  scan();
  review("early");
  litterFleet(20);
  EXPECT_TRUE(scan().brake);
  EXPECT_EQ(dueAfterQuarantine("early"), 0);
}

TEST_F(Quarantine, WatchedDeletionsNeitherTripTheBrakeNorWaitAtIt) {
  litterFleet(100);
  for (int i = 0; i < 100; ++i) leave(fmt::format("n{}", i));
  EXPECT_FALSE(scan().brake);
  for (int i = 0; i < 21; ++i) litter(fmt::format("unseen{}", i));
  EXPECT_TRUE(scan().brake);
  EXPECT_EQ(dueAfterQuarantine("n0"), 1);
}

TEST_F(Quarantine, TheBrakeHoldsWhileAFleetRejoins) {
  litterFleet(30);
  EXPECT_TRUE(scan().brake);
  for (int i = 0; i < 29; ++i) join(fmt::format("n{}", i));
  EXPECT_TRUE(scan().brake);
  EXPECT_EQ(dueAfterQuarantine("n29"), 0);
  objects.pop_back();
  EXPECT_FALSE(scan().brake);
}

TEST_F(Quarantine, AWatchedDeletionIsForgottenOnceItIsOldAndCleanedUp) {
  litter("littered");
  leave("littered");
  leave("clean");
  scan();
  EXPECT_TRUE(quarantine.watched("clean"));
  clock.advance(QuarantineTracker::kMemory + 1s);
  scan();
  EXPECT_FALSE(quarantine.watched("clean"));
  EXPECT_TRUE(quarantine.watched("littered"));
}

TEST_F(Quarantine, ExpiryForgetsOnlyOldDeletions) {
  leave("old");
  clock.advance(1s);
  leave("recent");
  clock.advance(QuarantineTracker::kMemory);
  quarantine.expire(clock.now());
  EXPECT_EQ(quarantine.restartQuarantines(), std::vector<std::string>{"recent"});
}

TEST(QuarantineProperty, NothingIsDueUntilItsNodeHasBeenGoneForAWholeQuarantine) {
  EXPECT_TRUE(rc::check([] {
    World world;
    world.litter("a");
    std::optional<BootTime> goneSince = world.clock.now();
    for (const int step :
         *rc::gen::container<std::vector<int>>(rc::gen::resize(100, rc::gen::inRange(0, 8)))) {
      if (step < 2 && !goneSince) {
        world.leave("a", /*late=*/step == 0);
        goneSince = world.clock.now();
      } else if (step == 2) {
        world.join("a");
        goneSince.reset();
      } else if (step == 3) {
        world.scan();
      } else {
        world.clock.advance(25s);
      }
      if (!world.review("a").due.empty())
        RC_ASSERT(goneSince.value_or(world.clock.now()) + 60s <= world.clock.now());
    }
  }));
}

}  // namespace
}  // namespace ebb::controller
