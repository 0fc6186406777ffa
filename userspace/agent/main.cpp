// ebb-agent traces one node's pods, and writes a record of each teardown.
#include <malloc.h>

#include <bit>

#include "agent/agent.h"
#include "agent/storage.h"
#include "agent/trace.h"
#include "agent/why.h"
#include "base/flags.h"
#include "base/log.h"

namespace ebb::agent {
namespace {

void declareFlags(Flags& flags, Options& options) {
  flags.option("--node-name", options.nodeName, "The name of this Node; the default is $NODE_NAME");
  flags.option("--kubeconfig", options.sources.kubeconfig, "The kubeconfig file");
  flags.option("--context", options.sources.context, "The kubeconfig context");
  flags.option("--state-dir", options.stateDirectory,
               "The directory that stores unsent records and the pods' identities");
  flags.choice("--enable", options.enabled, {"report"},
               "With report, the agent writes node and pod usage to the NodeMetric");
  flags.choice("--record", options.record, {"all", "notable"},
               "With notable, healthy teardowns get no record and appear only in the metrics");
  flags.option("--overdue-workload", options.thresholds.workload,
               "A preStop hook or a shutdown gets a cause if it takes this long");
  flags.option("--overdue-platform", options.thresholds.platform, "The same threshold for all other phases");
  flags.option("--overdue-exit", options.thresholds.exit,
               "Record a pod for its quota if it shows as Running this long after it exited; 0s disables");
  flags.option("--listen", options.listen, "HOST:PORT for /metrics, /healthz and /readyz; none by default");
  flags.option("--capture", options.capture, "Write the agent's observations to this file, for `ebb replay`");
  flags.option("--outbox-records", options.outboxRecords, "How many records may wait while the API is down");
  flags.option("--cgroup-root", options.tracing.cgroupRoot, "Where the node's /sys/fs/cgroup is mounted");
  flags.option("--pin-dir", options.tracing.pinRoot,
               "Pin BPF programs and maps here, so that tracing continues while the agent is down");
  flags.option("--ring-kib", options.tracing.ringKib,
               "The size of the BPF ring buffer in KiB; it must be a power of two");
  flags.option("--no-connections", options.noConnections,
               "Do not count the TCP connections of stopping pods");
  flags.option("--no-restarts", options.noRestarts, "Do not record the restarts of containers");
  flags.option("--max-cgroups", options.tracing.maxCgroups,
               "How many pod and container cgroups the BPF map can hold");
}

Result<> check(const Options& options) {
  const tracer::Options& tracing = options.tracing;
  const auto page = static_cast<uint32_t>(::getpagesize() / 1024);
  if (!std::has_single_bit(tracing.ringKib) || tracing.ringKib < page || tracing.ringKib > 256 * 1024) {
    return fail(Fault::Invalid, "--ring-kib must be a power of two from {} to 262144", page);
  }
  if (tracing.maxCgroups == 0 || tracing.maxCgroups > 1'000'000)
    return fail(Fault::Invalid, "--max-cgroups must be from 1 to 1000000");
  if (options.outboxRecords == 0) return fail(Fault::Invalid, "--outbox-records must be at least 1");
  if (std::min(options.thresholds.workload, options.thresholds.platform) < 1ms)
    return fail(Fault::Invalid, "--overdue-workload and --overdue-platform must be at least 1ms");
  return {};
}

Result<> purge(const Options& options) {
  EBB_TRY(tracer::purgePins(options.tracing.pinRoot));
  return purgeStorage(options.stateDirectory);
}

}  // namespace
}  // namespace ebb::agent

int main(int argc, char** argv) {
  using namespace ebb;
  using namespace ebb::agent;
  prepareProcess();
  // The threads are few and mostly idle, so they share one malloc arena to save memory.
  ::mallopt(M_ARENA_MAX, 1);

  Options options;
  bool debug = false;
  std::string format = "text";
  Flags flags("ebb-agent", "Traces this node's pods, and records what delayed the termination of each one.");
  declareFlags(flags, options);
  flags.option("--debug", debug, "Log debug messages, including the BPF verifier's errors");
  Flags trace =
      flags.command("trace", "Print live kernel events for this node's pods; this needs no cluster");
  trace.choice("-o,--output", format, {"text", "json"}, "With json, each line is one object");
  WhyOptions whyOptions;
  Flags why =
      flags.command("why", "Diagnose this node's terminating pods once; this installs and writes nothing");
  why.option("-w,--watch", whyOptions.watch, "Then follow new deletions");
  why.option("--as-kubelet", whyOptions.asKubelet, "Use the kubelet's root directory and credentials");
  why.choice("-o,--output", whyOptions.format, {"text", "json"}, "The output format");
  const Flags purging =
      flags.command("purge", "Remove the programs, maps and files that a stopped agent left");
  if (const auto status = flags.parse(argc, argv)) return *status;
  if (const Result<> valid = check(options); !valid) return exitStatus("ebb-agent", valid, 2);

  options.tracing.connections = !options.noConnections;
  options.tracing.restarts = !options.noRestarts;
  log::showDebug(debug);
  if (purging.chosen()) return exitStatus("ebb-agent", purge(options));
  const StopOnSignal stop;
  if (trace.chosen())
    return exitStatus("ebb-agent", runTrace(options.tracing, format == "json", stop.token()));
  if (options.nodeName.empty())
    return exitStatus("ebb-agent",
                      fail(Fault::Invalid, "the node's name is missing; give --node-name, or set NODE_NAME"));
  return exitStatus("ebb-agent", why.chosen() ? runWhy(options, whyOptions, stop.token())
                                              : runAgent(options, stop.token()));
}
