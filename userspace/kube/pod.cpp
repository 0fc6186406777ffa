// Parses a Pod from the API's JSON.
#include <algorithm>

#include "base/decode.h"
#include "ebb/api/drainers.h"
#include "ebb/api/grace.h"
#include "ebb/bpf/fingerprint.h"
#include "kube/core.h"
#include "kube/quantity.h"

namespace ebb::kube {
namespace {

using json::decode;
using json::View;

uint32_t fingerprintOf(const std::vector<std::string>& command) {
  std::string tail = join(command, std::string_view("\0", 1)) + '\0';
  tail.erase(0, tail.size() - std::min<size_t>(tail.size(), EBB_FINGERPRINT_BYTES));
  tail.resize(EBB_FINGERPRINT_BYTES);
  return ebb_fingerprint(tail.data());
}

// Returns N for `sleep N` and `sh -c "sleep N"`, which are the most common exec hooks. Otherwise returns 0.
int64_t secondsSlept(const std::vector<std::string>& command) {
  const std::string line = join(command, " ");
  auto words = split(line, " \n");
  if (words.size() == 4 && words[1] == "-c") words.erase(words.begin(), words.begin() + 2);
  if (words.size() != 2 || (words[0] != "sleep" && !words[0].ends_with("/sleep"))) return 0;
  return parseInteger<uint16_t>(words[1]).value_or(0);
}

uint32_t portOf(View port, View container) {
  for (const View declared : container["ports"].items()) {
    if (port.isText() && declared["name"].text() == port.text())
      return decode<uint32_t>(declared["containerPort"]);
  }
  return decode<uint32_t>(port);
}

Hook parseHook(View container, const char* name) {
  const View hook = container["lifecycle"][name];
  if (!hook) return {};
  if (hook["sleep"]) return {HookKind::Sleep, decode<int64_t>(hook["sleep"]["seconds"])};
  if (hook["httpGet"]) return {.kind = HookKind::HttpGet, .port = portOf(hook["httpGet"]["port"], container)};
  if (!hook["exec"]) return {HookKind::Other};
  const auto command = decode<std::vector<std::string>>(hook["exec"]["command"]);
  return {HookKind::Exec, secondsSlept(command), fingerprintOf(command)};
}

void parseProbe(View container, const char* name, Pod& pod) {
  const View probe = container[name];
  if (!probe) return;
  const uint32_t byHttp = portOf(probe["httpGet"]["port"], container);
  const uint32_t byTcp = portOf(probe["tcpSocket"]["port"], container);
  const bool repeats = std::string_view(name) != "startupProbe";
  pod.probes.push_back({std::max({byHttp, byTcp, decode<uint32_t>(probe["grpc"]["port"])}),
                        repeats ? probe["periodSeconds"].integer().value_or(10) : 0});
}

void parsePorts(View container, Pod& pod) {
  for (const View port : container["ports"].items()) {
    pod.ports.push_back(
        {decode<uint32_t>(port["containerPort"]), port["name"].string(), port["protocol"].text() == "UDP"});
  }
  parseProbe(container, "livenessProbe", pod);
  parseProbe(container, "readinessProbe", pod);
  parseProbe(container, "startupProbe", pod);
}

Container parseContainer(View spec, const std::vector<View>& statuses) {
  Container container{.name = spec["name"].string(),
                      .preStop = parseHook(spec, "preStop"),
                      .postStart = parseHook(spec, "postStart").kind};
  for (const View status : statuses) {
    if (status["name"].text() != container.name) continue;
    // The id has the form "containerd://<id>".
    const std::string_view id = status["containerID"].text();
    container.id = id.substr(id.rfind('/') + 1, EBB_SHORT_ID_LENGTH);
    container.running = static_cast<bool>(status["state"]["running"]);
    const View terminated = status["state"]["terminated"];
    container.exitCode = decode<std::optional<int32_t>>(terminated["exitCode"]);
    container.exitReason = terminated["reason"].text();
  }
  if (container.id.empty()) container.image = spec["image"].text();
  return container;
}

void raiseTo(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

bool isCompleting(const Pod& pod, std::string_view restartPolicy) {
  const auto hasEnded = [&](const Container& c) {
    return c.init || (restartPolicy == "Never" && c.exitCode) ||
           (restartPolicy == "OnFailure" && c.exitCode == 0);
  };
  return std::ranges::any_of(pod.containers, &Container::sidecar) &&
         std::ranges::all_of(pod.containers, hasEnded);
}

// Parses the containers, and calculates the most that they request at any one time.
void parseContainers(View spec, View status, Pod& pod) {
  Resources running;
  const auto initStatuses = status["initContainerStatuses"].items();
  for (const View init : spec["initContainers"].items()) {
    Container& container = pod.containers.emplace_back(parseContainer(init, initStatuses));
    container.init = true;
    container.sidecar = init["restartPolicy"].text() == "Always";
    Resources now = parseResources(init["resources"]["requests"]);
    addTo(now, running);
    raiseTo(pod.requests, now);
    if (!container.sidecar) continue;
    running = now;
    parsePorts(init, pod);
  }
  const auto statuses = status["containerStatuses"].items();
  for (const View each : statuses) {
    const std::string_view id = each["containerID"].text();
    if (!id.empty()) pod.runtime = id.substr(0, id.find(':'));
  }
  for (const View app : spec["containers"].items()) {
    pod.containers.push_back(parseContainer(app, statuses));
    parsePorts(app, pod);
    addTo(running, parseResources(app["resources"]["requests"]));
  }
  pod.completing = isCompleting(pod, spec["restartPolicy"].text());
  const auto debugStatuses = status["ephemeralContainerStatuses"].items();
  for (const View debug : spec["ephemeralContainers"].items())
    pod.containers.push_back(parseContainer(debug, debugStatuses));
  raiseTo(pod.requests, running);
  for (const auto& [name, amount] : parseResources(spec["resources"]["requests"]))
    pod.requests[name] = amount;
  addTo(pod.requests, parseResources(spec["overhead"]));
}

std::optional<Workload> parseWorkload(View metadata) {
  for (const View owner : metadata["ownerReferences"].items()) {
    if (!owner["controller"].isTrue()) continue;
    const std::string name = owner["name"].string();
    const std::string suffix = "-" + metadata["labels"]["pod-template-hash"].string();
    if (owner["kind"].text() == "ReplicaSet" && suffix.size() > 1 && name.ends_with(suffix)) {
      return Workload{"Deployment", name.substr(0, name.size() - suffix.size())};
    }
    return Workload{owner["kind"].string(), name};
  }
  return std::nullopt;
}

void parseScheduling(View spec, View status, Pod& pod) {
  for (const View gate : spec["schedulingGates"].items()) pod.gates.push_back(gate["name"].string());
  pod.mustSpread = std::ranges::any_of(spec["topologySpreadConstraints"].items(), [](View constraint) {
    return constraint["whenUnsatisfiable"].text() == "DoNotSchedule";
  });
  pod.unschedulable = std::ranges::any_of(status["conditions"].items(), [](View condition) {
    return condition["type"].text() == "PodScheduled" && condition["reason"].text() == "Unschedulable";
  });
}

// Returns nothing for an annotation that ebbtrace does not read.
std::optional<std::string> keptText(std::string_view key, std::string_view text) {
  if (key == kExpectedShutdownAnnotation || key == kScrapePortAnnotation)
    return truncated(printable(trimmed(text)), 64);
  if (isOfDrainer(key)) return truncated(printable(text), 64);
  if (key != kIgnoreAnnotation) return std::nullopt;
  // A list in YAML often has an entry on each line. The extra byte shows that it is too long.
  std::string list(text.substr(0, kMaxIgnoreBytes + 1));
  std::ranges::replace_if(
      list, [](char c) { return c == '\n' || c == '\r'; }, ',');
  std::ranges::replace(list, '\t', ' ');
  return printable(list);
}

void parseForDrainers(View object, Pod& pod) {
  const View spec = object["spec"];
  StringMap annotations;
  for (const auto& [key, value] : object["metadata"]["annotations"].members()) {
    if (auto text = keptText(key, value.text())) annotations.emplace(key, std::move(*text));
  }
  pod.annotations = Labels(annotations);
  for (const View toleration : spec["tolerations"].items()) {
    const std::string_view effect = toleration["effect"].text();
    const std::string_view key = toleration["key"].text();
    // A drainer's taint has no value. Kubernetes' own taints are tolerated by every DaemonSet, and are not
    // kept.
    if ((effect.empty() || effect == "NoSchedule") && toleration["value"].text().empty() &&
        !key.starts_with("node.kubernetes.io/"))
      pod.tolerated.emplace_back(key);
  }
  for (const View volume : spec["volumes"].items()) {
    if (const View claim = volume["persistentVolumeClaim"]) pod.claims.push_back(claim["claimName"].string());
    if (volume["ephemeral"]) pod.claims.push_back(pod.meta.name + "-" + volume["name"].string());
    pod.usesHostPath |= static_cast<bool>(volume["hostPath"]);
    pod.usesDiskEmptyDir |= volume["emptyDir"] && volume["emptyDir"]["medium"].text() != "Memory";
  }
  const std::string_view priorityClass = spec["priorityClassName"].text();
  pod.critical = priorityClass == "system-node-critical" || priorityClass == "system-cluster-critical";
  if (!annotations.empty()) pod.startedAt = parseTime(object["status"]["startTime"].text());
}

// Other reasons are ignored, because the kubelet uses them for pods that it never admitted.
std::string stopReasonOf(std::string_view reason) {
  if (reason == "Terminated") return "NodeShutdown";
  const bool stopped = reason == "Evicted" || reason == "Preempting" || reason == "DeadlineExceeded";
  return std::string(stopped ? reason : "");
}

}  // namespace

Pod parsePod(View pod) {
  const View metadata = pod["metadata"];
  const View spec = pod["spec"];
  const View status = pod["status"];
  Pod parsed{.meta = decode<Meta>(metadata),
             .workload = parseWorkload(metadata),
             .nodeName = spec["nodeName"].string(),
             .staticUid = metadata["annotations"]["kubernetes.io/config.mirror"].string(),
             .runtimeClass = spec["runtimeClassName"].string(),
             .graceSeconds = spec["terminationGracePeriodSeconds"].integer().value_or(30),
             .priority = decode<std::optional<int32_t>>(spec["priority"]),
             .phase = decode<PodPhase>(status["phase"]),
             .qos = decode<QosClass>(status["qosClass"]),
             .claimsDevices = !spec["resourceClaims"].items().empty(),
             .hostNetwork = spec["hostNetwork"].isTrue(),
             .sharesPids = spec["shareProcessNamespace"].isTrue() || spec["hostPID"].isTrue()};
  parseForDrainers(pod, parsed);
  parseContainers(spec, status, parsed);
  if (parsed.finished()) parsed.stopReason = stopReasonOf(status["reason"].text());
  if (parsed.nodeName.empty()) parseScheduling(spec, status, parsed);
  for (const View condition : status["conditions"].items()) {
    if (condition["status"].text() != "True") continue;
    if (condition["type"].text() == "Ready") parsed.ready = true;
    if (condition["type"].text() == "DisruptionTarget") parsed.disruption = condition["reason"].text();
  }
  boundGracePeriods(parsed);
  return parsed;
}

}  // namespace ebb::kube
