// ../captures/ holds what real agents observed in the cluster tests, in capture format 1. Every later release
// must be able to replay these files.
#include "diagnosis/pod/replay.h"

#include "unit/support/recordings.h"

namespace ebb::diagnosis {
namespace {

std::string captureText(const std::string& name) {
  return testing::unzipped("unit/userspace/diagnosis/captures/" + name);
}

void expectVerdicts(const std::string& capture, const std::map<std::string, std::string>& expected) {
  Replay replay;
  ASSERT_TRUE(replay.feed(captureText(capture)));
  std::map<std::string, std::string> codes;
  for (const PodTeardown& record : replay.records()) {
    for (const Cause& cause : record.status.causes) codes[record.spec.pod.name] += nameOf(cause.code);
    if (!record.status.notable()) codes[record.spec.pod.name] = "healthy";
  }
  for (const auto& [pod, code] : expected)
    EXPECT_NE(codes[pod].find(code), std::string::npos) << pod << " has " << codes[pod];
}

TEST(Replay, RealWorkloadsKeepTheirVerdicts) {
  expectVerdicts("workloads.jsonl.gz", {{"clean", "healthy"},
                                        {"sigwait", "healthy"},
                                        {"probed", "healthy"},
                                        {"never-reads", "SignalIgnored"},
                                        {"trap-without-wait", "SignalNotForwarded"},
                                        {"shared-wrapper", "SignalNotForwarded"},
                                        {"slow-signalfd", "SlowShutdown"},
                                        {"endless-trap", "KilledAtDeadline"},
                                        {"oom", "OomKilled"},
                                        {"http-hook", "SlowHook"}});
}

TEST(Replay, RealFaultsKeepTheirVerdicts) {
  expectVerdicts("faults.jsonl.gz", {{"child-in-d", "BlockedInKernel"},
                                     {"frozen", "Frozen"},
                                     {"leader-exit", "RuntimeStalled"},
                                     {"unreaped", "PidNamespaceHeld"},
                                     {"failing-cni", "SlowNetwork"},
                                     {"nested-mount", "VolumeStuck"},
                                     {"stranger", "CgroupHeld"},
                                     {"finalizer", "Finalizer"}});
}

// This capture is from Linux 6.1 with the systemd cgroup driver. The node's runtime was slow to continue
// after each fault had ended.
TEST(Replay, RealFaultsOnCgroupV2KeepTheirVerdicts) {
  expectVerdicts("faults-cgroup-v2.jsonl.gz", {{"main-in-d", "BlockedInKernel"},
                                               {"frozen", "Frozen"},
                                               {"unreaped", "PidNamespaceHeld"},
                                               {"held-volume", "VolumeStuck"},
                                               {"stranger", "healthy"}});
}

TEST(Replay, ACaptureCutAnywhereGivesPhasesThatAddUp) {
  const std::string text = captureText("faults.jsonl.gz");
  Replay replay;
  for (size_t offset = 0; offset < text.size(); offset += 4099) {
    ASSERT_TRUE(replay.feed(std::string_view(text).substr(offset, 4099)));
    for (const PodTeardown& record : replay.records()) {
      int64_t total = 0;
      for (const Phase& phase : record.status.phases) total += phase.durationMs;
      EXPECT_EQ(total, record.status.durationMs);
    }
  }
  EXPECT_FALSE(replay.records().empty());
}

TEST(Replay, RefusesALaterFormatAndSkipsALaterTypeOfLine) {
  EXPECT_NE(Replay()
                .feed("{\"format\":\"ebbtrace-capture\",\"version\":2}\n")
                .error()
                .message.find("later release"),
            std::string::npos);
  EXPECT_TRUE(Replay().feed("{\"format\":\"ebbtrace-capture\",\"version\":1}\r\n\r\n{\"type\":\"new\"}\n"));
}

TEST(Replay, ReadsTheSameHoweverItWasSaved) {
  const std::string clean = readFile(EBB_SOURCE_DIR "/tests/fuzz/seeds/capture/never-reads").value();
  const auto lines = split(clean, "\n");
  std::string spaced = clean;
  for (size_t at = 0; (at = spaced.find("-25T")) != std::string::npos;) spaced[at + 3] = ' ';
  for (const std::string& text :
       {clean, spaced, "\xef\xbb\xbf" + clean, join({lines.begin(), lines.end()}, "\r\n\r\n")}) {
    Replay replay;
    ASSERT_TRUE(replay.feed(text) && replay.finish());
    const auto status = replay.records().at(0).status;
    EXPECT_EQ(fmt::format("{} {} {}", nameOf(status.state), nameOf(status.causes.at(0).code),
                          formatSeconds(status.startedAt)),
              "Complete SignalIgnored 2026-12-25T13:09:18Z");
  }
  Replay cut;
  EXPECT_TRUE(cut.feed(clean.substr(0, clean.size() - 2)) && !cut.finish());
}

TEST(Replay, RefusesATimeThatNoClockGives) {
  for (const std::string time : {"-1", "9223372036854775807", "1.5", "\"1\""}) {
    EXPECT_EQ(Replay()
                  .feed("{\"format\":\"ebbtrace-capture\",\"version\":1}\n{\"type\":\"kernel\",\"bootNs\":" +
                        time + "}\n")
                  .error()
                  .message,
              "line 2: bootNs must be a time since boot, in whole nanoseconds");
  }
}

}  // namespace
}  // namespace ebb::diagnosis
