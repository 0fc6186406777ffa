#include "diagnosis/pod/pod_causes.h"

#include <algorithm>

#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/startup.h"

namespace ebb::diagnosis {
namespace {

// A phase usually takes less than this. What several phases take beyond it adds up to the same threshold.
Duration usualTimeOfPhase(const Thresholds& thresholds) { return thresholds.platform / 5; }

Cause unexplained(const PodMilestones& milestones, PhaseName phase) {
  Facts facts;
  if (milestones.lostEvents()) {
    facts.reason = Reason::EventsLost;
  } else if (const std::string& runtime = milestones.first->pod.runtimeClass.unpacked(); !runtime.empty()) {
    facts = {.reason = Reason::HiddenProcesses, .names = {{"runtimeClass", runtime}}};
  } else if (phase == PhaseName::Notice && awaitsFirstStart(milestones.first->pod)) {
    facts.reason = Reason::StillStarting;
  } else if (milestones.partial()) {
    facts.reason = Reason::PartlySeen;
  }
  return causeOf(Code::Unexplained, Basis::Inferred, facts, nameOf(phase));
}

class CauseSearch {
 public:
  CauseSearch(const PodMilestones& milestones, const Thresholds& thresholds, TimeAttributor attributor)
      : milestones_(milestones), thresholds_(thresholds), attributor_(std::move(attributor)) {}

  std::vector<Cause> run(const std::vector<PhaseInterval>& intervals) {
    // A forced delete comes first so that it leads the causes, but the processes were still slow for a
    // reason.
    if (auto forced = forcedDeletion(milestones_)) attribute(std::move(*forced));
    if (auto waiting = waitUnderDeletedNode(milestones_)) explain(std::move(*waiting));
    for (Attribution& each : containerCauses(milestones_, thresholds_)) explain(std::move(each));
    for (const PhaseInterval& interval : intervals)
      explainPhase(interval, thresholds_.*rowOf(kPhases, interval.phase).unexplainedAfter);

    // One fault can delay several phases, each by less than its threshold.
    const Duration usual = usualTimeOfPhase(thresholds_);
    const std::vector<Attribution> faults = daemonFaults(milestones_);
    Duration excess{};
    for (const PhaseInterval& interval : intervals) {
      if (unexplainedIn(interval) >= usual) choose(faults, interval, usual);
      excess += std::max(unexplainedIn(interval) - usual, Duration::zero());
    }
    if (excess >= thresholds_.platform) {
      for (const PhaseInterval& interval : intervals) explainPhase(interval, usual);
    }
    return attributor_.causes();
  }

 private:
  [[nodiscard]] Duration unexplainedIn(const auto& interval) const {
    return std::chrono::milliseconds(
        explained_.freeIn(offsetOf(milestones_, interval.from), offsetOf(milestones_, interval.to)));
  }

  void attribute(Attribution attribution) {
    if (attribution.cause)
      attributor_.attribute(offsetOf(milestones_, attribution.from), offsetOf(milestones_, attribution.to),
                            std::move(*attribution.cause));
  }

  void explain(Attribution attribution) {
    explained_.take(offsetOf(milestones_, attribution.from), offsetOf(milestones_, attribution.to));
    attribute(std::move(attribution));
  }

  void choose(std::vector<Attribution> candidates, const PhaseInterval& interval, Duration allowed) {
    for (Attribution& candidate : candidates) {
      candidate.from = std::max(candidate.from, interval.from);
      candidate.to = std::min(candidate.to, interval.to);
      // A step that took its usual short time is not a cause, even in an overdue phase.
      const Duration cost = unexplainedIn(candidate);
      if (cost > 0s && cost >= std::min(allowed, unexplainedIn(interval) / 2)) explain(std::move(candidate));
    }
  }

  void explainPhase(const PhaseInterval& interval, Duration allowed) {
    if (unexplainedIn(interval) < allowed) return;
    choose(platformCauses(milestones_, interval, thresholds_), interval, allowed);
    if (unexplainedIn(interval) < allowed) return;
    explain({interval.from, interval.to,
             causeByElimination(milestones_, interval).value_or(unexplained(milestones_, interval.phase))});
  }

  const PodMilestones& milestones_;
  const Thresholds& thresholds_;
  TimeAttributor attributor_;
  TimeAttributor explained_;
};

}  // namespace

int64_t offsetOf(const PodMilestones& milestones, BootTime moment) {
  return toMillis(std::clamp(moment, milestones.start, milestones.end) - milestones.start);
}

std::vector<Cause> causesOf(const PodMilestones& milestones, const std::vector<PhaseInterval>& intervals,
                            const Thresholds& thresholds, TimeAttributor attributor) {
  return CauseSearch(milestones, thresholds, std::move(attributor)).run(intervals);
}

BootTime overdueTimeOf(const PodMilestones& milestones, const std::vector<PhaseInterval>& intervals,
                       const Thresholds& thresholds) {
  const Duration usual = usualTimeOfPhase(thresholds);
  Duration left = thresholds.platform;
  for (const PhaseInterval& earlier : std::span(intervals).first(intervals.size() - 1)) {
    const Duration length = earlier.to - earlier.from;
    // A phase that was overdue by itself has its own cause.
    if (length > usual && length < thresholds.*rowOf(kPhases, earlier.phase).overdueAfter)
      left -= length - usual;
  }
  const PhaseInterval& last = intervals.back();
  const Duration allowed =
      std::min(thresholds.*rowOf(kPhases, last.phase).overdueAfter, usual + std::max(left, Duration::zero()));
  // The inspections that the first record waits for cannot come before the agent has heard of the stop.
  return std::max(last.from + allowed, milestones.first->at);
}

}  // namespace ebb::diagnosis
