// Decides whether another program, such as koordlet, is reporting this node's usage. Only its reports count,
// because koordlet can run with its reports turned off.
#pragma once

#include "controller/colocation/model/kinds.h"

namespace ebb::usage {

class OtherWriter {
 public:
  static constexpr int kMissedReports = 3;

  // Returns the program's name, or empty text if there is none. `period` is the report interval.
  std::string activeIn(const colocation::NodeMetric& metric, Duration period, WallTime now) {
    if (!metric.report) return "";
    const WallTime dated = metric.report->at;
    // A report that is dated in the future counts from when it was first seen.
    if (std::exchange(dated_, dated) != dated) writtenAt_ = std::min(dated, now);
    return now < after(writtenAt_, kMissedReports * period) ? metric.report->otherWriter : "";
  }

 private:
  WallTime dated_;
  WallTime writtenAt_;
};

}  // namespace ebb::usage
