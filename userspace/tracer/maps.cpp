// Reads and writes the maps of the loaded programs.
#include <array>
#include <atomic>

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

}  // namespace

bool UntypedMap::find(const void* key, void* value) const {
  return bpf_map_lookup_elem(fd_, key, value) == 0;
}

bool UntypedMap::put(const void* key, const void* value, bool replace) const {
  return bpf_map_update_elem(fd_, key, value, replace ? BPF_ANY : BPF_NOEXIST) == 0;
}

void UntypedMap::erase(const void* key) const { bpf_map_delete_elem(fd_, key); }

bool UntypedMap::readBatch(std::optional<uint64_t>& cursor, void* keys, void* values, uint32_t& count) const {
  uint64_t from = cursor.value_or(0);
  void* first = cursor ? &from : nullptr;
  if (bpf_map_lookup_batch(fd_, first, &cursor.emplace(), keys, values, &count, nullptr) == 0) return true;
  if (errno != ENOENT) count = 0;
  return false;
}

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

TrafficMaps Programs::trafficMaps() const {
  const auto& maps = object_->maps;
  const auto of = [](const bpf_map* map) { return UntypedMap(bpf_map__fd(map)); };
  return {{of(maps.ebb_networks)},  {of(maps.ebb_connections)}, {of(maps.ebb_node_ports)},
          {of(maps.ebb_addresses)}, {of(maps.ebb_ports)},       {of(maps.ebb_callers)},
          {of(maps.ebb_flows)}};
}

Map<ebb_probed_key, ebb_probed_port> Programs::probedPorts() const {
  return {UntypedMap(bpf_map__fd(object_->maps.ebb_probed))};
}

void Programs::setReaderPolls(bool polls) { object_->bss->reader_polls = static_cast<int>(polls); }

bool Programs::anyPodStops() const { return object_->bss->any_pod_stops != 0; }

void Programs::updateAnyPodStops() {
  const auto hasEntry = [&] {
    ebb_pod_uid first{};
    return bpf_map_get_next_key(bpf_map__fd(object_->maps.ebb_connections), nullptr, &first) == 0;
  };
  // A signal may add an entry at any moment, so the map is checked again after the flag was cleared.
  if (!hasEntry()) object_->bss->any_pod_stops = 0;
  if (hasEntry()) object_->bss->any_pod_stops = 1;
  ++std::atomic_ref(object_->bss->stop_generation);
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
