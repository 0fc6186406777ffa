// All that has been observed of one pod, in the order in which it happened, whatever the order in
// which it arrived. Observing something twice changes nothing.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::diagnosis {

inline constexpr size_t kMaxEvents = 1024;
inline constexpr size_t kMaxViews = 32;
inline constexpr size_t kMaxInspections = 16;

inline bool isDeleting(const PodSeen& view) { return view.gone || view.pod.meta.deleting(); }

struct Timeline {
  std::vector<KernelEvent> events;
  std::vector<PodSeen> views;
  std::vector<Occupancy> occupancy;
  std::vector<Inspection> inspections;

  void add(Observation observation);

  // Drops what can no longer be part of a teardown, for a pod that is not in one.
  void prune(BootTime now);

  // The first view that shows the pod's deletion, or that the kubelet stops it of its own accord.
  [[nodiscard]] const PodSeen* firstLeaving() const;
  // The first that shows it running under a deleted Node, before any deletion of its own.
  [[nodiscard]] const PodSeen* firstOrphaned() const;
  [[nodiscard]] bool has(EventKind kind) const;
};

}  // namespace ebb::diagnosis
