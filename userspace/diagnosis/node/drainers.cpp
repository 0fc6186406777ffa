#include "diagnosis/node/drainers.h"

#include <algorithm>

#include "diagnosis/findings/findings.h"

namespace ebb::diagnosis {
namespace {

const std::string* taintMatching(const Node& node, const Mark& mark) {
  const auto taint = std::ranges::find_if(node.taints, [&](const std::string& key) {
    return mark.key.ends_with('/') ? key.starts_with(mark.key) : key == mark.key;
  });
  return mark.kind != Mark::Kind::Taint || taint == node.taints.end() ? nullptr : &*taint;
}

bool hasAny(const Node& node, const std::array<Mark, 2>& marks) {
  return std::ranges::any_of(marks, [&](const Mark& mark) { return hasMark(node, mark); });
}

Facts factsOfMark(const Pod& pod, const Drainer& drainer, const Mark& mark, std::string_view value) {
  return {.names = {{"pod", pod.meta.key()},
                    {"drainer", std::string(drainer.name)},
                    {"markKind", mark.kind == Mark::Kind::Label ? "label" : "annotation"},
                    {"value", std::string(value)}}};
}

void addEndOfWait(Facts& facts, const Pod& pod, const NodeClaim* claim, WallTime until) {
  if (claim != nullptr && claim->deadline) {
    if (const WallTime deleted = *claim->deadline - std::chrono::seconds(pod.graceSeconds); deleted < until) {
      facts.names["deletion"] = formatSeconds(deleted);
      facts.names["deadline"] = formatSeconds(*claim->deadline);
    }
  }
  if (until != WallTime::max()) {
    facts.names["until"] = formatSeconds(until);
  } else if (claim == nullptr) {
    facts.reason = Reason::NoKnownDeadline;
  } else if (claim->gracePeriod) {
    facts.durationMs = toMillis(*claim->gracePeriod);
  }
}

// The Cluster Autoscaler trusts only the controllers of Kubernetes to replace a pod.
std::optional<Reason> whyNotMovable(const Pod& pod, bool hasBudget, WallTime now) {
  constexpr auto kControllers = std::to_array<std::string_view>(
      {"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job"});
  if (!pod.workload) return Reason::NoController;
  if (std::ranges::count(kControllers, pod.workload->kind) == 0) return Reason::CustomController;
  if (pod.meta.ns == "kube-system" && !hasBudget && now - pod.meta.createdAt.value_or(now) < 1h)
    return Reason::NewSystemPod;
  return pod.needsLocalStorage ? std::optional(Reason::LocalStorage) : std::nullopt;
}

}  // namespace

bool hasMark(const Node& node, const Mark& mark) {
  switch (mark.kind) {
    case Mark::Kind::Label:
      return mark.accepts(node.meta.labels.find(mark.key));
    case Mark::Kind::Annotation:
      return node.annotations.contains(mark.key) && mark.accepts(valueOf(node.annotations, mark.key));
    case Mark::Kind::Finalizer:
      return std::ranges::count(node.meta.finalizers, mark.key) > 0;
    default:
      return taintMatching(node, mark) != nullptr;
  }
}

const Drainer& drainerOwning(const Node& node) {
  const Drainer& marked =
      firstDrainer([&](const Drainer& drainer) { return hasAny(node, drainer.draining); });
  return &marked != &kKubectl ? marked : firstDrainer([&](const Drainer& each) {
    return each.honoursBudgets && hasAny(node, each.owns);
  });
}

const Drainer& preemptionOf(const Node& node) {
  return firstDrainer([&](const Drainer& each) { return !each.honoursBudgets && hasAny(node, each.owns); });
}

const Drainer& drainerAtWork(const Node& node) {
  const Drainer& deleting = firstDrainer([&](const Drainer& drainer) {
    return drainer.begins == Begins::AtNodeDeletion && node.meta.deleting() && hasAny(node, drainer.owns);
  });
  if (&deleting != &kKubectl) return deleting;
  // A drainer that sets no mark of its own cannot be told from an operator who cordons its node.
  return firstDrainer([&](const Drainer& drainer) {
    const bool onlyCordons =
        drainer.draining[0].kind == Mark::Kind::None && drainer.begins != Begins::AtShutdown;
    return hasAny(node, drainer.draining) ||
           (onlyCordons && node.unschedulable && hasAny(node, drainer.owns));
  });
}

std::string cordonOf(const Node& node) {
  for (const Drainer& drainer : kDrainers) {
    for (const Mark& mark : drainer.draining) {
      if (const std::string* taint = taintMatching(node, mark)) return *taint;
    }
  }
  return node.unschedulable ? "Cordon" : "";
}

// Any value but the mark's and a duration is ignored.
std::optional<WallTime> protectedUntil(const Pod& pod, const Drainer& drainer) {
  const auto value = drainer.optOut.valueIn(pod);
  if (drainer.optOut.accepts(value)) return WallTime::max();
  // Go's durations have no days.
  if (!value || !drainer.optOutTakesDuration || value->find('d') != std::string_view::npos)
    return std::nullopt;
  const Duration duration = parseDuration(*value).value_or(0s);
  if (duration <= 0s) return std::nullopt;
  return pod.startedAt ? after(*pod.startedAt, duration) : WallTime::max();
}

std::optional<Cause> optOutOf(const Pod& pod, const Drainer& drainer, const NodeClaim* claim, WallTime now) {
  const WallTime until = protectedUntil(pod, drainer).value_or(now);
  if (pod.finished() || until <= now) return std::nullopt;
  Facts facts = factsOfMark(pod, drainer, drainer.optOut, drainer.optOut.valueIn(pod).value_or(""));
  addEndOfWait(facts, pod, claim, until);
  return causeOf(Code::DisruptionOptOut, Basis::Observed, facts, drainer.optOut.key);
}

std::optional<Cause> choicePreventedBy(const Pod& pod, const Drainer& drainer, bool hasBudget, WallTime now) {
  // Karpenter counts the mark even on a pod that it would not evict.
  const bool counts =
      drainer.optOutOnlyPreventsChoice ? drainer.waitsFor(pod) : drainer.begins == Begins::AtNodeDeletion;
  if (!counts || pod.finished() || pod.meta.deleting()) return std::nullopt;
  if (auto cause = optOutOf(pod, drainer, nullptr, now)) {
    cause->facts.reason = Reason::NodeNotChosen;
    return cause;
  }
  const auto why = whyNotMovable(pod, hasBudget, now);
  if (!why || drainer.optIn.kind == Mark::Kind::None || drainer.optIn.accepts(drainer.optIn.valueIn(pod)))
    return std::nullopt;
  Facts facts = factsOfMark(pod, drainer, drainer.optIn, drainer.optIn.value);
  facts.reason = *why;
  facts.names["kind"] = pod.workloadOrSelf().kind;
  return causeOf(Code::DisruptionOptOut, Basis::Observed, facts, drainer.optIn.key);
}

}  // namespace ebb::diagnosis
