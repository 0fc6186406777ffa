// Parses and formats Kubernetes quantities exactly, without floating point.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "ebb/api/meta.h"

namespace ebb::kube {

// Both round away from zero, as Kubernetes does, and limit the result to the range of int64_t.
std::optional<int64_t> parseUnits(std::string_view quantity);
std::optional<int64_t> parseMillis(std::string_view quantity);

// Parses a resource list, and skips entries that are not quantities.
Resources parseResources(json::View list);
Json encodeResources(const Resources& resources);

void addTo(Resources& sum, const Resources& more);

}  // namespace ebb::kube
