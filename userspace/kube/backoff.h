// The one helper for retry loops. It gives the wait after each failure, and logs an error once.
#pragma once

#include "base/clock.h"
#include "base/log.h"
#include "base/result.h"

namespace ebb::kube {

struct BackoffPolicy {
  Duration first = 400ms;
  Duration longest = 15s;
  double jitter = 1.0;  // each wait is up to this fraction longer, so that nodes do not retry together
  int factor = 2;
};

class Backoff {
 public:
  // `action` starts the log line, as in "watching pods".
  explicit Backoff(std::string action, BackoffPolicy policy = {})
      : action_(std::move(action)), policy_(policy) {}

  // Returns how long to wait. After two minutes without a failure, the wait starts from `first` again.
  Duration afterFailure(const Error& error, BootTime now) {
    if (now - std::exchange(failedAt_, now) > 2min + wait_) reset();
    wait_ = std::clamp(wait_ * policy_.factor, policy_.first, policy_.longest);
    // These faults only mean that a cache was behind, or that the program is stopping.
    const bool routine =
        error.fault == Fault::Conflict || error.fault == Fault::Expired || error.fault == Fault::Cancelled;
    if (std::exchange(fault_, error.fault) != error.fault)
      log::write(routine ? log::Level::Debug : log::Level::Warning,
                 fmt::format("{}: {}; retrying", action_, error.message));
    return withJitter(std::max(wait_, error.retryAfter), policy_.jitter);
  }

  void reset() {
    wait_ = {};
    fault_.reset();
  }

 private:
  std::string action_;
  BackoffPolicy policy_;
  Duration wait_{};
  BootTime failedAt_;
  std::optional<Fault> fault_;
};

}  // namespace ebb::kube
