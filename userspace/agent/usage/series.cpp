#include "agent/usage/series.h"

namespace ebb::usage {

std::optional<Sample> Series::measure(BootTime at, const Counters& counters) {
  const auto last = std::exchange(lastCpu_, std::pair(at, counters.cpu));
  if (!last || at <= last->first) return std::nullopt;
  // The counter is a sum over cgroups, so it decreases when one of them is removed.
  const Duration used = std::max(counters.cpu - last->second, Duration());
  const auto millicores =
      static_cast<int64_t>(std::chrono::duration<double>(used) * 1000 / (at - last->first));
  return Sample{at, {millicores, counters.memory}, counters.cache};
}

void Series::add(const Sample& sample, Duration keep) {
  samples_.push_back(sample);
  while (sample.at - samples_.front().at > keep) samples_.pop_front();
}

std::deque<Sample>::const_iterator Series::start(Window window) const {
  return std::ranges::lower_bound(samples_, latest().at - window.length, {}, &Sample::at);
}

Amount Series::mean(Window window) const {
  Amount sum;
  int64_t count = 0;
  for (auto sample = start(window); sample != samples_.end(); ++sample, ++count)
    sum += sample->amount(window.withCache);
  return count == 0 ? sum : Amount{sum.cpu / count, sum.memory / count};
}

std::map<std::string, Amount> Series::aggregates(Window window) const {
  if (span() < window.length / 2) return {};
  std::vector<int64_t> cpu;
  std::vector<int64_t> memory;
  for (auto sample = start(window); sample != samples_.end(); ++sample) {
    cpu.push_back(sample->usage.cpu);
    memory.push_back(sample->amount(window.withCache).memory);
  }
  std::ranges::sort(cpu);
  std::ranges::sort(memory);
  std::map<std::string, Amount> aggregates{{"avg", mean(window)}};
  for (const size_t percent : {50U, 90U, 95U, 99U}) {
    const size_t rank = (cpu.size() * percent + 99) / 100 - 1;
    aggregates[fmt::format("p{}", percent)] = {cpu[rank], memory[rank]};
  }
  return aggregates;
}

}  // namespace ebb::usage
