// Keeps usage samples of the node, its pods and its host applications, and summarizes them. It does no I/O.
#pragma once

#include <set>

#include "agent/usage/series.h"
#include "controller/colocation/model/colocation.h"
#include "controller/colocation/model/kinds.h"

namespace ebb::usage {

// A NodeMetric's collect policy, clamped to the reporter's limits.
struct SamplingPolicy {
  static SamplingPolicy of(const colocation::CollectPolicy& spec);

  Duration period;
  Window mean;
  std::map<Duration, std::string> windows;  // with their names
};

// A pod or a host application.
struct UsageTarget {
  colocation::Usage identity;        // without an amount
  std::optional<Counters> counters;  // absent if it has no cgroup
  bool exited = false;               // it is ending, and has no process left
  std::set<std::string> instances;   // the IDs of a pod's containers, or of an application's cgroup

  [[nodiscard]] bool isPod() const { return !identity.uid.empty(); }
};

struct Aggregate {
  std::string duration;
  std::map<std::string, Amount> node;
  std::map<std::string, Amount> system;
};

struct Summary {
  Amount node;
  Amount system;
  std::vector<Aggregate> aggregates;
  std::vector<colocation::Usage> pods;  // by namespace, then name
  std::vector<colocation::Usage> hostApplications;
};

// Says why the next report is due. The names, in lower case, are the metric label `prompt`.
// Arrival: a new pod is missing from the last report, or has grown since. Exit: a reported target has ended.
EBB_NAMED_ENUM(ReportTrigger, Period, Arrival, Exit)

class History {
 public:
  // Tracks these targets, and forgets all others.
  void follow(const std::vector<UsageTarget>& targets);
  // Does the same, and takes a sample of each target. A target without counters loses its samples.
  void sample(BootTime at, const Counters& node, const std::vector<UsageTarget>& targets,
              const SamplingPolicy& policy);

  [[nodiscard]] bool empty() const { return node_.empty(); }
  [[nodiscard]] ReportTrigger trigger(const SamplingPolicy& policy) const;
  // There must be at least one sample.
  [[nodiscard]] Summary summary(const SamplingPolicy& policy) const;
  void noteReported(const SamplingPolicy& policy);

 private:
  struct Followed {
    UsageTarget target;
    Series series;
    std::optional<Amount> reported;
    std::set<std::string> instances;    // at the last sample
    std::optional<BootTime> startedAt;  // the first sample since an instance started
    bool sampled = false;               // at any time

    [[nodiscard]] Duration sinceStart() const;
    [[nodiscard]] std::optional<Amount> usage(const SamplingPolicy& policy) const;
  };

  Series node_;
  Series system_;
  std::map<std::tuple<std::string, std::string, std::string>, Followed>
      followed_;  // by namespace, name and UID
  bool lostReported_ = false;
};

}  // namespace ebb::usage
