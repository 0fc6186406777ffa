#include "kube/records.h"

#include "base/encode.h"

namespace ebb::kube {
namespace {

// `out` is a json::Writer or a json::Builder.
template <class T>
void writeObject(auto& out, const T& record, const Kind<T>& kind, const std::string& name, StringMap labels) {
  labels[kNodeLabel] = hashOf(record.spec.node.name);
  if (const auto exported = record.meta.labels.find(kExportedLabel)) labels[kExportedLabel] = *exported;
  out.open('{');
  out.key("apiVersion").text(kApiVersion);
  out.key("kind").text(kind.resource.kind);
  out.key("metadata").open('{');
  out.key("name").text(name);
  json::write(out.key("labels"), labels);
  if (!record.meta.resourceVersion.empty()) out.key("resourceVersion").text(record.meta.resourceVersion);
  out.close('}');
  json::write(out.key("spec"), record.spec);
  json::write(out.key("status"), record.status);
  out.close('}');
}

template <class T>
Json objectOf(const T& record, const Kind<T>& kind, const std::string& name, StringMap labels) {
  Json object;
  json::Builder out(object);
  writeObject(out, record, kind, name, std::move(labels));
  return object;
}

StringMap teardownLabels(std::string_view subject, const TeardownStatus& teardown) {
  return {{kSubjectLabel, hashOf(subject)}, {kStateLabel, std::string(nameOf(teardown.state))}};
}

StringMap labelsOfPodRecord(const auto& record) {
  StringMap labels = teardownLabels(record.spec.pod.key(), record.status);
  labels.merge(workloadLabelsOf(record.spec));
  labels.merge(record.meta.labels.unpacked(kPodLabelPrefix));
  return labels;
}

// A record of 0.1.0 has its revision only among its pod's labels. It has no list of what was not watched,
// which must not read as "all was watched".
PodTeardown parsePodTeardown(json::View object) {
  auto record = json::decode<PodTeardown>(object);
  for (const char* label : kRevisionLabels) {
    if (record.spec.revision.empty()) record.spec.revision = record.meta.labels[recordLabelFor(label)];
  }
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
const Kind<ContainerRestart> kRestarts{{"ebbtrace.io", "v1alpha1", "containerrestarts", "ContainerRestart"},
                                       json::decode<ContainerRestart>};
const Kind<NodeTracer> kNodeTracers{{"ebbtrace.io", "v1alpha1", "nodetracers", "NodeTracer"},
                                    json::decode<NodeTracer>};

const Kind<WorkloadHistory> kHistories{{"ebbtrace.io", "v1alpha1", "workloadhistories", "WorkloadHistory"},
                                       json::decode<WorkloadHistory>};

std::string nameFor(const PodTeardown& record) { return record.spec.pod.uid; }

std::string nameFor(const NodeTeardown& record) {
  return fmt::format("{}-{}", record.spec.node.uid, record.spec.episode);
}

Json toObject(const PodTeardown& record) {
  return objectOf(record, kPodTeardowns, nameFor(record), labelsOfPodRecord(record));
}

Json toObject(const ContainerRestart& record) {
  return objectOf(record, kRestarts, record.name(), labelsOfPodRecord(record));
}

Json toObject(const NodeTeardown& record) {
  return objectOf(record, kNodeTeardowns, nameFor(record),
                  teardownLabels(record.spec.node.name, record.status));
}

Json toObject(const NodeTracer& record) { return objectOf(record, kNodeTracers, record.spec.node.name, {}); }

std::string toJsonText(const PodTeardown& record) {
  json::Writer out;
  writeObject(out, record, kPodTeardowns, nameFor(record), labelsOfPodRecord(record));
  return out.take();
}

Json toObject(const WorkloadHistory& history) {
  Json metadata{{"name", historyNameOf(history.spec.workload)}, {"namespace", history.meta.ns}};
  if (!history.meta.resourceVersion.empty()) metadata["resourceVersion"] = history.meta.resourceVersion;
  return {{"apiVersion", kApiVersion},
          {"kind", kHistories.resource.kind},
          {"metadata", std::move(metadata)},
          {"spec", json::encode(history.spec)},
          {"status", json::encode(history.status)}};
}

}  // namespace ebb::kube
