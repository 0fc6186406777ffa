// Bills each millisecond of a teardown to at most one cause: the first that asks for it.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

class TimeAttributor {
 public:
  TimeAttributor() = default;
  // For a record whose duration is known. If it is open, the cause that gets its last millisecond is ongoing.
  explicit TimeAttributor(const TeardownStatus& status)
      : presentMs_(status.complete() ? 0 : status.durationMs) {}

  // Takes what is still free of [fromMs, toMs), and says how much that was.
  int64_t take(int64_t fromMs, int64_t toMs);

  // Charges that to a cause. Causes with one code, container and culprit become one, in the words of
  // the first; their pods are joined.
  void attribute(int64_t fromMs, int64_t toMs, Cause cause);

  [[nodiscard]] int64_t freeIn(int64_t fromMs, int64_t toMs) const;

  // Costliest first.
  [[nodiscard]] std::vector<Cause> causes() const;

 private:
  int64_t presentMs_ = 0;
  std::vector<std::pair<int64_t, int64_t>> free_{{0, INT64_MAX}};
  std::vector<Cause> causes_;
};

}  // namespace ebb::diagnosis
