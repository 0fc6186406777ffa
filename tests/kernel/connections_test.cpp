#include "kernel/pod_network.h"

namespace ebb::testing {
namespace {

using Connections = PodNetwork;

TEST_F(Connections, AreCountedExactlyOnEveryKindOfListener) {
  startPod([&] {
    Fd listener = listenOn("::", kPort);
    pauseHere();
    std::vector<Fd> held;
    for (int i = 0; i < 8; ++i) {
      const Fd& client = held.emplace_back(acceptFrom(listener));
      if (i % 4 != 0) receiveText(client);  // the first of each family keeps its request unread
      if (i % 4 >= 2) sendText(client, "ok");
    }
    pauseHere();
    listener = {};
    held.clear();
    pauseHere();
  });
  std::vector<Fd> clients;
  for (const char* address : {"10.99.0.2", "fd99::2"}) {
    for (int i = 0; i < 4; ++i) sendText(clients.emplace_back(connectTo(address, kPort)), "request");
  }
  resume();
  for (const char* address : {"10.99.0.2", "fd99::2"}) clients.push_back(connectTo(address, kPort));
  EXPECT_FALSE(tracer->occupancy(kUid).traffic);
  stop();
  EXPECT_EQ(counts(), "0 4 2");

  const uint64_t eventsBefore = tracer->programs().stats().events;
  for (int i = 0; i < 50; ++i) {
    for (const char* address : {"10.99.0.2", "fd99::2"}) EXPECT_FALSE(connectTo(address, kPort));
  }
  EXPECT_FALSE(connectTo("10.99.0.2", kPort + 1));
  EXPECT_EQ(counts(), "100 4 2");
  EXPECT_EQ(tracer->programs().stats().events, eventsBefore);
  std::vector<std::string> callers;
  for (const CallerTraffic& caller : traffic().callers)
    callers.push_back(fmt::format("{} {} {} {}", caller.address, caller.refused, caller.reset, caller.cut));
  EXPECT_THAT(callers, ::testing::ElementsAre("10.99.0.1 50 2 1", "fd99::1 50 2 1"));
}

TEST_F(Connections, AreCountedThoughThePodServedThroughTheStopOfAnother) {
  startPod([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    listener = {};
    pauseHere();
  });
  ::kill(run({workload(), "no-handler"}, "/kubepods/pod" + kStaticUid + "/" + std::string(64, 'b')), SIGTERM);
  ASSERT_TRUE(tracer->programs().anyPodStops());
  const Fd client = connectTo("10.99.0.2", kPort);
  deliverText(client, "request");
  stop();
  EXPECT_FALSE(connectTo("10.99.0.2", kPort));
  EXPECT_EQ(counts(), "1 1 0");
}

TEST_F(Connections, ThatWereOpenBeforeTheStopShowWhenTheyWereLastUsed) {
  startPod([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    Fd local = listenOn("127.0.0.1", kPort + 1);
    pauseHere();
    Fd client = acceptFrom(listener);
    sendText(client, receiveText(client));
    pauseHere();
    client = {};
    listener = {};
    local = {};
    pauseHere();
  });
  const Fd client = connectTo("10.99.0.2", kPort);
  const BootTime before = systemClock().now();
  sendText(client, "request");
  resume();
  const BootTime answered = systemClock().now();
  // The kernel keeps these times in jiffies, so the stop must come clearly later.
  constexpr Duration kJiffies = 50ms;
  std::this_thread::sleep_for(4 * kJiffies);
  stop();
  std::ignore = tracer->poll();
  const auto ports = tracer->occupancy(kUid).traffic.value().ports;
  for (const auto& moment : {ports.at(0).activity.lastRequestAt, ports.at(0).activity.lastAnswerAt})
    EXPECT_TRUE(moment > before - kJiffies && moment < answered + kJiffies);
  EXPECT_EQ(std::pair(ports.at(0).loopback, ports.at(1).loopback), std::pair(false, true));
}

TEST_F(Connections, OfTheKubeletAndThoseThatThePodOpenedAreNoHarm) {
  const Fd database = listenOn("0.0.0.0", 15'432);
  startPod([&] {
    Fd listener = listenOn("::", kPort);
    Fd query = connectTo("10.99.0.1", 15'432);
    pauseHere();
    pauseHere();
    listener = {};
    query = {};
    pauseHere();
  });
  const Fd reply = acceptFrom(database);
  sendText(reply, "unread");
  stop();
  std::vector<Fd> probes;
  for (const char* address : {"10.99.0.2", "fd99::2"}) {
    deliverText(probes.emplace_back(probe(address)), "probe");
    deliverText(probes.emplace_back(delayedProbe(address)), "probe");
  }
  resume();
  for (const char* address : {"10.99.0.2", "fd99::2"}) {
    EXPECT_FALSE(probe(address));
    EXPECT_FALSE(delayedProbe(address));
  }
  EXPECT_EQ(counts(), "0 0 0");
  for (const char* comm : {"k3s", "k3s-server", "exe"})
    EXPECT_FALSE(asKubelet([] { return connectTo("10.99.0.2", kPort); }, comm));
  EXPECT_EQ(portNumbered().activity, Activity());
}

TEST_F(Connections, OfProbesThatBeganBeforeTheStopAreNoHarm) {
  startPod([&] {
    Fd listener = listenOn("::", kPort);
    pauseHere();
    Fd slow = acceptFrom(listener);
    receiveText(slow);
    pauseHere();
    listener = {};
    slow = {};
    pauseHere();
  });
  const auto connectLingering = [](int socket, const sockaddr* to, socklen_t size) {
    const linger briefly{1, 1};
    ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &briefly, sizeof(briefly));
    return ::connect(socket, to, size);
  };
  std::vector<Fd> open;
  for (const char* address : {"10.99.0.2", "10.99.0.2", "fd99::2"})
    deliverText(open.emplace_back(asKubelet([&] { return socketAt(address, kPort, connectLingering); })),
                "probe");
  deliverText(open.emplace_back(socketAt("10.99.0.2", kPort, connectLingering)), "a client's request");
  resume();
  stop();
  EXPECT_EQ(counts(), "0 1 0");
}

TEST_F(Connections, AreNotMistakenForAProbeWhoseSocketTheyReuse) {
  startPod([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    listener = {};
    pauseHere();
  });
  stop();
  for (int i = 0; i < 50; ++i) {
    EXPECT_FALSE(probe());
    EXPECT_FALSE(connectTo("10.99.0.2", kPort));
  }
  EXPECT_EQ(counts(), "50 0 0");
}

// The kernel gives a new socket the memory of one that was closed.
TEST_F(Connections, AreNotMistakenForTheProbesOfAnEarlierStop) {
  constexpr int kCount = 60;
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    for (int i = 0; i < kCount; ++i) std::ignore = acceptFrom(listener);
    pauseHere();
    std::vector<Fd> held;
    for (int i = 0; i < kCount; ++i) receiveText(held.emplace_back(acceptFrom(listener)));
    pauseHere();
    held.clear();
    pauseHere();
  });
  ::kill(main_, SIGHUP);
  std::vector<Fd> clients(kCount);
  std::ranges::generate(clients, [] { return probe(); });
  clients.clear();
  resume();
  tracer->traffic().forget([](const std::string& /*podUid*/, BootTime /*since*/) { return false; });

  for (int i = 0; i < kCount; ++i) {
    // Sockets are freed and allocated in pairs, so a server's could always get the memory of a client's.
    if (i % 2 == 0) clients.emplace_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sendText(clients.emplace_back(connectTo("10.99.0.2", kPort)), "request");
  }
  resume();
  stop();
  EXPECT_EQ(counts(), fmt::format("0 0 {}", kCount));
}

TEST_F(Connections, AreCountedOnAnyNumberOfPortsAndOnMptcpListeners) {
  constexpr int kPorts = 40;
  startPod([&] {
    std::vector<Fd> listeners(kPorts);
    for (int i = 0; i < kPorts; ++i)
      listeners[i] = listenOn("0.0.0.0", kPort + i, i % 2 == 0 ? mptcpIfAny() : 0);
    pauseHere();
    listeners.clear();
    pauseHere();
  });
  const auto inspections = tracer::Inspector(*tracer, systemClock()).inspect({kUid}).value();
  const auto open = inspections.at(0).threads.at(0).resources.value().sockets;
  EXPECT_EQ(std::pair(open.at(0).kind, open.at(0).port), std::pair(SocketKind::Listening, uint32_t{kPort}));
  stop();
  for (int i = 0; i < kPorts; ++i) EXPECT_FALSE(connectTo("10.99.0.2", kPort + i));
  EXPECT_EQ(std::ranges::count(traffic().ports, 1, &PortTraffic::refused), kPorts);
}

TEST_F(Connections, AreThoseOfThePodsPresentSandbox) {
  const pid_t earlier = spawn(
      [&] {
        enterNewNetwork();
        pauseHere();
      },
      kPod + "/" + std::string(64, 'e'));
  awaitPause();
  std::ignore = tracer::Inspector(*tracer, systemClock()).mainProcesses();
  ::kill(earlier, SIGKILL);
  reap(earlier);
  startPod([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    listener = {};
    pauseHere();
  });
  announce();
  stop();
  EXPECT_FALSE(connectTo("10.99.0.2", kPort));
  EXPECT_EQ(counts(), "1 0 0");
}

TEST_F(Connections, OfAPodOnTheNodesNetworkAreThoseOfItsOwnPorts) {
  shell(
      "ip link add node0 type veth peer name pod0; ip address add 10.99.0.1/24 dev node0; ip link set node0 "
      "up; "
      "ip link set lo up");
  main_ = spawn([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    Fd client = acceptFrom(listener);
    receiveText(client);
    client = {};
    listener = {};
    pauseHere();
  });
  awaitPause();
  Fd other = listenOn("0.0.0.0", kPort + 1);
  const Fd client = connectTo("10.99.0.1", kPort);
  sendText(client, "request");
  announce(/*hostNetwork=*/true);
  stop();
  other = {};
  for (const int port : {kPort, kPort, kPort + 1}) EXPECT_FALSE(connectTo("10.99.0.1", port));
  EXPECT_EQ(counts(), "2 0 1");
  EXPECT_EQ(traffic().ports.size(), 1);

  // The port now belongs to the next pod.
  EXPECT_TRUE(listenOn("0.0.0.0", kPort));
  EXPECT_FALSE(connectTo("10.99.0.1", kPort));
  EXPECT_EQ(counts(), "2 0 1");
}

// Each CPU that adds an entry takes a batch of the free ones for itself.
TEST_F(Connections, LoseNoNetworkOnAnyNumberOfCpus) {
  const auto networks = tracer->programs().trafficMaps().networks;
  cpu_set_t allowed{};
  ASSERT_EQ(::sched_getaffinity(0, sizeof(allowed), &allowed), 0);
  uint32_t added = 0;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    if (CPU_ISSET(cpu, &allowed) && ::sched_setaffinity(0, sizeof(one), &one) == 0)
      networks.put({++added, 0}, {});
  }
  while (added < 512) networks.put({++added, 0}, {});
  ASSERT_EQ(::sched_setaffinity(0, sizeof(allowed), &allowed), 0);
  EXPECT_EQ(networks.select([](const auto& /*key*/, const auto& /*value*/) { return true; }).size(), added);
}

}  // namespace
}  // namespace ebb::testing
