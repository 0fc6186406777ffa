// Why a container was slow to stop.
#include <algorithm>
#include <array>
#include <csignal>

#include "diagnosis/causes.h"
#include "diagnosis/pod/attribution.h"
#include "diagnosis/pod/kernel_causes.h"

namespace ebb::teardown {
namespace {

// Programs whose job is to run another. A server that stops its workers through a pipe is not one.
bool isWrapper(const ContainerStory& container) {
  static constexpr std::array<std::string_view, 13> kWrappers{"sh",   "ash",  "bash",      "dash",      "ksh",
                                                              "zsh",  "tini", "dumb-init", "catatonit", "npm",
                                                              "yarn", "su",   "sudo"};
  const std::string& comm = container.main.comm;
  const bool waitsForSignals = container.signal.disposition == Disposition::Default;
  return waitsForSignals || comm.ends_with(".sh") ||
         std::ranges::count(kWrappers, comm.substr(0, comm.find(' '))) > 0;
}

class Shutdown {
 public:
  Shutdown(const Story& story, const ContainerStory& container, BootTime to)
      : story_(story),
        container_(container),
        signal_(signalName(container.signal.number)),
        looks_(story.inspectionsIn(*container.signalled, to)),
        basis_(container.signalSeen ? Basis::Observed : Basis::Inferred) {}

  // The most specific explanation comes first.
  [[nodiscard]] std::optional<Cause> explain() const {
    if (container_.oomKilled)
      return causeOf(Code::OomKilled, Basis::Observed,
                     fmt::format("The OOM killer ended {} during its shutdown.", main()));
    if (auto cause = kernelCause(looks_, container_.id, container_.signal.number)) return cause;
    if (container_.signal.fate == Fate::Unknown) return std::nullopt;
    if (auto cause = deafness()) return cause;
    if (auto cause = unforwarded()) return cause;
    // Without a look at its pending signals, a signalfd that read it and a mask that kept it are alike.
    if (container_.signal.fate == Fate::Blocked && container_.killed && looks_.empty()) return std::nullopt;
    if (container_.killed) {
      return causeOf(
          Code::KilledAtDeadline, basis_,
          fmt::format("{} took {}, and was still running when SIGKILL came ({}).", main(), signal_, grace()));
    }
    return causeOf(Code::SlowShutdown, basis_,
                   fmt::format("{} took {} and {}.", main(), signal_,
                               container_.exited ? "was slow to exit" : "has yet to exit"));
  }

 private:
  [[nodiscard]] std::string main() const { return named(container_.main); }

  [[nodiscard]] std::string grace() const {
    if (story_.stoppedByKubelet()) return "the kubelet chose how long to wait";
    return story_.graceSeconds() == 0 ? "a forced delete allows 2 s"
                                      : fmt::format("the grace period is {} s", story_.graceSeconds());
  }

  [[nodiscard]] std::string ending() const {
    return container_.killed ? fmt::format(" SIGKILL ended it ({}).", grace()) : "";
  }

  // Why the signal does nothing to the main process, if so.
  [[nodiscard]] std::optional<std::string_view> whyDeaf() const {
    const Signal& signal = container_.signal;
    if (signal.fate == Fate::Ignored) {
      return signal.disposition == Disposition::Ignore ? "is set to ignore"
                                                       : "is PID 1 and has no handler for";
    }
    const Thread* thread = lastSeen(looks_, container_.main.pid);
    const bool unread = thread != nullptr && hasSignal(thread->pending & thread->blocked, signal.number);
    return unread ? std::optional<std::string_view>("blocks and never reads") : std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> deafness() const {
    const KernelEvent* forward = container_.forward;
    if (forward != nullptr && forward->signal && forward->process && forward->signal->fate == Fate::Ignored) {
      return causeOf(Code::SignalIgnored, basis_,
                     fmt::format("{} passed {} on to {}, which ignores it.{}", main(), signal_,
                                 named(*forward->process), ending()));
    }
    const auto why = whyDeaf();
    if (!why) return std::nullopt;
    if (const auto& child = container_.signal.child; child && forward == nullptr) {
      return causeOf(Code::SignalNotForwarded, basis_,
                     fmt::format("{} {} {}, so its child {} never got it.{}", main(), *why, signal_,
                                 named(*child), ending()));
    }
    return causeOf(Code::SignalIgnored, basis_, fmt::format("{} {} {}.{}", main(), *why, signal_, ending()));
  }

  [[nodiscard]] std::optional<Cause> unforwarded() const {
    const auto& child = container_.signal.child;
    if (!child || container_.forward != nullptr || !container_.signalSeen) return std::nullopt;
    if (container_.signal.fate == Fate::Fatal) {
      return causeOf(Code::SignalNotForwarded, basis_,
                     fmt::format("{} died of {}; its child {} never got it, and was killed without warning.",
                                 main(), signal_, named(*child)));
    }
    // A wrapper whose trap runs starts something, or exits; one that only goes on waiting does neither.
    if (!isWrapper(container_) || looks_.empty() || (container_.exited && !container_.killed))
      return std::nullopt;
    const auto& threads = looks_.back().threads;
    const bool childRuns = std::ranges::count(threads, child->pid, &Thread::tid) > 0;
    const bool startedMore = std::ranges::any_of(threads, [&](const Thread& t) {
      return t.parent.pid == container_.main.pid && t.startedAt > *container_.signalled;
    });
    if (!childRuns || startedMore) return std::nullopt;
    return causeOf(Code::SignalNotForwarded, Basis::Inferred,
                   fmt::format("{} took {} and went on waiting for its child {}, which never got it.{}",
                               main(), signal_, named(*child), ending()));
  }

  const Story& story_;
  const ContainerStory& container_;
  std::string signal_;
  Looks looks_;
  Basis basis_;
};

Cause slowHook(const ContainerStory& container) {
  const Hook& hook = container.hook;
  std::string what = "Its preStop command runs";
  if (hook.kind == HookKind::HttpGet) what = "Its preStop httpGet waits for an answer";
  if (hook.sleepSeconds > 0) what = fmt::format("Its preStop hook sleeps {} s", hook.sleepSeconds);
  const bool outlasted = container.hookSeen && container.signalled &&
                         container.hookEnded.value_or(BootTime::max()) > container.signalled;
  return causeOf(Code::SlowHook, container.hookSeen ? Basis::Observed : Basis::Inferred,
                 what + (outlasted ? ", and used up the grace period." : " before the stop signal is sent."));
}

// When the runtime should have sent SIGKILL at the latest.
BootTime deadlineOf(const Story& story, const ContainerStory& container) {
  const auto grace =
      std::chrono::seconds(story.graceSeconds() > 0 ? story.graceSeconds() : story.first->pod.graceSeconds);
  return std::max(container.hookStarted.value_or(*container.signalled) + grace,
                  *container.signalled + kLeastGrace);
}

std::optional<Cause> missingKill(const Story& story, const ContainerStory& container, const Claim& late,
                                 const Thresholds& thresholds) {
  const Looks looks = story.inspectionsIn(late.from, late.to);
  // One that predates the agent may have been sent, and be waiting for a task that cannot take it.
  if (story.lostEvents || kernelCause(looks, container.id, SIGKILL)) return std::nullopt;
  const Thread* leader = lastSeen(looks, container.main.pid);
  if (leader != nullptr && leader->state == ThreadState::Zombie &&
      late.to - late.from >= thresholds.workload) {
    return causeOf(Code::RuntimeStalled, Basis::Observed,
                   fmt::format("The first thread of {} has exited and its others run on; the runtime takes "
                               "it for stopped, and sends no SIGKILL.",
                               named(container.main)));
  }
  if (late.to - late.from < thresholds.platform) return std::nullopt;
  return causeOf(
      Code::RuntimeStalled, Basis::Inferred,
      fmt::format("The grace period passed, and the runtime sent no SIGKILL to {}.", named(container.main)));
}

void claimShutdown(const Story& story, const ContainerStory& container, const Thresholds& thresholds,
                   std::vector<Claim>& claims) {
  // It was past this before the agent came, and how it got there is unknown.
  if (!container.signalSeen && container.ended() == container.signalled) return;
  Claim claim{*container.signalled, container.ended().value_or(story.end)};
  if (Claim late{deadlineOf(story, container), claim.to}; late.from < late.to) {
    late.cause = missingKill(story, container, late, thresholds);
    if (late.cause) {
      claim.to = late.from;
      claims.push_back(std::move(late));
    }
  }
  const bool cutOff =
      container.killed || container.oomKilled ||
      (container.signal.fate == Fate::Fatal && container.signal.child && container.signalSeen);
  if (cutOff || claim.to - claim.from >= thresholds.workload) {
    claim.cause = Shutdown(story, container, claim.to).explain();
    if (!claim.cause) return;
  }
  claims.push_back(std::move(claim));
}

}  // namespace

std::vector<Claim> containerClaims(const Story& story, const ContainerStory& container,
                                   const Thresholds& thresholds) {
  std::vector<Claim> claims;
  const Moment ended = container.ended();
  if (container.hookStarted) {
    Claim& hook = claims.emplace_back(
        Claim{*container.hookStarted, container.signalled.value_or(ended.value_or(story.end))});
    // After its hook a sidecar waits for its turn, and that is not the hook's doing.
    if (container.hookEnded && *container.hookEnded + thresholds.workload < hook.to)
      hook.to = *container.hookEnded;
    if (hook.to - hook.from >= thresholds.workload) {
      hook.cause = kernelCause(story.inspectionsIn(hook.from, hook.to), container.id, SIGKILL)
                       .value_or(slowHook(container));
    }
  }
  if (container.signalled) {
    claimShutdown(story, container, thresholds, claims);
  } else if (container.oomKilled) {
    claims.push_back(
        {*ended, *ended,
         causeOf(Code::OomKilled, Basis::Observed,
                 fmt::format("The OOM killer ended {} before its stop signal.", named(container.main)))});
  }
  if (ended) {
    Claim dying{*ended, container.emptied.value_or(story.end)};
    const bool overdue = dying.to - dying.from >= thresholds.platform;
    if (overdue) dying.cause = kernelCause(story.inspectionsIn(dying.from, dying.to), container.id, SIGKILL);
    if (!overdue || dying.cause) claims.push_back(std::move(dying));
  }
  for (Claim& claim : claims) {
    if (claim.cause) claim.cause->container = container.name;
  }
  return claims;
}

}  // namespace ebb::teardown
