#include "agent/why.h"

#include <nlohmann/json.hpp>

#include "agent/kubelet_identity.h"
#include "agent/loop.h"
#include "agent/node_view.h"
#include "base/output.h"
#include "kube/records.h"
#include "printers/render.h"

namespace ebb::agent {
namespace {

// A wait is named only if several inspections agree on it.
constexpr Duration kSampleFor = 2500ms;
constexpr Duration kSamplePeriod = 500ms;
// The connections of a pod are counted only if its network was found before it stops.
constexpr Duration kNetworkScanPeriod = 2s;

class Diagnoser : Immovable {
 public:
  Diagnoser(const Options& options, const kube::Client& client, const std::stop_token& stop,
            std::unique_ptr<tracer::Tracer> tracer)
      : thresholds_(options.thresholds),
        clock_(client.clock()),
        tracer_(std::move(tracer)),
        loop_(*tracer_, tracker_, clock_, stop,
              [this](Observation seen) { tracker_.observe(std::move(seen)); }),
        node_(client, options.nodeName, [this](PodSeen view) { loop_.post(std::move(view)); }) {}

  Result<> start() {
    if (std::ranges::count(loop_.inspector().abilities(), "threads") == 0)
      return fail(Fault::Invalid,
                  "the node's processes are not visible; run this on the node, or in a pod with hostPID");
    EBB_TRY(node_.start());
    const auto pods = node_.pods();
    if (node_.gone() && pods.empty())
      return fail(Fault::NotFound, "there is no Node {}; check --node-name", node_.name());
    loop_.observePosted();
    // On another machine every pod would seem to have no process, and a forced delete would seem safe.
    const auto runs = [](const auto& pod) { return pod->containersRun(); };
    const auto isHere = [&](const auto& pod) { return tracer_->occupancy(pod->cgroupUid()).exists; };
    if (std::ranges::any_of(pods, runs) && std::ranges::none_of(pods, isHere)) {
      return fail(Fault::Invalid,
                  "no pod of {} has a cgroup on this machine; run this on that node, and check --cgroup-root",
                  node_.name());
    }
    return {};
  }

  // Samples the pods that are terminating now, and returns their records, oldest first.
  Result<std::vector<PodTeardown>> diagnosePresent(const std::stop_token& stop) {
    std::vector<PodTeardown> records;
    const BootTime end = clock_.now() + kSampleFor;
    for (BootTime sampleAt; !tracker_.open().empty() && clock_.now() < end && !stop.stop_requested();) {
      if (clock_.now() >= sampleAt) {
        sampleAt = clock_.now() + kSamplePeriod;
        EBB_TRY(loop_.inspect(tracker_.open()));
      }
      for (PodTeardown& record : EBB_TRY(step(std::min(sampleAt, end)))) {
        if (!record.status.complete()) continue;
        std::erase_if(records,
                      [&](const PodTeardown& earlier) { return earlier.spec.pod == record.spec.pod; });
        records.push_back(std::move(record));
      }
    }
    for (const std::string& uid : tracker_.open()) {
      auto diagnosis = diagnosis::diagnose(*tracker_.timeline(uid), clock_.now(), thresholds_);
      if (diagnosis && !diagnosis->routine) records.push_back(std::move(diagnosis->record));
    }
    std::ranges::sort(records, {}, [](const PodTeardown& record) { return record.status.startedAt; });
    return records;
  }

  // Returns the UIDs of pods that have processes but no Pod object, as after a forced delete.
  [[nodiscard]] std::vector<std::string> podsWithoutObject() const {
    std::vector<std::string> uids = tracker_.known();
    std::erase_if(uids, [&](const std::string& uid) {
      return !tracker_.timeline(uid)->views.empty() || !tracer_->occupancy(uid).populated;
    });
    return uids;
  }

  // Waits until something is due, and returns the records that an installed agent would write then.
  Result<std::vector<PodTeardown>> step(BootTime latest = BootTime::max()) {
    loop_.waitUntil(std::min({tracker_.nextDue().value_or(latest), scanAt_, latest}));
    if (clock_.now() >= scanAt_) EBB_TRY(scan());
    std::vector<PodTeardown> records;
    std::set<std::string> overdue;
    const std::vector<std::string> ready = loop_.step();
    const BootTime now = clock_.now();
    for (const std::string& uid : ready) {
      diagnosis::Review review = tracker_.review(uid, now);
      if (review.inspect) overdue.insert(uid);
      if (review.record) records.push_back(std::move(*review.record));
    }
    if (!overdue.empty()) EBB_TRY(loop_.inspect(overdue));
    return records;
  }

 private:
  Result<> scan() {
    scanAt_ = clock_.now() + kNetworkScanPeriod;
    tracker_.expire(clock_.now());
    loop_.forgetFinished(clock_.now());
    EBB_TRY(loop_.inspector().mainProcesses());
    return {};
  }

  diagnosis::Thresholds thresholds_;
  const Clock& clock_;
  std::unique_ptr<tracer::Tracer> tracer_;
  diagnosis::Tracker tracker_{thresholds_, /*followsRestarts=*/false};
  BootTime scanAt_;
  Loop loop_;
  NodeView node_;
};

// As JSON, the records are one array, or with --watch one object on each line.
Result<> print(const std::vector<PodTeardown>& records, const WhyOptions& why) {
  printers::Page page = printers::Page::forStandardOutput();
  Json all = Json::array();
  std::string lines;
  for (const PodTeardown& record : records) {
    render(printers::PodReport{record}, page);
    page.line();
    all.push_back(kube::toObject(record));
    lines += json::dump(all.back()) + "\n";
  }
  if (why.format == "text") return writeOutput(page.text());
  return writeOutput(why.watch ? lines : json::dump(all, 2) + "\n");
}

}  // namespace

Result<> runWhy(Options options, const WhyOptions& why, const std::stop_token& stop) {
  if (why.asKubelet) {
    const std::string kubeconfig = EBB_TRY(enterKubeletRoot());
    options.sources = {.kubeconfig = kubeconfig};
  }
  const auto client =
      kube::Client::connect(EBB_TRY(kube::loadConfig(options.sources)), "ebb-agent").until(stop);
  // The watches would retry, so an unreachable server must fail here.
  EBB_TRY(orGone(client.withTimeoutNoRetry(10s).get({kube::kNodes.resource, options.nodeName})));
  options.tracing.pinRoot.clear();
  options.tracing.restarts = false;
  Diagnoser diagnoser(options, client, stop, EBB_TRY(tracer::Tracer::start(options.tracing, client.clock())));
  EBB_TRY(diagnoser.start());

  const std::vector<PodTeardown> present = EBB_TRY(diagnoser.diagnosePresent(stop));
  EBB_TRY(print(present, why));
  if (present.empty() && why.format == "text")
    EBB_TRY(writeOutput(fmt::format("No pod is terminating on {}.\n", printable(options.nodeName))));
  if (const auto uids = diagnoser.podsWithoutObject(); !uids.empty())
    writeError(fmt::format("These pods have processes but no Pod object, as after a forced delete: {}.\n",
                           printable(join(uids, ", "))));
  if (!why.watch) return {};
  EBB_TRY(print(EBB_TRY(diagnoser.step(BootTime())), why));
  writeError("ready: following new deletions; Ctrl-C stops\n");
  while (!stop.stop_requested()) EBB_TRY(print(EBB_TRY(diagnoser.step()), why));
  return {};
}

}  // namespace ebb::agent
