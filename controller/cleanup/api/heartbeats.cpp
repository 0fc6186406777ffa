#include "controller/cleanup/api/heartbeats.h"

#include "kube/core.h"
#include "kube/records.h"

namespace ebb::cleanup {
namespace {

// Returns an empty heartbeat if the object does not exist, or if the NodeTracer CRD is not installed.
Result<Heartbeat> readHeartbeat(const kube::Client& client, const kube::Ref& ref,
                                Heartbeat (*parse)(json::View)) {
  const auto object = client.get(ref);
  if (object) return parse(object->root());
  const bool optionalKind = ref.resource.kind == kube::kNodeTracers.resource.kind;
  if (object.failedWith(Fault::NotFound) || (optionalKind && object.failedWith(Fault::UnknownKind)))
    return Heartbeat();
  return object.error().within(fmt::format("reading {} {}", ref.resource.kind, ref.name));
}

}  // namespace

Result<NodeLiveness> readLiveness(const kube::Client& client, const std::string& node) {
  NodeLiveness liveness;
  liveness.lease = EBB_TRY(
      readHeartbeat(client, {kube::kLeases.resource, node, kube::kNodeLeaseNamespace}, leaseHeartbeat));
  liveness.tracer = EBB_TRY(readHeartbeat(client, {kube::kNodeTracers.resource, node}, tracerHeartbeat));
  return liveness;
}

Result<std::map<std::string, NodeLiveness, std::less<>>> listLiveness(const kube::Client& client) {
  std::map<std::string, NodeLiveness, std::less<>> heartbeats;
  const auto of = [&](json::View object) -> NodeLiveness& {
    return heartbeats[object["metadata"]["name"].string()];
  };
  EBB_TRY(client.list(
      {kube::kLeases.resource, kube::kNodeLeaseNamespace},
      [&](json::View lease) { of(lease).lease = leaseHeartbeat(lease); }, [] {}));
  const auto tracers = client.list(
      {kube::kNodeTracers.resource}, [&](json::View tracer) { of(tracer).tracer = tracerHeartbeat(tracer); },
      [] {});
  if (!tracers && !tracers.failedWith(Fault::UnknownKind)) return tracers.error();
  return heartbeats;
}

}  // namespace ebb::cleanup
