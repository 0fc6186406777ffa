// Records on their way to the API. It holds one per pod, the latest, and sends each until the server
// has it.
#pragma once

#include <condition_variable>
#include <map>
#include <set>

#include "agent/storage.h"
#include "kube/records.h"

namespace ebb::agent {

inline constexpr size_t kMaxOutboxBytes = 16 * kMiB;

class Outbox : Immovable {
 public:
  // Starts with what `storage` holds. Past `capacity` records or kMostOutboxBytes it drops the oldest:
  // healthy ones first, and last those that would leave an open record in the API.
  Outbox(Storage& storage, size_t capacity);

  // Durable at the storage's next commit.
  void put(const PodTeardown& record);
  // The API has an open record of the pod, which this outbox did not send.
  void noteOpen(const std::string& podUid);

  // Puts all that it holds into a storage that is starting over, along with what was found there of pods
  // that are no longer in teardown.
  void restore(const std::vector<std::string>& found, const std::set<std::string>& inTeardown);

  // Sends the most urgent record, if there is one.
  Result<> sendOne(const kube::Client& client);

  // Sends until the client is stopped, backing off while the API fails.
  void run(const kube::Client& client);

  [[nodiscard]] size_t size() const;
  [[nodiscard]] bool holds(const std::string& podUid) const;
  [[nodiscard]] std::vector<PodTeardown> records() const;

 private:
  struct Entry {
    std::string object;
    bool complete = false;
    bool hasCause = false;
    uint64_t serial = 0;

    [[nodiscard]] bool healthy() const { return complete && !hasCause; }
  };

  void hold(const PodTeardown& record, std::string object);
  void remove(const std::string& podUid);

  Storage& storage_;
  size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable_any filled_;
  std::map<std::string, Entry> entries_;
  // With the version that this outbox wrote, if it did: replacing that one needs no read first.
  StringMap openInApi_;
  size_t bytes_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace ebb::agent
