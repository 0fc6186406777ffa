#include "tracer/programs.h"

#include <sys/stat.h>

#include <bpf/bpf.h>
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

// A pinned map of another layout is replaced. The other maps keep what they hold.
void pinAt(bpf_map* map, const std::string& path) {
  const Fd pinned(bpf_obj_get(path.c_str()));
  bpf_map_info info{};
  uint32_t size = sizeof(info);
  if (pinned && bpf_obj_get_info_by_fd(pinned.get(), &info, &size) == 0 &&
      (info.value_size != bpf_map__value_size(map) ||
       (info.type == BPF_MAP_TYPE_LRU_HASH && info.max_entries != bpf_map__max_entries(map))))
    ::unlink(path.c_str());
  bpf_map__set_pin_path(map, path.c_str());
}

// Each CPU takes up to 128 free entries of an LRU map for itself. When the common list has fewer than that
// left, the kernel evicts live entries, however empty the map is.
void allowForCpus(bpf_object* object) {
  constexpr uint32_t kTakenByEachCpu = 128;
  const auto cpus = static_cast<uint32_t>(std::max(libbpf_num_possible_cpus(), 1));
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, object) {
    if (bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH)
      bpf_map__set_max_entries(map, bpf_map__max_entries(map) + kTakenByEachCpu * (cpus + 1));
  }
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
  const Result<> claimed = programs->pins_.claim(options.pinRoot);
  if (!claimed) return claimed.failedWith(Fault::Forbidden) ? needsPrivilege() : claimed.error();
  Result<> loaded = programs->loadObject(options, hierarchy, oldestPodId);
  if (loaded.failedWith(Fault::Invalid) && programs->pinned()) {
    // The pinned maps may have different sizes from those that are configured now.
    programs->pins_.clear();
    loaded = programs->loadObject(options, hierarchy, oldestPodId);
  }
  if (!loaded) return loaded.error();
  if (programs->pinned()) EBB_TRY(programs->pinLinks());
  return programs;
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
  settings.trace_restarts = static_cast<int>(options.restarts);
  settings.node_net_namespace = ownNamespace("net");
  settings.jiffy_ns = static_cast<uint32_t>(jiffy().count());
  bpf_program__set_autoload(object_->progs.ebb_tcp_state, options.connections);
  bpf_program__set_autoload(object_->progs.ebb_tcp_drop, options.connections);
  allowForCpus(object_->obj);
  bpf_map__set_max_entries(maps.ebb_events, options.ringKib * 1024);
  bpf_map__set_max_entries(maps.ebb_cgroups, options.maxCgroups);
  if (pinned()) {
    const std::string directory = EBB_TRY(pins_.mapDirectory());
    for (bpf_map* map : {maps.ebb_cgroups, maps.ebb_events, maps.ebb_stats, maps.ebb_plugins,
                         maps.ebb_plugin_runs, maps.ebb_networks, maps.ebb_connections, maps.ebb_node_ports,
                         maps.ebb_addresses, maps.ebb_ports, maps.ebb_callers, maps.ebb_flows}) {
      pinAt(map, fmt::format("{}/{}", directory, bpf_map__name(map)));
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

  updateAnyPodStops();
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
  const std::string directory = EBB_TRY(pins_.emptyLinkDirectory());
  int number = 0;
  for (bpf_link* link : tracepointLinks(*object_)) {
    if (bpf_link__pin(link, fmt::format("{}/{}", directory, number++).c_str()) != 0)
      return systemError("pin a link in " + directory);
  }
  return {};
}

int Programs::fd() const { return ring_buffer__epoll_fd(ring_.get()); }

void Programs::drain(const std::function<void(std::span<const std::byte>)>& each) {
  reader_ = &each;
  ring_buffer__consume(ring_.get());
  reader_ = nullptr;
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

}  // namespace ebb::tracer
