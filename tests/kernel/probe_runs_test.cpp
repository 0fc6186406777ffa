// This process plays the kubelet, and probes a pod.
#include <sys/prctl.h>

#include "kernel/pod_network.h"

namespace ebb::testing {
namespace {

class ProbeRuns : public PodNetwork {
 protected:
  void SetUp() override {
    PodNetwork::SetUp();
    ::prctl(PR_SET_NAME, "kubelet");
    tracer->probedPorts().watch({.meta = {.uid = kUid},
                                 .containers = {{.name = "app"}},
                                 .probes = {{kPort, 1, ProbeKind::Liveness, "app"}},
                                 .addresses = {"10.99.0.2"}},
                                /*stops=*/false);
  }

  void TearDown() override {
    ::prctl(PR_SET_NAME, "kernel_tests");
    PodNetwork::TearDown();
  }

  // It gives up after the probe's time-out of one second.
  static void probe(bool lingers = true) {
    const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const linger briefly{1, 1};
    const timeval timeout{1, 0};
    if (lingers) ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &briefly, sizeof(briefly));
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      ::setsockopt(socket.get(), SOL_SOCKET, option, &timeout, sizeof(timeout));
    const sockaddr_in pod{AF_INET, htons(kPort), {htonl(0x0a630002)}};
    char byte = 0;
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&pod), sizeof(pod)) == 0 &&
        ::write(socket.get(), "?", 1) == 1)
      std::ignore = ::read(socket.get(), &byte, 1);
  }

  std::string results() {
    std::vector<std::string> all;
    for (const KernelEvent& event : seen(EventKind::ProbeFailure))
      all.push_back(fmt::format("{} {}", nameOf(event.probed->result), event.probed->failures));
    return join(all, ", ");
  }
};

TEST_F(ProbeRuns, OnlyAFailedProbeIsAnEvent) {
  startPod([&] {
    pauseHere();
    const Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    for (const bool answers : {true, false}) {
      const Fd client = acceptFrom(listener);
      char byte = 0;
      if (::read(client.get(), &byte, 1) == 1 && answers) std::ignore = ::write(client.get(), "!", 1);
    }
    ::pause();
  });
  probe(/*lingers=*/false);
  probe();
  resume();
  goOn();
  probe();
  EXPECT_TRUE(tracer->occupancy(kUid).probed.value().at(0).answeredAt);
  probe();
  EXPECT_EQ(results(), "Refused 1, Closed 1");
}

TEST_F(ProbeRuns, AServerThatAcceptsNothingFillsItsQueue) {
  startPod([&] {
    const Fd listener = listenOn("0.0.0.0", kPort);
    ::listen(listener.get(), 0);
    pauseHere();
  });
  probe();
  probe();
  EXPECT_EQ(results(), "Unanswered 1, NotConnected 2");
  const auto inspections = tracer::Inspector(*tracer, systemClock()).inspect({kUid}).value();
  const Sockets listener = inspections.at(0).threads.at(0).resources.value().sockets.at(0);
  EXPECT_EQ(std::pair(listener.kind, listener.unanswered), std::pair(SocketKind::Listening, uint64_t{1}));
}

}  // namespace
}  // namespace ebb::testing
