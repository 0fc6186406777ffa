// Defines the kinds of ebbtrace.io/v1alpha1, which match deploy/crds/. Every name here is public and is
// stored in clusters. You may add names, but never rename or remove one.
#pragma once

#include <algorithm>

#include "ebb/api/findings.h"

namespace ebb {

inline constexpr const char* kApiVersion = "ebbtrace.io/v1alpha1";

// The subject, node and workload labels hold hashes, because a name can be too long for a label value.
inline constexpr const char* kSubjectLabel = "ebbtrace.io/subject";  // of the pod's or node's key
inline constexpr const char* kNodeLabel = "ebbtrace.io/node";
inline constexpr const char* kWorkloadLabel = "ebbtrace.io/workload";  // of Kind/name
inline constexpr const char* kNamespaceLabel = "ebbtrace.io/namespace";
inline constexpr const char* kStateLabel = "ebbtrace.io/state";
inline constexpr const char* kExportedLabel = "ebbtrace.io/exported";  // of the version that was exported
// One record's label stands for those of many; see controller/records/export_checkpoint.h.
inline constexpr const char* kExportedThroughLabel = "ebbtrace.io/exported-through";
// A leader that stops sets this on a record whose line it has printed, and whose trace it has not sent.
inline constexpr const char* kPrintedLabel = "ebbtrace.io/printed";

// A record has its pod's labels under other keys. With the same keys, a tool such as Argo CD would take the
// record for its own and prune it.
inline constexpr std::string_view kPodLabelPrefix = "pod.ebbtrace.io/";
inline constexpr const char* kPodLabelsCopiedLabel = "pod.ebbtrace.io/copied";
inline std::string recordLabelFor(std::string_view podLabel) {
  return std::string(kPodLabelPrefix) + hashOf(podLabel);
}

inline constexpr Duration kHeartbeatPeriod = 30s;
inline constexpr Duration kAgentAbsentAfter = 90s;
// An agent watches for the clients of a pod that has gone for the first time, and while they keep coming for
// up to the second.
inline constexpr Duration kLateClientsQuiet = 15s;
inline constexpr Duration kLateClientsLimit = 2min;

EBB_NAMED_ENUM(State, InProgress, Complete)
EBB_NAMED_ENUM(Evidence, ApiOnly, Partial, Kernel)
EBB_NAMED_ENUM(Outcome, Emptied, Deleted, Returned)
EBB_NAMED_ENUM(PhaseName, Notice, Hook, Shutdown, Kill, Runtime, Network, Cleanup, Api, Drain, Removal,
               Orphans)

struct Phase {
  Extensible<PhaseName> name;
  int64_t durationMs = 0;

  bool operator==(const Phase&) const = default;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(name, durationMs); }
};

// Describes the new connections that came after a pod's deletion. A figure is absent if it was not watched.
struct TrafficSummary {
  std::optional<uint64_t> connections;
  std::optional<int64_t> lastConnectionMs;
  std::optional<int64_t> sleepSeconds;  // the preStop sleep that would have covered them
  bool atLeast = false;                 // traffic may have gone on after it could be seen
  std::string advice;
  std::string notWatched;  // repeats the entry for Connections in the status
  std::optional<int64_t> lastRequestMs;
  std::optional<bool> served;  // clients used the pod in or just before its stop
  // The ports on which the pod listened. Those for metrics alone are left out. Whether one of `probePorts` is
  // for clients too shows only in the pod's Services.
  std::vector<uint32_t> clientPorts;
  std::vector<uint32_t> probePorts;
  // This is true while clients still call the pod that has gone, and otherwise absent. The counts will grow.
  std::optional<bool> awaitsClients;

  [[nodiscard]] bool listened() const { return !clientPorts.empty() || !probePorts.empty(); }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(connections, lastConnectionMs, sleepSeconds, atLeast, advice, notWatched, lastRequestMs,
               served, clientPorts, probePorts, awaitsClients);
  }
};

struct NodeRef {
  std::string name;
  std::string uid;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(name, uid); }
};

struct PodRef {
  std::string ns;
  std::string name;
  std::string uid;

  static PodRef of(const Pod& pod) { return {pod.meta.ns, pod.meta.name, pod.meta.uid}; }
  [[nodiscard]] std::string key() const { return keyOf(ns, name); }
  bool operator==(const PodRef&) const = default;

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    EBB_FIELDS(name, uid);
  }
};

// Holds the status fields that PodTeardown and NodeTeardown share.
struct TeardownStatus {
  State state = State::InProgress;
  WallTime startedAt;
  int64_t durationMs = 0;
  std::vector<Phase> phases;  // contiguous, never negative, adding up to durationMs
  std::vector<Cause> causes;  // highest cost first
  bool truncated = false;     // a list or a text was cut to its limit
  std::vector<Harm> harms;
  std::vector<NotWatched> notWatched;

  [[nodiscard]] bool complete() const { return state == State::Complete; }
  [[nodiscard]] bool notable() const { return !complete() || !causes.empty() || !harms.empty(); }
  [[nodiscard]] bool hasCause(const Extensible<Code>& code) const {
    return std::ranges::count(causes, code, &Cause::code) > 0;
  }
  // Returns the Warning with the highest cost, or null.
  [[nodiscard]] const Cause* firstWarning() const {
    const auto found = std::ranges::find_if(causes, &Cause::warns);
    return found == causes.end() ? nullptr : &*found;
  }
  // Returns the first harm that is a Warning, or null.
  [[nodiscard]] const Harm* firstHarm() const {
    const auto found = std::ranges::find_if(harms, &Harm::warns);
    return found == harms.end() ? nullptr : &*found;
  }
  // Returns the harm NoReadyReplica, or null.
  [[nodiscard]] const Harm* outage() const {
    const auto found = std::ranges::find(harms, Extensible(HarmCode::NoReadyReplica), &Harm::code);
    return found == harms.end() ? nullptr : &*found;
  }
  [[nodiscard]] bool needsAttention() const { return firstWarning() != nullptr || firstHarm() != nullptr; }
  [[nodiscard]] int64_t costOf(Severity severity) const {
    int64_t total = 0;
    for (const Cause& cause : causes) total += cause.severity == severity ? cause.costMs : 0;
    return total;
  }
  [[nodiscard]] WallTime endedAt() const { return startedAt + std::chrono::milliseconds(durationMs); }

  // Keeps one entry of each kind.
  void addNotWatched(NotWatched entry) {
    if (std::ranges::count(notWatched, entry.what, &NotWatched::what) == 0)
      notWatched.push_back(std::move(entry));
  }

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(state, startedAt, durationMs, phases, causes, truncated, harms, notWatched);
  }
};

// Describes how one container stopped. Times are relative to the start of the teardown.
struct ContainerStop {
  std::string name;
  std::string process;
  std::string signal;
  std::optional<Fate> fate;
  std::optional<int64_t> signalMs;
  std::optional<int64_t> killMs;
  std::optional<int64_t> exitMs;
  std::optional<int32_t> exitCode;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(name, process, signal, fate, signalMs, killMs, exitMs, exitCode);
  }
};

struct PodTeardown {
  struct Spec {
    PodRef pod;
    NodeRef node;
    std::optional<Workload> workload;
    int64_t graceSeconds = 0;  // from the first delete request that was seen
    // The controller needs this and `quotaLabels` to count the pod against its quota after the Pod is
    // removed.
    Resources requests;
    StringMap quotaLabels;
    std::string revision;

    // Returns as much of the Pod as the record holds, for use after the Pod object is gone.
    [[nodiscard]] Pod toPod() const {
      return {.meta = {.ns = pod.ns, .name = pod.name, .uid = pod.uid, .labels = Labels(quotaLabels)},
              .workload = workload,
              .nodeName = node.name,
              .requests = requests};
    }

    static void fields(auto& self, auto&& field) {
      EBB_FIELDS(pod, node, workload, graceSeconds, requests, quotaLabels, revision);
    }
  };

  struct Status : TeardownStatus {
    Evidence evidence = Evidence::ApiOnly;
    std::optional<bool> processesAlive;
    bool forced = false;  // the object was removed without waiting for the node
    std::vector<ContainerStop> containers;
    std::string trigger = "Deletion";
    // These two are set only while no process runs. The volumes are absent until the agent has checked them.
    std::optional<bool> mayStart;  // the kubelet may still start a container
    std::optional<std::vector<std::string>> mountedVolumes;
    std::string annotationError;  // says which of the pod's annotations or their entries had no effect
    std::optional<TrafficSummary> traffic;
    std::string reason;  // what the kubelet said of a stop that it began

    [[nodiscard]] bool awaitsClients() const { return traffic && traffic->awaitsClients == true; }

    // Returns whether no container runs and none can start.
    [[nodiscard]] bool stoppedForGood() const {
      return processesAlive == false && !mayStart.value_or(!complete());
    }

    // Returns whether a forced delete is safe: the pod has stopped for good, and no volume is mounted.
    [[nodiscard]] bool safeToForce() const {
      return stoppedForGood() && mountedVolumes && mountedVolumes->empty();
    }

    static void fields(auto& self, auto&& field) {
      TeardownStatus::fields(self, field);
      EBB_FIELDS(trigger, evidence, processesAlive, forced, containers, mayStart, mountedVolumes,
                 annotationError, traffic, reason);
    }
  };

  Meta meta;
  Spec spec;
  Status status;

  // An agent can write any record that names its node, so no other record counts. One that has not been
  // stored has no name.
  [[nodiscard]] bool isNamedAfterItsPod() const { return meta.name.empty() || meta.name == spec.pod.uid; }
  [[nodiscard]] bool describes(const Pod& pod) const {
    return isNamedAfterItsPod() && spec.pod == PodRef::of(pod) && spec.node.name == pod.nodeName;
  }

  static void fields(auto& self, auto&& field) {
    field("metadata", self.meta);
    EBB_FIELDS(spec, status);
  }
};

// Describes one pod in a node's teardown. Times are relative to the start of that teardown.
struct DrainedPod {
  PodRef pod;
  std::optional<int64_t> startMs;  // absent until the pod is evicted or deleted
  std::optional<int64_t> endMs;    // absent until the Pod object is removed, or the drainer stops waiting
  bool critical = false;           // the teardown would have been shorter without this pod
  std::optional<bool> evicted;     // true if it went through the Eviction API, and otherwise absent
  // From `heldMs` until `startMs`, its budget or its opt-out kept it from being evicted.
  std::optional<Extensible<Code>> heldBy;
  std::optional<int64_t> heldMs;
  // True from its deletion until its own record has been joined or given up, and otherwise absent.
  std::optional<bool> awaitsRecord;
  std::optional<bool>
      leftBehind;  // true if the drainer went on before its teardown had ended, and otherwise absent
  std::optional<int64_t> group;  // see Drainer::groupOf; absent for the first
  std::optional<Workload> workload;

  static void fields(auto& self, auto&& field) {
    PodRef::fields(self.pod, field);
    EBB_FIELDS(startMs, endMs, critical, evicted, heldBy, heldMs, awaitsRecord, leftBehind, group, workload);
  }
};

// Describes a step between the end of a drain and the removal of the Node.
struct RemovalStep {
  Extensible<Code> code;
  int64_t startMs = 0;
  int64_t endMs = 0;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(code, startMs, endMs); }
};

// Describes one step of a pod's start, for which a disruption budget made the drain wait.
struct ReplacementStep {
  std::string budget;  // as namespace/name
  int64_t startMs = 0;
  std::optional<int64_t> endMs;  // absent while the drain still waits
  Facts facts;                   // of a wait of the kind Replacement

  static void fields(auto& self, auto&& field) { EBB_FIELDS(budget, startMs, endMs, facts); }
};

struct NodeTeardown {
  struct Spec {
    NodeRef node;
    int64_t episode = 1;

    static void fields(auto& self, auto&& field) { EBB_FIELDS(node, episode); }
  };

  struct Status : TeardownStatus {
    std::optional<Extensible<Outcome>> outcome;
    std::string trigger;
    std::optional<int64_t> nodeGoneMs;
    std::vector<DrainedPod> pods;
    std::vector<std::string> cleaned;  // objects that the controller deleted after the Node, as Kind/name
    std::string drainer;
    std::vector<RemovalStep> steps;
    std::optional<std::vector<ReplacementStep>> replacements;  // the oldest first

    static void fields(auto& self, auto&& field) {
      TeardownStatus::fields(self, field);
      EBB_FIELDS(outcome, trigger, nodeGoneMs, pods, cleaned, drainer, steps, replacements);
    }
  };

  Meta meta;
  Spec spec;
  Status status;

  static void fields(auto& self, auto&& field) {
    field("metadata", self.meta);
    EBB_FIELDS(spec, status);
  }
};

// Describes a container whose main process would not act on SIGTERM now.
struct DeafContainer {
  PodRef pod;
  std::string container;
  std::string process;
  Extensible<Code> code = Code::SignalIgnored;  // or SignalNotForwarded
  std::vector<std::string> handles;             // other common stop signals that it handles

  static void fields(auto& self, auto&& field) { EBB_FIELDS(pod, container, process, code, handles); }
};

struct StrayCgroup {
  std::string podUid;
  std::string path;
  WallTime since;
  bool populated = false;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(podUid, path, since, populated); }
};

struct NodeTracer {
  struct Spec {
    NodeRef node;

    static void fields(auto& self, auto&& field) { field("node", self.node); }
  };

  struct Status {
    WallTime heartbeatAt;
    std::string version;
    std::string kernel;
    std::string hierarchy;  // the traced cgroup hierarchy: "v2", "v1 memory" or "v1 pids"
    std::vector<std::string> sees;
    uint64_t lostEvents = 0;
    std::vector<std::string> sampledPods;  // UIDs of the checked pods; any other pod may also be deaf
    std::vector<DeafContainer> deaf;
    std::vector<StrayCgroup> orphanCgroups;  // cgroups that belong to no pod
    std::vector<StrayCgroup> heldCgroups;    // removed, but not yet freed by the kernel

    static void fields(auto& self, auto&& field) {
      EBB_FIELDS(heartbeatAt, version, kernel, hierarchy, sees, lostEvents, sampledPods, deaf, orphanCgroups,
                 heldCgroups);
    }
  };

  Meta meta;
  Spec spec;
  Status status;

  static void fields(auto& self, auto&& field) {
    field("metadata", self.meta);
    EBB_FIELDS(spec, status);
  }
};

}  // namespace ebb
