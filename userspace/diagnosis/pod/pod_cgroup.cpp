#include "diagnosis/pod/pod_cgroup.h"

namespace ebb::diagnosis {

PodCgroup readPodCgroup(const Timeline& timeline, BootTime since) {
  PodCgroup cgroup;
  Moment populated;
  Moment emptied;
  for (const KernelEvent& event : timeline.events) {
    if (event.kind == EventKind::Populated) populated = event.at;
    if (event.kind == EventKind::Emptied) emptied = event.at;
    if (event.kind == EventKind::Removed && event.container.empty()) cgroup.removalEvent = event.at;
  }
  Moment foundEmpty;
  Moment foundMissing;
  for (const Occupancy& read : timeline.occupancy) {
    if (read.at < since) continue;
    cgroup.populated = read.populated || populated > read.at;
    foundEmpty = *cgroup.populated ? Moment() : foundEmpty.value_or(read.at);
    foundMissing = read.exists || *cgroup.populated ? Moment() : foundMissing.value_or(read.at);
  }
  if (foundEmpty)
    cgroup.emptied = emptied >= populated && emptied <= foundEmpty && emptied ? emptied : foundEmpty;
  if (foundMissing) cgroup.removed = earliest(cgroup.removalEvent, foundMissing);
  return cgroup;
}

}  // namespace ebb::diagnosis
