// The base of every reconciler. Reconcilers are level-triggered: a store's handler only queues a key, and
// `reconcile` reads the current state. Each reconciler has one worker thread, which runs only on the leader.
#pragma once

#include "base/flags.h"
#include "controller/runtime/cluster.h"
#include "kube/work_queue.h"

namespace ebb::controller {

using kube::Requeue;

class Reconciler : public Immovable {
 public:
  // `name` is public, as the label `queue` of the metrics.
  Reconciler(std::string name, Cluster& cluster)
      : cluster_(cluster),
        client_(cluster.client),
        queue_(std::move(name), cluster.clock(), [this](const std::string& key) {
          return tasks_.contains(key) ? tasks_.at(key)() : reconcile(key);
        }) {
    queue_.setEnabled(false);
  }

  // Must be safe to run twice. An error is retried with backoff.
  virtual Result<Requeue> reconcile(const std::string& /*key*/) { return {}; }

  // Enables the queue and fills it. The requests of `client` are cancelled when this term as leader ends.
  void startTerm(kube::Client client) {
    client_ = std::move(client);
    queue_.setEnabled(true);
    for (const auto& [key, task] : tasks_) queue_.add(key);
    onStartedLeading();
  }

  // Runs after a term, when every worker has stopped. It may make a few requests that must not be left
  // undone.
  virtual void onStoppedLeading() {}

  kube::WorkQueue& queue() { return queue_; }

 protected:
  // Calling a Task runs it after the delay. Any thread may do that.
  using Task = std::function<void(Duration delay)>;

  // Declares named work that is not about one object. It runs on the worker at the start of each term, when
  // it is called, and when its own result asks for that.
  Task addTask(const std::string& name, std::function<Result<Requeue>()> run) {
    // No object's key starts with a slash.
    tasks_["/" + name] = std::move(run);
    return [this, key = "/" + name](Duration delay) { queue_.add(key, delay); };
  }

  // A standby queues nothing, so this must queue every key from the stores. It must also forget what it
  // remembers of its own writes, because another leader may have acted since the last term.
  virtual void onStartedLeading() {}

  [[nodiscard]] const Clock& clock() const { return cluster_.clock(); }

  Cluster& cluster_;
  kube::Client client_;
  kube::WorkQueue queue_;

 private:
  std::map<std::string, std::function<Result<Requeue>()>> tasks_;
};

struct Reconcilers : std::vector<std::unique_ptr<Reconciler>> {
  template <class T, class... Args>
  T& add(Args&&... args) {
    return static_cast<T&>(*emplace_back(std::make_unique<T>(std::forward<Args>(args)...)));
  }
};

// Adds the reconcilers of one feature. The feature's folder has a function in feature.h that declares its
// flags and returns this. main.cpp calls it after it has parsed the flags, if --enable names the feature.
using Feature = std::function<Result<>(Cluster&, Reconcilers&)>;

}  // namespace ebb::controller
