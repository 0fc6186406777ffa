#include <rapidcheck.h>

#include "controller/cleanup/api/apply.h"
#include "controller/cleanup/model/brake.h"
#include "unit/controller/cleanup/fixtures.h"

namespace ebb::cleanup {
namespace {

Reference volumeWith(const std::vector<std::pair<std::string, std::string>>& terms) {
  Json volume;
  for (const auto& [key, value] : terms) {
    volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].push_back(
        {{"matchExpressions", {{{"key", key}, {"operator", "In"}, {"values", {value}}}}}});
  }
  return referenceOf(builtIn("PersistentVolume"), parsed(volume).root());
}

TEST(NodeNames, AVolumeIsOrphanedOnlyIfNoHostCanReachIt) {
  const Rule rule = builtIn("PersistentVolume");
  const std::string hostname(kHostnameLabel);
  NodeNames nodes;
  nodes.add({.name = "a.internal", .labels = {{hostname, "a"}}});
  EXPECT_TRUE(nodes.orphaned(rule, volumeWith({{hostname, "b"}})));
  EXPECT_TRUE(nodes.orphaned(rule, volumeWith({{"topology.topolvm.io/node", "b"}})));
  EXPECT_FALSE(nodes.orphaned(rule, volumeWith({{hostname, "a"}})));
  EXPECT_FALSE(nodes.orphaned(rule, volumeWith({{hostname, "b"}, {hostname, "a"}})));
  EXPECT_FALSE(nodes.orphaned(rule, volumeWith({{hostname, "b"}, {"topology.kubernetes.io/zone", "z"}})));
  EXPECT_FALSE(nodes.orphaned(rule, volumeWith({})));
}

TEST(NodeNames, AHostnameLastsAsLongAsAnyNodeHasIt) {
  const Rule rule = ruleFrom("- {group: a.io, kind: W, node: name, action: Delete}");
  const Meta first{.name = "one", .labels = {{std::string(kHostnameLabel), "host"}}};
  const Meta second{.name = "two", .labels = first.labels};
  NodeNames nodes;
  nodes.add(first);
  nodes.add(second);
  nodes.remove(first);
  EXPECT_FALSE(nodes.orphaned(rule, named("host")));
  EXPECT_TRUE(nodes.orphaned(builtIn("Lease"), named("host")));
  nodes.remove(second);
  EXPECT_TRUE(nodes.orphaned(rule, named("host")));
}

TEST(Brake, NeedsMoreThanTwentyAndMoreThanHalfOfOneKind) {
  EXPECT_FALSE(reasonToBrake(true, {{"Lease", 20, 20}, {"CSINode", 20, 20}}));
  EXPECT_FALSE(reasonToBrake(true, {{"Lease", 21, 42}}));
  EXPECT_EQ(reasonToBrake(true, {{"Lease", 0, 5000}, {"CSINode", 21, 41}}),
            "21 of 41 CSINode objects look stale");
}

TEST(Brake, StopsAnythingAtAllInAClusterWithNoNodes) {
  EXPECT_TRUE(reasonToBrake(false, {{"Lease", 1, 1}}));
  EXPECT_FALSE(reasonToBrake(false, {{"Lease", 0, 0}}));
}

// Times are seconds from now.
Duration lifeOfLease(int renewed, int created, std::optional<int> written) {
  const WallTime now = testing::FakeClock().wall();
  const auto at = [&](int seconds) { return formatSeconds(now + std::chrono::seconds(seconds)); };
  Json lease{{"metadata", {{"creationTimestamp", at(created)}}},
             {"spec", {{"renewTime", at(renewed)}, {"leaseDurationSeconds", 40}}}};
  lease["metadata"]["managedFields"].push_back(
      {{"time", at(0)}, {"fieldsV1", {{"f:metadata", Json::object()}}}});
  if (written) {
    lease["metadata"]["managedFields"].push_back(
        {{"time", at(*written)}, {"fieldsV1", {{"f:spec", {{"f:renewTime", Json::object()}}}}}});
  }
  return NodeLiveness{.lease = leaseHeartbeat(parsed(lease).root())}.aliveFor(now);
}

TEST(NodeLiveness, GoesByTheServersClockWhateverTheNodesSays) {
  EXPECT_EQ(lifeOfLease(-7200, -500, -10), 31s);
  EXPECT_EQ(lifeOfLease(7200, -500, -100), 0s);
  EXPECT_EQ(lifeOfLease(7200, -500, -500), 0s);
}

TEST(NodeLiveness, RestoringAnOldLeaseIsNoHeartbeat) { EXPECT_EQ(lifeOfLease(-7200, 0, 0), 0s); }

TEST(NodeLiveness, GoesByTheNodesClockWhereTheServerKeptNoNote) {
  EXPECT_EQ(lifeOfLease(-10, -500, std::nullopt), 30s);
  EXPECT_EQ(lifeOfLease(-40, -500, std::nullopt), 0s);
}

TEST(NodeLiveness, ALeaseThatDisappearsIsNoBeat) {
  EXPECT_FALSE(NodeLiveness().renewedSince({.lease = {"then"}}));
  EXPECT_TRUE(NodeLiveness{.tracer = {"now"}}.renewedSince({.tracer = {"then"}}));
}

struct PodEvidence : ::testing::Test {
  [[nodiscard]] Finding verdict() const {
    Finding finding = pod;
    addEvidence(finding, &record, /*nodeSilent=*/false);
    return finding;
  }

  Finding pod{.meta = {.ns = "shop", .name = "db-0", .uid = "u"}, .node = "a"};
  PodTeardown record = [] {
    PodTeardown gone{.spec = {.pod = {.uid = "u"}, .node = {"a"}}};
    gone.status.evidence = Evidence::Kernel;
    gone.status.processesAlive = gone.status.mayStart = false;
    gone.status.mountedVolumes.emplace();
    return gone;
  }();
};

TEST_F(PodEvidence, TheCommandCannotHitANamesakeOnAnotherNode) {
  EXPECT_THAT(verdict().command, HasSubstr("-n shop --field-selector metadata.name=db-0,spec.nodeName=a"));
  EXPECT_EQ(verdict().action, Action::Report);
}

TEST_F(PodEvidence, NothingLessThanItsOwnKernelsWordGivesACommand) {
  const PodTeardown sound = record;
  for (const auto spoil : std::vector<void (*)(PodTeardown&)>{
           [](PodTeardown& each) { each.spec.pod.uid = "other"; },
           [](PodTeardown& each) { each.spec.node.name = "other"; },
           [](PodTeardown& each) { each.status.evidence = Evidence::ApiOnly; },
           [](PodTeardown& each) { each.status.processesAlive.reset(); },
           [](PodTeardown& each) { each.status.mayStart = true; },
           [](PodTeardown& each) { each.status.mayStart.reset(); },
           [](PodTeardown& each) { each.status.mountedVolumes.reset(); },
           [](PodTeardown& each) { each.status.mountedVolumes.emplace().emplace_back("data"); },
           [](PodTeardown& each) { each.status.processesAlive = true; }}) {
    spoil(record = sound);
    EXPECT_EQ(verdict().command, "");
    EXPECT_THAT(verdict().advice, HasSubstr("no command is safe"));
  }
}

TEST_F(PodEvidence, ForceDoesNotPassAFinalizer) {
  pod.meta.finalizers = {"example.com/hold"};
  EXPECT_EQ(verdict().command, "");
  EXPECT_THAT(verdict().advice, HasSubstr("example.com/hold"));
}

TEST(Plan, ItsHashDependsOnWhichObjectsGoAndOnNothingElse) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Finding> plan;
    for (const unsigned id : *rc::gen::nonEmpty<std::set<unsigned>>())
      plan.push_back({.meta = {.name = "n", .uid = std::to_string(id)}, .action = Action::Delete});
    const std::string hash = planHash(plan);
    std::ranges::reverse(plan);
    plan.front().meta.resourceVersion = "newer";
    plan.push_back({.meta = {.name = "reported"}});
    RC_ASSERT(planHash(plan) == hash);
    plan.front().meta.uid = "namesake";
    RC_ASSERT(planHash(plan) != hash);
  }));
}

TEST(Manifest, KeepsAllButWhatWouldStopOrUndoARestore) {
  const Json saved = Json::parse(restorable(parsed(Json::parse(R"({
    "metadata": {"name": "a", "uid": "u", "resourceVersion": "7", "ownerReferences": [{"uid": "o"}]},
    "status": {"kept": true}})"))
                                                .root()));
  EXPECT_EQ(saved, Json::parse(R"({
    "metadata": {"name": "a", "annotations": {"ebbtrace.io/former-owners": "[{\"uid\":\"o\"}]"}},
    "status": {"kept": true}})"));
}

}  // namespace
}  // namespace ebb::cleanup
