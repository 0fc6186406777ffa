#include "tracer/hierarchy.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "ebb/bpf/cgroup_name.h"

namespace ebb::tracer {
namespace {

// This matches how far the BPF programs search for the node's root. It also limits scans of nested cgroups.
constexpr int kDeepest = 15;

bool isFileSystem(const std::string& path, long magic) {
  struct statfs about {};
  return ::statfs(path.c_str(), &about) == 0 && about.f_type == magic;
}

// /proc/self/cgroup has a line "id:controller,controller:path" for each hierarchy.
std::optional<int> hierarchyOf(std::string_view controller, std::string_view memberships) {
  for (const std::string_view line : split(memberships, "\n")) {
    const auto words = split(line.substr(0, line.find(":/")), ":,");
    if (std::ranges::count(words, controller) > 0) return parseInteger<int>(words.front());
  }
  return std::nullopt;
}

bool anyBelow(const std::string& directory, int depth, const auto& test) {
  if (test(directory)) return true;
  return depth < kDeepest && std::ranges::any_of(subdirectories(directory), [&](const std::string& name) {
           return anyBelow(directory + "/" + name, depth + 1, test);
         });
}

bool fileHas(const std::string& path, std::string_view text) {
  return readFile(path).value_or("").find(text) != std::string::npos;
}

}  // namespace

Result<Hierarchy> Hierarchy::detect(const std::string& root) {
  if (isFileSystem(root, CGROUP2_SUPER_MAGIC)) return Hierarchy(root, "", 0);
  const std::string memberships = EBB_TRY(readFile("/proc/self/cgroup"));
  for (const char* controller : {"memory", "pids"}) {
    const auto id = hierarchyOf(controller, memberships);
    if (id && isFileSystem(root + "/" + controller, CGROUP_SUPER_MAGIC))
      return Hierarchy(root, controller, *id);
  }
  return fail(Fault::Invalid,
              "{} is not a cgroup file system; point --cgroup-root at the node's /sys/fs/cgroup", root);
}

std::string Hierarchy::directory(const std::string& path, const std::string& controller) const {
  return unified() ? root_ + path : fmt::format("{}/{}{}", root_, controller, path);
}

uint64_t Hierarchy::idOf(const std::string& path) const {
  struct stat about {};
  return ::stat(directory(path).c_str(), &about) == 0 ? about.st_ino : 0;
}

Cgroup classify(const Cgroup& parent, std::string_view name) {
  ebb_name text{};
  text.length = static_cast<int>(name.copy(text.text, EBB_NAME_SIZE - 1));
  Cgroup cgroup{.path = fmt::format("{}/{}", parent.path, name)};
  if (parent.scope != EBB_NO_SCOPE) cgroup.identity = parent.identity;
  cgroup.scope = ebb_classify(&text, parent.scope, &cgroup.identity);
  return cgroup;
}

std::optional<Hierarchy> Hierarchy::hybridV2() const {
  if (unified() || !isFileSystem(root_ + "/unified", CGROUP2_SUPER_MAGIC)) return std::nullopt;
  return Hierarchy(root_ + "/unified", "", 0);
}

Scan Hierarchy::scan(Depth depth) const {
  Scan scan;
  scanBelow({}, 0, depth, scan);
  return scan;
}

void Hierarchy::scanBelow(const Cgroup& parent, int level, Depth depth, Scan& scan) const {
  if (level == kDeepest || (depth != Depth::Everything && parent.scope != EBB_NO_SCOPE)) return;
  for (const std::string& name : subdirectories(directory(parent.path))) {
    Cgroup cgroup = classify(parent, name);
    if (depth != Depth::PodNames &&
        (cgroup.scope != EBB_NO_SCOPE || name.find("kubepods") != std::string::npos)) {
      cgroup.id = idOf(cgroup.path);
      if (cgroup.id == 0) continue;
      scan.oldestOfKubelet = std::min(cgroup.id, scan.oldestOfKubelet.value_or(cgroup.id));
    }
    if (cgroup.scope != EBB_NO_SCOPE) {
      cgroup.owner = cgroup.scope == EBB_NESTED ? parent.owner : cgroup.id;
      scan.cgroups.push_back(cgroup);
    }
    scanBelow(cgroup, level + 1, depth, scan);
  }
}

std::optional<CpuLimit> Hierarchy::cpuLimit(const std::string& path) const {
  const auto read = [&](const char* file) { return readFile(directory(path, "cpu") + file).value_or(""); };
  const std::string limit =
      unified() ? read("/cpu.max") : read("/cpu.cfs_quota_us") + read("/cpu.cfs_period_us");
  const auto words = split(limit, " \n");
  if (words.size() != 2) return std::nullopt;
  const int64_t quota = parseInteger<int64_t>(words[0]).value_or(0);
  const int64_t period = parseInteger<int64_t>(words[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  const std::string stat = read("/cpu.stat");
  const auto counter = [&](const char* name) { return numberAfter(stat, name).value_or(0); };
  return CpuLimit{.millicores = quota * 1000 / period,
                  .periods = counter("nr_periods"),
                  .throttledPeriods = counter("nr_throttled"),
                  .throttledNs = unified() ? counter("throttled_usec") * 1000 : counter("throttled_time")};
}

bool Hierarchy::populated(const std::string& path) const {
  if (unified()) return fileHas(directory(path) + "/cgroup.events", "populated 1");
  return anyBelow(directory(path), 0,
                  [](const std::string& below) { return fileHas(below + "/cgroup.procs", "\n"); });
}

bool Hierarchy::frozen(const std::string& path) const {
  // Both files also reflect a frozen parent. On v1 the state stays FREEZING while any task has not stopped.
  return anyBelow(directory(path, "freezer"), 0, [&](const std::string& below) {
    return unified() ? fileHas(below + "/cgroup.events", "frozen 1")
                     : fileHas(below + "/freezer.state", "FR");
  });
}

std::vector<uint32_t> Hierarchy::processesAnywhere(const std::string& path) const {
  std::set<uint32_t> pids;
  for (const std::string& hierarchy : unified() ? std::vector<std::string>{""} : subdirectories(root_)) {
    anyBelow(directory(path, hierarchy), 0, [&](const std::string& below) {
      const std::string list = readFile(below + "/cgroup.procs").value_or("");
      for (const std::string_view pid : split(list, "\n"))
        pids.insert(parseInteger<uint32_t>(pid).value_or(0));
      return false;
    });
  }
  return {pids.begin(), pids.end()};
}

}  // namespace ebb::tracer
