// Tests the harms to calls between a pod's containers.
#include <gtest/gtest.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

// The container `other` gets its signal at 26 ms and exits at 40 ms. `app` goes on until 900 ms.
Scene stoppedFirst(const PortTraffic& port, const std::string& other = "proxy") {
  Scene scene;
  scene.addContainer(other);
  scene.signal(26, Fate::Handled, SIGTERM, other);
  scene.exits(40, 0, other);
  scene.counted(800).ports = {port};
  return stopping(scene);
}

// `app` exits at once. The container `front` serves port 8000, and sleeps for 5 s unless it is a native
// sidecar.
Scene behind(const std::string& front, bool native, const PortTraffic& port, const Activity& clients) {
  Scene scene;
  Container& added = scene.addContainer(front);
  added.sidecar = native;
  if (!native) added.preStop = {HookKind::Sleep, 5};
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(100);
  scene.signal(5025, Fate::Handled, SIGTERM, front);
  scene.exits(5040, 0, front);
  scene.counted(5050).ports = {
      port, {.number = 8000, .closedAt = at(5030), .closedBy = front, .activity = clients}};
  scene.windsDown(5040);
  return scene;
}

PortTraffic refusedCalls(const std::string& caller, uint32_t probes = 0) {
  return {.number = 8080,
          .closedAt = at(30),
          .closedBy = "app",
          .caller = caller,
          .refusedWithin = 24 + probes,
          .lastFailureWithinAt = at(2400),
          .arrivalsSinceClose = 24,
          .probesSinceClose = probes};
}

TEST(CallHarms, ACutRequestBelongsToTheContainerThatListened) {
  const Scene scene = stoppedFirst({.number = 15001, .closedAt = at(30), .closedBy = "proxy", .cut = 3});
  EXPECT_EQ(scene.harms(), "RequestsCut 3 in proxy");
  EXPECT_EQ(onlyHarmOf(scene).basis, Basis::Inferred);
  EXPECT_EQ(onlyHarmOf(scene).detail, "3 connections on port 15001 were closed with a request unanswered.");
}

TEST(CallHarms, ASidecarThatStoppedFirst) {
  PortTraffic port{.number = 15001,
                   .closedAt = at(30),
                   .closedBy = "proxy",
                   .caller = "app",
                   .refusedWithin = 4,
                   .lastFailureWithinAt = at(700)};
  EXPECT_EQ(stoppedFirst(port).harms(), "SidecarStoppedFirst 4 in proxy");
  EXPECT_EQ(onlyHarmOf(stoppedFirst(port)).basis, Basis::Observed);
  EXPECT_EQ(onlyHarmOf(stoppedFirst(port)).detail,
            "Container proxy had closed port 15001, so 4 calls of container app failed.");
  port.caller = "proxy";
  EXPECT_EQ(stoppedFirst(port).harms(), "");
  port.caller = "";
  EXPECT_EQ(onlyHarmOf(stoppedFirst(port)).basis, Basis::Inferred);
  // The two signals came in this order by chance, and the caller's shutdown made no call.
  port.closedAt = at(10);
  port.lastFailureWithinAt = at(20);
  EXPECT_EQ(stoppedFirst(port).harms(), "");
}

TEST(CallHarms, AProxysFailedCallIsItsClientsRequestAndNeedsASleep) {
  for (const auto& [front, native] : {std::pair("mesh", true), {"envoy", false}, {"unknown", false}}) {
    const Scene scene = behind(front, native, refusedCalls(front, 3), arrivals(24, 100, 2400));
    EXPECT_EQ(scene.harms(), "ConnectionsRefused 24 in app") << front;
    EXPECT_EQ(onlyHarmOf(scene).fix,
              "Keep serving until traffic stops: add a preStop sleep of at least 4s to the container app, "
              "then finish "
              "open requests.");
  }
}

TEST(CallHarms, ARelayedProbeIsNoClient) {
  for (const bool native : {true, false})
    EXPECT_EQ(behind("proxy", native, refusedCalls("proxy", 3), {}).harms(), "");
}

TEST(CallHarms, TheSleepNamesEveryContainerThatServes) {
  Scene scene;
  for (const char* name : {"nginx", "metrics"}) {
    scene.addContainer(name);
    scene.signal(26, Fate::Handled, SIGTERM, name);
    scene.exits(40, 0, name);
  }
  scene.counted(800).ports = {
      {.number = 80, .closedAt = at(30), .closedBy = "nginx", .refused = 4, .activity = arrivals(4, 50, 400)},
      {.protocol = Protocol::Unix, .closedBy = "app"},
      {.number = 9113, .closedAt = at(30), .closedBy = "metrics"}};
  EXPECT_EQ(onlyHarmOf(stopping(scene)).remedy.value().containers,
            (std::vector<std::string>{"app", "nginx"}));
}

TEST(CallHarms, OnAUnixSocketAreInferredOnlyBehindAKnownProxy) {
  const PortTraffic socket{.protocol = Protocol::Unix,
                           .closedAt = at(100),
                           .closedBy = "app",
                           .cutWithin = 2,
                           .arrivalsSinceClose = 20};
  EXPECT_EQ(behind("nginx", false, socket, arrivals(24, 10, 2400)).harms(),
            "ConnectionsRefused 20 in app, RequestsCut 2 in app");
  EXPECT_EQ(notWatchedIn(behind("nginx", false, socket, {})), "");
  const Scene unknown = behind("other", false, socket, arrivals(24, 10, 2400));
  EXPECT_EQ(unknown.harms() + notWatchedIn(unknown), "LocalCalls");
}

}  // namespace
}  // namespace ebb::testing
