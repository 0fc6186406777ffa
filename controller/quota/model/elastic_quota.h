// Koordinator's ElasticQuota, and the marks that tie a pod to one.
#pragma once

#include "ebb/api/pod.h"
#include "kube/client.h"

namespace ebb::quota {

inline constexpr const char* kGate = "ebbtrace.io/quota";

inline constexpr const char* kRootQuota = "koordinator-root-quota";
inline constexpr const char* kSystemQuota = "koordinator-system-quota";
inline constexpr const char* kDefaultQuota = "koordinator-default-quota";

// The Lease of Koordinator's scheduler, which keeps the same objects.
inline constexpr const char* kSchedulerLease = "koord-scheduler";
inline constexpr const char* kSchedulerNamespace = "koordinator-system";

using PodPtr = std::shared_ptr<const Pod>;

bool isGated(const Pod& pod);
bool isPreemptible(const Pod& pod);
// Empty if its labels name none.
std::string quotaNamedBy(const Pod& pod);

// What a quota's author wrote.
struct QuotaSpec {
  std::string parent = kRootQuota;
  Resources min;  // has the keys of `max`, and is never above it
  Resources max;
  Resources weight;
  std::vector<std::string> namespaces;
  bool isParent = false;
  bool lends = true;
  std::vector<std::string> warnings;  // what was wrong, and how it was taken

  bool operator==(const QuotaSpec&) const = default;
};

// What is written back. Zeros are left out, so that they compare equal to absence.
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
  // UIDs of the pods last admitted. One that still has its gate counts as if it had none.
  std::vector<std::string> claims;
  bool claimsAreNewer = false;  // written in a form that this release cannot read
};

using QuotaPtr = std::shared_ptr<const ElasticQuota>;

extern const kube::Kind<ElasticQuota> kElasticQuotas;

kube::Ref refTo(const ElasticQuota& quota);

// Merge patches that hold only against that very version of the object.
Json reportPatch(const ElasticQuota& quota, const Report& report);
Json claimsPatch(const ElasticQuota& quota, const std::vector<std::string>& claims);

Resources withoutZeros(Resources resources);

}  // namespace ebb::quota
