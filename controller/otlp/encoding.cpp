#include "controller/otlp/encoding.h"

#include <span>
#include <variant>

#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>

#include "base/version.h"
#include "kube/records.h"

namespace ebb::otlp {
namespace {

// These are the field numbers of opentelemetry-proto.
enum class RequestField : uint32_t { ResourceSpans = 1 };
enum class ResourceSpansField : uint32_t { Resource = 1, ScopeSpans = 2 };
enum class ResourceField : uint32_t { Attributes = 1 };
enum class ScopeSpansField : uint32_t { Scope = 1, Spans = 2 };
enum class ScopeField : uint32_t { Name = 1, Version = 2 };
enum class SpanField : uint32_t {
  TraceId = 1,
  SpanId = 2,
  ParentId = 4,
  Name = 5,
  Kind = 6,
  Start = 7,
  End = 8,
  Attributes = 9,
  Events = 11,
  Links = 13,
  DroppedLinks = 14,
  Status = 15
};
enum class EventField : uint32_t { Time = 1, Name = 2, Attributes = 3 };
enum class LinkField : uint32_t { TraceId = 1, SpanId = 2, Attributes = 4 };
enum class StatusField : uint32_t { Message = 2, Code = 3 };
enum class KeyValueField : uint32_t { Key = 1, Value = 2 };
enum class AnyValueField : uint32_t { String = 1, Bool = 2, Int = 3 };
enum class ResponseField : uint32_t { PartialSuccess = 1 };
enum class PartialSuccessField : uint32_t { RejectedSpans = 1, Message = 2 };

constexpr int32_t kInternalSpan = 1;
constexpr int32_t kErrorStatus = 2;
constexpr size_t kMaxLinks = 128;  // the usual limit of SDKs and back ends

// The semantic conventions name these kinds of workload.
constexpr auto kWorkloadKinds =
    std::to_array<std::string_view>({"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"});

using protozero::pbf_builder;
using Attributes = std::vector<std::pair<std::string, std::variant<std::string, int64_t, bool>>>;

// Leaves out an attribute whose text is empty.
template <class Field>
void addAttributes(pbf_builder<Field>& message, const Attributes& attributes) {
  for (const auto& [key, value] : attributes) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && text->empty()) continue;
    pbf_builder<KeyValueField> pair(message, Field::Attributes);
    pair.add_string(KeyValueField::Key, key);
    pbf_builder<AnyValueField> any(pair, KeyValueField::Value);
    if (text != nullptr) any.add_string(AnyValueField::String, *text);
    if (const auto* number = std::get_if<int64_t>(&value)) any.add_int64(AnyValueField::Int, *number);
    if (const auto* flag = std::get_if<bool>(&value)) any.add_bool(AnyValueField::Bool, *flag);
  }
}

// Ids are hashes of the record's identity. So a drain can link to a pod's trace, and a new leader repeats the
// ids.
std::string spanIdOf(std::string_view identity, std::string_view part = "root") {
  const uint64_t hash = parseInteger<uint64_t>(hashOf(fmt::format("{}/{}", part, identity)), 16).value_or(0);
  std::string id;
  for (unsigned shift = 0; shift < 64; shift += 8) id += static_cast<char>(hash >> shift);
  return id;
}

std::string traceIdOf(std::string_view identity) {
  return spanIdOf(identity, "high") + spanIdOf(identity, "low");
}

struct Teardown {
  std::string identity;
  const char* name;
  const TeardownStatus& status;
  StringMap resource;
  Attributes attributes;
  std::vector<const DrainedPod*> links;
};

class TraceWriter {
 public:
  explicit TraceWriter(const Teardown& teardown) : teardown_(teardown), status_(teardown.status) {}

  [[nodiscard]] Trace write() const {
    Trace trace{.spans = 1 + status_.phases.size()};
    pbf_builder<RequestField> request(trace.request);
    addResourceSpans({request, RequestField::ResourceSpans});
    return trace;
  }

 private:
  [[nodiscard]] uint64_t nanosAt(int64_t offsetMs) const {
    const auto micros = static_cast<uint64_t>(status_.startedAt.time_since_epoch().count());
    return (micros + static_cast<uint64_t>(std::max<int64_t>(offsetMs, 0)) * 1000) * 1000;
  }

  void addResourceSpans(pbf_builder<ResourceSpansField> spans) const {
    {
      pbf_builder<ResourceField> resource(spans, ResourceSpansField::Resource);
      addAttributes(resource, {teardown_.resource.begin(), teardown_.resource.end()});
    }
    pbf_builder<ScopeSpansField> scoped(spans, ResourceSpansField::ScopeSpans);
    {
      pbf_builder<ScopeField> scope(scoped, ScopeSpansField::Scope);
      scope.add_string(ScopeField::Name, "ebbtrace");
      scope.add_string(ScopeField::Version, std::string(kVersion));
    }
    addRoot({scoped, ScopeSpansField::Spans});
    int64_t from = 0;
    for (const Phase& phase : status_.phases) {
      pbf_builder<SpanField> span(scoped, ScopeSpansField::Spans);
      begin(span, nameOf(phase.name), nameOf(phase.name), from, from + phase.durationMs);
      span.add_bytes(SpanField::ParentId, spanIdOf(teardown_.identity));
      from += phase.durationMs;
    }
  }

  void begin(pbf_builder<SpanField>& span, const std::string& part, const std::string& name, int64_t fromMs,
             int64_t toMs) const {
    span.add_bytes(SpanField::TraceId, traceIdOf(teardown_.identity));
    span.add_bytes(SpanField::SpanId, spanIdOf(teardown_.identity, part));
    span.add_string(SpanField::Name, name);
    span.add_enum(SpanField::Kind, kInternalSpan);
    span.add_fixed64(SpanField::Start, nanosAt(fromMs));
    span.add_fixed64(SpanField::End, nanosAt(toMs));
  }

  // A record does not say when a cause began, so each event is at the end of the teardown.
  void addEvent(pbf_builder<SpanField>& span, const auto& finding, Attributes attributes) const {
    pbf_builder<EventField> event(span, SpanField::Events);
    event.add_fixed64(EventField::Time, nanosAt(status_.durationMs));
    event.add_string(EventField::Name, nameOf(finding.code));
    attributes.insert(attributes.end(), {{"k8s.container.name", finding.container},
                                         {"ebbtrace.basis", std::string(nameOf(finding.basis))},
                                         {"ebbtrace.fix", finding.fix}});
    addAttributes(event, attributes);
  }

  void addRoot(pbf_builder<SpanField> span) const {
    begin(span, "root", teardown_.name, 0, status_.durationMs);
    addAttributes(span, teardown_.attributes);
    for (const Cause& cause : status_.causes) {
      addEvent(span, cause,
               {{"ebbtrace.finding", std::string("cause")},
                {"ebbtrace.detail", cause.fullDetail()},
                {"ebbtrace.severity", std::string(nameOf(cause.severity))},
                {"ebbtrace.cost_ms", cause.costMs},
                {"ebbtrace.waiting_on", cause.waitingOn ? nameOf(cause.waitingOn->kind) : std::string()}});
    }
    for (const Harm& harm : status_.harms)
      addEvent(span, harm,
               {{"ebbtrace.finding", std::string("harm")},
                {"ebbtrace.detail", harm.detail},
                {"ebbtrace.severity", std::string(nameOf(harm.severity))},
                {"ebbtrace.count", harm.count}});
    addLinks(span);
    if (!status_.needsAttention()) return;
    const Cause* warning = status_.firstWarning();
    const std::string code = warning != nullptr ? nameOf(warning->code) : nameOf(status_.firstHarm()->code);
    addAttributes(span, {{"error.type", code}});
    pbf_builder<StatusField> status(span, SpanField::Status);
    status.add_string(StatusField::Message,
                      warning != nullptr ? warning->detail : status_.firstHarm()->detail);
    status.add_enum(StatusField::Code, kErrorStatus);
  }

  void addLinks(pbf_builder<SpanField>& span) const {
    const size_t kept = std::min(teardown_.links.size(), kMaxLinks);
    for (const DrainedPod* pod : std::span(teardown_.links).first(kept)) {
      pbf_builder<LinkField> link(span, SpanField::Links);
      link.add_bytes(LinkField::TraceId, traceIdOf(pod->pod.uid));
      link.add_bytes(LinkField::SpanId, spanIdOf(pod->pod.uid));
      addAttributes(link, {{"k8s.namespace.name", pod->pod.ns},
                           {"k8s.pod.name", pod->pod.name},
                           {"ebbtrace.critical", pod->critical}});
    }
    if (kept < teardown_.links.size())
      span.add_uint32(SpanField::DroppedLinks, static_cast<uint32_t>(teardown_.links.size() - kept));
  }

  const Teardown& teardown_;
  const TeardownStatus& status_;
};

void addNode(const NodeRef& node, StringMap& resource) {
  resource["k8s.node.name"] = node.name;
  resource["k8s.node.uid"] = node.uid;
}

// Adds the pod to `resource`, and returns the attributes of its stop.
Attributes describePod(const PodTeardown::Spec& spec, const PodTeardown::Status& status,
                       StringMap& resource) {
  addNode(spec.node, resource);
  resource["k8s.namespace.name"] = spec.pod.ns;
  resource["k8s.pod.name"] = spec.pod.name;
  resource["k8s.pod.uid"] = spec.pod.uid;
  if (spec.workload && std::ranges::count(kWorkloadKinds, spec.workload->kind) > 0)
    resource[fmt::format("k8s.{}.name", lowercase(spec.workload->kind))] = spec.workload->name;
  return {{"ebbtrace.trigger", status.trigger},
          {"ebbtrace.evidence", std::string(nameOf(status.evidence))},
          {"ebbtrace.grace_seconds", spec.graceSeconds}};
}

}  // namespace

Trace encode(const PodTeardown& record, StringMap resource) {
  Attributes attributes = describePod(record.spec, record.status, resource);
  attributes.emplace_back("ebbtrace.forced", record.status.forced);
  return TraceWriter({kube::nameFor(record), "PodTeardown", record.status, std::move(resource), attributes})
      .write();
}

Trace encode(const ContainerRestart& record, StringMap resource) {
  Attributes attributes = describePod(record.spec, record.status, resource);
  attributes.emplace_back("ebbtrace.restarts", record.status.count);
  resource["k8s.container.name"] = record.spec.container;
  const std::string identity = fmt::format("{}/{}", record.name(), formatMicros(record.status.startedAt));
  return TraceWriter({identity, "ContainerRestart", record.status, std::move(resource), attributes}).write();
}

Trace encode(const NodeTeardown& record, StringMap resource) {
  const auto& [meta, spec, status] = record;
  addNode(spec.node, resource);
  const std::string outcome = status.outcome ? nameOf(*status.outcome) : "";
  // An emptied Node that is then deleted finishes twice, and each end is a trace of its own.
  Teardown teardown{fmt::format("{}/{}/{}", spec.node.uid, spec.episode, outcome),
                    "NodeTeardown",
                    status,
                    std::move(resource),
                    {{"ebbtrace.trigger", status.trigger},
                     {"ebbtrace.outcome", outcome},
                     {"ebbtrace.drainer", status.drainer}}};
  for (const DrainedPod& pod : status.pods) {
    if (pod.startMs) teardown.links.push_back(&pod);
  }
  std::ranges::stable_partition(teardown.links, &DrainedPod::critical);
  return TraceWriter(teardown).write();
}

PartialSuccess decodeResponse(std::string_view body) {
  constexpr auto kNested = protozero::pbf_wire_type::length_delimited;
  PartialSuccess partial;
  try {
    protozero::pbf_message<ResponseField> response(body.data(), body.size());
    while (response.next(ResponseField::PartialSuccess, kNested)) {
      const protozero::data_view view = response.get_view();
      for (protozero::pbf_message<PartialSuccessField> fields(view);
           fields.next(PartialSuccessField::RejectedSpans, protozero::pbf_wire_type::varint);)
        partial.rejectedSpans = fields.get_int64();
      for (protozero::pbf_message<PartialSuccessField> fields(view);
           fields.next(PartialSuccessField::Message, kNested);)
        partial.message = fields.get_string();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return partial;
}

}  // namespace ebb::otlp
