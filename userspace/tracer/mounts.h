// Finds what is still mounted under a pod's directory, and the mount on which a thread waits. It reads only
// tables and links in /proc, because accessing a mount whose server is unreachable would hang.
#pragma once

#include "ebb/api/observations.h"

namespace ebb::tracer {

struct MountEntry {
  std::string point;
  std::string type;
  std::string device;  // its minor number
};

std::vector<MountEntry> parseMountinfo(std::string_view text);

// The deepest mounts come first, because they block unmounting the others.
std::vector<Mount> mountsOfPod(std::string_view mountinfo, std::string_view podUid);

// For each mount, finds a process that has its working directory, its root or an open file on that mount. It
// reads /proc once for all the pods.
void findHolders(std::vector<Inspection>& pods);

// Returns the mount that contains an absolute path. Without one, it returns the only mount whose type appears
// in the thread's kernel stack.
std::optional<MountEntry> mountWaitedOn(std::vector<MountEntry> entries, std::string_view path,
                                        const std::vector<std::string>& stack);

// `descriptor` or `lookup` identifies the file, if the thread's call has one.
FileInUse fileInUse(const Thread& thread, std::optional<uint32_t> descriptor, const std::string& lookup);

Process processNumbered(uint32_t pid);

}  // namespace ebb::tracer
