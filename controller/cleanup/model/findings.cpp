#include "controller/cleanup/model/findings.h"

#include <algorithm>

#include "kube/guarded_delete.h"

namespace ebb::cleanup {
namespace {

std::string finalizersOf(const Meta& meta) {
  return fmt::format("the finalizer {} holds it; repair the controller that should remove the finalizer",
                     join(meta.finalizers, " and "));
}

Finding cgroupFinding(const NodeTracer& tracer, const StrayCgroup& cgroup, const char* kind,
                      std::string_view state) {
  return {.resource = {.kind = kind},
          .meta = {.name = cgroup.path},
          .node = tracer.meta.name,
          .why = fmt::format("The cgroup of pod {} {} since {} (as of {})", cgroup.podUid, state,
                             formatSeconds(cgroup.since), formatSeconds(tracer.status.heartbeatAt))};
}

// Returns why a forced delete is not safe, or null if it is safe.
const char* riskOfForce(const PodTeardown::Status* status) {
  if (status == nullptr || !status->processesAlive) return "the kernel was not seen to end its processes";
  if (*status->processesAlive) return "the kernel last saw its processes alive";
  if (!status->stoppedForGood()) return "its kubelet may still start a container";
  return status->safeToForce() ? nullptr : "a volume of it may still be mounted";
}

}  // namespace

std::string Finding::reason() const {
  std::string text = why + ".";
  if (!cleaner.empty()) text += fmt::format(" It is normally removed by {}.", cleaner);
  if (!advice.empty()) text += fmt::format(" Left alone: {}.", advice);
  if (!command.empty()) text += " Safe to run: " + command;
  return text;
}

Finding findingFor(const Rule& rule, const kube::Resource& resource, const Reference& object) {
  Finding finding{.resource = resource,
                  .meta = object.meta,
                  .node = object.node,
                  .action = deletable(rule, object) ? Action::Delete : Action::Report,
                  .why = fmt::format("The Node given by {} is gone", rule.describeSource()),
                  .cleaner = rule.cleaner};
  if (!kube::isNodeName(object.node)) {
    finding.why = fmt::format("No Node could have the name given by {}", rule.describeSource());
    finding.advice = "the rule may be reading the wrong label or field";
  } else if (rule.action == Action::Report) {
    finding.advice = rule.caution.empty() ? "its rule only reports" : rule.caution;
  } else if (object.meta.deleting()) {
    finding.advice = "it is being deleted";
  }
  if (object.meta.deleting() && !object.meta.finalizers.empty())
    finding.advice += ", and " + finalizersOf(object.meta);
  return finding;
}

void holdBack(Finding& finding, std::string advice) {
  if (std::exchange(finding.action, Action::Report) == Action::Delete) finding.advice = std::move(advice);
}

void holdBackIfAlive(Finding& finding, const NodeLiveness& liveness, WallTime now) {
  if (liveness.aliveFor(now) > Duration::zero())
    holdBack(finding, "the node is alive: " + liveness.describe(now));
}

Finding findingForClaim(const Finding& volume, const Meta& claim) {
  return {.resource = {"", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"},
          .meta = claim,
          .node = volume.node,
          .why = fmt::format("It is bound to {}, a local volume whose Node is gone", volume.meta.name),
          .advice = "its pods cannot be scheduled, but deleting it can lose the volume's data permanently"};
}

void addEvidence(Finding& pod, const PodTeardown* record, bool nodeSilent) {
  if (nodeSilent) {
    pod.why = "Its Node has stopped reporting";
    pod.cleaner = "its kubelet";
  }
  const bool believed = record != nullptr && record->isNamedAfterItsPod() &&
                        record->spec.pod.uid == pod.meta.uid && record->spec.node.name == pod.node &&
                        record->status.evidence != Evidence::ApiOnly;
  if (const char* risk = riskOfForce(believed ? &record->status : nullptr)) {
    pod.why += fmt::format(", and {}", risk);
    pod.advice = fmt::format(
        "no command is safe, since a replacement could run beside it; confirm that the machine is off{}",
        nodeSilent ? ", then give its Node the taint node.kubernetes.io/out-of-service" : "");
    return;
  }
  pod.why += ", and the kernel saw its processes exit";
  if (!pod.meta.finalizers.empty()) {
    pod.advice = "no command would help, since " + finalizersOf(pod.meta);
    return;
  }
  pod.advice = "only a person may delete a pod";
  // Select by node too. When the user runs the command, the name may belong to a replacement on another node.
  pod.command = fmt::format(
      "kubectl delete pod -n {} --field-selector metadata.name={},spec.nodeName={} --force --grace-period=0",
      pod.meta.ns, pod.meta.name, pod.node);
}

std::vector<Finding> strayCgroups(const NodeTracer& tracer) {
  std::vector<Finding> findings;
  for (const StrayCgroup& cgroup : tracer.status.orphanCgroups) {
    Finding& finding = findings.emplace_back(cgroupFinding(tracer, cgroup, "OrphanCgroup", "has had no pod"));
    finding.cleaner = "the kubelet";
    finding.advice = cgroup.populated ? "processes still run in it, which the scheduler does not count"
                                      : "it is empty; the kubelet's log says why it was not removed";
  }
  for (const StrayCgroup& cgroup : tracer.status.heldCgroups) {
    Finding& finding =
        findings.emplace_back(cgroupFinding(tracer, cgroup, "HeldCgroup", "has been removed but not freed"));
    finding.cleaner = "the kernel";
    finding.advice = "something still refers to it, most often cached pages or files in a tmpfs";
  }
  return findings;
}

std::string planHash(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    if (finding.action == Action::Delete)
      lines.push_back(join({finding.title(), finding.meta.uid, finding.node}, " "));
  }
  std::ranges::sort(lines);
  return hashOf(join(lines, "\n"));
}

}  // namespace ebb::cleanup
