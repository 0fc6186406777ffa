#include <gmock/gmock.h>

#include "unit/support/scene.h"

namespace ebb::testing {
namespace {

void interrupt(Scene& scene, const Process& process, const Interruption& was) {
  KernelEvent& event = scene.event(26, EventKind::Interrupt, "app");
  event.process = process;
  event.interruption = was;
}

void passOn(Scene& scene, const Process& sender, const Process& process, Fate fate) {
  KernelEvent& event = scene.event(process.pid - 75, EventKind::Forward, "app");
  event.process = process;
  event.signal =
      Signal{SIGTERM, fate, fate == Fate::Handled ? Disposition::Handler : Disposition::Default, sender};
}

Scene diedOfTheSignal(const Interruption& was) {
  Scene scene;
  scene.deleted();
  scene.signal(25, Fate::Fatal);
  interrupt(scene, {100, "server"}, was);
  scene.exits(30, SIGTERM);
  scene.windsDown(30);
  return scene;
}

TEST(WorkInterrupted, WarnsOnlyIfTheProcessWithoutAHandlerWasWorking) {
  for (const auto& [was, severity] : std::to_array<std::pair<Interruption, Severity>>({
           {{.inUserCode = true}, Severity::Warning},
           {{.call = CallKind::Sleep, .holdsMessage = true}, Severity::Warning},
           {{.call = CallKind::Sleep}, Severity::Info},
           {{.call = CallKind::Poll, .holdsMessage = true}, Severity::Info},
       })) {
    const Harm harm = onlyHarmOf(diedOfTheSignal(was));
    EXPECT_EQ(harm.code, HarmCode::WorkInterrupted);
    EXPECT_EQ(harm.severity, severity) << nameOf(was.call);
    EXPECT_THAT(harm.detail, ::testing::HasSubstr("has no handler, and died of SIGTERM"));
  }
}

TEST(WorkInterrupted, IsAJobThatDidNotSucceed) {
  Scene job;
  job.pod.workload = {"Job", "report"};
  EXPECT_EQ(onlyHarmOf(stopping(job, 25, 900, 1U << 8U)).remedy.value().kind, RemedyKind::LetJobFinish);
  EXPECT_EQ(stopping(job).harms(), "");
  EXPECT_EQ(stopping(Scene(), 25, 900, 1U << 8U).harms(), "");
}

TEST(WorkInterrupted, IsABusyWorkerThatTheSignalReachedPastItsParent) {
  const auto signalledBy = [](const Process& sender, CallKind call) {
    const Process pool{101, "pool"};
    const Process worker{102, "pool"};
    Scene scene;
    scene.deleted();
    scene.signal(25, Fate::Handled);
    passOn(scene, {100, "dumb-init"}, pool, Fate::Handled);
    passOn(scene, sender, worker, Fate::Fatal);
    interrupt(scene, worker, {.parent = pool, .call = call});
    scene.exits(900);
    scene.windsDown(900);
    return scene;
  };
  EXPECT_EQ(onlyHarmOf(signalledBy({100, "dumb-init"}, CallKind::Sleep)).remedy.value().kind,
            RemedyKind::SignalOnlyMain);
  EXPECT_EQ(signalledBy({100, "dumb-init"}, CallKind::Pipe).harms(), "");
  EXPECT_EQ(signalledBy({101, "pool"}, CallKind::Sleep).harms(), "");
}

TEST(WorkInterrupted, KeepsAnInitFromBeingAdvised) {
  Scene scene = deafScene();
  EXPECT_EQ(scene.record().status.causes.at(0).remedy.value().kind, RemedyKind::HandleSignalOrUseInit);
  const Thread working{.container = "app",
                       .process = {100, "server"},
                       .tid = 100,
                       .state = ThreadState::Sleeping,
                       .call = {CallKind::Sleep},
                       .resources = ProcessResources{.holdsMessage = true}};
  for (const int64_t millis : {28'000, 29'000})
    scene.observations.emplace_back(Inspection{.at = at(millis), .podUid = "uid", .threads = {working}});
  EXPECT_EQ(scene.harms(), "WorkInterrupted 1 in app");
  EXPECT_EQ(scene.record().status.causes.at(0).remedy.value().kind, RemedyKind::FinishWork);
}

}  // namespace
}  // namespace ebb::testing
