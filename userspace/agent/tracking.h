// The steps between the tracer and the tracker, which the agent's loop and `ebb-agent why` share.
#pragma once

#include "diagnosis/pod/tracker.h"
#include "tracer/tracer.h"

namespace ebb::agent {

// The caller must drain the ring buffer before it passes the result to the tracker.
inline std::vector<Observation> readOccupancy(diagnosis::Tracker& tracker, const tracer::Tracer& tracer,
                                              BootTime now) {
  std::vector<Observation> reads;
  for (const std::string& uid : tracker.due(now)) {
    if (!tracker.wantsOccupancy(uid, now)) continue;
    if (!tracer.follows(uid)) reads.emplace_back(KernelEvent{now, uid, EventKind::Lost});
    tracker.beginRead(uid);
    reads.emplace_back(tracer.occupancy(uid));
  }
  return reads;
}

// Starts counting the pod's connections if the view shows its deletion.
inline void watchTraffic(tracer::Tracer& tracer, const PodSeen& view) {
  if (diagnosis::isDeleting(view) && view.pod.containersRun())
    tracer.traffic().watch(view.podUid, view.late ? BootTime() : view.at - diagnosis::kWatchLag);
}

// Removes finished pods from the BPF maps.
inline void forgetFinished(tracer::Tracer& tracer, const diagnosis::Tracker& tracker, BootTime now) {
  constexpr Duration kUnannouncedStop = 2min;
  tracer.forget([&](const tracer::KnownCgroup& cgroup) {
    return tracker.needs(cgroup.podUid, cgroup.container, now - *cgroup.removedAt);
  });
  // A signal starts the counting too. It may be a restart, or a stop that the API has not shown yet.
  tracer.traffic().forget([&](const std::string& uid, BootTime since) {
    return tracker.open().contains(uid) ||
           (tracker.timeline(uid) != nullptr && now - since < kUnannouncedStop);
  });
}

}  // namespace ebb::agent
