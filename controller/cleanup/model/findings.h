// What is said, and proposed, about each thing that was left behind. No I/O.
#pragma once

#include "controller/cleanup/model/liveness.h"
#include "controller/cleanup/model/reference.h"
#include "ebb/api/records.h"
#include "kube/resource.h"

namespace ebb::cleanup {

struct Finding {
  kube::Resource resource;  // only a kind, for what is not an API object
  Meta meta;
  std::string node;
  Action action = Action::Report;
  std::string why;
  std::string cleaner;  // who should have removed it
  std::string advice;   // why it is only reported
  std::string command;  // that a person can safely run

  [[nodiscard]] kube::Ref ref() const { return {resource, meta.name, meta.ns}; }
  // "Kind/name" or "Kind/namespace/name".
  [[nodiscard]] std::string title() const { return resource.kind + "/" + meta.key(); }
  // All that is said of it, as sentences.
  [[nodiscard]] std::string reason() const;
};

// Of an object whose Node is gone.
Finding judge(const Rule& rule, const kube::Resource& resource, const Reference& object);

// Turns a deletion into a report.
void holdBack(Finding& finding, std::string advice);
void holdBackIfAlive(Finding& finding, const NodeLiveness& liveness, WallTime now);

Finding judgeClaim(const Finding& volume, const Meta& claim);

// Says what the kernel saw of a pod whose Node is gone or, with `nodeSilent`, no longer heard from.
void addEvidence(Finding& pod, const PodTeardown* record, bool nodeSilent);

std::vector<Finding> strayCgroups(const NodeTracer& tracer);

// Names exactly the objects that would be deleted, in whatever order they come.
std::string planHash(const std::vector<Finding>& findings);

}  // namespace ebb::cleanup
