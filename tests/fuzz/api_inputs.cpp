// What is read from the API server and the collector: replies, watch streams, records, quantities and
// selectors.
#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/otlp/encoding.h"
#include "fuzz/invariants.h"
#include "kube/core.h"
#include "kube/protobuf.h"
#include "kube/quantity.h"
#include "kube/records.h"
#include "kube/reply.h"
#include "kube/selector.h"
#include "kube/store.h"
#include "unit/support/fake_clock.h"

namespace ebb::fuzz {
namespace {

class Trickle final : public kube::Transport {
 public:
  Trickle(std::string_view stream, size_t pieceSize) : stream_(stream), pieceSize_(pieceSize) {}

  Result<kube::Response> send(const kube::Request& request, const std::stop_token& /*stop*/) override {
    size_t at = 0;
    while (at < stream_.size() && request.stream(stream_.substr(at, pieceSize_))) at += pieceSize_;
    return kube::Response{.status = 200};
  }

 private:
  std::string_view stream_;
  size_t pieceSize_;
};

struct Watched {
  std::vector<std::string> changes;
  // Whether the changes, applied in order, give what the store holds.
  bool consistent = true;
};

Watched watched(std::string_view stream, size_t pieceSize) {
  Watched seen;
  std::map<std::string, std::shared_ptr<const Pod>> copy;
  kube::Store<Pod> store(kube::parsePod);
  store.onChange([&](const kube::Change<Pod>& change) {
    const Meta& meta = change.latest().meta;
    seen.changes.push_back(
        join({change.after ? "put" : "gone", meta.key(), meta.uid, meta.resourceVersion}, " "));
    seen.consistent &= std::exchange(copy[meta.key()], change.after) == change.before;
    seen.consistent &= !change.before || change.before->meta.uid == meta.uid;
  });
  const testing::FakeClock clock;
  const kube::Client client(std::make_shared<Trickle>(stream, pieceSize), clock);
  std::ignore = kube::Reflector({.resource = kube::kPods.resource}, store).watch(client);
  for (const auto& [key, pod] : copy) seen.consistent &= store.get(key) == pod;
  return seen;
}

// By floating point, which is near enough to show a wrong scale.
long double roughValueOf(std::string_view quantity) {
  const std::map<char, int> powers{{'n', -3}, {'u', -2}, {'m', -1}, {'k', 1}, {'K', 1},
                                   {'M', 2},  {'G', 3},  {'T', 4},  {'P', 5}, {'E', 6}};
  const std::string text(quantity);
  char* suffix = nullptr;
  const long double number = std::strtold(text.c_str(), &suffix);
  return *suffix == '\0' ? number
                         : number * std::pow(suffix[1] == 'i' ? 1024.0L : 1000.0L, powers.at(*suffix));
}

Result<bool> matches(const Json& selector, const Labels& labels) {
  const json::Document document = EBB_TRY(json::Document::of(json::dump(selector)));
  return EBB_TRY(kube::Selector::parse(document.root())).matches(labels);
}

template <class T>
Result<> checkRewrite(const kube::Kind<T>& kind, json::View object) {
  const std::string once = json::dump(kube::toObject(kind.parse(object)));
  EBB_HOLDS(json::dump(kube::toObject(kind.parse(EBB_TRY(json::Document::of(once)).root()))) == once);
  return {};
}

}  // namespace

// Whatever was stored, what ebbtrace writes in its place reads back unchanged.
Result<> checkRecords(std::string_view text) {
  const auto document = json::Document::of(text);
  if (!document) return {};
  const PodTeardown record = kube::kPodTeardowns.parse(document->root());
  EBB_HOLDS(Json::parse(kube::toJsonText(record)) == kube::toObject(record));
  EBB_TRY(checkRewrite(kube::kPodTeardowns, document->root()));
  EBB_TRY(checkRewrite(kube::kNodeTeardowns, document->root()));
  EBB_TRY(checkRewrite(kube::kRestarts, document->root()));
  return checkRewrite(kube::kHistories, document->root());
}

Result<> checkReply(std::string_view text) {
  json::Document plain;
  json::Document lenient;
  const auto asItIs = plain.parse(text);
  const auto reply = kube::parseReply(lenient, text);
  if (asItIs) EBB_HOLDS(reply && reply->serialized() == asItIs->serialized());
  // The other library, which has no limit on depth or digits, stops at a NUL and skips a byte-order mark.
  if (text.starts_with('{') && text.find('\0') == std::string::npos && Json::accept(text)) EBB_HOLDS(reply);
  return {};
}

Result<> checkProtobuf(std::string_view reply) {
  const auto text = kube::protobufToJson(reply);
  if (!text) return {};
  const auto document = json::Document::of(*text);
  EBB_HOLDS(document && document->root().isObject());
  for (const json::View item : (*document)["items"].items())
    EBB_HOLDS(kube::parsePod(item).meta.key() == kube::parseNode(item).meta.key());
  return {};
}

// A response may gain fields in a later version of the protocol.
Result<> checkOtlpResponse(std::string_view body) {
  const otlp::PartialSuccess plain = otlp::decodeResponse(body);
  const otlp::PartialSuccess extended = otlp::decodeResponse("\x78\x01" + std::string(body));
  EBB_HOLDS(body.find(plain.message) != std::string_view::npos);
  EBB_HOLDS(extended.rejectedSpans == plain.rejectedSpans && extended.message == plain.message);
  return {};
}

Result<> checkWatch(std::string_view stream) {
  const Watched atOnce = watched(stream, stream.size());
  EBB_HOLDS(atOnce.consistent);
  EBB_HOLDS(watched(stream, 1 + stream.size() % 23).changes == atOnce.changes);
  // A stream that is cut gives no change that the whole one would not.
  const std::vector<std::string> early = watched(stream.substr(0, stream.size() * 2 / 3), 64).changes;
  EBB_HOLDS(std::ranges::mismatch(early, atOnce.changes).in1 == early.end());
  return {};
}

Result<> checkQuantity(std::string_view text) {
  const auto units = kube::parseUnits(text);
  const auto millis = kube::parseMillis(text);
  EBB_HOLDS(units.has_value() == millis.has_value());
  if (!units) return {};
  const long double rough = std::min<long double>(std::abs(roughValueOf(text)), INT64_MAX);
  const auto size = static_cast<long double>(std::abs(*units));
  EBB_HOLDS(size >= rough * (1 - 1e-15L) && size <= rough * (1 + 1e-15L) + 1);
  EBB_HOLDS(*units == 0 || (*units < 0) == text.starts_with('-'));
  if (std::abs(*millis) < INT64_MAX)
    EBB_HOLDS(std::abs(*units) == std::abs(*millis / 1000) + (*millis % 1000 == 0 ? 0 : 1));
  const Resources list{{"cpu", *millis}, {"memory", *units}};
  const json::Document written = EBB_TRY(json::Document::of(json::dump(kube::encodeResources(list))));
  EBB_HOLDS(kube::parseResources(written.root()) == list);
  return {};
}

// Each expression is the opposite of its negation, and the whole is all of its parts.
Result<> checkSelector(std::string_view text) {
  const Labels labels{{"pool", "hot"}, {"zone", ""}};
  const StringMap opposites{
      {"In", "NotIn"}, {"NotIn", "In"}, {"Exists", "DoesNotExist"}, {"DoesNotExist", "Exists"}};
  const auto document = json::Document::of(text);
  if (!document || !document->root()) return {};
  const auto selector = kube::Selector::parse(document->root());
  if (!selector) return {};
  bool all = true;
  for (const auto& [key, value] : (*document)["matchLabels"].members())
    all &= labels.find(key) == value.text();
  for (const json::View expression : (*document)["matchExpressions"].items()) {
    Json term{{"key", expression["key"].text()},
              {"operator", expression["operator"].text()},
              {"values", expression["values"].toJson()}};
    const bool holds = EBB_TRY(matches({{"matchExpressions", Json::array({term})}}, labels));
    term["operator"] = valueOf(opposites, expression["operator"].text());
    EBB_HOLDS(matches({{"matchExpressions", Json::array({term})}}, labels).value_or(holds) != holds);
    all &= holds;
  }
  EBB_HOLDS(selector->matches(labels) == all);
  return {};
}

}  // namespace ebb::fuzz
