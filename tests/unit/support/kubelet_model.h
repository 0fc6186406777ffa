// Generates the life of a pod that is deleted at a random moment, often while the kubelet is starting it.
// Like the real kubelet, the model acts on a deletion only between two syncs of the pod.
#pragma once

#include <random>

#include "unit/support/scene.h"

namespace ebb::testing {

class KubeletModel {
 public:
  explicit KubeletModel(unsigned seed) : random_(seed) {
    scene_.observations.clear();
    scene_.pod = {.meta = {.ns = "shop", .name = "web-0", .uid = "uid"},
                  .nodeName = "node-a",
                  .requests = {{"cpu", 1000}},
                  .phase = PodPhase::Pending};
    const int64_t inits = upTo(2);
    for (int64_t i = 0, total = inits + 1 + upTo(1); i < total; ++i)
      scene_.pod.containers.push_back({.name = fmt::format("c{}", i), .init = i < inits});
    deletedMs = upTo(upTo(1) == 0 ? 2000 : 20'000) + 1;
    forced_ = upTo(2) == 0;
    noticedMs_ = deletedMs + upTo(1500);
    report();
    now_ = upTo(1500);
    if (!noticed()) start();
    stop();
    deliverViews();
    std::ranges::stable_sort(scene_.observations, {}, timeOf);
  }

  // Returns the kernel's events and the agent's watch events, in the order of their arrival.
  [[nodiscard]] const std::vector<Observation>& observations() const { return scene_.observations; }

  [[nodiscard]] Occupancy occupancyAt(int64_t millis) const {
    const auto covers = [&](const Interval& interval) { return interval.contains(millis); };
    return {at(millis), "uid", covers(podCgroup_), std::ranges::any_of(runs_, covers)};
  }

  [[nodiscard]] bool mountedAt(int64_t millis) const { return volume_.contains(millis); }

  [[nodiscard]] bool runsAtOrAfter(int64_t millis) const {
    return std::ranges::any_of(runs_, [&](const Interval& run) { return run.to > millis; });
  }

  [[nodiscard]] int64_t endMs() const { return now_; }

  int64_t deletedMs = 0;

 private:
  struct Interval {
    int64_t from = 0;
    int64_t to = 0;

    [[nodiscard]] bool contains(int64_t millis) const { return from <= millis && millis < to; }
  };

  int64_t upTo(int64_t most) { return std::uniform_int_distribution<int64_t>(0, most)(random_); }
  void step() { now_ += 10 + upTo(upTo(2) == 0 ? 8000 : 200); }
  [[nodiscard]] bool noticed() const { return now_ >= noticedMs_; }
  void report() { statuses_.emplace_back(now_, scene_.pod); }

  void run(const std::string& id) {
    step();  // the CNI ADD, or the image pull
    scene_.event(now_, EventKind::Created, id);
    now_ += upTo(100);
    scene_.event(now_, EventKind::Populated, id);
    startedMs_[id] = now_;
  }

  void ended(const std::string& id) {
    now_ += 2;
    runs_.push_back({startedMs_.extract(id).mapped(), now_});
  }

  void exit(Container& container, int32_t code) {
    scene_.exits(now_, static_cast<uint32_t>(code) << 8U, container.id);
    ended(container.id);
    container.running = false;
    container.exitCode = code;
  }

  void killSandbox() {
    scene_.killed(now_, "sandbox");
    ended("sandbox");
  }

  void startContainer(Container& container) {
    container.id = fmt::format("{}-{}", container.name, now_);
    run(container.id);
    container.running = true;
  }

  void start() {
    scene_.event(podCgroup_.from = now_, EventKind::Created);
    volume_.from = now_ + 1;
    step();
    if (noticed() && upTo(1) == 0) return;  // a deletion can cancel the wait for volumes
    run("sandbox");
    auto& containers = scene_.pod.containers;
    for (Container& container : containers) {
      startContainer(container);
      if (!container.init) continue;
      report();
      step();
      if (noticed()) return;
      exit(container, 0);
      report();
    }
    scene_.pod.phase = PodPhase::Running;
    report();
    // A container crashes, and the kubelet restarts it.
    while (upTo(1) == 0) {
      step();
      if (noticed()) return;
      exit(containers.back(), 1);
      report();
      startContainer(containers.back());
      report();
    }
  }

  void stop() {
    now_ = std::max(now_, noticedMs_) + upTo(50);
    for (Container& container : scene_.pod.containers) {
      if (container.running) scene_.signal(now_, Fate::Handled, SIGTERM, container.id);
    }
    for (Container& container : scene_.pod.containers) {
      step();
      if (container.running) exit(container, 0);
    }
    step();
    if (startedMs_.contains("sandbox")) killSandbox();
    step();
    scene_.pod.phase = PodPhase::Failed;
    report();
    step();
    if (volume_.from == 0) return;
    volume_.to = now_;
    step();
    scene_.event(podCgroup_.to = now_, EventKind::Removed);
  }

  // The deletion and the status updates are writes to one object, which the agent sees after a delay.
  void deliverViews() {
    const auto next = std::ranges::upper_bound(statuses_, deletedMs, {}, &Status::first);
    statuses_.emplace(next, deletedMs, std::prev(next)->second);
    statuses_.emplace_back(now_, scene_.pod);
    int64_t arrival = 0;
    for (const Status& status : statuses_) {
      const bool deleted = status.first >= deletedMs;
      const bool gone = deleted && (forced_ || &status == &statuses_.back());
      scene_.pod = status.second;
      if (deleted) {
        scene_.pod.meta.deletionAt = WallTime(24h);
        scene_.pod.meta.deletionGraceSeconds = gone ? 0 : scene_.pod.graceSeconds;
      }
      arrival = std::max(arrival, status.first + upTo(upTo(3) == 0 ? 1500 : 20));
      scene_.view(arrival).gone = gone;
      if (gone) return;
    }
  }

  using Status = std::pair<int64_t, Pod>;

  std::mt19937 random_;
  Scene scene_;
  int64_t now_ = 0;
  int64_t noticedMs_ = 0;  // when the kubelet sees the deletion
  bool forced_ = false;
  std::vector<Status> statuses_;
  std::map<std::string, int64_t> startedMs_;
  std::vector<Interval> runs_;
  Interval podCgroup_;
  Interval volume_;
};

}  // namespace ebb::testing
