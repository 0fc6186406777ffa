#include "kube/events.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace ebb::kube {

Result<> publish(const Client& client, const Event& event) {
  const Resource events{"events.k8s.io", "v1", "events", "Event"};
  const Ref& subject = event.regarding;
  const std::string identity = join({subject.path(), event.uid, event.reason, event.occasion}, "\n");
  const auto created = client.create(events,
                                     {{"apiVersion", events.apiVersion()},
                                      {"kind", events.kind},
                                      {"metadata", {{"name", "ebbtrace." + hashOf(identity)}}},
                                      {"eventTime", formatMicros(client.clock().wall())},
                                      {"reportingController", "ebbtrace.io/controller"},
                                      {"reportingInstance", "ebb-controller"},
                                      {"type", event.warning ? "Warning" : "Normal"},
                                      {"reason", event.reason},
                                      {"action", event.action},
                                      {"note", truncated(event.note, 1024)},
                                      {"regarding",
                                       {{"apiVersion", subject.resource.apiVersion()},
                                        {"kind", subject.resource.kind},
                                        {"namespace", subject.ns},
                                        {"name", subject.name},
                                        {"uid", event.uid}}}},
                                     subject.ns.empty() ? "default" : subject.ns);
  if (created || created.failedWith(Fault::Conflict)) return {};
  // A namespace that is terminating or deleted accepts no new objects.
  if (created.error().message.find("being terminated") != std::string::npos) return {};
  return orGone(created);
}

Result<> publishUnlessRefused(const Client& client, const Event& event) {
  Result<> sent = publish(client, event);
  if (!sent.failedWith(Fault::Invalid) && !sent.failedWith(Fault::Forbidden)) return sent;
  log::warn("the API server refused the Event {} for {} {}: {}", event.reason, event.regarding.resource.kind,
            keyOf(event.regarding.ns, event.regarding.name), sent.error().message);
  return {};
}

}  // namespace ebb::kube
