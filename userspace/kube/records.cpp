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

Result<std::string> versionOf(const Result<json::Document>& reply) {
  if (!reply) return reply.error();
  return (*reply)["metadata"]["resourceVersion"].string();
}

}  // namespace

const Kind<PodTeardown> kPodTeardowns{{"ebbtrace.io", "v1alpha1", "podteardowns", "PodTeardown"},
                                      json::decode<PodTeardown>};
const Kind<NodeTeardown> kNodeTeardowns{{"ebbtrace.io", "v1alpha1", "nodeteardowns", "NodeTeardown"},
                                        json::decode<NodeTeardown>};
const Kind<NodeTracer> kNodeTracers{{"ebbtrace.io", "v1alpha1", "nodetracers", "NodeTracer"},
                                    json::decode<NodeTracer>};

std::string nameFor(const NodeTeardown& record) {
  return fmt::format("{}-{}", record.spec.node.uid, record.spec.episode);
}

Json toObject(const PodTeardown& record) {
  return objectOf(record, kPodTeardowns, record.spec.pod.uid,
                  teardownLabels(record.spec.pod.key(), record.status));
}

Json toObject(const NodeTeardown& record) {
  return objectOf(record, kNodeTeardowns, nameFor(record),
                  teardownLabels(record.spec.node.name, record.status));
}

Json toObject(const NodeTracer& record) { return objectOf(record, kNodeTracers, record.spec.node.name, {}); }

std::string aboutSubject(std::string_view key) { return fmt::format("{}={}", kSubjectLabel, hashOf(key)); }
std::string aboutNode(std::string_view name) { return fmt::format("{}={}", kNodeLabel, hashOf(name)); }
std::string inState(State state) { return fmt::format("{}={}", kStateLabel, nameOf(state)); }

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
