#include "diagnosis/workload/totals.h"

#include <algorithm>

#include "diagnosis/findings/grouping.h"

namespace ebb::diagnosis {
namespace {

constexpr size_t kMaxPortsInTotals = 16;

// Anybody with the right can write a record, so its numbers must not overflow a sum.
int64_t summable(int64_t number) { return std::clamp<int64_t>(number, 0, int64_t{1} << 40U); }

// Where evidence is missing, only what was observed counts against a pod.
bool hasFailed(const PodTeardown::Status& status) {
  const auto counts = [&](const auto& finding) {
    return finding.warns() && (status.evidence == Evidence::Kernel || finding.basis == Basis::Observed);
  };
  return std::ranges::any_of(status.causes, counts) || std::ranges::any_of(status.harms, counts);
}

void addPorts(std::vector<uint32_t>& ports, const std::vector<uint32_t>& more) {
  for (const uint32_t port : more) {
    if (ports.size() < kMaxPortsInTotals && std::ranges::count(ports, port) == 0) ports.push_back(port);
  }
  std::ranges::sort(ports);
}

void noteTraffic(const TrafficSummary& traffic, StopTotals& totals) {
  totals.trafficWatched = static_cast<int64_t>(traffic.connections.has_value());
  totals.clientsUnknown = static_cast<int64_t>(!traffic.served.has_value());
  totals.served = static_cast<int64_t>(traffic.served == true);
  addPorts(totals.clientPorts, traffic.clientPorts);
  addPorts(totals.probePorts, traffic.probePorts);
  if (traffic.sleepSeconds) totals.sleepSeconds = summable(*traffic.sleepSeconds);
  totals.sleepAtLeast = traffic.sleepSeconds && traffic.atLeast;
}

void noteExits(const PodTeardown& record, StopTotals& totals) {
  if (record.status.hasCause(Code::KilledAtDeadline)) totals.killedAfterSeconds = record.spec.graceSeconds;
  for (const ContainerStop& stop : record.status.containers) {
    if (!stop.exitMs) continue;
    totals.exitMs = std::max(totals.exitMs, {summable(*stop.exitMs)});
    // A container that had no signal exited by itself, or during its hook.
    if (stop.signalMs)
      totals.shutdownMs =
          std::max(totals.shutdownMs, {summable(summable(*stop.exitMs) - summable(*stop.signalMs))});
  }
}

}  // namespace

StopTotals totalsOf(const PodTeardown& record, bool recorded) {
  const PodTeardown::Status& status = record.status;
  StopTotals totals{.revision = record.spec.revision,
                    .from = status.startedAt,
                    .to = status.startedAt + std::chrono::milliseconds(summable(status.durationMs)),
                    .stops = 1,
                    .open = static_cast<int64_t>(!status.complete()),
                    .unrecorded = static_cast<int64_t>(!recorded && status.complete()),
                    .graceSeconds = record.spec.graceSeconds};
  if (!recorded) return totals;
  // A pod that never had a node had no process to trace.
  totals.untraced =
      static_cast<int64_t>(status.evidence != Evidence::Kernel && !record.spec.node.name.empty());
  totals.notable = static_cast<int64_t>(status.needsAttention());
  totals.failed = static_cast<int64_t>(hasFailed(status));
  totals.harmed = static_cast<int64_t>(status.firstHarm() != nullptr);
  totals.wastedMs = summable(status.costOf(Severity::Warning));
  totals.maxMs = summable(status.durationMs);
  totals.durations.counts[totals.maxMs] = 1;
  if (const Cause* cause = status.firstWarning()) totals.leadingCauses[nameOf(cause->code)] = 1;
  for (const Cause& cause : status.causes) {
    if (cause.warns()) totals.wastedMsByCode[nameOf(cause.code)] += summable(cause.costMs);
  }
  joinGroups(totals.causes, causeGroupsOf(record));
  joinGroups(totals.harms, harmGroupsOf(record));
  joinGroups(totals.notWatched, status.notWatched);
  if (status.complete() && status.traffic) noteTraffic(*status.traffic, totals);
  if (status.complete() && status.evidence == Evidence::Kernel && !status.forced) noteExits(record, totals);
  return totals;
}

void addStops(StopTotals& totals, const StopTotals& more) {
  if (more.stops == 0) return;
  if (totals.stops == 0) {
    totals = more;
    return;
  }
  if (totals.revision != more.revision) totals.revision.clear();
  if (more.to >= totals.to) totals.graceSeconds = more.graceSeconds;
  totals.from = std::min(totals.from, more.from);
  totals.to = std::max(totals.to, more.to);
  using T = StopTotals;
  for (const auto count : {&T::stops, &T::open, &T::unrecorded, &T::untraced, &T::notable, &T::failed,
                           &T::harmed, &T::wastedMs, &T::trafficWatched, &T::clientsUnknown, &T::served})
    totals.*count += more.*count;
  for (const auto longest : {&T::exitMs, &T::shutdownMs, &T::killedAfterSeconds})
    totals.*longest = std::max(totals.*longest, more.*longest);
  totals.maxMs = std::max(totals.maxMs, more.maxMs);
  for (const auto& [millis, count] : more.durations.counts) totals.durations.counts[millis] += count;
  for (const auto& [code, count] : more.leadingCauses) totals.leadingCauses[code] += count;
  for (const auto& [code, millis] : more.wastedMsByCode) totals.wastedMsByCode[code] += millis;
  joinGroups(totals.causes, more.causes);
  joinGroups(totals.harms, more.harms);
  joinGroups(totals.notWatched, more.notWatched);
  addPorts(totals.clientPorts, more.clientPorts);
  addPorts(totals.probePorts, more.probePorts);
  if (std::pair(more.sleepSeconds, more.sleepAtLeast) > std::pair(totals.sleepSeconds, totals.sleepAtLeast))
    std::tie(totals.sleepSeconds, totals.sleepAtLeast) = std::tie(more.sleepSeconds, more.sleepAtLeast);
  totals.ids.insert(totals.ids.end(), more.ids.begin(), more.ids.end());
}

int64_t percentileOf(const StopTotals& totals, int64_t percent) {
  int64_t all = 0;
  for (const auto& [millis, count] : totals.durations.counts) all += count;
  int64_t rank = (all * percent + 99) / 100;
  for (const auto& [millis, count] : totals.durations.counts) {
    rank -= count;
    if (rank <= 0) return std::min(millis, totals.maxMs);
  }
  return 0;
}

}  // namespace ebb::diagnosis
