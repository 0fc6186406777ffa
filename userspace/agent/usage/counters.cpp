#include "agent/usage/counters.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace ebb::usage {
namespace {

std::optional<Duration> cpuOf(const tracer::Hierarchy& hierarchy, const std::string& path) {
  const bool unified = hierarchy.unified();
  const auto text =
      readFile(hierarchy.directory(path, "cpuacct") + (unified ? "/cpu.stat" : "/cpuacct.usage"));
  if (!text) return std::nullopt;
  const auto used = unified ? numberAfter(*text, "usage_usec") : parseInteger<int64_t>(trimmed(*text));
  return used ? std::optional(Duration(unified ? *used * 1000 : *used)) : std::nullopt;
}

}  // namespace

Result<Counters> readNode(const std::string& proc) {
  const std::string stat = EBB_TRY(readFile(proc + "/stat"));
  const std::string meminfo = EBB_TRY(readFile(proc + "/meminfo"));
  const auto times = wordsAfter(stat, "cpu");
  const auto total = numberAfter(meminfo, "MemTotal:");
  const auto available = numberAfter(meminfo, "MemAvailable:");
  const auto free = numberAfter(meminfo, "MemFree:");
  if (times.size() < 7 || !total || !available || !free)
    return fail(Fault::System, "{0}/stat or {0}/meminfo is not in the kernel's format", proc);
  int64_t ticks = 0;
  // These columns are user, nice, system, irq and softirq.
  for (const size_t column : {0U, 1U, 2U, 5U, 6U}) ticks += parseInteger<int64_t>(times[column]).value_or(0);
  return Counters{Duration(1s) / ::sysconf(_SC_CLK_TCK) * ticks, (*total - *available) * 1024,
                  (*available - *free) * 1024};
}

std::optional<Counters> readCgroups(const tracer::Hierarchy& hierarchy,
                                    const std::vector<std::string>& paths) {
  std::optional<Counters> sum;
  for (const std::string& path : paths) {
    const auto cpu = cpuOf(hierarchy, path);
    const auto stat = readFile(hierarchy.directory(path, "memory") + "/memory.stat");
    if (!cpu || !stat) continue;
    // On cgroup v1, only the total_ counters include child cgroups.
    const auto bytes = [&](const std::string& name) {
      return numberAfter(*stat, hierarchy.unified() ? name : "total_" + name).value_or(0);
    };
    const Counters before = sum.value_or(Counters());
    sum = {before.cpu + *cpu,
           before.memory + bytes("active_anon") + bytes("inactive_anon") + bytes("unevictable"),
           before.cache + bytes("active_file") + bytes("inactive_file")};
  }
  return sum;
}

std::map<std::string, std::vector<std::string>> topCgroups(std::vector<tracer::KnownCgroup> cgroups) {
  std::ranges::sort(cgroups, {}, &tracer::KnownCgroup::path);
  std::map<std::string, std::vector<std::string>> tops;
  for (const tracer::KnownCgroup& cgroup : cgroups) {
    if (cgroup.removedAt || cgroup.path.empty()) continue;
    std::vector<std::string>& paths = tops[cgroup.podUid];
    const auto holds = [&](const std::string& top) { return (cgroup.path + "/").starts_with(top + "/"); };
    if (std::ranges::none_of(paths, holds)) paths.push_back(cgroup.path);
  }
  return tops;
}

}  // namespace ebb::usage
