// Keeps the timelines of finished teardowns while the agent watches for their late clients, and decides when
// a record needs a correction. It does no I/O and reads no clock.
#pragma once

#include <map>

#include "diagnosis/pod/diagnose.h"

namespace ebb::diagnosis {

class GonePods {
 public:
  struct Correction {
    PodTeardown record;
    std::vector<Harm> newHarms;  // the Warnings whose code the record has not had before
  };

  explicit GonePods(Thresholds thresholds) : thresholds_(thresholds) {}

  // Keeps the pod only if its address is watched. `written` is the status of its finished record.
  void add(const std::string& podUid, Timeline timeline, const PodTeardown::Status& written, BootTime now);

  // Returns false if the read adds nothing.
  bool observe(const Occupancy& read);

  // Drops the pod if its watch is over.
  std::optional<Correction> review(const std::string& podUid);

  // Drops the pods that are no longer read, as at the end of a capture.
  void expire(BootTime now);

  [[nodiscard]] bool empty() const { return pods_.empty(); }
  [[nodiscard]] bool contains(const std::string& podUid) const { return pods_.contains(podUid); }
  [[nodiscard]] std::vector<std::string> uids() const;

 private:
  struct Gone {
    Timeline timeline;
    BootTime since;
    std::string written;  // the correctionKey of its last record
    std::vector<Harm> warned;
    bool changed = false;
  };

  Thresholds thresholds_;
  std::map<std::string, Gone> pods_;
};

}  // namespace ebb::diagnosis
