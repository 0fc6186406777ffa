// Calculates quota usage from pods, records, quotas and Nodes. A pod's state depends only on the latest
// version of each object, so the order of updates does not matter and no pod is released twice.
#pragma once

#include <unordered_map>

#include "controller/quota/model/release.h"
#include "controller/quota/model/runtime.h"

namespace ebb::quota {

class QuotaState {
 public:
  using RecordPtr = std::shared_ptr<const PodTeardown>;
  // Returns how much longer the node's agent counts as present.
  using Presence = std::function<Duration(const std::string& node)>;

  struct Entry {
    PodPtr pod;  // its last version, or the part that its record contains
    bool removed = false;
    PodQuotaState podState = PodQuotaState::Released;
    std::optional<BootTime> abandonedAt;
    std::optional<BootTime> reviewAt;
  };

  QuotaState(Release release, const Clock& clock, Presence presence)
      : release_(release), clock_(clock), presence_(std::move(presence)) {}

  void setPod(const PodPtr& pod, bool removed = false);
  void setRecord(const RecordPtr& record, bool removed = false);
  void setQuota(const QuotaPtr& quota, bool removed = false);
  void changeAllocatable(const Resources& before, const Resources& after);
  void agentChanged(const std::string& node);

  // Recounts the pods whose timers have expired, and returns the time until the next timer.
  std::optional<Duration> review();

  // The revision increases with each change that can affect a decision.
  [[nodiscard]] uint64_t revision() const { return revision_; }

  const UsageTotals& totals();
  std::map<std::string, QuotaUsage> usages();

  [[nodiscard]] Release release() const { return release_; }
  [[nodiscard]] QuotaPtr quota(const std::string& key) const { return valueOf(quotas_, key); }
  [[nodiscard]] const Entry* find(const std::string& uid) const;
  // The key is the pod's UID.
  [[nodiscard]] const std::unordered_map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::set<std::string>& claimed() const { return claimed_; }
  // Returns the number of abandoned pods (see isAbandoned) that still count.
  [[nodiscard]] size_t lingering() const;

 private:
  void recount(const std::string& uid);
  void uncount(const Entry& entry);
  void count(Entry& entry);
  [[nodiscard]] PodQuotaState podStateOf(const Pod& pod) const;

  Release release_;
  const Clock& clock_;
  Presence presence_;

  std::unordered_map<std::string, Entry> entries_;
  std::map<std::string, RecordPtr, std::less<>> records_;
  std::map<std::string, QuotaPtr, std::less<>> quotas_;
  std::multiset<std::string> claims_;
  Sum allocatable_;

  UsageTotals totals_;
  bool treeIsStale_ = false;
  uint64_t revision_ = 0;
  std::set<std::string> claimed_;
  std::set<std::pair<std::string, std::string>> abandoned_;  // node and UID
  std::set<std::pair<BootTime, std::string>> reviews_;
};

}  // namespace ebb::quota
