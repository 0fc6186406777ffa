// Builds the label selectors by which the API server finds records.
#pragma once

#include "base/result.h"
#include "ebb/api/records.h"

namespace ebb::kube {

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

}  // namespace ebb::kube
