#pragma once

#include <gmock/gmock.h>

#include "controller/quota/model/state.h"
#include "unit/support/scripted_api.h"

namespace ebb::quota {

inline const std::string kPrefix = "quota.scheduling.koordinator.sh/";

inline Resources cores(int64_t count) { return count == 0 ? Resources() : Resources{{"cpu", count * 1000}}; }

// In the namespace of its own name. `more` is merged in.
inline Json quotaObject(const std::string& name, int min, int max, const Json& more = Json::object()) {
  Json object{{"metadata", {{"name", name}, {"namespace", name}, {"uid", name}, {"resourceVersion", "1"}}},
              {"spec", {{"min", {{"cpu", min}}}, {"max", {{"cpu", max}}}}}};
  object.merge_patch(more);
  return object;
}

inline QuotaPtr quotaFrom(const Json& object) {
  return std::make_shared<const ElasticQuota>(kElasticQuotas.parse(testing::parsed(object).root()));
}

inline QuotaPtr makeQuota(const std::string& name, int min, int max, const Json& more = Json::object()) {
  return quotaFrom(quotaObject(name, min, max, more));
}

inline Json labelled(const std::string& key, const std::string& value) {
  return {{"metadata", {{"labels", {{kPrefix + key, value}}}}}};
}

inline Json annotated(const std::string& key, const std::string& value) {
  return {{"metadata", {{"annotations", {{kPrefix + key, value}}}}}};
}

inline Pod gatedPod(const std::string& ns, const std::string& name, int64_t size) {
  return {.meta = {.ns = ns, .name = name, .uid = name}, .gates = {kGate}, .requests = cores(size)};
}

inline Pod runningPod(const std::string& ns, const std::string& name, int64_t size) {
  Pod pod = gatedPod(ns, name, size);
  pod.gates.clear();
  pod.nodeName = "node-a";
  pod.phase = PodPhase::Running;
  return pod;
}

// The quota state of a cluster of 100 cores whose agents stay present until a test says otherwise.
struct Office {
  explicit Office(Release release = Release::Exited)
      : state(release, clock, [this](const std::string& /*node*/) { return agentLeft(); }) {
    state.changeAllocatable({}, cores(100));
  }

  PodPtr set(const Pod& pod, bool removed = false) {
    auto shared = std::make_shared<const Pod>(pod);
    state.setPod(shared, removed);
    return shared;
  }

  void record(const Pod& pod, std::optional<bool> alive, bool forced, State recordState = State::InProgress) {
    PodTeardown record{.meta = {.name = pod.meta.uid},
                       .spec = {.pod = {pod.meta.ns, pod.meta.name, pod.meta.uid},
                                .node = {pod.nodeName},
                                .requests = pod.requests,
                                .quotaLabels = pod.meta.labels.unpacked()}};
    record.status.state = recordState;
    record.status.processesAlive = alive;
    if (alive == false) record.status.mayStart = false;
    record.status.forced = forced;
    state.setRecord(std::make_shared<const PodTeardown>(record));
  }

  Report report(const std::string& quota) {
    state.review();
    return state.usages().at(quota).report;
  }

  [[nodiscard]] Duration agentLeft() const {
    return agentAbsentAt ? std::max(*agentAbsentAt - clock.now(), Duration::zero()) : kAgentAbsentAfter;
  }

  testing::FakeClock clock;
  std::optional<BootTime> agentAbsentAt;
  QuotaState state;
};

}  // namespace ebb::quota
