// Builds the observations of a pod's teardown for tests. Times are in milliseconds from the pod's deletion.
#pragma once

#include <algorithm>
#include <csignal>

#include "diagnosis/pod/diagnose.h"

namespace ebb::testing {

inline BootTime at(int64_t millis) { return BootTime(1h + std::chrono::milliseconds(millis)); }

class Scene {
 public:
  explicit Scene(const std::string& uid = "uid")
      : pod{.meta = {.ns = "shop", .name = "web-0", .uid = uid},
            .nodeName = "node-a",
            .containers = {{.name = "app", .id = "app", .running = true}},
            .phase = PodPhase::Running} {
    for (const char* cgroup : {"", "sandbox", "app"}) {
      event(-60'000, EventKind::Created, cgroup);
      event(-59'999, EventKind::Populated, cgroup);
    }
  }

  // Call this before the deletion. The container's ID is its name.
  Container& addContainer(const std::string& name) {
    event(-60'000, EventKind::Created, name);
    event(-59'999, EventKind::Populated, name);
    return pod.containers.emplace_back(Container{.name = name, .id = name, .running = true});
  }

  KernelEvent& event(int64_t millis, EventKind kind, const std::string& container = "") {
    return std::get<KernelEvent>(
        observations.emplace_back(KernelEvent{at(millis), pod.meta.uid, kind, container}));
  }

  KernelEvent& toMain(int64_t millis, EventKind kind, const std::string& container = "app") {
    KernelEvent& made = event(millis, kind, container);
    made.process = {100, container == "sandbox" ? "pause" : "server"};
    made.role = Role::Init;
    return made;
  }

  PodSeen& view(int64_t millis) {
    return std::get<PodSeen>(observations.emplace_back(PodSeen{
        at(millis), pod.meta.uid, WallTime(24h + std::chrono::milliseconds(millis)), pod, "node-uid"}));
  }

  PodSeen& deleted(int64_t millis = 0) {
    view(-50'000);
    pod.meta.deletionAt = WallTime(24h);
    pod.meta.deletionGraceSeconds = pod.graceSeconds;
    observations.emplace_back(Occupancy{at(millis + 1), pod.meta.uid, true, true});
    return view(millis);
  }

  Signal& signal(int64_t millis, Fate fate, uint32_t number = SIGTERM, const std::string& container = "app") {
    return toMain(millis, EventKind::Signal, container)
        .signal.emplace(
            Signal{number, fate, fate == Fate::Handled ? Disposition::Handler : Disposition::Default});
  }

  void exits(int64_t millis, uint32_t status = 0, const std::string& container = "app") {
    toMain(millis, EventKind::Exit, container).exitStatus = status;
    event(millis + 1, EventKind::Emptied, container);
  }

  void killed(int64_t millis, const std::string& container = "app") {
    toMain(millis, EventKind::Kill, container).signal = {SIGKILL, Fate::Fatal};
    exits(millis + 1, SIGKILL, container);
  }

  // Adds a read of the connection counters, which the agent started at the deletion.
  Traffic& counted(int64_t millis) {
    const Occupancy read{at(millis), pod.meta.uid, true, true, Traffic{.since = at(0), .seesRefusals = true}};
    return *std::get<Occupancy>(observations.emplace_back(read)).traffic;
  }

  // Adds everything that happens after the last container exits, which usually takes 800 ms.
  void windsDown(int64_t millis) {
    killed(millis + 70, "sandbox");
    event(millis + 72, EventKind::Emptied);
    event(millis + 120, EventKind::PluginStart).process = {7, "bridge"};
    event(millis + 160, EventKind::PluginExit).process = {7, "bridge"};
    event(millis + 790, EventKind::Removed);
    observations.emplace_back(Occupancy{at(millis + 791), pod.meta.uid});
    pod.meta.deletionGraceSeconds = 0;
    view(millis + 800).gone = true;
  }

  [[nodiscard]] diagnosis::Timeline timeline() const {
    diagnosis::Timeline all;
    for (const Observation& observation : observations) all.add(observation);
    return all;
  }

  [[nodiscard]] PodTeardown record(int64_t nowMs = 600'000) const {
    return diagnosis::diagnose(timeline(), at(nowMs), {}).value().record;
  }

  // Returns each cause with its cost, such as "SignalIgnored 30000, ...".
  [[nodiscard]] std::string causes() const {
    const auto found = record().status.causes;
    std::vector<std::string> all;
    all.reserve(found.size());
    for (const Cause& cause : found) all.push_back(fmt::format("{} {}", nameOf(cause.code), cause.costMs));
    return join(all, ", ");
  }

  // Returns each harm with its count, such as "RequestsCut 3 in app, ...".
  [[nodiscard]] std::string harms() const {
    const auto found = record().status.harms;
    std::vector<std::string> all;
    all.reserve(found.size());
    for (const Harm& harm : found)
      all.push_back(fmt::format("{} {} in {}", nameOf(harm.code), harm.count, harm.container));
    return join(all, ", ");
  }

  Pod pod;
  std::vector<Observation> observations;
};

inline std::string phasesOf(const TeardownStatus& status) {
  std::vector<std::string> all;
  all.reserve(status.phases.size());
  for (const Phase& phase : status.phases)
    all.push_back(fmt::format("{} {}", nameOf(phase.name), phase.durationMs));
  return join(all, ", ");
}

inline Scene healthyScene(const std::string& uid = "uid") {
  Scene scene(uid);
  scene.deleted();
  scene.signal(25, Fate::Handled);
  scene.exits(30);
  scene.windsDown(30);
  return scene;
}

// The server gets SIGTERM at `signalMs` and exits at `exitMs`. Its network is gone 160 ms later.
inline Scene stopping(Scene scene = Scene(), int64_t signalMs = 25, int64_t exitMs = 900,
                      uint32_t status = 0) {
  scene.deleted();
  scene.signal(signalMs, Fate::Handled);
  scene.exits(exitMs, status);
  scene.windsDown(exitMs);
  return scene;
}

// Throws unless there is exactly one.
inline Harm onlyHarmOf(const Scene& scene) {
  const auto harms = scene.record().status.harms;
  return harms.at(harms.size() == 1 ? 0 : SIZE_MAX);
}

inline std::string notWatchedIn(const Scene& scene) {
  std::vector<std::string> kinds;
  for (const NotWatched& entry : scene.record().status.notWatched) kinds.push_back(nameOf(entry.what));
  return join(kinds, " ");
}

// Describes arrivals at an even pace, from `firstMs` to `lastMs`.
inline Activity arrivals(uint64_t count, int64_t firstMs, int64_t lastMs, bool failing = false) {
  const int64_t gap = (lastMs - firstMs) / std::max<int64_t>(static_cast<int64_t>(count) - 1, 1);
  return {count, at(firstMs), at(lastMs), gap, gap, {}, {}, at(lastMs), failing};
}

inline Scene deafScene(const std::string& uid = "uid") {
  Scene scene(uid);
  scene.deleted();
  scene.signal(25, Fate::Ignored);
  scene.killed(30'025);
  scene.windsDown(30'025);
  return scene;
}

}  // namespace ebb::testing
