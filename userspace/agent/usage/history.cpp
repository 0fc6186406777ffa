#include "agent/usage/history.h"

#include "controller/colocation/model/schema.h"

namespace ebb::report {
namespace {

// The floors are koordlet's. The ceilings bound the memory that samples take.
constexpr Duration kShortestPeriod = 30s;
constexpr Duration kShortestMean = 60s;
constexpr Duration kLongestMean = 1h;
constexpr Duration kLongestWindow = 24h;
constexpr size_t kMostWindows = 10;

// A subject with less history than this is still finding its size.
constexpr Duration kYouth = kShortestMean - 5s;
constexpr int64_t kNotableGrowth = int64_t{32} << 20U;

auto keyOfSubject(const Subject& subject) {
  return std::tuple(subject.identity.ns, subject.identity.name, subject.identity.uid);
}

}  // namespace

Plan Plan::of(const koordinator::CollectPolicy& policy) {
  Plan plan{.period = std::max(koordinator::timesOf(policy.reportSeconds, 1s), kShortestPeriod),
            .mean = {std::clamp(koordinator::timesOf(policy.meanSeconds, 1s), kShortestMean, kLongestMean),
                     policy.memory != koordinator::kWithoutPageCache}};
  for (const std::string& text : policy.windows.durations) {
    const Duration length = parseDuration(text).value_or(0s);
    if (length >= 1s && length <= kLongestWindow && plan.windows.size() < kMostWindows)
      plan.windows[length] = koordinator::schema::formatPeriod(length);
  }
  return plan;
}

std::optional<Amount> History::Followed::usage(const Plan& plan) const {
  if (subject.exited) return Amount();
  if (series.empty()) return std::nullopt;
  Amount usage = series.mean(plan.mean);
  // A mean over its start-up would lend memory that it already holds.
  if (series.span() < kYouth)
    usage.memory = std::max(usage.memory, series.latest().amount(plan.mean.withCache).memory);
  return usage;
}

void History::follow(const std::vector<Subject>& subjects) {
  auto earlier = std::exchange(followed_, {});
  for (const Subject& subject : subjects) {
    const auto key = keyOfSubject(subject);
    followed_.insert(earlier.extract(key));
    followed_[key].subject = subject;
  }
  for (const auto& [key, gone] : earlier) lostReported_ |= gone.reported.value_or(Amount()) != Amount();
}

void History::sample(BootTime at, const Counters& node, const std::vector<Subject>& subjects,
                     const Plan& plan) {
  follow(subjects);
  Amount claimed;
  int64_t claimedCache = 0;
  for (auto& [key, each] : followed_) {
    if (!each.subject.counters || each.subject.exited) continue;
    const Counters& counters = *each.subject.counters;
    const auto sample = each.series.measure(at, counters);
    if (sample) each.series.add(*sample, plan.mean.length);
    claimed += {sample ? sample->usage.cpu : 0, counters.memory};
    claimedCache += counters.cache;
  }
  const auto whole = node_.measure(at, node);
  if (!whole) return;
  const Duration keep =
      std::max(plan.mean.length, plan.windows.empty() ? Duration() : plan.windows.rbegin()->first);
  node_.add(*whole, keep);
  const Amount rest = (whole->usage - claimed).bounded();
  const Amount restWithCache = (whole->amount(true) - claimed - Amount{0, claimedCache}).bounded();
  system_.add({at, rest, restWithCache.memory - rest.memory}, keep);
}

News History::news(const Plan& plan) const {
  if (lostReported_) return News::Exit;
  News news = News::None;
  for (const auto& [key, each] : followed_) {
    const Amount reported = each.reported.value_or(Amount());
    if (each.subject.exited && each.reported != Amount() && !each.series.empty()) return News::Exit;
    if (each.subject.exited || each.series.empty()) continue;
    const int64_t growth = each.series.latest().amount(plan.mean.withCache).memory - reported.memory;
    const bool outgrown =
        each.series.span() < kYouth && growth > std::max(kNotableGrowth, reported.memory / 10);
    if (!each.reported || outgrown) news = News::Arrival;
  }
  return news;
}

Summary History::summary(const Plan& plan) const {
  Summary summary{.node = node_.mean(plan.mean), .system = system_.mean(plan.mean)};
  for (const auto& [length, name] : plan.windows) {
    const Window window{length, plan.mean.withCache};
    summary.aggregates.push_back({name, node_.aggregates(window), system_.aggregates(window)});
  }
  for (const auto& [key, each] : followed_) {
    auto& list = each.subject.isPod() ? summary.pods : summary.hostApplications;
    if (const auto usage = each.usage(plan)) list.emplace_back(each.subject.identity).amount = *usage;
  }
  return summary;
}

void History::noteReported(const Plan& plan) {
  for (auto& [key, each] : followed_) each.reported = each.usage(plan);
  lostReported_ = false;
}

}  // namespace ebb::report
