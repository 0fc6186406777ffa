#include "diagnosis/workload/outage.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/pod/ignore_list.h"

namespace ebb::diagnosis {
namespace {

// While a Service has no ready endpoint, kube-proxy uses those that are terminating and still serve.
bool servedThrough(const Outage& outage, const PodTeardown::Status& status) {
  return outage.ended && !status.containers.empty() &&
         std::ranges::all_of(status.containers,
                             [&](const ContainerStop& stop) {
                               return !stop.exitMs || stop.signalMs >= toMillis(outage.length);
                             }) &&
         std::ranges::any_of(status.containers,
                             [](const ContainerStop& stop) { return stop.signalMs.has_value(); });
}

Harm harmOfOutage(const Pod& pod, const Outage& outage, const PodTeardown::Status& status) {
  const Workload workload = pod.workloadOrSelf();
  Facts facts{.durationMs = toMillis(outage.length),
              .names = {{"workload", fmt::format("{} {}", workload.kind, workload.name)}},
              .current = !outage.ended};
  const bool served = outage.hasClients && servedThrough(outage, status);
  if (served) facts.reason = Reason::OldPodServed;
  PodTeardown::Status own;
  Harm& harm = own.harms.emplace_back(harmOf(HarmCode::NoReadyReplica, Basis::Observed, facts));
  harm.durationMs = facts.durationMs;
  if (served || !outage.hasClients) harm.severity = Severity::Info;
  if (!outage.hasClients) harm.remedy = Remedy{RemedyKind::NoneNoService};
  IgnoreList(pod).applyTo(own);
  putIntoWords(own);
  return own.harms.front();
}

}  // namespace

void addOutage(const Pod& pod, const Outage& outage, PodTeardown::Status& status) {
  std::erase_if(status.harms, [](const Harm& harm) { return harm.code == HarmCode::NoReadyReplica; });
  const Harm added = harmOfOutage(pod, outage, status);
  status.harms.insert(added.warns() ? status.harms.begin() : status.harms.end(), added);
  if (!outage.hasClients || added.facts.reason == Reason::OldPodServed) return;
  // The clients had no other pod to go to, so they say nothing of the sleep that a balancer needs.
  for (Harm& harm : status.harms) {
    if (!harm.remedy || harm.remedy->kind != RemedyKind::AddSleep) continue;
    harm.remedy = Remedy{RemedyKind::KeepReplica};
    putIntoWords(harm);
  }
  if (status.traffic) status.traffic->sleepSeconds.reset();
}

void closeOutage(PodTeardown::Status& status) {
  for (Harm& harm : status.harms) {
    if (harm.code != HarmCode::NoReadyReplica || !std::exchange(harm.facts.current, false)) continue;
    harm.facts.reason = Reason::EndNotSeen;
    putIntoWords(harm);
  }
}

bool awaitsReplica(const PodTeardown::Status& status) {
  const Harm* outage = status.outage();
  return outage != nullptr && outage->warns() && outage->facts.current &&
         outage->durationMs < toMillis(kAwaitReplicaFor);
}

}  // namespace ebb::diagnosis
