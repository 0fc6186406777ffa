#include "diagnosis/node/replacement.h"

#include <gtest/gtest.h>

#include "diagnosis/findings/wording.h"

namespace ebb::diagnosis {
namespace {

std::string waitOfStart(const StartingPod& pod) {
  return sentenceOf(replacementWaitOf({.desired = 1, .expected = 2}, &pod, "").value().facts);
}

TEST(Replacement, WaitsForWhatItsStatusOrItsLatestEventShows) {
  StartingPod pod{
      .meta = {.name = "db-0"}, .scheduled = true, .hasClaims = true, .containers = {{.name = "app"}}};
  const std::string opening = "Pod db-0 must become ready, and waits for ";
  EXPECT_EQ(waitOfStart(pod), opening + "a volume.");
  pod.events = {
      {"FailedAttachVolume", "Multi-Attach error."}, {"Pulling", "Pulling image \"db\""}, {"Other", ""}};
  EXPECT_EQ(waitOfStart(pod), opening + "an image: Pulling image \"db\".");
  pod.containers[0] = {.name = "app", .running = true, .inStartupProbe = true};
  EXPECT_EQ(waitOfStart(pod), opening + "the startup probe of container app.");
  pod.containers[0] = {.name = "app", .restarted = true};
  EXPECT_EQ(waitOfStart(pod), "Pod db-0 must become ready, but its container app keeps exiting.");
}

TEST(Replacement, DoesNotHelpABudgetThatNeedsEveryPod) {
  EXPECT_FALSE(replacementWaitOf({.desired = 2, .expected = 2}, nullptr, "db-0"));
  EXPECT_EQ(replacementWaitOf({.desired = 1, .expected = 2}, nullptr, "db-0").value().facts.reason,
            Reason::AwaitsCreation);
}

}  // namespace
}  // namespace ebb::diagnosis
