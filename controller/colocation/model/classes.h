// Finds a pod's Koordinator priority class and QoS class.
#pragma once

#include "ebb/api/pod.h"

namespace ebb::colocation {

EBB_NAMED_ENUM(Qos, LSE, LSR, LS, BE, SYSTEM)

enum class Priority : uint8_t { None, Prod, Mid, Batch, Free };

// These convert to and from names such as "koord-prod". An empty or unknown name means None.
std::string_view priorityName(Priority priority);
Priority priorityNamed(std::string_view name);

Qos qosOf(const Pod& pod);
Priority priorityOf(const Pod& pod);

// Returns whether usage at this priority is subtracted from the batch resources.
inline bool isHigh(Priority priority) { return priority != Priority::Batch && priority != Priority::Free; }

}  // namespace ebb::colocation
