#include "agent/outbox.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "agent/agent_metrics.h"
#include "base/log.h"

namespace ebb::agent {
namespace {

PodTeardown recordIn(const std::string& object) {
  json::Document document;
  return kube::kPodTeardowns.parse(document.parse(object).value_or(json::View()));
}

// The reply to a write can be lost, a state file can be out of date, and a Pod can be deleted long after
// the kubelet stopped it. None of these may cost a finished record what it knows.
bool isMoreComplete(const PodTeardown& stored, const PodTeardown& record) {
  const PodTeardown::Status& known = stored.status;
  if (!known.complete() || known.evidence == Evidence::ApiOnly) return false;
  const bool saysNothing = record.status.containers.empty() && record.status.causes.empty();
  return saysNothing || (known.evidence == Evidence::Kernel && record.status.startedAt <= known.endedAt());
}

}  // namespace

Outbox::Outbox(Storage& storage, size_t capacity) : storage_(storage), capacity_(capacity) {
  for (std::string& object : storage.records()) {
    const PodTeardown record = recordIn(object);
    if (record.meta.name.empty()) {
      countDropped("unreadable", 1);
    } else {
      hold(record, std::move(object));
    }
  }
  showOutbox(entries_.size());
}

void Outbox::restore(const std::vector<std::string>& found, const std::set<std::string>& inTeardown) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& object : found) {
    PodTeardown record = recordIn(object);
    const std::string& uid = record.spec.pod.uid;
    if (uid.empty() || entries_.contains(uid) || inTeardown.contains(uid)) continue;
    // It comes too late for the catch-up at the start, and nothing else would finish it.
    if (!record.status.complete()) record.status.closeUnseen();
    hold(record, json::dump(kube::toObject(record)));
  }
  showOutbox(entries_.size());
  for (const auto& [uid, entry] : entries_) storage_.putRecord(uid, entry.object);
  filled_.notify_one();
}

void Outbox::hold(const PodTeardown& record, std::string object) {
  Entry& entry = entries_[record.spec.pod.uid];
  bytes_ += object.size() - entry.object.size();
  entry = {std::move(object), record.status.complete(), !record.status.causes.empty(), ++serial_};
}

void Outbox::noteOpen(const std::string& podUid) {
  const std::scoped_lock lock(mutex_);
  openInApi_.try_emplace(podUid);
}

void Outbox::put(const PodTeardown& record) {
  std::string object = json::dump(kube::toObject(record));
  const std::scoped_lock lock(mutex_);
  storage_.putRecord(record.spec.pod.uid, object);
  hold(record, std::move(object));
  while (entries_.size() > capacity_ || bytes_ > kMaxOutboxBytes) {
    const auto cheapest = std::ranges::min_element(entries_, {}, [this](const auto& each) {
      const Entry& entry = each.second;
      return std::tuple(entry.complete && openInApi_.contains(each.first), entry.hasCause, entry.complete,
                        entry.serial);
    });
    // An open one is followed by its finished one.
    countDropped("outbox_full", static_cast<size_t>(cheapest->second.complete));
    remove(std::string(cheapest->first));
  }
  showOutbox(entries_.size());
  filled_.notify_one();
}

void Outbox::remove(const std::string& podUid) {
  bytes_ -= entries_.at(podUid).object.size();
  entries_.erase(podUid);
  storage_.removeRecord(podUid);
  showOutbox(entries_.size());
}

Result<> Outbox::sendOne(const kube::Client& client) {
  std::unique_lock lock(mutex_);
  if (entries_.empty()) return {};
  // Someone is waiting for a verdict; nobody is for the record of a healthy teardown.
  const auto [uid, entry] = *std::ranges::min_element(
      entries_, {}, [](const auto& each) { return std::pair(each.second.healthy(), each.second.serial); });
  const bool probablyExists = openInApi_.contains(uid);
  const std::string version = valueOf(openInApi_, uid);
  lock.unlock();

  Json object = Json::parse(entry.object, nullptr, /*allow_exceptions=*/false);
  if (!version.empty()) object["metadata"]["resourceVersion"] = version;
  bool kept = false;
  const auto keep = [&kept, &mine = entry.object](json::View stored) {
    return kept = isMoreComplete(kube::kPodTeardowns.parse(stored), recordIn(mine));
  };
  const auto sent =
      kube::overwrite(client, kube::kPodTeardowns.resource, std::move(object), probablyExists, keep);
  lock.lock();
  const auto current = entries_.find(uid);
  const bool unchanged = current != entries_.end() && current->second.serial == entry.serial;
  if (!sent && !sent.failedWith(Fault::Invalid)) {
    // To the back, in case the trouble is with this one alone.
    if (unchanged) current->second.serial = ++serial_;
    return sent.error();
  }
  if (!sent) {
    log::warn("the API server refuses the record of pod {}: {}", uid, sent.error().message);
    countDropped("refused", static_cast<size_t>(entry.complete));
  }
  if (entry.complete) {
    openInApi_.erase(uid);
  } else if (sent) {
    openInApi_[uid] = kept ? "" : *sent;
  }
  if (unchanged) remove(uid);
  return {};
}

void Outbox::run(const kube::Client& client) {
  kube::Backoff backoff(100ms, 10s);
  std::optional<Fault> lastFault;
  const auto waitForRecords = [&] {
    std::unique_lock lock(mutex_);
    return filled_.wait(lock, client.stopToken(), [&] { return !entries_.empty(); }) &&
           !client.stopToken().stop_requested();
  };
  while (waitForRecords()) {
    const Result<> sent = sendOne(client);
    if (sent || sent.failedWith(Fault::Cancelled)) {
      backoff.reset();
      lastFault.reset();
      continue;
    }
    if (std::exchange(lastFault, sent.error().fault) != sent.error().fault) {
      log::warn("{} waiting in the outbox: {}; retrying", counted(size(), "record"), sent.error().message);
    }
    if (!client.clock().sleep(backoff.afterFailure(client.clock().now()), client.stopToken())) return;
  }
}

size_t Outbox::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

bool Outbox::holds(const std::string& podUid) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(podUid);
}

std::vector<PodTeardown> Outbox::records() const {
  const std::scoped_lock lock(mutex_);
  std::vector<PodTeardown> all;
  all.reserve(entries_.size());
  for (const auto& [uid, entry] : entries_) all.push_back(recordIn(entry.object));
  return all;
}

}  // namespace ebb::agent
