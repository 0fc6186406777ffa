#include "agent/outbox.h"

#include <algorithm>

#include "agent/agent_metrics.h"
#include "diagnosis/findings/findings.h"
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

// Counts only grow. With the same counts, the end of the wait for clients is news, and so is a
// monitor that has turned out to be a client.
bool addsLateClients(const PodTeardown::Status& status, const PodTeardown::Status& known) {
  const auto progressOf = [](const PodTeardown::Status& each) {
    return std::tuple(diagnosis::failedRequestsOf(each, /*anySeverity=*/true), !each.awaitsClients(),
                      diagnosis::failedRequestsOf(each));
  };
  return status.complete() && status.evidence == known.evidence && status.durationMs == known.durationMs &&
         progressOf(status) > progressOf(known);
}

// A finished record must not lose information. That could happen if the reply to a write is lost, if the
// state file is out of date, or if a Pod is deleted long after the kubelet stopped it.
bool isMoreComplete(const PodTeardown& stored, const PodTeardown& record) {
  const PodTeardown::Status& known = stored.status;
  if (!known.complete() || known.evidence == Evidence::ApiOnly) return false;
  if (addsLateClients(record.status, known)) return false;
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
    const std::string name = kube::nameFor(record);
    if (name.empty() || entries_.contains(name) || inTeardown.contains(record.spec.pod.uid)) continue;
    // Recovery ran at start-up without this record, so nothing else would close it.
    if (!record.status.complete()) diagnosis::closeUnseen(record.status);
    hold(record, kube::toJsonText(record));
  }
  showOutbox(entries_.size());
  for (const auto& [name, entry] : entries_) storage_.putRecord(name, entry.object);
}

void Outbox::hold(const PodTeardown& record, std::string object) {
  // Otherwise the key is already queued, and adding it would cut its backoff short.
  if (entries_.empty()) queue_.add(kSendKey);
  insert(kube::nameFor(record), {.object = std::move(object),
                                 .complete = record.status.complete(),
                                 .hasCause = !record.status.causes.empty() || !record.status.harms.empty(),
                                 .serial = ++serial_});
}

// Call this again for an entry after its place in openInApi_ has changed.
void Outbox::insert(const std::string& name, Entry entry) {
  if (entries_.contains(name)) extract(name);
  entry.closesOpenRecord = entry.complete && openInApi_.contains(name);
  bytes_ += entry.object.size();
  sendOrder_.emplace(entry.sendRank(), name);
  dropOrder_.emplace(entry.dropRank(), name);
  entries_.emplace(name, std::move(entry));
}

Outbox::Entry Outbox::extract(const std::string& name) {
  Entry entry = std::move(entries_.extract(name).mapped());
  bytes_ -= entry.object.size();
  sendOrder_.erase(entry.sendRank());
  dropOrder_.erase(entry.dropRank());
  return entry;
}

void Outbox::noteOpen(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  openInApi_.try_emplace(name);
  if (entries_.contains(name)) insert(name, extract(name));
}

void Outbox::noteWithdrawn(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto open = openInApi_.find(name); open != openInApi_.end()) open->second.object.clear();
  if (const auto unsent = entries_.find(name); unsent != entries_.end()) unsent->second.withdrawn = true;
}

void Outbox::accept(const RecordUpdate& update) {
  if (update.pod && (keepHealthy_ || update.replacesEarlier || update.pod->status.notable()))
    put(*update.pod, update.json);
}

void Outbox::put(const PodTeardown& record, std::string object) {
  if (object.empty()) object = kube::toJsonText(record);
  const std::scoped_lock lock(mutex_);
  storage_.putRecord(kube::nameFor(record), object);
  hold(record, std::move(object));
  while (entries_.size() > capacity_ || bytes_ > kMaxOutboxBytes) {
    const std::string name = dropOrder_.begin()->second;
    // A dropped open record is not counted, because its finished version follows.
    countDropped("outbox_full", static_cast<size_t>(entries_.at(name).complete));
    remove(name);
  }
  showOutbox(entries_.size());
}

void Outbox::remove(const std::string& name) {
  extract(name);
  storage_.removeRecord(name);
  showOutbox(entries_.size());
}

Result<kube::Requeue> Outbox::sendMostUrgent() {
  std::unique_lock lock(mutex_);
  if (entries_.empty()) return {};
  const std::string name = sendOrder_.begin()->second;
  const Entry entry = entries_.at(name);
  const kube::Expected expected{openInApi_.contains(name), valueOf(openInApi_, name).version};
  lock.unlock();

  bool kept = false;
  const auto keep = [&kept, &mine = entry.object](json::View stored) {
    return kept = isMoreComplete(kube::kPodTeardowns.parse(stored), recordIn(mine));
  };
  const auto sent =
      kube::overwrite(client_, {kube::kPodTeardowns.resource, name}, entry.object, expected, keep);
  lock.lock();
  const auto current = entries_.find(name);
  const bool unchanged = current != entries_.end() && current->second.serial == entry.serial;
  if (!sent && !sent.failedWith(Fault::Invalid)) {
    // The record moves to the end, in case the error concerns only this record.
    if (unchanged) {
      Entry moved = extract(name);
      moved.serial = ++serial_;
      insert(name, std::move(moved));
    }
    return sent.error();
  }
  if (!sent) {
    log::warn("the API server refuses the record {}: {}", name, sent.error().message);
    countDropped("refused", static_cast<size_t>(entry.complete));
  }
  if (entry.complete) {
    openInApi_.erase(name);
  } else if (sent) {
    const bool withdrawn = current != entries_.end() && current->second.withdrawn;
    openInApi_[name] = kept ? OpenRecord() : OpenRecord{*sent, withdrawn ? "" : entry.object};
    queue_.add(kCheckKey, kCheckPeriod);
  }
  if (unchanged) {
    remove(name);
  } else if (current != entries_.end()) {
    insert(name, extract(name));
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
    if (stored.status.evidence != Evidence::ApiOnly) intact.insert(kube::nameFor(stored));
  };
  EBB_TRY(client_.list(
      query, note, [] {}, "0"));

  lock.lock();
  for (const auto& [name, open] : openInApi_) {
    if (!open.object.empty() && !intact.contains(name) && !entries_.contains(name))
      hold(recordIn(open.object), open.object);
  }
  showOutbox(entries_.size());
  return kube::Requeue{kCheckPeriod};
}

size_t Outbox::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

bool Outbox::holds(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(name);
}

std::vector<PodTeardown> Outbox::records() const {
  const std::scoped_lock lock(mutex_);
  std::vector<PodTeardown> all;
  all.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) all.push_back(recordIn(entry.object));
  return all;
}

}  // namespace ebb::agent
