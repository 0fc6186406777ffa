#include "diagnosis/pod/gone_pods.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// While clients still come, a record is written only for a new kind of harm. What monitors add is never worth
// a write of its own.
std::string correctionKey(const PodTeardown::Status& status) {
  std::string key = status.awaitsClients() ? "awaits" : "";
  for (const Harm& harm : status.harms) {
    if (harm.warns())
      key += fmt::format(" {} {}", nameOf(harm.code), status.awaitsClients() ? 0 : harm.count);
  }
  return key;
}

std::vector<Harm> addWarnings(std::vector<Harm>& known, const std::vector<Harm>& harms) {
  const auto before = std::ssize(known);
  for (const Harm& harm : harms) {
    if (harm.warns() && std::ranges::count(known, harm.code, &Harm::code) == 0) known.push_back(harm);
  }
  return {known.begin() + before, known.end()};
}

}  // namespace

void GonePods::add(const std::string& podUid, Timeline timeline, const PodTeardown::Status& written,
                   BootTime now) {
  if (timeline.occupancy.empty() || !timeline.occupancy.back().traffic.value_or(Traffic()).watched) return;
  Gone& pod = pods_[podUid] = {std::move(timeline), now, correctionKey(written)};
  addWarnings(pod.warned, written.harms);
}

// The counts replace those of the last read, so that nothing else in the diagnosis can change.
bool GonePods::observe(const Occupancy& read) {
  const auto found = pods_.find(read.podUid);
  if (found == pods_.end()) return false;
  Gone& pod = found->second;
  std::optional<Traffic>& known = pod.timeline.occupancy.back().traffic;
  Traffic traffic = read.traffic.value_or(known.value_or(Traffic()));
  traffic.watched &=
      read.traffic && read.at - pod.since < (traffic.failing() ? kLateClientsLimit : kLateClientsQuiet);
  if (traffic == known) return false;
  known = std::move(traffic);
  return pod.changed = true;
}

std::optional<GonePods::Correction> GonePods::review(const std::string& podUid) {
  const auto found = pods_.find(podUid);
  if (found == pods_.end() || !std::exchange(found->second.changed, false)) return std::nullopt;
  Gone& pod = found->second;
  std::optional<Correction> correction;
  auto diagnosis = diagnose(pod.timeline, pod.since, thresholds_);
  if (diagnosis && std::exchange(pod.written, correctionKey(diagnosis->record.status)) != pod.written) {
    correction = {std::move(diagnosis->record)};
    correction->record.meta.labels = recordLabelsOf(pod.timeline.views.back().pod);
    correction->newHarms = addWarnings(pod.warned, correction->record.status.harms);
  }
  if (!pod.timeline.occupancy.back().traffic.value_or(Traffic()).watched) pods_.erase(found);
  return correction;
}

void GonePods::expire(BootTime now) {
  std::erase_if(pods_, [&](const auto& entry) { return now - entry.second.since > 2 * kLateClientsLimit; });
}

std::vector<std::string> GonePods::uids() const {
  std::vector<std::string> all;
  all.reserve(pods_.size());
  for (const auto& [uid, pod] : pods_) all.push_back(uid);
  return all;
}

}  // namespace ebb::diagnosis
