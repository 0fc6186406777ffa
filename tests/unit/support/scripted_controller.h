// Stores that a test fills, and an API server that it scripts. Any other request fails the test.
#pragma once

#include "controller/runtime/reconciler.h"
#include "unit/support/scripted_api.h"

namespace ebb::controller {

inline Json objectNamed(const std::string& name, const std::string& uid) {
  return {{"metadata", {{"name", name}, {"uid", uid}, {"resourceVersion", "7"}}}};
}

class ScriptedController : public ::testing::Test, public testing::ScriptedCluster {
 public:
  // "GET PATCH", and so on.
  [[nodiscard]] std::string methods() const {
    std::vector<std::string> sent;
    sent.reserve(api->requests.size());
    for (const kube::Request& request : api->requests) sent.push_back(request.method);
    return join(sent, " ");
  }

  [[nodiscard]] Json lastBody() const { return Json::parse(api->requests.back().body); }

  // Handles the keys that are due, as the worker would. False if any failed.
  bool settle(Reconciler& reconciler) {
    if (!reconciler.queue().enabled()) reconciler.startTerm(client);
    bool succeeded = true;
    while (const auto handled = reconciler.queue().runOnce()) succeeded = succeeded && *handled;
    return succeeded;
  }

  Cluster cluster{client, "ebb-system"};
};

}  // namespace ebb::controller
