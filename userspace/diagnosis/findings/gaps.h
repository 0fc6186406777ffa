// Defines the table of gaps in the evidence. Each one becomes an entry of `status.notWatched`.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// If two gaps have the same `what`, a record shows the one that comes first here.
EBB_NAMED_ENUM(Gap, NoAgent, LostEvents, UnknownCgroups, SandboxedRuntime, MissedEvents, Reboot, MissedEnd,
               MissedStart, NotCounted, NoRefusals, CountedLate, TooManyPorts, ClientsStillCame, NoMountTable,
               UdpPort, UnclearRequests, UnclearCalls)

struct GapInfo {
  Gap key;
  Unwatched what;
  std::string_view detail;
  bool partial = false;  // the phases and causes may be wrong, so the evidence is Partial
};

inline constexpr auto kGaps = std::to_array<GapInfo>({
    {Gap::NoAgent, Unwatched::Processes, "No record came from the node's agent, so only the API was seen."},
    {Gap::LostEvents, Unwatched::Processes, "Some of the pod's events were lost.", true},
    {Gap::UnknownCgroups, Unwatched::Processes, "The agent found no cgroup of the pod.", true},
    {Gap::SandboxedRuntime, Unwatched::Processes, "The pod's runtime hides them from the node's kernel."},
    {Gap::MissedEvents, Unwatched::Processes, "The agent missed a signal, an exit or a cgroup's removal.",
     true},
    {Gap::Reboot, Unwatched::Processes, "The node rebooted during the teardown.", true},
    {Gap::MissedEnd, Unwatched::Processes, "No agent saw the end of the teardown.", true},
    {Gap::MissedStart, Unwatched::Start, "The stop began before the agent heard of it.", true},
    {Gap::NotCounted, Unwatched::Connections, "The agent did not count this pod's connections."},
    {Gap::NoRefusals, Unwatched::Connections, "This kernel does not report refused connections."},
    {Gap::CountedLate, Unwatched::Connections, "The agent began to count connections only during the stop."},
    {Gap::TooManyPorts, Unwatched::Connections, "The pod used more ports than the agent counts."},
    {Gap::ClientsStillCame, Unwatched::LateClients,
     "Clients were still arriving when the agent could last count them."},
    {Gap::NoMountTable, Unwatched::Mounts, "The agent cannot read the kubelet's mount table."},
    {Gap::UdpPort, Unwatched::Datagrams, "The pod declares a UDP port whose socket the agent did not find."},
    {Gap::UnclearRequests, Unwatched::Requests,
     "The pod closed connections that were in use, and the kernel cannot tell whether a request was open."},
    {Gap::UnclearCalls, Unwatched::LocalCalls,
     "A container stopped while another may have been calling it, and the kernel cannot tell whether a call "
     "failed."},
});
static_assert(hasOneRowForEachKey(kGaps), "each Gap needs exactly one row in kGaps");

inline void addGap(PodTeardown::Status& status, Gap gap) {
  const GapInfo info = rowOf(kGaps, gap);
  status.addNotWatched({info.what, std::string(info.detail)});
  if (info.partial && status.evidence == Evidence::Kernel) status.evidence = Evidence::Partial;
  if (info.what == Unwatched::Connections && status.traffic && status.traffic->notWatched.empty())
    status.traffic->notWatched = info.detail;
}

}  // namespace ebb::diagnosis
