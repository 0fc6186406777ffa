#include "cli/workload_patch.h"

#include <nlohmann/json.hpp>

#include "base/decode.h"
#include "kube/quantity.h"

namespace ebb::cli {
namespace {

using diagnosis::ContainerTemplate;
using diagnosis::PodTemplate;
using diagnosis::PreStop;
using diagnosis::ProbeTemplate;

// Only the start of a command names its program. A later word may be a file or an address.
constexpr size_t kProgramWords = 4;

bool isCronJob(json::View workload) { return workload["kind"].text() == "CronJob"; }

json::View podTemplateIn(json::View workload) {
  return (isCronJob(workload) ? workload["spec"]["jobTemplate"] : workload)["spec"]["template"];
}

bool stopsWithoutSuccessor(json::View workload) {
  const json::View spec = workload["spec"];
  const json::View surge = spec["strategy"]["rollingUpdate"]["maxSurge"];
  const bool surges = workload["kind"].text() == "Deployment" && surge.integer() != 0 && surge.text() != "0%";
  return spec["strategy"]["type"].text() == "Recreate" || (spec["replicas"].integer() == 1 && !surges);
}

PreStop preStopOf(json::View hook) {
  if (!hook) return {};
  if (hook["sleep"]) return {HookKind::Sleep, json::decode<int64_t>(hook["sleep"]["seconds"])};
  if (!hook["exec"]) return {HookKind::Other};
  return {.kind = HookKind::Exec, .command = json::decode<std::vector<std::string>>(hook["exec"]["command"])};
}

constexpr auto kProbeFields = std::to_array<std::pair<const char*, int64_t ProbeTemplate::*>>({
    {"initialDelaySeconds", &ProbeTemplate::initialDelaySeconds},
    {"periodSeconds", &ProbeTemplate::periodSeconds},
    {"timeoutSeconds", &ProbeTemplate::timeoutSeconds},
    {"failureThreshold", &ProbeTemplate::failureThreshold},
});

std::optional<ProbeTemplate> probeOf(json::View probe) {
  if (!probe) return std::nullopt;
  ProbeTemplate parsed;
  for (const auto& [name, member] : kProbeFields) json::decodeInto(probe[name], parsed.*member);
  return parsed;
}

// The registry and the folders of a path say nothing of the program.
std::string programOf(json::View container) {
  std::vector<std::string> words;
  for (const char* list : {"command", "args"}) {
    for (const json::View word : container[list].items()) {
      if (words.size() < kProgramWords && !word.text().starts_with('-')) words.push_back(word.string());
    }
  }
  words.emplace_back(container["image"].text().substr(0, container["image"].text().find('@')));
  for (std::string& word : words)
    word.erase(0, word.find(' ') == std::string::npos ? word.rfind('/') + 1 : 0);
  return join(words, " ");
}

ContainerTemplate containerTemplateOf(json::View container) {
  const json::View resources = container["resources"];
  ContainerTemplate parsed{container["name"].string(),
                           programOf(container),
                           false,
                           preStopOf(container["lifecycle"]["preStop"]),
                           container["lifecycle"]["stopSignal"].string(),
                           kube::parseMillis(resources["requests"]["cpu"].text()),
                           kube::parseMillis(resources["limits"]["cpu"].text()),
                           kube::parseUnits(resources["limits"]["memory"].text())};
  parsed.livenessProbe = probeOf(container["livenessProbe"]);
  parsed.startupProbe = probeOf(container["startupProbe"]);
  for (const json::View variable : container["env"].items())
    parsed.variables[variable["name"].string()] = variable["value"].text();
  return parsed;
}

// A hook has one action, so the earlier one is removed.
Json patchOfHook(const PreStop& before, const PreStop& after) {
  Json patch = after.kind == HookKind::Sleep ? Json{{"sleep", {{"seconds", after.sleepSeconds}}}}
                                             : Json{{"exec", {{"command", after.command}}}};
  if (before.kind != after.kind && before.kind != HookKind::None)
    patch[before.kind == HookKind::Sleep ? "sleep" : "exec"] = nullptr;
  return patch;
}

// A new probe starts as a copy of the liveness probe.
Json patchOfProbe(json::View container, const std::optional<ProbeTemplate>& before,
                  const ProbeTemplate& after) {
  Json patch = before ? Json::object() : container["livenessProbe"].toJson();
  const ProbeTemplate present =
      before ? *before : probeOf(container["livenessProbe"]).value_or(ProbeTemplate());
  for (const auto& [name, member] : kProbeFields) {
    if (after.*member != present.*member) patch[name] = after.*member;
  }
  return patch;
}

json::View containerIn(json::View spec, const std::string& name) {
  for (const char* list : {"containers", "initContainers"}) {
    for (const json::View container : spec[list].items()) {
      if (container["name"].text() == name) return container;
    }
  }
  return {};
}

Json patchOfContainer(json::View container, const ContainerTemplate& before, const ContainerTemplate& after) {
  Json patch{{"name", after.name}};
  if (after.livenessProbe != before.livenessProbe)
    patch["livenessProbe"] = patchOfProbe(container, before.livenessProbe, *after.livenessProbe);
  if (after.startupProbe != before.startupProbe)
    patch["startupProbe"] = patchOfProbe(container, before.startupProbe, *after.startupProbe);
  const auto millis = [](std::optional<int64_t> amount) { return fmt::format("{}m", amount.value_or(0)); };
  if (after.preStop != before.preStop)
    patch["lifecycle"]["preStop"] = patchOfHook(before.preStop, after.preStop);
  if (after.stopSignal != before.stopSignal) patch["lifecycle"]["stopSignal"] = after.stopSignal;
  if (after.cpuRequestMillis != before.cpuRequestMillis)
    patch["resources"]["requests"]["cpu"] = millis(after.cpuRequestMillis);
  if (after.cpuLimitMillis != before.cpuLimitMillis)
    patch["resources"]["limits"]["cpu"] = millis(after.cpuLimitMillis);
  if (after.memoryLimit != before.memoryLimit)
    patch["resources"]["limits"]["memory"] = std::to_string(after.memoryLimit.value_or(0));
  // A request that was left out equals the limit, and must not rise with it.
  if (after.cpuLimitMillis != before.cpuLimitMillis && !after.cpuRequestMillis)
    patch["resources"]["requests"]["cpu"] = millis(before.cpuLimitMillis);
  for (const auto& [name, value] : after.variables) {
    if (!before.variables.contains(name) || before.variables.at(name) != value)
      patch["env"].push_back({{"name", name}, {"value", value}});
  }
  return patch;
}

// A container moves to the other list as a whole.
void moveToSidecars(json::View container, Json changes, Json& patch) {
  Json moved = container.toJson();
  for (const Json& variable : changes.value("env", Json::array())) moved["env"].push_back(variable);
  changes.erase("env");
  moved.merge_patch(changes);
  moved["restartPolicy"] = "Always";
  patch["containers"].push_back({{"name", changes["name"]}, {"$patch", "delete"}});
  patch["initContainers"].push_back(std::move(moved));
}

}  // namespace

PodTemplate templateOf(json::View workload) {
  const json::View spec = podTemplateIn(workload)["spec"];
  PodTemplate parsed{.graceSeconds = spec["terminationGracePeriodSeconds"].integer().value_or(30),
                     .sharesPids = spec["shareProcessNamespace"].isTrue() || spec["hostPID"].isTrue(),
                     .stopsWithoutSuccessor = stopsWithoutSuccessor(workload)};
  const json::View annotation =
      podTemplateIn(workload)["metadata"]["annotations"][kExpectedShutdownAnnotation];
  if (const auto expected = parseDuration(lowercase(trimmed(annotation.text()))))
    parsed.expectedSeconds = std::chrono::ceil<std::chrono::seconds>(*expected).count();
  for (const json::View init : spec["initContainers"].items()) {
    if (init["restartPolicy"].text() == "Always")
      parsed.containers.emplace_back(containerTemplateOf(init)).sidecar = true;
  }
  for (const json::View container : spec["containers"].items())
    parsed.containers.push_back(containerTemplateOf(container));
  return parsed;
}

Json patchFor(json::View workload, const PodTemplate& fixed) {
  const PodTemplate present = templateOf(workload);
  if (fixed == present) return Json::object();
  Json changes;
  for (size_t i = 0; i < fixed.containers.size(); ++i) {
    const ContainerTemplate& before = present.containers.at(i);
    const ContainerTemplate& after = fixed.containers[i];
    if (after == before) continue;
    // The API server accepts a stop signal only from a pod that names its system.
    if (after.stopSignal != before.stopSignal) changes["spec"]["os"]["name"] = "linux";
    const json::View container = containerIn(podTemplateIn(workload)["spec"], before.name);
    if (after.sidecar != before.sidecar) {
      moveToSidecars(container, patchOfContainer(container, before, after), changes["spec"]);
    } else {
      changes["spec"][after.sidecar ? "initContainers" : "containers"].push_back(
          patchOfContainer(container, before, after));
    }
  }
  if (fixed.graceSeconds != present.graceSeconds)
    changes["spec"]["terminationGracePeriodSeconds"] = fixed.graceSeconds;
  if (fixed.expectedSeconds != present.expectedSeconds)
    changes["metadata"]["annotations"][kExpectedShutdownAnnotation] =
        fmt::format("{}s", fixed.expectedSeconds.value_or(0));
  Json patch{{"apiVersion", workload["apiVersion"].text()},
             {"kind", workload["kind"].text()},
             {"metadata", {{"name", workload["metadata"]["name"].text()}}}};
  (isCronJob(workload) ? patch["spec"]["jobTemplate"] : patch)["spec"]["template"] = std::move(changes);
  return patch;
}

}  // namespace ebb::cli
