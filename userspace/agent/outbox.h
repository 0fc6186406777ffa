// The sink that writes records to the API server. It holds the latest record of each name, on disk too, and
// retries until the server has it. It writes an open record again if the server loses it.
#pragma once

#include <map>
#include <set>

#include "agent/storage.h"
#include "ebb/api/record_sink.h"
#include "kube/records.h"
#include "kube/work_queue.h"

namespace ebb::agent {

inline constexpr size_t kMaxOutboxBytes = 16 * kMiB;

class Outbox final : public RecordSink {
 public:
  // Starts with the records in `storage`. Above `capacity` records or kMaxOutboxBytes it drops the oldest
  // ones. Healthy records are dropped first, and those that would close an open record in the API are dropped
  // last. Without `keepHealthy`, it skips a healthy record unless that replaces an earlier one.
  Outbox(Storage& storage, kube::Client client, size_t capacity, bool keepHealthy = true);

  void accept(const RecordUpdate& update) override;

  // The record is on disk after the storage's next commit. `object` is its JSON, if the caller has that.
  void put(const PodTeardown& record, std::string object = {});
  // Notes that the API has an open record which this outbox did not send.
  void noteOpen(const std::string& name);
  // Notes that a record's pod stays after all, so the controller will delete the open record.
  void noteWithdrawn(const std::string& name);

  // Writes all of its records into a storage that was emptied. It also takes the records `found` there,
  // unless their pods are still terminating.
  void restore(const std::vector<std::string>& found, const std::set<std::string>& inTeardown);

  // A worker on this queue sends the records.
  kube::WorkQueue& queue() { return queue_; }

  [[nodiscard]] size_t size() const;
  [[nodiscard]] bool holds(const std::string& name) const;
  [[nodiscard]] std::vector<PodTeardown> records() const;

 private:
  // These sort the record that is sent first, or dropped first, to the front.
  using SendRank = std::pair<bool, uint64_t>;
  using DropRank = std::tuple<bool, bool, bool, uint64_t>;

  struct Entry {
    std::string object;
    bool complete = false;
    bool hasCause = false;
    bool closesOpenRecord = false;
    bool withdrawn = false;
    uint64_t serial = 0;

    // Healthy records are sent last, because an operator may be waiting for the others.
    [[nodiscard]] SendRank sendRank() const { return {complete && !hasCause, serial}; }
    [[nodiscard]] DropRank dropRank() const { return {closesOpenRecord, hasCause, complete, serial}; }
  };

  // Describes a record that is open in the API. Both fields are empty unless this outbox wrote it.
  struct OpenRecord {
    std::string version;  // can be replaced without a read
    std::string object;
  };

  Result<kube::Requeue> sendMostUrgent();
  Result<kube::Requeue> resendMissing();
  void hold(const PodTeardown& record, std::string object);
  void insert(const std::string& name, Entry entry);
  Entry extract(const std::string& name);
  void remove(const std::string& name);

  Storage& storage_;
  size_t capacity_;
  kube::Client client_;
  bool keepHealthy_;
  kube::WorkQueue queue_;
  mutable std::mutex mutex_;

  std::map<std::string, Entry> entries_;
  std::map<SendRank, std::string> sendOrder_;
  std::map<DropRank, std::string> dropOrder_;
  std::map<std::string, OpenRecord, std::less<>> openInApi_;
  size_t bytes_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace ebb::agent
