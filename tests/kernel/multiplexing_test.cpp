// Tests that a close is never called idle if calls may be open behind the server's last message.
#include <netinet/tcp.h>

#include "kernel/pod_network.h"

namespace ebb::testing {
namespace {

// The lengths of what the client sends, and of what the server then sends, which can be nothing.
struct Turn {
  size_t request;
  size_t answer;
};

struct Session {
  const char* name;
  std::vector<int> options;
  std::vector<Turn> turns;  // repeated, and then the server gets its signal
  Turn goodbye;             // here the server sends first
  bool clientCloses;
  uint32_t unclear;
};

void PrintTo(const Session& session, std::ostream* out) { *out << session.name; }

constexpr int kRounds = 5;
const std::vector<int> kGrpcGo{TCP_USER_TIMEOUT};
const std::vector<int> kGrpcCore{TCP_USER_TIMEOUT, TCP_INQ};

const Session kSessions[] = {
    {"GrpcWithLongMessages", kGrpcGo, {{200, 200}}, {}, false, 1},
    {"GrpcWhoseClientAnswersTheGoodbye", kGrpcCore, {{200, 200}}, {30, 250}, false, 1},
    {"GrpcCoreWhoseClientClosesFirst", kGrpcCore, {{200, 200}}, {0, 250}, true, 1},
    {"GrpcGoWhichWaitsForItsClientToClose", kGrpcGo, {{200, 200}}, {17, 34}, true, 0},
    {"Http2WithMoreRequestsThanAnswers", {}, {{14, 0}, {14, 200}}, {}, false, 1},
    {"Http2WithPings", {}, {{33, 17}, {17, 200}, {30, 17}}, {}, false, 1},
    {"Http2WithCallsOfPython", {}, {{61, 200}, {61, 200}, {47, 17}}, {}, false, 1},
    {"Http1WithShortRequests", {}, {{39, 200}}, {}, false, 0},
    {"Http1WithSeveralPaths", {}, {{67, 200}, {70, 200}}, {}, false, 0},
    {"Http1WithBodies", {}, {{150, 0}, {10, 200}}, {}, false, 0},
    {"Http1WhoseClientAnswersACloseNotify", {}, {{100, 200}}, {24, 24}, false, 0},
};

void say(const Fd& socket, size_t bytes) {
  if (bytes > 0) deliverText(socket, std::string(bytes, 'x'));
}

void hear(const Fd& socket, size_t bytes) {
  if (bytes > 0) ::recv(socket.get(), std::string(bytes, 0).data(), bytes, MSG_WAITALL);
}

class Multiplexing : public PodNetwork, public ::testing::WithParamInterface<Session> {};

TEST_P(Multiplexing, MakesAnAbruptCloseUnclear) {
  const Session& session = GetParam();
  startPod([&] {
    Fd listener = listenOn("0.0.0.0", kPort);
    pauseHere();
    Fd client = acceptFrom(listener);
    for (const int option : session.options) {
      const int value = option == TCP_INQ ? 1 : 20'000;
      ::setsockopt(client.get(), IPPROTO_TCP, option, &value, sizeof(value));
    }
    for (int round = 0; round < kRounds; ++round) {
      for (const Turn& turn : session.turns) {
        hear(client, turn.request);
        say(client, turn.answer);
      }
    }
    pauseHere();
    listener = {};
    // The kernel notes the time of a send in jiffies, so the goodbye must come in a later one than the
    // signal.
    std::this_thread::sleep_for(20ms);
    sendText(client, std::string(session.goodbye.answer, 'x'));
    hear(client, session.goodbye.request);
    if (session.clientCloses) receiveText(client);
    client = {};
    pauseHere();
  });
  announce();
  goOn();
  const Fd server = connectTo("10.99.0.2", kPort);
  for (int round = 0; round < kRounds; ++round) {
    for (const Turn& turn : session.turns) {
      say(server, turn.request);
      hear(server, turn.answer);
    }
  }
  awaitPause();
  ::kill(main_, SIGTERM);
  goOn();
  hear(server, session.goodbye.answer);
  sendText(server, std::string(session.goodbye.request, 'x'));
  if (session.clientCloses) ::shutdown(server.get(), SHUT_WR);
  awaitPause();
  EXPECT_EQ(portNumbered().unclear, session.unclear);
  EXPECT_EQ(counts(), "0 0 0");
}

INSTANTIATE_TEST_SUITE_P(, Multiplexing, ::testing::ValuesIn(kSessions), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace ebb::testing
