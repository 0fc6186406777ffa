#include "printers/render.h"

#include "diagnosis/findings/causes.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/phases.h"
#include "printers/bars.h"

#include <algorithm>

namespace ebb::printers {
namespace {

constexpr size_t kMaxNamed = 5;

std::string describeStop(const ContainerStop& stop) {
  std::vector<std::string> steps;
  if (stop.signalMs)
    steps.push_back(fmt::format("{} to {} at {} ({})", stop.signal, stop.process,
                                formatMillis(*stop.signalMs),
                                lowercase(nameOf(stop.fate.value_or(Fate::Unknown)))));
  if (stop.killMs) steps.push_back("SIGKILL at " + formatMillis(*stop.killMs));
  if (stop.exitMs)
    steps.push_back(fmt::format("exit{} at {}", stop.exitCode ? fmt::format(" {}", *stop.exitCode) : "",
                                formatMillis(*stop.exitMs)));
  // 130 and 143 are the usual codes after SIGINT and SIGTERM.
  if (const int32_t code = stop.exitCode.value_or(0); code != 0 && code != 130 && code != 143 && !stop.killMs)
    steps.emplace_back("which reports an error");
  return fmt::format("{}: {}", stop.name, steps.empty() ? "no signal seen" : join(steps, ", "));
}

// Returns the components that did not cause the delay, because their phase finished in under a second.
std::vector<std::string> ruledOut(const PodTeardown::Status& status) {
  std::vector<std::string> cleared;
  if (status.evidence != Evidence::Kernel || status.causes.empty()) return cleared;
  for (const Phase& phase : status.phases) {
    const bool over = status.complete() || &phase != &status.phases.back();
    const bool blamed = phase.name == PhaseName::Notice && status.hasCause(Code::KubeletLate);
    const std::string_view owner = rowOf(diagnosis::kPhases, phase.name).owner;
    if (over && !blamed && phase.durationMs < 1000 && !owner.empty()) cleared.emplace_back(owner);
  }
  return cleared;
}

std::string whatIsMounted(const PodTeardown::Status& status) {
  if (!status.mountedVolumes) return "a volume may still be mounted";
  const bool one = status.mountedVolumes->size() == 1;
  return fmt::format("{} {} {} still mounted", one ? "volume" : "volumes", firstFewOf(*status.mountedVolumes),
                     one ? "is" : "are");
}

std::string evidenceOf(const PodTeardown& record) {
  const std::string& node = record.spec.node.name;
  if (node.empty()) return "the API; the pod never had a node";
  if (record.status.evidence == Evidence::Kernel) return "the kernel of " + node;
  if (record.status.evidence == Evidence::Partial)
    return fmt::format("the kernel of {}, but some events were lost or missed", node);
  return fmt::format("the API only; no record has come from the agent of {}", node);
}

bool isHealthySleep(const Cause& cause) {
  return !cause.warns() && cause.remedy && cause.remedy->kind == RemedyKind::NoneSleep;
}

void renderHealthySleeps(const TeardownStatus& teardown, Page& page) {
  std::vector<std::string> sleeps;
  for (const Cause& cause : teardown.causes) {
    const std::string sleep = fmt::format("{}s{}", cause.facts.seconds.value_or(0),
                                          cause.container.empty() ? "" : " in " + cause.container);
    if (isHealthySleep(cause) && std::ranges::count(sleeps, sleep) == 0) sleeps.push_back(sleep);
  }
  if (sleeps.empty()) return;
  page.line();
  page.labelled("info", fmt::format("SlowHook: a preStop sleep, as asked ({}).", firstFewOf(sleeps)));
}

}  // namespace

std::string headline(const PodTeardown& record) {
  const std::string took = formatMillis(record.status.durationMs);
  const auto broken = static_cast<size_t>(diagnosis::failedRequestsOf(record.status));
  if (const Harm* outage = record.status.outage(); outage != nullptr && outage->warns())
    return fmt::format("pod/{} in {} stopped in {}, and left no ready replica for {}{}", record.spec.pod.name,
                       record.spec.pod.ns, took,
                       outage->facts.current || outage->facts.reason ? "at least " : "",
                       formatMillis(outage->durationMs.value_or(0)));
  if (record.status.complete() && broken > 0)
    return fmt::format("pod/{} in {} stopped in {}, and broke {}", record.spec.pod.name, record.spec.pod.ns,
                       took, counted(broken, "request"));
  return fmt::format(
      "pod/{} in {} {}", record.spec.pod.name, record.spec.pod.ns,
      record.status.complete() ? "took " + took + " to terminate" : "has been terminating for " + took);
}

std::string verdictOn(const TeardownStatus& teardown) {
  if (const Cause* warning = teardown.firstWarning()) return nameOf(warning->code);
  if (const Harm* harm = teardown.firstHarm()) return nameOf(harm->code);
  if (!teardown.complete()) return "nothing is overdue";
  if (teardown.notWatched.empty()) return teardown.notable() ? "as expected" : "healthy";
  std::vector<std::string> kinds;
  kinds.reserve(teardown.notWatched.size());
  for (const NotWatched& entry : teardown.notWatched) kinds.push_back(nameOf(entry.what));
  return fmt::format("no problem seen (not watched: {})", join(kinds, ", "));
}

Style styleOf(const TeardownStatus& teardown) {
  if (teardown.needsAttention()) return Style::Red;
  return teardown.notWatched.empty() ? Style::Green : Style::Yellow;
}

std::string describe(const NotWatched& entry) {
  return std::string(trimmed(fmt::format("{}. {}", nameOf(entry.what), entry.detail)));
}

std::string summary(const Cause& cause, bool open) {
  std::string text(nameOf(cause.code));
  if (!cause.container.empty()) text += " in container " + cause.container;
  if (const auto pods = static_cast<size_t>(podCountOf(cause)); pods > 0) {
    const std::string_view culprit = rowOf(diagnosis::kCauses, cause.code).culprit;
    text += ": " + counted(pods, "pod");
    if (!culprit.empty() && !cause.culprit.empty())
      text += fmt::format(" wait{} on {} {}", pods == 1 ? "s" : "", culprit, cause.culprit);
  }
  std::string cost =
      cause.ongoing && open ? formatMillis(cause.costMs) + " so far" : "cost " + formatMillis(cause.costMs);
  const char* unspent =
      cause.facts.killed && cause.pods ? "killed, but not on the critical path" : "added no time";
  if (explainsRestart(cause)) return fmt::format("{} ({})", text, lowercase(nameOf(cause.basis)));
  return fmt::format("{} ({}, {})", text, cause.costMs > 0 ? cost : unspent, lowercase(nameOf(cause.basis)));
}

std::string summary(const Harm& harm) {
  const std::string where = harm.container.empty() ? "" : " in container " + harm.container;
  const std::string sum = harm.durationMs ? formatMillis(*harm.durationMs) : std::to_string(harm.count);
  return fmt::format("{}{} ({}{})", nameOf(harm.code), where, harm.pods ? sum + " in all, " : "",
                     lowercase(nameOf(harm.basis)));
}

std::string describeTraffic(const TrafficSummary& traffic) {
  if (!traffic.connections) return "not watched.";
  std::string text = traffic.notWatched.empty() ? "no new connection of a client came after the deletion."
                                                : "no new connection was seen, but not all were watched.";
  if (traffic.lastConnectionMs) {
    text =
        fmt::format("{} came after the deletion, the last at {}.",
                    counted(*traffic.connections, "new connection"), formatMillis(*traffic.lastConnectionMs));
  }
  if (traffic.lastRequestMs && traffic.lastRequestMs.value_or(0) > traffic.lastConnectionMs.value_or(0) + 500)
    text += fmt::format(" The last request came at {}.", formatMillis(*traffic.lastRequestMs));
  if (traffic.sleepSeconds)
    text += fmt::format(" That needs a preStop sleep of {}{}s.", traffic.atLeast ? "at least " : "",
                        *traffic.sleepSeconds);
  if (traffic.awaitsClients == true) text += " More are still coming.";
  return std::string(trimmed(fmt::format("{} {}", text, traffic.advice)));
}

std::string firstFewOf(const std::vector<std::string>& names, int64_t unnamed) {
  const size_t shown = std::min(names.size(), kMaxNamed);
  const int64_t others = static_cast<int64_t>(names.size() - shown) + unnamed;
  const std::string more = others > 0 ? fmt::format(" and {} more", others) : "";
  return join({names.begin(), names.begin() + static_cast<ptrdiff_t>(shown)}, ", ") + more;
}

std::string processesAndForce(const PodTeardown& record) {
  const PodTeardown::Status& status = record.status;
  if (record.spec.node.name.empty())
    return fmt::format("none, because the pod never had a node{}",
                       status.complete() ? "" : "; a forced delete is safe, but would not help");
  if (status.complete()) return status.processesAlive == false ? "gone" : "not seen to exit";
  if (!status.processesAlive) return "unknown, so a forced delete is not safe";
  if (*status.processesAlive)
    return status.forced ? "alive, but the Pod was removed" : "alive, so a forced delete is not safe";
  if (!status.stoppedForGood())
    return "none now, but the kubelet may still start a container, so a forced delete is not safe";
  if (!status.safeToForce())
    return fmt::format("gone, but {}, so a forced delete is not safe", whatIsMounted(status));
  if (status.hasCause(Code::Finalizer)) return "gone; a forced delete is safe, but would not help";
  return "gone, so a forced delete is safe, but it frees only the pod's name";
}

void renderFindings(const TeardownStatus& teardown, Page& page) {
  for (const Harm& harm : teardown.harms) {
    page.line();
    page.labelled(harm.warns() ? "harm" : "info",
                  fmt::format("{}: {}{}", summary(harm), podCountOf(harm) > 1 ? "In the first pod: " : "",
                              harm.detail));
    if (harm.pods) page.labelled("pods", podsOf(harm));
    std::vector<std::string> callers;
    for (const Caller& caller : harm.callers.value_or(std::vector<Caller>()))
      callers.push_back(fmt::format("{}{}{} ({})", caller.name, caller.name.empty() ? "" : " at ",
                                    caller.address, caller.count));
    if (!callers.empty()) page.labelled("from", firstFewOf(callers));
    page.labelled("fix", harm.fix);
  }
  for (const Cause& cause : teardown.causes) {
    if (isHealthySleep(cause)) continue;
    page.line();
    page.labelled(cause.warns() ? "cause" : "info", summary(cause, !teardown.complete()));
    if (cause.pods && !cause.pods->empty()) page.labelled("pods", podsOf(cause));
    page.labelled("", cause.detail);
    if (cause.waitingOn) page.labelled("wait", cause.waitingOn->detail);
    if (cause.stack && !cause.stack->empty()) page.labelled("stack", join(*cause.stack, " < "));
    page.labelled("fix", cause.fix);
  }
  renderHealthySleeps(teardown, page);
}

void renderEvidence(const PodTeardown& record, Page& page) {
  page.labelled("evidence", evidenceOf(record));
  if (record.status.truncated) page.labelled("", "the record was truncated to its size limits");
  for (const ContainerStop& stop : record.status.containers) page.labelled("", describeStop(stop));
}

void render(const PodReport& report, Page& page) {
  const PodTeardown::Status& status = report.record.status;
  opening(headline(report.record), status, page);
  renderFindings(status, page);
  page.line();
  page.labelled("began", formatSeconds(status.startedAt));
  if (status.trigger == "Completion") {
    page.labelled("trigger", "Completion: the main containers ended, so the kubelet stopped the sidecars");
  } else if (status.trigger != "Deletion") {
    page.labelled("trigger", status.trigger + ": the kubelet stopped the pod; nobody deleted it");
  }
  if (!status.reason.empty()) page.labelled("reason", status.reason);
  if (!status.annotationError.empty()) page.labelled("note", status.annotationError);
  renderEvidence(report.record, page);
  if (const auto cleared = ruledOut(status); !cleared.empty()) page.labelled("not", join(cleared, ", "));
  if (status.traffic) page.labelled("traffic", describeTraffic(*status.traffic));
  renderNotWatched(status, page);
  page.labelled("processes", processesAndForce(report.record));
  if (!report.note.empty()) page.labelled("note", report.note);
}

}  // namespace ebb::printers
