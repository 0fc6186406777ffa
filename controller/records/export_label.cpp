#include "controller/records/export_label.h"

#include "base/text.h"
#include "diagnosis/findings/findings.h"

namespace ebb::controller {

std::string exportLabelOf(const PodTeardown& record) {
  std::string version = std::to_string(record.status.durationMs);
  // A record of 0.1.0 has no port in its harms, and must keep its label.
  if (std::ranges::any_of(record.status.harms, [](const Harm& harm) { return harm.port.has_value(); }))
    version += fmt::format(" {}", diagnosis::failedRequestsOf(record.status));
  if (const Harm* outage = record.status.outage(); outage != nullptr && outage->warns())
    version += outage->facts.current ? " outage" : " outage ended";
  return hashOf(version);
}

std::string exportLabelOf(const NodeTeardown& record) {
  const NodeTeardown::Status& status = record.status;
  return hashOf(fmt::format("{} {}", status.outcome ? nameOf(*status.outcome) : "", status.durationMs));
}

std::string exportLabelOf(const ContainerRestart& record) {
  return hashOf(formatMicros(record.status.startedAt));
}

}  // namespace ebb::controller
