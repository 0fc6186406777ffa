// Defines the table of harms. wording.h explains the syntax of its sentences.
#pragma once

#include "ebb/api/findings.h"

namespace ebb::diagnosis {

struct HarmInfo {
  HarmCode key;
  RemedyKind remedy;
  std::string_view detail;
  bool countsRequests = false;  // each one is a request of a client outside the pod
};

inline constexpr auto kHarms = std::to_array<HarmInfo>({
    // Decided in pod/connection_harms.cpp.
    {HarmCode::ConnectionsRefused, RemedyKind::AddSleep,
     "{count} on {ports}; the last came {durationMs} after the deletion.", true},
    {HarmCode::ConnectionsDropped, RemedyKind::AddSleep,
     "{count} on {ports} came after the pod's network had gone; the last came {durationMs} after the "
     "deletion.",
     true},
    {HarmCode::DatagramsDropped, RemedyKind::AddSleep,
     "{count} flow{s} to UDP {ports} found no socket; the last began {durationMs} after the deletion.", true},
    {HarmCode::ConnectionsReset, RemedyKind::AddSleep,
     "{count} connection{s} on {ports} had not been accepted or had unread data.", true},
    {HarmCode::RequestsCut, RemedyKind::FinishRequests,
     "{count} connection{s} on {ports} {were} closed with a request unanswered.", true},

    // Decided in pod/call_harms.cpp.
    {HarmCode::SidecarStoppedFirst, RemedyKind::UseNativeSidecar,
     "Container {called} had closed {ports}, so {count} call{s} of container {caller} failed."},

    // Decided in pod/process_harms.cpp.
    {HarmCode::HookFailed, RemedyKind::RepairHook, "The preStop command exited with status {exitCode}."},
    {HarmCode::CrashedOnShutdown, RemedyKind::FixCrash, "{process} died of {signal} during the stop."},
    {HarmCode::ChildrenKilled, RemedyKind::ExecServer,
     "SIGKILL ended {child}[ and {others} more] [during its shutdown on {signal}|before it got the stop "
     "signal], "
     "because {process} exited first."},

    // Decided in pod/work_harms.cpp.
    {HarmCode::WorkInterrupted, RemedyKind::RaiseGracePeriod,
     "SIGKILL ended {process}[ and {others} more] in the middle of its work."},

    // Decided in pod/network_harms.cpp.
    {HarmCode::NetworkNotReleased, RemedyKind::ReleaseAddress,
     "CNI plugin {plugin} failed its DEL with exit status {exitCode}, and the runtime did not try again."},

    // Decided in workload/outage.cpp.
    {HarmCode::NoReadyReplica, RemedyKind::KeepReplica,
     "{workload} {has had/had} no ready pod for {at least /}{durationMs}."},
});
static_assert(hasOneRowForEachKey(kHarms), "each HarmCode needs exactly one row in kHarms");

}  // namespace ebb::diagnosis
