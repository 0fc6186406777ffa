#include "diagnosis/limits.h"

#include <gtest/gtest.h>

#include "base/encode.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/pod/tracker.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

TEST(Limits, TheLargestRecordIsMarkedAndFitsInEtcd) {
  // JSON escapes each of these characters as six bytes.
  const std::string huge(2'000'000, '\x01');
  PodTeardown record = deafScene().record();
  EXPECT_FALSE(record.status.truncated);
  record.spec.workload = {huge, huge};
  record.spec.requests = {{"cpu", 1}, {"memory", 1}};
  Cause cause =
      diagnosis::causeOf(Code::BlockedInKernel, Basis::Observed,
                         {.process = Process{1, std::string(64, '\\')}, .tid = 1, .signal = "SIGKILL"}, huge);
  diagnosis::putIntoWords(cause);
  ASSERT_EQ(cause.detail.size(), diagnosis::kMaxText);
  cause.stack = std::vector(16, std::string(512, 'f'));
  for (int i = 0; i < 1000; ++i) {
    const std::string key = fmt::format("{:a>253}/{:063}", "", i);
    record.spec.requests[key] = INT64_MAX;
    record.spec.quotaLabels[key] = std::string(63, 'v');
    record.status.containers.push_back({.name = std::string(63, 'c'), .process = std::string(64, '\\')});
    record.status.causes.push_back(cause);
  }
  diagnosis::cutToLimits(record);
  EXPECT_TRUE(record.status.truncated);
  EXPECT_LT(json::dump(json::encode(record)).size(), 1536 * 1024);
  EXPECT_EQ(record.status.causes.front().code, Code::SignalIgnored);
  EXPECT_TRUE(record.spec.requests.contains("cpu") && record.spec.requests.contains("memory"));
}

TEST(Limits, AFloodOfEventsDoesNotPushOutTheStopSignal) {
  Scene scene = deafScene();
  for (int64_t millis = -5000; millis < 30'000; millis += 20) scene.toMain(millis, EventKind::Exec);
  std::ranges::stable_sort(scene.observations, {}, timeOf);
  diagnosis::Timeline timeline;
  for (const Observation& observation : scene.observations) timeline.add(observation);
  EXPECT_EQ(timeline.events.size(), diagnosis::kMaxEvents);

  const PodTeardown::Status status = diagnosis::diagnose(timeline, at(60'000), {}).value().record.status;
  EXPECT_EQ(phasesOf(status), phasesOf(deafScene().record().status));
  EXPECT_EQ(status.causes.at(0).code, Code::SignalIgnored);
  EXPECT_EQ(status.evidence, Evidence::Partial);
}

TEST(Limits, APodThatTheApiNeverShowedIsCountedOnceAListHasMissedIt) {
  diagnosis::Tracker tracker({});
  for (const Observation& observation : healthyScene().observations) {
    if (std::holds_alternative<KernelEvent>(observation)) tracker.observe(observation);
  }
  EXPECT_EQ(tracker.expire(at(10'000), /*listedAt=*/at(-70'000)), 0);
  // After a forced delete, a list no longer contains the Pod although its cgroup still exists.
  EXPECT_EQ(tracker.expire(at(10'000), /*listedAt=*/at(10)), 1);
  EXPECT_TRUE(tracker.known().empty());
}

}  // namespace
}  // namespace ebb::testing
