// How long to wait after a failure.
#pragma once

#include <algorithm>

#include "base/clock.h"

namespace ebb::kube {

// Doubles with each failure, and starts over after two quiet minutes.
class Backoff {
 public:
  explicit Backoff(Duration first = 800ms, Duration longest = 30s) : first_(first), longest_(longest) {}

  Duration afterFailure(BootTime now) {
    const bool fresh = current_ == Duration::zero() || now - lastFailure_ > 2min;
    current_ = fresh ? first_ : std::min(current_ * 2, longest_);
    lastFailure_ = now;
    return withJitter(current_ / 2, 1.0);
  }

  void reset() { current_ = {}; }

 private:
  Duration first_;
  Duration longest_;
  Duration current_{};
  BootTime lastFailure_;
};

}  // namespace ebb::kube
