// Writes the node's NodeTracer, which shows that the agent is alive and what it currently sees on the node.
#pragma once

#include "agent/node_view.h"
#include "ebb/api/records.h"
#include "kube/work_queue.h"
#include "tracer/inspector.h"

namespace ebb::agent {

// Returns the pod's containers whose main processes would ignore SIGTERM.
std::vector<DeafContainer> deafContainers(const Pod& pod, const std::vector<Thread>& mains);

// Returns whether a census that found `mains` at `censusAt` must be repeated for this pod.
bool needsCensus(const Pod& pod, const std::vector<Thread>& mains, BootTime censusAt);

class Heartbeat : Immovable {
 public:
  // `inTeardown` says whether a pod whose object is gone still has an open teardown.
  Heartbeat(kube::Client client, const NodeView& node, tracer::Tracer& tracer, tracer::Inspector& inspector,
            std::function<bool(const std::string& podUid)> inTeardown);

  // Writes the first heartbeat, and then continues in the background.
  Result<> start();

  // Call this when a container starts. It is sampled after it has had time to install its signal handlers.
  void sampleSoon();

 private:
  Result<kube::Requeue> beat();
  NodeTracer::Status collectStatus();
  Result<> updateCensus();
  void addProcesses(NodeTracer::Status& status);
  void addCgroups(NodeTracer::Status& status);

  kube::Client client_;
  const NodeView& node_;
  tracer::Tracer& tracer_;
  tracer::Inspector& inspector_;
  std::function<bool(const std::string&)> inTeardown_;
  std::map<std::string, std::vector<Thread>> mains_;  // by pod UID
  BootTime censusAt_;
  std::map<std::string, BootTime> unclaimedSince_;
  std::set<std::string> written_;  // the findings in the last heartbeat
  size_t deafWritten_ = 0;
  std::optional<BootTime> writtenAt_;
  std::string resourceVersion_;
  kube::WorkQueue queue_{"heartbeat",
                         client_.clock(),
                         [this](const auto& /*key*/) { return beat(); },
                         {500ms, kHeartbeatPeriod / 4}};
  std::jthread worker_;
};

}  // namespace ebb::agent
