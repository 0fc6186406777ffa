// Diagnoses a pod's teardown from the API alone, for a node without an agent. The API does not show signals
// or processes, so this finds fewer causes.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

enum class NodeHealth : uint8_t { Heard, Silent, Gone };

// Decides the health of a Node that exists. One whose agent still reports is reachable, whatever its kubelet
// does.
constexpr NodeHealth nodeHealth(bool kubeletSilent, bool agentAbsent) {
  return kubeletSilent && agentAbsent ? NodeHealth::Silent : NodeHealth::Heard;
}

struct ApiObservations {
  const Pod& first;  // the first version seen that has a deletionTimestamp
  const Pod& last;
  // If this is false, `first` may show the kubelet's final delete, which looks like a forced delete.
  bool sawFirstDelete = false;
  bool gone = false;
  WallTime startedAt;
  Duration elapsed{};
  std::optional<Duration> finishedAfter;  // when the API said that its containers had stopped
  NodeHealth node = NodeHealth::Heard;
  std::string nodeUid;
  bool wasUnreachable = false;  // an earlier diagnosis of this teardown found NodeUnreachable
  bool leftOnPurpose = false;
};

inline constexpr Duration kApiOverdue = 5s;

PodTeardown diagnoseFromApi(const ApiObservations& seen);

// Diagnoses a terminating pod when only its current version is known.
PodTeardown diagnoseFromApi(const Pod& pod, NodeHealth node, const std::string& nodeUid, WallTime now);

}  // namespace ebb::diagnosis
