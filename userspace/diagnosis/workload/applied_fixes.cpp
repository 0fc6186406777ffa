#include "diagnosis/workload/applied_fixes.h"

#include <algorithm>

#include "diagnosis/findings/wording.h"
#include "diagnosis/pod/ignore_list.h"
#include "diagnosis/pod/severity.h"
#include "diagnosis/workload/history.h"

namespace ebb::diagnosis {
namespace {

bool hasRemedy(const Pod& pod, const std::string& containerName, const Remedy& remedy, int64_t graceBefore) {
  const auto container = std::ranges::find(pod.containers, containerName, &Container::name);
  if (container == pod.containers.end()) return false;
  const int64_t seconds = remedy.seconds.value_or(INT32_MAX);
  if (remedy.caveat == Reason::OverHalfOfGrace) return pod.graceSeconds >= seconds;
  if (remedy.caveat == Reason::OverExpected || remedy.caveat == Reason::NothingInProgress)
    return toMillis(expectedShutdownOf(pod).value_or(0s)) / 1000 >= seconds;
  return (remedy.kind == RemedyKind::AddSleep && container->preStop.sleepSeconds >= seconds) ||
         (remedy.kind == RemedyKind::UseNativeSidecar && container->sidecar) ||
         (remedy.kind == RemedyKind::RaiseGracePeriod && !remedy.caveat && pod.graceSeconds > graceBefore);
}

bool wouldBeIgnored(const Pod& pod, const auto& finding) {
  PodTeardown::Status status;
  if constexpr (std::is_same_v<decltype(finding), const Harm&>) {
    status.harms = {finding};
  } else {
    status.causes = {finding};
  }
  IgnoreList(pod).applyTo(status);
  return !status.needsAttention();
}

}  // namespace

const Pod* successorOf(const StopTotals& stopped, const std::vector<Pod>& pods) {
  const Pod* newest = nullptr;
  for (const Pod& pod : pods) {
    if (!isRunning(pod)) continue;
    if (stopped.revision.empty() || pod.revision() == stopped.revision) return nullptr;
    if (newest == nullptr || pod.meta.createdAt > newest->meta.createdAt) newest = &pod;
  }
  return newest;
}

void dropAppliedFixes(StopTotals& stopped, const Pod& successor) {
  const auto drop = [&](auto& finding) {
    if (!finding.warns() || !finding.remedy) return;
    const auto hasIt = [&](const std::string& container) {
      return hasRemedy(successor, container, *finding.remedy, stopped.graceSeconds);
    };
    if (std::ranges::all_of(finding.remedy->containers.value_or(std::vector{finding.container}), hasIt) ||
        wouldBeIgnored(successor, finding)) {
      finding.remedy = Remedy{RemedyKind::NoneApplied};
      putIntoWords(finding);
    }
  };
  std::ranges::for_each(stopped.causes, drop);
  std::ranges::for_each(stopped.harms, drop);
}

}  // namespace ebb::diagnosis
