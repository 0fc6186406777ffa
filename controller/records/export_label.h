// Decides from a stored record whether it has been exported. This code does no I/O.
#pragma once

#include "diagnosis/node/settling.h"

namespace ebb::controller {

// Returns the value of kExportedLabel for this version of a finished record. A record is exported again only
// if its outcome, its duration or its count of failed requests changes, or its outage ends. The value is
// stored, so it must stay the same in every release.
std::string exportLabelOf(const PodTeardown& record);
std::string exportLabelOf(const NodeTeardown& record);
std::string exportLabelOf(const ContainerRestart& record);

bool needsExport(const auto& record) {
  return diagnosis::isSettled(record) && record.meta.labels[kExportedLabel] != exportLabelOf(record);
}

}  // namespace ebb::controller
