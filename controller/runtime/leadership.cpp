#include "controller/runtime/leadership.h"

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kLeader{"ebb_controller_leader", "1 while this controller holds the lease."};

// Refuses requests unless this process leads. That stops a leader that was paused past its term at its next
// write. It cannot cancel a write that has been sent, so writes still need preconditions. It also discards a
// read that ends after the term, because the next leader may have acted on the object by then.
class LeaderTransport final : public kube::Transport {
 public:
  LeaderTransport(std::shared_ptr<kube::Transport> inner, const kube::Election& election)
      : inner_(std::move(inner)), election_(election) {}

  Result<kube::Response> send(const kube::Request& request, const std::stop_token& stop) override {
    const Error deposed{Fault::Cancelled, "this controller is no longer the leader"};
    if (!election_.leading()) return deposed;
    auto response = inner_->send(request, stop);
    return request.method == "GET" && !election_.leading() ? deposed : std::move(response);
  }

 private:
  std::shared_ptr<kube::Transport> inner_;
  const kube::Election& election_;
};

// One term as leader. Its end cancels all requests of the reconcilers at once, and empties their queues.
class Term {
 public:
  Term(const Reconcilers& reconcilers, const kube::Client& client) : reconcilers_(reconcilers) {
    for (const auto& each : reconcilers) each->startTerm(client.until(stop_.get_token()));
    for (const auto& each : reconcilers) {
      workers_.emplace_back([&queue = each->queue(), stop = stop_.get_token()] {
        queue.run(stop);
        queue.setEnabled(false);
      });
    }
  }
  ~Term() {
    stop_.request_stop();
    workers_.clear();
    for (const auto& each : reconcilers_) each->onStoppedLeading();
  }

 private:
  const Reconcilers& reconcilers_;
  std::stop_source stop_;
  std::vector<std::jthread> workers_;
};

}  // namespace

Result<> leadOrStandBy(kube::Election& election, std::shared_ptr<kube::Transport> transport,
                       const Reconcilers& reconcilers, ApiConnectivity& connectivity,
                       const std::stop_token& stop, const std::function<void()>& afterRound) {
  const Clock& clock = connectivity.clock();
  const kube::Client writer(std::make_shared<LeaderTransport>(std::move(transport), election), clock);
  // A standby asks more often, so that it takes over quickly from a leader that resigns.
  const auto period = [&] { return kube::Election::kRetryPeriod / (election.leading() ? 1 : 4); };
  kube::Backoff errors("leader election");  // only for the log, because the period must stay fixed
  std::optional<Term> term;
  for (bool first = true; first || clock.sleep(period(), stop); first = false) {
    // This comes before the renewal, so that a Lease that expired and is won again starts a new term.
    if (term && !election.leading()) {
      log::warn("lost the lease; this controller is now a standby");
      term.reset();
    }
    Result<> campaigned = election.campaign();
    if (!campaigned && first) return campaigned;
    if (campaigned) {
      connectivity.note();
    } else {
      errors.afterFailure(campaigned.error(), clock.now());
    }
    if (!term && election.leading()) {
      log::info("this controller is leading");
      term.emplace(reconcilers, writer);
    }
    metrics::set(kLeader, {}, election.leading() ? 1 : 0);
    afterRound();
  }
  term.reset();
  election.resign();
  return {};
}

}  // namespace ebb::controller
