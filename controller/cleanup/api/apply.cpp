#include "controller/cleanup/api/apply.h"

#include <nlohmann/json.hpp>

#include "controller/cleanup/api/heartbeats.h"
#include "kube/guarded_delete.h"

namespace ebb::cleanup {
namespace {

// An object's name may be too long for a file name, and may contain any character except a slash.
std::string manifestName(const Finding& finding) {
  constexpr size_t kMaxStem = 180;
  return fmt::format(
      "{}-{}.json",
      kube::urlEncoded(lowercase(finding.resource.kind) + "-" + finding.meta.name).substr(0, kMaxStem),
      kube::urlEncoded(finding.meta.uid));
}

}  // namespace

std::string restorable(json::View object) {
  Json manifest = object.toJson();
  Json& metadata = manifest["metadata"];
  if (const json::View owners = object["metadata"]["ownerReferences"])
    metadata["annotations"]["ebbtrace.io/former-owners"] = owners.serialized();
  for (const char* key : {"uid", "resourceVersion", "generation", "creationTimestamp", "selfLink",
                          "managedFields", "ownerReferences"})
    metadata.erase(key);
  return json::dump(manifest, 2) + "\n";
}

Result<std::optional<std::string>> saveAndRemove(const kube::Client& client, const Finding& finding,
                                                 const std::string& folder) {
  constexpr const char* kChanged = "it has changed since the plan was made";
  constexpr const char* kGone = "it was already deleted";
  const auto object = client.get(finding.ref());
  if (object.failedWith(Fault::NotFound)) return kGone;
  if (!object) return object.error();
  const json::View metadata = (*object)["metadata"];
  if (metadata["uid"].text() != finding.meta.uid ||
      metadata["resourceVersion"].text() != finding.meta.resourceVersion)
    return kChanged;

  const NodeLiveness liveness = EBB_TRY(readLiveness(client, finding.node));
  const WallTime now = client.clock().wall();
  if (liveness.aliveFor(now) > Duration::zero()) return "the node is alive: " + liveness.describe(now);

  EBB_TRY(makeDirectories(folder));
  const std::string path = folder + "/" + manifestName(finding);
  EBB_TRY(writeFile(path, restorable(object->root())));
  const Result<kube::Removal> removed = kube::removeIfNodeGone(
      client, finding.ref(), {finding.meta.uid, finding.meta.resourceVersion}, finding.node);
  // After an error other than a conflict, the delete may have succeeded, so keep the copy.
  if (!removed && !removed.failedWith(Fault::Conflict)) return removed.error();
  if (removed && *removed == kube::Removal::Deleted) return std::optional<std::string>();
  // Remove the copy, so that restoring the folder cannot overwrite an object that still exists.
  if (::unlink(path.c_str()) != 0) return systemError("remove " + path);
  if (!removed) return kChanged;
  return *removed == kube::Removal::NodeExists ? "its Node exists again" : kGone;
}

}  // namespace ebb::cleanup
