#include "cli/explain.h"

#include <nlohmann/json.hpp>

#include "cli/lookup.h"
#include "controller/quota/model/explanation.h"
#include "kube/quantity.h"

namespace ebb::cli {
namespace {

using quota::Explanation;
using quota::quantityOf;

// Returns the release mode that the controller wrote on the quotas, or its default if it wrote none.
quota::Release releaseInUse(const std::vector<quota::QuotaPtr>& quotas) {
  for (const quota::QuotaPtr& object : quotas) {
    if (const auto release = quota::releaseSpelt(object->report.release)) return *release;
  }
  return quota::Release::Exited;
}

// The command reads the NodeTracers only once, so it must rely on the timestamps of their heartbeats.
Result<quota::QuotaState::Presence> presenceOfAgents(const kube::Client& client) {
  std::map<std::string, Duration, std::less<>> left;
  for (const NodeTracer& tracer : EBB_TRY(client.list(kube::kNodeTracers))) {
    if (isAlive(tracer, client.clock().wall())) left[tracer.meta.name] = kAgentAbsentAfter;
  }
  return quota::QuotaState::Presence([left](const std::string& node) { return valueOf(left, node); });
}

Result<bool> koordinatorSchedules(const kube::Client& client) {
  const auto lease = client.get(kube::kLeases, quota::kSchedulerLease, quota::kSchedulerNamespace);
  if (lease.failedWith(Fault::NotFound)) return false;
  if (!lease) return lease.error();
  return !lease->holder.empty() &&
         lease->renewedAt > client.clock().wall() - 2 * std::chrono::seconds(lease->durationSeconds);
}

// Rebuilds the controller's whole QuotaState, because a quota's runtime depends on every pod and Node.
Result<Explanation> gatherExplanation(const kube::Client& client, const Subject& subject) {
  const auto pod = std::make_shared<const Pod>(EBB_TRY(client.get(kube::kPods, subject.name, subject.ns)));
  const auto quotas = kube::shared(EBB_TRY(client.list(quota::kElasticQuotas)));
  quota::QuotaState state(releaseInUse(quotas), client.clock(), EBB_TRY(presenceOfAgents(client)));
  for (const auto& object : quotas) state.setQuota(object);
  for (const kube::Node& node : EBB_TRY(client.list(kube::kNodes)))
    state.changeAllocatable({}, node.allocatable);
  for (const auto& record :
       kube::shared(EBB_TRY(client.list(kube::kPodTeardowns, {.labels = kube::inState(State::InProgress)}))))
    state.setRecord(record);
  for (const auto& other : kube::shared(EBB_TRY(client.list(kube::kPods)))) state.setPod(other);
  state.setPod(pod);
  Explanation explanation = quota::explain(state, pod);
  if (explanation.podState == quota::PodQuotaState::Waiting && EBB_TRY(koordinatorSchedules(client)))
    explanation.setWait(quota::standingDown());
  return explanation;
}

// Each name is both a column of the table and a JSON key.
std::vector<std::pair<const char*, const Resources*>> figuresOf(const Explanation& explanation) {
  const quota::QuotaUsage& usage = explanation.usage;
  return {{"asks", &explanation.pod->requests}, {"admitted", &usage.admitted},
          {"runtime", &usage.report.runtime},   {"min", &explanation.quota.spec.min},
          {"max", &explanation.quota.spec.max}, {"request", &usage.report.request}};
}

Json dataOf(const Explanation& explanation) {
  const Meta& pod = explanation.pod->meta;
  Json data{{"pod", {{"namespace", pod.ns}, {"name", pod.name}, {"uid", pod.uid}}},
            {"quota", explanation.quota.name},
            {"chosenBy", explanation.chosenBy},
            {"release", explanation.usage.report.release},
            {"waiting", explanation.podState == quota::PodQuotaState::Waiting},
            {"reason", explanation.reason},
            {"detail", explanation.detail},
            {"position", explanation.position},
            {"queued", explanation.queued},
            {"shortfalls", Json::array()},
            {"leaving", Json::array()},
            {"moreLeaving", explanation.moreTerminating},
            {"warnings", explanation.warnings}};
  for (const auto& [key, amounts] : figuresOf(explanation)) data[key] = kube::encodeResources(*amounts);
  for (const auto& [resource, asked, held, limit] : explanation.shortfalls) {
    data["shortfalls"].push_back({{"resource", resource},
                                  {"asked", quantityOf(resource, asked)},
                                  {"held", quantityOf(resource, held)},
                                  {"limit", quantityOf(resource, limit)}});
  }
  for (const quota::TerminatingPod& each : explanation.terminating) {
    data["leaving"].push_back({{"pod", each.pod},
                               {"node", each.node},
                               {"state", each.state},
                               {"requests", kube::encodeResources(each.requests)}});
  }
  return data;
}

std::vector<Row> figuresTable(const Explanation& explanation) {
  std::vector<Row> rows{{{"resource", Style::Dim}}};
  for (const auto& [key, amounts] : figuresOf(explanation)) rows[0].emplace_back(key, Style::Dim);
  for (const auto& [resource, max] : explanation.quota.spec.max) {
    Row& row = rows.emplace_back(Row{resource});
    for (const auto& [key, amounts] : figuresOf(explanation)) {
      const bool unset = amounts == &explanation.quota.spec.min && !amounts->contains(resource);
      row.emplace_back(unset ? "-" : quantityOf(resource, valueOf(*amounts, resource)));
    }
  }
  return rows;
}

void render(const Explanation& explanation, Page& page) {
  const bool waiting = explanation.podState == quota::PodQuotaState::Waiting;
  page.line(
      {{"pod/" + explanation.pod->meta.name, Style::Bold},
       fmt::format(" in {} ", explanation.pod->meta.ns),
       {waiting ? "waits for quota" : "does not wait for quota", waiting ? Style::Yellow : Style::Green}});
  page.line();
  page.labelled("quota", fmt::format("{}: {}", explanation.quota.name, explanation.chosenBy));
  page.labelled("why", explanation.detail);
  for (const quota::Shortfall& each : explanation.shortfalls) page.labelled("short", quota::describe(each));
  if (waiting) page.labelled("queue", fmt::format("{} of {}", explanation.position, explanation.queued));
  for (const quota::TerminatingPod& pod : explanation.terminating)
    page.labelled("held by", fmt::format("{} on {}: {}", pod.pod, pod.node, pod.state));
  if (explanation.moreTerminating > 0)
    page.labelled("", fmt::format("and {} more", explanation.moreTerminating));
  if (!explanation.terminating.empty()) page.labelled("release", explanation.usage.report.release);
  for (const std::string& warning : explanation.warnings) page.labelled("warning", warning);
  if (explanation.quota.key.empty()) {
    page.labelled("limit", "none");
  } else {
    page.line();
    page.table(figuresTable(explanation), "  ");
  }
}

}  // namespace

Result<int> explainPod(Session& session, const Subject& subject, const std::string& format) {
  const Explanation explanation = EBB_TRY(gatherExplanation(EBB_TRY(session.client()), subject));
  printAs(format, dataOf(explanation), [&](Page& page) { render(explanation, page); });
  return 0;
}

}  // namespace ebb::cli
