// Defines what the printers print: records, together with what the command learned beside them.
#pragma once

#include "diagnosis/workload/summary.h"
#include "ebb/api/records.h"

namespace ebb::printers {

struct PodReport {
  PodTeardown record;
  std::string object;  // the record as JSON; the stored object if there is one
  std::string note;
  bool isOfNamesake = false;  // a later pod has this name, and is not being deleted
};

struct NodeReport {
  NodeTeardown record;
  std::string object;
  std::map<std::string, PodTeardown> pods;  // by UID
  std::string note;
  bool isOfNamesake = false;
};

struct WorkloadReport {
  std::string subject;  // such as "deployment/web in shop"
  Duration since{};
  std::vector<PodTeardown> records;  // the oldest comes first; the summaries may cover more
  diagnosis::WorkloadSummary summary;
  // The revision that stopped last comes first, and the answer is about that one. There is at least one.
  std::vector<diagnosis::WorkloadSummary> revisions;
  std::string running;  // the revision that runs now, if none of its pods has stopped
  std::string note;
  std::vector<Restart> restarts;  // of the revision that runs now; the latest first
};

}  // namespace ebb::printers
