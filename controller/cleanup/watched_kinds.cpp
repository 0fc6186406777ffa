#include "controller/cleanup/watched_kinds.h"

#include "base/log.h"

namespace ebb::controller {

WatchedKinds::Watched::Watched(const kube::Client& client, const cleanup::Rule& rule,
                               const kube::Query& query)
    : resource(query.resource),
      store([&rule](json::View object) { return cleanup::referenceOf(rule, object); },
            [](const cleanup::Reference& object) { return object.node; }),
      watches(client) {
  watches.add(store, query);
}

WatchedKinds::WatchedKinds(kube::Client client, const std::vector<cleanup::Rule>& rules,
                           Store::Handler onChange)
    : client_(std::move(client)), onChange_(std::move(onChange)) {
  for (const cleanup::Rule& rule : rules) {
    if (rule.action == cleanup::Action::Delete) entries_.push_back({rule});
  }
}

Result<std::vector<std::string>> WatchedKinds::discover(const kube::Client& client, bool strict) {
  cleanup::Discovery discovery(client);
  std::vector<std::string> appeared;
  for (Entry& entry : entries_) {
    if (entry.served()) continue;
    const Result<> watching = watch(entry, discovery);
    const bool own = !entry.rule.origin.empty();
    if (watching.failedWith(Fault::Cancelled) || (strict && own && watching.failedWith(Fault::Invalid)))
      return watching.error();
    const std::string message = watching ? "" : watching.error().message;
    const bool changed = std::exchange(entry.lastError, message) != message;
    if (watching) {
      appeared.push_back(entry.watched->resource.kind);
    } else if (changed && (own || !watching.failedWith(Fault::UnknownKind))) {
      log::warn("cleanup: skipping {} for now: {}", entry.rule.kind, message);
    }
  }
  return appeared;
}

Result<> WatchedKinds::watch(Entry& entry, cleanup::Discovery& discovery) {
  // A kind that comes back may have another version.
  entry.watched.reset();
  kube::Query query = EBB_TRY(discovery.find(entry.rule));
  // A user's kind may come from an aggregated server, which need not have a watch cache.
  query.cached = entry.rule.origin.empty();
  auto watched = std::make_unique<Watched>(client_, entry.rule, query);
  watched->store.onChange(onChange_);
  EBB_TRY(watched->watches.start());
  entry.watched = std::move(watched);
  return {};
}

std::vector<Candidate> WatchedKinds::collect(
    const std::function<std::vector<Store::Ptr>(const Store&)>& select) const {
  std::vector<Candidate> candidates;
  for (const Entry& entry : entries_) {
    if (!entry.served()) continue;
    for (Store::Ptr& object : select(entry.watched->store))
      candidates.push_back({&entry.rule, &entry.watched->resource, std::move(object)});
  }
  return candidates;
}

std::vector<Candidate> WatchedKinds::all() const { return collect(&Store::all); }

std::vector<Candidate> WatchedKinds::of(const std::string& node) const {
  return collect([&](const Store& store) {
    auto objects = store.indexed(node);
    // The index has no order, and deletions should happen in the same order in every run.
    std::ranges::sort(objects, {}, [](const auto& object) { return object->meta.key(); });
    return objects;
  });
}

}  // namespace ebb::controller
