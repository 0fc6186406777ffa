#include "agent/loop.h"

#include <poll.h>

#include "base/process.h"

namespace ebb::agent {

// If a cgroup event arrived while a pod's cgroups were read, the pod stays due and the next step reads them
// again. This never happens twice in a row, or a pod that floods events would keep the loop busy.
std::vector<std::string> Loop::step() {
  observePosted();
  tracer_.traffic().readConntrack();
  if (auto reads = readOccupancy(clock_.now()); !reads.empty()) observe(std::move(reads));

  const BootTime now = clock_.now();
  const std::set<std::string> deferredBefore = std::exchange(deferred_, {});
  std::vector<std::string> ready = readGonePods(now);
  for (std::string& uid : tracker_.due(now)) {
    if (tracker_.wantsOccupancy(uid, now) && !deferredBefore.contains(uid)) {
      deferred_.insert(std::move(uid));
    } else {
      ready.push_back(std::move(uid));
    }
  }
  return ready;
}

void Loop::waitUntil(BootTime moment) const {
  if (!tracker_.gone().empty()) moment = std::min(moment, gonePodsDueAt_);
  if (polls_ || tracker_.batches()) moment = std::min(moment, diagnosis::tickAfter(clock_.now()));
  std::array<pollfd, 2> sources{{{tracer_.fd(), POLLIN, 0}, {inbox_.fd(), POLLIN, 0}}};
  const auto wait =
      std::chrono::ceil<std::chrono::milliseconds>(std::max(moment - clock_.now(), Duration::zero()));
  ::poll(sources.data(), sources.size(), static_cast<int>(wait.count()));
}

// A deletion cannot wait while containers run, because it starts the counting of their traffic.
void Loop::post(Observation observation) {
  const auto* view = std::get_if<PodSeen>(&observation);
  const bool canWait = view == nullptr || !view->pod.containersRun();
  inbox_.post(std::move(observation), canWait);
}

void Loop::observePosted() {
  polls_ = tracker_.batches();
  tracer_.programs().setReaderPolls(polls_);
  observe(inbox_.takeAll(polls_));
}

void Loop::observe(std::vector<Observation> observations) {
  for (KernelEvent& event : tracer_.poll()) observe_(std::move(event));
  for (Observation& observation : observations) {
    if (const auto* view = std::get_if<PodSeen>(&observation)) {
      tracer_.traffic().noteAddresses(view->pod);
      tracer_.probedPorts().watch(view->pod, diagnosis::isDeleting(*view) || view->pod.finished());
      if (diagnosis::isDeleting(*view) && view->pod.containersRun())
        tracer_.traffic().watch(view->pod, view->late ? BootTime() : view->at - diagnosis::kWatchLag);
    }
    observe_(std::move(observation));
  }
}

std::vector<Observation> Loop::readOccupancy(BootTime now) {
  std::vector<Observation> reads;
  for (const std::string& uid : tracker_.due(now)) {
    if (!tracker_.wantsOccupancy(uid, now)) continue;
    if (!tracer_.follows(uid)) reads.emplace_back(KernelEvent{now, uid, EventKind::Lost});
    tracker_.beginRead(uid);
    reads.emplace_back(tracer_.occupancy(uid));
  }
  return reads;
}

std::vector<std::string> Loop::readGonePods(BootTime now) {
  constexpr Duration kPeriod = 1s;
  if (now < gonePodsDueAt_ || tracker_.gone().empty()) return {};
  gonePodsDueAt_ = now + kPeriod;
  std::vector<std::string> uids = tracker_.gone().uids();
  std::erase_if(uids, [&](const std::string& uid) { return tracker_.open().contains(uid); });
  for (const std::string& uid : uids) observe_(tracer_.occupancy(uid));
  return uids;
}

void Loop::endLateClientWatches() {
  tracer_.traffic().endWatches();
  gonePodsDueAt_ = {};
}

void Loop::forgetFinished(BootTime now) {
  tracer_.forget([&](const tracer::KnownCgroup& cgroup) {
    return tracker_.needs(cgroup.podUid, cgroup.container, now - *cgroup.removedAt);
  });
  tracer_.traffic().forget(
      [&](const std::string& uid, BootTime since) { return tracker_.needsTraffic(uid, since, now); });
}

Result<Duration> Loop::inspect(const std::set<std::string>& podUids, bool withDaemons) {
  const Duration before = threadCpuTime();
  for (Inspection& inspection : EBB_TRY(inspector_.inspect(podUids, withDaemons)))
    post(std::move(inspection));
  return threadCpuTime() - before;
}

}  // namespace ebb::agent
