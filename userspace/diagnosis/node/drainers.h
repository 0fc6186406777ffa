// Defines the table of drainers, which are the programs that empty a node before it is removed. The agent,
// the controller and `ebb` all read it. To add one, add a row here and a case in
// tests/cluster/test_drainers.py.
#pragma once

#include "ebb/api/node.h"
#include "ebb/api/records.h"

namespace ebb::diagnosis {

// Describes a label, annotation, taint or finalizer. A key that ends with a slash is a prefix.
struct Mark {
  enum class Kind : uint8_t { None, Label, Annotation, Taint, Finalizer };

  Kind kind = Kind::None;
  std::string_view key;
  std::string_view value;  // empty for any value
};

// Says what shows that the drain has begun. Some drainers cordon or taint a node long before its turn.
enum class Begins : uint8_t {
  AtPodDeletion,  // on a cordoned node
  AtEviction,     // on a cordoned node
  AtMark,
  AtNodeDeletion,
  AtShutdown,  // nothing is evicted, so only `ebb check` uses the row
};

enum class AtLimit : uint8_t { Forces, GivesUp, GivesUpEvicting };

struct Drainer {
  std::string_view name;         // empty for `kubectl drain`
  std::array<Mark, 2> owns;      // either one shows that a Node is its own, before any drain
  std::array<Mark, 2> draining;  // either one shows that it has chosen the Node
  Begins begins = Begins::AtPodDeletion;

  // These say which pods it waits for, and in which order.
  bool evictsDaemonSets = false;
  std::string_view sparesTolerationsOf;  // a taint
  Mark skipped;
  bool criticalPodsLast = false;

  // These say what blocks it.
  bool honoursBudgets = true;
  Mark optOut;
  bool optOutTakesDuration = false;
  bool optOutOnlyPreventsChoice = false;  // once a node is chosen, the pod is evicted
  Mark optIn;  // if set, a pod with no controller or with local storage opts out unless it has this
  Mark nodeOptOut;

  // A zero means that there is no limit.
  Duration maxGrace{};
  Duration limit{};
  AtLimit atLimit = AtLimit::Forces;

  // These say what follows the drain.
  bool waitsForVolumes = false;
  bool endsMachine = false;

  [[nodiscard]] std::string_view title() const { return name.empty() ? "kubectl" : name; }
  [[nodiscard]] bool waitsFor(const Pod& pod) const;
  // A pod is evicted only after all pods with a lower number have gone.
  [[nodiscard]] int groupOf(const Pod& pod) const;
  [[nodiscard]] bool ownsFinalizer(std::string_view finalizer) const;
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
       .evictsDaemonSets = true,
       .sparesTolerationsOf = "karpenter.sh/disrupted",
       .criticalPodsLast = true,
       .optOut = {Annotation, "karpenter.sh/do-not-disrupt", "true"},
       .optOutTakesDuration = true,
       .nodeOptOut = {Annotation, "karpenter.sh/do-not-disrupt", "true"},
       .waitsForVolumes = true,
       .endsMachine = true},
      {.name = "ClusterAutoscaler",
       .owns = {{{Taint, "DeletionCandidateOfClusterAutoscaler"}}},
       .draining = {{{Taint, "ToBeDeletedByClusterAutoscaler"}}},
       .begins = Begins::AtMark,
       .optOut = {Annotation, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
       .optOutOnlyPreventsChoice = true,
       .optIn = {Annotation, "cluster-autoscaler.kubernetes.io/safe-to-evict", "true"},
       .nodeOptOut = {Annotation, "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"},
       .maxGrace = 600s,
       .limit = 2min,
       .atLimit = AtLimit::GivesUpEvicting,
       .endsMachine = true},
      {.name = "ClusterAPI",
       .owns = {{{Annotation, "cluster.x-k8s.io/machine"}}},
       .skipped = {Label, "cluster.x-k8s.io/drain", "skip"},
       .optOut = {Label, "cluster.x-k8s.io/drain", "wait-completed"},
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

// These return kKubectl if no other row fits.
const Drainer& drainerNamed(std::string_view name);
const Drainer& drainerOwning(const Node& node);
const Drainer& drainerAtWork(const Node& node);

// Returns the taint with which a drainer has marked the node, or "Cordon". Returns empty text for a node that
// is neither marked nor cordoned.
std::string cordonOf(const Node& node);

// Returns whether the pod normally goes with its node, so that it needs no cause when it does.
inline bool isLeftOnPurpose(const Pod& pod, const Drainer& drainer) {
  return pod.isOfDaemonSet() || !drainer.waitsFor(pod);
}

bool hasMark(const Node& node, const Mark& mark);

// Returns DisruptionOptOut if the pod keeps this drainer from evicting it now. `claim` may be null.
std::optional<Cause> optOutOf(const Pod& pod, const Drainer& drainer, const NodeClaim* claim, WallTime now);

}  // namespace ebb::diagnosis
