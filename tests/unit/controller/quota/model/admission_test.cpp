#include "controller/quota/model/explanation.h"
#include "unit/controller/quota/fixtures.h"
#include "unit/support/labelling.h"

namespace ebb::quota {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A quota of min 2 and max 4.
struct Door : Office {
  Door() { state.setQuota(makeQuota("a", 2, 4)); }

  std::vector<std::string> decisions(size_t most = 99) {
    const UsageTotals& totals = state.totals();
    std::vector<std::string> said;
    for (const Decision& decision :
         decide(totals.tree().at("a").spec, state.usages().at("a"), totals.queues().at("a"), most))
      said.push_back(fmt::format("{} {}", decision.pod->meta.name, nameOf(decision.verdict)));
    return said;
  }
};

Json claiming(const std::string& text) {
  return {{"metadata", {{"annotations", {{"ebbtrace.io/quota-claims", text}}}}}};
}

TEST(Admission, GoesByPriorityThenAge) {
  Door door;
  for (const auto& [name, priority, age] :
       {std::tuple("a-young", 0, 1s), {"b-old", 0, 9s}, {"c-urgent", 5, 0s}}) {
    Pod pod = gatedPod("a", name, 2);
    pod.priority = priority;
    pod.meta.createdAt = door.clock.wall() - age;
    door.set(pod);
  }
  EXPECT_THAT(door.decisions(), ElementsAre("c-urgent Fits", "b-old Fits", "a-young OverRuntime"));
  EXPECT_THAT(door.decisions(1), ElementsAre("c-urgent Fits"));
}

TEST(Admission, SmallPodsDoNotPassALargeOneUnlessItCanNeverFit) {
  Door door;
  door.set(runningPod("a", "running", 2));
  door.set(gatedPod("a", "1-huge", 5));
  door.set(gatedPod("a", "2-large", 3));
  door.set(gatedPod("a", "3-small", 1));
  EXPECT_THAT(door.decisions(), ElementsAre("1-huge OverMax", "2-large OverRuntime"));
}

TEST(Admission, NonPreemptiblePodsShareTheMinAndHoldUpNobody) {
  Door door;
  for (const char* name : {"1", "2"}) {
    Pod pod = gatedPod("a", name, 2);
    testing::label(pod.meta, kPrefix + "preemptible", "false");
    door.set(pod);
  }
  door.set(gatedPod("a", "3", 2));
  EXPECT_THAT(door.decisions(), ElementsAre("1 Fits", "2 OverMin", "3 Fits"));
}

TEST(Admission, AResourceThatMinLacksDoesNotLimitNonPreemptiblePodsButAZeroDoes) {
  for (const auto& [min, verdict] : {std::pair(R"({"min": {"memory": null}})"_json, "p Fits"),
                                     {R"({"min": null})"_json, "p Fits"},
                                     {R"({"min": {"memory": 0}})"_json, "p OverMin"},
                                     {R"({"min": {"cpu": 0}})"_json, "p OverMin"}}) {
    Door door;
    door.state.changeAllocatable({}, {{"memory", 9}});
    Json spec = min;
    spec["max"]["memory"] = 9;
    door.state.setQuota(makeQuota("a", 2, 4, {{"spec", spec}}));
    Pod pod = gatedPod("a", "p", 1);
    pod.requests["memory"] = 1;
    testing::label(pod.meta, kPrefix + "preemptible", "false");
    door.set(pod);
    EXPECT_THAT(door.decisions(), ElementsAre(verdict)) << min;
  }
}

TEST(Admission, APodOverAParentsMaxHoldsUpNobody) {
  Door door;
  door.state.setQuota(makeQuota("top", 0, 2, labelled("is-parent", "true")));
  door.state.setQuota(makeQuota("a", 0, 4, labelled("parent", "top")));
  const PodPtr large = door.set(gatedPod("a", "1", 3));
  door.set(gatedPod("a", "2", 1));
  EXPECT_THAT(door.decisions(), ElementsAre("1 OverMax", "2 Fits"));
  EXPECT_THAT(explain(door.state, large).detail, HasSubstr("a parent quota's max"));
}

TEST(Admission, ClaimedAndUnboundPodsCountThoughTheyAreNotUsed) {
  Door door;
  Pod unbound = gatedPod("a", "unbound", 2);
  unbound.gates = {"example.com/other"};
  door.set(unbound);
  door.set(gatedPod("a", "claimed", 2));
  door.set(gatedPod("a", "before", 1));
  door.state.setQuota(makeQuota("a", 2, 4, claiming(R"({"version":1,"pods":["claimed","long-gone"]})")));
  EXPECT_THAT(door.decisions(), ElementsAre("before OverRuntime"));
  EXPECT_THAT(door.state.claimed(), ElementsAre("claimed"));
  EXPECT_EQ(door.report("a").used, cores(0));
}

TEST(Admission, APodIsNotHeldForAResourceThatItDoesNotAskFor) {
  Door door;
  door.set(runningPod("a", "over", 9));
  Pod pod = gatedPod("a", "p", 0);
  pod.requests = {{"cpu", 0}, {"memory", 1}};
  door.set(pod);
  EXPECT_THAT(door.decisions(), ElementsAre("p Fits"));
}

TEST(Admission, AGatedPodThatIsBeingDeletedDoesNotWait) {
  Door door;
  Pod pod = gatedPod("a", "p", 1);
  pod.meta.deletionAt = door.clock.wall();
  door.set(pod);
  EXPECT_TRUE(door.state.totals().queues().empty());
}

TEST(Explanation, NamesThePodAheadAndWhatStillHoldsTheQuota) {
  Door door;
  door.set(runningPod("a", "forced", 3), /*removed=*/true);
  door.set(runningPod("b", "stranger", 3), /*removed=*/true);
  const PodPtr first = door.set(gatedPod("a", "1", 2));
  const Explanation second = explain(door.state, door.set(gatedPod("a", "2", 1)));
  EXPECT_EQ(explain(door.state, first).reason, "OverRuntime");
  EXPECT_EQ(second.reason, "Behind");
  EXPECT_THAT(second.detail, HasSubstr("a/1"));
  EXPECT_EQ(second.position, 2);
  EXPECT_THAT(second.shortfalls, ElementsAre(::testing::FieldsAre("cpu", 2000, 3000, 4000)));
  EXPECT_THAT(second.terminating, ElementsAre(::testing::Field(&TerminatingPod::pod, "a/forced")));
}

TEST(Explanation, SaysWhyAQuotaIsClosed) {
  for (const auto& [flaw, words] : {std::pair(labelled("is-parent", "true"), "it is a parent"),
                                    {labelled("parent", "missing"), "missing does not exist"},
                                    {claiming(R"({"version":2})"), "newer release"}}) {
    Door door;
    door.state.setQuota(makeQuota("a", 2, 4, flaw));
    const Explanation explanation = explain(door.state, door.set(gatedPod("a", "p", 1)));
    EXPECT_EQ(explanation.reason, "Closed");
    EXPECT_THAT(explanation.detail, HasSubstr(words));
  }
}

TEST(Explanation, SaysThatALabelNamesNoQuota) {
  Door door;
  Pod pod = runningPod("a", "p", 1);
  testing::label(pod.meta, kPrefix + "name", "typo");
  const Explanation explanation = explain(door.state, door.set(pod));
  EXPECT_EQ(explanation.reason, "Bound");
  EXPECT_EQ(explanation.quota.name, kDefaultQuota);
  EXPECT_THAT(explanation.chosenBy, HasSubstr("typo, which does not exist"));
}

}  // namespace
}  // namespace ebb::quota
