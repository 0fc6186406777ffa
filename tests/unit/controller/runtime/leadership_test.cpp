#include "controller/runtime/leadership.h"

#include <future>

#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

class NodeCounter final : public Reconciler {
 public:
  explicit NodeCounter(Cluster& cluster) : Reconciler("counter", cluster) {
    cluster.nodes.onChange([this](const auto& change) { queue_.add(change.latest().meta.name); });
  }

  void onStartedLeading() override {
    for (const auto& node : cluster_.nodes.all()) queue_.add(node->meta.name);
  }

  Result<Requeue> reconcile(const std::string& key) override {
    handled.push_back(key);
    return {};
  }

  std::vector<std::string> handled;
  Task tick = addTask("tick", [this] {
    handled.emplace_back("task");
    return Requeue{1min};
  });
};

using Runtime = ScriptedController;

TEST_F(Runtime, AStandbyQueuesNothingAndANewLeaderStartsFromTheStores) {
  NodeCounter counter(cluster);
  testing::put(cluster.nodes, objectNamed("a", "uid"));
  counter.tick(0s);
  EXPECT_EQ(counter.queue().size(), 0);
  EXPECT_TRUE(settle(counter));
  clock.advance(1min);
  EXPECT_TRUE(settle(counter));
  EXPECT_EQ(counter.handled, (std::vector<std::string>{"task", "a", "task"}));
}

// Grants the Lease until told to refuse it. Any other request hangs until it is cancelled.
class HangingApi final : public kube::Transport {
 public:
  Result<kube::Response> send(const kube::Request& request, const std::stop_token& stop) override {
    if (request.path.find("/leases") != std::string::npos) {
      const Json lease{{"metadata", {{"resourceVersion", "1"}}},
                       {"spec", {{"holderIdentity", holder}, {"leaseDurationSeconds", 3600}}}};
      return kube::Response{200, lease.dump()};
    }
    hanging.set_value();
    cancelled = !systemClock().sleep(1min, stop);
    return fail(Fault::Cancelled, "stopped");
  }

  std::string holder;
  std::promise<void> hanging;
  std::atomic<bool> cancelled = false;
};

class Reader final : public Reconciler {
 public:
  using Reconciler::Reconciler;

  Task read = addTask("read", [this]() -> Result<Requeue> {
    EBB_TRY(client_.getPath("/version"));
    return {};
  });
};

TEST_F(Runtime, LosingTheLeaseCancelsARequestThatHangsAndEmptiesTheQueue) {
  const auto transport = std::make_shared<HangingApi>();
  kube::Election election({transport, clock}, {kube::kLeases.resource, "lease", "ns"}, "me",
                          [](std::string_view /*holder*/) { return false; });
  Reconcilers reconcilers;
  Reader& reader = reconcilers.add<Reader>("reader", cluster);
  const std::stop_source stop;
  int round = 0;
  const auto afterRound = [&] {
    if (++round == 1) {
      transport->hanging.get_future().wait();
      transport->holder = "another";
    } else if (round == 3) {
      EXPECT_TRUE(transport->cancelled);
      EXPECT_EQ(reader.queue().size(), 0);
      stop.request_stop();
    }
  };
  EXPECT_TRUE(
      leadOrStandBy(election, transport, reconcilers, cluster.connectivity, stop.get_token(), afterRound));
  EXPECT_EQ(round, 3);
}

// Grants the Lease. Any other reply arrives after the Lease has run out, as if the process had been frozen.
class LateApi final : public kube::Transport {
 public:
  explicit LateApi(const testing::FakeClock& clock) : clock_(clock) {}

  Result<kube::Response> send(const kube::Request& request, const std::stop_token& /*stop*/) override {
    if (request.path.find("/leases") == std::string::npos) clock_.advance(kube::Election::kLeaseDuration);
    return kube::Response{200, R"({"metadata": {"resourceVersion": "1"}})"};
  }

 private:
  const testing::FakeClock& clock_;
};

class OneReader final : public Reconciler {
 public:
  using Reconciler::Reconciler;

  std::promise<bool> cancelled;
  Task read = addTask("read", [this] {
    cancelled.set_value(client_.getPath("/version").failedWith(Fault::Cancelled));
    return Requeue();
  });
};

TEST_F(Runtime, AReadThatEndsAfterTheTermIsDiscarded) {
  const auto transport = std::make_shared<LateApi>(clock);
  kube::Election election({transport, clock}, {kube::kLeases.resource, "lease", "ns"}, "me",
                          [](std::string_view /*holder*/) { return false; });
  Reconcilers reconcilers;
  OneReader& reader = reconcilers.add<OneReader>("reader", cluster);
  const std::stop_source stop;
  EXPECT_TRUE(leadOrStandBy(election, transport, reconcilers, cluster.connectivity, stop.get_token(), [&] {
    EXPECT_TRUE(reader.cancelled.get_future().get());
    stop.request_stop();
  }));
}

}  // namespace
}  // namespace ebb::controller
