#include <sys/epoll.h>

#include <thread>

#include "kernel/node.h"
#include "kernel/sockets.h"

namespace ebb::testing {
namespace {

class Waits : public Node {
 protected:
  // Returns the container's only thread, once it sleeps in a call of that kind.
  Thread asleepIn(CallKind kind) {
    tracer::Inspector inspector(*tracer, systemClock());
    Thread thread;
    EXPECT_TRUE(eventually([&] {
      thread = inspector.inspect({kUid}).value().at(0).threads.at(0);
      return thread.call.kind == kind;
    }));
    return thread;
  }
};

TEST_F(Waits, APollSaysWhetherItHasATimeout) {
  start();
  for (const int timeoutMs : {-1, 600'000}) {
    const pid_t main = spawn([&] {
      epoll_event event{};
      ::epoll_wait(::epoll_create1(0), &event, 1, timeoutMs);
    });
    EXPECT_EQ(asleepIn(CallKind::Poll).call.timed, timeoutMs > 0);
    ::kill(main, SIGKILL);
    reap(main);
  }
}

TEST_F(Waits, OfManyIdleThreadsOnlyAFewAreKept) {
  start();
  const pid_t main = spawn([] {
    for (int i = 0; i < 100; ++i) std::thread(::pause).detach();
    ::pause();
  });
  tracer::Inspector inspector(*tracer, systemClock());
  Inspection inspection;
  ASSERT_TRUE(eventually([&] {
    inspection = inspector.inspect({kUid}).value().at(0);
    return inspection.truncated && inspection.threads.size() == 1 + tracer::kMaxIdleThreadsPerPod;
  }));
  EXPECT_EQ(inspection.threads.front().tid, main);
}

// The emulated machines run this with kptr_restrict=2.
TEST_F(Waits, TheKernelNamesTheStackOfAnInitThatWaitsForItsNamespace) {
  start();
  const pid_t main = run({workload(), "clean"});
  const pid_t parent = spawn(
      [&] {
        ::setns(::open(fmt::format("/proc/{}/ns/pid", main).c_str(), O_RDONLY), CLONE_NEWPID);
        if (::fork() == 0) ::_exit(0);
        ::kill(main, SIGKILL);
        ::pause();
      },
      "/system.slice/nsenter", false);
  tracer::Inspector inspector(*tracer, systemClock());
  EXPECT_TRUE(eventually([&] {
    const auto threads = inspector.inspect({kUid}).value().at(0).threads;
    return !threads.empty() && std::ranges::count(threads[0].stack, "zap_pid_ns_processes") > 0;
  }));
  ::kill(parent, SIGKILL);
  reap(parent);
}

TEST_F(Waits, SocketsAreGroupedByWhoOpenedThem) {
  start();
  spawn([] {
    enterNewNetwork();
    const Fd open = listenOn("::", 8080);
    const Fd silent = listenOn("127.0.0.1", 5432);
    Fd closing = listenOn("::", 9090);
    std::vector<Fd> held;
    for (int i = 0; i < 200; ++i) {
      held.push_back(connectTo(i % 2 == 0 ? "::1" : "127.0.0.1", 9090));
      held.push_back(acceptFrom(closing));
    }
    closing = {};
    const Fd call = connectTo("127.0.0.1", 5432);
    sendText(call, "query");
    receiveText(call);
  });
  const Thread thread = asleepIn(CallKind::Socket);
  EXPECT_EQ(thread.call.socket.value().address, "127.0.0.1");
  std::vector<std::string> groups;
  for (const Sockets& group : thread.resources.value().sockets) {
    groups.push_back(fmt::format("{} {} {}", group.count, nameOf(group.kind), group.port));
    EXPECT_TRUE(group.kind == SocketKind::Listening || group.activeAt > thread.startedAt - 1s);
  }
  std::ranges::sort(groups);
  EXPECT_EQ(join(groups, ", "), "1 Listening 5432, 1 Listening 8080, 1 Unanswered 5432, 200 Inbound 9090");
}

}  // namespace
}  // namespace ebb::testing
