// Stores all observations of one pod in time order, whatever the order in which they arrived. Adding an
// observation twice changes nothing.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::diagnosis {

inline constexpr size_t kMaxEvents = 1024;
inline constexpr size_t kMaxViews = 32;
inline constexpr size_t kMaxInspections = 16;

inline bool isDeleting(const PodSeen& view) { return view.gone || view.pod.meta.deleting(); }

bool isLeftOnPurpose(const PodSeen& view);

struct Timeline {
  std::vector<KernelEvent> events;
  std::vector<PodSeen> views;
  std::vector<Occupancy> occupancy;
  std::vector<Inspection> inspections;

  void add(Observation observation);

  // Drops observations that can no longer be part of a teardown. Call it only if the pod is not terminating.
  void prune(BootTime now);

  // Returns the first view that shows that the pod was deleted, or that the kubelet stops it by itself.
  [[nodiscard]] const PodSeen* firstLeaving() const;
  // Returns the first view in which the Node is deleted while the pod is running and not yet deleted.
  [[nodiscard]] const PodSeen* firstOrphaned() const;
  [[nodiscard]] bool has(EventKind kind) const;
};

}  // namespace ebb::diagnosis
