// Gives a pod a network of its own, which this process reaches over a veth pair.
#pragma once

#include <gmock/gmock.h>

#include "kernel/node.h"
#include "kernel/sockets.h"

namespace ebb::testing {

inline constexpr int kPort = 8080;

class PodNetwork : public Node {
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

  void goOn() { EXPECT_EQ(::write(toPod_[1], "", 1), 1); }

  void resume() {
    goOn();
    awaitPause();
  }

  // The pod's next step must be its exit.
  void exit() {
    goOn();
    reap(main_);
  }

  void stop() {
    ::kill(main_, SIGTERM);
    resume();
  }

  static auto asKubelet(const auto& call, const char* comm = "kubelet") {
    const std::string name = readFile("/proc/self/comm").value();
    std::ofstream("/proc/self/comm") << comm;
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

  // Tells the tracer of the deletion, as the agent does.
  void announce(bool hostNetwork = false) {
    std::ignore = tracer::Inspector(*tracer, systemClock()).mainProcesses();
    Pod pod{.meta = {.uid = kUid}, .hostNetwork = hostNetwork};
    if (!hostNetwork) pod.addresses = {"10.99.0.2", "fd99::2"};
    tracer->traffic().watch(pod, BootTime());
  }

  Traffic traffic() {
    std::ignore = tracer->poll();
    return tracer->occupancy(kUid).traffic.value();
  }

  PortTraffic portNumbered(uint32_t number = kPort, Protocol protocol = Protocol::Tcp) {
    for (const PortTraffic& port : traffic().ports) {
      if (port.number == number && port.protocol == protocol) return port;
    }
    return {};
  }

  // Returns "refused reset cut" for the server's port.
  std::string counts() {
    const PortTraffic port = portNumbered();
    return fmt::format("{} {} {}", port.refused, port.reset, port.cut);
  }

  pid_t main_ = 0;

 private:
  std::array<int, 2> toPod_{};
  std::array<int, 2> fromPod_{};
};

}  // namespace ebb::testing
