// Koordinator's classes of pods.
#pragma once

#include "ebb/api/pod.h"

namespace ebb::colocation {

EBB_NAMED_ENUM(Qos, LSE, LSR, LS, BE, SYSTEM)

enum class Priority : uint8_t { None, Prod, Mid, Batch, Free };

// "koord-prod" and so on; None is the empty name, and any unknown one.
std::string_view priorityName(Priority priority);
Priority priorityNamed(std::string_view name);

Qos qosOf(const Pod& pod);
Priority priorityOf(const Pod& pod);

// Whether what it uses is kept from batch work.
inline bool isHigh(Priority priority) { return priority != Priority::Batch && priority != Priority::Free; }

}  // namespace ebb::colocation
