// Tells whether another program, such as koord-manager, is active, by watching its leader's Lease.
#pragma once

#include "controller/runtime/cluster.h"

namespace ebb::controller {

class LeaseObserver : Immovable {
 public:
  // `changed` is called on the watch's thread when the Lease changes, but not when it expires.
  LeaseObserver(Cluster& cluster, const std::string& ns, const std::string& lease,
                std::function<void()> changed);

  // Returns how much longer the program counts as active without another renewal, or zero.
  [[nodiscard]] Duration activeFor() const;

  // Returns null if the Lease does not exist.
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
