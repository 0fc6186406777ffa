#include "kube/reflector.h"

#include <malloc.h>

#include "base/lines.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/reply.h"

namespace ebb::kube {
namespace {

// Bookmarks come about once a minute. Should they not, resuming a quiet watch costs one request.
constexpr Duration kMaxSilence = 90s;
// What a resumed watch sends this soon is its backlog.
constexpr Duration kCatchUp = 1s;

}  // namespace

Result<> Reflector::list(const Client& client) {
  // The server's cache ignores the page size, which is harmless for one node's share; storage would
  // scan every pod in the cluster to find that share.
  const bool narrow = !query_.fields.empty();
  const std::string notOlderThan = version_.empty() ? "0" : version_;
  mirror_.beginList();
  version_ = EBB_TRY(client.list(
      query_, [&](json::View object) { mirror_.listed(object); }, [&] { mirror_.beginList(); },
      narrow ? notOlderThan : ""));
  mirror_.endList();
  // The pages were read into the heap between the objects that stay, where it would never shrink by itself.
  ::malloc_trim(0);
  mustList_ = false;
  broken_ = false;
  return {};
}

Result<> Reflector::apply(json::View event, bool late) {
  const std::string_view type = event["type"].text();
  const json::View object = event["object"];
  if (type == "ERROR") {
    return errorFromStatus(static_cast<int>(object["code"].integer().value_or(500)), object, query_.resource);
  }
  const std::string_view version = object["metadata"]["resourceVersion"].text();
  if (version.empty()) return fail(Fault::Unavailable, "a watch event has no version");
  if (type == "ADDED" || type == "MODIFIED") mirror_.changed(object, late);
  if (type == "DELETED") mirror_.deleted(object, late);
  version_ = version;
  return {};
}

Result<> Reflector::watch(const Client& client) {
  const BootTime began = client.clock().now();
  const std::string from = version_;
  LineSplitter lines(kMaxWatchEventBytes);
  json::Document event;
  Result<> outcome;
  std::optional<BootTime> opened;
  BootTime heard;
  const auto applyLine = [&](std::string_view line) -> Result<> {
    if (trimmed(line).empty()) return {};
    // Being throttled, or kept waiting, makes a gap as a break does.
    const bool afterGap = broken_ || *opened - began > kCatchUp;
    return apply(EBB_TRY(parseReply(event, line)), afterGap && client.clock().now() - *opened < kCatchUp);
  };
  const auto reply = client.call(
      {.path = fmt::format("{}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                           query_.pathAndSelectors(), withJitter(5min, 1.0) / 1s, urlEncoded(version_)),
       .accept = query_.accept("PartialObjectMetadata"),
       .timeout = kMaxSilence,
       .stream =
           [&](std::string_view piece) {
             heard = client.clock().now();
             if (!opened) opened = heard;
             outcome = lines.feed(piece, applyLine);
             return outcome.has_value();
           }},
      query_.resource);
  if (outcome.failedWith(Fault::Invalid))
    outcome = outcome.error().within("an event was refused, so the list is read again");
  if (outcome && !reply) outcome = reply.error();
  // Resuming before an event that cannot be read would meet it again, for ever.
  mustList_ = outcome.failedWith(Fault::Expired) || outcome.failedWith(Fault::Invalid) ||
              outcome.failedWith(Fault::UnknownKind);
  if (outcome && version_ == from && client.clock().now() - began < 1s) {
    outcome = fail(Fault::Unavailable, "the watch ended at once");
  }
  broken_ = !outcome;
  // Silence may be a dead connection, or a kind that has no news and gets no bookmarks. It has been waited
  // out already, and neither calls for a warning.
  const bool fellSilent = opened && client.clock().now() - heard >= kMaxSilence;
  return fellSilent && outcome.failedWith(Fault::Unavailable) ? Result<>() : outcome;
}

void Reflector::run(const Client& client) {
  Backoff backoff;
  std::string lastError;
  BootTime lastFailure;
  while (!client.stopToken().stop_requested()) {
    const Result<> step = mustList_ ? list(client) : watch(client);
    if (step || step.failedWith(Fault::Cancelled)) continue;
    Duration wait = backoff.afterFailure(client.clock().now());
    if (step.failedWith(Fault::UnknownKind)) {
      mirror_.vanished();
      // Whoever installs the kind is waiting to see it used.
      wait = std::min<Duration>(wait, withJitter(3s, 0.5));
    }
    // The same trouble after a healthy spell is news.
    if (const BootTime now = client.clock().now(); now - std::exchange(lastFailure, now) > 5min)
      lastError.clear();
    if (!step.failedWith(Fault::Expired) && step.error().message != lastError) {
      lastError = step.error().message;
      log::warn("watching {}: {}; retrying", query_.resource.plural, lastError);
    }
    if (!client.clock().sleep(wait, client.stopToken())) return;
  }
}

}  // namespace ebb::kube
