// Decides whether clients reach a pod through a Service.
#pragma once

#include <span>

#include "diagnosis/pod/monitors.h"
#include "ebb/api/service.h"

namespace ebb::diagnosis {

// Returns a Service that selects the pod and is not only for monitoring, or null.
inline const Service* serviceForClientsOf(const Pod& pod, std::span<const Service> services) {
  const auto hasLabel = [&](const auto& label) { return pod.meta.labels.find(label.first) == label.second; };
  const auto found = std::ranges::find_if(services, [&](const Service& service) {
    return service.meta.ns == pod.meta.ns && !service.selector.empty() &&
           std::ranges::all_of(service.selector, hasLabel) &&
           (service.portNames.empty() || !std::ranges::all_of(service.portNames, isMonitoringPortName));
  });
  return found == services.end() ? nullptr : &*found;
}

}  // namespace ebb::diagnosis
