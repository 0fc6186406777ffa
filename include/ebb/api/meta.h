// Defines the metadata of a Kubernetes object. Annotations are left out, because they can be large and can
// contain secrets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fields.h"
#include "ebb/api/labels.h"

namespace ebb {

// Maps a resource name to an amount. `cpu` is in millicores, and all others are in whole units.
using Resources = std::map<std::string, int64_t, std::less<>>;

// Returns the value for a key, or a default value if the key is absent.
template <class Value>
Value valueOf(const std::map<std::string, Value, std::less<>>& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? Value{} : found->second;
}

// Returns "namespace/name", or only the name if the object has no namespace.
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
  // This is a deadline: the request time plus the grace period. A later delete with a shorter grace period
  // changes this field and the next.
  std::optional<WallTime> deletionAt;
  std::optional<int64_t> deletionGraceSeconds;

  [[nodiscard]] std::string key() const { return keyOf(ns, name); }
  [[nodiscard]] bool deleting() const { return deletionAt.has_value(); }

  // Returns the time by the API server's clock, in whole seconds. It is correct only for the first version of
  // the object that has a deletionTimestamp.
  [[nodiscard]] std::optional<WallTime> deletionRequestedAt() const {
    if (!deletionAt) return std::nullopt;
    return *deletionAt - std::chrono::seconds(deletionGraceSeconds.value_or(0));
  }

  static void fields(auto& self, auto&& field) {
    field("namespace", self.ns);
    field("creationTimestamp", self.createdAt);
    field("deletionTimestamp", self.deletionAt);
    field("deletionGracePeriodSeconds", self.deletionGraceSeconds);
    EBB_FIELDS(name, uid, resourceVersion, labels, finalizers);
  }
};

}  // namespace ebb
