// Finds the record of a teardown. If there is none, it builds one from what the API shows.
#pragma once

#include "cli/command.h"
#include "diagnosis/pod/api_only.h"
#include "kube/core.h"
#include "kube/records.h"
#include "printers/reports.h"

namespace ebb::cli {

using printers::NodeReport;
using printers::PodReport;

// These find the newest teardown of a pod or node, or the record that the subject names.
Result<PodReport> findPodTeardown(const kube::Client& client, const Subject& subject);
Result<NodeReport> findNodeTeardown(const kube::Client& client, const Subject& subject);

// Builds a record from the Pod and its Node, for a pod that has no stored record. It reads each Node once.
class ApiOnlyDiagnoser {
 public:
  explicit ApiOnlyDiagnoser(kube::Client client) : client_(std::move(client)) {}

  Result<PodTeardown> diagnose(const Pod& pod);

 private:
  struct NodeState {
    diagnosis::NodeHealth health = diagnosis::NodeHealth::Heard;
    std::string uid;
  };

  [[nodiscard]] Result<NodeState> read(const std::string& name) const;

  kube::Client client_;
  std::map<std::string, NodeState> nodes_;
};

// Lists records. With `labels` it reads the API server's cache, which finds a label among 10,000 records a
// hundred times faster than etcd. Returns an empty list if the CRD is not installed. It leaves out a record
// that is not named after its pod.
Result<std::vector<PodTeardown>> podTeardowns(const kube::Client& client, const std::string& labels);
// The same, one record at a time. It repeats records if the list has to begin again.
Result<> eachPodTeardown(const kube::Client& client, const std::string& labels,
                         const std::function<void(PodTeardown)>& each);

// Returns nothing if the object or its kind does not exist.
template <class T>
Result<std::optional<T>> getIfThere(const kube::Client& client, const kube::Kind<T>& kind,
                                    const std::string& name, const std::string& ns = "") {
  auto object = client.get(kind, name, ns);
  if (object.failedWith(Fault::NotFound) || object.failedWith(Fault::UnknownKind)) return std::optional<T>();
  return std::optional<T>(EBB_TRY(std::move(object)));
}

// Returns no objects if the kind does not exist. If the user may not list it, `unchecked` also gets a
// sentence.
template <class T>
Result<std::vector<T>> listIfAllowed(const kube::Client& client, const kube::Kind<T>& kind,
                                     std::vector<std::string>& unchecked, const kube::Query& query = {}) {
  auto objects = client.list(kind, query);
  if (objects.failedWith(Fault::Forbidden))
    unchecked.push_back(fmt::format("You may not list {}, so they were not checked.", kind.resource.plural));
  return objects.failedWith(Fault::UnknownKind) || objects.failedWith(Fault::Forbidden) ? std::vector<T>()
                                                                                        : std::move(objects);
}

// Heartbeat times use the API server's clock, so `now` must use that clock too.
bool isAlive(const std::optional<NodeTracer>& tracer, WallTime now);

}  // namespace ebb::cli
