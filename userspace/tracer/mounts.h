// Finds what is still mounted under a pod's directory. It reads only tables and links in /proc, because
// accessing a mount whose server is unreachable would hang.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::tracer {

// Parses the text of a mountinfo file. The deepest mounts come first, because they block unmounting the
// others.
std::vector<Mount> mountsOfPod(std::string_view mountinfo, std::string_view podUid);

// For each mount, finds a process that has its working directory, its root or an open file on that mount. It
// reads /proc once for all the pods.
void findHolders(std::vector<Inspection>& pods);

Process processNumbered(uint32_t pid);

}  // namespace ebb::tracer
