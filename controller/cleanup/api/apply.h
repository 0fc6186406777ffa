// Carries out a plan for a person, keeping a copy of all that it deletes.
#pragma once

#include "controller/cleanup/model/findings.h"
#include "kube/client.h"

namespace ebb::cleanup {

inline constexpr uint32_t kDeletesPerSecond = 20;

// The object as `kubectl apply` can create it again, and keep it: its owners, which would have the garbage
// collector take it at once, move to an annotation.
std::string restorable(json::View object);

// Deletes the object if every guard still lets it, once its manifest is on disk in `folder`.
// Gives the reason if it was left alone.
Result<std::optional<std::string>> saveAndRemove(const kube::Client& client, const Finding& finding,
                                                 const std::string& folder);

}  // namespace ebb::cleanup
