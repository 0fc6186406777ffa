// Implements `ebb why`, which prints or follows the newest teardown of a pod or node, or sums up a
// workload's.

#include "base/encode.h"
#include "cli/callers.h"
#include "cli/commands.h"
#include "cli/histories.h"
#include "cli/namespace_report.h"
#include "cli/restarts.h"
#include "cli/suggestions.h"
#include "diagnosis/findings/findings.h"
#include "diagnosis/open_record.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

struct WhyOptions {
  SubjectFlags subject;
  Duration since = 24h;
  std::string format;
  bool watch = false;
};

// A record can still appear this long after its teardown has ended.
constexpr Duration kRecordPatience = 5s;

void bringUpTo(TeardownStatus& teardown, WallTime now) {
  diagnosis::extendBy(teardown, toMillis(now - teardown.endedAt()));
}

void bringUpTo(PodReport& report, WallTime now) { bringUpTo(report.record.status, now); }

void bringUpTo(NodeReport& report, WallTime now) {
  NodeTeardown::Status& status = report.record.status;
  const bool inLastStep = !status.steps.empty() && status.steps.back().endMs == status.durationMs;
  bringUpTo(status, now);
  if (inLastStep) status.steps.back().endMs = status.durationMs;
  for (auto& [uid, record] : report.pods) bringUpTo(record.status, now);
}

template <class Report>
void show(Report report, const WhyOptions& options, WallTime now) {
  if (options.format == "json" || options.format == "yaml") {
    Json object = Json::parse(report.object, nullptr, /*allow_exceptions=*/false);
    object["metadata"].erase("managedFields");
    if (options.watch && options.format == "yaml") print("---\n");
    printData(object, options.format);
    return;
  }
  bringUpTo(report, now);
  if (options.format == "html") {
    print(toHtml(report));
    return;
  }
  Page page = Page::forStandardOutput();
  render(report, page);
  if (options.watch) page.line();
  if (options.watch && page.fancy()) print("\x1b[H\x1b[2J");
  print(page);
}

// Returns a key that changes when --watch should print the report again to a pipe.
std::string changeKey(const auto& report) {
  std::string key = report.record.meta.resourceVersion + std::string(nameOf(report.record.status.state));
  for (const Cause& cause : report.record.status.causes) key += diagnosis::changeKey(cause);
  return key;
}

const std::string& subjectOf(const PodReport& report) { return report.record.spec.pod.uid; }
const std::string& subjectOf(const NodeReport& report) { return report.record.spec.node.uid; }

// Tells the teardown that --watch follows from those of other objects with the same name.
struct Followed {
  std::string uid;       // the last one seen; the report of a deleted Node may have none
  std::string namesake;  // the UID of an earlier object, whose teardown ended before this command began

  void hideNamesake(auto& report, bool first) {
    if (!report) return;
    if (first && report->isOfNamesake && report->record.status.complete()) namesake = subjectOf(*report);
    if (!namesake.empty() && subjectOf(*report) == namesake)
      report = fail(Fault::NotFound,
                    "it is not being deleted; without --watch you get an earlier one of that name");
  }

  [[nodiscard]] bool isMissingFrom(const auto& report) const {
    if (!report) return report.failedWith(Fault::NotFound);
    return report->record.status.complete() && !uid.empty() && subjectOf(*report) != uid;
  }
};

// Prints the newest teardown until it is complete. If there is none, it waits for one.
Result<int> follow(const auto& find, const WhyOptions& options, const Clock& clock) {
  const bool redraws = options.format == "text" && Page::forStandardOutput().fancy();
  std::string shown;
  Followed followed;
  std::optional<BootTime> seenAt;
  for (bool first = true; first || clock.sleep(500ms, {}); first = false) {
    auto report = find();
    followed.hideNamesake(report, first);
    if (seenAt && followed.isMissingFrom(report)) {
      if (clock.now() - *seenAt < kRecordPatience) continue;
      writeError("The teardown has ended, and left no record.\n");
      break;
    }
    if (!report) {
      // An API outage also delays the write of the record, so restart the timer.
      if (seenAt) seenAt = clock.now();
      if (first && !report.failedWith(Fault::NotFound)) return report.error();
      if (std::exchange(shown, report.error().message) != report.error().message)
        writeError(fmt::format("waiting: {}\n", printable(shown)));
      continue;
    }
    if (!subjectOf(*report).empty()) followed.uid = subjectOf(*report);
    seenAt = clock.now();
    const bool complete = report->record.status.complete();
    const std::string key = changeKey(*report);
    if (std::exchange(shown, key) != key || redraws) show(std::move(*report), options, clock.wall());
    EBB_TRY(outputStatus());
    if (complete) break;
  }
  return 0;
}

// With --watch, it prints the answer again whenever that changes, until the namespace is gone.
Result<int> whyNamespace(const kube::Client& client, const std::string& name, const WhyOptions& options) {
  if (options.format == "html") return fail(Fault::Invalid, "a namespace has no timeline; leave out -o html");
  for (std::string shown; true; std::ignore = client.sleep(2s)) {
    auto report = findNamespaceTeardown(client, name);
    if (!report)
      return !shown.empty() && report.failedWith(Fault::NotFound) ? Result<int>(0) : report.error();
    std::string key = fmt::format("{} {}", report->unavailableApiServices.size(), report->finalizers.size());
    for (const RemainingKind& kind : report->remaining)
      key += fmt::format(" {} {}", kind.resource, kind.count);
    if (std::exchange(shown, key) != key)
      printAs(options.format, json::encode(*report), [&](Page& page) { render(*report, page); });
    EBB_TRY(outputStatus());
    if (!options.watch) return 0;
  }
}

std::string changeKey(const printers::WorkloadReport& report) {
  std::string key = report.subject;
  for (const PodTeardown& record : report.records)
    key += record.meta.name + printers::verdictOn(record.status);
  for (const Restart& restart : report.restarts) key += printers::headline(restart);
  return key;
}

void showWorkload(const printers::WorkloadReport& report, const WhyOptions& options) {
  if (options.format == "html") return print(toHtml(report));
  Json data = json::encode(report.summary);
  data["revisions"] = json::encode(report.revisions);
  data["restarts"] = json::encode(report.restarts);
  data["records"] = Json::array();
  for (const PodTeardown& record : report.records) data["records"].push_back(record.meta.name);
  if (options.watch && options.format == "yaml") print("---\n");
  printAs(options.format, data, [&](Page& page) { render(report, page); });
}

// With --watch, it prints the answer again whenever a teardown begins or ends, until it is interrupted.
Result<int> whyWorkload(const kube::Client& client, const Subject& subject, const WhyOptions& options) {
  for (std::string shown; true; std::ignore = client.sleep(2s)) {
    auto report = findWorkloadTeardowns(client, subject, options.since);
    if (!report && (!options.watch || (shown.empty() && !report.failedWith(Fault::NotFound))))
      return withSuggestion(report.error(), client, subject);
    const std::string key = report ? changeKey(*report) : report.error().message;
    if (std::exchange(shown, key) == key) continue;
    if (report && options.format == "text")
      nameCallers(client, subject.scope(), report->revisions.front().findings);
    report ? showWorkload(*report, options) : writeError(fmt::format("waiting: {}\n", printable(key)));
    EBB_TRY(outputStatus());
    if (!options.watch) return 0;
  }
}

// Each workload gets its own answer, because a sleep or a grace period for several would mean nothing.
Result<int> whyLiveNamespace(const kube::Client& client, const Subject& subject, const WhyOptions& options) {
  if (options.format != "text" || options.watch) return whyWorkload(client, subject, options);
  auto reports = EBB_TRY(findTeardownsByWorkload(client, subject, options.since));
  const size_t stopped = reports.size();
  std::erase_if(reports, [](const printers::WorkloadReport& report) {
    return report.revisions.front().notable == 0 && report.restarts.empty();
  });
  Page page = Page::forStandardOutput();
  page.line(
      {{fmt::format("{} is not being deleted. In the last {}, {} had a recorded stop, and {} had a problem.",
                    subject.text(), formatDuration(options.since), counted(stopped, "workload"),
                    reports.size()),
        Style::Bold}});
  for (printers::WorkloadReport& report : reports) {
    nameCallers(client, subject.name, report.revisions.front().findings);
    page.line();
    render(report, page);
  }
  print(page);
  return 0;
}

// The text shows each container that was restarted, and the other forms show the latest restart.
void showRestarts(const kube::Client& client, std::vector<ContainerRestart> restarts,
                  const std::string& format) {
  if (format == "json" || format == "yaml") return printData(kube::toObject(restarts.front()), format);
  for (ContainerRestart& restart : restarts) bringUpTo(restart.status, client.clock().wall());
  if (format == "html") return print(printers::toHtml(restarts.front()));
  Page page = Page::forStandardOutput();
  for (ContainerRestart& restart : restarts) {
    if (&restart != &restarts.front()) page.line();
    nameCallers(client, restart.spec.pod.ns, restart.status);
    render(restart, page);
  }
  print(page);
}

Result<int> why(Session& session, const WhyOptions& options) {
  if (options.watch && options.format == "html")
    return fail(Fault::Invalid, "--watch cannot write html; run it without --watch after the teardown");
  const Subject subject = EBB_TRY(session.subject(options.subject));
  const kube::Client client = EBB_TRY(session.client());
  if (subject.kind == Subject::Kind::Namespace) {
    const auto ns = client.get(kube::kNamespaces, subject.name);
    return ns && !ns->meta.deleting() ? whyLiveNamespace(client, subject, options)
                                      : whyNamespace(client, subject.name, options);
  }
  if (subject.kind == Subject::Kind::Workload || subject.kind == Subject::Kind::Selector)
    return whyWorkload(client, subject, options);
  if (subject.kind == Subject::Kind::RestartRecord ||
      (subject.kind == Subject::Kind::Pod && !options.watch)) {
    if (auto restarts = EBB_TRY(restartsToExplain(client, subject)); !restarts.empty()) {
      showRestarts(client, std::move(restarts), options.format);
      return 0;
    }
  }
  const auto answer = [&](const auto& find) -> Result<int> {
    if (options.watch) return follow(find, options, client.clock());
    // Read the record before the clock, because the API server's response sets the clock.
    auto report = find();
    if (!report) return withSuggestion(report.error(), client, subject);
    show(std::move(*report), options, client.clock().wall());
    return 0;
  };
  if (subject.kind == Subject::Kind::Pod || subject.kind == Subject::Kind::PodRecord)
    return answer([&] {
      auto report = findPodTeardown(client, subject);
      if (report && options.format == "text" && report->record.status.complete())
        nameCallers(client, report->record.spec.pod.ns, report->record.status);
      return report;
    });
  return answer([&] { return findNodeTeardown(client, subject); });
}

}  // namespace

Command whyCommand(Flags& program) {
  auto options = std::make_shared<WhyOptions>();
  Flags flags = program.command(
      "why",
      "Explain why a pod, workload, node or namespace was slow to delete, or a container was restarted");
  options->subject.declare(flags);
  flags.option("--since", options->since, "How far back to look for the teardowns of a workload");
  flags.option("-w,--watch", options->watch, "Follow the teardown until it is complete");
  declareOutput(flags, options->format, {"html"});
  return {flags, [options](Session& session) { return why(session, *options); }};
}

}  // namespace ebb::cli
