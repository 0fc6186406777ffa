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
  if (hook["sleep"]) {
    const auto seconds = decode<int64_t>(hook["sleep"]["seconds"]);
    return {seconds > 0 ? HookKind::Sleep : HookKind::None, seconds};
  }
  if (hook["httpGet"]) return {.kind = HookKind::HttpGet, .port = portOf(hook["httpGet"]["port"], container)};
  if (!hook["exec"]) return {HookKind::Other};
  const auto command = decode<std::vector<std::string>>(hook["exec"]["command"]);
  return {HookKind::Exec, secondsSlept(command), fingerprintOf(command)};
}

void parseProbe(View container, const char* name, ProbeKind kind, Pod& pod) {
  const View probe = container[name];
  if (!probe) return;
  const uint32_t byHttp = portOf(probe["httpGet"]["port"], container);
  const uint32_t byTcp = portOf(probe["tcpSocket"]["port"], container);
  const auto byGrpc = decode<uint32_t>(probe["grpc"]["port"]);
  const View command = probe["exec"]["command"];
  pod.probes.push_back({std::max({byHttp, byTcp, byGrpc}),
                        kind == ProbeKind::Startup ? 0 : probe["periodSeconds"].integer().value_or(10), kind,
                        container["name"].string(), byTcp != 0,
                        command ? fingerprintOf(decode<std::vector<std::string>>(command)) : 0,
                        static_cast<uint32_t>(probe["timeoutSeconds"].integer().value_or(1)),
                        static_cast<uint32_t>(probe["failureThreshold"].integer().value_or(3)),
                        probe["terminationGracePeriodSeconds"].integer(), byGrpc != 0});
}

void parsePorts(View container, Pod& pod) {
  for (const View port : container["ports"].items()) {
    pod.ports.push_back({decode<uint32_t>(port["containerPort"]), port["name"].string(),
                         port["protocol"].text() == "UDP", container["name"].string()});
  }
  parseProbe(container, "livenessProbe", ProbeKind::Liveness, pod);
  parseProbe(container, "readinessProbe", ProbeKind::Readiness, pod);
  parseProbe(container, "startupProbe", ProbeKind::Startup, pod);
}

View statusNamed(std::string_view name, View statuses) {
  for (const View status : statuses.items()) {
    if (status["name"].text() == name) return status;
  }
  return {};
}

// The id has the form "containerd://<id>".
std::string shortIdIn(View status) {
  const std::string_view id = status["containerID"].text();
  return std::string(id.substr(id.rfind('/') + 1, EBB_SHORT_ID_LENGTH));
}

std::optional<LastRun> parseLastRun(View terminated) {
  if (!terminated) return std::nullopt;
  return LastRun{shortIdIn(terminated), decode<int32_t>(terminated["exitCode"]),
                 decode<WallTime>(terminated["finishedAt"])};
}

uint32_t specHashOf(View spec) {
  const View requests = spec["resources"]["requests"];
  const View limits = spec["resources"]["limits"];
  const std::string text =
      fmt::format("{} {} {} {} {}", spec["image"].text(), requests["cpu"].text(), requests["memory"].text(),
                  limits["cpu"].text(), limits["memory"].text());
  return static_cast<uint32_t>(parseInteger<uint64_t>(hashOf(text), 16).value_or(0));
}

Container parseContainer(View spec, View status) {
  const std::string id = shortIdIn(status);
  const View terminated = status["state"]["terminated"];
  // A runtime that obeys the spec's stop signal reports it. containerd 2.1 does neither.
  const std::string_view stopSignal =
      id.empty() ? spec["lifecycle"]["stopSignal"].text() : status["stopSignal"].text();
  return {.name = spec["name"].string(),
          .id = id,
          .preStop = parseHook(spec, "preStop"),
          .running = static_cast<bool>(status["state"]["running"]),
          .exitCode = decode<std::optional<int32_t>>(terminated["exitCode"]),
          .exitReason = terminated["reason"].string(),
          .postStart = parseHook(spec, "postStart").kind,
          .image = id.empty() ? spec["image"].string() : "",
          .stopSignal = std::string(stopSignal),
          .started = status["started"].isTrue(),
          .specHash = specHashOf(spec),
          .lastRun = parseLastRun(status["lastState"]["terminated"])};
}

void raiseTo(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

// During an in-place resize, a container holds the largest of what it asks for, was given and still has.
Resources requestsOf(View spec, View status, bool resizeIsInfeasible) {
  Resources held = parseResources(status["resources"]["requests"]);
  raiseTo(held, parseResources(status["allocatedResources"]));
  if (!resizeIsInfeasible || held.empty()) raiseTo(held, parseResources(spec["resources"]["requests"]));
  return held;
}

// A container's rules come before its own policy, and that before the pod's. Every action of a rule restarts
// it.
bool hasEndedForGood(View spec, std::optional<int32_t> exitCode, std::string_view podPolicy) {
  if (!exitCode) return false;
  for (const View rule : spec["restartPolicyRules"].items()) {
    const auto codes = decode<std::vector<int32_t>>(rule["exitCodes"]["values"]);
    if ((std::ranges::count(codes, *exitCode) > 0) == (rule["exitCodes"]["operator"].text() == "In"))
      return false;
  }
  const std::string_view policy = spec["restartPolicy"] ? spec["restartPolicy"].text() : podPolicy;
  return policy == "Never" || (policy == "OnFailure" && exitCode == 0);
}

// Returns the reason of a condition, or nothing if that condition is not true.
std::optional<std::string_view> reasonIfTrue(View status, std::string_view type) {
  for (const View condition : status["conditions"].items()) {
    if (condition["type"].text() == type && condition["status"].text() == "True")
      return condition["reason"].text();
  }
  return std::nullopt;
}

// Parses the containers, and calculates the most that they request at any one time.
void parseContainers(View spec, View status, Pod& pod) {
  const bool infeasible = reasonIfTrue(status, "PodResizePending") == "Infeasible";
  Resources running;
  for (const View init : spec["initContainers"].items()) {
    const View own = statusNamed(init["name"].text(), status["initContainerStatuses"]);
    Container& container = pod.containers.emplace_back(parseContainer(init, own));
    container.init = true;
    container.sidecar = init["restartPolicy"].text() == "Always";
    Resources now = requestsOf(init, own, infeasible);
    addTo(now, running);
    raiseTo(pod.requests, now);
    if (!container.sidecar) continue;
    running = now;
    parsePorts(init, pod);
  }
  pod.completing = std::ranges::any_of(pod.containers, &Container::sidecar) &&
                   !reasonIfTrue(status, "AllContainersRestarting");
  for (const View app : spec["containers"].items()) {
    const View own = statusNamed(app["name"].text(), status["containerStatuses"]);
    const Container& container = pod.containers.emplace_back(parseContainer(app, own));
    if (const std::string_view id = own["containerID"].text(); !id.empty())
      pod.runtime = id.substr(0, id.find(':'));
    pod.completing &= hasEndedForGood(app, container.exitCode, spec["restartPolicy"].text());
    parsePorts(app, pod);
    addTo(running, requestsOf(app, own, infeasible));
  }
  for (const View debug : spec["ephemeralContainers"].items()) {
    const View own = statusNamed(debug["name"].text(), status["ephemeralContainerStatuses"]);
    pod.containers.push_back(parseContainer(debug, own));
  }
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
  const auto safeToLose = split(object["metadata"]["annotations"][kSafeVolumesAnnotation].text(), ",");
  for (const View volume : spec["volumes"].items()) {
    if (const View claim = volume["persistentVolumeClaim"]) pod.claims.push_back(claim["claimName"].string());
    if (volume["ephemeral"]) pod.claims.push_back(pod.meta.name + "-" + volume["name"].string());
    if (volume["image"] && pod.imageVolume.empty()) pod.imageVolume = volume["name"].text();
    pod.usesEmptyDir |= static_cast<bool>(volume["emptyDir"]);
    const bool isLocal =
        volume["hostPath"] || (volume["emptyDir"] && volume["emptyDir"]["medium"].text() != "Memory");
    pod.needsLocalStorage |= isLocal && std::ranges::count(safeToLose, volume["name"].text()) == 0;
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
  Pod parsed{
      .meta = decode<Meta>(metadata),
      .workload = parseWorkload(metadata),
      .nodeName = spec["nodeName"].string(),
      .staticUid = metadata["annotations"]["kubernetes.io/config.mirror"].string(),
      .runtimeClass = spec["runtimeClassName"].string(),
      .graceSeconds = spec["terminationGracePeriodSeconds"].integer().value_or(30),
      .priority = decode<std::optional<int32_t>>(spec["priority"]),
      .phase = decode<PodPhase>(status["phase"]),
      .qos = decode<QosClass>(status["qosClass"]),
      .claimsDevices = !spec["resourceClaims"].items().empty() || status["extendedResourceClaimStatus"],
      .hostNetwork = spec["hostNetwork"].isTrue(),
      .sharesPids = spec["shareProcessNamespace"].isTrue() || spec["hostPID"].isTrue()};
  for (const View address : status["podIPs"].items()) {
    if (!parsed.hostNetwork) parsed.addresses.push_back(address["ip"].string());
  }
  parseForDrainers(pod, parsed);
  parseContainers(spec, status, parsed);
  if (parsed.finished()) parsed.stopReason = stopReasonOf(status["reason"].text());
  if (!parsed.stopReason.empty())
    parsed.stopMessage = truncated(printable(trimmed(status["message"].text())), 512);
  if (parsed.nodeName.empty()) parseScheduling(spec, status, parsed);
  parsed.ready = reasonIfTrue(status, "Ready").has_value();
  parsed.disruption = reasonIfTrue(status, "DisruptionTarget").value_or("");
  boundGracePeriods(parsed);
  return parsed;
}

}  // namespace ebb::kube
