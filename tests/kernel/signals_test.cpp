#include "kernel/node.h"

namespace ebb::testing {
namespace {

using Signals = Node;

TEST_F(Signals, EachWayOfTakingSigtermHasItsFate) {
  struct Case {
    const char* mode;
    bool asInit;
    Fate fate;
    Disposition disposition;
  };
  start();
  for (const Case& each : std::vector<Case>{{"no-handler", true, Fate::Ignored, Disposition::Default},
                                            {"no-handler", false, Fate::Fatal, Disposition::Default},
                                            {"ignore", true, Fate::Ignored, Disposition::Ignore},
                                            {"clean", true, Fate::Handled, Disposition::Handler},
                                            {"blocked", true, Fate::Blocked, Disposition::Default},
                                            {"signalfd", true, Fate::Blocked, Disposition::Default},
                                            {"sigwait", true, Fate::Handled, Disposition::Default}}) {
    const pid_t main = run({workload(), each.mode}, kContainer, each.asInit);
    ASSERT_TRUE(eventually(
        [&] { return readFile(fmt::format("/proc/{}/stat", main))->find(") S") != std::string::npos; }));
    events.clear();
    ::kill(main, SIGTERM);
    const KernelEvent event = await(EventKind::Signal);
    EXPECT_EQ(event.signal.value().fate, each.fate) << each.mode;
    EXPECT_EQ(event.signal.value().disposition, each.disposition) << each.mode;
    EXPECT_EQ(event.pid(), main);
    EXPECT_EQ(event.role, each.asInit ? Role::Init : Role::Entry);
    EXPECT_FALSE(event.signal.value().child);
  }
}

TEST_F(Signals, AProcessThatHasJustWokenIsNotComputing) {
  using Steady = std::chrono::steady_clock;
  start();
  // Returns nothing if this machine was too busy to send the signal in time.
  const auto computesAfter = [&](Steady::duration least, Steady::duration most) -> std::optional<bool> {
    const Steady::time_point wake = Steady::now() + 400ms;
    const auto sleepAndSpin = [&] {
      std::this_thread::sleep_until(wake);
      for (const volatile bool spin = true; spin;) {
      }
    };
    const pid_t main = spawn(sleepAndSpin, kContainer, false);
    const bool slept = Steady::now() < wake - 200ms;
    events.clear();
    std::this_thread::sleep_until(wake + least);
    ::kill(main, SIGTERM);
    const bool inTime = slept && Steady::now() < wake + most;
    reap(main);
    const bool computes = await(EventKind::Interrupt).interruption.value().inUserCode;
    return inTime ? std::optional(computes) : std::nullopt;
  };
  std::optional<bool> computes;
  ASSERT_TRUE(eventually([&] { return (computes = computesAfter(15ms, 50ms)).has_value(); }));
  EXPECT_EQ(computes, false);
  EXPECT_TRUE(eventually([&] { return computesAfter(300ms, 30s) == true; }));
}

TEST_F(Signals, AWrapperShowsItsChildAndItsKill) {
  start();
  const pid_t main = run({"sh", "-c", workload() + " clean; true"});
  ::kill(main, SIGTERM);
  EXPECT_EQ(await(EventKind::Signal).signal.value().child.value().comm, "workload");
  ::kill(main, SIGKILL);
  EXPECT_EQ(await(EventKind::Exit).exitStatus, SIGKILL);
  await(EventKind::Emptied);
  EXPECT_EQ(seen(EventKind::Kill).size(), 1);
  EXPECT_TRUE(seen(EventKind::Forward).empty());
}

TEST_F(Signals, AnInitThatForwardsIsSeenTo) {
  start();
  const pid_t main = run({workload(), "init", workload(), "clean"});
  ::kill(main, SIGTERM);
  EXPECT_EQ(await(EventKind::Forward).signal.value().sender.value().pid, main);
}

// After a restart, the agent has only the signal that the map kept.
TEST_F(Signals, TheMapKeepsTheRuntimesSignalWhateverElseIsSent) {
  start();
  const pid_t main = run({workload(), "no-handler"});
  ::kill(main, SIGHUP);
  reap(run({"sh", "-c", fmt::format("printf runc > /proc/self/comm; kill -TERM {}; echo", main)},
           "/system.slice/runtime", false));
  ::kill(main, SIGUSR1);
  EXPECT_EQ(tracer->programs().cgroup(hierarchy.idOf(kContainer)).value().stop.number, SIGTERM);
}

TEST_F(Signals, AProcessOfManyThreadsExitsOnce) {
  start();
  const pid_t main = run({workload(), "threads"});
  ::kill(main, SIGTERM);
  await(EventKind::Emptied);
  EXPECT_EQ(seen(EventKind::Exit).size(), 1);
  EXPECT_TRUE(seen(EventKind::Kill).empty());
}

// The threads of about one child in 25 race on an emulated Linux 6.1, and hardly any on 7.3.
TEST_F(Signals, EachKilledChildOfManyThreadsExitsOnce) {
  constexpr int kChildren = 200;
  start({.verbose = true});
  const std::string script =
      R"(echo; for _ in $(seq $1); do
           sh -c 'echo $$; exec "$0" threads' "$0" | { read pid; read ready; kill -KILL $pid; }
         done >/dev/null 2>&1)";
  reap(run({"sh", "-c", script, workload(), std::to_string(kChildren)}));
  EXPECT_EQ(std::ranges::count(seen(EventKind::Exit), SIGKILL, &KernelEvent::exitStatus), kChildren);
}

TEST_F(Signals, AnOomKillIsToldFromAKill) {
  start();
  const pid_t main = run({workload(), "oom"});
  for (const std::string& parent : {std::string(), std::string("/kubepods"), kPod}) {
    if (hierarchy.unified())
      std::ofstream(hierarchy.directory(parent) + "/cgroup.subtree_control") << "+memory";
  }
  std::ofstream(hierarchy.directory(kContainer) +
                (hierarchy.unified() ? "/memory.max" : "/memory.limit_in_bytes"))
      << 16 * kMiB;
  ::kill(main, SIGTERM);
  const KernelEvent kill = await(EventKind::OomKill);
  EXPECT_EQ(kill.pid(), main);
  const OomMemory memory = kill.memory.value();
  EXPECT_EQ(std::pair(memory.container.limit, memory.pod.limit),
            std::pair(int64_t{16} * int64_t{kMiB}, int64_t{0}));
  EXPECT_GT(std::min(memory.container.usage, memory.pod.usage), 15 * kMiB);
  EXPECT_GT(memory.victim, 8 * kMiB);
  EXPECT_TRUE(seen(EventKind::Kill).empty());
}

TEST_F(Signals, NothingIsReportedOfProcessesOutsidePods) {
  start();
  const pid_t outsider = run({workload(), "clean"}, "/system.slice/daemon");
  ::kill(outsider, SIGTERM);
  reap(outsider);
  EXPECT_TRUE(tracer->poll().empty());
}

TEST_F(Signals, APodThatStormsCostsTheRingNothing) {
  start({.ringKib = 16});
  for (const char* storm : {"fork", "signal"}) run({workload(), "storm", storm});
  const pid_t neighbour = run({workload(), "slow", "300"}, "/kubepods/pod" + kStaticUid + "/" + kContainerId);
  ::kill(neighbour, SIGTERM);
  reap(neighbour);
  EXPECT_EQ(await(EventKind::Signal).podUid, kStaticUid);
  EXPECT_EQ(tracer->losses().ringFull, 0);
}

TEST_F(Signals, ANameOfArbitraryBytesComesOutPrintable) {
  start();
  const pid_t main =
      run({"sh", "-c", R"(printf '\033[2J\377"\n' > /proc/self/comm; echo ready; kill -STOP $$)"}, kContainer,
          false);
  ::kill(main, SIGKILL);
  EXPECT_EQ(await(EventKind::Kill).process.value().comm, R"(\x1b[2J\xff"\x0a)");
}

TEST_F(Signals, AnInspectionShowsASignalThatWasNeverRead) {
  start();
  const pid_t main = run({workload(), "blocked"});
  run({workload(), "clean"}, "/kubepods/pod" + kStaticUid + "/" + kContainerId);
  ::kill(main, SIGTERM);
  tracer::Inspector inspector(*tracer, systemClock());
  const auto threads = inspector.inspect({kUid}).value().at(0).threads;
  ASSERT_EQ(threads.size(), 1);
  EXPECT_TRUE(hasSignal(threads[0].pending & threads[0].blocked, SIGTERM));
  EXPECT_TRUE(hasSignal(inspector.mainProcesses().value().at(kStaticUid).at(0).caught, SIGTERM));
}

}  // namespace
}  // namespace ebb::testing
