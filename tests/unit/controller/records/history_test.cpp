// Runs two real history reconcilers against a small model of the API server, through rollouts in which
// agents, controllers and records are lost. The model knows what really happened.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "controller/records/history_reconciler.h"
#include "diagnosis/workload/verification.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

// Stores one history, with the API server's checks of its version.
class HistoryServer final : public kube::Transport {
 public:
  Result<kube::Response> send(const kube::Request& request, const std::stop_token& /*stop*/) override {
    const Json body = Json::parse(request.body);
    const Json& version = body[request.method == "DELETE" ? "preconditions" : "metadata"];
    if (version.value("resourceVersion", "") != (stored.is_null() ? "" : std::to_string(writes)))
      return kube::Response{409, "{}"};
    before = std::move(stored);
    stored = request.method == "DELETE" ? Json() : body;
    if (!stored.is_null())
      stored["metadata"].update({{"uid", "history"}, {"resourceVersion", std::to_string(++writes)}});
    // The write may succeed although its reply is lost.
    if (std::exchange(losesReply, false)) return fail(Fault::Unavailable, "connection reset");
    return kube::Response{200, "{}"};
  }

  Json stored;
  std::optional<Json> before;  // set by each write
  int writes = 0;
  bool losesReply = false;
};

class Shop {
 public:
  explicit Shop(int replicas, diagnosis::HistoryLimits limits = {}) : limits_(limits) {
    for (int i = 0; i < replicas; ++i) addPod();
    clock.advance(1h);
    for (const size_t index : {0U, 1U}) restart(index);
    pass(1min);
    began_ = clock.wall();
  }

  // The new process knows only what is stored.
  void restart(size_t index) {
    Process& process = *(processes_.at(index) = std::make_unique<Process>(*this));
    list(process.reconciler.namespaces, {{"shop", {{"metadata", {{"name", "shop"}, {"uid", "ns"}}}}}});
    list(process.cluster.podTeardowns, records);
    list(process.cluster.pods, pods);
    list(process.reconciler.histories, server->stored.is_null() ? Objects() : Objects{{"", server->stored}});
  }
  void kill(size_t index) { processes_.at(index).reset(); }

  void pass(Duration time) {
    for (const BootTime until = clock.now() + time; clock.now() < until; clock.advance(500ms)) {
      const auto leader = std::ranges::find_if(processes_, [](const auto& each) { return each != nullptr; });
      if (leader == processes_.end()) continue;
      // An earlier leader goes on too, as if it had not noticed.
      if (!(*leader)->reconciler.queue().enabled()) (*leader)->reconciler.startTerm(client_);
      for (const auto& process : processes_) {
        while (process && process->reconciler.queue().runOnce()) continue;
        const auto before = std::exchange(server->before, std::nullopt);
        if (!before) continue;
        deliver([](Process& each) -> auto& { return each.reconciler.histories; },
                server->stored.is_null() ? *before : server->stored, server->stored.is_null());
      }
    }
  }

  std::string addPod() {
    const std::string name = fmt::format("web-{}", ++serial_);
    const std::string hash = std::to_string(revision);
    pods[name] = {
        {"metadata",
         {{"namespace", "shop"},
          {"name", name},
          {"uid", name},
          {"labels", {{"pod-template-hash", hash}}},
          {"creationTimestamp", formatSeconds(clock.wall())},
          {"ownerReferences", {{{"kind", "ReplicaSet"}, {"name", "web-" + hash}, {"controller", true}}}}}},
        {"spec", {{"nodeName", "node-a"}}}};
    deliver(podsOf, pods[name]);
    return name;
  }

  void deletePod(const std::string& name) {
    pods[name]["metadata"]["deletionTimestamp"] = formatSeconds(clock.wall());
    deliver(podsOf, pods[name]);
    const Pod pod = kube::parsePod(testing::parsed(pods[name]).root());
    PodTeardown& record = truth[name] = {.spec = {.pod = PodRef::of(pod),
                                                  .node = {"node-a"},
                                                  .workload = pod.workload,
                                                  .revision = pod.revision()}};
    record.status.startedAt = clock.wall() + 30ms;
    record.status.evidence = Evidence::Kernel;
  }

  void removePod(const std::string& name, int64_t refused) {
    deliver(podsOf, pods.extract(name).mapped(), /*gone=*/true);
    PodTeardown::Status& status = truth.at(name).status;
    status.state = State::Complete;
    status.durationMs = std::max<int64_t>(toMillis(clock.wall() - status.startedAt), 0);
    if (refused > 0) status.harms = {{.code = HarmCode::ConnectionsRefused, .count = refused}};
  }

  void write(const PodTeardown& record) {
    Json& object = records[record.spec.pod.uid] = kube::toObject(record);
    object["metadata"].update(
        {{"uid", record.spec.pod.uid}, {"creationTimestamp", formatSeconds(clock.wall())}});
    deliver(recordsOf, object);
  }

  void removeRecord(const std::string& name) {
    if (records.contains(name)) deliver(recordsOf, records.extract(name).mapped(), /*gone=*/true);
  }

  void removeHistory() {
    if (!server->stored.is_null())
      deliver([](Process& each) -> auto& { return each.reconciler.histories; },
              std::exchange(server->stored, Json()), /*gone=*/true);
  }

  [[nodiscard]] std::vector<std::string> podNames() const {
    std::vector<std::string> names(pods.size());
    std::ranges::transform(pods, names.begin(), [](const auto& entry) { return entry.first; });
    return names;
  }

  [[nodiscard]] WorkloadHistory history() const {
    return kube::kHistories.parse(testing::parsed(server->stored).root());
  }
  [[nodiscard]] StopTotals totals() const { return diagnosis::totalsSince(history(), WallTime::min()); }

  [[nodiscard]] diagnosis::Verdict verdict() const {
    diagnosis::WorkloadFacts workload{.rollout = Rollout{.generation = revision, .observed = true},
                                      .history = history()};
    for (const auto& [name, pod] : pods) {
      const Pod& parsed = workload.pods.emplace_back(kube::parsePod(testing::parsed(pod).root()));
      workload.rollout->outdated +=
          static_cast<int64_t>(!parsed.meta.deleting() && parsed.revision() != std::to_string(revision));
    }
    return diagnosis::verify({.from = began_, .workloads = {workload}}, {}).result;
  }

  using Objects = std::map<std::string, Json>;

  testing::FakeClock clock;
  std::shared_ptr<HistoryServer> server = std::make_shared<HistoryServer>();
  int revision = 1;
  Objects pods;
  Objects records;
  std::map<std::string, PodTeardown> truth;
  std::vector<kube::Event> events;

 private:
  struct Process {
    explicit Process(Shop& shop)
        : cluster(shop.client_, "ebb-system"),
          reconciler(
              cluster, 1h, [&shop](kube::Event event) { shop.events.push_back(std::move(event)); },
              shop.limits_) {}

    Cluster cluster;
    HistoryReconciler reconciler;
  };

  static kube::Store<Pod>& podsOf(Process& process) { return process.cluster.pods; }
  static kube::Store<PodTeardown>& recordsOf(Process& process) { return process.cluster.podTeardowns; }

  static void list(auto& store, const Objects& objects) {
    store.beginList();
    for (const auto& [name, object] : objects) store.listed(testing::parsed(object).root());
    store.endList();
  }

  void deliver(const auto& storeOf, const Json& object, bool gone = false) {
    const json::Document document = testing::parsed(object);
    for (const auto& process : processes_) {
      if (process && gone) storeOf(*process).deleted(document.root(), /*late=*/false);
      if (process && !gone) storeOf(*process).changed(document.root(), /*late=*/false);
    }
  }

  diagnosis::HistoryLimits limits_;
  kube::Client client_{server, clock};
  std::array<std::unique_ptr<Process>, 2> processes_;
  int serial_ = 0;
  WallTime began_;
};

// These make a few stops reach every limit.
constexpr diagnosis::HistoryLimits kTinyHistory{.latest = 1, .open = 2, .totals = 2, .ids = 2};

class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }
  bool oneIn(size_t times) { return below(times) == 0; }

 private:
  std::mt19937 random_;
};

// Replaces every pod, a few at a time. It calls `between` after each step, and `report` for each stop.
void rollOut(Shop& shop, Dice& dice, const std::function<void()>& between,
             const std::function<void(const PodTeardown&)>& report, const std::function<int64_t()>& refused) {
  ++shop.revision;
  const bool surges = dice.oneIn(2);
  for (std::vector<std::string> old = shop.podNames(); !old.empty(); between()) {
    std::vector<std::string> batch;
    for (size_t count = 1 + dice.below(3); count > 0 && !old.empty(); --count, old.pop_back())
      batch.push_back(old.back());
    for (const std::string& name : batch) {
      if (surges) shop.addPod();
      shop.deletePod(name);
      between();
    }
    for (const std::string& name : batch) {
      if (dice.oneIn(3)) report(shop.truth.at(name));
      between();
      shop.removePod(name, refused());
      if (!surges) shop.addPod();
      between();
      report(shop.truth.at(name));
    }
  }
}

RC_GTEST_PROP(History, CountsEachStopOnceAcrossRestartsFailoversAndCorrections, (uint32_t seed)) {
  Dice dice(seed);
  Shop shop(static_cast<int>(1 + dice.below(4)), kTinyHistory);
  std::vector<PodTeardown> corrections;
  const auto between = [&] {
    if (dice.oneIn(12)) shop.restart(dice.below(2));
    if (dice.oneIn(15)) shop.kill(dice.below(2));
    shop.server->losesReply = dice.oneIn(6);
    shop.pass(500ms * dice.below(5));
  };
  // At first, the controller may write a record in place of the agent's.
  const auto report = [&](PodTeardown record) {
    if (record.status.complete() && dice.oneIn(3)) {
      corrections.push_back(record);
      record.status.evidence = Evidence::ApiOnly;
      record.status.harms.clear();
    }
    shop.write(record);
  };
  for (int rollouts = 0; rollouts < 3; ++rollouts) {
    rollOut(shop, dice, between, report, [&] { return static_cast<int64_t>(dice.below(3)); });
    shop.pass(16s);
    for (const PodTeardown& record : std::exchange(corrections, {})) shop.write(record);
    shop.clock.advance(4min * dice.below(3));
  }
  shop.restart(0);
  shop.pass(31s);
  int64_t refused = 0;
  for (const auto& [name, record] : shop.truth)
    refused += record.status.harms.empty() ? 0 : record.status.harms[0].count;
  const auto expectExact = [&] {
    const StopTotals totals = shop.totals();
    RC_ASSERT(totals.stops == std::ssize(shop.truth));
    RC_ASSERT(totals.open + totals.unrecorded + totals.untraced == 0);
    RC_ASSERT((totals.harms.empty() ? 0 : totals.harms[0].count) == refused);
  };
  expectExact();
  for (const auto& [name, record] : shop.truth) shop.removeRecord(name);
  shop.restart(0);
  shop.pass(1s);
  expectExact();
}

RC_GTEST_PROP(Gate, NeverPassesAHarmfulRolloutWhateverIsLost, (uint32_t seed)) {
  Dice dice(seed);
  const size_t replicas = 1 + dice.below(5);
  Shop shop(static_cast<int>(replicas), dice.oneIn(2) ? kTinyHistory : diagnosis::HistoryLimits());
  const auto never = [] { return 0; };
  if (dice.oneIn(2))
    rollOut(
        shop, dice, [&] { shop.pass(1s); }, [&](const PodTeardown& record) { shop.write(record); }, never);

  bool agentWorks = true;
  size_t untilHarm = dice.below(replicas);
  bool harmed = false;
  const auto between = [&] {
    if (dice.oneIn(6)) agentWorks = !agentWorks;
    if (dice.oneIn(8)) shop.restart(dice.below(2));
    if (dice.oneIn(6)) shop.kill(dice.below(2));
    if (dice.oneIn(12)) {
      shop.kill(0);
      shop.kill(1);
    }
    if (dice.oneIn(5) && !shop.records.empty())
      shop.removeRecord(
          std::next(shop.records.begin(), static_cast<ptrdiff_t>(dice.below(shop.records.size())))->first);
    if (dice.oneIn(30)) shop.removeHistory();
    shop.pass(500ms * dice.below(8));
    RC_ASSERT(!harmed || shop.verdict() != diagnosis::Verdict::Passed);
  };
  rollOut(
      shop, dice, between,
      [&](const PodTeardown& record) {
        if (agentWorks) shop.write(record);
      },
      [&] {
        const bool harms = untilHarm-- == 0;
        harmed |= harms;
        return static_cast<int64_t>(harms);
      });
  shop.restart(0);
  shop.pass(31s);
  RC_ASSERT(harmed && shop.verdict() != diagnosis::Verdict::Passed);
}

// Without this, a gate that never passes would satisfy the property above.
RC_GTEST_PROP(Gate, GivesAVerdictThroughAFailover, (uint32_t seed, bool harmful)) {
  Dice dice(seed);
  Shop shop(static_cast<int>(1 + dice.below(5)), kTinyHistory);
  const auto between = [&] {
    if (dice.oneIn(8)) shop.kill(0);
    shop.pass(500ms * dice.below(4));
  };
  rollOut(
      shop, dice, between, [&](const PodTeardown& record) { shop.write(record); },
      [&] { return static_cast<int64_t>(harmful); });
  shop.pass(2s);
  RC_ASSERT(shop.verdict() == (harmful ? diagnosis::Verdict::Failed : diagnosis::Verdict::Passed));
}

TEST(History, ARolloutOfAHundredPodsCostsAFewWritesAndOneEvent) {
  Shop shop(100);
  ++shop.revision;
  for (const std::string& name : shop.podNames()) {
    shop.addPod();
    shop.deletePod(name);
    shop.pass(500ms);
    shop.removePod(name, 2);
    shop.write(shop.truth.at(name));
  }
  shop.pass(3s);
  EXPECT_EQ(shop.totals().stops, 100);
  EXPECT_LE(shop.server->writes, 5);
  ASSERT_EQ(shop.events.size(), 1);
  EXPECT_EQ(shop.events[0].regarding.path(), "/apis/apps/v1/namespaces/shop/deployments/web");
  EXPECT_THAT(shop.events[0].note, ::testing::StartsWith("200 in all, in 100 of 100 stopped pods."));
}

TEST(History, ListsAPodFromItsDeletionAndGoesOnlyAfterItsWorkload) {
  Shop shop(2);
  EXPECT_TRUE(shop.server->stored.is_null());
  shop.deletePod("web-1");
  shop.pass(1s);
  EXPECT_EQ(shop.totals().open, 1);
  shop.removePod("web-1", 0);
  shop.pass(16s);
  shop.clock.advance(2h);
  shop.restart(0);
  shop.pass(1s);
  EXPECT_EQ(shop.totals().unrecorded, 1);

  shop.deletePod("web-2");
  shop.removePod("web-2", 0);
  shop.pass(30s);
  EXPECT_EQ(shop.totals().stops, 2);
  shop.clock.advance(1h);
  shop.pass(1s);
  EXPECT_TRUE(shop.server->stored.is_null());
}

}  // namespace
}  // namespace ebb::controller
