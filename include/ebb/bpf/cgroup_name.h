// Classifies a cgroup by the last component of its path. The BPF programs and the tracer's scan share this
// code, so they always agree. It masks each index because the verifier requires that. It knows these names:
//
//   pod<UID>                              kubepods-burstable-pod<U_I_D>.slice
//   <ID>   crio-<ID>                      cri-containerd-<ID>.scope
//   kubepods-pod<U_I_D>.slice:cri-containerd:<ID>     (a container outside its pod's cgroup)
#pragma once

#include "ebb/bpf/abi.h"

#define EBB_INLINE static inline __attribute__((always_inline))

enum { EBB_NAME_SIZE = 256, EBB_ID_LENGTH = 64, EBB_UUID_LENGTH = 36, EBB_HASH_LENGTH = 32 };

struct ebb_name {
  char text[EBB_NAME_SIZE];
  int length;
};

EBB_INLINE char ebb_char_at(const struct ebb_name* name, int at) {
  unsigned long index = (unsigned int)at;
  __asm__ volatile("" : "+r"(index));  // stops the compiler from removing the mask
  return name->text[index & (EBB_NAME_SIZE - 1)];
}

EBB_INLINE int ebb_has_before(const struct ebb_name* name, int end, const char* word, int length) {
  int difference = 0;
  if (end < length) return 0;
#pragma GCC unroll 16
  for (int i = 0; i < length; i++) difference |= ebb_char_at(name, end - length + i) ^ word[i];
  return difference == 0;
}

// Uses arithmetic instead of branches, because the verifier would follow every combination of branches.
EBB_INLINE unsigned int ebb_within(char c, char low, char high) {
  return ((unsigned int)((c - low) | (high - c)) >> 31U) ^ 1U;
}

EBB_INLINE int ebb_is_id(const struct ebb_name* name, int start, int length, unsigned int dashes) {
  unsigned int valid = 1;
  for (int i = 0; i < length; i++) {
    const char c = ebb_char_at(name, start + i);
    valid &= ebb_within(c, '0', '9') | ebb_within(c, 'a', 'f') |
             (dashes & (ebb_within(c, '-', '-') | ebb_within(c, '_', '_')));
  }
  return (int)valid;
}

EBB_INLINE int ebb_take_uid(const struct ebb_name* name, int end, int length, struct ebb_identity* id) {
  const int start = end - length;
  if (!ebb_has_before(name, start, "pod", 3)) return 0;
  if (start != 3 && !ebb_has_before(name, start - 3, "-", 1)) return 0;
  if (!ebb_is_id(name, start, length, length == EBB_UUID_LENGTH)) return 0;
  for (int i = 0; i < length; i++) {
    const char c = ebb_char_at(name, start + i);
    id->pod_uid[i] = (char)(c - (int)ebb_within(c, '_', '_') * ('_' - '-'));
  }
  return 1;
}

// A static pod's UID is a hash without dashes.
EBB_INLINE int ebb_take_pod(const struct ebb_name* name, int end, struct ebb_identity* id) {
  if (ebb_has_before(name, end, ".slice", 6)) end -= 6;
  return ebb_take_uid(name, end, EBB_UUID_LENGTH, id) || ebb_take_uid(name, end, EBB_HASH_LENGTH, id);
}

// Returns the start of the container id at the end of the name, or -1.
EBB_INLINE int ebb_container_start(const struct ebb_name* name) {
  const int end = name->length - (ebb_has_before(name, name->length, ".scope", 6) ? 6 : 0);
  const int start = end - EBB_ID_LENGTH;
  return start >= 0 && ebb_is_id(name, start, EBB_ID_LENGTH, 0) ? start : -1;
}

EBB_INLINE void ebb_take_container(const struct ebb_name* name, int start, struct ebb_identity* id) {
  for (int i = 0; i < EBB_SHORT_ID_LENGTH; i++) id->container[i] = ebb_char_at(name, start + i);
}

// Returns the position of the colon in "<slice>:<runtime>", given the end of the runtime's name, or -1.
EBB_INLINE int ebb_slice_end(const struct ebb_name* name, int runtime_end) {
  if (ebb_has_before(name, runtime_end, ":cri-containerd", 15)) return runtime_end - 15;
  if (ebb_has_before(name, runtime_end, ":docker", 7)) return runtime_end - 7;
  if (ebb_has_before(name, runtime_end, ":crio", 5)) return runtime_end - 5;
  return -1;
}

// On entry, `id` holds the parent's identity (zeroed if `parent` is EBB_NO_SCOPE). On return, it holds this
// cgroup's identity.
EBB_INLINE enum ebb_scope ebb_classify(const struct ebb_name* name, enum ebb_scope parent,
                                       struct ebb_identity* id) {
  if (parent == EBB_CONTAINER || parent == EBB_NESTED) return EBB_NESTED;
  const int start = ebb_container_start(name);
  if (parent == EBB_POD) {
    if (start < 0) return EBB_NESTED;
    // CRI-O's monitor process is the container's parent, so it must count as outside the pod.
    if (ebb_has_before(name, start, "conmon-", 7)) return EBB_NO_SCOPE;
    ebb_take_container(name, start, id);
    return EBB_CONTAINER;
  }
  const int joined = ebb_has_before(name, start, ":", 1);
  if (!ebb_take_pod(name, joined ? ebb_slice_end(name, start - 1) : name->length, id)) return EBB_NO_SCOPE;
  if (!joined) return EBB_POD;
  ebb_take_container(name, start, id);
  return EBB_CONTAINER;
}
