#include "diagnosis/workload/verification.h"

#include <algorithm>

#include "diagnosis/node/settling.h"
#include "diagnosis/workload/applied_fixes.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/restarts.h"
#include "diagnosis/workload/totals.h"

namespace ebb::diagnosis {
namespace {

// Creation times are whole seconds, and a controller makes a new workload's pods within this time.
constexpr Duration kCreationLag = 2s;
// If a balancer still sends clients to a pod that has gone, its history shows the first within this time.
constexpr Duration kFirstLateClient = 5s;
// A restart is usually in its history within this time.
constexpr Duration kRestartRecordLag = 25s;
constexpr int32_t kExitCodeOfSigkill = 137;

std::string warningCodesOf(const auto& findings) {
  std::vector<std::string> codes;
  const auto add = [&](const auto& finding) {
    if (finding.warns() && std::ranges::count(codes, nameOf(finding.code)) == 0)
      codes.push_back(nameOf(finding.code));
  };
  std::ranges::for_each(findings.harms, add);
  std::ranges::for_each(findings.causes, add);
  return join(codes, ", ");
}

std::string countOf(int64_t count, std::string_view noun) {
  return counted(static_cast<size_t>(count), noun);
}

std::string portListOf(const std::vector<uint32_t>& ports) {
  std::vector<std::string> numbers(ports.size());
  std::ranges::transform(ports, numbers.begin(), [](uint32_t port) { return std::to_string(port); });
  return (ports.size() == 1 ? "port " : "ports ") + join(numbers, ", ");
}

void checkDuration(const std::string& subject, int64_t millis, Duration within, Verification& into) {
  if (within == 0s || millis <= toMillis(within)) return;
  into.failures.push_back(fmt::format("{} took {}, and the limit is {}. Shorten the stop, or raise --within.",
                                      subject, formatMillis(millis), formatDuration(within)));
}

class WorkloadCheck {
 public:
  WorkloadCheck(const WorkloadFacts& facts, WallTime from, WallTime now, const VerificationRules& rules,
                Verification& into)
      : facts_(facts),
        status_(facts.history.status),
        from_(from),
        now_(now),
        rules_(rules),
        into_(into),
        name_(fmt::format("{}/{} in {}", lowercase(facts.history.spec.workload.kind),
                          facts.history.spec.workload.name, facts.history.meta.ns)),
        revisions_(totalsByRevision(facts.history, from)) {
    for (const StopTotals& revision : revisions_) addStops(all_, revision);
  }

  void run() {
    checkRollout();
    checkHistoryIsCurrent();
    if (facts_.whole && status_.watchedSince > from_) checkTimeBeforeWatch(*status_.watchedSince);
    if (facts_.restartsCount) checkRestarts();
    if (all_.stops == 0) return;
    addStops(into_.stops, all_);
    checkFindings();
    checkRecords();
    checkClients();
    checkLateClients();
    checkUnclearRequests();
  }

 private:
  void pending(std::string gap) {
    into_.gaps.push_back(std::move(gap));
    into_.pending = true;
  }

  // A workload that is only unavailable, and has stopped no pod, is not what the gate is about.
  void checkRollout() {
    const auto& rollout = facts_.rollout;
    if (!rollout || (all_.stops > 0 ? rollout->finished() : !rollout->updating())) return;
    pending(fmt::format(
        "The rollout of {} is unfinished: {} of {} are updated, and {} available. Give it time with "
        "--wait, or see `kubectl rollout status`.",
        name_, rollout->updated, countOf(rollout->desired, "replica"), rollout->available));
  }

  // Returns whether the pod was made in the period, and may have taken another's place.
  [[nodiscard]] bool mayBeReplacement(const Pod& pod) const {
    const WallTime created = pod.meta.createdAt.value_or(WallTime::max());
    const bool isFirst = facts_.rollout && facts_.rollout->meta.createdAt >= after(created, -kCreationLag);
    return isRunning(pod) && !isFirst && created >= after(from_, -1s);
  }

  void checkHistoryIsCurrent() {
    const CountedStops known(status_);
    PodSetDigest running;
    bool allAreNew = facts_.rollout && facts_.rollout->generation > 1 && !facts_.pods.empty();
    bool isBehind = false;
    for (const Pod& pod : facts_.pods) {
      if (isRunning(pod)) running.toggle(pod.meta.uid);
      allAreNew &= mayBeReplacement(pod);
      const bool stops = pod.meta.deleting() && !pod.nodeName.empty() && !pod.finishedOnNode();
      isBehind |= stops && !known.contain(pod.meta.uid, WallTime::max());
    }
    if (facts_.whole)
      isBehind |= status_.watchedSince ? status_.runningPods != running.text() : allAreNew || all_.stops > 0;
    if (isBehind) {
      pending(fmt::format(
          "The controller has not reported the latest changes of {}, so a stop may be missing. Give "
          "it time with --wait, or run `ebb doctor`.",
          name_));
    }
  }

  // A stop that no controller saw shows only in its replacement, or in the other stops of its rollout.
  void checkTimeBeforeWatch(WallTime watchedSince) {
    if (facts_.history.spec.workload.kind == "Pod") return;
    const bool replacedBefore = std::ranges::any_of(facts_.pods, [&](const Pod& pod) {
      return mayBeReplacement(pod) && pod.meta.createdAt <= watchedSince;
    });
    if (!replacedBefore && (all_.stops == 0 || all_.from > watchedSince)) return;
    into_.gaps.push_back(
        fmt::format("The controller has watched {} only since {}, and its pods changed before that. A "
                    "stop may be missing. Roll it again, and use a --since that begins later.",
                    name_, formatSeconds(watchedSince)));
  }

  void checkRestarts() {
    std::vector<Restart> restarts = restartsOfNewestRevision(facts_.history, from_, facts_.pods);
    const auto failed = std::ranges::stable_partition(
        restarts, [](const Restart& each) { return !each.status.needsAttention(); });
    if (failed.empty()) {
      const auto revision = newestRevisionOf(facts_.pods);
      for (const Pod& pod : facts_.pods) {
        if (isRunning(pod) && pod.revision() == revision) checkUnrecordedRestarts(pod, restarts);
      }
      return;
    }
    const Restart& last = failed.front();
    into_.failures.push_back(fmt::format("{} had restarts in {}, such as container {} of {}: {}.", name_,
                                         counted(failed.size(), "container"), last.spec.container,
                                         last.spec.pod.name, last.status.trigger));
    into_.restarts.insert(into_.restarts.end(), failed.begin(), failed.end());
  }

  // A program that exits by itself gets no record, but it does not die of SIGKILL.
  void checkUnrecordedRestarts(const Pod& pod, const std::vector<Restart>& recorded) {
    for (const Container& container : pod.containers) {
      const auto& last = container.lastRun;
      const auto isOfIt = [&](const Restart& each) {
        return each.spec.pod.uid == pod.meta.uid && each.spec.container == container.name &&
               after(each.status.endedAt(), kCreationLag) >= last->endedAt;
      };
      if (!last || last->endedAt < from_ || std::ranges::any_of(recorded, isOfIt)) continue;
      into_.awaitsEvidence |= after(last->endedAt, kRestartRecordLag) > now_;
      if (last->exitCode == kExitCodeOfSigkill) {
        return pending(
            fmt::format("Container {} of {} in {} was killed, and no record says why. Run `ebb doctor`.",
                        container.name, pod.meta.name, pod.meta.ns));
      }
    }
  }

  void checkFindings() {
    checkDuration("A stop of " + name_, all_.maxMs, rules_.within, into_);
    for (StopTotals stops : revisions_) {
      if (stops.failed == 0) continue;
      const std::string subject =
          revisions_.size() > 1 ? fmt::format("{}, revision {},", name_, stops.revision) : name_;
      into_.failures.push_back(fmt::format("{} had {} in {} of {}.", subject, warningCodesOf(stops),
                                           stops.notable, countOf(stops.stops, "stop")));
      if (const Pod* successor = successorOf(stops, facts_.pods)) dropAppliedFixes(stops, *successor);
      into_.findings.push_back({subject, std::move(stops)});
    }
    if (all_.failed > 0 && revisions_.front().notable == 0) {
      into_.notes.push_back(
          fmt::format("Revision {} of {} stopped last, and had no Warning. Its first stop began at {}, "
                      "so use a shorter --since to judge it alone.",
                      revisions_.front().revision, name_, formatSeconds(revisions_.front().from)));
    }
  }

  // Returns a text such as " (web-1 on node-a)" for the first listed stop that passes the test.
  [[nodiscard]] std::string exampleOf(const auto& test) const {
    const auto stop = std::ranges::find_if(status_.stops, [&](const ListedStop& each) {
      return (!each.status.complete() || each.status.endedAt() >= from_) && test(each);
    });
    return stop == status_.stops.end() ? "" : fmt::format(", such as {} on {}", stop->pod, stop->node);
  }

  void checkRecords() {
    if (all_.open > 0) {
      pending(fmt::format("{} has {} still terminating{}. Give it time with --wait.", name_,
                          countOf(all_.open, "pod"),
                          exampleOf([](const ListedStop& stop) { return !stop.status.complete(); })));
    }
    if (all_.unrecorded > 0) {
      pending(fmt::format("{} had {} without a record{}. Check that an agent runs there with --record=all.",
                          name_, countOf(all_.unrecorded, "stop"), exampleOf([](const ListedStop& stop) {
                            return !stop.recorded && stop.status.complete();
                          })));
    }
    if (all_.untraced > 0) {
      into_.gaps.push_back(
          fmt::format("{} had {} not fully traced{}. No agent reported, or it missed events.", name_,
                      countOf(all_.untraced, "stop"), exampleOf([](const ListedStop& stop) {
                        return stop.recorded && stop.status.evidence != Evidence::Kernel;
                      })));
    }
  }

  // An earlier revision under load says nothing of the last one.
  void checkClients() {
    const StopTotals& last = revisions_.front();
    std::vector<uint32_t> ports = last.clientPorts;
    if (facts_.behindService) ports.insert(ports.end(), last.probePorts.begin(), last.probePorts.end());
    std::string clients = "they had no port for clients";
    if (last.served > 0) {
      if (ports.empty()) ports = last.probePorts;
      clients = fmt::format("clients used {} of {}{}", last.served, countOf(last.stops, "pod"),
                            ports.empty() ? "" : ", on " + portListOf(ports));
    } else if (last.clientsUnknown > 0 || !ports.empty()) {
      clients = last.clientsUnknown > 0 ? "their clients could not be watched"
                                        : "no client was seen on " + portListOf(ports);
      if (!rules_.allowIdle) {
        into_.gaps.push_back(
            fmt::format("{} stopped {}, but {}. Send load during the rollout, or accept that with "
                        "--allow-idle.",
                        name_, countOf(last.stops, "pod"), clients));
      }
    }
    into_.evidence.push_back(fmt::format("{}: {} stopped, the slowest in {}; {}.", name_,
                                         countOf(all_.stops, "pod"), formatMillis(all_.maxMs), clients));
  }

  [[nodiscard]] bool didNotWatch(Unwatched what) const {
    return std::ranges::count(all_.notWatched, Extensible(what), &NotWatched::what) > 0;
  }

  void checkLateClients() {
    bool stillCome = false;
    for (const ListedStop& stop : status_.stops) {
      const PodTeardown::Status& status = stop.status;
      if (!status.complete() || status.endedAt() < from_ || !status.traffic) continue;
      stillCome |= status.awaitsClients();
      into_.awaitsEvidence |=
          stillCome || (status.traffic->listened() && after(status.endedAt(), kFirstLateClient) > now_);
    }
    if (stillCome) {
      pending(
          fmt::format("Pods of {} that have gone are still being called. Give it time with --wait.", name_));
    } else if (didNotWatch(Unwatched::LateClients) && all_.failed == 0) {
      into_.gaps.push_back(fmt::format(
          "Clients of {} still came when they could last be counted. Lengthen the preStop sleep.", name_));
    }
  }

  void checkUnclearRequests() {
    if (rules_.allowIdle || (!didNotWatch(Unwatched::Requests) && !didNotWatch(Unwatched::LocalCalls)))
      return;
    into_.gaps.push_back(fmt::format(
        "{} closed connections that were in use, and the kernel cannot tell whether a request failed. "
        "Check its clients' errors, and accept this with --allow-idle.",
        name_));
  }

  const WorkloadFacts& facts_;
  const WorkloadHistory::Status& status_;
  WallTime from_;
  WallTime now_;
  const VerificationRules& rules_;
  Verification& into_;
  std::string name_;
  std::vector<StopTotals> revisions_;
  StopTotals all_;
};

void checkNode(const NodeTeardown& record, const std::set<std::string>& knownStops, Duration within,
               Verification& into) {
  const std::string subject = "node/" + record.spec.node.name;
  if (record.status.needsAttention())
    into.failures.push_back(fmt::format("{} had {}.", subject, warningCodesOf(record.status)));
  checkDuration(subject, record.status.durationMs, within, into);
  const auto missing = std::ranges::find_if(record.status.pods, [&](const DrainedPod& pod) {
    return pod.startMs && !knownStops.contains(pod.pod.uid);
  });
  if (!isSettled(record)) {
    into.gaps.push_back(
        subject + " is still in its teardown, or waits for its pods' records. Give it time with --wait.");
    into.pending = true;
  } else if (missing != record.status.pods.end()) {
    into.gaps.push_back(fmt::format("Pod {} left {}, and has no record.", missing->pod.key(), subject));
  }
}

}  // namespace

Verification verify(const VerificationFacts& facts, const VerificationRules& rules) {
  Verification verification;
  std::set<std::string> knownStops;
  for (const WorkloadFacts& workload : facts.workloads) {
    WorkloadCheck(workload, facts.from, facts.now, rules, verification).run();
    for (const ListedStop& stop : workload.history.status.stops) knownStops.insert(stop.uid);
  }
  for (const NodeTeardown& record : facts.nodes) checkNode(record, knownStops, rules.within, verification);
  if (!facts.unrecordedDrain.empty()) {
    verification.gaps.push_back(fmt::format(
        "The controller has recorded no drain of node/{}. Run `ebb doctor`.", facts.unrecordedDrain));
    verification.pending = true;
  }
  if (verification.stops.stops == 0 && verification.restarts.empty()) {
    verification.gaps.emplace_back("No pod is known to have stopped. Check the name and --since.");
    verification.pending = true;
  }
  // A revision that is restarted may never finish its rollout.
  if (!verification.restarts.empty()) verification.pending = verification.awaitsEvidence = false;
  if (verification.gaps.empty()) verification.result = Verdict::Passed;
  if (!verification.failures.empty()) verification.result = Verdict::Failed;
  return verification;
}

}  // namespace ebb::diagnosis
