// Remembers the name and the node of each Pod by its UID. An agent can write any record that names its own
// node, so a record counts only if it agrees with these.
#pragma once

#include <deque>
#include <unordered_map>

#include "ebb/api/restart.h"
#include "kube/store.h"

namespace ebb::controller {

class PodIdentities : Immovable {
 public:
  explicit PodIdentities(kube::Store<Pod>& pods);

  // Returns whether the record has the name of a known Pod, but describes another or names another node.
  [[nodiscard]] bool contradict(const PodTeardown& record) const {
    return contradict(record.meta.name, record.spec);
  }
  [[nodiscard]] bool accept(const PodTeardown& record) const {
    return record.isNamedAfterItsPod() && !contradict(record);
  }
  [[nodiscard]] bool accept(const ContainerRestart& record) const {
    return record.isNamedAfterItsPod() && !contradict(record.spec.pod.uid, record.spec);
  }

 private:
  [[nodiscard]] bool contradict(const std::string& uid, const PodTeardown::Spec& spec) const;

  mutable std::mutex mutex_;
  std::unordered_map<size_t, size_t> identities_;  // hashes, because a cluster has many pods
  std::deque<size_t> removed_;                     // the oldest first
};

}  // namespace ebb::controller
