#include "kube/server_clock.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "unit/support/fake_clock.h"

namespace ebb::kube {
namespace {

struct TwoClocks {
  [[nodiscard]] WallTime onServer() const { return after(local.wall(), skew); }

  void exchange(Duration each) {
    const BootTime sent = local.now();
    local.advance(each);
    const WallTime date = std::chrono::floor<std::chrono::seconds>(onServer());
    local.advance(each);
    clock.hear(date, sent);
  }

  Duration skew{};
  testing::FakeClock local;
  ServerClock clock{local};
};

TEST(ServerClock, IsWithinASecondAndARoundTripOfTheServersAndExactIfTheLocalOneIsRight) {
  EXPECT_TRUE(rc::check([] {
    TwoClocks both{*rc::gen::element(0, 1, -1) * *rc::gen::inRange(0, 3'600'000) * 1ms};
    for (int i = 0; i < 20; ++i) {
      const Duration each = *rc::gen::inRange(0, 2000) * 1ms;
      both.exchange(each);
      RC_ASSERT(std::chrono::abs(both.clock.wall() - both.onServer()) <= 1s + 2 * each);
      RC_ASSERT(both.skew != 0s || both.clock.wall() == both.local.wall());
    }
  }));
}

TEST(ServerClock, ASlowReplyTakesNothingFromWhatQuickOnesTaught) {
  TwoClocks both{10min};
  both.exchange(1ms);
  both.exchange(5min);
  EXPECT_LE(std::chrono::abs(both.clock.wall() - both.onServer()), 1s);
}

TEST(ServerClock, FollowsAServerWhoseClockSteps) {
  TwoClocks both;
  both.exchange(1ms);
  both.skew = -10min;
  both.exchange(1ms);
  EXPECT_LE(std::chrono::abs(both.clock.wall() - both.onServer()), 1s);
}

}  // namespace
}  // namespace ebb::kube
