#include "cli/restarts.h"

#include <algorithm>

#include "cli/histories.h"
#include "diagnosis/workload/restarts.h"

namespace ebb::cli {
namespace {

Result<std::string> restartLabelsOf(const Subject& subject) {
  std::vector<std::string> labels;
  if (!subject.scope().empty()) labels.push_back(kube::inNamespace(subject.scope()));
  if (subject.kind == Subject::Kind::Pod) labels.push_back(kube::aboutSubject(subject.key()));
  if (subject.kind == Subject::Kind::Node) labels.push_back(kube::aboutNode(subject.name));
  if (subject.kind == Subject::Kind::Selector) labels.push_back(EBB_TRY(kube::aboutPodsWith(subject.name)));
  // The records of a CronJob are labelled with its Jobs.
  if (subject.kind == Subject::Kind::Workload && subject.resource.kind != "CronJob")
    labels.push_back(kube::aboutWorkload({subject.resource.kind, subject.name}));
  return join(labels, ",");
}

void sortLatestFirst(std::vector<ContainerRestart>& restarts) {
  std::ranges::stable_sort(restarts, std::greater{},
                           [](const ContainerRestart& each) { return each.status.startedAt; });
}

}  // namespace

Result<std::vector<ContainerRestart>> restartRecordsOf(const kube::Client& client, const Subject& subject,
                                                       Duration since) {
  auto listed = client.list(kube::kRestarts, {.labels = EBB_TRY(restartLabelsOf(subject))});
  if (listed.failedWith(Fault::UnknownKind)) return std::vector<ContainerRestart>();
  std::vector<ContainerRestart> restarts = EBB_TRY(std::move(listed));
  std::erase_if(restarts, [&](const ContainerRestart& each) {
    return !each.isNamedAfterItsPod() || !belongsTo(subject, each.spec, each.status.startedAt) ||
           each.status.endedAt() < periodStart(client, since);
  });
  sortLatestFirst(restarts);
  return restarts;
}

Result<std::vector<ContainerRestart>> restartsOf(const kube::Client& client, const Subject& subject,
                                                 Duration since) {
  auto records = restartRecordsOf(client, subject, since);
  if (!records.failedWith(Fault::Forbidden)) return records;
  std::vector<ContainerRestart> restarts;
  const Result<> read = eachHistoryOfPods(client, subject, [&](const WorkloadHistory& history) {
    for (const Restart& each : diagnosis::restartsSince(history, periodStart(client, since))) {
      if (belongsTo(subject, each.spec, each.status.startedAt))
        restarts.push_back({each, {.name = each.name()}});
    }
  });
  if (!read && !read.failedWith(Fault::Forbidden)) return read.error();
  sortLatestFirst(restarts);
  return restarts;
}

Result<std::vector<ContainerRestart>> restartsToExplain(const kube::Client& client, const Subject& subject) {
  if (subject.kind == Subject::Kind::RestartRecord)
    return std::vector{EBB_TRY(client.get(kube::kRestarts, subject.name))};
  const auto pod = client.get(kube::kPods, subject.name, subject.ns);
  if (!pod || pod->meta.deleting() || !pod->stopReason.empty()) return std::vector<ContainerRestart>();
  std::vector<ContainerRestart> restarts = EBB_TRY(restartsOf(client, subject, 0s));
  std::erase_if(restarts, [&](const ContainerRestart& each) {
    return each.spec.pod.uid != pod->meta.uid || each.spec.node.name != pod->nodeName;
  });
  return restarts;
}

bool stillHangs(const ContainerRestart& restart, const std::vector<Pod>& pods) {
  const auto pod =
      std::ranges::find(pods, restart.spec.pod.uid, [](const Pod& each) { return each.meta.uid; });
  if (restart.status.complete() || pod == pods.end() || pod->meta.deleting() || pod->finished()) return false;
  const auto container = std::ranges::find(pod->containers, restart.spec.container, &Container::name);
  return container != pod->containers.end() &&
         (!container->lastRun || container->lastRun->endedAt < restart.status.startedAt);
}

}  // namespace ebb::cli
