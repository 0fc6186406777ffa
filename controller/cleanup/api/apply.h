// Deletes the objects in a plan for `ebb clean --apply`, and saves a copy of each one first.
#pragma once

#include "controller/cleanup/model/findings.h"
#include "kube/client.h"

namespace ebb::cleanup {

inline constexpr uint32_t kDeletesPerSecond = 20;

// Returns a manifest from which `kubectl apply` can create the object again. The owner references move to an
// annotation, because the garbage collector would otherwise delete the restored object at once.
std::string restorable(json::View object);

// Saves the object's manifest in `folder`, and then deletes the object if every safety check still passes.
// Returns the reason if it did not delete the object.
Result<std::optional<std::string>> saveAndRemove(const kube::Client& client, const Finding& finding,
                                                 const std::string& folder);

}  // namespace ebb::cleanup
