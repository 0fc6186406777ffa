// Tests how a connection is judged when its server closes it.
#include <sys/un.h>

#include "kernel/pod_network.h"

namespace ebb::testing {
namespace {

using Requests = PodNetwork;

const std::string kRequest(100, 'q');

TEST_F(Requests, ThatFollowTheLastAnswerAtOnceAreCut) {
  constexpr int kCount = 20;
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    std::vector<Fd> held;
    for (int i = 0; i < kCount; ++i) {
      const Fd& client = held.emplace_back(acceptFrom(listener));
      sendText(client, receiveText(client));
      if (i % 2 == 0) receiveText(client);
    }
    pauseHere();
    held.clear();
    pauseHere();
  });
  goOn();
  std::vector<Fd> clients;
  for (int i = 0; i < kCount; ++i) {
    const Fd& server = clients.emplace_back(connectTo("10.99.0.2", kPort));
    sendText(server, kRequest);
    receiveText(server);
    if (i % 2 == 0) sendText(server, kRequest);
  }
  awaitPause();
  stop();
  EXPECT_EQ(counts(), fmt::format("0 0 {}", kCount / 2));
}

TEST_F(Requests, AreCutByAnExitBeforeAnySignalButNotByAnOrdinaryClose) {
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    receiveText(acceptFrom(listener));
    const Fd held = acceptFrom(listener);
    receiveText(held);
    pauseHere();
    ::_exit(0);
  });
  announce();
  std::vector<Fd> clients;
  for (int i = 0; i < 2; ++i) sendText(clients.emplace_back(connectTo("10.99.0.2", kPort)), kRequest);
  resume();
  EXPECT_EQ(counts(), "0 0 0");
  exit();
  EXPECT_EQ(counts(), "0 0 1");
}

TEST_F(Requests, AreUnclearAfterAControlMessageAndCutInTheMiddleOfAStream) {
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    const Fd multiplexed = acceptFrom(listener);
    const Fd stream = acceptFrom(listener);
    sendText(multiplexed, receiveText(multiplexed));
    receiveText(multiplexed);
    receiveText(stream);
    for (int i = 0; i < 7; ++i) {
      deliverText(stream, "part");
      std::this_thread::sleep_for(100ms);
    }
    pauseHere();
    ::_exit(0);
  });
  announce();
  const Fd multiplexed = connectTo("10.99.0.2", kPort);
  const Fd stream = connectTo("10.99.0.2", kPort);
  for (const Fd* each : {&multiplexed, &stream}) sendText(*each, kRequest);
  goOn();
  receiveText(multiplexed);
  sendText(multiplexed, "window update");
  awaitPause();
  exit();
  EXPECT_EQ(std::pair(portNumbered().unclear, portNumbered().cut), std::pair(1U, 1U));
}

// The first of the server's two messages stands for a TLS session ticket.
TEST_F(Requests, LackTheirAnswerIfEveryFinishedOneGotMore) {
  constexpr int kFinished = 3;
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    std::vector<Fd> held;
    for (int i = 0; i < kFinished + 2; ++i) {
      const Fd& client = held.emplace_back(acceptFrom(listener));
      deliverText(client, receiveText(client));
      if (i <= kFinished) deliverText(client, ".");
      if (i < kFinished) receiveText(client);
    }
    pauseHere();
    ::_exit(0);
  });
  announce();
  goOn();
  std::vector<Fd> clients;
  for (int i = 0; i < kFinished + 2; ++i) {
    Fd server = connectTo("10.99.0.2", kPort);
    sendText(server, kRequest);
    while (!receiveText(server).ends_with('.') && i <= kFinished) {
    }
    if (i >= kFinished) clients.push_back(std::move(server));
  }
  awaitPause();
  exit();
  EXPECT_EQ(counts(), "0 0 1");
}

TEST_F(Requests, ThatCrossTheCloseOfAnIdleConnectionAreCountedButAGoodbyeIsNot) {
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    std::vector<Fd> held;
    for (int i = 0; i < 3; ++i) {
      const Fd& client = held.emplace_back(acceptFrom(listener));
      sendText(client, receiveText(client));
    }
    pauseHere();
    held.clear();
    pauseHere();
  });
  std::vector<Fd> clients;
  for (int i = 0; i < 3; ++i) sendText(clients.emplace_back(connectTo("10.99.0.2", kPort)), kRequest);
  resume();
  announce();
  stop();
  sendText(clients[0], "close notify");
  sendText(clients[1], kRequest);
  EXPECT_TRUE(eventually([&] { return portNumbered().crossed > 0; }));
  EXPECT_EQ(portNumbered().crossed, 1);
  EXPECT_EQ(counts(), "0 0 0");
}

TEST_F(Requests, BetweenContainersAreCountedApart) {
  startPod([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    const Fd idle = connectTo("127.0.0.1", kPort);
    Fd idleEnd = acceptFrom(listener);
    const Fd waiting = connectTo("10.99.0.2", kPort);
    Fd waitingEnd = acceptFrom(listener);
    sendText(waiting, kRequest);
    receiveText(waitingEnd);
    pauseHere();
    for (Fd* each : {&listener, &idleEnd, &waitingEnd}) *each = {};
    receiveText(idle);
    sendText(idle, kRequest);
    std::ignore = connectTo("127.0.0.1", kPort);
    pauseHere();
  });
  stop();
  EXPECT_TRUE(eventually([&] { return portNumbered().resetWithin > 0; }));
  const PortTraffic port = portNumbered();
  EXPECT_EQ(std::tuple(port.refusedWithin, port.resetWithin, port.cutWithin), std::tuple(1U, 1U, 1U));
  EXPECT_EQ(counts(), "0 0 0");
}

TEST_F(Requests, OnAUnixSocketAreCutIfTheirWorkerIsKilled) {
  const sockaddr_un address{AF_UNIX, "/run/lab/worker.sock"};
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  startPod([&] {
    const Fd listener(::socket(AF_UNIX, SOCK_STREAM, 0));
    std::ignore = ::bind(listener.get(), generic, sizeof(address));
    ::listen(listener.get(), 1);
    pauseHere();
    const Fd call = acceptFrom(listener);
    pauseHere();
  });
  const Fd caller(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(::connect(caller.get(), generic, sizeof(address)), 0);
  ::unlink(address.sun_path);
  stop();
  EXPECT_FALSE(portNumbered(0, Protocol::Unix).closedAt);
  ::kill(main_, SIGKILL);
  reap(main_);
  EXPECT_TRUE(portNumbered(0, Protocol::Unix).closedAt);
  EXPECT_EQ(portNumbered(0, Protocol::Unix).cutWithin, 1);
}

}  // namespace
}  // namespace ebb::testing
