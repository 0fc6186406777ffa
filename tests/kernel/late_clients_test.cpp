// Tests the count of packets that reach no socket. The cluster tests cover what only conntrack shows.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>

#include "kernel/pod_network.h"

namespace ebb::testing {
namespace {

class LateClients : public PodNetwork {
 protected:
  // The pod serves TCP and UDP on kPort, has a client's UDP socket too, and closes all that at its stop.
  void stopServer() {
    startPod([&] {
      std::array sockets{listenOn("::", kPort), listenOn("::", kPort, IPPROTO_UDP),
                         listenOn("::", 0, IPPROTO_UDP)};
      pauseHere();
      sockets = {};
      pauseHere();
    });
    announce();
    stop();
  }

  // The node keeps a route and a neighbour for the address, but the link has no other end.
  void removeNetwork() {
    ::kill(main_, SIGKILL);
    reap(main_);
    shell(
        "ip link delete node0; ip link add node0 type veth peer name gone0; ip link set node0 up; "
        "ip address add 10.99.0.1/24 dev node0; ip address add fd99::1/64 dev node0 nodad; "
        "for address in 10.99.0.2 fd99::2; do ip neighbour replace $address lladdr 02:00:00:00:00:01 dev "
        "node0; done");
  }

  static Fd connectFrom(int port) {
    return socketAt("10.99.0.1", port, [](int socket, const sockaddr* own, socklen_t size) {
      const sockaddr_in pod{AF_INET, htons(kPort), {::inet_addr("10.99.0.2")}};
      ::fcntl(socket, F_SETFL, O_NONBLOCK);
      EXPECT_EQ(::bind(socket, own, size), 0);
      std::ignore = ::connect(socket, reinterpret_cast<const sockaddr*>(&pod), sizeof(pod));
      return 0;
    });
  }

  static bool hasRepeatedSyn(const Fd& client) {
    tcp_info info{};
    socklen_t size = sizeof(info);
    return ::getsockopt(client.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_retransmits > 0;
  }

  static Fd datagramTo(const char* address, int port) {
    Fd socket = socketAt(address, port, ::connect, IPPROTO_UDP);
    sendText(socket, "query");
    return socket;
  }
};

TEST_F(LateClients, AreCountedOnceHoweverOftenTheyRepeatTheirSyn) {
  stopServer();
  removeNetwork();
  std::vector<Fd> clients;
  for (int i = 0; i < 5; ++i) {
    for (const char* address : {"10.99.0.2", "fd99::2"}) clients.push_back(startToConnect(address, kPort));
  }
  clients.push_back(startToConnect("10.99.0.2", kPort + 1));
  clients.push_back(asKubelet([] { return startToConnect("10.99.0.2", kPort); }));
  EXPECT_TRUE(eventually([&] { return hasRepeatedSyn(clients.back()); }));
  EXPECT_EQ(portNumbered().dropped, 10);
  EXPECT_EQ(traffic().callers.size(), 2);
  EXPECT_TRUE(traffic().watched);
}

TEST_F(LateClients, AreCountedAgainIfTheyUseTheirPortAgain) {
  stopServer();
  removeNetwork();
  for (uint64_t calls = 1; calls <= 3; ++calls) {
    const Fd client = connectFrom(20'000);
    ASSERT_TRUE(eventually([&] { return hasRepeatedSyn(client); }));
    EXPECT_EQ(portNumbered().dropped, calls);
  }
}

constexpr const char* kMisdirect = "ip neighbour replace 10.99.0.2 lladdr 02:00:00:00:00:01 dev node0";

TEST_F(LateClients, AreOnlyRefusedIfTheirFirstSynWasDropped) {
  stopServer();
  shell(kMisdirect);
  const Fd client = startToConnect("10.99.0.2", kPort);
  ASSERT_TRUE(eventually([&] { return portNumbered().dropped == 1; }));
  shell("ip neighbour delete 10.99.0.2 dev node0");
  ASSERT_TRUE(eventually([&] { return portNumbered().refused == 1; }));
  EXPECT_TRUE(eventually([&] { return portNumbered().dropped == 0; }));
}

TEST_F(LateClients, StayDroppedIfALaterCallFromTheirPortIsRefused) {
  stopServer();
  shell(kMisdirect);
  Fd client = connectFrom(20'000);
  ASSERT_TRUE(eventually([&] { return portNumbered().dropped == 1; }));
  client = {};
  shell("ip neighbour delete 10.99.0.2 dev node0");
  client = connectFrom(20'000);
  ASSERT_TRUE(eventually([&] { return portNumbered().refused == 1; }));
  EXPECT_EQ(portNumbered().dropped, 1);
}

// A second SYN from the same port and CPU stands for the copy that a bridge floods to another pod.
TEST_F(LateClients, AreOnlyRefusedIfACopyOfTheirSynIsDroppedNext) {
  stopServer();
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(static_cast<size_t>(::sched_getcpu()), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof(one), &one), 0);
    const Fd refused = connectFrom(20'000);
    pollfd answer{refused.get(), POLLOUT, 0};
    ASSERT_EQ(::poll(&answer, 1, 30'000), 1);
    shell(kMisdirect);
    const std::array late{connectFrom(20'000), connectFrom(20'001)};
    ASSERT_TRUE(eventually([&] { return portNumbered().dropped > 0; }));
    EXPECT_EQ(std::pair(portNumbered().refused, portNumbered().dropped), std::pair(1U, 1U));
  }).join();
}

TEST_F(LateClients, AreNoLongerCountedOnceAnotherPodHasTheAddress) {
  stopServer();
  removeNetwork();
  const Fd late = startToConnect("10.99.0.2", kPort);
  EXPECT_TRUE(eventually([&] { return portNumbered().dropped == 1; }));
  tracer->traffic().noteAddresses({.meta = {.uid = "next"}, .addresses = {"10.99.0.2"}});
  const Fd ofNext = startToConnect("10.99.0.2", kPort);
  EXPECT_EQ(portNumbered().dropped, 1);
  EXPECT_FALSE(traffic().watched);
}

TEST_F(LateClients, SendDatagramsToAPortThatThePodServed) {
  stopServer();
  const auto dropped = [&] { return portNumbered(kPort, Protocol::Udp).dropped; };
  std::vector<Fd> clients;
  for (const char* address : {"10.99.0.2", "fd99::2"}) clients.push_back(datagramTo(address, kPort));
  clients.push_back(datagramTo("10.99.0.2", kPort + 1));
  EXPECT_TRUE(eventually([&] { return dropped() == 2; }));
  removeNetwork();
  // The first call only collects the error that the last datagram caused.
  for (int i = 0; i < 2; ++i) sendText(clients.front(), "again");
  clients.push_back(datagramTo("10.99.0.2", kPort));
  EXPECT_TRUE(eventually([&] { return dropped() > 2; }));
  EXPECT_EQ(dropped(), 3);
  EXPECT_EQ(traffic().ports.size(), 2);
}

TEST_F(LateClients, LeaveNothingInTheMaps) {
  stopServer();
  EXPECT_FALSE(connectTo("10.99.0.2", kPort));
  removeNetwork();
  const Fd late = startToConnect("10.99.0.2", kPort);
  const tracer::TrafficMaps maps = tracer->programs().trafficMaps();
  const auto entries = [&] {
    const auto any = [](const auto& /*key*/, const auto& /*value*/) { return true; };
    return maps.flows.select(any).size() + maps.callers.select(any).size() +
           maps.addresses.select(any).size();
  };
  EXPECT_TRUE(eventually([&] { return entries() == 4; }));
  tracer->traffic().forget([](const std::string& /*podUid*/, BootTime /*since*/) { return false; });
  EXPECT_EQ(entries(), 0);
  EXPECT_FALSE(tracer->programs().anyPodStops());
}

}  // namespace
}  // namespace ebb::testing
