// Defines Koordinator's ElasticQuota, and the labels and scheduling gate that connect a pod to one.
#pragma once

#include "ebb/api/pod.h"
#include "kube/client.h"

namespace ebb::quota {

inline constexpr const char* kGate = "ebbtrace.io/quota";

inline constexpr const char* kRootQuota = "koordinator-root-quota";
inline constexpr const char* kSystemQuota = "koordinator-system-quota";
inline constexpr const char* kDefaultQuota = "koordinator-default-quota";

// Koordinator's scheduler holds this Lease. It manages the same ElasticQuota objects.
inline constexpr const char* kSchedulerLease = "koord-scheduler";
inline constexpr const char* kSchedulerNamespace = "koordinator-system";

using PodPtr = std::shared_ptr<const Pod>;

bool isGated(const Pod& pod);
bool isPreemptible(const Pod& pod);
// Returns empty text if the pod's labels name no quota.
std::string quotaNamedBy(const Pod& pod);

// Holds the settings that the user wrote in a quota.
struct QuotaSpec {
  std::string parent = kRootQuota;
  // It is never above `max`, and has no other keys. A missing key guarantees nothing, like a zero. Unlike a
  // zero, it does not limit non-preemptible pods.
  Resources min;
  Resources max;
  Resources weight;
  std::vector<std::string> namespaces;
  bool isParent = false;
  bool lends = true;
  std::vector<std::string> warnings;  // invalid settings, and how each was interpreted

  bool operator==(const QuotaSpec&) const = default;
};

// Holds the totals that the controller writes to a quota. Zeros are omitted, so that a zero and a missing
// value compare equal.
struct Report {
  Resources used;
  Resources runtime;
  Resources request;
  Resources childRequest;
  Resources nonPreemptibleRequest;
  Resources nonPreemptibleUsed;
  std::string release;  // the controller's --quota-release, for `ebb explain`

  bool operator==(const Report&) const = default;
};

struct ElasticQuota {
  Meta meta;
  QuotaSpec spec;
  Report report;
  // These are the UIDs of the pods that were admitted last. Such a pod counts as admitted even while it still
  // has its gate.
  std::vector<std::string> claims;
  bool claimsAreNewer = false;  // written in a form that this release cannot read
};

using QuotaPtr = std::shared_ptr<const ElasticQuota>;

extern const kube::Kind<ElasticQuota> kElasticQuotas;

kube::Ref refTo(const ElasticQuota& quota);

// These merge patches apply only if the object's resourceVersion has not changed.
Json reportPatch(const ElasticQuota& quota, const Report& report);
Json claimsPatch(const ElasticQuota& quota, const std::vector<std::string>& claims);

Resources withoutZeros(Resources resources);

}  // namespace ebb::quota
