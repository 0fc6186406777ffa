// One subject's usage over time: a sample a second, and what is said of a window of them.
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
  // The sample that these counters make with the previous ones; the first make none.
  std::optional<Sample> measure(BootTime at, const Counters& counters);
  // Drops what is older than `keep`.
  void add(const Sample& sample, Duration keep);

  [[nodiscard]] bool empty() const { return samples_.empty(); }
  [[nodiscard]] Duration span() const {
    return empty() ? Duration() : samples_.back().at - samples_.front().at;
  }

  // These need a sample.
  [[nodiscard]] const Sample& latest() const { return samples_.back(); }
  [[nodiscard]] Amount mean(Window window) const;
  // Under "avg", "p50", "p90", "p95" and "p99"; nothing until the samples span half the window.
  [[nodiscard]] std::map<std::string, Amount> aggregates(Window window) const;

 private:
  [[nodiscard]] std::deque<Sample>::const_iterator start(Window window) const;

  std::optional<std::pair<BootTime, Duration>> lastCpu_;
  std::deque<Sample> samples_;
};

}  // namespace ebb::usage
