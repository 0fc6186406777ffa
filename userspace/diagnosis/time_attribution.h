// Attributes each millisecond of a teardown to at most one cause. The cause that is added first gets it.
#pragma once

#include <set>

#include "ebb/api/records.h"

namespace ebb::diagnosis {

class TimeAttributor {
 public:
  TimeAttributor() = default;
  // Use this when the record's duration is known. If the record is open, the cause that gets its last
  // millisecond is marked as ongoing.
  explicit TimeAttributor(const TeardownStatus& status)
      : presentMs_(status.complete() ? 0 : status.durationMs) {}

  // Marks the free part of [fromMs, toMs) as used, and returns the length of that part.
  int64_t take(int64_t fromMs, int64_t toMs);

  // Attributes the free part of [fromMs, toMs) to a cause. Causes with the same code, container, culprit and
  // severity are merged. The result has the texts of the first one and the pods of all.
  void attribute(int64_t fromMs, int64_t toMs, Cause cause);

  [[nodiscard]] int64_t freeIn(int64_t fromMs, int64_t toMs) const;

  // Returns the causes, highest cost first.
  [[nodiscard]] std::vector<Cause> causes() const;

 private:
  int64_t presentMs_ = 0;
  std::vector<std::pair<int64_t, int64_t>> free_{{0, INT64_MAX}};
  std::vector<Cause> causes_;
  std::set<std::pair<size_t, std::string>> listedPods_;  // each with the index of its cause
};

}  // namespace ebb::diagnosis
