#include "controller/runtime/api_connectivity.h"

#include <algorithm>

#include "ebb/api/records.h"

namespace ebb::controller {

void ApiConnectivity::note() {
  const std::scoped_lock lock(mutex_);
  const BootTime now = clock_.now();
  const BootTime last = std::exchange(notedAt_, now).value_or(now);
  if (now - last <= kLostAfter) return;
  // Two outages count as one unless every agent had time to send a heartbeat between them.
  if (last - regainedAt_ >= kAgentAbsentAfter || regainedAt_ == BootTime()) lostAt_ = last;
  regainedAt_ = now;
}

Duration ApiConnectivity::leftOf(Duration term, BootTime seenAt) const {
  const std::scoped_lock lock(mutex_);
  const BootTime now = clock_.now();
  const BootTime end = (seenAt + term > lostAt_ ? std::max(seenAt, regainedAt_) : seenAt) + term;
  const bool suspended = notedAt_ && now - *notedAt_ > kLostAfter && end > *notedAt_;
  return std::max(suspended ? term : end - now, Duration::zero());
}

BootTime ApiConnectivity::regainedAt() const {
  const std::scoped_lock lock(mutex_);
  return regainedAt_;
}

}  // namespace ebb::controller
