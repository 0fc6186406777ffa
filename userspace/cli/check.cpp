// Implements `ebb check`, which forecasts the drain of nodes, or lists the risks of workloads.
#include <algorithm>
#include <set>

#include "base/encode.h"
#include "cli/budgets.h"
#include "cli/commands.h"
#include "cli/forecast_report.h"
#include "cli/risk_report.h"
#include "cli/suggestions.h"
#include "cli/workload_risks.h"
#include "diagnosis/workload/history.h"

namespace ebb::cli {
namespace {

using diagnosis::Forecast;
using diagnosis::ForecastResult;

struct CheckOptions {
  std::vector<std::string> subjects;
  std::string selector;
  std::string drainer;
  std::string format;
  Duration deadline{};
};

// Accepts "node/a node/b" and "node a b".
Result<std::vector<std::string>> nodeNames(const std::vector<std::string>& words) {
  const bool kindFirst = words.size() > 1 && words.front().find('/') == std::string::npos;
  std::vector<std::string> names;
  for (size_t i = kindFirst ? 1 : 0; i < words.size(); ++i) {
    const Subject subject = EBB_TRY(parseSubject({kindFirst ? words.front() + "/" + words[i] : words[i]}));
    if (subject.kind != Subject::Kind::Node)
      return fail(Fault::Invalid, "name nodes, or one workload or namespace, as in node/NAME or deploy/NAME");
    if (std::ranges::count(names, subject.name) == 0) names.push_back(subject.name);
  }
  return names;
}

Result<std::vector<Node>> readNodes(const kube::Client& client, const std::vector<std::string>& names,
                                    const std::string& selector) {
  std::vector<Node> nodes;
  if (!selector.empty()) nodes = EBB_TRY(client.list(kube::kNodes, {.labels = selector}));
  for (const std::string& name : names) {
    auto node = EBB_TRY(getIfThere(client, kube::kNodes, name));
    if (!node) return fail(Fault::NotFound, "there is no node {}; see `kubectl get nodes`", name);
    nodes.push_back(std::move(*node));
  }
  if (nodes.empty()) return fail(Fault::NotFound, "no node has the labels {}", selector);
  return nodes;
}

// Reads what all the nodes share only once.
class Forecaster {
 public:
  explicit Forecaster(const kube::Client& client) : client_(client), budgets_(client), riskReader_(client) {}

  Result<> load(const std::vector<Node>& nodes) {
    for (PodTeardown& record : EBB_TRY(podTeardowns(client_, ""))) {
      const std::string key = workloadKey(record.spec.toPod());
      history_[key].push_back(std::move(record));
    }
    claims_ = EBB_TRY(listIfAllowed(client_, kube::kNodeClaims, unchecked_));
    for (NodeTracer& tracer :
         EBB_TRY(riskReader_.readTracers(nodes.size() == 1 ? nodes.front().meta.name : "")))
      tracers_[tracer.meta.name] = std::move(tracer);
    EBB_TRY(nodes.size() < kManyNodes ? readPodsOf(nodes) : readAllPods());
    risks_ = EBB_TRY(riskReader_.finish({}));
    return {};
  }

  Result<Forecast> forecast(const Node& node, const Drainer& drainer) {
    const std::string& name = node.meta.name;
    auto pods = std::move(podsByNode_[name]);
    std::vector<Pod> evicted;
    std::ranges::copy_if(pods, std::back_inserter(evicted),
                         [&](const Pod& pod) { return drainer.honoursBudgets && drainer.waitsFor(pod); });
    const auto blocked = EBB_TRY(budgets_.blocked(evicted, /*inTurn=*/true));
    const auto tracer = tracers_.find(name);
    const auto claim = std::ranges::find(claims_, name, &NodeClaim::node);
    const diagnosis::Drain drain{
        node, drainer, claim == claims_.end() || drainer.begins != Begins::AtNodeDeletion ? nullptr : &*claim,
        tracer == tracers_.end() ? nullptr : &tracer->second, client_.clock().wall()};
    std::vector<diagnosis::Candidate> candidates;
    for (Pod& pod : pods) {
      const auto block = blocked.find(pod.meta.uid);
      diagnosis::Candidate& added = candidates.emplace_back(
          diagnosis::Candidate{.history = history_[workloadKey(pod)], .hasBudget = budgets_.selects(pod)});
      if (block != blocked.end()) added.blocked = block->second;
      if (diagnosis::isRunning(pod))
        added.risks = risks_[historyKeyOf(pod.meta.ns, historyOwnerOf(pod))].risks;
      added.pod = std::move(pod);
    }
    Forecast forecast = diagnosis::forecastDrain(drain, std::move(candidates));
    if (drainer.begins == Begins::AtNodeDeletion)
      std::ranges::copy(unchecked_, std::back_inserter(forecast.unknowns));
    std::ranges::copy(riskReader_.unknowns(), std::back_inserter(forecast.unknowns));
    return forecast;
  }

 private:
  // From this number on, one list of all pods is faster than a list for each node.
  static constexpr size_t kManyNodes = 10;

  Result<> readAllPods() {
    for (Pod& pod : EBB_TRY(client_.list(kube::kPods, {.protobuf = true}))) {
      riskReader_.addPod(pod);
      podsByNode_[pod.nodeName].push_back(std::move(pod));
    }
    return {};
  }

  // A workload's risks depend on its pods on the other nodes too.
  Result<> readPodsOf(const std::vector<Node>& nodes) {
    std::set<std::string> namespaces;
    for (const Node& node : nodes) {
      auto& pods = podsByNode_[node.meta.name] =
          EBB_TRY(client_.list(kube::kPods, {.fields = kube::fieldIs("spec.nodeName", node.meta.name)}));
      for (const Pod& pod : pods) namespaces.insert(pod.meta.ns);
    }
    for (const std::string& ns : namespaces) EBB_TRY(riskReader_.readPods({.ns = ns}));
    return {};
  }

  // A pod without a controller has no workload, so it is matched by name.
  static std::string workloadKey(const Pod& pod) {
    const Workload workload = pod.workloadOrSelf();
    return join({pod.meta.ns, workload.kind, workload.name}, "/");
  }

  kube::Client client_;
  BudgetReader budgets_;
  std::map<std::string, std::vector<PodTeardown>, std::less<>> history_;
  std::vector<NodeClaim> claims_;
  std::vector<std::string> unchecked_;  // about those claims
  std::map<std::string, std::vector<Pod>> podsByNode_;
  std::map<std::string, NodeTracer> tracers_;  // of the agents that run
  RiskReader riskReader_;
  std::map<std::string, diagnosis::WorkloadRisks> risks_;
};

const Drainer& drainerFor(const Node& node, const std::string& chosen) {
  return chosen.empty() ? diagnosis::drainerOwning(node) : drainerNamed(chosen);
}

Result<int> checkWorkloads(Session& session, const Subject& subject, const CheckOptions& options) {
  if (options.deadline > 0s || !options.drainer.empty())
    return fail(Fault::Invalid, "--deadline and --drainer apply only to nodes");
  const kube::Client client = EBB_TRY(session.client());
  RiskReader reader(client);
  const bool hasAgent = !EBB_TRY(reader.readTracers()).empty();
  const bool mayReadTracers = reader.unknowns().empty();
  EBB_TRY(reader.readPods(subject));
  std::vector<diagnosis::WorkloadRisks> workloads;
  for (auto& [key, risks] : EBB_TRY(reader.finish(subject))) workloads.push_back(std::move(risks));
  if (workloads.empty() && subject.kind == Subject::Kind::Workload)
    return withSuggestion(fail(Fault::NotFound, "{} has no running pod", subject.text()), client, subject);
  if (workloads.empty() && !subject.scope().empty() &&
      client.get(kube::kNamespaces, subject.scope()).failedWith(Fault::NotFound))
    return fail(Fault::NotFound, "there is no namespace {}", subject.scope());
  diagnosis::sortWorstFirst(workloads);
  std::vector<std::string> unknowns = reader.unknowns();
  if (!hasAgent && mayReadTracers)
    unknowns.emplace_back(
        "No agent is running. The columns KERNEL and HISTORY need the agent, which the chart installs.");
  printAs(options.format, {{"workloads", json::encode(workloads)}, {"unknowns", unknowns}},
          [&](Page& page) { render(workloads, unknowns, page); });
  return std::ranges::any_of(workloads, &diagnosis::WorkloadRisks::warns) ? 1 : 0;
}

Result<int> check(Session& session, const CheckOptions& options) {
  if (options.subjects.empty() && options.selector.empty() && session.namesScope())
    return checkWorkloads(session, {.ns = session.explicitNamespace()}, options);
  if (const auto one = parseSubject(options.subjects);
      one && options.selector.empty() &&
      (one->kind == Subject::Kind::Workload || one->kind == Subject::Kind::Namespace))
    return checkWorkloads(session, EBB_TRY(session.subject({options.subjects})), options);
  const auto names = EBB_TRY(nodeNames(options.subjects));
  if (names.empty() == options.selector.empty())
    return fail(
        Fault::Invalid,
        "either name nodes, as node/NAME, or select them with -l; for workloads, use -A, -n or deploy/NAME");
  const kube::Client client = EBB_TRY(session.client());
  const auto nodes = EBB_TRY(readNodes(client, names, options.selector));
  Forecaster forecaster(client);
  EBB_TRY(forecaster.load(nodes));

  std::vector<Forecast> forecasts;
  Json each = Json::array();
  bool allFit = true;
  for (const Node& node : nodes) {
    forecasts.push_back(EBB_TRY(forecaster.forecast(node, drainerFor(node, options.drainer))));
    each.emplace_back(json::encode(forecasts.back()))["fits"] = fits(forecasts.back(), options.deadline);
    allFit &= fits(forecasts.back(), options.deadline);
  }
  if (names.size() == 1) {
    printAs(options.format, each.front(),
            [&](Page& page) { render(forecasts.front(), options.deadline, page); });
  } else {
    std::vector<PoolRisk> blockers = risksIn(forecasts, options.deadline);
    std::erase_if(blockers,
                  [](const PoolRisk& risk) { return risk.first.prospect != ForecastResult::Blocks; });
    printAs(options.format, {{"fits", allFit}, {"nodes", each}, {"blockers", json::encode(blockers)}},
            [&](Page& page) { render(forecasts, options.deadline, page); });
  }
  return allFit ? 0 : 1;
}

}  // namespace

Command checkCommand(Flags& program) {
  auto options = std::make_shared<CheckOptions>();
  Flags flags = program.command("check",
                                "Forecast a drain, or with -A or -n list the risks of workloads. Exit 0 if "
                                "it fits or there is no risk, 1 if not, 2 on error");
  flags.option("subject", options->subjects,
               "node/NAME, once or several times, or a workload such as deploy/NAME");
  flags.option("-l,--selector", options->selector, "Check every node that has these labels");
  flags.option("--deadline", options->deadline,
               "How long a node's drain may take; by default there is no limit");
  std::vector<std::string> drainers(kDrainers.size());
  std::ranges::transform(kDrainers, drainers.begin(), &Drainer::title);
  flags.choice("--drainer", options->drainer, drainers,
               "Whose rules to apply; by default each node's labels decide");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return check(session, *options); }, 2};
}

}  // namespace ebb::cli
