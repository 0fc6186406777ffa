#include "controller/runtime/agent_liveness.h"

namespace ebb::controller {

Agents::Agents(kube::Store<NodeTracer>& tracers, const Contact& contact) : contact_(contact) {
  tracers.onChange([this](const kube::Change<NodeTracer>& change) {
    const std::scoped_lock lock(mutex_);
    if (!change.after) {
      heardAt_.erase(change.before->meta.name);
    } else if (!change.before || change.before->status.heartbeatAt != change.after->status.heartbeatAt) {
      heardAt_[change.after->meta.name] = contact_.clock().now();
    }
  });
}

Duration Agents::presentFor(const std::string& node) const {
  const std::scoped_lock lock(mutex_);
  const auto heard = heardAt_.find(node);
  return heard == heardAt_.end() ? Duration::zero() : contact_.leftOf(kAgentAbsentAfter, heard->second);
}

}  // namespace ebb::controller
