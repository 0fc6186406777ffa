// Reads and writes ebbtrace's own kinds in the API.
#pragma once

#include "ebb/api/records.h"
#include "kube/client.h"

namespace ebb::kube {

extern const Kind<PodTeardown> kPodTeardowns;
extern const Kind<NodeTeardown> kNodeTeardowns;
extern const Kind<NodeTracer> kNodeTracers;

std::string nameFor(const PodTeardown& record);
std::string nameFor(const NodeTeardown& record);

// These return whole objects, with the name and labels that follow from the spec. From `meta` they keep only
// kExportedLabel, the pod's labels and the resource version, which makes a replace conditional.
Json toObject(const PodTeardown& record);
Json toObject(const NodeTeardown& record);
Json toObject(const NodeTracer& record);

// These return "label=value" for Query::labels.
std::string aboutSubject(std::string_view key);
std::string aboutNode(std::string_view name);
std::string aboutWorkload(const Workload& workload);
std::string inNamespace(std::string_view ns);
std::string inState(State state);
std::string without(std::string_view label);

// Turns a selector of pods, as in `-l app=web`, into a selector of their records.
Result<std::string> aboutPodsWith(std::string_view selector);

// Returns the labels by which the server selects the records of a namespace or a workload.
StringMap workloadLabelsOf(const PodTeardown::Spec& spec);

// Creates the object or replaces the one with its name, and returns the new version. This takes one request
// if `probablyExists` is correctly false, or if `object` has the current version. An existing object stays as
// it is if `keep` returns true for it. Otherwise it keeps its kExportedLabel.
Result<std::string> overwrite(const Client& client, const Resource& resource, Json object,
                              bool probablyExists, const std::function<bool(json::View)>& keep = {});

}  // namespace ebb::kube
