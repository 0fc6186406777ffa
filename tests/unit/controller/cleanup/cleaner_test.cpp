#include "controller/cleanup/cleaner.h"

#include "unit/controller/cleanup/fixtures.h"

namespace ebb::controller {
namespace {

// Serves the Widgets "first" and "second", whose Node is gone. The test chooses the status of each write.
class WidgetApi final : public kube::Transport {
 public:
  Result<kube::Response> send(const kube::Request& request, const std::stop_token& stop) override {
    if (request.stream) {
      std::ignore = systemClock().sleep(1h, stop);
      return fail(Fault::Cancelled, "stopped");
    }
    const std::string name = request.path.substr(request.path.rfind('/') + 1);
    if (request.method == "GET") return read(name);
    const std::string subject =
        request.method == "POST"
            ? "Event " + Json::parse(request.body)["regarding"]["name"].get<std::string>()
            : name;
    writes.push_back(subject);
    return kube::Response{statuses.contains(subject) ? statuses.at(subject) : 200, kMissing};
  }

  std::map<std::string, int> statuses;
  std::vector<std::string> writes;

 private:
  static constexpr const char* kMissing = R"({"details": {"name": "it"}})";

  static kube::Response read(const std::string& name) {
    if (name == "apis") return {200, R"({"groups": [{"name": "a.io", "versions": [{"version": "v1"}]}]})"};
    if (name == "v1")
      return {200, R"({"resources": [{"name": "widgets", "kind": "Widget", "verbs": ["list"]}]})"};
    if (!name.starts_with("widgets")) return {404, kMissing};
    return {200, R"({"metadata": {"resourceVersion": "1"}, "items": [
        {"metadata": {"name": "first", "uid": "1", "resourceVersion": "1"}, "node": "gone"},
        {"metadata": {"name": "second", "uid": "2", "resourceVersion": "1"}, "node": "gone"}]})"};
  }
};

class Cleaning : public ::testing::Test {
 public:
  using Names = std::vector<std::string>;

  Cleaning() {
    testing::put(cluster.nodes, {{"metadata", {{"name", "bystander"}}}});
    cleaner.startTerm(cluster.client);
    EXPECT_EQ(writesAfter(0s), Names());
  }

  Names writesAfter(Duration wait) {
    clock.advance(wait);
    while (cleaner.queue().runOnce().has_value()) {
    }
    return std::exchange(api->writes, {});
  }

  testing::FakeClock clock;
  std::shared_ptr<WidgetApi> api = std::make_shared<WidgetApi>();
  Cluster cluster{{api, clock}, "ebb-system"};
  CleanupReconciler cleaner{
      cluster, {}, {cleanup::ruleFrom("- {group: a.io, kind: Widget, node: {field: node}, action: Delete}")}};
};

TEST_F(Cleaning, AnObjectThatIsAlreadyGoneRestartsNoQuarantine) {
  api->statuses = {{"first", 404}, {"second", 409}};
  EXPECT_EQ(writesAfter(60s), (Names{"first", "second"}));
  api->statuses.erase("second");
  EXPECT_EQ(writesAfter(1s), (Names{"second", "Event second"}));
}

TEST_F(Cleaning, OnlyThrottlingKeepsTheNextObjectWaiting) {
  api->statuses = {{"first", 429}};
  EXPECT_EQ(writesAfter(60s), Names{"first"});
  for (const int status : {400, 401, 403, 409, 410, 500, 503}) {
    api->statuses = {{"first", status}, {"second", status}};
    EXPECT_EQ(writesAfter(30s), (Names{"first", "second"})) << status;
  }
}

TEST_F(Cleaning, AnEventThatKeepsFailingDoesNotKeepTheNextOne) {
  api->statuses = {{"Event first", 500}};
  Names writes;
  for (int i = 0; i < 3; ++i) std::ranges::move(writesAfter(60s), std::back_inserter(writes));
  EXPECT_EQ(std::ranges::count(writes, "Event second"), 1);
  api->statuses.clear();
  EXPECT_EQ(writesAfter(1min), Names{"Event first"});
  EXPECT_EQ(writesAfter(1min), Names());
}

TEST_F(Cleaning, AStandbyForgetsOldDeletionsOfNodes) {
  cleaner.queue().setEnabled(false);
  for (int i = 0; i < 100; ++i) {
    const auto node = testing::parsed({{"metadata", {{"name", fmt::format("node-{}", i)}}}});
    cluster.nodes.deleted(node.root(), /*late=*/false);
    clock.advance(QuarantineTracker::kMemory + 1s);
  }
  EXPECT_EQ(cleaner.queue().size(), 0);
  // A new leader queues its three tasks and each Node that it remembers: "gone" and the last one.
  cleaner.startTerm(cluster.client);
  EXPECT_EQ(cleaner.queue().size(), 3 + 2);
}

}  // namespace
}  // namespace ebb::controller
