#include "diagnosis/findings/findings.h"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/encode.h"
#include "diagnosis/findings/harms.h"
#include "diagnosis/findings/reasons.h"
#include "diagnosis/limits.h"

namespace ebb::diagnosis {
namespace {

Remedy remedyFor(const Facts& facts, RemedyKind usual) {
  return {facts.reason ? rowOf(kReasons, *facts.reason).remedy.value_or(usual) : usual};
}

// Keeps the programs and ports of a wait, and the order of magnitude of its count.
Facts outlineOf(const Facts& wait) {
  return {.reason = wait.reason,
          .child = Process{.comm = wait.child.value_or(Process()).comm},
          .peer = wait.peer,
          .ports = wait.ports,
          .count = std::ssize(std::to_string(wait.count.value_or(0))),
          .durationMs = wait.durationMs,
          .names = {{"mountPoint", valueOf(wait.names, "mountPoint")}},
          .current = wait.current};
}

}  // namespace

Cause causeOf(Code code, Basis basis, Facts facts, std::string_view culprit) {
  const Remedy remedy = remedyFor(facts, rowOf(kCauses, code).remedy);
  return {.code = code,
          .basis = basis,
          .culprit = truncated(culprit, kMaxText),
          .facts = withinLimits(std::move(facts)),
          .remedy = remedy};
}

Harm harmOf(HarmCode code, Basis basis, Facts facts) {
  const Remedy remedy = remedyFor(facts, rowOf(kHarms, code).remedy);
  const int64_t count = facts.count.value_or(1);
  return {.code = code,
          .count = count,
          .basis = basis,
          .facts = withinLimits(std::move(facts)),
          .remedy = remedy};
}

WaitingOn waitOf(WaitKind kind, Facts facts) {
  std::string comm = facts.process.value_or(Process()).comm;
  return {.kind = kind, .process = std::move(comm), .facts = withinLimits(std::move(facts))};
}

void setWait(Cause& cause, std::optional<WaitingOn> wait) {
  if (wait) cause.remedy = remedyFor(wait->facts, rowOf(kWaits, wait->kind).remedy);
  cause.waitingOn = std::move(wait);
}

std::string changeKey(const Cause& cause) {
  Cause outline{.code = cause.code,
                .container = cause.container,
                .culprit = cause.culprit,
                .ongoing = cause.ongoing,
                .severity = cause.severity,
                .facts = cause.facts};
  outline.facts.tid.reset();
  if (const auto& wait = cause.waitingOn) {
    outline.waitingOn = {.kind = wait->kind,
                         .process = wait->process,
                         .idleMs = wait->idleMs.has_value() ? 1 : 0,
                         .facts = outlineOf(wait->facts)};
  }
  json::Writer key;
  json::write(key, outline);
  return key.take();
}

int64_t failedRequestsOf(const TeardownStatus& status, bool anySeverity) {
  int64_t count = 0;
  for (const Harm& harm : status.harms) {
    if ((anySeverity || harm.warns()) && rowOf(kHarms, harm.code).countsRequests)
      count += std::clamp<int64_t>(harm.count, 0, INT32_MAX);
  }
  return count;
}

Cause nodeUnreachable() { return causeOf(Code::NodeUnreachable, Basis::Inferred); }

Cause finalizerHolds(const std::vector<std::string>& finalizers, std::optional<Reason> reason) {
  return causeOf(Code::Finalizer, Basis::Observed, {.reason = reason}, join(finalizers, ", "));
}

Cause evictionBlocked(const std::string& budget, int64_t healthy, int64_t desired,
                      const std::vector<std::string>& unready, std::optional<WaitingOn> wait) {
  Cause cause =
      causeOf(Code::EvictionBlocked, Basis::Inferred,
              {.count = healthy, .limit = desired, .names = {{"unready", join(unready, ", ")}}}, budget);
  setWait(cause, std::move(wait));
  return cause;
}

Cause evictionAmbiguous(const std::vector<std::string>& budgets) {
  return causeOf(Code::EvictionBlocked, Basis::Inferred,
                 {.reason = Reason::SeveralBudgets, .names = {{"budgets", join(budgets, " and ")}}},
                 budgets.front());
}

std::string signalName(uint32_t number) {
  const char* name = ::sigabbrev_np(static_cast<int>(number));
  return name == nullptr ? fmt::format("signal {}", number) : fmt::format("SIG{}", name);
}

uint32_t declaredStopSignalOf(const Container* container) {
  for (uint32_t number = 1; container != nullptr && !container->stopSignal.empty() && number < SIGSYS;
       ++number) {
    if (signalName(number) == container->stopSignal) return number;
  }
  return SIGTERM;
}

int32_t exitCodeOf(uint32_t waitStatus) {
  const auto status = static_cast<int>(waitStatus);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace ebb::diagnosis
