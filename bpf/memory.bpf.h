// Reads how much memory a victim of the OOM killer, its container and its pod use. Its cgroup can be gone
// before the agent could read the same from the file system.
#pragma once

#include "tasks.bpf.h"

enum { MM_FILEPAGES = 0, MM_ANONPAGES = 1, MM_SHMEMPAGES = 3 };

// Returns 0 if this kernel counts them in an unknown way. The per-CPU parts are left out.
static __always_inline __s64 resident_pages_of(const struct mm_struct* mm) {
  const struct mm_struct___old* old = (const void*)mm;
  if (bpf_core_field_exists(old->rss_stat.count)) {
    return BPF_CORE_READ(old, rss_stat.count[MM_FILEPAGES].counter) +
           BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter) +
           BPF_CORE_READ(old, rss_stat.count[MM_SHMEMPAGES].counter);
  }
  if (!bpf_core_field_exists(mm->rss_stat[0].count)) return 0;
  return BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count) + BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count) +
         BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
}

static __always_inline struct ebb_pages pages_of(const struct cgroup_subsys_state* state) {
  const struct mem_cgroup* cgroup = (const void*)state;
  return (struct ebb_pages){BPF_CORE_READ(cgroup, memory.usage.counter), BPF_CORE_READ(cgroup, memory.max)};
}

// `container` is a cgroup id, and `out` must be zeroed.
static __noinline void read_memory(struct ebb_memory* out, const struct task_struct* task, __u64 container) {
  const __s64 resident = resident_pages_of(BPF_CORE_READ(task, mm));
  out->victim = resident > 0 ? resident : 0;
  if (!bpf_core_type_exists(struct mem_cgroup)) return;
  const struct css_set* cgroups = BPF_CORE_READ(task, cgroups);
  const struct cgroup_subsys_state* state = 0;
  bpf_probe_read_kernel(&state, sizeof(void*),
                        &cgroups->subsys[0] + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
  for (int depth = 0; depth < MAX_CGROUP_DEPTH && state; depth++) {
    const struct cgroup_subsys_state* parent = BPF_CORE_READ(state, parent);
    if (BPF_CORE_READ(state, cgroup, kn, id) == container) {
      out->container = pages_of(state);
      out->pod = pages_of(parent);
      return;
    }
    state = parent;
  }
}
