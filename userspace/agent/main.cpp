// ebb-agent: traces one node's pods, and writes a record of each teardown.
#include <malloc.h>

#include <bit>

#include "agent/agent.h"
#include "agent/storage.h"
#include "agent/trace.h"
#include "base/flags.h"
#include "base/log.h"

namespace ebb::agent {
namespace {

void declareFlags(Flags& flags, Options& options) {
  flags.option("--node-name", options.nodeName, "This node's name in the API; by default $NODE_NAME");
  flags.option("--kubeconfig", options.sources.kubeconfig, "The kubeconfig file");
  flags.option("--context", options.sources.context, "The kubeconfig context");
  flags.option("--state-dir", options.stateDirectory,
               "Where unsent records and the pods' identities are kept");
  flags.choice("--enable", options.enabled, {"report"},
               "report: write node and pod usage into the node's NodeMetric");
  flags.choice("--record", options.record, {"all", "notable"},
               "notable: leave healthy teardowns to the metrics");
  flags.option("--overdue-workload", options.thresholds.workload,
               "From when a hook or a shutdown earns a cause");
  flags.option("--overdue-platform", options.thresholds.platform, "From when any other phase does");
  flags.option("--overdue-exit", options.thresholds.exit,
               "From when a dead pod that the API shows as Running is recorded, for its quota; 0s for never");
  flags.option("--listen", options.listen, "HOST:PORT for /metrics, /healthz and /readyz; none by default");
  flags.option("--capture", options.capture,
               "Write all that verdicts are made from to this file, for `ebb replay`");
  flags.option("--outbox-records", options.outboxRecords, "How many records may wait while the API is down");
  flags.option("--cgroup-root", options.tracing.cgroupRoot, "Where the node's /sys/fs/cgroup is mounted");
  flags.option("--pin-dir", options.tracing.pinRoot,
               "Where programs and maps are pinned, to go on tracing while the agent is down");
  flags.option("--ring-kib", options.tracing.ringKib,
               "The size of the kernel's ring of events; a power of two");
  flags.option("--max-cgroups", options.tracing.maxCgroups,
               "How many pod and container cgroups the kernel's map holds");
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
    return fail(Fault::Invalid, "no phase can be overdue in under 1ms");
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
  // One heap for a few mostly idle threads, in place of one each.
  ::mallopt(M_ARENA_MAX, 1);

  Options options;
  bool debug = false;
  std::string format = "text";
  Flags flags("ebb-agent", "Traces this node's pods, and records why each took as long as it did to go.");
  declareFlags(flags, options);
  flags.option("--debug", debug, "Log more, the BPF verifier's complaints included");
  Flags trace =
      flags.command("trace", "Print the kernel's events about this node's pods, live; needs no cluster");
  trace.choice("-o,--output", format, {"text", "json"}, "json: one object to a line");
  const Flags purging =
      flags.command("purge", "Remove the programs, maps and files that a stopped agent left");
  if (const auto status = flags.parse(argc, argv)) return *status;
  if (const Result<> valid = check(options); !valid) return exitStatus("ebb-agent", valid, 2);

  log::showDebug(debug);
  if (purging.chosen()) return exitStatus("ebb-agent", purge(options));
  const StopOnSignal stop;
  return exitStatus("ebb-agent", trace.chosen() ? runTrace(options.tracing, format == "json", stop.token())
                                                : runAgent(options, stop.token()));
}
