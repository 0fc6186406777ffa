// Implements `ebb check`, which forecasts the drain of one node or of several.
#include <algorithm>
#include <set>

#include "base/encode.h"
#include "cli/budgets.h"
#include "cli/commands.h"
#include "cli/lookup.h"
#include "diagnosis/forecast/forecast.h"
#include "printers/render.h"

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

// Describes a workload that blocks the drain of some nodes.
struct Blocker {
  std::string ns;
  Workload workload;
  Extensible<Code> code;
  std::string reason;  // for its first pod
  std::vector<std::string> nodes;

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    Workload::fields(self.workload, field);
    EBB_FIELDS(code, reason, nodes);
  }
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
    claims_ = EBB_TRY(listIfAllowed(client_, kube::kNodeClaims));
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
    std::erase_if(pods, [&](const Pod& pod) { return !drainer.waitsFor(pod); });
    auto blocked =
        EBB_TRY(budgets_.blocked(drainer.honoursBudgets ? pods : std::vector<Pod>(), /*inTurn=*/true));
    const auto tracer =
        podsByNode_ ? valueOf(tracers_, name) : EBB_TRY(getIfThere(client_, kube::kNodeTracers, name));
    const auto claim = std::ranges::find(claims_, name, &NodeClaim::node);
    const diagnosis::Drain drain{
        node, drainer, claim == claims_.end() || drainer.begins != Begins::AtNodeDeletion ? nullptr : &*claim,
        isAlive(tracer, client_.clock().wall()) ? &*tracer : nullptr};
    std::vector<diagnosis::Candidate> candidates;
    for (Pod& pod : pods) {
      auto block = diagnosis::optOutOf(pod, drainer, drain.claim, client_.clock().wall());
      if (!block && blocked.contains(pod.meta.uid)) block = blocked.at(pod.meta.uid);
      const std::span<const PodTeardown> history = history_[workloadKey(pod)];
      candidates.push_back({std::move(pod), std::move(block), history});
    }
    return diagnosis::forecastDrain(drain, std::move(candidates));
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
  std::optional<std::map<std::string, std::vector<Pod>>> podsByNode_;
  std::map<std::string, std::optional<NodeTracer>, std::less<>> tracers_;
};

bool fits(const Forecast& forecast, Duration deadline) {
  return !forecast.blocked() && !forecast.exceedsLimit && forecast.upperMs &&
         (deadline == 0s || *forecast.upperMs <= toMillis(deadline));
}

std::string boundsOf(int64_t lowerMs, std::optional<int64_t> upperMs) {
  return upperMs ? fmt::format("{} to {}", formatMillis(lowerMs), formatMillis(*upperMs))
                 : formatMillis(lowerMs) + " or more";
}

Span wordsFor(ForecastResult prospect) {
  if (prospect == ForecastResult::Blocks) return {"will block", Style::Red};
  if (prospect == ForecastResult::Killed) return {"will be killed", Style::Red};
  return prospect == ForecastResult::MayBeKilled ? Span("may be killed", Style::Yellow) : Span("will stop");
}

Span outlookOf(const Forecast& forecast, Duration deadline) {
  if (!forecast.upperMs) return {"the drain may never finish", Style::Red};
  if (forecast.blocked() || forecast.exceedsLimit)
    return {fmt::format("{}, and {}", forecast.blocked() ? "it will block" : "it may take too long",
                        forecast.limit),
            Style::Red};
  if (deadline == 0s) return "";
  return fits(forecast, deadline) ? Span("it fits in " + formatDuration(deadline), Style::Green)
                                  : Span("it may not fit in " + formatDuration(deadline), Style::Red);
}

void render(const Forecast& forecast, Duration deadline, Page& page) {
  const Span verdict = outlookOf(forecast, deadline);
  page.line(
      {{fmt::format(
            "node/{} would drain in {}{}{}", forecast.node, boundsOf(forecast.lowerMs, forecast.upperMs),
            forecast.drainer.empty() ? "" : " under " + forecast.drainer, verdict.text.empty() ? "" : ": "),
        Style::Bold},
       verdict});
  std::vector<Row> rows;
  size_t plain = 0;
  for (const diagnosis::PodForecast& pod : forecast.pods) {
    // Show a pod whose upper bound is past the deadline, even if it has no known problem.
    const bool setsBound = deadline > 0s && forecast.upperMs && pod.upperMs > toMillis(deadline);
    if (!pod.code && !setsBound) {
      ++plain;
      continue;
    }
    rows.push_back({pod.pod.key(), wordsFor(pod.prospect), boundsOf(pod.lowerMs, pod.upperMs),
                    pod.code ? fmt::format("{}: {}", nameOf(*pod.code), pod.reason)
                             : "may use all of its grace period"});
  }
  page.line();
  page.table(rows, "  ");
  if (plain > 0)
    page.line(
        {fmt::format("  No problem is known for {}.", counted(plain, rows.empty() ? "pod" : "other pod"))});
  if (forecast.pods.empty()) page.line({"  The node has no pod that a drain would evict."});
  if (!forecast.unknowns.empty()) page.line();
  for (const std::string& unknown : forecast.unknowns)
    page.labelled(&unknown == &forecast.unknowns.front() ? "unknown" : "", unknown);
}

std::vector<Blocker> blockersIn(const std::vector<Forecast>& forecasts) {
  std::vector<Blocker> blockers;
  for (const Forecast& forecast : forecasts) {
    for (const diagnosis::PodForecast& pod : forecast.pods) {
      if (pod.prospect != ForecastResult::Blocks) continue;
      auto known = std::ranges::find_if(blockers, [&](const Blocker& each) {
        return each.ns == pod.pod.ns && each.workload == pod.workload;
      });
      if (known == blockers.end())
        known = blockers.insert(known,
                                {pod.pod.ns, pod.workload, pod.code.value_or(Code::Unexplained), pod.reason});
      if (std::ranges::count(known->nodes, forecast.node) == 0) known->nodes.push_back(forecast.node);
    }
  }
  return blockers;
}

void render(const std::vector<Forecast>& forecasts, Duration deadline, Page& page) {
  std::vector<Row> rows{{"NODE", "DRAINER", "PODS", "TIME", "FORECAST"}};
  for (const Forecast& forecast : forecasts) {
    const Span verdict = outlookOf(forecast, deadline);
    rows.push_back({forecast.node, forecast.drainer.empty() ? "-" : forecast.drainer,
                    std::to_string(forecast.pods.size()), boundsOf(forecast.lowerMs, forecast.upperMs),
                    verdict.text.empty() ? Span("nothing blocks it") : verdict});
  }
  page.table(rows);
  for (const Blocker& blocker : blockersIn(forecasts)) {
    page.line();
    page.labelled("blocks",
                  fmt::format("{}/{} in {}, on {}", lowercase(blocker.workload.kind), blocker.workload.name,
                              blocker.ns, printers::firstFewOf(blocker.nodes)));
    page.labelled("", fmt::format("{}: {}", nameOf(blocker.code), blocker.reason));
  }
}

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
    printAs(options.format,
            {{"fits", allFit}, {"nodes", each}, {"blockers", json::encode(blockersIn(forecasts))}},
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
