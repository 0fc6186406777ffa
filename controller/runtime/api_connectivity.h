// Whether this process can reach the API server. While it cannot, or is frozen, it hears nobody, and
// nobody may be able to speak; so that time proves no one dead.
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

  // The server has just answered. Call it every few seconds.
  void note();

  // What is left of a term that began at `heardAt`; zero once it is over. One that was running when
  // contact was lost begins again when it is regained.
  [[nodiscard]] Duration leftOf(Duration term, BootTime seenAt) const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::optional<BootTime> notedAt_;
  // The latest gap.
  BootTime lostAt_;
  BootTime regainedAt_;
};

}  // namespace ebb::controller
