// Limits how often something may happen.
#pragma once

#include <mutex>

#include "base/clock.h"

namespace ebb::kube {

// A token bucket. It stores only the time at which it would be full again.
class RateLimiter {
 public:
  RateLimiter(Duration interval, int burst) : interval_(interval), capacity_(interval * burst) {}
  RateLimiter(int perSecond, int burst) : RateLimiter(Duration(1s) / perSecond, burst) {}

  // Takes tokens, and returns how long to wait before using them. No wait is longer than `longest`.
  Duration take(BootTime now, Duration longest = 24h, int64_t tokens = 1) {
    const std::scoped_lock lock(mutex_);
    fullAt_ = std::min(std::max(fullAt_, now) + interval_ * tokens, now + capacity_ + longest);
    return std::max(fullAt_ - now - capacity_, Duration::zero());
  }

 private:
  Duration interval_;
  Duration capacity_;
  std::mutex mutex_;
  BootTime fullAt_;
};

}  // namespace ebb::kube
