#include "diagnosis/fix/plan.h"

#include <gmock/gmock.h>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/servers.h"
#include "diagnosis/fix/hooks.h"

namespace ebb::diagnosis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr ClusterFeatures kCurrent{.sleepAction = true, .nativeSidecars = true};
const PodTemplate kWebAndProxy{
    .containers = {{.name = "app", .program = "web"}, {.name = "proxy", .program = "nginx:1.27"}}};

FixEvidence harmed(HarmCode code, const std::string& container, const Remedy& remedy) {
  FixEvidence evidence{.signals = {{container, "SIGTERM"}}};
  Harm& harm = evidence.summary.findings.harms.emplace_back(harmOf(code, Basis::Observed, {}));
  harm.container = container;
  harm.remedy = remedy;
  return evidence;
}

FixEvidence needingSleep(int64_t seconds) {
  return harmed(HarmCode::ConnectionsRefused, "app", {.kind = RemedyKind::AddSleep, .seconds = seconds});
}

PreStop runs(std::vector<std::string> command) {
  return {.kind = HookKind::Exec, .command = std::move(command)};
}

TEST(FixPlan, AStartupProbeIsAddedOnceAndNoProbeIsShortened) {
  Restart restart;
  Cause& cause = restart.status.causes.emplace_back(
      causeOf(Code::ProbeFailed, Basis::Observed, {.limit = 1, .names = {{"probe", "liveness"}}}));
  cause.container = "app";
  cause.remedy = {RemedyKind::AllowStartupAndAnswer, 300};
  PodTemplate present = kWebAndProxy;
  present.containers[0].livenessProbe = {.initialDelaySeconds = 20};
  const PodTemplate fixed = planFix(present, {.restarts = {restart}}, kCurrent).fixed;
  EXPECT_EQ(fixed.containers[0].livenessProbe, (ProbeTemplate{20, 10, 10, 3}));
  EXPECT_EQ(fixed.containers[0].startupProbe, (ProbeTemplate{0, 2, 10, 150}));
  cause.remedy->seconds = 100;
  EXPECT_EQ(planFix(fixed, {.restarts = {restart}}, kCurrent).fixed, fixed);
  EXPECT_EQ(planFix(kWebAndProxy, {.restarts = {restart}}, kCurrent).manual.size(), 1);
}

TEST(FixPlan, ASleepTakesNoTimeFromTheShutdownAndIsAddedOnce) {
  const PodTemplate fixed = planFix(kWebAndProxy, needingSleep(4), kCurrent).fixed;
  EXPECT_EQ(fixed.containers[0].preStop, (PreStop{HookKind::Sleep, 4}));
  EXPECT_EQ(fixed.containers[1], kWebAndProxy.containers[1]);
  EXPECT_EQ(fixed.graceSeconds, 34);
  for (const int64_t seconds : {4, 2}) {
    const FixPlan again = planFix(fixed, needingSleep(seconds), kCurrent);
    EXPECT_TRUE(again.fixed == fixed && again.patched.empty() && again.manual.empty());
  }
}

TEST(FixPlan, NoSleepLengthensTheOutageOfAnOnlyReplica) {
  PodTemplate alone = kWebAndProxy;
  alone.stopsWithoutSuccessor = true;
  const FixPlan plan = planFix(alone, needingSleep(4), kCurrent);
  EXPECT_TRUE(plan.fixed == alone);
  EXPECT_THAT(plan.manual.at(0).change, HasSubstr("add a replica"));
}

TEST(FixPlan, TheLatestClientIsTheEvidenceForASleep) {
  FixEvidence evidence = needingSleep(5);
  Harm dropped = evidence.summary.findings.harms[0];
  dropped.code = HarmCode::ConnectionsDropped;
  dropped.facts.durationMs = 3600;
  evidence.summary.findings.harms.push_back(dropped);
  EXPECT_THAT(planFix(kWebAndProxy, evidence, kCurrent).patched.at(0).evidence,
              HasSubstr("ConnectionsDropped"));
}

TEST(FixPlan, AnOlderClusterGetsACommand) {
  EXPECT_THAT(planFix(kWebAndProxy, needingSleep(4), {}).fixed.containers[0].preStop.command,
              ElementsAre("sleep", "4"));
}

TEST(FixPlan, AnHttpHookAndAnInjectedContainerAreLeftToTheOwner) {
  PodTemplate hooked = kWebAndProxy;
  hooked.containers[0].preStop.kind = HookKind::Other;
  for (const PodTemplate& present : {hooked, PodTemplate{.containers = {{.name = "other"}}}}) {
    const FixPlan plan = planFix(present, needingSleep(4), kCurrent);
    EXPECT_TRUE(plan.fixed == present);
    EXPECT_EQ(plan.manual.size(), 1);
  }
}

TEST(FixPlan, AKnownServerGetsItsSignalInTheWayThatTheRuntimeObeys) {
  const FixEvidence cut = harmed(HarmCode::RequestsCut, "proxy", {RemedyKind::FinishRequests});
  EXPECT_THAT(planFix(kWebAndProxy, cut, kCurrent).fixed.containers[1].preStop.command,
              ElementsAre("sh", "-c", "kill -QUIT 1; sleep 28"));
  EXPECT_EQ(planFix(kWebAndProxy, cut, {.stopSignals = true}).fixed.containers[1].stopSignal, "SIGQUIT");
  PodTemplate shared = kWebAndProxy;
  shared.sharesPids = true;
  EXPECT_THAT(planFix(shared, cut, kCurrent).manual.at(0).change, HasSubstr("STOPSIGNAL SIGQUIT"));
}

TEST(FixPlan, InformationChangesNothing) {
  FixEvidence scraped = needingSleep(4);
  scraped.summary.findings.harms[0].severity = Severity::Info;
  EXPECT_TRUE(planFix(kWebAndProxy, scraped, kCurrent).fixed == kWebAndProxy);
}

TEST(FixHooks, KeepTheirWorkAndInterpretNoArgument) {
  const auto slept = [](std::vector<std::string> command) {
    return withSleep(runs(std::move(command)), 7, kCurrent).value().command;
  };
  EXPECT_THAT(slept({"/bin/bash", "-ec", "sleep 2 && flush"}),
              ElementsAre("/bin/bash", "-ec", "sleep 7; flush"));
  EXPECT_THAT(slept({"sh", "-c", "sleep 2 & flush"}), ElementsAre("sh", "-c", "sleep 7; sleep 2 & flush"));
  EXPECT_THAT(slept({"flush", "a b; rm x"}),
              ElementsAre("sh", "-c", R"(sleep 7; "$@")", "sh", "flush", "a b; rm x"));
  EXPECT_EQ(withSleep(runs({"/bin/sleep", "2"}), 7, kCurrent), (PreStop{HookKind::Sleep, 7}));
}

TEST(Servers, AreKnownByAWholeNameWithAnyVersion) {
  EXPECT_EQ(serverNamedIn("php-fpm8.2")->title, "php-fpm");
  EXPECT_EQ(serverNamedIn("dumb-init python3 gunicorn")->title, "gunicorn");
  EXPECT_EQ(serverNamedIn("postgres-exporter:1"), nullptr);
}

}  // namespace
}  // namespace ebb::diagnosis
