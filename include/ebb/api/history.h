// Defines WorkloadHistory, which matches deploy/crds/workloadhistories.yaml. Every name here is stored in
// clusters, so never rename or remove one.
#pragma once

#include "ebb/api/restart.h"

namespace ebb {

// Counts stops by their duration in milliseconds.
struct Histogram {
  using Unpacked = std::map<std::string, int64_t>;

  Histogram() = default;
  explicit Histogram(const Unpacked& stored) {
    for (const auto& [millis, count] : stored) counts[parseInteger<int64_t>(millis).value_or(0)] += count;
  }

  [[nodiscard]] Unpacked unpacked() const {
    Unpacked stored;
    for (const auto& [millis, count] : counts) stored[std::to_string(millis)] = count;
    return stored;
  }

  std::map<int64_t, int64_t> counts;
};

// Sums up any number of stops. diagnosis/workload/totals.h adds two of these.
struct StopTotals {
  std::string revision;  // empty if the stops have none, or several
  WallTime from;         // the first start
  WallTime to;           // the last end
  int64_t stops = 0;

  int64_t open = 0;
  int64_t unrecorded = 0;
  int64_t untraced = 0;  // they have a record, but not the kernel's full evidence
  int64_t notable = 0;   // they have a Warning
  int64_t failed = 0;    // they have a Warning that is no result of missing evidence
  int64_t harmed = 0;

  int64_t wastedMs = 0;
  int64_t maxMs = 0;
  Histogram durations;
  std::map<std::string, int64_t, std::less<>> leadingCauses;  // how often each code was the costliest Warning
  std::map<std::string, int64_t, std::less<>> wastedMsByCode;
  std::vector<Cause> causes;
  std::vector<Harm> harms;
  std::vector<NotWatched> notWatched;

  int64_t trafficWatched = 0;
  int64_t clientsUnknown = 0;  // containers ran, and nothing shows whether clients used them
  int64_t served = 0;
  std::vector<uint32_t> clientPorts;
  std::vector<uint32_t> probePorts;
  std::optional<int64_t> sleepSeconds;
  bool sleepAtLeast = false;

  // These are the longest times until a container's exit: from the deletion, and from its stop signal.
  std::optional<int64_t> exitMs;
  std::optional<int64_t> shutdownMs;
  std::optional<int64_t> killedAfterSeconds;
  int64_t graceSeconds = 0;  // of the last pod

  std::vector<std::string> ids;  // in a history, a hash of each pod's UID, until `countedUntil` covers them

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(revision, from, to, stops, open, unrecorded, untraced, notable, failed, harmed);
    EBB_FIELDS(wastedMs, maxMs, durations, leadingCauses, wastedMsByCode, causes, harms, notWatched);
    EBB_FIELDS(trafficWatched, clientsUnknown, served, clientPorts, probePorts, sleepSeconds, sleepAtLeast);
    EBB_FIELDS(exitMs, shutdownMs, killedAfterSeconds, graceSeconds, ids);
  }
};

// Describes one stop in a history.
struct ListedStop {
  std::string pod;
  std::string uid;
  std::string node;
  std::string revision;
  std::string job;  // if the workload is a CronJob
  int64_t graceSeconds = 0;
  bool recorded = false;  // if false, the status has only the state and the times that the API showed
  PodTeardown::Status status;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(pod, uid, node, revision, job, graceSeconds, recorded, status);
  }
};

// Counts all stops of one revision, whether they are listed or in the totals.
struct RevisionCounts {
  std::string name;
  WallTime lastStopAt;
  int64_t stops = 0;
  int64_t unrecorded = 0;
  int64_t notable = 0;
  int64_t harmed = 0;

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(name, lastStopAt, stops, unrecorded, notable, harmed);
  }
};

struct WorkloadHistory {
  struct Spec {
    Workload workload;

    static void fields(auto& self, auto&& field) { field("workload", self.workload); }
  };

  // Each stop is either in `stops` or in one of the `totals`.
  struct Status {
    std::vector<RevisionCounts> revisions;  // the newest first; for people, and made from the next two
    std::vector<ListedStop> stops;          // the oldest first
    std::vector<StopTotals> totals;         // the oldest first
    // A record of a stop that began by this time, and is not listed, has been counted.
    std::optional<WallTime> countedUntil;
    // The controller has seen every deletion since this time.
    std::optional<WallTime> watchedSince;
    // Identifies the set of pods that were running at the last write. If it differs from the present set, the
    // history may lack a stop.
    std::string runningPods;
    WallTime updatedAt;
    std::vector<Restart> restarts;  // the latest first
    int64_t moreRestarts = 0;       // the sum of the counts in the records that are not listed
    std::vector<std::string> runningRevisions;

    static void fields(auto& self, auto&& field) {
      EBB_FIELDS(revisions, stops, totals, countedUntil, watchedSince, runningPods, updatedAt, restarts,
                 moreRestarts, runningRevisions);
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

// Returns a name such as "deployment-web". An owner reference can hold any text, which is then hashed.
inline std::string historyNameOf(const Workload& workload) {
  const std::string name = lowercase(workload.kind) + "-" + workload.name;
  const bool valid = name.size() <= 253 && name.find('-') == workload.kind.size() && !name.starts_with('-') &&
                     !name.ends_with('-') &&
                     name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  return valid ? name : hashOf(keyOf(workload.kind, workload.name));
}

// Returns the workload in whose history a pod's stop belongs. For a run of a CronJob that is the CronJob,
// which ends each Job's name with the minute of its schedule. `at` is any time in the pod's life.
inline Workload historyOwnerOf(const Workload& workload, WallTime at) {
  const size_t dash = workload.name.rfind('-');
  if (workload.kind != "Job" || dash == std::string::npos) return workload;
  const auto minute = parseInteger<int32_t>(std::string_view(workload.name).substr(dash + 1));
  const auto age = at - WallTime(std::chrono::minutes(minute.value_or(0)));
  return minute && age > -24h && age < 365 * 24h ? Workload{"CronJob", workload.name.substr(0, dash)}
                                                 : workload;
}

inline Workload historyOwnerOf(const Pod& pod) {
  return historyOwnerOf(pod.workloadOrSelf(), pod.meta.createdAt.value_or(WallTime()));
}

// `record` is a PodTeardown or a Restart.
template <class Record>
  requires std::derived_from<typename Record::Spec, PodTeardown::Spec>
Workload historyOwnerOf(const Record& record) {
  return historyOwnerOf(record.spec.workload.value_or(Workload{"Pod", record.spec.pod.name}),
                        record.status.startedAt);
}

// Returns the key of the history in a store.
inline std::string historyKeyOf(const std::string& ns, const Workload& owner) {
  return keyOf(ns, historyNameOf(owner));
}

std::string historyKeyOf(const auto& record) {
  return historyKeyOf(record.spec.pod.ns, historyOwnerOf(record));
}

}  // namespace ebb
