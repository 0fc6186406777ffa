// Implements `ebb verify`, which fails a pipeline if a subject's teardowns were slow or broke something.
#include "base/encode.h"
#include "cli/commands.h"
#include "cli/history.h"
#include "cli/suggestions.h"
#include "diagnosis/workload/verification.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

using diagnosis::Verdict;

struct VerifyOptions {
  SubjectFlags subject;
  Duration since = 10min;
  Duration within{};
  Duration wait{};
  std::string format;
};

constexpr Duration kPollPeriod = 1s;
constexpr size_t kMaxLines = 10;

// A pod's record is written just after the pod has gone, so one look at the cluster can miss a teardown.
class TeardownPoller {
 public:
  TeardownPoller(kube::Client client, Subject subject, Duration since)
      : client_(std::move(client)), subject_(std::move(subject)), since_(since) {}

  // Returns whether all teardowns have ended, and nothing has changed since the last call.
  Result<bool> poll() {
    std::set<std::string> revisions;
    nodes_.clear();
    for (const Pod& pod : EBB_TRY(podsOf(client_, subject_))) {
      if (pod.nodeName.empty()) continue;
      if (pod.meta.deleting()) terminating_[pod.meta.uid] = pod.meta.key();
      if (pod.finished()) continue;
      nodes_.insert(pod.nodeName);
      revisions.insert(fmt::format("{}{}", pod.meta.labels["pod-template-hash"],
                                   pod.meta.labels["controller-revision-hash"]));
    }
    // The start of the period stays where it was when the command began.
    const Duration since = since_ + (client_.clock().now() - began_);
    const size_t before = std::exchange(facts_, {EBB_TRY(podHistory(client_, subject_, since)),
                                                 EBB_TRY(nodeHistory(client_, subject_, since))})
                              .pods.size();
    for (const auto& [uid, key] : terminating_) {
      if (std::ranges::none_of(
              facts_.pods, [&, wanted = uid](const auto& record) { return record.spec.pod.uid == wanted; }))
        facts_.unrecorded.insert(key);
    }
    const auto complete = [](const auto& record) { return record.status.complete(); };
    const bool rollsOut = subject_.kind == Subject::Kind::Workload && revisions.size() > 1;
    return before > 0 && before == facts_.pods.size() && facts_.unrecorded.empty() && !rollsOut &&
           std::ranges::all_of(facts_.pods, complete) && std::ranges::all_of(facts_.nodes, complete);
  }

  Result<diagnosis::VerificationFacts> facts() {
    facts_.untracedNodes = nodes_;
    for (const NodeTracer& tracer : EBB_TRY(listIfAllowed(client_, kube::kNodeTracers))) {
      if (isAlive(tracer, client_.clock().wall())) facts_.untracedNodes.erase(tracer.meta.name);
    }
    return facts_;
  }

 private:
  kube::Client client_;
  Subject subject_;
  Duration since_;
  BootTime began_ = client_.clock().now();
  std::map<std::string, std::string> terminating_;  // the key of each pod by its UID
  std::set<std::string> nodes_;
  diagnosis::VerificationFacts facts_;
};

void addLines(Page& page, std::string_view label, const std::vector<std::string>& lines) {
  for (size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i) page.labelled(i == 0 ? label : "", lines[i]);
  if (lines.size() > kMaxLines)
    page.labelled("", fmt::format("-o json lists {} more.", lines.size() - kMaxLines));
}

Result<int> verify(Session& session, const VerifyOptions& options) {
  if (options.since <= 0s) return fail(Fault::Invalid, "--since must be longer than 0s");
  const Subject subject = EBB_TRY(session.subject(options.subject));
  const kube::Client client = EBB_TRY(session.client());
  TeardownPoller poller(client, subject, options.since);
  const BootTime deadline = client.clock().now() + options.wait;
  EBB_TRY(poller.poll());
  for (bool done = false; !done && client.sleep(kPollPeriod);)
    done = EBB_TRY(poller.poll()) || client.clock().now() >= deadline;

  const diagnosis::VerificationFacts facts = EBB_TRY(poller.facts());
  diagnosis::Verification verification = diagnosis::verify(facts, options.within);
  if (const std::string hint = facts.pods.empty() ? suggestionFor(client, subject) : ""; !hint.empty())
    verification.notes.emplace_back(trimmed(hint));
  const diagnosis::WorkloadSummary summary = diagnosis::summarize(facts.pods);
  for (const NotWatched& entry : summary.findings.notWatched)
    verification.notes.push_back("Not watched: " + printers::describe(entry));
  Json data = json::encode(summary);
  data.update(json::encode(verification));
  printAs(options.format, data, [&](Page& page) {
    page.line({{fmt::format("{} had {} in the last {}: ", subject.text(),
                            counted(facts.pods.size(), "teardown"), formatDuration(options.since)),
                Style::Bold},
               {lowercase(nameOf(verification.result)),
                verification.result == Verdict::Passed ? Style::Green : Style::Red}});
    addLines(page, "failed", verification.failures);
    addLines(page, "unknown", verification.gaps);
    addLines(page, "note", verification.notes);
    if (verification.failures.empty()) return;
    for (const NodeTeardown& record : facts.nodes) printers::renderFindings(record.status, page);
    if (facts.nodes.empty()) printers::renderFindings(summary.findings, page);
  });
  if (verification.result == Verdict::Inconclusive) return 2;
  return verification.result == Verdict::Passed ? 0 : 1;
}

}  // namespace

Command verifyCommand(Flags& program) {
  auto options = std::make_shared<VerifyOptions>();
  Flags flags = program.command(
      "verify", "Exit with 0 if recent teardowns were clean, 1 if not, and 2 if that cannot be shown");
  options->subject.declare(flags);
  flags.option("--since", options->since, "How far back to look");
  flags.option("--within", options->within, "How long each teardown may take; by default there is no limit");
  flags.option("--wait", options->wait, "How long to wait for the teardowns to begin and end");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return verify(session, *options); }, 2};
}

}  // namespace ebb::cli
