// Tracks whether this process can reach the API server. Heartbeats cannot be observed during an outage, or
// while this process is paused, so that time does not count toward any liveness time-out.
#pragma once

#include <mutex>
#include <optional>

#include "base/clock.h"

namespace ebb::controller {

class ApiConnectivity : Immovable {
 public:
  static constexpr Duration kLostAfter = 10s;

  explicit ApiConnectivity(const Clock& clock) : clock_(clock) {}

  [[nodiscard]] const Clock& clock() const { return clock_; }

  // Notes that the server has just answered. Call it every few seconds.
  void note();

  // Returns what is left of a time-out that started at `seenAt`, or zero. A time-out that was running when an
  // outage began starts again when the outage ends.
  [[nodiscard]] Duration leftOf(Duration term, BootTime seenAt) const;

  // Returns when the latest outage ended, or the start of the clock if there was none.
  [[nodiscard]] BootTime regainedAt() const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::optional<BootTime> notedAt_;
  // These are the bounds of the latest outage.
  BootTime lostAt_;
  BootTime regainedAt_;
};

}  // namespace ebb::controller
