// Defines the parts of a Pod that ebbtrace reads. `fields` defines the JSON form for the journal and for
// captures, and leaves out the members that matter only before a pod is scheduled. kube/pod.cpp parses the
// API's form.
#pragma once

#include "base/boxed_string.h"
#include "base/enum.h"
#include "ebb/api/meta.h"

namespace ebb {

inline constexpr const char* kExpectedShutdownAnnotation = "ebbtrace.io/expected-shutdown";
inline constexpr const char* kIgnoreAnnotation = "ebbtrace.io/ignore";
inline constexpr size_t kMaxIgnoreBytes = 1024;
inline constexpr const char* kScrapePortAnnotation = "prometheus.io/port";

// A pod has one of these labels if a Deployment, a StatefulSet or a DaemonSet made it.
inline constexpr std::array kRevisionLabels{"pod-template-hash", "controller-revision-hash"};

EBB_NAMED_ENUM(HookKind, None, Exec, Sleep, HttpGet, Other)
EBB_NAMED_ENUM(ProbeKind, Readiness, Liveness, Startup)
EBB_NAMED_ENUM(PodPhase, Pending, Running, Succeeded, Failed, Unknown)
EBB_NAMED_ENUM(QosClass, BestEffort, Burstable, Guaranteed)

struct Hook {
  HookKind kind = HookKind::None;
  int64_t sleepSeconds = 0;  // for a sleep action, or for a command that only sleeps
  uint32_t fingerprint = 0;  // the hash of a command; see ebb/bpf/fingerprint.h
  uint32_t port = 0;         // of an httpGet action

  bool operator==(const Hook&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(kind, sleepSeconds, fingerprint, port); }
};

// Describes a container's `lastState.terminated`.
struct LastRun {
  std::string id;
  int32_t exitCode = 0;
  WallTime endedAt;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(id, exitCode, endedAt); }
};

struct Container {
  std::string name;
  std::string id;  // the short ID, as in its cgroup's name; empty until it has started
  Hook preStop;
  bool sidecar = false;
  bool running = false;
  std::optional<int32_t> exitCode;
  std::string exitReason;
  bool init = false;
  HookKind postStart = HookKind::None;
  std::string image;       // kept only until the container has started
  std::string stopSignal;  // a name such as "SIGQUIT", if the Pod shows one
  bool started = false;    // its startup probe has passed, or it has none
  uint32_t specHash = 0;   // of the fields whose change makes the kubelet replace it
  std::optional<LastRun> lastRun;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(name, id, preStop, sidecar, running, exitCode, exitReason, init, postStart, image, stopSignal,
               started, specHash, lastRun);
  }
};

struct ContainerPort {
  uint32_t number = 0;
  std::string name;
  bool udp = false;
  std::string container;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(number, name, udp); }
};

struct Probe {
  uint32_t port = 0;          // 0 for a command
  int64_t periodSeconds = 0;  // 0 for a startup probe, which ends at its first success
  ProbeKind kind = ProbeKind::Readiness;
  std::string container;
  bool onlyConnects = false;  // it is a tcpSocket probe
  uint32_t fingerprint = 0;   // of a command
  uint32_t timeoutSeconds = 1;
  uint32_t failureThreshold = 3;
  std::optional<int64_t> graceSeconds;
  bool grpc = false;

  // Returns how many failures in a row need no look at the container, because no restart is near yet.
  [[nodiscard]] uint32_t routineFailures() const { return std::max(failureThreshold, 3U) - 3; }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(port, periodSeconds, kind, container, onlyConnects, fingerprint, timeoutSeconds,
               failureThreshold, graceSeconds, grpc);
  }
};

// Names the workload that owns a pod. For a Deployment's pod this is the Deployment, not the ReplicaSet.
struct Workload {
  std::string kind;
  std::string name;

  bool operator==(const Workload&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(kind, name); }
};

// The controller keeps one for each pod of the cluster, so the members that few pods have are boxed.
struct Pod {
  Meta meta;
  std::optional<Workload> workload;
  std::string nodeName;
  BoxedString staticUid;    // for a mirror pod, the UID under which the kubelet runs it
  BoxedString disruption;   // the reason of its DisruptionTarget condition
  BoxedString stopReason;   // for a finished pod, the kubelet's own reason for stopping it, if any
  BoxedString stopMessage;  // what it said of that reason
  BoxedString runtimeClass;
  std::string runtime;                 // as in a container's ID, such as "cri-o"
  BoxedString imageVolume;             // the name of its first volume that is an image
  Labels annotations;                  // only those named above, and those of drainers
  std::vector<std::string> tolerated;  // the keys of NoSchedule taints; an empty key stands for all
  std::vector<std::string> claims;     // its PersistentVolumeClaims
  std::optional<WallTime> startedAt;
  std::vector<Container> containers;  // init containers first
  std::vector<ContainerPort> ports;   // these two are of all containers
  std::vector<Probe> probes;
  std::vector<std::string> addresses;  // its own; none on the node's network
  std::vector<std::string> gates;      // scheduling gates
  Resources requests;                  // as the scheduler counts them, overhead included
  int64_t graceSeconds = 30;
  std::optional<int32_t> priority;
  PodPhase phase = PodPhase::Pending;
  QosClass qos = QosClass::BestEffort;
  bool ready = false;
  bool critical = false;  // it has one of the two system priority classes
  bool claimsDevices = false;
  bool hostNetwork = false;
  bool usesEmptyDir = false;
  bool needsLocalStorage =
      false;                // it has a hostPath or an emptyDir on disk that it has not marked as safe to lose
  bool completing = false;  // its main containers have ended for good, and it has sidecars
  bool sharesPids = false;  // its containers share a PID namespace with each other or the node
  bool unschedulable = false;  // the scheduler found no node for it
  bool mustSpread = false;     // it has a DoNotSchedule topology spread constraint
  bool runsUnlisted = false;   // a container runs, but `containers` was left empty to save memory

  // Returns null if no container has this short id.
  [[nodiscard]] const Container* container(const std::string& id) const {
    const auto found = std::ranges::find(containers, id, &Container::id);
    return found == containers.end() ? nullptr : &*found;
  }
  // Returns the probe whose failure would restart that container, or null.
  [[nodiscard]] const Probe* restartingProbeOf(const std::string& name, bool started) const {
    const Probe* liveness = nullptr;
    for (const Probe& probe : probes) {
      if (probe.container != name) continue;
      if (probe.kind == ProbeKind::Startup && !started) return &probe;
      if (probe.kind == ProbeKind::Liveness) liveness = &probe;
    }
    return liveness;
  }
  // The pod garbage collector marks a pod Failed without asking its node, so the phase cannot answer this.
  [[nodiscard]] bool containersRun() const {
    return runsUnlisted || std::ranges::any_of(containers, &Container::running);
  }
  // The grace period cuts a preStop sleep short.
  [[nodiscard]] std::chrono::seconds longestSleep() const {
    int64_t seconds = 0;
    for (const Container& each : containers) seconds = std::max(seconds, each.preStop.sleepSeconds);
    return std::chrono::seconds(std::min(graceSeconds, seconds));
  }
  [[nodiscard]] bool evicted() const { return disruption == "EvictionByEvictionAPI"; }
  [[nodiscard]] bool isStatic() const { return !staticUid.empty(); }
  [[nodiscard]] const std::string& cgroupUid() const { return isStatic() ? staticUid.unpacked() : meta.uid; }
  [[nodiscard]] bool finished() const { return phase == PodPhase::Succeeded || phase == PodPhase::Failed; }
  // The pod garbage collector also marks a pod Failed, but without asking the kubelet.
  [[nodiscard]] bool finishedOnNode() const {
    return finished() && !containersRun() && disruption != "DeletionByPodGC";
  }
  [[nodiscard]] Workload workloadOrSelf() const { return workload.value_or(Workload{"Pod", meta.name}); }
  [[nodiscard]] std::string revision() const {
    return std::string(meta.labels.find(kRevisionLabels[0]).value_or(meta.labels[kRevisionLabels[1]]));
  }
  [[nodiscard]] bool isOfDaemonSet() const { return workload && workload->kind == "DaemonSet"; }

  static void fields(auto& self, auto&& field) {
    field("metadata", self.meta);
    EBB_FIELDS(workload, nodeName, staticUid, disruption, stopReason, runtimeClass, containers, requests,
               graceSeconds, priority, phase, qos, ready, sharesPids);
    EBB_FIELDS(runtime, annotations, tolerated, claimsDevices, completing, hostNetwork, ports, probes,
               imageVolume, stopMessage);
  }
};

}  // namespace ebb
