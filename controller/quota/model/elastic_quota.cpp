#include "controller/quota/model/elastic_quota.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/decode.h"
#include "kube/quantity.h"

namespace ebb::quota {
namespace {

using json::View;

constexpr const char* kClaimsAnnotation = "ebbtrace.io/quota-claims";
constexpr const char* kReleaseAnnotation = "ebbtrace.io/quota-release";
constexpr int64_t kClaimsVersion = 1;

constexpr std::array kReportAnnotations{std::pair("runtime", &Report::runtime),
                                        std::pair("request", &Report::request),
                                        std::pair("child-request", &Report::childRequest),
                                        std::pair("non-preemptible-request", &Report::nonPreemptibleRequest),
                                        std::pair("non-preemptible-used", &Report::nonPreemptibleUsed)};

std::string prefixed(std::string_view key) { return fmt::format("quota.scheduling.koordinator.sh/{}", key); }

// Returns an absent view if the annotation is missing or is not JSON.
View embedded(View annotation, json::Document& document) {
  return annotation ? document.parse(annotation.text()).value_or(View()) : View();
}

bool readSwitch(View labels, std::string_view key, bool otherwise, QuotaSpec& spec) {
  const std::string_view value = labels[prefixed(key)].text();
  if (value == "true" || value == "false") return value == "true";
  if (!value.empty()) {
    spec.warnings.push_back(
        fmt::format("label {} is \"{}\", not true or false; it counts as {}", key, value, otherwise));
  }
  return otherwise;
}

void readBounds(View object, QuotaSpec& spec) {
  const Resources min = kube::parseResources(object["min"]);
  spec.max = kube::parseResources(object["max"]);
  for (auto& [name, max] : spec.max) {
    const int64_t wanted = valueOf(min, name);
    if (max < 0 || wanted < 0) {
      spec.warnings.push_back(fmt::format("a negative amount of {} counts as 0", name));
    } else if (wanted > max) {
      spec.warnings.push_back(fmt::format("spec.min of {} is above spec.max, and counts as spec.max", name));
    }
    max = std::max<int64_t>(max, 0);
    if (min.contains(name)) spec.min[name] = std::clamp<int64_t>(wanted, 0, max);
  }
  for (const auto& [name, amount] : min) {
    if (!spec.max.contains(name))
      spec.warnings.push_back(
          fmt::format("{} is in spec.min but not in spec.max, so it is not limited", name));
  }
}

void readWeight(View annotation, QuotaSpec& spec) {
  json::Document document;
  const View list = embedded(annotation, document);
  const Resources weight = kube::parseResources(list);
  const bool valid = list.isObject() && weight.size() == list.members().size() &&
                     std::ranges::all_of(weight, [](const auto& entry) { return entry.second >= 0; });
  spec.weight = valid && !withoutZeros(weight).empty() ? weight : spec.max;
  if (!valid && !trimmed(annotation.text()).empty()) {
    spec.warnings.emplace_back(
        R"(annotation shared-weight is not a JSON resource list such as {"cpu":"4"}; spec.max is the weight)");
  }
}

void readNamespaces(View annotation, QuotaSpec& spec) {
  json::Document document;
  const View list = embedded(annotation, document);
  if (list.isArray() && std::ranges::all_of(list.items(), &View::isText)) {
    spec.namespaces = json::decode<std::vector<std::string>>(list);
  } else if (!trimmed(annotation.text()).empty()) {
    spec.warnings.emplace_back(
        R"(annotation namespaces is not a JSON array of names such as ["shop"]; it binds no namespace)");
  }
}

QuotaSpec parseSpec(View object) {
  const View labels = object["metadata"]["labels"];
  const View annotations = object["metadata"]["annotations"];
  QuotaSpec spec;
  if (const std::string parent = labels[prefixed("parent")].string(); !parent.empty()) spec.parent = parent;
  spec.isParent = readSwitch(labels, "is-parent", false, spec);
  spec.lends = readSwitch(labels, "allow-lent-resource", true, spec);
  readBounds(object["spec"], spec);
  readWeight(annotations[prefixed("shared-weight")], spec);
  readNamespaces(annotations[prefixed("namespaces")], spec);
  return spec;
}

ElasticQuota parseQuota(View object) {
  const View annotations = object["metadata"]["annotations"];
  ElasticQuota quota{.meta = json::decode<Meta>(object["metadata"]), .spec = parseSpec(object)};
  json::Document document;
  quota.report.used = withoutZeros(kube::parseResources(object["status"]["used"]));
  for (const auto& [key, list] : kReportAnnotations)
    quota.report.*list = withoutZeros(kube::parseResources(embedded(annotations[prefixed(key)], document)));
  quota.report.release = annotations[kReleaseAnnotation].text();
  const View claims = embedded(annotations[kClaimsAnnotation], document);
  quota.claims = json::decode<std::vector<std::string>>(claims["pods"]);
  quota.claimsAreNewer = claims["version"].integer() > kClaimsVersion;
  return quota;
}

Json patchOf(const ElasticQuota& quota, Json annotations) {
  return {{"metadata",
           {{"resourceVersion", quota.meta.resourceVersion}, {"annotations", std::move(annotations)}}}};
}

}  // namespace

const kube::Kind<ElasticQuota> kElasticQuotas{
    {"scheduling.sigs.k8s.io", "v1alpha1", "elasticquotas", "ElasticQuota"}, parseQuota};

bool isGated(const Pod& pod) { return std::ranges::count(pod.gates, kGate) > 0; }
bool isPreemptible(const Pod& pod) { return pod.meta.labels[prefixed("preemptible")] != "false"; }
std::string quotaNamedBy(const Pod& pod) { return std::string(pod.meta.labels[prefixed("name")]); }

kube::Ref refTo(const ElasticQuota& quota) {
  return {kElasticQuotas.resource, quota.meta.name, quota.meta.ns};
}

Json reportPatch(const ElasticQuota& quota, const Report& report) {
  Json annotations{{kReleaseAnnotation, report.release}};
  const auto listed = [&](Resources amounts) {
    for (const auto& [name, max] : quota.spec.max) amounts.try_emplace(name, 0);
    return kube::encodeResources(amounts);
  };
  for (const auto& [key, list] : kReportAnnotations)
    annotations[prefixed(key)] = json::dump(listed(report.*list));
  Json used = listed(report.used);
  for (const auto& [name, amount] : quota.report.used) used.emplace(name, nullptr);
  Json patch = patchOf(quota, std::move(annotations));
  patch["status"]["used"] = std::move(used);
  return patch;
}

Json claimsPatch(const ElasticQuota& quota, const std::vector<std::string>& claims) {
  return patchOf(quota, {{kClaimsAnnotation, json::dump({{"version", kClaimsVersion}, {"pods", claims}})}});
}

Resources withoutZeros(Resources resources) {
  std::erase_if(resources, [](const auto& entry) { return entry.second == 0; });
  return resources;
}

}  // namespace ebb::quota
