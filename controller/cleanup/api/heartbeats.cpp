#include "controller/cleanup/api/heartbeats.h"

#include "kube/core.h"
#include "kube/records.h"

namespace ebb::stale {
namespace {

// No such object, or no such kind, is no beat.
Result<Beat> readBeat(const kube::Client& client, const kube::Ref& ref, Beat (*beatOf)(json::View)) {
  const auto object = client.get(ref);
  if (object) return beatOf(object->root());
  const bool optionalKind = ref.resource.kind == kube::kNodeTracers.resource.kind;
  if (object.failedWith(Fault::NotFound) || (optionalKind && object.failedWith(Fault::UnknownKind)))
    return Beat();
  return object.error().within(fmt::format("reading {} {}", ref.resource.kind, ref.name));
}

}  // namespace

Result<Pulse> readPulse(const kube::Client& client, const std::string& node) {
  Pulse pulse;
  pulse.lease =
      EBB_TRY(readBeat(client, {kube::kLeases.resource, node, kube::kNodeLeaseNamespace}, beatOfLease));
  pulse.tracer = EBB_TRY(readBeat(client, {kube::kNodeTracers.resource, node}, beatOfTracer));
  return pulse;
}

Result<std::map<std::string, Pulse, std::less<>>> listPulses(const kube::Client& client) {
  std::map<std::string, Pulse, std::less<>> pulses;
  const auto of = [&](json::View object) -> Pulse& { return pulses[object["metadata"]["name"].string()]; };
  EBB_TRY(client.list(
      {kube::kLeases.resource, kube::kNodeLeaseNamespace},
      [&](json::View lease) { of(lease).lease = beatOfLease(lease); }, [] {}));
  const auto tracers = client.list(
      {kube::kNodeTracers.resource}, [&](json::View tracer) { of(tracer).tracer = beatOfTracer(tracer); },
      [] {});
  if (!tracers && !tracers.failedWith(Fault::UnknownKind)) return tracers.error();
  return pulses;
}

}  // namespace ebb::stale
