#include "tracer/inspector.h"

#include <algorithm>

#include "base/files.h"
#include "tracer/calls.h"
#include "tracer/mounts.h"
#include "tracer/translate.h"

namespace ebb::tracer {
namespace {

using Threads = std::vector<const SampledThread*>;

constexpr int kIdleRank = 4;

// If a pod has too many threads, those with the lowest rank are kept. Of the threads in a pool, the newest
// may have been started for the shutdown.
std::pair<int, uint64_t> rankOf(const SampledThread* thread) {
  const bool leads = thread->tid == thread->process.pid;
  if (leads && thread->role != EBB_DESCENDANT) return {0, 0};
  if (thread->state == EBB_UNINTERRUPTIBLE || thread->frames > 0) return {1, 0};
  if (leads) return {2, 0};
  const bool idle = thread->state == EBB_SLEEPING &&
                    isOneOf(classifyCall(thread->call).kind, {CallKind::Event, CallKind::Socket});
  return {idle ? kIdleRank : 3, UINT64_MAX - thread->created_ns};
}

// A server can have hundreds of idle threads, which would use memory and time and explain nothing.
Threads byImportance(const Threads& threads) {
  std::multimap<std::pair<int, uint64_t>, const SampledThread*> ranked;
  for (const SampledThread* thread : threads) ranked.emplace(rankOf(thread), thread);
  Threads kept;
  size_t idle = 0;
  for (const auto& [rank, thread] : ranked) {
    if (rank.first == kIdleRank && ++idle > kMaxIdleThreadsPerPod) break;
    kept.push_back(thread);
  }
  return kept;
}

bool isUnreaped(const ebb_thread& thread) {
  const bool parentOutside = thread.id.pod_uid[0] == '\0' || thread.role == EBB_ENTRY;
  return parentOutside && thread.state == EBB_ZOMBIE && thread.role != EBB_INIT &&
         thread.tid == thread.process.pid;
}

NodeProcesses nodeProcessesIn(const std::vector<SampledThread>& threads) {
  NodeProcesses all;
  for (const SampledThread& thread : threads) {
    if (thread.on_node == 0) continue;
    const NodeProcess process{textOf(thread.process.comm), thread.parent.pid, bootTime(thread.started_ns)};
    all.try_emplace(thread.process.pid, process).first->second.mayBeHeld |= thread.held != 0;
  }
  return all;
}

bool mayWaitForFile(const Thread& thread) {
  return isOneOf(thread.call.kind, {CallKind::File, CallKind::Sync}) || !thread.stack.empty();
}

template <class T>
void limit(std::vector<T>& items, size_t most, Inspection& inspection) {
  inspection.truncated |= items.size() > most;
  items.resize(std::min(items.size(), most));
}

void addThreads(Inspection& inspection, const Threads& sampled, const Threads& unreaped) {
  std::map<uint32_t, uint64_t> cpuByProcess;
  std::set<uint32_t> pidNamespaces;
  for (const SampledThread* thread : sampled) {
    cpuByProcess[thread->process.pid] += thread->cpu_ns;
    if (thread->role == EBB_INIT) pidNamespaces.insert(thread->pid_namespace);
  }
  for (const SampledThread* thread : unreaped) {
    if (pidNamespaces.contains(thread->pid_namespace)) inspection.unreaped.push_back(translate(*thread));
  }
  limit(inspection.unreaped, kMaxNamedPerPod, inspection);

  Threads own = byImportance(sampled);
  inspection.truncated |= own.size() < sampled.size();
  limit(own, kMaxThreadsPerPod, inspection);
  size_t files = 0;
  for (const SampledThread* raw : own) {
    Thread& thread = inspection.threads.emplace_back(translate(*raw, inspection.at));
    thread.stack = raw->stack;
    if (raw->descriptors) {
      thread.resources = translate(*raw->descriptors, inspection.at);
      thread.resources->cpuNs = static_cast<int64_t>(cpuByProcess[thread.process.pid]);
    }
    if (mayWaitForFile(thread) && ++files <= kMaxFilesPerPod)
      thread.call.file = fileInUse(thread, descriptorOf(raw->call), raw->lookup);
  }
}

// Handles all the pods in one pass, because the mount table and /proc are large on a full node.
void addMounts(std::vector<Inspection>& inspections, const NodeDaemons& node) {
  if (std::ranges::all_of(inspections, &Inspection::containersRun)) return;
  // The kubelet can have a mount namespace of its own. Otherwise PID 1 has the same mounts.
  const auto kubelet = std::ranges::find(node.shared, Component::Kubelet, &Daemon::component);
  const bool runs = kubelet != node.shared.end() && kubelet->state != DaemonState::Missing;
  const std::string text =
      readFile(fmt::format("/proc/{}/mountinfo", runs ? kubelet->process.pid : 1)).value_or("");
  for (Inspection& inspection : inspections) {
    if (inspection.containersRun()) continue;
    // If no daemon is visible, the agent is probably not in the node's PID namespace.
    inspection.mountsUnknown = text.empty() || node.shared.empty();
    inspection.mounts = mountsOfPod(text, inspection.podUid);
    limit(inspection.mounts, kMaxNamedPerPod, inspection);
  }
  findHolders(inspections);
}

}  // namespace

Result<std::vector<Inspection>> Inspector::inspect(const std::set<std::string>& podUids, bool withDaemons) {
  std::unique_lock lock(iterator_);
  const BootTime now = clock_.now();
  const auto sampled = EBB_TRY(tracer_.programs().threadsOf(podUids));
  lock.unlock();

  std::map<std::string_view, Threads> byPod;
  Threads unreaped;
  for (const SampledThread& thread : sampled) {
    byPod[thread.id.pod_uid].push_back(&thread);
    if (isUnreaped(thread)) unreaped.push_back(&thread);
  }

  const NodeDaemons node = withDaemons ? daemons_.scan(nodeProcessesIn(sampled)) : NodeDaemons();
  std::vector<Inspection> inspections;
  for (const std::string& podUid : podUids) {
    Inspection& inspection = inspections.emplace_back(Inspection{.at = now, .podUid = podUid});
    addThreads(inspection, byPod[podUid], unreaped);
    addCgroups(inspection);
    addDaemons(inspection, node);
  }
  if (withDaemons) addMounts(inspections, node);
  return inspections;
}

void Inspector::addCgroups(Inspection& inspection) {
  const Hierarchy& hierarchy = tracer_.hierarchy();
  std::vector<KnownCgroup> cgroups = tracer_.cgroupsOf(inspection.podUid);
  // If the kubelet removed the followed cgroup before the agent started, the one in v2 still shows the path.
  if (const auto v2 = cgroups.empty() ? hierarchy.hybridV2() : std::nullopt) {
    for (const Cgroup& left : v2->scan(Hierarchy::Depth::Pods).cgroups) {
      if (inspection.podUid == left.identity.pod_uid) cgroups.push_back({.path = left.path});
    }
  }
  for (const KnownCgroup& cgroup : cgroups) {
    if (!cgroup.container.empty() && hierarchy.frozen(cgroup.path))
      inspection.frozen.push_back(cgroup.container);
    if (auto cpu = inspection.containersRun() ? hierarchy.cpuLimit(cgroup.path) : std::nullopt) {
      cpu->container = cgroup.container;
      inspection.cpuLimits.push_back(std::move(*cpu));
    }
    if (!cgroup.container.empty() || inspection.containersRun()) continue;
    for (const uint32_t pid : hierarchy.processesAnywhere(cgroup.path))
      inspection.strangers.push_back(processNumbered(pid));
  }
  limit(inspection.strangers, kMaxNamedPerPod, inspection);
  limit(inspection.cpuLimits, kMaxNamedPerPod, inspection);
}

void Inspector::addDaemons(Inspection& inspection, const NodeDaemons& node) {
  std::vector<std::string> containerIds;
  for (KnownCgroup& cgroup : tracer_.cgroupsOf(inspection.podUid)) {
    if (!cgroup.container.empty()) containerIds.push_back(std::move(cgroup.container));
  }
  inspection.daemons = daemons_.daemonsOfPod(node, containerIds);
  limit(inspection.daemons, kMaxNamedPerPod, inspection);
  inspection.networkSetup = valueOf(node.networkSetups, inspection.podUid);
  inspection.networkTeardown = valueOf(node.networkTeardowns, inspection.podUid);
}

std::vector<std::string> Inspector::abilities() const {
  std::vector<std::string> all{"cgroups", "signals", "exits", "oom-kills", "cni-plugins"};
  // Without the node's PID namespace, PID 1 is this process and the iterator sees no other pod.
  if (::getpid() != 1) all.insert(all.end(), {"threads", "mounts", "daemons", "waits", "kernel-stacks"});

  if (tracer_.programs().tracesConnections()) all.insert(all.end(), {"connections", "refusals"});
  if (tracer_.programs().pinned()) all.emplace_back("while-down");
  return all;
}

Result<std::map<std::string, std::vector<Thread>>> Inspector::mainProcesses() {
  const std::scoped_lock lock(iterator_);
  auto entries = EBB_TRY(tracer_.programs().entryProcesses());
  // Probes and `kubectl exec` are entry processes too, but they start after the main process.
  std::ranges::sort(entries, {}, &ebb_thread::started_ns);
  std::map<std::string, std::vector<Thread>> mains;
  for (const ebb_thread& entry : entries) {
    Thread thread = translate(entry);
    auto& ofPod = mains[textOf(entry.id.pod_uid)];
    if (std::ranges::count(ofPod, thread.container, &Thread::container) == 0)
      ofPod.push_back(std::move(thread));
  }
  // The oldest process is usually the sandbox's, which outlives the containers.
  std::map<std::string, uint32_t> oldest;
  for (const auto& [uid, threads] : mains) oldest[uid] = threads.front().process.pid;
  tracer_.traffic().earlier().sample(oldest);
  return mains;
}

}  // namespace ebb::tracer
