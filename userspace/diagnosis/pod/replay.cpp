#include "diagnosis/pod/replay.h"

#include <algorithm>

#include "base/bom.h"
#include "base/decode.h"
#include "diagnosis/restart/count.h"
#include "ebb/api/grace.h"

namespace ebb::diagnosis {
namespace {

constexpr size_t kMaxItemsInLine = 200'000;
constexpr size_t kMaxReplayed = 50'000;
// This is far enough below the maximum of a Duration that sums of times cannot overflow.
constexpr Duration kMaxUptime = 24h * 365 * 30;

bool isPossible(BootTime time) { return time >= BootTime() && time <= BootTime(kMaxUptime); }

// Checks every time in the counters of a pod, at any depth.
template <class T>
bool hasPossibleTimes(const T& part) {
  if constexpr (std::is_same_v<T, BootTime>) {
    return isPossible(part);
  } else if constexpr (json::kIsA<T, std::optional>) {
    return !part || hasPossibleTimes(*part);
  } else if constexpr (json::kIsA<T, std::vector>) {
    return std::ranges::all_of(part, hasPossibleTimes<typename T::value_type>);
  } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
    bool possible = true;
    T::fields(part, [&](const char* /*key*/, const auto& member) { possible &= hasPossibleTimes(member); });
    return possible;
  } else {
    return true;
  }
}

bool hasPossibleTimes(const Observation& observation) {
  if (const auto* seen = std::get_if<PodSeen>(&observation)) {
    constexpr WallTime kLatest{std::chrono::seconds(kMaxGraceSeconds)};
    const WallTime requested = seen->pod.meta.deletionRequestedAt().value_or(seen->wall);
    return std::min(seen->wall, requested) > WallTime() && std::max(seen->wall, requested) <= kLatest;
  }
  if (const auto* read = std::get_if<Occupancy>(&observation))
    return hasPossibleTimes(read->traffic) && hasPossibleTimes(read->probed);
  if (const auto* event = std::get_if<KernelEvent>(&observation)) return hasPossibleTimes(event->probed);
  const auto* inspection = std::get_if<Inspection>(&observation);
  return inspection == nullptr || (std::ranges::all_of(inspection->threads, isPossible, &Thread::startedAt) &&
                                   std::ranges::all_of(inspection->daemons, isPossible, &Daemon::startedAt));
}

size_t itemsIn(json::View value) {
  size_t count = 0;
  for (const json::View item : value.items()) count += 1 + itemsIn(item);
  for (const auto& [key, member] : value.members()) count += itemsIn(member);
  return count;
}

}  // namespace

Result<> Replay::feed(std::string_view text) {
  const Result<> fed = lines_.feed(text, [this](std::string_view line) { return takeLine(line); });
  return fed ? fed : fed.error().within(fmt::format("line {}", lineNumber_ + 1));
}

bool Replay::finish() { return trimmed(lines_.rest()).empty() || takeLine(lines_.rest()); }

Result<> Replay::takeHeader(json::View header) {
  if (header["format"].text() != kCaptureFormat || !header["version"].integer())
    return fail(Fault::Invalid, "this is not a capture from `ebb-agent --capture`");
  if (const int64_t version = header["version"].integer().value_or(0);
      version < 1 || version > kCaptureVersion) {
    return fail(Fault::Invalid, "the capture has format {}, and this ebb reads up to {}; use a later release",
                version, kCaptureVersion);
  }
  const auto millis = [&](const char* key, Duration usual) {
    return std::chrono::milliseconds(
        std::clamp<int64_t>(header[key].integer().value_or(toMillis(usual)), 1, INT32_MAX));
  };
  thresholds_ = {millis("overdueWorkloadMs", thresholds_.workload),
                 millis("overduePlatformMs", thresholds_.platform)};
  tracker_.emplace(thresholds_);
  return {};
}

Result<> Replay::takeObservation(std::string_view line) {
  const json::View root = EBB_TRY(document_.parse(line));
  // A list item of two bytes can decode into a structure of hundreds of bytes.
  if (line.size() > 2 * kMaxItemsInLine && itemsIn(root) > kMaxItemsInLine)
    return fail(Fault::Invalid, "its lists are over the limit of {} items", kMaxItemsInLine);
  auto observation = decodeObservation(root);
  if (!observation) return {};
  if (!root["bootNs"].integer() || !isPossible(timeOf(*observation)))
    return fail(Fault::Invalid, "bootNs must be a time since boot, in whole nanoseconds");
  if (auto* seen = std::get_if<PodSeen>(&*observation)) boundGracePeriods(seen->pod);
  if (!hasPossibleTimes(*observation)) return fail(Fault::Invalid, "a time is missing or out of range");
  if (closed_.size() + restarts_.size() + tracker_->open().size() > kMaxReplayed)
    return fail(Fault::Invalid, "the capture is over the limit of {} teardowns", kMaxReplayed);
  const std::string uid = podUidOf(*observation);
  // The agent reads all pending kernel events before it uses one of these two types. So only they may close a
  // teardown, or later events in the capture would be missed.
  const bool mayClose =
      std::holds_alternative<PodSeen>(*observation) || std::holds_alternative<Occupancy>(*observation);
  now_ = std::max(now_, timeOf(*observation));
  tracker_->observe(std::move(*observation));
  Review review = mayClose ? tracker_->review(uid, now_) : Review();
  for (ContainerRestart& restart : review.restarts) {
    const auto [known, isFirst] = restarts_.try_emplace(restart.name(), restart);
    if (!isFirst && countRestarts(restart.status, known->second.status, {restart.status.startedAt}))
      known->second = std::move(restart);
  }
  if (review.corrects) {
    const auto isOfPod = [&](const PodTeardown& record) {
      return record.spec.pod == review.record->spec.pod;
    };
    const auto earlier = std::find_if(closed_.rbegin(), closed_.rend(), isOfPod);
    if (earlier != closed_.rend()) closed_.erase(earlier.base() - 1);
  }
  if (review.closed && review.record) closed_.push_back(std::move(*review.record));
  if (now_ - expiredAt_ > 1min) tracker_->expire(expiredAt_ = now_);
  return {};
}

Result<> Replay::takeLine(std::string_view line) {
  line = trimmed(withoutByteOrderMark(line));
  if (!line.empty())
    EBB_TRY(tracker_ ? takeObservation(line) : takeHeader(document_.parse(line).value_or(json::View())));
  ++lineNumber_;
  return {};
}

std::vector<PodTeardown> Replay::records() const {
  std::vector<PodTeardown> all = closed_;
  if (!tracker_) return all;
  for (const std::string& uid : tracker_->open()) {
    if (auto diagnosis = diagnose(*tracker_->timeline(uid), now_, thresholds_))
      all.push_back(std::move(diagnosis->record));
  }
  std::ranges::stable_sort(all, {}, [](const PodTeardown& record) { return record.status.startedAt; });
  return all;
}

std::vector<ContainerRestart> Replay::restarts() const {
  std::vector<ContainerRestart> all;
  all.reserve(restarts_.size());
  for (const auto& [name, restart] : restarts_) all.push_back(restart);
  std::ranges::stable_sort(all, {}, [](const ContainerRestart& record) { return record.status.startedAt; });
  return all;
}

}  // namespace ebb::diagnosis
