// Implements `ebb doctor`, which checks the CRDs, the controller, the agents, the permissions and the
// colocation settings.
#include <algorithm>

#include "base/encode.h"
#include "cli/agent_placement.h"
#include "cli/batch_resources.h"
#include "cli/commands.h"
#include "cli/lookup.h"
#include "cli/pruned_fields.h"
#include "controller/colocation/model/kinds.h"

namespace ebb::cli {
namespace {

EBB_NAMED_ENUM(Health, Ok, Warning, Problem)

struct CheckResult {
  std::string topic;
  Health health = Health::Ok;
  std::string detail;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(topic, health, detail); }
};

struct Permission {
  const kube::Resource& resource;
  const char* verbs;
  bool inOwnNamespace = false;
};

std::string some(const std::vector<std::string>& names) { return truncated(join(names, ", "), 200); }

class Doctor {
 public:
  Doctor(kube::Client client, std::string ns, colocation::ConfigLocation location)
      : client_(std::move(client)), ns_(std::move(ns)), location_(std::move(location)) {}

  Result<std::vector<CheckResult>> examine() {
    add("cluster", Health::Ok, "Kubernetes " + EBB_TRY(client_.getPath("/version"))["gitVersion"].string());
    if (EBB_TRY(definitions())) {
      attempt("definitions", fieldsOfDefinitions());
      attempt("controller", controller());
      attempt("agents", agents());
      attempt("agent's access", access("ebb-agent", {{kube::kNodes.resource, "list watch"},
                                                     {kube::kPods.resource, "list watch"},
                                                     {kube::kPodTeardowns.resource, "get list create update"},
                                                     {kube::kRestarts.resource, "get create update"},
                                                     {kube::kNodeTracers.resource, "get create update"}}));
      attempt(
          "controller's access",
          access("ebb-controller", {{kube::kNodes.resource, "get list watch"},
                                    {kube::kPods.resource, "list watch"},
                                    {kube::kBudgets.resource, "list watch"},
                                    {kube::kAttachments.resource, "list watch"},
                                    {kube::kPodTeardowns.resource, "list watch create update patch delete"},
                                    {kube::kNodeTeardowns.resource, "list watch create update delete"},
                                    {kube::kRestarts.resource, "get list watch patch delete"},
                                    {kube::kNodeTracers.resource, "list watch delete"},
                                    {kube::kHistories.resource, "list watch create update delete"},
                                    {kube::kNamespaces.resource, "list watch"},
                                    {kube::kLeases.resource, "get create update", true}}));
    }
    attempt("settings", settings());
    attempt("batch resources", colocatedNodes());
    attempt("your access", access("", {{kube::kNodes.resource, "get"},
                                       {kube::kPods.resource, "get list"},
                                       {kube::kBudgets.resource, "list"},
                                       {kube::kPodTeardowns.resource, "get list"},
                                       {kube::kNodeTeardowns.resource, "get list"},
                                       {kube::kRestarts.resource, "get list"},
                                       {kube::kNodeTracers.resource, "get list"},
                                       {kube::kHistories.resource, "list"}}));
    return findings_;
  }

 private:
  void add(std::string topic, Health health, std::string detail) {
    findings_.push_back({std::move(topic), health, std::move(detail)});
  }

  // One ConfigMap can have thousands of mistakes.
  void addSome(std::vector<CheckResult> results) {
    constexpr size_t kMaxShown = 20;
    if (const size_t all = results.size(); all > kMaxShown) {
      results.resize(kMaxShown + 1);
      results.back().detail = fmt::format("and {} more", all - kMaxShown);
    }
    findings_.insert(findings_.end(), results.begin(), results.end());
  }

  void attempt(const char* topic, const Result<>& result) {
    if (!result) add(topic, Health::Warning, "not checked: " + result.error().message);
  }

  Result<bool> definitions() {
    const auto served = client_.getPath(fmt::format("/apis/{}", kApiVersion));
    if (!served.failedWith(Fault::UnknownKind)) EBB_TRY(orGone(served));
    std::vector<std::string> missing{"podteardowns", "nodeteardowns", "nodetracers", "workloadhistories",
                                     "containerrestarts"};
    for (const json::View resource : served ? (*served)["resources"].items() : std::vector<json::View>())
      std::erase(missing, resource["name"].text());
    if (missing.empty()) {
      add("definitions", Health::Ok, kApiVersion);
    } else {
      add("definitions", Health::Problem,
          fmt::format("{} not found; install the chart, or `kubectl apply -f deploy/crds/`", some(missing)));
    }
    return missing.empty();
  }

  Result<> fieldsOfDefinitions() {
    if (const auto pruned = EBB_TRY(prunedFields(client_)); !pruned.empty()) {
      add("definitions", Health::Warning,
          fmt::format("the CRDs are older than this release and drop {}; run `kubectl apply -f deploy/crds/`",
                      some(pruned)));
    }
    return {};
  }

  Result<> controller() {
    const auto lease = EBB_TRY(getIfThere(client_, kube::kLeases, "ebb-controller", ns_));
    if (lease && !lease->holder.empty() && lease->renewedAt > client_.clock().wall() - 1min) {
      add("controller", Health::Ok, "the leader is " + lease->holder.substr(0, lease->holder.find('_')));
    } else {
      add("controller", Health::Problem,
          fmt::format(
              "namespace {0} has no leader; see `kubectl -n {0} get pods`, or set the namespace with -n",
              ns_));
    }
    return {};
  }

  Result<> agents() {
    std::map<std::string, NodeTracer> tracers;
    for (NodeTracer& tracer : EBB_TRY(client_.list(kube::kNodeTracers)))
      tracers[tracer.meta.name] = std::move(tracer);
    std::vector<std::string> without;
    std::vector<std::string> losing;
    std::map<std::string, std::vector<std::string>> bySight;
    const auto [nodes, others] = EBB_TRY(agentPlacement(client_, ns_));
    for (const std::string& name : nodes) {
      const auto tracer = tracers.find(name);
      if (tracer == tracers.end() || !isAlive(tracer->second, client_.clock().wall())) {
        without.push_back(name);
        continue;
      }
      const NodeTracer::Status& status = tracer->second.status;
      bySight[fmt::format("{}, cgroup {}, agent {}: sees {}", status.kernel, status.hierarchy, status.version,
                          join(status.sees, ", "))]
          .push_back(name);
      if (status.lostEvents > 0) losing.push_back(fmt::format("{} ({})", name, status.lostEvents));
    }
    const std::string live =
        fmt::format("running on {} of {}{}", nodes.size() - without.size(), counted(nodes.size(), "node"),
                    others == 0 ? "" : fmt::format(" (and not meant to run on {} more)", others));
    add("agents", without.empty() ? Health::Ok : Health::Problem,
        without.empty() ? live : fmt::format("{}; not on {}", live, some(without)));
    for (const auto& [sight, names] : bySight)
      add("kernel", Health::Ok, fmt::format("{} ({})", sight, some(names)));
    if (!losing.empty())
      add("lost events", Health::Warning, some(losing) + "; the metric ebb_events_lost_total says why");
    return {};
  }

  Result<> settings() {
    const auto map = EBB_TRY(getIfThere(client_, colocation::kConfigMaps, location_.name, location_.ns));
    if (!map) return {};
    const auto problems = colocation::Config(/*colocateByDefault=*/true).load(map->data);
    std::vector<CheckResult> results;
    results.reserve(problems.size());
    for (const colocation::Problem& problem : problems) {
      results.push_back({"settings", problem.invalidatesKey ? Health::Problem : Health::Warning,
                         fmt::format("ConfigMap {}: {}", map->meta.key(), problem.message)});
    }
    if (results.empty())
      add("settings", Health::Ok, fmt::format("ConfigMap {} has no mistakes", map->meta.key()));
    addSome(std::move(results));
    return {};
  }

  Result<> colocatedNodes() {
    std::map<std::string, std::vector<std::string>> byMistake;
    std::vector<std::string> offering;
    for (const kube::Node& node : EBB_TRY(client_.list(kube::kNodes))) {
      for (const std::string& mistake : colocation::ignoredOverrides(node))
        byMistake[mistake].push_back(node.meta.name);
      if (hasBatchResources(node)) offering.push_back(node.meta.name);
    }
    std::vector<CheckResult> results;
    results.reserve(byMistake.size());
    for (const auto& [mistake, names] : byMistake)
      results.push_back({"settings", Health::Warning, fmt::format("node {}: {}", some(names), mistake)});
    addSome(std::move(results));
    return offering.empty() ? Result<>() : batchResources(offering);
  }

  Result<> batchResources(const std::vector<std::string>& nodes) {
    const std::string maintainer = EBB_TRY(findMaintainer(client_, ns_, location_));
    if (maintainer.empty()) {
      add("batch resources", Health::Problem,
          fmt::format("nobody maintains them on {}; run ebb-controller with --enable=resources, or remove "
                      "them with `ebb {} --apply`",
                      some(nodes), kRemoveBatchResources));
    } else {
      add("batch resources", Health::Ok,
          fmt::format("{} maintains them on {}", maintainer, counted(nodes.size(), "node")));
    }
    return {};
  }

  // `account` is a service account, or empty for the caller.
  Result<> access(const std::string& account, const std::vector<Permission>& needed) {
    const bool self = account.empty();
    const kube::Resource review{"authorization.k8s.io", "v1",
                                self ? "selfsubjectaccessreviews" : "subjectaccessreviews",
                                self ? "SelfSubjectAccessReview" : "SubjectAccessReview"};
    std::vector<std::string> missing;
    for (const auto& [resource, verbs, inOwnNamespace] : needed) {
      for (const std::string_view verb : split(verbs, " ")) {
        Json spec{{"resourceAttributes",
                   {{"group", resource.group},
                    {"resource", resource.plural},
                    {"verb", verb},
                    {"namespace", inOwnNamespace ? ns_ : ""},
                    {"name", inOwnNamespace && verb != "create" ? account : ""}}}};
        if (!self) spec["user"] = fmt::format("system:serviceaccount:{}:{}", ns_, account);
        const auto answer = EBB_TRY(client_.create(
            review, {{"apiVersion", review.apiVersion()}, {"kind", review.kind}, {"spec", spec}}));
        if (!answer["status"]["allowed"].isTrue())
          missing.push_back(fmt::format("{} {}", verb, resource.plural));
      }
    }
    const std::string who = self ? "you" : fmt::format("{}/{}", ns_, account);
    const std::string remedy =
        self ? "ask to be bound to the ClusterRole ebb-viewer" : "reinstall the chart's roles";
    add("access", missing.empty() ? Health::Ok : Health::Problem,
        missing.empty() ? who + ": no permission is missing"
                        : fmt::format("{} may not {}; {}", who, some(missing), remedy));
    return {};
  }

  kube::Client client_;
  std::string ns_;
  colocation::ConfigLocation location_;
  std::vector<CheckResult> findings_;
};

Result<int> doctor(Session& session, const std::string& format, const colocation::ConfigLocation& location) {
  const auto findings =
      EBB_TRY(Doctor(EBB_TRY(session.client()), session.ownNamespace(), location).examine());

  static const std::map<Health, Style> kStyles{
      {Health::Ok, Style::Green}, {Health::Warning, Style::Yellow}, {Health::Problem, Style::Red}};
  std::vector<Row> rows;
  rows.reserve(findings.size());
  for (const auto& [topic, health, detail] : findings)
    rows.push_back({{lowercase(nameOf(health)), kStyles.at(health)}, topic, detail});
  printAs(format, json::encode(findings), [&](Page& page) { page.table(rows); });
  return std::ranges::count(findings, Health::Problem, &CheckResult::health) == 0 ? 0 : 1;
}

}  // namespace

Command doctorCommand(Flags& program) {
  auto format = std::make_shared<std::string>();
  Flags flags = program.command(
      "doctor", "Show what is installed, what each node's agent sees, and which permissions are missing");
  declareOutput(flags, *format);
  const auto location = std::make_shared<colocation::ConfigLocation>();
  location->declareFlags(flags);
  return {flags, [format, location](Session& session) { return doctor(session, *format, *location); }, 2};
}

}  // namespace ebb::cli
