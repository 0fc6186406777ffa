#include "unit/controller/quota/fixtures.h"
#include "unit/support/labelling.h"

namespace ebb::quota {
namespace {

// A quota of min 10 and max 40, and a bound pod that asks for 10.
struct Tenant : Office {
  explicit Tenant(Release release, bool podIsKnown = true) : Office(release) {
    state.setQuota(makeQuota("a", 10, 40));
    if (podIsKnown) set(pod);
  }

  void terminate(Duration grace = 30s) {
    pod.meta.deletionAt = after(clock.wall(), grace);
    set(pod);
  }

  void remove() { set(pod, /*removed=*/true); }

  bool charged() {
    const Report now = report("a");
    EXPECT_EQ(now.request, now.used);
    EXPECT_THAT(now.used, ::testing::AnyOf(cores(0), cores(10)));
    return now.used == cores(10);
  }

  Pod pod = runningPod("a", "p", 10);
};

TEST(Immediate, ATerminatingPodAddsNothingWhateverItsGrace) {
  for (const Duration grace : {Duration(0s), Duration(30s), Duration(1000h)}) {
    Tenant tenant(Release::Immediate);
    EXPECT_TRUE(tenant.charged());
    tenant.terminate(grace);
    EXPECT_FALSE(tenant.charged());
  }
}

TEST(Immediate, ItsRemovalSubtractsNothingMore) {
  Tenant tenant(Release::Immediate);
  tenant.set(runningPod("a", "other", 7));
  tenant.terminate();
  EXPECT_EQ(tenant.report("a").used, cores(7));
  tenant.remove();
  EXPECT_EQ(tenant.report("a").used, cores(7));
  EXPECT_EQ(tenant.report("a").request, cores(7));
}

TEST(Immediate, APodFirstSeenTerminatingIsNeverCharged) {
  Tenant tenant(Release::Immediate, /*podIsKnown=*/false);
  tenant.terminate();
  EXPECT_FALSE(tenant.charged());
  tenant.remove();
  EXPECT_FALSE(tenant.charged());
}

TEST(Gone, NeitherDeadlineNorRecordReleasesButRemovalDoes) {
  Tenant tenant(Release::Gone);
  tenant.terminate();
  tenant.clock.advance(1h);
  tenant.record(tenant.pod, /*alive=*/false, /*forced=*/false);
  EXPECT_TRUE(tenant.charged());
  tenant.remove();
  tenant.record(tenant.pod, /*alive=*/true, /*forced=*/true);
  EXPECT_FALSE(tenant.charged());
}

TEST(Grace, ATimerReleasesAfterOneGracePeriod) {
  Tenant tenant(Release::Grace);
  tenant.terminate();
  EXPECT_EQ(tenant.state.review(), 30s);
  tenant.clock.advance(29s);
  EXPECT_TRUE(tenant.charged());
  tenant.clock.advance(1s);
  EXPECT_FALSE(tenant.charged());
  EXPECT_EQ(tenant.state.review(), std::nullopt);
}

TEST(Grace, ADeadlineCenturiesAwayIsNotPast) {
  Tenant tenant(Release::Grace);
  tenant.pod.meta.deletionAt = tenant.clock.wall() + 24h * 365 * 400;
  tenant.set(tenant.pod);
  tenant.clock.advance(48h);
  EXPECT_TRUE(tenant.charged());
}

TEST(EveryPolicy, ReleasesAPodThatFinishes) {
  for (const Release release : {Release::Gone, Release::Grace, Release::Immediate, Release::Exited}) {
    Tenant tenant(release);
    tenant.pod.phase = PodPhase::Succeeded;
    tenant.set(tenant.pod);
    EXPECT_FALSE(tenant.charged());
    tenant.remove();
    EXPECT_FALSE(tenant.charged());
    EXPECT_TRUE(tenant.state.entries().empty());
    EXPECT_EQ(releaseSpelt(spelling(release)), release);
  }
}

TEST(Exited, TheRecordReleasesAPodThatIsStillRunningAndCanTakeThatBack) {
  Tenant tenant(Release::Exited);
  tenant.terminate();
  tenant.record(tenant.pod, /*alive=*/std::nullopt, /*forced=*/false);
  EXPECT_TRUE(tenant.charged());
  tenant.record(tenant.pod, /*alive=*/false, /*forced=*/false);
  EXPECT_FALSE(tenant.charged());
  tenant.record(tenant.pod, /*alive=*/true, /*forced=*/false);
  EXPECT_TRUE(tenant.charged());
}

TEST(Exited, ARecordFromAnotherNodeOrOfAPodNotDeletedIsNotBelieved) {
  Tenant tenant(Release::Exited);
  tenant.record(tenant.pod, /*alive=*/false, /*forced=*/false);
  EXPECT_TRUE(tenant.charged());
  Pod elsewhere = tenant.pod;
  elsewhere.nodeName = "node-b";
  tenant.record(elsewhere, /*alive=*/false, /*forced=*/false);
  tenant.terminate();
  EXPECT_TRUE(tenant.charged());
}

TEST(Exited, AForcedPodCountsBeforeItsRecordComesAndUntilThatSaysSo) {
  Tenant tenant(Release::Exited);
  tenant.remove();
  EXPECT_TRUE(tenant.charged());
  tenant.record(tenant.pod, /*alive=*/true, /*forced=*/true);
  tenant.clock.advance(1h);
  EXPECT_TRUE(tenant.charged());
  EXPECT_EQ(tenant.state.lingering(), 1);
  tenant.record(tenant.pod, /*alive=*/false, /*forced=*/true);
  EXPECT_FALSE(tenant.charged());
  EXPECT_TRUE(tenant.state.entries().empty());
}

TEST(Exited, AForcedPodThatNeverGetsARecordIsLetGo) {
  Tenant tenant(Release::Exited);
  tenant.remove();
  tenant.clock.advance(kRecordPatience - 1s);
  EXPECT_TRUE(tenant.charged());
  tenant.clock.advance(1s);
  EXPECT_FALSE(tenant.charged());
  EXPECT_TRUE(tenant.state.entries().empty());
}

TEST(Exited, AnAbsentAgentReleasesAForcedPodUntilItReturns) {
  Tenant tenant(Release::Exited);
  tenant.agentAbsentAt = tenant.clock.now() + 20s;
  tenant.remove();
  tenant.record(tenant.pod, /*alive=*/true, /*forced=*/true);
  EXPECT_EQ(tenant.state.review(), 20s);
  tenant.clock.advance(20s);
  EXPECT_FALSE(tenant.charged());
  tenant.agentAbsentAt.reset();
  tenant.state.agentChanged("node-a");
  EXPECT_TRUE(tenant.charged());
}

TEST(Exited, WithoutAnAgentItIsGone) {
  Tenant tenant(Release::Exited);
  tenant.agentAbsentAt = tenant.clock.now();
  tenant.terminate();
  EXPECT_TRUE(tenant.charged());
  tenant.remove();
  EXPECT_FALSE(tenant.charged());
}

TEST(Exited, TheCollectorsFailedIsNotTheKubelets) {
  for (const bool givesReason : {true, false}) {
    Tenant tenant(Release::Exited);
    if (givesReason) {
      tenant.pod.disruption = "DeletionByPodGC";
    } else {
      tenant.pod.containers = {{.running = true}};
      tenant.terminate();
    }
    tenant.pod.phase = PodPhase::Failed;
    tenant.set(tenant.pod);
    EXPECT_TRUE(tenant.charged());
    tenant.remove();
    EXPECT_TRUE(tenant.charged());
    tenant.record(tenant.pod, /*alive=*/false, /*forced=*/true);
    EXPECT_FALSE(tenant.charged());
  }
}

TEST(Exited, ARestartRebuildsTheChargeFromTheRecord) {
  Tenant tenant(Release::Exited, /*podIsKnown=*/false);
  tenant.pod.meta.ns = "elsewhere";
  testing::label(tenant.pod.meta, kPrefix + "name", "a");
  tenant.record(tenant.pod, /*alive=*/true, /*forced=*/true);
  EXPECT_TRUE(tenant.charged());
  tenant.record(tenant.pod, /*alive=*/std::nullopt, /*forced=*/true, State::Complete);
  EXPECT_FALSE(tenant.charged());
}

TEST(Exited, ALateRecordDoesNotChargeAPodThatEndedNormally) {
  Tenant tenant(Release::Exited);
  tenant.pod.phase = PodPhase::Failed;
  tenant.remove();
  tenant.record(tenant.pod, /*alive=*/true, /*forced=*/false);
  EXPECT_FALSE(tenant.charged());
}

}  // namespace
}  // namespace ebb::quota
