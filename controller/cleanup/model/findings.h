// Describes each stale object and the action proposed for it. This code does no I/O.
#pragma once

#include "controller/cleanup/model/liveness.h"
#include "controller/cleanup/model/reference.h"
#include "ebb/api/records.h"
#include "kube/resource.h"

namespace ebb::cleanup {

struct Finding {
  kube::Resource resource;  // has only a kind if this is not an API object
  Meta meta;
  std::string node;
  Action action = Action::Report;
  std::string why;
  std::string cleaner;  // the component that should have removed it
  std::string advice;   // why it is only reported
  std::string command;  // a command that the user can safely run

  [[nodiscard]] kube::Ref ref() const { return {resource, meta.name, meta.ns}; }
  // Returns "Kind/name" or "Kind/namespace/name".
  [[nodiscard]] std::string title() const { return resource.kind + "/" + meta.key(); }
  // Returns the whole explanation as sentences.
  [[nodiscard]] std::string reason() const;
};

// Returns the finding for an object whose Node no longer exists.
Finding findingFor(const Rule& rule, const kube::Resource& resource, const Reference& object);

// Turns a deletion into a report.
void holdBack(Finding& finding, std::string advice);
void holdBackIfAlive(Finding& finding, const NodeLiveness& liveness, WallTime now);

Finding findingForClaim(const Finding& volume, const Meta& claim);

// Adds what the kernel saw of a pod whose Node no longer exists or, with `nodeSilent`, has stopped reporting.
void addEvidence(Finding& pod, const PodTeardown* record, bool nodeSilent);

std::vector<Finding> strayCgroups(const NodeTracer& tracer);

// Returns a hash that identifies the objects to be deleted. Their order does not affect it.
std::string planHash(const std::vector<Finding>& findings);

}  // namespace ebb::cleanup
