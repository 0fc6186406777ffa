// Defines ContainerRestart, which matches deploy/crds/containerrestarts.yaml. Every name here is stored in
// clusters, so never rename or remove one.
#pragma once

#include "ebb/api/records.h"

namespace ebb {

EBB_NAMED_ENUM(RestartTrigger, Other, LivenessProbe, StartupProbe, PostStartHook, OomKill)

// Describes the latest restart in which the kubelet or the kernel ended one container of a pod. It is a stop
// like a pod's, and stores only the fields that apply to one container.
struct Restart {
  struct Spec : PodTeardown::Spec {
    std::string container;

    static void fields(auto& self, auto&& field) {
      EBB_FIELDS(pod, node, workload, revision, container, graceSeconds);
    }
  };

  // The cause that explains the trigger comes first.
  struct Status : PodTeardown::Status {
    int64_t count = 1;
    WallTime firstAt;       // when the first of those restarts began
    bool podEnded = false;  // the pod's restart policy did not start the container again

    static void fields(auto& self, auto&& field) {
      TeardownStatus::fields(self, field);
      EBB_FIELDS(trigger, count, firstAt, podEnded, evidence, containers);
    }
  };

  Spec spec;
  Status status;

  [[nodiscard]] std::string name() const { return spec.pod.uid + "-" + spec.container; }

  static void fields(auto& self, auto&& field) { EBB_FIELDS(spec, status); }
};

// Returns whether a restart's cause is that of its trigger, and not one of the stop that followed.
inline bool explainsRestart(const Cause& cause) {
  return cause.code == Code::ProbeFailed || (cause.code == Code::OomKilled && cause.costMs == 0);
}

struct ContainerRestart : Restart {
  Meta meta;

  // An agent can write any record that names its node, so no other record counts.
  [[nodiscard]] bool isNamedAfterItsPod() const { return meta.name == name(); }

  static void fields(auto& self, auto&& field) {
    field("metadata", self.meta);
    Restart::fields(self, field);
  }
};

}  // namespace ebb
