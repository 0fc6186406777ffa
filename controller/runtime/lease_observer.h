// Whether another program is at work, by its leader's Lease.
#pragma once

#include "controller/runtime/cluster.h"

namespace ebb::controller {

class LeaseObserver : Immovable {
 public:
  // `changed` is called on the watch's thread when the Lease changes, but not when it runs out.
  LeaseObserver(Cluster& cluster, const std::string& ns, const std::string& lease,
                std::function<void()> changed);

  // How much longer it counts as active if it does not renew; zero if it is not.
  [[nodiscard]] Duration activeFor() const;

  // Null if there is none.
  [[nodiscard]] std::shared_ptr<const kube::Lease> lease() const { return leases_.get(key_); }

 private:
  void see(const kube::Change<kube::Lease>& change);

  const ApiConnectivity& connectivity_;
  std::string key_;
  kube::Store<kube::Lease> leases_{kube::parseLease};

  mutable std::mutex mutex_;
  BootTime seenAt_;
  Duration term_{};
};

}  // namespace ebb::controller
