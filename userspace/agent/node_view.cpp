#include "agent/node_view.h"

#include <algorithm>

#include "diagnosis/node/drainers.h"

namespace ebb::agent {

NodeView::NodeView(const kube::Client& client, std::string nodeName, std::function<void(PodSeen)> seen)
    : client_(client), clock_(client.clock()), name_(std::move(nodeName)), watches_(client) {
  node_.onChange([this, seen](const kube::Change<OwnNode>& change) {
    {
      const std::scoped_lock lock(mutex_);
      uid_ = change.latest().meta.uid;
      drainer_ = change.latest().drainer;
    }
    if (change.before && change.after && change.before->shuttingDown == change.after->shuttingDown) return;
    const std::scoped_lock inOrder(notifyMutex_);
    for (const auto& pod : pods_.all()) seen(observationOf(*pod, /*isGone=*/false, change.late));
  });
  pods_.onChange([this, seen = std::move(seen)](const kube::Change<Pod>& change) {
    const std::scoped_lock inOrder(notifyMutex_);
    seen(observationOf(change.latest(), !change.after, change.late));
  });
  pods_.onSync([this] { listedAt_ = clock_.now(); });
  watches_.add(node_, {.resource = kube::kNodes.resource, .fields = kube::fieldIs("metadata.name", name_)});
  watches_.add(pods_, ownPods());
}

NodeView::OwnNode NodeView::parseOwnNode(json::View node) {
  return {kube::parseObject(node).meta,
          std::ranges::any_of(node["status"]["conditions"].items(),
                              [](json::View condition) {
                                return condition["type"].text() == "Ready" &&
                                       condition["message"].text().find("node is shutting down") !=
                                           std::string_view::npos;
                              }),
          std::string(diagnosis::drainerAtWork(kube::parseNode(node)).name)};
}

kube::Query NodeView::ownPods() const {
  return {.resource = kube::kPods.resource, .fields = kube::fieldIs("spec.nodeName", name_)};
}

bool NodeView::shuttingDown() const {
  const auto node = node_.get(name_);
  return node && node->shuttingDown;
}

bool NodeView::mayHaveMissedDeletion(const std::set<std::string>& exceptPodUids) const {
  std::set<std::string> staying = exceptPodUids;
  const auto note = [&](json::View pod) {
    if (const Meta meta = kube::parseObject(pod).meta; !meta.deleting()) staying.insert(meta.uid);
  };
  const auto listed = client_.until({}).withTimeoutNoRetry(5s).list(
      ownPods(), note, [] {}, "0");
  // Only an outage counts. Other errors are expected during an uninstall, which removes the permissions
  // first.
  if (!listed) return isOutage(listed.error());
  return std::ranges::any_of(
      pods(), [&](const auto& pod) { return !pod->meta.deleting() && !staying.contains(pod->meta.uid); });
}

std::string NodeView::uid() const {
  const std::scoped_lock lock(mutex_);
  return uid_;
}

void NodeView::assumeUid(const std::string& uid) {
  const std::scoped_lock lock(mutex_);
  if (uid_.empty()) uid_ = uid;
}

PodSeen NodeView::observationOf(Pod pod, bool isGone, bool late) const {
  std::string podUid = pod.cgroupUid();
  PodSeen view{clock_.now(), std::move(podUid), clock_.wall(), std::move(pod), uid(), gone(), isGone,
               late,         shuttingDown()};
  const std::scoped_lock lock(mutex_);
  view.drainer = drainer_;
  return view;
}

}  // namespace ebb::agent
