// A drain's record on its way from the node's reconciler through the exporter to its expiry.
#include <gmock/gmock.h>

#include "controller/records/expiry.h"
#include "controller/records/node_reconciler.h"
#include "unit/support/scripted_api.h"

namespace ebb::controller {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Stores NodeTeardowns, and checks versions as the API server does.
class RecordServer final : public kube::Transport {
 public:
  Result<kube::Response> send(const kube::Request& request, const std::stop_token& /*stop*/) override {
    Json body = request.body.empty() ? Json() : Json::parse(request.body);
    const std::string name = request.method == "POST" ? body["metadata"]["name"].get<std::string>()
                                                      : request.path.substr(request.path.rfind('/') + 1);
    if (records.contains(name) == (request.method == "POST"))
      return kube::Response{records.contains(name) ? 409 : 404, R"({"details": {"name": "it"}})"};
    Json& stored = records[name];
    if (request.method == "GET") return kube::Response{200, stored.dump()};
    if (request.method == "PUT" &&
        body["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"])
      return kube::Response{409, "{}"};
    if (request.method == "DELETE") {
      changes.emplace_back(records.extract(name).mapped(), /*gone=*/true);
      return kube::Response{200, "{}"};
    }
    if (request.method != "PATCH") stored = Json();
    stored.merge_patch(body);
    stored["metadata"]["uid"] = name;
    stored["metadata"]["resourceVersion"] = std::to_string(++version_);
    changes.emplace_back(stored, /*gone=*/false);
    return kube::Response{200, stored.dump()};
  }

  std::map<std::string, Json> records;
  std::vector<std::pair<Json, bool>> changes;  // that the watch has not delivered

 private:
  int version_ = 0;
};

// Lists what would become an Event or a trace.
class ListingSink final : public RecordSink {
 public:
  void accept(const RecordUpdate& update) override {
    for (const Harm& harm : update.newHarms) warnings.push_back(nameOf(harm.code));
    if (update.finished) traces.push_back(summaryOf(*update.node));
  }

  static std::string summaryOf(const NodeTeardown& record) {
    std::string summary = nameOf(record.status.outcome.value());
    for (const Harm& harm : record.status.harms)
      summary += fmt::format(" {} {}", harm.count, nameOf(harm.code));
    return summary;
  }

  std::vector<std::string> warnings;
  std::vector<std::string> traces;
};

// Starts with a cordoned node that has an agent.
class Settling : public ::testing::Test {
 public:
  struct Process {
    explicit Process(Settling& test)
        : cluster(test.client, "ebb-system"),
          exporter(cluster, *tracker, {&test.sink}, [&test](std::string_view line) {
            const auto printed = json::Document::of(std::string(line)).value();
            test.lines.push_back(ListingSink::summaryOf(kube::kNodeTeardowns.parse(printed.root())));
            return Result<>();
          }) {}

    std::array<Reconciler*, 3> all() { return {&exporter, &expiry, &nodes}; }

    Cluster cluster;
    std::shared_ptr<DeletionTracker> tracker = std::make_shared<DeletionTracker>(cluster);
    NodeTeardownReconciler nodes{cluster, tracker};
    RecordExporter exporter;
    HistoryReconciler histories{cluster, 1h, {}};
    ExpiryReconciler expiry{cluster, *tracker, exporter, histories, {.count = 0}};
  };

  Settling() {
    restart();
    cordon(true);
  }

  static Json named(const std::string& name) {
    return {{"metadata", {{"name", name}, {"uid", name}, {"resourceVersion", "1"}}}};
  }

  // The new process knows only what is stored.
  void restart() {
    process = std::make_unique<Process>(*this);
    server->changes.clear();
    if (!node.is_null()) testing::put(process->cluster.nodes, node);
    if (hasAgent) testing::put(process->cluster.tracers, named("a"));
    for (const auto& [name, record] : server->records) testing::put(process->tracker->nodeTeardowns, record);
    for (const auto& [name, record] : podRecords) testing::put(process->cluster.podTeardowns, record);
    process->cluster.connectivity.note();
    for (Reconciler* each : process->all()) each->startTerm(client);
    run();
  }

  // Delivers each write and handles each key that is due.
  void run() {
    for (bool busy = true; busy;) {
      busy = false;
      for (Reconciler* each : process->all()) {
        while ((each != &process->expiry || expires) && each->queue().runOnce().has_value()) busy = true;
      }
      for (const auto& [record, gone] : std::exchange(server->changes, {})) {
        auto& store = process->tracker->nodeTeardowns;
        gone ? store.deleted(testing::parsed(record).root(), /*late=*/false) : testing::put(store, record);
        busy = true;
      }
    }
  }

  void pass(Duration duration) {
    for (const BootTime end = clock.now() + duration; clock.now() < end; run()) {
      clock.advance(1s);
      process->cluster.connectivity.note();
      Json tracer = named("a");
      tracer["status"]["heartbeatAt"] = formatMicros(clock.wall());
      if (hasAgent) testing::put(process->cluster.tracers, tracer);
    }
  }

  void cordon(bool cordoned) {
    node["spec"]["unschedulable"] = cordoned;
    testing::put(process->cluster.nodes, node);
    pass(2s);
  }

  void deleteNode() {
    process->cluster.nodes.deleted(testing::parsed(std::exchange(node, {})).root(), /*late=*/false);
    run();
  }

  void drain(const std::string& name) {
    Json pod = named(name);
    pod["metadata"]["namespace"] = "shop";
    pod["metadata"]["deletionTimestamp"] = formatMicros(clock.wall());
    pod["spec"]["nodeName"] = "a";
    testing::put(process->cluster.pods, pod);
    pass(1s);
    process->cluster.pods.deleted(testing::parsed(pod).root(), /*late=*/false);
    run();
  }

  // The record has its label already, so that every line is a node's.
  void storeRecordOf(const std::string& pod, int requestsCut, const char* state = "Complete") {
    Json& record = podRecords[pod] = named(pod);
    record["metadata"]["labels"][kExportedLabel] = exportLabelOf(PodTeardown());
    record["spec"] = {{"pod", {{"namespace", "shop"}, {"name", pod}, {"uid", pod}}},
                      {"node", {{"name", "a"}}}};
    record["status"]["state"] = state;
    if (requestsCut > 0) record["status"]["harms"] = {{{"code", "RequestsCut"}, {"count", requestsCut}}};
  }

  void arrives(const std::string& pod, int requestsCut, const char* state = "Complete") {
    storeRecordOf(pod, requestsCut, state);
    testing::put(process->cluster.podTeardowns, podRecords[pod]);
    run();
  }

  testing::FakeClock clock;
  std::shared_ptr<RecordServer> server = std::make_shared<RecordServer>();
  kube::Client client{server, clock};
  Json node = named("a");
  std::map<std::string, Json> podRecords;
  bool hasAgent = true;
  bool expires = false;
  ListingSink sink;
  std::vector<std::string> lines;
  std::unique_ptr<Process> process;
};

TEST_F(Settling, ADrainIsCompleteAtOnceAndIsExportedWithTheHarmThatComesAfterThat) {
  drain("last");
  EXPECT_EQ(server->records.at("a-1")["status"]["state"], "Complete");
  pass(10s);
  arrives("last", 3);
  EXPECT_THAT(lines, ElementsAre("Emptied 3 RequestsCut"));
  pass(5min);
  restart();
  EXPECT_THAT(lines, ElementsAre("Emptied 3 RequestsCut"));
  EXPECT_EQ(sink.traces, lines);
}

TEST_F(Settling, AHealthyRecordEndsTheWaitAtOnce) {
  drain("last");
  EXPECT_THAT(lines, IsEmpty());
  arrives("last", 0);
  EXPECT_THAT(lines, ElementsAre("Emptied"));
}

TEST_F(Settling, AnOpenRecordIsAwaitedButItsWarningIsNot) {
  drain("last");
  arrives("last", 1, "InProgress");
  EXPECT_THAT(sink.warnings, Contains("RequestsCut"));
  pass(10s);
  arrives("last", 4);
  EXPECT_THAT(lines, ElementsAre("Emptied 4 RequestsCut"));
}

TEST_F(Settling, ARecordThatNeverComesIsAwaitedForThreeMinutesHoweverOftenTheControllerRestarts) {
  drain("unrecorded");
  for (int i = 0; i < 2; ++i) {
    pass(89s);
    restart();
  }
  EXPECT_THAT(lines, IsEmpty());
  pass(3s);
  EXPECT_THAT(lines, ElementsAre("Emptied"));
}

TEST_F(Settling, ANewLeaderJoinsWhatCameWhileNoneRanEvenIfTheNodeIsGone) {
  drain("last");
  deleteNode();
  storeRecordOf("last", 2);
  clock.advance(1h);
  restart();
  EXPECT_THAT(lines, ElementsAre("Deleted 2 RequestsCut"));
}

TEST_F(Settling, AnOutageOfTheApiDoesNotCountAsWaiting) {
  drain("last");
  clock.advance(1h);
  pass(10s);
  arrives("last", 2);
  EXPECT_THAT(lines, ElementsAre("Emptied 2 RequestsCut"));
}

TEST_F(Settling, ARecordThatNobodyCanWriteIsNotAwaited) {
  hasAgent = false;
  restart();
  drain("unseen");
  // This process saw the pod go, and so writes its record. The next one cannot.
  EXPECT_THAT(lines, IsEmpty());
  restart();
  EXPECT_THAT(lines, ElementsAre("Emptied"));
}

TEST_F(Settling, ADeletionAfterTheExportDoesNotWaitAgainForARecordThatHasExpired) {
  drain("last");
  arrives("last", 2);
  podRecords.clear();
  restart();
  deleteNode();
  EXPECT_THAT(lines, ElementsAre("Emptied 2 RequestsCut", "Deleted 2 RequestsCut"));
}

TEST_F(Settling, ADeletionBeforeTheExportGivesOneLine) {
  drain("last");
  deleteNode();
  arrives("last", 2);
  EXPECT_THAT(lines, ElementsAre("Deleted 2 RequestsCut"));
}

TEST_F(Settling, AnEpisodeSettlesAfterTheNextHasBegun) {
  drain("early");
  cordon(false);
  cordon(true);
  drain("late");
  arrives("late", 1);
  arrives("early", 2);
  EXPECT_THAT(lines, ElementsAre("Emptied 1 RequestsCut", "Returned 2 RequestsCut"));
}

TEST_F(Settling, ExpiryWaitsForTheExport) {
  expires = true;
  drain("last");
  pass(1min);
  arrives("last", 2);
  pass(5s);
  EXPECT_THAT(lines, ElementsAre("Emptied 2 RequestsCut"));
  EXPECT_THAT(server->records, IsEmpty());
}

}  // namespace
}  // namespace ebb::controller
