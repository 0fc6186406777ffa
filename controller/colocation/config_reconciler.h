// What the colocation jobs act on: the last good configuration, unless Koordinator's own manager is at
// work on the same objects. As a job, it tells the operator of both.
#pragma once

#include "controller/colocation/model/config.h"
#include "controller/colocation/model/kinds.h"
#include "controller/runtime/lease_observer.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class ConfigReconciler final : public Reconciler {
 public:
  ConfigReconciler(Cluster& cluster, colocation::ConfigLocation location);

  // Both before the watches start.
  void colocateByDefault() { config_ = std::make_shared<colocation::Config>(true); }
  void onChange(std::function<void()> handler) { handlers_.push_back(std::move(handler)); }

  // Null while standing down. Any thread.
  [[nodiscard]] std::shared_ptr<const colocation::Config> current() const;

  Result<> reconcile(const std::string& key) override;

 private:
  void reload();
  void announceChange() const;

  Result<> reportProblems();
  Result<> reportOverrides(const std::string& name);
  Result<> followManager();

  Cluster& cluster_;
  colocation::ConfigLocation location_;
  kube::Store<colocation::ConfigMap> configMaps_{colocation::parseConfigMap};
  LeaseObserver manager_;
  std::vector<std::function<void()>> handlers_;
  std::optional<StringMap> loaded_;  // touched by the ConfigMap's watch alone
  bool saidStandingDown_ = false;    // by this job alone

  mutable std::mutex mutex_;
  std::shared_ptr<const colocation::Config> config_ = std::make_shared<colocation::Config>(false);
  std::vector<colocation::Problem> problems_;
};

}  // namespace ebb::controller
