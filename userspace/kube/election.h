// Leader election on a Lease. It does not fence: a leader can be frozen past its term and resume, so
// every write still needs a precondition of its own.
#pragma once

#include <atomic>

#include "kube/core.h"

namespace ebb::kube {

class Election {
 public:
  static constexpr Duration kLeaseDuration = 15s;
  static constexpr Duration kRenewDeadline = 10s;
  static constexpr Duration kRetryPeriod = 2s;

  // `isDead` may know for certain that a holder no longer runs, which saves waiting out its term.
  Election(const Client& client, Ref lease, std::string identity,
           std::function<bool(std::string_view holder)> isDead);

  // Takes or renews the lease if it may. Call it each retry period.
  Result<> campaign();

  // Safe from any thread, and false by itself once renewals have stopped.
  [[nodiscard]] bool leading() const { return client_.clock().now() < leadsUntil_.load(); }

  // Lets a standby take over at once.
  void resign();

 private:
  Result<> claim(const std::string& holder, const std::string& resourceVersion);

  Client client_;
  Ref lease_;
  std::string identity_;
  std::function<bool(std::string_view)> isDead_;
  std::string seenVersion_;
  BootTime seenChangingAt_;
  std::atomic<BootTime> leadsUntil_{};
  bool withoutLease_ = false;
};

// This process, as a holder; and whether a holder is a process beside it that has ended.
std::string processIdentity();
bool isDeadLocalProcess(std::string_view holder);

}  // namespace ebb::kube
