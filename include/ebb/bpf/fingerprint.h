// Hashes a command line, so that a preStop hook can be distinguished from a probe although the command line
// never leaves the kernel.
#pragma once

#include "ebb/bpf/abi.h"

// Returns the FNV-1a hash of the last EBB_FINGERPRINT_BYTES of the NUL-terminated arguments. Shorter
// arguments are padded with zeros at the end.
static inline __attribute__((always_inline)) __u32 ebb_fingerprint(const char* tail) {
  __u32 hash = 2166136261U;
  for (int i = 0; i < EBB_FINGERPRINT_BYTES; i++) hash = (hash ^ (unsigned char)tail[i]) * 16777619U;
  return hash;
}
