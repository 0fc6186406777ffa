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
    office.set(gatedPod(name, name, request));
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
