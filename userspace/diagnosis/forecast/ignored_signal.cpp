#include "diagnosis/forecast/ignored_signal.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// An image can set another stop signal with STOPSIGNAL, and only a past teardown shows that.
std::optional<bool> stopsByAnotherSignal(const PodTeardown::Status* last, const std::string& container) {
  if (last == nullptr) return std::nullopt;
  const auto stop = std::ranges::find(last->containers, container, &ContainerStop::name);
  if (stop == last->containers.end() || stop->signal.empty()) return std::nullopt;
  return stop->signal != "SIGTERM" && stop->fate != Fate::Ignored;
}

}  // namespace

bool wasKilled(const PodTeardown::Status& stop) {
  return std::ranges::any_of(stop.containers, [](const ContainerStop& c) { return c.killMs.has_value(); });
}

std::optional<IgnoredSignal> ignoredSignalOf(const Pod& pod, const DeafContainer& deaf,
                                             const PodTeardown::Status* last) {
  const std::optional<bool> another = stopsByAnotherSignal(last, deaf.container);
  const auto spec = std::ranges::find(pod.containers, deaf.container, &Container::name);
  const std::string declared = spec == pod.containers.end() ? "" : spec->stopSignal;
  if (another == true || std::ranges::count(deaf.handles, declared) > 0) return std::nullopt;
  const bool hookMayStopIt =
      spec != pod.containers.end() && spec->preStop.kind != HookKind::None && spec->preStop.sleepSeconds == 0;
  const bool provenDeaf = last != nullptr && wasKilled(*last);
  // Shells and Python always catch SIGINT, so a handler for it says nothing about the stop signal.
  std::vector<std::string> others = declared.empty() ? deaf.handles : std::vector<std::string>();
  std::erase(others, "SIGINT");

  const std::string reason =
      fmt::format("{} in container {} {} {}", deaf.process, deaf.container,
                  deaf.code == Code::SignalIgnored ? "does not handle" : "will not forward",
                  declared.empty() ? "SIGTERM" : declared);
  if (!provenDeaf && hookMayStopIt)
    return IgnoredSignal{false, reason + ", unless its preStop hook stops it"};
  if (provenDeaf || others.empty() || another) return IgnoredSignal{true, reason};
  return IgnoredSignal{false, fmt::format("{}; it handles {}, which may be its image's STOPSIGNAL", reason,
                                          join(others, ", "))};
}

}  // namespace ebb::diagnosis
