// Defines what the status of a Deployment, a StatefulSet or a DaemonSet says of its rollout.
#pragma once

#include "ebb/api/meta.h"

namespace ebb {

struct Rollout {
  Meta meta;
  int64_t generation = 0;
  bool observed = false;  // the rest describes that generation
  int64_t desired = 0;
  int64_t updated = 0;
  int64_t outdated = 0;  // pods that it has yet to replace
  int64_t available = 0;

  [[nodiscard]] bool updating() const { return !observed || outdated > 0; }
  [[nodiscard]] bool finished() const { return !updating() && available >= desired; }
};

}  // namespace ebb
