// What is still mounted under a pod's directory. Only tables and links in /proc are read: touching
// a mount whose server has gone would hang.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::tracer {

// From the text of a mountinfo file. Deepest first, since those hold up the others.
std::vector<Mount> mountsOfPod(std::string_view mountinfo, std::string_view podUid);

// Fills in a process whose working directory, root or open file is on each mount, where one is.
// One walk through /proc serves all the pods.
void findHolders(std::vector<Inspection>& pods);

Process processNumbered(uint32_t pid);

}  // namespace ebb::tracer
