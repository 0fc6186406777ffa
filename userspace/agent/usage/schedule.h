// When the next report is due.
#pragma once

#include "agent/usage/history.h"
#include "kube/backoff.h"

namespace ebb::usage {

class ReportSchedule {
 public:
  // Exits are reported at once, but a burst of them only this often. News that comes in between waits.
  static constexpr Duration kExitSpacing = 1s;
  static constexpr Duration kArrivalSpacing = 5s;

  [[nodiscard]] BootTime due(ReportTrigger trigger, Duration period) const {
    if (!reportedAt_) return retryAt_;
    BootTime due = *reportedAt_ + (trigger == ReportTrigger::Arrival ? kArrivalSpacing : period);
    if (trigger == ReportTrigger::Exit) due = exitReportedAt_ + kExitSpacing;
    return std::max(due, retryAt_);
  }

  void succeeded(BootTime now, ReportTrigger trigger) {
    reportedAt_ = now;
    if (trigger == ReportTrigger::Exit) exitReportedAt_ = now;
    backoff_.reset();
  }

  void failed(BootTime now) { retryAt_ = now + backoff_.afterFailure(now); }

  // The next is due at once, as the first was.
  void restart() { reportedAt_.reset(); }

 private:
  std::optional<BootTime> reportedAt_;
  BootTime exitReportedAt_;
  BootTime retryAt_;
  kube::Backoff backoff_;
};

}  // namespace ebb::usage
