// Reads what happened to the containers of a stop, and when. It decides no causes.
#pragma once

#include <set>

#include "diagnosis/findings/gaps.h"
#include "diagnosis/pod/stop.h"

namespace ebb::diagnosis {

struct ContainerMilestones {
  std::string id;
  std::string name;
  Hook hook;
  bool sidecar = false;
  BootTime appeared;  // the first event of its cgroup

  Moment hookStarted;
  Moment hookEnded;
  uint32_t hookPid = 0;
  std::optional<uint32_t> hookStatus;
  bool anyExec = false;          // the runtime started a process in it around the deletion
  bool hookSeen = false;         // if false, `hookStarted` is inferred from the spec
  bool hookStartedLate = false;  // the kubelet waited for it for the whole grace period, and it had not run

  Moment signalled;
  Signal signal;
  bool signalSeen = false;  // if false, it was sent before the agent started, and `signal` is inferred
  Process main;
  std::vector<const KernelEvent*> forwards;  // signals between its own processes, since the stop signal

  std::vector<const KernelEvent*>
      childExits;  // of descendants that crashed, were killed or gave up since then
  std::vector<const KernelEvent*> interrupts;

  Moment killed;
  Moment oomKilled;
  Moment exited;
  std::optional<uint32_t> exitStatus;
  Moment emptied;

  // Returns when the main process was killed or exited, or else when the cgroup became empty.
  [[nodiscard]] Moment ended() const;
  [[nodiscard]] bool diedOfStopSignal() const;
};

// Holds all that the diagnosis of a container may use, whatever the stop's trigger.
struct StopMilestones : Stop {
  BootTime start;
  BootTime end;  // the current time, if not complete
  bool complete = false;
  std::vector<ContainerMilestones> containers;
  const Traffic* traffic = nullptr;  // null if it was not counted, or no container ran
  Traffic clients;                   // these two divide it by who called
  Traffic monitors;
  Moment unreachable;  // from this time, no packet reaches the pod
  std::set<Gap> gaps;
  // This is set if the stop began before tracing did. What had happened by then has no time of its own.
  Moment firstLook;

  [[nodiscard]] bool lostEvents() const { return gaps.contains(Gap::LostEvents); }
  [[nodiscard]] bool partial() const {
    return std::ranges::any_of(gaps, [](Gap gap) { return rowOf(kGaps, gap).partial; });
  }
  // Returns null if no container of the stop has this id.
  [[nodiscard]] const ContainerMilestones* container(const std::string& id) const;
  // Returns the time of the first hook or stop signal in any container.
  [[nodiscard]] Moment firstAction() const;
};

StopMilestones readContainers(Stop stop, const Timeline& timeline, BootTime now);

// Predicts what would happen to the stop signal if it were sent to this main process now. `spec` may be null.
Signal forecastStop(const Thread& main, const Container* spec);

}  // namespace ebb::diagnosis
