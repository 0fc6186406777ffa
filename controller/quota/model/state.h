// Turns what the API shows of pods, records, quotas and Nodes into a ledger. A pod's standing is a
// function of the latest of each, so their order does not matter and nothing is released twice.
#pragma once

#include <unordered_map>

#include "controller/quota/model/release.h"
#include "controller/quota/model/runtime.h"

namespace ebb::quota {

class QuotaState {
 public:
  using RecordPtr = std::shared_ptr<const PodTeardown>;
  // How much longer that node's agent counts as present.
  using Presence = std::function<Duration(const std::string& node)>;

  struct Entry {
    PodPtr pod;  // its last version, or as much of it as its record holds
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

  // Applies the passing of time, and says how soon that could matter again.
  std::optional<Duration> review();

  // Grows with each change that can alter a decision.
  [[nodiscard]] uint64_t revision() const { return revision_; }

  const UsageTotals& totals();
  std::map<std::string, QuotaUsage> usages();

  [[nodiscard]] Release release() const { return release_; }
  [[nodiscard]] QuotaPtr quota(const std::string& key) const { return valueOf(quotas_, key); }
  [[nodiscard]] const Entry* find(const std::string& uid) const;
  // By UID.
  [[nodiscard]] const std::unordered_map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::set<std::string>& claimed() const { return claimed_; }
  // Abandoned pods that still count.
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
