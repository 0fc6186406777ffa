#include "controller/records/export_checkpoint.h"

#include <nlohmann/json.hpp>

#include "controller/records/export_label.h"

namespace ebb::controller {
namespace {

using StoredTeardowns = std::vector<std::shared_ptr<const PodTeardown>>;

uint64_t versionOf(const Meta& meta) { return parseInteger<uint64_t>(meta.resourceVersion).value_or(0); }

// A record that was restored into another cluster can have a checkpoint from that cluster's future.
uint64_t checkpointIn(const Meta& meta) {
  const uint64_t through = parseInteger<uint64_t>(meta.labels[kExportedThroughLabel]).value_or(0);
  return through < versionOf(meta) ? through : 0;
}

uint64_t latestCheckpointIn(const auto& objects) {
  uint64_t latest = 0;
  for (const auto& object : objects) latest = std::max(latest, checkpointIn(object->meta));
  return latest;
}

}  // namespace

// A record without kNamespaceLabel needs a write anyway, to get that label.
bool isRoutine(const PodTeardown& record) {
  return diagnosis::isSettled(record) && !record.status.needsAttention() && versionOf(record.meta) != 0 &&
         record.meta.labels.find(kNamespaceLabel);
}

void ExportCheckpoint::startTerm() {
  caughtUp_ = false;
  load();
}

uint64_t ExportCheckpoint::load() {
  const StoredTeardowns records = cluster_.podTeardowns.all();
  const uint64_t through = latestCheckpointIn(records);
  for (const auto& record : records) {
    if (isRoutine(*record) && versionOf(record->meta) <= through)
      add(record->meta.name, exportLabelOf(*record));
  }
  return through;
}

Result<> ExportCheckpoint::catchUp(const kube::Client& client) {
  if (caughtUp_) return {};
  const kube::Kind<kube::Object> kind{kube::kPodTeardowns.resource, kube::parseObject};
  auto labelled = EBB_TRY(client.list(kind, {.labels = kExportedThroughLabel, .metadataOnly = true}));
  caughtUp_ = load() >= latestCheckpointIn(kube::shared(std::move(labelled)));
  return caughtUp_ ? Result<>() : fail(Fault::Conflict, "the watch on the records is behind");
}

// The store shows the records as they were at one moment, so it has every version below its newest.
Result<> ExportCheckpoint::write(const kube::Client& client) {
  StoredTeardowns records = cluster_.podTeardowns.all();
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(exported_, [&](const auto& entry) { return !cluster_.podTeardowns.get(entry.first); });
  }
  const uint64_t stored = latestCheckpointIn(records);
  std::erase_if(records, [&](const auto& record) {
    return versionOf(record->meta) <= stored || !isRoutine(*record) || !needsExport(*record) ||
           !cluster_.identities.accept(*record);
  });
  std::ranges::sort(records, {}, [](const auto& record) { return versionOf(record->meta); });
  const auto label = [&](const PodTeardown& record, StringMap labels) {
    labels[kExportedLabel] = exportLabelOf(record);
    const Json metadata{{"uid", record.meta.uid}, {"labels", labels}};
    return client.mergePatch({kube::kPodTeardowns.resource, record.meta.name}, {{"metadata", metadata}});
  };

  const auto isExported = [this](const auto& record) { return contains(*record); };
  const auto firstWaiting = std::ranges::find_if_not(records, isExported);
  for (auto last = std::make_reverse_iterator(firstWaiting); last != records.rend(); ++last) {
    const auto written = label(**last, {{kExportedThroughLabel, (*last)->meta.resourceVersion}});
    EBB_TRY(orGone(written));
    if (written) break;
  }
  // No checkpoint can pass a record that waits, so those behind it get labels of their own.
  for (auto record = firstWaiting; record != records.end(); ++record) {
    if (isExported(*record)) EBB_TRY(orGone(label(**record, {})));
  }
  return {};
}

void ExportCheckpoint::add(const std::string& name, const std::string& version) {
  const std::scoped_lock lock(mutex_);
  exported_[name] = version;
}

bool ExportCheckpoint::contains(const PodTeardown& record) const {
  if (!isRoutine(record)) return false;
  const std::scoped_lock lock(mutex_);
  return valueOf(exported_, record.meta.name) == exportLabelOf(record);
}

}  // namespace ebb::controller
