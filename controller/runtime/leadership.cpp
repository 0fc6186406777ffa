#include "controller/runtime/leadership.h"

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kLeader{"ebb_controller_leader", "1 while this controller holds the lease."};

class LeaderTransport final : public kube::Transport {
 public:
  LeaderTransport(std::shared_ptr<kube::Transport> inner, const kube::Election& election)
      : inner_(std::move(inner)), election_(election) {}

  Result<kube::Response> send(const kube::Request& request, const std::stop_token& stop) override {
    if (request.method != "GET" && !election_.leading())
      return fail(Fault::Cancelled, "no longer the leader");
    return inner_->send(request, stop);
  }

 private:
  std::shared_ptr<kube::Transport> inner_;
  const kube::Election& election_;
};

std::vector<std::jthread> startReconcilers(const Reconcilers& reconcilers) {
  std::vector<std::jthread> workers;
  for (const auto& job : reconcilers) job->onStartedLeading();
  for (const auto& job : reconcilers) {
    workers.push_back(
        kube::startWorker(job->queue(), [&job](const std::string& key) { return job->reconcile(key); }));
  }
  return workers;
}

}  // namespace

std::shared_ptr<kube::Transport> writingOnlyAsLeader(std::shared_ptr<kube::Transport> transport,
                                                     const kube::Election& election) {
  return std::make_shared<LeaderTransport>(std::move(transport), election);
}

Result<> leadOrStandBy(kube::Election& election, const Reconcilers& reconcilers,
                       ApiConnectivity& connectivity, const std::stop_token& stop,
                       const std::function<void()>& afterRound) {
  const Clock& clock = connectivity.clock();
  std::vector<std::jthread> workers;
  bool first = true;
  std::string lastError;
  do {
    // Before campaigning, so that a term that lapsed and is won again counts as a new one.
    if (!workers.empty() && !election.leading()) {
      log::warn("lost the lease; standing by");
      workers.clear();
    }
    Result<> campaigned = election.campaign();
    if (!campaigned && first) return campaigned;
    if (campaigned) connectivity.note();
    const std::string complaint = campaigned ? "" : campaigned.error().message;
    if (std::exchange(lastError, complaint) != complaint && !campaigned)
      log::warn("election: {}; retrying", complaint);
    if (workers.empty() && election.leading()) {
      log::info("leading");
      workers = startReconcilers(reconcilers);
    }
    metrics::set(kLeader, {}, election.leading() ? 1 : 0);
    first = false;
    afterRound();
    // A standby looks more often, to take over at once from a leader that resigns.
  } while (clock.sleep(election.leading() ? kube::Election::kRetryPeriod : kube::Election::kRetryPeriod / 4,
                       stop));
  workers.clear();
  election.resign();
  return {};
}

}  // namespace ebb::controller
