#include "controller/records/feature.h"

#include "base/output.h"
#include "base/version.h"
#include "controller/otlp/sink.h"
#include "controller/records/api_only_reconciler.h"
#include "controller/records/expiry.h"
#include "controller/records/exporter.h"
#include "controller/records/late_clients_reconciler.h"
#include "controller/records/node_reconciler.h"
#include "controller/records/outage_reconciler.h"
#include "controller/records/sinks.h"
#include "controller/records/workload_metrics.h"

namespace ebb::controller {

Feature recordsFeature(Flags& flags) {
  auto retention = std::make_shared<Retention>();
  flags.option("--keep-for", retention->age, "How long finished records are kept");
  flags.option("--keep-records", retention->count,
               "How many records of each kind are kept; those without a Warning are deleted first");
  const auto nodeMetrics = std::make_shared<NodeMetricsSink>();
  const auto workloadMetrics = std::make_shared<WorkloadMetricsSink>(systemClock());
  flags.option("--max-workload-series", workloadMetrics->maxSeries,
               "How many series the metrics by workload may have; further workloads share one");
  return [retention, nodeMetrics, workloadMetrics](Cluster& cluster, Reconcilers& reconcilers) -> Result<> {
    auto shared = std::make_shared<DeletionTracker>(cluster);
    reconcilers.add<NodeTeardownReconciler>(cluster, shared);
    reconcilers.add<ApiOnlyReconciler>(cluster, shared);
    reconcilers.add<LateClientsReconciler>(cluster);
    reconcilers.add<OutageReconciler>(cluster);
    auto& events = reconcilers.add<EventSink>(cluster);
    const auto& histories = reconcilers.add<HistoryReconciler>(
        cluster, retention->age, [&events](kube::Event event) { events.add(std::move(event)); });
    std::vector<RecordSink*> sinks{&events, nodeMetrics.get(), workloadMetrics.get()};
    const otlp::Settings settings = otlp::readSettings(environment);
    for (const std::string& warning : settings.warnings) log::warn("{}", warning);
    if (!settings.collector.server.empty()) {
      auto transport = kube::makeHttpTransport(settings.collector,
                                               fmt::format("ebb-controller-cpp/{}", kVersion), systemClock());
      sinks.push_back(&reconcilers.add<otlp::OtlpSink>(cluster, settings, std::move(transport)));
    }
    const auto& exporter = reconcilers.add<RecordExporter>(cluster, *shared, sinks, writeLineUnlessBlocked);
    reconcilers.add<ExpiryReconciler>(cluster, *shared, exporter, histories, *retention);
    return {};
  };
}

}  // namespace ebb::controller
