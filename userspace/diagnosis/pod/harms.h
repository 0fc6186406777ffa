// Decides what a pod's stop broke, however fast it was.
#pragma once

#include "diagnosis/pod/milestones.h"

namespace ebb::diagnosis {

struct HarmInfo {
  HarmCode key;
  std::string_view fix;
  bool countsRequests = false;  // each one is a request of a client outside the pod
};

inline constexpr auto kHarms = std::to_array<HarmInfo>({
    // Decided in connection_harms.cpp, which fills in the length of the sleep.
    {HarmCode::ConnectionsRefused,
     "Keep serving until traffic stops: add a preStop sleep of {}, then finish open requests.", true},
    {HarmCode::ConnectionsReset,
     "Keep serving until traffic stops: add a preStop sleep of {}, then finish open requests.", true},
    {HarmCode::RequestsCut,
     "On the stop signal, close the listener and finish the open requests before the process exits.", true},
    {HarmCode::SidecarStoppedFirst,
     "Make the container that is called a native sidecar: move it to initContainers, with restartPolicy "
     "Always."},
    // Decided in process_harms.cpp.
    {HarmCode::HookFailed,
     "Repair the preStop hook, because the stop signal follows at once when it fails. For a plain delay, use "
     "the sleep action, which needs no program in the image."},
    {HarmCode::CrashedOnShutdown,
     "Fix the crash in the program's shutdown. Its last log lines or its core dump show where it is."},
    {HarmCode::ChildrenKilled,
     "Make the server the main process: start it directly or with `exec`. If a script must stay, pass the "
     "signal on and wait inside the trap: `PROGRAM & pid=$!; trap 'kill $pid; wait $pid' TERM; wait`."},
});
static_assert(hasOneRowForEachKey(kHarms), "each HarmCode needs exactly one row in kHarms");

Harm harmOf(HarmCode code, Basis basis, std::string_view detail, int64_t count = 1);

// These add to `status.harms`. The first also sets `status.traffic`.
void findConnectionHarms(const PodMilestones& milestones, PodTeardown::Status& status);
void findProcessHarms(const PodMilestones& milestones, PodTeardown::Status& status);

}  // namespace ebb::diagnosis
