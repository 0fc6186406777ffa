#include "kube/records.h"

#include "base/encode.h"

namespace ebb::kube {
namespace {

template <class T>
Json objectOf(const T& record, const Kind<T>& kind, const std::string& name, StringMap labels) {
  labels[kNodeLabel] = hashOf(record.spec.node.name);
  if (const auto exported = record.meta.labels.find(kExportedLabel)) labels[kExportedLabel] = *exported;
  Json metadata{{"name", name}, {"labels", json::encode(labels)}};
  if (!record.meta.resourceVersion.empty()) metadata["resourceVersion"] = record.meta.resourceVersion;
  return {{"apiVersion", kApiVersion},
          {"kind", kind.resource.kind},
          {"metadata", std::move(metadata)},
          {"spec", json::encode(record.spec)},
          {"status", json::encode(record.status)}};
}

StringMap teardownLabels(std::string_view subject, const TeardownStatus& teardown) {
  return {{kSubjectLabel, hashOf(subject)}, {kStateLabel, std::string(nameOf(teardown.state))}};
}

std::string workloadHash(const Workload& workload) { return hashOf(keyOf(workload.kind, workload.name)); }

Result<std::string> versionOf(const Result<json::Document>& reply) {
  if (!reply) return reply.error();
  return (*reply)["metadata"]["resourceVersion"].string();
}

// A record of 0.1.0 has no list of what was not watched, which must not read as "all was watched".
PodTeardown parsePodTeardown(json::View object) {
  auto record = json::decode<PodTeardown>(object);
  PodTeardown::Status& status = record.status;
  if (object["status"]["notWatched"]) return record;
  if (status.evidence != Evidence::Kernel && !record.spec.node.name.empty())
    status.addNotWatched({Unwatched::Processes});
  if (status.traffic && !status.traffic->notWatched.empty())
    status.addNotWatched({Unwatched::Connections, status.traffic->notWatched});
  return record;
}

}  // namespace

const Kind<PodTeardown> kPodTeardowns{{"ebbtrace.io", "v1alpha1", "podteardowns", "PodTeardown"},
                                      parsePodTeardown};
const Kind<NodeTeardown> kNodeTeardowns{{"ebbtrace.io", "v1alpha1", "nodeteardowns", "NodeTeardown"},
                                        json::decode<NodeTeardown>};
const Kind<NodeTracer> kNodeTracers{{"ebbtrace.io", "v1alpha1", "nodetracers", "NodeTracer"},
                                    json::decode<NodeTracer>};

std::string nameFor(const PodTeardown& record) { return record.spec.pod.uid; }

std::string nameFor(const NodeTeardown& record) {
  return fmt::format("{}-{}", record.spec.node.uid, record.spec.episode);
}

Json toObject(const PodTeardown& record) {
  StringMap labels = teardownLabels(record.spec.pod.key(), record.status);
  labels.merge(workloadLabelsOf(record.spec));
  labels.merge(record.meta.labels.unpacked(kPodLabelPrefix));
  return objectOf(record, kPodTeardowns, nameFor(record), std::move(labels));
}

Json toObject(const NodeTeardown& record) {
  return objectOf(record, kNodeTeardowns, nameFor(record),
                  teardownLabels(record.spec.node.name, record.status));
}

Json toObject(const NodeTracer& record) { return objectOf(record, kNodeTracers, record.spec.node.name, {}); }

std::string aboutSubject(std::string_view key) { return fmt::format("{}={}", kSubjectLabel, hashOf(key)); }
std::string aboutNode(std::string_view name) { return fmt::format("{}={}", kNodeLabel, hashOf(name)); }
std::string inState(State state) { return fmt::format("{}={}", kStateLabel, nameOf(state)); }

std::string aboutWorkload(const Workload& workload) {
  return fmt::format("{}={}", kWorkloadLabel, workloadHash(workload));
}
std::string inNamespace(std::string_view ns) { return fmt::format("{}={}", kNamespaceLabel, ns); }
std::string without(std::string_view label) { return fmt::format("!{}", label); }

// Only the keys are replaced. The API server parses the rest, and reports any other error.
Result<std::string> aboutPodsWith(std::string_view selector) {
  std::string translated = kPodLabelsCopiedLabel;
  for (std::string_view rest = selector; true;) {
    const size_t begin = std::min(rest.find_first_not_of(" !"), rest.size());
    const size_t end = std::min(rest.find_first_of(" =!<>,()", begin), rest.size());
    if (begin == end)
      return fail(Fault::Invalid, "\"{}\" is not a label selector such as app=web,tier!=cache", selector);
    // The commas in "tier in (a,b)" do not end a term.
    size_t next = rest.find_first_of(",(", end);
    if (next != std::string_view::npos && rest[next] == '(') next = rest.find(',', rest.find(')', next));
    translated +=
        fmt::format(",{}{}{}", rest.substr(0, begin), recordLabelFor(rest.substr(begin, end - begin)),
                    rest.substr(0, next).substr(end));
    if (next == std::string_view::npos) return translated;
    rest.remove_prefix(next + 1);
  }
}

StringMap workloadLabelsOf(const PodTeardown::Spec& spec) {
  StringMap labels{{kNamespaceLabel, spec.pod.ns}};
  if (spec.workload) labels[kWorkloadLabel] = workloadHash(*spec.workload);
  return labels;
}

Result<std::string> overwrite(const Client& client, const Resource& resource, Json object,
                              bool probablyExists, const std::function<bool(json::View)>& keep) {
  const Ref ref{resource, object["metadata"]["name"].get<std::string>()};
  const bool versioned = object["metadata"].contains("resourceVersion");
  if (versioned || !probablyExists) {
    const auto written = versioned ? client.replace(ref, object) : client.create(resource, object);
    if (!written.failedWith(Fault::Conflict) && !written.failedWith(Fault::NotFound))
      return versionOf(written);
  }
  const auto current = client.get(ref);
  if (current.failedWith(Fault::NotFound)) {
    object["metadata"].erase("resourceVersion");
    return versionOf(client.create(resource, object));
  }
  if (current && keep && keep(current->root())) return versionOf(current);
  object["metadata"]["resourceVersion"] = EBB_TRY(versionOf(current));
  if (const json::View exported = (*current)["metadata"]["labels"][kExportedLabel])
    object["metadata"]["labels"][kExportedLabel] = exported.text();
  return versionOf(client.replace(ref, object));
}

}  // namespace ebb::kube
