#include "agent/usage/targets.h"

#include <set>

namespace ebb::usage {
namespace {

std::optional<std::string> baseNamed(std::string_view name, bool systemd) {
  const auto below = [&](std::string_view qos) {
    return systemd ? fmt::format("kubepods.slice/kubepods-{}.slice", qos) : fmt::format("kubepods/{}", qos);
  };
  if (name.empty() || name == "CgroupRoot") return "";
  if (name == "Kubepods") return systemd ? "kubepods.slice" : "kubepods";
  if (name == "KubepodsBurstable") return below("burstable");
  if (name == "KubepodsBesteffort") return below("besteffort");
  return std::nullopt;
}

// Returns an empty path unless the location names a cgroup below its base.
std::string cgroupAt(json::View location, bool systemd) {
  const auto base = baseNamed(location["base"].text(), systemd);
  const std::string rest =
      fmt::format("{}/{}", location["parentDir"].text(), location["relativePath"].text());
  std::string path;
  for (const std::string_view part : split(rest, "/")) {
    if (part == "..") return "";
    if (part != ".") path += fmt::format("/{}", part);
  }
  if (!base || path.empty()) return "";
  return base->empty() ? path : fmt::format("/{}{}", *base, path);
}

}  // namespace

std::vector<HostApplication> hostApplicationsIn(json::View spec, bool systemd) {
  std::vector<HostApplication> applications;
  for (const json::View entry : spec["hostApplications"].items()) {
    std::string cgroup = cgroupAt(entry["cgroupPath"], systemd);
    if (cgroup.empty()) continue;
    applications.push_back({{.name = entry["name"].string(),
                             .priority = colocation::priorityNamed(entry["priority"].text()),
                             .qos = entry["qos"].string()},
                            std::move(cgroup)});
  }
  return applications;
}

colocation::Pods withLingering(const colocation::Pods& present, const colocation::Pods& earlier,
                               const std::function<bool(const Pod&)>& hasProcesses) {
  colocation::Pods pods;
  std::set<std::string> cgroups;
  for (const auto& pod : present) {
    if (cgroups.insert(pod->cgroupUid()).second) pods.push_back(pod);
  }
  for (const auto& pod : earlier) {
    if (!cgroups.contains(pod->cgroupUid()) && hasProcesses(*pod)) pods.push_back(pod);
  }
  return pods;
}

UsageTarget targetOf(const Pod& pod) {
  UsageTarget target{{.ns = pod.meta.ns,
                      .name = pod.meta.name,
                      .uid = pod.meta.uid,
                      .priority = colocation::priorityOf(pod),
                      .qos = std::string(nameOf(colocation::qosOf(pod)))}};
  for (const Container& container : pod.containers) {
    if (!container.id.empty()) target.instances.insert(container.id);
  }
  return target;
}

bool awaitsStart(const Pod& pod) { return pod.phase == PodPhase::Pending && !pod.containersRun(); }

}  // namespace ebb::usage
