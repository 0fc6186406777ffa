#include "kube/reflector.h"

#include <malloc.h>

#include "base/lines.h"
#include "base/text.h"
#include "kube/reply.h"

namespace ebb::kube {
namespace {

// Bookmarks arrive about once a minute. If they do not, resuming a quiet watch costs only one request.
constexpr Duration kMaxSilence = 90s;
// Events that a resumed watch delivers within this time are its backlog.
constexpr Duration kCatchUp = 1s;

}  // namespace

Result<> Reflector::list(const Client& client) {
  // One node's pods are listed from the server's cache, because etcd would scan every pod in the cluster. The
  // cache ignores the page size, which does no harm for so few objects.
  const bool narrow = !query_.fields.empty();
  const std::string notOlderThan = version_.empty() ? "0" : version_;
  store_.beginList();
  version_ = EBB_TRY(client.list(
      query_, [&](json::View object) { store_.listed(object); }, [&] { store_.beginList(); },
      narrow || query_.cached ? notOlderThan : ""));
  store_.endList();
  // The pages lay between the stored objects on the heap, so the heap would not shrink by itself.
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
  // The store could not find such an object by its key.
  for (const char* part : {"namespace", "name"}) {
    if (object["metadata"][part].text().find('/') != std::string_view::npos)
      return fail(Fault::Invalid, "its {} contains a slash", part);
  }
  if (type == "ADDED" || type == "MODIFIED") store_.changed(object, late);
  if (type == "DELETED") store_.deleted(object, late);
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
    // A throttled or delayed request leaves a gap, as a broken watch does.
    const bool afterGap = broken_ || *opened - began > kCatchUp;
    caughtUp_ = client.clock().now() - *opened >= kCatchUp;
    return apply(EBB_TRY(parseReply(event, line)), afterGap && !caughtUp_);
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
  // A watch that resumed before an unreadable event would receive that event again forever.
  mustList_ = outcome.failedWith(Fault::Expired) || outcome.failedWith(Fault::Invalid) ||
              outcome.failedWith(Fault::UnknownKind);
  if (outcome && version_ == from && client.clock().now() - began < 1s) {
    outcome = fail(Fault::Unavailable, "the watch ended at once");
  }
  broken_ = !outcome;
  // A silent watch may be a dead connection, or a kind with no changes and no bookmarks. Neither needs a
  // warning or a further wait.
  const bool fellSilent = opened && client.clock().now() - heard >= kMaxSilence;
  return fellSilent && outcome.failedWith(Fault::Unavailable) ? Result<>() : outcome;
}

void Reflector::run(const Client& client, bool usuallyAbsent) {
  Backoff backoff("watching " + query_.resource.plural);
  while (!client.stopToken().stop_requested()) {
    const Result<> step = mustList_ ? list(client) : watch(client);
    // A watch that has worked resumes at once, because a gap can lose pods. A list costs far more, and waits.
    if (std::exchange(caughtUp_, false) && !mustList_) backoff.reset();
    if (step || step.failedWith(Fault::Cancelled)) continue;
    const bool absent = step.failedWith(Fault::UnknownKind);
    if (absent) store_.vanished();
    Duration wait = absent && usuallyAbsent ? 1min : backoff.afterFailure(step.error(), client.clock().now());
    // The wait stays short, so that a kind is used soon after it is installed.
    if (absent && !usuallyAbsent) wait = std::min<Duration>(wait, withJitter(3s, 0.5));
    if (!client.sleep(wait)) return;
  }
}

}  // namespace ebb::kube
