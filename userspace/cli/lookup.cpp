#include "cli/lookup.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/budgets.h"
#include "cli/histories.h"
#include "diagnosis/node/episode.h"

namespace ebb::cli {
namespace {

using diagnosis::NodeHealth;

template <class T>
struct Stored {
  T record;
  std::string object;
};

// With `version` "0" the API server may answer from its cache. With "" it returns current data.
Result<> eachLabelled(const kube::Client& client, const kube::Resource& resource, const std::string& labels,
                      const std::string& version, const std::function<void(json::View)>& each,
                      const std::function<void()>& restart) {
  const auto listed = client.list({.resource = resource, .labels = labels}, each, restart, version);
  return listed || listed.failedWith(Fault::UnknownKind) ? Result<>() : listed.error();
}

// The cache can be slightly behind. So an empty result is checked without the cache, and a record that was
// found is read again.
template <class T>
Result<std::optional<Stored<T>>> newest(const kube::Client& client, const kube::Kind<T>& kind,
                                        const std::string& key, const auto& keyOfRecord) {
  std::optional<Stored<T>> best;
  const auto consider = [&](json::View object) {
    T record = kind.parse(object);
    const auto age = [](const T& r) { return std::pair(r.meta.createdAt, r.status.startedAt); };
    if (keyOfRecord(record) == key && (!best || age(best->record) <= age(record)))
      best = {std::move(record), object.serialized()};
  };
  EBB_TRY(eachLabelled(client, kind.resource, kube::aboutSubject(key), "0", consider, [] {}));
  if (!best) {
    EBB_TRY(eachLabelled(client, kind.resource, kube::aboutSubject(key), "", consider, [] {}));
  } else if (const auto fresh = client.get({kind.resource, best->record.meta.name})) {
    consider(fresh->root());
  }
  return best;
}

template <class T>
Result<std::optional<Stored<T>>> named(const kube::Client& client, const kube::Kind<T>& kind,
                                       const Subject& subject) {
  const auto object = client.get({kind.resource, subject.name});
  if (object.failedWith(Fault::NotFound))
    return fail(Fault::NotFound, "there is no record {}; `ebb list` shows those that are kept", subject.name);
  if (!object) return object.error();
  return std::optional(Stored<T>{kind.parse(object->root()), object->root().serialized()});
}

bool contradicts(const Pod& pod, const PodTeardown& record) {
  return record.spec.pod.uid == pod.meta.uid && !record.describes(pod);
}

// Looks in the histories if the pod has no record that the user may read. `note` then says so. `pod` may be
// null.
Result<std::optional<Stored<PodTeardown>>> newestOfPod(const kube::Client& client, const Subject& subject,
                                                       const Pod* pod, std::string& note) {
  const auto counts = [&](const PodTeardown& record) {
    if (pod == nullptr) return record.isNamedAfterItsPod();
    return pod->meta.deleting() ? record.describes(*pod)
                                : record.isNamedAfterItsPod() && !contradicts(*pod, record);
  };
  auto stored = newest(client, kube::kPodTeardowns, subject.key(), [&](const PodTeardown& record) {
    return counts(record) ? record.spec.pod.key() : "";
  });
  if (stored ? stored->has_value() : !stored.failedWith(Fault::Forbidden)) return stored;
  auto listed = listedStops(client, subject, 0s);
  if (!listed) return stored;
  if (!stored) note = kOnlyHistories;
  // An open stop without a record is better diagnosed from its Pod.
  if (listed->empty() || !counts(listed->back()) ||
      (!listed->back().status.complete() && listed->back().status.phases.empty()))
    return std::optional<Stored<PodTeardown>>();
  if (stored) note = "There is no record of this stop, so this comes from its workload's history.";
  std::string object = json::dump(kube::toObject(listed->back()));
  return std::optional(Stored<PodTeardown>{std::move(listed->back()), std::move(object)});
}

Result<NodeHealth> healthOf(const kube::Client& client, const std::optional<kube::Node>& node) {
  if (!node) return NodeHealth::Gone;
  // The NodeTracer cannot change the result then, so this saves a request.
  if (!node->silent) return NodeHealth::Heard;
  const auto tracer = getIfThere(client, kube::kNodeTracers, node->meta.name);
  if (!tracer && !tracer.failedWith(Fault::Forbidden)) return tracer.error();
  // A user who may not read the NodeTracer does not know that the agent is absent.
  return diagnosis::nodeHealth(node->silent, tracer && !isAlive(*tracer, client.clock().wall()));
}

Result<std::string> absentAgentNote(const kube::Client& client, const std::string& node) {
  const auto tracer = client.get(kube::kNodeTracers, node);
  if (tracer.failedWith(Fault::Forbidden) || (tracer && isAlive(*tracer, client.clock().wall())))
    return std::string();
  EBB_TRY(orGone(tracer));
  return fmt::format("The agent on {} is not reporting, so this record may be out of date.", node);
}

Error nothingToExplain(const Pod& pod) {
  const std::string staying = fmt::format("pod {} in {} is not being deleted", pod.meta.name, pod.meta.ns);
  if (pod.nodeName.empty()) return fail(Fault::NotFound, "{}, and has no node yet", staying);
  for (const Container& container : pod.containers) {
    if (!container.lastRun) continue;
    return fail(Fault::NotFound,
                "{0}; its container {1} exited with status {2}, and no record says that it was killed; see "
                "`kubectl logs {3} --container {1} --previous --namespace {4}`",
                staying, container.name, container.lastRun->exitCode, pod.meta.name, pod.meta.ns);
  }
  return fail(Fault::NotFound, "{} and has no recorded teardown; `ebb check node/{}` forecasts one", staying,
              pod.nodeName);
}

// Forbidden needs no note, because a user may have permission to read only the records.
std::string unlessAbsent(const Error& error, std::string_view kind) {
  if (error.fault == Fault::NotFound || error.fault == Fault::Forbidden) return "";
  return fmt::format("A later {} of that name may exist: {}", kind, error.message);
}

Result<> addVolumesAndClaim(const kube::Client& client, const Node& node, const std::vector<Pod>& pods,
                            diagnosis::NodeFacts& facts, std::vector<std::string>& unchecked) {
  if (!facts.drainer->waitsForVolumes) return {};
  for (const NodeClaim& claim : EBB_TRY(listIfAllowed(client, kube::kNodeClaims, unchecked))) {
    if (claim.node == node.meta.name) facts.claim = claim;
  }
  for (const VolumeAttachment& attachment : EBB_TRY(listIfAllowed(client, kube::kAttachments, unchecked))) {
    if (attachment.node != node.meta.name || attachment.volume.empty()) continue;
    const auto volume = client.get(kube::kVolumes, attachment.volume);
    facts.addVolume(attachment, volume ? &*volume : nullptr, node, kube::shared(pods));
  }
  return {};
}

// Builds the record that the controller would have written if it had been watching.
Result<std::optional<NodeReport>> nodeFromApiAlone(const kube::Client& client, const std::string& name,
                                                   const std::optional<kube::Node>& node) {
  const auto pods = EBB_TRY(client.list(kube::kPods, {.fields = kube::fieldIs("spec.nodeName", name)}));
  auto blocked = EBB_TRY(BudgetReader(client).blocked(pods, /*inTurn=*/false));
  const NodeHealth health = EBB_TRY(healthOf(client, node));

  NodeReport report;
  std::vector<std::string> unchecked;
  diagnosis::NodeFacts facts{.node = {name, node ? node->meta.uid : ""},
                             .health = health,
                             .now = client.clock().now(),
                             .wall = client.clock().wall()};
  const auto momentOf = [&](const Meta& meta) {
    return facts.now - std::max<Duration>(facts.wall - meta.deletionRequestedAt().value_or(facts.wall), 0s);
  };
  if (node) {
    facts.setNode(*node);
    if (node->meta.deleting()) facts.deletedAt = momentOf(node->meta);
    EBB_TRY(addVolumesAndClaim(client, *node, pods, facts, unchecked));
  } else {
    facts.goneAt = facts.now;
  }
  facts.cordonedAt = facts.now - diagnosis::kApiOverdue;
  for (const Pod& pod : pods) {
    if (!pod.meta.deleting()) {
      const auto block = blocked.extract(pod.meta.uid);
      facts.addStayingPod(pod, block ? std::optional(block.mapped()) : std::nullopt);
    } else if (facts.drainer->waitsFor(pod)) {
      facts.addLeavingPod(
          pod, {momentOf(pod.meta), pod.finished() ? std::optional(momentOf(pod.meta)) : std::nullopt});
      facts.cordonedAt = std::min(facts.cordonedAt, momentOf(pod.meta));
      const auto own = EBB_TRY(getIfThere(client, kube::kPodTeardowns, pod.meta.uid));
      report.pods[pod.meta.uid] =
          own && own->describes(pod)
              ? *own
              : diagnosis::diagnoseFromApi(pod, facts.health, facts.node.uid, facts.wall);
    }
  }
  if (!node && facts.pods.empty()) return std::optional<NodeReport>();
  facts.recordOf = [&](const std::string& uid) {
    return report.pods.contains(uid) ? std::make_shared<const PodTeardown>(report.pods.at(uid)) : nullptr;
  };
  auto episode = diagnosis::advance(std::nullopt, facts);
  if (!episode) return std::optional<NodeReport>();
  report.record = std::move(episode->record);
  if (!unchecked.empty()) report.record.status.addNotWatched({Unwatched::Mounts, join(unchecked, " ")});
  report.object = json::dump(kube::toObject(report.record));
  return std::optional(std::move(report));
}

}  // namespace

Result<PodTeardown> ApiOnlyDiagnoser::diagnose(const Pod& pod) {
  if (!nodes_.contains(pod.nodeName)) nodes_.emplace(pod.nodeName, EBB_TRY(read(pod.nodeName)));
  const NodeState& node = nodes_.at(pod.nodeName);
  return diagnosis::diagnoseFromApi(pod, node.health, node.uid, client_.clock().wall());
}

Result<ApiOnlyDiagnoser::NodeState> ApiOnlyDiagnoser::read(const std::string& name) const {
  if (name.empty()) return NodeState();
  const auto node = client_.get(kube::kNodes, name);
  if (node.failedWith(Fault::NotFound)) return NodeState{NodeHealth::Gone};
  if (node.failedWith(Fault::Unavailable)) return node.error();
  // A user may have permission to read Pods but not Nodes.
  if (!node) return NodeState();
  const NodeHealth health = EBB_TRY(healthOf(client_, *node));
  return NodeState{health, node->meta.uid};
}

Result<PodReport> findPodTeardown(const kube::Client& client, const Subject& subject) {
  if (subject.kind == Subject::Kind::PodRecord) {
    auto stored = EBB_TRY(named(client, kube::kPodTeardowns, subject));
    const PodRef& ref = stored->record.spec.pod;
    const auto pod = client.get(kube::kPods, ref.name, ref.ns);
    if (!stored->record.isNamedAfterItsPod() || (pod && contradicts(*pod, stored->record)))
      return fail(Fault::Invalid,
                  "record {} does not count, because its name or its node is not that of its pod",
                  subject.name);
    return PodReport{std::move(stored->record), std::move(stored->object)};
  }
  std::string source;
  const auto pod = client.get(kube::kPods, subject.name, subject.ns);
  auto stored = newestOfPod(client, subject, pod ? &*pod : nullptr, source);
  const bool recorded = stored && *stored;
  if (pod && pod->meta.deleting() && !recorded) {
    PodTeardown record = EBB_TRY(ApiOnlyDiagnoser(client).diagnose(*pod));
    std::string object = json::dump(kube::toObject(record));
    return PodReport{std::move(record), std::move(object), stored ? source : stored.error().message};
  }
  if (!stored) return stored.error();
  if (!recorded) {
    if (pod) return nothingToExplain(*pod);
    if (!pod.failedWith(Fault::NotFound)) return pod.error();
    if (!source.empty())
      return fail(Fault::NotFound,
                  "there is no pod {} in {}, and it is not among the latest stops; the records, which the "
                  "role ebb-viewer can read, go further back",
                  subject.name, subject.ns);
    return fail(Fault::NotFound,
                "there is no pod {} in {}, and no record of one; check the name and -n, or run `ebb doctor`",
                subject.name, subject.ns);
  }
  PodReport report{std::move((*stored)->record), std::move((*stored)->object)};
  report.isOfNamesake = pod && pod->meta.uid != report.record.spec.pod.uid;
  if (report.isOfNamesake)
    report.note = "This was an earlier pod of that name; the current one is not being deleted.";
  if (!pod && report.record.status.complete()) report.note = unlessAbsent(pod.error(), "pod");
  if (!report.record.status.complete() && report.record.status.evidence != Evidence::ApiOnly) {
    report.note = EBB_TRY(absentAgentNote(client, report.record.spec.node.name));
  }
  report.note = trimmed(report.note + " " + source);
  return report;
}

Result<NodeReport> findNodeTeardown(const kube::Client& client, const Subject& subject) {
  const auto nodeOf = [](const NodeTeardown& record) { return record.spec.node.name; };
  const bool isRecord = subject.kind == Subject::Kind::NodeRecord;
  auto stored = EBB_TRY(isRecord ? named(client, kube::kNodeTeardowns, subject)
                                 : newest(client, kube::kNodeTeardowns, subject.name, nodeOf));
  const std::string name = stored ? nodeOf(stored->record) : subject.name;
  if (!stored) {
    const auto node = EBB_TRY(getIfThere(client, kube::kNodes, name));
    if (auto report = EBB_TRY(nodeFromApiAlone(client, name, node))) return std::move(*report);
    if (node && !diagnosis::cordonOf(*node).empty())
      return fail(Fault::NotFound,
                  "node {0} is cordoned, but no pod is being evicted; if a drain is running, `ebb check "
                  "node/{0}` shows whether a disruption budget blocks it",
                  name);
    if (node)
      return fail(Fault::NotFound,
                  "node {0} is not being drained and has no recorded teardown; `ebb check node/{0}` "
                  "forecasts a drain",
                  name);
    return fail(Fault::NotFound,
                "there is no node {}, and no record of one; check the name, or run `ebb doctor`", name);
  }
  NodeReport report{std::move(stored->record), std::move(stored->object)};
  const auto node = client.get(kube::kNodes, name);
  if (!node) report.note = unlessAbsent(node.error(), "Node");
  report.isOfNamesake = !isRecord && node && node->meta.uid != report.record.spec.node.uid;
  if (report.isOfNamesake)
    report.note = "This was an earlier Node of that name; the current one has no recorded teardown.";
  for (PodTeardown& record : EBB_TRY(podTeardowns(client, kube::aboutNode(name)))) {
    if (record.spec.node.name == name) report.pods[record.meta.name] = std::move(record);
  }
  return report;
}

Result<std::vector<PodTeardown>> podTeardowns(const kube::Client& client, const std::string& labels) {
  std::vector<PodTeardown> records;
  EBB_TRY(eachLabelled(
      client, kube::kPodTeardowns.resource, labels, labels.empty() ? "" : "0",
      [&](json::View object) { records.push_back(kube::kPodTeardowns.parse(object)); },
      [&] { records.clear(); }));
  std::erase_if(records, std::not_fn(&PodTeardown::isNamedAfterItsPod));
  std::ranges::sort(records, {}, [](const PodTeardown& record) { return record.status.startedAt; });
  return records;
}

Result<> eachPodTeardown(const kube::Client& client, const std::string& labels,
                         const std::function<void(PodTeardown)>& each) {
  return eachLabelled(
      client, kube::kPodTeardowns.resource, labels, labels.empty() ? "" : "0",
      [&](json::View object) {
        if (PodTeardown record = kube::kPodTeardowns.parse(object); record.isNamedAfterItsPod())
          each(std::move(record));
      },
      [] {});
}

bool isAlive(const std::optional<NodeTracer>& tracer, WallTime now) {
  return tracer && now - tracer->status.heartbeatAt < kAgentAbsentAfter;
}

}  // namespace ebb::cli
