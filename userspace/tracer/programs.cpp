#include "tracer/programs.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <array>
#include <cstring>
#include <filesystem>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <ebb.skel.h>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

int logLibbpf(libbpf_print_level level, const char* format, va_list arguments) {
  if (level == LIBBPF_DEBUG || !log::enabled(log::Level::Debug)) return 0;
  char* text = nullptr;
  if (::vasprintf(&text, format, arguments) < 0) return 0;
  const Handle<char, ::free> owner(text);
  for (const std::string_view line : split(text, "\n")) log::debug("{}", line);
  return 0;
}

std::string versionDirectory(const std::string& root) {
  return fmt::format("{}/v{}", root, int{EBB_ABI_VERSION});
}

void removeTree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

// Removes only the directories that an agent creates, because other programs may also use --pin-dir.
void removeVersions(const std::string& root, const std::string& except = "") {
  for (const std::string& name : subdirectories(root)) {
    const std::string path = fmt::format("{}/{}", root, name);
    if (path != except && name.starts_with('v') && parseInteger<int>(name.substr(1))) removeTree(path);
  }
}

bool isOnBpfFs(const std::filesystem::path& path) {
  struct statfs about {};
  if (::statfs(path.c_str(), &about) == 0) return about.f_type == BPF_FS_MAGIC;
  return errno == ENOENT && path.has_relative_path() && isOnBpfFs(path.parent_path());
}

Result<Fd> lockPins(const std::string& root) {
  auto lock = lockDirectory(root);
  if (lock.failedWith(Fault::Conflict))
    return fail(Fault::Conflict, "another ebb-agent runs on this node (it holds {}); stop it first", root);
  return lock;
}

Error needsPrivilege() {
  return fail(Fault::Forbidden,
              "not permitted to load BPF programs; run as root, or with CAP_BPF and CAP_PERFMON (in a pod: "
              "privileged)");
}

// A pod has no securityfs, but it can see a mode that was set at boot.
bool isLockedDown() {
  return readFile("/sys/kernel/security/lockdown").value_or("").find("[confidentiality]") !=
             std::string::npos ||
         readFile("/proc/cmdline").value_or("").find("lockdown=confidentiality") != std::string::npos;
}

uint32_t ownNamespace(const std::string& kind) {
  struct stat about {};
  ::stat(("/proc/self/ns/" + kind).c_str(), &about);
  return static_cast<uint32_t>(about.st_ino);
}

std::vector<bpf_link*> tracepointLinks(const ebb_bpf& object) {
  const auto& all = object.links;
  std::vector links{all.ebb_mkdir, all.ebb_populated, all.ebb_rmdir, all.ebb_release,   all.ebb_exec,
                    all.ebb_exit,  all.ebb_signal,    all.ebb_oom,   all.ebb_tcp_state, all.ebb_tcp_drop};
  std::erase(links, nullptr);
  return links;
}

// Linux 5.17 added the reason to kfree_skb, and some older kernels have taken it over.
bool hasDropReasons() {
  const Handle<btf, btf__free> kernel(btf__load_vmlinux_btf());
  return kernel && btf__find_by_name_kind(kernel.get(), "skb_drop_reason", BTF_KIND_ENUM) > 0;
}

template <class Record>
Record take(std::string_view& bytes) {
  Record record{};
  const std::string_view head = bytes.substr(0, sizeof(record));
  std::memcpy(&record, head.data(), head.size());
  bytes.remove_prefix(head.size());
  return record;
}

// A line has the form "vfs_write+0x1a/0x30 [module]". An address without a name is never passed on, because
// records are read outside the node.
std::vector<std::string> takeStack(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  std::vector<std::string> stack;
  for (const std::string_view line : split(text, "\n"))
    stack.emplace_back(line.starts_with("0x") ? "?" : line.substr(0, line.find('+')));
  return stack;
}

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

bool isEmpty(const bpf_map* byNamespace) { return keysOf<ebb_netns>(byNamespace).empty(); }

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

void Programs::destroy(ebb_bpf* object) { ebb_bpf__destroy(object); }
void Programs::destroy(ring_buffer* ring) { ring_buffer__free(ring); }

Result<std::unique_ptr<Programs>> Programs::load(const Options& options, const Hierarchy& hierarchy,
                                                 uint64_t oldestPodId) {
  constexpr const char* kBtfPath = "/sys/kernel/btf/vmlinux";
  libbpf_set_print(logLibbpf);
  if (::access(kBtfPath, R_OK) != 0) {
    return fail(
        Fault::System,
        "this kernel has no BTF ({} is missing); use Linux 5.10 or later built with CONFIG_DEBUG_INFO_BTF",
        kBtfPath);
  }
  auto programs = std::make_unique<Programs>();
  EBB_TRY(programs->claimPins(options.pinRoot));
  Result<> loaded = programs->loadObject(options, hierarchy, oldestPodId);
  if (loaded.failedWith(Fault::Invalid) && programs->pinned()) {
    // The pinned maps may have different sizes from those that are configured now.
    removeVersions(programs->pinRoot_);
    loaded = programs->loadObject(options, hierarchy, oldestPodId);
  }
  if (!loaded) return loaded.error();
  if (programs->pinned()) EBB_TRY(programs->pinLinks());
  return programs;
}

Result<> Programs::claimPins(const std::string& root) {
  if (root.empty()) return {};
  if (!isOnBpfFs(root)) {
    log::warn("{} is not on a BPF file system, so nothing is traced while the agent is down; mount one there",
              root);
    return {};
  }
  const Result<> made = makeDirectories(root);
  if (!made) return made.failedWith(Fault::Forbidden) ? needsPrivilege() : made;
  pinLock_ = EBB_TRY(lockPins(root));
  pinRoot_ = root;
  removeVersions(root, versionDirectory(root));
  return {};
}

Result<> Programs::loadObject(const Options& options, const Hierarchy& hierarchy, uint64_t oldestPodId) {
  object_.reset(ebb_bpf__open());
  if (!object_) return systemError("open the BPF object");
  auto& maps = object_->maps;
  auto& settings = *object_->rodata;
  settings.hierarchy_id = hierarchy.id();
  settings.hierarchy_is_pids = static_cast<int>(hierarchy.controller() == "pids");
  settings.node_root_id = hierarchy.idOf("");
  settings.oldest_pod_id = oldestPodId;
  settings.node_pid_namespace = ownNamespace("pid");
  settings.verbose = static_cast<int>(options.verbose);
  settings.trace_connections = static_cast<int>(options.connections);
  settings.node_net_namespace = ownNamespace("net");
  bpf_program__set_autoload(object_->progs.ebb_tcp_state, options.connections);
  bpf_program__set_autoload(object_->progs.ebb_tcp_drop, options.connections && hasDropReasons());
  bpf_map__set_max_entries(maps.ebb_events, options.ringKib * 1024);
  bpf_map__set_max_entries(maps.ebb_cgroups, options.maxCgroups);
  if (pinned()) {
    EBB_TRY(makeDirectories(versionDirectory(pinRoot_)));
    for (bpf_map* map : {maps.ebb_cgroups, maps.ebb_events, maps.ebb_stats, maps.ebb_plugins,
                         maps.ebb_plugin_runs, maps.ebb_networks, maps.ebb_connections}) {
      bpf_map__set_pin_path(map,
                            fmt::format("{}/{}", versionDirectory(pinRoot_), bpf_map__name(map)).c_str());
    }
  }

  int error = -ebb_bpf__load(object_.get());
  if (error == 0) error = -ebb_bpf__attach(object_.get());
  if (error != 0 && isLockedDown()) {
    return fail(Fault::Forbidden,
                "the kernel runs with lockdown=confidentiality, which forbids BPF programs to read its "
                "memory; boot the node with lockdown=integrity");
  }
  if (error == EPERM) return needsPrivilege();
  if (error != 0) {
    return fail(error == EINVAL ? Fault::Invalid : Fault::System,
                "{}; Linux 5.10 or later is needed, and --debug shows the kernel's reason",
                systemError("load the BPF programs", error).message);
  }

  object_->bss->any_pod_stops |= static_cast<int>(!isEmpty(maps.ebb_connections));
  const auto deliver = +[](void* self, void* data, size_t size) {
    (*static_cast<Programs*>(self)->reader_)({static_cast<const std::byte*>(data), size});
    return 0;
  };
  ring_.reset(ring_buffer__new(bpf_map__fd(maps.ebb_events), deliver, this, nullptr));
  if (!ring_) return systemError("map the ring buffer");
  return {};
}

// The new programs are attached before the old ones are detached, so no event is lost in between.
Result<> Programs::pinLinks() {
  const std::string directory = versionDirectory(pinRoot_) + "/links";
  removeTree(directory);
  EBB_TRY(makeDirectories(directory));
  int number = 0;
  for (bpf_link* link : tracepointLinks(*object_)) {
    if (bpf_link__pin(link, fmt::format("{}/{}", directory, number++).c_str()) != 0)
      return systemError("pin a link in " + directory);
  }
  return {};
}

void Programs::unpin() {
  if (!pinned()) return;
  removeVersions(pinRoot_);
  ::rmdir(pinRoot_.c_str());
  pinLock_ = {};
}

Result<> purgePins(const std::string& root) {
  const auto lock = lockPins(root);
  if (!lock) return orGone(lock);
  removeVersions(root);
  if (::rmdir(root.c_str()) != 0 && errno != EBUSY) return systemError("remove " + root);
  return {};
}

int Programs::fd() const { return ring_buffer__epoll_fd(ring_.get()); }

void Programs::drain(const std::function<void(std::span<const std::byte>)>& each) {
  reader_ = &each;
  ring_buffer__consume(ring_.get());
  reader_ = nullptr;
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

uint64_t Programs::skippedRuns() const {
  uint64_t skipped = 0;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_->obj) {
    bpf_prog_info info{};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0) skipped += info.recursion_misses;
  }
  return skipped;
}

bool Programs::tracesConnections() const { return object_->links.ebb_tcp_state != nullptr; }
bool Programs::tracesRefusals() const { return object_->links.ebb_tcp_drop != nullptr; }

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
  if (!isEmpty(object_->maps.ebb_connections)) object_->bss->any_pod_stops = 1;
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
  const std::string bytes = EBB_TRY(readAll(iterator, "the list of threads", 64 * kMiB));
  std::vector<SampledThread> threads;
  for (std::string_view rest = bytes; !rest.empty();) {
    SampledThread& thread = threads.emplace_back(SampledThread{take<ebb_thread>(rest)});
    if (thread.has_descriptors != 0)
      thread.descriptors = std::make_shared<const ebb_descriptors>(take<ebb_descriptors>(rest));
    if (thread.has_lookup != 0) thread.lookup = textOf(take<ebb_lookup>(rest).path);
    if (thread.frames != 0) thread.stack = takeStack(rest);
  }
  return threads;
}

}  // namespace ebb::tracer
