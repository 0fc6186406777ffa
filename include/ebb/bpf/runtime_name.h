// Recognises the programs that send a container's stop signal. Other programs on a node send signals too, for
// example to make a server reopen its log files.
#pragma once

static inline __attribute__((always_inline)) int ebb_starts_with(const char* text, const char* prefix) {
  for (; *prefix; text++, prefix++) {
    if (*text != *prefix) return 0;
  }
  return 1;
}

// `comm` is the NUL-terminated name of a process. A runtime that runs a sealed copy of itself is named "exe"
// or after a file descriptor.
static inline __attribute__((always_inline)) int ebb_is_runtime(const char* comm) {
  return ebb_starts_with(comm, "runc") || ebb_starts_with(comm, "crun") || ebb_starts_with(comm, "runsc") ||
         ebb_starts_with(comm, "youki") || ebb_starts_with(comm, "sysbox") || ebb_starts_with(comm, "kata") ||
         ebb_starts_with(comm, "containerd") || ebb_starts_with(comm, "crio") ||
         ebb_starts_with(comm, "conmon") || ebb_starts_with(comm, "docker") ||
         (ebb_starts_with(comm, "exe") && !comm[3]) || (comm[0] >= '0' && comm[0] <= '9');
}
