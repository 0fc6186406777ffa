// Reads the resources that other components reserve through Node annotations. An error says why an annotation
// is ignored.
#pragma once

#include <array>

#include "controller/colocation/model/amount.h"
#include "kube/core.h"

namespace ebb::colocation {

inline constexpr const char* kBatchCpu = "kubernetes.io/batch-cpu";
inline constexpr const char* kBatchMemory = "kubernetes.io/batch-memory";
inline constexpr const char* kMidCpu = "kubernetes.io/mid-cpu";
inline constexpr const char* kMidMemory = "kubernetes.io/mid-memory";
inline constexpr std::array kExtendedResources{kBatchCpu, kBatchMemory, kMidCpu, kMidMemory};

Result<Amount> annotatedReservation(const kube::Node& node);

// Returns the batch resources that another scheduler, such as YARN, has allocated.
Result<Amount> thirdPartyBatch(const kube::Node& node);

}  // namespace ebb::colocation
