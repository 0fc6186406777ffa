#include "agent/restart_writer.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "agent/agent_metrics.h"
#include "diagnosis/restart/count.h"

namespace ebb::agent {
namespace {

constexpr const char* kWriteKey = "restarts";
constexpr size_t kMaxWaitingRestarts = 1000;

// Anything else is worth another try.
bool isRefusal(const Error& error) {
  return error.fault == Fault::Invalid || error.fault == Fault::Forbidden ||
         error.fault == Fault::UnknownKind;
}

}  // namespace

void RestartWriter::accept(const RecordUpdate& update) {
  if (!update.restart) return;
  const std::scoped_lock lock(mutex_);
  const std::string name = update.restart->name();
  if (waiting_.size() >= kMaxWaitingRestarts && !waiting_.contains(name))
    return countDropped("outbox_full", 1);
  if (waiting_.empty()) queue_.add(kWriteKey);
  Waiting& waiting = waiting_.try_emplace(name, Waiting{.since = client_.clock().now()}).first->second;
  waiting.record = update.restart;
  if (waiting.starts.size() < kMaxWaitingRestarts) waiting.starts.push_back(update.restart->status.startedAt);
}

void RestartWriter::flush() {
  const std::scoped_lock lock(mutex_);
  flushing_ = true;
  queue_.add(kWriteKey);
}

size_t RestartWriter::size() const {
  const std::scoped_lock lock(mutex_);
  return waiting_.size();
}

Result<kube::Requeue> RestartWriter::writeNext() {
  std::unique_lock lock(mutex_);
  const BootTime now = client_.clock().now();
  if (waiting_.empty()) return {};
  if (now < nextWriteAt_ && !flushing_) return kube::Requeue{nextWriteAt_ - now};
  const auto [name, next] = *std::ranges::min_element(waiting_, {}, [&](const auto& each) {
    return std::pair(valueOf(servedAt_, historyKeyOf(*each.second.record)), each.second.since);
  });
  std::erase_if(servedAt_, [&](const auto& each) { return now - each.second > 1h; });
  servedAt_[historyKeyOf(*next.record)] = now;
  lock.unlock();

  if (const Result<> written = write(next); !written) {
    if (!isRefusal(written.error())) return written.error();
    log::warn("the API server refuses the record of a restart: {}; run `ebb doctor`",
              written.error().message);
    countDropped("refused", 1);
  }
  lock.lock();
  nextWriteAt_ = now + limit_.take(now);
  if (waiting_.at(name).record == next.record) waiting_.erase(name);
  return kube::Requeue{0s};
}

// The stored record holds the count, so that it outlasts this process.
Result<> RestartWriter::write(const Waiting& waiting) const {
  ContainerRestart record = *waiting.record;
  const kube::Ref ref{kube::kRestarts.resource, record.name()};
  const auto stored = client_.get(kube::kRestarts, ref.name);
  if (!stored && !stored.failedWith(Fault::NotFound)) return stored.error();
  Restart::Status none;
  none.count = 0;
  none.firstAt = waiting.starts.front();
  if (!diagnosis::countRestarts(record.status, stored ? stored->status : none, waiting.starts)) return {};
  if (stored) record.meta.resourceVersion = stored->meta.resourceVersion;
  const Json object = kube::toObject(record);
  EBB_TRY(stored ? client_.replace(ref, object) : client_.create(ref.resource, object));
  return {};
}

}  // namespace ebb::agent
