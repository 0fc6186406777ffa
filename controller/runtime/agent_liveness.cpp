#include "controller/runtime/agent_liveness.h"

namespace ebb::controller {

AgentLiveness::AgentLiveness(kube::Store<NodeTracer>& tracers, const ApiConnectivity& connectivity)
    : connectivity_(connectivity) {
  tracers.onChange([this](const kube::Change<NodeTracer>& change) {
    const std::scoped_lock lock(mutex_);
    if (!change.after) {
      seenAt_.erase(change.before->meta.name);
    } else if (!change.before || change.before->status.heartbeatAt != change.after->status.heartbeatAt) {
      seenAt_[change.after->meta.name] = connectivity_.clock().now();
    }
  });
}

Duration AgentLiveness::presentFor(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  const auto heard = seenAt_.find(node);
  return heard == seenAt_.end() ? Duration::zero() : connectivity_.leftOf(kAgentAbsentAfter, heard->second);
}

}  // namespace ebb::controller
