// Publishes Kubernetes Events. Events expire after an hour, so they only refer to a record and never replace
// it.
#pragma once

#include "kube/client.h"

namespace ebb::kube {

struct Event {
  Ref regarding;
  std::string uid;
  std::string reason;
  std::string action;
  std::string note;
  bool warning = true;
  // Events with the same object, reason and occasion get the same name, so publishing again creates no
  // duplicate.
  std::string occasion;
};

Result<> publish(const Client& client, const Event& event);

// Fails only if a retry could help. An Event that is refused, for example by a namespace's quota, is logged.
Result<> publishUnlessRefused(const Client& client, const Event& event);

}  // namespace ebb::kube
