// tests/formats/ holds what each release stored. Those files never change, and must open whole in every
// later release. The folder v1 is from 0.1.0 at commit 923a3e8; its captures are in unit/userspace/diagnosis.
#include <gtest/gtest.h>
#include <sqlite3.h>
#include <zlib.h>
#include <nlohmann/json.hpp>

#include "agent/recorder.h"
#include "base/files.h"
#include "controller/cleanup/model/rules.h"
#include "diagnosis/pod/replay.h"
#include "unit/support/scratch.h"
#include "unit/support/scripted_api.h"

namespace ebb {
namespace {

const std::string kV1 = EBB_SOURCE_DIR "/tests/formats/v1/";
const std::string kF2a1fea = EBB_SOURCE_DIR "/tests/formats/0.1.0-f2a1fea/";
const std::string k020 = EBB_SOURCE_DIR "/tests/formats/0.2.0/";

// A later release may add fields.
void expectNothingLost(const Json& stored, const Json& read) {
  for (const Json& change : Json::diff(stored, read)) EXPECT_EQ(change["op"], "add") << change;
}

template <class T>
void expectWhole(const std::string& stored, const kube::Kind<T>& kind) {
  expectNothingLost(Json::parse(stored), kube::toObject(kind.parse(json::Document::of(stored)->root())));
}

void expectWholeObservation(std::string_view line) {
  const auto observation = diagnosis::decodeObservation(json::Document::of(line)->root());
  ASSERT_TRUE(observation) << line;
  expectNothingLost(Json::parse(line), Json::parse(diagnosis::encodeObservation(*observation)));
}

// tests/contract/test_public_surface.py checks that these files set every field of their release.
TEST(Stored, Records) {
  for (const std::string& folder : {kV1, kF2a1fea, k020}) {
    SCOPED_TRACE(folder);
    expectWhole(readFile(folder + "podteardown.json").value(), kube::kPodTeardowns);
    expectWhole(readFile(folder + "nodeteardown.json").value(), kube::kNodeTeardowns);
    expectWhole(readFile(folder + "nodetracer.json").value(), kube::kNodeTracers);
  }
  expectWhole(readFile(k020 + "containerrestart.json").value(), kube::kRestarts);
  expectWhole(readFile(k020 + "workloadhistory.json").value(), kube::kHistories);
}

TEST(Stored, Rules) {
  const auto rules = cleanup::parseRules(readFile(kV1 + "rules.yaml").value(), "rules").value();
  std::vector<std::string> read;
  read.reserve(rules.size());
  for (const cleanup::Rule& rule : rules) {
    read.push_back(join({rule.group, rule.kind, rule.ns, rule.describeSource(),
                         std::string(nameOf(rule.action)), rule.cleaner, rule.caution},
                        "|"));
  }
  EXPECT_EQ(read, (std::vector<std::string>{"example.com|Widget||its name|Delete|widget-operator|",
                                            "example.com|gadgets|ops|its label example.com/node|Delete||",
                                            "|ConfigMap||its field data.node|Report||it may be shared"}));
}

// Of an agent that was killed in an outage: one pod had gone, and one was ignoring SIGTERM.
TEST(Stored, StateFileOfV1) {
  testing::Scratch scratch;
  scratch.write("agent.db", readFile(kV1 + "agent.db").value());
  const auto storage = agent::Storage::open(scratch.path(), "same boot").value();
  const std::vector<std::string> records = storage->records();
  ASSERT_EQ(records.size(), 2);
  for (const std::string& record : records) expectWhole(record, kube::kPodTeardowns);

  const testing::ScriptedCluster cluster;
  agent::Outbox outbox(*storage, cluster.client, 10);
  agent::Recorder recorder(*storage, outbox, {}, std::nullopt);
  ASSERT_EQ(recorder.tracker().open().size(), 1);
  const std::string uid = *recorder.tracker().open().begin();
  const BootTime then = recorder.tracker().timeline(uid)->inspections.at(0).at + 1s;
  const PodTeardown resumed = recorder.tracker().review(uid, then).record.value();
  EXPECT_EQ(resumed.spec.pod.key(), "default/deaf");
  EXPECT_EQ(resumed.status.causes.at(0).code, Code::SignalIgnored);
  EXPECT_EQ(resumed.status.processesAlive, true);
}

// Reads the file as any SQLite tool would, so that the expected values do not pass through the agent's code.
std::vector<std::string> column(const std::string& file, const char* query) {
  sqlite3* opened = nullptr;
  sqlite3_open(file.c_str(), &opened);
  const Handle<sqlite3, sqlite3_close> database(opened);
  std::vector<std::string> values;
  const auto add = [](void* all, int /*count*/, char** row, char** /*names*/) {
    static_cast<std::vector<std::string>*>(all)->emplace_back(*row);
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(opened, query, add, &values, nullptr), SQLITE_OK);
  return values;
}

// Of an agent that was stopped while it could not write records. One pod had gone after a failed hook, one
// was ignoring SIGTERM, one was waiting for a connection, and one was running.
void expectWholeStateFile(const std::string& folder, size_t observationCount) {
  testing::Scratch scratch;
  const std::string file = scratch.write("agent.db", readFile(folder + "agent.db").value());
  const auto unsent = column(file, "SELECT object FROM outbox ORDER BY rowid");
  const auto journal = column(file, "SELECT observation FROM journal ORDER BY rowid");
  ASSERT_EQ(unsent.size(), 3);
  ASSERT_EQ(journal.size(), observationCount);

  const auto storage =
      agent::Storage::open(scratch.path(), column(file, "SELECT id FROM boot").at(0)).value();
  const std::vector<Observation> observations = storage->observations();
  ASSERT_EQ(observations.size(), journal.size());
  for (size_t i = 0; i < journal.size(); ++i)
    expectNothingLost(Json::parse(journal[i]), Json::parse(diagnosis::encodeObservation(observations[i])));

  const testing::ScriptedCluster cluster;
  agent::Outbox outbox(*storage, cluster.client, 10);
  Json waiting;
  for (const PodTeardown& record : outbox.records()) waiting[record.spec.pod.uid] = kube::toObject(record);
  ASSERT_EQ(waiting.size(), unsent.size());
  for (const std::string& text : unsent) {
    const Json stored = Json::parse(text);
    expectNothingLost(stored, waiting[stored["spec"]["pod"]["uid"].get<std::string>()]);
  }

  agent::Recorder recorder(*storage, outbox, {}, std::nullopt);
  diagnosis::Tracker& tracker = recorder.tracker();
  EXPECT_EQ(tracker.known().size(), 3);
  std::map<std::string, std::string> resumed;
  for (const std::string& uid : std::set(tracker.open())) {
    const BootTime then = tracker.timeline(uid)->inspections.back().at;
    const PodTeardown record = tracker.review(uid, then).record.value();
    const Cause& cause = record.status.causes.at(0);
    resumed[record.spec.pod.name] =
        nameOf(cause.code) + (cause.waitingOn ? " on " + cause.waitingOn->process : "");
    EXPECT_EQ(record.status.processesAlive, true);
  }
  EXPECT_EQ(resumed, (decltype(resumed){{"deaf", "SignalIgnored"}, {"draining", "SlowShutdown on node"}}));
}

TEST(Stored, StateFileOfF2a1fea) { expectWholeStateFile(kF2a1fea, 42); }
TEST(Stored, StateFileOf020) { expectWholeStateFile(k020, 49); }

std::string gunzipped(const std::string& path) {
  const Handle<gzFile_s, gzclose> file(gzopen(path.c_str(), "r"));
  std::string text;
  std::array<char, 4096> buffer{};
  for (int size = 0; (size = gzread(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), static_cast<size_t>(size));
  return text;
}

// The agent recorded harms.jsonl.gz during tests/cluster/test_harms.py. In restarts.jsonl.gz, one container
// fails its liveness probe and one runs out of memory.
TEST(Stored, EveryLineOfTheCaptures) {
  for (const std::string& path :
       {kF2a1fea + "harms.jsonl.gz", k020 + "harms.jsonl.gz", k020 + "restarts.jsonl.gz"}) {
    SCOPED_TRACE(path);
    const std::string text = gunzipped(path);
    const auto lines = split(text, "\n");
    ASSERT_GT(lines.size(), 1);
    std::for_each(lines.begin() + 1, lines.end(), expectWholeObservation);
  }
}

// The capture shows no client of this pod. That release estimated 7 refusals from the pod's earlier accept
// rate.
void dropInventedRefusals(Json& records) {
  for (Json& record : records) {
    if (record["spec"]["pod"]["name"] != "node-3") continue;
    record["status"].erase("harms");
    record["status"]["traffic"] = {{"atLeast", false}, {"connections", 0}};
  }
}

// The JSON file beside a capture is what that release's `ebb replay -o json` printed, without the sentences
// and the severities, which a later release may change.
Json printedFor(const std::string& capture) { return Json::parse(readFile(capture + ".json").value()); }

void expectSameReplay(const std::string& capture, Json expected, size_t harmCodes) {
  diagnosis::Replay replay;
  ASSERT_TRUE(replay.feed(gunzipped(capture + ".jsonl.gz")) && replay.finish());
  Json replayed;
  std::set<std::string> harms;
  for (const PodTeardown& record : replay.records()) {
    replayed.push_back(kube::toObject(record));
    for (const Harm& harm : record.status.harms) harms.insert(nameOf(harm.code));
  }
  EXPECT_EQ(harms.size(), harmCodes);
  for (const ContainerRestart& restart : replay.restarts()) replayed.push_back(kube::toObject(restart));
  ASSERT_EQ(replayed.size(), expected.size());
  for (size_t i = 0; i < replayed.size(); ++i) {
    SCOPED_TRACE(expected[i]["spec"]["pod"]["name"]);
    expectNothingLost(expected[i], replayed[i]);
    // A diff would take a new finding for an added field.
    for (const char* list : {"phases", "causes", "harms"})
      EXPECT_EQ(replayed[i]["status"][list].size(), expected[i]["status"][list].size()) << list;
  }
}

TEST(Stored, TheCaptureOfF2a1feaReplaysToTheSameCodesCountsAndTimes) {
  Json expected = printedFor(kF2a1fea + "harms");
  dropInventedRefusals(expected);
  expectSameReplay(kF2a1fea + "harms", expected, 7);
}

TEST(Stored, TheCapturesOf020ReplayToTheSameCodesCountsAndTimes) {
  expectSameReplay(k020 + "harms", printedFor(k020 + "harms"), 8);
  expectSameReplay(k020 + "restarts", printedFor(k020 + "restarts"), 1);
}

TEST(LaterRelease, ItsStateFileIsRefusedAndKept) {
  constexpr size_t kLastByteOfUserVersion = 63;
  std::string file = readFile(kV1 + "agent.db").value();
  file.at(kLastByteOfUserVersion) = agent::kStorageVersion + 1;
  testing::Scratch scratch;
  const std::string path = scratch.write("agent.db", file);
  EXPECT_TRUE(agent::Storage::open(scratch.path(), "same boot").failedWith(Fault::Conflict));
  EXPECT_EQ(readFile(path).value(), file);
}

}  // namespace
}  // namespace ebb
