// Decides which stale objects may go, and when. No I/O and no clock of its own; safe from any thread.
//
// An object may go once it has sat out its quarantine, and either this process watched its Node being
// deleted or a sweep has passed it with the brake off.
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

struct Sweep {
  std::optional<std::string> brake;
  std::set<std::string> nodes;  // that have leftovers which no sweep had passed before
};

struct QuarantineReview {
  std::vector<Candidate> due;
  std::optional<Duration> again;  // when more will be
  bool foundAlive = false;        // and was not at the last look
};

class QuarantineTracker {
 public:
  // Leftovers that turn up this long after a watched deletion are no longer put down to it.
  static constexpr Duration kMemory = 10min;

  explicit QuarantineTracker(Duration quarantine) : period_(quarantine) {}

  void noteNode(const kube::Change<kube::Node>& change, BootTime now);

  [[nodiscard]] bool hasNode(const std::string& node) const;
  [[nodiscard]] bool watched(const std::string& node) const;

  // Takes every object of every kind. Once on, the brake holds until nothing that it stopped is stale.
  Sweep sweep(const std::vector<Candidate>& all, BootTime now);

  // Of one node's objects, those that are stale and need no person's consent.
  [[nodiscard]] std::vector<Candidate> admitted(const std::string& node,
                                                std::vector<Candidate> objects) const;

  // Starts the quarantine of those that are new. A heartbeat starts it again for all.
  QuarantineReview review(const std::string& node, const std::vector<Candidate>& objects,
                          const cleanup::NodeLiveness& liveness, BootTime now, WallTime wall);

  // The object is not to be admitted again while its Node stays gone.
  void dismiss(const Candidate& candidate);
  void restartQuarantine(const std::string& node);
  void restartQuarantines();

 private:
  // Of a node that is gone.
  struct NodeEntry {
    std::optional<BootTime> watchedAt;
    std::set<std::string> passed;  // UIDs, as are the others' keys
    std::set<std::string> dismissed;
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
  std::set<std::string> stopped_;  // UIDs of what the brake came on for
};

}  // namespace ebb::controller
