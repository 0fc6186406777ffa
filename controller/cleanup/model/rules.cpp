#include "controller/cleanup/model/rules.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "controller/cleanup/model/reference.h"

namespace ebb::cleanup {
namespace {

constexpr std::string_view kBuiltIn = R"(
- {group: coordination.k8s.io, kind: Lease, namespace: kube-node-lease, node: name, action: Delete,
   cleaner: the garbage collector}
- {group: storage.k8s.io, kind: CSINode, node: name, action: Delete, cleaner: the garbage collector}
- {group: slo.koordinator.sh, kind: NodeMetric, node: name, action: Delete, cleaner: koord-manager}
- {group: slo.koordinator.sh, kind: NodeSLO, node: name, action: Delete, cleaner: koord-manager}
- {group: topology.node.k8s.io, kind: NodeResourceTopology, node: name, action: Delete, cleaner: nfd-gc}
- {group: nfd.k8s-sigs.io, kind: NodeFeature, node: {label: nfd.node.kubernetes.io/node-name},
   action: Delete, cleaner: nfd-gc}

- {group: storage.k8s.io, kind: VolumeAttachment, node: {field: spec.nodeName},
   cleaner: the attach/detach controller, caution: deleting it detaches a disk that may be in use}
- {group: core, kind: PersistentVolume, node: affinity,
   caution: "the disk may come back, and deleting the volume can lose its data permanently"}
- {group: cilium.io, kind: CiliumNode, node: name, cleaner: cilium-operator,
   caution: deleting it frees addresses that a running machine may still use}
- {group: crd.projectcalico.org, kind: BlockAffinity, node: {field: spec.node},
   cleaner: calico-kube-controllers, caution: "its block may hold addresses in use, so leave it to calicoctl"}
- {group: core, kind: Pod, node: {field: spec.nodeName}, cleaner: the pod garbage collector}
)";

struct Protected {
  std::string_view group;
  std::string_view kind;  // empty for every kind in the group
  std::string_view harm;
};

constexpr std::array<Protected, 13> kProtected{{
    {"", "Pod", "its processes may still run"},
    {"", "Node", "its machine may still run"},
    {"", "Namespace", "everything in it would be deleted too"},
    {"", "PersistentVolume", "data would be lost"},
    {"", "PersistentVolumeClaim", "data would be lost"},
    {"storage.k8s.io", "VolumeAttachment", "a disk in use could be detached"},
    {"snapshot.storage.k8s.io", "", "data would be lost"},
    {"", "ReplicationController", "its pods would be deleted too"},
    {"apps", "", "its pods would be deleted too"},
    {"batch", "", "its pods would be deleted too"},
    {"apiextensions.k8s.io", "", "every object of the kind would be deleted too"},
    {"cluster.x-k8s.io", "", "a machine would be destroyed"},
    {"karpenter.sh", "", "a machine would be destroyed"},
}};

bool isPluralOf(const std::string& word, const std::string& singular) {
  return word == singular + "s" || word == singular + "es" ||
         (singular.ends_with('y') && word == singular.substr(0, singular.size() - 1) + "ies");
}

}  // namespace

bool Rule::isFor(std::string_view otherGroup, std::string_view otherKind) const {
  const std::string mine = lowercase(kind);
  const std::string theirs = lowercase(otherKind);
  return group == otherGroup && (mine == theirs || isPluralOf(mine, theirs) || isPluralOf(theirs, mine));
}

bool Rule::overlaps(const Rule& other) const {
  return isFor(other.group, other.kind) && (ns.empty() || other.ns.empty() || ns == other.ns);
}

std::string Rule::describeSource() const {
  if (source == Source::Name) return "its name";
  if (source == Source::Affinity) return "its node affinity";
  return fmt::format("its {} {}", source == Source::Label ? "label" : "field", key);
}

Result<> checkHarmless(const Rule& rule) {
  if (rule.action == Action::Report) return {};
  for (const Protected& each : kProtected) {
    if (rule.isFor(each.group, each.kind.empty() ? rule.kind : each.kind))
      return fail(Fault::Invalid, "a rule on {} may only report, because {}; write `action: Report`",
                  rule.kind, each.harm);
  }
  if (rule.source == Rule::Source::Label && rule.key == kHostnameLabel)
    return fail(Fault::Invalid, "a rule by {} may only report, because hostnames and Node names can differ",
                kHostnameLabel);
  return {};
}

std::vector<Rule> withBuiltIn(const std::vector<Rule>& own) {
  std::vector<Rule> rules = parseRules(kBuiltIn, "").value();
  for (Rule& rule : rules) rule.origin.clear();
  std::erase_if(rules, [&](const Rule& builtIn) {
    return std::ranges::any_of(own, [&](const Rule& rule) { return rule.overlaps(builtIn); });
  });
  rules.insert(rules.end(), own.begin(), own.end());
  return rules;
}

Result<std::vector<Rule>> loadRules(const std::string& path) {
  if (path.empty()) return withBuiltIn({});
  return withBuiltIn(EBB_TRY(parseRules(EBB_TRY(readFile(path, kMaxRulesBytes)), path)));
}

}  // namespace ebb::cleanup
