// Implements leader election with a Lease. It does not fence: a leader can be paused until its Lease expires
// and then resume, so every write still needs its own precondition.
#pragma once

#include <atomic>

#include "kube/core.h"

namespace ebb::kube {

class Election {
 public:
  static constexpr Duration kLeaseDuration = 15s;
  static constexpr Duration kRenewDeadline = 10s;
  static constexpr Duration kRetryPeriod = 2s;

  // `isDead` returns true only if a holder has certainly exited. The election then does not wait for its
  // Lease to expire. The Lease has `annotations` while this process holds it.
  Election(const Client& client, Ref lease, std::string identity,
           std::function<bool(std::string_view holder)> isDead, StringMap annotations = {});

  // Acquires or renews the Lease if possible. Call it once in each retry period.
  Result<> campaign();

  // Any thread may call this. It becomes false when the Lease was not renewed within kRenewDeadline.
  [[nodiscard]] bool leading() const { return client_.clock().now() < leadsUntil_.load(); }

  // Releases the Lease, so that a standby can take over at once.
  void resign();

 private:
  Result<> claim(const std::string& holder, const std::string& resourceVersion);

  Client client_;
  Ref lease_;
  std::string identity_;
  std::function<bool(std::string_view)> isDead_;
  StringMap annotations_;
  std::string seenVersion_;
  BootTime seenChangingAt_;
  std::atomic<BootTime> leadsUntil_{};
  bool withoutLease_ = false;
};

// processIdentity returns this process's holder identity. isDeadLocalProcess returns whether a holder was a
// process in this PID namespace and has exited.
std::string processIdentity();
bool isDeadLocalProcess(std::string_view holder);

}  // namespace ebb::kube
