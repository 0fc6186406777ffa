#include "agent/heartbeat.h"

#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <nlohmann/json.hpp>

#include "base/version.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/pod/milestones.h"
#include "diagnosis/pod/wrappers.h"
#include "kube/records.h"

namespace ebb::agent {
namespace {

constexpr const char* kKey = "heartbeat";
constexpr Duration kSettling = 2s;
// The kubelet removes unused cgroups every two seconds, and the kernel frees one within 100 ms.
constexpr Duration kStrayAfter = 10s;
// A program installs its signal handlers within this time, and then seldom changes them.
constexpr Duration kCensusPeriod = 5min;
constexpr size_t kMaxListed = 512;

// A static pod's UID is a hash, and its mirror Pod may be missing.
bool isStaticUid(std::string_view uid) { return uid.find('-') == std::string_view::npos; }

template <class T>
void limit(std::vector<T>& items) {
  items.resize(std::min(items.size(), kMaxListed));
}

bool isSampled(const Pod& pod, const std::vector<Thread>& mains, BootTime censusAt) {
  return std::ranges::all_of(pod.containers, [&](const Container& container) {
    const auto main = std::ranges::find(mains, container.id, &Thread::container);
    return !container.running || (main != mains.end() && main->startedAt <= censusAt - kSettling / 2);
  });
}

std::set<std::string> findingsIn(const NodeTracer& record) {
  std::set<std::string> findings(record.status.sampledPods.begin(), record.status.sampledPods.end());
  findings.insert(record.spec.node.uid);
  for (const DeafContainer& deaf : record.status.deaf)
    findings.insert(fmt::format("{}/{}:{}", deaf.pod.uid, deaf.container, nameOf(deaf.code)));
  for (const StrayCgroup& orphan : record.status.orphanCgroups) findings.insert(orphan.path);
  return findings;
}

}  // namespace

std::vector<DeafContainer> deafContainers(const Pod& pod, const std::vector<Thread>& mains) {
  std::vector<DeafContainer> deaf;
  for (const Thread& main : mains) {
    const Container* spec = pod.container(main.container);
    const Signal signal = diagnosis::forecastStop(main, spec);
    if (spec == nullptr || main.container.empty() || signal.fate != Fate::Ignored) continue;
    DeafContainer& entry = deaf.emplace_back(DeafContainer{
        PodRef::of(pod), spec->name, main.process.comm,
        signal.child && diagnosis::runsAnotherProgram(main.process, *signal.child) ? Code::SignalNotForwarded
                                                                                   : Code::SignalIgnored});
    for (const uint32_t other : std::array<uint32_t, 4>{SIGINT, SIGQUIT, SIGUSR1, SIGWINCH}) {
      if (hasSignal(main.caught | main.blocked, other)) entry.handles.push_back(diagnosis::signalName(other));
    }
  }
  return deaf;
}

bool needsCensus(const Pod& pod, const std::vector<Thread>& mains, BootTime censusAt) {
  const auto isYoung = [&](const Thread& main) { return censusAt - main.startedAt < kCensusPeriod; };
  return !isSampled(pod, mains, censusAt) ||
         (std::ranges::any_of(mains, isYoung) && !deafContainers(pod, mains).empty());
}

Heartbeat::Heartbeat(kube::Client client, const NodeView& node, tracer::Tracer& tracer,
                     tracer::Inspector& inspector, std::function<bool(const std::string&)> inTeardown)
    : client_(std::move(client)),
      node_(node),
      tracer_(tracer),
      inspector_(inspector),
      inTeardown_(std::move(inTeardown)) {}

Result<> Heartbeat::start() {
  queue_.add(kKey, EBB_TRY(beat()).after.value_or(0s));
  worker_ = queue_.startWorker();
  return {};
}

void Heartbeat::sampleSoon() { queue_.add(kKey, kSettling); }

Result<kube::Requeue> Heartbeat::beat() {
  const BootTime now = client_.clock().now();
  const bool due = !writtenAt_ || now >= *writtenAt_ + kHeartbeatPeriod;

  NodeTracer record{.spec = {{node_.name(), node_.uid()}}, .status = collectStatus()};

  // A pod that was deleted does not cause a write before the period ends.
  std::set<std::string> findings = findingsIn(record);
  if (!due && std::ranges::includes(written_, findings) && record.status.deaf.size() == deafWritten_)
    return kube::Requeue{*writtenAt_ + kHeartbeatPeriod - now};

  record.status.heartbeatAt = client_.clock().wall();
  resourceVersion_ = EBB_TRY(kube::overwrite(client_, {kube::kNodeTracers.resource, node_.name()},
                                             json::dump(kube::toObject(record)),
                                             {.exists = true, .version = resourceVersion_}));
  written_ = std::move(findings);
  deafWritten_ = record.status.deaf.size();
  writtenAt_ = now;
  return kube::Requeue{kHeartbeatPeriod};
}

NodeTracer::Status Heartbeat::collectStatus() {
  utsname system{};
  ::uname(&system);
  // A skipped run is nearly always for a task outside any pod, so it is no reason for `ebb doctor` to warn.
  const auto losses = tracer_.losses();
  NodeTracer::Status status{.version = kVersion,
                            .kernel = system.release,
                            .hierarchy = tracer_.hierarchy().description(),
                            .sees = inspector_.abilities(),
                            .lostEvents = losses.total() - losses.skippedRuns};
  addProcesses(status);
  addCgroups(status);
  return status;
}

// A census visits every thread of the node.
Result<> Heartbeat::updateCensus() {
  const BootTime now = client_.clock().now();
  const auto hasChanged = [&](const auto& pod) {
    return needsCensus(*pod, mains_[pod->cgroupUid()], censusAt_);
  };
  if (writtenAt_ && now - censusAt_ < kCensusPeriod && std::ranges::none_of(node_.pods(), hasChanged)) {
    tracer_.traffic().earlier().sampleAgain();
    return {};
  }
  mains_ = EBB_TRY(inspector_.mainProcesses());
  censusAt_ = now;
  return {};
}

void Heartbeat::addProcesses(NodeTracer::Status& status) {
  if (const Result<> updated = updateCensus(); !updated) {
    log::warn("{}", updated.error().message);
    return;
  }
  for (const auto& pod : node_.pods()) {
    if (pod->phase != PodPhase::Running) continue;
    const std::vector<Thread>& mains = mains_[pod->cgroupUid()];
    for (const Thread& main : mains) {
      const Container* container = pod->container(main.container);
      if (container != nullptr && !container->lastRun && main.startedAt > censusAt_ - kSettling / 2)
        sampleSoon();
    }
    if (!isSampled(*pod, mains, censusAt_)) continue;
    status.sampledPods.push_back(pod->meta.uid);
    std::ranges::move(deafContainers(*pod, mains), std::back_inserter(status.deaf));
  }
  limit(status.deaf);
}

void Heartbeat::addCgroups(NodeTracer::Status& status) {
  const Clock& clock = client_.clock();
  const auto wallOf = [&](BootTime moment) { return after(clock.wall(), moment - clock.now()); };
  std::set<std::string> claimed;
  for (const auto& pod : node_.pods()) claimed.insert(pod->cgroupUid());

  std::map<std::string, BootTime> unclaimed;
  for (const auto& hierarchy : {std::optional(tracer_.hierarchy()), tracer_.hierarchy().hybridV2()}) {
    if (!hierarchy) continue;
    for (const tracer::Cgroup& cgroup : hierarchy->scan(tracer::Hierarchy::Depth::PodNames).cgroups) {
      const std::string uid = cgroup.identity.pod_uid;
      if (claimed.contains(uid) || isStaticUid(uid) || unclaimed.contains(uid) || inTeardown_(uid)) continue;
      const BootTime since = unclaimed[uid] = unclaimedSince_.try_emplace(uid, clock.now()).first->second;
      if (clock.now() - since < kStrayAfter) {
        queue_.add(kKey, kStrayAfter);
      } else {
        status.orphanCgroups.push_back(
            {uid, printable(cgroup.path), wallOf(since), hierarchy->populated(cgroup.path)});
      }
    }
  }
  unclaimedSince_ = std::move(unclaimed);

  for (const tracer::KnownCgroup& cgroup : tracer_.cgroups()) {
    if (!cgroup.removedAt || cgroup.released || clock.now() - *cgroup.removedAt < kStrayAfter) continue;
    status.heldCgroups.push_back({cgroup.podUid, printable(cgroup.path), wallOf(*cgroup.removedAt)});
  }
  limit(status.orphanCgroups);
  limit(status.heldCgroups);
}

}  // namespace ebb::agent
