// ebb-controller always keeps the records of nodes, and also runs the features that --enable names.
#include <malloc.h>

#include <algorithm>
#include <csignal>

#include "base/flags.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/output.h"
#include "base/version.h"
#include "controller/cleanup/feature.h"
#include "controller/colocation/feature.h"
#include "controller/quota/feature.h"
#include "controller/records/feature.h"
#include "controller/requeue/feature.h"
#include "controller/runtime/leadership.h"
#include "kube/server_clock.h"

namespace ebb::controller {
namespace {

struct Options {
  kube::ConfigSources sources;
  std::string ns = "ebb-system";
  std::string listen;
  std::vector<std::string> enabled;
  bool debug = false;
};

Result<> run(const Options& options, const std::vector<Feature>& features) {
  const StopOnSignal stop;
  const Clock& clock = kube::serverClock();
  const auto transport = kube::makeHttpTransport(EBB_TRY(kube::loadConfig(options.sources)),
                                                 fmt::format("ebb-controller/{}", kVersion), systemClock());
  const kube::Client client(transport, clock);
  kube::Election election(client, ownLease(options.ns), kube::processIdentity(), kube::isDeadLocalProcess,
                          {{kube::kFeaturesAnnotation, join(options.enabled, ",")}});

  // This stays unset until the cluster has been listed, which can take minutes in a large cluster.
  std::atomic<BootTime> campaignedAt{};
  const auto synced = [&] { return campaignedAt.load() != BootTime(); };
  const metrics::Probes probes{.healthy =
                                   [&] {
                                     return !synced() || clock.now() - campaignedAt.load() < 2min
                                                ? checkOutputIsRead()
                                                : fail(Fault::System, "the election loop is stuck");
                                   },
                               .ready =
                                   [&] {
                                     return synced() ? Result<>()
                                                     : fail(Fault::Unavailable,
                                                            "the controller is still listing the cluster");
                                   }};
  const auto server = options.listen.empty() ? nullptr : EBB_TRY(metrics::serve(options.listen, probes));

  Cluster cluster(client.until(stop.token()), options.ns);
  Reconcilers reconcilers;
  for (const Feature& feature : features) EBB_TRY(feature(cluster, reconcilers));
  Result<> result = cluster.watches.start();
  if (result) {
    releaseUnusedMemory();
    result = leadOrStandBy(election, transport, reconcilers, cluster.connectivity, stop.token(), [&] {
      if (campaignedAt.exchange(clock.now()) == BootTime()) log::info("ready");
    });
  }
  // The watches must stop first, because their handlers use the reconcilers.
  cluster.watches.stop();
  return result;
}

}  // namespace
}  // namespace ebb::controller

int main(int argc, char** argv) {
  using namespace ebb;
  using namespace ebb::controller;
  prepareProcess();
  // If the reader of standard output exits, the write fails and the controller goes on.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  // The threads are mostly idle, so they share one heap to save memory.
  ::mallopt(M_ARENA_MAX, 1);

  Options options;
  Flags flags("ebb-controller", "Records node teardowns, and releases what deleted pods and nodes held.");
  flags.option("--kubeconfig", options.sources.kubeconfig, "The kubeconfig file");
  flags.option("--context", options.sources.context, "The kubeconfig context");
  flags.option("--namespace", options.ns, "The controller's own namespace, which holds its Lease");
  flags.choice("--enable", options.enabled, {"slo", "resources", "quota", "requeue", "cleanup"},
               "Optional features; each one changes objects that ebbtrace does not own");
  flags.option("--listen", options.listen, "HOST:PORT for /metrics, /healthz and /readyz; none by default");
  flags.option("--debug", options.debug, "Write debug messages to the log");
  std::vector<Feature> features;
  features.push_back(recordsFeature(flags));
  const Colocation colocation = colocationFeatures(flags);
  const std::map<std::string, Feature> optional{
      {"slo", colocation.slo},
      {"resources", colocation.resources},
      {"quota", quotaFeature(flags)},
      {"requeue", requeueFeature(flags)},
      {"cleanup", cleanupFeature(flags)},
  };
  if (const auto status = flags.parse(argc, argv)) return *status;

  log::showDebug(options.debug);
  for (const auto& [name, feature] : optional) {
    if (std::ranges::count(options.enabled, name) > 0) features.push_back(feature);
  }
  return exitStatus("ebb-controller", run(options, features));
}
