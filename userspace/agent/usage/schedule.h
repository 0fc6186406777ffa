// Decides when the next usage report is due.
#pragma once

#include "agent/usage/history.h"
#include "kube/backoff.h"

namespace ebb::usage {

class ReportSchedule {
 public:
  // An exit is reported at once, but a burst of exits is reported only this often.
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

  void failed(const Error& error, BootTime now) { retryAt_ = now + backoff_.afterFailure(error, now); }

  // Makes the next report due at once.
  void restart() { reportedAt_.reset(); }

 private:
  std::optional<BootTime> reportedAt_;
  BootTime exitReportedAt_;
  BootTime retryAt_;
  kube::Backoff backoff_{"reporting usage"};
};

}  // namespace ebb::usage
