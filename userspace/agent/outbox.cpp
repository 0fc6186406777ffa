#include "agent/outbox.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "agent/agent_metrics.h"
#include "diagnosis/open_record.h"

namespace ebb::agent {
namespace {

constexpr const char* kSendKey = "records";
constexpr const char* kCheckKey = "open records";
// The agent has no watch on its records, so it lists them, but only while it has an open one.
constexpr Duration kCheckPeriod = 10s;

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
    : storage_(storage),
      capacity_(capacity),
      client_(std::move(client)),
      keepHealthy_(keepHealthy),
      queue_("outbox", client_.clock(),
             [this](const std::string& key) { return key == kSendKey ? sendMostUrgent() : resendMissing(); },
             {50ms, 5s}) {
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
    if (!record.status.complete()) diagnosis::closeUnseen(record.status);
    hold(record, json::dump(kube::toObject(record)));
  }
  showOutbox(entries_.size());
  for (const auto& [uid, entry] : entries_) storage_.putRecord(uid, entry.object);
}

void Outbox::hold(const PodTeardown& record, std::string object) {
  // Otherwise the key is already queued, and adding it would cut its backoff short.
  if (entries_.empty()) queue_.add(kSendKey);
  insert(record.spec.pod.uid, {.object = std::move(object),
                               .complete = record.status.complete(),
                               .hasCause = !record.status.causes.empty() || !record.status.harms.empty(),
                               .serial = ++serial_});
}

// Call this again for a pod's entry after its place in openInApi_ has changed.
void Outbox::insert(const std::string& podUid, Entry entry) {
  if (entries_.contains(podUid)) extract(podUid);
  entry.closesOpenRecord = entry.complete && openInApi_.contains(podUid);
  bytes_ += entry.object.size();
  sendOrder_.emplace(entry.sendRank(), podUid);
  dropOrder_.emplace(entry.dropRank(), podUid);
  entries_.emplace(podUid, std::move(entry));
}

Outbox::Entry Outbox::extract(const std::string& podUid) {
  Entry entry = std::move(entries_.extract(podUid).mapped());
  bytes_ -= entry.object.size();
  sendOrder_.erase(entry.sendRank());
  dropOrder_.erase(entry.dropRank());
  return entry;
}

void Outbox::noteOpen(const std::string& podUid) {
  const std::scoped_lock lock(mutex_);
  openInApi_.try_emplace(podUid);
  if (entries_.contains(podUid)) insert(podUid, extract(podUid));
}

void Outbox::noteWithdrawn(const std::string& podUid) {
  const std::scoped_lock lock(mutex_);
  if (const auto open = openInApi_.find(podUid); open != openInApi_.end()) open->second.object.clear();
  if (const auto unsent = entries_.find(podUid); unsent != entries_.end()) unsent->second.withdrawn = true;
}

void Outbox::accept(const RecordUpdate& update) {
  if (keepHealthy_ || update.replacesEarlier || update.pod->status.notable()) put(*update.pod, update.json);
}

void Outbox::put(const PodTeardown& record, std::string object) {
  if (object.empty()) object = json::dump(kube::toObject(record));
  const std::scoped_lock lock(mutex_);
  storage_.putRecord(record.spec.pod.uid, object);
  hold(record, std::move(object));
  while (entries_.size() > capacity_ || bytes_ > kMaxOutboxBytes) {
    const std::string uid = dropOrder_.begin()->second;
    // A dropped open record is not counted, because its finished version follows.
    countDropped("outbox_full", static_cast<size_t>(entries_.at(uid).complete));
    remove(uid);
  }
  showOutbox(entries_.size());
}

void Outbox::remove(const std::string& podUid) {
  extract(podUid);
  storage_.removeRecord(podUid);
  showOutbox(entries_.size());
}

Result<kube::Requeue> Outbox::sendMostUrgent() {
  std::unique_lock lock(mutex_);
  if (entries_.empty()) return {};
  const std::string uid = sendOrder_.begin()->second;
  const Entry entry = entries_.at(uid);
  const bool probablyExists = openInApi_.contains(uid);
  const std::string version = probablyExists ? openInApi_.at(uid).version : "";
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
    if (unchanged) {
      Entry moved = extract(uid);
      moved.serial = ++serial_;
      insert(uid, std::move(moved));
    }
    return sent.error();
  }
  if (!sent) {
    log::warn("the API server refuses the record of pod {}: {}", uid, sent.error().message);
    countDropped("refused", static_cast<size_t>(entry.complete));
  }
  if (entry.complete) {
    openInApi_.erase(uid);
  } else if (sent) {
    const bool withdrawn = current != entries_.end() && current->second.withdrawn;
    openInApi_[uid] = kept ? OpenRecord() : OpenRecord{*sent, withdrawn ? "" : entry.object};
    queue_.add(kCheckKey, kCheckPeriod);
  }
  if (unchanged) {
    remove(uid);
  } else if (current != entries_.end()) {
    insert(uid, extract(uid));
  }
  return entries_.empty() ? kube::Requeue{} : kube::Requeue{0s};
}

// An open record is lost if it or its CRD is deleted. The controller may also have closed it, or written its
// own, while this agent seemed absent.
Result<kube::Requeue> Outbox::resendMissing() {
  const auto isOwn = [](const auto& open) { return !open.second.object.empty(); };
  std::unique_lock lock(mutex_);
  const auto any = std::ranges::find_if(openInApi_, isOwn);
  if (any == openInApi_.end()) return {};
  const kube::Query query{.resource = kube::kPodTeardowns.resource,
                          .labels = kube::aboutNode(recordIn(any->second.object).spec.node.name) + "," +
                                    kube::inState(State::InProgress)};
  lock.unlock();

  // The server's cache may answer. If it is behind, a record is written again without need.
  std::set<std::string> intact;
  const auto note = [&](json::View object) {
    const PodTeardown stored = kube::kPodTeardowns.parse(object);
    if (stored.status.evidence != Evidence::ApiOnly) intact.insert(stored.spec.pod.uid);
  };
  EBB_TRY(client_.list(
      query, note, [] {}, "0"));

  lock.lock();
  for (const auto& [uid, open] : openInApi_) {
    if (!open.object.empty() && !intact.contains(uid) && !entries_.contains(uid))
      hold(recordIn(open.object), open.object);
  }
  showOutbox(entries_.size());
  return kube::Requeue{kCheckPeriod};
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
