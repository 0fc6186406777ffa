#include "kube/guarded_delete.h"

#include <algorithm>

#include "kube/core.h"

namespace ebb::kube {

bool isNodeName(std::string_view name) {
  constexpr size_t kMaxValue = 253;
  const auto alphanumeric = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  return !name.empty() && name.size() <= kMaxValue && alphanumeric(name.front()) &&
         alphanumeric(name.back()) &&
         std::ranges::all_of(name, [&](char c) { return alphanumeric(c) || c == '-' || c == '.'; });
}

Result<Removal> removeIfNodeGone(const Client& client, const Ref& object, const Preconditions& preconditions,
                                 const std::string& nodeName) {
  if (!isNodeName(nodeName)) return fail(Fault::Invalid, "\"{}\" cannot be the name of a Node", nodeName);
  if (preconditions.uid.empty() || preconditions.resourceVersion.empty())
    return fail(Fault::Invalid, "a guarded delete needs a UID and a resource version");

  const auto node = client.get({kNodes.resource, nodeName});
  if (node) return Removal::NodeExists;
  if (!node.failedWith(Fault::NotFound)) return node.error().within("reading Node " + nodeName);

  // Try only once, because the Node could be created again during the wait for a retry.
  const Result<> removed = client.withTimeoutNoRetry(30s).remove(object, preconditions);
  if (removed.failedWith(Fault::NotFound)) return Removal::AlreadyGone;
  if (!removed) return removed.error();
  return Removal::Deleted;
}

}  // namespace ebb::kube
