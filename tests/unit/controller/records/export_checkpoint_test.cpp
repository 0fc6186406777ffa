#include "controller/records/export_checkpoint.h"

#include "controller/records/export_label.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

class Checkpoint : public ScriptedController {
 public:
  static Json healthy(const std::string& name, int version, const StringMap& labels = {}) {
    Json record = objectNamed(name, "uid-" + name);
    record["metadata"]["resourceVersion"] = std::to_string(version);
    record["metadata"]["labels"] = labels;
    record["metadata"]["labels"][kNamespaceLabel] = "shop";
    record["spec"]["pod"]["uid"] = name;
    record["status"] = {{"state", "Complete"}, {"evidence", "Kernel"}, {"durationMs", 20}};
    return record;
  }

  static Json carrier(const std::string& name, int version, int through) {
    return healthy(name, version,
                   {{kExportedLabel, hashOf("20")}, {kExportedThroughLabel, std::to_string(through)}});
  }

  void store(const Json& record) { testing::put(cluster.podTeardowns, record); }
  void storeExported(const std::string& name, int version) {
    store(healthy(name, version));
    checkpoint.add(name, hashOf("20"));
  }
  bool contains(const std::string& name) { return checkpoint.contains(*cluster.podTeardowns.get(name)); }

  // Returns the name of each record that gets a label, with its checkpoint.
  std::string write(const std::vector<int>& statuses) {
    for (const int status : statuses) api->reply(status, {{"details", {{"name", "it"}}}});
    api->requests.clear();
    EXPECT_TRUE(checkpoint.write(client));
    std::vector<std::string> written;
    for (const kube::Request& request : api->requests) {
      const Json labels = Json::parse(request.body)["metadata"]["labels"];
      written.push_back(request.path.substr(request.path.rfind('/') + 1) +
                        labels.value(kExportedThroughLabel, ""));
    }
    return join(written, " ");
  }

  ExportCheckpoint checkpoint{cluster};
};

TEST_F(Checkpoint, OneWriteCoversManyRecordsAndIsNotRepeated) {
  for (const auto& [name, version] : {std::pair("c", 8), std::pair("b", 9), std::pair("a", 10)})
    storeExported(name, version);
  EXPECT_EQ(write({200}), "a10");
  store(carrier("a", 11, 10));
  EXPECT_EQ(write({}), "");
}

TEST_F(Checkpoint, ItNeverPassesARecordThatWaits) {
  storeExported("a", 1);
  store(healthy("b", 2));
  storeExported("c", 3);
  EXPECT_EQ(write({200, 200}), "a1 c");
}

TEST_F(Checkpoint, ItMovesToAnotherRecordIfItsOwnGoesOrIsReplaced) {
  storeExported("a", 1);
  storeExported("b", 2);
  EXPECT_EQ(write({404, 200}), "b2 a1");
  store(healthy("b", 4, {{kExportedLabel, hashOf("20")}}));
  EXPECT_EQ(write({200}), "a1");
}

TEST_F(Checkpoint, ANewLeaderSkipsOnlyTheRoutineRecordsThatItCovers) {
  Json warned = healthy("warned", 2);
  warned["status"]["causes"] = {{{"code", "SignalIgnored"}}};
  for (const Json& each : {healthy("old", 1), warned, healthy("new", 4), carrier("last", 5, 3)}) store(each);
  checkpoint.startTerm();
  EXPECT_EQ(std::tuple(contains("old"), contains("warned"), contains("new")), std::tuple(true, false, false));

  Json changed = healthy("old", 6);
  store(changed);
  EXPECT_TRUE(contains("old"));
  changed["status"]["durationMs"] = 9000;
  store(changed);
  EXPECT_FALSE(contains("old"));
}

TEST_F(Checkpoint, OneFromAnotherClustersBackupCoversNothing) {
  store(healthy("a", 1));
  store(carrier("restored", 2, 900));
  checkpoint.startTerm();
  EXPECT_FALSE(contains("a"));
}

TEST_F(Checkpoint, ANewLeaderWaitsUntilItsWatchHasTheLastOne) {
  store(healthy("a", 1));
  store(healthy("b", 2));
  checkpoint.startTerm();
  const Json list{{"metadata", {{"resourceVersion", "3"}}}, {"items", Json::array({carrier("b", 3, 2)})}};
  api->reply(200, list);
  EXPECT_FALSE(checkpoint.catchUp(client));
  store(carrier("b", 3, 2));
  api->reply(200, list);
  EXPECT_TRUE(checkpoint.catchUp(client) && checkpoint.catchUp(client));
  EXPECT_EQ(std::pair(contains("a"), methods()), std::pair(true, std::string("GET GET")));
}

}  // namespace
}  // namespace ebb::controller
