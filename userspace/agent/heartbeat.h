// Keeps the node's NodeTracer: proof that the agent lives, and what it sees on the node now.
#pragma once

#include "agent/node_view.h"
#include "ebb/api/records.h"
#include "kube/work_queue.h"
#include "tracer/inspector.h"

namespace ebb::agent {

// The containers of a pod that would not act on SIGTERM, given their main processes.
std::vector<DeafContainer> deafContainers(const Pod& pod, const std::vector<Thread>& mains);

class Heartbeat : Immovable {
 public:
  // `inTeardown` says whether a pod's cgroup is accounted for though its object has gone.
  Heartbeat(kube::Client client, const NodeView& node, tracer::Tracer& tracer, tracer::Inspector& inspector,
            std::function<bool(const std::string& podUid)> inTeardown);

  // Writes the first beat, and then goes on in the background.
  Result<> start();

  // A container has started: look at it once it has had time to install its handlers.
  void sampleSoon();

 private:
  void keepBeating();
  Result<> beat();
  NodeTracer::Status collectStatus();
  void addProcesses(NodeTracer::Status& status);
  void addCgroups(NodeTracer::Status& status);

  kube::Client client_;
  const NodeView& node_;
  tracer::Tracer& tracer_;
  tracer::Inspector& inspector_;
  std::function<bool(const std::string&)> inTeardown_;
  std::map<std::string, BootTime> unclaimedSince_;
  std::set<std::string> written_;  // the findings in the last beat
  size_t deafWritten_ = 0;
  std::optional<BootTime> writtenAt_;
  std::string resourceVersion_;
  bool failing_ = false;
  kube::Backoff backoff_{1s, kHeartbeatPeriod / 2};
  kube::WorkQueue queue_;
  std::jthread worker_;
};

}  // namespace ebb::agent
