// Reads and writes the maps of the loaded programs.
#include <array>

#include <bpf/bpf.h>

#include "base/files.h"
#include "tracer/programs.h"

// It uses the types of ebb/bpf/abi.h without including them.
#include <ebb.skel.h>

namespace ebb::tracer {
namespace {

template <class Key>
std::vector<Key> keysOf(const bpf_map* map) {
  std::vector<Key> keys;
  // The iteration restarts if its current key is deleted, so the loop needs its own limit.
  const size_t most = size_t{4} * bpf_map__max_entries(map);
  for (Key key{}; keys.size() < most &&
                  bpf_map_get_next_key(bpf_map__fd(map), keys.empty() ? nullptr : &keys.back(), &key) == 0;) {
    keys.push_back(key);
  }
  return keys;
}

template <class Value>
std::vector<std::pair<ebb_netns, Value>> entriesByNamespace(const bpf_map* map) {
  // One call reads the whole map, because a drain reads it for every pod.
  uint32_t count = bpf_map__max_entries(map);
  std::vector<ebb_netns> keys(count);
  const auto values = std::make_unique_for_overwrite<Value[]>(count);
  uint64_t cursor = 0;
  if (bpf_map_lookup_batch(bpf_map__fd(map), nullptr, &cursor, keys.data(), values.get(), &count, nullptr) !=
          0 &&
      errno != ENOENT)
    count = 0;
  std::vector<std::pair<ebb_netns, Value>> entries(count);
  for (size_t i = 0; i < count; ++i) entries[i] = {keys[i], values[i]};
  return entries;
}

}  // namespace

std::optional<ebb_cgroup> Programs::cgroup(uint64_t id) const {
  ebb_cgroup entry{};
  if (bpf_map_lookup_elem(bpf_map__fd(object_->maps.ebb_cgroups), &id, &entry) != 0) return std::nullopt;
  return entry;
}

std::map<uint64_t, ebb_cgroup> Programs::cgroups() const {
  std::map<uint64_t, ebb_cgroup> entries;
  for (const uint64_t id : keysOf<uint64_t>(object_->maps.ebb_cgroups)) {
    if (const auto entry = cgroup(id)) entries[id] = *entry;
  }
  return entries;
}

bool Programs::addCgroup(uint64_t id, const ebb_cgroup& entry) const {
  return bpf_map_update_elem(bpf_map__fd(object_->maps.ebb_cgroups), &id, &entry, BPF_NOEXIST) == 0 ||
         errno == EEXIST;
}

void Programs::replaceCgroup(uint64_t id, const ebb_cgroup& entry) const {
  bpf_map_update_elem(bpf_map__fd(object_->maps.ebb_cgroups), &id, &entry, BPF_EXIST);
}

void Programs::removeCgroup(uint64_t id) const {
  bpf_map_delete_elem(bpf_map__fd(object_->maps.ebb_cgroups), &id);
}

uint32_t Programs::mostCgroups() const { return bpf_map__max_entries(object_->maps.ebb_cgroups); }

ebb_stats Programs::stats() const {
  const uint32_t key = 0;
  ebb_stats stats{};
  bpf_map_lookup_elem(bpf_map__fd(object_->maps.ebb_stats), &key, &stats);
  return stats;
}

std::optional<ebb_network> Programs::network(const ebb_netns& netns) const {
  ebb_network entry{};
  if (bpf_map_lookup_elem(bpf_map__fd(object_->maps.ebb_networks), &netns, &entry) != 0) return std::nullopt;
  return entry;
}

std::vector<std::pair<ebb_netns, ebb_network>> Programs::networks() const {
  return entriesByNamespace<ebb_network>(object_->maps.ebb_networks);
}

std::vector<std::pair<ebb_netns, ebb_traffic>> Programs::connections() const {
  if (object_->bss->any_pod_stops == 0) return {};
  return entriesByNamespace<ebb_traffic>(object_->maps.ebb_connections);
}

void Programs::countConnections(const ebb_netns& netns, const ebb_traffic& traffic, bool replace) {
  bpf_map_update_elem(bpf_map__fd(object_->maps.ebb_connections), &netns, &traffic,
                      replace ? BPF_ANY : BPF_NOEXIST);
  object_->bss->any_pod_stops = 1;
}

void Programs::stopCounting(const std::function<bool(const ebb_traffic&)>& finished) {
  if (object_->bss->any_pod_stops == 0) return;
  bool remains = false;
  for (const auto& [netns, traffic] : connections()) {
    if (!finished(traffic)) {
      remains = true;
      continue;
    }
    bpf_map_delete_elem(bpf_map__fd(object_->maps.ebb_connections), &netns);
  }
  if (remains) return;
  // A signal may add an entry at any moment, so the flag is cleared before the map is checked again.
  object_->bss->any_pod_stops = 0;
  resumeCounting();
}

void Programs::resumeCounting() {
  if (!keysOf<ebb_netns>(object_->maps.ebb_connections).empty()) object_->bss->any_pod_stops = 1;
}

Result<std::vector<SampledThread>> Programs::threadsOf(const std::set<std::string>& podUids) {
  using Uid = std::array<char, EBB_UID_SIZE>;
  const int overdue = bpf_map__fd(object_->maps.ebb_overdue);
  for (const Uid& uid : keysOf<Uid>(object_->maps.ebb_overdue)) bpf_map_delete_elem(overdue, &uid);
  for (const std::string& podUid : podUids) {
    Uid uid{};
    podUid.copy(uid.data(), uid.size() - 1);
    const uint8_t present = 1;
    if (bpf_map_update_elem(overdue, &uid, &present, BPF_ANY) != 0)
      return systemError("mark a pod as overdue");
  }
  object_->bss->census = 0;
  return iterate();
}

Result<std::vector<SampledThread>> Programs::entryProcesses() {
  object_->bss->census = 1;
  return iterate();
}

Result<std::vector<SampledThread>> Programs::iterate() {
  const Fd iterator(bpf_iter_create(bpf_link__fd(object_->links.ebb_threads)));
  if (!iterator) return systemError("start the task iterator");
  return parseThreads(EBB_TRY(readAll(iterator, "the list of threads", 64 * kMiB)));
}

}  // namespace ebb::tracer
