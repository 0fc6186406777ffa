#include "diagnosis/pod/write_policy.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

// A pod whose processes have exited is usually gone within this time, even under a busy kubelet.
constexpr Duration kWindDown = 8s;

// A record is written again only when one of these two keys changes.
std::string findingsKey(const PodTeardown::Status& status) {
  std::vector<std::string> causes;
  causes.reserve(status.causes.size());
  for (const Cause& cause : status.causes) causes.push_back(changeKey(cause));
  // A change of the first cause needs a write. A change in the order of the others does not.
  if (!causes.empty()) std::sort(causes.begin() + 1, causes.end());
  for (const Harm& harm : status.harms) causes.push_back(nameOf(harm.code));
  return fmt::format("{} {}", nameOf(status.state), join(causes, "|"));
}

std::string progressKey(const PodTeardown::Status& status, bool overdue) {
  const int alive = status.processesAlive ? static_cast<int>(*status.processesAlive) : -1;
  // Every teardown unmounts its volumes, which is worth a write only if the pod is overdue.
  const std::string volumes = overdue && status.mountedVolumes ? join(*status.mountedVolumes, ",") + ";" : "";
  return fmt::format("{} {} {}", alive, status.mayStart == true, volumes);
}

// A graceful stop is written once, at its end. A long one is written before the API alone shows it as
// overdue. Returns how much longer its record waits.
Duration patienceLeft(const Pod& pod, const PodTeardown::Status& status) {
  if (status.needsAttention() || status.forced) return Duration::zero();
  const Duration patience =
      std::min<Duration>(pod.longestSleep(), 10s) + (status.processesAlive == false ? kWindDown : 3s);
  return patience - std::chrono::milliseconds(status.durationMs);
}

bool isWorthFirstWrite(const Diagnosis& diagnosis, const Pod& pod, BootTime now) {
  const PodTeardown::Status& status = diagnosis.record.status;
  const bool holdsQuota = diagnosis.quotaRecordAt && now >= diagnosis.quotaRecordAt;
  const bool hasNews = !status.causes.empty() && patienceLeft(pod, status) <= 0s;
  return !diagnosis.routine && (status.complete() || hasNews || holdsQuota);
}

}  // namespace

Moment WritePolicy::firstWriteAt(const PodTeardown::Status& status, const Pod& pod, BootTime now) const {
  return written_ || status.causes.empty() ? Moment() : now + patienceLeft(pod, status);
}

bool WritePolicy::takeDue(const Diagnosis& diagnosis, const Pod& pod, Occasion occasion, BootTime now) {
  const PodTeardown::Status& status = diagnosis.record.status;
  exitedAt_ = status.processesAlive == false ? earliest(exitedAt_, now) : Moment();
  const bool urgent = status.forced && !written_;
  if (occasion.awaitsInspection && !urgent) return false;
  if (!written_ && !isWorthFirstWrite(diagnosis, pod, now)) return false;

  Written next{findingsKey(status), progressKey(status, occasion.overdue), status.safeToForce()};
  if (written_ && written_->findings == next.findings) {
    // A record that calls a forced delete safe must never be out of date.
    const bool canWait = occasion.exitCanWait && exitedAt_ > now - kWindDown && !written_->safeToForce;
    if (canWait || written_->progress == next.progress) return false;
  }
  written_ = std::move(next);
  return true;
}

}  // namespace ebb::diagnosis
