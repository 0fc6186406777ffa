// Groups the pods, the records and the deletions that this process saw by their WorkloadHistory. A standby
// does so too, so a failover loses no deletion. The keys are those of the histories.
#pragma once

#include "controller/runtime/cluster.h"
#include "diagnosis/workload/history.h"

namespace ebb::controller {

struct IndexedWorkload {
  Workload owner;
  int64_t pods = 0;
  diagnosis::PodSetDigest running;
  std::map<std::string, int64_t> revisions;                           // counts the running pods
  std::map<std::string, ListedStop> deletions;                        // by UID, until the history has them
  std::map<std::string, std::shared_ptr<const PodTeardown>> records;  // by name
  std::map<std::string, std::shared_ptr<const ContainerRestart>> restarts;
  BootTime changedAt;
  WallTime watchedSince;

  [[nodiscard]] bool empty() const {
    return pods == 0 && deletions.empty() && records.empty() && restarts.empty();
  }
};

class WorkloadIndex : Immovable {
 public:
  // `changed` gets a key, on the thread of a watch.
  WorkloadIndex(Cluster& cluster, kube::Store<WorkloadHistory>& histories,
                std::function<void(const std::string&)> changed);

  [[nodiscard]] IndexedWorkload of(const std::string& key) const;
  [[nodiscard]] std::vector<std::string> keys() const;

 private:
  void see(const kube::Change<Pod>& change);
  template <class Record>
  void see(const kube::Change<Record>& change, auto IndexedWorkload::*byName);
  void see(const kube::Change<WorkloadHistory>& change);
  void forgetOldDeletions();

  const Clock& clock_;
  std::function<void(const std::string&)> changed_;
  mutable std::mutex mutex_;
  std::map<std::string, IndexedWorkload> workloads_;
  WallTime watchedSince_;
  BootTime sweptAt_;
};

}  // namespace ebb::controller
