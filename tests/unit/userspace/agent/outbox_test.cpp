#include "agent/outbox.h"

#include "agent/recorder.h"
#include "unit/support/scene.h"
#include "unit/support/scratch.h"
#include "unit/support/scripted_api.h"

namespace ebb::agent {
namespace {

using testing::deafScene;
using testing::healthyScene;

PodTeardown openRecord(const std::string& uid = "uid") {
  PodTeardown record = deafScene(uid).record();
  record.status.state = State::InProgress;
  return record;
}

class Stored : public ::testing::Test, public testing::ScriptedCluster {
 protected:
  std::unique_ptr<Storage> open(const std::string& boot = "boot") {
    return Storage::open(scratch.path(), boot).value();
  }

  // Whether the record is written where the API has `stored`, as an earlier agent left it.
  bool replaces(const PodTeardown& record, const PodTeardown& stored) {
    const auto storage = open();
    Outbox outbox(*storage, client, 2);
    outbox.noteOpen("uid");
    outbox.put(record);
    api->reply(200, kube::toObject(stored));
    api->reply(200, Json::object());
    EXPECT_EQ(outbox.queue().runOnce(), true);
    EXPECT_EQ(outbox.size(), 0);
    return api->requests.back().method == "PUT";
  }

  testing::Scratch scratch;
};

TEST_F(Stored, RecordsOutliveARebootAndObservationsOnlyARestart) {
  {
    const auto storage = open();
    Outbox(*storage, client, 10).put(healthyScene().record());
    storage->append(healthyScene().observations.back());
    storage->commit();
    EXPECT_TRUE(Storage::open(scratch.path(), "boot").failedWith(Fault::Conflict));
  }
  EXPECT_EQ(open()->observations().size(), 1);
  const auto rebooted = open("next boot");
  EXPECT_TRUE(rebooted->observations().empty());
  EXPECT_TRUE(Outbox(*rebooted, client, 10).holds("uid"));
}

TEST_F(Stored, ACorruptFileIsSetAsideAndWorkGoesOn) {
  scratch.write("agent.db", std::string(8192, 'x'));
  const auto storage = open();
  storage->putRecord("uid", "{}");
  EXPECT_EQ(storage->records().size(), 1);
  EXPECT_EQ(readFile(scratch.path() + "/agent.db.corrupt")->size(), 8192);
}

TEST_F(Stored, AFullOutboxDropsHealthyRecordsFirst) {
  const auto storage = open();
  Outbox outbox(*storage, client, 2);
  outbox.put(deafScene("oldest").record());
  outbox.put(healthyScene("healthy").record());
  outbox.put(deafScene("newest").record());
  EXPECT_FALSE(outbox.holds("healthy"));
  EXPECT_EQ(storage->records().size(), 2);
}

TEST_F(Stored, AFullOutboxKeepsWhatClosesARecordInTheApi) {
  const auto storage = open();
  Outbox outbox(*storage, client, 1);
  outbox.noteOpen("open-in-the-api");
  outbox.put(deafScene("open-in-the-api").record());
  outbox.put(deafScene("unsent").record());
  EXPECT_TRUE(outbox.holds("open-in-the-api"));
  EXPECT_EQ(outbox.size(), 1);
}

TEST_F(Stored, TheOutboxIsBoundedInBytesToo) {
  const auto storage = open();
  Outbox outbox(*storage, client, 100);
  for (int i = 0; i < 20; ++i) {
    PodTeardown record = deafScene(std::to_string(i)).record();
    record.status.causes.front().detail.resize(kMiB, 'x');
    outbox.put(record);
  }
  EXPECT_EQ(outbox.size(), 15);
  EXPECT_TRUE(outbox.holds("19"));
}

TEST_F(Stored, AFinishedRecordReplacesAnOpenOne) {
  EXPECT_TRUE(replaces(deafScene().record(), openRecord()));
}

TEST_F(Stored, ATeardownThatWasSeenToItsEndIsNeverWrittenOver) {
  EXPECT_FALSE(replaces(openRecord(), deafScene().record()));
}

TEST_F(Stored, LateClientsAreAddedToAFinishedRecordAndNeverTakenAway) {
  const auto withLate = [](int64_t count, std::optional<bool> awaits) {
    PodTeardown record = deafScene().record();
    record.status.harms = {{.code = HarmCode::ConnectionsDropped, .count = count}};
    record.status.traffic = TrafficSummary{.awaitsClients = awaits};
    return record;
  };
  EXPECT_TRUE(replaces(withLate(5, true), deafScene().record()));
  EXPECT_TRUE(replaces(withLate(5, {}), withLate(5, true)));
  EXPECT_FALSE(replaces(withLate(5, true), withLate(9, {})));
}

TEST_F(Stored, ARecordThatSaysNothingReplacesNoFinishedOne) {
  PodTeardown stored = deafScene().record();
  stored.status.evidence = Evidence::Partial;
  EXPECT_FALSE(replaces(
      {.spec = stored.spec, .status = {{.state = State::Complete, .startedAt = WallTime(48h)}}}, stored));
}

TEST_F(Stored, ItsOwnOpenRecordIsReplacedWithoutARead) {
  const auto storage = open();
  Outbox outbox(*storage, client, 2);
  for (const PodTeardown& record : {openRecord(), deafScene().record()}) {
    outbox.put(record);
    api->reply(200, {{"metadata", {{"resourceVersion", "7"}}}});
    EXPECT_EQ(outbox.queue().runOnce(), true);
  }
  ASSERT_EQ(api->requests.size(), 2);
  PodTeardown expected = deafScene().record();
  expected.meta.resourceVersion = "7";
  EXPECT_EQ(Json::parse(api->requests.back().body), kube::toObject(expected));
}

TEST_F(Stored, AnOpenRecordThatTurnsUpLateIsClosedUnlessItsPodIsStillGoing) {
  const auto storage = open();
  Outbox outbox(*storage, client, 2);
  outbox.restore(
      {json::dump(kube::toObject(openRecord("going"))), json::dump(kube::toObject(openRecord("gone")))},
      {"going"});
  ASSERT_EQ(outbox.size(), 1);
  EXPECT_TRUE(outbox.holds("gone") && outbox.records().front().status.complete());
}

TEST_F(Stored, ARecordWaitsOutAFailureAndReplacesWhatIsThere) {
  const auto storage = open();
  Outbox outbox(*storage, client, 2);
  outbox.put(healthyScene().record());
  api->disconnect();
  EXPECT_EQ(outbox.queue().runOnce(), false);
  EXPECT_EQ(outbox.queue().runOnce(), std::nullopt);
  clock.advance(1s);
  EXPECT_EQ(outbox.size(), 1);

  api->reply(409, Json::object());
  api->reply(200, {{"metadata", {{"resourceVersion", "7"}}}});
  api->reply(200, Json::object());
  EXPECT_EQ(outbox.queue().runOnce(), true);
  EXPECT_EQ(Json::parse(api->requests.back().body)["metadata"]["resourceVersion"], "7");
  EXPECT_TRUE(storage->records().empty());
}

TEST_F(Stored, AFinishedRecordThatIsWrittenAgainKeepsItsExportLabel) {
  PodTeardown stored = deafScene().record();
  stored.status.evidence = Evidence::Partial;
  const PodTeardown again = stored;
  stored.meta.labels = {{kExportedLabel, "printed"}};
  EXPECT_TRUE(replaces(again, stored));
  EXPECT_EQ(Json::parse(api->requests.back().body)["metadata"]["labels"][kExportedLabel], "printed");
}

TEST_F(Stored, RecordsWithACauseAreSentFirstAndOneThatFailsGoesBehindThem) {
  const auto storage = open();
  Outbox outbox(*storage, client, 10);
  outbox.put(healthyScene("healthy").record());
  for (const char* uid : {"rewritten", "failing", "rewritten"}) outbox.put(deafScene(uid).record());
  api->disconnect();
  std::vector<std::string> sent;
  for (int i = 0; i < 4; ++i, clock.advance(1s)) {
    api->reply(201, Json::object());
    outbox.queue().runOnce();
    sent.push_back(Json::parse(api->requests.back().body)["metadata"]["name"]);
  }
  EXPECT_EQ(sent, (std::vector<std::string>{"failing", "rewritten", "failing", "healthy"}));
}

TEST_F(Stored, AnOpenRecordIsSentAgainUnlessItIsIntactOrWithdrawn) {
  const auto storage = open();
  Outbox outbox(*storage, client, 10);
  for (const char* uid : {"intact", "lost", "replaced", "withdrawn", "withdrawn-early"}) {
    outbox.put(openRecord(uid));
    outbox.noteWithdrawn("withdrawn-early");
    api->reply(201, Json::object());
    EXPECT_EQ(outbox.queue().runOnce(), true);
  }
  outbox.noteWithdrawn("withdrawn");
  PodTeardown byController = openRecord("replaced");
  byController.status.evidence = Evidence::ApiOnly;
  api->reply(200, {{"metadata", {{"resourceVersion", "9"}}},
                   {"items", {kube::toObject(openRecord("intact")), kube::toObject(byController)}}});
  clock.advance(10s);
  EXPECT_EQ(outbox.queue().runOnce(), true);
  EXPECT_TRUE(outbox.holds("lost") && outbox.holds("replaced"));
  EXPECT_EQ(outbox.size(), 2);
}

TEST_F(Stored, AnOutboxWithoutAnOpenRecordListsNothing) {
  const auto storage = open();
  Outbox outbox(*storage, client, 10);
  for (const PodTeardown& record : {openRecord(), deafScene().record()}) {
    outbox.put(record);
    api->reply(200, {{"metadata", {{"resourceVersion", "7"}}}});
    EXPECT_EQ(outbox.queue().runOnce(), true);
  }
  clock.advance(10s);
  EXPECT_EQ(outbox.queue().runOnce(), true);
  EXPECT_EQ(outbox.queue().size(), 0);
}

TEST_F(Stored, ATeardownIsFinishedFromTheJournalAfterACrash) {
  auto observations = deafScene().observations;
  std::ranges::stable_sort(observations, {}, timeOf);
  const auto crash =
      std::ranges::find_if(observations, [](const Observation& o) { return timeOf(o) > testing::at(1000); });
  const auto storage = open();
  Outbox outbox(*storage, client, 2);
  for (const auto& part : {std::span(observations.begin(), crash), std::span(crash, observations.end())}) {
    Recorder recorder(*storage, outbox, {}, std::nullopt);
    for (const Observation& observation : part) recorder.observe(observation);
    recorder.review({"uid"}, timeOf(part.back()));
    recorder.commit(timeOf(part.back()));
  }
  const PodTeardown record = kube::kPodTeardowns.parse(json::Document::of(storage->records().at(0))->root());
  EXPECT_EQ(testing::phasesOf(record.status), testing::phasesOf(deafScene().record().status));
  EXPECT_TRUE(storage->observations().empty());
}

TEST_F(Stored, WithPinnedMapsTheSignalIsJournaledOnlyAtAnOrderlyStop) {
  const auto storage = open();
  const auto journaledSignals = [&] {
    return std::ranges::count_if(storage->observations(), [](const Observation& observation) {
      const auto* event = std::get_if<KernelEvent>(&observation);
      return event != nullptr && event->kind == EventKind::Signal;
    });
  };
  Outbox outbox(*storage, client, 2);
  Recorder recorder(*storage, outbox, {}, std::nullopt, {.mapsArePinned = true});
  for (const Observation& observation : deafScene().observations) {
    if (timeOf(observation) < testing::at(1000)) recorder.observe(observation);
  }
  EXPECT_EQ(journaledSignals(), 0);
  recorder.journalOpenTeardowns();
  EXPECT_EQ(journaledSignals(), 1);
}

TEST_F(Stored, ACaptureLeavesAnEarlierOneAsItIs) {
  const std::string path = scratch.write("capture.gz", "earlier");
  ASSERT_TRUE(Capture::create(path, {}));
  EXPECT_EQ(readFile(path).value(), "earlier");
  EXPECT_FALSE(readFile(path + ".1").value().empty());
}

}  // namespace
}  // namespace ebb::agent
