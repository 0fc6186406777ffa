#include "controller/records/expiry.h"

#include <gtest/gtest.h>

namespace ebb::controller {
namespace {

TEST(ExpiryReconciler, TakesOldOnesThenHealthyOnesAndNeverOpenOnes) {
  const WallTime now(1000h);
  const TeardownStatus open{State::InProgress, now - 900h};
  const TeardownStatus old{.state = State::Complete, .startedAt = now - 200h, .causes = {{}}};
  const TeardownStatus slow{.state = State::Complete, .startedAt = now - 100h, .causes = {{}}};
  const TeardownStatus healthy{State::Complete, now - 1h};
  const std::vector<const TeardownStatus*> records{&open, &old, &slow, &healthy};

  EXPECT_EQ(expired(records, {}, now).now, (std::vector<size_t>{1}));
  EXPECT_EQ(expired(records, {}, now).next, 68h);
  EXPECT_EQ(expired(records, {.count = 2}, now).now, (std::vector<size_t>{1, 3}));
  EXPECT_EQ(expired(records, {.count = 0}, now).now, (std::vector<size_t>{1, 3, 2}));
}

TEST(ExpiryReconciler, AnOldRecordThatIsOnlyInfoGoesBeforeARecentOne) {
  const WallTime now(1000h);
  const TeardownStatus slept{
      .state = State::Complete, .startedAt = now - 100h, .causes = {{.severity = Severity::Info}}};
  const TeardownStatus healthy{State::Complete, now - 1s};
  EXPECT_EQ(expired({&healthy, &slept}, {.count = 1}, now).now, (std::vector<size_t>{1}));
}

}  // namespace
}  // namespace ebb::controller
