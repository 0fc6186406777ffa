#include "diagnosis/forecast/risks.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/forecast/ignored_signal.h"
#include "diagnosis/forecast/spec_risks.h"
#include "diagnosis/pod/ignore_list.h"
#include "diagnosis/workload/applied_fixes.h"
#include "diagnosis/workload/history.h"
#include "diagnosis/workload/restarts.h"

namespace ebb::diagnosis {
namespace {

bool hasRemedyKind(const auto& finding, std::initializer_list<RemedyKind> kinds) {
  return finding.remedy &&
         std::ranges::any_of(kinds, [&](RemedyKind kind) { return finding.remedy->kind == kind; });
}

class RiskFinder {
 public:
  RiskFinder(const RunningWorkload& workload, const PastStops& past)
      : workload_(workload), pod_(workload.newest), past_(past) {}

  // A code appears once, from the best evidence.
  std::vector<Risk> run() && {
    PodTeardown::Status placement;
    addPlacementRisks(workload_, placement);
    addGuesses(std::move(placement));
    addFromKernel();
    addFromHistory();
    if (!stoppedAlikeUnderLoad()) {
      PodTeardown::Status hooks;
      addHookRisks(workload_, hooks);
      addGuesses(std::move(hooks));
    }
    std::ranges::stable_sort(risks_, std::greater{},
                             [](const Risk& risk) { return std::pair(risk.warns(), risk.source); });
    return std::move(risks_);
  }

 private:
  void add(Risk risk) {
    const auto known = std::ranges::find(risks_, risk.code, &Risk::code);
    if (known == risks_.end()) {
      risks_.push_back(std::move(risk));
    } else if (risk.warns() && !known->warns()) {
      *known = std::move(risk);
    }
  }

  void addGuesses(PodTeardown::Status found) {
    IgnoreList(pod_).applyTo(found);
    putIntoWords(found);
    for (const Harm& harm : found.harms) add({nameOf(harm.code), harm.severity, harm.detail, harm.fix});
    for (const Cause& cause : found.causes)
      add({nameOf(cause.code), cause.severity, cause.detail, cause.fix});
  }

  void addFromKernel() {
    const PodTeardown::Status* last = past_.last && !past_.specDiffers ? &*past_.last : nullptr;
    for (const DeafContainer& deaf : workload_.deaf) {
      const auto ignored = ignoredSignalOf(pod_, deaf, last);
      if (!ignored || (!ignored->certain && last != nullptr && !last->needsAttention())) continue;
      PodTeardown::Status found;
      found.causes = {
          causeOf(deaf.code == Code::SignalIgnored ? Code::SignalIgnored : Code::SignalNotForwarded,
                  Basis::Observed, {.process = Process{.comm = deaf.process}})};
      IgnoreList(pod_).applyTo(found);
      putIntoWords(found);
      const Cause& cause = found.causes.front();
      add({nameOf(deaf.code), ignored->certain ? cause.severity : Severity::Info,
           fmt::format("{}. It {} be killed after {}s.", ignored->reason, ignored->certain ? "will" : "may",
                       pod_.graceSeconds),
           cause.fix, RiskSource::Kernel});
    }
  }

  // What the node did to a pod says nothing of its next stop, and the running process is better evidence than
  // an old one.
  [[nodiscard]] bool mayRecur(const Cause& cause) const {
    const bool missedSignal = cause.code == Code::SignalIgnored || cause.code == Code::SignalNotForwarded;
    if (missedSignal && past_.specDiffers && workload_.sampled && workload_.deaf.empty()) return false;
    return rowOf(kCauses, cause.code).ends == Ends::AtDeadline || cause.code == Code::OomKilled;
  }

  // The placement of the running pods says whether there will be an outage.
  [[nodiscard]] static bool mayRecur(const Harm& harm) {
    return harm.code != HarmCode::NetworkNotReleased && !hasRemedyKind(harm, {RemedyKind::KeepReplica});
  }

  void addFromHistory() {
    StopTotals totals = past_.totals;
    if (past_.isEarlier) dropAppliedFixes(totals, pod_);
    const auto addPast = [&](const auto& finding) {
      if (!finding.warns() || !mayRecur(finding) || hasRemedyKind(finding, {RemedyKind::NoneApplied})) return;
      // The spec shows that these are still missing. Any other fix may be in a new image or command.
      const bool mayBeFixed =
          past_.specDiffers && !hasRemedyKind(finding, {RemedyKind::AddSleep, RemedyKind::UseNativeSidecar});
      add({nameOf(finding.code), mayBeFixed ? Severity::Info : Severity::Warning,
           fmt::format("{} of {}{} had this. {}", podCountOf(finding),
                       counted(static_cast<size_t>(totals.stops), "stopped pod"),
                       past_.isEarlier ? " of the revision before" : "", finding.detail),
           mayBeFixed ? "Roll the workload under load, to see whether the running revision has the fix."
                      : finding.fix,
           RiskSource::History});
    };
    std::ranges::for_each(totals.harms, addPast);
    std::ranges::for_each(totals.causes, addPast);
    for (const Cause& cause : past_.restarts.causes) {
      if (cause.warns() && explainsRestart(cause))
        add({nameOf(cause.code), cause.severity,
             fmt::format("Container {} was restarted. {}", cause.container, cause.detail), cause.fix,
             RiskSource::History});
    }
  }

  // A stop that left no ready pod does not show what sleep the clients need.
  [[nodiscard]] bool stoppedAlikeUnderLoad() const {
    const auto hadNoSuccessor = [](const Harm& harm) {
      return harm.warns() && hasRemedyKind(harm, {RemedyKind::KeepReplica});
    };
    if (past_.totals.served == 0 || std::ranges::any_of(past_.totals.harms, hadNoSuccessor)) return false;
    const auto hasHook = [](const Container& each) { return each.preStop.kind != HookKind::None; };
    return !past_.specDiffers ||
           (std::ranges::none_of(pod_.containers, hasHook) &&
            std::ranges::count(past_.totals.causes, Extensible(Code::SlowHook), &Cause::code) == 0);
  }

  const RunningWorkload& workload_;
  const Pod& pod_;
  const PastStops& past_;
  std::vector<Risk> risks_;
};

}  // namespace

void RunningWorkload::add(Pod pod) {
  onlyNode = pods == 0 || onlyNode == pod.nodeName ? pod.nodeName : "";
  if (pods++ == 0 || pod.meta.createdAt > newest.meta.createdAt) newest = std::move(pod);
}

PastStops pastStopsOf(const WorkloadHistory& history, const Pod& newest) {
  PastStops past;
  addFindingsOf(restartsOfNewestRevision(history, WallTime::min(), {newest}), past.restarts);
  std::vector<StopTotals> revisions = totalsByRevision(history, WallTime::min());
  if (revisions.empty()) return past;
  const auto own = std::ranges::find(revisions, newest.revision(), &StopTotals::revision);
  past.isEarlier = own == revisions.end();
  past.totals = std::move(past.isEarlier ? revisions.front() : *own);
  for (const ListedStop& stop : history.status.stops) {
    const PodTeardown::Status& status = stop.status;
    if (stop.revision == past.totals.revision && status.complete() && status.evidence == Evidence::Kernel &&
        !status.forced)
      past.last = status;
  }
  return past;
}

WorkloadRisks risksOf(const RunningWorkload& workload, const PastStops& past) {
  return {workload.newest.meta.ns,
          historyOwnerOf(workload.newest),
          workload.pods,
          workload.sampled,
          past.totals.stops - past.totals.open - past.totals.unrecorded,
          RiskFinder(workload, past).run()};
}

void sortWorstFirst(std::vector<WorkloadRisks>& workloads) {
  // A drain that never ends comes first, then an outage, and then what was seen before what is guessed.
  std::ranges::stable_sort(workloads, std::greater{}, [](const WorkloadRisks& each) {
    const auto warnsOf = [&](std::string_view code) {
      return std::ranges::any_of(each.risks,
                                 [&](const Risk& risk) { return risk.warns() && risk.code == code; });
    };
    return std::tuple(warnsOf(nameOf(Code::EvictionBlocked)), warnsOf(nameOf(HarmCode::NoReadyReplica)),
                      each.warns() && each.risks.front().source != RiskSource::Spec,
                      std::ranges::count_if(each.risks, &Risk::warns), each.risks.size());
  });
}

}  // namespace ebb::diagnosis
