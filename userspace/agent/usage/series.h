// Stores one target's usage as one sample each second, and calculates statistics over a window of samples.
#pragma once

#include <deque>

#include "agent/usage/counters.h"
#include "controller/colocation/model/amount.h"

namespace ebb::usage {

using colocation::Amount;

struct Sample {
  BootTime at;
  Amount usage;
  int64_t cache = 0;

  [[nodiscard]] Amount amount(bool withCache) const { return usage + Amount{0, withCache ? cache : 0}; }
};

struct Window {
  Duration length{};  // back from the newest sample
  bool withCache = false;
};

class Series {
 public:
  // Calculates a sample from these counters and the previous ones. The first call returns nothing.
  std::optional<Sample> measure(BootTime at, const Counters& counters);
  // Adds the sample, and drops the samples that are older than `keep`.
  void add(const Sample& sample, Duration keep);

  [[nodiscard]] bool empty() const { return samples_.empty(); }
  [[nodiscard]] Duration span() const {
    return empty() ? Duration() : samples_.back().at - samples_.front().at;
  }

  // These require at least one sample.
  [[nodiscard]] const Sample& latest() const { return samples_.back(); }
  [[nodiscard]] Amount mean(Window window) const;
  // Returns "avg", "p50", "p90", "p95" and "p99". The result is empty until the samples cover half the
  // window.
  [[nodiscard]] std::map<std::string, Amount> aggregates(Window window) const;

 private:
  [[nodiscard]] std::deque<Sample>::const_iterator start(Window window) const;

  std::optional<std::pair<BootTime, Duration>> lastCpu_;
  std::deque<Sample> samples_;
};

}  // namespace ebb::usage
