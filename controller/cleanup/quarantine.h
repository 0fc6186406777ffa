// Decides which stale objects may be deleted, and when. It does no I/O, has no clock, and is thread-safe.
//
// An object may be deleted when its quarantine has ended, and either this process watched the deletion of its
// Node, or a scan found the object while the brake was off.
#pragma once

#include <mutex>

#include "controller/cleanup/model/brake.h"
#include "controller/cleanup/model/liveness.h"
#include "controller/cleanup/model/reference.h"
#include "kube/core.h"
#include "kube/store.h"

namespace ebb::controller {

struct Candidate {
  const cleanup::Rule* rule = nullptr;
  const kube::Resource* resource = nullptr;
  std::shared_ptr<const cleanup::Reference> object;
};

struct Scan {
  std::optional<std::string> brake;
  std::set<std::string> nodes;  // with stale objects that no earlier scan had found
};

struct QuarantineReview {
  std::vector<Candidate> due;
  std::optional<Duration> again;  // when the next quarantine ends
  bool foundAlive = false;        // the node has heartbeats now, and had none at the last review
};

class QuarantineTracker {
 public:
  // Stale objects that appear later than this after a watched deletion need a scan.
  static constexpr Duration kMemory = 10min;

  explicit QuarantineTracker(Duration quarantine) : period_(quarantine) {}

  void noteNode(const kube::Change<kube::Node>& change, BootTime now);

  [[nodiscard]] bool hasNode(const std::string& node) const;
  [[nodiscard]] bool watched(const std::string& node) const;

  // Takes every object of every kind. The brake stays on until none of the objects that it stopped is stale.
  Scan scan(const std::vector<Candidate>& all, BootTime now);

  // Returns those of one node's objects that are stale and may be deleted without a person's approval.
  [[nodiscard]] std::vector<Candidate> eligible(const std::string& node,
                                                std::vector<Candidate> objects) const;

  // Starts the quarantine of new objects. A heartbeat from the node restarts it for all of them.
  QuarantineReview review(const std::string& node, const std::vector<Candidate>& objects,
                          const cleanup::NodeLiveness& liveness, BootTime now, WallTime wall);

  // Keeps `eligible` from returning the object again while its Node stays gone.
  void markHandled(const Candidate& candidate);
  void restartQuarantine(const std::string& node);
  // Returns the nodes whose quarantines it restarted.
  std::vector<std::string> restartQuarantines();
  // Forgets the deletions that are older than kMemory. A standby needs this, because it does not scan.
  void expire(BootTime now);

 private:
  // The state for one Node that is gone.
  struct NodeEntry {
    std::optional<BootTime> watchedAt;
    std::set<std::string> foundWhileUnbraked;  // these three are keyed by object UID
    std::set<std::string> handled;
    std::map<std::string, BootTime> staleSince;
    cleanup::NodeLiveness liveness;
    bool alive = false;
  };

  [[nodiscard]] bool isStale(const Candidate& candidate) const;
  [[nodiscard]] bool isWatched(const std::string& node) const;
  void updateBrake(const std::vector<cleanup::Tally>& tallies,
                   const std::vector<const cleanup::Reference*>& suspects);

  Duration period_;
  mutable std::mutex mutex_;
  cleanup::NodeNames nodes_;
  std::map<std::string, NodeEntry> entries_;
  std::optional<std::string> brake_;
  std::set<std::string> heldBack_;  // UIDs of the objects that turned the brake on
};

}  // namespace ebb::controller
