// The agent's share of the API: its own Node, and that node's pods.
#pragma once

#include "ebb/api/observations.h"
#include "kube/core.h"
#include "kube/watches.h"

namespace ebb::agent {

// Whether a failure says only that the API cannot be reached now.
inline bool isOutage(const Error& error) {
  return error.fault == Fault::Unavailable || error.fault == Fault::Throttled;
}

class NodeView : Immovable {
 public:
  // `seen` is called on a watch's thread, for each version of each pod, and for every pod when the
  // Node goes, returns or begins to shut down.
  NodeView(const kube::Client& client, std::string nodeName, std::function<void(PodSeen)> seen);

  Result<> start() { return watches_.start(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  // The Node's last one, if it has been deleted.
  [[nodiscard]] std::string uid() const;
  void assumeUid(const std::string& uid);
  [[nodiscard]] bool gone() const { return !node_.get(name_); }
  // The kubelet is stopping every pod, because the machine is about to go down.
  [[nodiscard]] bool shuttingDown() const;
  // When the pods were last listed.
  [[nodiscard]] BootTime listedAt() const { return listedAt_; }

  // Asks the API: whether it is out of reach, or has a deletion that the watch has not brought yet.
  [[nodiscard]] bool mayHaveMissedDeletion(const std::set<std::string>& exceptPodUids) const;

  [[nodiscard]] std::vector<std::shared_ptr<const Pod>> pods() const { return pods_.all(); }

  // Stamped with the present time and the Node's present state.
  [[nodiscard]] PodSeen observationOf(Pod pod, bool isGone, bool late) const;

 private:
  struct OwnNode {
    Meta meta;
    bool shuttingDown = false;
  };

  static OwnNode parseOwnNode(json::View node);
  [[nodiscard]] kube::Query ownPods() const;

  kube::Client client_;
  const Clock& clock_;
  std::string name_;
  std::atomic<BootTime> listedAt_;
  mutable std::mutex mutex_;
  std::string uid_;
  std::mutex notifyMutex_;  // so that no view of a pod follows the one in which it is gone
  kube::Store<OwnNode> node_{parseOwnNode};
  kube::Store<Pod> pods_{kube::parsePod};
  kube::Watches watches_;
};

}  // namespace ebb::agent
