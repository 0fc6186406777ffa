// A cache of immutable objects by key. Any thread may read it, and its handlers get each change once.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "kube/reflector.h"

namespace ebb::kube {

template <class T>
struct Change {
  std::shared_ptr<const T> before;  // null if it is new
  std::shared_ptr<const T> after;   // null if it is gone
  // The change was found after a gap in the watch. It may be old, and `before` may not be the last version.
  bool late = false;
  // `after` as a watch sent it, with every field. It is absent after a list, and ends with the handler's
  // call.
  json::View sent;

  [[nodiscard]] const T& latest() const { return after ? *after : *before; }
};

template <class T>
class Store : public ReflectorStore {
 public:
  using Ptr = std::shared_ptr<const T>;
  using Handler = std::function<void(const Change<T>&)>;
  using Parser = std::function<T(json::View)>;
  using Indexer = std::function<std::string(const T&)>;

  explicit Store(Parser parse, Indexer indexer = {})
      : parse_(std::move(parse)), indexer_(std::move(indexer)) {}

  // Handlers run on the watch's thread, after the store has changed, so they should only enqueue.
  // A name that gets a new UID is reported as gone, then as new. Add them before the first list.
  void onChange(Handler handler) { handlers_.push_back(std::move(handler)); }
  // The handler runs after each complete list.
  void onSync(std::function<void()> handler) { syncHandlers_.push_back(std::move(handler)); }
  // The handler runs when `unserved` becomes true.
  void onUnserved(std::function<void()> handler) { unservedHandlers_.push_back(std::move(handler)); }

  // Until this is true, a missing object may simply not have been listed.
  [[nodiscard]] bool synced() const { return listing_ == Listing::Complete; }
  // Returns true while the server has no such kind. The store may still hold the objects of an earlier list.
  [[nodiscard]] bool unserved() const { return listing_ == Listing::Unserved; }

  [[nodiscard]] Ptr get(std::string_view key) const {
    const std::scoped_lock lock(mutex_);
    const size_t slash = key.find('/');
    return find(slash == std::string_view::npos ? Key("", key)
                                                : Key(key.substr(0, slash), key.substr(slash + 1)));
  }

  // Returns the objects in the order of their namespaces and names.
  [[nodiscard]] std::vector<Ptr> all() const {
    const std::scoped_lock lock(mutex_);
    return {objects_.begin(), objects_.end()};
  }

  [[nodiscard]] std::vector<Ptr> inNamespace(const std::string& ns) const {
    const std::scoped_lock lock(mutex_);
    std::vector<Ptr> objects;
    for (auto at = objects_.lower_bound(Key(ns, "")); at != objects_.end() && (*at)->meta.ns == ns; ++at)
      objects.push_back(*at);
    return objects;
  }

  [[nodiscard]] size_t size() const {
    const std::scoped_lock lock(mutex_);
    return objects_.size();
  }

  // Returns the objects for which the indexer gives `value`, in no particular order.
  [[nodiscard]] std::vector<Ptr> indexed(std::string_view value) const {
    const std::scoped_lock lock(mutex_);
    return valueOf(index_, value);
  }

  void beginList() override { incoming_.clear(); }

  void listed(json::View view) override {
    T object = parse_(view);
    // Sharing what has not changed keeps a relist from doubling the memory.
    const Ptr known = get(object.meta.key());
    const bool same = known && known->meta.uid == object.meta.uid &&
                      known->meta.resourceVersion == object.meta.resourceVersion;
    incoming_.insert(same ? known : std::make_shared<const T>(std::move(object)));
  }

  void endList() override {
    std::vector<Change<T>> changes;
    {
      const std::scoped_lock lock(mutex_);
      std::vector<Ptr> gone;
      std::ranges::set_difference(objects_, incoming_, std::back_inserter(gone), ByKey());
      incoming_.insert(gone.begin(), gone.end());
      // Each entry is freed as it moves, so that the next one reuses its memory.
      for (auto entry = incoming_.begin(); entry != incoming_.end(); entry = incoming_.erase(entry)) {
        const bool isGone = std::ranges::binary_search(gone, *entry, ByKey());
        put(keyIn(*entry), isGone ? nullptr : *entry, /*late=*/true, changes);
      }
    }
    listing_ = Listing::Complete;
    announce(changes);
    for (const auto& handler : syncHandlers_) handler();
  }

  void changed(json::View view, bool late) override { update(view, /*gone=*/false, late); }
  void deleted(json::View view, bool late) override { update(view, /*gone=*/true, late); }

  void vanished() override {
    if (listing_.exchange(Listing::Unserved) == Listing::Unserved) return;
    for (const auto& handler : unservedHandlers_) handler();
  }

 private:
  enum class Listing : uint8_t { Pending, Complete, Unserved };

  // A key points into its object. Copies of the keys would take a twentieth of the controller's memory.
  using Key = std::pair<std::string_view, std::string_view>;
  static Key keyIn(const Key& key) { return key; }
  static Key keyIn(const Ptr& object) { return {object->meta.ns, object->meta.name}; }

  struct ByKey {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name
    bool operator()(const auto& a, const auto& b) const { return keyIn(a) < keyIn(b); }
  };

  [[nodiscard]] Ptr find(const Key& key) const {
    const auto found = objects_.find(key);
    return found == objects_.end() ? nullptr : *found;
  }

  void update(json::View view, bool gone, bool late) {
    const Ptr object = std::make_shared<const T>(parse_(view));
    const Key key = keyIn(object);
    std::vector<Change<T>> changes;
    {
      const std::scoped_lock lock(mutex_);
      // A deletion carries a last version, which may be the only one to show a forced delete.
      put(key, object, late, changes);
      changes.back().sent = view;
      if (gone) put(key, nullptr, late, changes);
    }
    announce(changes);
  }

  void put(const Key& key, const Ptr& after, bool late, std::vector<Change<T>>& changes) {
    const Ptr before = find(key);
    if (before == after) return;
    if (before && indexer_) {
      const auto bucket = index_.find(indexer_(*before));
      std::erase(bucket->second, before);
      if (bucket->second.empty()) index_.erase(bucket);
    }
    if (after && indexer_) index_[indexer_(*after)].push_back(after);
    if (before) objects_.erase(before);
    if (after) objects_.insert(after);
    const bool replaced = before && after && before->meta.uid != after->meta.uid;
    if (replaced) changes.push_back({before, nullptr, /*late=*/true});
    changes.push_back({replaced ? nullptr : before, after, late});
  }

  void announce(const std::vector<Change<T>>& changes) const {
    for (const Change<T>& change : changes) {
      for (const Handler& handler : handlers_) handler(change);
    }
  }

  Parser parse_;
  Indexer indexer_;
  std::vector<Handler> handlers_;
  std::vector<std::function<void()>> syncHandlers_;
  std::vector<std::function<void()>> unservedHandlers_;
  std::set<Ptr, ByKey> incoming_;
  std::atomic<Listing> listing_ = Listing::Pending;

  mutable std::mutex mutex_;
  std::set<Ptr, ByKey> objects_;
  std::map<std::string, std::vector<Ptr>, std::less<>> index_;
};

}  // namespace ebb::kube
