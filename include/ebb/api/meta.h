// What every Kubernetes object has. Annotations are left out: they can be large, and can hold secrets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "ebb/api/labels.h"

namespace ebb {

// By resource name: `cpu` in millicores, all others in whole units.
using Resources = std::map<std::string, int64_t, std::less<>>;

// The value under a key, or an empty one.
template <class Value>
Value valueOf(const std::map<std::string, Value, std::less<>>& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? Value{} : found->second;
}

// "namespace/name", or the name of an object that has no namespace.
inline std::string keyOf(const std::string& ns, const std::string& name) {
  return ns.empty() ? name : ns + "/" + name;
}

struct Meta {
  std::string ns;
  std::string name;
  std::string uid;
  std::string resourceVersion;
  Labels labels;
  std::vector<std::string> finalizers;
  std::optional<WallTime> createdAt;
  // A deadline: the time of the request plus the grace period. A later, shorter delete rewrites both.
  std::optional<WallTime> deletionAt;
  std::optional<int64_t> deletionGraceSeconds;

  [[nodiscard]] std::string key() const { return keyOf(ns, name); }
  [[nodiscard]] bool deleting() const { return deletionAt.has_value(); }

  // By the API server's clock, in whole seconds; true only of the first version that is deleting.
  [[nodiscard]] std::optional<WallTime> deletionRequestedAt() const {
    if (!deletionAt) return std::nullopt;
    return *deletionAt - std::chrono::seconds(deletionGraceSeconds.value_or(0));
  }

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    field("name", self.name);
    field("uid", self.uid);
    field("resourceVersion", self.resourceVersion);
    field("labels", self.labels);
    field("finalizers", self.finalizers);
    field("creationTimestamp", self.createdAt);
    field("deletionTimestamp", self.deletionAt);
    field("deletionGracePeriodSeconds", self.deletionGraceSeconds);
  }
};

}  // namespace ebb
