// The agent's own metrics; docs/operations.md lists them.
#pragma once

#include <map>

#include "ebb/api/records.h"
#include "tracer/tracer.h"

namespace ebb::agent {

void countDropped(const char* reason, size_t records);
void showOutbox(size_t records);

class TeardownMetrics {
 public:
  // Starts every counter at zero, so that its first increase shows in a rate.
  TeardownMetrics();

  void note(const PodTeardown& record);
  void note(const tracer::Losses& losses);
  // Its Node came back, and it is not going after all.
  void withdraw(const std::string& podUid);

 private:
  struct Open {
    WallTime startedAt;
    bool overdue = false;
    bool outliving = false;
  };

  void showOpen() const;

  std::map<std::string, Open> open_;
  tracer::Losses counted_;
};

}  // namespace ebb::agent
