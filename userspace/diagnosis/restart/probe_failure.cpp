// Decides why a liveness or startup probe failed, and what would end the restarts.
#include <algorithm>
#include <csignal>

#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/traffic.h"
#include "diagnosis/restart/probe_waits.h"
#include "diagnosis/restart/trigger.h"

namespace ebb::diagnosis {
namespace {

// The kubelet usually begins a restart within this time of the last failure, and nearly always within the
// next.
constexpr Duration kUsualKubeletLag = 5s;
constexpr Duration kLongestKubeletLag = 1min;
// The agent learns of a new container's ports from its Pod, within this time.
constexpr Duration kPortLag = 10s;
// Time that a start does not need costs nothing, and each further try is another restart.
constexpr int64_t kLeastStartupSeconds = 300;

class ProbeFailure {
 public:
  ProbeFailure(const RestartEvidence& evidence, const Probe& probe)
      : evidence_(evidence),
        probe_(probe),
        start_(evidence.stop.start),
        container_(evidence.container()),
        until_(container_.signalled.value_or(start_)) {}

  [[nodiscard]] std::optional<FoundTrigger> explain() const {
    return probe_.port == 0 ? ofCommand() : ofConnection();
  }

 private:
  [[nodiscard]] std::optional<FoundTrigger> ofCommand() const {
    const KernelEvent* lastExit = nullptr;
    bool everPassed = start_ - container_.appeared > kLongestKubeletLag;  // older runs are forgotten
    bool timedOut = false;
    for (const KernelEvent* run : evidence_.cgroup().events) {
      if (run->kind != EventKind::Exec || run->fingerprint != probe_.fingerprint || run->at > until_)
        continue;
      const KernelEvent* exit = evidence_.cgroup().first(
          EventKind::Exit, [&](const KernelEvent& e) { return e.pid() == run->pid() && e.at >= run->at; });
      if (exit == nullptr || exit->at > until_ + kUsualKubeletLag) continue;
      lastExit = exit;
      everPassed |= exit->exitStatus == 0U;
      timedOut = exit->exitStatus == uint32_t{SIGKILL} && 2 * (exit->at - run->at) >= timeout();
    }
    if (lastExit == nullptr || evidence_.stop.lostEvents()) return found(Basis::Inferred);
    if (lastExit->exitStatus == 0U) return std::nullopt;
    if (timedOut) return tooSlow(Reason::ProbeCommandTimedOut, everPassed);
    FoundTrigger failed = rejected(Basis::Observed, Reason::ProbeCommandFailed, everPassed);
    failed.cause->facts.exitCode = exitCodeOf(lastExit->exitStatus.value_or(0));
    return failed;
  }

  [[nodiscard]] std::optional<FoundTrigger> ofConnection() const {
    const ProbedPort* port = portAtSignal();
    const Moment passed = port == nullptr       ? Moment()
                          : probe_.onlyConnects ? port->connectedAt
                                                : port->answeredAt;
    if (port != nullptr && port->connectingSince && until_ - *port->connectingSince >= timeout() / 2)
      return notConnected();
    if (const KernelEvent* failure = lastFailure(); failure != nullptr && !isOutdated(*failure, passed))
      return ofFailure(*failure);
    if (!passed) return found(Basis::Inferred);
    // The kubelet runs no more probes once it has decided, so a long silence is a sign too.
    const Duration silence = start_ - *passed;
    const bool isBetweenProbes =
        silence > kUsualKubeletLag && silence <= std::chrono::seconds(probe_.periodSeconds) + timeout();
    if (probe_.onlyConnects || isBetweenProbes) return std::nullopt;
    return rejected(Basis::Inferred, Reason::ProbeRejected, /*everPassed=*/true);
  }

  // A later read may show the probes of the next container.
  [[nodiscard]] const ProbedPort* portAtSignal() const {
    for (const Occupancy& read : evidence_.stop.reads) {
      if (read.at < start_ || !read.probed) continue;
      const auto port = std::ranges::find(*read.probed, probe_.port, &ProbedPort::number);
      const bool isOwn = port != read.probed->end() && port->since <= start_ &&
                         std::max(port->connectedAt, port->answeredAt) <= evidence_.stop.end;
      return isOwn ? &*port : nullptr;
    }
    return nullptr;
  }

  [[nodiscard]] const KernelEvent* lastFailure() const {
    const KernelEvent* last = nullptr;
    for (const KernelEvent& e : evidence_.timeline.events) {
      if (e.probed && e.probed->number == probe_.port && e.at <= until_ &&
          e.at >= std::max(container_.appeared, start_ - kLongestKubeletLag))
        last = &e;
    }
    return last;
  }

  // A readiness probe on the same port can pass after the liveness probe has failed.
  [[nodiscard]] bool isOutdated(const KernelEvent& failure, Moment passed) const {
    const bool sharesPort = std::ranges::any_of(evidence_.stop.last->pod.probes, [&](const Probe& other) {
      return other.kind == ProbeKind::Readiness && other.port == probe_.port;
    });
    return passed > failure.at &&
           !(sharesPort && probe_.kind == ProbeKind::Liveness && failure.at >= start_ - kUsualKubeletLag);
  }

  [[nodiscard]] FoundTrigger ofFailure(const KernelEvent& failure) const {
    const ProbedPort& port = *failure.probed;
    const bool sawItsStart = port.since <= container_.appeared + kPortLag;
    if (port.result == ProbeResult::Refused)
      return refused(port, listenersIn(takenIn(evidence_.beforeSignal, {}, failure.at)), sawItsStart);
    if (port.result == ProbeResult::Closed) return found(Basis::Observed, Reason::ProbeClosed);
    if (port.result == ProbeResult::Unanswered)
      return tooSlow(Reason::ProbeUnanswered, port.answeredAt >= container_.appeared || !sawItsStart);
    return notConnected();
  }

  [[nodiscard]] FoundTrigger notConnected() const {
    const auto listeners = listenersIn(evidence_.beforeSignal);
    const auto listener = listeners.find(probe_.port);
    if (listener == listeners.end() || listener->second == 0)
      return withWait(found(Basis::Observed, Reason::ProbeNotConnected));
    FoundTrigger full = withWait(found(Basis::Observed, Reason::ProbeQueueFull));
    full.cause->facts.count = listener->second % INT32_MAX;
    // More workers would hang too.
    if (full.cause->waitingOn && full.cause->waitingOn->kind == WaitKind::Lock)
      full.cause->remedy = Remedy{RemedyKind::FindHang};
    return full;
  }

  [[nodiscard]] FoundTrigger refused(const ProbedPort& port, const std::map<uint32_t, uint64_t>& listeners,
                                     bool sawItsStart) const {
    if (port.connectedAt >= container_.appeared) return found(Basis::Observed, Reason::ProbeListenerClosed);
    if (listeners.contains(probe_.port)) return found(Basis::Observed, Reason::ProbeOtherAddress);
    if (!sawItsStart) return found(Basis::Observed, Reason::ProbeRefused);
    const Pod& pod = evidence_.stop.last->pod;
    // A server can open another port first, so the spec must say that this is not its port.
    const auto isDeclared = [&](uint32_t number) {
      return std::ranges::count(pod.ports, number, &ContainerPort::number) > 0;
    };
    const auto own =
        std::ranges::find_if(listeners, [&](const auto& each) { return isDeclared(each.first); });
    FoundTrigger early = stillStarting(withWait(found(Basis::Observed, Reason::ProbeTooEarly)));
    const auto& wait = early.cause->waitingOn;
    const bool works = wait && wait->kind != WaitKind::Timer && wait->kind != WaitKind::Lock;
    if (own == listeners.end() || isDeclared(probe_.port) || works) return early;
    FoundTrigger wrong = found(Basis::Observed, Reason::ProbeWrongPort);
    wrong.cause->facts.names["listener"] = std::to_string(own->first);
    return wrong;
  }

  // More time helps only a program that is slow, and not one that has hung.
  [[nodiscard]] FoundTrigger tooSlow(Reason reason, bool everPassed) const {
    FoundTrigger slow = withWait(found(Basis::Observed, reason));
    Cause& cause = *slow.cause;
    const auto waitsOn = [&](WaitKind kind) { return cause.waitingOn && cause.waitingOn->kind == kind; };
    const bool goesOn = (container_.exitStatus == 0U && container_.signalSeen) ||
                        lastAnswerOf(evidence_.stop) > start_ - timeout();
    const int64_t seconds = longerTimeoutThan(probe_.timeoutSeconds);
    if (!everPassed) return stillStarting(std::move(slow), RemedyKind::AllowStartupAndAnswer);
    if (waitsOn(WaitKind::CpuLimit)) {
      cause.remedy = Remedy{RemedyKind::RaiseCpuLimitOrTimeout, seconds};
    } else if (waitsOn(WaitKind::NodeCpu) || (goesOn && !waitsOn(WaitKind::Lock))) {
      cause.remedy = Remedy{RemedyKind::RaiseProbeTimeout, seconds};
    }
    return slow;
  }

  [[nodiscard]] FoundTrigger rejected(Basis basis, Reason reason, bool everPassed) const {
    FoundTrigger failed = found(basis, reason);
    return probe_.kind == ProbeKind::Startup || !everPassed ? stillStarting(std::move(failed)) : failed;
  }

  [[nodiscard]] FoundTrigger stillStarting(FoundTrigger early,
                                           RemedyKind kind = RemedyKind::AllowStartup) const {
    const Duration age = start_ - container_.appeared;
    early.cause->facts.durationMs = toMillis(age);
    early.cause->remedy = Remedy{kind, std::max(4 * toMillis(age) / 1000, kLeastStartupSeconds)};
    early.couldNotStop = true;
    return early;
  }

  [[nodiscard]] FoundTrigger withWait(FoundTrigger failed) const {
    failed.cause->waitingOn = waitBehindProbe(evidence_.beforeSignal, container_.id, probe_.port);
    failed.couldNotStop = true;
    return failed;
  }

  [[nodiscard]] FoundTrigger found(Basis basis, std::optional<Reason> reason = {}) const {
    const bool isStartup = probe_.kind == ProbeKind::Startup;
    Facts facts{.reason = reason,
                .limit = probe_.timeoutSeconds,
                .names = {{"probe", lowercase(nameOf(probe_.kind))}}};
    if (probe_.port != 0) facts.ports = std::vector{probe_.port};
    return {.trigger = isStartup ? RestartTrigger::StartupProbe : RestartTrigger::LivenessProbe,
            .cause = causeOf(Code::ProbeFailed, basis, std::move(facts)),
            .probe = &probe_,
            .observed = basis == Basis::Observed};
  }

  [[nodiscard]] Duration timeout() const { return std::chrono::seconds(probe_.timeoutSeconds); }

  const RestartEvidence& evidence_;
  const Probe& probe_;
  BootTime start_;
  const ContainerMilestones& container_;
  BootTime until_;  // the start of a sleep hook is only inferred, so failures count until the signal
};

}  // namespace

std::optional<FoundTrigger> explainProbe(const RestartEvidence& evidence, const Probe& probe) {
  return ProbeFailure(evidence, probe).explain();
}

}  // namespace ebb::diagnosis
