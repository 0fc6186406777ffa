// Keys waiting for a reconciler. A key is queued at most once and never handled twice at a time; if
// it is added while it is being handled, it runs again.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/result.h"
#include "kube/backoff.h"
#include "kube/rate_limiter.h"

namespace ebb::kube {

class WorkQueue {
 public:
  WorkQueue(std::string name, const Clock& clock) : name_(std::move(name)), clock_(clock) {}

  // Of two times for one key, the earlier holds.
  void add(const std::string& key, Duration delay = {});

  // The key that has been due longest. The caller owes a `finish`.
  std::optional<std::string> tryTake();
  std::optional<std::string> take(const std::stop_token& stop);

  // A failed key comes back after 5 ms, doubling to 1000 s; all retries together, ten a second.
  void finish(const std::string& key, bool succeeded);

  // Keys that are due or will be.
  [[nodiscard]] size_t size() const;
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  void schedule(const std::string& key, BootTime due);
  std::optional<std::string> takeDue();

  std::string name_;
  const Clock& clock_;
  RateLimiter retries_{10, 100};
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t generation_ = 0;
  std::map<std::string, BootTime> due_;
  std::set<std::pair<BootTime, std::string>> order_;  // of those that are not being handled
  std::set<std::string> handling_;
  std::map<std::string, unsigned> failures_;
};

// Handles the queue's keys on a thread of its own until destroyed. Errors are logged and retried.
std::jthread startWorker(WorkQueue& queue, std::function<Result<>(const std::string& key)> reconcile);

}  // namespace ebb::kube
