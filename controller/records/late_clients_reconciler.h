// Settles a record that still awaits late clients when its agent can no longer be watching, because that
// agent has crashed or its node has gone. The record keeps saying that its counts are a lower bound.
#pragma once

#include "controller/runtime/reconciler.h"

namespace ebb::controller {

class LateClientsReconciler final : public Reconciler {
 public:
  explicit LateClientsReconciler(Cluster& cluster);

  Result<Requeue> reconcile(const std::string& name) override;

 private:
  void onStartedLeading() override;
};

}  // namespace ebb::controller
