#include "agent/usage/history.h"

#include "controller/colocation/model/schema.h"

namespace ebb::usage {
namespace {

// The lower limits are koordlet's. The upper limits bound the memory that the samples use.
constexpr Duration kMinPeriod = 30s;
constexpr Duration kMinMean = 60s;
constexpr Duration kMaxMean = 1h;
constexpr Duration kMaxWindow = 24h;
constexpr size_t kMaxWindows = 10;

// A target is starting up for this long after each start of a container, and its usage may still grow.
constexpr Duration kStartupPeriod = kMinMean - 5s;
constexpr int64_t kNotableGrowth = int64_t{32} << 20U;

auto keyOfTarget(const UsageTarget& target) {
  return std::tuple(target.identity.ns, target.identity.name, target.identity.uid);
}

}  // namespace

SamplingPolicy SamplingPolicy::of(const colocation::CollectPolicy& spec) {
  SamplingPolicy policy{.period = std::max(colocation::timesOf(spec.reportSeconds, 1s), kMinPeriod),
                        .mean = {std::clamp(colocation::timesOf(spec.meanSeconds, 1s), kMinMean, kMaxMean),
                                 spec.memory != colocation::kWithoutPageCache}};
  for (const std::string& text : spec.windows.durations) {
    const Duration length = parseDuration(text).value_or(0s);
    if (length >= 1s && length <= kMaxWindow && policy.windows.size() < kMaxWindows)
      policy.windows[length] = colocation::schema::formatPeriod(length);
  }
  return policy;
}

Duration History::Followed::sinceStart() const {
  return startedAt ? series.latest().at - *startedAt : Duration();
}

std::optional<Amount> History::Followed::usage(const SamplingPolicy& policy) const {
  if (target.exited) return Amount();
  if (series.empty()) return std::nullopt;
  // Samples from before a container started, such as those of an image pull, must not lower the result.
  const Window recent{std::min(policy.mean.length, sinceStart()), policy.mean.withCache};
  Amount usage = larger(series.mean(policy.mean), series.mean(recent));
  // The mean over its start-up is too low, so the node would offer memory that is already in use.
  if (sinceStart() < kStartupPeriod)
    usage.memory = std::max(usage.memory, series.latest().amount(policy.mean.withCache).memory);
  return usage;
}

void History::follow(const std::vector<UsageTarget>& targets) {
  auto earlier = std::exchange(followed_, {});
  for (const UsageTarget& target : targets) {
    const auto key = keyOfTarget(target);
    followed_.insert(earlier.extract(key));
    followed_[key].target = target;
  }
  for (const auto& [key, gone] : earlier) lostReported_ |= gone.reported.value_or(Amount()) != Amount();
}

void History::sample(BootTime at, const Counters& node, const std::vector<UsageTarget>& targets,
                     const SamplingPolicy& policy) {
  follow(targets);
  Amount claimed;
  int64_t claimedCache = 0;
  for (auto& [key, each] : followed_) {
    if (each.target.exited) continue;
    if (!each.target.counters) {
      lostReported_ |= each.reported.value_or(Amount()) != Amount();
      each.series = {};
      each.startedAt.reset();
      continue;
    }
    if (!std::ranges::includes(each.instances, each.target.instances)) each.startedAt.reset();
    each.instances = each.target.instances;
    const Counters& counters = *each.target.counters;
    const auto sample = each.series.measure(at, counters);
    if (sample) {
      each.series.add(*sample, policy.mean.length);
      each.startedAt = each.startedAt.value_or(at);
      each.sampled = true;
    }
    claimed += {sample ? sample->usage.cpu : 0, counters.memory};
    claimedCache += counters.cache;
  }
  const auto whole = node_.measure(at, node);
  if (!whole) return;
  const Duration keep =
      std::max(policy.mean.length, policy.windows.empty() ? Duration() : policy.windows.rbegin()->first);
  node_.add(*whole, keep);
  const Amount rest = (whole->usage - claimed).bounded();
  const Amount restWithCache = (whole->amount(true) - claimed - Amount{0, claimedCache}).bounded();
  system_.add({at, rest, restWithCache.memory - rest.memory}, keep);
}

ReportTrigger History::trigger(const SamplingPolicy& policy) const {
  if (lostReported_) return ReportTrigger::Exit;
  ReportTrigger trigger = ReportTrigger::Period;
  for (const auto& [key, each] : followed_) {
    const Amount reported = each.reported.value_or(Amount());
    if (each.target.exited && each.reported != Amount() && each.sampled) return ReportTrigger::Exit;
    if (each.target.exited || each.series.empty()) continue;
    const int64_t growth = each.series.latest().amount(policy.mean.withCache).memory - reported.memory;
    const bool outgrown =
        each.sinceStart() < kStartupPeriod && growth > std::max(kNotableGrowth, reported.memory / 10);
    if (!each.reported || outgrown) trigger = ReportTrigger::Arrival;
  }
  return trigger;
}

Summary History::summary(const SamplingPolicy& policy) const {
  Summary summary{.node = node_.mean(policy.mean), .system = system_.mean(policy.mean)};
  for (const auto& [length, name] : policy.windows) {
    const Window window{length, policy.mean.withCache};
    summary.aggregates.push_back({name, node_.aggregates(window), system_.aggregates(window)});
  }
  for (const auto& [key, each] : followed_) {
    auto& list = each.target.isPod() ? summary.pods : summary.hostApplications;
    if (const auto usage = each.usage(policy)) list.emplace_back(each.target.identity).amount = *usage;
  }
  return summary;
}

void History::noteReported(const SamplingPolicy& policy) {
  for (auto& [key, each] : followed_) each.reported = each.usage(policy);
  lostReported_ = false;
}

}  // namespace ebb::usage
