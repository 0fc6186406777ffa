// Keeps the last valid value of Koordinator's ConfigMap, and withholds it while koord-manager is active. It
// reports both that and mistakes in the settings as Events. The keys are the names of Nodes with invalid
// overrides.
#pragma once

#include "controller/colocation/model/config.h"
#include "controller/colocation/model/kinds.h"
#include "controller/runtime/lease_observer.h"
#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class ConfigReconciler final : public Reconciler {
 public:
  ConfigReconciler(Cluster& cluster, colocation::ConfigLocation location);

  // Call these two before the watches start.
  void colocateByDefault() { config_ = std::make_shared<colocation::Config>(true); }
  void onChange(std::function<void()> handler) { handlers_.push_back(std::move(handler)); }

  // Returns null while koord-manager is active. Any thread may call it.
  [[nodiscard]] std::shared_ptr<const colocation::Config> current() const;

  Result<Requeue> reconcile(const std::string& name) override;
  void onStartedLeading() override;

 private:
  void reload();
  void announceChange() const;

  Result<Requeue> reportProblems();
  Result<Requeue> followManager();

  colocation::ConfigLocation location_;
  kube::Store<colocation::ConfigMap> configMaps_{colocation::parseConfigMap};
  Task reportProblems_ = addTask("problems", [this] { return reportProblems(); });
  Task followManager_ = addTask("manager", [this] { return followManager(); });
  LeaseObserver manager_;
  std::vector<std::function<void()>> handlers_;
  std::optional<StringMap> loaded_;  // used only by the ConfigMap's watch
  bool saidStandingDown_ = false;    // used only by the worker

  mutable std::mutex mutex_;
  std::shared_ptr<const colocation::Config> config_ = std::make_shared<colocation::Config>(false);
  std::vector<colocation::Problem> problems_;
};

}  // namespace ebb::controller
