#include "cli/callers.h"

#include "kube/core.h"

namespace ebb::cli {
namespace {

// Each one is a request, and a page shows only the first few.
constexpr size_t kMaxLookups = 8;

// An address is used again, so only a pod that ran at the time of the stop can have been the caller.
std::string nameOfCaller(const kube::Client& client, const std::string& ns, const std::string& address,
                         WallTime at) {
  kube::Query query{.fields = kube::fieldIs("status.podIP", address), .protobuf = true, .cached = true};
  auto pods = client.list(kube::kPods, query);
  query.ns = ns;
  if (pods.failedWith(Fault::Forbidden) && !ns.empty()) pods = client.list(kube::kPods, query);
  for (const Pod& pod : pods.value_or(std::vector<Pod>())) {
    if (pod.hostNetwork) return "node " + pod.nodeName;
    if (!pod.finished() && pod.meta.createdAt <= at)
      return fmt::format("pod {} in {}", pod.meta.name, pod.meta.ns);
  }
  return "";
}

}  // namespace

void nameCallers(const kube::Client& client, const std::string& ns, TeardownStatus& status) {
  StringMap names;
  for (Harm& harm : status.harms) {
    if (!harm.callers) continue;
    for (Caller& caller : *harm.callers) {
      if (!names.contains(caller.address) && names.size() < kMaxLookups)
        names[caller.address] =
            nameOfCaller(client, ns, caller.address, after(status.endedAt(), kLateClientsLimit));
      caller.name = valueOf(names, caller.address);
    }
  }
}

}  // namespace ebb::cli
