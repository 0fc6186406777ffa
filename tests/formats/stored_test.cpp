// tests/formats/ holds what each release stored. Those files never change, and must open whole in every
// later release. Captures have a test in unit/userspace/diagnosis.
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "agent/recorder.h"
#include "base/files.h"
#include "controller/cleanup/model/rules.h"
#include "unit/support/scratch.h"
#include "unit/support/scripted_api.h"

namespace ebb {
namespace {

const std::string kFirst = EBB_SOURCE_DIR "/tests/formats/v1/";

// A later release may add fields.
void expectNothingLost(const Json& stored, const Json& read) {
  for (const Json& change : Json::diff(stored, read)) EXPECT_EQ(change["op"], "add") << change;
}

template <class T>
void expectWhole(const std::string& stored, const kube::Kind<T>& kind) {
  expectNothingLost(Json::parse(stored), kube::toObject(kind.parse(json::Document::of(stored)->root())));
}

TEST(FirstRelease, Records) {
  expectWhole(readFile(kFirst + "podteardown.json").value(), kube::kPodTeardowns);
  expectWhole(readFile(kFirst + "nodeteardown.json").value(), kube::kNodeTeardowns);
  expectWhole(readFile(kFirst + "nodetracer.json").value(), kube::kNodeTracers);
}

TEST(FirstRelease, Rules) {
  const auto rules = cleanup::parseRules(readFile(kFirst + "rules.yaml").value(), "rules").value();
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
TEST(FirstRelease, StateFile) {
  testing::Scratch scratch;
  scratch.write("agent.db", readFile(kFirst + "agent.db").value());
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

TEST(LaterRelease, ItsStateFileIsRefusedAndKept) {
  constexpr size_t kLastByteOfUserVersion = 63;
  std::string file = readFile(kFirst + "agent.db").value();
  file.at(kLastByteOfUserVersion) = agent::kStorageVersion + 1;
  testing::Scratch scratch;
  const std::string path = scratch.write("agent.db", file);
  EXPECT_TRUE(agent::Storage::open(scratch.path(), "same boot").failedWith(Fault::Conflict));
  EXPECT_EQ(readFile(path).value(), file);
}

}  // namespace
}  // namespace ebb
