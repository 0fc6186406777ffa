#include "controller/otlp/sink.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/metrics.h"

namespace ebb::otlp {
namespace {

constexpr metrics::Metric kSent{"ebb_otlp_spans_sent_total",
                                "Spans that the OpenTelemetry collector accepted."};
constexpr metrics::Metric kDropped{"ebb_otlp_spans_dropped_total",
                                   "Spans that were not delivered, by reason."};

constexpr size_t kMaxBatchSpans = 512;
constexpr size_t kMaxBatchBytes = kMiB;
// The pods of a drain share a request.
constexpr Duration kBatchDelay = 200ms;
// At the end of a term, a request gets this long to finish, because the next leader would send it again.
constexpr Duration kFinishWithin = 5s;

void drop(const char* reason, size_t spans) {
  metrics::count(kDropped, {{"reason", reason}}, static_cast<double>(spans));
}

std::string gzipped(const std::string& text) {
  constexpr int kGzipWindow = 15 + 16;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(text.data()),
                  .avail_in = static_cast<uInt>(text.size())};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY);
  const Handle<z_stream, deflateEnd> owner(&stream);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace

OtlpSink::OtlpSink(controller::Cluster& cluster, Settings settings,
                   std::shared_ptr<kube::Transport> transport)
    : Reconciler("export-otlp", cluster), settings_(std::move(settings)), transport_(std::move(transport)) {
  metrics::count(kSent, {}, 0);
  for (const char* reason : {"queue_full", "expired", "rejected"}) drop(reason, 0);
}

void OtlpSink::accept(const RecordUpdate& update) {
  if (!update.finished) return;
  Trace trace = update.pod    ? encode(*update.pod, settings_.resource)
                : update.node ? encode(*update.node, settings_.resource)
                              : encode(*update.restart, settings_.resource);
  const std::scoped_lock lock(mutex_);
  waitingSpans_ += trace.spans;
  waiting_.push_back({std::move(trace), clock().now(), {update.inFlight}});
  for (; waitingSpans_ > kMaxQueuedSpans; waiting_.pop_front()) {
    drop("queue_full", waiting_.front().trace.spans);
    waitingSpans_ -= waiting_.front().trace.spans;
  }
  send_(kBatchDelay);
}

std::optional<OtlpSink::Queued> OtlpSink::takeBatch() {
  const std::scoped_lock lock(mutex_);
  if (waiting_.empty()) return std::nullopt;
  Queued batch;
  for (;
       !waiting_.empty() && batch.trace.spans < kMaxBatchSpans && batch.trace.request.size() < kMaxBatchBytes;
       waiting_.pop_front()) {
    batch.trace.request += waiting_.front().trace.request;
    batch.trace.spans += waiting_.front().trace.spans;
    batch.since = waiting_.front().since;
    batch.inFlight.push_back(waiting_.front().inFlight.front());
  }
  waitingSpans_ -= batch.trace.spans;
  return batch;
}

// The backoff is kept here, because each new trace queues this task again.
Result<kube::Requeue> OtlpSink::sendBatch() {
  if (clock().now() < retryAt_) return kube::Requeue{retryAt_ - clock().now()};
  if (!batch_) batch_ = takeBatch();
  if (!batch_) return {};
  if (clock().now() - batch_->since > kMaxAge) {
    drop("expired", batch_->trace.spans);
  } else if (const Result<> posted = post(batch_->trace); !posted) {
    retryAt_ = clock().now() + backoff_.afterFailure(posted.error(), clock().now());
    return kube::Requeue{retryAt_ - clock().now()};
  } else {
    backoff_.reset();
  }
  batch_.reset();
  return kube::Requeue{0s};
}

Result<kube::Response> OtlpSink::send(const kube::Request& request) {
  std::stop_source cancel;
  std::jthread timer;
  const std::stop_callback atEndOfTerm(client_.stopToken(), [&] {
    timer = std::jthread([&](const std::stop_token& finished) {
      if (clock().sleep(kFinishWithin, finished)) cancel.request_stop();
    });
  });
  return transport_->send(request, cancel.get_token());
}

Result<> OtlpSink::post(const Trace& batch) {
  const kube::Response response =
      EBB_TRY(send({.method = "POST",
                    .body = settings_.gzip ? gzipped(batch.request) : batch.request,
                    .contentType = "application/x-protobuf",
                    .accept = "application/x-protobuf",
                    .timeout = settings_.timeout}));
  const std::string answered = fmt::format("the collector answered {}", response.status);
  if (response.status == 429 || (response.status >= 502 && response.status <= 504))
    return Error{Fault::Unavailable, answered, response.retryAfter.value_or(0s)};

  const PartialSuccess partial =
      response.status / 100 == 2
          ? decodeResponse(response.body)
          : PartialSuccess{INT64_MAX, answered + "; check the endpoint and the headers"};
  const size_t rejected =
      std::min(static_cast<size_t>(std::max<int64_t>(partial.rejectedSpans, 0)), batch.spans);
  metrics::count(kSent, {}, static_cast<double>(batch.spans - rejected));
  drop("rejected", rejected);
  if (std::exchange(lastWarning_, partial.message) != partial.message && !partial.message.empty())
    log::warn("sending traces: {} rejected: {}", counted(rejected, "span"), truncated(partial.message, 200));
  return {};
}

}  // namespace ebb::otlp
