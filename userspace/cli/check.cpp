// Implements `ebb check`, which forecasts the drain of one node or of several.
#include <algorithm>

#include "base/encode.h"
#include "cli/budgets.h"
#include "cli/commands.h"
#include "cli/forecast_report.h"
#include "cli/lookup.h"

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
      return fail(Fault::Invalid, "`ebb check` works only on nodes; write node/NAME");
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
  explicit Forecaster(const kube::Client& client) : client_(client), budgets_(client) {}

  Result<> load(size_t nodes) {
    for (PodTeardown& record : EBB_TRY(podTeardowns(client_, ""))) {
      const std::string key = workloadKey(record.spec.toPod());
      history_[key].push_back(std::move(record));
    }
    claims_ = EBB_TRY(listIfAllowed(client_, kube::kNodeClaims, unchecked_));
    if (nodes < kManyNodes) return {};
    podsByNode_.emplace();
    for (Pod& pod : EBB_TRY(client_.list(kube::kPods, {.protobuf = true})))
      (*podsByNode_)[pod.nodeName].push_back(std::move(pod));
    auto tracers = client_.list(kube::kNodeTracers);
    if (tracers.failedWith(Fault::UnknownKind)) return {};
    for (NodeTracer& tracer : EBB_TRY(std::move(tracers))) tracers_[tracer.meta.name] = std::move(tracer);
    return {};
  }

  Result<Forecast> forecast(const Node& node, const Drainer& drainer) {
    const std::string& name = node.meta.name;
    auto pods = podsByNode_
                    ? std::move((*podsByNode_)[name])
                    : EBB_TRY(client_.list(kube::kPods, {.fields = kube::fieldIs("spec.nodeName", name)}));
    std::vector<Pod> evicted;
    std::ranges::copy_if(pods, std::back_inserter(evicted),
                         [&](const Pod& pod) { return drainer.honoursBudgets && drainer.waitsFor(pod); });
    const auto blocked = EBB_TRY(budgets_.blocked(evicted, /*inTurn=*/true));
    const auto tracer =
        podsByNode_ ? valueOf(tracers_, name) : EBB_TRY(getIfThere(client_, kube::kNodeTracers, name));
    const auto claim = std::ranges::find(claims_, name, &NodeClaim::node);
    const diagnosis::Drain drain{
        node, drainer, claim == claims_.end() || drainer.begins != Begins::AtNodeDeletion ? nullptr : &*claim,
        isAlive(tracer, client_.clock().wall()) ? &*tracer : nullptr, client_.clock().wall()};
    std::vector<diagnosis::Candidate> candidates;
    for (Pod& pod : pods) {
      const auto block = blocked.find(pod.meta.uid);
      diagnosis::Candidate& added = candidates.emplace_back(
          diagnosis::Candidate{.history = history_[workloadKey(pod)], .hasBudget = budgets_.selects(pod)});
      if (block != blocked.end()) added.blocked = block->second;
      added.pod = std::move(pod);
    }
    Forecast forecast = diagnosis::forecastDrain(drain, std::move(candidates));
    if (drainer.begins == Begins::AtNodeDeletion)
      std::ranges::copy(unchecked_, std::back_inserter(forecast.unknowns));
    return forecast;
  }

 private:
  // From this number on, one list of all pods is faster than a list for each node.
  static constexpr size_t kManyNodes = 10;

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
  std::optional<std::map<std::string, std::vector<Pod>>> podsByNode_;
  std::map<std::string, std::optional<NodeTracer>, std::less<>> tracers_;
};

const Drainer& drainerFor(const Node& node, const std::string& chosen) {
  return chosen.empty() ? diagnosis::drainerOwning(node) : drainerNamed(chosen);
}

Result<int> check(Session& session, const CheckOptions& options) {
  const auto names = EBB_TRY(nodeNames(options.subjects));
  if (names.empty() == options.selector.empty())
    return fail(Fault::Invalid, "either name nodes, as node/NAME, or select them with -l");
  const kube::Client client = EBB_TRY(session.client());
  const auto nodes = EBB_TRY(readNodes(client, names, options.selector));
  Forecaster forecaster(client);
  EBB_TRY(forecaster.load(nodes.size()));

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
  Flags flags =
      program.command("check", "Forecast a drain. Exit 0 if it fits the deadline, 1 if not, 2 on error");
  flags.option("subject", options->subjects, "node/NAME, once or several times");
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
