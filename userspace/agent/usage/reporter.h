// Writes this node's usage into its NodeMetric. It writes soon after it starts, then once in each report
// period, and at once when a pod's last process exits.
#pragma once

#include "agent/usage/other_writer.h"
#include "agent/usage/schedule.h"
#include "agent/usage/targets.h"
#include "kube/watches.h"
#include "kube/work_queue.h"

namespace ebb::usage {

// What the reporter needs from the agent. Any thread may read it.
struct UsageSource {
  kube::Client client;
  std::string nodeName;
  const tracer::Tracer& tracer;
  // Returns this node's pods, and those whose object is gone while their teardown is still open.
  std::function<colocation::Pods()> pods;
  // Returns whether no container of a terminating pod runs, and none can start.
  std::function<bool(const std::string& podUid)> stoppedForGood;
};

class UsageReporter : Immovable {
 public:
  explicit UsageReporter(UsageSource source) : source_(std::move(source)) {}

  Result<> start();
  // Makes the reporter read its pods again, as is needed after a pod's last process exits. It does not block.
  void wake() { queue_.add("usage"); }

 private:
  [[nodiscard]] const Clock& clock() const { return source_.client.clock(); }
  [[nodiscard]] bool hasProcesses(const Pod& pod) const {
    return source_.tracer.occupancy(pod.cgroupUid()).populated;
  }
  Result<kube::Requeue> step();
  Result<> collect();
  bool standsDown(const colocation::NodeMetric& metric);
  void report(ReportTrigger trigger);

  UsageSource source_;
  colocation::Pods pods_;
  SamplingPolicy policy_ = SamplingPolicy::of({});
  History history_;
  ReportSchedule schedule_;
  BootTime nextSampleAt_;
  std::string occasion_;
  std::string watchedVersion_;
  std::string latestVersion_;  // of the NodeMetric, from the watch or from the reply to a write
  OtherWriter otherWriter_;
  bool standingDown_ = false;

  kube::WorkQueue queue_{"report", clock(), [this](const auto& /*key*/) { return step(); }};
  kube::Store<kube::Object> nodes_{kube::parseObject};
  kube::Store<colocation::NodeMetric> metrics_{colocation::parseNodeMetric};
  kube::Store<colocation::NodeSlo> slos_{colocation::parseNodeSlo};
  kube::Watches watches_{source_.client};
  std::jthread worker_;
};

}  // namespace ebb::usage
