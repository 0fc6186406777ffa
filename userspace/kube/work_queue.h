// Keys that wait for a reconciler. A key is queued at most once, and two workers never handle it at the same
// time. If a key is added while it is being handled, it is handled again afterwards.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <set>
#include <thread>

#include "kube/backoff.h"
#include "kube/rate_limiter.h"

namespace ebb::kube {

// What a reconciler returns on success. After an error only the backoff applies, so a timer cannot defeat it.
struct Requeue {
  std::optional<Duration> after;

  // Asks for the key again after `delay` at the latest.
  void within(Duration delay) { after = std::min(after.value_or(delay), delay); }
};

class WorkQueue {
 public:
  using Handler = std::function<Result<Requeue>(const std::string& key)>;

  // `name` is public, as the label `queue` of the metrics. A failed key waits as `policy` says. All retries
  // together are also limited to ten a second, but no key waits longer than 1000 s for that.
  WorkQueue(std::string name, const Clock& clock, Handler handler, BackoffPolicy policy = {5ms, 30s, 0})
      : name_(std::move(name)), clock_(clock), handler_(std::move(handler)), policy_(policy) {}

  // If the key is queued already, the earlier of the two times applies.
  void add(const std::string& key, Duration delay = {});
  // A disabled queue is empty, and ignores `add`.
  void setEnabled(bool enabled);
  [[nodiscard]] bool enabled() const { return enabled_; }

  // Handles the key that has been due longest, and returns whether that succeeded. Returns nothing if no key
  // is due.
  std::optional<bool> runOnce();
  // Calls runOnce whenever a key is due, until `stop`.
  void run(const std::stop_token& stop);
  std::jthread startWorker() {
    return std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  // Counts the keys that wait for a timer too.
  [[nodiscard]] size_t size() const;

 private:
  void schedule(const std::string& key, BootTime due);
  void retry(const std::string& key, const Error& error);

  std::string name_;
  const Clock& clock_;
  Handler handler_;
  BackoffPolicy policy_;
  RateLimiter retries_{10, 100};

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::atomic<bool> enabled_ = true;
  uint64_t generation_ = 0;
  std::map<std::string, BootTime> due_;
  std::set<std::pair<BootTime, std::string>> order_;  // without the keys that are being handled
  std::set<std::string> handling_;
  std::map<std::string, Backoff> failures_;
};

}  // namespace ebb::kube
