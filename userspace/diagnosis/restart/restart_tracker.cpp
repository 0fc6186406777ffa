#include "diagnosis/restart/restart_tracker.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// Two inspections this far apart show what a process waits for.
constexpr Duration kSampleGap = 250ms;
constexpr Duration kBetweenProbeLooks = 3s;
constexpr Duration kLongestRest = 10s;
constexpr Duration kReadPeriod = 1s;
// Clients of a container that has ended are counted at least this long, and at most as long as the next.
constexpr Duration kFirstRefusal = 2s;
constexpr Duration kLastRefusal = 30s;
// A watch that is down may delay the Pod this long. Samples are kept as long.
constexpr Duration kPodPatience = 5min;
constexpr Duration kSandboxLead = 30s;

bool mayEndContainer(const KernelEvent& event, const Pod* pod) {
  if (event.kind == EventKind::OomKill || (event.kind == EventKind::Signal && isFromRuntimeToMain(event)))
    return true;
  const Container* spec = pod == nullptr ? nullptr : pod->container(event.container);
  return event.kind == EventKind::Exec && spec != nullptr && spec->preStop.kind == HookKind::Exec &&
         event.fingerprint == spec->preStop.fingerprint;
}

bool isNearRestart(const ProbedPort& port, const Pod& pod) {
  return std::ranges::any_of(pod.containers, [&](const Container& container) {
    const Probe* probe = pod.restartingProbeOf(container.name, container.started);
    return probe != nullptr && probe->port == port.number && port.failures > probe->routineFailures();
  });
}

// The Pod shows no ID for a container until its postStart hook has succeeded.
std::string nameInPostStart(const Pod& pod) {
  const auto isInHook = [](const Container& each) {
    return each.postStart != HookKind::None && !each.running;
  };
  return std::ranges::count_if(pod.containers, isInHook) == 1
             ? std::ranges::find_if(pod.containers, isInHook)->name
             : "";
}

std::string openKeyOf(const TeardownStatus& status) {
  std::set<std::string> codes;
  for (const Cause& cause : status.causes) {
    if (cause.warns() && cause.costMs > 0) codes.insert(nameOf(cause.code));
  }
  return join({codes.begin(), codes.end()}, " ");
}

}  // namespace

// Does one review of one pod.
class RestartTracker::Reviewer {
 public:
  Reviewer(Watched& pod, const Timeline& timeline, const Thresholds& thresholds, BootTime now)
      : pod_(pod), timeline_(timeline), thresholds_(thresholds), now_(now) {}

  void follow() {
    if (pod_.probeInspections > 0) {
      review.inspectProbe = true;
      if (--pod_.probeInspections > 0) again(now_ + kSampleGap);
    }
    reviewEach([&](const ContainerRun& run, Candidate& candidate) { return follow(run, candidate); });
  }

  // The containers that a teardown stops belong to it, whoever began to stop them.
  void handOver() {
    const auto stop = pod_.candidates.empty() ? std::nullopt : podStopOf(timeline_);
    reviewEach([&](const ContainerRun& run, Candidate& /*candidate*/) {
      auto found = diagnose(run);
      if (found && found->emptied && found->observed && stop &&
          std::ranges::count(stop->cgroups, run.id, &ContainerEvents::id) == 0)
        finish(run, std::move(found->record));
      return false;
    });
  }

  RestartReview review;
  Moment due;

 private:
  // `stays` returns whether the container is still a candidate.
  void reviewEach(const auto& stays) {
    for (auto each = pod_.candidates.begin(); each != pod_.candidates.end();) {
      auto& [id, candidate] = *each;
      const size_t before = review.records.size();
      if (stays(runOf(id, candidate), candidate)) {
        ++each;
        continue;
      }
      if (candidate.written && review.records.size() == before) {
        ContainerRestart& record = review.records.emplace_back(std::move(*candidate.written));
        record.status.state = State::Complete;
      }
      pod_.countedUntil = std::max(pod_.countedUntil, candidate.since);
      each = pod_.candidates.erase(each);
    }
  }

  [[nodiscard]] ContainerRun runOf(const std::string& id, const Candidate& candidate) const {
    ContainerRun run{.id = id};
    if (pod_.runs.contains(id)) {
      run = pod_.runs.at(id);
    } else if (!timeline_.views.empty()) {
      run.name = nameInPostStart(timeline_.views.back().pod);
    }
    run.afterSandbox = std::ranges::any_of(timeline_.events, [&](const KernelEvent& e) {
      return e.kind == EventKind::Exit && e.process && e.process->comm == "pause" &&
             e.at <= candidate.since && e.at > std::max(candidate.since - kSandboxLead, firstEventOf(id));
    });
    return run;
  }

  [[nodiscard]] BootTime firstEventOf(const std::string& id) const {
    const auto first = std::ranges::find(timeline_.events, id, &KernelEvent::container);
    return first == timeline_.events.end() ? BootTime() : first->at;
  }

  [[nodiscard]] std::optional<RestartDiagnosis> diagnose(const ContainerRun& run) const {
    return diagnoseRestart(timeline_, pod_.samples, run, now_, thresholds_);
  }

  bool follow(const ContainerRun& run, Candidate& candidate) {
    if (run.name.empty()) return awaitPod(candidate.since);
    auto found = diagnose(run);
    if (!found) return false;
    if (!found->emptied) {
      followStop(std::move(*found), candidate);
      return true;
    }
    const BootTime readAt = pod_.samples.occupancy.empty() ? BootTime() : pod_.samples.occupancy.back().at;
    if (now_ < *found->emptied + kLastRefusal &&
        (readAt < *found->emptied + kFirstRefusal || found->clientsStillFail)) {
      again(now_ + kReadPeriod);
      return true;
    }
    if (!run.ended) return awaitPod(*found->emptied);
    if (!mayBeEndOfPod(*found)) finish(run, std::move(found->record));
    return false;
  }

  // The kubelet gives no reason when it stops a static pod, or the sidecars of a pod that has failed.
  [[nodiscard]] bool mayBeEndOfPod(const RestartDiagnosis& found) const {
    const Pod& pod = timeline_.views.back().pod;
    const auto spec = std::ranges::find(pod.containers, found.record.spec.container, &Container::name);
    return pod.finished() && !found.observed &&
           (pod.isStatic() || spec->sidecar || !pod.stopReason.empty() ||
            !found.record.status.needsAttention());
  }

  bool awaitPod(BootTime since) {
    again(since + kPodPatience);
    return now_ < since + kPodPatience;
  }

  // Many containers can hang at once, so the inspections of each become rarer.
  void followStop(RestartDiagnosis found, Candidate& candidate) {
    const BootTime inspectAt = *std::max(candidate.inspectAt, {found.lastStepAt + thresholds_.workload});
    if (now_ >= inspectAt) {
      review.inspectStop = true;
      const Duration rest = std::min(now_ - found.lastStepAt, kLongestRest);
      candidate.inspectAt = now_ + (++candidate.inspections == 1 ? kSampleGap : rest);
    }
    again(std::max(inspectAt, candidate.inspectAt.value_or(inspectAt)));
    TeardownStatus& status = found.record.status;
    const bool wasInspected =
        takenIn(pod_.samples.inspections, found.lastStepAt, now_).size() >= 2 || candidate.inspections > 3;
    if (!found.observed || !wasInspected ||
        openKeyOf(status) == (candidate.written ? openKeyOf(candidate.written->status) : ""))
      return;
    // Counts of requests still grow, and would belong to a teardown that began now.
    std::erase_if(status.harms, [](const Harm& harm) { return harm.code != HarmCode::HookFailed; });
    candidate.written = review.records.emplace_back(std::move(found.record));
  }

  void finish(const ContainerRun& run, ContainerRestart record) {
    pod_.finished.insert(run.id);
    review.records.push_back(std::move(record));
  }

  // Times are rounded up, so that containers share their wake-ups and inspections.
  void again(BootTime at) {
    due = earliest(due, at + (kSampleGap - 1ns) - (at.time_since_epoch() - 1ns) % kSampleGap);
  }

  Watched& pod_;
  const Timeline& timeline_;
  const Thresholds& thresholds_;
  BootTime now_;
};

void RestartTracker::notice(const PodSeen& view) {
  Watched& pod = pods_[view.podUid];
  std::set<std::string> shown;
  for (const Container& spec : view.pod.containers) {
    const uint32_t earlierHash =
        std::exchange(pod.specHashes.try_emplace(spec.name, spec.specHash).first->second, spec.specHash);
    for (const std::string& id : {spec.id, spec.lastRun.value_or(LastRun()).id}) {
      if (id.empty()) continue;
      shown.insert(id);
      pod.runs.try_emplace(id, ContainerRun{id, spec.name});
    }
    for (auto& [id, run] : pod.runs) {
      if (run.name != spec.name || run.ended) continue;
      run.ended = id != spec.id || spec.exitCode || id == spec.lastRun.value_or(LastRun()).id ||
                  (run.ran && !spec.running);
      run.ran |= !run.ended && spec.running;
      run.started |= !run.ended && spec.started;
      if (earlierHash != spec.specHash) run.specChangedAt = view.at;
    }
  }
  std::erase_if(pod.runs, [&](const auto& run) {
    return !shown.contains(run.first) && !pod.candidates.contains(run.first);
  });
  std::erase_if(pod.finished, [&](const std::string& id) { return !pod.runs.contains(id); });
  if (!pod.candidates.empty()) schedule_[view.podUid] = {};
}

void RestartTracker::notice(const KernelEvent& event, const Timeline& timeline) {
  const Pod* spec = timeline.views.empty() ? nullptr : &timeline.views.back().pod;
  if (event.probed && spec != nullptr && isNearRestart(*event.probed, *spec)) {
    Watched& pod = pods_[event.podUid];
    if (pod.probeFailedAt > event.at - kBetweenProbeLooks) return;
    pod.probeFailedAt = event.at;
    pod.probeInspections = 2;
    schedule_[event.podUid] = {};
  } else if (mayEndContainer(event, spec) && !pods_[event.podUid].finished.contains(event.container)) {
    Candidate& candidate = pods_[event.podUid].candidates[event.container];
    candidate.since = std::max(candidate.since, event.at);
    schedule_[event.podUid] = {};
  } else if (event.kind == EventKind::Emptied && isOpen(event.podUid)) {
    schedule_[event.podUid] = {};
  }
}

bool RestartTracker::keep(const Observation& sample) {
  const auto found = pods_.find(podUidOf(sample));
  if (found == pods_.end()) return false;
  Watched& pod = found->second;
  const bool isInspection = std::holds_alternative<Inspection>(sample);
  if (pod.candidates.empty() && !(isInspection && pod.probeFailedAt)) return false;
  auto& inspections = pod.samples.inspections;
  if (pod.candidates.empty() && inspections.size() > 1)
    inspections.erase(inspections.begin(), inspections.end() - 1);
  pod.samples.add(sample);
  if (isInspection && !pod.candidates.empty() && pod.probeInspections == 0) schedule_[found->first] = {};
  return true;
}

bool RestartTracker::wantsRead(const std::string& podUid, BootTime now) const {
  if (!isOpen(podUid)) return false;
  const auto& reads = pods_.at(podUid).samples.occupancy;
  return reads.empty() || now - reads.back().at >= kSampleGap / 2;
}

RestartReview RestartTracker::review(const std::string& podUid, const Timeline& timeline, bool terminating,
                                     BootTime now) {
  const auto found = pods_.find(podUid);
  schedule_.erase(podUid);
  if (found == pods_.end()) return {};
  Watched& pod = found->second;
  Reviewer reviewer(pod, timeline, thresholds_, now);
  terminating ? reviewer.handOver() : reviewer.follow();
  if (reviewer.due) schedule_[podUid] = *reviewer.due;
  if (pod.candidates.empty()) pod.samples.occupancy.clear();
  return std::move(reviewer.review);
}

bool RestartTracker::isOpen(const std::string& podUid) const {
  const auto found = pods_.find(podUid);
  return found != pods_.end() && !found->second.candidates.empty();
}

BootTime RestartTracker::countedUntil(const std::string& podUid) const {
  const auto found = pods_.find(podUid);
  return found == pods_.end() ? BootTime() : found->second.countedUntil;
}

void RestartTracker::expire(BootTime now) {
  for (auto& [uid, pod] : pods_) {
    if (!pod.candidates.empty() || pod.probeFailedAt > now - kPodPatience) continue;
    pod.samples = {};
    pod.probeFailedAt.reset();
  }
}

void RestartTracker::forget(const std::string& podUid) {
  pods_.erase(podUid);
  schedule_.erase(podUid);
}

}  // namespace ebb::diagnosis
