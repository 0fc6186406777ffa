// Divides a pod's timeline into stops, and gives each container and each stop signal to one of them. A Stop
// points into its Timeline, so it must not outlive it.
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

struct Stop {
  std::string name;  // of its record
  Trigger trigger = Trigger::Deletion;
  Window window;
  const PodSeen* first = nullptr;  // the view that shows the trigger, if one does
  const PodSeen* last = nullptr;
  std::span<const PodSeen> views;
  std::span<const Inspection> inspections;
  std::vector<ContainerEvents> cgroups;    // of the containers that it stops
  std::vector<ContainerEvents> sandboxes;  // the one that counts comes last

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
    return byKubelet() ? first->pod.graceSeconds : first->pod.meta.deletionGraceSeconds.value_or(0);
  }
  // Returns the inspections that were taken in [from, to].
  [[nodiscard]] std::span<const Inspection> inspectionsIn(BootTime from, BootTime to) const;
};

// Returns the restarts, and last the stop of the whole pod if it is terminating.
std::vector<Stop> stopsOf(const Timeline& timeline);

// Returns the thread that leads the container's main process, or null.
const Thread* mainThreadOf(const Inspection& inspection, const std::string& container);

}  // namespace ebb::diagnosis
