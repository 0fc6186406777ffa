#include <gmock/gmock.h>

#include "kernel/node.h"
#include "kernel/sockets.h"

namespace ebb::testing {
namespace {

constexpr int kPort = 8080;

// Gives a pod a network of its own, which this process reaches over a veth pair.
class Connections : public Node {
 protected:
  void SetUp() override {
    Node::SetUp();
    start();
    ASSERT_EQ(::pipe2(toPod_.data(), O_CLOEXEC), 0);
    ASSERT_EQ(::pipe2(fromPod_.data(), O_CLOEXEC), 0);
  }

  void TearDown() override {
    shell("ip link delete node0 2>/dev/null; true");
    Node::TearDown();
    for (const int end : {toPod_[0], toPod_[1], fromPod_[0], fromPod_[1]}) ::close(end);
  }

  // The shell of the emulated machines has an `ip` of its own, which cannot make a veth pair.
  static void shell(const std::string& script) {
    FILE* child = ::popen((R"(ip() { /usr/sbin/ip "$@"; }; )" + script).c_str(), "r");
    EXPECT_EQ(::pclose(child), 0) << script;
  }

  // Returns once `body` has reached its first `pauseHere`. It runs in a container that ignores SIGTERM.
  void startPod(const auto& body) {
    main_ = spawn([&] {
      enterNewNetwork();
      pauseHere();
      shell(
          "ip address add 10.99.0.2/24 dev pod0; ip address add fd99::2/64 dev pod0 nodad; ip link set pod0 "
          "up");
      body();
      ::pause();
    });
    awaitPause();
    shell(
        fmt::format("ip link add node0 type veth peer name pod0 netns {}; ip address add 10.99.0.1/24 dev "
                    "node0; ip address add fd99::1/64 dev node0 nodad; ip link set node0 up",
                    main_));
    resume();
  }

  // The pod calls this, and goes on when the test calls `resume`.
  void pauseHere() {
    char byte = 0;
    if (::write(fromPod_[1], &byte, 1) != 1 || ::read(toPod_[0], &byte, 1) != 1) ::_exit(1);
  }

  void awaitPause() {
    char byte = 0;
    EXPECT_EQ(::read(fromPod_[0], &byte, 1), 1);
  }

  void resume() {
    EXPECT_EQ(::write(toPod_[1], "", 1), 1);
    awaitPause();
  }

  void stop() {
    ::kill(main_, SIGTERM);
    resume();
  }

  static auto asKubelet(const auto& call) {
    const std::string name = readFile("/proc/self/comm").value();
    std::ofstream("/proc/self/comm") << "kubelet";
    auto result = call();
    std::ofstream("/proc/self/comm") << trimmed(name);
    return result;
  }

  static Fd probe(const char* address = "10.99.0.2") {
    return asKubelet([&] { return connectTo(address, kPort); });
  }

  // A busy kernel leaves packets to ksoftirqd. This probe also arrives outside the kubelet's context: its
  // first SYN goes to a wrong link address, and a timer sends the second.
  static Fd delayedProbe(const char* address) {
    shell(fmt::format("ip neighbour replace {} lladdr 02:00:00:00:00:01 dev node0", address));
    return socketAt(address, kPort, [&](int socket, const sockaddr* to, socklen_t size) {
      ::fcntl(socket, F_SETFL, O_NONBLOCK);
      asKubelet([&] { return ::connect(socket, to, size); });
      shell(fmt::format("ip neighbour delete {} dev node0", address));
      // A second call waits for the result of the first.
      ::fcntl(socket, F_SETFL, 0);
      return ::connect(socket, to, size);
    });
  }

  // Returns "refused reset cut" for the server's port.
  std::string counts() {
    std::ignore = tracer->poll();
    const Traffic traffic = tracer->occupancy(kUid).traffic.value();
    const PortTraffic& port = traffic.ports.at(0);
    return fmt::format("{} {} {}", port.refused, port.reset, port.cut);
  }

  pid_t main_ = 0;

 private:
  std::array<int, 2> toPod_{};
  std::array<int, 2> fromPod_{};
};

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
  EXPECT_EQ(counts(), tracer->programs().tracesRefusals() ? "100 4 2" : "0 4 2");
  EXPECT_EQ(tracer->programs().stats().events, eventsBefore);
  const uint32_t refused = tracer->programs().tracesRefusals() ? 50 : 0;
  EXPECT_THAT(tracer->occupancy(kUid).traffic.value().callers,
              ::testing::UnorderedElementsAre(CallerTraffic{"10.99.0.1", kPort, refused, 2, 1},
                                              CallerTraffic{"fd99::1", kPort, refused, 2, 1}));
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
  for (const auto& moment : {ports.at(0).lastRequestAt, ports.at(0).lastAnswerAt})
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
  EXPECT_EQ(tracer->occupancy(kUid).traffic.value().arrivals, 0);
  EXPECT_FALSE(tracer->occupancy(kUid).traffic.value().ports.at(0).lastRequestAt);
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
  EXPECT_EQ(counts(), tracer->programs().tracesRefusals() ? "50 0 0" : "0 0 0");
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

}  // namespace
}  // namespace ebb::testing
