#include "kube/work_queue.h"

#include "base/metrics.h"

namespace ebb::kube {
namespace {

constexpr metrics::Metric kDepth{"ebb_queue_depth",
                                 "Keys in a work queue, including those that wait for a timer."};
constexpr metrics::Metric kFailures{"ebb_queue_failures_total",
                                    "Attempts to handle a key that failed and will be retried."};

}  // namespace

void WorkQueue::add(const std::string& key, Duration delay) {
  const std::scoped_lock lock(mutex_);
  schedule(key, clock_.now() + delay);
}

void WorkQueue::setEnabled(bool enabled) {
  const std::scoped_lock lock(mutex_);
  enabled_ = enabled;
  due_.clear();
  order_.clear();
  failures_.clear();
  metrics::set(kDepth, {{"queue", name_}}, 0);
}

void WorkQueue::schedule(const std::string& key, BootTime due) {
  if (!enabled_) return;
  const auto [entry, added] = due_.try_emplace(key, due);
  if (!added) order_.erase({entry->second, key});
  entry->second = std::min(entry->second, due);
  if (!handling_.contains(key)) order_.emplace(entry->second, key);
  ++generation_;
  changed_.notify_all();
}

void WorkQueue::retry(const std::string& key, const Error& error) {
  const BootTime now = clock_.now();
  // The key is not at fault if this process is stopping or has lost its Lease.
  if (error.fault == Fault::Cancelled) return schedule(key, now + 1s);
  metrics::count(kFailures, {{"queue", name_}});
  Backoff& backoff =
      failures_.try_emplace(key, key == name_ ? key : name_ + " " + key, policy_).first->second;
  const Duration wait = backoff.afterFailure(error, now);
  // If an event has queued the key for an earlier time, there is no retry, so none is charged to the limit.
  if (due_.contains(key) && due_.at(key) <= now + wait) return;
  schedule(key, now + std::max(wait, retries_.take(now, 1000s)));
}

std::optional<bool> WorkQueue::runOnce() {
  std::unique_lock lock(mutex_);
  if (order_.empty() || order_.begin()->first > clock_.now()) return std::nullopt;
  const std::string key = order_.extract(order_.begin()).value().second;
  due_.erase(key);
  handling_.insert(key);
  lock.unlock();
  const Result<Requeue> result = handler_(key);
  lock.lock();

  handling_.erase(key);
  if (due_.contains(key)) schedule(key, due_.at(key));
  if (result) {
    failures_.erase(key);
    if (result->after) schedule(key, clock_.now() + *result->after);
  } else {
    retry(key, result.error());
  }
  metrics::set(kDepth, {{"queue", name_}}, static_cast<double>(due_.size()));
  return result.has_value();
}

void WorkQueue::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (runOnce().has_value()) continue;
    std::unique_lock lock(mutex_);
    const Duration wait = order_.empty() ? 1h : order_.begin()->first - clock_.now();
    changed_.wait_for(lock, stop, wait, [this, seen = generation_] { return generation_ != seen; });
  }
}

size_t WorkQueue::size() const {
  const std::scoped_lock lock(mutex_);
  return due_.size();
}

}  // namespace ebb::kube
