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
  const std::pair heard(after(date, -now().time_since_epoch()), after(date + 1s, -sent.time_since_epoch()));
  const std::scoped_lock lock(mutex_);
  const auto known = origin_.value_or(heard);
  const std::pair both(std::max(known.first, heard.first), std::min(known.second, heard.second));
  // If no time fits both, the server's clock has drifted or stepped, or another server has answered.
  origin_ = both.first <= both.second ? both : heard;
}

ServerClock& serverClock() {
  static ServerClock clock(systemClock());
  return clock;
}

}  // namespace ebb::kube
