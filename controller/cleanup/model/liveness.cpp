#include "controller/cleanup/model/liveness.h"

#include "ebb/api/records.h"

namespace ebb::cleanup {
namespace {

constexpr int64_t kKubeletLeaseSeconds = 40;

// A node's clock may be wrong by hours, so prefer the time that the API server recorded in managedFields.
Heartbeat heartbeatIn(json::View object, const char* section, const char* field, Duration term) {
  const std::optional<WallTime> claimed = parseTime(object[section][field].text());
  if (!claimed) return {};
  const json::View metadata = object["metadata"];
  const std::optional<WallTime> created = parseTime(metadata["creationTimestamp"].text());
  std::optional<WallTime> written;
  for (const json::View entry : metadata["managedFields"].items()) {
    if (entry["fieldsV1"][fmt::format("f:{}", section)][fmt::format("f:{}", field)])
      written = std::max(written, parseTime(entry["time"].text()));
  }
  WallTime at = *claimed;
  if (written) {
    // The server rounds its time down to a second. If the field was written only when the object was created,
    // as in a restore from a backup, its value may be much older than that write.
    const WallTime latest = *written + 1s;
    at = written > created ? latest : std::min(at, latest);
  }
  return {object[section][field].string(), after(at, term)};
}

}  // namespace

Duration NodeLiveness::aliveFor(WallTime now) const {
  const WallTime until = std::max(lease.expiresAt, tracer.expiresAt);
  // Nanoseconds cannot hold every date that a timestamp can.
  return std::clamp<WallTime>(until, now, now + 24h) - now;
}

bool NodeLiveness::renewedSince(const NodeLiveness& earlier) const {
  const auto differs = [](const Heartbeat& renewal, const Heartbeat& before) {
    return !renewal.stamp.empty() && renewal.stamp != before.stamp;
  };
  return differs(lease, earlier.lease) || differs(tracer, earlier.tracer);
}

std::string NodeLiveness::describe(WallTime now) const {
  if (lease.expiresAt > now) return "its Lease is still being renewed";
  if (tracer.expiresAt > now) return "its NodeTracer is still being renewed";
  const auto last = [](const char* kind, const Heartbeat& renewal) {
    return renewal.stamp.empty() ? fmt::format("no renewed {}", kind)
                                 : fmt::format("{} last renewed {}", kind, renewal.stamp);
  };
  return last("Lease", lease) + ", " + last("NodeTracer", tracer);
}

Heartbeat leaseHeartbeat(json::View lease) {
  const int64_t seconds = lease["spec"]["leaseDurationSeconds"].integer().value_or(kKubeletLeaseSeconds);
  return heartbeatIn(lease, "spec", "renewTime", std::chrono::seconds(seconds));
}

Heartbeat tracerHeartbeat(json::View tracer) {
  return heartbeatIn(tracer, "status", "heartbeatAt", kAgentAbsentAfter);
}

}  // namespace ebb::cleanup
