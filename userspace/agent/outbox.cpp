#include "agent/outbox.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "agent/agent_metrics.h"

namespace ebb::agent {
namespace {

PodTeardown recordIn(const std::string& object) {
  json::Document document;
  return kube::kPodTeardowns.parse(document.parse(object).value_or(json::View()));
}

// A finished record must not lose information. That could happen if the reply to a write is lost, if the
// state file is out of date, or if a Pod is deleted long after the kubelet stopped it.
bool isMoreComplete(const PodTeardown& stored, const PodTeardown& record) {
  const PodTeardown::Status& known = stored.status;
  if (!known.complete() || known.evidence == Evidence::ApiOnly) return false;
  const bool saysNothing = record.status.containers.empty() && record.status.causes.empty();
  return saysNothing || (known.evidence == Evidence::Kernel && record.status.startedAt <= known.endedAt());
}

}  // namespace

Outbox::Outbox(Storage& storage, kube::Client client, size_t capacity, bool keepHealthy)
    : storage_(storage), capacity_(capacity), client_(std::move(client)), keepHealthy_(keepHealthy) {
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
    // Recovery ran at start-up without this record, so nothing else would close it.
    if (!record.status.complete()) record.status.closeUnseen();
    hold(record, json::dump(kube::toObject(record)));
  }
  showOutbox(entries_.size());
  for (const auto& [uid, entry] : entries_) storage_.putRecord(uid, entry.object);
}

void Outbox::hold(const PodTeardown& record, std::string object) {
  // Otherwise the key is already queued, and adding it would cut its backoff short.
  if (entries_.empty()) queue_.add("records");
  Entry& entry = entries_[record.spec.pod.uid];
  bytes_ += object.size() - entry.object.size();
  entry = {std::move(object), record.status.complete(), !record.status.causes.empty(), ++serial_};
}

void Outbox::noteOpen(const std::string& podUid) {
  const std::scoped_lock lock(mutex_);
  openInApi_.try_emplace(podUid);
}

void Outbox::accept(const RecordUpdate& update) {
  if (keepHealthy_ || update.replacesEarlier || !update.pod->status.healthy()) put(*update.pod, update.json);
}

void Outbox::put(const PodTeardown& record, std::string object) {
  if (object.empty()) object = json::dump(kube::toObject(record));
  const std::scoped_lock lock(mutex_);
  storage_.putRecord(record.spec.pod.uid, object);
  hold(record, std::move(object));
  while (entries_.size() > capacity_ || bytes_ > kMaxOutboxBytes) {
    const auto cheapest = std::ranges::min_element(entries_, {}, [this](const auto& each) {
      const Entry& entry = each.second;
      return std::tuple(entry.complete && openInApi_.contains(each.first), entry.hasCause, entry.complete,
                        entry.serial);
    });
    // A dropped open record is not counted, because its finished version follows.
    countDropped("outbox_full", static_cast<size_t>(cheapest->second.complete));
    remove(std::string(cheapest->first));
  }
  showOutbox(entries_.size());
}

void Outbox::remove(const std::string& podUid) {
  bytes_ -= entries_.at(podUid).object.size();
  entries_.erase(podUid);
  storage_.removeRecord(podUid);
  showOutbox(entries_.size());
}

Result<kube::Requeue> Outbox::sendMostUrgent() {
  std::unique_lock lock(mutex_);
  if (entries_.empty()) return {};
  // Healthy records are sent last, because an operator may be waiting for the others.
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
      kube::overwrite(client_, kube::kPodTeardowns.resource, std::move(object), probablyExists, keep);
  lock.lock();
  const auto current = entries_.find(uid);
  const bool unchanged = current != entries_.end() && current->second.serial == entry.serial;
  if (!sent && !sent.failedWith(Fault::Invalid)) {
    // The record moves to the end, in case the error concerns only this record.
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
  return entries_.empty() ? kube::Requeue{} : kube::Requeue{0s};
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
