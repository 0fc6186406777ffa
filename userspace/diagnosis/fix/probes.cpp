#include "diagnosis/fix/probes.h"

#include <algorithm>

namespace ebb::diagnosis {
namespace {

// A pod is not ready until its startup probe has passed, so a longer period would delay every start.
constexpr int64_t kLongestStartupPeriod = 2;
constexpr int64_t kLongestStartupSeconds = 86'400;

}  // namespace

std::optional<std::string> allowStartup(ContainerTemplate& container, int64_t seconds) {
  const bool isNew = !container.startupProbe;
  if (isNew && !container.livenessProbe) return std::nullopt;
  if (isNew) {
    container.startupProbe = {0, std::min(container.livenessProbe->periodSeconds, kLongestStartupPeriod),
                              container.livenessProbe->timeoutSeconds, 0};
  }
  ProbeTemplate& probe = *container.startupProbe;
  seconds = std::clamp<int64_t>(seconds, 1, kLongestStartupSeconds);
  const int64_t period = std::max<int64_t>(probe.periodSeconds, 1);
  const int64_t failures = (seconds - probe.initialDelaySeconds + period - 1) / period;
  if (failures <= probe.failureThreshold) return "";
  probe.failureThreshold = failures;
  if (isNew)
    return fmt::format(
        "Add a startup probe to container {}, with the liveness probe's check and {}s to pass it.",
        container.name, seconds);
  return fmt::format("Raise failureThreshold of the startup probe of container {} to {}, which allows {}s.",
                     container.name, failures, seconds);
}

std::optional<std::string> raiseTimeout(ContainerTemplate& container, std::string_view kind,
                                        int64_t seconds) {
  std::optional<ProbeTemplate>& probe = kind == "startup" ? container.startupProbe : container.livenessProbe;
  if (!probe) return std::nullopt;
  if (probe->timeoutSeconds >= seconds) return "";
  probe->timeoutSeconds = seconds;
  return fmt::format("Raise timeoutSeconds of the {} probe of container {} to {}.", kind, container.name,
                     seconds);
}

}  // namespace ebb::diagnosis
