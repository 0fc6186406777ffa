// A reconciler. Its constructor hooks it to the stores, whose handlers fill its queue; while this
// process leads, one thread hands it the keys.
#pragma once

#include "controller/runtime/cluster.h"
#include "kube/work_queue.h"

namespace ebb::controller {

class Reconciler : public Immovable {
 public:
  Reconciler(std::string name, const Clock& clock) : queue_(std::move(name), clock) {}

  // Reads the present state and acts on it; safe to run twice. An error is retried with backoff.
  // What depends on time passing adds its key again, with a delay.
  virtual Result<> reconcile(const std::string& key) = 0;

  // Before each term as leader. Another process may have acted since the last, so whatever this job
  // remembers of its own writes is void.
  virtual void onStartedLeading() {}

  kube::WorkQueue& queue() { return queue_; }

 private:
  kube::WorkQueue queue_;
};

using Reconcilers = std::vector<std::unique_ptr<Reconciler>>;

// Adds a feature's jobs. A feature's folder offers `Feature nameFeature(Flags&)`, which declares its
// flags; the result is called once they are parsed, if --enable names it.
using Feature = std::function<Result<>(Cluster&, Reconcilers&)>;

}  // namespace ebb::controller
