#include "controller/colocation/node_objects.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/metrics.h"
#include "kube/guarded_delete.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kObjectWrites{
    "ebb_slo_writes_total", "NodeMetrics and NodeSLOs created, updated and deleted, by kind and action."};

template <class T>
constexpr bool kIsMetric = std::is_same_v<T, colocation::NodeMetric>;

template <class T>
const kube::Resource& resourceOf() {
  return kIsMetric<T> ? colocation::kNodeMetrics.resource : colocation::kNodeSlos.resource;
}

template <class T>
Json specOf(const colocation::Config& config, const kube::Node& node, const Json& current) {
  return kIsMetric<T> ? config.metricSpec(node, current) : config.sloSpec(node, current);
}

void countWrite(const kube::Resource& resource, const char* action) {
  metrics::count(kObjectWrites, {{"kind", resource.kind}, {"action", action}});
}

}  // namespace

template <class T>
NodeObjectReconciler<T>::NodeObjectReconciler(Cluster& cluster, kube::Store<T>& objects, ConfigSource config)
    : Reconciler(resourceOf<T>().plural, cluster), objects_(objects), config_(std::move(config)) {
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (!change.before || !change.after || change.before->meta.labels != change.after->meta.labels ||
        change.before->annotations != change.after->annotations)
      queue_.add(change.latest().meta.name);
  });
  objects.onChange([this](const kube::Change<T>& change) {
    if (!change.before || !change.after || change.before->spec != change.after->spec)
      queue_.add(change.latest().meta.name);
  });
  objects.onSync([this] { queueAll(); });
  // A Node that prevented a deletion may have been created and deleted while the watch was broken.
  cluster.nodes.onSync([this] { queueAll(); });
}

template <class T>
void NodeObjectReconciler<T>::queueAll() {
  for (const auto& node : cluster_.nodes.all()) queue_.add(node->meta.name);
  for (const auto& object : objects_.all()) queue_.add(object->meta.name);
}

template <class T>
Result<Requeue> NodeObjectReconciler<T>::reconcile(const std::string& name) {
  const auto config = config_();
  if (!config || !objects_.synced()) return {};
  const auto object = objects_.get(name);
  const auto node = cluster_.nodes.get(name);
  if (node) EBB_TRY(object ? correct(*node, *object, *config) : create(*node, *config));
  if (!node && object) EBB_TRY(remove(object->meta));
  return {};
}

template <class T>
Result<> NodeObjectReconciler<T>::create(const kube::Node& node, const colocation::Config& config) {
  const kube::Resource& resource = resourceOf<T>();
  EBB_TRY(client_.create(resource, {{"apiVersion", resource.apiVersion()},
                                    {"kind", resource.kind},
                                    {"metadata", {{"name", node.meta.name}}},
                                    {"spec", specOf<T>(config, node, Json())}}));
  countWrite(resource, "create");
  return {};
}

template <class T>
Result<> NodeObjectReconciler<T>::correct(const kube::Node& node, const T& object,
                                          const colocation::Config& config) {
  const Json current = Json::parse(object.spec, nullptr, /*allow_exceptions=*/false);
  const Json wanted = specOf<T>(config, node, current);
  if (wanted == current) return {};
  // A patch keeps the labels, annotations and finalizers of other writers. The version is its precondition.
  const Json patch{
      {{"op", "replace"}, {"path", "/metadata/resourceVersion"}, {"value", object.meta.resourceVersion}},
      {{"op", "add"}, {"path", "/spec"}, {"value", wanted}}};
  const auto patched = client_.jsonPatch({resourceOf<T>(), object.meta.name}, patch);
  if (patched) countWrite(resourceOf<T>(), "update");
  return orGone(patched);
}

template <class T>
Result<> NodeObjectReconciler<T>::remove(const Meta& object) {
  // A finalizer holds the object, so another delete would change nothing.
  if (object.deleting()) return {};
  const kube::Resource& resource = resourceOf<T>();
  const auto removal = EBB_TRY(kube::removeIfNodeGone(client_, {resource, object.name},
                                                      {object.uid, object.resourceVersion}, object.name));
  if (removal != kube::Removal::Deleted) return {};
  log::info("deleted {} {}: the API server has no Node of that name", resource.kind, object.name);
  countWrite(resource, "delete");
  cluster_.noteCleaned(object.name, fmt::format("{}/{}", resource.kind, object.name));
  return {};
}

template class NodeObjectReconciler<colocation::NodeMetric>;
template class NodeObjectReconciler<colocation::NodeSlo>;

}  // namespace ebb::controller
