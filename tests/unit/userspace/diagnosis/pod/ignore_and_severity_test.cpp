// Tests which findings are only Info, and whether clients used a pod.
#include <gmock/gmock.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

Scene annotated(const StringMap& annotations) {
  Scene scene;
  scene.pod.annotations = Labels(annotations);
  scene.pod.ports = {{8080, "http"}, {9090, "admin"}};
  return scene;
}

Scene shuttingDownFor(int64_t millis, Scene scene = Scene(), int64_t signalMs = 0) {
  scene.deleted();
  scene.signal(signalMs, Fate::Handled);
  scene.exits(signalMs + millis);
  scene.windsDown(signalMs + millis);
  return scene;
}

Cause shutdownOf(const Scene& scene) {
  const auto causes = scene.record().status.causes;
  return *std::ranges::find(causes, Extensible(Code::SlowShutdown), &Cause::code);
}

// Adds two inspections in which the main thread sleeps.
Scene asleep(Scene scene) {
  const Thread main{.container = "app",
                    .process = {100, "server"},
                    .tid = 100,
                    .role = Role::Init,
                    .state = ThreadState::Sleeping,
                    .call = {CallKind::Sleep, true},
                    .resources = ProcessResources()};
  for (const int64_t millis : {1000, 2000})
    scene.observations.emplace_back(Inspection{.at = at(millis), .podUid = "uid", .threads = {main}});
  return scene;
}

TEST(ShutdownSeverity, FinishingWorkIsInfoUpToHalfOfWhatTheHookLeaves) {
  EXPECT_EQ(shutdownOf(shuttingDownFor(1700)).severity, Severity::Info);
  EXPECT_EQ(shutdownOf(shuttingDownFor(14'900)).severity, Severity::Info);
  EXPECT_EQ(shutdownOf(shuttingDownFor(15'100)).severity, Severity::Warning);
  Scene sleepy;
  sleepy.pod.containers[0].preStop = {HookKind::Sleep, 20};
  EXPECT_EQ(shutdownOf(shuttingDownFor(4900, sleepy, 20'000)).severity, Severity::Info);
  EXPECT_EQ(shutdownOf(shuttingDownFor(5100, sleepy, 20'000)).severity, Severity::Warning);
}

TEST(ShutdownSeverity, FiveSecondsWithNothingInProgressAreAWarning) {
  EXPECT_EQ(shutdownOf(asleep(shuttingDownFor(4900))).severity, Severity::Info);
  Scene scene = asleep(shuttingDownFor(8000));
  EXPECT_EQ(shutdownOf(scene).severity, Severity::Warning);
  scene.counted(7990).ports = {{.number = 8080, .activity = {.lastAnswerAt = at(7900)}}};
  EXPECT_EQ(shutdownOf(scene).severity, Severity::Info);
}

TEST(ShutdownSeverity, ASilentConnectionIsIdleOnlyWithoutARequest) {
  for (const uint64_t unanswered : {0U, 1U}) {
    Scene scene = asleep(shuttingDownFor(8000));
    for (Observation& observation : scene.observations) {
      auto* inspection = std::get_if<Inspection>(&observation);
      if (inspection == nullptr) continue;
      inspection->threads[0].call.kind = CallKind::Poll;
      inspection->threads[0].resources->sockets = {{SocketKind::Inbound, 2, 8080, "", at(-10), unanswered}};
    }
    EXPECT_EQ(shutdownOf(scene).warns(), unanswered == 0);
  }
}

TEST(ShutdownSeverity, EachFixClearsItsWarning) {
  const auto expecting = [](int64_t seconds) {
    return annotated({{kExpectedShutdownAnnotation, fmt::format("{}s", seconds)}});
  };
  const Cause overHalf = shutdownOf(shuttingDownFor(20'000));
  EXPECT_THAT(overHalf.fix, ::testing::HasSubstr("terminationGracePeriodSeconds to 60"));
  Scene patient;
  patient.pod.graceSeconds = overHalf.remedy.value().seconds.value();
  EXPECT_EQ(shutdownOf(shuttingDownFor(20'000, patient)).severity, Severity::Info);
  for (const Scene& before : {Scene(), expecting(2)}) {
    const Cause cause = shutdownOf(asleep(shuttingDownFor(8000, before)));
    EXPECT_THAT(cause.fix, ::testing::HasSubstr("expected-shutdown"));
    ASSERT_TRUE(cause.warns());
    EXPECT_FALSE(
        shutdownOf(asleep(shuttingDownFor(8000, expecting(cause.remedy.value().seconds.value())))).warns());
  }
}

// Two ports refuse connections, and two children are killed.
PodTeardown::Status ignoring(const std::string& list) {
  Scene scene = shuttingDownFor(900, annotated({{kIgnoreAnnotation, list}}));
  Traffic& traffic = scene.counted(890);
  traffic.ports = {{.number = 8080, .refused = 10}, {.number = 9090, .refused = 3}};
  traffic.callers = {{"10.1.2.3", 8080, 6}, {"192.168.0.1", 8080, 3}, {"fd00::7", 9090, 3}};
  for (const Process& child : {Process{101, "agent"}, Process{102, "a-very-long-nam"}}) {
    KernelEvent& exit = scene.event(800 + child.pid, EventKind::Exit, "app");
    exit.process = child;
    exit.role = Role::Descendant;
    exit.exitStatus = SIGKILL;
  }
  return scene.record().status;
}

// Returns the count of each harm that is still a Warning.
std::string warningsWith(const std::string& list) {
  std::vector<std::string> counts;
  for (const Harm& harm : ignoring(list).harms) {
    if (harm.warns()) counts.push_back(std::to_string(harm.count));
  }
  return join(counts, " ");
}

TEST(IgnoreList, EachEntryTakesOnlyWhatItNames) {
  EXPECT_EQ(warningsWith(""), "10 3 2");
  EXPECT_EQ(warningsWith("port=9090"), "10 2");
  EXPECT_EQ(warningsWith("port=admin"), "10 2");
  EXPECT_EQ(warningsWith("process=agent"), "10 3 1");
  EXPECT_EQ(warningsWith("process=agent,process=a-very-long-name-indeed"), "10 3");
  EXPECT_EQ(warningsWith("process=server"), "10 3 2");
  EXPECT_EQ(warningsWith("caller=10.0.0.0/8"), "4 3 2");
  EXPECT_EQ(warningsWith("caller=10.1.2.2/31,caller=192.168.0.1,caller=fd00::/64"), "1 2");
  EXPECT_EQ(warningsWith("caller=0.0.0.0/0"), "1 3 2");
  EXPECT_EQ(warningsWith("code=ConnectionsRefused"), "2");
  const Harm part = ignoring("caller=10.0.0.0/8").harms.back();
  EXPECT_EQ(std::pair(part.count, part.severity), std::pair(6L, Severity::Info));
  EXPECT_THAT(part.fix, ::testing::HasSubstr("has the entry caller=10.0.0.0/8."));
}

TEST(IgnoreList, SpacesLetterCaseAndEmptyEntriesMakeNoDifference) {
  const std::string list = " Port = ADMIN ,, CODE=childrenkilled , ";
  EXPECT_EQ(warningsWith(list), "10");
  EXPECT_EQ(ignoring(list).annotationError, "");
}

TEST(IgnoreList, AMalformedEntryIsNamedAndTheOthersApply) {
  for (const std::string entry :
       {"9090", "port=", "port=0", "port=70000", "port=metrics", "host=a", "caller=10", "caller=10.0.0.0/33",
        "code=RequestCut", "port=8080 code=RequestsCut"}) {
    EXPECT_EQ(warningsWith(entry + ",port=9090"), "10 2") << entry;
    EXPECT_THAT(ignoring(entry + ",port=9090").annotationError, ::testing::HasSubstr('"' + entry + '"'));
  }
  const std::string tooLong = "port=9090," + std::string(kMaxIgnoreBytes - 18, ' ') + "port=8080";
  EXPECT_EQ(warningsWith(tooLong), "10 2");
  EXPECT_THAT(ignoring(tooLong).annotationError, ::testing::HasSubstr("first 1024 bytes"));
}

TrafficSummary clientsOf(const std::function<void(Traffic&)>& change) {
  Scene scene;
  scene.pod.ports = {{8080, "http"}, {9090, "http-metrics"}};
  scene.pod.probes = {{8080, 1}, {8081, 10}};
  Traffic& traffic = scene.counted(800);
  for (const uint32_t port : {8080U, 8081U, 9090U, 6060U})
    traffic.ports.push_back({.number = port, .loopback = port == 6060});
  change(traffic);
  return shuttingDownFor(900, scene).record().status.traffic.value();
}

TEST(Clients, ProbesScrapesAndOldConnectionsAreNone) {
  const TrafficSummary idle = clientsOf([](Traffic& traffic) {
    traffic.ports[0].activity.lastRequestAt = at(-60'000);
    traffic.ports[2].activity.lastRequestAt = at(100);
    traffic.earlier = {.connections = 20 + 2 + 4, .durationMs = 20'000};
  });
  EXPECT_EQ(idle.served, false);
  EXPECT_THAT(idle.clientPorts, ::testing::ElementsAre(8080));
  EXPECT_THAT(idle.probePorts, ::testing::ElementsAre(8081));
}

TEST(Clients, ShowInAnOpenConnectionOrInTheCountBeforeTheDeletion) {
  EXPECT_EQ(clientsOf([](Traffic& traffic) { traffic.ports[0].activity.lastRequestAt = at(-3000); }).served,
            true);
  EXPECT_EQ(
      clientsOf([](Traffic& traffic) { traffic.ports[0].activity.lastRequestAt = at(400); }).lastRequestMs,
      400);
  const auto busy = [](Traffic& traffic) { traffic.earlier = {.connections = 100, .durationMs = 20'000}; };
  EXPECT_EQ(clientsOf(busy).served, true);
  EXPECT_EQ(clientsOf([&](Traffic& traffic) {
              busy(traffic);
              traffic.lastAnswerWithinAt = at(10);
            }).served,
            false);
}

}  // namespace
}  // namespace ebb::testing
