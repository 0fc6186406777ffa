// Finds a stop in a pod's timeline, with its containers and their stop signals. A Stop points into its
// Timeline, so it must not outlive it.
#pragma once

#include <span>

#include "diagnosis/pod/timeline.h"

namespace ebb::diagnosis {

using Moment = std::optional<BootTime>;

// Returns the earlier of two times, or the only one that is set.
inline Moment earliest(Moment a, Moment b) { return a && b ? std::min(a, b) : std::max(a, b); }

// The kubelet and the agent see a deletion on separate watches, so the kubelet may act first.
inline constexpr Duration kWatchLag = 2s;
// The kubelet waits at least this long after the stop signal, even if the grace period has ended.
inline constexpr Duration kMinGrace = 2s;
// A wrapper exits within this time of an OOM kill of its child.
inline constexpr Duration kExitAfterOomKill = 1s;

enum class Trigger : uint8_t {
  Deletion,
  NodeDeletion,  // the pod is not deleted yet, so its containers still run
  NodeShutdown,
  Completion,  // the main containers have ended, and only sidecars are left
  Kubelet,     // it gave another reason, such as an eviction
  Restart,     // of one container, while the pod goes on
};

// Holds the time in which things count for a stop. An earlier stop signal needs other evidence.
struct Window {
  BootTime noticed;  // when the API showed the stop, or else its signal
  Moment until;      // when the pod's cgroup was removed, or the restarted container's became empty

  [[nodiscard]] BootTime from() const { return noticed - kWatchLag; }
};

// Holds the events of one container's cgroup.
struct ContainerEvents {
  std::string id;
  std::vector<const KernelEvent*> events;  // never empty
  const Container* spec = nullptr;
  const KernelEvent* stopSignal = nullptr;
  Moment emptied;

  // CRI-O makes a cgroup for a sandbox even if it runs no process in it.
  [[nodiscard]] bool hadProcess() const {
    return std::ranges::any_of(
        events, [](const KernelEvent* e) { return e->kind == EventKind::Populated || e->process; });
  }
  [[nodiscard]] const KernelEvent* first(EventKind kind, const auto& test) const {
    const auto found =
        std::ranges::find_if(events, [&](const KernelEvent* e) { return e->kind == kind && test(*e); });
    return found == events.end() ? nullptr : *found;
  }
};

// Returns the inspections that were taken in [from, to].
std::span<const Inspection> takenIn(std::span<const Inspection> inspections, BootTime from, BootTime to);

struct Stop {
  std::string name;  // of its record
  Trigger trigger = Trigger::Deletion;
  Window window;
  const PodSeen* first = nullptr;  // the view that shows the trigger, if one does
  const PodSeen* last = nullptr;
  std::span<const PodSeen> views;
  std::span<const Inspection> inspections;
  std::span<const Occupancy> reads;
  std::vector<ContainerEvents> cgroups;      // of the containers that it stops
  std::vector<ContainerEvents> sandboxes;    // the one that counts comes last
  std::optional<int64_t> probeGraceSeconds;  // of the probe that caused a restart, if it has its own

  [[nodiscard]] bool byKubelet() const {
    return trigger != Trigger::Deletion && trigger != Trigger::NodeDeletion;
  }
  // Returns whether the stop did not come from the API. In that case `first` does not show when it began.
  [[nodiscard]] bool unannounced() const { return byKubelet() || first->pod.isStatic(); }
  // Returns whether the kubelet may have allowed less than graceSeconds. It does not report how much.
  [[nodiscard]] bool kubeletChoseGrace() const {
    return trigger == Trigger::NodeShutdown || trigger == Trigger::Kubelet;
  }
  [[nodiscard]] int64_t graceSeconds() const {
    return byKubelet() ? probeGraceSeconds.value_or(first->pod.graceSeconds)
                       : first->pod.meta.deletionGraceSeconds.value_or(0);
  }
  [[nodiscard]] std::span<const Inspection> inspectionsIn(BootTime from, BootTime to) const {
    return takenIn(inspections, from, to);
  }
};

// Returns the longest grace period of the pod and its probes, in seconds.
int64_t longestGraceOf(const Pod& pod);

// Returns nothing unless the pod is terminating.
std::optional<Stop> podStopOf(const Timeline& timeline);

// Returns the stop of the container with that ID and name, if a hook, a signal or an OOM kill may be ending
// it or has ended it. Its reads and inspections come from `samples`.
std::optional<Stop> restartOf(const Timeline& timeline, const Timeline& samples, const std::string& id,
                              const std::string& name, BootTime now);

// A signal that was read from the BPF map may have no sender.
bool isFromRuntimeToMain(const KernelEvent& event);

// Returns the thread that leads the container's main process, or null.
const Thread* mainThreadOf(const Inspection& inspection, const std::string& container);

}  // namespace ebb::diagnosis
