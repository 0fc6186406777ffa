// Groups the findings of several pods, for a workload or a node. Findings are one group if they have the same
// code, container, port, severity and kind of remedy. Each group lists its pods.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// These return a pod's findings as groups of one.
std::vector<Cause> causeGroupsOf(const PodTeardown& record);
std::vector<Harm> harmGroupsOf(const PodTeardown& record);

// A group has the facts and the cost of its costliest pod. Warnings come first.
void joinGroups(std::vector<Cause>& groups, const std::vector<Cause>& more);

// A group has the facts of its first pod and the count of all. Every group that needs a sleep gets the
// longest that any pod needed.
void joinGroups(std::vector<Harm>& groups, const std::vector<Harm>& more);

// Keeps one entry of each kind.
void joinGroups(std::vector<NotWatched>& groups, const std::vector<NotWatched>& more);

// On a node, containers and ports of the same name have nothing in common, so its groups name none.
std::vector<Harm> groupHarmsOfNode(const std::vector<const PodTeardown*>& records);

// Returns what was not watched in any one of the pods.
std::vector<NotWatched> groupNotWatched(const std::vector<const PodTeardown*>& records);

}  // namespace ebb::diagnosis
