// What the API alone shows of a teardown, for a node with no agent. It cannot see signals or
// processes, and so says less.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

enum class NodeHealth : uint8_t { Heard, Silent, Gone };

struct ApiObservations {
  const Pod& first;  // the first version seen that is deleting
  const Pod& last;
  bool sawFirstDelete = false;  // else `first` may bear the kubelet's closing delete, which looks forced
  bool gone = false;
  WallTime startedAt;
  Duration elapsed{};
  std::optional<Duration> finishedAfter;  // when the API said that its containers had stopped
  NodeHealth node = NodeHealth::Heard;
  std::string nodeUid;
  bool wasUnreachable = false;  // an earlier verdict on this teardown said so
};

inline constexpr Duration kApiOverdue = 5s;

PodTeardown diagnoseFromApi(const ApiObservations& seen);

// For a deleting pod of which there is only the present version.
PodTeardown diagnoseFromApi(const Pod& pod, NodeHealth node, const std::string& nodeUid, WallTime now);

}  // namespace ebb::diagnosis
