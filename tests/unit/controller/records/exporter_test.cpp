#include "controller/records/exporter.h"

#include "controller/records/sinks.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

class CountingSink final : public RecordSink {
 public:
  void accept(const RecordUpdate& update) override {
    finished += static_cast<int>(update.finished);
    causes += update.newCauses.size();
    if (sendsLater) inFlight = update.inFlight;
  }

  int finished = 0;
  size_t causes = 0;
  bool sendsLater = false;
  std::shared_ptr<const void> inFlight;
};

class Exporting : public ScriptedController {
 public:
  Exporting() {
    record["status"] = {{"state", "Complete"}, {"outcome", "Emptied"}, {"durationMs", 900}, {"later", true}};
  }

  [[nodiscard]] NodeTeardown typed() const {
    return kube::kNodeTeardowns.parse(testing::parsed(record).root());
  }
  void addLabel() { record["metadata"]["labels"][kExportedLabel] = exportLabelOf(typed()); }
  void startTerm() {
    exporter.queue().setEnabled(false);
    exporter.startTerm(client);
  }

  // The watch delivers the record, and the server answers the read and then the patch.
  bool deliver(int patchStatus = 200) {
    testing::put(tracker.nodeTeardowns, record);
    api->reply(200, record);
    api->reply(patchStatus, Json::object());
    return settle(exporter);
  }

  Json record = objectNamed("node-uid-1", "record-uid");
  DeletionTracker tracker{cluster};
  CountingSink sink;
  std::vector<std::string> lines;
  Result<> output;
  RecordExporter exporter{cluster, tracker, {&sink}, [this](std::string_view line) {
                            if (output) lines.emplace_back(line);
                            return output;
                          }};
};

TEST_F(Exporting, TheLabelsValueIsTheSameInEveryRelease) {
  EXPECT_EQ(exportLabelOf(typed()), hashOf("Emptied 900"));
  EXPECT_EQ(exportLabelOf(PodTeardown{.status = {{.durationMs = 900}}}), hashOf("900"));
}

TEST_F(Exporting, ARecordThatTheBacklogAndTheWatchBothBringIsPrintedOnceAsItIsStored) {
  record["status"]["causes"] = {{{"code", "Finalizer"}}};
  testing::put(tracker.nodeTeardowns, record);
  startTerm();
  EXPECT_TRUE(exporter.hasYetToTry(typed()));
  EXPECT_TRUE(deliver());
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(Json::parse(lines[0])["status"], record["status"]);
  EXPECT_EQ(lastBody()["metadata"]["labels"][kExportedLabel], exportLabelOf(typed()));
  EXPECT_EQ(sink.causes, 1);

  // The store is behind the label.
  testing::put(tracker.nodeTeardowns, record);
  addLabel();
  api->reply(200, record);
  EXPECT_TRUE(settle(exporter));
  EXPECT_EQ(std::pair(lines.size(), sink.finished), std::pair(size_t{1}, 1));
}

TEST_F(Exporting, ALabelThatFailedIsSetInTheNextTermWithoutAnotherLine) {
  startTerm();
  EXPECT_FALSE(deliver(500));
  startTerm();
  EXPECT_TRUE(deliver());
  EXPECT_EQ(methods(), "GET PATCH GET PATCH");
  EXPECT_EQ(std::pair(lines.size(), sink.finished), std::pair(size_t{1}, 1));
}

TEST_F(Exporting, ARecordIsLabelledAndMayExpireOnlyWhenEverySinkHasSentIt) {
  sink.sendsLater = true;
  startTerm();
  testing::put(tracker.nodeTeardowns, record);
  api->reply(200, record);
  EXPECT_TRUE(settle(exporter));
  clock.advance(1min);
  EXPECT_TRUE(settle(exporter));
  EXPECT_EQ(std::tuple(methods(), lines.size(), exporter.hasYetToTry(typed())),
            std::tuple("GET", size_t{1}, true));

  sink.inFlight.reset();
  clock.advance(1s);
  EXPECT_TRUE(deliver());
  EXPECT_EQ(lastBody()["metadata"]["labels"], Json({{kExportedLabel, exportLabelOf(typed())}}));
  EXPECT_EQ(lines.size(), 1);
}

TEST_F(Exporting, ALabelledRecordCostsANewLeaderNoRequestAndNoLine) {
  addLabel();
  testing::put(tracker.nodeTeardowns, record);
  startTerm();
  EXPECT_TRUE(settle(exporter));
  EXPECT_EQ(methods(), "");
  EXPECT_TRUE(lines.empty());
}

TEST_F(Exporting, ALineThatFailedIsRetriedAndMayExpire) {
  startTerm();
  output = fail(Fault::System, "the disk is full");
  testing::put(tracker.nodeTeardowns, record);
  api->reply(200, record);
  EXPECT_FALSE(settle(exporter));
  EXPECT_FALSE(exporter.hasYetToTry(typed()));
  output = {};
  EXPECT_TRUE(deliver());
  EXPECT_EQ(std::pair(lines.size(), sink.finished), std::pair(size_t{1}, 1));
}

TEST_F(Exporting, AHarmGetsOneEventWhenItBecomesAWarning) {
  EventSink events(cluster);
  RecordExporter announcer(cluster, tracker, {&events}, {});
  events.startTerm(client);
  announcer.startTerm(client);
  const auto store = [&](const char* severity, int count) {
    record["status"] = {{"state", "InProgress"}};
    record["status"]["harms"] = {{{"code", "RequestsCut"},
                                  {"severity", severity},
                                  {"count", count},
                                  {"detail", "Cut."},
                                  {"fix", "Sleep."},
                                  {"pods", {"shop/web"}}}};
    testing::put(tracker.nodeTeardowns, record);
    EXPECT_TRUE(settle(events));
  };
  store("Info", 1);
  EXPECT_EQ(methods(), "");
  api->reply(201, Json::object());
  store("Warning", 2);
  store("Warning", 3);
  ASSERT_EQ(methods(), "POST");
  EXPECT_EQ(lastBody()["reason"], "RequestsCut");
  EXPECT_EQ(
      lastBody()["note"],
      "The node's teardown has RequestsCut in 1 pod. For the details and the fix, run `ebb why node/`.");
}

TEST_F(Exporting, APodsHarmGetsItsEventWithTheFinalCount) {
  EventSink events(cluster);
  RecordExporter announcer(cluster, tracker, {&events}, {});
  events.startTerm(client);
  announcer.startTerm(client);
  api->reply(201, Json::object());
  for (const auto& [state, detail] : {std::pair("InProgress", "16."), std::pair("Complete", "142.")}) {
    record["spec"]["pod"]["uid"] = record["metadata"]["name"];
    record["status"] = {{"state", state},
                        {"harms", {{{"code", "ConnectionsRefused"}, {"detail", detail}, {"fix", "Sleep."}}}}};
    testing::put(cluster.podTeardowns, record);
    EXPECT_TRUE(settle(events));
  }
  EXPECT_EQ(lastBody()["note"], "142. Sleep.");
}

TEST_F(Exporting, AnEventThatFailsDelaysNoOtherAndOutlastsTheTerm) {
  EventSink events(cluster);
  events.startTerm(client);
  for (const Code code : {Code::Finalizer, Code::EvictionBlocked, Code::SlowHook})
    events.accept({.node = std::make_shared<const NodeTeardown>(), .newCauses = {{.code = code}}});
  for (const int status : {500, 403, 201}) api->reply(status, Json::object());
  EXPECT_FALSE(settle(events));
  EXPECT_EQ(lastBody()["reason"], "SlowHook");

  events.queue().setEnabled(false);
  api->reply(201, Json::object());
  EXPECT_TRUE(settle(events));
  EXPECT_EQ(methods(), "POST POST POST POST");
  EXPECT_EQ(lastBody()["reason"], "Finalizer");
}

}  // namespace
}  // namespace ebb::controller
