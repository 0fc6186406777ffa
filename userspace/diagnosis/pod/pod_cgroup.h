// Finds when a pod's own cgroup became empty and was removed. Events give the times, but only a direct read
// of the cgroups can confirm that the processes are gone.
#pragma once

#include "diagnosis/pod/stop.h"

namespace ebb::diagnosis {

struct PodCgroup {
  std::optional<bool> populated;  // absent until it has been read
  Moment emptied;
  Moment removed;
  Moment removalEvent;  // the kernel's own report, which may be missing or not yet confirmed
};

// It uses only the reads that were made from `since` on.
PodCgroup readPodCgroup(const Timeline& timeline, BootTime since);

}  // namespace ebb::diagnosis
