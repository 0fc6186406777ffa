// Reads and writes ebbtrace's own kinds in the API.
#pragma once

#include "ebb/api/history.h"
#include "kube/client.h"
#include "kube/record_selectors.h"

namespace ebb::kube {

extern const Kind<PodTeardown> kPodTeardowns;
extern const Kind<NodeTeardown> kNodeTeardowns;
extern const Kind<ContainerRestart> kRestarts;
extern const Kind<NodeTracer> kNodeTracers;
extern const Kind<WorkloadHistory> kHistories;

std::string nameFor(const PodTeardown& record);
std::string nameFor(const NodeTeardown& record);

// These return whole objects, with the name and labels that follow from the spec. From `meta` they keep only
// kExportedLabel, the pod's labels and the resource version, which makes a replace conditional.
Json toObject(const PodTeardown& record);
Json toObject(const NodeTeardown& record);
Json toObject(const ContainerRestart& record);
Json toObject(const NodeTracer& record);
Json toObject(const WorkloadHistory& history);
// This costs a fraction of building the object and dumping it.
std::string toJsonText(const PodTeardown& record);

// Describes what the writer knows of the stored object.
struct Expected {
  bool exists = false;
  std::string version;  // may be empty
};

// Creates the object or replaces the one with its name, and returns the new version. `object` is compact JSON
// without a version. This takes one request if it rightly expects no object, or the current version.
// Otherwise an existing object stays if `keep` returns true for it, and else keeps its kExportedLabel.
Result<std::string> overwrite(const Client& client, const Ref& ref, const std::string& object,
                              const Expected& expected, const std::function<bool(json::View)>& keep = {});

}  // namespace ebb::kube
