#include "kube/server_clock.h"

#include <algorithm>

namespace ebb::kube {

WallTime ServerClock::wall() const {
  const std::scoped_lock lock(mutex_);
  if (!origin_) return local_.wall();
  const Duration uptime = now().time_since_epoch();
  return std::clamp(local_.wall(), after(origin_->first, uptime), after(origin_->second, uptime));
}

void ServerClock::hear(WallTime date, BootTime sent) {
  const std::pair reply(after(date, -now().time_since_epoch()), after(date + 1s, -sent.time_since_epoch()));
  const std::scoped_lock lock(mutex_);
  const auto known = origin_.value_or(reply);
  const std::pair both(std::max(known.first, reply.first), std::min(known.second, reply.second));
  // If the two ranges do not overlap, the server's clock has drifted or jumped, or another server has
  // answered.
  origin_ = both.first <= both.second ? both : reply;
}

ServerClock& serverClock() {
  static ServerClock clock(systemClock());
  return clock;
}

}  // namespace ebb::kube
