#include "agent/agent.h"

#include <malloc.h>

#include <algorithm>

#include "agent/heartbeat.h"
#include "agent/inspection_queue.h"
#include "agent/loop.h"
#include "agent/recorder.h"
#include "agent/recovery.h"
#include "agent/restart_writer.h"
#include "agent/usage/reporter.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/process.h"

namespace ebb::agent {
namespace {

constexpr Duration kHousekeepingPeriod = 5s;
constexpr Duration kRescanPeriod = 5min;
// The pod garbage collector allows 2 s between SIGTERM and SIGKILL. An ordinary stop allows much more.
constexpr Duration kMaxFlush = 3s;

class Agent : Immovable {
 public:
  Agent(const Options& options, const kube::Client& client, const std::stop_token& stop,
        std::unique_ptr<Storage> storage, std::unique_ptr<tracer::Tracer> tracer,
        std::optional<Capture> capture)
      : client_(client),
        clock_(client.clock()),
        stop_(stop),
        storage_(std::move(storage)),
        tracer_(std::move(tracer)),
        outbox_(*storage_, client.until(stopSending_.get_token()), options.outboxRecords,
                options.record == "all"),
        restarts_(client.until(stopSending_.get_token())),
        recorder_(
            *storage_, outbox_, options.thresholds, std::move(capture),
            {.followsRestarts = options.tracing.restarts, .mapsArePinned = tracer_->programs().pinned()}),
        loop_(*tracer_, recorder_.tracker(), clock_, stop, std::bind_front(&Agent::observe, this)),
        node_(client.until(stop), options.nodeName, [this](PodSeen view) { loop_.post(std::move(view)); }),
        heartbeat_(client.until(stop), node_, *tracer_, loop_.inspector(),
                   [this](const std::string& uid) { return isDeparted(uid); }) {
    recorder_.addSink(restarts_);
  }

  // With `retryOutages` it keeps tracing until the API is back. Otherwise an outage is an error.
  Result<> start(bool report, bool retryOutages) {
    inspecting_ = inspections_.queue().startWorker();
    kube::Backoff backoff("tracing goes on, but records must wait", {.longest = 5s});
    while (true) {
      Result<> joined = joinCluster(report, retryOutages);
      if (joined || !retryOutages || !isOutage(joined.error())) return joined;
      runUntil(clock_.now() + backoff.afterFailure(joined.error(), clock_.now()));
      if (stop_.stop_requested()) return fail(Fault::Cancelled, "stopped");
    }
  }

  void run() {
    runUntil(BootTime::max());
    recorder_.tracker().endBatching();
    loop_.endLateClientWatches();
    restarts_.flush();
    step();
    if (node_.shuttingDown()) {
      for (const std::string& uid : othersInTeardown()) recorder_.tracker().forceRecord(uid);
    }
    const BootTime deadline = clock_.now() + kMaxFlush;
    for (step(); clock_.now() < deadline && hasPendingWork(); step()) loop_.waitUntil(clock_.now() + 20ms);
    stopSending_.request_stop();
    sender_ = {};
    restartSender_ = {};
    recorder_.journalOpenTeardowns();
    storage_->commit();
  }

  // Removes the pins and the state file, unless the next agent needs them. ebbtrace's own pods do not count,
  // because they are terminating at every uninstall, when no next agent comes.
  void leave() {
    const size_t teardowns = othersInTeardown().size();
    const size_t unsent =
        outbox_.size() - static_cast<size_t>(std::ranges::count_if(
                             ownPods_, [&](const std::string& uid) { return outbox_.holds(uid); }));
    if (teardowns > 0 || unsent > 0) {
      log::info("leaving programs and state for the next agent: {} open, {} unsent",
                counted(teardowns, "teardown"), counted(unsent, "record"));
    } else if (node_.mayHaveMissedDeletion(ownPods_)) {
      log::info("leaving programs and state for the next agent: the watch may have missed a deletion");
    } else {
      tracer_->programs().unpin();
      storage_->erase();
    }
  }

  [[nodiscard]] Result<> healthy() const {
    const Duration stalled = clock_.now() - steppedAt_.load();
    return stalled < 1min ? Result<>()
                          : fail(Fault::System, "the loop has not run for {}", formatDuration(stalled));
  }

 private:
  // It is safe to call this again after a failure.
  Result<> joinCluster(bool report, bool retryOutages) {
    // The main loop is blocked meanwhile, so the first request has a short time-out.
    const kube::Client client = (retryOutages ? client_.withTimeoutNoRetry(15s) : client_).until(stop_);
    auto open = EBB_TRY(listOpenRecords(client, node_.name()));
    EBB_TRY(node_.start());
    const auto observeViews = [this](std::vector<Observation> views) {
      loop_.observePosted();
      loop_.observe(std::move(views));
    };
    recover({node_, *tracer_, recorder_.tracker(), outbox_, observeViews}, std::move(open));
    if (node_.gone())
      log::warn("there is no Node {}; check --node-name, unless it has just been deleted", node_.name());
    if (report && !reporter_) {
      auto reporter = std::make_unique<usage::UsageReporter>(
          usage::UsageSource{client_, node_.name(), *tracer_, [this] { return podsWithProcesses(); },
                             [this](const std::string& uid) { return isStopped(uid); }});
      EBB_TRY(reporter->start());
      reporter_ = std::move(reporter);
    }
    EBB_TRY(heartbeat_.start());
    sender_ = outbox_.queue().startWorker();
    restartSender_ = restarts_.queue().startWorker();
    return {};
  }

  void runUntil(BootTime end) {
    while (!stop_.stop_requested() && clock_.now() < end) {
      step();
      loop_.waitUntil(std::min({recorder_.nextDue(), housekeepingAt_, end}));
    }
  }

  std::vector<std::string> othersInTeardown() {
    std::vector<std::string> uids;
    std::ranges::set_difference(recorder_.tracker().open(), ownPods_, std::back_inserter(uids));
    return uids;
  }

  // After the Node's deletion, or during its shutdown, other pods are being stopped together with the agent.
  bool hasPendingWork() {
    return outbox_.size() > 0 || restarts_.size() > 0 || (node_.gone() && !node_.pods().empty()) ||
           (node_.shuttingDown() && !othersInTeardown().empty());
  }

  void step() {
    const std::vector<std::string> ready = loop_.step();
    const diagnosis::Tracker& tracker = recorder_.tracker();
    const BootTime now = clock_.now();
    steppedAt_ = now;
    const size_t wereOpen = tracker.open().size();
    inspections_.add(recorder_.review(ready, now));
    if (reporter_) publishStopped();
    recorder_.commit(now);
    if (now >= housekeepingAt_) {
      doHousekeeping(now);
    } else if (tracker.open().size() < wereOpen || tracer_->mustForgetSoon()) {
      forgetFinished(now);
    }
    // The heap would otherwise keep the size that it had in the middle of a drain.
    if (wereOpen > 0 && tracker.open().empty()) ::malloc_trim(0);
  }

  void publishStopped() {
    std::set<std::string> stopped = recorder_.tracker().stoppedForGood();
    const std::scoped_lock lock(mutex_);
    if (!std::ranges::includes(stopped_, stopped)) reporter_->wake();
    stopped_ = std::move(stopped);
  }

  // Removes finished pods from the BPF map. Their records must be on disk first.
  void forgetFinished(BootTime now) {
    const diagnosis::Tracker& tracker = recorder_.tracker();
    loop_.forgetFinished(now);
    const std::scoped_lock lock(mutex_);
    std::erase_if(departed_, [&](const auto& entry) { return !tracker.open().contains(entry.first); });
  }

  void observe(Observation observation) {
    if (const auto* event = std::get_if<KernelEvent>(&observation);
        event != nullptr && event->kind == EventKind::Signal &&
        event->pid() == static_cast<uint32_t>(::getpid()))
      ownPods_.insert(event->podUid);
    if (const auto* view = std::get_if<PodSeen>(&observation)) notice(*view);
    if (const auto* read = std::get_if<Occupancy>(&observation);
        read != nullptr && !read->populated && reporter_)
      reporter_->wake();
    recorder_.observe(std::move(observation));
  }

  void notice(const PodSeen& view) {
    if (view.pod.meta.labels["app.kubernetes.io/name"] == "ebbtrace") ownPods_.insert(view.podUid);
    // A container that was restarted waits for the next heartbeat, or a crash loop would cause a sample every
    // 2 s.
    const bool restarted = std::ranges::any_of(
        view.pod.containers, [](const Container& each) { return each.lastRun.has_value(); });
    if (view.pod.phase == PodPhase::Running && !view.pod.meta.deleting() && !view.gone && !restarted)
      heartbeat_.sampleSoon();
    const std::scoped_lock lock(mutex_);
    if (view.gone) departed_[view.podUid] = std::make_shared<const Pod>(view.pod);
  }

  void doHousekeeping(BootTime now) {
    housekeepingAt_ = now + kHousekeepingPeriod;
    recorder_.metrics().note(tracer_->losses());
    dropUnknownPods(now);
    recorder_.repairStorage();
    forgetFinished(now);
    if (now < rescanAt_) return;
    rescanAt_ = now + kRescanPeriod;
    tracer_->rescanSoon();
  }

  void dropUnknownPods(BootTime now) {
    // A list can come from a stale cache, and the watch needs a moment to catch up.
    const BootTime listedAt = node_.listedAt();
    const size_t dropped =
        recorder_.tracker().expire(now, now - listedAt >= diagnosis::kWatchLag ? listedAt : BootTime());
    if (dropped == 0) return;
    countDropped("unknown_pod", dropped);
    log::warn("no record of {}: the API never showed the Pod to this agent", counted(dropped, "teardown"));
  }

  [[nodiscard]] bool isDeparted(const std::string& podUid) const {
    const std::scoped_lock lock(mutex_);
    return departed_.contains(podUid);
  }

  [[nodiscard]] bool isStopped(const std::string& podUid) const {
    const std::scoped_lock lock(mutex_);
    return stopped_.contains(podUid);
  }

  [[nodiscard]] std::vector<std::shared_ptr<const Pod>> podsWithProcesses() const {
    auto pods = node_.pods();
    const std::scoped_lock lock(mutex_);
    for (const auto& [uid, pod] : departed_) pods.push_back(pod);
    return pods;
  }

  kube::Client client_;
  const Clock& clock_;
  std::stop_token stop_;
  std::stop_source stopSending_;  // later than stop_, so that the outbox can be flushed
  std::unique_ptr<Storage> storage_;
  std::unique_ptr<tracer::Tracer> tracer_;
  Outbox outbox_;
  RestartWriter restarts_;
  Recorder recorder_;
  Loop loop_;
  std::set<std::string> ownPods_;
  BootTime housekeepingAt_;
  BootTime rescanAt_ = clock_.now() + kRescanPeriod;
  std::atomic<BootTime> steppedAt_ = clock_.now();

  mutable std::mutex mutex_;
  std::set<std::string> stopped_;  // Tracker::stoppedForGood, for the reporter's thread
  std::map<std::string, std::shared_ptr<const Pod>> departed_;  // gone from the API, and still terminating

  // These members own threads, so they come last and are destroyed first.
  InspectionQueue inspections_{clock_, std::bind_front(&Loop::inspect, &loop_)};
  NodeView node_;
  Heartbeat heartbeat_;
  std::unique_ptr<usage::UsageReporter> reporter_;
  std::jthread sender_;
  std::jthread restartSender_;
  std::jthread inspecting_;
};

}  // namespace

Result<> runAgent(const Options& options, const std::stop_token& stop) {
  const auto client = kube::Client::connect(EBB_TRY(kube::loadConfig(options.sources)), "ebb-agent");
  const bool inherits = holdsStorage(options.stateDirectory);
  // This check comes before anything is pinned, so that an agent that cannot work leaves nothing behind.
  if (!inherits) {
    EBB_TRY(client.until(stop).call({.path = kube::kPodTeardowns.resource.path("") + "?limit=1"},
                                    kube::kPodTeardowns.resource));
  }

  auto tracer = EBB_TRY(tracer::Tracer::start(options.tracing, client.clock()));
  const std::string bootId(trimmed(EBB_TRY(readFile("/proc/sys/kernel/random/boot_id"))));
  auto storage = EBB_TRY(Storage::open(options.stateDirectory, bootId));
  std::optional<Capture> capture;
  if (!options.capture.empty()) capture = EBB_TRY(Capture::create(options.capture, options.thresholds));

  Agent agent(options, client, stop, std::move(storage), std::move(tracer), std::move(capture));
  std::atomic<bool> synced = false;
  const metrics::Probes probes{
      .healthy = [&] { return agent.healthy(); },
      .ready =
          [&] {
            return synced ? agent.healthy() : fail(Fault::Unavailable, "still listing the node's pods");
          }};
  const auto server =
      options.listen.empty() ? Result<std::unique_ptr<Immovable>>() : metrics::serve(options.listen, probes);
  Result<> started =
      server ? agent.start(std::ranges::count(options.enabled, "report") > 0, inherits) : server.error();
  if (started) {
    synced = true;
    releaseUnusedMemory();
    log::info("ready");
    agent.run();
  }
  // If the API never answered, the agent cannot know whether the previous agent's state is still needed.
  if (started || !inherits) agent.leave();
  return started;
}

}  // namespace ebb::agent
