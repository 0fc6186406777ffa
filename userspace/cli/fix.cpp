// Implements `ebb fix`, which explains the changes that a workload needs or prints them as a patch.
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/histories.h"
#include "cli/suggestions.h"
#include "cli/workload_patch.h"
#include "diagnosis/fix/plan.h"
#include "printers/render.h"

namespace ebb::cli {
namespace {

struct FixOptions {
  SubjectFlags subject;
  Duration since = 24h;
  std::string format;
};

// The first versions that have each feature by default.
constexpr int kMinorWithSidecars = 29;
constexpr int kMinorWithSleep = 30;

// A runtime that obeys `lifecycle.stopSignal` reports a signal for every container.
Result<diagnosis::ClusterFeatures> featuresOf(const kube::Client& client, const Subject& subject) {
  const json::Document version = EBB_TRY(client.getPath("/version"));
  const std::string_view text = version["minor"].text();
  const int minor = parseInteger<int>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
  const auto pods = podsOf(client, subject);
  if (!pods && !pods.failedWith(Fault::Forbidden)) return pods.error();
  const bool reportsSignals = pods && !pods->empty() && std::ranges::all_of(*pods, [](const Pod& pod) {
                                return std::ranges::any_of(pod.containers, [](const Container& each) {
                                  return each.running && !each.stopSignal.empty();
                                });
                              });
  return diagnosis::ClusterFeatures{minor >= kMinorWithSleep, minor >= kMinorWithSidecars, reportsSignals};
}

diagnosis::FixEvidence fixEvidenceIn(const printers::WorkloadReport& report) {
  diagnosis::FixEvidence evidence{.summary = report.revisions.front(),
                                  .isOfTemplate = report.running.empty(),
                                  .restarts = report.restarts};
  for (const PodTeardown& record : report.records) {
    for (const ContainerStop& stop : record.status.containers) evidence.signals[stop.name] = stop.signal;
  }
  return evidence;
}

// The API server has accepted these names, so they have no character that a shell would interpret.
std::string argumentsFor(const Subject& subject) {
  return fmt::format("{}/{} --namespace {}", lowercase(subject.resource.kind), subject.name, subject.ns);
}

std::string howToGetEvidence(const Subject& subject) {
  if (subject.resource.group == "batch")
    return "Run `ebb fix` again after one of its pods has been stopped while it worked.";
  return fmt::format("Send it load, run `kubectl rollout restart {}`, and then run `ebb fix` again.",
                     argumentsFor(subject));
}

void addSteps(Page& page, std::string_view label, const std::vector<diagnosis::FixStep>& steps) {
  for (const diagnosis::FixStep& step : steps) {
    page.line();
    page.labelled(label, step.change);
    page.labelled("because", step.evidence);
  }
}

void renderPlan(const Subject& subject, const printers::WorkloadReport& report,
                const diagnosis::FixPlan& plan, Page& page) {
  const diagnosis::WorkloadSummary& summary = report.revisions.front();
  const size_t changes = plan.patched.size() + plan.manual.size();
  page.line({{fmt::format("{} needs {}, judging by {}{}", subject.text(),
                          changes == 0 ? "no change" : counted(changes, "change"),
                          counted(static_cast<size_t>(summary.teardowns), "stop"),
                          report.restarts.empty()
                              ? ""
                              : " and the restarts of " + counted(report.restarts.size(), "container")),
              Style::Bold}});
  addSteps(page, "patch", plan.patched);
  if (!plan.manual.empty()) {
    page.line();
    page.line({{"No patch can make these changes:", Style::Bold}});
    addSteps(page, "change", plan.manual);
  }
  page.line();
  for (const NotWatched& entry : summary.findings.notWatched)
    page.labelled("unwatched", printers::describe(entry));
  if (!plan.patched.empty() && subject.resource.kind == "Job") {
    page.labelled("apply",
                  "A Job's template cannot be changed. Apply the patch of `-o yaml` to its manifest.");
  } else if (!plan.patched.empty()) {
    page.labelled("apply",
                  fmt::format("ebb fix {0} -o yaml >patch.yaml && kubectl patch {0} --patch-file patch.yaml",
                              argumentsFor(subject)));
  }
  if (changes > 0 || !report.running.empty()) {
    page.labelled("prove",
                  "The rollout of a change still stops the old pods. Roll the new ones under load too, and "
                  "run `ebb verify`.");
  } else if (!summary.gracePeriod.seconds) {
    page.labelled("note", "These stops may have had no work to lose. " + howToGetEvidence(subject));
  }
}

Result<int> fix(Session& session, const FixOptions& options) {
  const Subject subject = EBB_TRY(session.subject(options.subject));
  if (subject.kind != Subject::Kind::Workload)
    return fail(Fault::Invalid, "give a workload, such as deploy/NAME, sts/NAME, ds/NAME or cronjob/NAME");
  const kube::Client client = EBB_TRY(session.client());
  const auto workload = client.get({subject.resource, subject.name, subject.ns});
  if (!workload) return withSuggestion(workload.error(), client, subject);
  const auto report = findWorkloadTeardowns(client, subject, options.since);
  if (report.failedWith(Fault::NotFound)) {
    const std::string hint =
        fmt::format("{}. {}\n", printable(report.error().message), howToGetEvidence(subject));
    if (options.format == "text") {
      print(hint);
    } else {
      writeError(hint);
      printData(Json::object(), options.format);
    }
    return 0;
  }
  if (!report) return report.error();
  const diagnosis::FixPlan plan = diagnosis::planFix(templateOf(workload->root()), fixEvidenceIn(*report),
                                                     EBB_TRY(featuresOf(client, subject)));
  printAs(options.format, patchFor(workload->root(), plan.fixed),
          [&](Page& page) { renderPlan(subject, *report, plan, page); });
  if (options.format != "text" && !plan.manual.empty())
    writeError(
        fmt::format("This patch leaves out {} that only the image, the code or the node can make. Run it "
                    "without -o to see why.\n",
                    counted(plan.manual.size(), "change")));
  return 0;
}

}  // namespace

Command fixCommand(Flags& program) {
  auto options = std::make_shared<FixOptions>();
  Flags flags =
      program.command("fix", "Explain the changes that a workload needs, or with -o print them as a patch");
  options->subject.declare(flags);
  flags.option("--since", options->since, "How far back to look");
  declareOutput(flags, options->format);
  return {flags, [options](Session& session) { return fix(session, *options); }};
}

}  // namespace ebb::cli
