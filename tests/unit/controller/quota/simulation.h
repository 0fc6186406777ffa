// An API server in memory, and real admitters whose watches and writes a test can hold back at will.
#pragma once

#include <array>

#include "controller/quota/admission_reconciler.h"
#include "unit/controller/quota/fixtures.h"

namespace ebb::quota::simulation {

enum Kind : uint8_t { kPod, kQuota, kRecord, kKinds };

// Objects by name, with conditional merge patches and a history to watch.
class Server {
 public:
  struct Event {
    Json object;
    bool deleted = false;
  };

  void put(Kind kind, Json object, bool deleted = false) {
    object["metadata"]["resourceVersion"] = std::to_string(++version_);
    const std::string name = object["metadata"]["name"];
    history.at(kind).push_back({object, deleted});
    if (deleted) {
      objects.at(kind).erase(name);
    } else {
      objects.at(kind)[name] = std::move(object);
    }
  }

  void amend(Kind kind, const std::string& name, const Json& patch) {
    Json object = objects.at(kind).at(name);
    object.merge_patch(patch);
    put(kind, std::move(object));
  }

  kube::Response patch(const kube::Request& request) {
    const Kind kind = request.path.find("/pods/") == std::string::npos ? kQuota : kPod;
    const std::string name = request.path.substr(request.path.rfind('/') + 1);
    const auto found = objects.at(kind).find(name);
    if (found == objects.at(kind).end()) return {404, R"({"details":{"name":"it"}})"};
    const Json patch = Json::parse(request.body);
    const Json& current = found->second["metadata"]["resourceVersion"];
    if (patch["metadata"].value("resourceVersion", current) != current) return {409, "{}"};
    amend(kind, name, patch);
    return {200, found->second.dump()};
  }

  std::array<std::map<std::string, Json>, kKinds> objects;
  std::array<std::vector<Event>, kKinds> history;
  std::vector<kube::Request> inFlight;  // sent by a process that has since frozen, or given up on them

 private:
  int version_ = 0;
};

class Wire final : public kube::Transport {
 public:
  explicit Wire(Server& server) : server_(server) {}

  Result<kube::Response> send(const kube::Request& request, const std::stop_token& /*stop*/) override {
    if (!stalled) return server_.patch(request);
    server_.inFlight.push_back(request);
    return fail(Fault::Unavailable, "timed out");
  }

  bool stalled = false;

 private:
  Server& server_;
};

// A controller that believes that it leads, on one node of 100 cores whose agent is present.
class Process {
 public:
  Process(Server& server, Release release)
      : server_(server), wire_(std::make_shared<Wire>(server)), release_(release) {
    testing::put(cluster_.tracers, {{"metadata", {{"name", "node-a"}}}});
    testing::put(cluster_.nodes,
                 {{"metadata", {{"name", "node-a"}}}, {"status", {{"allocatable", {{"cpu", 100}}}}}});
    for (const Kind kind : {kRecord, kPod, kQuota}) list(kind);
    admission_.startTerm(cluster_.client);
  }

  void list(Kind kind) {
    mirror(kind).beginList();
    for (const auto& [name, object] : server_.objects.at(kind))
      mirror(kind).listed(testing::parsed(object).root());
    mirror(kind).endList();
    seen_.at(kind) = server_.history.at(kind).size();
  }

  // False if its watch has nothing more.
  bool notePod(Kind kind) {
    if (seen_.at(kind) == server_.history.at(kind).size()) return false;
    const auto& [object, deleted] = server_.history.at(kind)[seen_.at(kind)++];
    const json::Document document = testing::parsed(object);
    if (deleted) {
      mirror(kind).deleted(document.root(), /*late=*/false);
    } else {
      mirror(kind).changed(document.root(), /*late=*/false);
    }
    return true;
  }

  // Returns false if its queue has nothing due. It waits out the backoff of a key that has failed.
  bool work(bool stalled = false) {
    wire_->stalled = stalled;
    auto succeeded = admission_.queue().runOnce();
    for (BootTime limit = failedAt_ + 1s; !succeeded && clock_.now() < limit && admission_.queue().size() > 0;
         succeeded = admission_.queue().runOnce())
      clock_.advance(5ms);
    if (succeeded == false) failedAt_ = clock_.now();
    return succeeded.has_value();
  }

  void settle() {
    while (notePod(kPod) || notePod(kQuota) || notePod(kRecord) || work()) {
    }
  }

  int64_t admittedMillicores(const std::string& quota) {
    int64_t amount = 0;
    cache_->with([&](QuotaState& state) { amount = valueOf(state.usages().at(quota).admitted, "cpu"); });
    return amount;
  }

 private:
  kube::ReflectorStore& mirror(Kind kind) {
    return *std::array<kube::ReflectorStore*, kKinds>{&cluster_.pods, &cache_->quotas, &cluster_.podTeardowns}
                .at(kind);
  }

  Server& server_;
  testing::FakeClock clock_;
  std::shared_ptr<Wire> wire_;
  Release release_;
  BootTime failedAt_;
  controller::Cluster cluster_{{wire_, clock_}, "ebb-system"};
  std::shared_ptr<controller::QuotaCache> cache_ =
      std::make_shared<controller::QuotaCache>(cluster_, release_);
  controller::AdmissionReconciler admission_{cluster_, cache_};
  std::array<size_t, kKinds> seen_{};
};

}  // namespace ebb::quota::simulation
