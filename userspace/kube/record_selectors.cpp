#include "kube/record_selectors.h"

namespace ebb::kube {
namespace {

std::string workloadHash(const Workload& workload) { return hashOf(keyOf(workload.kind, workload.name)); }

}  // namespace

std::string aboutSubject(std::string_view key) { return fmt::format("{}={}", kSubjectLabel, hashOf(key)); }
std::string aboutNode(std::string_view name) { return fmt::format("{}={}", kNodeLabel, hashOf(name)); }
std::string inState(State state) { return fmt::format("{}={}", kStateLabel, nameOf(state)); }

std::string aboutWorkload(const Workload& workload) {
  return fmt::format("{}={}", kWorkloadLabel, workloadHash(workload));
}
std::string inNamespace(std::string_view ns) { return fmt::format("{}={}", kNamespaceLabel, ns); }
std::string without(std::string_view label) { return fmt::format("!{}", label); }

// Only the keys are replaced. The API server parses the rest, and reports any other error.
Result<std::string> aboutPodsWith(std::string_view selector) {
  std::string translated = kPodLabelsCopiedLabel;
  for (std::string_view rest = selector; true;) {
    const size_t begin = std::min(rest.find_first_not_of(" !"), rest.size());
    const size_t end = std::min(rest.find_first_of(" =!<>,()", begin), rest.size());
    if (begin == end)
      return fail(Fault::Invalid, "\"{}\" is not a label selector such as app=web,tier!=cache", selector);
    // The commas in "tier in (a,b)" do not end a term.
    size_t next = rest.find_first_of(",(", end);
    if (next != std::string_view::npos && rest[next] == '(') next = rest.find(',', rest.find(')', next));
    translated +=
        fmt::format(",{}{}{}", rest.substr(0, begin), recordLabelFor(rest.substr(begin, end - begin)),
                    rest.substr(0, next).substr(end));
    if (next == std::string_view::npos) return translated;
    rest.remove_prefix(next + 1);
  }
}

StringMap workloadLabelsOf(const PodTeardown::Spec& spec) {
  StringMap labels{{kNamespaceLabel, spec.pod.ns}};
  if (spec.workload) labels[kWorkloadLabel] = workloadHash(*spec.workload);
  return labels;
}

}  // namespace ebb::kube
