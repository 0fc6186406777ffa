// Estimates the API server's time from the Date header of its replies. The server sets deletion timestamps,
// so times and ages from this clock agree on every machine, even if a machine's own clock is wrong.
#pragma once

#include <mutex>

#include "base/clock.h"

namespace ebb::kube {

class ServerClock final : public Clock {
 public:
  explicit ServerClock(const Clock& local) : local_(local) {}

  [[nodiscard]] BootTime now() const override { return local_.now(); }
  // Returns the local time, adjusted by the smallest amount that agrees with the replies. Before the first
  // reply, it returns the local time unchanged.
  [[nodiscard]] WallTime wall() const override;
  [[nodiscard]] bool sleep(Duration duration, const std::stop_token& stop) const override {
    return local_.sleep(duration, stop);
  }

  // Records the Date header, in whole seconds, of the reply to a request that was sent at `sent`.
  void hear(WallTime date, BootTime sent);

 private:
  const Clock& local_;
  mutable std::mutex mutex_;
  // Holds the earliest and latest possible server time at the moment when the boot clock was zero.
  std::optional<std::pair<WallTime, WallTime>> origin_;
};

// Every HTTP transport updates this one clock, because a process talks to only one cluster.
ServerClock& serverClock();

}  // namespace ebb::kube
