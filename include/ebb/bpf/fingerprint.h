// Lets a preStop hook be told from a probe without its command line ever leaving the kernel.
#pragma once

#include "ebb/bpf/abi.h"

// FNV-1a of the last EBB_FINGERPRINT_BYTES of the NUL-terminated arguments, zero-padded at the end.
static inline __attribute__((always_inline)) __u32 ebb_fingerprint(const char* tail) {
  __u32 hash = 2166136261U;
  for (int i = 0; i < EBB_FINGERPRINT_BYTES; i++) hash = (hash ^ (unsigned char)tail[i]) * 16777619U;
  return hash;
}
