// The main loop's steps between the tracer and the tracker. The agent and `ebb-agent why` both run it, and
// differ in what they do with a pod that is ready for review.
#pragma once

#include <stop_token>

#include "base/mailbox.h"
#include "diagnosis/pod/tracker.h"
#include "tracer/inspector.h"

namespace ebb::agent {

class Loop : Immovable {
 public:
  // `observe` must pass each observation to `tracker`.
  Loop(tracer::Tracer& tracer, diagnosis::Tracker& tracker, const Clock& clock, const std::stop_token& stop,
       std::function<void(Observation)> observe)
      : tracer_(tracer),
        tracker_(tracker),
        clock_(clock),
        observe_(std::move(observe)),
        onStop_(stop, [this] { inbox_.wake(); }) {}

  // Observes what has happened, reads the cgroups of the pods that are due, and returns the pods to review.
  std::vector<std::string> step();
  // Returns early for an urgent kernel event, a `post` or the stop.
  void waitUntil(BootTime moment) const;

  // Every kernel event from before a Pod update or a cgroup read is in the ring buffer by then. These drain
  // the ring before they use either, so no record closes without its last events.
  void observe(std::vector<Observation> observations);
  void observePosted();

  // Makes the next step the last count of late clients, because the agent is about to stop.
  void endLateClientWatches();

  // Removes finished pods from the BPF maps.
  void forgetFinished(BootTime now);

  // Any thread may call the functions below.
  void post(Observation observation);
  // Posts an inspection of each pod, and returns the CPU time that this took.
  Result<Duration> inspect(const std::set<std::string>& podUids, bool withDaemons = true);
  tracer::Inspector& inspector() { return inspector_; }

 private:
  std::vector<Observation> readOccupancy(BootTime now);
  std::vector<std::string> readGonePods(BootTime now);

  tracer::Tracer& tracer_;
  diagnosis::Tracker& tracker_;
  const Clock& clock_;
  std::function<void(Observation)> observe_;
  tracer::Inspector inspector_{tracer_, clock_};
  Mailbox<Observation> inbox_;
  std::stop_callback<std::function<void()>> onStop_;
  std::set<std::string> deferred_;
  BootTime gonePodsDueAt_;
  bool polls_ = false;  // most events and posts wait for the next tick
};

}  // namespace ebb::agent
