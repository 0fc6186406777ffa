// Groups the findings of several pods, for a workload or a node. Findings are one group if they have the same
// code, container, severity and kind of remedy. Each group lists its pods.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// On a node, containers of the same name have nothing in common, so its groups name none.
enum class GroupFor : uint8_t { Workload, Node };

// A group has the facts and the cost of its costliest pod. Warnings come first.
std::vector<Cause> groupCauses(const std::vector<const PodTeardown*>& records);

// A group has the facts of its first pod and the count of all. Every group that needs a sleep gets the
// longest that any pod needed.
std::vector<Harm> groupHarms(const std::vector<const PodTeardown*>& records, GroupFor subject);

// Returns what was not watched in any one of the pods.
std::vector<NotWatched> groupNotWatched(const std::vector<const PodTeardown*>& records);

}  // namespace ebb::diagnosis
