#include "agent/inspection_queue.h"

#include <gmock/gmock.h>

#include "unit/support/fake_clock.h"

namespace ebb::agent {
namespace {

class InspectionBudget : public ::testing::Test {
 protected:
  // Asks for an inspection of the pod once a second, and returns how many took place.
  int inspectionsIn(int seconds, const std::string& uid, bool urgent) {
    for (int second = 0; second < seconds; ++second) {
      inspections.add({{uid, urgent ? InspectionKind::Urgent : InspectionKind::Routine}});
      inspections.queue().runOnce();
      clock.advance(1s);
    }
    return std::exchange(counts[uid], 0);
  }

  testing::FakeClock clock;
  Duration cost = 300ms;
  std::map<std::string, int> counts;
  InspectionQueue inspections{
      clock, [this](const std::set<std::string>& uids, bool /*withDaemons*/) -> Result<Duration> {
        for (const std::string& uid : uids) ++counts[uid];
        return cost;
      }};
};

TEST_F(InspectionBudget, CheapInspectionsAreNeverDelayed) {
  cost = 10ms;
  EXPECT_EQ(inspectionsIn(1000, "pod", false), 1000);
}

TEST_F(InspectionBudget, CostlyInspectionsStayWithinTheBudget) {
  EXPECT_NEAR(inspectionsIn(1000, "pod", false), 50, 3);
}

TEST_F(InspectionBudget, FailedProbesDoNotUseUpThatOfTeardowns) {
  inspections.add({{"looping", InspectionKind::Probe}});
  inspections.queue().runOnce();
  inspections.add({{"looping", InspectionKind::Probe}});
  EXPECT_EQ(inspectionsIn(1, "stuck", false), 1);
  EXPECT_EQ(counts["looping"], 1);
}

TEST_F(InspectionBudget, AnUrgentPodDoesNotWaitAndOthersWaitAtMostThirtySeconds) {
  EXPECT_EQ(inspectionsIn(100, "urgent", true), 100);
  inspections.add({{"routine", InspectionKind::Routine}, {"urgent", InspectionKind::Urgent}});
  inspections.queue().runOnce();
  EXPECT_EQ(counts["urgent"], 1);
  EXPECT_EQ(counts["routine"], 0);
  clock.advance(30s);
  inspections.queue().runOnce();
  EXPECT_EQ(counts["routine"], 1);
}

}  // namespace
}  // namespace ebb::agent
