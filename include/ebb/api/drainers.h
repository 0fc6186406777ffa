// Defines the table of drainers, which are the programs that empty a node before it is removed. The agent,
// the controller and `ebb` all read it. To add one, add a row here and a case in
// tests/cluster/test_drainers.py.
#pragma once

#include "base/text.h"
#include "ebb/api/pod.h"

namespace ebb {

// Lists the volumes that the Cluster Autoscaler may discard.
inline constexpr const char* kSafeVolumesAnnotation =
    "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

// Describes a label, annotation, taint or finalizer. A key that ends with a slash is a prefix.
struct Mark {
  enum class Kind : uint8_t { None, Label, Annotation, Taint, Finalizer };

  Kind kind = Kind::None;
  std::string_view key;
  std::string_view value;  // empty for any value; "|" separates several
  bool anyCase = false;

  [[nodiscard]] bool accepts(std::optional<std::string_view> found) const {
    if (!found || value.empty()) return found.has_value();
    return std::ranges::count(split(value, "|"), anyCase ? lowercase(*found) : std::string(*found)) > 0;
  }
  [[nodiscard]] std::optional<std::string_view> valueIn(const Pod& pod) const {
    if (kind == Kind::None) return std::nullopt;
    return (kind == Kind::Label ? pod.meta.labels : pod.annotations).find(key);
  }
};

// Says what shows that the drain has begun. Some drainers cordon or taint a node long before its turn.
enum class Begins : uint8_t {
  AtPodDeletion,  // on a cordoned node
  AtEviction,     // on a cordoned node
  AtMark,
  AtNodeDeletion,
  AtShutdown,  // nothing is evicted, so only `ebb check` uses the row
};

enum class DaemonSets : uint8_t { Spared, Evicted, Awaited };

enum class AtLimit : uint8_t { Forces, GivesUp, GivesUpEvicting };

struct Drainer {
  std::string_view name;         // empty for `kubectl drain`
  std::array<Mark, 2> owns;      // either one shows that a Node is its own, before any drain
  std::array<Mark, 2> draining;  // either one shows that it has chosen the Node
  Begins begins = Begins::AtPodDeletion;

  // These say which pods it waits for, and in which order.
  DaemonSets daemonSets = DaemonSets::Spared;
  std::string_view sparesTolerationsOf;  // a taint
  Mark skipped;
  bool criticalPodsLast = false;
  // If this is set, it waits only until a pod has finished, or this long after its grace period.
  Duration givesUpAfter{};
  Duration minDrain{};

  // These say what blocks it.
  bool honoursBudgets = true;  // false for a preemption, which `ebb check` assumes only on request
  Mark optOut;
  bool optOutTakesDuration = false;
  bool optOutOnlyPreventsChoice = false;  // once a node is chosen, the pod is evicted
  Mark optIn;  // if set, a pod that may not come back elsewhere opts out unless it has this
  Mark nodeOptOut;

  // A zero means that there is no limit.
  Duration maxGrace{};
  Duration limit{};
  AtLimit atLimit = AtLimit::Forces;

  // These say what follows the drain.
  bool waitsForVolumes = false;
  bool endsMachine = false;

  [[nodiscard]] std::string_view title() const { return name.empty() ? "kubectl" : name; }
  [[nodiscard]] bool waitsFor(const Pod& pod) const {
    if (pod.isStatic() || skipped.accepts(skipped.valueIn(pod))) return false;
    if (pod.isOfDaemonSet() && daemonSets != DaemonSets::Awaited) return false;
    return sparesTolerationsOf.empty() || std::ranges::none_of(pod.tolerated, [&](const std::string& key) {
             return key.empty() || key == sparesTolerationsOf;
           });
  }
  // A pod is evicted only after all pods with a lower number have gone.
  [[nodiscard]] int groupOf(const Pod& pod) const {
    return criticalPodsLast ? 2 * static_cast<int>(pod.critical) + static_cast<int>(pod.isOfDaemonSet()) : 0;
  }
  [[nodiscard]] bool ownsFinalizer(std::string_view finalizer) const {
    return std::ranges::any_of(
        owns, [&](const Mark& mark) { return mark.kind == Mark::Kind::Finalizer && mark.key == finalizer; });
  }
};

// The first row that matches a Node is taken, so the more specific ones come first.
inline constexpr auto kDrainers = [] {
  using enum Mark::Kind;
  return std::to_array<Drainer>({
      {.name = "AWSTerminationHandler",
       .draining = {{{Taint, "aws-node-termination-handler/"}}},
       .begins = Begins::AtEviction,
       .limit = 120s,
       .endsMachine = true},
      {.name = "Kured", .draining = {{{Annotation, "weave.works/kured-reboot-in-progress"}}}},
      {.name = "Karpenter",
       .owns = {{{Label, "karpenter.sh/nodepool"}, {Finalizer, "karpenter.sh/termination"}}},
       .draining = {{{Taint, "karpenter.sh/disrupted"}, {Taint, "karpenter.sh/disruption"}}},
       .begins = Begins::AtNodeDeletion,
       .daemonSets = DaemonSets::Awaited,
       .sparesTolerationsOf = "karpenter.sh/disrupted",
       .criticalPodsLast = true,
       .givesUpAfter = 1min,
       .minDrain = 5s,
       .optOut = {Annotation, "karpenter.sh/do-not-disrupt", "true"},
       .optOutTakesDuration = true,
       .nodeOptOut = {Annotation, "karpenter.sh/do-not-disrupt", "true"},
       .waitsForVolumes = true,
       .endsMachine = true},
      {.name = "ClusterAutoscaler",
       .owns = {{{Taint, "DeletionCandidateOfClusterAutoscaler"}}},
       .draining = {{{Taint, "ToBeDeletedByClusterAutoscaler"}}},
       .begins = Begins::AtMark,
       .daemonSets = DaemonSets::Evicted,
       .optOut = {Annotation, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false|on-completion"},
       .optOutOnlyPreventsChoice = true,
       .optIn = {Annotation, "cluster-autoscaler.kubernetes.io/safe-to-evict", "true"},
       .nodeOptOut = {Annotation, "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"},
       .maxGrace = 600s,
       .limit = 2min,
       .atLimit = AtLimit::GivesUpEvicting,
       .endsMachine = true},
      {.name = "ClusterAPI",
       .owns = {{{Annotation, "cluster.x-k8s.io/machine"}}},
       .skipped = {Label, "cluster.x-k8s.io/drain", "skip", true},
       .optOut = {Label, "cluster.x-k8s.io/drain", "wait-completed|waitcompleted", true},
       .waitsForVolumes = true,
       .endsMachine = true},
      {.name = "AzureSpot",
       .owns = {{{Label, "kubernetes.azure.com/scalesetpriority", "spot"}}},
       .draining = {{{Taint, "remediator.kubernetes.azure.com/unschedulable"}}},
       .begins = Begins::AtEviction,
       .honoursBudgets = false,
       .limit = 30s,
       .endsMachine = true},
      {.name = "GKESpot",
       .owns = {{{Label, "cloud.google.com/gke-spot", "true"}}},
       .begins = Begins::AtShutdown,
       .criticalPodsLast = true,
       .honoursBudgets = false,
       .maxGrace = 15s,
       .limit = 30s},
      {.name = "EKS",
       .owns = {{{Label, "eks.amazonaws.com/nodegroup"}}},
       .begins = Begins::AtEviction,
       .limit = 15min,
       .atLimit = AtLimit::GivesUp,
       .endsMachine = true},
      {.name = "GKE", .owns = {{{Label, "cloud.google.com/gke-nodepool"}}}, .limit = 1h, .endsMachine = true},
      {.name = "AKS",
       .owns = {{{Label, "kubernetes.azure.com/agentpool"}}},
       .limit = 30min,
       .atLimit = AtLimit::GivesUp},
      {},
  });
}();

inline constexpr const Drainer& kKubectl = kDrainers.back();

// Returns kKubectl if no other row passes the test.
const Drainer& firstDrainer(const auto& test) {
  const auto* found = std::ranges::find_if(kDrainers, test);
  return found == kDrainers.end() ? kKubectl : *found;
}

inline const Drainer& drainerNamed(std::string_view name) {
  return firstDrainer([&](const Drainer& drainer) { return drainer.name == name; });
}

// Returns whether the table names this annotation. Pods and Nodes keep no others in memory.
inline bool isOfDrainer(std::string_view annotation) {
  const auto matches = [&](const Mark& mark) {
    return mark.kind == Mark::Kind::Annotation && mark.key == annotation;
  };
  return std::ranges::any_of(kDrainers, [&](const Drainer& d) {
    return std::ranges::any_of(d.owns, matches) || std::ranges::any_of(d.draining, matches) ||
           matches(d.skipped) || matches(d.optOut) || matches(d.optIn) || matches(d.nodeOptOut);
  });
}

// Returns whether the pod normally goes with its node, so that it needs no cause when it does.
inline bool isLeftOnPurpose(const Pod& pod, const Drainer& drainer) {
  return pod.isOfDaemonSet() || !drainer.waitsFor(pod);
}

}  // namespace ebb
