#include "diagnosis/fix/plan.h"

#include <algorithm>
#include <cctype>

#include "diagnosis/findings/findings.h"
#include "diagnosis/findings/servers.h"
#include "diagnosis/findings/wording.h"
#include "diagnosis/fix/hooks.h"
#include "diagnosis/fix/probes.h"
#include "diagnosis/workload/restarts.h"

namespace ebb::diagnosis {
namespace {

// The runtime's own signal still comes this long before the deadline.
constexpr int64_t kSecondsAfterHook = 2;
constexpr int64_t kLeastCpuRequestMillis = 250;
// Doubling a tiny limit would take many more kills.
constexpr int64_t kLeastMemoryStep = int64_t{64} << 20U;
constexpr int64_t kSleepBeforeClosing = 5;

// Holds what a plan needs of a cause or a harm.
struct Need {
  Remedy remedy;
  std::string container;
  Facts facts;
  std::optional<WaitingOn> wait;
  bool killed = false;
  bool isOfTemplate = true;  // the template has not changed since
  FixStep asText;
};

class Planner {
 public:
  Planner(const PodTemplate& present, FixEvidence evidence, const ClusterFeatures& features)
      : present_(present), evidence_(std::move(evidence)), features_(features), plan_{present} {}

  FixPlan run() && {
    std::vector<Need> needs;
    TeardownStatus ofRestarts;
    addFindingsOf(evidence_.restarts, ofRestarts);
    for (TeardownStatus* findings : {&ofRestarts, &evidence_.summary.findings}) {
      const bool isOfTemplate = findings == &ofRestarts || evidence_.isOfTemplate;
      for (Harm& harm : findings->harms) addNeed(harm, isOfTemplate, needs);
      for (Cause& cause : findings->causes) addNeed(cause, isOfTemplate, needs);
    }
    // A native sidecar needs no sleep, and a hook that sends a signal needs the final grace period. The
    // latest client is the evidence for a sleep.
    std::ranges::stable_sort(needs, {}, [](const Need& need) {
      return std::tuple(need.remedy.kind != RemedyKind::UseNativeSidecar,
                        need.remedy.kind == RemedyKind::SetStopSignal, -need.facts.durationMs.value_or(0));
    });
    for (const Need& need : needs) {
      sleepBeforeClosing(need);
      if (!patch(need)) note(plan_.manual, need.asText);
    }
    const PodTemplate& fixed = plan_.fixed;
    if (fixed.graceSeconds != present_.graceSeconds) {
      plan_.patched.push_back({fmt::format("Raise terminationGracePeriodSeconds from {} to {}.",
                                           present_.graceSeconds, fixed.graceSeconds),
                               whyGrace_});
    }
    if (fixed.expectedSeconds != present_.expectedSeconds) {
      plan_.patched.push_back({fmt::format("Set the annotation {} to {}s.", kExpectedShutdownAnnotation,
                                           fixed.expectedSeconds.value_or(0)),
                               "The hook and the shutdown may need that time, so it is no Warning."});
    }
    return std::move(plan_);
  }

 private:
  ContainerTemplate* containerNamed(const std::string& name) {
    const auto found = std::ranges::find(plan_.fixed.containers, name, &ContainerTemplate::name);
    return found == plan_.fixed.containers.end() ? nullptr : &*found;
  }

  // A process named python3 or java does not show its server, but its command or its image does.
  template <class Finding>
  void addNeed(Finding& finding, bool isOfTemplate, std::vector<Need>& needs) {
    const auto kind = finding.remedy.value_or(Remedy()).kind;
    if (!finding.warns() || kind == RemedyKind::NoneApplied || kind == RemedyKind::PreventRestart) return;
    const ContainerTemplate* container = containerNamed(finding.container);
    if (const ServerInfo* server = container == nullptr ? nullptr : serverNamedIn(container->program))
      sharpen(finding, *server, valueOf(evidence_.signals, finding.container));
    putIntoWords(finding);
    Need need{finding.remedy.value_or(Remedy()), finding.container, finding.facts};
    need.isOfTemplate = isOfTemplate;
    std::string detail = finding.detail;
    if constexpr (std::is_same_v<Finding, Cause>) {
      need.wait = finding.waitingOn;
      need.killed = finding.code == Code::KilledAtDeadline;
      detail = finding.fullDetail();
    }
    const std::string where = finding.container.empty() ? "" : " in container " + finding.container;
    need.asText = {finding.fix,
                   fmt::format("{}{}, in {}: {}", nameOf(finding.code), where,
                               counted(static_cast<size_t>(podCountOf(finding)), "pod"), detail)};
    if (present_.stopsWithoutSuccessor && need.remedy.kind == RemedyKind::AddSleep) {
      need.asText.change =
          "Keep another pod ready during a rollout: add a replica, or use RollingUpdate with maxSurge. Until "
          "then, a sleep only makes the outage longer.";
      return note(plan_.manual, need.asText);
    }
    needs.push_back(std::move(need));
  }

  static void note(std::vector<FixStep>& steps, const FixStep& step) {
    if (std::ranges::count(steps, step.change, &FixStep::change) == 0) steps.push_back(step);
  }

  void changed(const Need& need, std::string change) {
    note(plan_.patched, {std::move(change), need.asText.evidence});
  }

  // Returns whether the template now does all that the remedy asks.
  bool patch(const Need& need) {
    using Action = bool (Planner::*)(const Need&, ContainerTemplate&);
    static constexpr auto kActions = std::to_array<std::pair<RemedyKind, Action>>({
        {RemedyKind::AddSleep, &Planner::addSleep},
        {RemedyKind::UseNativeSidecar, &Planner::makeSidecar},
        {RemedyKind::SetStopSignal, &Planner::setStopSignal},
        {RemedyKind::SignalOnlyMain, &Planner::signalOnlyMain},
        {RemedyKind::RaiseCpuLimit, &Planner::raiseCpuLimit},
        {RemedyKind::RaiseCpuRequest, &Planner::raiseCpuRequest},
        {RemedyKind::RaiseMemoryLimit, &Planner::raiseMemoryLimit},
        {RemedyKind::AllowStartup, &Planner::allowStart},
        {RemedyKind::AllowStartupAndAnswer, &Planner::allowStartAndAnswer},
        {RemedyKind::RaiseProbeTimeout, &Planner::allowAnswer},
        {RemedyKind::RaiseCpuLimitOrTimeout, &Planner::allowThrottledAnswer},
        {RemedyKind::RaiseGracePeriod, &Planner::allowTime},
        {RemedyKind::ShortenDelay, &Planner::allowTime},
        {RemedyKind::ReduceWork, &Planner::allowTime},
        {RemedyKind::ShortenShutdown, &Planner::allowTime},
    });
    const auto* const row =
        std::ranges::find_if(kActions, [&](const auto& each) { return need.remedy.kind == each.first; });
    if (row == kActions.end()) return false;
    bool done = true;
    for (const std::string& name : need.remedy.containers.value_or(std::vector{need.container})) {
      // A container that was injected, such as a mesh's proxy, is not in the template.
      ContainerTemplate* container = containerNamed(name);
      done &= container != nullptr && (this->*row->second)(need, *container);
    }
    return done;
  }

  void raiseGrace(int64_t seconds, const std::string& why) {
    if (seconds > plan_.fixed.graceSeconds)
      std::tie(plan_.fixed.graceSeconds, whyGrace_) = std::tie(seconds, why);
  }

  void expect(int64_t seconds) {
    plan_.fixed.expectedSeconds = std::max(plan_.fixed.expectedSeconds, {seconds});
  }

  // The hook and the shutdown share the grace period, so the shutdown keeps the time that it had.
  bool sleepFor(const Need& need, ContainerTemplate& container, int64_t seconds) {
    if (container.sidecar || leadingSleepOf(container.preStop) >= seconds) return true;
    auto hook = withSleep(container.preStop, seconds, features_);
    if (!hook) return false;
    const auto before = std::ranges::find(present_.containers, container.name, &ContainerTemplate::name);
    const int64_t added = seconds - leadingSleepOf(before->preStop);
    container.preStop = std::move(*hook);
    const bool keepsWork = container.preStop.command.size() > 2;
    changed(need, fmt::format("Add a preStop sleep of {}s to container {}{}.{}", seconds, container.name,
                              keepsWork ? ", before what its hook does now" : "",
                              container.preStop.kind == HookKind::Exec
                                  ? keepsWork ? " The image needs sh and sleep." : " The image needs sleep."
                                  : ""));
    raiseGrace(present_.graceSeconds + added, "The shutdown keeps the time that it had before the sleep.");
    if (present_.expectedSeconds) expect(*present_.expectedSeconds + added);
    if (keepsWork) expect(plan_.fixed.graceSeconds);
    return true;
  }

  // Clients whose connections are closed at once come back, and must find another pod by then.
  void sleepBeforeClosing(const Need& need) {
    ContainerTemplate* container = containerNamed(need.container);
    if (container == nullptr || !need.wait || need.wait->kind != WaitKind::Connections) return;
    if (leadingSleepOf(container->preStop) == 0 && !present_.stopsWithoutSuccessor)
      sleepFor(need, *container, kSleepBeforeClosing);
  }

  bool addSleep(const Need& need, ContainerTemplate& container) {
    const int64_t seconds = std::max(need.remedy.seconds, evidence_.summary.preStopSleep.seconds).value_or(0);
    return sleepFor(need, container, seconds);
  }

  // Without native sidecars, a sleep keeps the container for as long as its caller was seen to run.
  bool makeSidecar(const Need& need, ContainerTemplate& container) {
    if (container.sidecar) return true;
    if (!features_.nativeSidecars) {
      const int64_t seconds = evidence_.summary.maxMs / 1000 + 1;
      return leadingSleepOf(container.preStop) == 0 && sleepFor(need, container, seconds);
    }
    if (std::ranges::count(plan_.fixed.containers, false, &ContainerTemplate::sidecar) < 2) return false;
    container.sidecar = true;
    changed(need, fmt::format("Make container {} a native sidecar, so that it stops last.", container.name));
    return true;
  }

  bool setStopSignal(const Need& need, ContainerTemplate& container) {
    const std::string signal = valueOf(need.facts.names, "stopSignal");
    if (!signal.starts_with("SIG") ||
        !std::ranges::all_of(signal, [](char c) { return std::isalnum(c) != 0; }))
      return false;
    if (container.stopSignal == signal || sendsSignal(container.preStop, signal)) return true;
    if (features_.stopSignals) {
      container.stopSignal = signal;
      changed(need, fmt::format("Set lifecycle.stopSignal of container {} to {}.", container.name, signal));
      return true;
    }
    // The hook of a native sidecar runs too early, and in a shared namespace PID 1 is another program.
    const int64_t left = plan_.fixed.graceSeconds - leadingSleepOf(container.preStop) - kSecondsAfterHook;
    auto hook = container.sidecar || present_.sharesPids
                    ? std::nullopt
                    : withSignal(container.preStop, signal, std::max<int64_t>(left, 1));
    if (!hook) return false;
    container.preStop = std::move(*hook);
    changed(
        need,
        fmt::format(
            "Let the preStop hook of container {0} send {1}, and wait for the exit. The image needs sh and "
            "sleep. `STOPSIGNAL {1}` in the image does the same without them.",
            container.name, signal));
    expect(plan_.fixed.graceSeconds);
    return true;
  }

  bool signalOnlyMain(const Need& need, ContainerTemplate& container) {
    const ServerInfo* init = serverNamedIn(need.facts.peer.value_or(Process()).comm);
    if (init == nullptr || init->signalOnlyMain.first.empty()) return false;
    const auto [name, value] = init->signalOnlyMain;
    if (std::exchange(container.variables[std::string(name)], value) != value)
      changed(need, fmt::format("Set {}={} in container {}, so that its workers can finish.", name, value,
                                container.name));
    return true;
  }

  // The shutdown gets about as much as it asked for while it was throttled.
  bool raiseCpuLimit(const Need& need, ContainerTemplate& container) {
    const Facts measured = need.wait.value_or(WaitingOn()).facts;
    if (!measured.limit || !container.cpuLimitMillis) return false;
    const int64_t millis = std::clamp<int64_t>(*measured.limit, 1, 1'000'000) * 100 /
                           std::clamp<int64_t>(100 - measured.percent.value_or(0), 10, 50);
    if (millis > container.cpuLimitMillis) {
      container.cpuLimitMillis = millis;
      changed(need, fmt::format("Raise the CPU limit of container {} to {}m.", container.name, millis));
    }
    if (need.killed) allowTime(need, container);
    return true;
  }

  // These two double a setting, so they need evidence of the template as it is.
  bool raiseCpuRequest(const Need& need, ContainerTemplate& container) {
    const int64_t millis =
        std::min(std::max(2 * container.cpuRequestMillis.value_or(0), kLeastCpuRequestMillis),
                 container.cpuLimitMillis.value_or(INT64_MAX));
    if (!need.isOfTemplate || millis <= container.cpuRequestMillis) return false;
    container.cpuRequestMillis = millis;
    changed(need, fmt::format("Raise the CPU request of container {} to {}m.", container.name, millis));
    if (need.killed) allowTime(need, container);
    return true;
  }

  bool raiseMemoryLimit(const Need& need, ContainerTemplate& container) {
    if (!need.isOfTemplate || !container.memoryLimit || container.memoryLimit > INT64_MAX / 2) return false;
    // Several findings can ask for this.
    const auto before = std::ranges::find(present_.containers, container.name, &ContainerTemplate::name);
    const int64_t limit = before->memoryLimit.value_or(0);
    container.memoryLimit = limit + std::max(limit, kLeastMemoryStep);
    changed(need, fmt::format("Raise the memory limit of container {} to {}Mi.", container.name,
                              *container.memoryLimit >> 20U));
    return true;
  }

  bool changedProbe(const Need& need, const std::optional<std::string>& change) {
    if (change && !change->empty()) changed(need, *change);
    return change.has_value();
  }

  bool allowStart(const Need& need, ContainerTemplate& container) {
    return changedProbe(need, allowStartup(container, need.remedy.seconds.value_or(0)));
  }

  bool allowAnswer(const Need& need, ContainerTemplate& container) {
    return changedProbe(need, raiseTimeout(container, valueOf(need.facts.names, "probe"),
                                           longerTimeoutThan(need.facts.limit.value_or(0))));
  }

  bool allowStartAndAnswer(const Need& need, ContainerTemplate& container) {
    return allowAnswer(need, container) && allowStart(need, container);
  }

  // Neither change alone is sure to be enough, and the limit may be the pod's.
  bool allowThrottledAnswer(const Need& need, ContainerTemplate& container) {
    raiseCpuLimit(need, container);
    return allowAnswer(need, container);
  }

  // The owner's annotation stands until the owner changes it.
  bool allowTime(const Need& need, ContainerTemplate& /*container*/) {
    const Recommendation& grace = evidence_.summary.gracePeriod;
    const auto& caveat = need.remedy.caveat;
    const bool onlyWaits =
        caveat == Reason::NothingInProgress && (!need.wait || need.wait->kind != WaitKind::Timer);
    const bool isLimited = caveat && caveat != Reason::OverHalfOfGrace && caveat != Reason::NothingInProgress;
    if (!grace.seconds || isLimited || onlyWaits) return false;
    const int64_t asked = caveat == Reason::OverHalfOfGrace ? need.remedy.seconds.value_or(0) : 0;
    raiseGrace(std::max(*grace.seconds, asked), need.asText.evidence + " " + grace.detail);
    if (caveat == Reason::NothingInProgress) expect(need.remedy.seconds.value_or(0));
    if (grace.atLeast && (need.killed || !need.wait)) expect(plan_.fixed.graceSeconds);
    return true;
  }

  const PodTemplate& present_;
  FixEvidence evidence_;
  const ClusterFeatures& features_;
  FixPlan plan_;
  std::string whyGrace_;
};

}  // namespace

FixPlan planFix(const PodTemplate& present, FixEvidence evidence, const ClusterFeatures& features) {
  return Planner(present, std::move(evidence), features).run();
}

}  // namespace ebb::diagnosis
