#include <numeric>

#include <rapidcheck.h>

#include "unit/controller/quota/fixtures.h"
#include "unit/support/labelling.h"

namespace ebb::quota {
namespace {

using ::testing::ElementsAre;

TEST(Runtime, WhatOneLeavesOthersBorrowByWeight) {
  Office office;
  for (const auto& [name, max, request] : {std::tuple("a", 100, 5), {"b", 60, 80}, {"c", 100, 70}}) {
    office.state.setQuota(makeQuota(name, 20, max));
    for (int i = 0; i < request / 5; ++i) office.set(gatedPod(name, name + std::to_string(i), 5));
  }
  EXPECT_EQ(office.report("a").runtime, cores(5));
  EXPECT_EQ(office.report("b").runtime.at("cpu"), 40'625);
  EXPECT_EQ(office.report("c").runtime.at("cpu"), 54'375);
  EXPECT_EQ(office.report("b").request, cores(80));
  EXPECT_EQ(office.report("b").used, cores(0));
}

TEST(Runtime, OneThatDoesNotLendKeepsItsMin) {
  Office office;
  office.state.setQuota(makeQuota("a", 30, 100, labelled("allow-lent-resource", "false")));
  office.state.setQuota(makeQuota("b", 0, 100));
  office.set(gatedPod("b", "p", 100));
  EXPECT_EQ(office.report("a").request, cores(30));
  EXPECT_EQ(office.report("a").childRequest, cores(0));
  EXPECT_EQ(office.report("a").runtime, cores(30));
  EXPECT_EQ(office.report("b").runtime, cores(70));
}

TEST(Runtime, AParentSumsItsChildrenAndIsTheirPool) {
  Office office;
  office.state.setQuota(makeQuota("top", 10, 12, labelled("is-parent", "true")));
  office.state.setQuota(makeQuota("a", 2, 10, labelled("parent", "top")));
  office.state.setQuota(makeQuota("b", 2, 10, labelled("parent", "top")));
  Pod firm = runningPod("a", "p", 30);
  testing::label(firm.meta, kPrefix + "preemptible", "false");
  office.set(firm);
  office.set(gatedPod("b", "q", 8));
  EXPECT_EQ(office.report("top"), (Report{.used = cores(30),
                                          .runtime = cores(12),
                                          .request = cores(18),
                                          .childRequest = cores(18),
                                          .nonPreemptibleRequest = cores(30),
                                          .nonPreemptibleUsed = cores(30),
                                          .release = "exited"}));
  EXPECT_EQ(office.report("a").runtime, cores(6));
  EXPECT_EQ(office.report("b").runtime, cores(6));
}

TEST(Runtime, ThePoolLacksDeletedNodesAndWhatPodsWithoutAQuotaUse) {
  Office office;
  office.state.setQuota(makeQuota("a", 0, 100));
  office.set(gatedPod("a", "p", 100));
  office.set(runningPod("kube-system", "dns", 10));
  EXPECT_EQ(office.report("a").runtime, cores(90));
  office.state.changeAllocatable(cores(40), {});
  EXPECT_EQ(office.report("a").runtime, cores(50));
}

TEST(Runtime, PodsFollowTheirQuotaAsItComesAndGoes) {
  Office office;
  office.set(runningPod("a", "p", 3));
  office.set(gatedPod("a", "q", 1));
  EXPECT_EQ(office.report(kDefaultQuota).request, cores(4));
  office.state.setQuota(makeQuota("a", 0, 10));
  EXPECT_EQ(office.report("a").request, cores(4));
  EXPECT_EQ(office.report(kDefaultQuota).request, cores(0));
  EXPECT_EQ(office.state.totals().queues().begin()->first, "a");
  office.state.setQuota(makeQuota("a", 0, 10), /*removed=*/true);
  EXPECT_EQ(office.report(kDefaultQuota).used, cores(3));
}

TEST(Runtime, OnlyResourcesInMaxAreChargedAndAbsurdOnesComeBackWhole) {
  Office office;
  office.state.setQuota(makeQuota("a", 0, 10));
  office.set(runningPod("a", "sane", 1));
  std::vector<Pod> absurd{runningPod("a", "x", 0), runningPod("a", "y", 0)};
  for (Pod& pod : absurd) {
    pod.requests = {{"cpu", INT64_MAX}, {"memory", 1}};
    office.set(pod);
  }
  EXPECT_EQ(office.report("a").used, (Resources{{"cpu", INT64_MAX}}));
  for (Pod& pod : absurd) {
    pod.phase = PodPhase::Succeeded;
    office.set(pod);
  }
  EXPECT_EQ(office.report("a").used, cores(1));
}

// Quota a has a pod that cannot be admitted. Quota b wants the whole cluster.
struct Siblings : Office {
  Siblings() {
    state.setQuota(makeQuota("b", 0, 100));
    set(gatedPod("b", "all", 100));
  }
};

TEST(Runtime, APodOverTheMaxTakesNothingFromASiblingButStaysInTheRequest) {
  Siblings office;
  office.state.setQuota(makeQuota("a", 0, 10, {{"spec", {{"max", {{"memory", 1}}}}}}));
  office.set(gatedPod("a", "much-cpu", 11));
  Pod muchMemory = gatedPod("a", "much-memory", 4);
  muchMemory.requests["memory"] = 2;
  office.set(muchMemory);
  EXPECT_EQ(office.report("b").runtime, cores(100));
  EXPECT_EQ(office.report("a").request.at("cpu"), 15'000);
  office.set(gatedPod("a", "small", 1));
  EXPECT_EQ(office.report("a").runtime, cores(1));
  office.state.setQuota(makeQuota("a", 0, 20));
  EXPECT_EQ(office.report("a").runtime, cores(16));
}

TEST(Runtime, APodOverAnAncestorsMaxTakesNothingFromAnotherBranch) {
  Siblings office;
  office.state.setQuota(makeQuota("top", 0, 5, labelled("is-parent", "true")));
  Json middle = labelled("is-parent", "true");
  middle.merge_patch(labelled("parent", "top"));
  office.state.setQuota(makeQuota("middle", 0, 50, middle));
  office.state.setQuota(makeQuota("a", 0, 50, labelled("parent", "middle")));
  office.set(gatedPod("a", "p", 6));
  EXPECT_EQ(office.report("b").runtime, cores(100));
  EXPECT_EQ(office.report("top").request, cores(6));
}

TEST(Runtime, NonPreemptiblePodsTakeOnlyWhatFitsInTheMin) {
  Siblings office;
  office.state.setQuota(makeQuota("a", 5, 50));
  for (const char* name : {"1", "2", "3", "4"}) {
    Pod pod = gatedPod("a", name, 2);
    testing::label(pod.meta, kPrefix + "preemptible", "false");
    office.set(pod);
  }
  EXPECT_EQ(office.report("a").runtime, cores(4));
  EXPECT_EQ(office.report("b").runtime, cores(96));
}

TEST(Runtime, APodLargerThanTheClusterAndThoseBehindItGetOnlyWhatNobodyCanUse) {
  Siblings office;
  office.state.setQuota(makeQuota("a", 10, 500));
  office.set(gatedPod("a", "1-vast", 101));
  office.set(gatedPod("a", "2-behind", 1));
  EXPECT_EQ(office.report("b").runtime, cores(100));
  office.set(gatedPod("b", "all", 70));
  EXPECT_EQ(office.report("a").runtime, cores(30));
  office.state.changeAllocatable({}, cores(10));
  EXPECT_GT(office.report("a").runtime.at("cpu"), 70'000);
}

TEST(Runtime, AClosedQuotaTakesOnlyWhatItsAdmittedPodsHold) {
  Siblings office;
  office.state.setQuota(makeQuota("a", 0, 50));
  office.set(runningPod("a", "running", 1));
  office.set(gatedPod("a", "waiting", 9));
  EXPECT_EQ(office.report("b").runtime, cores(90));
  office.state.setQuota(makeQuota(
      "a", 0, 50, {{"metadata", {{"annotations", {{"ebbtrace.io/quota-claims", R"({"version":2})"}}}}}}));
  EXPECT_EQ(office.report("b").runtime, cores(99));
}

TEST(Runtime, AQuotaThatDoesNotLendKeepsItsMinBesideAPodOverItsMax) {
  Siblings office;
  office.state.setQuota(makeQuota("a", 3, 10, labelled("allow-lent-resource", "false")));
  office.set(gatedPod("a", "p", 11));
  EXPECT_EQ(office.report("a").runtime, cores(3));
}

TEST(Share, MinsShrinkInProportionToASmallPool) {
  EXPECT_THAT(share(30, {{20, 99, 1}, {40, 99, 1}}), ElementsAre(10, 20));
}

TEST(Share, AnExcessIsOfferedAgainAndHalvesRoundUp) {
  EXPECT_THAT(share(90, {{0, 10, 1}, {0, 35, 1}, {0, 99, 1}}), ElementsAre(10, 35, 45));
  EXPECT_THAT(share(3, {{0, 9, 1}, {0, 9, 1}}), ElementsAre(2, 2));
  EXPECT_THAT(share(9, {{1, 9, 0}}), ElementsAre(1));
}

TEST(Share, NobodyGetsMoreThanWantedNorLessThanGuaranteed) {
  EXPECT_TRUE(rc::check([] {
    const int64_t top = *rc::gen::element<int64_t>(10, 100'000, INT64_MAX);
    const auto amount = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int64_t>(1, top));
    const int64_t pool = *amount;
    std::vector<Bid> bids(*rc::gen::inRange<size_t>(1, 6));
    for (Bid& bid : bids) bid = {*amount / 4, *amount, *amount};
    const std::vector<int64_t> shares = share(pool, bids);
    __int128 mins = 0;
    __int128 wanted = 0;
    for (const Bid& bid : bids) mins += bid.min;
    for (size_t i = 0; i < bids.size(); ++i) {
      wanted += bids[i].want;
      RC_ASSERT(shares[i] <= bids[i].want);
      RC_ASSERT(shares[i] >= (mins <= pool ? std::min(bids[i].min, bids[i].want) : 0));
    }
    const __int128 error =
        std::accumulate(shares.begin(), shares.end(), __int128{}) - std::min<__int128>(pool, wanted);
    RC_ASSERT(std::abs(static_cast<double>(error)) <= static_cast<double>(bids.size() * bids.size()));
  }));
}

}  // namespace
}  // namespace ebb::quota
