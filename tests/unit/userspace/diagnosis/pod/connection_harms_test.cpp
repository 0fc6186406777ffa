// Tests the harms to clients outside the pod, and the sleep that ends them.
#include <gtest/gtest.h>

#include "diagnosis/pod/tracker.h"
#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

Scene sleeping(int64_t seconds) {
  Scene scene;
  scene.pod.containers[0].preStop = {HookKind::Sleep, seconds};
  return stopping(scene, seconds * 1000 + 25, seconds * 1000 + 100);
}

// Adds the last read of the counters, on a node that sees late clients. The port has one caller.
Traffic& lastRead(Scene& scene, PortTraffic port) {
  Traffic& traffic = scene.counted(500'000);
  std::get<Occupancy>(scene.observations.back()).exists = false;
  std::get<Occupancy>(scene.observations.back()).populated = false;
  traffic.seesConntrack = traffic.watched = true;
  port.closedBy = "app";
  traffic.callers = {{"10.0.0.1", port.number, port.refused, port.reset, port.cut, port.crossed, port.unclear,
                      port.recent, port.dropped, port.protocol, port.activity}};
  traffic.ports = {std::move(port)};
  return traffic;
}

PodTeardown::Status statusWith(const PortTraffic& port, Scene scene = stopping()) {
  lastRead(scene, port);
  return scene.record().status;
}

TEST(ConnectionHarms, AListenerThatClosedWithoutClientsIsNoneHoweverBusyItWas) {
  Scene scene = stopping();
  lastRead(scene, {.number = 8080, .closedAt = at(30)}).earlier = {.connections = 10'000,
                                                                   .durationMs = 10'000};
  EXPECT_EQ(scene.harms(), "");
  EXPECT_EQ(notWatchedIn(scene), "");
}

TEST(ConnectionHarms, WithoutConntrackOnlyALongSilenceShowsThatTheClientsHadEnded) {
  const auto gapsAfter = [](int64_t exitMs, const Activity& activity) {
    Scene scene = stopping(Scene(), exitMs - 100, exitMs);
    Traffic& traffic = lastRead(scene, {.number = 8080, .closedAt = at(exitMs), .activity = activity});
    traffic.seesConntrack = false;
    traffic.lacksConntrack = true;
    return notWatchedIn(scene);
  };
  EXPECT_EQ(gapsAfter(200, {.lastRequestAt = at(-700)}), "LateClients");
  EXPECT_EQ(gapsAfter(5000, arrivals(3, 100, 4100)), "LateClients");
  EXPECT_EQ(gapsAfter(5000, arrivals(30, 100, 1100)), "");
  EXPECT_EQ(gapsAfter(3000, arrivals(1, 1100, 1100)), "LateClients");
  EXPECT_EQ(gapsAfter(3000, arrivals(20, 50, 1950)), "") << "the sleep that is recommended for these clients";
  EXPECT_EQ(gapsAfter(200, {}), "");
}

TEST(ConnectionHarms, RefusalsAreCountedForEachPortAndSetTheSleep) {
  Scene scene = stopping(Scene(), 25, 4000);
  Traffic& traffic = scene.counted(3900);
  traffic.ports = {{.number = 80, .refused = 5, .activity = arrivals(5, 100, 2400)},
                   {.number = 9090},
                   {.number = 443, .refused = 7}};
  traffic.callers = {{"10.0.0.1", 80, 1}, {"10.0.0.2", 443, 7}, {"10.0.0.3", 80, 4}};
  const Harm harm = scene.record().status.harms.at(0);
  EXPECT_EQ(scene.harms(), "ConnectionsRefused 5 in app, ConnectionsRefused 7 in app");
  EXPECT_EQ(harm.basis, Basis::Observed);
  EXPECT_EQ(harm.port, 80);
  EXPECT_EQ(harm.callers, (std::vector<Caller>{{"10.0.0.3", 4}, {"10.0.0.1", 1}}));
  EXPECT_EQ(harm.detail, "5 on port 80; the last came 2.4s after the deletion.");
  EXPECT_EQ(
      harm.fix,
      "Keep serving until traffic stops: add a preStop sleep of at least 4s, then finish open requests.");
}

TEST(ConnectionHarms, OneStopMeasuresABalancerThatIsAMinuteLate) {
  const auto status = statusWith({.number = 80, .dropped = 600, .activity = arrivals(600, 1100, 59'900)});
  EXPECT_EQ(status.harms.at(0).code, HarmCode::ConnectionsDropped);
  EXPECT_EQ(status.harms.at(0).remedy.value().seconds, 61);
  EXPECT_FALSE(status.traffic.value().atLeast);
  EXPECT_TRUE(status.notWatched.empty());
}

TEST(ConnectionHarms, DatagramsAreCountedAndADeclaredPortWithoutASocketIsNotWatched) {
  Scene declared;
  declared.pod.ports = {{53, "dns", true}};
  const auto status =
      statusWith({.number = 53, .protocol = Protocol::Udp, .dropped = 6, .activity = arrivals(6, 100, 1200)},
                 stopping(declared));
  EXPECT_EQ(status.harms.at(0).code, HarmCode::DatagramsDropped);
  EXPECT_TRUE(status.notWatched.empty());
  EXPECT_EQ(statusWith({.number = 53}, stopping(declared)).notWatched.at(0).what, Unwatched::Datagrams);
}

TEST(ConnectionHarms, ANodeThatCannotSeeLateClientsGivesOnlyALowerBound) {
  Scene scene = stopping();
  scene.counted(890).ports = {{.number = 80, .refused = 2, .activity = arrivals(2, 100, 880)}};
  const PodTeardown::Status status = scene.record().status;
  EXPECT_EQ(status.harms.at(0).facts.reason, Reason::StillArriving);
  EXPECT_EQ(status.harms.at(0).remedy.value().seconds, 5);
  EXPECT_TRUE(status.traffic.value().atLeast);
  EXPECT_EQ(status.notWatched.at(0).what, Unwatched::LateClients);
}

TEST(Sleep, ComesFromAnOldConnectionOnlyIfItsRequestsEndedByThemselves) {
  const auto sleepFor = [](int64_t lastRequestMs) {
    return statusWith({.number = 80, .closedAt = at(8030), .activity = {.lastRequestAt = at(lastRequestMs)}},
                      sleeping(8))
        .traffic.value()
        .sleepSeconds;
  };
  EXPECT_EQ(sleepFor(2400), 4);
  EXPECT_EQ(sleepFor(8020), std::nullopt);
  EXPECT_EQ(sleepFor(-100), std::nullopt);
}

TEST(Sleep, IsNotLengthenedForClientsThatNoSleepWouldHelp) {
  const auto remedyFor = [](const PortTraffic& port, const Scene& scene) {
    return statusWith(port, scene).harms.at(0).remedy.value().kind;
  };
  const Activity pinned{.lastRequestAt = at(8020)};
  EXPECT_EQ(remedyFor({.number = 80, .closedAt = at(8030), .reset = 1, .activity = pinned}, sleeping(8)),
            RemedyKind::FinishRequests);
  EXPECT_EQ(remedyFor({.number = 80, .closedAt = at(8030), .crossed = 1, .activity = pinned}, sleeping(8)),
            RemedyKind::EndKeepAlive);
  const PortTraffic reconnecting{
      .number = 80, .closedAt = at(30'026), .refused = 9, .activity = arrivals(9, 30'030, 32'000)};
  EXPECT_EQ(remedyFor(reconnecting, deafScene()), RemedyKind::ExitInTime);
  EXPECT_FALSE(statusWith(reconnecting, deafScene()).traffic.value().sleepSeconds);
}

TEST(Monitors, AreKnownByTheirPortOrTheirBeatAndSetNoSleep) {
  const auto isMonitor = [](const Activity& activity, const Scene& scene = Scene()) {
    const auto status =
        statusWith({.number = 80, .dropped = static_cast<uint32_t>(activity.arrivals), .activity = activity},
                   stopping(scene));
    EXPECT_EQ(status.harms.at(0).warns(), status.traffic.value().sleepSeconds.has_value());
    EXPECT_EQ(status.harms.at(0).warns(), status.traffic.value().served);
    return !status.harms.at(0).warns();
  };
  EXPECT_TRUE(isMonitor(arrivals(10, 1000, 19'000, /*failing=*/true)));
  EXPECT_TRUE(isMonitor(arrivals(3, 1000, 21'000)));
  // These clients are as slow, but end with their balancer, or they go on but are faster.
  EXPECT_FALSE(isMonitor(arrivals(4, 1000, 4000)));
  EXPECT_FALSE(isMonitor(arrivals(40, 1000, 20'000, /*failing=*/true)));
  EXPECT_FALSE(isMonitor(arrivals(1, 1000, 1000)));

  Scene named;
  named.pod.ports = {{80, "http-metrics"}};
  EXPECT_TRUE(isMonitor(arrivals(40, 1000, 4000), named));
  Scene scraped;
  scraped.pod.annotations = Labels(StringMap{{kScrapePortAnnotation, "80"}});
  EXPECT_TRUE(isMonitor(arrivals(1, 1000, 1000), scraped));
  EXPECT_FALSE(isMonitor(arrivals(40, 1000, 4000), scraped));
}

TEST(Monitors, HideNoClientOfTheSamePort) {
  Scene scene = stopping();
  Traffic& traffic =
      lastRead(scene, {.number = 80, .dropped = 10, .activity = arrivals(10, 1000, 19'000, true)});
  traffic.callers.push_back(
      {.address = "10.0.0.2", .port = 80, .dropped = 20, .activity = arrivals(20, 1100, 2400)});
  traffic.ports[0].activity.arrivals = traffic.ports[0].dropped = 30;
  const PodTeardown::Status status = scene.record().status;
  EXPECT_EQ(scene.harms(), "ConnectionsDropped 20 in app, ConnectionsDropped 10 in app");
  EXPECT_EQ(status.harms.at(0).remedy.value().seconds, 4);
  EXPECT_FALSE(status.harms.at(1).warns());
  EXPECT_FALSE(status.awaitsClients());
}

TEST(UnclearRequests, AreNeitherAHarmNorClean) {
  const auto outcomeOf = [](const PortTraffic& port) {
    Scene probed;
    probed.pod.probes = {{.port = 80}, {.port = 9090, .grpc = true}};
    Scene scene = stopping(probed);
    lastRead(scene, port);
    return scene.harms() + notWatchedIn(scene);
  };
  EXPECT_EQ(outcomeOf({.number = 80, .cut = 3}), "RequestsCut 3 in app");
  EXPECT_EQ(outcomeOf({.number = 6379, .cut = 3}), "Requests");
  EXPECT_EQ(outcomeOf({.number = 80, .unclear = 1}), "Requests");
  EXPECT_EQ(outcomeOf({.number = 80, .recent = 1}), "");
  EXPECT_EQ(outcomeOf({.number = 5432, .recent = 1}), "Requests");
  EXPECT_EQ(outcomeOf({.number = 9090, .recent = 1}), "Requests");
}

class GonePod : public ::testing::Test {
 protected:
  void SetUp() override {
    Scene scene = stopping();
    Traffic& traffic = *std::get<Occupancy>(scene.observations.emplace_back(
                                                Occupancy{at(1695), "uid", false, false, Traffic()}))
                            .traffic;
    traffic = counts_;
    for (const Observation& observation : scene.observations) tracker_.observe(observation);
    ASSERT_TRUE(tracker_.review("uid", at(1700)).closed);
  }

  // Returns the harms of the correction, and "..." if it awaits more.
  std::string correctionAt(int64_t millis, uint32_t dropped, bool failing) {
    counts_.ports[0].dropped = dropped;
    if (dropped > 0) counts_.ports[0].activity = arrivals(dropped, 2000, 2000 + dropped, failing);
    tracker_.observe(Occupancy{at(millis), "uid", false, false, counts_});
    const diagnosis::Review review = tracker_.review("uid", at(millis));
    if (!review.record) return "none";
    const PodTeardown::Status& status = review.record->status;
    EXPECT_EQ(status.durationMs, 1700);
    return fmt::format("{}{}{}", status.harms.at(0).count, status.awaitsClients() ? "..." : "",
                       status.traffic.value().atLeast ? "+" : "");
  }

  diagnosis::Tracker tracker_{{}};
  Traffic counts_{.since = at(0),
                  .seesRefusals = true,
                  .seesConntrack = true,
                  .watched = true,
                  .ports = {{.number = 80}}};
};

TEST_F(GonePod, CostsNoWriteIfNobodyCalls) {
  EXPECT_EQ(correctionAt(10'000, 0, false), "none");
  EXPECT_TRUE(tracker_.gone().contains("uid"));
  EXPECT_EQ(correctionAt(17'000, 0, false), "none");
  EXPECT_TRUE(tracker_.gone().empty());
}

TEST_F(GonePod, IsWrittenAtItsFirstLateClientAndAfterItsLast) {
  EXPECT_EQ(correctionAt(3000, 5, true), "5...+");
  EXPECT_EQ(correctionAt(60'000, 500, true), "none");
  EXPECT_EQ(correctionAt(65'000, 510, false), "510");
  EXPECT_TRUE(tracker_.gone().empty());
}

TEST_F(GonePod, KeepsALowerBoundIfItsClientsOutlastTheWatch) {
  EXPECT_EQ(correctionAt(3000, 5, true), "5...+");
  EXPECT_EQ(correctionAt(122'000, 900, true), "900+");
  EXPECT_TRUE(tracker_.gone().empty());
}

}  // namespace
}  // namespace ebb::testing
