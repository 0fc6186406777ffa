#include "cli/namespace_report.h"

#include <algorithm>

#include "base/decode.h"
#include "cli/terminating_pods.h"
#include "controller/cleanup/api/discovery.h"
#include "diagnosis/open_record.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

constexpr size_t kMaxObjectsShown = 10;

// Reads "Some resources are remaining: pods. has 2 resource instances, a.b.io has 1 resource instances".
std::vector<RemainingKind> kindsIn(std::string_view message) {
  std::vector<RemainingKind> kinds;
  for (const std::string_view item : split(message.substr(message.find(':') + 1), ",")) {
    const auto words = split(item, " ");
    if (words.size() < 3) continue;
    const std::string_view resource =
        words[0].ends_with('.') ? words[0].substr(0, words[0].size() - 1) : words[0];
    kinds.push_back({std::string(resource), parseInteger<int64_t>(words[2]).value_or(0)});
  }
  return kinds;
}

Result<> listObjects(const kube::Client& client, cleanup::Discovery& discovery, const std::string& ns,
                     RemainingKind& kind) {
  const size_t dot = kind.resource.find('.');
  const kube::Query query =
      EBB_TRY(discovery.find({.group = dot == std::string::npos ? "" : kind.resource.substr(dot + 1),
                              .kind = kind.resource.substr(0, dot),
                              .ns = ns}));
  for (auto& [meta] :
       EBB_TRY(client.list(kube::Kind<kube::Object>{query.resource, kube::parseObject}, query)))
    kind.objects.push_back({std::move(meta.name), std::move(meta.finalizers)});
  kind.count = std::ssize(kind.objects);
  return {};
}

Result<> listPods(const kube::Client& client, NamespaceReport& report, RemainingKind& kind) {
  const auto [pods, records, recordsDenied] = EBB_TRY(findTerminatingPods(client, report.name));
  if (recordsDenied && !pods.empty())
    report.unchecked.emplace_back("You may not read the records, which can say more about a pod.");
  for (const Pod& pod : pods) {
    RemainingObject& object = kind.objects.emplace_back(RemainingObject{pod.meta.name, pod.meta.finalizers});
    const auto own =
        std::ranges::find_if(records, [&](const PodTeardown& record) { return record.describes(pod); });
    if (own == records.end()) continue;
    TeardownStatus status = own->status;
    diagnosis::extendBy(status, toMillis(client.clock().wall() - status.endedAt()));
    // A cause that has ended no longer holds the pod.
    std::ranges::stable_partition(status.causes, &Cause::ongoing);
    if (!status.causes.empty()) object.cause = status.causes.front();
  }
  kind.count = std::ssize(kind.objects);
  return {};
}

// The namespace controller cannot know that an API's objects are gone while that API does not answer.
Result<> findUnavailableApis(const kube::Client& client, NamespaceReport& report) {
  std::vector<UnavailableApi>& apis = report.unavailableApiServices;
  const auto note = [&](json::View api) {
    for (const json::View condition : api["status"]["conditions"].items()) {
      if (condition["type"].text() == "Available" && condition["status"].text() != "True")
        apis.push_back({api["metadata"]["name"].string(), condition["message"].string()});
    }
  };
  const auto listed = client.list({{"apiregistration.k8s.io", "v1", "apiservices", "APIService"}}, note,
                                  [&] { apis.clear(); });
  if (!listed.failedWith(Fault::Forbidden)) return listed ? Result<>() : listed.error();
  report.unchecked.emplace_back(
      "You may not list apiservices. One that is not available also holds a namespace.");
  return {};
}

std::string describe(const RemainingKind& kind, const RemainingObject& object) {
  std::string text = fmt::format("{}/{}", kind.resource, object.name);
  if (object.cause)
    return fmt::format("{}: {}. {}", text, printers::summary(*object.cause, /*open=*/true),
                       object.cause->fullDetail());
  return object.finalizers.empty()
             ? text
             : fmt::format("{} is held by finalizer {}.", text, join(object.finalizers, ", "));
}

void render(const RemainingKind& kind, Page& page) {
  page.line();
  page.labelled("remains", fmt::format("{} ({})", kind.resource, kind.count));
  if (!kind.error.empty()) page.labelled("", "They could not be listed: " + kind.error);
  std::vector<std::string> fixes;
  for (size_t i = 0; i < std::min(kind.objects.size(), kMaxObjectsShown); ++i) {
    const RemainingObject& object = kind.objects[i];
    page.labelled("", describe(kind, object));
    if (!object.cause && object.finalizers.empty()) continue;
    const std::string fix = object.cause
                                ? object.cause->fix
                                : "Repair the controller that owns the finalizer. If it was uninstalled, do "
                                  "its cleanup by hand, and then remove the finalizer.";
    if (std::ranges::count(fixes, fix) == 0) fixes.push_back(fix);
  }
  if (kind.objects.size() > kMaxObjectsShown)
    page.labelled("", fmt::format("and {} more; -o json shows all", kind.objects.size() - kMaxObjectsShown));
  for (const std::string& fix : fixes) page.labelled("fix", fix);
  if (kind.resource == "pods")
    page.labelled("note", "Kubernetes may delete the namespace's other objects only after its pods.");
}

}  // namespace

Result<NamespaceReport> findNamespaceTeardown(const kube::Client& client, const std::string& name) {
  const auto object = client.get({{"", "v1", "namespaces", "Namespace"}, name});
  if (object.failedWith(Fault::NotFound)) return fail(Fault::NotFound, "there is no namespace {}", name);
  if (!object) return object.error();
  const Meta meta = kube::parseObject(object->root()).meta;
  if (!meta.deletionAt) return fail(Fault::NotFound, "namespace {} is not being deleted", name);

  NamespaceReport report{
      .name = name,
      .terminatingMs = std::max<int64_t>(toMillis(client.clock().wall() - *meta.deletionAt), 0),
      .finalizers = meta.finalizers};
  for (const json::View finalizer : (*object)["spec"]["finalizers"].items()) {
    if (finalizer.text() != "kubernetes") report.finalizers.push_back(finalizer.string());
  }
  for (const json::View condition : (*object)["status"]["conditions"].items()) {
    if (condition["status"].text() != "True") continue;
    if (condition["type"].text() == "NamespaceContentRemaining")
      report.remaining = kindsIn(condition["message"].text());
    if (condition["type"].text().ends_with("Failure")) report.errors.push_back(condition["message"].string());
  }
  // The conditions appear some seconds after the deletion, so pods are always listed.
  if (std::ranges::count(report.remaining, "pods", &RemainingKind::resource) == 0)
    report.remaining.push_back({"pods"});
  cleanup::Discovery discovery(client);
  for (RemainingKind& kind : report.remaining) {
    const Result<> listed =
        kind.resource == "pods" ? listPods(client, report, kind) : listObjects(client, discovery, name, kind);
    if (!listed) kind.error = listed.error().message;
    if (!listed && kind.count == 0)
      report.unchecked.push_back(fmt::format("The {} could not be listed: {}", kind.resource, kind.error));
    std::ranges::stable_partition(
        kind.objects, [](const RemainingObject& each) { return each.cause || !each.finalizers.empty(); });
  }
  std::erase_if(report.remaining, [](const RemainingKind& kind) { return kind.count == 0; });
  EBB_TRY(findUnavailableApis(client, report));
  return report;
}

void render(const NamespaceReport& report, Page& page) {
  page.line(
      {{fmt::format("ns/{} has been terminating for {}", report.name, formatMillis(report.terminatingMs)),
        Style::Bold}});
  for (const RemainingKind& kind : report.remaining) render(kind, page);
  for (const UnavailableApi& api : report.unavailableApiServices) {
    page.line();
    page.labelled("api", fmt::format("APIService {} is not available: {}", api.name, api.message));
    page.labelled("fix", "Restore its server. If that was uninstalled, delete the APIService.");
  }
  if (!report.finalizers.empty()) {
    page.line();
    page.labelled("held by",
                  fmt::format("The Namespace itself has finalizer {}.", join(report.finalizers, ", ")));
    page.labelled("fix", "Repair the controller that owns the finalizer.");
  }
  const bool explained =
      !report.remaining.empty() || !report.unavailableApiServices.empty() || !report.finalizers.empty();
  if (!report.errors.empty() || !report.unchecked.empty() || !explained) page.line();
  for (const std::string& error : report.errors) page.labelled("reported", error);
  for (const std::string& gap : report.unchecked) page.labelled("unknown", gap);
  if (!explained && report.errors.empty() && report.unchecked.empty())
    page.labelled("note",
                  "Nothing is known to hold it. The namespace controller starts 5 s after the deletion. If "
                  "this lasts, check kube-controller-manager.");
}

}  // namespace ebb::cli
