// Watches the objects that the agent needs from the API: its own Node and that node's pods.
#pragma once

#include "ebb/api/observations.h"
#include "kube/core.h"
#include "kube/watches.h"

namespace ebb::agent {

// Returns whether the error means only that the API server is unavailable now.
inline bool isOutage(const Error& error) {
  return error.fault == Fault::Unavailable || error.fault == Fault::Throttled;
}

class NodeView : Immovable {
 public:
  // `seen` is called on a watch thread for each version of each pod. It is also called for every pod when the
  // Node is deleted, is created again or begins to shut down.
  NodeView(const kube::Client& client, std::string nodeName, std::function<void(PodSeen)> seen);

  Result<> start() { return watches_.start(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  // Returns the Node's UID, or its last UID if it was deleted.
  [[nodiscard]] std::string uid() const;
  void assumeUid(const std::string& uid);
  [[nodiscard]] bool gone() const { return !node_.get(name_); }
  // Returns whether the kubelet is stopping every pod because the machine is shutting down.
  [[nodiscard]] bool shuttingDown() const;
  // Returns when the pods were last listed.
  [[nodiscard]] BootTime listedAt() const { return listedAt_; }

  // Lists the pods. Returns true if the API server is unavailable, or has a deletion that the watch has not
  // delivered yet.
  [[nodiscard]] bool mayHaveMissedDeletion(const std::set<std::string>& exceptPodUids) const;

  [[nodiscard]] std::vector<std::shared_ptr<const Pod>> pods() const { return pods_.all(); }

  // Returns an observation with the current time and the Node's current state.
  [[nodiscard]] PodSeen observationOf(Pod pod, bool isGone, bool late) const;

 private:
  struct OwnNode {
    Meta meta;
    bool shuttingDown = false;
    std::string drainer;
  };

  static OwnNode parseOwnNode(json::View node);
  [[nodiscard]] kube::Query ownPods() const;

  kube::Client client_;
  const Clock& clock_;
  std::string name_;
  std::atomic<BootTime> listedAt_;
  mutable std::mutex mutex_;
  std::string uid_;
  std::string drainer_;     // of the last Node, which may be gone
  std::mutex notifyMutex_;  // ensures that a pod's removal is its last notification
  kube::Store<OwnNode> node_{parseOwnNode};
  kube::Store<Pod> pods_{kube::parsePod};
  kube::Watches watches_;
};

}  // namespace ebb::agent
