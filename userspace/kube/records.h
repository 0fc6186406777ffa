// ebbtrace's own kinds in the API.
#pragma once

#include "ebb/api/records.h"
#include "kube/client.h"

namespace ebb::kube {

extern const Kind<PodTeardown> kPodTeardowns;
extern const Kind<NodeTeardown> kNodeTeardowns;
extern const Kind<NodeTracer> kNodeTracers;

// Whole objects, named and labelled from their spec. Of `meta` they keep only the resource version,
// which makes a replace conditional.
Json toObject(const PodTeardown& record);
Json toObject(const NodeTeardown& record);
Json toObject(const NodeTracer& record);

// "label=value" for Query::labels.
std::string aboutSubject(std::string_view key);
std::string aboutNode(std::string_view name);
std::string inState(State state);

// Creates the object, or replaces the one of its name whatever that holds, and returns its new
// version. That takes one request if `probablyExists` is rightly false, or the object has the version.
// One that is found there stays if `keep` says so.
Result<std::string> overwrite(const Client& client, const Resource& resource, Json object,
                              bool probablyExists, const std::function<bool(json::View)>& keep = {});

}  // namespace ebb::kube
