// Defines the table of phases. It says when each phase is overdue, which component it measures, and how it is
// drawn.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// Holds the values of the agent's --overdue-* flags.
struct Thresholds {
  Duration workload = 1s;
  Duration platform = 5s;
  // If the API still shows a pod as running this long after its processes exited, the agent writes a record
  // so that the pod's quota can be released. Zero turns this off.
  Duration exit = 1s;
};

struct PhaseInfo {
  PhaseName key;
  // The colours can be told apart by readers with red-green colour blindness.
  std::string_view colour;
  std::string_view legend;
  // `ebb why` rules this component out if the phase was short.
  std::string_view owner;
  Duration Thresholds::*overdueAfter = &Thresholds::platform;
  // Time in this phase that no container's cause covers gets its own cause if it is at least this long.
  Duration Thresholds::*unexplainedAfter = overdueAfter;
};

// Legends list the phases in this order.
inline constexpr auto kPhases = std::to_array<PhaseInfo>({
    {PhaseName::Drain, "#4a4f9c", "pods leave the node"},
    {PhaseName::Removal, "#a9acd9", "the empty Node is deleted"},
    {PhaseName::Orphans, "#7a1f1a", "pods remain without a Node"},
    {PhaseName::Notice, "#8d97a8", "the kubelet reacts", "the kubelet"},
    // Outside the hooks themselves, this phase is time that the kubelet and the runtime use.
    {PhaseName::Hook, "#e69f00", "preStop runs, or a sidecar waits", "", &Thresholds::workload,
     &Thresholds::platform},
    {PhaseName::Shutdown, "#d55e00", "it runs after its stop signal", "", &Thresholds::workload},
    {PhaseName::Kill, "#1c2330", "the last processes exit"},
    {PhaseName::Runtime, "#0072b2", "the sandbox stops", "the runtime"},
    {PhaseName::Network, "#56b4e9", "CNI plugins run DEL", "the network"},
    {PhaseName::Cleanup, "#009e73", "volumes and cgroups are removed", "volumes"},
    {PhaseName::Api, "#cc79a7", "the Pod object is removed", "finalizers"},
});
static_assert(hasOneRowForEachKey(kPhases), "each PhaseName needs exactly one row in kPhases");

}  // namespace ebb::diagnosis
