// Implements `ebb verify`, which fails a pipeline if a subject's teardowns were slow or broke something.
#include "base/encode.h"
#include "cli/callers.h"
#include "cli/commands.h"
#include "cli/suggestions.h"
#include "cli/verification_facts.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

using diagnosis::Verdict;

struct VerifyOptions {
  SubjectFlags subject;
  Duration since = 10min;
  diagnosis::VerificationRules rules;
  Duration wait{};
  std::string format;
};

constexpr Duration kPollPeriod = 1s;
// A record and its history are written just after the pod has gone, so one look could miss a teardown.
constexpr Duration kMinWait = 3s;
// Until a monitor has kept its beat for a while, it looks like a client that fails.
constexpr Duration kMinWaitForClients = kLateClientsQuiet + 10s;
constexpr size_t kMaxLines = 10;

bool isTransient(const Error& error) {
  return error.fault == Fault::Unavailable || error.fault == Fault::Throttled ||
         error.fault == Fault::Expired;
}

struct Judged {
  diagnosis::Verification verification;
  std::vector<NodeTeardown> nodes;
};

// Asks again until waiting can change nothing, or the time is over. It returns the last answer.
Result<Judged> awaitVerdict(const kube::Client& client, const Subject& subject, const VerifyOptions& options,
                            Progress& progress) {
  const Clock& clock = client.clock();
  const BootTime began = clock.now();
  while (true) {
    // The start of the period stays where it was when the command began.
    const BootTime askedAt = clock.now();
    auto facts = readVerificationFacts(client, subject, options.since + (askedAt - began));
    const bool isOver = askedAt - began >= std::max(options.wait, kMinWait);
    if (!facts && (isOver || !isTransient(facts.error()))) return facts.error();
    if (facts) {
      diagnosis::Verification verification = diagnosis::verify(*facts, options.rules);
      const bool awaitsEvidence =
          verification.awaitsEvidence && askedAt - began < options.wait + kMinWaitForClients;
      if (!awaitsEvidence && (isOver || !verification.pending))
        return Judged{std::move(verification), std::move(facts->nodes)};
      progress.say(verification.pending ? "Waiting for the stops and their records"
                                        : "Waiting for late evidence");
    }
    // A large subject takes at most half of the time.
    if (!client.sleep(std::max(kPollPeriod, clock.now() - askedAt))) return fail(Fault::Cancelled, "stopped");
  }
}

void addLines(Page& page, std::string_view label, const std::vector<std::string>& lines) {
  for (size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i) page.labelled(i == 0 ? label : "", lines[i]);
  if (lines.size() > kMaxLines)
    page.labelled("", fmt::format("-o json lists {} more.", lines.size() - kMaxLines));
}

void renderFailures(const kube::Client& client, const std::string& ns, const Judged& judged, Page& page) {
  for (const NodeTeardown& record : judged.nodes) printers::renderFindings(record.status, page);
  if (std::ranges::any_of(judged.nodes,
                          [](const NodeTeardown& record) { return record.status.needsAttention(); }))
    return;
  if (!judged.verification.restarts.empty()) printers::renderRestarts(judged.verification.restarts, page);
  const auto& findings = judged.verification.findings;
  for (const auto& [subject, stops] : std::span(findings).first(std::min(findings.size(), kMaxLines))) {
    if (findings.size() > 1) {
      page.line();
      page.line({{subject + " had:", Style::Bold}});
    }
    TeardownStatus found = diagnosis::summarize(stops).findings;
    nameCallers(client, ns, found);
    printers::renderFindings(found, page);
  }
}

Result<int> verify(Session& session, const VerifyOptions& options) {
  if (options.since <= 0s) return fail(Fault::Invalid, "--since must be longer than 0s");
  const Subject subject = EBB_TRY(session.subject(options.subject));
  const kube::Client client = EBB_TRY(session.client());
  Judged judged = EBB_TRY(awaitVerdict(client, subject, options, session.progress()));
  diagnosis::Verification& verification = judged.verification;
  const diagnosis::WorkloadSummary summary = diagnosis::summarize(verification.stops);
  if (const std::string hint = summary.teardowns == 0 ? suggestionFor(client, subject) : ""; !hint.empty())
    verification.notes.emplace_back(trimmed(hint));
  for (const NotWatched& entry : summary.findings.notWatched)
    verification.notes.push_back("Not watched: " + printers::describe(entry));
  Json data = json::encode(summary);
  data.update(json::encode(verification));
  printAs(options.format, data, [&](Page& page) {
    page.line({{fmt::format("{} had {} in the last {}: ", subject.text(),
                            counted(static_cast<size_t>(summary.teardowns), "teardown"),
                            formatDuration(options.since)),
                Style::Bold},
               {lowercase(nameOf(verification.result)),
                verification.result == Verdict::Passed ? Style::Green : Style::Red}});
    addLines(page, "failed", verification.failures);
    addLines(page, "unknown", verification.gaps);
    if (verification.failures.empty()) addLines(page, "seen", verification.evidence);
    addLines(page, "note", verification.notes);
    if (!verification.failures.empty()) renderFailures(client, subject.ns, judged, page);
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
  flags.option("--within", options->rules.within,
               "How long each teardown may take; by default there is no limit");
  flags.option("--wait", options->wait, "How long to wait for the rollout and its teardowns to end");
  flags.option("--allow-idle", options->rules.allowIdle,
               "Pass pods even if no client was seen, or their requests could not be watched");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return verify(session, *options); }, 2};
}

}  // namespace ebb::cli
