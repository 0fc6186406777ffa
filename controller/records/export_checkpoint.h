// Remembers which routine PodTeardowns have been exported, with one write for many of them. A label on one
// record holds a resourceVersion, and says that every routine record up to that version has been exported.
#pragma once

#include "controller/runtime/cluster.h"

namespace ebb::controller {

// Returns whether a checkpoint can stand for the record's own kExportedLabel.
bool isRoutine(const PodTeardown& record);
bool isRoutine(const auto& /*record*/) { return false; }

class ExportCheckpoint {
 public:
  explicit ExportCheckpoint(const Cluster& cluster) : cluster_(cluster) {}

  void startTerm();
  // Fails until the watch has delivered the last leader's last checkpoint.
  Result<> catchUp(const kube::Client& client);
  // Makes no request if the stored labels already say everything.
  Result<> write(const kube::Client& client);

  // Any thread may call these two.
  void add(const std::string& name, const std::string& version);
  [[nodiscard]] bool contains(const PodTeardown& record) const;

 private:
  // Adds the records that the store's checkpoint covers, and returns that checkpoint.
  uint64_t load();

  const Cluster& cluster_;
  bool caughtUp_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, std::string, std::less<>> exported_;  // exportLabelOf, by name
};

}  // namespace ebb::controller
