#include "diagnosis/forecast/risks.h"

#include <gmock/gmock.h>

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

// Three replicas on several nodes, behind a Service, with a sleep.
class Risks : public ::testing::Test {
 protected:
  [[nodiscard]] std::string warnings() const {
    std::vector<std::string> codes;
    for (const Risk& risk : risksOf(web, past).risks) {
      EXPECT_FALSE(risk.fix.empty()) << risk.code;
      if (risk.warns()) codes.push_back(risk.code);
    }
    return join(codes, " ");
  }

  void stoppedUnderLoad(std::vector<Harm> harms = {}) {
    past.totals = {.stops = 3, .harms = std::move(harms), .served = 3};
  }

  static Harm pastHarm(HarmCode code) {
    Harm harm = harmOf(code, Basis::Observed, {});
    harm.fix = "Mend it.";
    return harm;
  }

  RunningWorkload web{.newest = {.workload = Workload{"Deployment", "web"},
                                 .containers = {{.name = "app", .preStop = {HookKind::Sleep, 5}}}},
                      .pods = 3,
                      .service = "web"};
  PastStops past;
};

TEST_F(Risks, OfAnOutageNeedAServiceAndNoBudgetThatEvictsInTurn) {
  EXPECT_EQ(warnings(), "");
  web.onlyNode = "node-a";
  EXPECT_EQ(warnings(), "NoReadyReplica");
  web.budgets = {{"shop/web", {.allowed = 1, .healthy = 3, .desired = 2, .expected = 3}}};
  EXPECT_EQ(warnings(), "");
  web.budgets[0].second.desired = 3;
  EXPECT_EQ(warnings(), "EvictionBlocked");
  web.budgets.clear();
  web.pods = 1;
  stoppedUnderLoad();
  EXPECT_EQ(warnings(), "NoReadyReplica");
  web.service.clear();
  EXPECT_EQ(warnings(), "");
}

TEST_F(Risks, OfSleepsLeaveOutSidecarsExportersAndOtherHooks) {
  web.newest.containers.push_back({.name = "other"});
  EXPECT_EQ(warnings(), "SidecarStoppedFirst");
  web.newest.ports = {{9113, "metrics", false, "other"}};
  EXPECT_EQ(warnings(), "");
  web.newest.graceSeconds = 5;
  EXPECT_EQ(warnings(), "SlowHook");
  web.newest.containers = {{.name = "proxy", .sidecar = true, .init = true},
                           {.name = "app", .preStop = {HookKind::Exec}}};
  EXPECT_EQ(warnings(), "");
}

TEST_F(Risks, ThatAreGuessedYieldToAStopUnderLoad) {
  web.newest.containers[0].preStop = {};
  past.totals.stops = 3;
  EXPECT_EQ(warnings(), "ConnectionsRefused");
  stoppedUnderLoad();
  EXPECT_EQ(warnings(), "");
  // Those stops had the sleep that has since been removed.
  past.totals.causes = {{.code = Code::SlowHook, .severity = Severity::Info}};
  past.isEarlier = past.specDiffers = true;
  EXPECT_EQ(warnings(), "ConnectionsRefused");
}

TEST_F(Risks, OfAnEarlierRevisionStandUntilItsSpecChanges) {
  stoppedUnderLoad({pastHarm(HarmCode::RequestsCut), pastHarm(HarmCode::ConnectionsDropped)});
  past.totals.harms[1].container = "app";
  past.totals.harms[1].remedy->seconds = 8;
  past.isEarlier = true;
  EXPECT_EQ(warnings(), "RequestsCut ConnectionsDropped");
  past.specDiffers = true;
  EXPECT_EQ(warnings(), "ConnectionsDropped");
  web.newest.containers[0].preStop.sleepSeconds = 8;
  EXPECT_EQ(warnings(), "");
}

TEST_F(Risks, OfAMissingHandlerYieldToAnotherStopSignal) {
  web.deaf = {{.container = "app", .process = "php-fpm"}};
  EXPECT_EQ(warnings(), "SignalIgnored");
  past.last.emplace().containers = {{.name = "app", .signal = "SIGQUIT", .fate = Fate::Handled}};
  EXPECT_EQ(warnings(), "");
}

}  // namespace
}  // namespace ebb::diagnosis
