#include "agent/restart_writer.h"

#include "unit/support/scripted_api.h"

namespace ebb::testing {
namespace {

class RestartWrites : public ::testing::Test, protected ScriptedCluster {
 protected:
  void restart(const std::string& workload, int pod) {
    ContainerRestart record;
    record.spec.pod = {"shop", "pod", fmt::format("{}-{}", workload, pod)};
    record.spec.workload = {"Deployment", workload};
    record.status.startedAt = clock.wall();
    writer_.accept({.restart = std::make_shared<const ContainerRestart>(record)});
  }

  // Returns the records that were created in that time.
  std::vector<Json> writtenIn(Duration time) {
    for (int i = 0; i < 100; ++i) {
      api->replyNotFound();
      api->reply(201, Json::object());
    }
    for (const BootTime end = clock.now() + time; clock.now() < end; clock.advance(100ms)) {
      while (writer_.queue().runOnce()) continue;
    }
    std::vector<Json> created;
    for (const kube::Request& request : std::exchange(api->requests, {})) {
      if (request.method == "POST") created.push_back(Json::parse(request.body));
    }
    return created;
  }

  agent::RestartWriter writer_{client};
};

TEST_F(RestartWrites, ANodeFullOfCrashLoopsWritesOnceInFiveSecondsAndANewWorkloadIsNext) {
  for (int pod = 0; pod < 110; ++pod) restart("loops", pod);
  EXPECT_EQ(writtenIn(59s).size(), 8 + 11);
  restart("new", 0);
  EXPECT_EQ(writtenIn(5s).at(0)["spec"]["workload"]["name"], "new");
}

TEST_F(RestartWrites, RestartsThatWaitedAreCountedInOneWrite) {
  for (int i = 0; i < 3; ++i, clock.advance(10s)) restart("loops", 0);
  const auto created = writtenIn(1s);
  ASSERT_EQ(created.size(), 1);
  EXPECT_EQ(created[0]["status"]["count"], 3);
}

}  // namespace
}  // namespace ebb::testing
