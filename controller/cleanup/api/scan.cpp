#include "controller/cleanup/api/scan.h"

#include <algorithm>

#include "controller/cleanup/api/discovery.h"
#include "controller/cleanup/api/heartbeats.h"
#include "controller/cleanup/model/brake.h"
#include "kube/core.h"
#include "kube/records.h"

namespace ebb::cleanup {
namespace {

// Holds the objects of one kind that did not belong to a healthy Node when they were listed.
struct Suspects {
  const Rule* rule = nullptr;
  kube::Resource resource;
  std::vector<Reference> objects;
  size_t total = 0;
};

class Scanner {
 public:
  explicit Scanner(const kube::Client& client) : client_(client), discovery_(client) {}

  Result<ScanResult> run(const std::vector<Rule>& rules, Scope scope) {
    EBB_TRY(listNodes(/*metadataOnly=*/scope == Scope::Deletions));
    for (const Rule& rule : rules) {
      if (scope == Scope::Everything || rule.action == Action::Delete) EBB_TRY(gather(rule));
    }
    // List the Nodes again. A Node that joined during the scan may have objects in the lists above.
    EBB_TRY(listNodes(/*metadataOnly=*/true));

    std::vector<Tally> tallies;
    tallies.reserve(kinds_.size());
    for (const Suspects& kind : kinds_) tallies.push_back(addFindings(kind));
    result_.brake = reasonToBrake(!nodes_.empty(), tallies);
    skipLiveNodes();
    if (scope == Scope::Everything) {
      addPodEvidence();
      for (const NodeTracer& tracer : ours(kube::kNodeTracers))
        std::ranges::move(strayCgroups(tracer), std::back_inserter(result_.findings));
    }
    std::ranges::sort(result_.findings, {}, [](const Finding& finding) {
      return std::tie(finding.node, finding.resource.kind, finding.meta.ns, finding.meta.name);
    });
    return std::move(result_);
  }

 private:
  Result<> listNodes(bool metadataOnly) {
    const auto note = [&](json::View view) {
      const kube::Node node = kube::parseNode(view);
      nodes_.add(node.meta);
      if (node.silent) silent_.insert(node.meta.name);
    };
    EBB_TRY(client_.list({.resource = kube::kNodes.resource, .metadataOnly = metadataOnly}, note, [] {}));
    return {};
  }

  [[nodiscard]] bool suspect(const Rule& rule, const Reference& object) const {
    return nodes_.orphaned(rule, object) || (rule.isFor("", "Pod") && silent_.contains(object.node));
  }

  Result<Suspects> listSuspects(const Rule& rule) {
    const kube::Query query = EBB_TRY(discovery_.find(rule));
    Suspects kind{&rule, query.resource};
    const auto sift = [&](json::View view) {
      Reference object = referenceOf(rule, view);
      if (!object.node.empty()) ++kind.total;
      if (suspect(rule, object)) kind.objects.push_back(std::move(object));
    };
    EBB_TRY(client_.list(query, sift, [&] { kind = {&rule, query.resource}; }));
    return kind;
  }

  Result<> gather(const Rule& rule) {
    auto kind = listSuspects(rule);
    const bool own = !rule.origin.empty();
    if (kind) {
      if (own && kind->total == 0)
        result_.skipped.push_back(fmt::format("{}: no {} names a node by {}", rule.origin,
                                              kind->resource.kind, rule.describeSource()));
      kinds_.push_back(std::move(*kind));
    } else if (kind.failedWith(Fault::UnknownKind)) {
      if (own) result_.skipped.push_back(kind.error().within(rule.origin).message);
    } else if (own && kind.failedWith(Fault::Invalid)) {
      return kind.error();
    } else {
      result_.gaps.push_back(kind.error().within("cannot list " + rule.kind));
    }
    return {};
  }

  Tally addFindings(const Suspects& kind) {
    Tally tally{.kind = kind.resource.kind, .total = kind.total};
    for (const Reference& object : kind.objects) {
      if (!suspect(*kind.rule, object)) continue;
      Finding finding = findingFor(*kind.rule, kind.resource, object);
      if (finding.action == Action::Delete) ++tally.stale;
      if (object.claim) addClaim(findingForClaim(finding, *object.claim));
      result_.findings.push_back(std::move(finding));
    }
    return tally;
  }

  // A released volume still names its claim, and a new claim may have the same name, so compare the UID.
  void addClaim(Finding claim) {
    const auto live = client_.get(claim.ref());
    if (!live && !live.failedWith(Fault::NotFound))
      result_.gaps.push_back(live.error().within("cannot read " + claim.title()));
    if (live && (*live)["metadata"]["uid"].text() == claim.meta.uid)
      result_.findings.push_back(std::move(claim));
  }

  void skipLiveNodes() {
    if (std::ranges::count(result_.findings, Action::Delete, &Finding::action) == 0) return;
    const auto heartbeats = listLiveness(client_);
    if (!heartbeats) result_.gaps.push_back(heartbeats.error().within("cannot list heartbeats"));
    for (Finding& finding : result_.findings) {
      if (heartbeats) {
        holdBackIfAlive(finding, valueOf(*heartbeats, finding.node), client_.clock().wall());
      } else {
        holdBack(finding, "the node's heartbeats could not be read");
      }
    }
  }

  void addPodEvidence() {
    const auto isPod = [](const Finding& finding) {
      return finding.resource.group.empty() && finding.resource.kind == "Pod";
    };
    if (std::ranges::none_of(result_.findings, isPod)) return;
    const std::vector<PodTeardown> records = ours(kube::kPodTeardowns);
    std::map<std::string, const PodTeardown*, std::less<>> byUid;
    for (const PodTeardown& record : records) byUid.emplace(record.meta.name, &record);
    for (Finding& finding : result_.findings) {
      if (isPod(finding))
        addEvidence(finding, valueOf(byUid, finding.meta.uid), silent_.contains(finding.node));
    }
  }

  // Returns an empty list if ebbtrace's CRDs are not installed.
  template <class T>
  std::vector<T> ours(const kube::Kind<T>& kind) {
    auto records = client_.list(kind);
    if (records) return std::move(*records);
    if (!records.failedWith(Fault::UnknownKind))
      result_.gaps.push_back(records.error().within("cannot list " + kind.resource.kind));
    return {};
  }

  const kube::Client& client_;
  Discovery discovery_;
  NodeNames nodes_;
  std::set<std::string> silent_;
  std::vector<Suspects> kinds_;
  ScanResult result_;
};

}  // namespace

Result<ScanResult> scan(const kube::Client& client, const std::vector<Rule>& rules, Scope scope) {
  return Scanner(client).run(rules, scope);
}

}  // namespace ebb::cleanup
