// Runs the agent's tracker and the controller's quota state against generated pods that are deleted during
// their start.
#include "diagnosis/pod/tracker.h"
#include "unit/controller/quota/fixtures.h"
#include "unit/support/kubelet_model.h"

namespace ebb::quota {
namespace {

constexpr int64_t kStepMs = 50;

class GeneratedNode : public Office {
 public:
  explicit GeneratedNode(unsigned seed) : kubelet(seed) { state.setQuota(makeQuota("shop", 10, 40)); }

  void advanceTo(int64_t millis) {
    clock.advance(std::chrono::milliseconds(kStepMs));
    const BootTime now = testing::at(millis);
    const auto& all = kubelet.observations();
    for (; next_ < all.size() && timeOf(all[next_]) <= now; ++next_) {
      tracker_.observe(all[next_]);
      const auto* view = std::get_if<PodSeen>(&all[next_]);
      if (view == nullptr) continue;
      set(view->pod, view->gone);
      podKnown_ = true;
    }
    if (tracker_.due(now).empty()) return;
    if (tracker_.wantsOccupancy("uid", now)) {
      tracker_.beginRead("uid");
      tracker_.observe(kubelet.occupancyAt(millis));
    }
    const diagnosis::Review review = tracker_.review("uid", now);
    if (review.inspect) {
      Inspection inspection{.at = now, .podUid = "uid"};
      if (kubelet.mountedAt(millis)) inspection.mounts.push_back({.volume = "data"});
      tracker_.observe(inspection);
    }
    if (!review.record) return;
    written = *review.record;
    written.meta.name = "uid";
    state.setRecord(std::make_shared<const PodTeardown>(written));
  }

  bool released() { return podKnown_ && report("shop").used.empty(); }
  [[nodiscard]] bool capacityReleased() const { return !tracker_.stoppedForGood().empty(); }

  testing::KubeletModel kubelet;
  PodTeardown written;

 private:
  diagnosis::Tracker tracker_{{}};
  size_t next_ = 0;
  bool podKnown_ = false;
};

TEST(StartingPod, NoContainerRunsAfterForceIsSafeOrAfterARelease) {
  int idleBeforeAStart = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    GeneratedNode node(seed);
    bool wasIdle = false;
    for (int64_t millis = 0; millis < node.kubelet.endMs() + 15'000; millis += kStepMs) {
      node.advanceTo(millis);
      const PodTeardown::Status& status = node.written.status;
      ASSERT_FALSE(status.safeToForce() && node.kubelet.mountedAt(millis)) << millis;
      if (!node.kubelet.runsAtOrAfter(millis)) continue;
      wasIdle |= status.processesAlive == false;
      ASSERT_FALSE(status.safeToForce()) << millis;
      ASSERT_FALSE(node.capacityReleased()) << millis;
      ASSERT_FALSE(node.released()) << millis;
    }
    ASSERT_TRUE(node.written.status.complete());
    ASSERT_TRUE(node.released());
    idleBeforeAStart += static_cast<int>(wasIdle);
  }
  // The generator must reach the case in which a pod without processes gets new ones.
  EXPECT_GT(idleBeforeAStart, 10);
}

}  // namespace
}  // namespace ebb::quota
