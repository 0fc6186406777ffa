// Plays one case of tests/recordings/*/sequence.jsonl.gz to the controller, on a fake clock.
#pragma once

#include <list>

#include "controller/records/node_reconciler.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/forecast/forecast.h"
#include "kube/eviction.h"
#include "unit/support/recordings.h"
#include "unit/support/scripted_api.h"

namespace ebb::controller {

// Holds what the trial had and the sequence lacks. Each key is the start of a pod's name.
struct TrialSetup {
  std::map<std::string, Json> podPatches;
  std::string guarded;  // a budget allows no eviction of this pod
};

class RecordedCluster {
 public:
  RecordedCluster(const std::string& drainer, const std::string& nodePrefix, TrialSetup setup)
      : setup_(std::move(setup)) {
    const std::string text = testing::unzipped("recordings/" + drainer + "/sequence.jsonl.gz");
    for (const std::string_view each : split(text, "\n")) {
      const Json line = Json::parse(each);
      const std::string node = line.value(line.value("kind", "") == "Node" ? "name" : "node", "");
      const bool endsBudget =
          line.value("note", "") == "budget deleted" && setup_.guarded == line.value("case", "") + "-db";
      if (!node.starts_with(nodePrefix) && !endsBudget) continue;
      if (!node.empty()) node_ = node;
      lines_.push_back(line);
    }
    if (!setup_.guarded.empty()) testing::put(tracker_->budgets, budget());
    reconciler_.startTerm(client_);
  }

  void addRecordsOf(const std::string& capture) {
    podRecords_ = testing::replayed(testing::unzipped("recordings/" + capture));
  }

  // Plays up to the first change of that kind whose line has `words`, or to the end.
  void playUntil(std::string_view kind = "none", std::string_view words = "") {
    const auto isLast = [&](const Json& line) {
      return line.value("kind", "") == kind && line.dump().find(words) != std::string::npos;
    };
    for (; !lines_.empty() && !isLast(lines_.front()); lines_.pop_front()) {
      advanceTo(parseTime(lines_.front()["at"].get<std::string>()).value());
      apply(lines_.front());
      work();
    }
    advanceTo(lines_.empty() ? after(clock_.wall(), 2s)
                             : parseTime(lines_.front()["at"].get<std::string>()).value());
  }

  // This is what `ebb check` does with the same objects.
  [[nodiscard]] diagnosis::Forecast forecast(const Drainer& drainer) const {
    std::vector<diagnosis::Candidate> candidates;
    std::list<PodTeardown> own;
    for (const auto& [name, object] : pods_) {
      diagnosis::Candidate& added =
          candidates.emplace_back(diagnosis::Candidate{kube::parsePod(testing::parsed(object).root())});
      added.hasBudget = kube::checkBudgets(added.pod, tracker_->budgets.all()).spent != nullptr;
      if (added.hasBudget) added.blocked = diagnosis::evictionBlocked("default/guard", 1, 1, {});
      if (const auto record = cluster_.podTeardowns.get(added.pod.meta.uid))
        added.history = {&own.emplace_back(*record), 1};
    }
    const auto claims = tracker_->claims.indexed(node_);
    return diagnosis::forecastDrain({*cluster_.nodes.get(node_), drainer,
                                     claims.empty() ? nullptr : claims.front().get(), nullptr, clock_.wall()},
                                    candidates);
  }

  [[nodiscard]] std::optional<NodeTeardown::Status> status() const {
    const auto records = tracker_->nodeTeardowns.all();
    return records.empty() ? std::nullopt : std::optional(records.back()->status);
  }

 private:
  // Stores each NodeTeardown that is written, and has no other object.
  class Server final : public kube::Transport {
   public:
    Result<kube::Response> send(const kube::Request& request, const std::stop_token& /*stop*/) override {
      if (request.body.empty()) return kube::Response{404, R"({"details": {"name": "it"}})"};
      Json& object = written.emplace_back(Json::parse(request.body));
      object["metadata"]["resourceVersion"] = std::to_string(++version_);
      return kube::Response{200, object.dump()};
    }

    std::vector<Json> written;

   private:
    int version_ = 0;
  };

  static Json budget() {
    return R"({"metadata": {"name": "guard", "namespace": "default"}, "spec": {"selector": {"matchLabels": {"guarded": "yes"}}},
               "status": {"currentHealthy": 1, "desiredHealthy": 1}})"_json;
  }

  static Json objectOf(const Json& line) {
    Json object{{"metadata", line},
                {"spec", {{"nodeName", line.value("node", "")}}},
                {"status", {{"nodeName", line.value("node", "")}}}};
    for (const char* key : {"unschedulable", "terminationGracePeriod"})
      object["spec"][key] = line.value(key, Json());
    for (const std::string taint : line.value("taints", Json::array()))
      object["spec"]["taints"].push_back({{"key", taint.substr(0, taint.find(':'))}});
    for (const auto& [type, text] : line.value("conditions", std::map<std::string, std::string>())) {
      const size_t colon = text.find(':');
      object["status"]["conditions"].push_back(
          {{"type", type}, {"status", text.substr(0, colon)}, {"reason", text.substr(colon + 1)}});
    }
    object["spec"]["source"]["persistentVolumeName"] = line["name"];
    object["spec"]["attacher"] = "disk.example.com";
    return object;
  }

  Json podOf(const Json& line) {
    const std::string name = line["name"];
    const Json earlier = pods_.contains(name) ? pods_.at(name) : Json::object();
    Json pod = objectOf(line);
    pod["metadata"].update(
        {{"namespace", "default"},
         {"ownerReferences", {{{"kind", line["owner"]}, {"name", name}, {"controller", true}}}}});
    pod["metadata"]["creationTimestamp"] = pod["status"]["startTime"] =
        earlier.value("/status/startTime"_json_pointer, line["at"]);
    pod["spec"]["containers"] = {{{"name", "app"}}};
    pod["status"]["phase"] = line["phase"];
    pod["status"]["conditions"].push_back({{"type", "Ready"}, {"status", "True"}});
    if (line["phase"] == "Running")
      pod["status"]["containerStatuses"] = R"([{"name": "app", "state": {"running": {}}}])"_json;
    if (!setup_.guarded.empty() && name.starts_with(setup_.guarded))
      pod["metadata"]["labels"]["guarded"] = "yes";
    for (const auto& [prefix, patch] : setup_.podPatches) {
      if (name.starts_with(prefix)) pod.merge_patch(patch);
    }
    return pod;
  }

  void apply(const Json& line) {
    const auto store = [&](auto& objects, const Json& object) {
      line["type"] == "DELETED" ? objects.deleted(testing::parsed(object).root(), false)
                                : testing::put(objects, object);
    };
    const std::string kind = line.value("kind", "");
    if (kind.empty()) tracker_->budgets.deleted(testing::parsed(budget()).root(), false);
    if (kind == "Node") store(cluster_.nodes, objectOf(line));
    if (kind == "NodeClaim") store(tracker_->claims, objectOf(line));
    if (kind == "VolumeAttachment") store(tracker_->attachments, objectOf(line));
    if (kind != "Pod") return;
    const std::string name = line["name"];
    store(cluster_.pods, pods_[name] = podOf(line));
    if (line["type"] == "DELETED") pods_.erase(name);
    if (line.contains("deletionTimestamp") && podRecords_.contains(name)) {
      podRecords_.at(name).spec.pod.ns = "default";
      testing::put(cluster_.podTeardowns, kube::toObject(podRecords_.at(name)));
    }
  }

  void advanceTo(WallTime time) {
    if (clock_.wall() < time - 1h) clock_.advance(time - clock_.wall());
    for (; clock_.wall() < time; work()) clock_.advance(std::min<Duration>(time - clock_.wall(), 500ms));
  }

  void work() {
    while (reconciler_.queue().runOnce().has_value()) {
      for (const Json& record : std::exchange(server_->written, {}))
        testing::put(tracker_->nodeTeardowns, record);
    }
  }

  TrialSetup setup_;
  std::string node_;
  std::deque<Json> lines_;
  std::map<std::string, Json> pods_;
  std::map<std::string, PodTeardown> podRecords_;
  testing::FakeClock clock_;
  std::shared_ptr<Server> server_ = std::make_shared<Server>();
  kube::Client client_{server_, clock_};
  Cluster cluster_{client_, "ebb-system"};
  std::shared_ptr<DeletionTracker> tracker_ = std::make_shared<DeletionTracker>(cluster_);
  NodeTeardownReconciler reconciler_{cluster_, tracker_};
};

}  // namespace ebb::controller
