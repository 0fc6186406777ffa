#include "controller/records/export_label.h"
#include "controller/records/late_clients_reconciler.h"
#include "unit/support/scripted_controller.h"

namespace ebb::controller {
namespace {

using LateClients = ScriptedController;

PodTeardown stillCalled(WallTime endedAt, int64_t count) {
  PodTeardown record{.meta = {.resourceVersion = "7"}, .spec = {.pod = {"shop", "web", "uid"}}};
  record.status.state = State::Complete;
  record.status.startedAt = endedAt;
  record.status.harms = {{.code = HarmCode::ConnectionsDropped, .count = count, .port = 80}};
  record.status.traffic = TrafficSummary{.awaitsClients = true};
  return record;
}

TEST_F(LateClients, AreNoLongerAwaitedWhenNoAgentCanStillBeWatching) {
  LateClientsReconciler reconciler(cluster);
  testing::put(cluster.podTeardowns, kube::toObject(stillCalled(clock.wall(), 5)));
  clock.advance(kLateClientsLimit);
  EXPECT_TRUE(settle(reconciler));
  EXPECT_EQ(methods(), "");

  clock.advance(kHeartbeatPeriod);
  api->reply(200, Json::object());
  EXPECT_TRUE(settle(reconciler));
  EXPECT_EQ(lastBody(),
            R"({"metadata": {"resourceVersion": "7"}, "status": {"traffic": {"awaitsClients": null}}})"_json);
}

TEST_F(LateClients, DelayTheExportAndRepeatItIfMoreCome) {
  PodTeardown record = stillCalled(clock.wall(), 5);
  EXPECT_FALSE(needsExport(record));
  record.status.traffic.reset();
  EXPECT_TRUE(needsExport(record));
  record.meta.labels = {{kExportedLabel, exportLabelOf(record)}};
  EXPECT_FALSE(needsExport(record));
  ++record.status.harms[0].count;
  EXPECT_TRUE(needsExport(record));
}

}  // namespace
}  // namespace ebb::controller
