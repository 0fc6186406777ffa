// Defines the parts of a Pod that ebbtrace reads. `fields` defines the JSON form for the journal and for
// captures, and leaves out the members that matter only before a pod is scheduled. kube/pod.cpp parses the
// API's form.
#pragma once

#include "base/enum.h"
#include "ebb/api/meta.h"

namespace ebb {

EBB_NAMED_ENUM(HookKind, None, Exec, Sleep, HttpGet, Other)
EBB_NAMED_ENUM(PodPhase, Pending, Running, Succeeded, Failed, Unknown)
EBB_NAMED_ENUM(QosClass, BestEffort, Burstable, Guaranteed)

struct Hook {
  HookKind kind = HookKind::None;
  int64_t sleepSeconds = 0;  // for a sleep action, or for a command that only sleeps
  uint32_t fingerprint = 0;  // the hash of a command; see ebb/bpf/fingerprint.h

  bool operator==(const Hook&) const = default;

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("sleepSeconds", self.sleepSeconds);
    field("fingerprint", self.fingerprint);
  }
};

struct Container {
  std::string name;
  std::string id;  // the short ID, as in its cgroup's name; empty until it has started
  Hook preStop;
  bool sidecar = false;
  bool running = false;
  std::optional<int32_t> exitCode;
  std::string exitReason;

  static void fields(auto& self, auto&& field) {
    field("name", self.name);
    field("id", self.id);
    field("preStop", self.preStop);
    field("sidecar", self.sidecar);
    field("running", self.running);
    field("exitCode", self.exitCode);
    field("exitReason", self.exitReason);
  }
};

// Names the workload that owns a pod. For a Deployment's pod this is the Deployment, not the ReplicaSet.
struct Workload {
  std::string kind;
  std::string name;

  bool operator==(const Workload&) const = default;

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("name", self.name);
  }
};

struct Pod {
  Meta meta;
  std::optional<Workload> workload;
  std::string nodeName;
  std::string staticUid;   // for a mirror pod, the UID under which the kubelet runs it
  std::string disruption;  // the reason of its DisruptionTarget condition
  std::string stopReason;  // for a finished pod, the kubelet's own reason for stopping it, if any
  std::string runtimeClass;
  std::vector<Container> containers;  // init containers first
  std::vector<std::string> gates;     // scheduling gates
  Resources requests;                 // as the scheduler counts them, overhead included
  int64_t graceSeconds = 30;
  std::optional<int32_t> priority;
  PodPhase phase = PodPhase::Pending;
  QosClass qos = QosClass::BestEffort;
  bool ready = false;
  bool sharesPids = false;     // its containers share a PID namespace with each other or the node
  bool unschedulable = false;  // the scheduler found no node for it
  bool mustSpread = false;     // it has a DoNotSchedule topology spread constraint

  [[nodiscard]] bool isStatic() const { return !staticUid.empty(); }
  [[nodiscard]] const std::string& cgroupUid() const { return isStatic() ? staticUid : meta.uid; }
  [[nodiscard]] bool finished() const { return phase == PodPhase::Succeeded || phase == PodPhase::Failed; }
  // Returns whether a drain evicts the pod and waits for it.
  [[nodiscard]] bool evictable() const { return !isStatic() && !(workload && workload->kind == "DaemonSet"); }

  static void fields(auto& self, auto&& field) {
    field("metadata", self.meta);
    field("workload", self.workload);
    field("nodeName", self.nodeName);
    field("staticUid", self.staticUid);
    field("disruption", self.disruption);
    field("stopReason", self.stopReason);
    field("runtimeClass", self.runtimeClass);
    field("containers", self.containers);
    field("requests", self.requests);
    field("graceSeconds", self.graceSeconds);
    field("priority", self.priority);
    field("phase", self.phase);
    field("qos", self.qos);
    field("ready", self.ready);
    field("sharesPids", self.sharesPids);
  }
};

}  // namespace ebb
