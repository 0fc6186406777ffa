#include "controller/runtime/pod_identities.h"

namespace ebb::controller {
namespace {

// A record can arrive after its Pod has gone.
constexpr size_t kRemovedPodsRemembered = 10'000;

size_t hashOfUid(const std::string& uid) { return std::hash<std::string>()(uid); }

size_t identityOf(const PodRef& pod, const std::string& node) {
  return std::hash<std::string>()(join({pod.uid, pod.ns, pod.name, node}, "/"));
}

}  // namespace

PodIdentities::PodIdentities(kube::Store<Pod>& pods) {
  pods.onChange([this](const kube::Change<Pod>& change) {
    const Pod& pod = change.latest();
    // A record may be ahead of this watch, so a pod without a node contradicts nothing.
    if (pod.nodeName.empty() || (change.before && change.after && !change.before->nodeName.empty())) return;
    const std::scoped_lock lock(mutex_);
    identities_[hashOfUid(pod.meta.uid)] = identityOf(PodRef::of(pod), pod.nodeName);
    if (!change.after) removed_.push_back(hashOfUid(pod.meta.uid));
    for (; removed_.size() > kRemovedPodsRemembered; removed_.pop_front())
      identities_.erase(removed_.front());
  });
}

bool PodIdentities::contradict(const std::string& uid, const PodTeardown::Spec& spec) const {
  const std::scoped_lock lock(mutex_);
  const auto known = identities_.find(hashOfUid(uid));
  return known != identities_.end() && known->second != identityOf(spec.pod, spec.node.name);
}

}  // namespace ebb::controller
