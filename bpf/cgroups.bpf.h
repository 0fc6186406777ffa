// Traces when pod and container cgroups are created, populated, emptied, removed and released.
//
// These programs run once for each hierarchy, under a machine-wide lock and with interrupts off, so they
// return as early as they can. The current task may be unrelated to the cgroup, so they read only their
// arguments.
#pragma once

#include "ebb/bpf/cgroup_name.h"
#include "tasks.bpf.h"

struct draft {
  struct ebb_name name;
  struct ebb_cgroup cgroup;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct draft);
} ebb_scratch SEC(".maps");

static __always_inline int followed(struct cgroup* cgroup) {
  return cgroup->root->hierarchy_id == hierarchy_id;
}

static __always_inline struct ebb_cgroup* tracked(struct cgroup* cgroup) {
  if (!followed(cgroup)) return 0;
  const __u64 id = cgroup->kn->id;
  return bpf_map_lookup_elem(&ebb_cgroups, &id);
}

static __always_inline void report(struct ebb_cgroup* cgroup, enum ebb_event_kind kind, __u64 now,
                                   enum urgency urgency) {
  struct ebb_event* event = reserve_for(cgroup, sizeof(*event), kind, now);
  if (event) submit(event, urgency);
}

static __always_inline void track_nested(__u64 id, struct ebb_cgroup* entry) {
  struct ebb_cgroup* owner = bpf_map_lookup_elem(&ebb_cgroups, &entry->owner);
  if (owner && owner->nested < EBB_MAX_NESTED && !insert(&ebb_cgroups, &id, entry)) {
    owner->nested++;
  } else {
    COUNT(nested_untracked);
  }
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(ebb_mkdir, struct cgroup* cgroup, const char* path) {
  if (!followed(cgroup)) return 0;
  const __u64 id = cgroup->kn->id;
  struct draft* draft = only_value(&ebb_scratch);
  // During an agent restart both the old and the new program run, so the entry may already exist.
  if (!draft || bpf_map_lookup_elem(&ebb_cgroups, &id)) return 0;

  struct ebb_cgroup* entry = &draft->cgroup;
  __builtin_memset(entry, 0, sizeof(*entry));
  const struct ebb_cgroup* parent = tracked(cgroup->self.parent->cgroup);
  if (parent) {
    entry->id = parent->id;
    entry->scope = parent->scope;
    entry->owner = parent->owner;
  }
  draft->name.length = (int)bpf_probe_read_kernel_str(draft->name.text, EBB_NAME_SIZE, cgroup->kn->name) - 1;
  entry->scope = ebb_classify(&draft->name, entry->scope, &entry->id);
  if (entry->scope == EBB_NO_SCOPE) return 0;
  entry->created_ns = bpf_ktime_get_boot_ns();
  if (entry->scope == EBB_NESTED) {
    track_nested(id, entry);
    return 0;
  }

  const int depth = depth_below_node_root(cgroup);
  if (depth < 0) return 0;
  entry->owner = id;
  if (bpf_map_update_elem(&ebb_cgroups, &id, entry, BPF_ANY)) {
    COUNT(lost_map_full);
    return 0;
  }
  entry = bpf_map_lookup_elem(&ebb_cgroups, &id);
  if (!entry) return 0;
  struct ebb_created* created = (void*)reserve_for(entry, sizeof(*created), EBB_CREATED, entry->created_ns);
  if (!created) return 0;
  created->depth = depth;
  bpf_probe_read_kernel_str(created->path, sizeof(created->path), path);
  submit(&created->event, CAN_WAIT);
  return 0;
}

SEC("tp_btf/cgroup_notify_populated")
int BPF_PROG(ebb_populated, struct cgroup* cgroup, const char* path, int populated) {
  struct ebb_cgroup* entry = tracked(cgroup);
  if (!entry || entry->scope == EBB_NESTED) return 0;
  const __u64 now = bpf_ktime_get_boot_ns();
  if (populated) {
    entry->populated_ns = now;
    entry->emptied_ns = 0;
    report(entry, EBB_POPULATED, now, AWAITED);
  } else {
    entry->emptied_ns = now;
    report(entry, EBB_EMPTIED, now, entry->scope == EBB_POD ? FREES_CAPACITY : AWAITED);
  }
  return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(ebb_rmdir, struct cgroup* cgroup, const char* path) {
  struct ebb_cgroup* entry = tracked(cgroup);
  if (!entry) return 0;
  if (entry->scope == EBB_NESTED) {
    struct ebb_cgroup* owner = bpf_map_lookup_elem(&ebb_cgroups, &entry->owner);
    if (owner && owner->nested > 0) owner->nested--;
    const __u64 id = cgroup->kn->id;
    bpf_map_delete_elem(&ebb_cgroups, &id);
    return 0;
  }
  entry->removed_ns = bpf_ktime_get_boot_ns();
  report(entry, EBB_REMOVED, entry->removed_ns, entry->scope == EBB_POD ? AWAITED : CAN_WAIT);
  return 0;
}

SEC("tp_btf/cgroup_release")
int BPF_PROG(ebb_release, struct cgroup* cgroup, const char* path) {
  struct ebb_cgroup* entry = tracked(cgroup);
  if (!entry) return 0;
  entry->released_ns = bpf_ktime_get_boot_ns();
  report(entry, EBB_RELEASED, entry->released_ns, CAN_WAIT);
  return 0;
}
