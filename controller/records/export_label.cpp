#include "controller/records/export_label.h"

#include "base/text.h"

namespace ebb::controller {

std::string exportLabelOf(const PodTeardown& record) {
  return hashOf(std::to_string(record.status.durationMs));
}

std::string exportLabelOf(const NodeTeardown& record) {
  const NodeTeardown::Status& status = record.status;
  return hashOf(fmt::format("{} {}", status.outcome ? nameOf(*status.outcome) : "", status.durationMs));
}

}  // namespace ebb::controller
