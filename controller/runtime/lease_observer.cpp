#include "controller/runtime/lease_observer.h"

namespace ebb::controller {

LeaseObserver::LeaseObserver(Cluster& cluster, const std::string& ns, const std::string& lease,
                             std::function<void()> changed)
    : connectivity_(cluster.connectivity), key_(keyOf(ns, lease)) {
  leases_.onChange([this, changed = std::move(changed)](const kube::Change<kube::Lease>& change) {
    see(change);
    changed();
  });
  cluster.watches.add(
      leases_,
      {.resource = kube::kLeases.resource, .ns = ns, .fields = kube::fieldIs("metadata.name", lease)});
}

// The term starts when this process sees the Lease change, because its timestamp comes from another clock.
// The timestamp is used only to recognise a Lease that an uninstalled program left behind.
void LeaseObserver::see(const kube::Change<kube::Lease>& change) {
  constexpr Duration kLongDead = 10min;
  const Clock& clock = connectivity_.clock();
  const kube::Lease& seen = change.latest();
  const bool leftOver = !change.before && seen.renewedAt && *seen.renewedAt < after(clock.wall(), -kLongDead);
  const bool held = change.after && !seen.holder.empty() && !leftOver;
  const std::scoped_lock lock(mutex_);
  seenAt_ = clock.now();
  // The second term gives that program's own standby time to take over.
  term_ = held ? 2 * std::chrono::seconds(seen.durationSeconds) : 0s;
}

Duration LeaseObserver::activeFor() const {
  const std::scoped_lock lock(mutex_);
  return connectivity_.leftOf(term_, seenAt_);
}

}  // namespace ebb::controller
