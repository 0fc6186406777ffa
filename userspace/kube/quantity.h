// Kubernetes quantities, exactly: no floating point is involved.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "ebb/api/meta.h"

namespace ebb::kube {

// Both round away from zero, as Kubernetes does, and saturate.
std::optional<int64_t> parseUnits(std::string_view quantity);
std::optional<int64_t> parseMillis(std::string_view quantity);

// A resource list. Entries that are not quantities are left out.
Resources parseResources(json::View list);
Json encodeResources(const Resources& resources);

void addTo(Resources& sum, const Resources& more);

}  // namespace ebb::kube
