#include "cli/subject.h"

#include "base/text.h"

namespace ebb::cli {
namespace {

struct KindInfo {
  Subject::Kind kind;
  const char* group;
  const char* version;
  const char* name;
  const char* shortName;
};

constexpr auto kKinds = std::to_array<KindInfo>({
    {Subject::Kind::Pod, "", "v1", "Pod", "po"},
    {Subject::Kind::Node, "", "v1", "Node", "no"},
    {Subject::Kind::Namespace, "", "v1", "Namespace", "ns"},
    {Subject::Kind::Workload, "apps", "v1", "Deployment", "deploy"},
    {Subject::Kind::Workload, "apps", "v1", "StatefulSet", "sts"},
    {Subject::Kind::Workload, "apps", "v1", "DaemonSet", "ds"},
    {Subject::Kind::Workload, "batch", "v1", "Job", "job"},
    {Subject::Kind::Workload, "batch", "v1", "CronJob", "cj"},
    {Subject::Kind::PodRecord, "ebbtrace.io", "v1alpha1", "PodTeardown", "ptd"},
    {Subject::Kind::NodeRecord, "ebbtrace.io", "v1alpha1", "NodeTeardown", "ntd"},
    {Subject::Kind::RestartRecord, "ebbtrace.io", "v1alpha1", "ContainerRestart", "crs"},
});

// kubectl also accepts a group, or a version and a group, as in deployments.v1.apps.
bool isSpelt(const KindInfo& kind, const std::string& typed) {
  const std::string singular = lowercase(kind.name);
  const std::array names{singular, singular + "s", std::string(kind.shortName)};
  return std::ranges::any_of(names, [&](const std::string& name) {
    return typed == name || typed == fmt::format("{}.{}", name, kind.group) ||
           typed == fmt::format("{}.{}.{}", name, kind.version, kind.group);
  });
}

}  // namespace

std::string Subject::text() const {
  const std::string where = ns.empty() ? "" : " in " + ns;
  if (kind == Kind::Selector) return fmt::format("selector {}{}", name, where);
  if (kind == Kind::Everything) return ns.empty() ? "the cluster" : "namespace/" + ns;
  return fmt::format("{}/{}{}", lowercase(resource.kind), name, where);
}

Result<Subject> parseSubject(const std::vector<std::string>& words) {
  const std::string text = join(words, "/");
  const auto parts = split(text, "/");
  if (parts.size() != 2)
    return fail(Fault::Invalid, "name one object, as in pod/NAME, deploy/NAME or node/NAME{}",
                parts.size() > 2 ? "; use -n for the namespace" : "");
  for (const KindInfo& kind : kKinds) {
    if (isSpelt(kind, lowercase(parts[0])))
      return Subject{kind.kind,
                     std::string(parts[1]),
                     {kind.group, kind.version, lowercase(kind.name) + "s", kind.name}};
  }
  return fail(Fault::Invalid,
              "\"{}\" is not a kind that ebb knows; write pod, deploy, sts, ds, job, cronjob, node or ns",
              parts[0]);
}

}  // namespace ebb::cli
