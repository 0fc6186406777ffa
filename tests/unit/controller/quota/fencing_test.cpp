#include <random>

#include <rapidcheck.h>

#include "unit/controller/quota/simulation.h"

namespace ebb::quota::simulation {
namespace {

constexpr int kLimit = 4;

// Two controllers that both act as leader, and the truth about each pod of one quota.
class World {
 public:
  explicit World(Release release) : release_(release) {
    server.put(kQuota, quotaObject("a", 0, kLimit));
    for (size_t i = 0; i < processes.size(); ++i) restart(i);
  }

  void restart(size_t index) {
    // The one gap there is: a forced delete that no process saw and that its agent has yet to record.
    for (auto& [name, life] : lives_) {
      if (life.removed && life.alive && !server.objects[kRecord].contains(name)) record(name);
    }
    processes.at(index) = std::make_unique<Process>(server, release_);
  }

  void create(int size, int priority) {
    const std::string name = fmt::format("p{}", lives_.size());
    lives_[name] = {size};
    const Json container{{"resources", {{"requests", {{"cpu", size}}}}}};
    server.put(kPod, {{"metadata", {{"namespace", "a"}, {"name", name}, {"uid", name}}},
                      {"spec",
                       {{"priority", priority},
                        {"schedulingGates", Json::array({{{"name", kGate}}})},
                        {"containers", Json::array({container})}}}});
  }

  // Takes a pod one step through its life, as the scheduler, a user, the kernel or the kubelet would.
  void advance(size_t pick, bool force) {
    if (lives_.empty()) return;
    auto& [name, life] = *std::next(lives_.begin(), static_cast<ptrdiff_t>(pick % lives_.size()));
    if (life.removed) {
      if (server.objects[kRecord].contains(name)) life.alive = false;
      if (life.bound) record(name);
    } else if (force) {
      life.removed = true;
      server.put(kPod, server.objects[kPod].at(name), /*deleted=*/true);
    } else if (!gated(name)) {
      proceed(name, life);
    }
  }

  void land(size_t pick) {
    if (server.inFlight.empty()) return;
    const auto request = server.inFlight.begin() + static_cast<ptrdiff_t>(pick % server.inFlight.size());
    server.patch(*request);
    server.inFlight.erase(request);
  }

  // Has the agent say all that it knows.
  void flush() {
    for (const auto& [name, life] : lives_) {
      if (life.bound && (life.deleting || life.removed)) record(name);
    }
  }

  // The cores that the policy promises to keep within the limit.
  [[nodiscard]] int held() const {
    int sum = 0;
    for (const auto& [name, life] : lives_) {
      const bool present = !life.removed && !life.finished && !gated(name);
      const bool byPolicy = release_ == Release::Gone ? present : present && !life.deleting;
      sum += byPolicy || (release_ == Release::Exited && life.alive) ? life.size : 0;
    }
    return sum;
  }

  // The size of the pod that is next, or 0.
  [[nodiscard]] int next() const {
    std::pair<int, int> best{-1, 0};
    for (const auto& [name, life] : lives_) {
      if (life.removed || !gated(name)) continue;
      const int priority = server.objects[kPod].at(name)["spec"]["priority"];
      if (priority > best.first) best = {priority, life.size};
    }
    return best.second;
  }

  [[nodiscard]] bool gated(const std::string& name) const {
    return !server.objects[kPod].at(name)["spec"]["schedulingGates"].empty();
  }

  Server server;
  std::array<std::unique_ptr<Process>, 2> processes;

 private:
  struct Life {
    int size = 0;
    bool bound = false;
    bool alive = false;
    bool deleting = false;
    bool finished = false;
    bool removed = false;
  };

  void proceed(const std::string& name, Life& life) {
    if (!std::exchange(life.bound, true)) {
      life.alive = true;
      server.amend(kPod, name, {{"spec", {{"nodeName", "node-a"}}}, {"status", {{"phase", "Running"}}}});
    } else if (!std::exchange(life.deleting, true)) {
      server.amend(kPod, name, {{"metadata", {{"deletionTimestamp", "2026-01-01T00:00:00Z"}}}});
    } else if (std::exchange(life.alive, false)) {
      record(name);
    } else if (!std::exchange(life.finished, true)) {
      server.amend(kPod, name, {{"status", {{"phase", "Failed"}}}});
    } else {
      life.removed = true;
      server.put(kPod, server.objects[kPod].at(name), /*deleted=*/true);
    }
  }

  void record(const std::string& name) {
    const Life& life = lives_.at(name);
    server.put(kRecord, {{"metadata", {{"name", name}}},
                         {"spec",
                          {{"pod", {{"namespace", "a"}, {"name", name}, {"uid", name}}},
                           {"node", {{"name", "node-a"}}},
                           {"requests", {{"cpu", life.size * 1000}}}}},
                         {"status",
                          {{"processesAlive", life.alive},
                           {"mayStart", false},
                           {"forced", life.removed && !life.finished}}}});
  }

  Release release_;
  std::map<std::string, Life> lives_;
};

void takeRandomStep(World& world, std::mt19937& random, const std::array<unsigned, 2>& podWatchOdds) {
  const size_t index = random() % 2;
  Process& process = *world.processes.at(index);
  const auto dice = random() % 100;
  if (dice < 5) {
    world.create(static_cast<int>(1 + random() % 3), static_cast<int>(random() % 3));
  } else if (dice < 25) {
    world.advance(random(), /*force=*/random() % 10 == 0);
  } else if (dice < 26) {
    world.restart(index);
  } else if (dice < 29) {
    world.land(random());
  } else if (dice < 50) {
    process.work(/*stalled=*/random() % 6 == 0);
  } else if (dice < 65) {
    process.notePod(kQuota);
  } else if (dice < 72) {
    process.notePod(kRecord);
  } else if (random() % 100 < podWatchOdds.at(index)) {
    process.notePod(kPod);
  }
}

TEST(Fencing, NoSequenceOfEventsAndRestartsPassesTheLimitOrReleasesAPodTwice) {
  size_t claims = 0;
  EXPECT_TRUE(rc::check([&] {
    World world(*rc::gen::element(Release::Gone, Release::Grace, Release::Immediate, Release::Exited));
    std::mt19937 random(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>()));
    const std::array<unsigned, 2> podWatchOdds{100, *rc::gen::element(10U, 40U, 100U)};
    for (int step = 0; step < 400; ++step) {
      takeRandomStep(world, random, podWatchOdds);
      RC_ASSERT(world.held() <= kLimit);
    }
    world.flush();
    for (const size_t index : {0U, 1U, 0U}) world.processes.at(index)->settle();
    RC_ASSERT(world.held() <= kLimit);
    // A pod released twice, or never, would leave a total that is off.
    for (const auto& process : world.processes)
      RC_ASSERT(process->admittedMillicores("a") == world.held() * 1000);
    RC_ASSERT(world.next() == 0 || world.held() + world.next() > kLimit);
    claims += world.server.history[kQuota].size() - 1;
  }));
  EXPECT_GT(claims, 100);
}

TEST(Fencing, ALeaderWhosePodWatchIsBehindAdmitsNothing) {
  World world(Release::Gone);
  auto& [old, fresh] = world.processes;
  world.create(3, 0);
  fresh->notePod(kPod);
  world.create(3, 9);
  old->settle();
  ASSERT_FALSE(world.gated("p1"));
  while (fresh->notePod(kQuota) || fresh->work()) {
  }
  EXPECT_TRUE(world.gated("p0"));
  fresh->settle();
  EXPECT_TRUE(world.gated("p0"));
}

TEST(Fencing, TheNextLeaderFinishesAnAdmissionThatWasCutShort) {
  World world(Release::Gone);
  Process& old = *world.processes[0];
  world.create(3, 0);
  while (world.server.history[kQuota].size() == 1) ASSERT_TRUE(old.notePod(kPod) || old.work());
  ASSERT_TRUE(world.gated("p0"));
  world.create(3, 9);
  world.processes[1]->settle();
  EXPECT_FALSE(world.gated("p0"));
  EXPECT_TRUE(world.gated("p1"));
}

TEST(Fencing, ALongQueueGoesInBatches) {
  World world(Release::Gone);
  const size_t count = 2 * controller::AdmissionReconciler::kBatch + 1;
  for (size_t i = 0; i < count; ++i) world.create(0, 0);
  world.processes[0]->settle();
  for (const auto& [name, pod] : world.server.objects[kPod]) EXPECT_FALSE(world.gated(name));
  for (const Server::Event& event : world.server.history[kQuota])
    EXPECT_LE(quotaFrom(event.object)->claims.size(), controller::AdmissionReconciler::kBatch);
}

}  // namespace
}  // namespace ebb::quota::simulation
