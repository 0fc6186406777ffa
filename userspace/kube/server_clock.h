// The API server's time, from the Date of its replies. It stamps deletions itself, so stamps and ages
// taken from this clock agree on every machine, whatever that machine's own says.
#pragma once

#include <mutex>

#include "base/clock.h"

namespace ebb::kube {

class ServerClock final : public Clock {
 public:
  explicit ServerClock(const Clock& local) : local_(local) {}

  [[nodiscard]] BootTime now() const override { return local_.now(); }
  // The local time, moved as little as agrees with the replies; before the first, as it is.
  [[nodiscard]] WallTime wall() const override;
  [[nodiscard]] bool sleep(Duration duration, const std::stop_token& stop) const override {
    return local_.sleep(duration, stop);
  }

  // A request that was sent at `sent` has been answered, with a Date of that whole second.
  void hear(WallTime date, BootTime sent);

 private:
  const Clock& local_;
  mutable std::mutex mutex_;
  // What the server's clock can have read when the boot clock read zero.
  std::optional<std::pair<WallTime, WallTime>> origin_;
};

// Set by every HTTP transport: a process speaks to one cluster.
ServerClock& serverClock();

}  // namespace ebb::kube
