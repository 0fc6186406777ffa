// Replays the same pods and faults on CRI-O and on containerd 2.1.
#include <gmock/gmock.h>

#include "unit/support/recordings.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

std::string recording(const std::string& name) { return unzipped("recordings/" + name + ".jsonl.gz"); }

// A pod that `expected` does not name must have no finding.
void expectCodes(const std::string& name, const StringMap& expected) {
  const auto records = replayed(recording(name));
  for (const auto& [pod, codes] : expected) EXPECT_TRUE(records.contains(pod)) << name << " lacks " << pod;
  for (const auto& [pod, record] : records) {
    EXPECT_EQ(codesIn(record.status), valueOf(expected, pod)) << pod << " in " << name;
    for (const ContainerStop& stop : record.status.containers)
      EXPECT_THAT(stop.name, ::testing::AnyOf("app", "proxy", "setup", "agent")) << pod << " in " << name;
    EXPECT_LE(record.status.containers.size(), pod == "sidecar" ? 2 : 1) << pod << " in " << name;
  }
}

// Returns the pod's record as it was just after the first line of that pod that has `words`.
PodTeardown::Status statusAfter(const std::string& name, const std::string& pod, std::string_view words) {
  const std::string text = recording(name);
  const std::string uid = replayed(text).at(pod).spec.pod.uid;
  for (const std::string_view line : split(text, "\n")) {
    if (line.find(uid) != std::string_view::npos && line.find(words) != std::string_view::npos)
      return replayed({text.data(), line.data() + line.size() + 1}).at(pod).status;
  }
  ADD_FAILURE() << pod << " has no " << words;
  return {};
}

int64_t lengthOfPhase(const TeardownStatus& status, PhaseName name) {
  const auto phase = std::ranges::find(status.phases, Extensible(name), &Phase::name);
  return phase == status.phases.end() ? 0 : phase->durationMs;
}

TEST(Runtimes, BothGiveTheSameVerdicts) {
  for (const std::string runtime : {"cri-o-1.34/", "containerd-2.1/"}) {
    expectCodes(runtime + "workloads", {{"no-handler", "SignalIgnored"},
                                        {"wrapper", "SignalNotForwarded"},
                                        {"slow", "SlowShutdown"},
                                        {"sidecar", "SlowShutdown"},
                                        {"slow-hook", "SlowHook"},
                                        {"endless-hook", "SlowHook"},
                                        {"failing-hook", "HookFailed"},
                                        {"missing-hook", "HookFailed"},
                                        {"refuses", "ConnectionsRefused"}});
    expectCodes(runtime + "daemons", {{"runtime-stopped", "RuntimeStalled"},
                                      {"runtime-stopped-after-signal", "RuntimeStalled"},
                                      {"monitor-stopped", "RuntimeStalled"},
                                      {"monitor-stopped-shared-pid", "RuntimeStalled"},
                                      {"forced", "ForceDeletedAlive KilledAtDeadline"}});
    expectCodes(
        runtime + "drain",
        {{"d-slow", "SlowShutdown"}, {"d-no-handler", "SignalIgnored"}, {"d-wrapper", "SignalNotForwarded"}});
    expectCodes(runtime + "early", {{"in-init", "SignalIgnored"}});
    for (const char* pod : {"monitor-stopped", "monitor-stopped-shared-pid"}) {
      const auto status = replayed(recording(runtime + "daemons")).at(pod).status;
      EXPECT_NEAR(static_cast<double>(status.causes.at(0).costMs), 12'000, 700) << runtime << pod;
      EXPECT_LT(lengthOfPhase(status, PhaseName::Network), 1000) << runtime << pod;
    }
  }
}

TEST(Runtimes, OnlyCriOLeavesAnAddressAfterAFailedDel) {
  StringMap expected{
      {"slow-cni", "SlowNetwork"}, {"slow-cni-shared-pid", "SlowNetwork"}, {"failing-cni", "SlowNetwork"}};
  expectCodes("containerd-2.1/cni", expected);
  expected["failing-cni"] = "NetworkNotReleased";
  expectCodes("cri-o-1.34/cni", expected);
}

TEST(Runtimes, AKilledShimDelaysOnlyCriO) {
  expectCodes("cri-o-1.34/killed",
              {{"runtime-restarted", "RuntimeStalled"}, {"monitor-killed", "RuntimeStalled"}});
  expectCodes("containerd-2.1/killed", {{"runtime-restarted", "RuntimeStalled"}});
  const auto status = replayed(recording("containerd-2.1/killed")).at("monitor-killed").status;
  EXPECT_EQ(phasesOf(status), "Notice 19, Shutdown 1, Kill 2, Runtime 69, Network 85, Cleanup 464, Api 319");
}

TEST(Runtimes, OpenShiftsPauseProgramIsNoContainer) {
  expectCodes("cri-o-1.34/openshift", {{"no-handler", "SignalIgnored"},
                                       {"wrapper-shared-pid", "SignalNotForwarded ChildrenKilled"},
                                       {"slow-shared-pid", "SlowShutdown"},
                                       {"slow-cni", "SlowNetwork"},
                                       {"slow-cni-shared-pid", "SlowNetwork"},
                                       {"monitor-stopped", "RuntimeStalled"}});
}

TEST(Runtimes, CriONamesASlowStartAlsoWhileItLasts) {
  expectCodes("cri-o-1.34/pull", {{"slow-pull", "SlowStart"}});
  expectCodes("cri-o-1.34/starting", {{"slow-add", "SlowNetwork"}, {"post-start", "SlowHook"}});
  EXPECT_EQ(codesIn(statusAfter("cri-o-1.34/pull", "slow-pull", R"("inspection")")), "SlowStart");
  EXPECT_EQ(codesIn(statusAfter("cri-o-1.34/starting", "post-start", R"("inspection")")), "SlowHook");
}

// After the faults had ended, CRI-O really stalled for 29 s.
TEST(Runtimes, CriOsFaultsAndItsOwnStall) {
  expectCodes("cri-o-1.34/faults", {{"late-deaf", "SignalIgnored RuntimeStalled"},
                                    {"late-in-d", "BlockedInKernel RuntimeStalled"},
                                    {"main-in-d", "BlockedInKernel RuntimeStalled"},
                                    {"child-in-d", "BlockedInKernel RuntimeStalled ChildrenKilled"},
                                    {"frozen", "Frozen RuntimeStalled"},
                                    {"leader-exit", "RuntimeStalled KilledAtDeadline"},
                                    {"unreaped", "PidNamespaceHeld RuntimeStalled"},
                                    {"slow-cni", "SlowNetwork RuntimeStalled"},
                                    {"failing-cni", "NetworkNotReleased"},
                                    {"held-volume", "VolumeStuck"},
                                    {"nested-mount", "VolumeStuck"},
                                    {"stranger", "CgroupHeld"},
                                    {"finalizer", "Finalizer"}});
}

TEST(Runtimes, QuotaIsFreeDuringASlowDelAndNotDuringASlowPull) {
  for (const char* name : {"cri-o-1.34/cni", "cri-o-1.34/openshift", "containerd-2.1/cni"})
    EXPECT_TRUE(statusAfter(name, "slow-cni", R"("inspection")").stoppedForGood()) << name;
  EXPECT_FALSE(statusAfter("cri-o-1.34/pull", "slow-pull", R"("inspection")").stoppedForGood());
}

}  // namespace
}  // namespace ebb::testing
