// Finds a teardown's record, or makes one from what the API shows where nobody else has.
#pragma once

#include "cli/command.h"
#include "kube/core.h"
#include "kube/records.h"

namespace ebb::cli {

struct PodReport {
  PodTeardown record;
  std::string object;  // as JSON; from the server if it has one
  std::string note;
};

struct NodeReport {
  NodeTeardown record;
  std::string object;
  std::map<std::string, PodTeardown> pods;  // by UID
  std::string note;
};

Result<PodReport> findPodTeardown(const kube::Client& client, const Subject& subject);
Result<NodeReport> findNodeTeardown(const kube::Client& client, const std::string& name);

// A record that no writer has made.
Result<PodTeardown> fromApiAlone(const kube::Client& client, const Pod& pod);

// From the server's cache, which finds a label among 10,000 records a hundred times faster than its
// storage does. A cluster without the kind has none.
Result<std::vector<PodTeardown>> podTeardowns(const kube::Client& client, const std::string& labels);

// Nothing if the object, or its whole kind, is not there.
template <class T>
Result<std::optional<T>> getIfThere(const kube::Client& client, const kube::Kind<T>& kind,
                                    const std::string& name, const std::string& ns = "") {
  auto object = client.get(kind, name, ns);
  if (object.failedWith(Fault::NotFound) || object.failedWith(Fault::UnknownKind)) return std::optional<T>();
  return std::optional<T>(EBB_TRY(std::move(object)));
}

// Agents stamp their heartbeats by the API server's clock, and `now` must be by it too.
bool isAlive(const std::optional<NodeTracer>& tracer, WallTime now);

}  // namespace ebb::cli
