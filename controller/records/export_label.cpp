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

bool printedByFirstRelease(json::View record, std::optional<WallTime> firstReleaseLedUntil) {
  const json::View metadata = record["metadata"];
  if (!firstReleaseLedUntil || metadata["labels"][kExportedLabel]) return false;
  // The end of the teardown would not do, because an agent may send a record long after that.
  std::optional<WallTime> writtenAt = parseTime(metadata["creationTimestamp"].text());
  for (const json::View entry : metadata["managedFields"].items()) {
    if (entry["fieldsV1"]["f:status"]) writtenAt = std::max(writtenAt, parseTime(entry["time"].text()));
  }
  // The server rounds its times down to a second. In doubt, a repeated line is better than a lost one.
  return writtenAt && *writtenAt + 1s <= *firstReleaseLedUntil;
}

}  // namespace ebb::controller
