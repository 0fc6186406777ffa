#include "tracer/earlier_traffic.h"

#include "base/files.h"

namespace ebb::tracer {
namespace {

constexpr Duration kMinSampleTime = 1s;
constexpr Duration kSampleSpacing = 5s;

// Two lines of /proc/net/snmp start with a protocol's name. The second has the numbers.
std::optional<int64_t> snmpCounter(std::string_view text, std::string_view protocol, size_t column) {
  const auto numbers = wordsAfter(text.substr(std::min(text.rfind(protocol), text.size())), protocol);
  return numbers.size() > column ? parseInteger<int64_t>(numbers[column]) : std::nullopt;
}

}  // namespace

std::optional<EarlierTrafficSampler::Sample> EarlierTrafficSampler::read(uint32_t pid, BootTime now) {
  const std::string text = readFile(fmt::format("/proc/{}/net/snmp", pid)).value_or("");
  const auto passiveOpens = snmpCounter(text, "Tcp:", 5);
  const auto inDatagrams = snmpCounter(text, "Udp:", 0);
  return passiveOpens && inDatagrams ? std::optional(Sample{now, *passiveOpens, *inDatagrams}) : std::nullopt;
}

void EarlierTrafficSampler::sample(const std::map<std::string, uint32_t>& pids) {
  std::unique_lock lock(mutex_);
  std::map<std::string, Samples> known = samples_;
  lock.unlock();
  std::map<std::string, Samples> current;
  for (const auto& [uid, pid] : pids) {
    Samples& samples = current[uid] = known[uid].pid == pid ? known[uid] : Samples{pid};
    const BootTime now = clock_.now();
    if (samples.latest && now - samples.latest->at < kSampleSpacing) continue;
    if (const auto sample = read(pid, now)) samples.earlier = std::exchange(samples.latest, sample);
  }
  lock.lock();
  samples_ = std::move(current);
}

void EarlierTrafficSampler::sampleAgain() {
  std::map<std::string, uint32_t> pids;
  std::unique_lock lock(mutex_);
  for (const auto& [uid, samples] : samples_) pids[uid] = samples.pid;
  lock.unlock();
  sample(pids);
}

EarlierTraffic EarlierTrafficSampler::until(const std::string& podUid, BootTime now) const {
  const std::scoped_lock lock(mutex_);
  const auto found = samples_.find(podUid);
  if (found == samples_.end()) return {};
  const auto& [pid, earlier, latest] = found->second;
  const auto& from = earlier && latest && now - latest->at < kSampleSpacing ? earlier : latest;
  const auto to = from && now - from->at >= kMinSampleTime ? read(pid, now) : std::nullopt;
  if (!from || !to) return {};
  return {to->connections - from->connections, to->datagrams - from->datagrams, toMillis(now - from->at)};
}

}  // namespace ebb::tracer
