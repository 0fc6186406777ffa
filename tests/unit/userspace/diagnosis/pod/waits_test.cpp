// Tests the evidence that looks like a wait and is none, or that fits two. tests/cluster/test_waits.py has
// the plain cases, on real programs.
#include "diagnosis/pod/waits.h"

#include <gtest/gtest.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

Thread loopWith(std::vector<Sockets> sockets, bool timed = false) {
  return {.process = {100, "node"},
          .tid = 100,
          .state = ThreadState::Sleeping,
          .call = {CallKind::Poll, timed},
          .resources = ProcessResources{.sockets = std::move(sockets)}};
}

Thread helperChild(int64_t createdMs) {
  return {.process = {101, "helper"}, .parent = {100, "node"}, .tid = 101, .createdAt = at(createdMs)};
}

diagnosis::WaitQuery liveQuery() {
  return {.pid = 100, .since = at(0), .signalled = std::set<uint32_t>(), .open = true};
}

std::string waitIn(const std::vector<Thread>& threads, const diagnosis::WaitQuery& query = liveQuery()) {
  const std::vector<Inspection> two{{.at = at(1000), .threads = threads},
                                    {.at = at(2000), .threads = threads}};
  const auto wait = diagnosis::mainWait(two, query);
  return wait ? nameOf(wait->kind) : "none";
}

const Sockets kListener{SocketKind::Listening, 1, 8080};
const Sockets kClients{SocketKind::Inbound, 3, 8080};
const Sockets kQuery{SocketKind::Unanswered, 1, 5432, "10.0.0.9"};

TEST(Waits, EvidenceOfTwoKindsNamesNeither) {
  EXPECT_EQ(waitIn({loopWith({kClients})}), "Connections");
  EXPECT_EQ(waitIn({loopWith({kQuery})}), "Peer");
  EXPECT_EQ(waitIn({loopWith({}), helperChild(-9000)}), "Child");
  EXPECT_EQ(waitIn({loopWith({kClients, kQuery})}), "none");
  EXPECT_EQ(waitIn({loopWith({kClients}), helperChild(-9000)}), "none");
  EXPECT_EQ(waitIn({loopWith({}, /*timed=*/true), helperChild(-9000)}), "none");
}

TEST(Waits, AServerThatStillListensIsNotJudgedByItsClientsOrTimers) {
  EXPECT_EQ(waitIn({loopWith({kListener, kClients}, /*timed=*/true)}), "none");
  EXPECT_EQ(waitIn({loopWith({kListener}, /*timed=*/true)}), "none");
  diagnosis::WaitQuery ended = liveQuery();
  ended.endedByItself = true;
  EXPECT_EQ(waitIn({loopWith({kListener}, /*timed=*/true)}, ended), "Timer");
  const Sockets metrics{SocketKind::Listening, 1, 9090};
  EXPECT_EQ(waitIn({loopWith({metrics, {SocketKind::Inbound, 1, 9090}, kClients})}), "Connections");
}

TEST(Waits, AChildIsNotSaidToHaveMissedASignalIfEventsWereLost) {
  diagnosis::WaitQuery unsure = liveQuery();
  unsure.signalled.reset();
  EXPECT_EQ(waitIn({loopWith({}), helperChild(10)}, unsure), "none");
}

TEST(Waits, TheLongestWaitIsKeptHoweverManyInspectionsFollow) {
  Scene scene;
  scene.pod.graceSeconds = 600;
  scene.deleted();
  scene.signal(25, Fate::Handled);
  for (int64_t millis = 1000; millis < 100'000; millis += 1000) {
    const Thread thread = loopWith({millis < 60'000 ? kQuery : kClients});
    scene.observations.emplace_back(Inspection{.at = at(millis), .podUid = "uid", .threads = {thread}});
  }
  scene.exits(100'000);
  scene.windsDown(100'000);
  EXPECT_EQ(scene.record().status.causes.at(0).waitingOn.value().detail,
            "node (pid 100) waited for an answer from 10.0.0.9:5432.");
}

}  // namespace
}  // namespace ebb::testing
