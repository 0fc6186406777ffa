#include <bpf/bpf.h>

#include "kernel/node.h"

namespace ebb::testing {
namespace {

using Cgroups = Node;

TEST_F(Cgroups, AreFollowedFromCreationToRelease) {
  start();
  const pid_t main = run({workload(), "clean"});
  await(EventKind::Exec);
  EXPECT_TRUE(tracer->occupancy(kUid).populated);
  ::kill(main, SIGTERM);
  reap(main);
  removeAllBut(1);
  ASSERT_TRUE(eventually([&] { return seen(EventKind::Released).size() == 2; }));

  std::vector<std::string> ofContainer;
  for (const KernelEvent& event : events) {
    if (!event.container.empty()) ofContainer.emplace_back(nameOf(event.kind));
  }
  EXPECT_EQ(join(ofContainer, " "), "Created Populated Exec Signal Exit Emptied Removed Released");
  EXPECT_FALSE(tracer->occupancy(kUid).exists);
  tracer->forget([](const auto&) { return false; });
  EXPECT_TRUE(tracer->programs().cgroups().empty());
}

TEST_F(Cgroups, WakeAReaderThatPollsOnlyWhenTheWholePodIsEmpty) {
  start();
  const auto isAwake = [&] {
    pollfd ring{tracer->fd(), POLLIN, 0};
    return ::poll(&ring, 1, 0) == 1;
  };
  const pid_t sandbox = run({workload(), "clean"}, kPod + "/" + std::string(64, 'b'));
  const pid_t main = run({workload(), "clean"});
  tracer->programs().setReaderPolls(true);
  ASSERT_TRUE(eventually([&] { return tracer->poll().empty() && !isAwake(); }));

  ::kill(main, SIGTERM);
  reap(main);
  ASSERT_TRUE(
      eventually([&] { return tracer->programs().cgroup(hierarchy.idOf(kContainer))->emptied_ns != 0; }));
  EXPECT_FALSE(isAwake());
  ::kill(sandbox, SIGTERM);
  EXPECT_TRUE(eventually(isAwake));
}

TEST_F(Cgroups, EveryShapeIsKnownWhetherMadeBeforeTheTracerOrAfter) {
  for (const bool before : {false, true}) {
    if (before) {
      for (const Shape& shape : pathShapes()) make(shape.path);
    }
    start();
    for (const auto& [path, podUid, container] : pathShapes()) {
      make(path);
      const ebb_identity found = tracer->programs().cgroup(hierarchy.idOf(path)).value_or(ebb_cgroup{}).id;
      EXPECT_EQ(found.pod_uid, podUid) << path;
      EXPECT_EQ(found.container, container) << path;
    }
    removeAllBut(1);
  }
}

TEST_F(Cgroups, APodThatRanBeforeTheTracerIsTracedInItsNestedCgroupToo) {
  const pid_t main = run({workload(), "clean"}, kContainer + "/init.scope");
  start();
  EXPECT_EQ(seen(EventKind::Found).size(), 2);
  ::kill(main, SIGTERM);
  EXPECT_EQ(await(EventKind::Signal).container, kContainerId.substr(0, 12));
}

TEST_F(Cgroups, AnotherNodeOnTheSameKernelIsNotSeen) {
  make("/mine/kubepods");
  const tracer::Hierarchy mine(hierarchy.directory("/mine"), "", hierarchy.id());
  const auto programs = tracer::Programs::load({}, mine, 0).value();
  make("/other/kubepods/pod" + kStaticUid);
  make("/mine/kubepods/pod" + kUid);
  ASSERT_EQ(programs->cgroups().size(), 1);
  EXPECT_EQ(programs->cgroups().begin()->second.id.pod_uid, kUid);
}

TEST_F(Cgroups, WhatTheRingLostIsCountedMarkedAndRecalledFromTheMap) {
  start({.ringKib = 4});
  for (int i = 0; i < 16; ++i) make(fmt::format("/kubepods/pod{:032x}", i));
  const pid_t main = run({workload(), "no-handler"});
  for (int i = 0; i < 8; ++i) ::kill(main, SIGTERM);
  EXPECT_GT(tracer->losses().ringFull, 0);
  EXPECT_EQ(await(EventKind::Signal).signal.value().fate, Fate::Ignored);
  EXPECT_GT(std::ranges::count(seen(EventKind::Lost), kUid, &KernelEvent::podUid), 0);
  EXPECT_TRUE(tracer->occupancy(kUid).populated);
}

TEST_F(Cgroups, AFullMapIsCountedAndItsPodsAreStillReadAfresh) {
  start({.maxCgroups = 2});
  for (int i = 0; i < 2; ++i) make(fmt::format("/kubepods/pod{:032x}", i));
  run({workload(), "clean"});
  EXPECT_GT(tracer->losses().mapFull, 0);
  EXPECT_EQ(await(EventKind::Lost).podUid, kUid);
  EXPECT_TRUE(tracer->occupancy(kUid).populated);
}

TEST_F(Cgroups, APodIsFollowedOnceTheMapHasRoom) {
  start({.maxCgroups = 2});
  for (int i = 0; i < 2; ++i) make(fmt::format("/kubepods/pod{:032x}", i));
  const pid_t main = run({workload(), "clean"});
  await(EventKind::Lost);
  EXPECT_FALSE(tracer->follows(kUid));
  for (int i = 0; i < 2; ++i) remove(fmt::format("/kubepods/pod{:032x}", i));
  ASSERT_TRUE(eventually([&] { return seen(EventKind::Released).size() == 2; }));
  tracer->forget([](const auto&) { return false; });
  tracer->rescanSoon();
  ASSERT_TRUE(eventually([&] { return seen(EventKind::Found).size() > 0 && tracer->follows(kUid); }));
  ::kill(main, SIGTERM);
  EXPECT_EQ(await(EventKind::Signal).podUid, kUid);
}

TEST_F(Cgroups, AWorkloadCannotFillTheMapWithCgroupsOfItsOwn) {
  start();
  for (int i = 0; i < 100; ++i) make(fmt::format("{}/{}", kContainer, i));
  EXPECT_EQ(tracer->programs().cgroups().size(), 2 + EBB_MAX_NESTED);
}

TEST_F(Cgroups, OneThatAZombieHoldsIsRemovedAndNotReleased) {
  start();
  const pid_t main = run({workload(), "clean"});
  ::kill(main, SIGTERM);
  remove(kContainer);
  await(EventKind::Removed);
  tracer->forget([](const auto&) { return false; });
  EXPECT_EQ(tracer->cgroups().size(), 2);
  reap(main);
  await(EventKind::Released);
}

TEST_F(Cgroups, PinnedProgramsTraceWhileNoTracerRunsAndGoWhenUnpinned) {
  const tracer::Options pinned{.pinRoot = "/sys/fs/bpf/test"};
  ASSERT_TRUE(makeDirectories(pinned.pinRoot + "/v0"));
  start(pinned);
  EXPECT_EQ(subdirectories(pinned.pinRoot),
            std::vector<std::string>{fmt::format("v{}", int{EBB_ABI_VERSION})});
  EXPECT_TRUE(tracer::Tracer::start(pinned, systemClock()).failedWith(Fault::Conflict));
  const pid_t main = run({workload(), "clean"});
  tracer.reset();
  ::kill(main, SIGTERM);
  reap(main);

  start(pinned);
  EXPECT_EQ(await(EventKind::Signal).signal.value().fate, Fate::Handled);
  EXPECT_EQ(await(EventKind::Exit).exitStatus, 0);
  tracer->programs().unpin();
  EXPECT_FALSE(std::filesystem::exists(pinned.pinRoot));
}

TEST_F(Cgroups, APluginThatTheOldProgramsSawStartIsSeenToExitByTheNew) {
  const tracer::Options pinned{.pinRoot = "/sys/fs/bpf/test"};
  start(pinned);
  // The kernel detaches a link some time after its pin has gone. Holding them makes that time last.
  std::vector<Fd> oldLinks;
  for (const auto& pin :
       std::filesystem::directory_iterator(fmt::format("{}/v{}/links", pinned.pinRoot, int{EBB_ABI_VERSION})))
    oldLinks.emplace_back(bpf_obj_get(pin.path().c_str()));
  start(pinned);
  const std::string command = "CNI_COMMAND=DEL CNI_ARGS=K8S_POD_UID=" + kUid + " exec cat";
  Handle<FILE, ::pclose> plugin(::popen(command.c_str(), "we"));
  await(EventKind::PluginStart);
  oldLinks.clear();
  plugin.reset();
  EXPECT_EQ(await(EventKind::PluginExit).podUid, kUid);
  tracer->programs().unpin();
}

TEST_F(Cgroups, APluginOfCriDockerdIsKnownByItsSandbox) {
  start();
  make(kContainer);
  const std::string command =
      "CNI_COMMAND=DEL CNI_ARGS=K8S_POD_INFRA_CONTAINER_ID=" + kContainerId + " exec cat";
  Handle<FILE, ::pclose>(::popen(command.c_str(), "we")).reset();
  EXPECT_EQ(await(EventKind::PluginStart).podUid, kUid);
  EXPECT_EQ(await(EventKind::PluginExit).container, "");
}

// This needs a machine-wide setting, so only tests/kernel/emulate runs it.
TEST_F(Cgroups, DISABLED_LockdownIsNamed) {
  EXPECT_NE(tracer::Tracer::start({}, systemClock()).error().message.find("lockdown=confidentiality"),
            std::string::npos);
}

TEST_F(Cgroups, AMachineThatIsNoNodeIsRefused) {
  removeAllBut(0);
  EXPECT_NE(tracer::Tracer::start({}, systemClock()).error().message.find("no pod cgroups"),
            std::string::npos);
}

}  // namespace
}  // namespace ebb::testing
