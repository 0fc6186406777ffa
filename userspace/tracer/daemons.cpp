#include "tracer/daemons.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "tracer/calls.h"

namespace ebb::tracer {
namespace {

constexpr size_t kMaxBlockedTids = 8;

struct DaemonName {
  std::string_view comm;
  Component component;
};

// MicroK8s and k3s run the kubelet inside a larger program.
constexpr auto kDaemonNames = std::to_array<DaemonName>({
    {"kubelet", Component::Kubelet},
    {"kubelite", Component::Kubelet},
    {"k3s-agent", Component::Kubelet},
    {"k3s-server", Component::Kubelet},
    {"containerd", Component::Runtime},
    {"crio", Component::Runtime},
    {"containerd-shim", Component::Shim},
    {"conmon", Component::Shim},
});

// Holds some fields of a `stat` file; see proc(5).
struct Stat {
  std::string comm;
  char state = 0;
  uint32_t parent = 0;
  BootTime startedAt;
};

std::optional<Stat> readStat(const std::string& directory) {
  constexpr size_t kStartTime = 19;
  const std::string text = readFile(directory + "/stat").value_or("");
  // The name can contain spaces and parentheses.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string::npos || open > close) return std::nullopt;
  const auto fields = split(std::string_view(text).substr(close + 1), " ");
  if (fields.size() <= kStartTime) return std::nullopt;
  const Duration tick = Duration(1s) / ::sysconf(_SC_CLK_TCK);
  return Stat{printable(text.substr(open + 1, close - open - 1)), fields[0].front(),
              parseInteger<uint32_t>(fields[1]).value_or(0),
              BootTime(tick * parseInteger<int64_t>(fields[kStartTime]).value_or(0))};
}

// A process in another PID namespace has a second PID.
// Unlike `ns/pid`, `status` is readable without privileges.
bool isOnNode(const std::string& proc, uint32_t pid) {
  const std::string status = readFile(fmt::format("{}/{}/status", proc, pid)).value_or("");
  return status.find(fmt::format("\nNSpid:\t{}\n", pid)) != std::string::npos;
}

void noteIfPlugin(const Process& process, std::string_view environment, NodeDaemons& node) {
  constexpr std::string_view kUidArgument = "K8S_POD_UID=";
  const auto words = split(environment, std::string_view(";\0", 2));
  const bool adds = std::ranges::count(words, "CNI_COMMAND=ADD") > 0;
  if (!adds && std::ranges::count(words, "CNI_COMMAND=DEL") == 0) return;
  for (const std::string_view word : words) {
    if (const size_t at = word.find(kUidArgument); at != std::string_view::npos)
      (adds ? node.networkSetups
            : node.networkTeardowns)[std::string(word.substr(at + kUidArgument.size()))] = process;
  }
}

}  // namespace

NodeProcesses listNodeProcesses(const std::string& proc) {
  NodeProcesses all;
  for (const std::string& name : subdirectories(proc)) {
    const auto pid = parseInteger<uint32_t>(name);
    auto stat = pid && isOnNode(proc, *pid) ? readStat(fmt::format("{}/{}", proc, name)) : std::nullopt;
    if (stat && stat->state != 'Z') all[*pid] = {std::move(stat->comm), stat->parent, stat->startedAt, true};
  }
  return all;
}

NodeDaemons DaemonScanner::scan(const NodeProcesses& processes) {
  const auto textOf = [&](uint32_t pid, const char* file) {
    return readFile(fmt::format("{}/{}/{}", proc_, pid, file)).value_or("");
  };
  const auto componentOf = [&](uint32_t pid) -> std::optional<Component> {
    const auto process = processes.find(pid);
    if (process == processes.end()) return std::nullopt;
    const auto* name = std::ranges::find(kDaemonNames, process->second.comm, &DaemonName::comm);
    return name != kDaemonNames.end() ? std::optional(name->component) : std::nullopt;
  };

  NodeDaemons node;
  std::map<Component, std::vector<Daemon>> candidates;
  auto commandLines = std::exchange(shimCommandLines_, {});
  for (const auto& [pid, process] : processes) {
    const auto component = componentOf(pid);
    if (!component) {
      if (componentOf(process.parent) == Component::Runtime)
        noteIfPlugin({pid, process.comm}, textOf(pid, "environ"), node);
      continue;
    }
    const Daemon daemon{
        .component = *component, .process = {pid, process.comm}, .startedAt = process.startedAt};
    // Between fork and exec, a child has the name of its parent.
    if (componentOf(process.parent) == component) continue;
    if (component == Component::Shim) {
      const std::pair key(pid, process.startedAt);
      shimCommandLines_.insert(commandLines.extract(key));
      std::string& line = shimCommandLines_[key];
      if (line.empty()) line = textOf(pid, "cmdline");
      node.shims.push_back({daemon, line, process.mayBeHeld});
    } else {
      candidates[*component].push_back(process.mayBeHeld ? withThreadStates(daemon) : daemon);
    }
  }
  for (const Component component : {Component::Runtime, Component::Kubelet})
    addShared(component, candidates[component], node);
  return node;
}

// A node can run a second containerd, for Docker. If their states differ, it is unknown which one matters.
void DaemonScanner::addShared(Component component, const std::vector<Daemon>& candidates, NodeDaemons& node) {
  if (candidates.empty()) {
    if (const auto seen = lastSeen_.find(component); seen != lastSeen_.end())
      node.shared.push_back({component, seen->second.process, DaemonState::Missing, seen->second.startedAt});
    return;
  }
  const Daemon& oldest = lastSeen_[component] = *std::ranges::min_element(candidates, {}, &Daemon::startedAt);
  if (std::ranges::all_of(candidates, [&](const Daemon& other) { return other.state == oldest.state; }))
    node.shared.push_back(oldest);
}

Daemon DaemonScanner::withThreadStates(Daemon daemon) const {
  const std::string tasks = fmt::format("{}/{}/task", proc_, daemon.process.pid);
  size_t threads = 0;
  bool signalled = false;
  for (const std::string& tid : subdirectories(tasks)) {
    const auto stat = readStat(fmt::format("{}/{}", tasks, tid));
    if (!stat) continue;
    ++threads;
    signalled |= stat->state == 'T';
    if (stat->state == 'D' || stat->state == 't')
      daemon.blockedTids.push_back(parseInteger<uint32_t>(tid).value_or(0));
  }
  // A debugger or the cgroup v1 freezer stops every thread. One blocked thread may only be waiting for a
  // disk.
  if (signalled || (threads > 1 && daemon.blockedTids.size() == threads)) daemon.state = DaemonState::Stopped;
  daemon.blockedTids.resize(std::min(daemon.blockedTids.size(), kMaxBlockedTids));
  for (const uint32_t tid : daemon.blockedTids) {
    const std::string call = readFile(fmt::format("{}/{}/syscall", tasks, tid)).value_or("");
    const int number = parseInteger<int>(call.substr(0, call.find(' '))).value_or(-1);
    const CallKind kind = classifyCall({.number = number}).kind;
    if (isOneOf(kind, {CallKind::Sync, CallKind::Unmount})) daemon.blockedIn = kind;
  }
  return daemon;
}

std::vector<Daemon> DaemonScanner::daemonsOfPod(const NodeDaemons& node,
                                                const std::vector<std::string>& containerIds) const {
  std::vector<Daemon> daemons = node.shared;
  for (const NodeDaemons::Shim& shim : node.shims) {
    const auto served = [&](const std::string& id) { return shim.commandLine.find(id) != std::string::npos; };
    if (std::ranges::any_of(containerIds, served))
      daemons.push_back(shim.mayBeHeld ? withThreadStates(shim.daemon) : shim.daemon);
  }
  return daemons;
}

}  // namespace ebb::tracer
