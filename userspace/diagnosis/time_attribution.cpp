#include "diagnosis/time_attribution.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// The pods of a node share a cause only if they also share its wait and its fix.
auto adviceOf(const Cause& cause) {
  return std::pair(cause.waitingOn ? nameOf(cause.waitingOn->kind) : "",
                   cause.remedy ? nameOf(cause.remedy->kind) : "");
}

}  // namespace

int64_t TimeAttributor::freeIn(int64_t fromMs, int64_t toMs) const {
  int64_t total = 0;
  for (const auto& [from, to] : free_)
    total += std::max<int64_t>(std::min(to, toMs) - std::max(from, fromMs), 0);
  return total;
}

int64_t TimeAttributor::take(int64_t fromMs, int64_t toMs) {
  const int64_t taken = freeIn(fromMs, toMs);
  if (taken == 0) return 0;
  for (const auto& [from, to] : std::exchange(free_, {})) {
    if (from < fromMs) free_.emplace_back(from, std::min(to, fromMs));
    if (to > toMs) free_.emplace_back(std::max(from, toMs), to);
  }
  return taken;
}

void TimeAttributor::attribute(int64_t fromMs, int64_t toMs, Cause cause) {
  cause.ongoing |= freeIn(std::max(fromMs, presentMs_ - 1), std::min(toMs, presentMs_)) > 0;
  cause.costMs = take(fromMs, toMs);
  const auto same = std::ranges::find_if(causes_, [&](const Cause& known) {
    return known.code == cause.code && known.container == cause.container && known.culprit == cause.culprit &&
           known.severity == cause.severity && (!cause.pods || adviceOf(known) == adviceOf(cause));
  });
  const auto index = static_cast<size_t>(same - causes_.begin());
  std::vector<std::string> pods = cause.pods ? std::exchange(*cause.pods, {}) : std::vector<std::string>();
  if (same == causes_.end()) {
    causes_.push_back(std::move(cause));
  } else {
    same->costMs += cause.costMs;
    same->ongoing |= cause.ongoing;
  }
  std::optional<std::vector<std::string>>& listed = causes_[index].pods;
  for (std::string& pod : pods) {
    if (listed && listedPods_.emplace(index, pod).second) listed->push_back(std::move(pod));
  }
}

std::vector<Cause> TimeAttributor::causes() const {
  std::vector<Cause> sorted = causes_;
  std::ranges::stable_sort(sorted, std::greater{}, &Cause::costMs);
  return sorted;
}

}  // namespace ebb::diagnosis
