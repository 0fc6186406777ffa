// Finds out why a namespace is still Terminating, for `ebb why ns/NAME`.
#pragma once

#include "cli/lookup.h"

namespace ebb::cli {

struct RemainingObject {
  std::string name;
  std::vector<std::string> finalizers;
  std::optional<Cause> cause;  // of a pod's teardown

  static void fields(auto& self, auto&& field) { EBB_FIELDS(name, finalizers, cause); }
};

struct RemainingKind {
  std::string resource;  // such as "pods" or "widgets.example.com"
  int64_t count = 0;
  std::vector<RemainingObject> objects;
  std::string error;  // why the objects could not be listed

  static void fields(auto& self, auto&& field) { EBB_FIELDS(resource, count, objects, error); }
};

struct UnavailableApi {
  std::string name;  // of the APIService
  std::string message;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(name, message); }
};

struct NamespaceReport {
  std::string name;
  int64_t terminatingMs = 0;
  std::vector<RemainingKind> remaining;
  std::vector<UnavailableApi> unavailableApiServices;
  std::vector<std::string> finalizers;  // on the Namespace itself, apart from that of Kubernetes
  std::vector<std::string> errors;      // those that the namespace controller reports
  std::vector<std::string> unchecked;   // what the user may not read

  static void fields(auto& self, auto&& field) {
    field("namespace", self.name);
    EBB_FIELDS(terminatingMs, remaining, unavailableApiServices, finalizers, errors, unchecked);
  }
};

// Fails with NotFound if the namespace does not exist or is not being deleted.
Result<NamespaceReport> findNamespaceTeardown(const kube::Client& client, const std::string& name);

void render(const NamespaceReport& report, Page& page);

}  // namespace ebb::cli
